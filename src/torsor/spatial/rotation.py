"""Rotations as (3, 3) matrices, and their other forms. Every function takes leading axes and traced arrays."""

import numpy as np
from numpy.typing import ArrayLike

from torsor.spatial import quaternions, series
from torsor.spatial.euler import from_euler, to_euler
from torsor.spatial.vectors import dot, skew
from torsor.tracing import Array, real

__all__ = ["exp", "from_euler", "from_quaternion", "log", "to_euler", "to_quaternion"]


def from_quaternion(wxyz: ArrayLike) -> Array:
    """The rotation of a quaternion, which is normalised first."""
    return quaternions.to_matrix(real(wxyz, "wxyz", (4,)))


def to_quaternion(R: ArrayLike) -> Array:
    """The unit quaternion `w x y z`, with w ≥ 0."""
    return quaternions.from_matrix(real(R, "R", (3, 3)))


def exp(rotation_vector: ArrayLike) -> Array:
    """The turn about a vector by its length in radians."""
    return quaternions.to_matrix(quaternions.exp(real(rotation_vector, "rotation_vector", (3,))))


def log(R: ArrayLike) -> Array:
    """The rotation vector, of length at most π."""
    return quaternions.log(to_quaternion(R))


def exp_jacobian(rotation_vector: ArrayLike) -> Array:
    """J such that exp(r + dr) = exp(r) @ exp(J @ dr): the right Jacobian. Its transpose is the left one."""
    r = real(rotation_vector, "rotation_vector", (3,))
    square, K = dot(r, r)[..., None], skew(r)
    J: Array = np.eye(3) - 2 * series.half_sine_ratio(square) ** 2 * K + series.sine_remainder(square) * (K @ K)
    return J


def log_jacobian(rotation_vector: ArrayLike) -> Array:
    """J such that log(exp(r) @ exp(d)) = r + J @ d: the inverse of `exp_jacobian`."""
    r = real(rotation_vector, "rotation_vector", (3,))
    K = skew(r)
    J: Array = np.eye(3) + K / 2 + series.cotangent_remainder(dot(r, r)[..., None]) * (K @ K)
    return J
