"""The contacts of a convex geom with a surface of triangles, which must not snag on the edges between them.

A triangle on its own may push sideways, at an edge or a vertex. That stands only if the surface falls away there.
If it rises on, the neighbour has the true contact, and this triangle pushes along its own normal alone.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB, overlap
from torsor.collision.geoms.bvh import DONE
from torsor.collision.geoms.features import FLUSH
from torsor.collision.geoms.geom import Gap, Geom, ManifoldPoint, Twist, is_two_sided, own_aabb
from torsor.collision.geoms.height_grid import MOST_LISTED, ON_GRID, first_triangles, next_triangles
from torsor.collision.geoms.kinds import GeomKind, Interior
from torsor.collision.geoms.scales import resolution_of, scale_of
from torsor.collision.geoms.scratch_geoms import load_triangle
from torsor.collision.geoms.support import MOST_POINTS, gap_along, grounded_aabb, support, tight_aabb
from torsor.collision.geoms.triangle_rays import is_inside
from torsor.collision.geoms.triangles import corners_of, is_about_over
from torsor.collision.narrowphase.analytic import triangle_gap
from torsor.collision.narrowphase.contact_manifold import PRECISION, manifold_around, proved_manifold
from torsor.collision.narrowphase.contact_selection import MOST_CHOSEN, ONE_MANIFOLD, select_points
from torsor.collision.narrowphase.convex_distance import convex_gap
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.grid_manifold import corner_manifold, has_corners, near_ball
from torsor.collision.narrowphase.low_vertices import UNSETTLED
from torsor.collision.narrowphase.mesh_distance import way_out
from torsor.compiler import Buffer, Int32, Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import identity, norm, on_segment

NO_ROOM = -1
_ON_FACE = 1e-4  # The sine below which a normal is the triangle's own.
_PASSING = 0.95  # The cosine with the face below which a gap is that of a geom passing by, as a peg does a chamfer.
_BURIED_MARGIN = 0.05  # Of the reach of a geom that was lifted out.
_GRAZING = 10.0  # A point that is this many times deeper than the triangle reaches is under a ledge, not on it.
_RECENT = 16  # Triangles that may stand for the next ones. A power of two.
_BESIDE = 0.2  # Of the scale: how far from such a one its like may be.


class _Witness(NamedTuple):
    """A triangle that is apart from the geom. One beside it that is under `height` is at least half as far."""

    center: Vec
    point: Vec  # Its nearest.
    normal: Vec
    height: float


class _Floor(NamedTuple):
    """A plane that the geom is known to be held above. With no normal, there is none."""

    normal: Vec
    offset: float


@compiled_loop
def triangle_manifolds(mesh: Geom, b: Geom, X_AB: Pose, margin: float, out: Buffer[ManifoldPoint]) -> int:
    """Puts a convex geom's points in `out`, in the mesh's frame. Returns how many, or NO_ROOM.

    A geom whose centre is inside is lifted out to find its points, and those are then put back.
    """
    return surface_manifolds(mesh, b, X_AB, margin, 0.0, out)[0]


@compiled_loop
def surface_manifolds(
    mesh: Geom, b: Geom, X_AB: Pose, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> tuple[int, bool]:
    """Likewise, given the lever that the margin was found with, or 0. It says if no speculative vertex is missing."""
    if not is_inside(mesh, X_AB @ b.center):
        return _exposed(mesh, b, X_AB, margin, arm, out)
    depth, up, point = way_out(mesh, b, X_AB, X_AB @ b.center, PRECISION * b.reach)
    lift = -depth * up
    count = 0
    found = _exposed(mesh, b, Pose(X_AB.R, X_AB.p + lift), margin + _BURIED_MARGIN * b.reach, 0.0, out)[0]
    for k in range(found):
        distance = out[k].distance - lift @ out[k].normal
        if distance <= margin and out[k].normal @ up > 0:
            out[count] = ManifoldPoint(out[k].point - lift / 2, out[k].normal, distance)
            count += 1
    if not count:
        out[0] = ManifoldPoint(point - lift / 2, up, depth)
    return NO_ROOM if found == NO_ROOM else max(count, 1), False


@compiled
def _exposed(
    mesh: Geom, b: Geom, X_AB: Pose, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> tuple[int, bool]:
    count, is_whole = _gathered(mesh, b, X_AB, margin, arm, _Floor(Vec(0, 0, 0), 0.0), out)
    floor = _floor_of(b, X_AB, out[: 0 if is_whole or count < 2 else count])
    for point in out[: count if floor.normal @ floor.normal > 0 else 0]:
        if point.normal @ floor.normal < ONE_MANIFOLD and not _rises_at(mesh, point, floor, _ON_FACE * b.reach):
            return _gathered(mesh, b, X_AB, margin, arm, floor, out)
    return count, is_whole


@compiled_loop
def _rises_at(mesh: Geom, point: ManifoldPoint, floor: _Floor, reach: float) -> bool:
    """Whether any triangle that is within reach of a point goes above a floor."""
    triangle = one_on_stack(Geom)
    corners = on_stack(Vec, 3)
    p = point.point - point.distance / 2 * point.normal
    if p @ floor.normal > floor.offset + reach:
        return True
    box = AABB(p - reach, p + reach)
    leaf, triangles = first_triangles(mesh, box, identity(), box, on_stack(Int32, MOST_LISTED))
    while leaf != DONE:
        for index in triangles:
            load_triangle(mesh, index, triangle, corners)
            is_at = abs((p - corners[0]) @ triangle.normal) <= reach and is_about_over(
                corners_of(mesh, index), p, triangle.normal, reach
            )
            if is_at and not _is_under(triangle, floor):
                return True
        leaf, triangles = next_triangles(mesh, leaf, box, identity(), box)
    return False


@compiled
def _is_under(triangle: Geom, floor: _Floor) -> bool:
    return support(triangle, floor.normal) @ floor.normal <= floor.offset + FLUSH * triangle.reach


@compiled_loop
def _gathered(
    mesh: Geom, b: Geom, X_AB: Pose, margin: float, arm: float, floor: _Floor, out: Buffer[ManifoldPoint]
) -> tuple[int, bool]:
    """The reduced points of the triangles, and whether all are those of low corners.

    A triangle that is wholly under the floor may push only as the floor does.
    Once there are more points than can be chosen, a triangle that is still apart is left to a like one beside it.
    """
    witnesses = on_stack(_Witness, _RECENT)
    seen = 0
    least = math.inf  # Of the points so far. No triangle that may be nearer is left out.
    triangle = one_on_stack(Geom)
    corners = on_stack(Vec, 3)
    count = 0
    box = grounded_aabb(b, X_AB, margin) if mesh.interior == Interior.GROUND else tight_aabb(b, X_AB, margin)
    own = own_aabb(b, margin)
    leaf, triangles = first_triangles(mesh, box, X_AB, own, on_stack(Int32, MOST_LISTED))
    if leaf == ON_GRID and b.kind == GeomKind.SPHERE:
        triangles = near_ball(mesh, triangles, X_AB.p, b.radius + margin)
    is_by_corners = leaf == ON_GRID and has_corners(b)
    is_whole = is_by_corners
    while leaf != DONE:
        for index in triangles:
            if overlap(load_triangle(mesh, index, triangle, corners), box) and triangle.normal @ triangle.normal > 0:
                if count + MOST_POINTS > len(out):
                    return NO_ROOM, False
                if count > MOST_CHOSEN and _is_behind(triangle, witnesses[: min(seen, _RECENT)], scale_of(mesh, b)):
                    continue
                found = UNSETTLED
                gap, n, point = Gap(0.0, triangle.normal, triangle.center)
                if b.kind == GeomKind.SPHERE:
                    found, (gap, n, point) = _of_ball(mesh, index, triangle, b, X_AB.p, margin, out[count:])
                elif is_by_corners:
                    found = corner_manifold(mesh, index, triangle, b, X_AB, margin, arm, out[count:])
                if found == UNSETTLED:
                    found, (gap, n, point) = _of_triangle(mesh, index, triangle, b, X_AB, margin, out[count:])
                    is_whole &= not found
                    is_under = floor.normal @ floor.normal > 0 and _is_under(triangle, floor)
                    found = 0 if found and is_under and out[count].normal @ floor.normal < ONE_MANIFOLD else found
                least = min(least, out[count].distance) if found else least
                if gap > PRECISION * b.reach:
                    witnesses[seen % _RECENT] = _Witness(
                        triangle.center, point, n, point @ n + min(gap / 2, gap - least)
                    )
                    seen += 1
                count += found
        leaf, triangles = next_triangles(mesh, leaf, box, X_AB, own)
    still = Twist(Vec(0, 0, 0), Vec(0, 0, 0))  # Low corners get no speculative vertices, so the next to land stay.
    return select_points(out[:count], still, scale_of(mesh, b), X_AB.R, not is_whole), is_whole


@compiled
def _is_behind(triangle: Geom, witnesses: Buffer[_Witness], scale: float) -> bool:
    """One that does not face the geom has only its edges to offer, so it is beside a witness if a corner is."""
    a, b, c = triangle.vertices[0], triangle.vertices[1], triangle.vertices[2]
    for center, point, n, height in witnesses:
        if max(a @ n, b @ n, c @ n) < height:
            apart = norm(center - triangle.center)
            if abs(triangle.normal @ n) < _PASSING:
                apart = min(apart, norm(a - point), norm(b - point), norm(c - point))
            if apart < _BESIDE * scale:
                return True
    return False


@compiled
def _floor_of(b: Geom, X_AB: Pose, points: Buffer[ManifoldPoint]) -> _Floor:
    """The plane of a point that is the geom's lowest along its normal, if it has points of other normals under it.

    Those are on the side of a ledge, or on a seam between two tiles. Of several such planes, that with the fewest
    points above it is taken, and then the one that is the shortest way out.
    """
    best = _Floor(Vec(0, 0, 0), 0.0)
    fewest = len(points)
    widest = -math.inf
    for i in range(len(points)):
        point, n, distance = points[i]
        offset = point @ n - distance / 2
        above = 0
        under = 0
        for k in range(len(points)):
            if points[k].normal @ n < ONE_MANIFOLD:
                height = (points[k].point - points[k].distance / 2 * points[k].normal) @ n - offset
                above, under = (above + 1, under) if height > _ON_FACE * b.reach else (above, under + 1)
        if under and (above < fewest or (above == fewest and distance > widest)):
            lowest = (X_AB @ support(b, -n @ X_AB.R)) @ n - b.radius
            if lowest - offset >= distance - FLUSH * b.reach:
                best = _Floor(n, offset)
                fewest = above
                widest = distance
    return best


@compiled
def _of_ball(
    mesh: Geom, index: int, triangle: Geom, ball: Geom, center: Vec, margin: float, out: Buffer[ManifoldPoint]
) -> tuple[int, Gap]:
    """As `_of_triangle`, in closed form."""
    core, edge = triangle_gap(corners_of(mesh, index), triangle.normal, center)
    found = Gap(core.distance - ball.radius, core.normal, core.point)
    if found.distance > margin:
        return 0, found
    side = found.normal @ triangle.normal
    n = triangle.normal if side >= 0 else -triangle.normal
    if edge >= 0 and side * side < 1 - _ON_FACE**2:
        n = found.normal
        if not _falls_away(mesh, mesh.rings[3 * index :], found):
            return 0, found
    out[0] = ManifoldPoint(center - (ball.radius + found.distance / 2) * n, n, found.distance)
    return int(side > -FLUSH or is_two_sided(mesh, index)), found


@compiled_loop
def _of_triangle(
    mesh: Geom, index: int, triangle: Geom, b: Geom, X_AB: Pose, margin: float, out: Buffer[ManifoldPoint]
) -> tuple[int, Gap]:
    """One triangle's contact points, and its gap.

    They all have one normal: its own, or that of an edge or a vertex where the surface falls away.
    """
    in_front = (X_AB @ b.center - triangle.center) @ triangle.normal >= 0
    face = triangle.normal if in_front else -triangle.normal
    can_push = in_front or is_two_sided(mesh, index)
    gap = gap_along(triangle, b, X_AB, face)
    tolerance = PRECISION * scale_of(triangle, b)
    if gap > margin:
        return 0, Gap(gap, face, triangle.center)
    if can_push and gap > -resolution_of(triangle, b):  # Deeper, it may have a shorter way out past an edge.
        count = proved_manifold(triangle, b, X_AB, face, gap + tolerance, margin, out)
        if count:
            return count, Gap(gap, face, triangle.center)
    found = convex_gap(triangle, b, X_AB, face, Search(tolerance, margin, -math.inf))
    if found.distance > margin:
        return 0, found
    is_tilted = norm(found.normal.cross(face)) > _ON_FACE
    is_outward = is_two_sided(mesh, index) or found.normal @ triangle.normal > -FLUSH
    if is_tilted and is_outward and _falls_away(mesh, mesh.rings[3 * index :], found):
        return manifold_around(triangle, b, X_AB, found, margin, out), found
    if not can_push or (found.distance > 0 and found.normal @ face < _PASSING):
        return 0, found
    deepest = _GRAZING * min(found.distance, 0.0) - tolerance
    return _on_face(triangle, b, X_AB, face, deepest, margin, out), found


@compiled
def _on_face(
    triangle: Geom, b: Geom, X_AB: Pose, face: Vec, deepest: float, margin: float, out: Buffer[ManifoldPoint]
) -> int:
    count = 0
    for k in range(proved_manifold(triangle, b, X_AB, face, math.inf, margin, out)):
        if out[k].distance >= deepest:
            out[count] = out[k]
            count += 1
    return count


@compiled_loop
def _falls_away(mesh: Geom, ring: Buffer[Int32], found: Gap) -> bool:
    """Whether the gap's point is on a vertex or an edge from which no neighbour rises along its normal."""
    vertices = mesh.vertices
    edge = 0
    least = math.inf
    for k in range(3):
        distance = norm(found.point - on_segment(found.point, vertices[ring[k]], vertices[ring[(k + 1) % 3]]))
        if distance < least:
            edge = k
            least = distance
    i = ring[edge]
    j = ring[(edge + 1) % 3]
    if norm(found.point - vertices[j]) < norm(found.point - vertices[i]):
        i, j = j, i
    along = vertices[j] - vertices[i]
    if least > 1e-3 * norm(along):
        return False
    on_vertex = norm(found.point - vertices[i]) <= FLUSH * norm(along)
    shared = mesh.starts[j]
    for k in range(mesh.starts[i], mesh.starts[i + 1]):
        onward = vertices[mesh.neighbors[k]] - vertices[i]
        if not on_vertex:  # Only the far corners of the triangles on this edge count: the neighbours of both ends.
            while shared < mesh.starts[j + 1] - 1 and mesh.neighbors[shared] < mesh.neighbors[k]:
                shared += 1
            if mesh.neighbors[shared] != mesh.neighbors[k]:
                continue
            onward -= (onward @ along) / (along @ along) * along
        if onward @ found.normal > FLUSH * norm(onward):
            return False
    return True
