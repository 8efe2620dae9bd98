"""Solves with the mass matrix by M = Lᵀ·D·L, leaves first, which keeps a tree's zeros (Featherstone 2008, §6.5)."""

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.crba import check_pairs
from torsor.dynamics.pivots import Pivots
from torsor.dynamics.tree import Tree
from torsor.spatial.vectors import symmetric

_COLUMNS = 4  # Solved at a time, so that their numbers stay in registers.


class Factorization:
    """The LᵀDL factors of a mass matrix.

    Making one finds where L is not zero, and refuses work that is too large before any of it is traced.
    """

    def __init__(self, tree: Tree, q: Array, right_hand_sides: int) -> None:
        what = "Solving with the mass matrix"
        check_pairs(tree, what, 20)
        self._pivots = Pivots(tree, q)
        self._pattern = _pattern(tree)
        tree.check_size(what, sum(len(row) * (len(row) + 2 * right_hand_sides) for row in self._pattern) // 2)

    def solve(self, M: Array, b: Array) -> Array:
        """M⁻¹·b, for `b` of shape (nv,) or (nv, columns)."""
        M, L, inverse_D = M.copy(), {}, np.zeros_like(M, shape=len(M))
        for k, before in reversed(list(enumerate(self._pattern))):
            inverse_D[k] = self._pivots.inverse(k, M[k, k], b)
            L[k] = M[k, before] * inverse_D[k]
            M[np.ix_(before, before)] -= symmetric(L[k][:, None] * M[k, before])
        X = (b if b.ndim == 2 else b[:, None]).copy()
        for x in (X[:, first : first + _COLUMNS] for first in range(0, X.shape[1], _COLUMNS)):
            for k, before in reversed(list(enumerate(self._pattern))):
                x[before] -= L[k][:, None] * x[k]
                x[k] *= inverse_D[k]
            for k, before in enumerate(self._pattern):
                x[k] -= L[k] @ x[before]
        return X.reshape(b.shape)


def _pattern(tree: Tree) -> list[Array]:
    """The earlier velocities that each one is coupled to, once the later ones are eliminated."""
    coupled: list[set[int]] = [set() for _ in range(tree.nv)]
    velocities = [range(body.v.start, body.v.stop) for body in tree.bodies]
    for i, own in enumerate(velocities):
        for j, k in ((j, k) for above in tree.ancestry(i) for j in velocities[above] for k in own if j != k):
            coupled[max(j, k)].add(min(j, k))
    for rotor in tree.rotors:
        turning = np.flatnonzero(rotor.gears).tolist()
        for place, k in enumerate(turning):
            coupled[k].update(turning[:place])
    for row in reversed(coupled):
        if row:  # Eliminating a velocity couples all in its row. The last of them hands that on in its turn.
            coupled[max(row)] |= row - {max(row)}
    return [np.array(sorted(row), int) for row in coupled]
