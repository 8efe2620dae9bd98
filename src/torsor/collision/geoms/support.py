"""Support functions: a convex geom's farthest point, face or edge in a direction. They leave out the radius."""

import math
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.geom import Geom, aabb_of
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.support_map import look_up
from torsor.compiler import Buffer, Pose, Vec, compiled
from torsor.spatial.compiled import axis, largest_axis, unit

MOST_CORNERS = 24  # Of a feature. A face with more gives every second or third, and so on.
CLIPPED_CORNERS = 2 * MOST_CORNERS + 8  # Of the overlap of two features.
MOST_POINTS = CLIPPED_CORNERS + 2 * MOST_CORNERS + 1  # Of a manifold: also both ends of each edge on a disc, and one.
_DISC_CORNERS = 8
_FARTHEST = math.cos(math.pi / _DISC_CORNERS)  # A corner of a disc that is this near to a direction is its farthest.
_ON_FACE = 1e-4  # In radians: how far off a face's normal a search may leave a direction.
_LYING = 0.1  # The sine below which a capsule touches with its side. Above it, the rest is hidden behind a cap.

# A smaller tilt, in radians, is rounding or the give of a stiff contact. It must not move a manifold's points.
LEVEL = 1e-5


class Feature(NamedTuple):
    """A point, a segment, or a polygon that goes anticlockwise about `normal`."""

    corners: Buffer[Vec]
    normal: Vec
    disc: float  # The radius of the circle that the corners stand for, or 0.


@compiled
def support(geom: Geom, d: Vec) -> Vec:
    kind = geom.kind
    size = geom.size
    if TRAITS[kind].core_is_box:
        return size.copysign(d)
    if TRAITS[kind].has_vertices:
        return geom.vertices[farthest_vertex(geom, d)]
    if kind == GeomKind.ELLIPSOID:
        return size * unit(size * d, d)
    rim = size.x * unit(Vec(d.x, d.y, 0), Vec(0, 0, 0))
    if kind == GeomKind.CYLINDER:
        return Vec(rim.x, rim.y, math.copysign(size.z, d.z))
    return Vec(0, 0, size.z) if 2 * size.z * d.z > rim @ d else Vec(rim.x, rim.y, -size.z)


@compiled
def farthest_vertex(geom: Geom, d: Vec) -> int:
    """The index of the support vertex. A small hull tries them all, and a large one has a map."""
    vertices = geom.vertices
    if len(geom.support_map):
        return look_up(geom.support_map, geom.cells, vertices, d)
    best = 0
    height = vertices[0] @ d
    for k in range(1, len(vertices)):
        best, height = k if vertices[k] @ d > height else best, max(height, vertices[k] @ d)
    return best


@compiled
def gap_along(a: Geom, b: Geom, X_AB: Pose, n: Vec) -> float:
    """How far b is beyond a in the direction n. The signed distance is the most that this can be."""
    top = 0.0 if a.kind == GeomKind.PLANE else support(a, n) @ n
    return (X_AB @ support(b, -n @ X_AB.R)) @ n - top - a.radius - b.radius


@compiled
def tight_aabb(geom: Geom, X: Pose, padding: float) -> AABB:
    """The least box around a convex geom at that pose."""
    if TRAITS[geom.kind].core_is_box:
        return aabb_of(geom, X, padding)
    low = high = X.p
    for k in range(3):
        d = axis(k) @ X.R
        low += (support(geom, -d) @ d) * axis(k)
        high += (support(geom, d) @ d) * axis(k)
    padding += geom.radius + 1e-12 * geom.reach
    return AABB(low - padding, high + padding)


@compiled
def grounded_aabb(geom: Geom, X: Pose, padding: float) -> AABB:
    """A box around a convex geom at that pose. It is as tight below as can be, and a hull's is quick to find."""
    if geom.kind != GeomKind.HULL:
        return tight_aabb(geom, X, padding)
    padding += 1e-12 * geom.reach
    low, high = aabb_of(geom, X, padding)
    center = X @ geom.center
    low, high = low.max(center - (geom.outer_radius + padding)), high.min(center + (geom.outer_radius + padding))
    return AABB(Vec(low.x, low.y, (X @ support(geom, Vec(0, 0, -1) @ X.R)).z - padding), high)


@compiled
def flat_normal(geom: Geom, d: Vec) -> Vec:
    """The normal of the flat face that `feature` gives, or zero if that is a point or a segment."""
    kind = geom.kind
    size = geom.size
    if kind == GeomKind.BOX:
        return axis(largest_axis(abs(d))).copysign(d)
    if kind == GeomKind.HULL:
        return geom.faces[_facing(geom, d)].normal
    if kind == GeomKind.POLYGON:
        return geom.normal if geom.normal @ d >= 0 else -geom.normal
    if kind == GeomKind.CYLINDER and d.z * d.z > 0.5:
        return Vec(0, 0, math.copysign(1.0, d.z))
    if kind == GeomKind.CONE and -d.z > unit(Vec(2 * size.z, 0, size.x), d) @ Vec(math.sqrt(d.x**2 + d.y**2), 0, d.z):
        return Vec(0, 0, -1)
    return Vec(0, 0, 0)


