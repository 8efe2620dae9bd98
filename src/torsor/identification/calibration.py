"""Fits what no regressor sees, such as contact and delays, so that a simulation predicts logs of motion."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array, positive, whole_number
from torsor.errors import TorsorWarning
from torsor.findings import Finding, Report
from torsor.identification.contact_materials import Pair, pair_materials, surface_of
from torsor.identification.estimates import Estimate, estimated, half_width
from torsor.identification.parameter_ranges import Ranges
from torsor.identification.parameter_search import Problem, cross_entropy, diverged, gauss_newton
from torsor.identification.prediction_loss import Loss
from torsor.identification.replays import Prepare, Replay, Values
from torsor.identification.samples import checked_smooth
from torsor.identification.scoring import LEVER
from torsor.identification.start_states import EXACT, Start, noise_of
from torsor.identification.stretches import Stretch, cut, no_stretch
from torsor.identification.trials import Controls, Logged, Trial, checked_trials, spread_over
from torsor.optimization.blas_threads import one_blas_thread
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World

_HORIZON = 1.0  # s.
_OVERLAP, _ROUGH_OVERLAP = 12, 3  # Each start gives an impact another chance, and their luck averages out.
_SECONDS, _MOST_STRETCHES = 30.0, 300  # What the stretches add up to, unless the user says.
_FEWEST_STRETCHES = 12
_POOR = 0.2  # Of the distance moved.


class Calibration(NamedTuple):
    """The result of a calibration.

    `values` are by the names that were given. `pairs` has what they come to for each two links that touch, as
    `world.set_pair` takes it. An uncertainty is half the width of a 95% interval.

    `before` and `after` are the mean error over the stretches, in metres. An angle counts as the distance that it moves
    a point 0.1 m out.
    """

    values: dict[str, float]
    uncertainty: dict[str, float]
    """The uncertainty of each of `values`, in its units."""
    before: float  # With the world as it was.
    after: float
    report: Report
    """The findings about the fit, such as a warning that it is poor."""
    pairs: dict[Pair, dict[str, float]]
    pair_uncertainty: dict[Pair, dict[str, float]]
    """The uncertainty of each value in `pairs`, in its units."""

    def __str__(self) -> str:
        rows = [(name, value, self.uncertainty[name]) for name, value in self.values.items()]
        for pair, material in self.pairs.items():
            doubts = self.pair_uncertainty[pair]
            rows += [(f"{field} of {pair[0]} on {pair[1]}", value, doubts[field]) for field, value in material.items()]
        width = max(len(name) for name, _, _ in rows)
        lines = [f"{name:{width}}  {value:9.4g} ± {doubt:.2g}" for name, value, doubt in rows]
        return "\n".join(
            [*lines, f"The mean error is {self.after:.2g} m, from {self.before:.2g} m.", *map(str, self.report)]
        )


@one_blas_thread
def calibrate(
    world: World,
    logs: Logged | Sequence[Logged],
    parameters: Mapping[str, tuple[float, float]],
    *,
    horizon: float | None = None,
    controls: Controls | Sequence[Controls] | None = None,
    prepare: Prepare | None = None,
    dt: float | None = None,
    smooth: float = 0.0,
    stretches: int | None = None,
    seed: int = 0,
) -> Calibration:
    """The values, each in its range, with which the simulation best predicts the logs for `horizon` seconds at a time.

    logs: a `Recording`, or `{name: log}` with `.t`, `.q` and perhaps `.v` and `.tau`; or a list of those.
    parameters: ranges by the names that `sim.set` takes, as `{"ground.friction": (0.1, 1.5)}`, or by those of a
        surface's `stiffness` and `damping`.
    horizon: by default a second, or all that is left of a log.
    controls: commands with a row for each of a log's, as `{"arm.target": rows}`. By default, its torques.
    prepare: a function that is given each simulation first, to set its servos, say.
    smooth: the fewest seconds that a stretch's starting state is fitted to, for noise that lasts several rows.
    stretches: the most that are simulated. By default they add up to 30 s.
    """
    sim = Simulation(world, dt=dt)
    if prepare is not None:
        prepare(sim)
    trials = checked_trials(sim, logs, controls)
    ranges = Ranges(sim, parameters)
    seconds = _HORIZON if horizon is None else _checked_horizon(trials, horizon)
    most = None if stretches is None else whole_number(stretches, "stretches", 1)
    smooth = checked_smooth(smooth)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    noise = noise_of(trials)
    replay = Replay(world, sim.dt, prepare)

    def problem_of(chosen: Sequence[Stretch]) -> Problem:
        return Problem(ranges, [Start(replay, each, noise, smooth) for each in chosen], Loss(chosen, noise, rng))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TorsorWarning)  # Most of the values that are tried are far off.
        fine = _some(cut(trials, seconds, _OVERLAP), most, len(trials))
        rough = problem_of(_some(cut(trials, seconds, _ROUGH_OVERLAP), len(fine), len(trials)))
        rough.fit_starts(np.full(len(ranges.names), 0.5))
        problem = problem_of(fine)
        estimate = estimated(problem, gauss_newton(problem, cross_entropy(rough, rng), rng), rng)
        before = _distances(replay, problem.starts, {})
        pairs = _pairs(replay, problem, estimate) if any(surface_of(sim, name) for name in ranges.names) else {}
    values = estimate.rows[0]
    after = _distances(Replay(world, sim.dt, prepare), problem.starts, ranges.named(values))
    if not np.isfinite(after).all():
        raise diverged()

    doubts = np.where(estimate.is_revealed, np.maximum(half_width(estimate.rows), ranges.step / 2), np.inf)
    travel = np.array([_travel(start) for start in problem.starts])
    is_moving = travel >= 0.1 * travel.max()
    findings = list(estimate.findings)
    if np.median((after - _POOR * travel)[is_moving]) > EXACT:
        message = f"even the best values miss by over {_POOR:.0%} of the motion: something else differs from the log."
        findings.append(Finding("warning", "poor-fit", message))
    return Calibration(
        dict(zip(ranges.names, values.tolist(), strict=True)),
        dict(zip(ranges.names, doubts.tolist(), strict=True)),
        float(before[is_moving].mean()),
        float(after[is_moving].mean()),
        Report(findings),
        {pair: {field: float(rows[0]) for field, rows in own.items()} for pair, own in pairs.items()},
        {pair: {field: float(half_width(rows)) for field, rows in own.items()} for pair, own in pairs.items()},
    )


def _checked_horizon(trials: Sequence[Trial], horizon: float) -> float:
    seconds = float(positive(horizon, "horizon"))
    if all(np.ptp(trial.t[piece]) < seconds - 1e-9 for trial in trials for piece in trial.pieces()):
        raise no_stretch(seconds)
    return seconds


def _some(stretches: list[Stretch], most: int | None, logs: int) -> list[Stretch]:
    if most is None:
        fitting = round(_SECONDS / np.mean([stretch.times[-1] for stretch in stretches]))
        most = max(min(fitting, _MOST_STRETCHES), _FEWEST_STRETCHES, logs)
    return [stretches[k] for k in spread_over(np.arange(len(stretches)), most)]


def _pairs(replay: Replay, problem: Problem, estimate: Estimate) -> dict[Pair, dict[str, Array]]:
    """The material of each pair that touches in the stretches, under each of the estimate's rows."""
    ranges = problem.ranges
    impulses = defaultdict[tuple[int, int], float](float)
    values = ranges.named(estimate.rows[0])
    covered: dict[int, float] = {}  # How far into each log.
    for start in problem.starts:
        trial, row, times, _ = start.stretch
        if trial.t[row] + times[-1] / 2 > covered.get(id(trial), -np.inf):
            covered[id(trial)] = trial.t[row] + times[-1]
            for colliders, size in replay.impulses(start.stretch, start.q, start.v, values):
                impulses[colliders] += size
    return pair_materials(replay.simulation(len(estimate.rows), ranges.named(estimate.rows)), ranges.names, impulses)


def _distances(replay: Replay, starts: Sequence[Start], values: Values) -> Array:
    return np.array([_mean(x.stretch, replay.errors(x.stretch, x.q[None], x.v[None], values)[0]) for x in starts])


def _travel(start: Start) -> float:
    """The error of predicting that nothing moves."""
    return _mean(start.stretch, start.stretch.trial.tracked.difference(start.stretch.logged, start.q))


def _mean(stretch: Stretch, errors: Array) -> float:
    return float(np.linalg.norm(errors * np.where(stretch.trial.tracked.turning, LEVER, 1), axis=1).mean())
