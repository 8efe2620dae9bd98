"""Finds waypoints along a clear path of straight lines whose spline is clear too."""

import numpy as np

from torsor.arguments import Array
from torsor.planning.free_coordinates import path_limits
from torsor.planning.paths.edge_validator import EdgeValidator
from torsor.planning.timing.splines import Spline, cubics, spline_through
from torsor.robot import Robot

_MOST_ROUNDS, _MOST_WAYPOINTS = 40, 20_000
_SHARES = np.array([[1], [2]]) / 3
_CUBICS = 32  # For a quintic. They are within |q⁗|/(384·32⁴) of it, which is under 1e-7 of a piece that bends.
_NO_STOPS = np.zeros(0, int)


def smoothed(validator: EdgeValidator, robot: Robot, q: Array) -> Array | None:
    """Waypoints whose spline is clear, or None. Where it is not, more on the chord draw it nearer to that."""
    if len(q) == 2:  # The spline is the line.
        return q
    for _ in range(_MOST_ROUNDS):
        spline, blocked = blocked_pieces(validator, robot, q)
        if not len(blocked):
            return q
        if len(q) > _MOST_WAYPOINTS:
            break
        after = np.searchsorted(spline.knots, blocked + 1)
        added = q[after - 1, None] + _SHARES * (q[after, None] - q[after - 1, None])
        q = np.insert(q, np.repeat(after, len(_SHARES)), np.concatenate(added), axis=0)
    return None


def blocked_pieces(
    validator: EdgeValidator, robot: Robot, q: Array, *, with_chords: bool = False
) -> tuple[Spline, Array]:
    """The spline through some waypoints, and its pieces that are not proved clear, with a limit on jerk or without."""
    spline = spline_through(q, _NO_STOPS, *path_limits(robot))
    is_blocked = validator.proved(spline, with_chords=with_chords) < 1
    if not is_blocked.any() and _is_flattened(spline):
        smooth = spline_through(q, _NO_STOPS, *path_limits(robot), smooth=True)
        is_blocked = validator.proved(_in_cubics(smooth)).reshape(-1, _CUBICS).min(axis=1) < 1
    return spline, np.flatnonzero(is_blocked)


def _is_flattened(spline: Spline) -> bool:
    """Whether a spline's curvature jumps, at a limit. Only then does a limit on jerk give another curve."""
    _, _, b, a = spline.coefficients
    jumps = np.vstack([b, 0 * b[:1]])
    jumps[1:] -= b + 3 * a * spline.lengths[:, None]
    return bool(np.abs(jumps).max(initial=0) > 1e-9 * (1 + np.abs(b).max(initial=0)))


def _in_cubics(spline: Spline) -> Spline:
    """Hermite cubics that follow each piece."""
    pieces = np.arange(len(spline.lengths)).repeat(_CUBICS)
    h = spline.lengths[pieces] / _CUBICS
    q, slopes, _ = spline.at(pieces, h * (np.arange(len(h)) % _CUBICS + np.array([[0], [1]])))
    return spline._replace(coefficients=cubics(q[0], h[:, None], (q[1] - q[0]) / h[:, None], slopes), lengths=h)
