"""Rays against a mesh's triangles, and by them, whether a point is inside it."""

import math
from typing import NamedTuple

from torsor.collision.geoms.bvh import DONE, items_of, next_on_ray
from torsor.collision.geoms.geom import Geom, is_two_sided
from torsor.collision.geoms.height_grid import depth_under
from torsor.collision.geoms.kinds import Interior
from torsor.collision.geoms.triangles import corners_of
from torsor.compiler import Vec, compiled, compiled_loop
from torsor.spatial.compiled import unit


class Crossing(NamedTuple):
    distance: float
    normal: Vec  # Out of the solid, or to a triangle's front.


@compiled_loop
def mesh_crossing(mesh: Geom, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    leaf = next_on_ray(mesh.bvh, 0, origin, d, best.distance)
    while leaf != DONE:
        triangles = items_of(mesh.bvh, leaf)
        for k in range(len(triangles)):
            best = triangle_crossing(mesh, triangles[k], origin, d, best)
        leaf = next_on_ray(mesh.bvh, leaf + 1, origin, d, best.distance)
    return best


@compiled
def triangle_crossing(mesh: Geom, index: int, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    a, b, c = corners_of(mesh, index)
    return corners_crossing(a, b, c, origin, d, best)


@compiled
def corners_crossing(a: Vec, b: Vec, c: Vec, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    """A ray's crossing of a triangle.

    Its edges are widened by a rounding error, so that no ray slips between two triangles.
    """
    normal = (b - a).cross(c - a)
    distance = (a - origin) @ normal / (d @ normal)
    if not 0 <= distance < best.distance:
        return best
    p = origin - a + distance * d
    slack = -1e-9 * (normal @ normal)
    s = p.cross(c - a) @ normal
    t = (b - a).cross(p) @ normal
    return Crossing(distance, unit(normal, d)) if min(min(s, t), normal @ normal - s - t) >= slack else best


@compiled_loop
def is_inside(mesh: Geom, point: Vec) -> bool:
    """Whether a ray from the point leaves by more triangles than it enters by. A crack may fool one, but not two."""
    if mesh.interior == Interior.GROUND:
        return depth_under(mesh, point) >= 0
    if mesh.interior in (Interior.SHEET, Interior.POINTS) or not abs(point - mesh.center) <= mesh.half:
        return False
    d = Vec(0.3826834, 0.5772157, 0.7213475)  # Along no edge that people draw.
    return _exits(mesh, point, d) > 0 and (mesh.interior == Interior.CLOSED or _exits(mesh, point, -d) > 0)


@compiled_loop
def _exits(mesh: Geom, point: Vec, d: Vec) -> int:
    exits = 0
    leaf = next_on_ray(mesh.bvh, 0, point, d, math.inf)
    while leaf != DONE:
        for index in items_of(mesh.bvh, leaf):
            along = triangle_crossing(mesh, index, point, d, Crossing(math.inf, Vec(0, 0, 0))).normal @ d
            exits += 0 if is_two_sided(mesh, index) else int(along > 0) - int(along < 0)
        leaf = next_on_ray(mesh.bvh, leaf + 1, point, d, math.inf)
    return exits
