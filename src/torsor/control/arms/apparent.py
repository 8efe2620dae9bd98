"""The inertia that a tool seems to have, kept finite at a singularity, and the damping that suits it."""

import numpy as np

from torsor.dynamics.kinematics import joint_poses, world_poses
from torsor.dynamics.tree import WORLD, Tree
from torsor.errors import ArgumentError
from torsor.spatial.inertias import rigid_parts
from torsor.spatial.singular import left_singular
from torsor.spatial.vectors import symmetric
from torsor.tracing import Array, epsilon

_HEAVIEST = 10.0  # The most that a tool may seem to weigh, over the mass of all that moves.


def least_mobility(tree: Tree, q: Array, frame: str) -> Array:
    """(6,): the inverse of the most inertia that the frame is taken to have, about and along each axis."""
    body, X_BF = tree.anchor(frame)
    if body == WORLD:
        raise ArgumentError(f'No joint moves the frame "{frame}". Give the tool\'s.')
    X_WB = world_poses(tree, joint_poses(tree, q))
    tool = (X_WB[body] @ X_BF)[:3, 3]
    reach = max(float(np.linalg.norm(X_WB[i][:3, 3] - tool)) for i in tree.ancestry(body))
    mass = sum(float(rigid_parts(each.inertia)[0]) for each in tree.bodies)
    turning = sum(np.trace(each.inertia[:3, :3]) for each in tree.bodies) + mass * reach**2 + tree.armature.sum()
    moving = mass + tree.armature.sum() / (reach**2 if reach > 1e-3 else 1.0)
    if not moving > 0:
        raise ArgumentError(f'Nothing that moves "{frame}" has mass. Give the links their inertia.')
    return np.repeat([1 / (turning or moving), 1 / moving], 3) / _HEAVIEST


def bounded_mobility(A: Array, least: Array) -> Array:
    """The inverse inertia A = J·M⁻¹·Jᵀ, raised so that no direction has less than `least` gives it.

    In units of `least`, 1/trace(A⁻¹) is at most A's smallest eigenvalue, and close to it near a singularity. What that
    lacks of 1 is added, as in damped least squares. So away from a singularity A is left exactly as it is.
    """
    A = symmetric(A)
    rounding = 100 * epsilon(A) * np.diagonal(A) + 1e-6 * least
    smallest = 1 / (np.sum(whitening(A + np.diag(rounding)) ** 2, axis=0) @ least)
    raised: Array = A + np.diag(np.maximum(1 - smallest, 0) * (least + rounding))
    return raised


def whitening(A: Array) -> Array:
    """The triangle W such that Wᵀ·W = A⁻¹."""
    return np.linalg.inv(np.linalg.cholesky(A))


def critical_damping(A: Array, root: Array) -> Array:
    """The matrix that damps every mode critically, for the inverse inertia A and the stiffness root·rootᵀ."""
    C = np.linalg.cholesky(A)
    frequencies, modes = left_singular(C.T @ root)
    shapes = modes @ np.linalg.inv(C)
    damping: Array = shapes.T @ (2 * frequencies[:, None] * shapes)
    return damping
