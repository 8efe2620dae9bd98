"""The triangles of a mesh, each as a matrix of its corners, and quick bounds on how far one is from another."""

import math

from torsor.collision.geoms.geom import Geom
from torsor.compiler import Mat, Pose, Vec, compiled
from torsor.spatial.compiled import largest


@compiled
def corners_of(mesh: Geom, index: int) -> Mat:
    """A triangle's corners, as columns."""
    ring = mesh.rings[3 * index :]
    return Mat(mesh.vertices[ring[0]], mesh.vertices[ring[1]], mesh.vertices[ring[2]])


@compiled
def placed_corners(mesh: Geom, index: int, X: Pose) -> Mat:
    a, b, c = corners_of(mesh, index)
    return Mat(X @ a, X @ b, X @ c)


@compiled
def is_about_over(corners: Mat, p: Vec, front: Vec, beyond: float) -> bool:
    """Whether a point is over a triangle, or no further than `beyond` outside each of its edges."""
    is_over = front @ front > 0
    for k in range(3):
        edge = corners[(k + 1) % 3] - corners[k]
        is_over &= max((p - corners[k]).cross(edge) @ front, 0.0) ** 2 <= beyond * beyond * (edge @ edge)
    return is_over


@compiled
def gap_towards(A: Mat, B: Mat, d: Vec) -> float:
    """How far one triangle is beyond another, along a unit direction."""
    return -largest(-(d @ B)) - largest(d @ A)


@compiled
def gap_from_plane(own: Mat, normal: Vec, other: Mat) -> float:
    """How far one triangle is from another's plane. If it crosses that, how far it must go to be clear, negated."""
    heights = Vec((other.x - own.x) @ normal, (other.y - own.x) @ normal, (other.z - own.x) @ normal)
    gap = max(min(heights.x, heights.y, heights.z), -max(heights.x, heights.y, heights.z))
    return gap if normal @ normal > 0 else -math.inf
