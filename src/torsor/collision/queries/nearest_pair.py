"""The nearest pair of colliders, for each of many placings of the movers."""

import math
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE, may_touch, pair_key, place_in
from torsor.collision.broadphase.space import Space, aabb_at, place, pose_of
from torsor.collision.geoms.aabb import squared_gap
from torsor.collision.geoms.bvh import DONE, items_of, next_within, refit
from torsor.collision.geoms.geom import Gap
from torsor.collision.narrowphase.dispatch import gap_between
from torsor.compiler import Buffer, Pose, Struct, Vec, compiled, compiled_loop


class Nearest(NamedTuple):
    gap: Gap
    a: int  # NONE if no pair is within the cutoff.
    b: int


class Roles(Struct):
    """What each collider is to a robot of which some joints move."""

    is_own: Buffer[bool]
    rigid_set: Buffer[int]  # The same for two that those joints do not move apart.
    steady: Buffer[int]  # The keys of the `SteadyPairs`, and their floors.
    floors: Buffer[float]


class Query(NamedTuple):
    """A pair counts as further apart than it is, by the leeway of its kind. None is negative."""

    cutoff: float
    stop_below: float
    surroundings: float
    own: float
    still: float


@compiled_loop
def nearest_pairs(
    space: Space, frames: Buffer[Pose], roles: Roles, queries: Buffer[Query], out: Buffer[Nearest]
) -> None:
    """Finds the nearest pair of colliders for each placing.

    `frames` has a row of poses for each result. A search ends at the first pair that is nearer than `stop_below`.

    The space's BVH must have been built. It is only refitted, so that no row's result depends on another's.
    """
    query = queries[0]
    width = len(frames) // len(out)
    colliders = space.colliders
    for row in range(len(out)):
        for k in range(len(space.movers)):
            place(space, k, frames[row * width + colliders.all[colliders.first_mover + k].frame], 0.0)
            space.loose[k] = space.movers[k].bounds
        refit(space.bvh, space.loose)
        best = Nearest(Gap(query.cutoff, Vec(0, 0, 0), Vec(0, 0, 0)), NONE, NONE)
        for b in range(len(colliders.all) - 1, colliders.first_mover - 1, -1):  # A robot's far end hits most.
            best = _nearest_to(space, b, roles, query, best)
            if best.gap.distance < query.stop_below:
                break
        out[row] = best


@compiled
def leeway_of(roles: Roles, query: Query, a: int, b: int) -> float:
    if roles.rigid_set[a] == roles.rigid_set[b]:
        return query.still
    leeway = query.own if roles.is_own[a] else query.surroundings
    place = place_in(roles.steady, pair_key(a, b))
    return leeway if place == NONE else max(leeway, query.cutoff - roles.floors[place])


@compiled
def _nearest_to(space: Space, b: int, roles: Roles, query: Query, best: Nearest) -> Nearest:
    """The nearer of `best` and the pairs that b makes with the colliders before it."""
    colliders = space.colliders
    box = aabb_at(space, b)
    for a in range(colliders.planes):
        best = _tried(space, a, b, roles, query, best)
    for moving in range(2):
        bvh = space.bvh if moving else colliders.bvh
        leaf = next_within(bvh, 0, box, best.gap.distance)
        while leaf != DONE and best.gap.distance >= query.stop_below:
            items = items_of(bvh, leaf)
            for i in range(len(items)):
                a = moving * colliders.first_mover + items[i]
                if a < b and squared_gap(aabb_at(space, a), box) <= max(best.gap.distance, 0.0) ** 2:
                    best = _tried(space, a, b, roles, query, best)
            leaf = next_within(bvh, leaf + 1, box, best.gap.distance)
    return best


@compiled
def _tried(space: Space, a: int, b: int, roles: Roles, query: Query, best: Nearest) -> Nearest:
    if best.gap.distance < query.stop_below or not may_touch(space.colliders, a, b):
        return best
    leeway = leeway_of(roles, query, a, b)
    if math.isinf(leeway):
        return best
    A, B = space.colliders.all[a].geom, space.colliders.all[b].geom
    gap = gap_between(A, pose_of(space, a), B, pose_of(space, b), best.gap.distance - leeway, query.stop_below - leeway)
    is_nearer = gap.distance + leeway < best.gap.distance
    return Nearest(Gap(gap.distance + leeway, gap.normal, gap.point), a, b) if is_nearer else best
