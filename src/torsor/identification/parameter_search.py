"""Finds the parameters with the least loss: roughly by the cross-entropy method, then by ensemble Gauss-Newton.

Contact makes the loss rough. An exact slope tells of one tumble's luck, and leads into a pit. So the errors are
regressed on an ensemble of values, and it is that trend which is minimised. The ensemble is wide enough to move the
predictions by half of their error: wide where the model is rough or wrong, and closing in where it is exact.
"""

import copy
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import SimulationError
from torsor.identification.parameter_ranges import Ranges
from torsor.identification.prediction_loss import Loss, is_worse
from torsor.identification.start_states import Start
from torsor.optimization.levenberg_marquardt import damped_step

# Widths are standard deviations in the unit cube.
SETTLED = 1e-3
_WIDEST = 0.25  # Two of these each way cover a range.
_REACH = 0.5  # Of the errors.
SETBACK = 0.05  # A rise in the loss that luck does not explain, so that a step went too far.
_OUTLIER = 3.0  # Times the noise.
_CLOSE = 0.03  # The cross-entropy method hands over at this.
UNIFORM = 12**-0.5
_MOST_GENERATIONS, _MOST_ITERATIONS, _REWEIGHTINGS = 10, 15, 20
_SHARES = 1, 1 / 3  # Of a step, that are tried.
_UNBOUNDED = np.array(-np.inf), np.array(np.inf)
_LEAST_SEEN = 1e-3  # Keeps the curvature invertible. The width that it implies is far beyond the widest.
_LEAST_CURVATURE = 0.25  # The share of a curvature that is kept, however much of it may be the regression's noise.


class Problem(NamedTuple):
    ranges: Ranges
    starts: list[Start]
    loss: Loss

    @property
    def population(self) -> int:
        """How many sets of values are tried at once."""
        return 8 * (len(self.ranges.names) + 1)

    def errors(self, values: Array) -> Array:
        """(candidates, rows, nv), for a row of values for each candidate."""
        named = self.ranges.named(values)
        return np.concatenate([start.errors(named, len(values)) for start in self.starts], axis=1)

    def losses(self, units: Array) -> Array:
        return self.loss.of(self.errors(self.ranges.values(units)))

    def fit_starts(self, units: Array) -> None:
        named = self.ranges.named(self.ranges.values(units))
        for start in self.starts:
            start.fit(named)

    def is_exact(self, losses: Array) -> bool:
        """Whether the model leaves only noise: in all of the errors, or in the whole of most stretches."""
        whole = [start.window == len(start.stretch.times) for start in self.starts]
        return self.loss.is_noise(losses) or bool(np.mean(whole) > 0.5)


class Minimum(NamedTuple):
    """The least loss in the unit cube."""

    point: Array
    losses: Array
    deviations: Array  # From the point to each resampling's minimum, which the cube does not bound.
    is_pressed: Array  # Whether each coordinate is on a bound that all those minima are beyond.
    axes: Array  # A square root of the covariance of the next ensemble.
    is_settled: bool


class _Trend(NamedTuple):
    """errors ≈ `errors` + `slopes`·z, at the point centre + `axes`·z."""

    errors: Array  # (rows, nv).
    slopes: Array  # (rows, nv, parameters).
    variances: Array  # (rows, nv): of each slope.
    scatter: Array  # (rows, nv): the mean square by which the ensemble is off the trend.
    axes: Array


