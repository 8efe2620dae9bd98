"""An SDF file with all that it includes. Each file is read once, and the size of the whole is known beforehand."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from torsor.errors import ModelError
from torsor.findings import Finding
from torsor.formats import xacro
from torsor.formats.resources import Location, Resources
from torsor.formats.sdf import fuel
from torsor.formats.sdf.values import text
from torsor.formats.xml.parser import Element, parse_xml, read_xml
from torsor.limits import MAX_NESTING, MAX_XML_ELEMENTS

Version = tuple[int, int]

# Converts an included URDF to SDF. It is handed in, since the URDF reader imports this package for what is in <gazebo>.
# Its last argument says whether Drake is to read it, which unlike Gazebo turns glTF meshes upright.
FromUrdf = Callable[[Element, list[Finding], Resources, bool], tuple[Element, list[Finding]]]

_OLDEST, _NEWEST = (1, 2), (1, 12)
_UNSTATED = (1, 6)  # The last version before names and frames became strict.

# Nearly every world of Gazebo Classic includes these two, which come with that program.
_STOCK = {
    "model://sun": '<light name="sun"/>',
    "model://ground_plane": '<model name="ground_plane"><static>true</static><link name="link"><collision name="plane">'
    "<geometry><plane/></geometry><surface><friction><ode><mu>100</mu></ode></friction></surface></collision></link>"
    "</model>",
}


class Document:
    """An SDF file.

    `included` has what each <include> leads to, or why it could not be found, for whoever needs it to raise.
    """

    def __init__(self, root: Element, resources: Resources, findings: list[Finding]) -> None:
        self.root = root
        self.resources = resources
        self.findings = findings
        self.version = _read_version(root, findings)
        self.included: dict[Element, Document | ModelError] = {}
        self.size = sum(1 for _ in root.walk())  # In elements, with every include expanded.

    def locate(self, uri: str) -> Location:
        """A mesh or an image."""
        return self._locations[uri]

    @cached_property
    def is_for_drake(self) -> bool:
        return _has_drakes_tags(self.root)

    @cached_property
    def _locations(self) -> dict[str, Location]:
        uris = {text(e, "uri") or text(e, "filename") for e in self.root.walk() if e.tag in ("mesh", "heightmap")}
        local = {uri: _local(uri) for uri in sorted(uris)}
        found = self.resources.locate(local.values())
        return {uri: found[reference] for uri, reference in local.items()}


def _has_drakes_tags(root: Element) -> bool:
    """Whether a file has or declares them."""
    return any(e.tag.startswith("drake:") or "xmlns:drake" in e.attributes for e in root.walk())


def read_document(root: Element, resources: Resources, findings: list[Finding], from_urdf: FromUrdf) -> Document:
    document = Document(root, resources, findings)
    _read_includes(document, {os.path.realpath(root.file): root.file}, {}, from_urdf)
    return document


def _read_includes(document: Document, trail: dict[str, str], known: dict[str, Document], from_urdf: FromUrdf) -> None:
    """Reads what a document includes.

    `trail` has the files that led here, and `known` those that have been read, both by their real paths.
    """
    files: dict[str, str | ModelError] = {}
    for include in _includes(document.root):
        uri = text(include, "uri") or text(include, "filename")
        if not uri:
            raise include.error("<include> needs a <uri>.")
        if uri not in files:
            files[uri] = _find(include, uri, document.resources)
        if isinstance(file := files[uri], ModelError):
            document.included[include] = _stock(include, uri, document) or file
            continue
        real = os.path.realpath(file)
        if real in trail:
            cycle = [*list(trail.values())[list(trail).index(real) :], file]
            raise include.error(f"the files include each other in a cycle: {' -> '.join(cycle)}.")
        if len(trail) >= MAX_NESTING:
            raise include.error(f"includes are nested deeper than the limit of {MAX_NESTING}.")
        if real not in known:
            try:
                known[real] = _opened(file, document, from_urdf)
                _read_includes(known[real], trail | {real: file}, known, from_urdf)
            except ModelError as error:
                raise through(include, error) from None
        document.included[include] = known[real]
        document.size += known[real].size
        if document.size > MAX_XML_ELEMENTS:
            raise include.error(
                f"with its includes, the file has more elements than the limit of {MAX_XML_ELEMENTS:,}."
            )


def through(include: Element, error: ModelError) -> ModelError:
    """An error from an included file, with the way to it."""
    return ModelError(f"{error.message}\n  included from {include.file}:{include.line}", error.file, error.line)


def _includes(root: Element) -> Iterator[Element]:
    waiting = [root]
    while waiting:
        element = waiting.pop()
        if element.tag == "include":
            yield element
        else:
            waiting += (child for child in reversed(element.children) if child.tag in ("world", "model", "include"))


def _find(include: Element, uri: str, resources: Resources) -> str | ModelError:
    address = fuel.address(uri)
    places = [*address.cached(), *resources.places(address.as_model)] if address else resources.places(uri)
    for place in places:
        if (file := _model_file(place)) is not None:
            return file
    if re.match("https?://", uri):
        advice = (
            f'Torsor downloads nothing. Get it with `gz fuel download -u "{uri}"`, or unpack it in a folder of its '
        )
        return include.error(
            f"\"{uri}\" is not in Gazebo's cache. {advice}name and give that folder's parent as packages=."
        )
    tried = "".join(f"\n  {place}" for place in places[:10])
    advice = "Give the folder that holds it as packages=, or put that in GZ_SIM_RESOURCE_PATH."
    return include.error(f'the included "{uri}" was not found. {advice}{tried and " Tried:"}{tried}')


def _model_file(place: Path) -> str | None:
    """A folder's model.config lists its files, and the newest version that can be read is taken."""
    candidates = [place, place / "model.sdf"]
    if os.path.isfile(config := place / "model.config"):  # noqa: PTH113 - Path raises on too long a name.
        listed = [(_version(e.get("version")) or _OLDEST, e.text) for e in _config(config) if e.text]
        candidates[:0] = [place / name for _, name in sorted(listed, key=lambda e: (e[0] <= _NEWEST, e), reverse=True)]
    return next((os.path.normpath(path) for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113


def _config(file: Path) -> list[Element]:
    return read_xml(str(file), most={})[0].find_all("sdf")


def _opened(file: str, outer: Document, from_urdf: FromUrdf) -> Document:
    resources = outer.resources.for_included(file)
    root, findings = read_xml(file, most={})
    root = xacro.expanded(root, findings, resources, None)
    if root.tag == "robot":
        root, findings = from_urdf(root, findings, resources, outer.is_for_drake or _has_drakes_tags(root))
    if root.tag not in ("sdf", "gazebo"):
        raise root.error(f"the file starts with <{root.tag}>, and an included one must be SDF or URDF.")
    return Document(root, resources, findings)


def _stock(include: Element, uri: str, outer: Document) -> Document | None:
    if (content := _STOCK.get(uri.rstrip("/"))) is None:
        return None
    finding = include.finding("info", "default", f'"{uri}" was not found, so Torsor\'s own stands in for it.')
    root = parse_xml(f'<sdf version="1.6">{content}</sdf>', include.file, line=include.line)
    return Document(root, outer.resources, [finding])


def _local(uri: str) -> str:
    if (address := fuel.address(uri)) is None:
        return uri
    return next((str(path) for path in address.cached() if os.path.isfile(path)), address.as_model)  # noqa: PTH113


def _version(written: str | None) -> Version | None:
    match = re.fullmatch(r"([0-9]{1,4})\.([0-9]{1,4})(?:\.[0-9]+)?", written or "")
    return match and (int(match[1]), int(match[2]))


def _read_version(root: Element, findings: list[Finding]) -> Version:
    version = _version(root.get("version"))
    if version is None:
        findings.append(root.finding("warning", "default", f"<{root.tag}> has no version, and is read as 1.6."))
    elif version < _OLDEST:
        raise root.error(f"SDF {root.get('version')} is too old to be read. Convert it with `gz sdf -p`.")
    elif version > _NEWEST:
        findings.append(root.finding("warning", "default", f"SDF {root.get('version')} is read as 1.12."))
    return version or _UNSTATED
