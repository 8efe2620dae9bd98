"""Euler angles in all 24 conventions, named as in SciPy: "xyz" about fixed axes, "XYZ" about the moving ones."""

import numpy as np
from numpy.typing import ArrayLike

from torsor.errors import ArgumentError
from torsor.spatial import quaternions
from torsor.spatial.vectors import skew
from torsor.tracing import Array, real


def about_axis(axis: Array, angle: Array) -> Array:
    """The turn about a unit axis (Rodrigues). About a coordinate axis, the ones and zeros are exact."""
    along = axis[..., :, None] * axis[..., None, :]
    angle = angle[..., None, None]
    R: Array = along + (np.eye(3) - along) * np.cos(angle) + skew(axis) * np.sin(angle)
    return R


def from_euler(sequence: str, angles: ArrayLike) -> Array:
    """The rotation by three angles, in the order of `sequence`. URDF's roll, pitch and yaw are "xyz"."""
    axes, intrinsic = _axes(sequence)
    angle = real(angles, "angles", (3,))
    A, B, C = (about_axis(np.eye(3)[axis], angle[..., k]) for k, axis in enumerate(axes))
    R: Array = A @ B @ C if intrinsic else C @ B @ A
    return R


def to_euler(sequence: str, R: ArrayLike) -> Array:
    """The angles that give R (Bernardes and Viollet 2022). In gimbal lock the third is zero.

    The first and third are within ±π. The second is within ±π/2, or from 0 to π when an axis repeats.
    """
    axes, intrinsic = _axes(sequence)
    i, j, last = axes[::-1] if intrinsic else axes  # Turns about moving axes are fixed ones in reverse.
    k = 3 - i - j
    parity = 1 if (j - i) % 3 == 1 else -1
    q = quaternions.from_matrix(real(R, "R", (3, 3)))
    a, b, c, d = q[..., 0], q[..., 1 + i], q[..., 1 + j], parity * q[..., 1 + k]
    if last != i:  # A quarter turn about the middle axis makes the first and the last the same.
        a, b, c, d = a - c, b + d, c + a, d - b
    cosine, sine = np.hypot(a, b), np.hypot(c, d)
    half_sum, half_difference = np.arctan2(b, a), np.arctan2(d, c)
    sign = 1 if intrinsic else -1  # In a lock one of the two is noise: choose it to make the third angle zero.
    half_difference = np.where(sine < 1e-14, sign * half_sum, half_difference)
    half_sum = np.where(cosine < 1e-14, sign * half_difference, half_sum)
    angles = [_wrapped(half_sum - half_difference), 2 * np.arctan2(sine, cosine), _wrapped(half_sum + half_difference)]
    if last != i:
        angles[1:] = angles[1] - np.pi / 2, parity * angles[2]
    return np.stack(angles[::-1] if intrinsic else angles, axis=-1)


def _axes(sequence: str) -> tuple[list[int], bool]:
    """The axes' numbers, and whether they move with the body."""
    if isinstance(sequence, str) and len(sequence) == 3 and sequence[0] != sequence[1] != sequence[2]:
        for letters in ("xyz", "XYZ"):
            if set(sequence) <= set(letters):
                return [letters.index(letter) for letter in sequence], letters == "XYZ"
    raise ArgumentError(
        f"{sequence!r} is not an Euler sequence. Give three axes with none twice in a row, in lower case for fixed "
        'axes ("xyz") or upper case for moving ones ("ZYX").'
    )


def _wrapped(angle: Array) -> Array:
    return np.where(angle > np.pi, angle - 2 * np.pi, np.where(angle < -np.pi, angle + 2 * np.pi, angle))
