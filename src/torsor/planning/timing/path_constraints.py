"""What moving along a spline asks of a robot, as limits on the speed ṡ and the acceleration s̈ along it.

The joints' accelerations are q′·s̈ + q″·ṡ². `efforts` has their torques.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import RobotPhysicsError
from torsor.planning.timing.bounds import Bounds, frame_speeds
from torsor.planning.timing.efforts import Efforts, TwoSided
from torsor.planning.timing.splines import Spline
from torsor.planning.timing.toppra import UNLIMITED, ToppraProblem, toppra
from torsor.robot import Robot

_HELD_AT, _CHECKED_AT = np.array([[0], [0.5], [1]]), np.array([[0.21], [0.79]])  # Where a parabola fits worst.


class OneSided(NamedTuple):
    """Limits a·s̈ + b·ṡ² + drag·ṡ ≤ room, along the last axis."""

    a: Array
    b: Array
    drag: Array
    room: Array


class Demands:
    """All the limits along one spline.

    The methods take a grid as each interval's chord, start and length, and x = ṡ² at its points.
    """

    def __init__(
        self, robot: Robot, bounds: Bounds, efforts: Efforts, spline: Spline, tool_speeds: Mapping[str, float]
    ) -> None:
        self._robot = robot
        self._bounds = bounds
        self._efforts = efforts
        self._spline = spline
        self._tool_speeds = tool_speeds
        self._names = robot.model.coordinates.labels(velocities=True)
        self._check_movable()
        self._inverse = Bounds(*(np.divide(1, limit, out=np.zeros(robot.nv), where=limit > 0) for limit in bounds))

    def fastest(self, chord: Array, start: Array, length: Array, *, rests: Array) -> Array:
        s = start + _HELD_AT * length
        q, slope, bend = self._spline.at(chord, s)
        most = _speed_limits(self._signed_speeds(q, slope))
        most[rests] = 0
        a, b, drag, above, below = self._two_sided(chord, s, q, slope, bend)
        x = _swept(length, most, a, b, above, below, *[np.zeros_like(a)] * 2)
        for _ in range(2 if drag.any() else 0):
            x = _swept(length, most, a, b, *_with_damping(drag, _along(x, _HELD_AT), above, below))
        return x

    def speeds(self, q: Array, slope: Array) -> Array:
        """The share of each limit on a joint's or a tool's speed that ṡ = 1 uses."""
        return np.abs(self._signed_speeds(q, slope))

    def one_sided(self, chord: Array, s: Array, q: Array, slope: Array, bend: Array) -> OneSided:
        """The limits on acceleration and effort, at (points, intervals) of the spline."""
        a, b, drag, above, below = self._two_sided(chord, s, q, slope, bend)
        sides = (a, -a), (b, -b), (np.maximum(drag, 0), np.maximum(-drag, 0)), (above, below)
        return OneSided(*(np.concatenate(pair, axis=-1) for pair in sides))

    def usage(self, chord: Array, start: Array, length: Array, x: Array) -> Array:
        """The largest share of a limit on effort or a tool's speed inside each interval. The others hold exactly."""
        if not (self._efforts.is_limited or self._tool_speeds):
            return np.zeros_like(length)
        q, slope, bend = self._spline.at(chord, start + _CHECKED_AT * length)
        squared = _along(x, _CHECKED_AT)[..., None]
        v = slope * np.sqrt(squared)
        shares = self._tool_shares(q, v)
        if self._efforts.is_limited:
            a = slope * (np.diff(x) / (2 * length))[:, None] + bend * squared
            shares = np.concatenate([shares, self._efforts.usage(q, v, a)], axis=-1)
        return _largest(shares.max(axis=0))

    def _tool_shares(self, q: Array, v: Array) -> Array:
        return np.asarray(frame_speeds(self._robot, q, v, self._tool_speeds) / list(self._tool_speeds.values()))

    def _signed_speeds(self, q: Array, slope: Array) -> Array:
        shares: Array = slope * self._inverse.velocity
        return np.concatenate([shares, self._tool_shares(q, slope)], axis=-1) if self._tool_speeds else shares

    def _two_sided(self, chord: Array, s: Array, q: Array, slope: Array, bend: Array) -> TwoSided:
        parts = [TwoSided(*[q[..., :0]] * 5)]
        if (scale := self._inverse.acceleration).any():
            ones = np.ones_like(q)
            parts.append(TwoSided(slope * scale, bend * scale, np.zeros_like(q), ones, ones))
        if self._efforts.is_limited:
            parts.append(self._efforts.two_sided(q, slope, bend, lambda k, i: self._spline.place(chord[i], s[k, i])))
        if len(parts) < 3:  # There is nothing to join.
            return parts[-1]
        return TwoSided(*(np.concatenate(part, axis=-1) for part in zip(*parts[1:], strict=True)))

    def _check_movable(self) -> None:
        moving = self._spline.coefficients[1:].any(axis=0)
        for name, limit in zip(Bounds._fields, self._bounds, strict=True):
            needed = moving | (name == "effort")
            if len(stuck := np.argwhere(needed & (limit == 0))):
                chord, j = stuck[0]
                if name == "effort" and j not in self._robot.v_index(self._robot.actuated):
                    raise RobotPhysicsError(
                        f'Joint "{self._names[j]}" is not in robot.actuated, so nothing holds it to the path '
                        f"{self._spline.place(chord, 0.0)}. If it has a motor, give its limit in effort=. Or lock it."
                    )
                raise RobotPhysicsError(
                    f'Joint "{self._names[j]}" may have no {name}, and so cannot follow the path that begins '
                    f"{self._spline.place(chord, 0.0)}. Give it some in {name}=, or lock it."
                )


