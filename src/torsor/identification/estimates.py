"""The values that a calibration gives, how far each may be off, and whether the logs reveal it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.identification.parameter_search import SETBACK, SETTLED, UNIFORM, Minimum, Problem
from torsor.identification.prediction_loss import RESAMPLINGS, is_worse

_COVERAGE = 2.4  # Student's 95% for 12 blocks, times the √(13/11) by which a Bayesian bootstrap of them is too narrow.
_SCAN = np.linspace(0, 1, 6)
_CONFOUNDED = 100.0  # Times the variance. That is a correlation of 0.995.
_ROUNDS, _DRAWS = 2, 4096
_PROPOSAL = 0.7  # Of the search's ensemble, whose edge is where the errors have grown by 12%.


class Estimate(NamedTuple):
    """A calibration's values. `rows` has them, then those of each resampling, then any others that fit as well."""

    rows: Array
    is_revealed: Array
    findings: list[Finding]


def estimated(problem: Problem, minimum: Minimum, rng: np.random.Generator) -> Estimate:
    """The estimate around a minimum.

    Slopes know nothing of a plateau or a second valley, so each parameter is also tried alone across its range.
    One that fits as well everywhere goes back to its old value, if that fits as well too.
    """
    ranges = problem.ranges
    point = minimum.point
    covariance = (SETTLED / 8) ** 2 * np.eye(len(point))
    if not problem.is_exact(minimum.losses):
        point, width = _middle_of_valley(problem, minimum, rng)
        covariance += width
    units = np.clip([point, *(point + minimum.deviations)], 0, 1)
    resampled = ranges.values(units)
    edges = 2 * covariance / np.sqrt(np.diagonal(covariance))[:, None]
    others = list(ranges.values(np.clip(point + np.vstack([edges, -edges]), 0, 1)))

    fitting = np.zeros(len(point), int)  # How many of the scan's values fit as well.
    for k, scan in enumerate(ranges.values(_SCAN[:, None]).T):
        tried = np.tile(resampled[0], (len(scan) + 2, 1))
        tried[1:, k] = ranges.old[k], *scan
        losses = problem.loss.of(problem.errors(tried))
        fits = ~is_worse(losses, losses[0])
        others += list(tried[2:][fits[2:]])
        fitting[k] = fits[2:].sum()
        if fits.all():
            resampled[0, k] = ranges.old[k]
    findings = list(_findings(problem, minimum, point, resampled[0], fitting))
    is_revealed = (fitting < len(_SCAN)) & ~_confounded(minimum.deviations)
    return Estimate(np.vstack([resampled, *others]), is_revealed, findings)


def half_width(rows: Array) -> Array:
    """Half the width of a 95% interval, from an estimate's rows, or from any function of them."""
    apart = np.abs(np.subtract(rows, rows[0], out=np.zeros_like(rows), where=rows != rows[0]))  # Rigid is infinite.
    deviation = np.sqrt(np.mean(apart[1 : RESAMPLINGS + 1] ** 2, axis=0))
    return np.asarray(np.maximum(_COVERAGE * deviation, apart[RESAMPLINGS + 1 :].max(axis=0)))


def _middle_of_valley(problem: Problem, minimum: Minimum, rng: np.random.Generator) -> tuple[Array, Array]:
    """The mean and the covariance of exp(−n·loss) in the cube, by importance sampling. It fits the starts there.

    Where the model's own error is what is left, the loss has a broad and uneven floor. Its lowest point jumps from side
    to side with the logs and the horizon, and its middle does not. n counts each channel once in each part of the logs.
    """
    n = problem.loss.parts * len(problem.loss.sizes)
    axes = _PROPOSAL * minimum.axes
    inverse = np.linalg.inv(axes)
    mean = minimum.point
    centres, shares, points, losses = [], [], [], []
    for _ in range(_ROUNDS):
        offsets = rng.normal(size=(_DRAWS, 1, len(mean))) @ axes.T * [[1], [-1]]
        draws = mean + offsets.reshape(-1, len(mean))
        is_inside = ((draws >= 0) & (draws <= 1)).all(axis=1)
        centres.append(mean)
        shares.append(max(is_inside.mean(), 1 / len(draws)))
        points.append(np.clip(draws[np.argsort(~is_inside, kind="stable")[: problem.population]], 0, 1))
        losses.append(problem.losses(points[-1])[:, 0])
        x = np.vstack(points)
        densities = np.exp(-np.sum(((x[:, None] - centres) @ inverse.T) ** 2, axis=-1) / 2) @ np.reciprocal(shares)
        logarithms = -n * np.minimum(np.concatenate(losses), 1e3) - np.log(densities)
        weights = np.exp(logarithms - logarithms.max())
        weights /= weights.sum()
        trust = 1 / (1 + len(mean) * np.sum(weights**2))  # Few samples that count, in many dimensions, move it less.
        mean = minimum.point + trust * (weights @ x - minimum.point)
    covariance = weights * (x - mean).T @ (x - mean)

    # What every resampling presses against a bound stays there. The middle of a curved valley may be outside it.
    mean = problem.ranges.snapped(np.where(minimum.is_pressed, minimum.point, mean))
    if is_worse(problem.losses(mean[None])[0], minimum.losses, 2 * SETBACK):
        return minimum.point, covariance
    problem.fit_starts(mean)
    return mean, covariance


def _confounded(deviations: Array) -> Array:
    """Whether each coordinate wanders far more than it would with the others held, as two frictions of one pair do."""
    covariance = deviations.T @ deviations / len(deviations) + (SETTLED / 8) ** 2 * np.eye(deviations.shape[1])
    variances = np.diagonal(covariance)
    inflation = variances * np.diagonal(np.linalg.inv(covariance))
    return np.asarray((inflation > _CONFOUNDED) & (variances > (UNIFORM / 10) ** 2))


def _findings(problem: Problem, minimum: Minimum, point: Array, values: Array, fitting: Array) -> Iterator[Finding]:
    is_confounded = _confounded(minimum.deviations)
    for k, name in enumerate(problem.ranges.names):
        is_flat = fitting[k] > len(_SCAN) / 2
        if fitting[k] == len(_SCAN):
            outcome = ", so it stays as it was" if values[k] == problem.ranges.old[k] else ""
            message = f'the logs do not reveal "{name}": all of its range fits as well{outcome}.'
            yield Finding("warning", "unrevealed", message, name)
        elif is_confounded[k]:
            message = f'the logs reveal "{name}" only together with another parameter. Fit one of them.'
            yield Finding("warning", "confounded", message, name)
        elif min(point[k], 1 - point[k]) < 2 * SETTLED and not is_flat:
            yield Finding("warning", "at-bound", f'"{name}" is at an end of its range.', name)
        elif minimum.deviations[:, k].std() > UNIFORM / 2 or is_flat:
            yield Finding("warning", "loose", f'the logs leave "{name}" loose: much of its range fits as well.', name)
    if not minimum.is_settled:
        message = "the search did not settle, so another seed may give other values. Shorten the horizon, or fit less."
        yield Finding("warning", "unsettled", message)
