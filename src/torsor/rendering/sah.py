"""Builds a BVH for rays, by the surface area heuristic (SAH) on bins (Wald 2007).

A ray meets a box about in proportion to its area, so each split has the least sum of its sides' areas times their
counts. Halving, as collision does, gives a CAD mesh's few large triangles the same depth as its many small ones, and
their boxes then overlap all the others. The nodes are laid out as collision's are, but the tree is not balanced.
"""

import math
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.aabb import AABB, union
from torsor.collision.geoms.bvh import BVH, LEAF, Node, refit
from torsor.compiler import Buffer, Int32, Vec, compiled, compiled_loop, on_stack, zeros

_BINS = 8
_DEEPEST_BY_AREA = 48  # Below this, items are halved as they come, which ends in 32 levels more.
DEEPEST = _DEEPEST_BY_AREA + 32


class Run(NamedTuple):
    """Items that have no node yet."""

    first: int
    size: int
    depth: int


def sah_bvh(boxes: Array) -> BVH:
    bvh = BVH(nodes=zeros(Node, max(2 * len(boxes) - 1, 0)), items=np.arange(len(boxes), dtype=np.int32))
    if len(boxes):
        bvh["nodes"] = bvh["nodes"][: _build(bvh, boxes)].copy()
        _fit(bvh, boxes)
    return bvh


@compiled_loop
def _fit(bvh: BVH, boxes: Buffer[AABB]) -> None:
    refit(bvh, boxes)


@compiled_loop
def _build(bvh: BVH, boxes: Buffer[AABB]) -> int:
    """Sorts the items and fills in the nodes, but for their bounds. Returns how many there are."""
    nodes = bvh.nodes
    waiting = on_stack(Run, DEEPEST + 1)
    waiting[0] = Run(0, len(bvh.items), 0)
    count, used = 1, 0
    while count:
        count -= 1
        first, size, depth = waiting[count]
        nodes[used].first, nodes[used].count = first, size
        used += 1
        if size > LEAF:
            left = _split(bvh.items[first : first + size], boxes) if depth < _DEEPEST_BY_AREA else 0
            left = left if 0 < left < size else size // 2
            waiting[count], waiting[count + 1] = Run(first + left, size - left, depth + 1), Run(first, left, depth + 1)
            count += 2
    for k in range(used - 1, -1, -1):
        nodes[k].skip = k + 1 if nodes[k].count <= LEAF else nodes[nodes[k + 1].skip].skip
    return used


@compiled
def _split(items: Buffer[Int32], boxes: Buffer[AABB]) -> int:
    """Puts the items of the best split's lower side first, and returns their number."""
    nothing = AABB(Vec(1, 1, 1) * math.inf, Vec(1, 1, 1) * -math.inf)
    low, high = nothing
    for item in items:
        center = boxes[item].low + boxes[item].high
        low, high = low.min(center), high.max(center)
    scale = Vec(1, 1, 1) * (_BINS - 1e-6) / (high - low).max(Vec(1e-100, 1e-100, 1e-100))
    bins, counts, above = on_stack(AABB, 3 * _BINS), on_stack(int, 3 * _BINS), on_stack(float, _BINS)
    for k in range(3 * _BINS):
        bins[k], counts[k] = nothing, 0
    for item in items:
        place = (boxes[item].low + boxes[item].high - low) * scale
        for k in (int(place.x), _BINS + int(place.y), 2 * _BINS + int(place.z)):
            bins[k] = union(bins[k], boxes[item])
            counts[k] += 1
    least, along, cut = math.inf, 0, 0
    for axis in range(3):
        box, count = nothing, 0
        for k in range(_BINS - 1, 0, -1):
            box, count = union(box, bins[axis * _BINS + k]), count + counts[axis * _BINS + k]
            above[k] = count * _area(box) if count else math.inf
        box, count = nothing, 0
        for k in range(_BINS - 1):
            box, count = union(box, bins[axis * _BINS + k]), count + counts[axis * _BINS + k]
            if count and count * _area(box) + above[k + 1] < least:
                least, along, cut = count * _area(box) + above[k + 1], axis, k + 1
    left = 0
    for k in range(len(items)):
        item = items[k]
        items[k], items[left] = items[left], item
        left += int(((boxes[item].low + boxes[item].high - low) * scale)[along] < cut)
    return left


@compiled
def _area(box: AABB) -> float:
    """Half of it."""
    sides = box.high - box.low
    return sides @ Vec(sides.y, sides.z, sides.x)
