"""Moves frames along straight lines, turning them evenly."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.collision.queries.checker import Checker
from torsor.collision.queries.margins import checked_margins
from torsor.errors import ArgumentError
from torsor.model.configurations import PerJoint
from torsor.planning import free_coordinates
from torsor.planning.ik.search import SEARCH, Search, checked_tolerances
from torsor.planning.ik.tasks import IKTask, Matches, checked_tasks, least_turn
from torsor.planning.paths.edge_validator import EdgeValidator
from torsor.planning.paths.planner import MARGIN, Path, checked_start
from torsor.planning.paths.smoothing import blocked_pieces
from torsor.robot import Robot
from torsor.robot.robot import Names
from torsor.spatial import pose, quaternions, rotation

_LONGEST, _SHORTEST = 0.1, 1e-7  # Steps, as shares of the way.
_MOST_STEPS = 20_000
_FINEST = 1e-7  # Of a tolerance. The waypoints grow as its square root falls.


def straight_path(
    robot: Robot,
    frame: Names,
    start: PerJoint,
    target: ArrayLike,
    *,
    match: Matches = None,
    axis: ArrayLike = (0.0, 0.0, 1.0),
    joints: Names | None = None,
    tolerance: ArrayLike = 1e-4,
    checker: Checker | None = None,
    margin: float = MARGIN,
    self_margin: float | None = None,
) -> Path:
    """A path from the configuration `start` that takes a frame straight to `target`, to within `tolerance`.

    The options are those of `inverse_kinematics`. If a limit, a singularity or an obstacle is in the way, the path
    goes as far as it can, and its `message` says why it stops.
    """
    tasks, X_WT = checked_tasks(robot, frame, target, match, axis)
    if X_WT.ndim > 3:
        raise ArgumentError(f"A straight path has one target, not a batch of {X_WT.shape[:-3]}.")
    first = checked_start(robot, start)
    tolerances = checked_tolerances(tolerance)
    margins = checked_margins(margin, self_margin)
    if tolerances.min() < _FINEST:
        raise ArgumentError(f"The tolerance of a straight path must be at least {_FINEST:g}, not {tolerance!r}.")
    if checker is not None:
        free_coordinates.check_checker(checker, robot)
    search = Search(robot, tasks, free_coordinates.on_a_path(robot, joints), np.minimum(tolerances / 100, 1e-8))
    line = _line(tasks, robot.pose(first, [task.frame for task in tasks]), X_WT)
    shares, q, why = _followed(robot, search, line, first, tolerances)
    remark = ""
    if checker is not None:
        with EdgeValidator(checker, first, (q.min(axis=0), q.max(axis=0)), margins) as validator:
            validator.admit(("The start", validator.examined(first)))
            if shares[-1] == 1 and not (end := validator.examined(q[-1])).fault:  # Or else it stops short of that.
                validator.admit(("The end", end))
            _end_concessions(validator, q)
            if (count := _clear_part(validator, robot, q)) < len(q):
                q = q[:count]
                why = validator.obstacle
            remark = validator.concessions.message
    if not why:
        return Path(q, True, remark)
    return Path(q, False, f"The path stops {math.floor(100 * shares[len(q) - 1])}% of the way, where {why}.")


def _line(tasks: tuple[IKTask, ...], X_WF: Array, X_WT: Array) -> Callable[[Array], Array]:
    """A function from shares of the way to the frames' poses."""
    R = X_WF[:, :3, :3]
    p = X_WF[:, :3, 3]
    turns = quaternions.log(np.array(list(map(least_turn, tasks, R.mT @ X_WT[:, :3, :3]))))
    return lambda s: pose(p + s[:, None, None] * (X_WT[:, :3, 3] - p), R @ rotation.exp(s[:, None, None] * turns))


def _followed(
    robot: Robot, search: Search, line: Callable[[Array], Array], start: Array, tolerances: Array
) -> tuple[list[float], Array, str]:
    """Follows the line, and gives the share of the way and the q of each step, and why it stopped short if it did.

    Each step is as long as keeps its middle on the line, which a jump to another branch would not.
    """
    shares = [0.0]
    q = [start]
    step = _LONGEST
    lower, upper = free_coordinates.path_limits(robot)
    why = f"it has taken {_MOST_STEPS:,} steps. Give a larger tolerance"
    if (search.descent.errors(start, line(np.ones(1))[0]) <= search.tolerances).all():
        return [1.0], start[None], ""
    for _ in range(_MOST_STEPS):
        left = math.ceil((1 - shares[-1]) / step)
        share = shares[-1] + (1 - shares[-1]) / left if left > 1 else 1.0
        X_WM, X_WE = line(np.array([(shares[-1] + share) / 2, share]))
        found, cost = search.descent(q[-1][None, None], X_WE, q[-1], search.tolerances, SEARCH)
        new = found[0, 0]
        stray = float((search.descent.errors((q[-1] + new) / 2, X_WM) / (tolerances / 2)).max())
        is_there = not cost[0, 0] and (lower <= new).all() and (new <= upper).all()
        step = min((share - shares[-1]) * (min(0.9 / math.sqrt(stray + 1e-9), 1.5) if is_there else 0.25), _LONGEST)
        if is_there and stray <= 1:
            shares.append(share)
            q.append(new)
            if share == 1:
                return shares, np.array(q), ""
        elif step < _SHORTEST:
            stuck = np.flatnonzero(search.descent.free.q & (np.minimum(q[-1] - lower, upper - q[-1]) < 1e-4))
            why = "the frame can go no further: the robot is at the edge of its reach, or at another singularity"
            if len(stuck):
                why = f'"{robot.model.coordinates.labels(velocities=False)[stuck[0]]}" is at its limit'
            break
    return shares, np.array(q), why


def _end_concessions(validator: EdgeValidator, q: Array) -> None:
    """Holds each pair to its margin from where the line first gives it that. The line itself cannot be changed."""
    concessions = validator.concessions
    if conceded := concessions.conceded:
        ways = {"The start": q, "The end": q[::-1].copy()}
        concessions.set_dwells({k: validator.departure(pair, ways[pair.end]) for k, pair in enumerate(conceded)})


def _clear_part(validator: EdgeValidator, robot: Robot, q: Array) -> int:
    """How many waypoints make a clear path. Fewer of them have another spline, which is checked in its turn."""
    count = len(q)
    while count > 1:
        spline, blocked = blocked_pieces(validator, robot, q[:count], with_chords=True)
        if not len(blocked):
            break
        first = slice(blocked[0] + 1)  # Once more, so that the obstacle that is named is the first.
        spline = spline._replace(coefficients=spline.coefficients[:, first], lengths=spline.lengths[first])
        validator.proved(spline, with_chords=True)
        count = int(np.searchsorted(spline.knots, blocked[0])) + 1
    return count
