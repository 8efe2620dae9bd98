"""How a run kept time, and what became of its packets."""

import math
from dataclasses import dataclass

import numpy as np

_SHORTEST, _RATIO, _BINS = 1e-7, 1.01, 2500  # From 0.1 µs to over an hour.
_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p99.9": 0.999}


@dataclass(frozen=True)
class Statistics:
    """How a plant's run kept time, and what became of its packets. Times are in seconds."""

    reason: str
    """Why the run ended: "finished", "stopped" by the controller, "interrupted" or "failed"."""
    cycles: int
    """How many periods were run."""
    overruns: int
    """How many states left a whole period or more after their deadline."""
    missed: int
    """How many states were not answered before the plant stepped on."""
    latency: dict[str, float]
    """The time from sending a state to reading its answer.

    It maps "p50", "p90", "p99" and "p99.9", which are good to 1%, and "max". It is empty if nothing was answered.
    """
    lateness: dict[str, float]
    """The time from a deadline to sending its state, with the keys of `latency`. It includes the step."""
    trips: tuple[float, ...]
    """The simulation's times at which the watchdog tripped."""
    connections: int
    """How often a controller took control."""
    dropped: dict[str, int]
    """The counts of bad packets, by what was wrong with them."""
    lost_states: int
    """How many states the faults took."""
    lost_commands: int
    """How many answers the faults took."""


class Histogram:
    """Durations to 1%, in memory that does not grow with the run."""

    def __init__(self) -> None:
        self._counts = [0] * _BINS
        self._longest = 0.0

    def add(self, seconds: float) -> None:
        self._counts[min(int(math.log(max(seconds / _SHORTEST, 1.0), _RATIO)), _BINS - 1)] += 1
        self._longest = max(self._longest, seconds)

    def percentiles(self) -> dict[str, float]:
        totals = np.cumsum(self._counts)
        if not totals[-1]:
            return {}
        bins = {name: int(np.searchsorted(totals, share * totals[-1])) for name, share in _PERCENTILES.items()}
        tops = {name: min(_SHORTEST * _RATIO ** (k + 1), self._longest) for name, k in bins.items()}
        return tops | {"max": self._longest}
