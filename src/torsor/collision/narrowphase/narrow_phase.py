"""The narrow phase: finds each near pair's contacts, and matches them with the last pass's for a warm start."""

import math

from torsor.collision.broadphase.broad_phase import find_pairs
from torsor.collision.broadphase.colliders import NONE, pair_key, unpack_key
from torsor.collision.broadphase.space import Contact, Pair, Space, pose_of
from torsor.collision.geoms.geom import (
    Approach,
    Geom,
    ManifoldPoint,
    Twist,
    has_mesh,
    hull_or_self,
    is_cloud,
    travel_of,
)
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import TOUCHING, resolution_of
from torsor.collision.geoms.support import MOST_POINTS
from torsor.collision.narrowphase.culling import (
    ROUNDING,
    boxes_overlap,
    is_awake,
    is_parted,
    list_pairs,
    margin_of,
    motion_of,
)
from torsor.collision.narrowphase.dispatch import manifold_between
from torsor.collision.narrowphase.mesh_manifold import NO_ROOM
from torsor.collision.narrowphase.narrowed_margins import is_left_out
from torsor.collision.narrowphase.speculative_vertices import with_speculative
from torsor.collision.narrowphase.warm_start import match_for_warm_start
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import norm, relative
from torsor.status import Status

_RESTING_STEPS = 15  # It is odd, so that the looks of a walk that goes in turns still come to every region.
_UNMOVED = 1e-5  # Of a pair's resolution: a step's travel that is none.


@compiled_loop
def find_contacts(space: Space) -> Status:
    """Fills `space.contacts`, after `move_colliders`. Until they are kept, running it again gives the same."""
    status = find_pairs(space)
    if status:
        return status
    kept = space.kept[: space.kept_count]
    stop = 0
    count = 0
    space.narrowed_count = 0
    for k in list_pairs(space):
        pair = space.pairs[k]
        while stop < len(kept) and pair_key(kept[stop].a, kept[stop].b) < pair.key:
            stop += 1
        start = stop
        while stop < len(kept) and pair_key(kept[stop].a, kept[stop].b) == pair.key:
            stop += 1
        a, b = unpack_key(pair.key)
        before = kept[start:stop]
        is_moving = is_awake(space, a, b)
        if not is_moving:
            found = len(before)
        elif pair.has_mesh and is_resting(space, a, b, before):
            found = _recalled(space, a, b, before, space.manifold)
        elif is_left_out(space, pair, before):
            space.listed[space.narrowed_count] = k
            space.narrowed_count += 1
            continue
        else:
            found = collide_within(space, pair, before, margin_of(space, a, b))
        if found == NO_ROOM:
            return Status.NO_ROOM_FOR_MANIFOLD
        if count + found > len(space.contacts):
            return Status.NO_ROOM_FOR_CONTACTS
        pair.first_contact, pair.contact_count = count, found
        pair.is_near = found > 0 or (
            is_moving and pair.has_mesh and clearance_of(space, pair) <= margin_of(space, a, b)
        )
        if is_moving and found:
            match_for_warm_start(space, a, b, before, space.contacts[count : count + found])
        else:
            for i in range(found):
                space.contacts[count + i] = before[i]
        count += found
    space.contact_count = count
    identities = space.identities
    for k in range(count):
        if space.contacts[k].identity == NONE:
            space.contacts[k].identity = identities
            identities += 1
    return Status.OK


@compiled_loop
def keep_contacts(space: Space) -> None:
    """Makes the contacts those that the next pass starts from."""
    for k in range(space.contact_count):
        space.kept[k] = space.contacts[k]
        space.identities = max(space.identities, space.contacts[k].identity + 1)
    space.kept_count = space.contact_count


@compiled_loop
def clearance_of(space: Space, pair: Pair) -> float:
    """A lower bound on the distance of a pair with a mesh, from when it was last looked at."""
    a, b = unpack_key(pair.key)
    X_AB = relative(pose_of(space, a), pose_of(space, b))
    A, B = space.colliders.all[a].geom, space.colliders.all[b].geom
    return pair.room - travel_of(A, B, pair.X_AB, X_AB) * (1 + ROUNDING) if pair.room > 0 else 0.0


@compiled
def collide(space: Space, pair: Pair, before: Buffer[Contact]) -> int:
    """Puts a pair's points in `space.manifold`, given its contacts at the last pass. Returns how many, or NO_ROOM."""
    a, b = unpack_key(pair.key)
    return collide_within(space, pair, before, margin_of(space, a, b)) if boxes_overlap(space, pair) else 0


