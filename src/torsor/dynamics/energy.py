"""Kinetic and potential energy, and the forces of the springs that store it."""

import numpy as np

from torsor.arguments import Array
from torsor.compiler.trace import may_be_nonzero, zeros_for
from torsor.dynamics.crba import first_moment
from torsor.dynamics.kinematics import body_velocities, joint_poses, world_poses
from torsor.dynamics.transmissions import tendon_transmission
from torsor.dynamics.tree import Body, Tree
from torsor.spatial import transform_inertia
from torsor.spatial.inertias import rigid_parts


def kinetic_energy(tree: Tree, q: Array, v: Array) -> Array:
    """vᵀ·M·v / 2, in O(n)."""
    V, _ = body_velocities(tree, joint_poses(tree, q), v)
    twice: Array = sum((V[i] @ (body.inertia @ V[i]) for i, body in enumerate(tree.bodies)), tree.armature_times(v) @ v)
    return twice / 2


def potential_energy(tree: Tree, q: Array) -> Array:
    """The potential energy of gravity, which is zero at the world's origin, and that of the springs."""
    energy = gravity_energy(tree, q)
    for body in tree.bodies:
        if may_be_nonzero(body.passive.stiffness).any():
            energy = energy + body.passive.stiffness @ _stretch(body, q) ** 2 / 2
    for tendon in (tendon for tendon in tree.tendons if tendon.stiffness):
        length = tendon_transmission(tree, tendon, q).length
        energy = energy + tendon.stiffness / 2 * (length - np.clip(length, *tendon.rest_length)) ** 2
    return energy


def gravity_energy(tree: Tree, q: Array) -> Array:
    """The potential energy of gravity alone."""
    energy: Array = -tree.gravity @ first_moment(tree, q)
    lifted = tree.lifted_inertias()
    X_WB = world_poses(tree, joint_poses(tree, q, tree.lineage(lifted)))
    for i, I in lifted.items():
        energy = energy + tree.gravity @ rigid_parts(transform_inertia(X_WB[i], I))[1]
    return energy


def spring_torque(tree: Tree, q: Array) -> Array:
    """(nv,): what the springs of the joints and of the tree's tendons put on the robot."""
    tau = np.zeros_like(q, shape=tree.nv)
    for body in tree.bodies:
        if may_be_nonzero(body.passive.stiffness).any():
            tau[body.v] -= body.multiplier * body.passive.stiffness * _stretch(body, q)
    for tendon in (tendon for tendon in tree.tendons if tendon.stiffness):
        length, moments = tendon_transmission(tree, tendon, q)
        tau -= tendon.stiffness * (length - np.clip(length, *tendon.rest_length)) * moments
    return tau


def reflected(tree: Tree, name: str) -> Array:
    """(nv,): a field of `Passive` at each velocity, with that of its mimic joints."""
    total: Array = zeros_for([getattr(body.passive, name) for body in tree.bodies], tree.nv)
    for body in tree.bodies:
        total[body.v] += abs(body.multiplier) ** (1 if name == "friction" else 2) * getattr(body.passive, name)
    return total


def _stretch(body: Body, q: Array) -> Array:
    rest = body.motion.integrate(np.array(body.motion.neutral), body.passive.spring_reference)
    return body.motion.difference(rest, body.position(q))
