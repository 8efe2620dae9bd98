"""What a parameter may be drawn from. Each is bounded, so a range that is not possible is refused before any draw."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import ArgumentError, quoted
from torsor.model.configurations import finite
from torsor.records import Record

_OPERATIONS = ("set", "scale", "add")
_TAIL = math.erfc(3 / math.sqrt(2)) / 2  # What is beyond three standard deviations, on one side.


@dataclass(frozen=True, eq=False)
class Distribution(Record, ABC):
    """What a `Randomizer` draws a parameter from. Its numbers may be arrays in the parameter's shape."""

    _: KW_ONLY
    operation: Literal["set", "scale", "add"] = "set"
    """What a draw is: the new value ("set"), a factor on the nominal one ("scale") or an amount to "add" to it."""
    shared: bool = False
    """Whether a world has one draw for all the numbers that the name stands for. If not, each has its own."""

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if not isinstance(self.operation, str) or self.operation not in _OPERATIONS:
            raise ArgumentError(f"{kind}'s operation must be one of {quoted(_OPERATIONS)}, not {self.operation!r}.")
        labels = {field.name: f"{kind}'s {field.name}" for field in fields(self) if not field.kw_only}
        given = {name: finite(real(getattr(self, name), label), label) for name, label in labels.items()}
        if len({array.shape for array in given.values()} - {()}) > 1:
            raise ArgumentError(f"{kind}'s {' and '.join(given)} must have one shape, unless one is a plain number.")
        self._store(**given)
        self._check(*given.values())

    def _check(self, first: Array, second: Array) -> None:
        if (first > second).any():
            raise ArgumentError(f"{type(self).__name__}'s low, {first}, is above its high, {second}. Swap them.")

    @abstractmethod
    def _quantile(self, share: Array) -> Any:
        """What that share of the draws is under."""


@dataclass(frozen=True, eq=False)
class Uniform(Distribution):
    """A distribution that is even from `low` to `high`."""

    low: ArrayLike
    """The least draw."""
    high: ArrayLike
    """The greatest draw."""

    def _quantile(self, share: Array) -> Any:
        return np.multiply(self.low, 1 - share) + np.multiply(self.high, share)


@dataclass(frozen=True, eq=False)
class LogUniform(Distribution):
    """A distribution that is even in the logarithm, so that halving is as likely as doubling."""

    low: ArrayLike
    """The least draw. It must be above zero."""
    high: ArrayLike
    """The greatest draw."""

    def _check(self, first: Array, second: Array) -> None:
        if (first <= 0).any():
            raise ArgumentError(f"LogUniform's low must be above zero, not {first}.")
        super()._check(first, second)

    def _quantile(self, share: Array) -> Any:
        return self.low ** (1 - share) * self.high**share


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    """A Gaussian distribution, without the tails beyond three standard deviations."""

    mean: ArrayLike
    """The mean of the draws."""
    deviation: ArrayLike
    """The standard deviation, before the tails are cut off."""

    def _check(self, first: Array, second: Array) -> None:
        if (second < 0).any():
            raise ArgumentError(f"Normal's deviation cannot be negative, but is {second}.")

    def _quantile(self, share: Array) -> Any:
        from scipy.special import ndtri

        return self.mean + self.deviation * np.clip(ndtri(_TAIL + (1 - 2 * _TAIL) * share), -3, 3)


def applied(distribution: Distribution, share: Array, nominal: Array) -> Array:
    """The new values, for numbers from 0 to 1 in the shape of the nominal ones."""
    draw: Array = distribution._quantile(share)
    if distribution.operation == "set":
        return draw
    if distribution.operation == "add":
        return nominal + draw
    return nominal * np.where(np.isinf(nominal), 1.0, draw)  # What has no limit keeps none, even at a factor of 0.
