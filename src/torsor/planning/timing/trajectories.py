"""Positions as a function of time, and the two that are polynomials."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, positive, real
from torsor.compiler.trace import is_traced
from torsor.errors import ArgumentError
from torsor.limits import MAX_WAYPOINTS
from torsor.model.configurations import finite, fitted
from torsor.records import read_only

# From the position, velocity and acceleration at 0 and then at 1, to a quintic's coefficients from the lowest power.
_HERMITE = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [-10, -6, -1.5, 10, -4, 0.5],
        [15, 8, 1.5, -15, 7, -1],
        [-6, -3, -0.5, 6, -3, 0.5],
    ]
)


class Trajectory(ABC):
    """A motion from time 0 to `duration`. It never changes, and it pickles."""

    def __init__(self, times: Array, grid: Array) -> None:
        self._times = times
        self._grid = grid

    def __repr__(self) -> str:
        return f"<Trajectory: {len(self._times):,} waypoints in {self.duration:.4g} s>"

    @property
    def duration(self) -> float:
        """How long the motion takes, in seconds."""
        return float(self._grid[-1])

    @property
    def times(self) -> Array:
        """(waypoints,): the time at each waypoint, in seconds."""
        return read_only(self._times)

    @property
    def grid(self) -> Array:
        """The times, in seconds, between which the motion is smooth."""
        return read_only(self._grid)

    def sample(self, t: ArrayLike) -> tuple[Array, Array, Array]:
        """The position, velocity and acceleration at `t` seconds, each with the axes of `t` in front of a waypoint's.

        Before its start and after its end, the motion stands still.
        """
        if is_traced(t):
            return self._traced(real(t, "t"))
        asked = fitted(t, "t", real(t, "t").shape)
        within = np.clip(asked, self._grid[0], self._grid[-1])
        piece = np.minimum(np.searchsorted(self._grid, within, side="right"), len(self._grid) - 1) - 1
        q, v, a = self._evaluate(piece, within - self._grid[piece])
        moving = _widened(asked == within, q.ndim)
        return q, v * moving, a * moving

    def _traced(self, t: Array) -> tuple[Array, Array, Array]:
        """A kernel cannot look a piece up, so it evaluates them all, and keeps the last that has begun."""
        within = np.clip(t, self._grid[0], self._grid[-1])
        kept = None
        for k, start in enumerate(self._grid[:-1]):
            found = np.stack(self._evaluate(np.full(t.shape, k), within - start))
            kept = found if kept is None else np.where(_widened(within >= start, found.ndim - 1), found, kept)
        assert kept is not None
        moving = _widened(t == within, kept.ndim - 1)
        return kept[0], kept[1] * moving, kept[2] * moving

    @abstractmethod
    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        """The motion so long after each of these pieces of the grid begins."""


class _Quintics(Trajectory):
    def __init__(self, times: Array, q: Array, v: Array, a: Array) -> None:
        super().__init__(times, times)
        self._lengths = _widened(np.diff(times), q.ndim)
        self._coefficients = hermite(self._lengths, q, np.stack([v[:-1], v[1:]]), np.stack([a[:-1], a[1:]]))

    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        h = self._lengths[piece]
        q, first, second = horner(self._coefficients[:, piece], _widened(elapsed, h.ndim) / h)
        return q, first / h, second / h**2


def quintic(
    waypoints: ArrayLike, times: ArrayLike, *, velocities: ArrayLike = 0.0, accelerations: ArrayLike = 0.0
) -> Trajectory:
    """A quintic from each waypoint to the next, with the given velocity and acceleration at each: by default, rest.

    `waypoints` has a row for each, of any shape. `times` has the time of each, or is a duration to share evenly.
    """
    q, t = _timed(waypoints, times)
    given = {"velocities": velocities, "accelerations": accelerations}
    return _Quintics(t, q, *(finite(fitted(value, name, q.shape), name) for name, value in given.items()))


def minimum_jerk(waypoints: ArrayLike, times: ArrayLike) -> Trajectory:
    """The motion from rest to rest through the waypoints whose squared jerk has the least integral.

    The arguments are as for `quintic`. It is the quintic spline with four continuous derivatives.
    """
    q, t = _timed(waypoints, times)
    rest = np.zeros_like(q)
    if len(q) == 2:
        return _Quintics(t, q, rest, rest)
    from scipy.interpolate import make_interp_spline

    still = [(1, rest[0]), (2, rest[0])]
    spline = make_interp_spline(t, q, k=5, bc_type=(still, still))
    v, a = rest.copy(), rest.copy()
    v[1:-1], a[1:-1] = spline(t[1:-1], 1), spline(t[1:-1], 2)
    return _Quintics(t, q, v, a)


def hermite(h: Array, q: Array, v: Array, a: Array) -> Array:
    """The quintics from each row of `q` to the next, in powers of the share of the way.

    `v` and `a` have the rates at the starts, and then those at the ends.
    """
    ends = np.stack([0 * q[1:], v[0] * h, a[0] * h**2, np.diff(q, axis=0), v[1] * h, a[1] * h**2])
    coefficients = np.tensordot(_HERMITE, ends, 1)
    coefficients[0] = q[:-1]
    return coefficients


def horner(coefficients: Array, x: Array) -> tuple[Array, Array, Array]:
    """A polynomial and its first two derivatives. The first axis has its coefficients, from the lowest power."""
    value = coefficients[-1] * x + coefficients[-2]
    first = coefficients[-1]
    half_second = 0.0
    for coefficient in coefficients[-3::-1]:
        half_second, first, value = half_second * x + first, first * x + value, value * x + coefficient
    return value, first, np.multiply(half_second, 2)


def third_derivative(coefficients: Array, x: Array) -> Array:
    """The third derivative of a polynomial that is as for `horner`."""
    value: Array = 0 * x
    for n in range(len(coefficients) - 1, 2, -1):
        value = value * x + n * (n - 1) * (n - 2) * coefficients[n]
    return value


def checked_waypoints(waypoints: Any, least: int) -> Array:
    q = real(waypoints, "waypoints")
    if not q.ndim or not least <= len(q) <= MAX_WAYPOINTS:
        raise ArgumentError(f"waypoints must have from {least} to {MAX_WAYPOINTS:,} rows, but has shape {q.shape}.")
    if len(wrong := np.argwhere(~(np.abs(q) < 1e50))):
        raise ArgumentError(f"Waypoint {wrong[0, 0]} must be finite, but has {q[tuple(wrong[0])]:g}.")
    return q


def _timed(waypoints: Any, times: Any) -> tuple[Array, Array]:
    q = checked_waypoints(waypoints, 2)
    t = np.array(real(times, "times"))
    if not t.ndim:
        t = np.linspace(0, positive(t, "The duration"), len(q))
    if t.shape != q.shape[:1]:
        raise ArgumentError(f"times must be a duration, or one for each of {len(q)} waypoints, not of shape {t.shape}.")
    if finite(t, "times")[0] < 0:
        raise ArgumentError(f"times count from 0, but the first is {t[0]:g}.")
    if len(early := np.flatnonzero(np.diff(t) <= 1e-50)):
        k = early[0] + 1
        raise ArgumentError(f"times must rise, but waypoint {k} is at {t[k]:g} s, after one at {t[k - 1]:g} s.")
    return q, t


def _widened(array: Array, ndim: int) -> Array:
    return np.reshape(array, np.shape(array) + (1,) * (ndim - np.ndim(array)))
