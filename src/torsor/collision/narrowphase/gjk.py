"""GJK: the distance between convex cores, from the point of a − b nearest the origin (Gilbert and others 1988)."""

import math
from typing import NamedTuple

from torsor.collision.geoms.geom import Gap, Geom
from torsor.collision.geoms.support import support
from torsor.compiler import Buffer, Pose, Vec, compiled
from torsor.spatial.compiled import norm

_MOST_STEPS, _MOST_STALLS = 128, 8
_ROUNDING = 1e-14


class Vertex(NamedTuple):
    w: Vec  # A point of a, less one of b.
    on_a: Vec


class Search(NamedTuple):
    """When a search ends: once the distance is known to `tolerance`, to be above `cutoff`, or under `stop_below`."""

    tolerance: float
    cutoff: float
    stop_below: float


class _Nearest(NamedTuple):
    """A simplex's point nearest the origin, and a bit for each vertex that it is made from."""

    vertex: Vertex
    used: int


@compiled
def farthest(a: Geom, b: Geom, X_AB: Pose, d: Vec) -> Vertex:
    on_a = support(a, d)
    return Vertex(on_a - X_AB @ support(b, -d @ X_AB.R), on_a)


@compiled
def gjk(a: Geom, b: Geom, X_AB: Pose, d: Vec, search: Search, simplex: Buffer[Vertex]) -> tuple[Gap, int]:
    """Runs GJK from the unit direction `d`.

    Gives the gap and, for an overlap, how many vertices of `simplex` hold the origin.
    """
    count = 0
    upper, lower = math.inf, -math.inf
    point = Vec(0, 0, 0)
    surest = d
    stalls = 0
    for _ in range(_MOST_STEPS):
        vertex = farthest(a, b, X_AB, d)
        gap = -(vertex.w @ d)
        if gap > search.cutoff:
            return Gap(gap, d, vertex.on_a), 0
        if upper - gap <= search.tolerance:
            return Gap(upper, d, point), 0
        if gap > lower:
            lower = gap
            surest = d
        simplex[count] = vertex
        nearest = _nearest(simplex, count + 1)
        length = norm(nearest.vertex.w)
        # Beside a much larger geom, a step that gains less than rounding can still lead to one that gains much.
        stalls += 0 if length < upper else 1
        if stalls > _MOST_STALLS or not length < upper + _ROUNDING * (a.reach + b.reach):
            break
        size = count + 1
        count = 0
        upper = length
        point = nearest.vertex.on_a
        for k in range(size):
            if nearest.used >> k & 1:
                simplex[count] = simplex[k]
                count += 1
        if upper < search.stop_below:
            return Gap(upper, d, point), 0
        if upper <= search.tolerance:
            return Gap(0.0, surest, point), count
        d = nearest.vertex.w * (-1 / length)
    return Gap(upper, surest, point), 0 if lower > 0 else count


@compiled
def _nearest(simplex: Buffer[Vertex], count: int) -> _Nearest:
    """The last vertex is new, and so is part of the answer."""
    if count == 1:
        return _Nearest(simplex[0], 1)
    if count == 2:
        return _on_edge(simplex, 1, 0)
    if count == 3:
        return _on_triangle(simplex, 2, 0, 1)
    apex = simplex[3].w
    volume = (simplex[0].w - apex) @ area_vector(simplex[0].w, simplex[1].w, simplex[2].w)
    best = _Nearest(Vertex(Vec(0, 0, 0), simplex[3].on_a), 15)
    least = math.inf
    for i in range(3):
        j = 0 if i == 2 else i + 1
        if apex @ area_vector(apex, simplex[i].w, simplex[j].w) * volume >= 0:  # The origin is outside this face.
            found = _on_triangle(simplex, 3, i, j)
            if found.vertex.w @ found.vertex.w < least:
                best = found
                least = found.vertex.w @ found.vertex.w
    return best


@compiled
def area_vector(p: Vec, q: Vec, r: Vec) -> Vec:
    """(q − p) × (r − p). A sliver's two long edges would cancel, so its short one is used."""
    u, v, w = q - p, r - p, r - q
    return u.cross(w if w @ w < v @ v else v) if u @ u < v @ v else (u if u @ u < w @ w else -w).cross(v)


@compiled
def _on_edge(simplex: Buffer[Vertex], i: int, j: int) -> _Nearest:
    p, q = simplex[i], simplex[j]
    edge = q.w - p.w
    along = -(p.w @ edge)
    square = edge @ edge
    if along <= 0:
        return _Nearest(p, 1 << i)
    if along >= square:
        return _Nearest(q, 1 << j)
    inverse = 1 / square  # Cross products keep the direction true however short the result is.
    w = edge.cross(p.w.cross(edge)) * inverse
    return _Nearest(Vertex(w, p.on_a + along * inverse * (q.on_a - p.on_a)), 1 << i | 1 << j)


@compiled
def _on_triangle(simplex: Buffer[Vertex], new: int, i: int, j: int) -> _Nearest:
    p, q, r = simplex[new], simplex[i], simplex[j]
    u, v = q.w - p.w, r.w - p.w
    normal = area_vector(p.w, q.w, r.w)
    square = normal @ normal
    across = normal.cross(p.w)
    s, t = -(across @ v), across @ u  # The weights of q and r, times `square`.
    if s > 0 and t > 0 and s + t < square:
        inverse = 1 / square
        on_a = p.on_a + (s * (q.on_a - p.on_a) + t * (r.on_a - p.on_a)) * inverse
        return _Nearest(Vertex(normal * (normal @ p.w * inverse), on_a), 1 << new | 1 << i | 1 << j)
    first, second = _on_edge(simplex, new, i), _on_edge(simplex, new, j)
    return first if first.vertex.w @ first.vertex.w <= second.vertex.w @ second.vertex.w else second
