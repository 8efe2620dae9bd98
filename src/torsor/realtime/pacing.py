"""Absolute deadlines: a late cycle moves none of those that follow."""

import time

from torsor.realtime.statistics import Histogram


class Pacer:
    def __init__(self, period: float) -> None:
        self._period = period
        self.overruns = 0
        self.lateness = Histogram()
        self.restart()

    def restart(self) -> None:
        self._start = self._last = time.perf_counter()
        self._cycles = 0

    @property
    def deadline(self) -> float:
        return self._start + (self._cycles + 1) * self._period

    def tick(self) -> float:
        """Ends a cycle. Gives the time that the controller had in it: less than a period when catching up."""
        now = time.perf_counter()
        late, elapsed = now - self.deadline, now - self._last
        self._last = now
        self._cycles += 1
        self.lateness.add(late)
        if late < self._period:
            return self._period
        self.overruns += 1
        return min(elapsed, self._period)
