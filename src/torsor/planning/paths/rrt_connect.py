"""RRT-Connect (Kuffner and LaValle 2000): trees from the start and from the goals grow at random, and to each other.

The smaller tree grows, and a point that has been blocked is drawn only to what is near it (the dynamic domain of
Yershova and others 2005). Under constraints, each step is projected on them (Berenson and others 2009). Every edge is
proved as it is added.
"""

import math
from enum import IntEnum

import numpy as np

from torsor.compiler import Buffer, Int32, Struct, compiled, compiled_loop, zeros
from torsor.optimization.splitmix import uniform
from torsor.planning.paths.configurations import copy, distance, interpolate, row
from torsor.planning.paths.kd_tree import KDTree, empty_kd_tree, grow_kd_tree, has_room, insert, nearest, point
from torsor.planning.paths.projection import project
from torsor.planning.paths.subdivision import EdgeCheck, is_line_clear, line_share

_ROOT = -1
_ROOM = 2048
_DOUBLING = 500  # Random points, after which a base looks twice as far afield.
# Shares of the box's diagonal: the longest edge, and a blocked point's domain. On MotionBenchMaker, twice this domain
# takes twice as long, and half of it wastes most random points.
_STRIDE, _DOMAIN = 0.1, 0.2
_DOMAIN_GROWTH = 1.001  # For each random point that it turns away, so that no tree starves (Jaillet and others 2005).
_SHORTEST = 0.05  # Of the stride: a blocked edge that gains less is not kept.
_PROGRESS = 0.1  # Of its length: a projected step that gains less ends a connection.
_CONNECTING_STEPS = 256


class Outcome(IntEnum):
    FOUND = 0
    SPENT = 1  # The budget is.
    PAUSED = 2  # It has done the work that it was given.
    FULL = 3  # Grow the trees, and call again.


class SearchTree(Struct):
    points: KDTree
    parents: Buffer[Int32]
    domains: Buffer[float]  # How far off a random point may be, to draw each one.
    end: int  # The point at which it meets the other tree.


class Search(Struct):
    check: EdgeCheck
    forward: SearchTree
    backward: SearchTree
    key: int
    draws: int
    tried: int
    goal: int  # The one that was reached.
    longest_step: float
    stride: float
    region: Buffer[float]  # Rows: its box, the box of its ends, and how far beyond those to look at first.
    rows: Buffer[float]  # The box in which it looks now, a random point, and a new one.


def new_search(check: EdgeCheck, nq: int) -> Search:
    forward, backward = (
        SearchTree(points=empty_kd_tree(nq, _ROOM), parents=zeros(Int32, _ROOM), domains=np.zeros(_ROOM))
        for _ in range(2)
    )
    return Search(check=check, forward=forward, backward=backward, region=np.zeros((5, nq)), rows=np.zeros(4 * nq))


def grow_trees(search: Search, room: int = 0) -> None:
    """Doubles the trees that are half full, and gives each at least that much room."""
    for tree in (search["forward"], search["backward"]):
        points = tree["points"]
        while len(tree["parents"]) <= 2 * max(points["count"], points["node_count"], room) + 2 * _CONNECTING_STEPS:
            grow_kd_tree(points)
            tree.grow("parents")
            tree.grow("domains")


