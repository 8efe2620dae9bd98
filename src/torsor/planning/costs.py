"""Ready-made running costs for `ILQR`. A weight is one number, or an array with one for each velocity."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, positive, real
from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted

__all__ = ["effort", "energy", "smoothness"]


def effort(weight: ArrayLike = 1.0) -> Callable[..., Array]:
    """Σ weight·τ². With each motor's resistance over its torque constant squared, that is the heat in its windings."""
    weighted = _weighing(weight)

    def effort(tau: Array) -> Array:
        return weighted(tau)

    return effort


def energy(weight: ArrayLike = 1.0, *, softness: float = 1.0) -> Callable[..., Array]:
    """Σ weight·|τ·v|: the work of motors that gain nothing by braking. It is rounded off under `softness` watts."""
    weighted = _weighing(weight)
    soft = positive(softness, "softness")

    def energy(dt: Array, v: Array, a: Array, tau: Array) -> Array:
        power = tau * (v + a * dt / 2)  # At the start's speed, a kick from rest would be free.
        return weighted(power / np.sqrt(np.sqrt(power**2 + soft**2) + soft))  # Its square is √(power² + soft²) − soft.

    return energy


def smoothness(weight: ArrayLike = 1.0) -> Callable[..., Array]:
    """The cost of acceleration: Σ weight·a²."""
    weighted = _weighing(weight)

    def smoothness(a: Array) -> Array:
        return weighted(a)

    return smoothness


def _weighing(weight: ArrayLike) -> Callable[[Array], Array]:
    numbers = finite(real(weight, "weight"), "weight")
    if (numbers < 0).any():
        raise ArgumentError(f"A weight cannot be negative, but is {numbers.min():g}.")
    roots = np.sqrt(numbers)
    return lambda x: fitted(roots, "weight", x.shape) * x
