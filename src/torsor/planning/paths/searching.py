"""A clear path between two configurations."""

from dataclasses import dataclass

import numpy as np

from torsor.collision.checker import Checker
from torsor.collision.queries import checked_margin
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.limits import MAX_PATH_BUDGET
from torsor.model.motions import NO_LIMIT
from torsor.planning import freedom
from torsor.planning.freedom import Names, PerJoint
from torsor.planning.paths.connecting import connect
from torsor.planning.paths.guard import Guard
from torsor.planning.paths.smoothing import rounded, shortened, smoothed
from torsor.robot import Robot
from torsor.tracing import Array
from torsor.tracing.arrays import whole

MARGIN = 0.005
_PAST_LIMIT = 1e-3  # An end may be this far outside the limits, as a simulated joint is at its stop.


@dataclass(frozen=True, eq=False)
class Path:
    """The lines between the waypoints are clear, and so is the spline that `retime` puts through them."""

    waypoints: Array  # (count, nq). Without `success`, they stop short of the goal.
    success: bool
    message: str = ""  # Why it failed.

    @property
    def length(self) -> float:
        """Of the lines, in joint space."""
        return float(np.linalg.norm(np.diff(self.waypoints, axis=0), axis=1).sum())


def find_path(
    checker: Checker,
    start: PerJoint,
    goal: PerJoint,
    *,
    joints: Names | None = None,
    margin: float = MARGIN,
    seed: int = 0,
    budget: int = 50_000,
) -> Path:
    """A short, smooth path for a checker's robot that stays `margin` clear of everything, and within the limits.

    Only `joints` move. `budget` is how many random points may be tried. Raises `RobotPhysicsError`, naming the pair, if
    an end is in collision.
    """
    freedom.check_checker(checker)
    robot, rng = checker.robot, np.random.default_rng(whole(seed, "seed", 0))
    first = checked_end(robot, start, "start")
    last, budget = checked_end(robot, goal, "goal", first), whole(budget, "budget", 0, MAX_PATH_BUDGET)
    low, high = _box(robot, first, last, _moving(checker, first, last, joints))
    guard = Guard(checker, low, high, checked_margin(margin))
    guard.admit(first, "The start")
    guard.admit(last, "The goal")
    corners = connect(guard, first, last, low, high, rng, budget)
    if corners is None:
        advice = "There may be none. Try a larger budget, a smaller margin, or another goal."
        return Path(first[None], False, f"No path was found with a budget of {budget:,}. {advice}")
    waypoints = smoothed(guard, robot, rounded(guard, shortened(guard, corners, rng), low, high))
    if waypoints is None:
        return Path(first[None], False, f"No spline was found that parts {guard.obstacle}. Try another seed.")
    return Path(waypoints, True)


def checked_end(robot: Robot, value: PerJoint, name: str, rest: Array | None = None) -> Array:
    q, (lower, upper) = freedom.one_position(robot, value, name, rest), robot.limits[:2]
    for j in np.flatnonzero((q < lower - _PAST_LIMIT) | (q > upper + _PAST_LIMIT)):
        raise RobotPhysicsError(
            f'{name} has "{robot.model.coordinates.labels(velocities=False)[j]}" at {q[j]:.6g}, outside its limits '
            f"of {lower[j]:g} to {upper[j]:g}."
        )
    return np.clip(q, lower, upper)


def _moving(checker: Checker, start: Array, goal: Array, joints: Names | None) -> Array:
    """(nq,). By default all, but for what cannot follow a line, and fingers that hold something and need not move."""
    robot, tree = checker.robot, checker.robot._kernels.tree
    moving, differs = freedom.freedom(tree, freedom.on_a_path(robot, joints)).q, np.abs(goal - start) > 1e-9
    if joints is None:
        for body in (tree.bodies[i] for hold in checker._holds for i in hold.fingers):
            moving[body.q] &= differs[body.q]
    for name in (name for name in robot.joint_names if (differs & ~moving)[robot.q_slice(name)].any()):
        freedom.on_a_path(robot, name)
        raise ArgumentError(f'"{name}" is not among the joints that may move, but goal differs from start in it.')
    goal[~moving] = start[~moving]
    return moving


def _box(robot: Robot, start: Array, goal: Array, moving: Array) -> tuple[Array, Array]:
    """Where random points are drawn: the limits, or where there are none, some way beyond the two ends."""
    beyond, (lower, upper) = np.zeros(robot.nq), robot.limits[:2]
    for body in (body for body in robot._kernels.tree.bodies if not body.is_follower):
        beyond[body.q] = body.motion.span / 2
    slides = moving & (beyond == 1)
    beyond[slides] += np.linalg.norm((goal - start)[slides])
    low = np.where(lower > -NO_LIMIT, lower, np.minimum(start, goal) - beyond)
    high = np.where(upper < NO_LIMIT, upper, np.maximum(start, goal) + beyond)
    return np.where(moving, low, start), np.where(moving, high, start)
