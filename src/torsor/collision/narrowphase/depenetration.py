"""The contacts of a mesh that is deep in another shape, from the shortest shift that would part the two."""

import math

from torsor.collision.geoms.geom import Approach, Geom, ManifoldPoint
from torsor.collision.geoms.kinds import Interior
from torsor.collision.geoms.scales import resolution_of, width_of
from torsor.collision.narrowphase.contact_selection import MOST_CHOSEN
from torsor.collision.narrowphase.dispatch import gap_between
from torsor.collision.narrowphase.dual_traversal import ALL_AT_ONCE
from torsor.collision.narrowphase.feature_pairs import feature_manifolds
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import identity, norm, unit

_LONGEST_LIFT = 20.0  # Of their crossing, for two meshes that came together by their contacts.
# The search for the shortest shift that parts two shapes grows by this. A thread is free only within a few percent of
# one length, along its axis. Each so many times, it also tries the diagonals.
_GROWTH, _DIAGONALS_EVERY, _HALVINGS = 1.04, 10, 12


@compiled_loop
def overlap_manifold(
    a: Geom, b: Geom, X_AB: Pose, approach: Approach, crossing: float, depth: float, out: Buffer[ManifoldPoint]
) -> int:
    """The points of two meshes whose triangles cross by so much, and that may overlap by `depth`.

    Their features serve if they account for that crossing, and show no deeper one. If not, they are lifted apart. But
    two that came here by their contacts are never lifted far, which would take a nut off its bolt.
    """
    width = width_of(a, b)
    is_followed = len(approach.before) > 0
    for _ in range(2 if is_followed else 0 if are_sheets(a, b) else 1):
        count = feature_manifolds(a, b, X_AB, approach, min(4 * depth, width), out)
        deepest = 0.0
        for point in out[:count]:
            deepest = max(deepest, -point.distance)
        if deepest >= crossing / 2 and (is_followed or deepest <= min(2 * crossing, width / 2)):
            return count
        approach.turn = ALL_AT_ONCE
    lift = shortest_lift(a, b, X_AB, crossing, 2 * width + _LONGEST_LIFT * crossing if is_followed else math.inf)
    length = norm(lift)
    if is_followed and not length:
        return feature_manifolds(a, b, X_AB, approach, min(4 * depth, width), out)
    approach.before = out[:0]
    if length <= width:
        lifted = on_stack(ManifoldPoint, MOST_CHOSEN)
        approach.margin += length
        approach.before = lifted[: feature_manifolds(a, b, Pose(X_AB.R, X_AB.p + lift), approach, 0.0, lifted)]
        approach.margin -= length
        approach.turn = ALL_AT_ONCE
        count = feature_manifolds(a, b, X_AB, approach, 2 * length, out)
        if count:
            return count
    return pushed_out(b, X_AB, lift, out)


@compiled
def are_sheets(a: Geom, b: Geom) -> bool:
    return a.interior == Interior.SHEET and b.interior == Interior.SHEET


@compiled
def pushed_out(b: Geom, X_AB: Pose, lift: Vec, out: Buffer[ManifoldPoint]) -> int:
    """One point, at the centre of b, whose overlap is the lift."""
    out[0] = ManifoldPoint(X_AB @ b.center, unit(lift, Vec(0, 0, 1)), -norm(lift))
    return 1


@compiled_loop
def shortest_lift(a: Geom, b: Geom, X_AB: Pose, crossing: float, most: float) -> Vec:
    """About the shortest shift of b that parts it from a, of 26 directions in the axes of each. It may be zero."""
    length = max(resolution_of(a, b) / 10, crossing / 2)
    count = 0
    while length < min(most, 1e4 * (a.reach + b.reach)):
        for k in range(54):
            cell = Vec(k % 3 - 1, k // 3 % 3 - 1, 1 - k // 9 % 3)
            d = unit(cell if k < 27 else X_AB.R @ cell, Vec(0, 0, 0))
            is_tried = cell @ cell == 1 or (cell @ cell > 1 and count % _DIAGONALS_EVERY == 0)
            if is_tried and _is_free(a, b, X_AB, length * d):
                short = length / 2 if cell @ cell > 1 or not count else length / _GROWTH
                for _ in range(_HALVINGS):
                    middle = (short + length) / 2
                    short, length = (short, middle) if _is_free(a, b, X_AB, middle * d) else (middle, length)
                return length * d
        length *= _GROWTH
        count += 1
    return Vec(0, 0, 0)


@compiled
def _is_free(a: Geom, b: Geom, X_AB: Pose, lift: Vec) -> bool:
    clear = resolution_of(a, b) / 100
    return gap_between(a, identity(), b, Pose(X_AB.R, X_AB.p + lift), clear, clear).distance > clear
