"""Sparse LU factorisation in 3×3 blocks. It eliminates from the last triple to the first, so leaves go first."""

from torsor.compiler import Buffer, Int32, Mat, Struct, Vec, compiled, compiled_loop, for_every_lane
from torsor.spatial.compiled import minus_product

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
            upper[e] = upper[e] @ A.diagonal[k]
            A.diagonal[i] = minus_product(A.diagonal[i], upper[e], lower[e])
            g = starts[i]
            for f in range(starts[k], e):
                while columns[g] != columns[f]:
                    g += 1
                lower[g] = minus_product(lower[g], upper[e], lower[f])
                upper[g] = minus_product(upper[g], upper[f], lower[e])
    return weak


@compiled
def _inverted(A: Mat) -> tuple[Mat, Vec]:
    """A block's inverse and its pivots, by Gauss-Jordan. Cofactors would cancel when one direction is very stiff."""
    third = 1 / A.z.z
    z = A.z * third
    y, x = A.y - A.y.z * z, A.x - A.x.z * z
    middle = y.y
    second = 1 / middle
    lean, Yz = y.x * second, -A.y.z * third * second
    pivot, tilt = x.x - x.y * lean, z.x - z.y * lean
    X = Vec(1, -x.y * second, -A.x.z * third - x.y * Yz) * (1 / pivot)
    Y = Vec(0, second, Yz)
    return Mat(X, Y - lean * X, Vec(0, -z.y * second, third - z.y * Yz) - tilt * X), Vec(pivot, middle, A.z.z)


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
