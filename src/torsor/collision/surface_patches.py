"""The contacts of a convex form with a surface of triangles, which must not snag on the edges between them.

A triangle on its own may push sideways, at an edge or a vertex. That stands only if the surface falls away there.
If it rises on, the neighbour has the true contact, and this triangle pushes along its own normal alone.
"""

import math

from torsor.collision.clipping import MOST_POINTS
from torsor.collision.convex import convex_gap
from torsor.collision.forms import PLANE, SHEET, Form, Gap, Touch, bounds_of, scale_of
from torsor.collision.gjk import Search
from torsor.collision.patches import PRECISION, is_shallow, patch_around, proved_patch
from torsor.collision.reduction import reduce_patch
from torsor.collision.support import gap_along
from torsor.collision.surfaces import is_inside, load_triangle, new_corners, new_form, way_out
from torsor.collision.trees import DONE, items_of, next_overlapping, overlap
from torsor.spatial.compiled import norm, on_segment, perpendicular, relative
from torsor.tracing.loops import Buffer, Int32, Mat, Pose, Vec, compiled, compiled_loop

NO_ROOM = -1
_ONE_PATCH = 0.9999  # Points whose normals have this cosine or more are reduced together.
_FLUSH = 1e-6  # The slope below which the surface does not rise.
_ON_FACE = 1e-4  # The sine below which a normal is the triangle's own.
_GRAZING = 10.0  # A point that is this many times deeper than the triangle reaches is under a ledge, not on it.


@compiled_loop
def surface_patches(surface: Form, b: Form, X_AB: Pose, margin: float, out: Buffer[Touch]) -> int:
    """Puts up to four points for each distinct normal in `out`, in a's frame. Returns how many, or NO_ROOM."""
    triangle, corners, count = new_form(), new_corners(), 0
    if is_inside(surface, X_AB @ b.center):
        return _buried(surface, b, X_AB, margin, out)
    box = bounds_of(b, X_AB, margin)
    leaf = next_overlapping(surface.tree, 0, box)
    while leaf != DONE:
        triangles = items_of(surface.tree, leaf)
        for k in range(len(triangles)):
            if overlap(load_triangle(surface, triangles[k], triangle, corners), box) and norm(triangle.size) > 0:
                if count + MOST_POINTS > len(out):
                    return NO_ROOM
                count += _of_triangle(surface, triangles[k], triangle, b, X_AB, margin, out[count:])
        leaf = next_overlapping(surface.tree, leaf + 1, box)
    return _reduced(out[:count], b.reach, X_AB.R)


@compiled
def _buried(surface: Form, b: Form, X_AB: Pose, margin: float, out: Buffer[Touch]) -> int:
    """A form whose centre is inside meets the plane across its way out."""
    plane, gap = new_form(), way_out(surface, b, X_AB, PRECISION * b.reach)
    plane.kind, plane.radius = PLANE, 0.0
    u = perpendicular(gap.normal)
    X_AP = Pose(Mat(u, gap.normal.cross(u), gap.normal), gap.point)
    count = proved_patch(plane, b, relative(X_AP, X_AB), Vec(0, 0, 1), math.inf, margin, out)
    for k in range(count):
        out[k] = Touch(X_AP @ out[k].point, gap.normal, out[k].distance)
    return reduce_patch(out[:count], b.reach, X_AB.R)


@compiled
def _of_triangle(
    surface: Form, index: int, triangle: Form, b: Form, X_AB: Pose, margin: float, out: Buffer[Touch]
) -> int:
    in_front = (X_AB @ b.center - triangle.center) @ triangle.size >= 0
    face = triangle.size if in_front else -triangle.size
    can_push = in_front or surface.behind == SHEET
    gap, tolerance = gap_along(triangle, b, X_AB, face), PRECISION * scale_of(triangle, b)
    if gap > margin:
        return 0
    if can_push and is_shallow(gap, b):
        count = proved_patch(triangle, b, X_AB, face, gap + tolerance, margin, out)
        if count:
            return count
    found = convex_gap(triangle, b, X_AB, face, Search(tolerance, margin, -math.inf))
    if found.distance > margin:
        return 0
    is_tilted = norm(found.normal.cross(face)) > _ON_FACE
    is_outward = surface.behind == SHEET or found.normal @ triangle.size > -_FLUSH
    if is_tilted and is_outward and _falls_away(surface, surface.rings[3 * index :], found):
        return patch_around(triangle, b, X_AB, found, margin, out)[0]
    count = 0
    for k in range(proved_patch(triangle, b, X_AB, face, math.inf, margin, out) if can_push else 0):
        if out[k].distance >= _GRAZING * min(found.distance, 0.0) - tolerance:
            out[count], count = out[k], count + 1
    return count


@compiled
def _falls_away(surface: Form, ring: Buffer[Int32], found: Gap) -> bool:
    """Whether the gap's point is on a vertex or an edge from which no neighbour rises along its normal."""
    vertices, edge, least = surface.vertices, 0, math.inf
    for k in range(3):
        distance = norm(found.point - on_segment(found.point, vertices[ring[k]], vertices[ring[(k + 1) % 3]]))
        if distance < least:
            edge, least = k, distance
    i, j = ring[edge], ring[(edge + 1) % 3]
    if norm(found.point - vertices[j]) < norm(found.point - vertices[i]):
        i, j = j, i
    along = vertices[j] - vertices[i]
    if least > 1e-3 * norm(along):
        return False
    on_vertex, shared = norm(found.point - vertices[i]) <= _FLUSH * norm(along), surface.starts[j]
    for k in range(surface.starts[i], surface.starts[i + 1]):
        onward = vertices[surface.neighbors[k]] - vertices[i]
        if not on_vertex:  # Only the far corners of the triangles on this edge count: the neighbours of both ends.
            while shared < surface.starts[j + 1] - 1 and surface.neighbors[shared] < surface.neighbors[k]:
                shared += 1
            if surface.neighbors[shared] != surface.neighbors[k]:
                continue
            onward -= (onward @ along) / (along @ along) * along
        if onward @ found.normal > _FLUSH * norm(onward):
            return False
    return True


@compiled
def _reduced(points: Buffer[Touch], scale: float, axes: Mat) -> int:
    kept, first = 0, 0
    while first < len(points):
        stop = first + 1
        for k in range(stop, len(points)):
            if points[k].normal @ points[first].normal >= _ONE_PATCH:
                points[stop], points[k] = points[k], points[stop]
                stop += 1
        for k in range(reduce_patch(points[first:stop], scale, axes)):
            points[kept], kept = points[first + k], kept + 1
        first = stop
    return kept
