"""Finds waypoints along a clear path of straight lines whose spline is clear too."""

import numpy as np

from torsor.arguments import Array
from torsor.planning.free_coordinates import path_limits
from torsor.planning.paths.edge_validator import EdgeValidator
from torsor.planning.timing.splines import spline_through
from torsor.robot import Robot

_MOST_ROUNDS, _MOST_WAYPOINTS = 40, 20_000
_SHARES = np.array([[1], [2]]) / 3
_NO_STOPS = np.zeros(0, int)


def smoothed(validator: EdgeValidator, robot: Robot, q: Array) -> Array | None:
    """Wherever the spline is not clear, waypoints on the chord draw it nearer to that."""
    if len(q) == 2:  # The spline is the line.
        return q
    limits = path_limits(robot)
    for _ in range(_MOST_ROUNDS):
        spline = spline_through(q, _NO_STOPS, *limits)
        (blocked,) = np.nonzero(validator.proved(spline) < 1)
        if not len(blocked):
            return q
        if len(q) > _MOST_WAYPOINTS:
            break
        after = np.searchsorted(spline.knots, blocked + 1)
        added = q[after - 1, None] + _SHARES * (q[after, None] - q[after - 1, None])
        q = np.insert(q, np.repeat(after, len(_SHARES)), np.concatenate(added), axis=0)
    return None
