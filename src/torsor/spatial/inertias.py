"""Spatial inertias: symmetric (6, 6) matrices that take a motion `[ω, v]` to a momentum.

A rigid body's is [[J, h×], [h×ᵀ, m·1]], with mass m, first moment h = m·c, and J about the frame's origin.
"""

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, operands
from torsor.spatial.transforms import parts
from torsor.spatial.vectors import blocks, cross, join, skew, symmetric, times, unskew


def spatial_inertia(mass: ArrayLike, center_of_mass: ArrayLike, inertia: ArrayLike) -> Array:
    """A rigid body's (6, 6) inertia, from its mass, its centre of mass and its (3, 3) inertia about that centre.

    It is [[J, h×], [h×ᵀ, m·1]], with h = m·c and J about the origin, and takes a motion to a momentum.
    """
    m, c, J = operands(mass=(mass, ()), center_of_mass=(center_of_mass, (3,)), inertia=(inertia, (3, 3)))
    h = m[..., None] * c
    return _rigid(m, h, J - skew(h) @ skew(c))


def transform_inertia(X_AB: ArrayLike, I_B: ArrayLike) -> Array:
    """(6, 6): a rigid body's inertia in the frame A, from the same in B. Only its ten parameters are read."""
    X, I = operands(X_AB=(X_AB, (4, 4)), I_B=(I_B, (6, 6)))
    R, p = parts(X)
    m, h, J = rigid_parts(I)
    turned = times(R, h)
    shifted = turned + m[..., None] * p
    return _rigid(m, shifted, R @ J @ R.mT - skew(p) @ skew(turned) - skew(shifted) @ skew(p))


def transform_articulated_inertia(X_AB: ArrayLike, I_B: ArrayLike) -> Array:
    """(6, 6): an inertia in the frame A, from any symmetric one in B, such as that of several jointed bodies."""
    X, I = operands(X_AB=(X_AB, (4, 4)), I_B=(I_B, (6, 6)))
    R, p = parts(X)
    P = skew(p)
    J, H, M = (R @ block @ R.mT for block in (I[..., :3, :3], I[..., :3, 3:], I[..., 3:, 3:]))
    M = symmetric(M)
    shifted = H + P @ M
    return blocks([[symmetric(J + P @ H.mT - shifted @ P), shifted], [shifted.mT, M]])


def newton_euler(I: ArrayLike, V: ArrayLike, A: ArrayLike) -> Array:
    """(6,): I·A + V ×* I·V, the wrench that gives a rigid body, moving at V, the spatial acceleration A."""
    I, V, A = operands(I=(I, (6, 6)), V=(V, (6,)), A=(A, (6,)))
    m, h, J = rigid_parts(I)
    w, alpha = V[..., :3], A[..., :3]
    a = A[..., 3:] + cross(w, V[..., 3:])  # The classical acceleration of the origin: with it, v drops out.
    torque = times(J, alpha) + cross(w, times(J, w)) + cross(h, a)
    return join(torque, m[..., None] * a + cross(alpha, h) + cross(w, cross(w, h)))


def rigid_parts(I: Array) -> tuple[Array, Array, Array]:
    """m, h and J."""
    return I[..., 5, 5], unskew(I[..., :3, 3:]), I[..., :3, :3]


def to_parameters(I: Array) -> Array:
    """(..., 10): m, h, and J's xx, xy, xz, yy, yz and zz."""
    m, h, J = rigid_parts(I)
    return np.concatenate([m[..., None], h, J[..., 0, :], J[..., 1, 1:], J[..., 2, 2:]], axis=-1)


def from_parameters(row: Array) -> Array:
    """The inverse of `to_parameters`."""
    return _rigid(row[..., 0], row[..., 1:4], row[..., np.array([[4, 5, 6], [5, 7, 8], [6, 8, 9]])])


def _rigid(m: Array, h: Array, J: Array) -> Array:
    H = skew(h)
    return blocks([[symmetric(J), H], [H.mT, m[..., None, None] * np.eye(3)]])
