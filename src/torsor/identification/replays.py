"""Simulates a stretch of a log from many starts, or under many sets of parameters, with a world for each."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.identification.contact_materials import contact_impulses
from torsor.identification.stretches import Stretch
from torsor.simulation.simulation import Simulation
from torsor.simulation.snapshots import Snapshot
from torsor.simulation.world import World

Prepare = Callable[[Simulation], Any]
Values = Mapping[str, Any]  # Each parameter has a value for each world, or one for all. It is never changed.


class Replay:
    """Keeps a simulation of the world for each size of batch that it is asked for."""

    def __init__(self, world: World, dt: float, prepare: Prepare | None) -> None:
        self.dt = dt
        self._world = world
        self._prepare = prepare
        self._batches: dict[int, tuple[Simulation, Snapshot]] = {}
        self._latest: dict[int, tuple[Values, Snapshot]] = {}

    def errors(self, stretch: Stretch, q: Array, v: Array, values: Values) -> Array:
        """(worlds, times, nv): the way from the log to a simulation from each row of q and v, or inf if it diverges."""
        sim = self._started(stretch, q, v, values)
        steps = np.round(stretch.times / self.dt).astype(int)
        last = max(int(steps[-1]), 1)
        every = max(int(np.gcd.reduce(steps)), 1)
        commands = self._commands(stretch, 0, last)
        run = sim.rollout(commands, every=every) if commands else sim.rollout(steps=last, every=every)
        tracked = stretch.trial.tracked
        errors = np.full((len(q), len(steps), v.shape[1]), np.inf)
        if (is_good := ~sim.failed).any():
            at = np.ix_(is_good, steps // every)
            reached = np.concatenate([run[name].q[at] for name in tracked.robots], axis=-1)
            rates = np.concatenate([run[name].v[at] for name in tracked.robots], axis=-1)
            early = stretch.times - steps * self.dt  # A row need not fall on a step.
            errors[is_good] = tracked.difference(stretch.logged, tracked.integrate(reached, early[:, None] * rates))
        return errors

    def impulses(self, stretch: Stretch, q: Array, v: Array, values: Values) -> Iterator[tuple[tuple[int, int], float]]:
        """The colliders and the impulse of each contact, at each step of a simulation from one q and v."""
        sim = self._started(stretch, q[None], v[None], values)
        last = round(stretch.times[-1] / self.dt)
        commands = [(key.rpartition("."), rows) for key, rows in self._commands(stretch, 0, last).items()]
        for step in range(last):
            for (name, _, field), rows in commands:
                setattr(sim[name], field, rows[step])
            sim.step()
            yield from contact_impulses(sim)

    def simulation(self, worlds: int, values: Values) -> Simulation:
        """The batch of that size, as it was prepared but for these values."""
        if worlds not in self._batches:
            sim = Simulation(self._world, dt=self.dt, worlds=worlds)
            if self._prepare is not None:
                self._prepare(sim)
            self._batches[worlds] = sim, sim.snapshot()
        sim, fresh = self._batches[worlds]
        if worlds in self._latest and self._latest[worlds][0] is values:  # Every stretch is run under the same.
            sim.restore(self._latest[worlds][1])
        else:
            sim.restore(fresh)
            sim.set(values)
            self._latest[worlds] = values, sim.snapshot()
        return sim

    def _started(self, stretch: Stretch, q: Array, v: Array, values: Values) -> Simulation:
        sim = self.simulation(len(q), values)
        tracked = stretch.trial.tracked

        def place() -> None:
            for name, (i, j) in tracked.places.items():
                sim[name].q = q[:, i]
                sim[name].v = v[:, j]

        place()
        commanded = {key.rpartition(".")[0] for key in stretch.trial.controls}
        if lead := round(max((sim.get(f"{name}.delay").max() for name in commanded), default=0) / self.dt):
            sim.rollout(self._commands(stretch, -lead, 0), every=lead)  # Those that were on their way at the start.
            place()
        return sim

    def _commands(self, stretch: Stretch, first: int, last: int) -> dict[str, Array]:
        """A row of each command for each of these steps, which count from the stretch's start."""
        t = stretch.trial.t
        held = np.maximum(np.searchsorted(t, t[stretch.row] + (np.arange(first, last) + 0.5) * self.dt) - 1, 0)
        return {key: rows[held] for key, rows in stretch.trial.controls.items()}
