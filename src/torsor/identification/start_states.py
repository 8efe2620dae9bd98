"""Fits the state from which a stretch begins, through the simulator, to the positions of its first rows.

Those rows are its *window*, which grows for as long as the simulation follows the log to within its noise. So where the
model is right, every row helps to find the start. Where it is not, the start is not bent to hide what follows.
"""

import copy
from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.identification.replays import Replay, Values
from torsor.identification.robust_least_squares import MEDIAN
from torsor.identification.stretches import Stretch
from torsor.identification.trials import Trial
from torsor.optimization.levenberg_marquardt import damped_step

EXACT = 1e-5  # m or rad. Errors under this are all as good.
_FIRST_WINDOW = 5  # Rows. Two would fix the state, and leave nothing to tell an impact or noise by.
_WITHIN_NOISE = 1.5  # Times the noise. The RMS of ten samples of it is under that 99 times in 100.
_NUDGE = 0.3  # Of the errors' size: the step of the differences.
_DAMPINGS = np.geomspace(1e-2, 1e3, 4)  # In a start's coordinates, where a curvature is about the window's rows.
_GAIN = 0.1  # A fall in the logarithm of the squared error that is worth another iteration.
_MOST_ITERATIONS = 4  # For one window.


def noise_of(trials: Sequence[Trial]) -> Array:
    """The standard deviation of the noise on a coordinate of each channel. Impacts are too rare to count."""
    jitter = np.abs(np.concatenate([trial.jitter() for trial in trials]))
    channels = trials[0].tracked.channels
    return np.asarray(np.sqrt((np.median(jitter, axis=0) / MEDIAN) ** 2 @ channels / channels.sum(axis=0)))


class Start:
    """A stretch, and its state `q` and `v` as last fitted."""

    def __init__(self, replay: Replay, stretch: Stretch, noise: Array, smooth: float) -> None:
        self.stretch = stretch
        self._replay = replay
        self._tracked = stretch.trial.tracked
        self._noise = np.hypot(noise, EXACT)
        self._may_grow = bool((noise > EXACT).any())
        rows = len(stretch.times)
        self.window = max(min(_FIRST_WINDOW, rows - 1), int(np.searchsorted(stretch.times, smooth, "right")))
        self._first_window = self.window

        # An impact just before the start spoils a polynomial's velocity, and noise spoils a forward difference.
        q, v = stretch.trial.states(np.array([stretch.row]), smooth)
        forward = self._tracked.difference(stretch.logged[0], stretch.logged[1]) / stretch.times[1]
        self._guesses = np.vstack([q, stretch.logged[0]]), np.vstack([v, forward])
        self.q, self.v = q[0], v[0]
        self._slopes: Array | None = None

    def fit(self, values: Values) -> None:
        """Fits the state under one set of values, from where it was."""
        if self._slopes is None:
            self._choose(*self._guesses, values)
        rows = len(self.stretch.times)
        if self._follows(values):
            while self._may_grow and self.window < rows:
                longer = copy.copy(self)
                longer.window = min(2 * self.window, rows)
                if not longer._follows(values):
                    return
                vars(self).update(vars(longer))
        else:
            while self.window > self._first_window:
                self.window = max(self.window // 2, self._first_window)
                if self._follows(values):
                    return

    def errors(self, values: Values, worlds: int) -> Array:
        """(worlds, times, nv): the whole stretch's errors under each set of values.

        Each world's start is first moved as a fit under its values would move it, to first order. Otherwise the values
        that the start was fitted under would always seem the best.
        """
        q, v = np.tile(self.q, (worlds, 1)), np.tile(self.v, (worlds, 1))
        if self._slopes is not None:
            changes = self._replay.errors(self.stretch.head(self.window), q, v, values) - self._errors
            q, v = self._moved(self._steps(np.where(np.isfinite(changes), changes, 0), _DAMPINGS[0]))
        return self._replay.errors(self.stretch, q, v, values)

    def _follows(self, values: Values) -> bool:
        """Fits the state to the window, and says whether the simulation then follows that to within the noise."""
        self._choose(self.q[None], self.v[None], values)
        if not np.isfinite(self._errors).all():
            self._slopes = None
            return False
        for _ in range(_MOST_ITERATIONS):
            if not self._improve(values):
                break
        return bool((self._sizes(self._errors) < _WITHIN_NOISE * self._noise).all())

    def _improve(self, values: Values) -> bool:
        """Takes the best Levenberg-Marquardt step of several, and says whether another may be worth taking."""
        self._scale = self._tracked.channels @ np.maximum(self._sizes(self._errors), self._noise)
        self._slopes = self._slopes_of(values)
        before = self._cost(self._errors)
        steps = self._steps(self._errors, _DAMPINGS)
        self._choose(*self._moved(np.vstack([steps, 0 * steps[0]])), values)
        return bool(before - self._cost(self._errors) > _GAIN)

    def _slopes_of(self, values: Values) -> Array:
        """(window·nv, 2·nv): the slopes of the window's errors by the start, both in units of `_scale`."""
        nudged = self._moved(_NUDGE * np.eye(2 * len(self.v)))
        changes = self._replay.errors(self.stretch.head(self.window), *nudged, values) - self._errors
        slopes = (changes / (_NUDGE * self._scale)).reshape(len(changes), -1).T
        return np.where(np.isfinite(slopes), slopes, 0)

    def _steps(self, errors: Array, damping: Array) -> Array:
        assert self._slopes is not None
        e = -(errors / self._scale).reshape(*errors.shape[:-2], -1)
        return damped_step(self._slopes, e, damping, np.zeros(self._slopes.shape[1]))

    def _moved(self, steps: Array) -> tuple[Array, Array]:
        """The states after these steps. A unit of either half moves the window's last row by about `_scale`."""
        dq, dv = np.split(steps, 2, axis=-1)
        duration = self.stretch.times[self.window - 1]
        return self._tracked.integrate(self.q, dq * self._scale), self.v + dv * self._scale / duration

    def _choose(self, q: Array, v: Array, values: Values) -> None:
        errors = self._replay.errors(self.stretch.head(self.window), q, v, values)
        best = np.argmin(self._cost(errors))
        self.q, self.v, self._errors = q[best], v[best], errors[best]

    def _sizes(self, errors: Array) -> Array:
        """The RMS error of a coordinate of each channel."""
        channels = self._tracked.channels
        squares = np.minimum(np.mean(errors**2, axis=-2), np.finfo(float).max / len(channels))
        return np.asarray(np.sqrt(squares @ channels / channels.sum(axis=0)))

    def _cost(self, errors: Array) -> Array:
        """The mean logarithm of the coordinates' squared errors, in which no unit or size counts for more."""
        return np.asarray(
            2 * np.mean(np.log(np.hypot(self._sizes(errors), self._noise)) @ self._tracked.channels.T, -1)
        )
