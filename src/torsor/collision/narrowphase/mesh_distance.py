"""The signed distance of a surface of triangles, or of a cloud of points, from another geom."""

import math

from torsor.collision.geoms.aabb import AABB, squared_gap
from torsor.collision.geoms.bvh import DONE, LEAF, items_of, likely_nearest, next_within_both
from torsor.collision.geoms.geom import Gap, Geom, aabb_of, hull_or_self, is_cloud, own_aabb
from torsor.collision.geoms.height_grid import depth_under
from torsor.collision.geoms.kinds import GeomKind, Interior
from torsor.collision.geoms.scales import resolution_of, scale_of
from torsor.collision.geoms.scratch_geoms import ball_of, load_triangle, point_geom
from torsor.collision.geoms.support import support
from torsor.collision.geoms.triangle_rays import is_inside
from torsor.collision.geoms.triangles import corners_of, gap_from_plane, gap_towards, placed_corners
from torsor.collision.narrowphase.convex_distance import convex_gap, reversed_gap
from torsor.collision.narrowphase.dual_traversal import (
    MOST_WAITING,
    NodePair,
    Walk,
    next_leaves,
    start_walk,
    triangles_of,
)
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import inverted, norm, shift, unit

_DEEPEST = 32  # Levels of a BVH, which is balanced.
_ROOM = 0.02  # Of the scale: from this far apart, the hulls give a lower bound that will do.
_ROUGHLY = 0.6  # Of a distance: a lower bound that will do. Proving the rest would visit all of two parallel faces.


@compiled
def _sought_after(distance: float, exact_below: float) -> float:
    """The cutoff of a search that has found this distance. Above `exact_below`, a lower bound will do."""
    floor = max(exact_below, 0.0)
    return distance if distance <= floor else floor + _ROUGHLY * (distance - floor)


@compiled
def _no_gap() -> Gap:
    return Gap(math.inf, Vec(0, 0, 1), Vec(0, 0, 0))


@compiled_loop
def way_out(mesh: Geom, b: Geom, X_AB: Pose, inner: Vec, tolerance: float) -> Gap:
    """The gap of a convex geom that has a point inside a mesh. It leaves towards the surface that is nearest that."""
    point = point_geom(one_on_stack(Geom), b.reach)
    cutoff = depth_under(mesh, inner) + 1e3 * tolerance if mesh.interior == Interior.GROUND else math.inf
    nearest, front = _nearest_triangle(mesh, point, shift(inner), Search(tolerance, cutoff, -math.inf))
    n = -nearest.normal if nearest.distance > 1e3 * tolerance else front
    lowest = X_AB @ support(b, -n @ X_AB.R) - b.radius * n
    distance = (lowest - nearest.point) @ n
    return Gap(distance, n, lowest - distance * n)


@compiled_loop
def is_on_surface(geom: Geom, point: Vec, tolerance: float) -> bool:
    """Whether a point of a geom's hull is one of the geom itself."""
    return geom.kind != GeomKind.MESH or not geom.has_hull or _is_within(geom, point, tolerance)


@compiled_loop
def is_well_inside(mesh: Geom, point: Vec, depth: float) -> bool:
    return is_inside(mesh, point) and not _is_within(mesh, point, depth)


@compiled
def _is_within(mesh: Geom, point: Vec, reach: float) -> bool:
    probe = point_geom(one_on_stack(Geom), mesh.reach)
    return _nearest_triangle(mesh, probe, shift(point), Search(reach / 10, reach, reach))[0].distance <= reach


@compiled_loop
def _nearest_triangle(mesh: Geom, b: Geom, X_AB: Pose, search: Search) -> tuple[Gap, Vec]:
    """The least of the triangles' gaps from a convex geom, and that triangle's normal."""
    triangle = one_on_stack(Geom)
    corners = on_stack(Vec, 3)
    box = aabb_of(b, X_AB, 0.0)
    best = _no_gap()
    front = Vec(0, 0, 1)
    leaf = likely_nearest(mesh.bvh, box)
    onward = 0
    cutoff = search.cutoff
    while leaf != DONE and best.distance >= search.stop_below:
        for index in items_of(mesh.bvh, leaf):
            if _is_off_plane(mesh, index, b, X_AB, cutoff):
                continue
            if squared_gap(load_triangle(mesh, index, triangle, corners), box) <= max(cutoff, 0.0) ** 2:
                guess = best.normal if best.distance < math.inf else Vec(0, 0, 0)
                gap = convex_gap(triangle, b, X_AB, guess, Search(search.tolerance, cutoff, search.stop_below))
                if gap.distance <= cutoff:
                    best = gap
                    front = unit(triangle.normal, front)
                    cutoff = gap.distance
        leaf = next_within_both(mesh.bvh, onward, box, X_AB, own_aabb(b, 0.0), cutoff)
        onward = leaf + 1
    return best, front


