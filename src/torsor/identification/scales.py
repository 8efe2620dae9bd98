"""The factor by which each motor's logged effort stands to its torque: measured = g·(known + A·x).

Neighbouring joints carry the same links, so a log shows the ratios of their factors. One factor on them all is the same
as one on every mass: only a known payload tells that, or else the file's masses. x has a prior of unit variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from torsor.arguments import Array
from torsor.identification.base_parameters import Regression
from torsor.identification.drives import mixed
from torsor.identification.friction_laws import FrictionLaw
from torsor.identification.parameterization import Unknowns
from torsor.identification.robust_least_squares import lone_fit
from torsor.identification.samples import LEAST_ROWS, Samples, rms
from torsor.optimization.levenberg_marquardt import least_squares
from torsor.robot.motor_sizing import drive_loads

_FLAT = 100.0  # Times a joint's torque: the prior of friction and the like, which says nothing.
_SURE = 4.0  # Standard errors.
_LEAST_ERROR = 1e-3  # Of a torque.
_INDEPENDENT = 200  # Rows. What is left of a rough fit is mostly the model's error, which lasts.


class Factor(NamedTuple):
    value: float
    doubt: float  # Several standard errors.


class Rows(NamedTuple):
    """One log, by motors. Each is (rows, nv), with a further axis for columns."""

    measured: Array
    known: Array
    shared: Array  # What all of a robot's logs have in common: its links, armatures and offsets.
    own: Array  # Friction, which changes as the gears warm up.


class Equations(NamedTuple):
    """All the motors' rows, weighted by their noise and compressed by QR."""

    motor: Array
    A: Array
    known: Array
    measured: Array


class Scales(NamedTuple):
    factors: Array
    covariance: Array  # Of their logarithms.
    cost: float
    residual: Array  # Of the equations.


def leading_factors(columns: Sequence[Array], tau: Array, weights: Array) -> tuple[Factor, Factor]:
    """The factors on the first two columns. That of one which the others can make has no bound on its doubt."""
    A = np.column_stack(columns) * weights[:, None]
    b = np.nan_to_num(tau) * weights
    lengths = np.linalg.norm(A, axis=0) + 1e-100
    inverse = np.linalg.inv((A / lengths).T @ (A / lengths) + 1e-12 * np.eye(len(columns)))
    gains = inverse @ (b @ A / lengths) / lengths
    rows = min(int(np.count_nonzero(weights)), _INDEPENDENT)
    scatter = np.maximum(np.linalg.norm(A @ gains - b), _LEAST_ERROR * np.linalg.norm(b)) / np.sqrt(rows)
    doubts = _SURE * scatter * np.sqrt(np.diagonal(inverse)) / lengths
    return Factor(gains[0], doubts[0]), Factor(gains[1], doubts[1])


def rough_factors(whole: Regression, log: Samples, couplings: Array) -> tuple[Array, Array]:
    """Each motor's sign, and the size of its factor on the file's torques. That is NaN where they are too small."""
    unmix = np.linalg.inv(couplings.T)
    measured, known = mixed(unmix, log.tau), drive_loads(whole.robot, log.q, log.v, log.a) @ unmix.T
    v, a = log.v @ couplings.T, log.a @ couplings.T
    signs, sizes = np.ones(len(unmix)), np.full(len(unmix), np.nan)
    for m in np.flatnonzero(np.sum(~np.isnan(measured), axis=0) >= LEAST_ROWS):
        weights = 1.0 - np.isnan(measured[:, m])
        columns = [known[:, m], np.sign(v[:, m]) + v[:, m] / (rms(v)[m] + 1e-300), a[:, m], weights]
        rigid, rubbing = leading_factors(columns, measured[:, m], weights)
        surer = max(rubbing, rigid, key=lambda factor: abs(factor.value) / (factor.doubt + 1e-300))
        signs[m] = -1.0 if surer.value < -surer.doubt else 1.0
        sizes[m] = abs(rigid.value) if signs[m] * rigid.value > rigid.doubt else np.nan
    return signs, sizes


