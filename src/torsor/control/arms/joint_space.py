"""Laws that speak of joints alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, Shape, positive
from torsor.control.arms.law import Law
from torsor.control.arms.reference import Controller, Motion, as_controller, is_compilable, motion_of, timed
from torsor.dynamics.energy import spring_torque
from torsor.planning.timing.trajectories import Trajectory
from torsor.robot import Robot
from torsor.robot.robot import Names

KP = 400.0  # In 1/s²: an error dies away in about a quarter of a second.


class GravityCompensation(Law):
    """Bears the arm's weight and its springs, so that it stays where it is put: τ = g(q) − damping·v.

    `damping` is in N·m·s/rad or N·s/m.
    """

    def __init__(self, robot: Robot, *, damping: Any = 0.0, joints: Names | None = None) -> None:
        super().__init__(robot, joints)
        self._damping = self._joint_gains(damping, "damping", 0.0)

    def torque(self, q: ArrayLike, v: ArrayLike) -> Array:
        """(nv,): the motors' torques in N·m or N, within the effort limits."""
        torque: Array = self._kernel(q, v)
        return torque

    def as_controller(self) -> Controller:
        """A compiled f(t, q, v, state), for a simulated robot's `controller`."""
        return as_controller(lambda _, q, v: self.torque(q, v))

    def _shapes(self) -> dict[str, Shape]:
        return {"q": (self._robot.nq,), "v": (self._robot.nv,)}

    def _torque(self, q: Array, v: Array) -> Array:
        return self._command(q, self._robot.gravity_torque(q), -spring_torque(self._tree, q) - self._damping * v)


class ComputedTorque(Law):
    """Gives the joints the acceleration `acceleration + kp·(target − q) + kd·(velocity − v)`, by inverse dynamics.

    The gains are in 1/s² and 1/s, so they suit any arm. `kd` is 2·√kp unless it is given. With the `period` for
    which each torque is held, the dynamics are taken half way through that, and the hold then causes no lag.
    """

    def __init__(
        self, robot: Robot, *, kp: Any = KP, kd: Any = None, period: float | None = None, joints: Names | None = None
    ) -> None:
        super().__init__(robot, joints)
        self._lead = 0.0 if period is None else positive(period, "period") / 2
        self._kp = self._joint_gains(kp, "kp", KP)
        self._kd = self._joint_gains(kd, "kd", 2 * np.sqrt(self._kp))

    def torque(
        self,
        q: ArrayLike,
        v: ArrayLike,
        target: Any,
        velocity: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
    ) -> Array:
        """(nv,): the motors' torques in N·m or N, within the effort limits.

        `target` is a `q`. It is at rest unless its `velocity` and `acceleration`, each (nv,), are given.
        """
        velocity = self._still if velocity is None else velocity
        acceleration = self._still if acceleration is None else acceleration
        target = self._positions(target, "target") if isinstance(target, Mapping) else target
        torque: Array = self._kernel(q, v, target, velocity, acceleration)
        return torque

    def as_controller(self, target: Any) -> Controller:
        """A controller f(t, q, v, state), for a simulated robot's `controller`.

        `target` is a `q`, a function of the time that gives one, or a `Trajectory`. It is compiled but for a long one.
        """
        shape = (self._robot.nq,)
        if isinstance(target, Trajectory):
            motion: Motion = target.sample
        else:
            path = target if callable(target) else timed(self._positions(target, "target"), "target", shape)
            motion = motion_of(path, shape, self._robot.difference)

        def torque(t: Any, q: Any, v: Any) -> Array:
            now = motion(t)
            return self.torque(q, v, now[0], now[1], (motion(t + self._lead) if self._lead else now)[2])

        return as_controller(torque, compiled=is_compilable(target))

    def _shapes(self) -> dict[str, Shape]:
        position, rate = (self._robot.nq,), (self._robot.nv,)
        return {"q": position, "v": rate, "target": position, "velocity": rate, "acceleration": rate}

    def _torque(self, q: Array, v: Array, target: Array, velocity: Array, acceleration: Array) -> Array:
        feedback = self._kp * self._robot.difference(q, target) + self._kd * (velocity - v)
        a = (acceleration + feedback) * self._in_group
        urge = feedback / np.maximum(self._kd, 1.0)
        if self._lead:
            q = self._robot.integrate(q, self._lead * v)
            v = v + self._lead * a
        motion = self._robot.inverse_dynamics(q, v, a)
        return self._command(q, motion, self._resistance(q, v, motion, urge))
