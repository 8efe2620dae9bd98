"""A height field as a grid: its triangles near a box, its inside and its ridges all follow from indices.

The vertex (i, j) is number i·columns + j. Each cell has two triangles, and those of the walls come after all of them.
"""

import math

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import DONE, items_of, next_overlapping_both
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import Interior
from torsor.compiler import Buffer, Int32, Pose, Vec, compiled, compiled_loop

MOST_LISTED = 128  # Triangles. Over more cells, the BVH leaves out more than it costs.
ON_GRID = -2


@compiled
def triangle_under(field: Geom, p: Vec) -> int:
    """The index of the triangle that is straight below or above a point, or DONE."""
    place = p * field.density
    if not (0 <= place.x <= field.rows - 1 and 0 <= place.y <= field.columns - 1):
        return DONE
    i, j = min(int(place.x), field.rows - 2), min(int(place.y), field.columns - 2)
    return 2 * (i * (field.columns - 1) + j) + int(place.x - i < place.y - j)


@compiled
def depth_under(field: Geom, p: Vec) -> float:
    """How far the surface is straight above a point. It is negative for a point that is outside."""
    triangle = triangle_under(field, p)
    if triangle == DONE:
        return -math.inf
    ring = field.rings[3 * triangle :]
    a, b, c = field.vertices[ring[0]], field.vertices[ring[1]], field.vertices[ring[2]]
    up = (b - a).cross(c - a)
    return (a - p) @ up / up.z


@compiled
def first_triangles(mesh: Geom, box: AABB, X_AB: Pose, box_B: AABB, room: Buffer[Int32]) -> tuple[int, Buffer[Int32]]:
    """Starts a walk over the triangles that may overlap a box, and another that is in a frame B.

    Gives a leaf or DONE, and its triangles. Or it gives ON_GRID and all of them, in `room`. None of those has a corner
    on the height field's rim.
    """
    count = _under_box(mesh, box, room) if mesh.interior == Interior.GROUND else DONE
    if count != DONE:
        return ON_GRID, room[:count]
    return next_triangles(mesh, -1, box, X_AB, box_B)


@compiled
def next_triangles(mesh: Geom, leaf: int, box: AABB, X_AB: Pose, box_B: AABB) -> tuple[int, Buffer[Int32]]:
    leaf = DONE if leaf == ON_GRID else next_overlapping_both(mesh.bvh, leaf + 1, box, X_AB, box_B)
    return leaf, mesh.rings[:0] if leaf == DONE else items_of(mesh.bvh, leaf)


@compiled_loop
def _under_box(field: Geom, box: AABB, out: Buffer[Int32]) -> int:
    """Lists the triangles that reach up to a box, and returns how many. Gives DONE if it is large or by the rim."""
    low, high = box.low * field.density, box.high * field.density
    columns = field.columns
    if not (low.x >= 1 and low.y >= 1 and high.x < field.rows - 2 and high.y < columns - 2):
        return DONE
    if 2 * (int(high.x) - int(low.x) + 1) * (int(high.y) - int(low.y) + 1) > len(out):
        return DONE
    vertices = field.vertices
    count = 0
    for i in range(int(low.x), int(high.x) + 1):
        for j in range(int(low.y), int(high.y) + 1):
            k = i * columns + j
            diagonal = max(vertices[k].z, vertices[k + columns + 1].z)
            out[count] = 2 * (k - i)
            count += int((max(diagonal, vertices[k + columns].z) >= box.low.z) & (high.x - i >= low.y - j))
            out[count] = 2 * (k - i) + 1
            count += int((max(diagonal, vertices[k + 1].z) >= box.low.z) & (high.y - j >= low.x - i))
    return count


@compiled
def corner_across(field: Geom, triangle: int, edge: int) -> Vec:
    """The far corner of the triangle on the other side of an edge, which must not be on the rim."""
    ring = field.rings[3 * triangle :]
    return field.vertices[ring[0] + ring[1] + ring[2] - 2 * ring[edge - 1 if edge else 2]]


@compiled
def may_be_peak(field: Geom, vertex: int, slope: float) -> bool:
    """Whether the surface bends down by more than a slope along each of the three lines through an inner vertex."""
    vertices = field.vertices
    level = 2 * vertices[vertex].z - slope / max(field.density.x, field.density.y)
    is_peak = True
    for stride in (1, field.columns, field.columns + 1):
        is_peak &= vertices[vertex - stride].z + vertices[vertex + stride].z < level
    return is_peak
