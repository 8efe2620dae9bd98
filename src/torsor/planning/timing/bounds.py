"""The limits that a motion is held to: the robot's own, or those that a user gives."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, positive
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.model.configurations import per_joint
from torsor.robot import Robot
from torsor.robot.robot import require_robot


class Bounds(NamedTuple):
    """The bounds on magnitudes, each (nv,)."""

    velocity: Array
    acceleration: Array
    effort: Array


def bounds_of(robot: Robot, velocity: Any, acceleration: Any, effort: Any) -> Bounds:
    """The bounds of a motion.

    `None` is the robot's own. It has none on acceleration, and no effort at all in a joint that is not actuated.
    """
    require_robot(robot)
    efforts = np.zeros(robot.nv)
    driven = robot.v_index(robot.actuated)
    efforts[driven] = robot.limits.effort[driven]
    own = Bounds(robot.limits.velocity, np.full(robot.nv, np.inf), efforts)
    chosen = []
    for name, present, given in zip(Bounds._fields, own, (velocity, acceleration, effort), strict=True):
        chosen.append(_magnitudes(robot, given, name, present))
    return Bounds(*chosen)


def check_timed(robot: Robot) -> None:
    """Refuses a robot whose positions cannot be interpolated one by one."""
    if robot.nq != robot.nv:
        turning = [name for name, joint in robot.model.coordinates.joints.items() if joint.nq != joint.nv]
        raise ArgumentError(f"There is no spline for the quaternion of {quoted(turning)}. Take it out with robot.lock.")
    if robot.loops:
        raise ArgumentError("A spline would open the robot's loops. Time its driven joints, and use robot.assemble.")


def jerk_bound(robot: Robot, jerk: Any) -> Array:
    """(nv,): the bound on jerk. A robot has none of its own."""
    bound = _magnitudes(robot, jerk, "jerk", np.full(robot.nv, np.inf))
    if not bound.all():
        joint = robot.model.coordinates.labels(velocities=True)[bound.argmin()]
        raise ArgumentError(f'With a jerk of 0, "{joint}" could never start. Give it some, or lock it.')
    return bound


def tool_speeds(robot: Robot, tool_speed: Any) -> dict[str, float]:
    """The finite bounds on the speeds of frames' origins."""
    if not isinstance(tool_speed, Mapping | None):
        raise ArgumentError('tool_speed gives the speed of a frame in m/s, as {"tool": 0.25}.')
    speeds = {}
    for frame, speed in (tool_speed or {}).items():
        if frame not in robot.frame_names:
            raise unknown_name("frame", frame, robot.frame_names)
        if not (isinstance(speed, float) and speed == np.inf):
            speeds[frame] = positive(speed, f'The tool_speed of "{frame}"')
    return speeds


def frame_speeds(robot: Robot, q: Array, v: Array, frames: Iterable[str]) -> Array:
    """(..., frames): how fast their origins move."""
    speeds = [np.linalg.norm(robot.velocity(q, v, frame)[..., 3:], axis=-1, keepdims=True) for frame in frames]
    return np.concatenate([v[..., :0], *speeds], axis=-1)


def _magnitudes(robot: Robot, given: Any, name: str, present: Array) -> Array:
    bound = present if given is None else per_joint(robot.model, given, name, present)
    if len(wrong := np.flatnonzero(bound < 0)):
        joint = robot.model.coordinates.labels(velocities=True)[wrong[0]]
        raise ArgumentError(f'{name} limits a magnitude, but is {bound[wrong[0]]:g} for "{joint}".')
    return bound
