"""Writes a copy of a URDF file with new inertias, frictions or origins, and every other byte as it was."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from xml.sax.saxutils import quoteattr

import numpy as np

from torsor import files
from torsor.arguments import Array
from torsor.errors import ModelError
from torsor.formats import xacro
from torsor.formats.inertials import ENTRIES
from torsor.formats.output import check_output, whole_file
from torsor.formats.rotations import to_rpy
from torsor.formats.urdf.origins import read_origin
from torsor.formats.xml.parser import Element, read_xml
from torsor.formats.xml.repair import attribute_spans, start_tags
from torsor.limits import MAX_LINKS, MAX_MODEL_FILE_BYTES
from torsor.model.audit import Repair
from torsor.model.joints import Joint
from torsor.spatial.rotation import to_quaternion

Edit = tuple[int, int, str]  # The text from one place to another gives way to this.
Tags = Mapping[Element, re.Match[str]]

_LINE_START = re.compile(r"[ \t]*+(?:(\r\n|\r|\n)([ \t]*+))*")


def write_repaired(
    file: str,
    out: str,
    repairs: Mapping[str, Repair],
    *,
    dynamics: Mapping[str, dict[str, list[float]]] | None = None,
    welds: Iterable[Joint] = (),
) -> None:
    """Writes a copy of a URDF file with new inertias.

    `repairs` is by the names of links, and `dynamics` has the attributes of that element by the names of joints.

    `welds` are new fixed joints, at their parents' origins, to new links that are among the repairs.
    """
    robot, tags, text, encoding = _opened(file)
    links = [link for link in robot.find_all("link") if link.get("name") in repairs]
    edits = [edit for link in links for edit in _link_edits(link, repairs[link.require("name")], tags)]
    for joint in robot.find_all("joint"):
        edits += _joint_edits(joint, (dynamics or {}).get(joint.require("name"), {}), tags)
    edits += [_insertion(tags[robot], _welded(weld, repairs[weld.child], encoding)) for weld in welds]
    _write(out, text, encoding, edits)


def write_moved(file: str, out: str, changes: Mapping[Joint, Array]) -> None:
    """Writes a copy of a URDF file in which each of these joints' origins is multiplied by its change."""
    check_output(out, [file])
    robot, tags, text, encoding = _opened(file)
    elements = {element.require("name"): element for element in robot.find_all("joint")}
    edits: list[Edit] = []
    for joint, change in changes.items():
        element = elements.get(joint.name)
        if element is None or not np.allclose(read_origin(element), joint.pose, rtol=0, atol=1e-12):
            raise robot.error(f'joint "{joint.name}" is not as this file has it.')
        X = joint.pose @ change
        origin = element.find("origin")
        values = {"xyz": X[:3, 3].tolist()}
        if not np.array_equal(change[:3, :3], np.eye(3)):
            is_quaternion = origin is not None and origin.get("quat_xyzw")
            turn = np.roll(to_quaternion(X[:3, :3]), -1) if is_quaternion else to_rpy(X[:3, :3])
            values["quat_xyzw" if is_quaternion else "rpy"] = turn.tolist()
        if origin is None:
            edits.append(_insertion(tags[element], [_element("origin", values)]))
        else:
            edits += _attribute_edits(origin, values, tags[origin])
    _write(out, text, encoding, edits)


def _opened(file: str) -> tuple[Element, Tags, str, str]:
    """A plain URDF's root, where each of its elements is in its text, that text and its encoding."""
    data = files.read_bytes(file, MAX_MODEL_FILE_BYTES)
    encoding = files.encoding_of(data, file)
    if data.startswith(codecs.BOM_UTF16_BE):
        encoding = "utf_16_be"  # "utf_16" would write it back in this machine's byte order.
    text = data.decode(encoding)
    robot, _ = read_xml(file, most={"link": MAX_LINKS})
    if robot.tag != "robot" or xacro.first_sign(robot) is not None:
        raise robot.error("only a plain URDF can be mended in place. Convert it first, with `torsor convert`.")
    elements = list(robot.walk())
    written = list(start_tags(text))
    if text.encode(encoding) != data or [e.tag for e in elements] != [tag["tag"][1:] for tag in written]:
        raise ModelError("the file cannot be edited without changing other bytes. Save it as plain UTF-8 XML.", file)
    return robot, dict(zip(elements, written, strict=True)), text, encoding


