"""Narrows the margin between two links of a robot to their relative motion, and later checks that it sufficed."""

import math

from torsor.collision.broadphase.colliders import unpack_key
from torsor.collision.broadphase.space import STEPS_AHEAD, Contact, Pair, Space, aabb_at, pose_of
from torsor.collision.geoms.scales import scale_of, width_of
from torsor.collision.narrowphase.contact_manifold import PRECISION
from torsor.collision.narrowphase.culling import (
    ROUNDING,
    convex_geom,
    gap_in_any_order,
    is_parted,
    margin_of,
    motion_of,
    travel_of_both,
)
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.spatial.compiled import norm, relative

_LEEWAY = 0.1  # Of a pair's width. A narrowed margin has this much for a change of speed.


@compiled
def is_left_out(space: Space, pair: Pair, before: Buffer[Contact]) -> bool:
    """Whether two links of a robot are beyond a narrowed margin. If not, they have all the points of the full one.

    Most of their speed is shared, and only the rest brings them together.
    """
    if not (space.is_narrowing and pair.is_in_one_assembly) or pair.has_mesh:
        return False
    a, b = unpack_key(pair.key)
    narrowed = STEPS_AHEAD * _relative_travel(space, pair) + _LEEWAY * width_of(
        convex_geom(space, a), convex_geom(space, b)
    )
    pair.margin = margin_of(space, a, b)
    for contact in before:
        if contact.distance <= narrowed:
            return False
    if narrowed >= pair.margin:
        return False
    pair.X_AB = relative(pose_of(space, a), pose_of(space, b))
    is_proved = is_parted(space, pair, narrowed)
    pair.clearance = max(pair.room - travel_of_both(space, a, b) * (1 + ROUNDING), narrowed)
    return is_proved or not _was_within(space, pair, narrowed)


@compiled
def _was_within(space: Space, pair: Pair, distance: float) -> bool:
    """Whether a pair is within a distance at its `X_AB`, by a search that remembers nothing."""
    a, b = unpack_key(pair.key)
    A, B = convex_geom(space, a), convex_geom(space, b)
    search = Search(PRECISION * scale_of(A, B), distance, distance)
    return gap_in_any_order(A, B, pair.X_AB, Vec(0, 0, 0), search).distance <= distance


@compiled
def _relative_travel(space: Space, pair: Pair) -> float:
    """How far their twists take one past the other, wherever their AABBs let them meet."""
    a, b = unpack_key(pair.key)
    low = aabb_at(space, a).low.max(aabb_at(space, b).low)
    high = aabb_at(space, a).high.min(aabb_at(space, b).high)
    turn, step = motion_of(space, a, b)
    return norm(step + turn.cross((low + high) / 2)) + math.sqrt((turn @ turn) * ((high - low) @ (high - low))) / 2


@compiled_loop
def has_outrun_narrowed_margin(space: Space) -> bool:
    """Whether the movers' twists, which are now those that the step found, may close a pair that was left out.

    If so, the step must be taken again with full margins.
    """
    for k in space.listed[: space.narrowed_count]:
        pair = space.pairs[k]
        travel = min(_relative_travel(space, pair), pair.margin)
        if travel > pair.clearance and _was_within(space, pair, travel):
            return True
    return False
