"""Forward dynamics by the articulated-body algorithm (ABA), O(n) (Featherstone 2008, ch. 7)."""

from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.crba import mass_matrix
from torsor.dynamics.kinematics import Axes, PerBody, body_velocities, joint_poses
from torsor.dynamics.ltdl import Factorization
from torsor.dynamics.pivots import Pivots
from torsor.dynamics.regrouping import regroup
from torsor.dynamics.rnea import external_wrenches, inverse_dynamics, upward
from torsor.dynamics.tree import WORLD, Tree
from torsor.spatial import inverse_transform_motion, newton_euler, transform_articulated_inertia, transform_force
from torsor.spatial.vectors import symmetric


def forward_dynamics(
    tree: Tree,
    q: Array,
    v: Array,
    tau: Array,
    *wrenches: Array,
    frames: Sequence[str] = (),
    axes: Axes = "world",
) -> Array:
    """Solves M·a + bias = τ + Σ Jᵀw.

    A mimic joint or a tendon's armature couples joints as the articulated-body recursion cannot. Then this solves with
    the mass matrix: `mass_matrix` and `inverse_dynamics` already include both.
    """
    if tree.has_followers or tree.rotors:
        factorization = Factorization(tree, q, right_hand_sides=1)
        bias = inverse_dynamics(tree, q, v, np.zeros_like(v), *wrenches, frames=frames, axes=axes)
        return factorization.solve(mass_matrix(tree, q), tau - bias)
    pivots = Pivots(tree, q)
    tree = regroup(tree)
    X_PB = joint_poses(tree, q)
    F_external = external_wrenches(tree, X_PB, wrenches, frames, axes)
    return articulated_body(tree, X_PB, v, tau, F_external, pivots)


def inverse_mass_matrix(tree: Tree, q: Array) -> Array:
    """M⁻¹, (nv, nv)."""
    factorization = Factorization(tree, q, right_hand_sides=tree.nv)
    identity = np.zeros_like(q, shape=(tree.nv, tree.nv)) + np.eye(tree.nv)
    return symmetric(factorization.solve(mass_matrix(tree, q), identity))


def articulated_body(tree: Tree, X_PB: PerBody, v: Array, tau: Array, F_external: PerBody, pivots: Pivots) -> Array:
    """The articulated-body algorithm, O(n) (Featherstone 2008, ch. 7).

    A joint's velocities are eliminated one at a time, so that no type of joint needs a matrix inverse.
    """
    V, c = body_velocities(tree, X_PB, v)
    I = {i: body.inertia for i, body in enumerate(tree.bodies)}
    P = {i: newton_euler(I[i], V[i], np.zeros(6)) - F_external[i] for i in I}
    armature, gain, free = tree.armature, {}, {}  # a[k] = free[k] − gain[k]·A, for the acceleration A just above k.

    for i, body in reversed(list(enumerate(tree.bodies))):
        for k, s in reversed(list(enumerate(body.S, start=body.v.start))):
            U = I[i] @ s
            inverse_D = pivots.inverse(k, s @ U + armature[k], tau)
            gain[k], free[k] = U * inverse_D, (tau[k] - s @ P[i]) * inverse_D
            I[i] = _freed(I[i], s, U, gain[k], armature[k])
            P[i] = P[i] + U * free[k]
        if body.parent != WORLD:
            I[body.parent] = I[body.parent] + transform_articulated_inertia(X_PB[i], I[i])
            P[body.parent] = P[body.parent] + transform_force(X_PB[i], P[i] + I[i] @ c[i])

    A = {WORLD: upward(tree)}
    a = np.zeros_like(tau)
    for i, body in enumerate(tree.bodies):
        A[i] = inverse_transform_motion(X_PB[i], A[body.parent]) + c[i]
        for k, s in enumerate(body.S, start=body.v.start):
            a[k] = free[k] - gain[k] @ A[i]
            A[i] = A[i] + s * a[k]
    return a


def _freed(I: Array, s: Array, U: Array, gain: Array, armature: Array) -> Array:
    """I − U·Uᵀ/D: the inertia that is felt through a joint that is free along `s`."""
    freed = symmetric(I - gain[:, None] * U)
    (along,) = np.nonzero(s)
    if len(along) == 1:  # Then freed·s = armature·U/D gives a row and a column outright: zeros, with no armature.
        row = np.arange(6) == along[0]
        reaction = gain * (armature * s[along[0]])
        return np.where(row[:, None], reaction, np.where(row, reaction[:, None], freed))
    return freed
