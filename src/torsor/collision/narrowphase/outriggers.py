"""Gives a hull's manifold the vertices that a slight tilt would bring down, and no others.

A manifold is one face of each geom. On a sole that is nearly flat, that face may be a small one at the toe. The heel
must have a contact too, or the foot would rock from one to the other and sink. And a rim of many corners must
have those that it rolls on to next, or it would be lifted out of each in turn and never stop.

But a round foot has corners within its margin that no tilt within the step can bring down before the lowest.
"""

import math

from torsor.collision.geoms.geom import Geom, ManifoldPoint
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.support import LEVEL, MOST_POINTS, farthest_vertex, flat_normal, support
from torsor.collision.narrowphase.analytic import point_gap
from torsor.collision.narrowphase.contact_selection import MOST_NEXT
from torsor.collision.narrowphase.dispatch import manifold_between
from torsor.collision.narrowphase.manifold_reduction import reduce_manifold
from torsor.collision.narrowphase.mesh_distance import point_geom
from torsor.collision.narrowphase.mesh_manifold import NO_ROOM
from torsor.collision.narrowphase.pair_table import pair_of
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import norm, perpendicular, relative, shift

_MOST = 12  # Four directions at each of three tilts. Each is a third of the last, and leaves a ninth of the dip.
_FAR = 1.5  # Times as far from the manifold's middle as its own points. Any nearer vertex adds little to them.
_NEAR = 0.01  # Of the hull's reach. A vertex that is so near to a point adds nothing.
_RESTING = 0.01  # In radians. The margin of a hull at rest gives it less tilt than this, whatever its arm.
_STEEPEST = 0.3  # In radians. A hull that tilts further in a step is swept.
_ONE_PLANE = 1 - LEVEL**2 / 2  # The cosine between normals that are the same.
_NOT_FLAT = -2


