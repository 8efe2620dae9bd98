"""What goes wrong between a plant and its controller, on purpose and the same way each time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from torsor.arguments import Array, whole_number
from torsor.errors import ArgumentError, unknown_name
from torsor.model.parts import not_negative
from torsor.realtime.interface import Columns


@dataclass(frozen=True, kw_only=True)
class Faults:
    """What goes wrong between a plant and its controller, on purpose and the same way each time.

    A reading is named as "q_elbow" or "imu.wx", or a group of them as "q", "v", "tau" or "imu".
    """

    delay: float = 0.0
    """How late commands act, in seconds."""
    loss: float = 0.0
    """The probability that a state is lost, and also that an answer is."""
    noise: Mapping[str, float] = field(default_factory=dict)
    """The standard deviation of the Gaussian noise on readings, by their names."""
    stuck: Mapping[str, float] = field(default_factory=dict)
    """The time in seconds from which readings keep their value, by their names."""
    seed: int = 0
    """The seed of the losses and the noise."""

    def __post_init__(self) -> None:
        for name in ("delay", "loss"):
            object.__setattr__(self, name, not_negative(getattr(self, name), name))
        if self.loss >= 1:
            raise ArgumentError(f"loss is a probability, and must be under 1, not {self.loss:g}.")
        for name in ("noise", "stuck"):
            if not isinstance(given := getattr(self, name), Mapping):
                raise ArgumentError(f'{name} must map readings to numbers, as {{"q_elbow": 0.01}}.')
            object.__setattr__(
                self, name, {key: not_negative(value, f'{name}["{key}"]') for key, value in given.items()}
            )
        whole_number(self.seed, "seed", 0, 2**128)


class Injector:
    """Every cycle draws the same count of numbers, so its faults follow from the seed and never from the timing."""

    def __init__(self, faults: Faults, columns: Columns) -> None:
        self._losses, self._noises = map(np.random.default_rng, np.random.SeedSequence(faults.seed).spawn(2))
        self._loss = faults.loss
        self._deviations = _spread(faults.noise, columns, 0.0)
        self._noisy = np.flatnonzero(self._deviations)
        self._sticks_at = _spread(faults.stuck, columns, np.inf)
        self._has_stuck = bool(faults.stuck)
        self._is_stuck = np.zeros(len(columns.readings), bool)
        self._before = np.zeros(len(columns.readings))

    def losses(self) -> list[bool]:
        """Whether this cycle's state is lost, and whether its answer is."""
        return [x < self._loss for x in self._losses.random(2).tolist()] if self._loss else [False, False]

    def distort(self, t: float, readings: Array) -> None:
        if len(self._noisy):
            readings[self._noisy] += self._deviations[self._noisy] * self._noises.standard_normal(len(self._noisy))
        if self._has_stuck:
            np.copyto(readings, self._before, where=self._is_stuck)
            self._before[:], self._is_stuck = readings, self._sticks_at <= t * (1 + 1e-12)


def _spread(given: Mapping[str, float], columns: Columns, default: float) -> Array:
    """A number for each reading. A later name overrides an earlier one."""
    places: dict[str, int | slice] = {name: k for k, name in enumerate(columns.readings)}
    places |= columns.sensors | {"q": columns.q, "v": columns.v, "tau": columns.tau}
    numbers = np.full(len(columns.readings), default)
    for name, number in given.items():
        if name not in places:
            raise unknown_name("reading", name, places)
        numbers[places[name]] = number
    return numbers
