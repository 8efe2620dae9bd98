"""The least time ∫ du/√z for a quadratic B-spline z, by a primal-dual interior-point method.

Each limit is on three neighbouring coefficients, so Newton's equations are banded, and a step costs little more than
reading the limits. A limit is linear but for a term that is concave in z. Its tangent is therefore the stricter, and a
step that keeps the tangents keeps the limits (the convex-concave procedure).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from torsor.arguments import Array

_SIMPSON = np.array([[1], [4], [1]]) / 6
_INSIDE = 0.99  # Of the way to the nearest limit.
_MOST_STEPS = 150


class Rows(NamedTuple):
    """linear·c + drag·√z ≤ room + is_jerk/√z, where z = basis·c, for the three coefficients c of each interval."""

    first: Array  # (intervals,): which coefficient is the first of those.
    basis: Array  # (points, intervals, 3)
    linear: Array  # (points, intervals, limits, 3)
    room: Array  # (points, intervals, limits)
    drag: Array
    is_jerk: Array  # (limits,)

    def own(self, coefficients: Array) -> Array:
        return coefficients[self.first[:, None] + np.arange(3)]

    def z(self, coefficients: Array) -> Array:
        return np.asarray(np.sum(self.basis * self.own(coefficients), axis=-1))

    def times(self, coefficients: Array) -> Array:
        return (self.linear @ self.own(coefficients)[..., None])[..., 0]

    def gathered(self, parts: Array) -> Array:
        """The sum for each coefficient, of a number for each of every interval's three."""
        return np.bincount((self.first[:, None] + np.arange(3)).ravel(), parts.ravel())


def slowing(rows: Rows, coefficients: Array) -> Array:
    """How many times longer each interval must take, to keep its limits. It is under 1 if they are kept."""
    used = rows.times(coefficients)
    root = np.sqrt(rows.z(coefficients))[..., None]
    drag = rows.drag * root
    room = np.where(rows.is_jerk, 1.0, rows.room)
    others = (drag + np.sqrt(drag**2 + 4 * np.maximum(used, 0) * room)) / (2 * room)
    return np.asarray(np.where(rows.is_jerk, np.cbrt(used * root), others).max(axis=(0, 2)))


def within_limits(rows: Rows, coefficients: Array, most: float = 1.0) -> Array:
    """The coefficients, times the largest factor up to `most` that keeps the limits, from each stop to the next."""
    starts = np.flatnonzero(np.diff(rows.first, prepend=-3) > 1)
    factors = np.maximum(np.maximum.reduceat(slowing(rows, coefficients), starts), most**-0.5) ** -2
    return np.asarray(coefficients * np.repeat(factors, np.diff(rows.first[starts], append=len(coefficients))))


def least_time(rows: Rows, lengths: Array, gap: float) -> Array:
    """The coefficients, whose time is within the share `gap` of a least one. Every iterate keeps the limits.

    The points of `rows` are each interval's start, middle and end.
    """
    c = 0.5 * within_limits(rows, np.ones(rows.first[-1] + 3), np.inf)
    weights = _SIMPSON * lengths
    multipliers = None
    length = 0.0
    for _ in range(_MOST_STEPS):
        z = rows.z(c)
        root = np.sqrt(z)[..., None]
        slack = rows.room + rows.is_jerk / root - rows.drag * root - rows.times(c)
        seconds = np.sum(weights / root[..., 0])
        if multipliers is None:
            multipliers = seconds / slack.size / slack
        left = np.vdot(multipliers, slack)
        if left < gap * seconds and length > 0.5:
            break
        barrier = max(left * max((1 - length) ** 2, 0.2), 0.5 * gap * seconds) / slack.size
        G = rows.linear + ((rows.drag / root + rows.is_jerk / root**3) / 2)[..., None] * rows.basis[:, :, None]
        ratios, pulls = multipliers / slack, barrier / slack
        hessians = (G * ratios[..., None]).mT @ G
        hessians += (0.75 * weights * z**-2.5)[..., None, None] * rows.basis[..., None] * rows.basis[..., None, :]
        descent = (0.5 * weights * z**-1.5)[..., None] * rows.basis - (pulls[:, :, None] @ G)[:, :, 0]
        step = _newton_step(rows, hessians.sum(axis=0), descent.sum(axis=0), c, barrier)
        taken = (G @ rows.own(step)[..., None])[..., 0]
        change = pulls - multipliers + ratios * taken
        length = _INSIDE / max(np.max(taken / slack), np.max(-2 * step / c), _INSIDE)
        c = c + length * step
        multipliers = multipliers + change * (_INSIDE / max(np.max(-change / multipliers), _INSIDE))
    return np.asarray(c)


def _newton_step(rows: Rows, hessians: Array, descent: Array, c: Array, barrier: float) -> Array:
    """Solves the sum of the intervals' equations, with a barrier that keeps the coefficients positive."""
    bands = np.zeros((5, len(c)))
    bands[2] = barrier / c**2
    for i in range(3):
        for j in range(3):
            bands[2 + i - j, rows.first + j] += hessians[:, i, j]
    return np.asarray(solve_banded((2, 2), bands, rows.gathered(descent) + barrier / c, check_finite=False))