@compiled_loop
def begin(search: Search, start: Buffer[float], goals: Buffer[float], key: int) -> bool:
    """Plants the trees, and says whether a line leads to one of the goals. It tries them in their order."""
    nq = len(start)
    search.key = int(uniform(0, key) * 2.0**53)  # So that the streams of two seeds have nothing in common.
    search.draws = search.tried = 0
    search.forward.points.count = search.backward.points.count = 0
    _add(search.forward, start, _ROOT)
    for k in range(len(goals) // nq):
        _add(search.backward, row(goals, k, nq), _ROOT)
    for k in range(search.backward.points.count):
        if is_line_clear(search.check, point(search.forward.points, 0), point(search.backward.points, k)):
            search.forward.end, search.backward.end = 0, k
            return True
    return False


@compiled_loop
def rrt_connect(search: Search, budget: int, work: int) -> Outcome:
    """Goes on until the trees meet, or `budget` random points have been tried in all."""
    nq = search.forward.points.nq
    low, high, random = row(search.rows, 0, nq), row(search.rows, 1, nq), row(search.rows, 2, nq)
    sweep = search.check.proximity.sweep
    sweep.work = 0
    while search.tried < budget:
        if sweep.work > work:
            return Outcome.PAUSED
        if not (
            has_room(search.forward.points, _CONNECTING_STEPS) and has_room(search.backward.points, _CONNECTING_STEPS)
        ):
            return Outcome.FULL
        if search.tried % _DOUBLING == 0:
            _fit_box(search, search.tried // _DOUBLING)
        search.tried += 1
        sweep.work += 10
        is_backward = search.backward.points.count < search.forward.points.count
        tree = search.backward if is_backward else search.forward
        other = search.forward if is_backward else search.backward
        for j in range(nq):
            random[j] = low[j] + (high[j] - low[j]) * draw(search)
        k = nearest(tree.points, random)
        if distance(point(tree.points, k), random) > tree.domains[k]:
            tree.domains[k] *= _DOMAIN_GROWTH
            continue
        new, _ = _step(search, tree, k, random, False)
        if new == k:
            tree.domains[k] = _DOMAIN * distance(low, high)
        elif _connect(search, other, point(tree.points, new)):
            tree.end = new
            return Outcome.FOUND
    return Outcome.SPENT


@compiled_loop
def way_found(search: Search, corners: Buffer[float]) -> int:
    """The number of the path's corners, which go in `corners` if they fit."""
    nq = search.forward.points.nq
    there, _ = _to_root(search.forward)
    back, search.goal = _to_root(search.backward)
    count = max(there + back - 1, 2)  # The point at which they meet is in both, unless a line joins two roots.
    if count * nq <= len(corners):
        k = search.forward.end
        for i in range(there):
            copy(row(corners, there - 1 - i, nq), point(search.forward.points, k))
            k = search.forward.parents[k]
        k = search.backward.end
        for i in range(count - back, count):
            copy(row(corners, i, nq), point(search.backward.points, k))
            k = search.backward.parents[k]
    return count


@compiled
def draw(search: Search) -> float:
    search.draws += 1
    return uniform(search.key, search.draws)


@compiled
def _to_root(tree: SearchTree) -> tuple[int, int]:
    """How many points lead from the tree's end to a root, and that root."""
    k, count = tree.end, 1
    while tree.parents[k] != _ROOT:
        k = tree.parents[k]
        count += 1
    return count, k


@compiled
def _fit_box(search: Search, doublings: int) -> None:
    nq = search.forward.points.nq
    region = search.region
    low, high = row(search.rows, 0, nq), row(search.rows, 1, nq)
    for j in range(nq):
        beyond = region[4 * nq + j] * (1 << min(doublings, 40))
        low[j] = max(region[2 * nq + j] - beyond, region[j])
        high[j] = min(region[3 * nq + j] + beyond, region[nq + j])
    search.stride = min(_STRIDE * distance(low, high), search.longest_step)


@compiled
def _add(tree: SearchTree, q: Buffer[float], parent: int) -> int:
    k = insert(tree.points, q)
    tree.parents[k] = parent
    tree.domains[k] = math.inf
    return k


@compiled_loop
def _step(search: Search, tree: SearchTree, k: int, toward: Buffer[float], is_exact: bool) -> tuple[int, bool]:
    """Adds an edge of up to a stride. Returns its end, or k if there is none, and whether it met no obstacle.

    A target that `is_exact` is within the constraints, and is to be reached as it is.
    """
    nq = tree.points.nq
    q, new = point(tree.points, k), row(search.rows, 3, nq)
    length = distance(q, toward)
    is_last = length <= search.stride
    interpolate(new, q, toward, 1.0 if is_last else search.stride / length)
    if len(search.check.confinements) and not (is_last and is_exact):
        is_within = project(search.check, new, row(search.rows, 0, nq), row(search.rows, 1, nq))
        gain = length - distance(new, toward)
        if not is_within or gain < _PROGRESS * search.stride or distance(q, new) > 2 * search.stride:
            return k, False
    share = line_share(search.check, q, new, False)
    interpolate(new, q, new, share)
    is_kept = share == 1 or distance(q, new) > _SHORTEST * search.stride
    return _add(tree, new, k) if is_kept else k, share == 1


@compiled
def _connect(search: Search, tree: SearchTree, q: Buffer[float]) -> bool:
    k = nearest(tree.points, q)
    for _ in range(_CONNECTING_STEPS - 1):
        k, is_free = _step(search, tree, k, q, True)
        if not is_free:
            break
        if distance(point(tree.points, k), q) == 0:
            tree.end = k
            return True
    return False
