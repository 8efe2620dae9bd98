"""Random shoves, which come by themselves while a simulation steps."""

import functools
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import positive
from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted
from torsor.model.scene import SEPARATOR, owners
from torsor.records import Record
from torsor.simulation.runner import Callback
from torsor.simulation.simulation import Simulation, runner_of


@dataclass(frozen=True, eq=False)
class Pushes(Record):
    """Random pushes for a `Randomizer`, by a name such as "dog.push". Each world has them at times of its own."""

    force: ArrayLike
    """One number or three, in newtons. Along each of the world's axes, a push is uniform within ± that."""
    _: KW_ONLY
    torque: ArrayLike = 0.0
    """One number or three, in N·m. About each of the world's axes, a push is uniform within ± that."""
    seconds: float = 0.1
    """How long each push lasts."""
    interval: float = 2.0
    """The mean time from one push to the next, in seconds."""

    def __post_init__(self) -> None:
        for name in ("force", "torque"):
            self._store(**{name: finite(fitted(getattr(self, name), f"A push's {name}", (3,)), f"A push's {name}")})
        self._store(seconds=positive(self.seconds, "seconds"), interval=positive(self.interval, "interval"))
        if self.interval < self.seconds:
            raise ArgumentError(f"Pushes that last {self.seconds:g} s cannot come every {self.interval:g} s.")


class Pusher:
    """Pushes a simulation's worlds at random.

    Time is cut into slots as long as a push. In each, a world has the same chance of one, whatever came before.
    The draws follow from a seed and the time, so a snapshot that has those repeats them.
    """

    def __init__(self, sim: Simulation, name: str, pushes: Pushes) -> None:
        site, _, field = name.rpartition(".")
        if field != "push":
            raise ArgumentError(f'Pushes go by a name such as "dog.push" or "dog::base.push", not "{name}".')
        thing = next((owner for owner in (site, *owners(site)) if owner in sim), site)
        self._runner = runner_of(sim)
        self._handle = sim[thing]
        self._name = name
        self._pushes = pushes
        self._frame = None if site == thing else site.removeprefix(thing + SEPARATOR)
        self._handle.push(np.zeros(6), pushes.seconds, frame=self._frame, worlds=[])  # Raises if none can be given.

    def start(self, rng: np.random.Generator, *, is_anew: bool) -> None:
        """Starts the pushes. They take a new seed if they have none, or if they start anew."""
        dt = self._runner.states.layout.dt
        period = max(round(self._pushes.seconds / dt), 1)
        if is_anew or self._name not in self._runner.seeds:
            self._runner.seeds[self._name] = int(rng.integers(2**53))
        self._runner.callbacks[Pusher, self._name] = Callback(functools.partial(self._push, period * dt), period)

    def _push(self, slot: float) -> None:
        rng = np.random.default_rng([self._runner.seeds[self._name], self._runner.steps])
        pushes = self._pushes
        count = self._runner.states.count
        if (struck := rng.random(count) < slot / pushes.interval).any():
            wrenches = rng.uniform(-1, 1, (count, 6) if self._runner.is_batch else 6) * np.append(
                pushes.torque, pushes.force
            )
            self._handle.push(wrenches, pushes.seconds, frame=self._frame, worlds=struck)
