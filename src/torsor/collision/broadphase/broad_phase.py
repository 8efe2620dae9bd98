"""The broad phase: finds the pairs of colliders whose AABBs overlap.

Each mover has a loose box. While all stay in theirs, the pairs stand. When some escape, only those look for new ones.
"""

import math

from torsor.collision.broadphase.colliders import Colliders, may_touch, pair_key, unpack_key
from torsor.collision.broadphase.space import MotionBound, Pair, Space, place
from torsor.collision.geoms.aabb import AABB, overlap
from torsor.collision.geoms.bvh import BVH, DONE, build_bvh, items_of, next_overlapping, refit
from torsor.collision.geoms.geom import aabb_of, has_mesh
from torsor.collision.geoms.scales import thickness_of
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop
from torsor.status import Status

_LOOSENESS = 0.15  # Of a geom's reach.
_MARGINS_AHEAD = 8.0  # A loose box also has room for this many more margins.
_WORN = 1.5  # A BVH is built anew when refitting has raised its cost by this factor.


@compiled_loop
def fit_static(colliders: Colliders) -> None:
    everywhere = Vec(math.inf, math.inf, math.inf)
    for k in range(colliders.planes):  # A plane that is level has a top.
        R, p = colliders.all[k].X_FC
        top = p.z if R.z.x == R.z.y == 0 < R.z.z else math.inf
        colliders.bounds[k] = AABB(-everywhere, Vec(math.inf, math.inf, top))
    for k in range(colliders.planes, colliders.first_mover):
        colliders.bounds[k] = aabb_of(colliders.all[k].geom, colliders.all[k].X_FC, 0.0)
    build_bvh(colliders.bvh, colliders.bounds)


@compiled_loop
def move_colliders(space: Space, frames: Buffer[Pose], motion_bounds: Buffer[MotionBound], slop: float) -> None:
    """Places the movers that are or were awake, and fits the BVH.

    Each has `slop` times its thickness added to its margin.
    """
    colliders = space.colliders.all[space.colliders.first_mover :]
    escaped = False
    for k in range(len(colliders)):
        collider = colliders[k]
        mover = space.movers[k]
        bound = motion_bounds[collider.frame]
        was_awake = mover.is_awake
        mover.is_awake = bound.is_awake
        if bound.is_awake or was_awake or space.cost == 0:
            thickness = thickness_of(collider.geom)
            place(space, k, frames[collider.frame], bound.shift + bound.turn * collider.arm + slop * thickness)
            low, high = mover.bounds
            loose = space.loose[k]
            room = _LOOSENESS * collider.geom.reach + _MARGINS_AHEAD * mover.margin
            if space.cost == 0 or not (
                loose.low <= low and high <= loose.high and low - loose.low <= Vec(4, 4, 4) * room
            ):
                space.loose[k] = AABB(low - room, high + room)
                mover.has_escaped = True
                escaped = True
    if escaped:
        _fit_movers(space)


@compiled_loop
def _fit_movers(space: Space) -> None:
    space.is_stale = True
    is_worn = space.cost != 0 and refit(space.bvh, space.loose) > _WORN * space.cost
    if space.cost == 0 or (is_worn and not space.colliders.are_apart):  # Then only rays use it.
        space.cost = build_bvh(space.bvh, space.loose)


@compiled
def find_pairs(space: Space) -> Status:
    """Brings `space.pairs` up to date."""
    return _renew_pairs(space) if space.is_stale else Status.OK


@compiled_loop
def _renew_pairs(space: Space) -> Status:
    count = 0
    for k in range(len(space.movers)):
        if space.movers[k].has_escaped:
            count = list_near(space, count, k, space.loose[k])
    if count > len(space.met):
        return Status.NO_ROOM_FOR_PAIRS
    _sort(space.met[:count])
    return _merge(space, space.met[:count])


