"""RRT-Connect (Kuffner and LaValle 2000): a tree from each end, which grow at random and towards each other."""

import math

import numpy as np

from torsor.planning.paths.guard import Guard
from torsor.planning.paths.regions import Region
from torsor.tracing import Array

_STRIDE = 0.1  # The longest edge towards a random point, as a share of the box's diagonal.
_SHORTEST = 0.002  # Of a blocked edge that is kept, likewise.
_SHORT_OF = 0.7  # A blocked edge is kept for this share of its clear part.
_DOUBLING = 500  # Random points, after which a base looks twice as far afield.


class _Tree:
    def __init__(self, root: Array) -> None:
        self.points, self.parents = np.tile(root, (64, 1)), [-1]
        self._terms = np.zeros((len(root) + 1, 64))  # p and −|p|²/2, from the root, so that one product ranks them all.

    def nearest(self, q: Array) -> tuple[int, float]:
        k = int((np.append(q - self.points[0], 1.0) @ self._terms[:, : len(self.parents)]).argmax())
        return k, math.dist(self.points[k], q)

    def add(self, q: Array, parent: int) -> None:
        if (count := len(self.parents)) == len(self.points):
            self.points, self._terms = np.tile(self.points, (2, 1)), np.tile(self._terms, 2)
        p = q - self.points[0]
        self.points[count], self._terms[:-1, count], self._terms[-1, count] = q, p, -(p @ p) / 2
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


def connect(guard: Guard, region: Region, rng: "np.random.Generator", budget: int) -> list[Array] | None:
    """The corners of a clear path within the region, unless `budget` random points do not find one."""
    if guard.passes(region.start, region.goal):
        return [region.start, region.goal]
    trees, (low, high) = (_Tree(region.start), _Tree(region.goal)), region.box(0)
    shortest = _SHORTEST * float(np.linalg.norm(high - low))

    def grown(tree: _Tree, toward: Array, most: float) -> float:
        """The share of the way there that was gained."""
        k, distance = tree.nearest(toward)
        q, share = tree.points[k], 1.0 if distance <= most else most / distance
        clear = guard.along(q, q + share * (toward - q))
        share *= 1.0 if clear == 1 else _SHORT_OF * clear
        if clear < 1 and share * distance < shortest:
            return 0.0
        tree.add(q + share * (toward - q), k)
        return share

    for attempt in range(budget):
        if attempt % _DOUBLING == 0:
            low, high = region.box(attempt // _DOUBLING)
            stride = _STRIDE * float(np.linalg.norm(high - low))
        side = int(len(trees[1].parents) < len(trees[0].parents))
        tree, other = trees[side], trees[1 - side]
        if grown(tree, rng.uniform(low, high), stride) and grown(other, tree.newest, np.inf) == 1:
            there, back = (each.way_back() for each in trees)
            return there[::-1] + back[1:]
    return None
