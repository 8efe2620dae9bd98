"""A tree of oriented bounding boxes (OBB) over a mesh's triangles (Gottschalk, Lin and Manocha 1996).

The box of a patch is as thin as the patch is flat, and small nodes are split at their creases to make them flat. So two
surfaces that lie close along each other are told apart long before their triangles are reached.
"""

import math
from typing import NamedTuple

from torsor.compiler import Buffer, Int32, Mat, Struct, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import diagonal, largest_axis, minus, norm, perpendicular, plus, transposed, unit

DEEPEST = 64  # Levels of a tree. From 40 on, a node is halved by count.
_LEAF = 4
_SMALL = 128  # Triangles. The two sides of a larger node's creases would have boxes that are nearly its own.
_CREASE = 0.85  # The cosine between normals that are on two sides of one.
_SAMPLES = 32  # Of a node's triangles, from which its axes are found. Any axes give a true box.
_SWEEPS = 3  # Of Jacobi's method.


class OBB(NamedTuple):
    R: Mat
    center: Vec
    half: Vec


class OBBNode(Struct):
    box: OBB
    first: Int32  # In the tree's order of triangles.
    count: Int32
    left: Int32  # Its first child, which the second follows, or 0 in a leaf.
    depth: Int32
    longest: float  # Of its triangles' edges.


@compiled_loop
def build_obb_tree(
    vertices: Buffer[Vec], corners: Buffer[Int32], normals: Buffer[Vec], order: Buffer[Int32], nodes: Buffer[OBBNode]
) -> int:
    """Sorts `order`, and returns how many nodes it made. There must be room for two for each triangle."""
    nodes[0].count = len(order)
    waiting = on_stack(int, DEEPEST + 1)
    waiting[0] = 0
    count = size = 1
    while size:
        size -= 1
        node = nodes[waiting[size]]
        triangles = order[node.first : node.first + node.count]
        node.box = _fitted(vertices, corners, triangles)
        across = _across_crease(normals, triangles) if 1 < node.count <= _SMALL else Vec(0, 0, 0)
        if node.count <= _LEAF and (across @ across == 0 or node.count == 1):
            continue
        along, middle = _widest_spread(vertices, corners, triangles, node.box.R)
        split = 0
        for k in range(node.count if node.depth < DEEPEST - 24 else 0):
            ring = corners[3 * triangles[k] :]
            place = (vertices[ring[0]] + vertices[ring[1]] + vertices[ring[2]]) @ along / 3 - middle
            if (normals[triangles[k]] @ across if across @ across > 0 else place) < 0:
                triangles[split], triangles[k] = triangles[k], triangles[split]
                split += 1
        split = split if 0 < split < node.count else node.count >> 1
        node.left = count
        for side in range(2):
            child = nodes[count]
            child.first, child.count = (node.first + split, node.count - split) if side else (node.first, split)
            child.depth = node.depth + 1
            waiting[size] = count
            count += 1
            size += 1
    _measure_edges(vertices, corners, order, nodes[:count])
    return count


@compiled
def _measure_edges(vertices: Buffer[Vec], corners: Buffer[Int32], order: Buffer[Int32], nodes: Buffer[OBBNode]) -> None:
    for k in range(len(nodes) - 1, -1, -1):
        node = nodes[k]
        node.longest = max(nodes[node.left].longest, nodes[node.left + 1].longest) if node.left else 0.0
        for triangle in order[node.first : node.first + (0 if node.left else node.count)]:
            ring = corners[3 * triangle :]
            a, b, c = vertices[ring[0]], vertices[ring[1]], vertices[ring[2]]
            node.longest = max(node.longest, norm(b - a), norm(c - b), norm(a - c))