@compiled_loop
def list_near(space: Space, count: int, k: int, box: AABB) -> int:
    """Adds to `space.met` the keys of mover k with what may be in a box. The new count may be more than has room."""
    colliders = space.colliders
    for a in range(colliders.planes):
        if _reaches_plane(colliders.all[a].X_FC, box):
            count = _meet(space, count, a, colliders.first_mover + k)
    count = _search(space, count, colliders.bvh, colliders.bounds, 0, k, box)
    return (
        count if colliders.are_apart else _search(space, count, space.bvh, space.loose, colliders.first_mover, k, box)
    )


@compiled
def _reaches_plane(X_WP: Pose, box: AABB) -> bool:
    normal = X_WP.R.z
    return (box.low + box.high - 2 * X_WP.p) @ normal <= (box.high - box.low) @ abs(normal)


@compiled
def _meet(space: Space, count: int, a: int, b: int) -> int:
    if not may_touch(space.colliders, a, b):
        return count
    if count < len(space.met):
        space.met[count] = pair_key(a, b)
    return count + 1


@compiled
def _search(space: Space, count: int, bvh: BVH, boxes: Buffer[AABB], first: int, k: int, box: AABB) -> int:
    """Meets what overlaps a box in a BVH whose items begin at collider `first`. Of two that escaped, one looks."""
    first_mover = space.colliders.first_mover
    leaf = next_overlapping(bvh, 0, box)
    while leaf != DONE:
        items = items_of(bvh, leaf)
        for i in range(len(items)):
            other = first + items[i] - first_mover
            if (other < k or not space.movers[other].has_escaped) and overlap(boxes[items[i]], box):
                count = _meet(space, count, first + items[i], first_mover + k)
        leaf = next_overlapping(bvh, leaf + 1, box)
    return count


@compiled
def _sort(keys: Buffer[int]) -> None:
    """Shell's sort, which is quick on keys that are nearly in order, as these are."""
    stride = 1
    while 9 * stride < len(keys):
        stride = 3 * stride + 1
    while stride:
        for k in range(stride, len(keys)):
            key = keys[k]
            i = k
            while i >= stride and keys[i - stride] > key:
                keys[i] = keys[i - stride]
                i -= stride
            keys[i] = key
        stride //= 3


@compiled
def _merge(space: Space, met: Buffer[int]) -> Status:
    """An escaped mover keeps only the pairs that it met again, with their axes, and gains the others that it met."""
    pairs = space.pairs
    first = space.colliders.first_mover
    kept = 0
    new = 0
    i = 0
    for k in range(space.pair_count):
        key = pairs[k].key
        while i < len(met) and met[i] < key:
            met[new] = met[i]
            new, i = new + 1, i + 1
        a, b = unpack_key(key)
        is_met = i < len(met) and met[i] == key
        if is_met or not (space.movers[b - first].has_escaped or (a >= first and space.movers[a - first].has_escaped)):
            if kept < k:
                pairs[kept] = pairs[k]
            kept += 1
            i += int(is_met)
    for rest in range(i, len(met)):
        met[new] = met[rest]
        new += 1
    space.pair_count = kept
    if kept + new > len(pairs):
        return Status.NO_ROOM_FOR_PAIRS
    space.pair_count = kept + new
    space.is_stale = False
    while new:
        if kept and pairs[kept - 1].key > met[new - 1]:
            pairs[kept + new - 1] = pairs[kept - 1]
            kept -= 1
        else:
            new -= 1
            start_pair(space, pairs[kept + new], met[new])
    for k in range(len(space.movers)):
        space.movers[k].has_escaped = False
    return Status.OK


@compiled
def start_pair(space: Space, pair: Pair, key: int) -> None:
    """Makes a pair that remembers nothing."""
    pair.key = key
    pair.axis = Vec(0, 0, 0)
    pair.room = 0.0
    a, b = unpack_key(key)
    A, B = space.colliders.all[a], space.colliders.all[b]
    pair.has_mesh = has_mesh(A.geom, B.geom)
    pair.is_in_one_assembly = A.filter.assembly == B.filter.assembly
