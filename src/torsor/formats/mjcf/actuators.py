"""MJCF's actuators. `defaults` has already given each the attributes of a <general>."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from torsor.findings import Finding
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.history import read_delay
from torsor.formats.mjcf.joints import linear
from torsor.formats.mjcf.tendons import Tendons
from torsor.formats.mjcf.values import by_name, limits, listed, named, some, unsupported
from torsor.formats.xml.parser import Element
from torsor.model import Actuator, Frame, Joint
from torsor.model.parts import UNLIMITED
from torsor.names import Names

_IDLE = "its control stays in its place, and does nothing"
_TARGETS = ("joint", "jointinparent", "tendon", "site", "cranksite", "body")
Fields = dict[str, Any]  # Of an `Actuator`.


def name_actuators(elements: list[Element]) -> None:
    """Calls each that has no name after what it acts on."""
    names = Names(by_name(elements, "actuator"))
    for element in elements:
        if not element.get("name"):
            element.attributes["name"] = names.new(next(filter(None, map(element.get, _TARGETS)), element.tag))


def control_names(element: Element) -> list[str]:
    """A name for each of an actuator's controls. Only some kinds that Torsor leaves out have more than one."""
    name, kind = element.require("name"), element.get("gaintype")
    inputs = (element.get("input") or "").split()
    count = 1
    if kind in ("orientation", "so3"):
        count = 4 if inputs == ["quat"] else 3
    elif kind in ("pid", "dcmotor"):
        count = len(set(inputs) - {"none"}) if inputs else 2 if kind == "pid" else 1
    return [name] if count == 1 else [f"{name}.{k}" for k in range(count)]


