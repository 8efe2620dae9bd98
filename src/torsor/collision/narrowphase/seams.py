"""Tells a seam between two pieces of a floor from a ledge, so that a shape meets no ghost collision there.

A shape that is held above a plane cannot reach what is under that plane. So its contact with the side or the edge of
the next piece is a seam if all of that side or edge is under the plane, whatever the two pieces are fixed to.
"""

import math

from torsor.collision.broadphase.space import Contact, Space, pose_of
from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import DONE, items_of, next_overlapping
from torsor.collision.geoms.geom import Geom, hull_or_self, is_cloud
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.scratch_geoms import load_triangle, point_geom
from torsor.collision.geoms.support import LEVEL, support
from torsor.collision.narrowphase.convex_distance import convex_gap
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import norm, shift

_FLATTEST = 10.0  # Of a shape's reach: the largest radius of curvature that is told from a straight line.
_LEAN = 0.01  # In radians. A normal that leans this far upward picks the top of its face or edge.


@compiled
def is_seam(space: Space, resting: int, floor: Contact, side: Contact, resolution: float) -> bool:
    """Whether the contact `side` of a collider is hidden by its contact `floor`, which is with another."""
    up = floor.normal if floor.b == resting else -floor.normal
    n = side.normal if side.b == resting else -side.normal  # Out of the piece, as `up` is out of the floor.
    if up @ n > 1 - LEVEL**2 / 2:
        return False
    piece = side.a if side.b == resting else side.b
    level = floor.point @ up - floor.distance / 2
    on_piece = side.point - side.distance / 2 * n
    if on_piece @ up > level + resolution or floor.distance > max(side.distance, 0.0) + resolution:
        return False
    return _is_under(space, resting, piece, on_piece, n, up, level, floor.distance, resolution)


@compiled_loop
def _is_under(
    space: Space, resting: int, piece: int, point: Vec, n: Vec, up: Vec, level: float, gap: float, resolution: float
) -> bool:
    """Whether the shape is all above the level, and the piece's face or edge at the point is all under it."""
    shape = hull_or_self(space.colliders.all[resting].geom)
    X_WS = pose_of(space, resting)
    if not TRAITS[shape.kind].has_support or space.colliders.all[piece].geom.kind == GeomKind.PLANE:
        return False
    if (X_WS @ support(shape, -up @ X_WS.R)) @ up - shape.radius < level + gap - resolution:
        return False
    if up @ n > math.cos(_LEAN) and _is_straight(shape, -n @ X_WS.R, (n - up) @ X_WS.R):  # It lies across the seam.
        return False
    geom = space.colliders.all[piece].geom
    X_WP = pose_of(space, piece)
    if is_cloud(geom):
        return False
    for k in range(2 if up @ n < 0 else 1):  # A normal that leads down may be of the foot of an upright wall.
        d = (n + (_LEAN - k * (up @ n)) * up) @ X_WP.R
        if geom.kind == GeomKind.MESH:
            top = geom.highest(geom, (point - X_WP.p) @ X_WP.R, d, resolution)
        elif geom.radius > 0 or TRAITS[geom.kind].core_is_curved:  # It rises from any point but its highest.
            top = support(geom, up @ X_WP.R) + geom.radius * (up @ X_WP.R)
        else:
            top = support(geom, d)
        if (X_WP @ top) @ up > level + resolution:
            return False
    return True


@compiled
def _is_straight(shape: Geom, d: Vec, tilt: Vec) -> bool:
    """Whether a shape is straight along a small tilt of the direction d, so that its support leaps from end to end."""
    leap = support(shape, d + 2 * tilt) - support(shape, d - 2 * tilt)
    return leap @ tilt > _FLATTEST * shape.reach * 4 * (tilt @ tilt)


@compiled_loop
def highest_corner(mesh: Geom, point: Vec, d: Vec, reach: float) -> Vec:
    """The farthest along d of a point and the corners of the triangles that are within reach of it.

    Those that rise steeply along d are of another face, as a floor is at the foot of a wall, and do not count.
    """
    triangle = one_on_stack(Geom)
    corners = on_stack(Vec, 3)
    probe = point_geom(one_on_stack(Geom), reach)
    box = AABB(point - reach, point + reach)
    best = point
    leaf = next_overlapping(mesh.bvh, 0, box)
    while leaf != DONE:
        for index in items_of(mesh.bvh, leaf):
            load_triangle(mesh, index, triangle, corners)
            corner = support(triangle, d)
            if corner @ d > best @ d and (corner - point) @ d <= 2 * _LEAN * norm(corner - point) + reach:
                gap = convex_gap(triangle, probe, shift(point), Vec(0, 0, 0), Search(reach / 10, reach, reach))
                best = corner if gap.distance <= reach else best
        leaf = next_overlapping(mesh.bvh, leaf + 1, box)
    return best
