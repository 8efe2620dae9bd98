"""SDF's <joint>, as it is drawn: with its frame in the model, and its axes in that frame."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import suggestion
from torsor.findings import Finding
from torsor.formats.ode_springs import USUAL_ERP, USUAL_STEP, spring_of
from torsor.formats.sdf.documents import Version
from torsor.formats.sdf.frames import OWN_FRAME
from torsor.formats.sdf.values import find, flag, given, number, vector
from torsor.formats.xml.parser import Element
from torsor.model import Joint
from torsor.model.give import RIGID, Give, Spring
from torsor.model.joints import JOINT_TYPES, unit_axis
from torsor.spatial.vectors import across

TYPES = {name: name for name in ("revolute", "continuous", "prismatic", "screw", "universal", "ball", "fixed")}
TYPES |= {"revolute2": "universal", "gearbox": "gearbox"}
_NO_LIMIT = 1e15  # Files write 1e16 or more for none.
_PARALLEL = 1e-6


class Drawn(NamedTuple):
    """The place of a joint. `frame` gives the pose of a frame that it names, in the same frame as its own `pose`."""

    parent: str
    child: str
    pose: Array
    frame: Callable[[str, Element], Array]
    version: Version
    step: float = USUAL_STEP  # The world's, on which the meaning of <cfm> and <erp> depends.


def read_type(joint: Element) -> str:
    written = joint.require("type")
    if written not in TYPES:
        raise joint.error(f'SDF has no joint type "{written}". {suggestion(written, TYPES)}')
    return TYPES[written]


def read_joint(element: Element, name: str, drawn: Drawn, findings: list[Finding]) -> Joint:
    """Reads a joint of any type but a gearbox."""
    kind = read_type(element)
    if drawn.parent == drawn.child:
        raise element.error(f'it joins "{drawn.child}" to itself.')
    tags = ("axis", "axis2")[: {"fixed": 0, "universal": 2}.get(kind, 1)]
    stop = _read_spring(element, "physics/ode/limit", drawn.step)
    columns = [dict(_read_settings(element.find(tag), kind, stop, findings)) for tag in tags]
    fields: dict[str, Any] = {
        setting: [column.get(setting, getattr(Joint, setting)) for column in columns]
        for setting in set().union(*columns)
    }
    if JOINT_TYPES[kind].needs_axis:
        fields |= {
            key: read_axis(element, tag, drawn, findings)
            for key, tag in zip(("axis", "second_axis"), tags, strict=False)
        }
    if kind == "universal" and np.linalg.norm(np.cross(fields["axis"], fields["second_axis"])) < _PARALLEL:
        fields["second_axis"] = second = across(fields["axis"])[0]
        message = "its two axes are parallel, so the second is taken as ({:.3g}, {:.3g}, {:.3g}).".format(*second + 0.0)
        findings.append(element.finding("warning", "bad-value", message))
    if kind == "screw":
        fields["pitch"] = _read_pitch(element, drawn.version, findings)
    if fields.keys() & {"lower", "upper"}:
        fields["stop_stiffness"], fields["stop_damping"] = stop
    return Joint(name, kind, drawn.parent, drawn.child, pose=drawn.pose, file=element.file, line=element.line, **fields)


def read_give(joint: Element, step: float) -> Give:
    """<cfm> softens all that a joint forbids. ODE has a <suspension> only on a revolute2, along its first axis."""
    own = _read_spring(joint, "physics/ode", step)
    suspension = _read_spring(joint, "physics/ode/suspension", step) if joint.get("type") == "revolute2" else RIGID
    return Give(angular=own, along=own if suspension == RIGID else suspension, across=own)


def _read_spring(joint: Element, path: str, step: float) -> Spring:
    return spring_of(number(joint, f"{path}/cfm", 0.0), number(joint, f"{path}/erp", USUAL_ERP), step)


def read_axis(joint: Element, tag: str, drawn: Drawn, findings: list[Finding]) -> Array:
    """A unit vector in the joint's frame. Up to version 1.4 it is written in the model's."""
    axis = joint.find(tag)
    xyz = find(joint, f"{tag}/xyz")
    if not given(axis, "xyz"):
        severity = "warning" if axis and axis.attributes else "info"
        findings.append((axis or joint).finding(severity, "default", f"it gives no <{tag}><xyz>, so that is z."))  # type: ignore[arg-type]
    direction = np.array(vector(axis, "xyz", (0.0, 0.0, 1.0)))
    if not direction.any():
        raise (xyz or joint).error(f"its {tag} is zero. Give the direction of its motion.")
    direction /= np.abs(direction).max()
    frame = xyz and xyz.get("expressed_in")
    if axis and not frame and flag(axis, "use_parent_model_frame", drawn.version <= (1, 4)):
        if drawn.version < (1, 7):
            frame = OWN_FRAME
        else:
            message = f'<use_parent_model_frame> means nothing after SDF 1.6. Write <xyz expressed_in="{OWN_FRAME}">.'
            findings.append(axis.finding("warning", "ignored", message))
    if frame:
        direction = drawn.pose[:3, :3].T @ (drawn.frame(frame, xyz or joint)[:3, :3] @ direction)
    return unit_axis(direction, tag)


def _read_pitch(joint: Element, version: Version, findings: list[Finding]) -> float:
    """A screw's pitch in metres a radian, right-handed.

    The older <thread_pitch> is in radians a metre, and left-handed. Each is 1 by default.
    """
    new, old = given(joint, "screw_thread_pitch"), given(joint, "thread_pitch")
    if new is not None:
        return new.values(1)[0] / math.tau
    if old is None:
        tag, pitch = ("screw_thread_pitch", 1 / math.tau) if version >= (1, 10) else ("thread_pitch", -1.0)
        findings.append(joint.finding("warning", "default", f"it gives no <{tag}>, so that is 1."))
        return pitch
    (turn,) = old.values(1)
    if turn == 0:
        raise old.error("its <thread_pitch> is zero. Give the radians that it turns in a metre.")
    return -1 / turn


def _read_settings(
    axis: Element | None, kind: str, stop: Spring, findings: list[Finding]
) -> Iterator[tuple[str, float]]:
    limit, dynamics = find(axis, "limit"), find(axis, "dynamics")
    if limit is not None:
        yield from _read_bounds(limit, kind, stop, findings)
        for name in ("effort", "velocity"):
            if 0 < (value := number(limit, name, -1.0, infinite=True)) < _NO_LIMIT:
                yield name, value
            elif value == 0:
                findings.append(limit.finding("warning", "zero-limit", f"its {name} limit of 0 means none."))
    if dynamics is not None:
        for name, tag in (("damping", "damping"), ("friction", "friction"), ("stiffness", "spring_stiffness")):
            if (value := number(dynamics, tag, 0.0)) >= 0:
                yield name, value
            else:
                findings.append(dynamics.finding("warning", "ignored", f"its negative {name}, {value:g}, is ignored."))
        if kind != "ball":
            yield "spring_reference", number(dynamics, "spring_reference", 0.0)


def _read_bounds(limit: Element, kind: str, stop: Spring, findings: list[Finding]) -> Iterator[tuple[str, float]]:
    bounds = {name: number(limit, name, getattr(Joint, name), infinite=True) for name in ("lower", "upper")}
    bounds = {name: value for name, value in bounds.items() if abs(value) < _NO_LIMIT}
    if bounds and not JOINT_TYPES[kind].bounded:
        message = f"a {kind} joint has no bounds, so these are ignored."
        findings.append(limit.finding("warning" if kind == "ball" else "info", "ignored", message))
        return
    if len(bounds) == 2 and bounds["lower"] == bounds["upper"] and stop == RIGID:  # Soft ones are a spring.
        findings.append(
            limit.finding("warning", "empty-range", f"its lower and upper limits are both {bounds['lower']:g}.")
        )
    yield from bounds.items()
