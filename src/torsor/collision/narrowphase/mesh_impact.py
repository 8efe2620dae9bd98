"""The time of impact (TOI) of a mesh and another geom, which move along known paths."""

import math

from torsor.collision.geoms.aabb import AABB, overlap, union
from torsor.collision.geoms.bvh import DONE
from torsor.collision.geoms.geom import (
    Gap,
    Geom,
    Impact,
    Sweep,
    aabb_of,
    hull_or_self,
    is_cloud,
    is_flat_on_mesh,
    own_aabb,
    travel_of,
)
from torsor.collision.geoms.height_grid import MOST_LISTED, ON_GRID, first_triangles, next_triangles, triangle_under
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import resolution_of, width_of
from torsor.collision.geoms.scratch_geoms import load_triangle, thickened
from torsor.collision.geoms.support import gap_along
from torsor.collision.narrowphase.analytic import from_outline
from torsor.collision.narrowphase.dispatch import tolerance_of
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.mesh_distance import is_on_surface, mesh_gap
from torsor.collision.narrowphase.time_of_impact import convex_impact, no_impact, pose_on, relative_at
from torsor.compiler import Buffer, Int32, Mat, Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import norm, unit

_MOST_LOOKS = 4096  # Two walls of a millimetre can slide along each other for two metres in so many.
_MOST_HALVINGS = 40


@compiled_loop
def mesh_impact(mesh: Geom, b: Geom, sweep: Sweep) -> Impact:
    """The first hit. Hulls that miss each other rule one out, and theirs is the pair's if it is on both surfaces."""
    if is_flat_on_mesh(mesh, b):
        flat = thickened(mesh, b, one_on_stack(Geom))
        sweep.depth = min(sweep.depth, flat.radius / 2)  # Any deeper, and the side would be lost.
        hit = _on_triangles(mesh, flat, sweep)
        if hit.time == math.inf or is_on_surface(b, hit.on_b, 2 * flat.radius):
            return hit
    elif mesh.has_hull or not is_cloud(mesh) or b.kind != GeomKind.MESH:
        B = hull_or_self(b)
        hit = convex_impact(mesh.hull, B, sweep) if mesh.has_hull else _on_triangles(mesh, B, sweep)
        if hit.time == math.inf:
            return hit
        near = 2 * sweep.depth
        is_new = hit.deep_time > sweep.start
        is_real = is_new and is_on_surface(mesh, hit.on_a, near) and is_on_surface(b, hit.on_b, near)
        if is_real or (not mesh.has_hull and b.kind != GeomKind.MESH):
            return hit
    return _on_triangles(mesh, b, sweep) if b.kind != GeomKind.MESH else _by_advancement(mesh, b, sweep)


@compiled_loop
def _on_triangles(mesh: Geom, b: Geom, sweep: Sweep) -> Impact:
    """The first hit of a convex geom on any of a mesh's triangles, or of a cloud's balls."""
    triangle = one_on_stack(Geom)
    corners = on_stack(Vec, 3)
    X_start = relative_at(sweep, sweep.start)
    X_middle = relative_at(sweep, (sweep.start + sweep.stop) / 2)
    X_end = relative_at(sweep, sweep.stop)
    box = union(union(aabb_of(b, X_start, 0.0), aabb_of(b, X_end, 0.0)), aabb_of(b, X_middle, 0.0))
    own = own_aabb(b, max(travel_of(mesh, b, X_start, X_middle), travel_of(mesh, b, X_middle, X_end)))
    first = no_impact()
    leaf, triangles = first_triangles(mesh, box, X_middle, own, on_stack(Int32, MOST_LISTED))
    stop, X_stop = sweep.stop, X_end
    while leaf != DONE:
        if leaf == ON_GRID:
            _nearest_first(mesh, triangles, X_end @ b.center)
        for index in triangles:
            may_hit = _may_hit(
                load_triangle(mesh, index, triangle, corners), box, triangle, b, X_start, X_end, sweep.depth
            )
            if may_hit and not (leaf == ON_GRID and _stays_beside(triangle, b, X_start, X_stop, sweep.depth)):
                impact = convex_impact(triangle, b, sweep)
                if impact.deep_time < first.deep_time:
                    first = impact
                    if leaf == ON_GRID:  # Only an earlier hit matters now.
                        sweep.stop = first.deep_time
                        X_stop = relative_at(sweep, sweep.stop)
        leaf, triangles = next_triangles(mesh, leaf, box, X_middle, own)
    sweep.stop = stop
    return first


