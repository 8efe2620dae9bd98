"""Axis-aligned bounding boxes (AABB)."""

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
