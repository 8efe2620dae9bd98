"""Velocities and accelerations from sampled positions, at even or uneven times."""

from collections.abc import Callable

import numpy as np

from torsor.errors import ArgumentError
from torsor.robot.robot import Robot
from torsor.tracing import Array

_DEGREE = 4
_NUMBERS_AT_A_TIME = 2**20
_MOST_IN_A_WINDOW = 10_001


def completed(robot: Robot, t: Array, q: Array, v: Array, a: Array, *, smooth: float = 0.0) -> tuple[Array, Array]:
    """`v` and `a`, with their columns of NaN derived: an acceleration from its velocity if that is given.

    Around each sample a quartic is fitted to the five nearest, or to those of about `smooth` seconds. It is fitted to
    `difference` from that sample, whose derivatives there are the robot's v and a, quaternions and all.
    """
    lacks_v, lacks_a = np.isnan(v[0]), np.isnan(a[0])
    if not (lacks_v.any() or lacks_a.any()):
        return v, a
    if len(t) < 3:
        raise ArgumentError(
            f"Deriving velocities and accelerations takes at least 3 rows, and the motion has {len(t)}."
        )
    window = int(min(max(smooth / np.median(np.diff(t)) // 2 * 2 + 1, _DEGREE + 1), len(t)))
    if window > _MOST_IN_A_WINDOW:
        raise ArgumentError(
            f"Smoothing over {smooth:g} s takes in {window:,} rows; the limit is {_MOST_IN_A_WINDOW:,}."
        )
    derived_v, derived_a = v, a
    if lacks_v.any():
        q = _unwrapped(robot, q)
        derived_v, derived_a = _fit(t, window, robot.nq, lambda own, near: robot.difference(q[own], q[near]))
    if (lacks_a & ~lacks_v).any():
        from_v, _ = _fit(t, window, robot.nv, lambda own, near: v[near] - v[own])
        derived_a = np.where(lacks_v, derived_a, from_v)
    return np.where(lacks_v, derived_v, v), np.where(lacks_a, derived_a, a)


def is_noisy(a: Array) -> Array:
    """For each column, whether most of it jumps from row to row, as differentiated noise does and motion does not."""
    if len(a) < 20:
        return np.zeros(a.shape[1], bool)
    jitter, size = np.abs(np.diff(a, 2, axis=0)).mean(axis=0), np.abs(a).mean(axis=0)
    return np.asarray((jitter > size) & (size > 1e-3))


def _fit(t: Array, window: int, width: int, change: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    """The first and second derivatives of `change(row, rows near it)`, by least squares."""
    rates, rows_at_a_time = [], max(_NUMBERS_AT_A_TIME // (window * (width + _DEGREE)), 1)
    for start in range(0, len(t), rows_at_a_time):
        own = np.arange(start, min(start + rows_at_a_time, len(t)))[:, None]
        near = np.clip(own - window // 2, 0, len(t) - window) + np.arange(window)
        span = t[near[:, -1:]] - t[near[:, :1]]
        powers = ((t[near] - t[own]) / span)[..., None] ** np.arange(min(_DEGREE + 1, window))
        Q, R = np.linalg.qr(powers)
        weights = np.linalg.solve(R, Q.mT)[:, 1:3] * np.stack([1 / span, 2 / span**2], axis=1)
        rates.append(weights @ change(own, near))
    first, second = np.concatenate(rates).swapaxes(0, 1)
    return first, second


def _unwrapped(robot: Robot, q: Array) -> Array:
    """Encoders give an unbounded joint's angle within one turn."""
    turning = robot.q_index(
        [name for name, joint in robot.model.coordinates.joints.items() if joint.type == "continuous"]
    )
    q = q.copy()
    q[:, turning] = np.unwrap(q[:, turning], axis=0)
    return q