@compiled
def with_outriggers(
    a: Geom, X_WA: Pose, b: Geom, X_WB: Pose, guess: Vec, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> int:
    """What `manifold_between` gives, with the outriggers of a hull, or of the smaller of two.

    `arm` is the lever that the margin was found with, or 0. A small foot on a long leg tilts little within its margin.
    """
    is_of_b = b.kind == GeomKind.HULL and (a.kind != GeomKind.HULL or b.reach <= a.reach)
    if not ((is_of_b or a.kind == GeomKind.HULL) and pair_of(a, b).can_clip):
        return manifold_between(a, X_WA, b, X_WB, guess, margin, out)
    hull, X_WH, other, X_WO, sign = (b, X_WB, a, X_WA, 1.0) if is_of_b else (a, X_WA, b, X_WB, -1.0)
    if TRAITS[other.kind].has_point_gap:
        count = _on_flat_face(hull, X_WH, other, X_WO, sign, margin, arm, out)
        if count != _NOT_FLAT:
            return count
    count = manifold_between(a, X_WA, b, X_WB, guess, margin, out)
    if count <= 0:
        return count
    if count + _MOST + MOST_NEXT > len(out):
        return NO_ROOM
    return _add_outriggers(hull, X_WH, other, X_WO, sign, margin, arm, out, count)


@compiled
def _reach_of(margin: float, distance: float) -> float:
    """How far off a vertex counts, given the least distance. Lifting one end out of an overlap lowers the other."""
    return margin + 2 * max(-distance, 0.0)


@compiled
def _tilt_of(hull: Geom, rise: float, arm: float) -> float:
    """The tilt that lowers the end of the lever by `rise`."""
    return max(min(rise / hull.reach, _RESTING), rise / arm) if arm > 0 else math.inf


@compiled_loop
def _on_flat_face(
    hull: Geom, X_WH: Pose, other: Geom, X_WO: Pose, sign: float, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> int:
    """The whole manifold, if only a few vertices can come down, and all are over one flat face. Otherwise _NOT_FLAT."""
    X_OH = relative(X_WO, X_WH)
    n = Vec(0, 0, 1)
    top = 0.0
    if other.kind != GeomKind.PLANE:
        n = flat_normal(other, point_gap(other, X_OH @ hull.center).normal)
        if n @ n == 0:
            return _NOT_FLAT
        top = support(other, n) @ n
    down = -n @ X_OH.R
    vertices = on_stack(int, MOST_NEXT + 1)
    vertices[0] = farthest_vertex(hull, down)
    least = (X_OH @ hull.vertices[vertices[0]]) @ n - top
    if least > margin:
        return 0
    reach = _reach_of(margin, least)
    tilt = _tilt_of(hull, reach - least, arm)
    size = _lowest(hull, down, tilt, -least, vertices) if tilt < _STEEPEST else len(vertices)
    if size > MOST_NEXT:
        return _NOT_FLAT
    count = 0
    normal = sign * (X_WO.R @ n)
    for k in vertices[:size]:
        vertex = X_OH @ hull.vertices[k]
        gap = point_gap(other, vertex)
        if gap.normal @ n < _ONE_PLANE:
            return _NOT_FLAT
        out[count] = ManifoldPoint(X_WO @ (vertex - gap.distance / 2 * n), normal, gap.distance)
        count += int(gap.distance <= reach)
    return reduce_manifold(out[:count], hull.reach, X_WH.R)


@compiled_loop
def _add_outriggers(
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
    """Revises the `count` points in `out`, and returns the new count. `sign` is 1 if the hull is b, and else −1."""
    deepest = out[0]
    highest = -math.inf
    for point in out[:count]:
        deepest = point if point.distance < deepest.distance else deepest
        highest = max(highest, point.distance)
    reach = _reach_of(margin, deepest.distance)
    down = -sign * deepest.normal @ X_WH.R
    vertices = on_stack(int, _MOST + MOST_NEXT + 1)
    is_level = count > 2 and highest - deepest.distance <= LEVEL * hull.reach
    rise = reach - deepest.distance
    count = _without_high_points(out[:count], _tilt_of(hull, rise, arm))
    tilt = min(_tilt_of(hull, rise, max(arm, hull.reach)), _STEEPEST)
    vertices[0] = farthest_vertex(hull, down)
    size = 0 if is_level else _lowest(hull, down, tilt, 0.0, vertices[: MOST_NEXT + 1])
    if size == 1:
        return count
    middle = Vec(0, 0, 0)
    for point in out[:count]:
        middle += point.point / count
    radius = 0.0
    for point in out[:count]:
        radius = max(radius, norm(point.point - middle))
    if radius * _FAR < hull.reach and (is_level or size > MOST_NEXT):  # With fewer, all that are in reach are listed.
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


@compiled
def _without_high_points(points: Buffer[ManifoldPoint], tilt: float) -> int:
    """Drops the points that this tilt would leave above another of their plane. Returns how many are left."""
    count = len(points)
    for k in range(count - 1 if tilt < _STEEPEST else -1, -1, -1):
        point, normal, distance = points[k]
        is_high = False
        for other in points[: count if distance > 0 else 0]:
            rise = max(distance - other.distance, 0.0)
            apart = point - other.point
            is_high |= (rise * rise > tilt * tilt * (apart @ apart)) & (normal @ other.normal >= _ONE_PLANE)
        if is_high:
            count -= 1
            for i in range(k, count):
                points[i] = points[i + 1]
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
def _lowest(hull: Geom, down: Vec, tilt: float, depth: float, out: Buffer[int]) -> int:
    """Lists after the lowest vertex, which is `out[0]`, the next lowest that this tilt could make lower than it.

    Those within `depth` of its height count too. Returns how many are in `out`, which is full if there may be more.
    """
    lowest = hull.vertices[out[0]]
    rises = on_stack(float, MOST_NEXT + 1)  # Those that are listed stay in order of these.
    size = 1
    done = 1
    vertex = out[0]
    while True:
        for neighbor in hull.neighbors[hull.starts[vertex] : hull.starts[vertex + 1]]:
            apart = lowest - hull.vertices[neighbor]
            rise = apart @ down
            if (rise * rise < tilt * tilt * (apart @ apart)) | (rise < depth):
                is_new = size < len(out) or (done < size and rise < rises[size - 1])
                for listed in out[:size]:
                    is_new &= listed != neighbor
                if is_new:
                    size = min(size + 1, len(out))
                    k = size - 1
                    while k > done and rise < rises[k - 1]:
                        out[k], rises[k] = out[k - 1], rises[k - 1]
                        k -= 1
                    out[k], rises[k] = neighbor, rise
        if done >= min(size, len(out) - 1):
            break
        vertex = out[done]
        done += 1
    return size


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
