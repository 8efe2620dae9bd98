"""RRT-Connect (Kuffner and LaValle 2000): a tree from each end, which grow at random and towards each other."""

import numpy as np

from torsor.planning.paths.guard import Guard
from torsor.tracing import Array

_STRIDE = 0.1  # The longest edge towards a random point, as a share of the box's diagonal.
_SHORTEST = 0.02  # Of an edge that is kept, as a share of that.
_SHORT_OF = 0.7  # A blocked edge is kept for this share of its clear part.


class _Tree:
    def __init__(self, root: Array) -> None:
        self.points, self.parents = np.tile(root, (64, 1)), [-1]

    def nearest(self, q: Array) -> tuple[int, float]:
        gaps = self.points[: len(self.parents)] - q
        squares = np.einsum("ij,ij->i", gaps, gaps)
        k = int(squares.argmin())
        return k, float(squares[k]) ** 0.5

    def add(self, q: Array, parent: int) -> None:
        if (count := len(self.parents)) == len(self.points):
            self.points = np.tile(self.points, (2, 1))
        self.points[count] = q
        self.parents.append(parent)

    @property
    def newest(self) -> Array:
        point: Array = self.points[len(self.parents) - 1]
        return point

    def way_back(self) -> list[Array]:
        """From the newest point to the root."""
        found, k = [], len(self.parents) - 1
        while k >= 0:
            found.append(self.points[k])
            k = self.parents[k]
        return found


def connect(
    guard: Guard, start: Array, goal: Array, low: Array, high: Array, rng: "np.random.Generator", budget: int
) -> list[Array] | None:
    """The corners of a clear path within the box, unless `budget` random points do not find one."""
    if guard.passes(start, goal):
        return [start, goal]
    stride, trees = _STRIDE * float(np.linalg.norm(high - low)), (_Tree(start), _Tree(goal))

    def grown(tree: _Tree, toward: Array, most: float) -> float:
        """The share of the way there that was gained."""
        k, distance = tree.nearest(toward)
        q, share = tree.points[k], 1.0 if distance <= most else most / distance
        clear = guard.along(q, q + share * (toward - q))
        share *= 1.0 if clear == 1 else _SHORT_OF * clear
        if clear < 1 and share * distance < _SHORTEST * stride:
            return 0.0
        tree.add(q + share * (toward - q), k)
        return share

    for _ in range(budget):
        side = int(len(trees[1].parents) < len(trees[0].parents))
        tree, other = trees[side], trees[1 - side]
        if grown(tree, rng.uniform(low, high), stride) and grown(other, tree.newest, np.inf) == 1:
            there, back = (each.way_back() for each in trees)
            return there[::-1] + back[1:]
    return None