@compiled
def _facing(hull: Geom, d: Vec) -> int:
    """The face at the support vertex whose normal is nearest to the direction."""
    vertex = farthest_vertex(hull, d)
    best = 0
    alignment = -2.0
    for k in range(hull.starts[vertex], hull.starts[vertex + 1]):
        cosine = hull.faces[hull.incident[k]].normal @ d
        if cosine > alignment:
            best = hull.incident[k]
            alignment = cosine
    return best


@compiled
def _beside_flattest_edge(hull: Geom, d: Vec) -> int:
    """The face that has the support vertex and its most nearly level edge, and of those two the nearer to d.

    The face that is nearest to d may meet that edge at one end only, and a hull that rests on it would then rock.
    """
    vertex = farthest_vertex(hull, d)
    flattest = 0
    least = math.inf
    for k in range(hull.starts[vertex], hull.starts[vertex + 1]):
        edge = hull.vertices[hull.neighbors[k]] - hull.vertices[vertex]
        squared_sine = (edge @ d) ** 2 / (edge @ edge)
        if squared_sine < least:
            flattest = k
            least = squared_sine
    back = hull.starts[hull.neighbors[flattest]]
    while hull.neighbors[back] != vertex:
        back += 1
    left, right = hull.incident[flattest], hull.incident[back]
    return left if hull.faces[left].normal @ d >= hull.faces[right].normal @ d else right


@compiled
def is_flat(geom: Geom, d: Vec) -> bool:
    """Whether the unit direction d is the normal of a flat face. Every normal of a mesh is taken to be one."""
    return not TRAITS[geom.kind].has_support or flat_normal(geom, d) @ d > 1 - _ON_FACE**2 / 2


@compiled
def support_rate(geom: Geom, point: Vec, d: Vec, rate: Vec, h: float) -> Vec:
    """The velocity over the surface of the `point` whose normal is d, as that changes at `rate`. It has the radius.

    It is zero along whatever is straight. On a rim it is only for the farthest point, and fades where that would go a
    radian round in the time h, as it does on a disc that is nearly level.
    """
    if geom.kind == GeomKind.ELLIPSOID:
        squares = geom.size * geom.size
        height = math.sqrt(squares @ (d * d))
        return (squares * rate - (squares * d) * ((squares * d) @ rate / height**2)) / height
    if not TRAITS[geom.kind].core_is_curved:
        return geom.radius * rate
    around = Vec(-d.y, d.x, 0)
    tilt = around @ around + LEVEL**2
    radius = math.sqrt(point.x**2 + point.y**2)
    if point.x * d.x + point.y * d.y <= _FARTHEST * radius * math.sqrt(tilt):
        return Vec(0, 0, 0)
    return radius * (around @ rate) / (tilt * math.sqrt(tilt) * (1 + (h * h * (rate @ rate) / tilt) ** 4)) * around


@compiled
def feature(geom: Geom, d: Vec, out: Buffer[Vec]) -> Feature:
    """The face or the straight line of the surface that has the farthest point. Its corners are put in `out`."""
    kind = geom.kind
    size = geom.size
    if kind == GeomKind.HULL:
        face = geom.faces[_beside_flattest_edge(geom, d)]
        count = min(face.size, MOST_CORNERS)
        for k in range(count):
            out[k] = geom.vertices[geom.rings[face.first + (k if count == face.size else k * face.size // count)]]
        return Feature(out[:count], face.normal, 0.0)
    normal = flat_normal(geom, d)
    if kind == GeomKind.BOX:
        u = Vec(normal.z, normal.x, normal.y)
        center, u, v = size * normal, size * u, size * normal.cross(u)
        out[0], out[1], out[2], out[3] = center + u + v, center - u + v, center - u - v, center + u - v
        return Feature(out[:4], normal, 0.0)
    if kind == GeomKind.POLYGON:
        count = min(len(geom.vertices), MOST_CORNERS)
        for k in range(count):
            out[k if normal @ geom.normal > 0 else count - 1 - k] = geom.vertices[k * len(geom.vertices) // count]
        return Feature(out[:count], normal, 0.0)
    if normal.z != 0:  # The first corner is the disc's lowest point, and on the level it stays with the body.
        spoke = size.x * unit(Vec(d.x + LEVEL, d.y, 0), Vec(1, 0, 0))
        for k in range(_DISC_CORNERS):
            out[k] = spoke + size * normal
            spoke = math.cos(math.tau / _DISC_CORNERS) * spoke + math.sin(math.tau / _DISC_CORNERS) * normal.cross(
                spoke
            )
        return Feature(out[:_DISC_CORNERS], normal, size.x)
    if kind == GeomKind.ELLIPSOID or size.z == 0 or (kind == GeomKind.CAPSULE and abs(d.z) > _LYING):
        out[0] = support(geom, d)
        return Feature(out[:1], d, 0.0)
    rim = size.x * unit(Vec(d.x, d.y, 0), Vec(1, 0, 0))
    out[0] = rim - Vec(0, 0, size.z)
    out[1] = (0.0 if kind == GeomKind.CONE else 1.0) * rim + Vec(0, 0, size.z)
    return Feature(out[:2], d, 0.0)
