"""The contacts of a mesh's hull, where they are those of the mesh itself.

A mesh is within its hull. So what does not touch the hull does not touch the mesh, and the hull's points are the mesh's
own if they lie on its surface, as those of a mug on a table do.
"""

import math

from torsor.collision.geoms.bvh import DONE, LEAF, next_overlapping
from torsor.collision.geoms.geom import Geom, ManifoldPoint, aabb_of, hull_or_self, is_flat_on_mesh
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import resolution_of, width_of
from torsor.collision.geoms.scratch_geoms import thickened
from torsor.collision.geoms.support import MOST_CORNERS, feature
from torsor.collision.narrowphase.dispatch import tolerance_of
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.mesh_distance import is_on_surface, mesh_gap
from torsor.collision.narrowphase.speculative_vertices import with_speculative
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import identity

ON_SURFACE = 0.02  # Of the pair's resolution.
_COARSE = 128  # Against more triangles than this, a mesh's hull is no cheaper than its own features.
_SAME_WAY = 0.99  # The cosine between the normals of a contact that lasts.


@compiled_loop
def hull_manifold(
    a: Geom, b: Geom, X_AB: Pose, before: Buffer[ManifoldPoint], margin: float, out: Buffer[ManifoldPoint]
) -> tuple[int, bool]:
    """The points of both hulls, or else of b's hull on a's triangles, and whether they are those of the pair itself."""
    last = ManifoldPoint(Vec(0, 0, 0), Vec(0, 0, 0), math.inf)
    for point in before:
        last = point if point.distance < last.distance else last
    guess = before[0].normal if len(before) else last.normal
    if is_flat_on_mesh(a, b):
        count = convex_points(a, thickened(a, b, one_on_stack(Geom)), X_AB, guess, margin, out)
        is_exact = True
        for point in out[: max(count, 0)]:
            on_b = (point.point + point.distance / 2 * point.normal - X_AB.p) @ X_AB.R
            is_exact &= is_on_surface(b, on_b, 2 * resolution_of(a, b))
        return count, is_exact
    B = hull_or_self(b)
    if a.has_hull:
        count = convex_points(a.hull, B, X_AB, guess, margin, out)
        points = out[: max(count, 0)]
        is_lasting = _is_lasting(a, b, X_AB, last, margin, points)
        if _are_on(a, identity(), -1.0, b, points, is_lasting) and _are_on(b, X_AB, 1.0, a, points, is_lasting):
            return count, True
    if b.kind != GeomKind.MESH or not b.has_hull or not _is_coarse(a, B, X_AB, margin):
        return 0, False
    if a.has_hull:  # Triangles that are deep in a hull may give it no points at all.
        shallow = -_deepest_in_hull(b, a)
        if mesh_gap(a, B, X_AB, Search(tolerance_of(a, B, X_AB), shallow, shallow), math.inf).distance <= shallow:
            return 0, False
    count = convex_points(a, B, X_AB, guess, margin, out)
    return count, _are_on(b, X_AB, 1.0, a, out[: max(count, 0)], False)


@compiled_loop
def convex_points(a: Geom, b: Geom, X_AB: Pose, guess: Vec, margin: float, out: Buffer[ManifoldPoint]) -> int:
    """The points of a convex geom b with a, in a's frame."""
    return with_speculative(a, identity(), b, X_AB, guess, margin, 0.0, out)


@compiled
def _is_lasting(
    a: Geom, b: Geom, X_AB: Pose, last: ManifoldPoint, margin: float, points: Buffer[ManifoldPoint]
) -> bool:
    """Whether deep points of the hulls go on from the last contact, as soft ones do, and the shapes really overlap."""
    depth = 0.0
    for point in points:
        depth = max(depth, -point.distance)
    if depth <= resolution_of(a, b) or depth > max(-last.distance, 0.0) + margin:
        return False
    search = Search(tolerance_of(a, b, X_AB), 0.0, 0.0)
    return points[0].normal @ last.normal > _SAME_WAY and mesh_gap(a, b, X_AB, search, 0.0).distance < 0


@compiled
def _is_coarse(mesh: Geom, b: Geom, X_AB: Pose, margin: float) -> bool:
    box = aabb_of(b, X_AB, margin)
    leaf = -1
    for _ in range(_COARSE // LEAF):
        leaf = next_overlapping(mesh.bvh, leaf + 1, box)
        if leaf == DONE:
            return True
    return False


@compiled
def _deepest_in_hull(mesh: Geom, other: Geom) -> float:
    """What is deeper than this in a mesh's hull may be behind its wall."""
    return min(mesh.wall, width_of(other, mesh) / 4)


@compiled_loop
def _are_on(geom: Geom, X_AG: Pose, side: float, other: Geom, points: Buffer[ManifoldPoint], is_lasting: bool) -> bool:
    """Whether a hull's points are on its geom, and if new, in no deeper than its wall. `side` is 1 for b."""
    if geom.kind != GeomKind.MESH:
        return True
    tolerance = ON_SURFACE * resolution_of(other, geom)
    for point in points:
        if point.distance < -_deepest_in_hull(geom, other) and not is_lasting:
            return False
    for point in points:
        p = (point.point + side * point.distance / 2 * point.normal - X_AG.p) @ X_AG.R
        is_corner = False
        for corner in feature(geom.hull, -side * point.normal @ X_AG.R, on_stack(Vec, MOST_CORNERS)).corners:
            is_corner |= (corner - p) @ (corner - p) <= tolerance**2
        if not (is_corner or is_on_surface(geom, p, tolerance)):
            return False
    return True
