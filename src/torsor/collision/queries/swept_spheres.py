"""Whether a link stays clear of an obstacle or of another link for a short span of time, by its bounding spheres.

The bound is that of `swept_shapes`, which takes over where a sphere is not the shape itself and cannot decide.
"""

import math
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE, Colliders, pair_key, place_in
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.narrowphase.dispatch import gap_between
from torsor.collision.queries.node_hulls import NodeHulls
from torsor.collision.queries.sphere_trees import SphereNode
from torsor.collision.queries.swept_margins import Allowance, Concession, allowance_after, displacement
from torsor.collision.queries.swept_shapes import Motion, SweptQuery, Verdict, seen_from, shapes_verdict, travel_of
from torsor.compiler import Buffer, Pose, Struct, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import identity, norm, unit

_MOST_WAITING = 256  # More than the depths of two trees.
_ROUGH = 1e-300


class NearPair(NamedTuple):
    a: int
    b: int
    distance: float
    X_AB: Pose
    usual: Allowance


class Span(NamedTuple):
    """The times within h of now."""

    h: float
    bend: float  # A·h²/2, for both of a pair.
    is_anchored: bool
    usual: Allowance


class Proximity(Struct):
    colliders: Colliders
    nodes: Buffer[SphereNode]
    hulls: Buffer[NodeHulls]  # None for what stands still, and then those of each mover.
    keys: Buffer[int]  # The pair of each concession, in rising order. A pair keeps the least that any of its own asks.
    concessions: Buffer[Concession]
    kept: float  # The slacks that are proved to be kept everywhere, and those at which a check gives up.
    refused: float
    a: int  # The last pair that was too near.
    b: int
    sweep: SweptQuery

    is_listing: bool  # Whether pairs that are too near go in `near`, with their exact distances, and block nothing.
    near: Buffer[NearPair]
    near_count: int  # It may be more than fit.


@compiled
def obstacle_verdict(proximity: Proximity, a: int, root: int, in_world: Motion, span: Span) -> Verdict:
    """The verdict on a collider that stands still, and a link's tree."""
    obstacle = proximity.colliders.all[a]
    geom = obstacle.geom
    motion = seen_from(obstacle.X_FC, in_world)
    is_round = geom.kind == GeomKind.CYLINDER
    is_plane = geom.kind == GeomKind.PLANE
    is_exact = is_round or is_plane or TRAITS[geom.kind].core_is_box
    half = geom.half - geom.radius
    h = span.h
    least = span.usual.need + proximity.refused * span.usual.slack
    floor = span.usual.need + proximity.kept * span.usual.slack + span.bend
    waiting = on_stack(int, _MOST_WAITING)
    count = 0
    k = root
    verdict = Verdict.CLEAR
    while True:
        node = proximity.nodes[k]
        x = motion.X @ node.center
        away = Vec(0, 0, max(x.z, 0.0)) if is_plane else _from_core(x - geom.center, half, is_round)
        distance = norm(away)
        gap = distance - node.radius - geom.radius if distance > 0 else -math.inf
        reach = h * abs(away @ (motion.velocity + motion.spin.cross(x))) / (distance + _ROUGH)
        if gap - reach < floor:
            is_leaf = node.second == NONE
            if gap >= least and (floor + reach - least > node.radius or (node.is_exact and is_exact)):
                found = Verdict.UNDECIDED
            elif is_leaf:
                found = _pair_verdict(proximity, a, node.mover, motion, away, Span(h, span.bend, True, span.usual))
            else:
                waiting[count] = node.second
                count += 1
                k += 1
                continue
            if found == Verdict.BLOCKED:
                return found
            if found == Verdict.UNDECIDED:  # All that the rest can add is a block.
                verdict = found
                h = 0.0
                floor = least
        if not count:
            return verdict
        count -= 1
        k = waiting[count]


