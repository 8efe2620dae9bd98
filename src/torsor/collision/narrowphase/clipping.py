"""Clips the features that two geoms turn to each other, to find where they overlap as seen along the normal."""

import math
from typing import NamedTuple

from torsor.collision.geoms.geom import Geom, ManifoldPoint
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import scale_of
from torsor.collision.geoms.support import CLIPPED_CORNERS, MOST_CORNERS, Feature, feature
from torsor.compiler import Buffer, Pose, Vec, compiled, on_stack
from torsor.spatial.compiled import norm

_STEEPEST = 0.05  # The cosine below which a face is edge on, and heights above it mean nothing.
_SQUARE = 1 - 1e-12  # The cosine from which the normal is a face's own.
_PARALLEL = 0.1  # The sine below which two segments lie along each other.

# Of the scale: how far outside a window still counts. An ellipsoid's one point is known less surely, and must not be
# missed in the crack between two triangles.
_SLACK, _CURVED_SLACK = 1e-9, 1e-3


class _Side(NamedTuple):
    """The plane that heights are measured from, along `up`."""

    origin: Vec
    slope: Vec  # Its normal over that normal's cosine with `up`.
    up: Vec  # The manifold's normal, or its opposite.
    radii: float
    other_radius: float


@compiled
def clipped(a: Geom, b: Geom, X_AB: Pose, n: Vec, out: Buffer[ManifoldPoint]) -> int:
    """Puts the overlap's corners in `out`, in a's frame, each with its own distance along n. Returns how many.

    A round side that lies along an edge gives the two ends of their line. Otherwise the face that is nearer to square
    with n is the window through which the other feature is seen.
    """
    corners, normal, disc = feature(b, -n @ X_AB.R, on_stack(Vec, MOST_CORNERS))
    for k in range(len(corners)):
        corners[k] = X_AB @ corners[k]
    of_b = Feature(corners, X_AB.R @ normal, disc)
    radii = a.radius + b.radius
    if a.kind == GeomKind.PLANE:
        for k in range(len(corners)):
            out[k] = _touch(_Side(Vec(0, 0, 0), n, n, radii, b.radius), corners[k], n)
        return len(corners)
    of_a = feature(a, n, on_stack(Vec, MOST_CORNERS))
    square_a = of_a.normal @ n if len(of_a.corners) > 2 else 0.0
    square_b = -(of_b.normal @ n) if len(of_b.corners) > 2 else 0.0
    is_on_an_edge = max(square_a, square_b) < _SQUARE and of_a.disc == of_b.disc == 0
    if is_on_an_edge and min(len(of_a.corners), len(of_b.corners)) == 2:
        rounding = a.half.x if len(of_a.corners) == 2 else 0.0, b.half.x if len(of_b.corners) == 2 else 0.0
        edge_a = _top_edge(of_a.corners, n)
        edge_b = _top_edge(of_b.corners, -n)
        if _side_by_side(edge_a, edge_b, _Side(edge_a[0], n, n, radii, b.radius), rounding, out):
            return 2
    if max(square_a, square_b) < _STEEPEST:
        return 0

    on_a = _Side(of_a.corners[0], of_a.normal / square_a, n, radii, b.radius)
    on_b = _Side(of_b.corners[0], of_b.normal / square_b, -n, radii, a.radius)
    side, window, seen = (on_a, of_a, of_b) if square_a >= square_b else (on_b, of_b, of_a)
    slack = _CURVED_SLACK if len(seen.corners) == 1 and b.radius == 0 else _SLACK
    count = _through_window(window.corners, seen.corners, side, slack * scale_of(a, b), n, out)
    if of_a.disc > 0 and square_a >= _STEEPEST:
        count += _chords(of_a, of_b.corners, on_a, n, out[count:])
    if of_b.disc > 0 and square_b >= _STEEPEST:
        count += _chords(of_b, of_a.corners, on_b, n, out[count:])
    return count


@compiled
def _touch(side: _Side, corner: Vec, n: Vec) -> ManifoldPoint:
    distance = (corner - side.origin) @ side.slope - side.radii
    return ManifoldPoint(corner - (side.other_radius + distance / 2) * side.up, n, distance)