class ActuatorReader:
    """It adds the actuators' own armature and damping to `joints`. `frames` are those that it needs besides sites.

    One on a fixed tendon has its gears on the joints, unless that tendon's actuators are `sensed`.
    """

    def __init__(
        self,
        bodies: Mapping[str, Body],
        joints: dict[str, Joint],
        ranges: Mapping[str, tuple[float, ...]],
        sites: Mapping[str, Frame],
        tendons: Tendons,
        sensed: Collection[str | None],
        dt: float,
        findings: list[Finding],
    ) -> None:
        self._bodies = bodies
        self._joints = joints
        self._ranges = ranges
        self._sites = sites
        self._tendons = tendons
        self._sensed = sensed
        self._dt = dt
        self._findings = findings
        self._frame_names = Names([*bodies, *(j.child for j in joints.values()), *(s.name for s in sites.values())])
        self.frames: list[Frame] = []

    def read(self, element: Element, *, is_clamped: bool) -> Iterator[Actuator]:
        """An actuator for each of the element's controls."""
        target, lacking = self._target(element)
        law = {} if lacking else self._law(element)
        if isinstance(law, str) or lacking:
            self._findings.append(unsupported(element, lacking or str(law), _IDLE))
            law = {"gain": 0.0}
            target = {key: value for key, value in target.items() if key != "reference"}
            target |= {"gears": {joint: 0 * np.array(gear) for joint, gear in target["gears"].items()}}
            target |= {"gear": 0 * np.array(target["gear"])} if "gear" in target else {}
        else:
            self._reflect(element, target["gears"])
            law |= {} if is_clamped else {"control_range": UNLIMITED}
        for name in control_names(element):
            yield Actuator(name, **target, **law, file=element.file, line=element.line)

    def _target(self, element: Element) -> tuple[Fields, str]:
        """What it acts on, and what in that is not supported. MJCF's gear has the force first."""
        gear = np.array(some(element, "gear", (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)))
        wrench = np.roll(gear, 3)
        attribute = next(filter(element.get, _TARGETS), None)
        if attribute in ("joint", "jointinparent"):
            joint = named(element, attribute, "joint", self._joints)
            if joint.nq == 1 or (joint.type == "ball" and attribute == "joint"):
                return {"gears": {joint.name: gear[0] if joint.nq == 1 else gear[:3]}}, ""
            return self._on_child(element, joint, np.append(gear[:3], [0, 0, 0]) if joint.type == "ball" else wrench)
        if attribute == "tendon":
            written, tendon = self._tendons.target(element, "tendon")
            if tendon is None:
                site = named(written.find("site") or written, "site", "site", self._sites)
                moving = (self._sites.get(part.get("site") or "", site) for part in written.children)
                site = next((s for s in moving if not self._bodies[s.link].is_static), site)
                return {"gears": {}, "frame": site.name, "gear": wrench}, "an actuator on a tendon that wraps"
            if tendon.branches or tendon.name in self._sensed:
                return {"gears": {}, "tendon": tendon.name, "gear": gear[0]}, ""
            return {"gears": {joint: gear[0] * factor for joint, factor in tendon.gears.items()}}, ""
        if attribute in ("site", "cranksite"):
            target = {"gears": {}, "frame": named(element, attribute, "site", self._sites).name, "gear": wrench}
            if element.get("refsite"):
                target["reference"] = named(element, "refsite", "site", self._sites).name
            return target, "a slider-crank" if attribute == "cranksite" else ""
        if attribute is None:
            raise element.error(f'<{element.tag}> needs a "joint", a "tendon", a "site" or a "body" to act on.')
        return {"gears": {}, "adhesion": named(element, "body", "body", self._bodies).name}, ""

    def _on_child(self, element: Element, joint: Joint, wrench: Any) -> tuple[Fields, str]:
        """A ball's or a free joint's, as a wrench on its child in the parent's axes.

        Only the torque on a free "joint" is in the child's.
        """
        target = {"gears": {}, "frame": joint.child, "gear": wrench}
        if element.get("joint") and not wrench[3:].any():
            return target, ""
        if element.get("joint") and wrench[:3].any():
            return target, "a force and a torque in one gear of a free joint"
        name = self._frame_names.new(f"{joint.name}_parent")
        self.frames.append(Frame(name, joint.parent or "", joint.pose, file=joint.file, line=joint.line))
        return target | {"reference": name}, ""

    def _law(self, element: Element) -> Fields | str:
        """How its control becomes a force, or else what in that is not supported."""
        gain_type, bias_type, dynamics = (element.get(f"{part}type") or "" for part in ("gain", "bias", "dyn"))
        if gain_type not in ("", "fixed", "affine"):
            return f'the gain type "{gain_type[:40]}"' if element.tag == "general" else f"<{element.tag}>"
        if bias_type not in ("", "none", "affine"):
            return f'the bias type "{bias_type[:40]}"'
        if dynamics not in ("", "none", "filter", "filterexact", "integrator"):
            return f'the dynamics type "{dynamics[:40]}"'
        gain = np.array(some(element, "gainprm", (1.0, *[0.0] * 9))[:3]) * [1, *[gain_type == "affine"] * 2]
        bias = np.array(some(element, "biasprm", (0.0,) * 10)[:3]) * (bias_type == "affine")
        lag = some(element, "dynprm", (1.0, *[0.0] * 9))[0] if dynamics.startswith("filter") else 0.0
        integrates = dynamics == "integrator"
        ranges = (
            {"control_range": limits(element, "ctrlrange", "ctrllimited")}
            if not _inherits(element, gain, bias) or integrates
            else {}
        )
        if _inherits(element, gain, bias):
            ranges["activation_range" if integrates else "control_range"] = self._inherited(element, integrates)
        if lag or (integrates and "activation_range" not in ranges):
            ranges["activation_range"] = limits(element, "actrange", "actlimited")
        joint = self._joints.get(element.get("joint") or element.get("jointinparent") or "")
        if joint is not None and joint.type == "floating":  # Its length is always zero.
            gain[1] = bias[1] = 0.0
        return ranges | {
            "gain": gain[0],
            "gain_slopes": gain[1:],
            "bias": bias,
            "force_range": limits(element, "forcerange", "forcelimited"),
            "lag": lag,
            "integrates": integrates,
            "delay": read_delay(element, self._dt, self._findings),
        }

    def _inherited(self, element: Element, integrates: bool) -> tuple[float, float]:
        """A share of its joint's or its tendon's range, about the middle, whether or not that range is in force."""
        name = next(filter(None, map(element.get, _TARGETS)))
        ends = (
            listed(self._tendons.target(element, "tendon")[0], "range")
            if element.get("tendon")
            else self._ranges.get(name)
        )
        if not ends or len(ends) != 2 or not ends[0] < ends[1]:
            raise element.error(f'<{element.tag}> inherits the range of "{name}", which has none.')
        middle, half = (ends[0] + ends[1]) / 2, element.number("inheritrange", 0.0) * (ends[1] - ends[0]) / 2
        return (
            UNLIMITED
            if element.get("actlimited" if integrates else "ctrllimited") == "false"
            else (middle - half, middle + half)
        )

    def _reflect(self, element: Element, gears: Mapping[str, Any]) -> None:
        """A rotor's armature and damping reach its joint times the square of the gear."""
        armature, damping = (linear(element, name, self._findings) for name in ("armature", "damping"))
        if (armature or damping) and list(map(np.ndim, gears.values())) != [0]:
            self._findings.append(unsupported(element, "an actuator's armature or damping, but on one hinge or slide,"))
        elif armature or damping:
            ((name, gear),) = gears.items()
            joint = self._joints[name]
            square = gear * gear
            self._joints[name] = dataclasses.replace(
                joint, armature=joint.armature + square * armature, damping=joint.damping + square * damping
            )


def _inherits(element: Element, gain: Any, bias: Any) -> bool:
    """Whether it is a position servo that takes its range from what it acts on."""
    return element.number("inheritrange", 0.0) > 0 and bool(bias[1] == -gain[0])
