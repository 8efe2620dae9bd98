"""Weighted least squares that outliers do not move, on logs too long to hold a regressor for."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.identification.base_parameters import Regression
from torsor.identification.samples import Samples, rms

_CAUCHY = 2.385  # In standard deviations. It keeps 95% of the efficiency of plain least squares on Gaussian noise.
MEDIAN = 0.6745  # Of the magnitude of Gaussian noise.
_LEAST_NOISE = 1e-5  # Of a joint's torque, so that a log with none has finite weights.
_UNSEEN = 1e-13  # An eigenvalue of normal equations whose diagonal is 1 is rounding below this.
_UNEXPLAINED = 1e30  # The residual of a joint that moves, and whose speed never says so.
_PILOT_ROWS, _PILOT_NUMBERS = 3_000, 2**23


class Normal(NamedTuple):
    """The normal equations, G·β = g."""

    G: Array
    g: Array

    def root(self) -> tuple[Array, Array]:
        """R and b, such that the sum of squares is |R·β − b|² and a constant. R has only the rows that count."""
        lengths = np.sqrt(np.diagonal(self.G))
        lengths = np.where(lengths > 1e-9 * lengths.max(), lengths, max(lengths.max(), 1.0))
        values, vectors = np.linalg.eigh(self.G / np.outer(lengths, lengths))
        seen = values > _UNSEEN * len(values)
        roots = np.sqrt(values[seen])
        vectors = vectors[:, seen].T
        return roots[:, None] * vectors * lengths, vectors @ (self.g / lengths) / roots

    def solution(self) -> Array:
        R, b = self.root()
        lengths = np.linalg.norm(R, axis=0) + 1e-300
        return np.asarray(np.linalg.lstsq(R / lengths, b)[0] / np.maximum(lengths, 1e-9 * lengths.max()))


class Pilot(NamedTuple):
    """A fit to some of the rows, free of physics, which says how much each torque of the rest is to count."""

    change: Array  # Of the base parameters.
    noise: Array  # (nv,): the standard deviation of what is left, outliers aside.

    def weights(self, residual: Array) -> Array:
        """The robust weights. Their squares multiply the squares. A torque that is NaN has none."""
        return np.nan_to_num(1 / np.hypot(self.noise, residual / _CAUCHY))


def some_rows(regression: Regression, count: int, most: int = _PILOT_ROWS) -> Array:
    """Chooses as many as a pilot needs. They are drawn by chance, since a stride might keep step with the motion."""
    most = min(most, _PILOT_NUMBERS // (regression.robot.nv * regression.size))
    return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))


def pilot_fit(regression: Regression, log: Samples, *, rounds: int = 12) -> Pilot:
    """Fits by iteratively reweighted least squares, with each joint's noise taken from the median of its residuals."""
    Y, y = regression.equations(log)
    sizes = np.maximum(rms(log.tau), rms(y))
    return _reweighted(Y, y, _LEAST_NOISE * np.maximum(sizes, 1e-3 * sizes.max() + 1e-30), rounds)


def lone_fit(A: Array, y: Array) -> tuple[Array, Array]:
    """The robust solution of one joint's A·x = y, and the rows' weights."""
    lengths = np.linalg.norm(A, axis=0)
    used = lengths > _UNSEEN * lengths.max()
    pilot = _reweighted(A[:, None, used] / lengths[used], y[:, None], _LEAST_NOISE * rms(y[:, None]) + 1e-30, 4)
    x = np.zeros(len(used))
    x[used] = pilot.change / lengths[used]
    return x, pilot.weights((y - A @ x)[:, None])[:, 0]


def _reweighted(Y: Array, y: Array, floor: Array, rounds: int) -> Pilot:
    pilot = Pilot(np.zeros(Y.shape[-1]), np.maximum(_noise(y), floor))
    residual = y
    for _ in range(rounds):
        change = _normal(Y, y, pilot.weights(residual)).solution()
        residual = y - Y @ change
        pilot = Pilot(change, np.maximum(_noise(residual), floor))
    return pilot


def misfit(regression: Regression, log: Samples, moves: Array) -> float:
    """The mean logarithm of the noise that a quick fit leaves at the joints that move."""
    if np.isnan(log.tau).all():
        return float(np.log(_UNEXPLAINED))
    noise = pilot_fit(regression, log, rounds=4).noise
    return float(np.log(np.where(np.isnan(log.tau).all(axis=0), _UNEXPLAINED, noise))[moves].mean())


def normal_equations(regression: Regression, pilot: Pilot, stretches: Iterable[Samples]) -> Normal:
    count = len(pilot.change)
    G = np.zeros((count, count))
    g = np.zeros(count)
    for stretch in stretches:
        for more in (_normal(*block) for block in _weighted(regression, pilot, stretch)):
            G, g = G + more.G, g + more.g
    return Normal(G, g)


def widening(regression: Regression, pilot: Pilot, stretches: Iterable[Samples], whole: Normal, change: Array) -> float:
    """How many times more the stretches of a log disagree than independent noise would make them.

    Filtered sensors and a wrong model both leave errors that last for many rows, which then say less than they seem to.
    """
    R, _ = whole.root()
    scores = [
        sum(np.tensordot(w**2 * np.nan_to_num(y - Y @ change), Y, 2) for Y, y, w in _weighted(regression, pilot, each))
        for each in stretches
    ]
    lengths = np.linalg.norm(R, axis=0) + 1e-300
    whitened = np.linalg.lstsq((R / lengths).T, (np.array(scores) / lengths).T)[0]
    return float(np.sqrt(max(np.sum(whitened**2) / max(len(R), 1), 1.0)))


def _weighted(regression: Regression, pilot: Pilot, log: Samples) -> Iterator[tuple[Array, Array, Array]]:
    for block in log.blocks(regression.block):
        Y, y = regression.equations(block)
        yield Y, y, pilot.weights(y - Y @ pilot.change)


def _normal(Y: Array, y: Array, weights: Array) -> Normal:
    A = (Y * weights[..., None]).reshape(-1, Y.shape[-1])
    return Normal(A.T @ A, (np.nan_to_num(y) * weights).ravel() @ A)


def _noise(residual: Array) -> Array:
    known = (np.abs(column[~np.isnan(column)]) for column in residual.T)
    return np.array([np.median(column) / MEDIAN if len(column) else 0.0 for column in known])
