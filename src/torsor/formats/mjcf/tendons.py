"""MJCF's tendons: sums over joints, and strings through sites and pulleys."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cached_property

from torsor.dynamics.transmissions import transmission
from torsor.dynamics.tree import Tree, build_tree
from torsor.findings import Finding
from torsor.formats.mjcf.joints import linear
from torsor.formats.mjcf.values import by_name, limits, listed, named, unsupported
from torsor.formats.xml.parser import Element
from torsor.model import Frame, Joint, Link, Model, Tendon
from torsor.model.parts import UNLIMITED
from torsor.model.tendons import Branch
from torsor.names import Names


class Tendons:
    """A file's tendons."""

    def __init__(
        self,
        elements: list[Element],
        links: list[Link],
        joints: Mapping[str, Joint],
        sites: Mapping[str, Frame],
        disabled: frozenset[str],
        findings: list[Finding],
    ) -> None:
        self._known = by_name(elements, "tendon")
        self._names = Names(self._known)
        self._links = links
        self._joints = joints
        self._sites = sites
        self._disabled = disabled
        self._findings = findings
        self._tendons = {element: self._read(element) for element in elements if element.tag in ("fixed", "spatial")}

    def target(self, element: Element, attribute: str) -> tuple[Element, Tendon | None]:
        """The tendon that an attribute names, as it is written and as it is read. One that wraps is not read."""
        written = named(element, attribute, "tendon", self._known)
        return written, self._tendons.get(written)

    def needed(self, used: set[str | None]) -> tuple[Tendon, ...]:
        """Those that have a force or one of these names. Any other would only tie its trees into one robot."""
        return tuple(t for t in self._tendons.values() if t is not None and (t.has_force or t.name in used))

    def length(self, tendon: Tendon, *, at_rest: bool = False) -> float:
        """Its length as the file is drawn, or with the joints where their springs are at rest."""
        model = self._bare
        rests = {name: joint.spring_reference for name, joint in self._joints.items() if at_rest and joint.nq == 1}
        return float(transmission(model, self._tree, tendon, model.coordinates.configuration(rests)).length)

    @cached_property
    def _bare(self) -> Model:
        return Model("", tuple(self._links), tuple(self._joints.values()), frames=tuple(self._sites.values()))

    @cached_property
    def _tree(self) -> Tree:
        return build_tree(self._bare)

    def _read(self, element: Element) -> Tendon | None:
        findings = self._findings
        if element.find("geom") is not None:
            findings.append(unsupported(element, "a tendon that wraps round a geom"))
            return None
        gears: dict[str, float] = {}
        for part in element.find_all("joint") if element.tag == "fixed" else ():
            name = scalar_joint(part, "joint", self._joints)
            gears[name] = gears.get(name, 0.0) + part.numbers("coef", 1)[0]
        if element.tag == "fixed" and not gears:
            raise element.error("<fixed> needs a <joint>.")
        if limits(element, "actuatorfrcrange", "actuatorfrclimited") != UNLIMITED:
            findings.append(unsupported(element, "a tendon's actuatorfrcrange"))
        if element.tag == "spatial" and element.number("armature", 0.0):
            findings.append(unsupported(element, "a spatial tendon's armature"))
        stiffness, damping = (
            0.0 if flag in self._disabled else linear(element, attribute, findings)
            for attribute, flag in (("stiffness", "spring"), ("damping", "damper"))
        )
        tendon = Tendon(
            element.get("name") or self._names.new("tendon"),
            gears,
            tuple(self._branches(element)) if element.tag == "spatial" else (),
            stiffness=stiffness,
            damping=damping,
            friction=0.0 if "frictionloss" in self._disabled else element.number("frictionloss", 0.0),
            armature=element.number("armature", 0.0) if element.tag == "fixed" else 0.0,
            length_range=UNLIMITED if "limit" in self._disabled else limits(element, "range", "limited"),
            file=element.file,
            line=element.line,
        )
        if not stiffness:
            return tendon
        rest = listed(element, "springlength")
        is_given = any(length != -1 for length in rest)
        return dataclasses.replace(
            tendon, rest_length=(rest[0], rest[-1]) if is_given else self.length(tendon, at_rest=True)
        )

    def _branches(self, element: Element) -> Iterator[Branch]:
        """A pulley starts a new branch, and divides that branch's length."""
        frames = list[str]()
        factor = 1.0
        for number, part in enumerate(element.children):
            if part.tag == "site":
                frames.append(named(part, "site", "site", self._sites).name)
            elif part.tag == "pulley":
                if number:
                    yield Branch(tuple(frames), factor)
                if not (divisor := part.numbers("divisor", 1)[0]) > 0:
                    raise part.error('<pulley> needs a "divisor" above 0.')
                frames, factor = [], 1 / divisor
        yield Branch(tuple(frames), factor)


def scalar_joint(element: Element, attribute: str, joints: Mapping[str, Joint]) -> str:
    joint = named(element, attribute, "joint", joints)
    if joint.nq != 1:
        raise element.error(f'<{element.tag}> needs a hinge or a slide, but "{joint.name}" is {joint.type}.')
    return joint.name
