"""Model predictive control: a few iterations of iLQR at each step, from where the last left off."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, whole_number
from torsor.errors import ArgumentError
from torsor.planning.optimal.ilqr import ILQR
from torsor.planning.optimal.iterations import Descent
from torsor.planning.optimal.optimum import Optimum
from torsor.planning.optimal.robot_stages import RobotStages
from torsor.planning.optimal.simulated_stages import SimulatedStages
from torsor.simulation.simulation import Simulation

_FIRST_ITERATIONS, _TOLERANCE, _SLACK = 200, 1e-6, 1e-3
_STIFFENING, _MOST_STIFFENING = 2.0, 100.0  # Of the constraints' penalty at each plan while they are unmet, and in all.
_WORSE = 3.0  # A warm start is doubted when its cost has risen by this many times the old one.
_SHARE = 1e-2  # The barrier, which stays, over a step's mean cost.


class _Memory(NamedTuple):
    plan: Optimum
    disturbance: Array
    t: float  # The rest is of the last call.
    q: Array
    v: Array
    torque: Array


class MPC:
    """A controller, `mpc(t, q, v, state) -> (torque, state)`, whose first state is `None`.

    It plans anew once in each of the optimiser's steps, and called between those it gives the plan's feedback. The
    first plan is solved in full, from `guess`. With `adaptation`, a time constant in seconds, it estimates the torques
    that the model lacks, as of a wrong payload, and plans with them. `parameters` may be changed at any time.

    If the optimiser is of a world, q and v are those of all that moves, and it gives its command. See `step`.
    """

    __slots__ = ("_adaptation", "_guess", "_iterations", "_memory", "_optimizer", "parameters")

    def __init__(
        self,
        optimizer: ILQR,
        *,
        iterations: int = 3,
        adaptation: float | None = None,
        guess: object = None,
        parameters: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if not isinstance(optimizer, ILQR):
            raise ArgumentError(f"MPC takes an ILQR, not a {type(optimizer).__name__}.")
        self._optimizer = optimizer
        self._iterations = whole_number(iterations, "iterations", 1)
        self._guess = guess
        self._adaptation = None if adaptation is None else positive(adaptation, "adaptation")
        if adaptation is not None and not isinstance(optimizer._stages, RobotStages):
            raise ArgumentError(
                "adaptation is for a robot that touches nothing, since it takes any force for an error."
            )
        self._memory: _Memory | None = None
        optimizer._rows(parameters)
        self.parameters = dict(parameters or {})

    def __call__(self, t: ArrayLike, q: ArrayLike, v: ArrayLike, state: _Memory | None = None) -> tuple[Array, _Memory]:
        """The torque, (nv,), and the next state, which has the present `.plan` and the estimated `.disturbance`."""
        stages = self._optimizer._stages
        if np.ndim(q) > 1:
            raise ArgumentError("MPC drives one robot, not a batch. Call it for each world, with a state for each.")
        if not isinstance(state, _Memory | None):
            raise ArgumentError("MPC's state is None at first, and then what its last call gave.")
        now = float(fixed(t, "t", ()))
        q, v = fixed(q, "q", (stages.space.nq,)), fixed(v, "v", (stages.space.nv,))
        if state is None or now < state.t:
            disturbance = np.zeros_like(stages.controls.rest)
            plan = self._planned(now, q, v, disturbance, self._guess, _FIRST_ITERATIONS)
        else:
            disturbance = self._estimate(state, now, q, v)
            plan = state.plan
            if now - plan.t[0] > stages.dt * (1 - 1e-6):
                plan = self._planned(now, q, v, disturbance, plan, self._iterations)
        torque = plan.torque(now, q, v)
        return torque, _Memory(plan, disturbance, now, q.copy(), v.copy(), torque.copy())

    def step(self, sim: Simulation) -> Array:
        """The command's row for a simulation as it is now, from an optimiser of a world. It keeps its own state."""
        stages = self._optimizer._stages
        if not isinstance(stages, SimulatedStages) or not isinstance(sim, Simulation):
            raise ArgumentError(
                "step takes a Simulation, and is for an ILQR of a world. A robot's MPC is a controller."
            )
        states = stages.command_space.read(sim)
        x = stages.start(*({name: state[part] for name, state in states.items()} for part in range(2)))
        command, self._memory = self(sim.time, x[: stages.space.nq], x[stages.space.nq :], self._memory)
        return command

    def _planned(self, t: float, q: Array, v: Array, disturbance: Array, guess: object, iterations: int) -> Optimum:
        def begin(guess: object) -> Descent:
            return self._optimizer._begin(q, v, t, guess, self.parameters, disturbance)

        descent = begin(guess)
        if isinstance(guess, Optimum) and not descent.now.cost < guess.cost + _WORSE * abs(guess.cost):
            # After a hard push, the old plan's feedback can be worse than holding still.
            descent = min(descent, begin(None), key=lambda start: start.now.cost)
            if descent.now.cost == np.inf and guess.t[0] < t < guess.t[-1]:
                return guess
        descent.smoothing = self._optimizer._smoothing
        plan = self._optimizer._result(descent, t, descent.run(iterations, _TOLERANCE, _SLACK))

        # So few iterations seldom reach an update of the multipliers, and so each plan hands one on.
        penalty = soft = descent.soft_penalty
        if isinstance(guess, Optimum):
            change = _STIFFENING if plan.violation > _SLACK else _STIFFENING**-0.2
            penalty = min(max(descent.multipliers.penalty * change, soft), _MOST_STIFFENING * soft)
        return dataclasses.replace(plan, _multipliers=descent.updated(penalty, _SHARE))

    def _estimate(self, last: _Memory, t: float, q: Array, v: Array) -> Array:
        """What the motion since the last call needed beyond the torque that was given, through a low-pass filter."""
        if self._adaptation is None or t == last.t:
            return last.disturbance
        stages = self._optimizer._stages
        assert isinstance(stages, RobotStages)
        h = t - last.t
        robot = stages.robot
        middle = robot.integrate(last.q, robot.difference(last.q, q) / 2), (last.v + v) / 2
        passive = stages.stepper.passive_torque(*middle, last.torque + last.disturbance)
        needed = robot.inverse_dynamics(*middle, (v - last.v) / h) - passive
        estimate: Array = last.disturbance - np.expm1(-h / self._adaptation) * (needed - last.torque - last.disturbance)
        return estimate
