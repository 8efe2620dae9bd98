"""The gap, the contact manifold and the time of impact of any two geoms in the world, by the table of shape pairs."""

import math

from torsor.collision.geoms.geom import Gap, Geom, Impact, ManifoldPoint, Sweep, hull_or_self, is_cloud
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import scale_of
from torsor.collision.narrowphase.analytic import ball_manifold
from torsor.collision.narrowphase.contact_manifold import convex_manifold
from torsor.collision.narrowphase.convex_distance import convex_gap
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.manifold_reduction import reduce_manifold
from torsor.collision.narrowphase.mesh_distance import mesh_gap
from torsor.collision.narrowphase.pair_table import GapMethod, pair_of
from torsor.collision.narrowphase.time_of_impact import convex_impact
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop
from torsor.spatial.compiled import norm, relative, transposed

_PRECISION = 1e-9  # Of a distance, as a fraction of the scale.


@compiled
def is_swapped(a: Geom, b: Geom) -> bool:
    """Whether b comes first. Of two meshes, that is a cloud, or else the ground, or else the larger."""
    if a.kind != GeomKind.MESH or b.kind != GeomKind.MESH:
        return pair_of(a, b).is_swapped
    if is_cloud(a) != is_cloud(b):
        return is_cloud(b)
    return a.has_hull if a.has_hull != b.has_hull else a.reach < b.reach


@compiled
def tolerance_of(a: Geom, b: Geom, X_AB: Pose) -> float:
    return _PRECISION * scale_of(a, b) + 1e-15 * norm(X_AB.p)


@compiled
def gap_between(a: Geom, X_WA: Pose, b: Geom, X_WB: Pose, cutoff: float, stop_below: float) -> Gap:
    """The gap of two geoms. Above `cutoff` or under `stop_below`, its distance is a bound and the rest is void."""
    return rough_gap_between(a, X_WA, b, X_WB, cutoff, stop_below, math.inf)


@compiled_loop
def rough_gap_between(
    a: Geom, X_WA: Pose, b: Geom, X_WB: Pose, cutoff: float, stop_below: float, exact_below: float
) -> Gap:
    """The gap that `gap_between` gives, but a mesh's distance above `exact_below` may be only a lower bound too."""
    pair = pair_of(a, b)
    swapped = is_swapped(a, b)
    if swapped:
        a, X_WA, b, X_WB = b, X_WB, a, X_WA
    b = hull_or_self(b) if a.kind == GeomKind.PLANE else b
    X_AB = relative(X_WA, X_WB)
    search = Search(tolerance_of(a, b, X_AB), cutoff, stop_below)
    gap = (
        mesh_gap(a, b, X_AB, search, exact_below)
        if pair.gap == GapMethod.MESH
        else convex_gap(a, b, X_AB, Vec(0, 0, 0), search)
    )
    normal = X_WA.R @ gap.normal
    point = X_WA @ gap.point
    return Gap(gap.distance, -normal, point + gap.distance * normal) if swapped else Gap(gap.distance, normal, point)


@compiled
def manifold_between(
    a: Geom, X_WA: Pose, b: Geom, X_WB: Pose, guess: Vec, margin: float, out: Buffer[ManifoldPoint]
) -> int:
    """Puts the points within `margin` in `out`. Returns how many, or NO_ROOM.

    `guess` is the normal at the last step, or zero. One of the two must be convex.
    """
    sign, R_WB = 1.0, X_WB.R  # Ties are settled in the axes of the second as given, whatever their kinds.
    pair = pair_of(a, b)
    if pair.is_swapped:
        a, X_WA, b, X_WB = b, X_WB, a, X_WA
        sign = -1.0
    if pair.gap == GapMethod.POINT:
        point, normal, distance = ball_manifold(a, X_WA, X_WB.p, b.radius)
        out[0] = ManifoldPoint(point, sign * normal, distance)
        return int(distance <= margin)
    X_AB = relative(X_WA, X_WB)
    if pair.gap == GapMethod.MESH:
        count = a.triangle_manifolds(a, b, X_AB, margin, out)
    else:
        count = convex_manifold(a, b, X_AB, sign * guess @ X_WA.R, margin, out)
        if count > 1:
            count = reduce_manifold(out[:count], scale_of(a, b), transposed(X_WA.R) @ R_WB)
    for k in range(count):
        out[k] = ManifoldPoint(X_WA @ out[k].point, sign * (X_WA.R @ out[k].normal), out[k].distance)
    return count


@compiled
def impact_between(a: Geom, b: Geom, sweep: Sweep) -> Impact:
    """The first hit of two geoms. It may exchange the sweep's two paths."""
    swapped = is_swapped(a, b)
    if swapped:
        a, b = b, a
        sweep.a, sweep.b = sweep.b, sweep.a
    hit = a.impact(a, b, sweep) if a.kind == GeomKind.MESH else convex_impact(a, hull_or_self(b), sweep)
    return Impact(hit.time, hit.deep_time, -hit.normal, hit.on_b, hit.on_a) if swapped else hit


@compiled_loop
def gaps_of_rows(a: Geom, X_WA: Buffer[Pose], b: Geom, X_WB: Buffer[Pose], out: Buffer[Gap]) -> None:
    for k in range(len(out)):
        out[k] = gap_between(a, X_WA[k], b, X_WB[k], math.inf, -math.inf)
