"""The kernels that a checker needs of its robot: the bodies' poses, and the gradient of a distance."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from torsor import compiler
from torsor.arguments import Array
from torsor.compiler.lang.values import packed, unpacked
from torsor.dynamics.kinematics import joint_poses, stacked, world_poses
from torsor.dynamics.tree import Tree
from torsor.model import Model
from torsor.model.configurations import start_pose
from torsor.robot import Robot, kernels_of
from torsor.spatial import inverse_transform_force, pose
from torsor.spatial.vectors import join


class Kinematics(NamedTuple):
    """What all the checkers of one model share."""

    robot: Robot
    poses: Callable[[Array], Array]
    gradient: Callable[..., Array]
    start: Array  # Poses of its bodies, at which to make a `Space`.


@functools.lru_cache(maxsize=16)
def kinematics_of(model: Model) -> Kinematics:
    robot = Robot(model)
    tree = kernels_of(robot).tree
    identity = functools.partial(compiler.identity, __name__, tree.digest)
    poses = compiler.kernel(functools.partial(_body_poses, tree), {"q": (tree.nq,)}, identity=identity("poses"))
    arguments = {"q": (tree.nq,), "a": (), "b": (), "point": (3,), "normal": (3,)}
    gradient = compiler.kernel(functools.partial(_gradient, tree), arguments, identity=identity("gradient"))
    return Kinematics(robot, poses, gradient, unpacked(poses(start_pose(model))))


def _body_poses(tree: Tree, q: Array) -> Array:
    X_WB = world_poses(tree, joint_poses(tree, q))
    return stacked([packed(X_WB[i]) for i in range(len(tree.bodies))], 4, 3)


def _gradient(tree: Tree, q: Array, a: Array, b: Array, point: Array, normal: Array) -> Array:
    """nᵀ·(J_b − J_a): the joint forces of a unit force that pushes the bodies a and b apart."""
    X_WB = world_poses(tree, joint_poses(tree, q))
    gradient = np.zeros_like(q, shape=tree.nv)
    share = {i: np.where(b == i, 1.0, 0.0) - np.where(a == i, 1.0, 0.0) for i in X_WB}
    for i, body in reversed(list(enumerate(tree.bodies))):
        X_PB = pose(X_WB[i][:3, 3] - point, X_WB[i][:3, :3])
        gradient[body.v] += share[i] * (body.S @ inverse_transform_force(X_PB, join(np.zeros(3), normal)))
        share[body.parent] = share[body.parent] + share[i]
    return gradient
