"""Ray intersection: a ray's first crossing of a geom's surface, from outside or from within."""

import math

from torsor.collision.geoms.bvh import DONE, items_of, next_on_ray
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.height_rays import field_crossing
from torsor.collision.geoms.kinds import GeomKind, Interior
from torsor.collision.geoms.triangle_rays import Crossing, corners_crossing, mesh_crossing
from torsor.compiler import Vec, compiled
from torsor.spatial.compiled import axis, norm, unit


@compiled
def first_crossing(geom: Geom, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    """A ray's first crossing of a geom, in the geom's frame, along the unit direction `d`.

    Gives `best` if there is none that is nearer.
    """
    kind = geom.kind
    if kind == GeomKind.PLANE:
        return _nearer(best, -origin.z / d.z, Vec(0, 0, 1))
    if kind == GeomKind.MESH:
        if geom.interior == Interior.GROUND:
            return field_crossing(geom, origin, d, best)
        if geom.interior == Interior.POINTS:
            return _cloud(geom, origin, d, best)
        return mesh_crossing(geom, origin, d, best)
    if kind == GeomKind.POLYGON:
        for k in range(2, len(geom.vertices)):
            best = corners_crossing(geom.vertices[0], geom.vertices[k - 1], geom.vertices[k], origin, d, best)
        return best
    if kind in (GeomKind.BOX, GeomKind.HULL):
        return _polytope(geom, origin, d, best)
    start = -(origin @ d)  # Quadratics are solved from the nearest approach, which costs a far origin no digits.
    near = origin + start * d
    if kind in (GeomKind.SPHERE, GeomKind.ELLIPSOID):
        return _ellipsoid(geom.half, 0.0, near, d, start, best)
    best = _side(geom, near, d, start, best)
    for end in (-geom.size.z, geom.size.z):
        if kind == GeomKind.CAPSULE:
            best = _ellipsoid(Vec(1, 1, 1) * geom.radius, end, near, d, start, best)
        else:
            t = (end - near.z) / d.z
            if (end < 0 or kind != GeomKind.CONE) and norm(near + t * d - Vec(0, 0, end)) <= geom.size.x:
                best = _nearer(best, start + t, Vec(0, 0, math.copysign(1.0, end)))
    return best


@compiled
def _nearer(best: Crossing, distance: float, normal: Vec) -> Crossing:
    return Crossing(distance + 0.0, normal) if 0 <= distance < best.distance else best


@compiled
def _roots(a: float, half_b: float, c: float) -> tuple[float, float]:
    """The roots of a·t² + 2·half_b·t + c, without cancellation. One that does not exist is NaN or infinite."""
    q = -(half_b + math.copysign(math.sqrt(half_b**2 - a * c), half_b))
    return q / a, c / q


@compiled
def _ellipsoid(radii: Vec, end: float, near: Vec, d: Vec, start: float, best: Crossing) -> Crossing:
    """A ray's crossing of an ellipsoid centred at z = `end`.

    Unless that is 0, only the half that faces away from the origin.
    """
    p = (near - Vec(0, 0, end)) / radii
    u = d / radii
    for t in _roots(u @ u, p @ u, p @ p - 1):
        if (p + t * u).z * end >= 0:
            best = _nearer(best, start + t, unit((p + t * u) / radii, d))
    return best


@compiled
def _side(geom: Geom, near: Vec, d: Vec, start: float, best: Crossing) -> Crossing:
    """A ray's crossing of the side of a capsule, a cylinder or a cone: x² + y² = (middle + taper·z)²."""
    middle = geom.half.x / 2 if geom.kind == GeomKind.CONE else geom.half.x
    taper = -middle / geom.size.z if geom.kind == GeomKind.CONE else 0.0
    p = Vec(near.x, near.y, middle + taper * near.z)
    u = Vec(d.x, d.y, taper * d.z)
    signs = Vec(1, 1, -1)
    for t in _roots((signs * u) @ u, (signs * p) @ u, (signs * p) @ p):
        if abs(near.z + t * d.z) <= geom.size.z * (1 + 1e-12):
            best = _nearer(best, start + t, unit((p + t * u) * Vec(1, 1, -taper), Vec(0, 0, 1)))
    return best


@compiled
def _polytope(geom: Geom, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    enter, leave = Crossing(-math.inf, d), Crossing(math.inf, d)
    for k in range(6 if geom.kind == GeomKind.BOX else len(geom.faces)):
        if geom.kind == GeomKind.BOX:
            normal = axis(k >> 1) * (1 - 2 * (k & 1))
            offset = geom.size[k >> 1]
        else:
            normal = geom.faces[k].normal
            offset = geom.faces[k].offset
        room = offset - normal @ origin
        rate = normal @ d
        if rate < 0 and room / rate > enter.distance:
            enter = Crossing(room / rate, normal)
        elif rate > 0 and room / rate < leave.distance:
            leave = Crossing(room / rate, normal)
        elif rate == 0 and room < 0:
            return best
    if enter.distance > leave.distance:
        return best
    first = enter if enter.distance >= 0 else leave
    return _nearer(best, first.distance, first.normal)


@compiled
def _cloud(cloud: Geom, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    leaf = next_on_ray(cloud.bvh, 0, origin, d, best.distance)
    while leaf != DONE:
        for index in items_of(cloud.bvh, leaf):
            start = (cloud.vertices[index] - origin) @ d
            near = origin - cloud.vertices[index] + start * d
            best = _ellipsoid(Vec(1, 1, 1) * cloud.radius, 0.0, near, d, start, best)
        leaf = next_on_ray(cloud.bvh, leaf + 1, origin, d, best.distance)
    return best
