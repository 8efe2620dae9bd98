"""The inertia tensor, and the second moment C = Σ m·x·xᵀ from which it follows as I = tr(C)·1 − C."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, real, variable
from torsor.compiler.trace import is_traced
from torsor.errors import ArgumentError
from torsor.findings import Finding, Report
from torsor.records import read_only

_NEXT, _LAST = [1, 2, 0], [2, 0, 1]
_DIAGONAL = np.diag_indices(3)


def _entry(row: int, column: int) -> Any:
    return property(lambda self: float(self._matrix[row, column]))


class InertiaTensor(NDArrayOperatorsMixin):
    """An inertia in kg·m². The products are matrix entries, as in URDF: ixy = −∫xy dm.

    NumPy takes it for its matrix, so `tensor @ omega` and `np.linalg.eigh(tensor)` work.
    """

    __slots__ = ("_matrix", "_report")

    def __init__(self, ixx: float, iyy: float, izz: float, ixy: float = 0, ixz: float = 0, iyz: float = 0) -> None:
        self._matrix = fixed([[ixx, ixy, ixz], [ixy, iyy, iyz], [ixz, iyz, izz]], "An inertia tensor", (3, 3)) + 0.0
        self._report = Report()

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, *, report: Iterable[Finding] = ()) -> "InertiaTensor":
        """Makes a tensor from a symmetric (3, 3) matrix, or from the three moments of a diagonal one."""
        I = checked_inertia(matrix, "An inertia tensor")
        tensor = cls(I[0, 0], I[1, 1], I[2, 2], I[0, 1], I[0, 2], I[1, 2])
        tensor._report = Report(report)
        return tensor

    ixx = _entry(0, 0)
    """The moment about x, in kg·m²."""
    iyy = _entry(1, 1)
    """The moment about y, in kg·m²."""
    izz = _entry(2, 2)
    """The moment about z, in kg·m²."""
    ixy = _entry(0, 1)
    """The product −∫xy dm, in kg·m²."""
    ixz = _entry(0, 2)
    """The product −∫xz dm, in kg·m²."""
    iyz = _entry(1, 2)
    """The product −∫yz dm, in kg·m²."""

    @property
    def matrix(self) -> Array:
        """(3, 3): the symmetric matrix, in kg·m²."""
        return read_only(self._matrix)

    @property
    def report(self) -> Report:
        """What was mended in the mesh that it came from, if it came from one."""
        return self._report

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self._matrix, dtype)

    def __getitem__(self, index: Any) -> Any:
        return self.matrix[index]

    def __len__(self) -> int:
        return 3

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        options = {k: v for k, v in options.items() if k != "out" or not isinstance(v[0], InertiaTensor)}
        matrices = (operand.matrix if isinstance(operand, InertiaTensor) else operand for operand in operands)
        return getattr(ufunc, method)(*matrices, **options)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, InertiaTensor):
            return bool(np.array_equal(self._matrix, other._matrix))
        return self._matrix == other

    def __ne__(self, other: object) -> Any:
        return not self == other if isinstance(other, InertiaTensor) else self._matrix != other

    def __repr__(self) -> str:
        entries = (f"{name}={getattr(self, name)!r}" for name in ("ixx", "iyy", "izz", "ixy", "ixz", "iyz"))
        return f"InertiaTensor({', '.join(entries)})"


def checked_inertia(value: ArrayLike, name: str) -> Array:
    """A symmetric (3, 3) matrix, from one or from its diagonal. It may be traced."""
    if real(value, name).shape == (3,):
        return np.diag(variable(value, name, (3,)))
    I = variable(value, f"{name} (or its three moments)", (3, 3))
    if not is_traced(I) and np.abs(I - I.T).max() > 1e-9 * np.abs(I).max():
        raise ArgumentError(f"{name} must be symmetric, not {I.tolist()}.")
    return I / 2 + I.T / 2


def is_semidefinite(C: Array, scale: float = 0.0) -> bool:
    """Whether a body can have this second moment. A rod and a plate are on the boundary, so rounding is allowed for."""
    spreads = np.linalg.eigvalsh(C)
    return bool(spreads[0] >= -1e-12 * max(abs(spreads[2]), scale))


def with_least_spread(C: Array, least: float) -> Array:
    """The nearest matrix, by the sum of squared differences, that has no eigenvalue under `least`."""
    spreads, axes = np.linalg.eigh(C)
    raised: Array = axes * np.maximum(spreads, least) @ axes.T
    return raised / 2 + raised.T / 2


def inertia_of(C: Array) -> Array:
    """tr(C)·1 − C. Each moment is the sum of the other two of C, so that a thin rod's smallest keeps its digits."""
    I = 0.0 - C
    diagonal = C[..., _DIAGONAL[0], _DIAGONAL[1]]
    I[..., _DIAGONAL[0], _DIAGONAL[1]] = diagonal[..., _NEXT] + diagonal[..., _LAST]
    return I


def second_moment_of(I: Array) -> Array:
    """tr(I)/2·1 − I. The two larger moments are subtracted first, for the same reason."""
    C = 0.0 - I
    diagonal = np.diagonal(I)
    larger = np.maximum(diagonal[_NEXT], diagonal[_LAST])
    smaller = np.minimum(diagonal[_NEXT], diagonal[_LAST])
    C[_DIAGONAL] = (larger - diagonal) / 2 + smaller / 2
    return C
