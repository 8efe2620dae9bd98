"""The curve through a path's waypoints: cubics, whose parameter is the length of the chords."""

from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.planning.timing.trajectories import hermite, horner

_SAME = 1e-6  # In radians or metres: waypoints as near as this are one.
_TINY, _IN_LINE = 1e-3, 0.99  # A chord so much shorter than the next, and off its line by this cosine, is a corner.
# Up to so many times its chord's slope, a joint moves only one way along a cubic (Fritsch and Carlson 1980), or along a
# quintic with straight ends, whose control points then stay in order.
_CUBIC_SLOPE, _QUINTIC_SLOPE = 3.0, 1.25


class Spline(NamedTuple):
    coefficients: Array  # (4 or 6, chords, n): from the lowest power of the distance along the chord.
    lengths: Array  # (chords,)
    rests: Array  # (knots,): whether the motion stops there. Only there may the curve have a corner.
    knots: Array  # (waypoints,): the knot that each one is.

    def at(self, chord: Array, s: Array) -> tuple[Array, Array, Array]:
        """q, dq/ds and d²q/ds²."""
        return horner(self.coefficients.take(chord, axis=1), s[..., None])

    def place(self, chord: int, s: float) -> str:
        """A place on the spline, in the words of a message."""
        share = s / self.lengths[chord]
        before, after = np.searchsorted(self.knots, [chord, chord + 1]).tolist()
        if 0.005 < share < 0.995:
            return f"{share:.0%} of the way from waypoint {after - 1} to waypoint {after}"
        return f"at waypoint {before if share < 0.5 else after}"


def spline_through(waypoints: Array, stops: Array, lower: Array, upper: Array, *, smooth: bool = False) -> Spline:
    """A natural cubic spline from each stop to the next, flattened where a joint would swing past a limit.

    The curvature of cubics jumps where they are flattened. With `smooth` they become quintics there, and it does not.
    """
    knots = _knots(waypoints)
    q = waypoints[np.searchsorted(knots, np.arange(knots[-1] + 1))]
    q[-1] = waypoints[-1]
    chords = np.diff(q, axis=0)
    h = np.linalg.norm(chords, axis=1)
    directions = chords / h[:, None]

    rests = np.ones(len(q), bool)
    is_uneven = np.minimum(h[1:], h[:-1]) < _TINY * np.maximum(h[1:], h[:-1])
    rests[1:-1] = is_uneven & (np.sum(directions[1:] * directions[:-1], axis=1) < _IN_LINE)  # Or it would swing wide.
    rests[knots[stops]] = True

    slopes = _natural_slopes(h, directions, rests)
    gentle = _gentle_slopes(directions, rests)
    coefficients = cubics(q[:-1], h[:, None], directions, slopes)
    outside = natural_outside = _leaves(coefficients, h[:, None], lower, upper)
    bends = horner(coefficients, np.stack([0 * h, h])[..., None])[2]
    is_changed = np.zeros_like(outside)
    for is_last in [False] * 8 + [True]:
        if not outside.any():
            break
        chosen = np.stack([outside, outside]) | (is_last & outside.any(axis=0))
        chosen[0, 1:] |= outside[:-1] & ~rests[1:-1, None]
        chosen[1, :-1] |= outside[1:] & ~rests[1:-1, None]
        slopes = np.where(chosen, np.clip(slopes, *(_QUINTIC_SLOPE if smooth else _CUBIC_SLOPE) * gentle), slopes)
        if smooth:
            bends = np.where(chosen, 0.0, bends)
            is_changed |= chosen.any(axis=0)
            coefficients = hermite(h[:, None], q, slopes, bends) / h[:, None] ** np.arange(6)[:, None, None]
            outside = np.where(is_changed, _may_leave(q, h[:, None], slopes, bends, lower, upper), natural_outside)
        else:
            coefficients = cubics(q[:-1], h[:, None], directions, slopes)
            outside = _leaves(coefficients, h[:, None], lower, upper)
    return Spline(coefficients, h, rests, knots)


def ranks(counts: Array) -> Array:
    """The place of each part in its own interval, when each interval is split in so many."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts))


def _knots(waypoints: Array) -> Array:
    """Numbers the waypoints, with one number for those that repeat each other."""
    is_new = np.linalg.norm(np.diff(waypoints, axis=0), axis=1) > 2 * _SAME
    if not is_new.all():
        last = waypoints[0]
        for k, q in enumerate(waypoints[1:]):
            is_new[k] = np.linalg.norm(q - last) > _SAME
            last = q if is_new[k] else last
        if not is_new.any() and len(is_new):  # The ends are always kept.
            is_new[-1] = np.linalg.norm(waypoints[-1] - last) > 1e-12
    return np.concatenate([[0], np.cumsum(is_new)])


def _natural_slopes(h: Array, directions: Array, rests: Array) -> Array:
    """(2, chords, n), at the start and at the end of each. The curvature is continuous, and zero at a rest."""
    bends = np.zeros((len(rests), directions.shape[1]))  # d²q/ds² at the knots.
    if not rests.all():
        from scipy.linalg import solve_banded

        coupling = h * (~rests[1:] & ~rests[:-1])
        bands = np.stack([np.append(0, coupling), 2 * (np.append(0, h) + np.append(h, 0)), np.append(coupling, 0)])
        bends[1:-1] = 6 * np.diff(directions, axis=0) * ~rests[1:-1, None]
        bends = solve_banded((1, 1), bands, bends, check_finite=False)
    sixth = h[:, None] / 6
    return np.stack(
        [directions - sixth * (2 * bends[:-1] + bends[1:]), directions + sixth * (bends[:-1] + 2 * bends[1:])]
    )


def _gentle_slopes(directions: Array, rests: Array) -> Array:
    """The least and the largest slope at each end of a chord that neither it nor its neighbour passes or opposes."""
    beyond = np.stack([directions, directions])  # The chord on the other side of the knot.
    joined = np.flatnonzero(~rests)
    beyond[0, joined], beyond[1, joined - 1] = directions[joined - 1], directions[joined]
    return np.stack([np.minimum(np.maximum(directions, beyond), 0), np.maximum(np.minimum(directions, beyond), 0)])


def cubics(starts: Array, h: Array, directions: Array, slopes: Array) -> Array:
    leaving, arriving = slopes - directions
    return np.stack([starts, slopes[0], -(2 * leaving + arriving) / h, (leaving + arriving) / h**2])


def _leaves(coefficients: Array, h: Array, lower: Array, upper: Array) -> Array:
    """(chords, n): whether a joint turns back beyond a limit."""
    _, c, b, a = coefficients
    with np.errstate(all="ignore"):
        far = -(b + np.copysign(np.sqrt(np.maximum(b * b - 3 * a * c, 0)), b))
        q = horner(coefficients, np.fmin(np.fmax(np.stack([far / (3 * a), c / far]), 0), h))[0]
    return np.asarray(((q < lower - 1e-12) | (q > upper + 1e-12)).any(axis=0))


def _may_leave(q: Array, h: Array, slopes: Array, bends: Array, lower: Array, upper: Array) -> Array:
    """(chords, n): whether a control point of a joint's quintic is beyond a limit."""
    ends = np.stack([q[:-1], q[1:]])
    inwards = np.stack([h, -h]) * slopes / 5
    points = np.concatenate([ends + inwards, ends + 2 * inwards + bends * h**2 / 20])
    return np.asarray(((points < lower - 1e-12) | (points > upper + 1e-12)).any(axis=0))
