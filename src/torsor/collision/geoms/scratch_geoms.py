"""Geoms that a compiled loop makes in its own scratch memory: a triangle, a point, a ball and a thickened sheet."""

import math

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import GeomKind, Interior
from torsor.collision.geoms.scales import resolution_of
from torsor.collision.geoms.triangles import corners_of
from torsor.compiler import Buffer, Mat, Vec, compiled
from torsor.spatial.compiled import norm, unit


@compiled
def load_triangle(mesh: Geom, index: int, triangle: Geom, corners: Buffer[Vec]) -> AABB:
    """Makes `triangle` one of the surface's, with its vertices in `corners`. One with no area has a zero normal.

    A cloud's "triangle" has one vertex, and a radius.
    """
    a, b, c = (
        Mat(mesh.vertices[index], mesh.vertices[index], mesh.vertices[index])
        if mesh.interior == Interior.POINTS
        else corners_of(mesh, index)
    )
    low, high = a.min(b).min(c) - mesh.radius, a.max(b).max(c) + mesh.radius
    corners[0], corners[1], corners[2] = a, b, c
    triangle.kind = GeomKind.POLYGON
    triangle.radius = mesh.radius
    triangle.normal = unit((b - a).cross(c - a), Vec(0, 0, 0))
    triangle.center = (a + b + c) / 3
    triangle.half = (high - low) / 2
    triangle.reach = norm(high - low) / 2
    triangle.vertices = corners
    triangle.support_map = mesh.support_map  # It is empty.
    return AABB(low, high)


@compiled
def point_geom(geom: Geom, reach: float) -> Geom:
    """Makes a geom a point, whose tolerances are fractions of `reach`."""
    geom.kind = GeomKind.SPHERE
    geom.radius = 0.0
    geom.reach = reach
    geom.size = geom.center = geom.half = Vec(0, 0, 0)
    return geom


@compiled
def ball_of(cloud: Geom, geom: Geom) -> Geom:
    """Makes a geom one of a cloud's balls, at the origin."""
    point_geom(geom, math.sqrt(3) * cloud.radius)
    geom.radius = cloud.radius
    geom.half = Vec(1, 1, 1) * cloud.radius
    return geom


@compiled
def thickened(sheet: Geom, flat: Geom, geom: Geom) -> Geom:
    """Makes a geom a flat mesh's hull, with the pair's resolution around it."""
    hull = flat.hull
    geom.kind = GeomKind.POLYGON
    geom.radius = resolution_of(sheet, flat)
    geom.normal, geom.center = hull.normal, hull.center
    geom.half = hull.half + geom.radius
    geom.reach = hull.reach
    geom.vertices, geom.support_map = hull.vertices, hull.support_map
    return geom
