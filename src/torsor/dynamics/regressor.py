"""The inverse dynamics as a linear function of the inertial parameters: τ = Y·π (Atkeson, An and Hollerbach 1986)."""

from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.kinematics import body_motions, joint_poses, world_poses
from torsor.dynamics.rnea import upward
from torsor.dynamics.tree import WORLD, Tree
from torsor.spatial import inverse_transform_motion, newton_euler
from torsor.spatial.inertias import from_parameters


def regressor(
    tree: Tree, q: Array, v: Array, a: Array, *, links: Sequence[str], gravity_scales: Sequence[float], armature: bool
) -> Array:
    """Y: ten columns for each link, as `to_parameters` has them in its own frame.

    With `armature`, there follow one for each velocity, and one for each of the tree's `rotors`.
    """
    anchors = [tree.anchor(link) for link in links]
    tree.check_size("The regressor", sum(200 * tree.depths[body] + 10 * tree.nv for body, _ in anchors))
    X_PB = joint_poses(tree, q, tree.support(links))
    X_WB = world_poses(tree, X_PB)
    V, A = body_motions(tree, X_PB, v, a, upward(tree))
    Y = np.zeros_like(q, shape=(tree.nv, len(links), 10))
    units = from_parameters(np.eye(10))
    for k, ((start, X_BL), scale) in enumerate(zip(anchors, gravity_scales, strict=True)):
        if start == WORLD:
            continue
        A_B = A[start] - (1 - scale) * inverse_transform_motion(X_WB[start], upward(tree))
        F = newton_euler(units, inverse_transform_motion(X_BL, V[start]), inverse_transform_motion(X_BL, A_B))
        for i in tree.ancestry(start):
            Y[tree.bodies[i].v, k] += inverse_transform_motion(X_BL, tree.bodies[i].S) @ F.T
            X_BL = X_PB[i] @ X_BL
    rotors = [(rotor.gears @ a) * rotor.gears[:, None] for rotor in tree.rotors]
    return np.concatenate([Y.reshape(tree.nv, 10 * len(links)), *([np.diag(a), *rotors] if armature else [])], axis=1)
