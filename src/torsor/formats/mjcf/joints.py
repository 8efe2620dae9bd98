"""MJCF's <joint>. A body may have several, each anywhere in it, so massless links carry it from one to the next."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.compiler import Compiler, rigid, unit
from torsor.formats.mjcf.values import keyword, limits, some, unsupported
from torsor.formats.xml.parser import Element
from torsor.model import Joint
from torsor.model.motions import Slide, Turn
from torsor.model.parts import UNLIMITED
from torsor.names import Names, carrier_name
from torsor.spatial import quaternions

_TYPES = {"hinge": "revolute", "slide": "prismatic", "ball": "ball", "free": "floating"}


class JointReader:
    def __init__(
        self, bodies: list[Body], compilers: Mapping[str, Compiler], disabled: frozenset[str], findings: list[Finding]
    ) -> None:
        self._compilers = compilers
        self._disabled = disabled
        self._findings = findings
        self.ranges: dict[str, tuple[float, ...]] = {}  # As written, in SI units, whether or not they are in force.
        self._links = Names(body.name for body in bodies)
        self._joints = Names(element.require("name") for body in bodies for element, _ in body.parts["joint"])

    def chain(self, body: Body, parent: str) -> Iterator[Joint]:
        """The joints from the parent to the body. Each link between has the body's axes, at its joint's anchor."""
        X = body.X_PB
        offset = np.zeros(3)
        written = body.parts["joint"]
        for number, (element, X_BF) in enumerate(written, start=1):
            name = element.require("name")
            is_last = number == len(written)
            kind = "floating" if element.tag == "freejoint" else _TYPES[keyword(element, "type", _TYPES)]
            if kind == "floating":
                yield self._free(element, body, parent)
                return
            anchor = (X_BF @ [*element.vector("pos", (0.0, 0.0, 0.0)), 1])[:3]
            anchor = np.zeros(3) if kind == "prismatic" else anchor  # Where a slide is makes no difference.
            child = body.name if is_last and not anchor.any() else self._links.new(carrier_name(body.name, name))
            yield self._joint(element, kind, parent, child, X @ rigid(anchor - offset), X_BF[:3, :3])
            X = np.eye(4)
            offset = anchor
            parent = child
        if parent != body.name:
            name = self._joints.new(f"{body.name}_fixed")
            element = body.element
            yield Joint(name, "fixed", parent, body.name, pose=X @ rigid(-offset), file=element.file, line=element.line)

    def _free(self, element: Element, body: Body, parent: str) -> Joint:
        """A free joint. Its position is the body's pose in the world, as in MuJoCo."""
        if body.top is not body or len(body.parts["joint"]) > 1:
            raise element.error("a free joint must be the only joint of a child of the world.")
        settings = self._settings(element)
        if settings.pop("stiffness"):
            self._findings.append(unsupported(element, "a spring on a free joint"))
        if settings["armature"] or settings["friction"]:
            what = "armature or friction along the world's axes"
            self._findings.append(unsupported(element, what, "a free joint's is along its body's"))
        neutral = np.concatenate([body.X_PB[:3, 3], quaternions.from_matrix(body.X_PB[:3, :3])])
        return Joint(element.require("name"), "floating", parent, body.name, neutral=neutral, **settings)

    def _joint(self, element: Element, kind: str, parent: str, child: str, X_PJ: Array, R_BF: Array) -> Joint:
        settings = self._settings(element)
        lower, upper = UNLIMITED if "limit" in self._disabled else limits(element, "range", "limited")
        size = 1.0 if kind == "prismatic" else self._compilers[element.file].angle
        if kind == "ball":
            if (lower, upper) != UNLIMITED and lower:
                raise element.error("a ball joint's range must start at 0, since it is an angle about any axis.")
            return Joint(element.require("name"), kind, parent, child, pose=X_PJ, max_angle=size * upper, **settings)
        if element.get("range"):  # MuJoCo turns degrees into radians only in the range of a joint that is `limited`.
            scale = 1.0 if limits(element, "range", "limited") == UNLIMITED else size
            self.ranges[element.require("name")] = tuple(scale * x for x in element.numbers("range", 2, infinite=True))
        axis = R_BF @ unit(element, "axis", element.vector("axis", (0.0, 0.0, 1.0)))
        if reference := size * element.number("ref", 0.0):  # The body is drawn with the joint there.
            X_PJ = X_PJ @ (Turn if kind == "revolute" else Slide)(axis).pose(np.array([-reference]))
        return Joint(
            element.require("name"),
            "continuous" if kind == "revolute" and (lower, upper) == UNLIMITED else kind,
            parent,
            child,
            pose=X_PJ,
            axis=axis,
            lower=size * lower,
            upper=size * upper,
            spring_reference=size * element.number("springref", 0.0),
            neutral=reference or None,
            **settings,
        )

    def _settings(self, element: Element) -> dict[str, Any]:
        """The settings that every type has. They are in SI units whatever the compiler's unit of angle."""
        settings: dict[str, Any] = {"file": element.file, "line": element.line}
        for name, attribute, flag in (
            ("stiffness", "stiffness", "spring"),
            ("damping", "damping", "damper"),
            ("friction", "frictionloss", "frictionloss"),
            ("armature", "armature", None),
        ):
            settings[name] = 0.0 if flag in self._disabled else linear(element, attribute, self._findings)
        lower, upper = limits(element, "actuatorfrcrange", "actuatorfrclimited")
        settings["effort"] = max(abs(lower), abs(upper)) or math.inf
        if lower != -upper:
            what = "an actuatorfrcrange that is not symmetric"
            instead = f"it is ±{settings['effort']:g}"
            self._findings.append(unsupported(element, what, instead))
        return settings


def gravcomp_findings(bodies: list[Body], sensors: list[Element]) -> Iterator[Finding]:
    """A warning for each joint whose `actuatorgravcomp` matters: its actuators' sum is limited, or is measured."""
    measured = {sensor.get("joint") for sensor in sensors if sensor.tag == "jointactuatorfrc"}
    lifted = set[Body | None]()  # Those that have gravcomp, or carry one that has.
    for body in reversed(bodies):
        if body in lifted or body.element.number("gravcomp", 0.0):
            lifted |= {body, body.parent}
    for element, _ in (joint for body in bodies if body in lifted for joint in body.parts["joint"]):
        if element.get("actuatorgravcomp") == "true" and (
            limits(element, "actuatorfrcrange", "actuatorfrclimited") != UNLIMITED or element.get("name") in measured
        ):
            yield unsupported(element, "actuatorgravcomp", "gravcomp is outside actuatorfrcrange and jointactuatorfrc")


def linear(element: Element, attribute: str, findings: list[Finding]) -> float:
    """The first of a polynomial's coefficients."""
    first, *higher = some(element, attribute, (0.0, 0.0, 0.0))
    if any(higher):
        findings.append(unsupported(element, f"nonlinear {attribute}", "only its first number is used"))
    if first < 0:
        findings.append(unsupported(element, f"negative {attribute}"))
    return max(first, 0.0)
