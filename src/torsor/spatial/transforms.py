"""Poses as (4, 4) matrices. `X_AB` is B's pose in A, and takes what is expressed in B to A."""

import math

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, operands, real, variable
from torsor.compiler.trace import is_traced
from torsor.errors import ArgumentError
from torsor.spatial import quaternions
from torsor.spatial.vectors import blocks, join, times

_LAST_ROW = np.array([[0.0, 0.0, 0.0, 1.0]])


def pose(position: ArrayLike, rotation: ArrayLike | None = None) -> Array:
    """(4, 4): the pose with a position, (3,), and a rotation, which is a (3, 3) matrix or a quaternion `w x y z`."""
    turn = np.eye(3) if rotation is None else real(rotation, "rotation")
    if (
        type(turn) is np.ndarray
        and turn.shape == (4, 4)
        and real(position, "position").ndim == 1
        and (turn[3] == _LAST_ROW).all()
    ):
        raise ArgumentError("rotation is a whole pose. Give its rotation, X[:3, :3].")
    if turn.shape[-1:] == (4,):
        turn = quaternions.to_matrix(turn)
    elif turn.shape[-2:] != (3, 3):
        raise ArgumentError(
            f"rotation must be a (3, 3) matrix or a quaternion of 4, not of shape {turn.shape}. "
            'For roll, pitch and yaw use torsor.spatial.rotation.from_euler("xyz", angles).'
        )
    p, R = operands(position=(position, (3,)), rotation=(turn, (3, 3)))
    return blocks([[R, p[..., None]], [np.broadcast_to(_LAST_ROW, (*p.shape[:-1], 1, 4))]])


def inverse(X_AB: ArrayLike) -> Array:
    """(4, 4): the inverse of a pose: X_BA, from X_AB."""
    R, p = parts(real(X_AB, "X_AB", (4, 4)))
    return pose(-times(R.mT, p), R.mT)


def transform_point(X_AB: ArrayLike, p_B: ArrayLike) -> Array:
    """(3,): a point's position in the frame A, from its position in B and B's (4, 4) pose in A."""
    X, p = operands(X_AB=(X_AB, (4, 4)), p_B=(p_B, (3,)))
    return times(X[..., :3, :], join(p, np.ones_like(p[..., :1])))


def parts(X: Array) -> tuple[Array, Array]:
    """The rotation and the position."""
    return X[..., :3, :3], X[..., :3, 3]


def checked_pose(value: ArrayLike | None, name: str) -> Array:
    """One rigid pose, or the identity for `None`. A rotation that was typed to a few digits is made exact."""
    return np.eye(4) if value is None else checked_poses(fixed(value, f"{name} (see torsor.pose)", (4, 4)), name)


def variable_pose(value: ArrayLike | None, name: str) -> Array:
    """Checks a pose that may be traced. A traced one is taken to be rigid."""
    return pose(*parts(variable(value, name, (4, 4)))[::-1]) if is_traced(value) else checked_pose(value, name)


def checked_poses(value: ArrayLike | None, name: str) -> Array:
    """Checks poses with any leading axes."""
    X = np.eye(4) if value is None else real(value, f"{name} (see torsor.pose)", (4, 4))
    if is_traced(X):
        raise ArgumentError(f"{name} cannot be a traced value here. Make this call outside the kernel.")
    if X.ndim == 2 and _is_exact(X):
        return X.copy()
    if not np.isfinite(X).all():
        raise ArgumentError(f"{name} must be finite numbers.")
    X, R = X.copy(), X[..., :3, :3].clip(-2, 2)  # No rotation reaches that, and its products cannot overflow.
    skewness = np.abs(R.mT @ R - np.eye(3)).max(axis=(-2, -1))
    if (skewness > 1e-3).any() or (np.linalg.det(R) < 0).any() or (np.abs(X[..., 3, :] - _LAST_ROW) > 1e-12).any():
        raise ArgumentError(
            f"{name} must be rigid: a rotation and a position above the row (0, 0, 0, 1), with no scale or mirror."
        )
    if (rough := skewness > 1e-14).any():
        U, _, Vt = np.linalg.svd(R[rough])
        X[..., :3, :3][rough] = U @ Vt
    X[..., 3, :] = _LAST_ROW
    return X


def _is_exact(X: Array) -> bool:
    """Whether one pose is rigid to its rounding. On so few numbers, Python is ten times quicker than NumPy."""
    (a, b, c, x), (d, e, f, y), (g, h, i, z), last = X.tolist()
    rows = a * a + b * b + c * c - 1, d * d + e * e + f * f - 1, a * d + b * e + c * f
    third = b * f - c * e - g, c * d - a * f - h, a * e - b * d - i  # It is the cross product of the others.
    return math.hypot(*rows, *third) < 3e-15 and math.isfinite(x + y + z) and last == [0, 0, 0, 1]