def cross_entropy(problem: Problem, rng: np.random.Generator) -> Array:
    """The best points of a search of the whole cube, in order. It ends once the logs cannot tell them apart."""
    size = problem.population
    count = len(problem.ranges.names)
    units = (rng.permuted(np.tile(np.arange(2 * size), (count, 1)), axis=1).T + 0.5) / (2 * size)  # A Latin hypercube.
    losses = np.concatenate([problem.losses(half) for half in np.split(units, 2)])
    for generation in range(_MOST_GENERATIONS + 1):
        kept = np.argsort(losses[:, 0])[: size // 3]
        units, losses = units[kept], losses[kept]
        is_close = (units.std(axis=0) < _CLOSE).all()
        if is_close or generation == _MOST_GENERATIONS or not is_worse(losses[len(kept) // 2], losses[0]):
            break
        mixes = rng.normal(size=(size, len(units))) * rng.uniform(0.3, 2.0, (size, 1)) / np.sqrt(len(units))
        new = np.clip(units[:2].mean(axis=0) + mixes @ (units - units[0]), 0, 1)
        units = np.concatenate([units, new])
        losses = np.concatenate([losses, problem.losses(new)])
    return np.asarray(units)


def gauss_newton(problem: Problem, elite: Array, rng: np.random.Generator) -> Minimum:
    """Descends from the best of the points, and fits the starts as it goes."""
    ranges = problem.ranges
    count = len(ranges.names)
    pairs = problem.population // 2 - 1
    pattern = np.linalg.qr(rng.normal(size=(pairs, count)))[0] * np.sqrt(pairs)
    anchors = UNIFORM * rng.normal(size=(len(problem.loss.weights), count))
    anchors[0] = 0
    least = np.diag(np.maximum(SETTLED, ranges.quantum) ** 2)
    widest = _WIDEST

    centre = ranges.snapped(elite[0])
    axes = _axes_of(np.atleast_2d(np.cov(elite.T)), widest, least)
    problem.fit_starts(centre)
    losses = problem.losses(centre[None])[0]
    for _ in range(_MOST_ITERATIONS):
        trend = _linearised(problem, centre, pattern @ axes.T)
        weights = _weights(problem.loss, trend, is_exact=problem.is_exact(losses))
        (step,), curvature = _solutions(problem.loss, trend, weights[:1], anchors[:1], (-centre, 1 - centre))
        # The bounds do not hold the resamplings, since a value that rests on one is no surer for that.
        free, _ = _solutions(problem.loss, trend, weights, anchors, _UNBOUNDED)
        deviations = free[1:] - free[0]
        step = ranges.snapped(centre + step) - centre
        origin = centre

        earlier = losses
        if (taken := _tried(problem, centre, step, losses)) is None:
            widest = min(widest, float(np.linalg.norm(axes, 2))) / 2
        else:
            centre, losses = taken
        used, axes = axes, _axes_of(_REACH**2 * np.linalg.inv(curvature + _LEAST_SEEN * np.eye(count)), widest, least)

        # Where the model's own error is left, the middle of the valley is taken next, and a rough minimum will do.
        is_exact = problem.is_exact(losses)
        covariance = deviations.T @ deviations / len(deviations) + (SETTLED / 8) ** 2 * np.eye(count)
        is_short = step @ np.linalg.solve(covariance, step) < count * (0.25 if is_exact else 2)
        ratios = np.linalg.svd(np.linalg.solve(used, axes), compute_uv=False)
        is_steady = ratios.max() < 3 and ratios.min() > 1 / 3 and not is_worse(earlier, losses, 2 * SETBACK)
        if is_settled := bool((is_short and is_steady) or widest < SETTLED):
            break
    unanchored, _ = _solutions(problem.loss, trend, weights, 0 * anchors, _UNBOUNDED)
    is_beyond = (np.abs(origin + unanchored - 0.5) > 0.5).all(axis=0)
    is_pressed = is_beyond & (np.abs(centre - 0.5) > 0.5 - SETTLED)
    return Minimum(centre, losses, deviations, is_pressed, axes, is_settled)


def _tried(problem: Problem, centre: Array, step: Array, losses: Array) -> tuple[Array, Array] | None:
    """The point after the step or a part of it, and its losses with the starts fitted there. None if all are worse."""
    starts = list(problem.starts)
    for share in _SHARES:
        point = problem.ranges.snapped(centre + share * step)
        problem.starts[:] = map(copy.copy, starts)
        problem.fit_starts(point)
        if not is_worse(new := problem.losses(point[None])[0], losses, SETBACK):
            return point, new
    problem.starts[:] = starts
    return None


def _axes_of(covariance: Array, widest: float, least: Array) -> Array:
    """A square root of the covariance, once that is within its bounds."""
    variances, directions = np.linalg.eigh(covariance)
    return np.linalg.cholesky(directions * np.clip(variances, 0, widest**2) @ directions.T + least)


def _linearised(problem: Problem, centre: Array, offsets: Array) -> _Trend:
    """Regresses the errors on pairs of points either side of the centre, whose differences are free of curvature."""
    units = problem.ranges.snapped(centre + np.vstack([offsets, -offsets, 0 * offsets[:2]]))
    errors = problem.errors(problem.ranges.values(units))
    at_centre = errors[-1]
    if not np.isfinite(at_centre).all():
        raise diverged()
    is_lost = ~np.isfinite(errors).all(axis=(1, 2))
    units[is_lost], errors[is_lost] = centre, at_centre

    ahead, behind = slice(len(offsets)), slice(len(offsets), -2)
    U, sizes, Vt = np.linalg.svd(units[ahead] - units[behind], full_matrices=False)
    is_seen = sizes > 1e-9
    changes = errors[ahead] - errors[behind]
    slopes = np.tensordot(changes, U * is_seen, (0, 0))
    variances = (np.sum(changes**2, axis=0) - np.sum(slopes**2, axis=-1)) / (len(U) - is_seen.sum())
    axes = Vt.T * np.where(is_seen, sizes, 1)

    # The ensemble's mean is free of the centre's luck, but curvature biases it.
    rest = errors - np.tensordot(np.linalg.solve(axes, (units - centre).T), slopes, (0, -1))
    mean = rest.mean(axis=0)
    is_biased = is_worse(problem.loss.of(mean), problem.loss.of(at_centre))
    level = at_centre if is_biased else mean
    return _Trend(level, slopes, np.maximum(variances, 0), np.mean((rest - level) ** 2, axis=0), axes)


def _weights(loss: Loss, trend: _Trend, *, is_exact: bool) -> Array:
    """(weights, rows, channels): the loss's own, less for a row that scatters about its trend, as after a knife-edge.

    If the model is exact, a row that is far beyond the noise is an outlier, or has a start that was not found.
    """
    squares = trend.errors**2 @ loss.channels
    usual = np.sqrt(squares + loss.floor).mean(axis=0)
    doubt = trend.scatter @ loss.channels / usual**2 + is_exact * squares / (_OUTLIER**2 * loss.floor)
    return np.asarray(loss.weights[..., None] / (1 + doubt))


def _solutions(
    loss: Loss, trend: _Trend, weights: Array, anchors: Array, room: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The step to the trend's least loss for each anchor and its weights, and the loss's curvature under the first.

    The method is iteratively reweighted least squares. Each step is drawn to its anchor with the weight of a uniform
    prior, so they scatter widely in what the logs do not show.
    """
    errors, G, variances, _, axes = trend
    count = len(axes)
    # In each row and channel, the squared distance is c + 2·b·z + z·A·z.
    c = (errors**2 @ loss.channels + loss.floor).ravel()
    b = (loss.channels.T @ (errors[..., None] * G)).reshape(-1, count)
    A = np.stack([G[:, own > 0].mT @ G[:, own > 0] for own in loss.channels.T], axis=1).reshape(-1, count**2)
    noise = (variances @ loss.channels).ravel()
    floor = np.resize(loss.floor, len(c))
    inverse = np.linalg.inv(axes)
    steps = np.zeros_like(anchors)
    for _ in range(_REWEIGHTINGS):
        z = steps @ inverse.T
        squares = c + 2 * z @ b.T + (z[:, :, None] * z[:, None]).reshape(len(z), -1) @ A.T
        distances = np.sqrt(np.maximum(squares, floor)).reshape(len(z), len(errors), -1)
        say = loss.parts * loss.sizes / np.sum(weights * distances, axis=1, keepdims=True)
        w = (say * weights / distances).reshape(len(z), -1)

        # Noise in the slopes adds to their squares, and would pass for knowledge.
        curvatures, V = np.linalg.eigh((w @ A).reshape(-1, count, count))
        roots = np.sqrt(np.maximum(curvatures - (w @ noise)[:, None], _LEAST_CURVATURE * np.abs(curvatures)) + 1e-30)
        e = -((w @ b)[:, None] @ V)[:, 0] / roots
        J = roots[..., None] * V.mT @ inverse
        steps = np.clip(damped_step(J, e, np.array(UNIFORM**-2), anchors, room), *room)
    return steps, J[0].T @ J[0] / (loss.parts * loss.sizes.sum())


def diverged() -> SimulationError:
    return SimulationError("The simulation diverges from the log's states for every value tried. Shorten dt.")
