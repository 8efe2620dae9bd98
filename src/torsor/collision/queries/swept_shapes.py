"""Whether two shapes stay apart throughout a short span of time, from how they move at its middle.

A point that is at x with the velocity v, and whose acceleration is never over A, is within A·h²/2 of x + t·v for all
|t| ≤ h. So a plane that parts two convex shapes at t = ±h of that linear motion, by A·h²/2 more than they need, parts
them throughout. The bound is of the second order: sliding past an obstacle costs no more than standing beside it.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.geoms.aabb import squared_gap
from torsor.collision.geoms.bvh import LEAF, items_of
from torsor.collision.geoms.geom import Geom, aabb_of, hull_or_self, is_cloud, own_aabb
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scratch_geoms import ball_of, load_triangle, point_geom
from torsor.collision.geoms.support import support
from torsor.collision.narrowphase.convex_distance import convex_gap
from torsor.collision.narrowphase.dispatch import tolerance_of
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.pair_table import pair_of
from torsor.collision.queries.node_hulls import MOST_HULLS, NodeHulls
from torsor.compiler import Buffer, Pose, Struct, Vec, compiled, compiled_loop, on_stack, one_on_stack
from torsor.spatial.compiled import inverted, norm, relative, unit

_MOST_WAITING = 96  # More than the depths of two BVHs, and a leaf of each.
_CONVEX_WORK = 8  # About what a search costs, in tests of two spheres.
_BOX_SIZES = 4.0  # A node of a surface that is so many times larger than a shape is not worth a search.


class Verdict(IntEnum):
    CLEAR = 0
    UNDECIDED = 1  # A shorter span would tell.
    BLOCKED = 2


class Motion(NamedTuple):
    """A frame's pose in another and its twist, in that other: the point at x has the velocity `velocity + spin × x`."""

    X: Pose
    spin: Vec
    velocity: Vec


class Piece(NamedTuple):
    """A node of a geom's BVH, or one triangle or point of it, or with NONE for both, the whole of a convex geom."""

    node: int
    place: int  # The node's, in its hulls.
    item: int


class PiecePair(NamedTuple):
    a: Piece
    b: Piece


class SweptQuery(Struct):
    """What is asked of a pair. `floor` is proved for the whole span, and less than `least` at its middle blocks it."""

    h: float  # Half the span.
    floor: float  # With A·h²/2.
    least: float
    tolerance: float  # Well under the difference between those two, as h goes to zero.
    is_anchored: bool  # Whether the first shape is at rest in the frame that A is for.
    normal: Vec  # The last that was found from the first shape to the second, which is tried first.
    work: int


@compiled
def seen_from(X_WA: Pose, motion: Motion) -> Motion:
    velocity = motion.velocity + motion.spin.cross(X_WA.p)
    return Motion(relative(X_WA, motion.X), motion.spin @ X_WA.R, velocity @ X_WA.R)


@compiled_loop
def shapes_verdict(a: Geom, of_a: NodeHulls, b: Geom, of_b: NodeHulls, motion: Motion, sweep: SweptQuery) -> Verdict:
    """The verdict on any two geoms. `motion` is that of b in a.

    A mesh, a height field or a point cloud is cut up by its BVH, as far as convex bounds on its pieces come too near.
    Whether one is inside the other is not asked: a motion that starts outside cannot get there but across the surface.
    """
    if a.kind == GeomKind.PLANE or GeomKind.MESH not in (a.kind, b.kind):
        return _convex_verdict(a, hull_or_self(b), motion, sweep)
    scratch_a, scratch_b = one_on_stack(Geom), one_on_stack(Geom)
    corners = on_stack(Vec, 6)
    waiting = on_stack(PiecePair, _MOST_WAITING)
    waiting[0] = PiecePair(_whole(a), _whole(b))
    count = 1
    verdict = Verdict.CLEAR
    while count:
        count -= 1
        i, j = waiting[count]
        A, origin_a = _bound(a, of_a, i, scratch_a, corners[:3])
        B, origin_b = _bound(b, of_b, j, scratch_b, corners[3:])
        X, spin, velocity = motion
        seen = Motion(Pose(X.R, X @ origin_b - origin_a), spin, velocity + spin.cross(origin_a))
        travel = travel_of(B, seen, sweep.h)
        sweep.work += 1
        if squared_gap(own_aabb(A, 0.0), aabb_of(B, seen.X, 0.0)) > max(sweep.floor + travel, 0.0) ** 2:
            continue
        size_a, size_b = A.reach if i.node != NONE else -1.0, B.reach if j.node != NONE else -1.0
        box_a, box_b = size_a if A.kind == GeomKind.BOX else -1.0, size_b if B.kind == GeomKind.BOX else -1.0
        found = Verdict.BLOCKED
        if i.node == j.node == NONE:
            found = _convex_verdict(A, B, seen, sweep)
            if found == Verdict.BLOCKED:
                return found
        elif box_a <= _BOX_SIZES * (B.reach + abs(sweep.floor)):
            least = sweep.least
            sweep.least = max(least, 2 * sweep.tolerance)  # The depth of an overlap of bounds is of no use.
            found = _convex_verdict(A, B, seen, sweep)
            sweep.least = least
        if found == Verdict.CLEAR:
            continue
        if found == Verdict.UNDECIDED:
            if max(box_a, box_b) <= max(travel + sweep.floor - sweep.least, 0.0):  # Smaller pieces would be no tighter.
                verdict = found
                sweep.h = 0.0  # All that the rest can add is a block.
                sweep.floor = sweep.least
                continue
            size_a, size_b = box_a, box_b
        is_first = size_a >= size_b
        tree = a.bvh if is_first else b.bvh
        k, place, _ = i if is_first else j
        is_leaf = tree.nodes[k].count <= LEAF
        for part in range(tree.nodes[k].count if is_leaf else 2):
            child = tree.nodes[k + 1].skip if part and not is_leaf else k + 1
            piece = Piece(child, min(2 * place + part, MOST_HULLS), NONE)
            if is_leaf:
                piece = Piece(NONE, 0, items_of(tree, k)[part])
            waiting[count] = PiecePair(piece, j) if is_first else PiecePair(i, piece)
            count += 1
    return verdict


