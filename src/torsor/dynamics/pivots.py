"""Tells a singular mass matrix from rounding, as its pivots are divided by."""

import math

import numpy as np

from torsor.dynamics.tree import WORLD, Tree
from torsor.errors import RobotPhysicsError
from torsor.spatial.inertias import rigid_parts
from torsor.tracing import Array, epsilon, refuse

_ROUNDINGS = 256  # A pivot within this many roundings of the inertia that cancelled in it is taken for zero.


class Pivots:
    """A pivot is the inertia that one velocity meets when those after it are free.

    It is at least what the joint's own body and armature give. So most need no test when the kernel runs: only those
    of massless links, point masses and rods do.
    """

    def __init__(self, tree: Tree) -> None:
        self._scales, self._joints = _scales(tree), [""] * tree.nv
        for body in tree.bodies:
            if not body.is_follower and len(body.S):
                self._joints[body.v] = [body.joint] * len(body.S)
                least = np.linalg.eigvalsh(body.S @ body.inertia @ body.S.T + np.diag(tree.armature[body.v]))[0]
                if least > _ROUNDINGS * epsilon(body.inertia) * self._scales[body.v].max():
                    self._scales[body.v] = math.nan

    def inverse(self, k: int, D: Array, like: Array) -> Array:
        """1/D for velocity `k`, in the precision of `like`. A NaN fails the comparison, and passes through."""
        if not math.isnan(self._scales[k]):
            error = RobotPhysicsError(
                f'The mass matrix is singular: joint "{self._joints[k]}" can move with no inertia against it. Either '
                "what it moves has no mass or inertia in that direction, or another joint moves the same way across "
                "a massless link. Give the links mass, give the joint armature, or lock it."
            )
            refuse(abs(D) <= _ROUNDINGS * epsilon(like) * self._scales[k], error)
        return 1 / D


def _scales(tree: Tree) -> Array:
    """For each velocity, about the most inertia that it could meet: that of all it carries, stretched out."""
    mass = dict.fromkeys(range(WORLD, len(tree.bodies)), 0.0)
    moment, scales = dict(mass), np.zeros(tree.nv)
    for i, body in reversed(list(enumerate(tree.bodies))):
        m, _, J = rigid_parts(body.inertia)
        mass[i] += float(m)
        moment[i] += float(np.abs(np.diagonal(J)).sum()) / 2
        scales[body.v] += body.S**2 @ np.repeat([moment[i], mass[i]], 3)
        mass[body.parent] += mass[i]
        moment[body.parent] += (math.sqrt(moment[i]) + math.sqrt(mass[i]) * math.hypot(*body.X_PJ[:3, 3])) ** 2
    return scales
