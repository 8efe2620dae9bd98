"""The small values of compiled loops, which live in registers. Their operators exist in compiled code alone."""

from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from torsor.arguments import Array


class Vec:
    """A vector: three numbers in one SIMD register.

    `a @ b` is the dot product, and the other operators go entry by entry.
    """

    x: float
    y: float
    z: float

    if TYPE_CHECKING:

        def __init__(self, x: float, y: float, z: float) -> None: ...
        def __getitem__(self, axis: int) -> float: ...
        def __neg__(self) -> "Vec": ...
        def __abs__(self) -> "Vec": ...
        def __add__(self, other: "Vec | float") -> "Vec": ...
        def __sub__(self, other: "Vec | float") -> "Vec": ...
        def __mul__(self, other: "Vec | float") -> "Vec": ...
        def __rmul__(self, other: float) -> "Vec": ...
        def __truediv__(self, other: "Vec | float") -> "Vec": ...
        def __le__(self, other: "Vec") -> bool: ...  # In every entry.
        @overload
        def __matmul__(self, other: "Vec") -> float: ...
        @overload
        def __matmul__(self, other: "Mat") -> "Vec": ...
        def __matmul__(self, other: "Vec | Mat") -> "float | Vec": ...
        def cross(self, other: "Vec") -> "Vec": ...
        def min(self, other: "Vec") -> "Vec": ...
        def max(self, other: "Vec") -> "Vec": ...
        def copysign(self, other: "Vec") -> "Vec": ...
        def where(self, positive: "Vec", otherwise: "Vec") -> "Vec": ...


class Mat(NamedTuple):
    """A matrix by its columns. `R @ v` is R·v, and `v @ R` is Rᵀ·v."""

    x: Vec
    y: Vec
    z: Vec

    if TYPE_CHECKING:

        @overload
        def __matmul__(self, other: Vec) -> Vec: ...
        @overload
        def __matmul__(self, other: "Mat") -> "Mat": ...
        def __matmul__(self, other: "Vec | Mat") -> "Vec | Mat": ...


class Pose(NamedTuple):
    """`X @ p` takes a point out of the frame. In memory it is (4, 3): the three axes, then the origin."""

    R: Mat
    p: Vec

    if TYPE_CHECKING:

        @overload
        def __matmul__(self, other: Vec) -> Vec: ...
        @overload
        def __matmul__(self, other: "Pose") -> "Pose": ...
        def __matmul__(self, other: "Vec | Pose") -> "Vec | Pose": ...


def packed(X: Array) -> Array:
    """(..., 4, 4) poses as they are in memory."""
    rows: Array = X[..., :3, :].mT
    return np.ascontiguousarray(rows) if type(rows) is np.ndarray else rows


def unpacked(rows: Array) -> Array:
    """The inverse of `packed`."""
    X = np.zeros_like(rows, shape=(*rows.shape[:-2], 4, 4))
    X[..., :3, :] = rows.mT
    X[..., 3, 3] = 1.0
    return X