@compiled
def _through_window(
    window: Buffer[Vec], seen: Buffer[Vec], side: _Side, slack: float, n: Vec, out: Buffer[ManifoldPoint]
) -> int:
    """Cuts away what is outside each of the window's edges in turn (Sutherland and Hodgman 1974)."""
    kept, spare = on_stack(Vec, CLIPPED_CORNERS), on_stack(Vec, CLIPPED_CORNERS)
    start = window[len(window) - 1]
    for edge in range(len(window)):
        inward = side.up.cross(window[edge] - start)
        least = -slack * norm(inward)
        count = 0
        last = seen[len(seen) - 1]
        before = (last - start) @ inward
        for k in range(len(seen)):
            inside = (seen[k] - start) @ inward
            if (inside >= least) != (before >= least) and max(inside, before) > -least and count < len(kept) - 1:
                kept[count] = last + before / (before - inside) * (seen[k] - last)
                count += 1
            if inside >= least and count < len(kept):
                kept[count] = seen[k]
                count += 1
            last = seen[k]
            before = inside
        if not count:
            return 0
        seen = kept[:count]
        kept, spare = spare, kept
        start = window[edge]
    for k in range(len(seen)):
        out[k] = _touch(side, seen[k], n)
    return len(seen)


@compiled
def _chords(disc: Feature, seen: Buffer[Vec], side: _Side, n: Vec, out: Buffer[ManifoldPoint]) -> int:
    """The ends of those parts of edges that are over a disc. They reach where the disc's few corners do not."""
    center = (disc.corners[0] + disc.corners[len(disc.corners) >> 1]) / 2
    count = 0
    for k in range(len(seen) if len(seen) > 2 else len(seen) - 1):
        start = seen[k]
        edge = seen[k + 1 if k + 1 < len(seen) else 0] - seen[k]
        p = start - center - ((start - center) @ side.slope) * side.up
        d = edge - (edge @ side.slope) * side.up
        middle = -(p @ d) / (d @ d)
        half = math.sqrt((disc.disc**2 - (p + middle * d) @ (p + middle * d)) / (d @ d))  # NaN if the line misses.
        if middle - half <= 1 and middle + half >= 0:
            out[count] = _touch(side, start + max(middle - half, 0.0) * edge, n)
            out[count + 1] = _touch(side, start + min(middle + half, 1.0) * edge, n)
            count += 2
    return count


@compiled
def _top_edge(corners: Buffer[Vec], up: Vec) -> tuple[Vec, Vec]:
    start, end = corners[len(corners) - 1], corners[0]
    for k in range(1, len(corners)):
        if (corners[k - 1] + corners[k]) @ up > (start + end) @ up:
            start, end = corners[k - 1], corners[k]
    return start, end


@compiled
def _side_by_side(
    of_a: tuple[Vec, Vec], of_b: tuple[Vec, Vec], side: _Side, rounding: tuple[float, float], out: Buffer[ManifoldPoint]
) -> int:
    """The ends of the stretch that two nearly parallel edges share. `rounding` has the radius of each."""
    n = side.up
    edge_a, edge_b = of_a[1] - of_a[0], of_b[1] - of_b[0]
    along = edge_a - (edge_a @ n) * n
    if norm(edge_a.cross(edge_b)) > _PARALLEL * norm(edge_a) * norm(edge_b) or 2 * norm(along) < norm(edge_a):
        return 0
    first, last = (of_b[0] - of_a[0]) @ along / (along @ along), (of_b[1] - of_a[0]) @ along / (along @ along)
    low, high = max(min(first, last), 0.0), min(max(first, last), 1.0)
    if low >= high:
        return 0
    for k in range(2):
        t = high if k else low
        on_a = of_a[0] + t * edge_a
        on_b = of_b[0] + (t - first) / (last - first) * edge_b
        aside = on_b - on_a - ((on_b - on_a) @ n) * n
        across = aside / (rounding[0] + rounding[1])  # Out of line, a round side falls away by a parabola.
        distance = (on_b - on_a) @ n - side.radii + (aside @ across) / 2
        rise = side.radii - side.other_radius - rounding[0] * (across @ across) / 2 + distance / 2
        out[k] = ManifoldPoint(on_a + rounding[0] * across + rise * n, n, distance)
    return 2