@compiled
def _is_off_plane(mesh: Geom, index: int, b: Geom, X_AB: Pose, cutoff: float) -> bool:
    """Whether a geom's box is beyond the cutoff from a triangle's plane. A sliver's own box tells little."""
    if mesh.interior == Interior.POINTS:
        return False
    p, q, r = corners_of(mesh, index)
    n = (q - p).cross(r - p)
    gap = abs((X_AB @ b.center - p) @ n) - abs(n @ X_AB.R) @ b.half
    return gap > 0 and gap * gap > (max(cutoff, 0.0) + 1e-9 * mesh.reach) ** 2 * (n @ n)


@compiled_loop
def _nearest_triangles(a: Geom, b: Geom, X_AB: Pose, search: Search, exact_below: float) -> Gap:
    """The least gap between a triangle of one mesh and one of another. Both must have their features."""
    walk = one_on_stack(Walk)
    start_walk(walk, a, b, X_AB, search.cutoff, on_stack(NodePair, MOST_WAITING))
    walk.least_cutoff = exact_below if exact_below <= 0 else math.inf
    of_a, of_b = one_on_stack(Geom), one_on_stack(Geom)
    corners = on_stack(Vec, 6)
    best = _no_gap()
    while best.distance >= search.stop_below:
        i, j = next_leaves(walk)
        if i == DONE:
            break
        for theirs in triangles_of(b, j):
            B = placed_corners(b, theirs, X_AB)
            normal = X_AB.R @ b.features.normals[theirs]
            for ours in triangles_of(a, i):
                A = corners_of(a, ours)
                between = unit(B.x + B.y + B.z - A.x - A.y - A.z, best.normal)
                if max(gap_towards(A, B, between), gap_towards(A, B, best.normal)) > walk.cutoff:
                    continue
                if max(gap_from_plane(A, a.features.normals[ours], B), gap_from_plane(B, normal, A)) <= walk.cutoff:
                    load_triangle(a, ours, of_a, corners[:3])
                    load_triangle(b, theirs, of_b, corners[3:])
                    gap = convex_gap(
                        of_a, of_b, X_AB, Vec(0, 0, 0), Search(search.tolerance, walk.cutoff, search.stop_below)
                    )
                    if gap.distance <= walk.cutoff:
                        best = gap
                        walk.cutoff = _sought_after(gap.distance, exact_below)
    is_cut_short = walk.cutoff < min(best.distance, search.cutoff)
    return Gap(walk.cutoff, best.normal, best.point) if is_cut_short else best


@compiled_loop
def mesh_gap(mesh: Geom, b: Geom, X_AB: Pose, search: Search, exact_below: float) -> Gap:
    """The signed distance from a mesh, which is exact while they are apart. Of two, a cloud or the ground is the first.

    An overlap's depth is that of the deepest triangle, or else the way out. A distance above `exact_below` may be
    only a lower bound, where the exact one would take long.
    """
    if b.kind == GeomKind.MESH and is_cloud(mesh):
        return _cloud_gap(mesh, b, X_AB, search, exact_below)
    return _surface_gap(mesh, b, X_AB, search, exact_below)


