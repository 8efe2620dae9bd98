"""What moving along a path asks of a robot's motors, for the speed ṡ and the acceleration s̈ along it.

The drives' loads are M·q′·s̈ + (M·q″ + C(q′)·q′)·ṡ² + g, with the springs. Friction and damping are allowed for where
they hinder a motor, and never counted on to brake. Stiction is allowed for at every speed.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.energy import reflected, spring_torque
from torsor.dynamics.passive import damping_losses
from torsor.dynamics.transmissions import tendon_moments
from torsor.errors import RobotPhysicsError
from torsor.planning.timing.coupled_motors import CoupledMotors
from torsor.robot import Robot, kernels_of


class TwoSided(NamedTuple):
    """Limits −below ≤ a·s̈ + b·ṡ² + drag·ṡ ≤ above, along the last axis."""

    a: Array
    b: Array
    drag: Array
    above: Array
    below: Array


class Efforts:
    """The limits on effort: a row for each joint, and then those of the coupled motors.

    Such a motor bears the load friction of several joints, whose loads may have either sign. So it has a row for each
    choice of signs, and the largest of those is what it must give at the most.
    """

    def __init__(self, robot: Robot, effort: Array, motors: CoupledMotors) -> None:
        self._robot = robot
        self._kernels = kernels_of(robot)
        tree = self._kernels.tree
        self._rest = np.zeros(robot.nv)
        self._has_springs = reflected(tree, "stiffness").any() or any(tendon.stiffness for tendon in tree.tendons)
        self._has_damping = reflected(tree, "damping").any() or any(tendon.damping for tendon in tree.tendons)
        self._friction = reflected(tree, "friction") + reflected(tree, "stiction")
        self._tendon_friction = np.array([tendon.friction for tendon in tree.tendons])
        shares = reflected(tree, "load_friction")
        rows = [(k, factors) for k, row in enumerate(motors.forces) for factors in _load_factors(shares * (row != 0))]
        owners = [k for k, _ in rows]
        self._of_losses = motors.forces[owners]
        self._of_loads = self._of_losses * np.reshape([factors for _, factors in rows], self._of_losses.shape)
        self._load_friction = np.append(shares, np.zeros(len(rows)))
        self._names = [f'Joint "{name}"' for name in robot.model.coordinates.labels(velocities=True)]
        self._names += [f'Actuator "{motors.names[k]}"' for k in owners]
        self._limits = np.append(effort, motors.most[owners])
        self._scale = np.divide(1, self._limits, out=np.zeros(len(self._limits)), where=self._limits > 0)
        self.is_limited = bool(self._scale.any())

    def two_sided(self, q: Array, slope: Array, bend: Array, place: Callable[[int, int], str]) -> TwoSided:
        """The limits at (points, intervals) of a path, as shares. `place` has the words for one of those."""
        robot, scale = self._robot, self._scale
        g = robot.gravity_torque(q)
        a = _with_rows(robot.inverse_dynamics(q, self._rest, slope) - g, self._of_loads)
        b = _with_rows(robot.inverse_dynamics(q, slope, bend) - g, self._of_loads)
        up = down = _with_rows(g - self._springs(q), self._of_loads)
        rising = falling = np.ones(len(scale))  # What the motor must give for a unit of load.
        if self._load_friction.any():
            ways = _with_rows(slope, self._of_losses)
            rising, falling = (1 + self._load_friction * (sign * ways > 0).any(axis=0) for sign in (1, -1))
            up, down = rising * up, falling * down
        if self._friction.any() or self._tendon_friction.any():
            most, least = self._dry(q, slope)
            up, down = up + most.max(axis=0), down + least.min(axis=0)
        self._check(up, down, place)
        drag = self._damping(q, slope) * scale
        return TwoSided(a * scale, b * scale, drag, (1 - up * scale) / rising, (1 + down * scale) / falling)

    def usage(self, q: Array, v: Array, a: Array) -> Array:
        """The share of each limit that a motion uses, with its losses or without."""
        load = _with_rows(self._robot.inverse_dynamics(q, v, a) - self._springs(q), self._of_loads)
        driving = load + self._damping(q, v)
        if self._load_friction.any():
            driving += self._load_friction * np.abs(load) * np.sign(_with_rows(v, self._of_losses))
        if self._friction.any() or self._tendon_friction.any():
            driving += np.add(*self._dry(q, v))
        return np.asarray(np.maximum(np.abs(load), np.abs(driving)) * self._scale)

    def check_at_rest(self, q: Array) -> None:
        holding = _with_rows(self._robot.gravity_torque(q) - self._springs(q), self._of_loads)[None, None]
        self._check(holding, holding, lambda *_: "at waypoint 0")

    def _springs(self, q: Array) -> Array:
        return self._kernels[spring_torque](q) if self._has_springs else self._rest

    def _damping(self, q: Array, v: Array) -> Array:
        lost = self._kernels[damping_losses](q, v) if self._has_damping else np.zeros_like(v)
        return _with_rows(lost, self._of_losses)

    def _dry(self, q: Array, v: Array) -> tuple[Array, Array]:
        """The dry friction with no load: the sum of the parts that add to each row, and of those that take from it."""
        own = self._friction * np.sign(v)
        most, least = np.maximum(own, 0), np.minimum(own, 0)
        if len(self._of_losses):
            parts = own[..., None] * self._of_losses.T
            most = np.concatenate([most, np.maximum(parts, 0).sum(axis=-2)], axis=-1)
            least = np.concatenate([least, np.minimum(parts, 0).sum(axis=-2)], axis=-1)
        if self._tendon_friction.any():
            moments = self._kernels[tendon_moments](q)
            parts = _with_rows(
                self._tendon_friction[:, None] * np.sign(moments @ v[..., None]) * moments, self._of_losses
            )
            most, least = most + np.maximum(parts, 0).sum(axis=-2), least + np.minimum(parts, 0).sum(axis=-2)
        return most, least

    def _check(self, up: Array, down: Array, place: Callable[[int, int], str]) -> None:
        needed = np.maximum(up, -down)
        shares = needed * self._scale
        point, i, j = map(int, np.unravel_index(shares.argmax(), shares.shape))
        if not shares[point, i, j] < 1:
            raise RobotPhysicsError(
                f"{self._names[j]} needs an effort of {needed[point, i, j]:.4g} {place(point, i)} even "
                f"at rest, and its limit is {self._limits[j]:g}. Lighten the payload, or move the path."
            )


def _with_rows(tau: Array, rows: Array) -> Array:
    """Joint forces, followed by what `rows` make of them."""
    return np.concatenate([tau, tau @ rows.T], axis=-1) if len(rows) else tau


def _load_factors(shares: Array) -> list[tuple[float, ...]]:
    """1 ± each share, for every choice of signs."""
    return list(itertools.product(*((1 - share, 1 + share) if share else (1.0,) for share in shares)))
