"""A log's arrays, checked, and the rows of them that a fit can use."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, positive, real
from torsor.errors import ArgumentError, quoted
from torsor.identification.drives import Drives
from torsor.robot import Robot
from torsor.robot.sampled_rates import centred, filtered, unwrapped

LEAST_ROWS = 50
_LEAST_TURN, _LEAST_SHIFT = 0.05, 0.005  # In rad and m. A joint that travels less is taken to be still.
CREEP = 0.02  # Of a joint's top speed. Below it, dry friction may be anything up to its limit.
_NO_EFFORT = (
    "Identification needs each joint's torque in N m, or a slider's force in N: in a table as tau_JOINT, and in a "
    "JointState as effort. For motors' currents, give currents=True or --currents, and the drives' gains."
)


class Samples(NamedTuple):
    """A row for each time. What the log lacks is NaN."""

    t: Array
    q: Array
    v: Array
    a: Array
    tau: Array

    def at(self, rows: Array | slice) -> "Samples":
        return Samples(*(array[rows] for array in self))

    def blocks(self, size: int) -> Iterator["Samples"]:
        return (self.at(slice(start, start + size)) for start in range(0, len(self.t), size))


def checked_samples(robot: Robot, q: Any, v: Any, a: Any, tau: Any, t: Any, drives: Drives | None = None) -> Samples:
    """Checks a log, and gives it without the rows in which a position or a given rate is missing.

    With no `t`, the rows are numbered. With `drives`, `tau` has their currents.
    """
    if tau is None:
        raise ArgumentError(f"The log has no efforts. {_NO_EFFORT}")
    coordinates = robot.model.coordinates
    q = _table(q, "q", coordinates.labels(velocities=False), None)
    labels = coordinates.labels(velocities=True)
    absent = np.broadcast_to(np.nan, (len(q), robot.nv))
    given = {"v": v, "a": a, "tau": tau}
    v, a, tau = (absent if x is None else _table(x, name, labels, len(q)) for name, x in given.items())
    if drives is not None:
        q, v, a, tau = *map(drives.joint_motion, (q, v, a)), drives.torques(tau)
    if lacking := _named(coordinates.labels(velocities=False), np.isnan(q).all(axis=0)):
        raise ArgumentError(f"The log has no positions of {lacking}. Record them, or weld them with robot.lock.")
    lacks_v, lacks_a = np.isnan(v).all(axis=0), np.isnan(a).all(axis=0)
    if t is None and (lacks_v.any() or lacks_a.any()):
        raise ArgumentError("Give t, each row's time in seconds, so that the missing rates can be derived.")
    passive = ~np.isin(coordinates.owners(), robot.actuated) & np.isnan(tau).all(axis=0)
    tau = np.where(passive, 0.0, tau) if passive.any() else tau
    log = Samples(np.arange(float(len(q))) if t is None else checked_times(t, len(q)), q, v, a, tau)
    broken = np.isnan(q).any(axis=1) | (np.isnan(v) & ~lacks_v).any(axis=1) | (np.isnan(a) & ~lacks_a).any(axis=1)
    log = log.at(~broken) if broken.any() else log
    if len(log.t) < LEAST_ROWS:
        raise ArgumentError(f"The log has {len(log.t)} whole rows, and a fit takes {LEAST_ROWS}. Record for longer.")
    return log._replace(q=unwrapped(robot, log.q)) if lacks_v.any() or lacks_a.any() else log


def checked_smooth(smooth: float) -> float:
    return 0.0 if smooth == 0 else float(positive(smooth, "smooth"))


def checked_times(t: Any, rows: int) -> Array:
    times = np.asarray(real(t, "t"), float)
    if times.shape != (rows,) or not np.isfinite(times).all():
        raise ArgumentError(f"t must be a finite time for each of the {rows:,} rows, and has shape {times.shape}.")
    if len(stuck := np.flatnonzero(np.diff(times) <= 0)):
        row = stuck[0] + 1
        how = "stands still" if times[row] == times[row - 1] else "runs backwards"
        raise ArgumentError(
            f"The log's time {how} at row {row}, from {times[row - 1]:.15g} s to {times[row]:.15g} s. Sort the rows, "
            "or give logs that were joined together times that follow each other."
        )
    return times


def moving_joints(robot: Robot, log: Samples) -> Array:
    """Whether each entry of `v` travels far enough to learn from. One of them must."""
    some = log.at(slice(None, None, len(log.t) // 20_000 + 1))
    travel = np.ptp(np.quantile(robot.difference(some.q[0], some.q), [0.005, 0.995], axis=0), axis=0)
    moves: Array = travel > np.where(robot.model.coordinates.turning(), _LEAST_TURN, _LEAST_SHIFT)
    if not moves.any():
        raise ArgumentError(
            f"The robot hardly moves in this log: no joint travels more than {travel.max():.2g} rad or m, so its "
            "torques say little. Record it along a wide motion, such as torsor.identification.excitation designs."
        )
    labels = robot.model.coordinates.labels(velocities=True)
    driven = robot.model.coordinates.owners()
    if lacking := _named(labels, moves & np.isnan(log.tau).all(axis=0)):
        raise ArgumentError(f"The log has no efforts of {lacking}. {_NO_EFFORT}")
    is_flat = np.fmax.reduce(log.tau) == np.fmin.reduce(log.tau)
    if empty := _named(labels, moves & is_flat & np.isin(driven, robot.actuated)):
        raise ArgumentError(f"The effort of {empty} is empty: it is the same in every row. {_NO_EFFORT}")
    return moves


def with_rates(robot: Robot, log: Samples, window: int, rows: Array | None = None) -> Samples:
    """The rates at these rows, or all that can be filtered with no lag. Accelerations that were given stay."""
    rows = centred(log.t, window) if rows is None else rows
    q, v, a = filtered(robot, log.t, log.q, log.v, window, rows)
    return Samples(log.t[rows], q, v, np.where(np.isnan(log.a[0]), a, log.a[rows]), log.tau[rows])


def sliding(log: Samples, moves: Array, creep: float = CREEP, motors: Iterable[Array] = ()) -> Samples:
    """The log with no torque where its joint is all but at rest, or one of these motors that it helps to turn."""

    def is_fast(v: Array) -> Array:
        return np.asarray(np.abs(v) > creep * np.quantile(np.abs(v), 0.99, axis=0))

    is_kept = moves & is_fast(log.v)
    for gears in motors:
        is_kept[:, gears != 0] &= is_fast(log.v @ gears)[:, None]
    return log._replace(tau=np.where(is_kept, log.tau, np.nan))


def rms(values: Array) -> Array:
    """The root mean square of each column, leaving out what is NaN. It is 0 if all is."""
    return np.asarray(np.sqrt(np.nansum(values**2, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)))


def _table(values: Any, name: str, labels: list[str], rows: int | None) -> Array:
    array = np.asarray(real(values, name), float)
    array = array[:, None] if array.ndim == len(labels) == 1 else array
    if array.ndim != 2 or array.shape[1] != len(labels) or rows not in (None, len(array)):
        shape = f"({'rows' if rows is None else rows}, {len(labels)})"
        raise ArgumentError(
            f"{name} must have shape {shape}, with a column for each of {quoted(labels)}, but has {array.shape}. If "
            "the log lacks a joint, record it, or weld it with robot.lock."
        )
    if len(wild := np.argwhere(np.abs(array) > 1e12)):
        raise ArgumentError(f'{name} of "{labels[wild[0, 1]]}" is {array[tuple(wild[0])]:g} in row {wild[0, 0]}.')
    return array


def _named(labels: list[str], chosen: Array) -> str:
    return quoted(labels[k] for k in np.flatnonzero(chosen))
