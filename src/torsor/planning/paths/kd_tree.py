"""A k-d tree that grows a point at a time, for exact nearest neighbours. Each node has its points' box."""

import math

import numpy as np

from torsor.compiler import Buffer, Int32, Struct, compiled, compiled_loop, zeros
from torsor.planning.paths.configurations import copy, row, squared_distance

_BUCKET = 24  # A leaf with more points is split.
_NONE = -1


class KDNode(Struct):
    split: float
    axis: Int32  # NONE for a leaf.
    link: Int32  # Its lower child, which the upper follows. For a leaf, its newest point.
    count: Int32


class KDTree(Struct):
    nq: int
    count: int
    points: Buffer[float]
    older: Buffer[Int32]  # The next point of the same leaf, or NONE.
    node_count: int
    nodes: Buffer[KDNode]
    boxes: Buffer[float]  # Two rows for each node.
    waiting: Buffer[Int32]


def empty_kd_tree(nq: int, room: int) -> KDTree:
    tree = KDTree(nq=nq, points=np.zeros(room * nq), older=zeros(Int32, room), waiting=zeros(Int32, room))
    tree["nodes"], tree["boxes"] = zeros(KDNode, room), np.zeros(2 * room * nq)
    return tree


def grow_kd_tree(tree: KDTree) -> None:
    for name in ("points", "older", "nodes", "boxes", "waiting"):
        tree.grow(name)


@compiled
def has_room(tree: KDTree, points: int) -> bool:
    return max(tree.count, tree.node_count) + 2 * points < len(tree.older)


@compiled
def point(tree: KDTree, k: int) -> Buffer[float]:
    return row(tree.points, k, tree.nq)


@compiled_loop
def insert(tree: KDTree, q: Buffer[float]) -> int:
    """Returns its number. A tree is emptied by setting its `count` to zero."""
    new = tree.count
    tree.count += 1
    copy(point(tree, new), q)
    if not new:
        tree.node_count = 0
        _add_leaf(tree)
    k = 0
    while tree.nodes[k].axis != _NONE:
        _widen(tree, k, q)
        k = tree.nodes[k].link + int(q[tree.nodes[k].axis] > tree.nodes[k].split)
    _put(tree, k, new)
    if tree.nodes[k].count > _BUCKET:
        _split(tree, k)
    return new


@compiled_loop
def nearest(tree: KDTree, q: Buffer[float]) -> int:
    """The number of the point that is nearest q. The tree must have one."""
    best, least = 0, math.inf
    tree.waiting[0] = 0
    count = 1
    while count:
        count -= 1
        k = tree.waiting[count]
        low, high = row(tree.boxes, 2 * k, tree.nq), row(tree.boxes, 2 * k + 1, tree.nq)
        gap = 0.0
        for j in range(tree.nq):
            gap += (q[j] - min(max(q[j], low[j]), high[j])) ** 2
        if gap >= least:
            continue
        node = tree.nodes[k]
        if node.axis != _NONE:
            side = int(q[node.axis] > node.split)
            tree.waiting[count], tree.waiting[count + 1] = node.link + 1 - side, node.link + side
            count += 2
            continue
        index = node.link
        while index != _NONE:
            square = squared_distance(q, point(tree, index))
            if square < least:
                best, least = index, square
            index = tree.older[index]
    return best


@compiled
def _add_leaf(tree: KDTree) -> None:
    k = tree.node_count
    tree.node_count += 1
    node = tree.nodes[k]
    node.axis = node.link = _NONE
    node.count = 0
    for j in range(tree.nq):
        tree.boxes[2 * k * tree.nq + j], tree.boxes[(2 * k + 1) * tree.nq + j] = math.inf, -math.inf


@compiled
def _widen(tree: KDTree, k: int, q: Buffer[float]) -> None:
    low, high = row(tree.boxes, 2 * k, tree.nq), row(tree.boxes, 2 * k + 1, tree.nq)
    for j in range(tree.nq):
        low[j], high[j] = min(low[j], q[j]), max(high[j], q[j])


@compiled
def _put(tree: KDTree, k: int, index: int) -> None:
    leaf = tree.nodes[k]
    tree.older[index] = leaf.link
    leaf.link = index
    leaf.count += 1
    _widen(tree, k, point(tree, index))


@compiled
def _split(tree: KDTree, k: int) -> None:
    """Halves a leaf's longest side."""
    low, high = row(tree.boxes, 2 * k, tree.nq), row(tree.boxes, 2 * k + 1, tree.nq)
    axis = 0
    for j in range(tree.nq):
        if high[j] - low[j] > high[axis] - low[axis]:
            axis = j
    split = (low[axis] + high[axis]) / 2
    if not split < high[axis]:
        return
    node = tree.nodes[k]
    index = node.link
    node.axis, node.split, node.link = axis, split, tree.node_count
    _add_leaf(tree)
    _add_leaf(tree)
    while index != _NONE:
        following = tree.older[index]
        _put(tree, node.link + int(point(tree, index)[axis] > split), index)
        index = following
