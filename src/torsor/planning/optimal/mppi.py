"""Model predictive path integral control (Williams and others 2017): it needs no derivatives, so contact is welcome."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, positive, real, whole_number
from torsor.errors import ArgumentError, SimulationError
from torsor.limits import MAX_HORIZON_NUMBERS
from torsor.model.configurations import PerJoint, finite, fitted
from torsor.optimization.blas_threads import one_blas_thread
from torsor.planning.optimal.command_space import CommandSpace
from torsor.records import read_only
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.step_counts import whole_steps


class MPPI:
    """Tries a noisy copy of its plan in each world of `model`, and moves the plan to the mean of those that did well.

    The plan is `steps` rows of one `command`, such as "arm.target", each held for `period` seconds. `cost` takes the
    batch's `Recording` and gives a number for each world. `noise` is the standard deviation at each of `knots` times,
    between which it is linear. A world weighs 1/e of the best when its cost is `temperature` of the way to the median.

    The recording has a row for the start and one after each period. Joints that are not actuated get no noise, and
    `model` is left as it was found.
    """

    __slots__ = (
        *("_bounds", "_command", "_cost", "_hold", "_model", "_noise", "_plan", "_predicted", "_rng"),
        *("_space", "_spread", "_temperature"),
    )

    def __init__(
        self,
        model: Simulation,
        command: str,
        cost: Callable[[Recording], ArrayLike],
        *,
        steps: int,
        period: float,
        noise: PerJoint,
        lower: PerJoint = -np.inf,
        upper: PerJoint = np.inf,
        knots: int = 4,
        temperature: float = 0.1,
        seed: int = 0,
    ) -> None:
        if not isinstance(model, Simulation) or np.size(model.time) < 2:
            raise ArgumentError("The model is a Simulation with a world for each sample: Simulation(world, worlds=64).")
        self._space = space = CommandSpace(model, command)
        if not callable(cost):
            raise ArgumentError("cost is a function that takes a Recording, and gives a number for each of its worlds.")
        self._model = model
        self._command = command
        self._cost = cost
        self._hold = whole_steps(period, model.dt, "period")
        self._temperature = positive(temperature, "temperature")
        self._rng = np.random.default_rng(whole_number(seed, "seed", 0))
        self._predicted = np.nan

        steps = whole_number(steps, "steps", 1, MAX_HORIZON_NUMBERS // max(space.present.size * len(model.time), 1))
        knots = min(whole_number(knots, "knots", 1), steps)
        self._noise = finite(space.setting(noise, "noise", 0.0), "noise") * space.is_free
        if (self._noise < 0).any() or not self._noise.any():
            raise ArgumentError(f"noise must be above zero for something that {command} drives, and nowhere below.")
        self._bounds = space.bounds(lower, upper, (-np.inf, np.inf))
        self._plan = np.clip(np.tile(space.present, (steps, 1)), *self._bounds)
        places = np.linspace(0, knots - 1, steps)
        self._spread = knots, np.floor(places).astype(int), np.ceil(places).astype(int), places[:, None] % 1

    @property
    def plan(self) -> Array:
        """(steps, width): the rows that it means to give next. Assign it to start from a guess."""
        return read_only(self._plan)

    @plan.setter
    def plan(self, rows: ArrayLike) -> None:
        self._plan = np.clip(finite(fitted(rows, "plan", self._plan.shape), "plan"), *self._bounds)

    @property
    def cost(self) -> float:
        """The least cost among the samples of the last step, or NaN before the first."""
        return float(self._predicted)

    @one_blas_thread
    def step(self, state: Simulation | Mapping[str, tuple[ArrayLike, ArrayLike]], *, iterations: int = 1) -> Array:
        """(width,): the command for the next period, from a lone simulation's state or from `{name: (q, v)}`.

        The plan then moves on by a row. What `state` leaves out is as the model has it.
        """
        model = self._model
        count = whole_number(iterations, "iterations", 1)
        if isinstance(state, Simulation):
            state = self._space.read(state)
        if not isinstance(state, Mapping) or not all(
            isinstance(x, tuple | list) and len(x) == 2 for x in state.values()
        ):
            raise ArgumentError("The state is a Simulation, or maps the names of robots and bodies to their (q, v).")
        untouched = model.snapshot()
        for _ in range(count):
            try:
                for name, (q, v) in state.items():
                    model[name].q, model[name].v = q, v
                self._improve()
            finally:
                model.restore(untouched)
        first: Array = self._plan[0]
        self._plan = np.concatenate([self._plan[1:], self._plan[-1:]])
        return first

    def _improve(self) -> None:
        model = self._model
        knots, before, after, share = self._spread
        drawn = self._rng.normal(size=(len(model.time), knots, len(self._noise))) * self._noise
        drawn[0] = 0  # The plan itself is a sample.
        samples = np.clip(self._plan + (1 - share) * drawn[:, before] + share * drawn[:, after], *self._bounds)
        costs = real(self._cost(model.rollout({self._command: samples}, hold=self._hold)), "The cost")
        if costs.shape != (len(samples),):
            raise ArgumentError(f"The cost must have shape ({len(samples)},), one for each world, not {costs.shape}.")
        is_sound = np.isfinite(costs) & ~model.failed
        if not is_sound.any():
            reason = next(iter(model.failures.values()), "Its cost was NaN or infinite.")
            raise SimulationError(f"No sample came to a finite cost, and the plan is unchanged. Of the first: {reason}")
        samples, costs = samples[is_sound], costs[is_sound]
        extra = costs - costs.min()
        scale = self._temperature * (np.median(extra) or extra.max() or 1.0)
        weights = np.exp(-np.minimum(extra / scale, 700))
        self._plan = np.clip(self._plan + np.tensordot(weights / weights.sum(), samples - self._plan, 1), *self._bounds)
        self._predicted = costs.min()
