"""RRT-Connect (Kuffner and LaValle 2000): a tree from each end, which grow at random and towards each other."""

import numpy as np

from torsor.planning.paths.guard import Guard
from torsor.tracing import Array

_STRIDE = 0.1  # The longest edge towards a random point, as a share of the box's diagonal.
_SHORTEST = 0.02  # Of an edge that is kept, as a share of that.
_SHORT_OF = 0.7  # A blocked edge is kept for this share of its clear part.


class _Tree:
    def __init__(self, root: Array, weights: Array) -> None:
        self.points, self.parents, self._weights = np.tile(root, (64, 1)), [-1], weights
        self._scaled = self.points * weights

    def nearest(self, q: Array) -> tuple[int, float]:
        gaps = self._scaled[: len(self.parents)] - q * self._weights
        squares = np.einsum("ij,ij->i", gaps, gaps)
        k = int(squares.argmin())
        return k, float(squares[k]) ** 0.5

    def add(self, q: Array, parent: int) -> None:
        if (count := len(self.parents)) == len(self.points):
            self.points, self._scaled = np.tile(self.points, (2, 1)), np.tile(self._scaled, (2, 1))
        self.points[count], self._scaled[count] = q, q * self._weights
        self.parents.append(parent)

    def to_root(self, k: int) -> list[Array]:
        found = []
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
    weights = np.ones(len(start))
    stride = _STRIDE * float(np.linalg.norm(weights * (high - low)))
    trees = _Tree(start, weights), _Tree(goal, weights)
    tries = [0, 0]

    def grown(tree: _Tree, toward: Array, most: float) -> float:
        """The share of the way there that was gained."""
        k, distance = tree.nearest(toward)
        q, share = tree.points[k], most / max(distance, most)
        clear = guard.along(q, q + share * (toward - q))
        share *= 1.0 if clear == 1 else _SHORT_OF * clear
        if clear < 1 and share * distance < _SHORTEST * stride:
            return 0.0
        tree.add(q + share * (toward - q), k)
        return share

    for _ in range(budget):
        side = int(len(trees[1].parents) < len(trees[0].parents))
        tree, other = trees[side], trees[1 - side]
        if grown(tree, rng.uniform(low, high), stride) and grown(other, tree.points[len(tree.parents) - 1], 1e9) == 1:
            there, back = (each.to_root(len(each.parents) - 1) for each in trees)
            return there[::-1] + back[1:]
    return None
