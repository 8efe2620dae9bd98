"""Velocities and accelerations from sampled positions, at even or uneven times."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, quoted
from torsor.findings import Finding
from torsor.optimization.blas_threads import one_blas_thread
from torsor.robot.robot import Robot

_DEGREE = 4
_NUMBERS_AT_A_TIME = 2**20
_MOST_IN_A_WINDOW = 10_001
_ENOUGH_TO_JUDGE = 20  # Rows.
_GAP = 5  # Times a long step.


class Rates(NamedTuple):
    v: Array
    a: Array
    findings: list[Finding]  # What was derived, and why any of it should be doubted.


class _Fit(NamedTuple):
    """A polynomial fit. At each row: how far the fit is from the sample, and its first and second derivatives."""

    misfit: Array
    first: Array
    second: Array


@one_blas_thread
def completed(robot: Robot, t: Array, q: Array, v: Array, a: Array, *, smooth: float = 0.0) -> Rates:
    """Derives the columns of `v` and `a` that are NaN: an acceleration from its velocity if that is given.

    Around each sample a quartic is fitted to the five nearest, or to those of about `smooth` seconds. It is fitted to
    `difference` from that sample, whose derivatives there are the robot's v and a, quaternions and all.
    """
    lacks_v, lacks_a = np.isnan(v[0]), np.isnan(a[0])
    if len(t) < 3:
        if lacks_v.any() or lacks_a.any():
            raise ArgumentError(f"Deriving velocities and accelerations takes 3 rows, and the motion has {len(t)}.")
        return Rates(v, a, [])
    window = window_of(t, smooth)
    q = unwrapped(robot, q)
    of_q, of_v = _fits(robot, t, q, v, window, np.arange(len(t)))
    derived_a = np.where(lacks_v, of_q.second, of_v.first)
    rates = np.where(lacks_v, of_q.first, v), np.where(lacks_a, derived_a, a)

    doubts = []
    if len(t) >= _ENOUGH_TO_JUDGE:
        misfit = np.abs(np.where(lacks_v, of_q.misfit, of_v.misfit)).max(axis=0)
        travel = np.ptp(np.where(lacks_v, robot.difference(q[0], q), v), axis=0)
        differ = (~lacks_v & _disagree(v, of_q.first)) | (~lacks_a & _disagree(a, derived_a))
        erased = (lacks_v | lacks_a) & (misfit > 0.05 * travel) & (misfit > 1e-3)
        doubts = [
            ("noisy", lacks_a & _is_noisy(derived_a), "are mostly noise, rounding or a jump: mend them or smooth them"),
            ("oversmoothed", erased, "lose part of the motion to smoothing: smooth over less time"),
            ("inconsistent", differ, "do not match the motion: check their units, and that they were recorded"),
        ]
    return Rates(*rates, list(_findings(robot, lacks_v, lacks_a, doubts)))


def filtered(robot: Robot, t: Array, q: Array, v: Array, window: int, rows: Array) -> tuple[Array, Array, Array]:
    """`q`, `v` and `a` at these rows, all from the quartics, which have no lag at the `centred` rows.

    `q` is `unwrapped`. The columns of `v` that are NaN come from it.
    """
    lacks_v = np.isnan(v[0])
    of_q, of_v = _fits(robot, t, q, v, window, rows)
    rates = np.where(lacks_v, of_q.first, v[rows] + of_v.misfit), np.where(lacks_v, of_q.second, of_v.first)
    return robot.integrate(q[rows], of_q.misfit), *rates


def gaps(t: Array) -> Array:
    """Whether each step from a row to the next is far longer than most."""
    steps = np.diff(t)
    return np.asarray(steps > _GAP * np.quantile(steps, 0.9))


def centred(t: Array, window: int) -> Array:
    """The rows that have half a window on each side, with no gap in it."""
    stretch = np.concatenate([[0], np.cumsum(gaps(t))])
    return np.flatnonzero(stretch[window - 1 :] == stretch[: max(len(t) - window + 1, 0)]) + window // 2


def _fits(robot: Robot, t: Array, q: Array, v: Array, window: int, rows: Array) -> tuple[_Fit, _Fit]:
    of_q = _fit(t, window, rows, robot.nq, lambda own, near: robot.difference(q[own], q[near]))
    if np.isnan(v[0]).all():
        return of_q, of_q
    return of_q, _fit(t, window, rows, robot.nv, lambda own, near: v[near] - v[own])


def _findings(robot: Robot, lacks_v: Array, lacks_a: Array, doubts: list[tuple[str, Array, str]]) -> Iterator[Finding]:
    names = np.array(robot.model.coordinates.labels(velocities=True), object)
    for quantity, derived in (("velocities", lacks_v), ("accelerations", lacks_a)):
        if derived.any():
            which = "" if derived.all() else f" of {quoted(names[derived])}"
            yield Finding("info", "derived", f"the {quantity}{which} were derived.")
    for code, doubted, message in doubts:
        if doubted.any():
            yield Finding("warning", code, f"the rates of {quoted(names[doubted])} {message}.")


def _is_noisy(a: Array) -> Array:
    """Whether each column jumps from row to row, all along or in one spike, as motion does not."""
    jitter = np.abs(np.diff(a, 2, axis=0))
    size = np.abs(a)
    all_along = jitter.mean(axis=0) > size.mean(axis=0)
    spike = (4 * jitter.max(axis=0) > size.max(axis=0)) & (size.max(axis=0) > 20 * np.quantile(size, 0.9, axis=0))
    return np.asarray((all_along | spike) & (size.max(axis=0) > 1e-3))


def _disagree(given: Array, derived: Array) -> Array:
    gap = np.abs(given - derived).mean(axis=0)
    size = np.abs(derived).mean(axis=0)
    return np.asarray((gap > 0.5 * size + 1e-3) & ~_is_noisy(derived))


def window_of(t: Array, smooth: float) -> int:
    """How many rows make about `smooth` seconds."""
    rows = min(smooth, t[-1] - t[0]) / np.median(np.diff(t))
    window = int(min(max(rows // 2 * 2 + 1, _DEGREE + 1), len(t)))
    if window > _MOST_IN_A_WINDOW:
        raise ArgumentError(f"Smoothing over {smooth:g} s takes {window:,} rows; the limit is {_MOST_IN_A_WINDOW:,}.")
    return window


def _fit(t: Array, window: int, rows: Array, width: int, change: Callable[[Array, Array], Array]) -> _Fit:
    """Fits `change(row, rows near it)` by least squares."""
    fits = []
    rows_at_a_time = max(_NUMBERS_AT_A_TIME // (window * (width + _DEGREE)), 1)
    for start in range(0, len(rows), rows_at_a_time):
        own = rows[start : start + rows_at_a_time, None]
        near = np.clip(own - window // 2, 0, len(t) - window) + np.arange(window)
        span = t[near[:, -1:]] - t[near[:, :1]]
        x = (t[near] - t[own]) / span
        x = x[:1] if np.abs(x - x[0]).max() < 1e-10 else x  # Even times share their weights.
        Q, R = np.linalg.qr(np.polynomial.polynomial.polyvander(x, min(_DEGREE, window - 1)))
        try:
            weights = np.linalg.solve(R, Q.mT)[:, :3] * np.stack([span**0, 1 / span, 2 / span**2], axis=1)
        except np.linalg.LinAlgError:
            raise ArgumentError("The times are too uneven to derive rates from.") from None
        fits.append(weights @ change(own, near))
    return _Fit(*np.concatenate(fits).swapaxes(0, 1))


def unwrapped(robot: Robot, q: Array) -> Array:
    """Encoders give an unbounded joint's angle within one turn."""
    joints = robot.model.coordinates.joints
    turning = robot.q_index([name for name, joint in joints.items() if joint.type == "continuous"])
    q = q.copy()
    q[:, turning] = np.unwrap(q[:, turning], axis=0)
    return q
