"""Spatial motions `[ω, v]` and forces `[τ, f]`: changes of frame and cross products (Featherstone 2008, ch. 2).

A vector "in B" is taken at B's origin and has B's axes.
"""

from numpy.typing import ArrayLike

from torsor.arguments import Array, operands
from torsor.spatial.transforms import parts
from torsor.spatial.vectors import cross, join, times


def transform_motion(X_AB: ArrayLike, V_B: ArrayLike) -> Array:
    """(6,): a motion `[ω, v]` in the frame A, from the same motion in B and B's (4, 4) pose in A."""
    X, V = operands(X_AB=(X_AB, (4, 4)), V_B=(V_B, (6,)))
    R, p = parts(X)
    w = times(R, V[..., :3])
    return join(w, times(R, V[..., 3:]) + cross(p, w))


def transform_force(X_AB: ArrayLike, F_B: ArrayLike) -> Array:
    """(6,): a wrench `[τ, f]` or a momentum in the frame A, from the same in B and B's (4, 4) pose in A."""
    X, F = operands(X_AB=(X_AB, (4, 4)), F_B=(F_B, (6,)))
    R, p = parts(X)
    f = times(R, F[..., 3:])
    return join(times(R, F[..., :3]) + cross(p, f), f)


def inverse_transform_motion(X_AB: ArrayLike, V_A: ArrayLike) -> Array:
    """(6,): a motion `[ω, v]` in the frame B, from the same in A. It costs less than inverting the pose first."""
    X, V = operands(X_AB=(X_AB, (4, 4)), V_A=(V_A, (6,)))
    R, p = parts(X)
    return join(times(R.mT, V[..., :3]), times(R.mT, V[..., 3:] - cross(p, V[..., :3])))


def inverse_transform_force(X_AB: ArrayLike, F_A: ArrayLike) -> Array:
    """(6,): a wrench `[τ, f]` in the frame B, from the same in A. It costs less than inverting the pose first."""
    X, F = operands(X_AB=(X_AB, (4, 4)), F_A=(F_A, (6,)))
    R, p = parts(X)
    return join(times(R.mT, F[..., :3] - cross(p, F[..., 3:])), times(R.mT, F[..., 3:]))


def cross_motion(V: ArrayLike, M: ArrayLike) -> Array:
    """(6,): V × M, the rate of a motion M that is fixed in a body moving at V."""
    V, M = operands(V=(V, (6,)), M=(M, (6,)))
    w = V[..., :3]
    v = V[..., 3:]
    return join(cross(w, M[..., :3]), cross(w, M[..., 3:]) + cross(v, M[..., :3]))


def cross_force(V: ArrayLike, F: ArrayLike) -> Array:
    """(6,): V ×* F, the rate of a force or a momentum F that is fixed in a body moving at V."""
    V, F = operands(V=(V, (6,)), F=(F, (6,)))
    w = V[..., :3]
    v = V[..., 3:]
    return join(cross(w, F[..., :3]) + cross(v, F[..., 3:]), cross(w, F[..., 3:]))