@compiled
def _widest_spread(
    vertices: Buffer[Vec], corners: Buffer[Int32], triangles: Buffer[Int32], R: Mat
) -> tuple[Vec, float]:
    """The axis along which the triangles' centres spread most beyond their own lengths, and the middle of that.

    Slivers that lie side by side are so split across, and not along their length.
    """
    inverse = transposed(R)
    low = Vec(math.inf, math.inf, math.inf)
    high = -low
    lengths = Vec(0, 0, 0)
    count = min(len(triangles), 4 * _SAMPLES)
    for k in range(count):
        ring = corners[3 * triangles[k * len(triangles) // count] :]
        a, b, c = inverse @ vertices[ring[0]], inverse @ vertices[ring[1]], inverse @ vertices[ring[2]]
        low, high = low.min((a + b + c) / 3), high.max((a + b + c) / 3)
        lengths += a.max(b).max(c) - a.min(b).min(c)
    spread = high - low
    best = largest_axis(spread * spread / (spread + 4 * lengths / count + 1e-300))
    return R[best], (low[best] + high[best]) / 2


@compiled
def _across_crease(normals: Buffer[Vec], triangles: Buffer[Int32]) -> Vec:
    """The difference of two normals that are far apart, or zero if there are none."""
    first = second = normals[triangles[0]]
    for _ in range(2):
        first, least = second, 2.0
        for triangle in triangles:
            if normals[triangle] @ first < least and normals[triangle] @ normals[triangle] > 0:
                second, least = normals[triangle], normals[triangle] @ first
    return second - first if first @ second < _CREASE else Vec(0, 0, 0)


@compiled
def _fitted(vertices: Buffer[Vec], corners: Buffer[Int32], triangles: Buffer[Int32]) -> OBB:
    """The smallest of the boxes along the mesh's axes, the triangles' principal axes, and the edges of a few."""
    ring = corners[3 * triangles[0] :]
    R = _principal_axes(_spread(vertices, corners, triangles, vertices[ring[0]]))
    best = _box_along(R, vertices, corners, triangles)
    normal = R[largest_axis(-best.half)]
    for k in range(4 if len(triangles) <= _SAMPLES else 1):
        if k:
            across = unit(normal.cross(vertices[ring[k - 1]] - vertices[ring[k % 3]]), perpendicular(normal))
            across = unit(across - (across @ normal) * normal, perpendicular(normal))
            R = Mat(across.cross(normal), across, normal)
        box = _box_along(R if k else diagonal(Vec(1, 1, 1)), vertices, corners, triangles)
        best = box if _volume(box.half) < _volume(best.half) else best
    return best


@compiled
def _box_along(R: Mat, vertices: Buffer[Vec], corners: Buffer[Int32], triangles: Buffer[Int32]) -> OBB:
    origin = vertices[corners[3 * triangles[0]]]
    inverse = transposed(R)
    low = high = Vec(0, 0, 0)
    for triangle in triangles:
        for corner in corners[3 * triangle : 3 * triangle + 3]:
            p = inverse @ (vertices[corner] - origin)
            low, high = low.min(p), high.max(p)
    return OBB(R, origin + R @ (low + high) / 2, (high - low) / 2)


@compiled
def _volume(sides: Vec) -> float:
    """The volume of a box with a little around it, so that flat ones differ too."""
    padded = sides + norm(sides) / 1000
    return padded.x * padded.y * padded.z


@compiled
def _spread(vertices: Buffer[Vec], corners: Buffer[Int32], triangles: Buffer[Int32], origin: Vec) -> Mat:
    """The covariance of the triangles' corners, weighted by area, up to a factor."""
    first = Vec(0, 0, 0)
    second = diagonal(first)
    total = 1e-300
    count = min(len(triangles), _SAMPLES)
    for k in range(count):
        ring = corners[3 * triangles[k * len(triangles) // count] :]
        a, b, c = vertices[ring[0]] - origin, vertices[ring[1]] - origin, vertices[ring[2]] - origin
        area = norm((b - a).cross(c - a))
        total += 3 * area
        for p in (a, b, c):
            first += area * p
            second = plus(second, Mat(area * p.x * p, area * p.y * p, area * p.z * p))
    mean = first / total
    return minus(second, Mat(first.x * mean, first.y * mean, first.z * mean))


@compiled
def _principal_axes(C: Mat) -> Mat:
    x, y, z = Vec(1, 0, 0), Vec(0, 1, 0), Vec(0, 0, 1)
    for _ in range(3 * _SWEEPS):
        coupling = 2 * (x @ (C @ y))
        excess = x @ (C @ x) - y @ (C @ y)
        tangent = coupling / (excess + math.copysign(math.sqrt(excess**2 + coupling**2) + 1e-300, excess))
        cosine = 1 / math.sqrt(1 + tangent**2)
        x, y, z = cosine * (y - tangent * x), z, cosine * (x + tangent * y)
    return Mat(x, y, z)
