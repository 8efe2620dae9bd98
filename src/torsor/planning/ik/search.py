"""Inverse kinematics: descents from q0 and from seeded restarts, and the choice among their answers."""

import contextlib
import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, batch_shape, whole_number
from torsor.collision.queries.checker import Checker, tightest_pair, too_near
from torsor.collision.queries.margins import Margins, checked_margins
from torsor.compiler.runtime.threads import in_blocks
from torsor.dynamics.loop_constraints import loop_gaps
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.limits import MAX_RESTARTS
from torsor.model.configurations import PerJoint, finite, fitted
from torsor.planning import free_coordinates
from torsor.planning.ik.descent import TURN, descent
from torsor.planning.ik.lanes import Effort
from torsor.planning.ik.memoize import memoized
from torsor.planning.ik.tasks import IKTask, Matches, checked_tasks
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names

SEARCH = Effort(steps=100, patience=8, progress=0.5, caution=0.05)
SETTLE = Effort(steps=1000, patience=20, progress=1 - 1e-9, caution=0.05)  # For the best of a target's failures.
_HOMING = SEARCH._replace(pulled=24)

_CLOSE = 0.5  # An answer this near to q0 is taken without a look at other branches.
_COMPARED = 32  # Otherwise this many restarts are compared, each from further off.
_CLOSED = 1e-9
_ALIKE = 0.05  # Two answers are one if they round to the same multiples of this.
_TARGETS_AT_A_TIME = 2048
_ATTEMPTS_AT_A_TIME = 32  # Among few targets, so that a round's work outweighs Python's.


@dataclass(frozen=True, eq=False)
class Reach:
    """The answers of inverse kinematics, one for each target. A list of frames adds an axis to the errors.

    q: (..., nq), within the limits. Without success, it is the nearest to the target that was found.
    success: whether every error is within the tolerance, the loops that moved are closed, and nothing collides. It is
        computed from `q` after the search, and is a lone answer's truth value.
    position_error, rotation_error: in metres and radians, and zero for what is not matched.
    collides: what the checker says of `q`, for the joints that moved.
    message: why the first target that failed did so.
    """

    q: Array
    success: Array
    position_error: Array
    rotation_error: Array
    collides: Array
    message: str

    def __bool__(self) -> bool:
        return bool(self.success)


def inverse_kinematics(
    robot: Robot,
    frame: Names,
    target: ArrayLike,
    *,
    q0: PerJoint | None = None,
    seed: int = 0,
    match: Matches = None,
    axis: ArrayLike = (0.0, 0.0, 1.0),
    joints: Names | None = None,
    tolerance: ArrayLike = 1e-6,
    restarts: int = 256,
    checker: Checker | None = None,
    margin: float = 0.0,
    self_margin: float | None = None,
) -> Reach:
    """A `q` within the limits that puts a frame at a pose, (4, 4), or at a position, (3,).

    `target` and `q0` may have leading axes, and a list of frames adds one to `target`. `match` is "pose", "position",
    "rotation", "axis" (the position, and where the frame's `axis` points) or "direction" (the latter alone), or one
    of those for each frame. Only `joints` move. `tolerance` is one number, or metres and radians. Given `q0`, the
    answer nearest to it is preferred. Given a `checker`, an answer must be `margin` clear of the surroundings, and
    `self_margin`, which is by default the same, clear of the robot itself.

    Raises `RobotPhysicsError` if a joint that may not move is over 0.001 outside its limits in `q0`.
    """
    tasks, X_WT = checked_tasks(robot, frame, target, match, axis)
    search = search_for(robot, tasks, joints, tolerance)
    starts = seeded_starts(robot, seed, restarts)
    if checker is not None:
        free_coordinates.check_checker(checker, robot)
        search = search.among(checker, checked_margins(margin, self_margin))
    home = _neutral(robot) if q0 is None else search.home(free_coordinates.positions(robot, q0, "q0"))
    batch = X_WT.shape[:-3]
    targets = X_WT
    if home.shape[:-1] != batch:
        batch = batch_shape(target=(X_WT, 3), q0=(home, 1))
        home = np.broadcast_to(home, (*batch, robot.nq))
        targets = np.broadcast_to(X_WT, (*batch, len(tasks), 4, 4))
    homes = home.reshape(-1, robot.nq)
    targets = targets.reshape(-1, len(tasks), 4, 4)
    q = np.empty(homes.shape)

    def solve(rows: slice) -> None:
        q[rows] = search.best(targets[rows], homes[rows], starts, is_homing=q0 is not None)

    in_blocks(solve, len(q), _TARGETS_AT_A_TIME)
    return search.judged(q.reshape(*batch, robot.nq), X_WT, one_frame=isinstance(frame, str))


