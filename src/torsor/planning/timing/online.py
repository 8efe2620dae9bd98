"""The fastest jerk-limited motion from any state to a goal, by Ruckig (Berscheid and Kröger 2021)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.model.configurations import PerJoint, finite, fitted
from torsor.planning.timing.bounds import bounds_of, check_timed, jerk_bound
from torsor.planning.timing.groups import group_along
from torsor.planning.timing.trajectories import Trajectory, horner
from torsor.robot import Robot
from torsor.robot.robot import Names

_ROUNDING = 1e-9
_UNLIMITED = 1e9  # Ruckig takes no infinite velocity.


class _Cubics(Trajectory):
    """A trajectory in which each joint has its own phases of constant jerk."""

    def __init__(self, duration: float, starts: Array, coefficients: Array) -> None:
        """`starts` is (n, phases), and `coefficients` (4, n, phases), in powers of the time since then."""
        inner = starts[(starts > 0) & (starts < duration)]
        grid = np.concatenate([[0.0], np.unique(inner), [duration]])
        super().__init__(grid[[0, -1]], grid)
        joints = np.arange(len(starts))
        phases = np.sum(starts <= grid[:-1, None, None], axis=-1) - 1
        self._coefficients = coefficients[:, joints, phases]
        self._begun = grid[:-1, None] - starts[joints, phases]

    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        return horner(self._coefficients[:, piece], self._begun[piece] + elapsed[..., None])


def online_trajectory(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    goal: ArrayLike,
    *,
    acceleration: PerJoint,
    jerk: PerJoint,
    velocity: PerJoint | None = None,
    goal_velocity: ArrayLike = 0.0,
    goal_acceleration: ArrayLike = 0.0,
    joints: Names | None = None,
) -> Trajectory:
    """The fastest motion from the state `q`, `v`, `a` to the position `goal`, quickly enough to replan in motion.

    The limits and `joints` are as for `retime`, and all arrive together. A start that is past a limit on velocity or
    acceleration is first brought back. Efforts and obstacles are not considered. Raises `RobotPhysicsError` if the
    motion would take a joint past a position limit.
    """
    import ruckig

    robot = group_along(robot, joints, [q, goal])
    bounds = bounds_of(robot, velocity, acceleration, None)
    check_timed(robot)
    limits = {"velocity": np.minimum(bounds.velocity, _UNLIMITED), "acceleration": bounds.acceleration}
    limits["jerk"] = jerk_bound(robot, jerk)
    given = {"q": q, "v": v, "a": a, "goal": goal, "goal_velocity": goal_velocity}
    states = [_state(robot, x, name) for name, x in (given | {"goal_acceleration": goal_acceleration}).items()]
    _check_goal(robot, states[3:], limits)

    problem = ruckig.InputParameter(robot.nv)
    problem.current_position, problem.current_velocity, problem.current_acceleration = (x.tolist() for x in states[:3])
    problem.target_position, problem.target_velocity, problem.target_acceleration = (x.tolist() for x in states[3:])
    problem.max_velocity, problem.max_acceleration, problem.max_jerk = (x.tolist() for x in limits.values())
    problem.synchronization = ruckig.Synchronization.Phase  # A straight line, where one is as fast.
    found = ruckig.Trajectory(robot.nv)
    try:
        is_solved = ruckig.Ruckig(robot.nv).calculate(problem, found) == ruckig.Result.Working
    except ruckig.RuckigError:
        is_solved = False
    if not is_solved:
        raise RobotPhysicsError("No motion was found to the goal. Check the sizes and units of the states and limits.")
    _check_positions(robot, states[0], np.array([(each.min, each.max) for each in found.position_extrema]).T)
    starts, coefficients = zip(*map(_phases, found.profiles[0]), strict=True)
    return _Cubics(found.duration, np.array(starts), np.array(coefficients).swapaxes(0, 1))


def _state(robot: Robot, value: Any, name: str) -> Array:
    if name in ("q", "goal") and np.ndim(value) == 0 and robot.nq > 1:
        raise ArgumentError(f"{name} must have a position for each of the {robot.nq} joints.")
    return finite(fitted(value, name, (robot.nv,)), name)


def _phases(profile: Any) -> tuple[Array, Array]:
    """The starts and the cubics of two phases that brake a joint into its limits, and of the seven that follow."""
    brake = profile.brake
    braking = brake.t if brake.duration > 0 else [0.0, 0.0]
    starts = np.cumsum([0.0, *braking, *profile.t[:-1]])
    p, v, a, j = (getattr(brake, name) + getattr(profile, name)[:7] for name in "pvaj")
    return starts, np.array([p, v, a, j]) / [[1], [1], [2], [6]]


def _check_goal(robot: Robot, goal: list[Array], limits: dict[str, Array]) -> None:
    def name(joint: Array) -> str:
        return robot.model.coordinates.labels(velocities=True)[int(joint[0])]

    for kind, limit in limits.items():
        if len(wrong := np.flatnonzero(~((limit > 0) & (limit < np.inf)))):
            raise ArgumentError(f'Give "{name(wrong)}" a limit on {kind} that is finite and above 0.')
    q, v, a = goal
    if len(wrong := np.flatnonzero((q < robot.limits.lower - _ROUNDING) | (q > robot.limits.upper + _ROUNDING))):
        raise RobotPhysicsError(f'The goal of "{name(wrong)}", {q[wrong[0]]:.6g}, is outside its limits. Move it.')
    before = v - a * np.abs(a) / (2 * limits["jerk"])  # The velocity when the acceleration began to build up.
    is_fast = np.maximum(np.abs(v), np.abs(before)) > limits["velocity"]
    if len(wrong := np.flatnonzero(is_fast | (np.abs(a) > limits["acceleration"]))):
        raise RobotPhysicsError(
            f'Joint "{name(wrong)}" cannot arrive with a velocity of {v[wrong[0]]:g} and an acceleration of '
            f"{a[wrong[0]]:g} within its limits. Ask for less."
        )


def _check_positions(robot: Robot, q: Array, extremes: Array) -> None:
    """A joint that starts outside its limits may come back, but not go further."""
    lower, upper = np.minimum(robot.limits.lower, q), np.maximum(robot.limits.upper, q)
    if len(wrong := np.argwhere((extremes < lower - _ROUNDING) | (extremes > upper + _ROUNDING))):
        side, j = wrong[0]
        raise RobotPhysicsError(
            f'Joint "{robot.model.coordinates.labels(velocities=False)[j]}" would swing to {extremes[side, j]:.6g}, '
            f"past its limit of {robot.limits[side][j]:g}. Allow more acceleration or jerk, or replan sooner."
        )
