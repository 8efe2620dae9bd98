"""The fastest timing of a spline through waypoints."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.model.configurations import PerJoint
from torsor.planning.timing.bounds import bounds_of, check_timed, jerk_bound, tool_speeds
from torsor.planning.timing.coupled_motors import coupled_motors
from torsor.planning.timing.efforts import Efforts
from torsor.planning.timing.groups import group_along
from torsor.planning.timing.path_constraints import Demands
from torsor.planning.timing.splines import Spline, ranks, spline_through
from torsor.planning.timing.toppra import UNLIMITED
from torsor.planning.timing.trajectories import Trajectory, checked_waypoints, quintic
from torsor.robot import Robot
from torsor.robot.robot import Names

# The grid's intervals: along the whole path, from one stop to the next, for each radian that it turns, and in all.
_ALONG, _BETWEEN_STOPS, _FOR_A_RADIAN, _ENOUGH = 600, 200, 80, 100_000
_EXCESS, _REFINEMENTS = 2e-4, 12  # An interval in which a limit is passed by this share is split, so many times.


class _Grid(NamedTuple):
    """The intervals of a timing. Each field has a row for each."""

    chord: Array
    start: Array
    length: Array

    def split(self, counts: Array) -> "_Grid":
        chord, start, length = (np.repeat(x, counts) for x in (self.chord, self.start, self.length / counts))
        return _Grid(chord, start + length * ranks(counts), length)

    def knots(self, spline: Spline) -> Array:
        """The point of the grid that each knot is."""
        return np.searchsorted(self.chord, np.arange(len(spline.rests)))


class _Retimed(Trajectory):
    def __init__(self, spline: Spline, grid: _Grid, x: Array) -> None:
        self._spline = spline
        self._intervals = grid
        self._speeds = np.sqrt(x)
        t = np.append(0, np.cumsum(2 * grid.length / (self._speeds[:-1] + self._speeds[1:])))
        self._accelerations = np.diff(x) / (2 * grid.length)
        super().__init__(t[grid.knots(spline)[spline.knots]], t)

    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        first, u = self._speeds[piece], self._accelerations[piece]
        s = self._intervals.start[piece] + elapsed * (first + u * elapsed / 2)
        speed = np.where(
            elapsed == self._grid[piece + 1] - self._grid[piece], self._speeds[piece + 1], first + u * elapsed
        )
        q, slope, bend = self._spline.at(self._intervals.chord[piece], s)
        return q, slope * speed[..., None], slope * u[..., None] + bend * speed[..., None] ** 2


class _Still(Trajectory):
    """The trajectory of a path that goes nowhere."""

    def __init__(self, waypoints: Array) -> None:
        super().__init__(np.zeros(len(waypoints)), np.zeros(2))
        self._held = quintic(waypoints[[0, 0]], 1.0)

    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        return self._held.sample(elapsed)


def retime(
    robot: Robot,
    waypoints: ArrayLike,
    *,
    velocity: PerJoint | None = None,
    acceleration: PerJoint | None = None,
    effort: PerJoint | None = None,
    jerk: PerJoint | None = None,
    tool_speed: Mapping[str, float] | None = None,
    stops: Iterable[int] = (),
    joints: Names | None = None,
) -> Trajectory:
    """The fastest motion from rest to rest along a spline through `waypoints`, (count, nq), that keeps the limits.

    Each limit is a number, (nv,) or `{joint: limit}`, in rad or m, seconds, and N·m or N.
    A limit of `None` is the robot's own, and `inf` is none. `stops` numbers the waypoints that are reached at rest:
    between two that are neighbours, the path is straight. For a payload, give `robot.attach(payload, frame)`.
    With `jerk`, the acceleration is continuous. `tool_speed` limits the origins of frames, as {"tool": 0.25} in m/s.
    Raises `RobotPhysicsError`, naming the joint and the place, if a limit cannot be met even at rest.

    Given `joints`, only those move and have limits, and they carry the others. A loop that stands still is so carried.
    """
    robot = group_along(robot, joints, waypoints)
    bounds = bounds_of(robot, velocity, acceleration, effort)
    jerks = jerk_bound(robot, jerk)
    q = _checked_path(robot, waypoints)
    is_smooth = bool(np.isfinite(jerks).any())
    spline = spline_through(q, _checked_stops(stops, len(q)), *robot.limits[:2], smooth=is_smooth)
    efforts = Efforts(robot, bounds.effort, coupled_motors(robot, effort))
    demands = Demands(robot, bounds, efforts, spline, tool_speeds(robot, tool_speed))
    if not len(spline.lengths):
        efforts.check_at_rest(q[0])
        return _Still(q)

    grid = _first_grid(spline)
    if is_smooth:
        from torsor.planning.timing.jerk_limited import jerk_limited  # The others have no use for SciPy's splines.

        is_free = np.asarray(~spline.coefficients[1:, :, np.isfinite(jerks)].any(axis=(0, 2)))
        if is_free.any():
            _check_limited(spline, grid, demands.fastest(*grid, rests=grid.knots(spline)[spline.rests]), is_free)
        return jerk_limited(spline, demands, jerks, np.diff(grid.knots(spline)[spline.rests]) // 2)
    for _ in range(_REFINEMENTS):
        x = demands.fastest(*grid, rests=grid.knots(spline)[spline.rests])
        _check_limited(spline, grid, x, np.ones(len(spline.lengths), bool))
        is_coarse = demands.usage(*grid, x) > 1 + _EXCESS
        if not is_coarse.any():
            return _Retimed(spline, grid, x)
        grid = grid.split(np.where(is_coarse, 4, 1))
    worst = grid.length.argmin()
    raise RobotPhysicsError(
        f"No timing keeps the limits {spline.place(grid.chord[worst], grid.start[worst])}. Add a stop there."
    )


def _check_limited(spline: Spline, grid: _Grid, x: Array, chords: Array) -> None:
    if len(free := np.flatnonzero((np.minimum(x[1:], x[:-1]) > UNLIMITED / 1e3) & chords[grid.chord])):
        place = spline.place(grid.chord[free[0]], grid.start[free[0]])
        raise ArgumentError(f"Nothing limits the speed {place}. Give velocity, acceleration or effort.")


def _first_grid(spline: Spline) -> _Grid:
    h = spline.lengths
    stretch = np.cumsum(spline.rests[:-1]) - 1
    bends = np.linalg.norm(spline.at(np.arange(len(h)), np.array([[0], [0.2], [0.8], [1]]) * h)[2], axis=-1)
    turn = h * np.maximum(bends[0] + bends[3], bends[1] + bends[2]) / 2  # A quintic may be straight at its ends.
    wanted = np.maximum(
        h * np.maximum(_ALONG / h.sum(), _BETWEEN_STOPS / np.bincount(stretch, h)[stretch]), _FOR_A_RADIAN * turn
    )
    counts = np.ceil(wanted * min(1, _ENOUGH / wanted.sum())).astype(int)
    return _Grid(np.arange(len(h)), 0 * h, h).split(np.maximum(counts, 2))


def _checked_path(robot: Robot, waypoints: Any) -> Array:
    check_timed(robot)
    q = checked_waypoints(waypoints, 1)
    lower, upper = robot.limits[:2]
    if q.shape[1:] != (robot.nq,):
        raise ArgumentError(f"waypoints must have shape (count, {robot.nq}), a row for each, not {q.shape}.")
    if len(outside := np.argwhere((q < lower - 1e-9) | (q > upper + 1e-9))):
        k, j = outside[0]
        raise RobotPhysicsError(
            f'Joint "{robot.model.coordinates.labels(velocities=False)[j]}" is at {q[k, j]:.6g} at waypoint {k}, '
            f"outside its limits of {lower[j]:g} to {upper[j]:g}. Move the waypoint."
        )
    return np.clip(q, lower, upper)


def _checked_stops(stops: Any, count: int) -> Array:
    listed = list(stops) if np.iterable(stops) else [stops]
    for stop in listed:
        if isinstance(stop, bool) or not isinstance(stop, int | np.integer) or not -count <= stop < count:
            raise ArgumentError(f"stops are numbers of waypoints, from 0 to {count - 1}, not {stop!r}.")
    return np.array(listed, int)
