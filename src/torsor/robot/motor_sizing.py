"""What a motion asks of each joint's motor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.closed_loop import transmitted
from torsor.dynamics.energy import spring_torque
from torsor.errors import ArgumentError
from torsor.model import Joint
from torsor.model.coordinates import Place
from torsor.robot.assembly import check_closed
from torsor.robot.robot import Robot, kernels_of

_ROUNDED = 1e-2  # The gap, over a loop's length, that a recorded or rounded motion may leave.


class Demand(NamedTuple):
    """What a motion demands of one quantity, each (nv,). A limit is infinite where there is none."""

    peak: Array  # The largest magnitude.
    peak_time: Array
    rms: Array  # Over time, not over rows.
    limit: Array


def drive_loads(robot: Robot, q: Array, v: Array, a: Array) -> Array:
    """What the drives must pass on: enough for the rigid bodies, the armature and the springs."""
    loads: Array = robot.inverse_dynamics(q, v, a) - kernels_of(robot)[spring_torque](q)
    return loads


def motor_torques(robot: Robot, q: Array, v: Array, a: Array) -> Array:
    """What the motors must give: the drives' loads, and enough to overcome damping and friction."""
    tau: Array = robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, v, a=a)
    if robot.loops:  # The motors overcome those of the other joints in their loops too.
        kernels = kernels_of(robot)
        check_closed(kernels, q, _ROUNDED, "Give the positions of all its joints as `robot.assemble` finds them.")
        tau = kernels[transmitted](q, tau)
    if not all(np.abs(x).max(initial=0) < 1e50 for x in (v, tau)):
        raise ArgumentError("The motion's speeds or torques overflow. Check its numbers, and the robot's.")
    return tau


def demands(robot: Robot, t: Array, v: Array, tau: Array) -> dict[str, Demand]:
    """The torque, speed and power. The limit on power is the product of the other two."""
    limits = robot.limits
    speed_limit = robot.limits.velocity
    with np.errstate(invalid="ignore", over="ignore"):
        power_limit = np.nan_to_num(limits.effort * speed_limit, nan=0.0, posinf=np.inf)
    return {
        "torque": _demand(t, tau, limits.effort),
        "speed": _demand(t, v, speed_limit),
        "power": _demand(t, tau * v, power_limit),
    }


def outside_limits(robot: Robot, q: Array) -> list[str]:
    """The joints that pass a position limit, by more than rounding, in any row of `q`."""
    extremes = np.stack([q.min(axis=0), q.max(axis=0)])
    outside = []
    for joint, place in _moving(robot):
        reached = place.multiplier * extremes[:, place.q] + place.offset
        lower, upper = joint.bounds
        if np.any((reached < lower - 1e-9) | (reached > upper + 1e-9)):
            outside.append(joint.name)
    return outside


def _moving(robot: Robot) -> Iterator[tuple[Joint, Place]]:
    return ((joint, robot.model.coordinates.places[joint.name]) for joint in robot.model.joints if joint.nv)


def _demand(t: Array, values: Array, limit: Array) -> Demand:
    sizes = np.abs(values)
    mean_square = np.trapezoid(sizes**2, t, axis=0) / (t[-1] - t[0]) if len(t) > 1 else sizes[0] ** 2
    return Demand(sizes.max(axis=0), t[sizes.argmax(axis=0)], np.sqrt(mean_square), limit)