@compiled
def links_verdict(proximity: Proximity, root_a: int, root_b: int, motion: Motion, span: Span) -> Verdict:
    """The verdict on two links' trees. `motion` is that of the second's body in the first's."""
    h = span.h
    least = span.usual.need + proximity.refused * span.usual.slack
    floor = span.usual.need + proximity.kept * span.usual.slack + span.bend
    waiting = on_stack(int, 2 * _MOST_WAITING)
    count = 0
    i, j = root_a, root_b
    verdict = Verdict.CLEAR
    while True:
        a, b = proximity.nodes[i], proximity.nodes[j]
        x = motion.X @ b.center
        away = x - a.center
        distance = norm(away)
        gap = distance - a.radius - b.radius
        reach = h * abs(away @ (motion.velocity + motion.spin.cross(x))) / (distance + _ROUGH)
        if gap - reach < floor:
            if gap >= least and (floor + reach - least > max(a.radius, b.radius) or (a.is_exact and b.is_exact)):
                found = Verdict.UNDECIDED
            elif a.second != NONE and (b.second == NONE or a.radius > b.radius):
                waiting[count], waiting[count + 1] = a.second, j
                count += 2
                i += 1
                continue
            elif b.second != NONE:
                waiting[count], waiting[count + 1] = i, b.second
                count += 2
                j += 1
                continue
            else:
                first = proximity.colliders.first_mover + a.mover
                X_FC = proximity.colliders.all[first].X_FC
                own = Span(h, span.bend, span.is_anchored, span.usual)
                found = _pair_verdict(proximity, first, b.mover, seen_from(X_FC, motion), away @ X_FC.R, own)
            if found == Verdict.BLOCKED:
                return found
            if found == Verdict.UNDECIDED:
                verdict = found
                h = 0.0
                floor = least
        if not count:
            return verdict
        count -= 2
        i, j = waiting[count], waiting[count + 1]


@compiled
def _from_core(x: Vec, half: Vec, is_round: bool) -> Vec:
    """The way to a point from the nearest of a box, or of a cylinder along z."""
    if is_round:
        share = max(1 - half.x / math.sqrt(x.x * x.x + x.y * x.y + _ROUGH), 0.0)
        return Vec(share * x.x, share * x.y, x.z - max(min(x.z, half.z), -half.z))
    return x - x.min(half).max(-half)


@compiled_loop
def _pair_verdict(proximity: Proximity, a: int, mover: int, of_body: Motion, guess: Vec, span: Span) -> Verdict:
    """The verdict on two colliders, by their exact shapes. The motion is in the frame of the first."""
    colliders = proximity.colliders
    b = colliders.first_mover + mover
    A, B = colliders.all[a].geom, colliders.all[b].geom
    motion = Motion(of_body.X @ colliders.all[b].X_FC, of_body.spin, of_body.velocity)
    if proximity.is_listing:
        _list(proximity, a, b, motion.X, span.usual)
        return Verdict.CLEAR
    need, slack = span.usual
    least, floor = need + proximity.refused * slack, need + proximity.kept * slack
    key = pair_key(a, b)
    k = place_in(proximity.keys, key)
    while k != NONE and k < len(proximity.keys) and proximity.keys[k] == key:
        concession = proximity.concessions[k]
        moved = displacement(concession, B, motion.X)
        now = allowance_after(concession, moved)
        most = allowance_after(concession, moved + travel_of(B, motion, span.h) + span.bend)
        least = min(least, now.need + proximity.refused * now.slack)
        floor = min(floor, most.need + proximity.kept * most.slack)
        slack = min(slack, now.slack)
        k += 1
    sweep = proximity.sweep
    sweep.h = span.h
    sweep.least = least
    sweep.floor = floor + span.bend if span.h > 0 else least
    sweep.tolerance = (proximity.refused - proximity.kept) * slack / 4
    sweep.is_anchored = span.is_anchored
    sweep.normal = unit(guess, unit(motion.X @ B.center - A.center, Vec(0, 0, 1)))
    of_a = proximity.hulls[max(a - colliders.first_mover + 1, 0)]
    verdict = shapes_verdict(A, of_a, B, proximity.hulls[mover + 1], motion, sweep)
    if verdict != Verdict.CLEAR:
        proximity.a, proximity.b = a, b
    return verdict


@compiled
def _list(proximity: Proximity, a: int, b: int, X_AB: Pose, usual: Allowance) -> None:
    A, B = proximity.colliders.all[a].geom, proximity.colliders.all[b].geom
    least = usual.need + proximity.refused * usual.slack
    distance = gap_between(A, identity(), B, X_AB, least, -math.inf).distance
    if distance < least:
        if proximity.near_count < len(proximity.near):
            proximity.near[proximity.near_count] = NearPair(a, b, distance, X_AB, usual)
        proximity.near_count += 1