def motor_rows(whole: Regression, log: Samples, law: FrictionLaw, couplings: Array, spread: float, size: Array) -> Rows:
    """A log's rows, with its columns scaled by their priors. `size` is that of each joint's torque."""
    unknowns = Unknowns(whole, log, spread)
    start = unknowns.start
    Y = whole.all_columns(log.q, log.v, log.a)
    links = Y[..., :start] @ (spread * unknowns.scaling[:start, :start])
    laws = [x[..., None] * np.eye(whole.robot.nv) / (rms(x) + 1e-300) for x in law.columns(log.v).values()]
    terms = np.concatenate([Y[..., start:], *laws], axis=-1)
    terms *= _FLAT * (np.abs(terms).max(axis=0) > 0).T @ size
    is_shared = np.append(np.isin(whole.kinds[start:], ("armature", "offset")), np.zeros(2 * whole.robot.nv, bool))
    unmix = np.linalg.inv(couplings.T)
    known = drive_loads(whole.robot, log.q, log.v, log.a) @ unmix.T
    shared = np.concatenate([links, terms[..., is_shared]], axis=-1)
    return Rows(mixed(unmix, log.tau), known, unmix @ shared, unmix @ terms[..., ~is_shared])


def equations_of(logs: Sequence[Rows], *, is_wary: bool) -> Equations:
    """If it `is_wary`, no log counts for more than a few hundred rows, nor as exact."""
    parts = []
    for m in range(logs[0].measured.shape[1]):
        A = np.hstack([np.vstack([log.shared[:, m] for log in logs]), block_diag(*(log.own[:, m] for log in logs))])
        whole = np.column_stack([A, *(np.concatenate([log[k][:, m] for log in logs]) for k in (1, 0))])
        whole = whole[~np.isnan(whole[:, -1])]
        if len(whole) < LEAST_ROWS or not whole[:, -1].any():
            continue
        used = np.append(np.flatnonzero(whole[:, :-2].any(axis=0)), [-2, -1])
        columns, y = whole[:, used[:-1]], whole[:, -1]
        change, weights = lone_fit(columns, y)
        count = _lasting(weights * (y - columns @ change))
        if is_wary:
            count = max(count, len(y) / _INDEPENDENT) * max(_LEAST_ERROR * np.median(weights) * np.std(y), 1) ** 2
        R = np.asarray(np.linalg.qr(whole[:, used] * (weights / np.sqrt(count))[:, None], mode="r"))
        R = R[: len(used) - 1]  # A further row would have only what nothing explains.
        rows = np.zeros((len(R), 1 + whole.shape[1]))
        rows[:, 0], rows[:, 1:][:, used] = m, R
        parts.append(rows)
    rows = np.vstack([np.zeros((0, A.shape[1] + 3)), *parts])
    return Equations(rows[:, 0].astype(int), rows[:, 1:-2], rows[:, -2], rows[:, -1])


def fitted_scales(equations: Equations, start: Array, free: Array, doubt: float) -> Scales:
    """The factors start·exp(free·p), by least squares with x eliminated. p has a prior of the deviation `doubt`."""
    motor, A, known, measured = equations

    def linearised(p: Array) -> tuple[Array, Array]:
        g = (start * np.exp(free @ p))[motor]
        Q, R = np.linalg.qr(np.vstack([g[:, None] * A, np.eye(A.shape[1])]))
        target = np.append(measured - g * known, np.zeros(len(R)))
        residual = target - Q @ (Q.T @ target)
        slopes = np.vstack([(measured - residual[: len(g)])[:, None] * free[motor], np.zeros((len(R), len(p)))])
        J = np.vstack([slopes - Q @ (Q.T @ slopes), np.eye(len(p)) / doubt])
        return np.append(residual, -p / doubt), J

    p = least_squares(linearised, np.zeros(free.shape[1]), 1e-3, longest=1.0)
    residual, J = linearised(p)
    covariance = free @ np.linalg.inv(J.T @ J) @ free.T
    return Scales(start * np.exp(free @ p), covariance, float(residual @ residual), residual[: len(motor)])


def _lasting(residual: Array) -> float:
    """For how many rows an error lasts, from how much the means of runs of them vary."""
    lengths = (max(len(residual) // runs, 1) for runs in (100, 400))
    means = ((n, residual[: len(residual) // n * n].reshape(-1, n).mean(axis=1)) for n in lengths)
    return max(1.0, *(n * np.mean(x**2) / (np.mean(residual**2) + 1e-300) for n, x in means))