@compiled
def collide_within(space: Space, pair: Pair, before: Buffer[Contact], margin: float) -> int:
    """Does as `collide` does, at any margin."""
    a, b = unpack_key(pair.key)
    if pair.has_mesh:
        return _collide_concave(space, pair, before, margin)
    if not len(before) and is_parted(space, pair, margin):
        return 0
    A, B = space.colliders.all[a].geom, hull_or_self(space.colliders.all[b].geom)
    guess = before[0].normal if len(before) else Vec(0, 0, 0)
    arm = _arm_of(space, a, b)
    return with_speculative(A, pose_of(space, a), B, pose_of(space, b), guess, margin, arm, space.manifold)


@compiled
def _arm_of(space: Space, a: int, b: int) -> float:
    """The shorter lever of those that move. Neither turns on the other by more than their margin over that."""
    colliders = space.colliders
    return min(colliders.all[b].arm, colliders.all[a].arm if a >= colliders.first_mover else math.inf)


@compiled_loop
def _collide_concave(space: Space, pair: Pair, before: Buffer[Contact], margin: float) -> int:
    if clearance_of(space, pair) > margin:
        return 0
    a, b = unpack_key(pair.key)
    A, B = space.colliders.all[a].geom, space.colliders.all[b].geom
    X_WA, X_WB = pose_of(space, a), pose_of(space, b)
    approach = one_on_stack(Approach)
    approach.margin = margin
    approach.arm = _arm_of(space, a, b)
    approach.motion = motion_of(space, a, b)
    approach.turn = space.turn
    points = on_stack(ManifoldPoint, MOST_POINTS)
    is_recalled = space.colliders.has_meshes and not space.has_jumped  # A height field or a cloud has no use for it.
    approach.before = points[: _recalled(space, a, b, before, points) if is_recalled else 0]
    count = (A if A.kind == GeomKind.MESH else B).manifolds(A, X_WA, B, X_WB, approach, space.manifold)
    pair.room = approach.clearance
    pair.X_AB = relative(X_WA, X_WB)
    return count


@compiled_loop
def is_resting(space: Space, a: int, b: int, before: Buffer[Contact]) -> bool:
    """Whether a pair with a mesh is where it was, so that its last contacts serve. Every so often they do not."""
    if space.has_jumped or not (len(before) and space.colliders.has_meshes and space.turn % _RESTING_STEPS):
        return False
    resolution = resolution_of(space.colliders.all[a].geom, space.colliders.all[b].geom)
    is_still = True
    for contact in before:
        is_still &= contact.distance > -TOUCHING * resolution and contact.kick @ contact.kick == 0
    first = space.colliders.first_mover
    for k in (a, b):
        if k >= first:
            turn, step = space.movers[k - first].motion
            travel = norm(step + turn.cross(before[0].point)) + 2 * norm(turn) * space.colliders.all[k].geom.reach
            is_still &= travel < _UNMOVED * resolution
    return is_still


@compiled
def _recalled(space: Space, a: int, b: int, before: Buffer[Contact], out: Buffer[ManifoldPoint]) -> int:
    """Puts a pair's last points in `out`, carried along by the smaller of the two. Returns how many."""
    A, B = space.colliders.all[a].geom, space.colliders.all[b].geom
    center = pose_of(space, a) @ A.center if A.reach < B.reach else pose_of(space, b) @ B.center
    count = min(len(before), MOST_POINTS)
    for k in range(count):
        out[k] = ManifoldPoint(center + before[k].arm, before[k].normal, before[k].distance)
    return count


@compiled_loop
def manifold_of_row(a: Geom, b: Geom, poses: Buffer[Pose], margin: float, out: Buffer[ManifoldPoint]) -> int:
    """The points of two geoms that stand still."""
    if not has_mesh(a, b):
        return manifold_between(hull_or_self(a), poses[0], hull_or_self(b), poses[1], Vec(0, 0, 0), margin, out)
    if a.kind != b.kind and not (is_cloud(a) or is_cloud(b)):
        return manifold_between(a, poses[0], b, poses[1], Vec(0, 0, 0), margin, out)
    approach = one_on_stack(Approach)
    approach.margin = margin
    approach.arm = 0.0
    approach.motion = Twist(Vec(0, 0, 0), Vec(0, 0, 0))
    approach.before = out[:0]
    approach.turn = 0
    return (a if a.kind == GeomKind.MESH else b).manifolds(a, poses[0], b, poses[1], approach, out)
