"""Sparse LU factorisation in 3×3 blocks. It eliminates from the last triple to the first, so leaves go first."""

from torsor.compiler import Buffer, Int32, Mat, Struct, Vec, compiled, compiled_loop, for_every_lane
from torsor.spatial.compiled import minus

SOUND = -1
_NOTHING = 1e-13  # A pivot under this fraction of its entry before elimination is rounding.


class BlockMatrix(Struct, uniform="starts columns"):
    """The pattern is symmetric, and has room for all that elimination fills in."""

    starts: Buffer[Int32]  # Of each triple's run of entries, and last where they end.
    columns: Buffer[Int32]  # The other triple of each entry. They are before the run's own, in rising order.
    diagonal: Buffer[Mat]
    lower: Buffer[Mat]  # In the run's row.
    upper: Buffer[Mat]  # In the run's column.


@compiled
def entry(A: BlockMatrix, row: int, column: int) -> int:
    e = A.starts[row]
    while A.columns[e] != column:
        e += 1
    return e


@for_every_lane
@compiled_loop
def factor(A: BlockMatrix, first: int, stop: int, scales: Buffer[Vec]) -> int:
    """Factors A in place, for triples that are joined to no others. Returns SOUND, or the velocity whose pivot is not.

    A pivot is not if it is nothing beside 1 / scales. The diagonal ends as its inverse, and `upper` as multipliers.
    """
    starts = A.starts
    columns = A.columns
    lower, upper = A.lower, A.upper
    weak = SOUND
    for k in range(stop - 1, first - 1, -1):
        inverse, pivots = _inverted(A.diagonal[k])
        sizes = abs(pivots) * scales[k]
        if not Vec(_NOTHING, _NOTHING, _NOTHING) <= sizes:
            weak = max(weak, 3 * k + (0 if min(sizes.y, sizes.z) >= _NOTHING else 1 if sizes.z >= _NOTHING else 2))
        A.diagonal[k] = inverse
        for e in range(starts[k], starts[k + 1]):
            i = columns[e]
            U = upper[e] @ inverse
            L = lower[e]
            upper[e], A.diagonal[i], g = U, minus(A.diagonal[i], U @ L), starts[i]
            for f in range(starts[k], e):
                while columns[g] != columns[f]:
                    g += 1
                lower[g], upper[g] = minus(lower[g], U @ lower[f]), minus(upper[g], upper[f] @ L)
    return weak


@compiled
def _inverted(A: Mat) -> tuple[Mat, Vec]:
    """A block's inverse and its pivots, by Gauss-Jordan. Cofactors would cancel when one direction is very stiff."""
    scale = 1 / A.z.z
    z = A.z * scale
    Z = Vec(0, 0, scale)
    y = A.y - A.y.z * z
    Y = Vec(0, 1, 0) - A.y.z * Z
    x = A.x - A.x.z * z
    X = Vec(1, 0, 0) - A.x.z * Z
    middle = y.y
    scale = 1 / y.y
    y, Y = y * scale, Y * scale
    x, X, z, Z = x - x.y * y, X - x.y * Y, z - z.y * y, Z - z.y * Y
    X = X * (1 / x.x)
    return Mat(X, Y - y.x * X, Z - z.x * X), Vec(x.x, middle, A.z.z)


@for_every_lane
@compiled
def solve(A: BlockMatrix, first: int, stop: int, x: Buffer[Vec]) -> None:
    """x becomes A⁻¹·x, given A's factors. In lanes, x must be scratch."""
    starts = A.starts
    columns = A.columns
    for k in range(stop - 1, first, -1):
        known = x[k]
        for e in range(starts[k], starts[k + 1]):
            x[columns[e]] -= A.upper[e] @ known
    for k in range(first, stop):
        rest = x[k]
        for e in range(starts[k], starts[k + 1]):
            rest -= A.lower[e] @ x[columns[e]]
        x[k] = A.diagonal[k] @ rest
