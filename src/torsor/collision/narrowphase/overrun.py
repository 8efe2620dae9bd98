"""Tells whether a shape that a step has sped past its margin would get into anything that the step did not see."""

from torsor.collision.broadphase.broad_phase import list_near, start_pair
from torsor.collision.broadphase.colliders import unpack_key
from torsor.collision.broadphase.space import Pair, Space, aabb_at
from torsor.collision.geoms.aabb import AABB, overlap
from torsor.collision.geoms.scales import width_of
from torsor.collision.narrowphase.culling import margin_of, motion_of
from torsor.collision.narrowphase.mesh_manifold import NO_ROOM
from torsor.collision.narrowphase.narrow_phase import collide_within
from torsor.compiler import compiled, compiled_loop, one_on_stack
from torsor.spatial.compiled import norm

OVERRUN = 0.1  # Of a shape's half-thickness: how far it may go unseen before the step is taken again.


@compiled_loop
def runs_into_something(space: Space, k: int, beyond: float) -> bool:
    """Whether mover k does, if it and any other together go so far beyond their margins.

    The movers' twists must be those that the step found.
    """
    low, high = space.movers[k].bounds
    box = AABB(low - beyond, high + beyond)
    count = list_near(space, 0, k, box)
    for key in space.met[:count]:
        a, b = unpack_key(key)
        other = a if b == space.colliders.first_mover + k else b
        if overlap(box, aabb_at(space, other)) and _closes(space, key, beyond):
            return True
    return count > len(space.met)


@compiled
def _closes(space: Space, key: int, beyond: float) -> bool:
    """Whether the twists take any of a pair's points through its plane, at the wider margin.

    A pair that was not within its own margin has not been swept, so any part of it may turn to the front.
    """
    a, b = unpack_key(key)
    A, B = space.colliders.all[a].geom, space.colliders.all[b].geom
    pair = one_on_stack(Pair)
    start_pair(space, pair, key)
    margin = margin_of(space, a, b)
    found = collide_within(space, pair, space.kept[:0], margin + beyond)
    if found == NO_ROOM:
        return True
    turn, step = motion_of(space, a, b)
    least = left = margin + beyond
    for point, normal, distance in space.manifold[:found]:
        least = min(least, distance)
        left = min(left, max(distance, 0.0) + (step + turn.cross(point)) @ normal)
    swing = 2 * norm(turn) * min(A.reach, B.reach) if found and least > margin else 0.0
    return left - swing < -OVERRUN * width_of(A, B)
