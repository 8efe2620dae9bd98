"""Inverse dynamics by the recursive Newton-Euler algorithm (RNEA), O(n) (Featherstone 2008, ch. 5)."""

from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.kinematics import Axes, PerBody, body_motions, joint_poses, observer, stacked, world_poses
from torsor.dynamics.regrouping import regroup
from torsor.dynamics.tree import WORLD, Tree
from torsor.spatial import inverse_transform_force, newton_euler, transform_force
from torsor.spatial.vectors import join


def inverse_dynamics(
    tree: Tree, q: Array, v: Array, a: Array, *wrenches: Array, frames: Sequence[str] = (), axes: Axes = "world"
) -> Array:
    """The joint forces that give the acceleration `a`, with `wrenches` acting at `frames`."""
    tree = regroup(tree)
    X_PB = joint_poses(tree, q)
    F = joint_wrenches(tree, X_PB, v, a, external_wrenches(tree, X_PB, wrenches, frames, axes))
    tau = tree.armature_times(a)
    for i, body in enumerate(tree.bodies):
        tau[body.v] += body.S @ F[i]
    return tau


def gravity_torque(tree: Tree, q: Array) -> Array:
    """The joint forces that hold the robot still."""
    rest = np.zeros_like(q, shape=tree.nv)
    return inverse_dynamics(tree, q, rest, rest)


def reaction_wrenches(
    tree: Tree, q: Array, v: Array, a: Array, *wrenches: Array, frames: Sequence[str], axes: Axes, links: Sequence[str]
) -> Array:
    """The wrench that each of `links` gets from its parent, at its own origin. Each must begin a body."""
    X_PB = joint_poses(tree, q)
    F = joint_wrenches(tree, X_PB, v, a, external_wrenches(tree, X_PB, wrenches, frames, axes))
    return link_reactions(tree, X_PB, F, links, axes)


def link_reactions(tree: Tree, X_PB: PerBody, F: PerBody, links: Sequence[str], axes: Axes) -> Array:
    """(links, 6): the wrenches on their bodies, moved to the links' origins."""
    X_WB = world_poses(tree, X_PB)
    anchors = map(tree.anchor, links)
    return stacked([inverse_transform_force(observer(X_BF, X_WB[i], axes), F[i]) for i, X_BF in anchors], 6)


def joint_wrenches(tree: Tree, X_PB: PerBody, v: Array, a: Array, F_external: PerBody) -> PerBody:
    """The wrench on each body from its parent, in the body's frame."""
    V, A = body_motions(tree, X_PB, v, a, upward(tree))
    F = {i: newton_euler(body.inertia, V[i], A[i]) - F_external[i] for i, body in enumerate(tree.bodies)}
    for i, body in reversed(list(enumerate(tree.bodies))):
        if body.parent != WORLD:
            F[body.parent] = F[body.parent] + transform_force(X_PB[i], F[i])
    return F


def upward(tree: Tree) -> Array:
    """The acceleration that stands for gravity. Gravity enters as an opposite acceleration of the world."""
    return join(np.zeros(3), -tree.gravity)


def external_wrenches(
    tree: Tree, X_PB: PerBody, wrenches: Sequence[Array], frames: Sequence[str], axes: Axes
) -> PerBody:
    """The sum on each body, in its own frame, of wrenches that act at the origins of frames.

    `upward` gives every body its whole weight, so what a link should not feel of that is taken back here.
    """
    anchors = list(map(tree.anchor, frames))
    lifted = tree.lifted_inertias()
    X_WB = world_poses(tree, {i: X_PB[i] for i in tree.lineage([*lifted, *(anchor.body for anchor in anchors)])})
    F = dict.fromkeys(range(WORLD, len(tree.bodies)), np.zeros(6))
    for i, I in lifted.items():
        F[i] = I[:, 3:] @ (-tree.gravity @ X_WB[i][:3, :3])
    for (i, X_BF), wrench in zip(anchors, wrenches, strict=True):
        F[i] = F[i] + transform_force(observer(X_BF, X_WB[i], axes), wrench)
    return F
