"""Derivatives of the dynamics in closed form, O(n·depth) (Singh, Russell and Wensing 2022).

Those by q are along `integrate`. Nudging a joint by S turns all that it carries as one, while the motion of its parent
stays. Seen from what turns, the parent's velocity changes by Ψ̇ = V_P × S, and its acceleration by
Ψ̈ = A_P × S + V_P × Ψ̇.
"""

from typing import TypeAlias

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.aba import forward_dynamics
from torsor.dynamics.branches import gathered, in_branch_frames, twice_coriolis
from torsor.dynamics.crba import check_pairs
from torsor.dynamics.kinematics import PerBody, joint_poses
from torsor.dynamics.ltdl import Factorization
from torsor.dynamics.regrouping import regroup
from torsor.dynamics.rnea import upward
from torsor.dynamics.tree import WORLD, Tree
from torsor.spatial import cross_force, cross_motion, inverse_transform_motion, newton_euler, transform_inertia
from torsor.spatial.vectors import symmetric

Slopes: TypeAlias = tuple[Array, Array, Array]


def inverse_dynamics_derivatives(tree: Tree, q: Array, v: Array, a: Array) -> Slopes:
    """∂τ/∂q, ∂τ/∂v and ∂τ/∂a, each (nv, nv)."""
    check_pairs(tree, "The derivatives of the dynamics", 50)
    tree = regroup(tree)
    X_PB = joint_poses(tree, q)
    X_RB, S, V, I = in_branch_frames(tree, X_PB, v)
    lifted = tree.lifted_inertias()
    up, A, dP, ddP, dV, F, L = (PerBody() for _ in range(7))
    for i, body in enumerate(tree.bodies):
        up[i] = inverse_transform_motion(X_PB[i], upward(tree)) if body.parent == WORLD else up[body.parent]
        V_P = V[body.parent]
        A_P = A.get(body.parent, up[i])
        dP[i] = cross_motion(V_P, S[i])
        ddP[i] = cross_motion(A_P, S[i]) + cross_motion(V_P, dP[i])
        dV[i] = 2 * dP[i] if len(body.S) == 1 else dP[i] + cross_motion(V[i], S[i])  # Ψ̇ + Ṡ.
        A[i] = A_P + a[body.v] @ S[i] + v[body.v] @ dP[i]
        L[i] = transform_inertia(X_RB[i], lifted[i]) if i in lifted else np.zeros((6, 6))  # What gravity does not pull.
        F[i] = newton_euler(I[i], V[i], A[i]) - L[i] @ up[i]
    B = gathered(tree, {i: twice_coriolis(I[i], V[i]) for i in I})
    I, F, L = gathered(tree, I), gathered(tree, F), gathered(tree, L)
    tilt = {i: cross_motion(up[i], S[i]) for i in S}

    by_q, by_v = (np.zeros_like(q, shape=(tree.nv, tree.nv)) for _ in range(2))
    by_a = tree.armature_matrix(q)
    for i, body in reversed(list(enumerate(tree.bodies))):
        SI, SB, SL = S[i] @ I[i], S[i] @ B[i], S[i] @ L[i]
        F_q = dP[i] @ B[i].T + ddP[i] @ I[i] - tilt[i] @ L[i] + cross_force(S[i], F[i])
        F_v = S[i] @ B[i].T + dV[i] @ I[i]
        for j in tree.ancestry(i):
            own = body.v
            other = tree.bodies[j].v
            by_q[own, other] += SB @ dP[j].T + SI @ ddP[j].T - SL @ tilt[j].T
            by_v[own, other] += SB @ S[j].T + SI @ dV[j].T
            by_a[own, other] += SI @ S[j].T
            if j != i:
                by_q[other, own] += S[j] @ F_q.T
                by_v[other, own] += S[j] @ F_v.T
                by_a[other, own] += S[j] @ SI.T
    return by_q, by_v, symmetric(by_a)


def forward_dynamics_derivatives(tree: Tree, q: Array, v: Array, tau: Array) -> Slopes:
    """∂a/∂q, ∂a/∂v and ∂a/∂τ: since τ stays, the first two are −M⁻¹ times those of the inverse dynamics."""
    factorization = Factorization(tree, q, right_hand_sides=3 * tree.nv)
    by_q, by_v, M = inverse_dynamics_derivatives(tree, q, v, forward_dynamics(tree, q, v, tau))
    solved = factorization.solve(M, np.concatenate([-by_q, -by_v, np.eye(tree.nv)], axis=1))
    by_q, by_v, by_tau = np.split(solved, 3, axis=1)
    return by_q, by_v, symmetric(by_tau)
