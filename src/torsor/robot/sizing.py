"""What a motion asks of each joint's motor."""

from typing import NamedTuple

import numpy as np

from torsor.robot.robot import Robot
from torsor.tracing import Array


class Demand(NamedTuple):
    """Of one quantity, each (nv,). A limit is infinite where there is none."""

    peak: Array  # The largest magnitude.
    peak_time: Array
    rms: Array  # Over time, not over rows.
    limit: Array


def motor_torques(robot: Robot, q: Array, v: Array, a: Array) -> Array:
    """What the motors must give: enough for the rigid bodies, and to overcome springs, damping and friction."""
    return robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, v)


def demands(robot: Robot, t: Array, v: Array, tau: Array) -> dict[str, Demand]:
    """The torque, speed and power. The limit on power is the product of the other two."""
    limits = robot.limits
    with np.errstate(invalid="ignore", over="ignore"):
        power_limit = np.nan_to_num(limits.effort * limits.velocity, nan=0.0, posinf=np.inf)
    return {
        "torque": _demand(t, tau, limits.effort),
        "speed": _demand(t, v, limits.velocity),
        "power": _demand(t, tau * v, power_limit),
    }


def outside_limits(robot: Robot, q: Array) -> list[str]:
    """The joints that pass a position limit, by more than rounding, in any row of `q`."""
    outside = (q.min(axis=0) < robot.limits.lower - 1e-9) | (q.max(axis=0) > robot.limits.upper + 1e-9)
    return [name for name in robot.joint_names if outside[robot.q_slice(name)].any()]


def _demand(t: Array, values: Array, limit: Array) -> Demand:
    sizes = np.abs(values)
    mean_square = np.trapezoid(sizes**2, t, axis=0) / (t[-1] - t[0]) if len(t) > 1 else sizes[0] ** 2
    return Demand(sizes.max(axis=0), t[sizes.argmax(axis=0)], np.sqrt(mean_square), limit)
