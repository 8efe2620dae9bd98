"""The Levenberg-Marquardt method for nonlinear least squares, within bounds.

Its steps have no branch and take any leading axes, so they run on batches of numbers and can be traced. A caller
repeats: linearise at the trial point, take `damped_step` from there, and let `judged` say where the next trial is.
`least_squares` does that for one problem.

The damping is a multiple, the *caution*, of the squared error (Sugihara 2011). So steps are short far from a solution
or at a singularity, which keeps them on their branch, and become Gauss-Newton's near one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.optimization.cholesky import solve_positive
from torsor.spatial.vectors import symmetric, times

_LEAST_DAMPING = 1e-13  # Keeps a singular matrix's pivots above their rounding.
_FIRST_CAUTION = 1e-6  # A lone problem starts near its answer, so its first step is all but Gauss-Newton's.
_STALLED = 1e-3  # Of the tolerance. A step that has been damped to this has found only rounding.
_MOST_STEPS = 100


class Iterate(NamedTuple):
    """The state of a descent. It starts with `best` at `trial`, and an infinite `cost`."""

    trial: Array  # (..., n): the point to linearise at next.
    best: Array
    cost: Array  # (...): the squared error at `best`.
    caution: Array


def damped_step(
    J: Array,
    e: Array,
    damping: Array,
    wanted: Array,
    room: tuple[Array, Array] | None = None,
    limited: Array | bool = True,
) -> Array:
    """The step x that minimises ‖J·x − e‖² + damping·‖x − wanted‖².

    An entry that is `limited`, and would leave the interval `room`, stops there, and the others make up for it.
    """
    damping = (damping + _LEAST_DAMPING)[..., None, None]
    x = wanted + _damped_solution(J, e - times(J, wanted), damping)
    if room is None or not np.any(limited):
        return x
    stopped = np.where(limited, (x < room[0]) | (x > room[1]), False)
    wanted = np.where(stopped, np.clip(x, *room), wanted)
    return wanted + _damped_solution(np.where(stopped[..., None, :], 0.0, J), e - times(J, wanted), damping)


def judged(iterate: Iterate, cost: Array, stepped: Array, least_caution: Array | float) -> Iterate:
    """The next state, given the cost at the trial point and the point that a step from there leads to.

    A trial that is worse than the best, or is not a number, is dropped: the best is tried again with more caution.
    """
    is_kept = cost <= iterate.cost
    eased = np.where(cost < iterate.cost, np.maximum(iterate.caution / 2, least_caution), iterate.caution)
    return Iterate(
        trial=np.where(is_kept[..., None], stepped, iterate.best),
        best=np.where(is_kept[..., None], iterate.trial, iterate.best),
        cost=np.where(is_kept, cost, iterate.cost),
        caution=np.where(is_kept, eased, 8 * iterate.caution),
    )


def least_squares(
    linearised: Callable[[Array], tuple[Array, Array]], start: Array, tolerance: float, *, longest: float = np.inf
) -> Array:
    """The x of one unbounded problem, in numbers. It ends once a step would take under `tolerance` from ‖e‖².

    `linearised(x)` gives e, and the J for which a step leaves e − J·step. The steps are taken on J's singular vectors,
    since JᵀJ would lose the directions that only a weak prior holds. No entry of one is over `longest`.
    """
    iterate = Iterate(start, start, np.array(np.inf), np.array(_FIRST_CAUTION))
    for _ in range(_MOST_STEPS):
        e, J = linearised(iterate.trial)
        cost = e @ e
        step = np.zeros_like(start)
        if cost <= iterate.cost:
            U, s, Vt = np.linalg.svd(J, full_matrices=False)
            if np.sum((e @ U) ** 2) < tolerance:
                return iterate.trial
            step = damped_step(s[:, None] * Vt, e @ U, iterate.caution * cost, step)
            if np.sum((J @ step) ** 2) < _STALLED * tolerance:
                return iterate.trial
            step = step / max(np.abs(step).max() / longest, 1.0)
        iterate = judged(iterate, cost, iterate.trial + step, 0.0)
    return iterate.best


def _damped_solution(J: Array, e: Array, damping: Array) -> Array:
    """(JᵀJ + damping·I)⁻¹·Jᵀ·e, through the smaller of the two squares of J."""
    rows, columns = J.shape[-2:]
    if rows <= columns:
        return times(J.mT, solve_positive(symmetric(J @ J.mT) + damping * np.eye(rows), e[..., None])[..., 0])
    return solve_positive(symmetric(J.mT @ J) + damping * np.eye(columns), J.mT @ e[..., None])[..., 0]
