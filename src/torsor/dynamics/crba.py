"""The mass matrix by the composite-rigid-body algorithm (CRBA), and the centroidal terms (Featherstone 2008, ch. 6)."""

import numpy as np

from torsor.arguments import Array
from torsor.compiler.trace import refuse
from torsor.dynamics.kinematics import PerBody, joint_poses, world_poses
from torsor.dynamics.regrouping import regroup
from torsor.dynamics.tree import WORLD, Tree
from torsor.errors import RobotPhysicsError
from torsor.spatial import inverse_transform_force, pose, transform_force, transform_inertia
from torsor.spatial.inertias import rigid_parts
from torsor.spatial.vectors import symmetric


def composite_inertias(tree: Tree, X_PB: PerBody, I_W: Array) -> PerBody:
    """The inertia of each body with all that it carries, in its own frame. The world's starts from `I_W`."""
    I = {WORLD: I_W} | {i: body.inertia for i, body in enumerate(tree.bodies)}
    for i, body in reversed(list(enumerate(tree.bodies))):
        I[body.parent] = I[body.parent] + transform_inertia(X_PB[i], I[i])
    return I


def mass_matrix(tree: Tree, q: Array) -> Array:
    """M, (nv, nv), by the composite-rigid-body algorithm."""
    check_pairs(tree, "The mass matrix", 20)
    tree = regroup(tree)
    X_PB = joint_poses(tree, q)
    I = composite_inertias(tree, X_PB, tree.fixed_inertia)
    M = tree.armature_matrix(q)
    for i, body in enumerate(tree.bodies):
        F = body.S @ I[i]  # A row for each velocity: the wrench that a unit acceleration of it takes.
        M[body.v, body.v] += symmetric(F @ body.S.T)
        for j in tree.ancestry(i):
            if tree.bodies[j].parent != WORLD:
                above = tree.bodies[tree.bodies[j].parent]
                F = transform_force(X_PB[j], F)
                block = F @ above.S.T
                M[body.v, above.v] += block
                M[above.v, body.v] += block.T
    return symmetric(M) if tree.has_followers else M


def check_pairs(tree: Tree, what: str, operations: int) -> None:
    """Refuses a square matrix that takes so many operations for each velocity and each other above it."""
    pairs = sum(len(body.S) * tree.depths[i] for i, body in enumerate(tree.bodies))
    tree.check_size(what, operations * pairs + tree.nv**2)


def first_moment(tree: Tree, q: Array) -> Array:
    """Σ m·p over all the links, in the world."""
    return rigid_parts(composite_inertias(tree, joint_poses(tree, q), tree.fixed_inertia)[WORLD])[1]


def center_of_mass(tree: Tree, q: Array) -> Array:
    """(3,), in the world."""
    return first_moment(tree, q) / _total_mass(tree)


def centroidal_matrix(tree: Tree, q: Array) -> Array:
    """(6, nv): takes `v` to the momentum about the centre of mass, in world axes (Orin and Goswami 2008)."""
    X_PB = joint_poses(tree, q)
    # Positions are measured from the first body, so that they lose no digits to its distance from the origin.
    origin = X_PB[0][:3, 3] if tree.bodies else np.zeros(3)
    X_PB |= {i: pose(X[:3, 3] - origin, X[:3, :3]) for i, X in X_PB.items() if tree.bodies[i].parent == WORLD}
    X_WB = world_poses(tree, X_PB)
    I = composite_inertias(tree, X_PB, transform_inertia(pose(-origin), tree.fixed_inertia))
    X_WC = pose(rigid_parts(I[WORLD])[1] / _total_mass(tree))
    A = np.zeros_like(q, shape=(6, tree.nv))
    for i, body in enumerate(tree.bodies):
        A[:, body.v] += inverse_transform_force(X_WC, transform_force(X_WB[i], body.S @ I[i])).T
    return A


def center_of_mass_jacobian(tree: Tree, q: Array) -> Array:
    """(3, nv): takes `v` to the velocity of the centre of mass."""
    return centroidal_matrix(tree, q)[3:] / _total_mass(tree)


def _total_mass(tree: Tree) -> Array:
    mass: Array = sum((body.inertia[5, 5] for body in tree.bodies), tree.fixed_inertia[5, 5])
    refuse(mass == 0, RobotPhysicsError("The robot has no mass, and so no centre of mass. Give its links a mass."))
    return mass
