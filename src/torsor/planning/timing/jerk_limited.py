"""The fastest timing of a spline under a limit on jerk.

With x = ṡ², a joint's jerk is √x·(q‴·x + 3/2·q″·x′ + q′·x″/2). From rest x grows as s^(4/3), which no polynomial
follows. So the path is first written as s = φ(u), for a *clock* φ that already starts and stops as a cubic does. The
unknown is then z = u̇², which is smooth and nowhere zero: a quadratic B-spline, so that acceleration is continuous.
Each answer is the next clock, on a finer grid.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from torsor.arguments import Array
from torsor.optimization.blas_threads import one_blas_thread
from torsor.planning.timing.interior_point import Rows, least_time, slowing, within_limits
from torsor.planning.timing.path_constraints import Demands
from torsor.planning.timing.splines import Spline, ranks
from torsor.planning.timing.trajectories import Trajectory, horner, third_derivative

_PASSES = ((0.2, 1e-2), (0.5, 1e-2), (1.0, 1e-3))  # The share of the grid's intervals, and the gap to the least time.
_FEWEST = 24  # Intervals from one stop to the next.
_HELD_AT, _CHECKED_AT = np.linspace(0, 1, 3), np.linspace(0, 1, 9)
_EXCESS, _REFINEMENTS = 2e-3, 6  # An interval that would have to be slower by this share is split, so many times.
_SLIVER = 1e-4  # Of an interval. A knot of the clock that is this near to one of the path gives way to it.
_TERMS = 20  # Of the series of cosh, which is exact with these while z changes by under 10⁴ times in an interval.


class _Grid(NamedTuple):
    """The intervals of a timing, with its clock. Each field has a row for each."""

    chord: Array
    stretch: Array  # From one stop to the next.
    length: Array  # In u.
    clock: Array  # (4, intervals): the distance along the chord, from the lowest power of u in the interval.

    @property
    def first(self) -> Array:
        """The first of the three coefficients of z that each interval has."""
        return np.asarray(np.arange(len(self.chord)) + 2 * self.stretch)

    def split(self, counts: Array) -> "_Grid":
        chord, stretch, length, clock = (
            np.repeat(x, counts, axis=-1) for x in self._replace(length=self.length / counts)
        )
        s, first, second = horner(clock, length * ranks(counts))
        return _Grid(chord, stretch, length, np.stack([s, first, second / 2, clock[3]]))

    def basis(self, shares: Array) -> Array:
        """(3, shares, intervals, 3): what each of those adds to z, z′ and z″."""
        h = self.length
        is_joined = np.diff(self.stretch) == 0
        before = np.append(0, h[:-1] * is_joined)
        after = np.append(h[1:] * is_joined, 0)
        zero = 0 * h
        bezier = np.array(
            [[h / (h + before), before / (h + before), zero], [zero, zero + 1, zero], [zero, after, h] / (h + after)]
        )
        powers = np.tensordot([[1, 0, 0], [-2, 2, 0], [1, -2, 1]], bezier, 1).swapaxes(1, 2)
        z, slope, bend = horner(powers, shares[:, None, None])
        return np.stack(np.broadcast_arrays(z, slope / h[:, None], bend / h[:, None] ** 2))


class _JerkLimited(Trajectory):
    """In each interval ü = z′/2 is linear in u, so u is a sum of hyperbolic functions of the time."""

    def __init__(self, spline: Spline, grid: _Grid, coefficients: Array) -> None:
        self._spline = spline
        self._intervals = grid
        nodes, weights = np.polynomial.legendre.leggauss(8)
        own = coefficients[grid.first[:, None] + np.arange(3)]
        z, slope, bend = np.sum(grid.basis(np.append(0, (nodes + 1) / 2)) * own, axis=-1)
        self._starts = np.stack([np.sqrt(z[0]), slope[0] / 2, bend[0] / 2])
        seconds = grid.length * (weights @ z[1:] ** -0.5) / 2
        for _ in range(3):  # Newton's method.
            u, rate, _ = self._along(np.arange(len(seconds)), seconds)
            seconds = seconds + (grid.length - u) / rate
        t = np.append(0, np.cumsum(seconds))
        self.knot_times = t[np.searchsorted(grid.chord, np.arange(len(spline.rests)))]
        super().__init__(self.knot_times[spline.knots], t)

    def distance(self, t: Array) -> Array:
        """How far along the whole path it is."""
        piece = np.minimum(np.searchsorted(self._grid, t, side="right"), len(self._grid) - 1) - 1
        s = horner(self._intervals.clock[:, piece], self._along(piece, t - self._grid[piece])[0])[0]
        return np.asarray(np.append(0, np.cumsum(self._spline.lengths))[self._intervals.chord[piece]] + s)

    def _along(self, piece: Array, t: Array) -> tuple[Array, Array, Array]:
        """u, u̇ and ü."""
        rate, push, k = self._starts[:, piece]
        sinh = cosh = np.ones(np.shape(piece))  # sinh(x)/x and 2·(cosh(x) − 1)/x², for x² = k·t².
        square = k * t * t
        for n in range(2 * _TERMS, 0, -2):
            sinh = 1 + sinh * square / (n * (n + 1))
            cosh = 1 + cosh * square / ((n + 1) * (n + 2))
        u = t * (rate * sinh + push * t * cosh / 2)
        return u, rate * (1 + square * cosh / 2) + push * t * sinh, push + k * u

    def _evaluate(self, piece: Array, elapsed: Array) -> tuple[Array, Array, Array]:
        u, rate, push = self._along(piece, elapsed)
        s, first, second = horner(self._intervals.clock[:, piece], u)
        is_moving = np.where(elapsed == self._grid[piece + 1] - self._grid[piece], 0.0, 1.0)  # Only the end is not.
        speed = (first * rate * is_moving)[..., None]
        acceleration = ((second * rate**2 + first * push) * is_moving)[..., None]
        q, slope, bend = self._spline.at(self._intervals.chord[piece], s)
        return q, slope * speed, slope * acceleration + bend * speed**2


@one_blas_thread
def jerk_limited(spline: Spline, demands: Demands, jerk: Array, counts: Array) -> Trajectory:
    """The timing, with about `counts` intervals from each stop to the next."""
    distances = np.append(0, np.cumsum(spline.lengths))
    stops = np.flatnonzero(spline.rests)

    def distance(t: Array) -> Array:
        """The first clock: a motion of least jerk in each second."""
        share = t % 1
        return np.asarray(np.interp(t // 1 + share**3 * (10 - 15 * share + 6 * share**2), times, distances[stops]))

    times = np.arange(float(len(stops)))
    law: Callable[[Array], Array] = distance
    for share, gap in _PASSES:
        grid = _grid(spline, law, times, np.maximum(share * counts, _FEWEST).astype(int))
        coefficients = least_time(_rows(spline, demands, jerk, grid, _HELD_AT), grid.length, gap)
        timed = _JerkLimited(spline, grid, coefficients)
        law, times = timed.distance, timed.knot_times[stops]
    for left in range(_REFINEMENTS, -1, -1):
        checked = _rows(spline, demands, jerk, grid, _CHECKED_AT)
        is_coarse = slowing(checked, coefficients) > 1 + _EXCESS
        if not (left and is_coarse.any()):
            break
        grid = grid.split(np.where(np.convolve(is_coarse, np.ones(3), "same"), 3, 1))
        coefficients = least_time(_rows(spline, demands, jerk, grid, _HELD_AT), grid.length, gap)
    return _JerkLimited(spline, grid, within_limits(checked, coefficients))


def _grid(spline: Spline, distance: Callable[[Array], Array], times: Array, counts: Array) -> _Grid:
    """Intervals that are even in the time of an earlier motion, and are cut at the path's knots.

    The clock is the cubic B-spline whose control points are on that motion, so it never turns back.
    """
    stops = np.flatnonzero(spline.rests)
    distances = np.append(0, np.cumsum(spline.lengths))
    parts = []
    for k, count in enumerate(counts):
        own = distances[stops[k] : stops[k + 1] + 1] - distances[stops[k]]
        ticks = np.linspace(0, times[k + 1] - times[k], count + 1)
        inside = np.clip(distance(times[k] + ticks[2:-2]) - distances[stops[k]], 0, own[-1])
        clock = BSpline(np.pad(ticks, 3, mode="edge"), np.concatenate([np.zeros(3), inside, own[[-1] * 3]]), 3)
        knots = np.concatenate([[0], _crossings(clock, own[1:-1], ticks[-1]), ticks[-1:]])
        after = np.searchsorted(knots, ticks[1:-1])
        room = np.minimum(knots[after] - ticks[1:-1], ticks[1:-1] - knots[after - 1])
        u = np.sort(np.append(knots, ticks[1:-1][room > _SLIVER * ticks[1]]))
        chord = np.searchsorted(knots, u[:-1], side="right") - 1
        start, h = u[:-1], np.diff(u)
        bends = clock(u, 2)
        cubics = [clock(start) - own[chord], clock(start, 1), bends[:-1] / 2, np.diff(bends) / (6 * h)]
        parts.append((stops[k] + chord, np.full(len(h), k), h, np.array(cubics)))
    return _Grid(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def _crossings(clock: BSpline, distances: Array, end: float) -> Array:
    """When the clock is at each distance, by bisection."""
    u = np.zeros(len(distances))
    for step in end / 2.0 ** np.arange(1, 53 if len(u) else 1):
        u += step * (clock(u + step) <= distances)
    return u


def _rows(spline: Spline, demands: Demands, jerk: Array, grid: _Grid, shares: Array) -> Rows:
    """The limits at these shares of each interval."""
    u = shares[:, None] * grid.length
    s, *rates = horner(grid.clock, u)
    s1, s2, s3 = (x[..., None] for x in (*rates, third_derivative(grid.clock, u)))
    q, q1, q2 = spline.at(grid.chord, s)
    q3 = third_derivative(spline.coefficients[:, grid.chord], s[..., None])
    z, z1, z2 = grid.basis(shares)[..., None, :]

    # ṡ² = φ′²·z and s̈ = φ″·z + φ′·z′/2. By the chain rule, the jerk is √z times this.
    speed_squared = s1[..., None] ** 2 * z
    acceleration = s2[..., None] * z + s1[..., None] * z1 / 2
    p1, p2, p3 = (x[..., None] for x in (q1 * s1, q2 * s1**2 + q1 * s2, q3 * s1**3 + 3 * q2 * s1 * s2 + q1 * s3))
    jerks = ((p3 * z + 1.5 * p2 * z1 + p1 * z2 / 2) / jerk[:, None])[:, :, np.isfinite(jerk)]

    speeds = demands.speeds(q, q1).max(axis=-1)[..., None, None] ** 2 * speed_squared
    limits = demands.one_sided(grid.chord, s, q, q1, q2)
    others = limits.a[..., None] * acceleration + limits.b[..., None] * speed_squared
    none = np.zeros(jerks.shape[:-1])
    one = np.ones(speeds.shape[:-1])
    return Rows(
        first=grid.first,
        basis=z[:, :, 0],
        linear=np.concatenate([speeds, others, jerks, -jerks], axis=2),
        room=np.concatenate([one, limits.room, none, none], axis=2),
        drag=np.concatenate([0 * one, limits.drag * s1, none, none], axis=2),
        is_jerk=np.arange(1 + others.shape[2] + 2 * jerks.shape[2]) > others.shape[2],
    )