@compiled
def _whole(geom: Geom) -> Piece:
    return Piece(0 if geom.kind == GeomKind.MESH else NONE, 1, NONE)


@compiled_loop
def _bound(geom: Geom, hulls: NodeHulls, piece: Piece, scratch: Geom, corners: Buffer[Vec]) -> tuple[Geom, Vec]:
    """A convex geom that holds a piece, and the place of its origin."""
    origin = Vec(0, 0, 0)
    if piece.item != NONE:
        if is_cloud(geom):
            return ball_of(geom, scratch), geom.vertices[piece.item]
        low, high = load_triangle(geom, piece.item, scratch, corners)
        scratch.center = (low + high) / 2
        return scratch, origin
    if piece.node == NONE or (piece.node == 0 and geom.has_hull):
        return hull_or_self(geom), origin
    if piece.place < len(hulls.hulls) and hulls.hulls[piece.place].stop:
        first, stop, center, half = hulls.hulls[piece.place]
        load_triangle(geom, 0, scratch, corners)
        scratch.kind = GeomKind.HULL
        scratch.vertices = hulls.vertices[first:stop]
        scratch.center, scratch.half, scratch.reach = center, half, norm(half)
        return scratch, origin
    low, high = geom.bvh.nodes[piece.node].bounds
    point_geom(scratch, norm(high - low) / 2)
    scratch.kind = GeomKind.BOX
    scratch.size = scratch.half = (high - low) / 2
    return scratch, (low + high) / 2


@compiled_loop
def _convex_verdict(a: Geom, b: Geom, motion: Motion, sweep: SweptQuery) -> Verdict:
    guess = Vec(0, 0, 1) if a.kind == GeomKind.PLANE else sweep.normal
    if _is_parted(a, b, motion, guess, sweep):
        return Verdict.CLEAR
    sweep.work += _CONVEX_WORK
    X_AB = motion.X
    tolerance = min(sweep.tolerance, sweep.least / 2) if sweep.least > 0 else sweep.tolerance / 100
    cutoff = max(sweep.floor + travel_of(b, motion, sweep.h), sweep.least)
    stop_below = sweep.least if sweep.least > 0 else -math.inf
    search = Search(max(tolerance, tolerance_of(a, b, X_AB)), cutoff, stop_below)
    if pair_of(a, b).is_swapped:
        gap = convex_gap(b, a, inverted(X_AB), -guess @ X_AB.R, search)
        normal = -(X_AB.R @ gap.normal)
    else:
        gap = convex_gap(a, b, X_AB, guess, search)
        normal = gap.normal
    if gap.distance < sweep.least:
        return Verdict.BLOCKED
    sweep.normal = unit(normal, guess)
    is_clear = gap.distance >= cutoff or _is_parted(a, b, motion, sweep.normal, sweep)
    return Verdict.CLEAR if is_clear else Verdict.UNDECIDED


@compiled
def _is_parted(a: Geom, b: Geom, motion: Motion, n: Vec, sweep: SweptQuery) -> bool:
    """n·(x + t·(v + ω × x)) = (n + t·n × ω)·x + t·n·v. Its least over b is concave in t, and so least at an end."""
    X, spin, velocity = motion
    wanted = sweep.floor + b.radius + (0.0 if a.kind == GeomKind.PLANE else n @ support(a, n) + a.radius)
    h = sweep.h
    if not sweep.is_anchored:  # Then the plane turns with a, and only the points' speeds bound what they gain.
        wanted += travel_of(b, motion, h)
        h = 0.0
    for side in range(2 if h > 0 else 1):
        t = h if side else -h
        m = n + t * n.cross(spin)
        if m @ (X @ support(b, -m @ X.R)) + t * (n @ velocity) < wanted:
            return False
    return True


@compiled
def travel_of(b: Geom, motion: Motion, h: float) -> float:
    """The farthest that the linear motion takes a point of b's core in the time h."""
    velocity = motion.velocity + motion.spin.cross(motion.X @ b.center)
    return h * (norm(velocity) + norm(motion.spin) * norm(b.half - b.radius))