def _write(out: str, text: str, encoding: str, edits: list[Edit]) -> None:
    with whole_file(out, encoding) as stream:
        done = 0
        for start, end, new in sorted(edits):
            stream.write(text[done:start] + new)
            done = end
        stream.write(text[done:])


def _link_edits(link: Element, repair: Repair, tags: Tags) -> Iterator[Edit]:
    """The inertial frame keeps its rotation, and values that do not change keep their spelling."""
    inertial = link.find("inertial")
    X_LI = np.eye(4) if inertial is None else read_origin(inertial)
    added = []
    for tag, values in _inertial(repair, X_LI[:3, :3]).items():
        element = None if inertial is None else inertial.find(tag)
        if element is not None:
            yield from _attribute_edits(element, values, tags[element])
        elif tag != "origin" or repair.center_of_mass.any():
            added.append(_element(tag, values))
    if inertial is None:
        yield _insertion(tags[link], [f"<inertial>{''.join(added)}</inertial>"])
    elif added:
        yield _insertion(tags[inertial], added)


def _inertial(repair: Repair, R_LI: Array) -> dict[str, dict[str, list[float]]]:
    I = R_LI.T @ repair.inertia @ R_LI
    return {
        "origin": {"xyz": repair.center_of_mass.tolist()},
        "mass": {"value": [repair.mass]},
        "inertia": {name: [I[place]] for name, place in ENTRIES.items()},
    }


def _joint_edits(joint: Element, values: dict[str, list[float]], tags: Tags) -> Iterator[Edit]:
    if (element := joint.find("dynamics")) is not None:
        yield from _attribute_edits(element, values, tags[element])
    elif values:
        yield _insertion(tags[joint], [_element("dynamics", values)])


def _welded(weld: Joint, repair: Repair, encoding: str) -> list[str]:
    name, parent, child = (
        quoteattr(str(text)).encode(encoding, "xmlcharrefreplace").decode(encoding)
        for text in (weld.name, weld.parent, weld.child)
    )
    inertial = "".join(_element(tag, values) for tag, values in _inertial(repair, np.eye(3)).items())
    return [
        f"<link name={child}><inertial>{inertial}</inertial></link>",
        f'<joint name={name} type="fixed"><parent link={parent}/><child link={child}/></joint>',
    ]


def _element(tag: str, values: dict[str, list[float]]) -> str:
    return f"<{tag}{''.join(_attribute(name, value) for name, value in values.items())}/>"


def _attribute_edits(element: Element, values: dict[str, list[float]], tag: re.Match[str]) -> Iterator[Edit]:
    spans = attribute_spans(tag)
    end = tag.end("tag") + len(tag["attributes"].removesuffix("/").rstrip())
    for name, value in values.items():
        if name not in spans:
            if any(value) or element.tag != "origin":
                yield end, end, _attribute(name, value)
        elif not element.get(name) or element.numbers(name, len(value)) != value:
            start, stop = spans[name]
            quote = "'" if tag.string[start] == "'" else '"'
            yield start, stop, quote + _digits(value) + quote


def _digits(numbers: list[float]) -> str:
    """17, which read back as the same floats. Fewer can round an inertia back into an impossible one."""
    return " ".join(f"{number + 0.0:.17g}" for number in numbers)


def _attribute(name: str, value: list[float]) -> str:
    return f' {name}="{_digits(value)}"'


def _insertion(parent: re.Match[str], children: list[str]) -> Edit:
    """The edit that inserts elements as the parent's first children, on lines of their own if its present ones are."""
    end = parent.end()
    if parent["attributes"].endswith("/"):
        return end - 1, end, f">{''.join(children)}</{parent['tag'][1:]}"
    layout = _LINE_START.match(parent.string, end + 1)
    gap = "".join(layout.groups("")) if layout else ""
    return end + 1, end + 1, "".join(gap + child for child in children)
