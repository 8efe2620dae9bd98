"""Cuts logs into the stretches that a simulation is to follow, each from its own start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.identification.trials import Trial, spread_over

FEWEST_ROWS = 3  # Two give a start, and the third says something of the parameters.
_SHORTEST = 0.75  # Of the horizon, or of a log that is shorter than that.
_MOST_ROWS = 128  # That are compared in a stretch.


class Stretch(NamedTuple):
    """A part of a log that begins at `row`. It is compared with a simulation at `times` from then."""

    trial: Trial
    row: int
    times: Array
    logged: Array  # (times, nq).

    def head(self, count: int) -> "Stretch":
        return self._replace(times=self.times[:count], logged=self.logged[:count])


def cut(trials: Sequence[Trial], horizon: float, overlap: int) -> list[Stretch]:
    """Stretches that last for `horizon`, or until the log ends or has a gap. Up to `overlap` of them share a row.

    None is much shorter than the others, since what best predicts a short time may differ.
    """
    stretches = []
    for trial in trials:
        for piece in trial.pieces():
            t = trial.t[piece]
            if len(t) < FEWEST_ROWS:
                continue
            longest = min(horizon, t[-1] - t[0])
            last = t[-1] - _SHORTEST * longest
            count = round(min((last - t[0]) / longest * overlap, 2 * len(t))) + 1
            for first in np.unique(np.searchsorted(t, np.linspace(t[0], last, count))):
                stop = np.searchsorted(t, t[first] + horizon + 1e-9, "right")
                if len(rows := spread_over(piece[first:stop], _MOST_ROWS)) >= FEWEST_ROWS:
                    stretches.append(Stretch(trial, rows[0], trial.t[rows] - t[first], trial.q[rows]))
    if not stretches:
        raise ArgumentError(f"No log has {FEWEST_ROWS} rows within {horizon:g} s. Give a longer horizon.")
    return stretches


def no_stretch(seconds: float) -> ArgumentError:
    return ArgumentError(f"A log has no stretch of {seconds:g} s without a gap. Shorten the horizon.")
