"""A clear path from a configuration to a goal."""

import contextlib
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, positive, whole_number
from torsor.collision.queries.checker import Checker
from torsor.collision.queries.margins import checked_margins
from torsor.errors import ArgumentError
from torsor.limits import MAX_PATH_BUDGET
from torsor.model.configurations import PerJoint
from torsor.planning import free_coordinates
from torsor.planning.ik.tasks import Matches
from torsor.planning.paths import rrt_connect, shortcuts
from torsor.planning.paths.constraints import Constraint, checked_constraints
from torsor.planning.paths.edge_validator import EdgeValidator
from torsor.planning.paths.goals import Goals, admitted, given_goals, goals_at_poses, united
from torsor.planning.paths.rrt_connect import Outcome, Search
from torsor.planning.paths.sampling_region import Region, moving_joints, region_for, without_idle_joints
from torsor.planning.paths.smoothing import smoothed
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names

MARGIN = 0.005
_BRIEF = 50_000
# A search that is to regain a margin has so many random points, and so many more for each that the first path took.
_RETRY, _RETRY_FACTOR = 1_000, 4
_WORK = 20_000  # Between two looks at the clock, and chances for Ctrl-C: about a millisecond.


@dataclass(frozen=True, eq=False)
class Path:
    """A path through joint space. Its truth value is `success`, and `goal` numbers the goal that it reaches.

    The lines between the waypoints are clear, and so is the spline that `retime` puts through them.
    """

    waypoints: Array
    """The positions, of shape (count, nq). Without `success`, they stop short of the goal."""
    success: bool
    message: str = ""
    """Why it failed, or else which pair lacks its margin at an end, and how far from there."""
    goal: int | None = None  # Which of a list of goals it reaches.

    def __bool__(self) -> bool:
        return self.success

    @property
    def length(self) -> float:
        """The length of the lines in joint space, in which a radian counts as a metre."""
        return float(np.linalg.norm(np.diff(self.waypoints, axis=0), axis=1).sum())


def find_path(
    checker: Checker,
    start: PerJoint,
    goal: Any,
    *,
    frame: Names | None = None,
    match: Matches = None,
    axis: ArrayLike = (0.0, 0.0, 1.0),
    joints: Names | None = None,
    constraints: Constraint | Iterable[Constraint] = (),
    margin: float = MARGIN,
    self_margin: float | None = None,
    shorten: bool = True,
    budget: int = 1_000_000,
    timeout: float | None = None,
    seed: int = 0,
) -> Path:
    """A short, smooth path for a checker's robot, within its limits and `constraints`, that is proved to stay clear.

    `goal` is a configuration, or a list of them of which any will do. With a `frame` it is a pose or a position for
    that, or a list of them, and `match` and `axis` are as for `inverse_kinematics`. Only `joints` move. The path keeps
    `margin` metres from the surroundings, and `self_margin`, which is by default the same, from the robot itself. A
    pair that is nearer than that at an end regains its margin as it moves away, and the path's `message` says how soon.

    The search gives up after `budget` random points or `timeout` seconds. Without `shorten`, it gives the first path
    that it finds. Raises `RobotPhysicsError`, naming the pair, if the start or every goal is in collision.

    `start` and `goal` may be `{joint: value}`. What `goal` leaves out is as in `start`.
    """
    began = time.monotonic()
    free_coordinates.check_checker(checker)
    robot = checker.robot
    seed = whole_number(seed, "seed", 0)
    budget = whole_number(budget, "budget", 0, MAX_PATH_BUDGET)
    deadline = math.inf if timeout is None else began + positive(timeout, "timeout")
    if not isinstance(shorten, bool | np.bool_):
        raise ArgumentError(f"shorten must be True or False, not {shorten!r}.")
    margins = checked_margins(margin, self_margin)
    constraints = checked_constraints(kernels_of(robot).tree, constraints)
    first = checked_start(robot, start)
    if not robot.nq:
        raise ArgumentError(f'"{robot.name}" has no joint to move.')

    goals = None
    with contextlib.ExitStack() as stack:
        for candidates, is_last in _candidates(checker, first, goal, frame, match, axis, joints, seed):
            goals = candidates if goals is None else united(first, goals, candidates)
            if not len(goals.q):
                continue
            moving = moving_joints(checker, first, goals.q, joints)
            goals = goals._replace(q=np.where(moving, goals.q, first))
            region = region_for(checker, first, goals.q, moving)
            stack.close()
            validator = stack.enter_context(EdgeValidator(checker, first, region[:2], margins, constraints))
            validator.admit(("The start", validator.examined(first)))
            if len((chosen := admitted(validator, goals, is_lenient=is_last)).q):
                return _planned(validator, robot, first, chosen, region, (seed, budget, deadline), shorten)
    return Path(first[None], False, "The goal is out of reach: inverse kinematics found no configuration for it.")


