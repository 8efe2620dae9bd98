"""How a run kept time, and what became of its packets."""

import math
from dataclasses import dataclass

import numpy as np

_SHORTEST, _RATIO, _BINS = 1e-7, 1.01, 2500  # From 0.1 µs to over an hour.
_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p99.9": 0.999}


@dataclass(frozen=True)
class Statistics:
    """How a plant's run went. Times are in seconds.

    reason: "finished", "stopped" by the controller, "interrupted" or "failed".
    cycles: the periods that were run.
    overruns: the states that left a whole period or more after their deadline.
    missed: the states that were not answered before the plant stepped on.
    latency: from sending a state to reading its answer. It maps "p50", "p90", "p99" and "p99.9", which are good to 1%,
        and "max", or is empty.
    lateness: likewise, from a deadline to sending its state. It includes the step.
    trips: the times at which the watchdog tripped.
    connections: how often a controller took control.
    dropped: the counts of bad packets, by kind.
    lost_states, lost_commands: those that the faults took.
    """

    reason: str  # Why the run ended: "finished", "stopped" by the controller, "interrupted" or "failed".
    cycles: int
    overruns: int  # States that left a whole period or more after their deadline.
    missed: int  # States that were sent, and not answered before the plant stepped on.
    latency: dict[str, float]  # From sending a state to reading its answer.
    lateness: dict[str, float]  # From a deadline to sending its state.
    trips: tuple[float, ...]  # The simulation's times at which the watchdog tripped.
    connections: int
    dropped: dict[str, int]  # Packets, by what was wrong with them.
    lost_states: int  # To the faults.
    lost_commands: int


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
