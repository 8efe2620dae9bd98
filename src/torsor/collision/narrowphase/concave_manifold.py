"""The contacts of a pair that has a mesh in it, by the cheapest method that is exact there.

The hulls come first. Only what reaches into a hollow meets the triangles.
"""

import math

from torsor.collision.geoms.geom import Approach, Geom, ManifoldPoint, Twist, is_cloud, is_flat_on_mesh
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import resolution_of, scale_of, width_of
from torsor.collision.geoms.triangle_rays import is_inside
from torsor.collision.narrowphase.cloud_manifold import cloud_manifolds
from torsor.collision.narrowphase.depenetration import are_sheets, overlap_manifold, pushed_out, shortest_lift
from torsor.collision.narrowphase.dispatch import is_swapped, tolerance_of
from torsor.collision.narrowphase.feature_pairs import feature_manifolds
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.hull_manifold import ON_SURFACE, convex_points, hull_manifold
from torsor.collision.narrowphase.mesh_distance import mesh_gap
from torsor.collision.narrowphase.mesh_manifold import surface_manifolds
from torsor.collision.narrowphase.speculative_vertices import add_speculative
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop
from torsor.spatial.compiled import identity, relative

_AHEAD = 0.05  # Of the scale, besides two margins: how far apart a pair is measured, to be left alone for a while.


@compiled_loop
def concave_manifolds(a: Geom, X_WA: Pose, b: Geom, X_WB: Pose, approach: Approach, out: Buffer[ManifoldPoint]) -> int:
    """Puts the points within the margin in `out`, in the world. Returns how many, or NO_ROOM.

    The approach is given in the world too, and is left in the frame of one of the two.
    """
    sign = 1.0
    if is_swapped(a, b):
        a, X_WA, b, X_WB = b, X_WB, a, X_WA
        sign = -1.0
    R, p = X_WA
    for k in range(len(approach.before)):
        point, normal, distance = approach.before[k]
        approach.before[k] = ManifoldPoint((point - p) @ R, sign * normal @ R, distance)
    turn, step = approach.motion
    approach.motion = Twist(sign * turn @ R, sign * (step + turn.cross(p)) @ R)
    approach.clearance = 0.0
    count = _in_frame(a, b, relative(X_WA, X_WB), approach, out)
    for k in range(count):
        out[k] = ManifoldPoint(X_WA @ out[k].point, sign * (R @ out[k].normal), out[k].distance)
    return count


@compiled
def _in_frame(a: Geom, b: Geom, X_AB: Pose, approach: Approach, out: Buffer[ManifoldPoint]) -> int:
    """All is in the frame of a, which is a mesh."""
    margin, before = approach.margin, approach.before
    if is_cloud(a):
        return cloud_manifolds(a, b, X_AB, margin, approach.motion, out)
    if b.kind != GeomKind.MESH and not a.has_hull:
        count, is_whole = surface_manifolds(a, b, X_AB, margin, approach.arm, out)
        if is_whole or count <= 0 or b.kind != GeomKind.HULL:
            return count
        return add_speculative(b, X_AB, a, identity(), 1.0, margin, approach.arm, out, count)
    width, resolution = width_of(a, b), resolution_of(a, b)
    depth = 0.0
    for point in before:
        depth = max(depth, -point.distance)

    # A pair that had contacts has come here gently. Any other may be far apart, or have been put one in the other.
    least = math.inf
    if not len(before) or depth > resolution:
        ahead = 2 * margin + _AHEAD * scale_of(a, b)
        least = min(
            mesh_gap(a, b, X_AB, Search(tolerance_of(a, b, X_AB), ahead, -math.inf), -resolution).distance, ahead
        )
        clearance = least - (resolution if is_flat_on_mesh(a, b) else 0.0)
        if clearance > margin:
            approach.clearance = clearance
            return 0
        approach.before = before[: 0 if depth > width else len(before)]
        depth = max(-least, 0.0 if depth > width else depth)
    count, is_exact = hull_manifold(a, b, X_AB, before, margin, out)
    if is_exact:
        return count
    if b.kind != GeomKind.MESH:
        if least < -width / 2 and not len(approach.before) and not is_inside(a, X_AB @ b.center):
            return pushed_out(b, X_AB, shortest_lift(a, b, X_AB, -least, math.inf), out)
        return convex_points(a, b, X_AB, Vec(0, 0, 0), margin, out)
    if least < (ON_SURFACE * resolution if are_sheets(a, b) else -resolution):
        return overlap_manifold(a, b, X_AB, approach, -least, depth, out)
    return feature_manifolds(a, b, X_AB, approach, 2 * depth, out)
