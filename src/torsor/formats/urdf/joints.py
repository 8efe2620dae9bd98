"""URDF's <joint>, and which joints its transmissions drive."""

import math
from collections.abc import Iterator
from typing import Any

from torsor.errors import suggestion
from torsor.findings import Finding
from torsor.formats.urdf.origins import read_origin
from torsor.formats.xml.parser import Element, times
from torsor.model import Joint, Mimic
from torsor.model.joints import FRICTION_LAW, JOINT_TYPES

_TYPES = {name: name for name in ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "ball")}
_TYPES["spherical"] = "ball"  # As PyBullet's files have it.
_X = (1.0, 0.0, 0.0)
_ONE_AXIS = ("revolute", "continuous", "prismatic")


def read_joints(robot: Element, findings: list[Finding], *, mimic: bool) -> list[Joint]:
    elements = robot.find_all("joint")
    types = {element.require("name"): _read_type(element) for element in elements}
    joints = []
    for element in elements:
        kind = _read_type(element)
        joints.append(
            Joint(
                element.require("name"),
                kind,
                _read_link_name(element, "parent"),
                _read_link_name(element, "child"),
                file=element.file,
                line=element.line,
                pose=read_origin(element),
                axis=_read_axis(element, findings) if JOINT_TYPES[kind].needs_axis else _X,
                mimic=_read_mimic(element, kind, types, findings) if mimic else None,
                **dict(_read_settings(element, kind, findings)),
            )
        )
    return joints


def read_actuated(robot: Element, joints: list[Joint], findings: list[Finding]) -> frozenset[str] | None:
    """The joints that a <transmission> names or <ros2_control> commands, or `None` if the file names no moving one."""
    parts = [part for transmission in robot.find_all("transmission") for part in transmission.children]
    mentions = [part for part in parts if part.tag.lower().endswith("joint") and part.tag != "passive_joint"]
    for system in robot.find_all("ros2_control"):
        mentions += [joint for joint in system.find_all("joint") if joint.find("command_interface")]
    known = {joint.name for joint in joints}
    if strays := [mention for mention in mentions if mention.get("name") not in known]:
        message = f"a transmission names it, but there is no such joint{times(len(strays))}."
        findings.append(strays[0].finding("info", "ignored", message))
    driven = {mention.get("name") for mention in mentions}
    actuated = frozenset(joint.name for joint in joints if joint.nv and joint.name in driven)
    passive = [joint for joint in joints if joint.nq == 1 and joint.mimic is None and joint.name not in driven]
    if actuated and passive:
        others = f", and so are {len(passive) - 1} more" if passive[1:] else ""
        findings.append(
            passive[0].finding("info", "not-actuated", f"it has no transmission, so it is passive{others}.")
        )
    return actuated or None


def _read_type(joint: Element) -> str:
    written = joint.require("type")
    if written not in _TYPES:
        raise joint.error(f'URDF has no joint type "{written}". {suggestion(written, _TYPES)}')
    return _TYPES[written]


def _read_link_name(joint: Element, role: str) -> str:
    element = joint.find(role)
    if element is None:
        raise joint.error(f'it needs a <{role} link="..."/>.')
    return element.require("link")


def _read_axis(joint: Element, findings: list[Finding]) -> tuple[float, ...]:
    axis = joint.find("axis")
    if axis is None or not axis.get("xyz"):
        findings.append(joint.finding("info", "default", "it gives no axis, so its axis is x."))
        return _X
    direction = axis.vector("xyz", _X)
    length = math.hypot(*direction)
    if length == 0:
        raise axis.error("its axis is zero. Give the direction of its motion.")
    if abs(length - 1) > 1e-3:
        findings.append(axis.finding("info", "normalized-axis", f"its axis had length {length:g}, and is normalised."))
    return direction


def _read_settings(joint: Element, kind: str, findings: list[Finding]) -> Iterator[tuple[str, Any]]:
    if kind == "fixed":  # Exporters write limits and dynamics on these, where they can mean nothing.
        return
    limit, dynamics = joint.find("limit"), joint.find("dynamics")
    yield from _read_bounds(limit or joint, kind, findings)
    if limit is not None:
        for name in ("effort", "velocity"):
            if (value := limit.number(name, math.inf, infinite=True)) > 0:
                yield name, value
            else:
                findings.append(limit.finding("warning", "zero-limit", f"its {name} limit of {value:g} means none."))
    if dynamics is not None:
        for name in ("damping", "friction", *FRICTION_LAW):
            if (value := dynamics.number(name, 0.0)) >= 0:
                yield name, value
            else:
                findings.append(dynamics.finding("warning", "ignored", f"its negative {name}, {value:g}, is ignored."))


def _read_bounds(limit: Element, kind: str, findings: list[Finding]) -> Iterator[tuple[str, float]]:
    """Reads a joint's position limits. `limit` is the joint itself if it has no <limit>."""
    given = [name for name in ("lower", "upper") if limit.tag == "limit" and limit.get(name)]
    lower, upper = (limit.number(name, 0.0, infinite=True) if given else 0.0 for name in ("lower", "upper"))
    if kind not in ("revolute", "prismatic"):
        if given:
            findings.append(limit.finding("info", "ignored", f"a {kind} joint has no bounds, so these are ignored."))
        return
    if not given:
        findings.append(limit.finding("warning", "no-limit", "it has no lower or upper limit, and moves without any."))
        return
    if len(given) == 1:
        findings.append(limit.finding("warning", "default", f"it has only its {given[0]} limit. The other is 0."))
    elif lower == upper:
        findings.append(limit.finding("warning", "empty-range", f"its lower and upper limits are both {lower:g}."))
    yield from (("lower", lower), ("upper", upper))


def _read_mimic(joint: Element, kind: str, types: dict[str, str], findings: list[Finding]) -> Mimic | None:
    mimic = joint.find("mimic")
    if mimic is None:
        return None
    leader = mimic.get("joint") or ""
    if kind not in _ONE_AXIS:
        findings.append(mimic.finding("info", "ignored", f"<mimic> is ignored on a {kind} joint."))
    elif types.get(leader) not in _ONE_AXIS:
        what = f"is {types[leader]}" if leader in types else "does not exist"
        findings.append(
            mimic.finding("warning", "bad-mimic", f'it mimics "{leader}", which {what}, so it moves freely.')
        )
    else:
        return Mimic(leader, mimic.number("multiplier", 1.0), mimic.number("offset", 0.0))
    return None
