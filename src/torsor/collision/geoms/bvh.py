"""A bounding volume hierarchy (BVH) of AABBs, for the shapes of a scene and the triangles of a mesh alike.

It is balanced and laid out depth first: a node's first child follows it, and `skip` leads past all that is below it.
So building, refitting and searching each go through the nodes in order, with no stack.
"""

import numpy as np

from torsor.collision.geoms.aabb import AABB, inverse_direction, overlap, slab_distances, squared_gap, union
from torsor.compiler import Buffer, Int32, Pose, Struct, Vec, compiled, compiled_loop, zeros
from torsor.spatial.compiled import absolute, largest_axis

LEAF = 4  # The most items in a leaf.
DONE = -1
_ROUNDED_HALF = 0.5 + 1e-12


class Node(Struct):
    bounds: AABB
    first: Int32  # In the BVH's items.
    count: Int32
    skip: Int32


class BVH(Struct):
    nodes: Buffer[Node]
    items: Buffer[Int32]


def empty_bvh(stop: int, first: int = 0) -> BVH:
    """Room for a BVH of the items from `first` up to `stop`, which `build_bvh` then sorts."""
    leaves = -(-(stop - first) // LEAF)
    return BVH(nodes=zeros(Node, max(2 * leaves - 1, 0)), items=np.arange(first, stop, dtype=np.int32))


@compiled_loop
def build_bvh(bvh: BVH, boxes: Buffer[AABB]) -> float:
    """Halves the items again and again, across the longest spread of their centres. Returns the cost, as `refit`."""
    nodes = bvh.nodes
    if len(nodes):
        nodes[0].first = 0
        nodes[0].count = len(bvh.items)
    for k in range(len(nodes)):
        node = nodes[k]
        leaves = (node.count + LEAF - 1) // LEAF
        node.skip = k + 2 * leaves - 1
        if leaves > 1:
            half = (leaves + 1) >> 1
            _partition(bvh.items[node.first : node.first + node.count], boxes, half * LEAF)
            left, right = nodes[k + 1], nodes[k + 2 * half]
            left.first = node.first
            left.count = half * LEAF
            right.first, right.count = node.first + left.count, node.count - left.count
    return refit(bvh, boxes)


@compiled
def _partition(items: Buffer[Int32], boxes: Buffer[AABB], rank: int) -> None:
    """Puts the `rank` lowest first (Hoare's selection)."""
    low = high = boxes[items[0]].low + boxes[items[0]].high
    for k in range(len(items)):
        center = boxes[items[k]].low + boxes[items[k]].high
        low, high = low.min(center), high.max(center)
    along = largest_axis(high - low)
    left, right = 0, len(items) - 1
    while left < right:
        pivot = _place(boxes[items[rank]], along)
        i, j = left, right
        while i <= j:
            while _place(boxes[items[i]], along) < pivot:
                i += 1
            while pivot < _place(boxes[items[j]], along):
                j -= 1
            if i <= j:
                items[i], items[j] = items[j], items[i]
                i, j = i + 1, j - 1
        if j < rank:
            left = i
        if rank < i:
            right = j


@compiled
def _place(box: AABB, along: int) -> float:
    return box.low[along] + box.high[along]


@compiled
def refit(bvh: BVH, boxes: Buffer[AABB]) -> float:
    """Fits the nodes to boxes that have moved. Returns the sum of their squared diagonals: the cost of a search."""
    nodes = bvh.nodes
    cost = 0.0
    for k in range(len(nodes) - 1, -1, -1):
        node = nodes[k]
        if node.count > LEAF:
            bounds = union(nodes[k + 1].bounds, nodes[nodes[k + 1].skip].bounds)
        else:
            bounds = boxes[bvh.items[node.first]]
            for i in range(node.first + 1, node.first + node.count):
                bounds = union(bounds, boxes[bvh.items[i]])
        node.bounds = bounds
        cost += (bounds.high - bounds.low) @ (bounds.high - bounds.low)
    return cost


@compiled
def items_of(bvh: BVH, leaf: int) -> Buffer[Int32]:
    node = bvh.nodes[leaf]
    return bvh.items[node.first : node.first + node.count]


@compiled
def next_overlapping(bvh: BVH, k: int, box: AABB) -> int:
    """The first leaf from node k on that overlaps the box, or DONE."""
    nodes = bvh.nodes
    while k < len(nodes):
        if not overlap(nodes[k].bounds, box):
            k = nodes[k].skip
        elif nodes[k].count > LEAF:
            k += 1
        else:
            return k
    return DONE


@compiled
def next_within(bvh: BVH, k: int, box: AABB, reach: float) -> int:
    """The first leaf from node k on that is within `reach` of the box or overlaps it, or DONE."""
    nodes = bvh.nodes
    square = max(reach, 0.0) ** 2
    while k < len(nodes):
        if squared_gap(nodes[k].bounds, box) > square:
            k = nodes[k].skip
        elif nodes[k].count > LEAF:
            k += 1
        else:
            return k
    return DONE


@compiled
def next_overlapping_both(bvh: BVH, k: int, box: AABB, X_AB: Pose, box_B: AABB) -> int:
    """The first leaf from node k on that overlaps both a box and another in a frame B, or DONE."""
    k = next_overlapping(bvh, k, box)
    while k != DONE and not overlap(_seen_from(X_AB, bvh.nodes[k].bounds), box_B):
        k = next_overlapping(bvh, k + 1, box)
    return k


@compiled
def _seen_from(X_AB: Pose, box: AABB) -> AABB:
    center = ((box.low + box.high) / 2 - X_AB.p) @ X_AB.R
    half = (box.high - box.low) * _ROUNDED_HALF @ absolute(X_AB.R)
    return AABB(center - half, center + half)


@compiled
def next_within_both(bvh: BVH, k: int, box: AABB, X_AB: Pose, box_B: AABB, reach: float) -> int:
    """The first leaf from node k on that is within `reach` of both a box and another in a frame B, or DONE."""
    nodes = bvh.nodes
    square = max(reach, 0.0) ** 2
    while k < len(nodes):
        bounds = nodes[k].bounds
        if squared_gap(bounds, box) > square or squared_gap(_seen_from(X_AB, bounds), box_B) > square:
            k = nodes[k].skip
        elif nodes[k].count > LEAF:
            k += 1
        else:
            return k
    return DONE


@compiled
def likely_nearest(bvh: BVH, box: AABB) -> int:
    """The leaf that the nearer child always leads to. A search that starts with it can pass over most others."""
    nodes = bvh.nodes
    k = 0
    if not len(nodes):
        return DONE
    middle = (box.low + box.high) / 2
    center = AABB(middle, middle)
    while nodes[k].count > LEAF:
        right = nodes[k + 1].skip
        k = k + 1 if squared_gap(nodes[k + 1].bounds, center) <= squared_gap(nodes[right].bounds, center) else right
    return k


@compiled
def next_on_ray(bvh: BVH, k: int, origin: Vec, direction: Vec, length: float) -> int:
    """The first leaf from node k on that the ray meets within `length`, or DONE."""
    nodes = bvh.nodes
    tiny = Vec(1e-100, 1e-100, 1e-100)
    inverse = inverse_direction(direction)
    while k < len(nodes):
        low, high = nodes[k].bounds
        slack = 1e-12 * (abs(origin) + abs(low) + abs(high)) + tiny  # For a ray along a face, or through a flat box.
        enter, leave = slab_distances(AABB(low - slack - origin, high + slack - origin), inverse)
        if max(max(enter.x, enter.y), max(enter.z, 0.0)) > min(min(leave.x, leave.y), min(leave.z, length)):
            k = nodes[k].skip
        elif nodes[k].count > LEAF:
            k += 1
        else:
            return k
    return DONE