@compiled_loop
def _surface_gap(mesh: Geom, b: Geom, X_AB: Pose, search: Search, exact_below: float) -> Gap:
    """The hulls come first. Their distance is a lower bound, and is the answer if its two ends are on the meshes."""
    tolerance = search.tolerance
    if mesh.has_hull:
        gap = convex_gap(
            mesh.hull, hull_or_self(b), X_AB, Vec(0, 0, 0), Search(tolerance, search.cutoff, 2 * tolerance)
        )
        if gap.distance > max(
            min(search.cutoff, exact_below + _ROOM * scale_of(mesh, b) if exact_below > 0 else math.inf), 2 * tolerance
        ):
            return gap
        on_b = (gap.point + gap.distance * gap.normal - X_AB.p) @ X_AB.R
        is_apart = gap.distance > max(2 * tolerance, search.stop_below)
        if is_apart and is_on_surface(mesh, gap.point, 4 * tolerance) and is_on_surface(b, on_b, 4 * tolerance):
            return gap
    if b.kind != GeomKind.MESH:
        if is_inside(mesh, X_AB @ b.center):
            return way_out(mesh, b, X_AB, X_AB @ b.center, tolerance)
        return _nearest_triangle(mesh, b, X_AB, search)[0]
    gap = _nearest_triangles(mesh, b, X_AB, search, exact_below)
    if gap.distance <= min(tolerance, exact_below) and gap.distance != exact_below:
        return gap
    X_BA = inverted(X_AB)
    buried, other = _buried(mesh, b, X_AB, tolerance), _buried(b, mesh, X_BA, tolerance)
    return buried if buried.distance < math.inf else reversed_gap(other, X_AB) if other.distance < math.inf else gap


@compiled_loop
def _buried(mesh: Geom, b: Geom, X_AB: Pose, tolerance: float) -> Gap:
    """The way out of a mesh for another that has a shell inside it, if it has. Their surfaces must not cross."""
    for anchor in b.features.anchors:
        point = X_AB @ b.vertices[anchor]
        if is_well_inside(mesh, point, resolution_of(mesh, b)):
            return way_out(
                mesh, b.hull if b.has_hull else point_geom(one_on_stack(Geom), b.reach), X_AB, point, tolerance
            )
    return _no_gap()


@compiled_loop
def _cloud_gap(cloud: Geom, mesh: Geom, X_AB: Pose, search: Search, exact_below: float) -> Gap:
    """Goes down the cloud's BVH, the nearer child first. The ball around a node bounds the distance of all in it."""
    ball, probe = ball_of(cloud, one_on_stack(Geom)), point_geom(one_on_stack(Geom), mesh.reach)
    nodes = cloud.bvh.nodes
    box = aabb_of(mesh, X_AB, 0.0)
    waiting = on_stack(int, _DEEPEST)
    waiting[0] = 0
    count = 1
    best = _no_gap()
    cutoff = search.cutoff
    while count and best.distance >= search.stop_below:
        count -= 1
        k = waiting[count]
        low, high = nodes[k].bounds
        if squared_gap(nodes[k].bounds, box) > max(cutoff, 0.0) ** 2:
            continue
        reach = cutoff + norm(high - low) / 2
        around = shift(((low + high) / 2 - X_AB.p) @ X_AB.R)
        if (
            reach < math.inf
            and _surface_gap(mesh, probe, around, Search(search.tolerance, reach, reach), math.inf).distance > reach
        ):
            continue
        if nodes[k].count > LEAF:
            left, right = k + 1, nodes[k + 1].skip
            is_left_nearer = _hull_gap(mesh, X_AB, probe, nodes[left].bounds) < _hull_gap(
                mesh, X_AB, probe, nodes[right].bounds
            )
            waiting[count], waiting[count + 1] = (right, left) if is_left_nearer else (left, right)
            count += 2
            continue
        for index in items_of(cloud.bvh, k):
            center = shift((cloud.vertices[index] - X_AB.p) @ X_AB.R)
            gap = _surface_gap(mesh, ball, center, Search(search.tolerance, cutoff, search.stop_below), math.inf)
            if gap.distance <= cutoff:
                best = reversed_gap(gap, X_AB)
                cutoff = _sought_after(gap.distance, exact_below)
    return Gap(cutoff, best.normal, best.point) if cutoff < best.distance < math.inf else best


@compiled
def _hull_gap(mesh: Geom, X_AB: Pose, probe: Geom, box: AABB) -> float:
    """About how far the middle of a box is from a mesh's hull, or 0 if it is inside."""
    middle = shift(((box.low + box.high) / 2 - X_AB.p) @ X_AB.R)
    rough = norm(box.high - box.low) / 20
    search = Search(rough, math.inf, 2 * rough)
    return convex_gap(mesh.hull, probe, middle, Vec(0, 0, 0), search).distance if mesh.has_hull else 0.0
