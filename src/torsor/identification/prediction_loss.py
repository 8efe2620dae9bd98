"""How badly a simulation predicts the stretches, and how that would differ on other logs like these."""

from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.identification.start_states import EXACT
from torsor.identification.stretches import Stretch

_BLOCKS = 12  # The logs count as at least so many independent parts.
RESAMPLINGS = 64
_DISSENT = 0.025  # The share of them that may disagree with what is sure.
_FLAT = 0.01  # A rise in the loss, or a share of the error, that means nothing.


class Loss:
    """The mean over the coordinates of log(their channel's mean distance from the log).

    A distance and not its square, so that a tumble which goes the other way has little say. A logarithm, so that each
    channel counts by how closely it can be followed, whatever its unit and the body's size.

    Each loss is taken under every row of `weights`. The first is even, and the others are a Bayesian bootstrap of the
    logs, and of the blocks of time in each if the logs are few. Rows that are near in time have like errors, so they
    are never weighted apart.
    """

    def __init__(self, stretches: Sequence[Stretch], noise: Array, rng: np.random.Generator) -> None:
        self.channels = stretches[0].trial.tracked.channels
        self.sizes = self.channels.sum(axis=0)
        self.floor = self.sizes * (noise**2 + EXACT**2)  # Of a squared distance. Within it, this is least squares.
        logs = list(dict.fromkeys(id(stretch.trial) for stretch in stretches))
        blocks = -(-_BLOCKS // len(logs))
        self.parts = max(_BLOCKS, len(logs))
        draws = rng.exponential(size=(RESAMPLINGS, len(logs), 1))
        draws = draws * rng.exponential(size=(RESAMPLINGS, len(logs), blocks)) if blocks > 1 else draws
        draws = np.concatenate([np.ones_like(draws[:1]), draws / draws.mean(axis=0)])
        columns = []
        for trial, row, times, _ in stretches:
            share = (trial.t[row] + times - trial.t[0]) / (trial.t[-1] - trial.t[0])
            columns.append(draws[:, logs.index(id(trial)), np.minimum(share * blocks, blocks - 1).astype(int)])
        self.weights = np.hstack(columns)
        self.weights /= self.weights.sum(axis=1, keepdims=True)

    def of(self, errors: Array) -> Array:
        """(..., weights), from errors (..., rows, nv). It is infinite if any of them is."""
        is_finite = np.expand_dims(np.isfinite(errors).all(axis=(-2, -1)), -1)
        distances = np.sqrt(np.where(is_finite[..., None], errors, 0) ** 2 @ self.channels + self.floor)
        return np.where(is_finite, np.log(self.weights @ distances) @ self.sizes / self.sizes.sum(), np.inf)

    def is_noise(self, losses: Array) -> bool:
        """Whether the errors are hardly more than the log's noise, which alone makes a distance √2 of its floor."""
        return bool(losses[0] < np.log(2 * np.sqrt(self.floor)) @ self.sizes / self.sizes.sum())


def is_worse(losses: Array, reference: Array, margin: float = _FLAT) -> Array:
    """Whether the resamplings agree that each of the losses is above the reference, by more than the margin."""
    rises = np.minimum(losses, 1e3) - np.minimum(reference, 1e3)
    return np.asarray((rises[..., 0] > margin) & (np.quantile(rises, _DISSENT, axis=-1) > 0))