def checked_tolerances(tolerance: ArrayLike) -> Array:
    """The tolerances, in metres and in radians."""
    if not ((tolerances := finite(fitted(tolerance, "tolerance", (2,)), "tolerance")) > 0).all():
        raise ArgumentError(f"tolerance must be positive, not {tolerance!r}.")
    return tolerances


@memoized
def _neutral(robot: Robot) -> Array:
    """The robot's start, with its loops closed if they can be, since a search leaves those that it does not move."""
    start = free_coordinates.start(robot)
    if robot.loops and kernels_of(robot)[loop_gaps](start).max() > _CLOSED:
        with contextlib.suppress(RobotPhysicsError):
            return robot.assemble(start)
    return start


@memoized
def seeded_starts(robot: Robot, seed: int, restarts: int) -> Array:
    count = whole_number(restarts, "restarts", 0, MAX_RESTARTS)
    return robot.random_configuration(whole_number(seed, "seed", 0), size=count)


@memoized
def search_for(robot: Robot, tasks: tuple[IKTask, ...], joints: Names | None, tolerance: ArrayLike) -> "Search":
    return Search(robot, tasks, free_coordinates.allowed(robot, joints), checked_tolerances(tolerance))


class Search:
    """A search with restarts.

    No answer depends on the other targets, nor on how attempts are grouped: each target takes its own in order.
    """

    def __init__(self, robot: Robot, tasks: tuple[IKTask, ...], allowed: set[int], tolerances: Array) -> None:
        tree = kernels_of(robot).tree
        self._robot = robot
        self.tolerances = tolerances
        self._checker: Checker | None = None
        self._margins = Margins(0.0, 0.0)
        if not (velocities := free_coordinates.useful(robot, (task.frame for task in tasks), allowed)):
            raise ArgumentError(f'None of the joints that may move can move "{tasks[0].frame}".')
        self._moving = tuple(sorted(velocities))
        self.descent = descent(robot, tasks, self._moving)
        free = self.descent.free
        self._lower, self._upper = free_coordinates.limits_unless_carried(robot, velocities)
        self._is_held = None if len(allowed) == robot.nv else ~free_coordinates.freedom(tree, allowed).q
        self._turning = free.q & free.is_periodic
        self._restarted = free.q.copy()
        self._restarted[: 7 * robot.floating] = False  # A descent moves a base with ease, and should start it upright.
        self._adds = np.zeros(robot.nq, bool)
        self._adds[free.position[free.adds]] = True

    def among(self, checker: Checker, margins: Margins) -> "Search":
        """The same search, for answers that are clear of collision."""
        search = copy.copy(self)
        search._checker, search._margins = checker, margins
        return search

    def home(self, q0: Array) -> Array:
        """The home position, within the limits."""
        clipped = self._clipped(q0)
        if self._is_held is not None and (clipped != q0).any():
            free_coordinates.check_within_limits(
                self._robot, q0, "Among the joints that may not move, q0", self._is_held & (clipped != q0)
            )
        return clipped

    def best(self, X_WT: Array, homes: Array, restarts: Array, *, is_homing: bool) -> Array:
        """(targets, nq)."""
        q, cost, distance = (part[:, 0] for part in self._tried(homes[:, None], X_WT, homes, SEARCH, is_homing))
        done = 0
        while done < len(restarts):
            is_comparing = is_homing and not done
            (rows,) = (distance > _CLOSE if is_comparing else np.isinf(distance)).nonzero()
            if not len(rows):
                break
            count = _COMPARED if is_comparing else max(_ATTEMPTS_AT_A_TIME // len(rows), min(1 + done // 2, _COMPARED))
            starts = restarts[done : done + count]
            home = homes[rows, None]
            if is_comparing:
                starts = starts + self._adds * np.linspace(0.7, 0, _COMPARED)[: len(starts), None] * (home - starts)
            starts = np.where(self._restarted, starts, home)
            found, costs, distances = self._tried(starts, X_WT[rows], homes[rows], SEARCH, is_homing)
            is_valid = np.isfinite(distances)
            chosen = distances.argmin(axis=1) if is_comparing else is_valid.argmax(axis=1)
            pick = np.arange(len(rows)), np.where(is_valid.any(axis=1), chosen, costs.argmin(axis=1))
            better = (distances[pick] < distance[rows] - 1e-4) | (costs[pick] < cost[rows])
            for kept, new in ((q, found), (cost, costs), (distance, distances)):
                kept[rows[better]] = new[pick][better]
            done += count
        if len(rows := cost.nonzero()[0]):
            q[rows] = self._tried(q[rows, None], X_WT[rows], homes[rows], SETTLE, False)[0][:, 0]
        return q

    def answers(self, X_WT: Array, home: Array, restarts: Array) -> tuple[Array, Array]:
        """All the distinct answers that `home` and the restarts lead to, and the number of each one's target."""
        starts = np.vstack([home, np.where(self._restarted, restarts, home)])
        found = []
        for first in range(0, len(X_WT), _ATTEMPTS_AT_A_TIME):
            targets = X_WT[first : first + _ATTEMPTS_AT_A_TIME]
            homes = np.tile(home, (len(targets), 1))
            q, _, distance = self._tried(np.tile(starts, (len(targets), 1, 1)), targets, homes, SEARCH, False)
            rows, attempts = np.isfinite(distance).nonzero()
            found.append(np.column_stack([first + rows, q[rows, attempts]]))
        answers = np.concatenate(found)
        answers = answers[np.sort(np.unique(np.rint(answers / _ALIKE), axis=0, return_index=True)[1])]
        return answers[:, 1:], answers[:, 0].astype(int)

    def judged(self, q: Array, X_WT: Array, *, one_frame: bool) -> Reach:
        """Success is found from the answer alone, whatever the search believed."""
        errors = self.descent.errors(q, X_WT)
        collides = self._collides(q)
        success = (errors <= self.tolerances).all(axis=(-2, -1)) & ~collides
        if len(loops := self.descent.loops):
            gaps = kernels_of(self._robot)[loop_gaps](q)[..., loops, :]
            success &= (gaps <= self.tolerances[::-1]).all(axis=(-2, -1))
        distances, angles = (errors[..., 0, k][()] if one_frame else errors[..., k] for k in range(2))
        return Reach(
            q,
            success,
            distances.copy(),
            angles.copy(),
            collides,
            "" if success.all() else self._fault(q, errors, success),
        )

    def _fault(self, q: Array, errors: Array, success: Array) -> str:
        row = tuple(np.argwhere(~success)[0].tolist())
        target = f"Target {list(row)}" if row else "The target"
        distance, angle = errors[row].max(axis=0)
        if (errors[row] > self.tolerances).any():
            return f"{target} was not reached. The nearest answer is {distance:.3g} m and {angle:.3g} rad from it."
        if self._checker is None or not self._collides(q[row]):
            return f"{target} was reached only with a loop open."
        a, b, metres = tightest_pair(self._checker, q[row], self._margins, self._moving)
        gap = 1000 * metres
        fault = f"overlap by {-gap:.3g} mm" if gap < 0 else f"are {gap:.3g} mm apart, which is within the margin"
        return f'{target} was reached only where "{a}" and "{b}" {fault}. Two that may touch go in world.exclude.'

    def _tried(self, starts: Array, X_WT: Array, homes: Array, effort: Effort, is_homing: bool) -> tuple[Array, ...]:
        """Each attempt's q, its cost, and its distance from home, which is infinite unless it is an answer."""
        q, cost = self.descent(starts, X_WT, homes, self.tolerances, effort)
        q = self._unwound(q, homes[:, None])
        distance = self._distances(q, homes[:, None], cost == 0)
        if is_homing and self.descent.is_redundant and len((at := np.nonzero(cost == 0))[0]):
            home = homes[at[0]]
            nearer, costs = self.descent(q[at][:, None], X_WT[at[0]], home, self.tolerances, _HOMING)
            nearer = self._unwound(nearer[:, 0], home)
            distances = self._distances(nearer, home, costs[:, 0] == 0)
            better = distances < distance[at]
            q[at], distance[at] = np.where(better[:, None], nearer, q[at]), np.minimum(distances, distance[at])
        return q, cost, distance

    def _distances(self, q: Array, home: Array, is_there: Array) -> Array:
        if self._checker is not None:
            is_there[is_there] = ~self._collides(q[is_there])
        dq = q - home if self._robot.nq == self._robot.nv else self._robot.difference(home, q)
        return np.where(is_there, np.sqrt(np.vecdot(dq, dq)), np.inf)

    def _collides(self, q: Array) -> Array:
        if self._checker is None:
            return np.zeros(q.shape[:-1], bool)[()]
        return too_near(self._checker, q, self._margins, self._moving)

    def _unwound(self, q: Array, home: Array) -> Array:
        """Takes whole turns off, to bring each angle within its limits and as near to home as those allow."""
        least, most = np.ceil((self._lower - q) / TURN), np.floor((self._upper - q) / TURN)
        turns = np.minimum(np.maximum(np.rint((home - q) / TURN), least), most)
        return np.where(self._turning, self._clipped(q + TURN * turns), q)

    def _clipped(self, q: Array) -> Array:
        return np.minimum(np.maximum(q, self._lower), self._upper)
