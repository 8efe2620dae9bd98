"""Axis-aligned bounding boxes (AABB), and the slab test of a ray against one."""

from typing import NamedTuple

from torsor.compiler import Vec, compiled
from torsor.spatial.compiled import largest


class AABB(NamedTuple):
    low: Vec
    high: Vec


@compiled
def union(a: AABB, b: AABB) -> AABB:
    return AABB(a.low.min(b.low), a.high.max(b.high))


@compiled
def overlap(a: AABB, b: AABB) -> bool:
    return widest_gap(a, b) <= 0


@compiled
def widest_gap(a: AABB, b: AABB) -> float:
    """The largest of the gaps along the three axes."""
    return largest(a.low.max(b.low) - a.high.min(b.high))


@compiled
def squared_gap(a: AABB, b: AABB) -> float:
    gap = (a.low.max(b.low) - a.high.min(b.high)).max(Vec(0, 0, 0))
    return gap @ gap


@compiled
def inverse_direction(way: Vec) -> Vec:
    """One over each entry of a ray's direction. That of a zero is huge but finite, so that no product is NaN."""
    return Vec(1, 1, 1) / abs(way).max(Vec(1e-100, 1e-100, 1e-100)).copysign(way)


@compiled
def widened(box: AABB, p: Vec) -> AABB:
    """A box less the point p, and wider by their rounding."""
    slack = 1e-14 * (abs(p) + abs(box.low) + abs(box.high)) + 1e-90
    return AABB(box.low - slack - p, box.high + slack - p)


@compiled
def slab_distances(box: AABB, inverse: Vec) -> tuple[Vec, Vec]:
    """Where a ray from the origin enters and leaves the range that a box has on each axis."""
    to_low, to_high = box.low * inverse, box.high * inverse
    return to_low.min(to_high), to_low.max(to_high)
