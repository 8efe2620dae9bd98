"""Quaternions in the `x y z w` order of ROS, SciPy, PyBullet and Pinocchio."""

from numpy.typing import ArrayLike

from torsor.arguments import Array, real


def quaternion_to_xyzw(wxyz: ArrayLike) -> Array:
    """(..., 4): reorders Torsor's `w x y z` into `x y z w`, and changes nothing else."""
    return real(wxyz, "wxyz", (4,))[..., [1, 2, 3, 0]]


def quaternion_from_xyzw(xyzw: ArrayLike) -> Array:
    """(..., 4): reorders `x y z w` into Torsor's `w x y z`, and changes nothing else."""
    return real(xyzw, "xyzw", (4,))[..., [3, 0, 1, 2]]
