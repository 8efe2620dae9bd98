"""What was recorded of a world's robots and bodies, with the commands that they were given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import ArgumentError, unknown_name
from torsor.identification.samples import checked_times
from torsor.robot import Robot
from torsor.robot.sampled_rates import filtered, gaps, unwrapped, window_of
from torsor.robot.stacked_robots import StackedRobots
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation

Logged = Recording | Mapping[str, Any]  # By name, things with `t`, `q`, and perhaps `v` and `tau`, as a log has.
Controls = Mapping[str, ArrayLike]

_JITTER_ROWS = 1_000
_JITTER_WINDOW = 7
_JITTER_LEVERAGE = 131 / 231  # The weight of the middle one of seven rows in their quartic.


class Tracked(StackedRobots):
    """The robots and bodies of a log, with their coordinates end to end.

    A *channel* is the turning or the sliding coordinates of one joint. They share a unit, and a level of noise.
    """

    def __init__(self, robots: Mapping[str, Robot]) -> None:
        super().__init__(robots)
        kinds = [
            (name, joint, bool(turns))
            for name, robot in robots.items()
            for joint, turns in zip(robot.model.coordinates.owners(), robot.model.coordinates.turning(), strict=True)
        ]
        self.turning = np.array([turns for _, _, turns in kinds], bool)
        self.channels = np.array([[kind == each for each in dict.fromkeys(kinds)] for kind in kinds], float)


class Trial(NamedTuple):
    """One log. What is NaN in `v` was not logged."""

    tracked: Tracked
    t: Array
    q: Array
    v: Array
    controls: dict[str, Array]  # Each row holds from its time to the next.

    def states(self, rows: Array, smooth: float) -> tuple[Array, Array]:
        """The logged q and v at these rows, or else those of a polynomial through the rows around each."""
        if not (smooth or np.isnan(self.v[0]).any()):
            return self.q[rows], self.v[rows]
        return self._filtered(rows, window_of(self.t, smooth))

    def positions(self, times: Array) -> Array:
        """The positions between rows, on the way from one to the next."""
        row = np.clip(np.searchsorted(self.t, times) - 1, 0, len(self.t) - 2)
        share = (times - self.t[row]) / (self.t[row + 1] - self.t[row])
        step = self.tracked.difference(self.q[row], self.q[row + 1])
        return self.tracked.integrate(self.q[row], share[..., None] * step)

    def starts(self, seconds: float, smooth: float) -> Array:
        """The rows that have so long after them with no gap, and enough before them to derive a velocity from."""
        piece = np.concatenate([[0], np.cumsum(gaps(self.t))])
        is_derived = smooth or np.isnan(self.v[0]).any()
        first = np.arange(len(self.t)) - (window_of(self.t, smooth) // 2 if is_derived else 0)
        last = np.searchsorted(self.t, self.t + seconds - 1e-9)
        fits = (first >= 0) & (last < len(self.t))
        return np.flatnonzero(fits & (piece[np.maximum(first, 0)] == piece[np.where(fits, last, 0)]))

    def pieces(self) -> list[Array]:
        """The rows between each gap and the next."""
        return np.split(np.arange(len(self.t)), np.flatnonzero(gaps(self.t)) + 1)

    def jitter(self) -> Array:
        """(rows, nv): how far some rows are from a quartic through their neighbours, scaled to be as large as noise."""
        rows = spread_over(np.arange(len(self.t)), _JITTER_ROWS)
        smoothed, _ = self._filtered(rows, min(_JITTER_WINDOW, len(self.t)))
        return np.asarray(self.tracked.difference(smoothed, self.q[rows]) / np.sqrt(1 - _JITTER_LEVERAGE))

    def _filtered(self, rows: Array, window: int) -> tuple[Array, Array]:
        parts = [
            filtered(self.tracked.robots[name], self.t, self.q[:, q], self.v[:, v], window, rows)
            for name, (q, v) in self.tracked.places.items()
        ]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])


def spread_over(items: Array, most: int) -> Array:
    """All the items, or so many at even steps from the first to the last."""
    return np.asarray(items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)])


def checked_trials(
    sim: Simulation, logs: Logged | Sequence[Logged], controls: Controls | Sequence[Controls] | None
) -> list[Trial]:
    listed = list(logs) if isinstance(logs, list | tuple) and not hasattr(logs, "q") else [logs]
    given = list(controls) if isinstance(controls, list | tuple) else [controls] * len(listed)
    if not listed or len(given) != len(listed):
        raise ArgumentError(f"Give a log or a list of them, and controls for each: not {len(given)} for {len(listed)}.")
    trials = [_trial(sim, log, commands) for log, commands in zip(listed, given, strict=True)]
    if len({(frozenset(trial.tracked.robots), frozenset(trial.controls)) for trial in trials}) > 1:
        raise ArgumentError("Every log must be of the same robots and bodies, with the same kinds of command.")
    return trials


def _trial(sim: Simulation, log: Any, controls: Any) -> Trial:
    rows: dict[str, tuple[Any, ...]]
    if isinstance(log, Recording):  # Its torques are those of the step before each row.
        if log.t.ndim > 1:
            raise ArgumentError("Give a recording of one world, not of a batch.")
        rows = {k: (log.t, log[k].q, log[k].v, np.roll(log[k].applied_torque, -1, axis=0)) for k in log.names}
    elif isinstance(log, Mapping) and log and all(hasattr(x, "t") and hasattr(x, "q") for x in log.values()):
        rows = {name: (x.t, x.q, getattr(x, "v", None), getattr(x, "tau", None)) for name, x in log.items()}
    else:
        raise ArgumentError('A log is a Recording, or {"name": log} with what read_log gave for each robot or body.')
    if not isinstance(controls, Mapping | None):
        raise ArgumentError('Say what the controls are, as {"arm.target": rows}.')
    first = next(iter(rows.values()))[0]
    t = checked_times(first, np.size(first))
    if len(t) < 5:
        raise ArgumentError(f"The log has {len(t)} rows, which is too few to follow.")
    paths = {}
    commands = {key: _rows(value, key, len(t)) for key, value in (controls or {}).items()}
    for name, (times, q, v, tau) in rows.items():
        if name not in sim:
            raise unknown_name("body or robot", name, sim.names)
        if not np.array_equal(times, t):
            raise ArgumentError(f'The rows of "{name}" must be at the same times as the others\' in its log.')
        robot = sim[name].robot
        v = np.full((len(t), robot.nv), np.nan) if v is None else real(v, f"{name}.v", (robot.nv,))
        _rows(v[..., ~np.isnan(np.atleast_2d(v)[0])], f"{name}.v", len(t))
        paths[name] = (robot, unwrapped(robot, _rows(real(q, f"{name}.q", (robot.nq,)), f"{name}.q", len(t))), v)
        is_driven = np.isin(robot.model.coordinates.owners(), robot.actuated)
        if controls is None and tau is not None and is_driven.any():
            torques = np.where(is_driven, real(tau, f"{name}.tau", (robot.nv,)), 0.0)
            commands[f"{name}.torque"] = _rows(torques, f"{name}.tau", len(t))
    names = [name for name in sim.names if name in paths and paths[name][0].nv]
    if not names:
        raise ArgumentError("Nothing in the log can move. Give the log of a robot or of a free body.")
    robots, positions, velocities = zip(*(paths[name] for name in names), strict=True)
    return Trial(
        Tracked(dict(zip(names, robots, strict=True))), t, np.hstack(positions), np.hstack(velocities), commands
    )


def _rows(values: Any, name: str, count: int) -> Array:
    array = np.asarray(real(values, name), float)
    if array.ndim != 2 or len(array) != count:
        raise ArgumentError(f"{name} must have a row for each of the log's {count:,} times, not shape {array.shape}.")
    if len(wrong := np.argwhere(~np.isfinite(array))):
        raise ArgumentError(f"{name} is not finite in row {wrong[0, 0]}. Leave such rows out of the log.")
    return array
