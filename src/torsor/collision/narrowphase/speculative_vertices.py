"""Adds to a hull's manifold its speculative vertices: those that a slight tilt would bring down.

A manifold is one face of each geom. On a sole that is nearly flat, that face may be a small one at the toe. The heel
must have a contact too, or the foot would rock from one to the other and sink. And a rim of many corners must
have those that it rolls on to next, or it would be lifted out of each in turn and never stop.
"""

import math

from torsor.collision.geoms.geom import Geom, ManifoldPoint
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.scratch_geoms import point_geom
from torsor.collision.geoms.support import LEVEL, MOST_POINTS, farthest_vertex
from torsor.collision.narrowphase.contact_selection import MOST_NEXT
from torsor.collision.narrowphase.dispatch import manifold_between
from torsor.collision.narrowphase.low_vertices import (
    MOST_LOW,
    STEEPEST,
    UNSETTLED,
    flat_face_manifold,
    list_lowest,
    reach_of,
    tilt_of,
    without_high_points,
)
from torsor.collision.narrowphase.mesh_manifold import NO_ROOM
from torsor.collision.narrowphase.pair_table import pair_of
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import norm, perpendicular, shift

_MOST = 12  # Four directions at each of three tilts. Each is a third of the last, and leaves a ninth of the dip.
_FAR = 1.5  # Times as far from the manifold's middle as its own points. Any nearer vertex adds little to them.
_NEAR = 0.01  # Of the hull's reach. A vertex that is so near to a point adds nothing.


@compiled
def with_speculative(
    a: Geom, X_WA: Pose, b: Geom, X_WB: Pose, guess: Vec, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> int:
    """What `manifold_between` gives, with the speculative vertices of a hull, or of the smaller of two.

    `arm` is the lever that the margin was found with, or 0. A small foot on a long leg tilts little within its margin.
    """
    is_of_b = b.kind == GeomKind.HULL and (a.kind != GeomKind.HULL or b.reach <= a.reach)
    if not ((is_of_b or a.kind == GeomKind.HULL) and pair_of(a, b).can_clip):
        return manifold_between(a, X_WA, b, X_WB, guess, margin, out)
    hull, X_WH, other, X_WO, sign = (b, X_WB, a, X_WA, 1.0) if is_of_b else (a, X_WA, b, X_WB, -1.0)
    if TRAITS[other.kind].has_point_gap:
        count = flat_face_manifold(hull, X_WH, other, X_WO, sign, margin, arm, out)
        if count != UNSETTLED:
            return count
    count = manifold_between(a, X_WA, b, X_WB, guess, margin, out)
    return add_speculative(hull, X_WH, other, X_WO, sign, margin, arm, out, count) if count > 0 else count


@compiled_loop
def add_speculative(
    hull: Geom,
    X_WH: Pose,
    other: Geom,
    X_WO: Pose,
    sign: float,
    margin: float,
    arm: float,
    out: Buffer[ManifoldPoint],
    count: int,
) -> int:
    """Revises the `count` points in `out`, and returns the new count or NO_ROOM. `sign` is −1 if the hull is a."""
    if count + _MOST + MOST_NEXT > len(out):
        return NO_ROOM
    deepest = out[0]
    highest = -math.inf
    for point in out[:count]:
        deepest = point if point.distance < deepest.distance else deepest
        highest = max(highest, point.distance)
    reach = reach_of(margin, deepest.distance)
    down = -sign * deepest.normal @ X_WH.R
    vertices = on_stack(int, _MOST + MOST_LOW)
    is_level = count > 2 and highest - deepest.distance <= LEVEL * hull.reach
    rise = reach - deepest.distance
    count = without_high_points(out[:count], tilt_of(hull, rise, arm))
    tilt = min(tilt_of(hull, rise, max(arm, hull.reach)), STEEPEST)
    vertices[0] = farthest_vertex(hull, down)
    size, is_whole = (0, False) if is_level else list_lowest(hull, down, tilt, 0.0, vertices[:MOST_LOW])
    is_whole &= size <= MOST_NEXT + 1
    size = min(size, MOST_NEXT + 1)
    if is_whole and size == 1:
        return count
    middle = Vec(0, 0, 0)
    for point in out[:count]:
        middle += point.point / count
    radius = 0.0
    for point in out[:count]:
        radius = max(radius, norm(point.point - middle))
    if radius * _FAR < hull.reach and not is_whole:
        size += _far(hull, down, tilt, (middle - X_WH.p) @ X_WH.R, _FAR * radius + _NEAR * hull.reach, vertices[size:])

    for k in vertices[:size]:
        vertex = X_WH @ hull.vertices[k]
        is_new = True
        for point in out[:count]:
            aside = (vertex - point.point).cross(point.normal)
            is_new &= aside @ aside > (_NEAR * hull.reach) ** 2
        if is_new:
            count += _probe(other, X_WO, hull.reach, vertex, sign * deepest.normal, sign, reach, out[count:])
    return count


@compiled_loop
def _probe(
    other: Geom, X_WO: Pose, scale: float, p: Vec, guess: Vec, sign: float, reach: float, out: Buffer[ManifoldPoint]
) -> int:
    """Puts the contact of one vertex in `out`, if it is within reach, and returns how many that is."""
    found = on_stack(ManifoldPoint, 2 * MOST_POINTS)
    if manifold_between(other, X_WO, point_geom(one_on_stack(Geom), scale), shift(p), guess, reach, found) <= 0:
        return 0
    out[0] = ManifoldPoint(found[0].point, sign * found[0].normal, found[0].distance)
    return 1


@compiled
def _far(hull: Geom, down: Vec, tilt: float, middle: Vec, radius: float, out: Buffer[int]) -> int:
    """Lists the vertices outside a radius that would be lowest at this tilt, or at less. Returns how many."""
    across = perpendicular(down)
    size = 0
    for _ in range(_MOST // 4):
        first = size
        for _ in range(4):
            across = down.cross(across)
            out[size] = farthest_vertex(hull, down + tilt * across)
            size += int(norm((hull.vertices[out[size]] - middle).cross(down)) > radius)
        if size == first:
            break
        tilt /= 3
    return size
