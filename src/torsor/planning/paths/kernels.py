"""The traced kernels of an edge's check. Each takes several configurations of the edge, one in each SIMD lane."""

import functools
from typing import Annotated, Protocol

import numpy as np

from torsor.arguments import Array
from torsor.collision.queries.sphere_trees import Ball
from torsor.collision.queries.swept_shapes import Motion
from torsor.compiler import Buffer, CompiledKernel, In, Out, Pose, TracedKernel, Vec, identity
from torsor.compiler.lang.values import packed
from torsor.dynamics.kinematics import joint_poses, stacked, world_poses
from torsor.dynamics.tree import WORLD, Tree
from torsor.model.motions import Slide, Turn
from torsor.spatial.vectors import cross, join


class MotionsKernel(TracedKernel, Protocol):
    """Each body's pose and twist in the world, and a ball that holds its own for the time h of its linear motion."""

    def __call__(
        self,
        rows: int,
        *,
        q: Annotated[Buffer[float], In("nq")],
        rates: Annotated[Buffer[float], In("nq")],
        own: Annotated[Buffer[Ball], In("bodies")],
        h: float,
        motions: Annotated[Buffer[Motion], Out("bodies")],
        balls: Annotated[Buffer[Ball], Out("bodies")],
    ) -> int: ...


class GapsKernel(TracedKernel, Protocol):
    """The gap between each body's ball and a box at the pose X, which has the half sides `half`."""

    def __call__(
        self,
        rows: int,
        *,
        balls: Annotated[Buffer[Ball], In("bodies")],
        X: Pose,
        half: Vec,
        gaps: Annotated[Buffer[float], Out("bodies")],
    ) -> int: ...


def motions_kernel(tree: Tree) -> CompiledKernel:
    key = identity(__name__, tree.digest)
    return CompiledKernel(MotionsKernel, functools.partial(_motions, tree), key, nq=tree.nq, bodies=len(tree.bodies))


def gaps_kernel(bodies: int) -> CompiledKernel:
    return CompiledKernel(GapsKernel, _gaps, identity(__name__, "gaps"), bodies=bodies)


def _motions(tree: Tree, q: Array, rates: Array, own: Array, h: Array) -> dict[str, Array]:
    """The results of a `MotionsKernel`. `rates` is dq/dt. Only turns and slides move."""
    X_WB = world_poses(tree, joint_poses(tree, q))
    twists = {WORLD: (np.zeros(3), np.zeros(3))}
    motions, balls = [], []
    for i, body in enumerate(tree.bodies):
        R, p = X_WB[i][:3, :3], X_WB[i][:3, 3]
        spin, velocity = twists[body.parent]
        if isinstance(body.motion, Turn | Slide):
            turn, advance = (R @ part * rates[body.q.start] for part in body.S.reshape(2, 3))
            spin, velocity = spin + turn, velocity + advance + cross(p, turn)
        twists[i] = spin, velocity
        center = R @ own[i, :3] + p
        speed = np.linalg.norm(velocity + cross(spin, center))
        motions.append(np.concatenate([packed(X_WB[i]).ravel(), spin, velocity]))
        balls.append(join(center, (own[i, 3] + h * speed)[None]))
    return {"motions": stacked(motions, 18), "balls": stacked(balls, 4)}


def _gaps(balls: Array, X: Array, half: Array) -> dict[str, Array]:
    outside = np.maximum(abs((balls[:, :3] - X[3]) @ X[:3].T) - half, 0)
    return {"gaps": np.sqrt(np.sum(outside**2, axis=1)) - balls[:, 3]}
