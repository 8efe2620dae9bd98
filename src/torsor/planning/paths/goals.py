"""The goals of a search: configurations as they were given, or those that put frames at given poses."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.collision.queries.margins import RESTING
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.limits import MAX_PATH_GOALS
from torsor.planning import free_coordinates
from torsor.planning.ik.search import search_for, seeded_starts
from torsor.planning.ik.tasks import Matches, checked_tasks
from torsor.planning.paths.edge_validator import EdgeValidator
from torsor.robot import Robot
from torsor.robot.robot import Names

_ROUNDS = (0, 32, 128, 512)  # Restarts of inverse kinematics for each pose, until one gives a goal that will do.
_FOR_A_POSE = 16  # The most goals that are kept.
_TOLERANCE = 1e-6


class Goals(NamedTuple):
    q: Array  # (count, nq), the nearest to the start first.
    numbers: Array  # Each one's place among the goals that were given.
    is_one: bool  # Whether one goal was given, and not a list.


def given_goals(robot: Robot, start: Array, goal: Any) -> Goals:
    is_listed = isinstance(goal, list | tuple) and any(isinstance(each, Mapping) for each in goal)
    if is_listed:
        q = np.array([free_coordinates.one_position(robot, each, f"goal[{k}]", start) for k, each in enumerate(goal)])
    elif isinstance(goal, np.ndarray) and goal.shape[-2:] == (4, 4) and robot.nq != 4:
        raise ArgumentError('goal is a pose. Say which frame is to reach it, as frame="tool".')
    else:
        q = free_coordinates.positions(robot, goal, "goal", start)
    if q.ndim > 2 or not 1 <= len(np.atleast_2d(q)) <= MAX_PATH_GOALS:
        raise ArgumentError(f"goal must be one configuration, or 1 to {MAX_PATH_GOALS:,} of them, not {q.shape}.")
    rows = free_coordinates.within_path_limits(robot, np.atleast_2d(q), "goal")
    return _nearest_first(start, Goals(rows, np.arange(len(rows)), q.ndim == 1))


def goals_at_poses(
    robot: Robot, start: Array, goal: Any, frame: Names, match: Matches, axis: ArrayLike, joints: list[str], seed: int
) -> Iterator[tuple[Goals, bool]]:
    """Sets of answers of inverse kinematics from more and more restarts, each with whether it is the last."""
    tasks, X_WT = checked_tasks(robot, frame, goal, match, axis)
    targets = X_WT.reshape(-1, len(tasks), 4, 4)
    if X_WT.ndim > 4 or not 1 <= len(targets) <= MAX_PATH_GOALS:
        raise ArgumentError(f"goal must be one target, or 1 to {MAX_PATH_GOALS:,} of them, not {X_WT.shape[:-3]}.")
    search = search_for(robot, tasks, joints, _TOLERANCE)
    starts = seeded_starts(robot, seed, _ROUNDS[-1])
    for first, stop in itertools.pairwise(_ROUNDS):
        q, numbers = search.answers(targets, start, starts[first:stop])
        yield _nearest_first(start, Goals(q, numbers, X_WT.ndim == 3)), stop == _ROUNDS[-1]


def admitted(validator: EdgeValidator, goals: Goals, *, is_lenient: bool) -> Goals:
    """The goals that keep the margins. With none, if it `is_lenient`: the least tight, or else an error."""
    ends = [validator.examined(q) for q in goals.q]
    usable = {k: validator.tightness(end) for k, end in enumerate(ends) if not end.fault}
    best = max(usable.values(), default=math.inf) if is_lenient else math.inf
    chosen = [k for k, tightness in usable.items() if tightness >= best / 2 - RESTING]
    names = ["The goal" if goals.is_one else f"Goal {number}" for number in goals.numbers.tolist()]
    if is_lenient and not chosen:
        more = "" if len(ends) == 1 else f"None of the {len(ends):,} configurations of the goal will do. "
        raise RobotPhysicsError(f"{more}{names[0]} {ends[0].fault}")
    counts = dict[int, int]()
    kept = []
    for k in chosen:
        counts[goals.numbers[k]] = count = counts.get(goals.numbers[k], 0) + 1
        if count <= _FOR_A_POSE:
            kept.append(k)
    validator.admit(*((names[k], ends[k]) for k in kept))
    return goals._replace(q=goals.q[kept], numbers=goals.numbers[kept])


def united(start: Array, first: Goals, second: Goals) -> Goals:
    q, numbers = np.concatenate([first.q, second.q]), np.concatenate([first.numbers, second.numbers])
    return _nearest_first(start, Goals(q, numbers, first.is_one))


def _nearest_first(start: Array, goals: Goals) -> Goals:
    if len(goals.q) < 2:
        return goals
    order = np.argsort(np.linalg.norm(goals.q - start, axis=1), kind="stable")
    return goals._replace(q=goals.q[order], numbers=goals.numbers[order])
