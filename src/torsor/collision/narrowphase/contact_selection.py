"""Chooses a few of a concave pair's many points, so that they hold the two shapes as all of them would.

Points that share a normal keep their corners. Of the rest, each stands for a wrench w and a gap φ. A small motion that
the chosen points allow breaks another once it is about φ/|w − w′| long, w′ being the nearest chosen wrench. So the
point with the least of that is chosen next. That takes the ends of each patch, and each flank of a thread, first.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.geom import ManifoldPoint, Twist
from torsor.collision.geoms.support import LEVEL
from torsor.collision.narrowphase.manifold_reduction import reduce_manifold
from torsor.compiler import Buffer, Mat, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import axis, norm

MOST_CHOSEN = 32  # Six hold a body still, and the others are for where it goes next.
MOST_CANDIDATES = 256
MOST_NEXT = 4
_SAME = 1e-3  # Of the scale: points of one normal that are nearer than this do the same work.
ONE_MANIFOLD = 0.9999  # Points whose normals have this cosine or more are reduced together.
_LEAST_SPREAD = 0.01  # Of unit wrenches. A direction in which they differ by less counts for less.
_SAME_GAP = 2e-5  # Of the scale. Gaps that differ by less are alike, since a resting point may be half this deep.
_FLAT = 1e-6  # Of the scale. A point that is further under the plane of its manifold's corners is a bump, and stays.


class _Wrench(NamedTuple):
    force: Vec
    torque: Vec


@compiled
def least_gap(point: ManifoldPoint, motion: Twist) -> float:
    """The gap that the motion would leave, or the present one if that is less."""
    return point.distance + min((motion.shift + motion.turn.cross(point.point)) @ point.normal, 0.0)


@compiled_loop
def select_points(points: Buffer[ManifoldPoint], motion: Twist, scale: float, axes: Mat, is_convex: bool) -> int:
    """Moves the chosen points to the front, with those of one normal together, and returns how many they are.

    If one of the two shapes is convex, each normal keeps no more than its four corners.
    """
    count = _reduce_manifolds(points, motion, scale, axes, is_convex) if len(points) > 1 else len(points)
    if count <= MOST_CHOSEN:
        return count
    while count > MOST_CANDIDATES:
        first = count - MOST_CANDIDATES
        count = first + _spread(points[first:count], motion, scale)
    return _reduce_manifolds(points[: _spread(points[:count], motion, scale)], motion, scale, axes, is_convex)


@compiled_loop
def _reduce_manifolds(points: Buffer[ManifoldPoint], motion: Twist, scale: float, axes: Mat, is_convex: bool) -> int:
    """Reduces the first few manifolds. With more, the surface is curved, and the rest are left as they are."""
    kept = first = 0
    for _ in range(MOST_CHOSEN):
        if first == len(points):
            break
        stop = first + 1
        for k in range(stop, len(points)):
            if points[k].normal @ points[first].normal >= ONE_MANIFOLD:
                points[stop], points[k] = points[k], points[stop]
                stop += 1
        manifold = points[first:stop]
        corners = reduce_manifold(manifold, scale, axes)
        if corners < len(manifold) and not is_convex:
            corners = _with_next(manifold, _with_bumps(manifold, corners, scale), motion, scale)
        for point in manifold[:corners]:
            points[kept] = point
            kept += 1
        first = stop
    for point in points[first:]:
        points[kept] = point
        kept += 1
    return kept


@compiled
def _with_bumps(points: Buffer[ManifoldPoint], corners: int, scale: float) -> int:
    """Keeps also the points whose gaps are less than those of the corners would have them be."""
    origin = points[0]
    u, v = points[min(1, corners - 1)].point - origin.point, points[min(2, corners - 1)].point - origin.point
    du, dv = (
        points[min(1, corners - 1)].distance - origin.distance,
        points[min(2, corners - 1)].distance - origin.distance,
    )
    normal = u.cross(v)
    if corners > 2 and normal @ normal > 0:
        slope = (du * v.cross(normal) + dv * normal.cross(u)) / (normal @ normal)
    else:
        slope = du * u / max(u @ u, 1e-300)
    count = corners
    for k in range(corners, len(points)):
        point = points[k]
        is_bump = point.distance < origin.distance + slope @ (point.point - origin.point) - _FLAT * scale
        if is_bump and _is_new(points[:count], point, scale):
            points[count], points[k] = point, points[count]
            count += 1
    return count


@compiled
def _with_next(points: Buffer[ManifoldPoint], count: int, motion: Twist, scale: float) -> int:
    """Keeps also the lowest few points of a manifold that is tilted or tilting: a rim rolls on to those next."""
    highest = -math.inf
    for point in points[:count]:
        highest = max(highest, least_gap(point, motion))
    for _ in range(MOST_NEXT):
        best = -1
        least = highest - LEVEL * scale
        for k in range(count, len(points)):
            if least_gap(points[k], motion) < least and _is_new(points[:count], points[k], scale):
                best = k
                least = least_gap(points[k], motion)
        if best < 0:
            break
        points[count], points[best] = points[best], points[count]
        count += 1
    return count


@compiled
def _is_new(kept: Buffer[ManifoldPoint], point: ManifoldPoint, scale: float) -> bool:
    is_new = True
    for other in kept:
        is_new &= (other.point - point.point) @ (other.point - point.point) > (_SAME * scale) ** 2
    return is_new


@compiled_loop
def _spread(points: Buffer[ManifoldPoint], motion: Twist, scale: float) -> int:
    """Chooses among up to MOST_CANDIDATES points, starting from the deepest."""
    wrenches = on_stack(_Wrench, MOST_CANDIDATES)[: len(points)]
    urgency = on_stack(float, MOST_CANDIDATES)
    nearest = on_stack(float, MOST_CANDIDATES)
    low = high = points[0].point
    best = 0
    for k in range(len(points)):
        low, high = low.min(points[k].point), high.max(points[k].point)
        best = k if points[k].distance < points[best].distance else best
    deepest = points[best].distance
    radius = norm(high - low) / 2 + _SAME_GAP * scale
    for k in range(len(points)):
        wrenches[k] = _Wrench(points[k].normal, (points[k].point - (low + high) / 2).cross(points[k].normal) / radius)
        gap = max(least_gap(points[k], motion), min(points[k].distance, 0.0)) - min(deepest, 0.0)
        urgency[k] = 1 / (gap + _SAME_GAP * scale) ** 2
        nearest[k] = math.inf
    _whiten(wrenches)
    for kept in range(min(MOST_CHOSEN, len(points))):
        point, chosen = points[best], wrenches[best]
        points[best], wrenches[best] = points[kept], wrenches[kept]
        urgency[best], nearest[best] = urgency[kept], nearest[kept]
        points[kept] = point
        most = 0.0
        for k in range(kept + 1, len(points)):
            apart = _less(wrenches[k], 1.0, chosen)
            nearest[k] = min(nearest[k], _dot(apart, apart))
            if nearest[k] * urgency[k] > most:
                best = k
                most = nearest[k] * urgency[k]
        if not most:
            return kept + 1
    return min(MOST_CHOSEN, len(points))


@compiled
def _whiten(wrenches: Buffer[_Wrench]) -> None:
    """Gives the wrenches a like spread in each direction that they span, by Gram-Schmidt with pivots.

    The torques by which a cup's facets keep it from turning in another are small, but are needed both ways.
    """
    rests = on_stack(_Wrench, MOST_CANDIDATES)
    first = wrenches[0]
    for k in range(len(wrenches)):
        rests[k] = _less(wrenches[k], 1.0, first)
        wrenches[k] = _Wrench(Vec(0, 0, 0), Vec(0, 0, 0))
    for direction in range(6):
        pivot = rests[0]
        most = 0.0
        for rest in rests[: len(wrenches)]:
            if _dot(rest, rest) > most:
                pivot = rest
                most = _dot(rest, rest)
        if most < 1e-20:
            break
        scale = math.sqrt(most) / (math.sqrt(most) + _LEAST_SPREAD)
        for k in range(len(wrenches)):
            share = _dot(rests[k], pivot) / most
            rests[k] = _less(rests[k], share, pivot)
            part = scale * share * axis(direction % 3)
            force, torque = wrenches[k]
            wrenches[k] = _Wrench(force + part, torque) if direction < 3 else _Wrench(force, torque + part)


@compiled
def _dot(a: _Wrench, b: _Wrench) -> float:
    return (a.force * b.force + a.torque * b.torque) @ Vec(1, 1, 1)


@compiled
def _less(a: _Wrench, share: float, b: _Wrench) -> _Wrench:
    return _Wrench(a.force - share * b.force, a.torque - share * b.torque)
