"""How freely a frame can move: the singular values and directions of its Jacobian."""

from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from torsor.dynamics.jacobians import frame_jacobians
from torsor.dynamics.kinematics import Axes
from torsor.dynamics.tree import Tree
from torsor.tracing import Array

Part: TypeAlias = Literal["full", "linear", "angular"]
ROWS = {"full": slice(0, 6), "angular": slice(0, 3), "linear": slice(3, 6)}

# Jacobi's method converges quadratically. These many sweeps, by the number of rows, bring it to rounding.
_SWEEPS = {3: 5, 6: 8}


def manipulability(tree: Tree, q: Array, *, frame: str, part: Part, axes: Axes) -> tuple[Array, Array, Array]:
    """Yoshikawa's measure, the singular values from the largest down, and a row for the direction of each.

    The measure is √det(J·Jᵀ), or √det(Jᵀ·J) if fewer joints move the frame than J has rows.
    """
    bodies = [tree.bodies[i] for i in tree.support([frame])]
    moving = sorted({k for body in bodies for k in range(body.v.start, body.v.stop)})
    tree.check_size("The manipulability", 1000 * len(moving))
    J = frame_jacobians(tree, q, frames=[frame], axes=axes)[0][ROWS[part], moving]
    values, directions = _left_singular(J)
    return np.prod(values[: max(len(moving), 1)], axis=0), values, directions


def _left_singular(J: Array) -> tuple[Array, Array]:
    """Turns pairs of rows until all are orthogonal (Hestenes 1958). It has no branch, so it can be traced.

    Working on J itself, not on J·Jᵀ, keeps a small singular value accurate to the rounding of the largest.
    """
    count, width = J.shape
    rows = list(np.concatenate([J, np.eye(count)], axis=1))  # The turns gather in the identity.
    for _ in range(_SWEEPS[count]):
        for i, j in combinations(range(count), 2):
            a, b = rows[i][:width], rows[j][:width]
            c, s = _orthogonalizing_turn(a @ a - b @ b, 2 * (a @ b))
            rows[i], rows[j] = c * rows[i] + s * rows[j], c * rows[j] - s * rows[i]
    table = np.stack(rows)
    return np.linalg.norm(table[:, :width], axis=1), table[:, width:]


def _orthogonalizing_turn(x: Array, y: Array) -> tuple[Array, Array]:
    """The cosine and sine of half the angle of (x, y). That turn also leaves the longer row first, which sorts them."""
    larger = np.maximum(abs(x), abs(y))
    settled = larger == 0
    x, y = np.where(settled, 1.0, x / np.where(settled, 1.0, larger)), y / np.where(settled, 1.0, larger)
    long_side = abs(x) + np.hypot(x, y)
    c, s = np.where(x < 0, y, long_side), np.where(x < 0, long_side, y)
    scale = 1 / np.hypot(long_side, y)
    return c * scale, s * scale