def checked_start(robot: Robot, value: PerJoint) -> Array:
    return free_coordinates.within_path_limits(robot, free_coordinates.one_position(robot, value, "start"), "start")


def _candidates(
    checker: Checker,
    start: Array,
    goal: Any,
    frame: Names | None,
    match: Matches,
    axis: ArrayLike,
    joints: Names | None,
    seed: int,
) -> Iterator[tuple[Goals, bool]]:
    """Sets of goals, each with whether it is the last."""
    robot = checker.robot
    if frame is None:
        if match is not None:
            raise ArgumentError("match is for a goal that is a pose. Give its frame too.")
        yield given_goals(robot, start, goal), True
        return
    moving = moving_joints(checker, start, start[None], joints)
    names = [name for name in robot.joint_names if moving[robot.q_slice(name)].any()]
    yield from goals_at_poses(robot, start, goal, frame, match, axis, names, seed)


def _planned(
    validator: EdgeValidator,
    robot: Robot,
    start: Array,
    goals: Goals,
    region: Region,
    effort: tuple[int, int, float],
    shorten: bool,
) -> Path:
    seed, budget, deadline = effort
    search = validator.search
    search["longest_step"] = validator.longest_step
    # Brief searches come first: for the nearest goal alone, and then without the idle joints.
    narrow = without_idle_joints(robot, region)
    brief = [(goals.q[:1], narrow)] * (len(goals.q) > 1) + [(goals.q, narrow)] * (narrow is not region)
    stages = [*brief, (goals.q, region)]
    outcome, tried = _staged(search, start, stages, effort)
    if outcome != Outcome.FOUND:
        limit = f"with a budget of {budget:,}" if outcome == Outcome.SPENT else "before the timeout"
        advice = "There may be none. Allow more, or try a smaller margin or another goal."
        return Path(start[None], False, f"No path was found {limit}. {advice}")
    path, reached = shortcuts.polyline_of(search)
    retry, left = _RETRY + _RETRY_FACTOR * tried, budget - tried

    def has_path() -> bool:
        """Whether the path keeps the concessions as they now are, or another does, which then takes its place."""
        nonlocal path, reached, left
        if validator.is_clear(path["corners"][: path["count"]]):
            return True
        outcome, more = _staged(search, start, stages, (seed, min(retry, left), deadline))
        left -= more
        if outcome == Outcome.FOUND:
            path, reached = shortcuts.polyline_of(search)
        return outcome == Outcome.FOUND

    validator.concessions.tighten(has_path)
    while shorten and not shortcuts.shorten(search, path, _WORK) and time.monotonic() < deadline:
        pass
    waypoints = smoothed(validator, robot, path["corners"][: path["count"]].copy())
    if waypoints is None:
        return Path(start[None], False, f"No spline was found, since {validator.obstacle}. Try another seed.")
    return Path(waypoints, True, validator.concessions.message, None if goals.is_one else int(goals.numbers[reached]))


def _staged(
    search: Search, start: Array, stages: list[tuple[Array, Region]], effort: tuple[int, int, float]
) -> tuple[Outcome, int]:
    """Searches each stage's goals in its region, all but the last briefly. Also gives how many points it has tried."""
    seed, budget, deadline = effort
    tried = 0
    for number, (goals, region) in enumerate(stages, start=1):
        points = min(budget // 4, _BRIEF) if number < len(stages) else budget - tried
        outcome = _searched(search, start, goals, region, seed, points, deadline)
        tried += int(search["tried"])
        if outcome != Outcome.SPENT:
            break
    return outcome, tried


def _searched(
    search: Search, start: Array, goals: Array, region: Region, seed: int, budget: int, deadline: float
) -> Outcome:
    search["region"][:] = region
    rrt_connect.grow_trees(search, len(goals))
    outcome = Outcome.FOUND if rrt_connect.begin(search, start, goals, seed) else Outcome.PAUSED
    while outcome in (Outcome.PAUSED, Outcome.FULL) and time.monotonic() < deadline:
        if outcome == Outcome.FULL:
            rrt_connect.grow_trees(search)
        outcome = rrt_connect.rrt_connect(search, budget, _WORK)
    return outcome
