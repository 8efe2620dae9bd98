"""The steps of a robot that touches nothing. Each is traced, with its costs, and the controls are its torques."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler.runtime.batches import run_in_order
from torsor.compiler.runtime.routine import Routine
from torsor.compiler.trace.autodiff import jacobians
from torsor.model.configurations import checked_positions, finite, per_joint, start_pose
from torsor.planning.optimal.discretization import Stepper
from torsor.planning.optimal.stages import Controls, Objective, Policy, Stages, Values
from torsor.planning.timing.bounds import Bounds
from torsor.planning.timing.coupled_motors import CoupledMotors
from torsor.robot import Robot

_FASTEST = 20.0  # In rad/s: the frequency of the feedback that follows a trajectory, where the step allows it.


class RobotStages(Stages):
    """The stages of a robot. Their constraints begin with the robot's limits."""

    def __init__(
        self,
        robot: Robot,
        stepper: Stepper,
        dt: float,
        objective: Objective,
        bounds: Bounds,
        motors: CoupledMotors,
        shapes: Mapping[str, Shape],
    ) -> None:
        self.robot = robot
        self.stepper = stepper
        self._bounds = bounds
        self._motors = motors
        driven = np.flatnonzero(bounds.effort > 0)
        most = bounds.effort[driven]
        super().__init__(robot, dt, objective, Controls(np.zeros(robot.nv), driven, -most, most), shapes)
        x, given, rows, m = self._of_a_step.values()
        policy = [x, m, m, (*m, 2 * robot.nv), ()]
        self._routine = Routine(self._advance, [x, given, rows, *policy], None, np.float64, wide=False)

    def roll(
        self, x0: Array, given: Array, penalties: Array, policy: Policy, k: Array, alpha: float
    ) -> tuple[Array, Array, Array, Array] | None:
        """Rolls out in one call, in which each step reads the state that the last one wrote."""
        steps = len(policy.u)
        x = np.empty((steps + 1, len(x0)))
        u = np.empty(policy.u.shape)
        costs = np.empty((steps, 2))
        x[0], running = x0, np.empty((steps, 2, len(self.labels[0])))
        known = given, penalties, policy.x, policy.u, k, policy.K, np.full(steps, alpha)
        if status := run_in_order(self._routine, steps, [x, *known], [x[1:], u, costs, running]):
            if not alpha:
                raise self._routine.error(status, 0, ())
            return None
        return x, u, costs, running

    def expand(
        self, x: Array, given: Array, penalties: Array, u: Array, smoothing: float = 0.0
    ) -> tuple[Array, Array, Array]:
        F, g, H = self._expanded(x, given, penalties, u)
        return F, g, H

    def holding(self, q: Array, u: Array) -> Policy:
        return holding_torques(self.robot, self.controls.driven, self.dt, q)

    def start(self, q: Any, v: Any) -> Array:
        model = self.robot.model
        q0 = checked_positions(model, q, "q", start_pose(model))
        return np.append(q0, finite(per_joint(model, 0.0 if v is None else v, "v", np.zeros(self.robot.nv)), "v"))

    def _advance(
        self, x: Array, given: Array, penalties: Array, aim: Array, u: Array, k: Array, K: Array, alpha: Array
    ) -> tuple[Array, ...]:
        named = self._named(x, given)
        u = self._feedback(x, aim, u, k, K, alpha)
        tau = self.command(u)
        q, v, a = self.stepper.step(named["q"], named["v"], tau + self.disturbance(given))
        return np.concatenate([q, v]), u, *self._step_results(named | {"a": a, "tau": tau}, penalties)

    def _expand(self, x: Array, given: Array, penalties: Array, u: Array) -> tuple[Array, ...]:
        named = self._named(x, given)
        n = 2 * self.robot.nv
        step = self.stepper.near(named["q"], named["v"], self.command(u) + self.disturbance(given))

        def at(z: Array) -> tuple[Array, Values]:
            moved = self._moved(x, given, z) | self._of_step(u + z[n:])
            change, a = step(moved["q"], moved["v"], moved["tau"] + self.disturbance(given))
            return change, self._values(moved | {"a": a}, is_end=False)

        zero = np.zeros_like(x, shape=n + len(u))
        (F,) = jacobians(lambda z: at(z)[:1], zero, "forward")
        return F, *self._step_model(lambda z: at(z)[1], zero, penalties)

    def _of_step(self, u: Array) -> dict[str, Array]:
        return {"tau": self.command(u)}

    def _state_rows(self, named: dict[str, Array]) -> list[tuple[str, Array]]:
        return [
            *self._within("position", named["q"], *self.robot.limits[:2]),
            *self._within("velocity", named["v"], -self._bounds.velocity, self._bounds.velocity),
            *super()._state_rows(named),
        ]

    def _step_rows(self, named: dict[str, Array]) -> list[tuple[str, Array]]:
        most = self._bounds.acceleration
        forces = [
            (f'the effort limit of "{name}"', limit - sign * (row @ named["tau"]))
            for name, row, limit in zip(*self._motors, strict=True)
            for sign in (-1, 1)
        ]
        return self._within("acceleration", named["a"], -most, most) + forces + super()._step_rows(named)

    def _within(self, limit: str, x: Array, lower: Array, upper: Array) -> list[tuple[str, Array]]:
        names = self.robot.model.coordinates.labels(velocities=limit != "position")
        return [
            (f'the {limit} limit of "{names[j]}"', sign * (bound[j] - x[j]))
            for bound, sign in ((lower, -1), (upper, 1))
            for j in np.flatnonzero(np.isfinite(bound))
        ]


def following(robot: Robot, driven: Array, dt: float, q: Array, v: Array, a: Array) -> Policy:
    """The policy that follows a motion, by inverse dynamics, and critically damped feedback on the actuated joints."""
    rate = min(_FASTEST, 0.2 / dt)
    tau = robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, v, a=a)
    inertia = np.linalg.inv(robot.inverse_mass_matrix(q)[..., driven[:, None], driven])
    K = np.zeros((*inertia.shape[:-1], 2 * robot.nv))
    K[..., driven], K[..., robot.nv + driven] = -(rate**2) * inertia, -2 * rate * inertia
    return Policy(np.concatenate([q, v], axis=-1), tau.take(driven, axis=-1), K)


def holding_torques(robot: Robot, driven: Array, dt: float, q: Array) -> Policy:
    """The policy that holds a pose, for one step."""
    rest = np.zeros(robot.nv)
    return Policy(*(part[None] for part in following(robot, driven, dt, q, rest, rest)))