@compiled
def _nearest_first(field: Geom, triangles: Buffer[Int32], p: Vec) -> None:
    """Moves the triangle that is under a point to the front. It is the likeliest to be hit first."""
    under = triangle_under(field, p)
    for k in range(len(triangles)):
        if triangles[k] == under:
            triangles[0], triangles[k] = under, triangles[0]


@compiled
def _may_hit(own: AABB, swept: AABB, triangle: Geom, b: Geom, X_start: Pose, X_end: Pose, depth: float) -> bool:
    """Whether the geom's path reaches the triangle's box, and does not stay in front of its plane."""
    if not overlap(own, swept) or (norm(triangle.normal) == 0 and triangle.radius == 0):
        return False
    n = triangle.normal
    return triangle.radius > 0 or min(gap_along(triangle, b, X_start, n), gap_along(triangle, b, X_end, n)) <= -depth


@compiled
def _stays_beside(triangle: Geom, b: Geom, X_start: Pose, X_stop: Pose, depth: float) -> bool:
    """Whether the direction from the triangle's edge to the geom's centre parts them at both ends of the path."""
    corners = Mat(triangle.vertices[0], triangle.vertices[1], triangle.vertices[2])
    offset, edge = from_outline(corners, triangle.normal, X_stop @ b.center)
    n = unit(offset, triangle.normal)
    return edge >= 0 and gap_along(triangle, b, X_stop, n) > -depth and gap_along(triangle, b, X_start, n) > 0


@compiled_loop
def _by_advancement(a: Geom, b: Geom, sweep: Sweep) -> Impact:
    """Conservative advancement, by strides that are too short for one wall to get through the other.

    The depth of two triangles is no more than they are wide, so that of a hit is held to what they can show.
    """
    resolution = resolution_of(a, b)
    middle = relative_at(sweep, (sweep.start + sweep.stop) / 2)
    travel = travel_of(a, b, relative_at(sweep, sweep.start), middle) + travel_of(
        a, b, middle, relative_at(sweep, sweep.stop)
    )
    speed = max(travel / (sweep.stop - sweep.start), 1e-300)
    stride = max(width_of(a, b), travel / _MOST_LOOKS)
    grain = math.inf if is_cloud(a) else min(a.features.grain, b.features.grain)
    depth = min(sweep.depth, max(grain / 4, 2 * resolution))
    early = t = sweep.start
    while True:
        left = speed * (sweep.stop - t)
        gap = _gap_at(a, b, sweep, t, left - stride if left > 2 * stride else -depth / 2, -depth / 2)
        if gap.distance < -depth / 2:
            break
        room = stride + (max(gap.distance, 0.0) if left > 2 * stride else 0.0)
        if not t < sweep.stop:
            return no_impact()
        early, t = t, min(t + room / speed, sweep.stop)

    for _ in range(_MOST_HALVINGS):
        if speed * (t - early) < depth / 2:
            break
        halfway = (early + t) / 2
        if _gap_at(a, b, sweep, halfway, -depth / 2, -depth / 2).distance < -depth / 2:
            t = halfway
        else:
            early = halfway
    distance, n, point = _gap_at(a, b, sweep, t, 0.0, -math.inf)
    X_AB = relative_at(sweep, t)
    on_b = (point - X_AB.p) @ X_AB.R
    moment = depth / speed
    closing = (relative_at(sweep, t - moment) @ on_b - point) @ n / moment
    touch = max(t + distance / closing, sweep.start) if closing > 0 else t
    return Impact(touch, t, pose_on(sweep.a, t).R @ n, point, on_b)


@compiled
def _gap_at(a: Geom, b: Geom, sweep: Sweep, t: float, cutoff: float, stop_below: float) -> Gap:
    X_AB = relative_at(sweep, t)
    return mesh_gap(
        a,
        b,
        X_AB,
        Search(tolerance_of(a, b, X_AB), cutoff, stop_below),
        min(stop_below, cutoff) if stop_below > -math.inf else math.inf,
    )
