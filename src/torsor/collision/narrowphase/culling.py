"""Rules out the pairs that are too far apart to have contacts, by the cheapest proof that serves.

What a pair remembers is used only to prove that it is beyond a margin, so it changes no result. In order:

- The two have not travelled far enough to use up the room that they had.
- Their AABBs do not overlap.
- The plane that last parted them still does: by a bound on how far the other has turned, or by its support point.
- A rough search finds another such plane.
"""

import math

from torsor.collision.broadphase.colliders import unpack_key
from torsor.collision.broadphase.space import Pair, Space, aabb_at, pose_of
from torsor.collision.geoms.aabb import widest_gap
from torsor.collision.geoms.geom import Gap, Geom, Twist, hull_or_self
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.scales import scale_of
from torsor.collision.geoms.support import support
from torsor.collision.narrowphase.analytic import point_gap
from torsor.collision.narrowphase.convex_distance import convex_gap, reversed_gap
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.pair_table import pair_of
from torsor.compiler import Buffer, Int32, Pose, Vec, compiled, compiled_loop
from torsor.spatial.compiled import inverted, relative

ROUNDING = 1e-9  # What a sum of very many small moves may have lost.
_ROUGHLY = 1e-4  # Of the scale, besides a quarter of the margin: the tolerance of a search for a parting plane.
_AMPLY = 0.1  # Of the scale, besides three margins: a plane that leaves so much room will do.


@compiled
def margin_of(space: Space, a: int, b: int) -> float:
    first = space.colliders.first_mover
    return space.movers[b - first].margin + (space.movers[a - first].margin if a >= first else 0.0)


@compiled
def is_awake(space: Space, a: int, b: int) -> bool:
    first = space.colliders.first_mover
    return space.movers[b - first].is_awake | (a >= first and space.movers[a - first].is_awake)


@compiled
def motion_of(space: Space, a: int, b: int) -> Twist:
    """The twist of b relative to a, over the next step."""
    first = space.colliders.first_mover
    turn, step = space.movers[b - first].motion
    if a >= first:
        return Twist(turn - space.movers[a - first].motion.turn, step - space.movers[a - first].motion.shift)
    return Twist(turn, step)


@compiled
def travel_of_both(space: Space, a: int, b: int) -> float:
    first = space.colliders.first_mover
    return space.movers[b - first].travel + (space.movers[a - first].travel if a >= first else 0.0)


@compiled_loop
def list_pairs(space: Space) -> Buffer[Int32]:
    """Takes all pairs to have no contacts, and lists those that may: by the first two proofs, or being asleep."""
    first = space.colliders.first_mover
    spent, listed, pairs = space.spent, space.listed, space.pairs
    for k in range(len(space.movers)):
        mover = space.movers[k]
        spent[k + 1] = mover.travel * (1 + ROUNDING) + mover.margin if mover.is_awake else math.inf
    for k in range(space.pair_count):
        pair = pairs[k]
        pair.contact_count = 0
        pair.is_near = False
        a, b = unpack_key(pair.key)
        has_room = pair.room > spent[max(a + 1 - first, 0)] + spent[b + 1 - first]
        listed[k] = int(pair.has_mesh | (not has_room))
    count = _compact(listed[: space.pair_count])
    near = 0
    for k in listed[:count]:
        pair = pairs[k]
        a, b = unpack_key(pair.key)
        if boxes_overlap(space, pair) or not is_awake(space, a, b):
            listed[near] = k
            near += 1
    return listed[:near]


@compiled
def _compact(flags: Buffer[Int32]) -> int:
    """Puts the indices of the flags that are 1 in their place, with no branch, and returns how many."""
    count = 0
    for k in range(len(flags)):
        flag = flags[k]
        flags[count] = k
        count += flag
    return count


@compiled
def boxes_overlap(space: Space, pair: Pair) -> bool:
    """Whether a pair's AABBs do. Any gap between them is room for a convex pair."""
    a, b = unpack_key(pair.key)
    gap = widest_gap(aabb_at(space, a), aabb_at(space, b))
    room = gap + margin_of(space, a, b) + travel_of_both(space, a, b)
    pair.room = max(pair.room, room if (gap > 0) & (not pair.has_mesh) else 0.0)
    return gap <= 0


@compiled
def is_parted(space: Space, pair: Pair, margin: float) -> bool:
    """Whether a convex pair is proved to be beyond a margin. If not, it still may be."""
    a, b = unpack_key(pair.key)
    if pair.room - travel_of_both(space, a, b) * (1 + ROUNDING) > margin:
        return True
    return (pair.axis @ pair.axis > 0 and _plane_parts(space, pair, margin)) or _new_plane_parts(space, pair, margin)


@compiled
def _plane_parts(space: Space, pair: Pair, margin: float) -> bool:
    a, b = unpack_key(pair.key)
    X_WO, X_WG = pose_of(space, b if pair.is_axis_of_b else a), pose_of(space, a if pair.is_axis_of_b else b)
    geom = convex_geom(space, a if pair.is_axis_of_b else b)
    n = X_WO.R @ pair.axis
    d = -n @ X_WG.R
    to_center = (X_WG.p - X_WO.p) @ n - geom.center @ d - geom.radius - ROUNDING * geom.reach - pair.height
    gap = to_center - pair.extent - abs(d - pair.facing) @ (geom.half - geom.radius)
    if not gap > margin:
        pair.facing = d
        pair.extent = (support(geom, d) - geom.center) @ d
        gap = to_center - pair.extent
    pair.room = gap + travel_of_both(space, a, b)
    return gap > margin


@compiled_loop
def _new_plane_parts(space: Space, pair: Pair, margin: float) -> bool:
    a, b = unpack_key(pair.key)
    pair.is_axis_of_b = convex_geom(space, a).reach < convex_geom(space, b).reach  # A turn of the smaller matters less.
    a, b = (b, a) if pair.is_axis_of_b else (a, b)
    A, B = convex_geom(space, a), convex_geom(space, b)
    X_AB = relative(pose_of(space, a), pose_of(space, b))
    tolerance = margin / 4 + _ROUGHLY * scale_of(A, B)
    search = Search(tolerance, 3 * margin + _AMPLY * scale_of(A, B), max(margin, 2 * tolerance))
    start = point_gap(A, X_AB @ B.center).normal if TRAITS[A.kind].has_point_gap else pair.axis
    pair.axis = gap_in_any_order(A, B, X_AB, start, search).normal
    pair.height = 0.0 if A.kind == GeomKind.PLANE else support(A, pair.axis) @ pair.axis + A.radius
    pair.extent = math.inf
    return _plane_parts(space, pair, margin)


@compiled
def convex_geom(space: Space, k: int) -> Geom:
    return hull_or_self(space.colliders.all[k].geom)


@compiled_loop
def gap_in_any_order(a: Geom, b: Geom, X_AB: Pose, guess: Vec, search: Search) -> Gap:
    """`convex_gap`, for geoms in either order."""
    is_swapped = pair_of(a, b).is_swapped
    X = inverted(X_AB) if is_swapped else X_AB
    gap = convex_gap(
        b if is_swapped else a, a if is_swapped else b, X, -guess @ X_AB.R if is_swapped else guess, search
    )
    return reversed_gap(gap, X_AB) if is_swapped else gap
