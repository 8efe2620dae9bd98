"""How far ahead a simulation predicts a log."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import ArgumentError
from torsor.identification.replays import Prepare, Replay
from torsor.identification.samples import checked_smooth
from torsor.identification.stretches import Stretch, no_stretch
from torsor.identification.trials import Controls, Logged, checked_trials, spread_over
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World

_HORIZONS = np.array([0.02, 0.05, 0.1, 0.2, 0.5, 1.0])
_STARTS = 64
LEVER = 0.1  # m. In a figure of error, an angle counts as the distance that it moves a point this far out.


class Fidelity(NamedTuple):
    """How far a simulation drifts from a log. A `score` is 1 for no error, and 0 for that of predicting no motion.

    Each field has a number for each of `horizons`, which are in seconds. The errors of `position` and `angle`, in
    metres and radians, are lengths over all coordinates, and RMS over the starts. With no such coordinate it is NaN.
    """

    horizons: Array
    position: Array
    angle: Array
    score: Array

    def __str__(self) -> str:
        rows = (f"{h:11.4g}  {p:12.3g}  {a:11.3g}  {score:6.1%}" for h, p, a, score in zip(*self, strict=True))
        return "\n".join(["horizon [s]  position [m]  angle [rad]   score", *rows]).replace("nan", "  -")


def fidelity(
    world: World,
    logs: Logged | Sequence[Logged],
    parameters: Mapping[str, ArrayLike] | None = None,
    *,
    horizons: ArrayLike | None = None,
    controls: Controls | Sequence[Controls] | None = None,
    prepare: Prepare | None = None,
    dt: float | None = None,
    smooth: float = 0.0,
) -> Fidelity:
    """Starts the world from many of a log's states, and measures how far it is from the log after each horizon.

    `parameters` are set first, by the names that `calibrate` takes. The other options are those of `calibrate` too.
    """
    sim = Simulation(world, dt=dt)
    trials = checked_trials(sim, logs, controls)
    if not isinstance(parameters, Mapping | None):
        raise ArgumentError('Give the parameters by name, as {"ground.friction": 0.4} or a Calibration\'s values.')
    if horizons is None:
        longest = min(np.ptp(trial.t) for trial in trials) / 2
        horizons = _HORIZONS[longest >= _HORIZONS] if longest >= _HORIZONS[0] else longest
    seconds = np.ravel(real(horizons, "horizons"))
    if not (len(seconds) and ((seconds > 0) & (seconds < 1e9)).all()):
        raise ArgumentError(f"horizons must be times in seconds, each above 0, not {horizons!r}.")
    steps = np.unique(np.maximum(np.round(seconds / sim.dt), 1).astype(int))
    smooth = checked_smooth(smooth)
    replay = Replay(world, sim.dt, prepare)
    tracked = trials[0].tracked
    values = parameters or {}
    misses, motions = [], []
    for trial in trials:
        if not len(possible := trial.starts(steps[-1] * sim.dt, smooth)):
            raise no_stretch(steps[-1] * sim.dt)
        rows = spread_over(possible, -(-_STARTS // len(trials)))
        for row, q, v in zip(rows, *trial.states(rows, smooth), strict=True):
            stretch = Stretch(trial, row, steps * sim.dt, trial.positions(trial.t[row] + steps * sim.dt))
            misses.append(replay.errors(stretch, q[None], v[None], values)[0])
            motions.append(tracked.difference(stretch.logged, q))
    turns = tracked.turning
    squares = (np.mean(np.square(x), axis=0) for x in (misses, motions))
    errors, travel = (np.stack([x[:, ~turns].sum(axis=1), x[:, turns].sum(axis=1)]) for x in squares)
    missed, moved = (np.sqrt(x[0] + LEVER**2 * x[1]) for x in (errors, travel))
    position, angle = np.where([[(~turns).any()], [turns.any()]], np.sqrt(errors), np.nan)
    return Fidelity(steps * sim.dt, position, angle, np.clip(1 - missed / np.maximum(moved, 1e-6), 0, 1))