def _speed_limits(shares: Array) -> Array:
    """The most that x may be at each point, such that the line between two stays under the limit.

    Along an interval the share of the limit that ṡ = 1 uses is under a line ℓ, and 1/ℓ² is over its tangents.
    """
    first, middle, last = shares
    ends = _largest(np.abs([first, last]) + np.abs(middle - (first + last) / 2)) + UNLIMITED**-0.5
    mean = ends.mean(axis=0)
    tangent = (3 - 2 * ends / mean) / mean**2
    start, end = np.where(ends.max(axis=0) < 1.25 * mean, tangent, ends.max(axis=0) ** -2)
    most: Array = np.minimum(np.append(start, 0), np.append(0, end))
    return most


def _along(x: Array, shares: Array) -> Array:
    return np.asarray(x[:-1] + shares * np.diff(x))


def _largest(rows: Array) -> Array:
    """The largest along the last axis, which is too short for NumPy to reduce quickly where it lies."""
    return np.asarray(np.ascontiguousarray(np.moveaxis(rows, -1, 0)).max(axis=0))


def _with_damping(drag: Array, x: Array, above: Array, below: Array) -> list[Array]:
    """The limits, with the joints' damping.

    Damping goes as ṡ, which is under its tangent (x/r + r)/2 at any speed r. Here r is from an earlier answer.
    """
    rooms = []
    slopes = []
    for room, own in ((above, np.maximum(drag, 0)), (below, np.maximum(-drag, 0))):
        speed = np.sqrt(np.maximum(x, 1e-4 * x.max(axis=0)))[..., None]
        r = np.minimum(speed, room / np.maximum(own, 1e-300))  # So that rest stays within the limit.
        rooms.append(room - own * r / 2)
        slopes.append(own / (2 * r))
    return rooms + slopes


def _swept(length: Array, most: Array, *parts: Array) -> Array:
    rows = dict(zip(("A", "B", "room"), np.empty((3, 6 * parts[0].shape[-1])), strict=True))
    named = zip(("a", "b", "above", "below", "b_above", "b_below"), map(np.ascontiguousarray, parts), strict=True)
    x = most.copy()
    toppra(ToppraProblem(lengths=length, x=x, **rows, **dict(named)))
    return x
