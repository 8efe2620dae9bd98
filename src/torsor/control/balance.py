"""The points on the ground by which balance is judged. All of these take batches, and can be traced."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, batch_shape, fixed, operands, real
from torsor.compiler.trace import refuse
from torsor.dynamics.support_wrench import supporting_wrench
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.robot import Robot, kernels_of
from torsor.spatial.transforms import checked_pose
from torsor.spatial.vectors import cross, dot

_ROUNDING = 1e-9  # Of a robot's weight: a force under this is what rounding leaves of free fall.


class Pressure(NamedTuple):
    """A centre of pressure: the point of a plane about which a load has no moment but along the normal."""

    point: Array
    """(3,), in the world. NaN where it is not defined."""
    normal_force: Array
    """In newtons. It is negative if the load would have to pull."""
    free_moment: Array
    """The moment about the normal at that point. NaN where it is not defined."""
    is_defined: Array
    """Whether anything presses."""


def center_of_pressure(
    points: ArrayLike, forces: ArrayLike, *, ground: ArrayLike | None = None, threshold: float = 0.0
) -> Pressure:
    """The centre of pressure of `forces`, (n, 3), which act on the robot at `points`, (n, 3). There may be none.

    `ground` is a pose whose xy plane is the ground: the world's, unless it is given. The result is undefined unless the
    normal force is over `threshold` newtons. It has the `point`, (3,), the `normal_force`, the `free_moment` about the
    normal, and `is_defined`.
    """
    X_WG = checked_pose(ground, "ground")
    p, f = _rows(points, "points"), _rows(forces, "forces")
    if p.shape[-2] != f.shape[-2]:
        raise ArgumentError(f"There are {p.shape[-2]} points and {f.shape[-2]} forces. Give a force for each point.")
    batch_shape(points=(p, 2), forces=(f, 2))
    p, f = operands(points=(p, p.shape[-2:]), forces=(f, f.shape[-2:]))
    return _pressure(cross(p - X_WG[:3, 3], f).sum(axis=-2), f.sum(axis=-2), X_WG, threshold)


def plate_center_of_pressure(
    wrench: ArrayLike, *, depth: float = 0.0, pose: ArrayLike | None = None, threshold: float = 0.0
) -> Pressure:
    """The centre of pressure of the wrench `[τ, f]` that a force plate puts on its load, at its sensor and in its axes.

    The surface is `depth` along the sensor's z. The point is in the sensor's frame, or in the world given its `pose`.
    """
    w = real(wrench, "wrench", (6,))
    X_WS = checked_pose(pose, "pose")
    R = X_WS[:3, :3]
    lift = np.array([0.0, 0.0, float(fixed(depth, "depth", ()))])
    X_WG = X_WS.copy()
    X_WG[:3, 3] += R @ lift
    return _pressure((w[..., :3] - cross(lift, w[..., 3:])) @ R.T, w[..., 3:] @ R.T, X_WG, threshold)


def zero_moment_point(
    robot: Robot, q: ArrayLike, v: ArrayLike, a: ArrayLike, *, ground: ArrayLike | None = None
) -> Pressure:
    """The ZMP: where the ground must press for this motion, if nothing else touches the robot.

    The result is as that of `center_of_pressure`, and is undefined in free fall.
    """
    X_WG = checked_pose(ground, "ground")
    w = kernels_of(robot)[supporting_wrench](q, v, a)
    torque = w[..., :3] + cross(robot.center_of_mass(q) - X_WG[:3, 3], w[..., 3:])
    return _pressure(torque, w[..., 3:], X_WG, _ROUNDING * robot.mass * float(np.linalg.norm(robot.gravity)))


def capture_point(robot: Robot, q: ArrayLike, v: ArrayLike, *, ground: ArrayLike | None = None) -> Array:
    """(3,): the point of the ground to step on in order to come to rest, for a pendulum that keeps its height.

    It lies under c + ċ/ω, the divergent component of motion, with ω = √(g / height) (Pratt et al. 2006).
    """
    X_WG = checked_pose(ground, "ground")
    g = kernels_of(robot).tree.gravity
    q, v = operands(q=(q, (robot.nq,)), v=(v, (robot.nv,)))
    origin, normal = X_WG[:3, 3], X_WG[:3, 2]
    c = robot.center_of_mass(q)
    if g @ normal >= 0:
        raise RobotPhysicsError("There is no capture point, since gravity does not pull the robot to the ground.")
    height = dot(c - origin, normal)
    refuse(height <= 0, RobotPhysicsError("The centre of mass is not above the ground. Give the ground's pose."))
    xi = c + (robot.center_of_mass_jacobian(q) @ v[..., None])[..., 0] * np.sqrt(height / -(g @ normal))
    point: Array = xi - g * dot(xi - origin, normal) / (g @ normal)
    return point


def _rows(value: ArrayLike, name: str) -> Array:
    """(..., n, 3), from that, one vector or an empty list."""
    array = real(value, name)
    return array.reshape(0, 3) if array.shape == (0,) else np.atleast_2d(real(array, name, (3,)))


def _pressure(torque: Array, force: Array, X_WG: Array, threshold: float) -> Pressure:
    """The centre of pressure of a wrench in world axes about the ground's origin: p = n × τ / (n · f)."""
    if (least := float(fixed(threshold, "threshold", ()))) < 0:
        raise ArgumentError(f"threshold is a force, and cannot be negative, but is {least:g}.")
    normal = X_WG[:3, 2]
    pressing = dot(force, normal)
    is_defined = pressing > least
    p = cross(normal, torque) / np.where(is_defined, pressing, 1.0)
    free = np.where(is_defined, dot(torque - cross(p, force), normal), np.nan)
    point = np.where(is_defined, p + X_WG[:3, 3], np.nan)
    return Pressure(point, pressing[..., 0][()], free[..., 0][()], is_defined[..., 0][()])
