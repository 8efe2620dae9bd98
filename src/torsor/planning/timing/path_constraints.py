"""What moving along a spline asks of a robot, as limits on the speed ṡ and the acceleration s̈ along it.

The joints' accelerations are q′·s̈ + q″·ṡ², and their torques M·q′·s̈ + (M·q″ + C(q′)·q′)·ṡ² + g. Friction and damping
are allowed for where they hinder the motor, and never counted on to brake. Stiction is allowed for at every speed.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.energy import reflected
from torsor.errors import RobotPhysicsError
from torsor.planning.timing.bounds import Bounds, frame_speeds
from torsor.planning.timing.splines import Spline
from torsor.planning.timing.toppra import UNLIMITED, ToppraProblem, toppra
from torsor.robot import Robot, kernels_of

_HELD_AT, _CHECKED_AT = np.array([[0], [0.5], [1]]), np.array([[0.21], [0.79]])  # Where a parabola fits worst.


class OneSided(NamedTuple):
    """Limits a·s̈ + b·ṡ² + drag·ṡ ≤ room, along the last axis."""

    a: Array
    b: Array
    drag: Array
    room: Array


class _TwoSided(NamedTuple):
    """Limits −below ≤ a·s̈ + b·ṡ² + drag·ṡ ≤ above, along the last axis."""

    a: Array
    b: Array
    drag: Array
    above: Array
    below: Array


class Demands:
    """The methods take a grid as each interval's chord, start and length, and x = ṡ² at its points."""

    def __init__(self, robot: Robot, bounds: Bounds, spline: Spline, tool_speeds: Mapping[str, float]) -> None:
        self._robot = robot
        self._bounds = bounds
        self._spline = spline
        self._tool_speeds = tool_speeds
        tree = kernels_of(robot).tree
        self._damping, self._load_friction = reflected(tree, "damping"), reflected(tree, "load_friction")
        self._friction = reflected(tree, "friction") + reflected(tree, "stiction")
        self._has_springs = reflected(tree, "stiffness").any()
        self._rest = np.zeros(robot.nv)
        self._names = robot.model.coordinates.labels(velocities=True)
        self._check_movable()
        self._inverse = Bounds(*(np.divide(1, limit, out=0 * self._rest, where=limit > 0) for limit in bounds))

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
        if not (self._inverse.effort.any() or self._tool_speeds):
            return np.zeros_like(length)
        q, slope, bend = self._spline.at(chord, start + _CHECKED_AT * length)
        squared = _along(x, _CHECKED_AT)[..., None]
        v = slope * np.sqrt(squared)
        shares = self._tool_shares(q, v)
        if self._inverse.effort.any():
            a = slope * (np.diff(x) / (2 * length))[:, None] + bend * squared
            tau = self._robot.inverse_dynamics(q, v, a) + self._springs(q)
            friction = self._friction + self._load_friction * np.abs(tau)
            driving = np.abs(tau + self._damping * v + friction * np.sign(v))
            shares = np.concatenate([shares, np.maximum(np.abs(tau), driving) * self._inverse.effort], axis=-1)
        return _largest(shares.max(axis=0))

    def check_at_rest(self, q: Array) -> None:
        holding = (self._robot.gravity_torque(q) + self._springs(q))[None, None]
        self._check_efforts(holding, holding, lambda *_: "at waypoint 0")

    def _springs(self, q: Array) -> Array:
        return -self._robot.passive_torque(q, self._rest) if self._has_springs else self._rest

    def _tool_shares(self, q: Array, v: Array) -> Array:
        return np.asarray(frame_speeds(self._robot, q, v, self._tool_speeds) / list(self._tool_speeds.values()))

    def _signed_speeds(self, q: Array, slope: Array) -> Array:
        shares: Array = slope * self._inverse.velocity
        return np.concatenate([shares, self._tool_shares(q, slope)], axis=-1) if self._tool_speeds else shares

    def _two_sided(self, chord: Array, s: Array, q: Array, slope: Array, bend: Array) -> _TwoSided:
        parts = [_TwoSided(*[q[..., :0]] * 5)]
        if (scale := self._inverse.acceleration).any():
            ones = np.ones_like(q)
            parts.append(_TwoSided(slope * scale, bend * scale, np.zeros_like(q), ones, ones))
        if (scale := self._inverse.effort).any():
            robot = self._robot
            g = robot.gravity_torque(q)
            a = robot.inverse_dynamics(q, self._rest, slope) - g
            b = robot.inverse_dynamics(q, slope, bend) - g
            up = down = g + self._springs(q)
            rising = falling = np.ones(robot.nv)  # What the motor must give for a unit of load.
            if self._friction.any() or self._load_friction.any():
                rises, falls = (slope > 0).any(axis=0), (slope < 0).any(axis=0)
                rising, falling = 1 + self._load_friction * rises, 1 + self._load_friction * falls
                up, down = rising * up + self._friction * rises, falling * down - self._friction * falls
            self._check_efforts(up, down, lambda point, i: self._spline.place(chord[i], s[point, i]))
            above, below = (1 - up * scale) / rising, (1 + down * scale) / falling
            parts.append(_TwoSided(a * scale, b * scale, slope * (self._damping * scale), above, below))
        if len(parts) < 3:  # There is nothing to join.
            return parts[-1]
        return _TwoSided(*(np.concatenate(part, axis=-1) for part in zip(*parts[1:], strict=True)))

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

    def _check_efforts(self, up: Array, down: Array, place: Callable[[int, int], str]) -> None:
        needed = np.maximum(up, -down)
        shares = needed * self._inverse.effort
        point, i, j = map(int, np.unravel_index(shares.argmax(), shares.shape))
        if not shares[point, i, j] < 1:
            raise RobotPhysicsError(
                f'Joint "{self._names[j]}" needs an effort of {needed[point, i, j]:.4g} {place(point, i)} even '
                f"at rest, and its limit is {self._bounds.effort[j]:g}. Lighten the payload, or move the path."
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
