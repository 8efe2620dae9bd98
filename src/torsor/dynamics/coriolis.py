"""The Coriolis matrix that has the Christoffel symbols, O(n·depth) (Echeandia and Wensing 2021)."""

import numpy as np

from torsor.dynamics.composite import check_pairs
from torsor.dynamics.kinematics import joint_poses, world_poses
from torsor.dynamics.tree import WORLD, Tree
from torsor.spatial import cross_motion, skew, transform_inertia, transform_motion
from torsor.spatial.inertias import rigid_parts
from torsor.spatial.vectors import blocks
from torsor.tracing import Array


def coriolis_matrix(tree: Tree, q: Array, v: Array) -> Array:
    """C, (nv, nv), such that C·v is the bias without gravity and dM/dt − 2C is skew-symmetric.

    All of a branch is expressed in one frame R, that of its first body, so that a pair of joints costs a few dot
    products and the branch's place in the world plays no part.
    """
    check_pairs(tree, "The Coriolis matrix", 30)
    X_PB = joint_poses(tree, q)
    X_RB = world_poses(tree, {i: np.eye(4) if tree.bodies[i].parent == WORLD else X for i, X in X_PB.items()})
    V, S, dS, I, B = {WORLD: np.zeros(6)}, {}, {}, {}, {}
    for i, body in enumerate(tree.bodies):
        S[i] = transform_motion(X_RB[i], body.S)
        V[i] = V[body.parent] + v[body.v] @ S[i]
        dS[i] = cross_motion(V[i], S[i])
        I[i] = transform_inertia(X_RB[i], body.inertia)
        B[i] = _body_coriolis(I[i], V[i])

    C = np.zeros_like(q, shape=(tree.nv, tree.nv))
    for i, body in reversed(list(enumerate(tree.bodies))):
        column, by_rate, by_subspace = dS[i] @ I[i] + S[i] @ B[i].T, S[i] @ I[i], S[i] @ B[i]
        for j in tree.ancestry(i):
            C[tree.bodies[j].v, body.v] += S[j] @ column.T
            if j != i:
                C[body.v, tree.bodies[j].v] += by_rate @ dS[j].T + by_subspace @ S[j].T
        if body.parent != WORLD:
            I[body.parent], B[body.parent] = I[body.parent] + I[i], B[body.parent] + B[i]
    return C


def _body_coriolis(I: Array, V: Array) -> Array:
    """B = (dI/dt + (I·V)×̄*) / 2, for which B·V = V ×* I·V and B + Bᵀ = dI/dt. Its right half cancels exactly."""
    (_, h, J), momentum, zero = rigid_parts(I), I @ V, np.zeros((3, 3))
    T = skew(V[:3]) @ J - skew(V[3:]) @ skew(h)
    return blocks([[(T + T.T - skew(momentum[:3])) / 2, zero], [-skew(momentum[3:]), zero]])
