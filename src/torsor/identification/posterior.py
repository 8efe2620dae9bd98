"""The physically possible model that best fits the base parameters, and the doubt that is left around it.

It minimises |A·x − b|²/2 + Σ pull·(tr S − log det S) + |joints' x|²/2. The middle term is least at the file's values
and endless at the edge of what is possible (Lee, Wensing and Park 2020). All is convex, so there is one answer.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from torsor.arguments import Array
from torsor.identification.parameterization import BASIS, Unknowns, matrices
from torsor.identification.robust_least_squares import Normal

_LAST_BARRIER = 1e-7  # On the logarithm of a joint's term. It moves one by under a thousandth of its doubt.
_STRIDE = 30.0  # By which the data's weight grows, and that barrier shrinks, from one solve to the next.
_REDRAWS = 30
_INSIDE = 0.95  # Of the way to the edge of what is possible.


class Posterior(NamedTuple):
    unknowns: Unknowns
    x: Array
    root: Array  # Times its transpose, the covariance of x.
    prior_root: Array  # The same, were there no log.
    revealed: int  # In how many directions the log says more than was known.

    def deviations(self, root: Array) -> dict[str, Array]:
        """Each parameter's standard deviation, to first order."""
        step = 1e-5
        ahead, behind = (self.unknowns.named(self.x + sign * step * root.T) for sign in (1, -1))
        return {name: np.linalg.norm(ahead[name] - behind[name], axis=0) / (2 * step) for name in ahead}

    def draws(self, rng: np.random.Generator, count: int) -> Array:
        """Draws models.

        They are Gaussian in the inertial parameters, so that what the log fixed stays fixed, and cut off at the
        possible.
        """
        unknowns = self.unknowns
        steps = np.zeros((count, len(self.x)))
        reach = np.full(count, np.inf)
        C = np.linalg.inv(np.linalg.cholesky(unknowns.ratios(self.x)))
        for _ in range(_REDRAWS):
            again = np.flatnonzero(reach > _INSIDE)
            steps[again] = rng.standard_normal((len(again), len(self.x))) @ self.root.T
            changes = np.linalg.eigvalsh(C @ matrices(steps[again, : unknowns.start]) @ C.mT)
            reach[again] = -changes.min(axis=(1, 2), initial=0.0)
        return np.asarray(self.x + steps * (_INSIDE / np.maximum(reach, _INSIDE))[:, None])


def posterior(unknowns: Unknowns, equations: Normal, widening: float = 1.0) -> Posterior:
    R, b = (part / widening for part in equations.root())
    A = R @ unknowns.regression.regrouping
    A, b = A @ unknowns.scaling, b - A @ unknowns.shift
    x = np.concatenate([np.zeros(unknowns.start), unknowns.is_bounded])
    weight = 1 / max(float(np.sum((A @ x - b) ** 2)), 1.0)
    barrier = 1.0
    while weight < 1 or barrier > _LAST_BARRIER:
        weight, barrier = min(weight * _STRIDE, 1.0), max(barrier / _STRIDE, _LAST_BARRIER) if weight == 1 else 1.0
        x = _newton(unknowns, np.sqrt(weight) * A, np.sqrt(weight) * b, barrier, x)
    P = _pull(unknowns, x, 0.0)[0]
    root = np.linalg.inv(np.linalg.qr(np.vstack([A, P]), mode="r"))
    prior_root = np.linalg.inv(P)
    revealed = int(np.sum(np.linalg.svd(A @ prior_root, compute_uv=False) > 1))
    return Posterior(unknowns, x, root, prior_root, revealed)


def _pull(unknowns: Unknowns, x: Array, barrier: float) -> tuple[Array, Array, Array]:
    """P and p, such that all but the data has the Hessian Pᵀ·P and the gradient Pᵀ·p; and S's inverse factors."""
    S = unknowns.ratios(x)
    own = x[unknowns.start :]
    pulls = np.sqrt(unknowns.pulls)
    factors = np.linalg.cholesky(S)
    C = np.linalg.inv(factors)
    blocks = pulls[:, None, None] * np.einsum("aij,lbij->lab", BASIS, C[:, None] @ BASIS @ C.mT[:, None])
    slopes = pulls[:, None] * np.einsum("aij,lij->la", BASIS, factors.mT @ factors - np.eye(4))
    nearness = _nearness(unknowns, x)
    stiffness = np.sqrt(1 + barrier * nearness**2)
    return block_diag(*blocks, np.diag(stiffness)), np.append(slopes, (own - barrier * nearness) / stiffness), C


def _nearness(unknowns: Unknowns, x: Array) -> Array:
    """The inverse of how far each joint's term is from zero, in x."""
    return np.divide(unknowns.units, unknowns.terms(x), out=np.zeros_like(unknowns.units), where=unknowns.is_bounded)


def _newton(unknowns: Unknowns, A: Array, b: Array, barrier: float, x: Array) -> Array:
    """Newton's method. Its steps are by least squares, which has only the root of the Hessian's condition number."""
    for _ in range(100):
        P, p, C = _pull(unknowns, x, barrier)
        R = np.asarray(np.linalg.qr(np.block([[A, (A @ x - b)[:, None]], [P, p[:, None]]]), mode="r"))[: len(x)]
        step = -solve_triangular(R[:, :-1], R[:, -1])
        decrement = R[:, -1] @ R[:, -1]
        if decrement < 1e-3 * barrier:
            break
        own = step[unknowns.start :]
        rates = np.append(np.linalg.eigvalsh(C @ matrices(step[: unknowns.start]) @ C.mT), own * _nearness(unknowns, x))
        weights = np.append(np.repeat(unknowns.pulls, 4), np.full(len(own), barrier))
        x = x + _best_length(decrement, np.sum((A @ step) ** 2) + own @ own, weights, rates) * step
    return x


def _best_length(descent: float, curvature: float, weights: Array, rates: Array) -> float:
    """The exact line search: where the slope along a step is zero.

    Each logarithm there is −weight·log(1 + length·rate).
    """
    short = 0.0
    long = 0.99 / max(-rates.min(), 0.25)
    for _ in range(30):
        length = (short + long) / 2
        slope = length * (curvature + weights @ (rates**2 / (1 + length * rates))) - descent
        short, long = (length, long) if slope < 0 else (short, length)
    return short
