"""Ray casts: the first collider of a scene on each ray."""

import math
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE, RayFilter
from torsor.collision.broadphase.space import Space, pose_of
from torsor.collision.geoms.bvh import DONE, LEAF, items_of, next_on_ray
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.collision.narrowphase.ray_intersection import first_crossing
from torsor.compiler import Buffer, Pose, Struct, Vec, compiled, compiled_loop
from torsor.spatial.compiled import largest, norm, relative


class RayHit(NamedTuple):
    distance: float
    normal: Vec
    collider: int


class Strides(NamedTuple):
    """The steps through a buffer from one world to the next, and from one ray to the next. What they share has 0."""

    world: int
    ray: int


class Rays(Struct):
    """So many rays in each of some worlds, with room for what they hit."""

    count: int
    origins: Buffer[Vec]
    origin_strides: Strides
    directions: Buffer[Vec]  # Of any length.
    direction_strides: Strides
    reach: float
    filter: RayFilter
    has_bad_ray: bool  # A result: one is not finite, or has no direction.
    distances: Buffer[float]
    points: Buffer[Vec]  # This and the next two may be empty.
    normals: Buffer[Vec]
    links: Buffer[int]


@compiled_loop
def cast_rays(space: Space, rays: Rays, world: int, first: int, stop: int) -> None:
    """Casts some of one world's rays."""
    origins = rays.origins[world * rays.origin_strides.world :]
    directions = rays.directions[world * rays.direction_strides.world :]
    nowhere = Vec(math.nan, math.nan, math.nan)
    for r in range(first, stop):
        origin, d = origins[r * rays.origin_strides.ray], directions[r * rays.direction_strides.ray]
        if d @ d != 1:
            d = d / largest(abs(d))  # Or else its square might overflow.
            d = d / norm(d)
        if not abs(origin) + abs(d) <= Vec(1e308, 1e308, 1e308):
            rays.has_bad_ray = True
            return
        distance, normal, collider = _cast(space, rays.filter, origin, d, rays.reach)
        k = world * rays.count + r
        rays.distances[k] = math.inf if collider == NONE else distance
        if len(rays.links):
            rays.points[k] = nowhere if collider == NONE else origin + distance * d
            rays.normals[k] = nowhere if collider == NONE else normal
            rays.links[k] = NONE if collider == NONE else space.colliders.all[collider].filter.link


@compiled_loop
def cast(space: Space, seen: RayFilter, origin: Vec, d: Vec, reach: float) -> RayHit:
    """Casts a ray along a unit direction, after `move_colliders`. A miss has the collider NONE."""
    return _cast(space, seen, origin, d, reach)


@compiled_loop
def cast_down(space: Space, seen: RayFilter, X_WS: Pose, points: Buffer[Vec], reach: float, out: Buffer[float]) -> None:
    """Casts a ray down from each point of a level frame. Gives how far below the frame it hits within reach, or inf.

    If there are only a few shapes to see, as on a terrain, the frame is taken into each one's once for all the rays.
    """
    colliders = space.colliders
    if seen.sees_movers or len(colliders.bvh.items) > LEAF:
        for r in range(len(points)):
            hit = cast(space, seen, X_WS @ points[r], Vec(0, 0, -1), reach + points[r].z)
            out[r] = math.inf if hit.collider == NONE else hit.distance - points[r].z
        return
    for r in range(len(points)):
        out[r] = math.inf
    for k in range(colliders.first_mover):
        geom = colliders.all[k].geom
        X_CS = relative(colliders.all[k].X_FC, X_WS)
        for r in range(0 if seen.is_hidden[k] else len(points)):
            limit = min(out[r], reach) + points[r].z
            distance = first_crossing(geom, X_CS @ points[r], -X_CS.R.z, Crossing(limit, X_CS.p)).distance
            out[r] = distance - points[r].z if distance < limit else out[r]


@compiled
def _cast(space: Space, seen: RayFilter, origin: Vec, d: Vec, reach: float) -> RayHit:
    colliders = space.colliders
    best = RayHit(reach, Vec(0, 0, 0), NONE)
    is_few = len(colliders.bvh.items) <= LEAF  # Their one box would cost as much as it saves.
    for k in range(colliders.first_mover if is_few else colliders.planes):
        if not seen.is_hidden[k]:
            best = _tried(space, k, origin, d, best)
    for moving in range(int(is_few), 1 + int(seen.sees_movers)):
        bvh = space.bvh if moving else colliders.bvh
        leaf = next_on_ray(bvh, 0, origin, d, best.distance)
        while leaf != DONE:
            for item in items_of(bvh, leaf):
                if not seen.is_hidden[moving * colliders.first_mover + item]:
                    best = _tried(space, moving * colliders.first_mover + item, origin, d, best)
            leaf = next_on_ray(bvh, leaf + 1, origin, d, best.distance)
    return best


@compiled
def _tried(space: Space, k: int, origin: Vec, d: Vec, best: RayHit) -> RayHit:
    """Of two at one distance, the first collider wins, so that the BVH's past changes no result."""
    R, p = pose_of(space, k)
    limit = best.distance * (1 + 3e-16) if k < best.collider else best.distance
    found = first_crossing(space.colliders.all[k].geom, (origin - p) @ R, d @ R, Crossing(limit, d))
    is_first = found.distance < limit and found.distance <= best.distance
    return RayHit(found.distance, R @ found.normal, k) if is_first else best
