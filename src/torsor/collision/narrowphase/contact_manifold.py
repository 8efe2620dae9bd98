"""The whole contact manifold of two convex geoms, in one pass.

Any direction gives a lower bound on the signed distance, and any point of a manifold an upper one. So a guess at the
normal is proved when its manifold has a point as deep as its gap, and a resting contact needs no search at all.
"""

import math

from torsor.collision.geoms.geom import Gap, Geom, ManifoldPoint
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.scales import scale_of, thickness_of
from torsor.collision.geoms.support import flat_normal, gap_along
from torsor.collision.narrowphase.analytic import best_box_axis
from torsor.collision.narrowphase.clipping import clipped
from torsor.collision.narrowphase.convex_distance import SHALLOW, convex_gap
from torsor.collision.narrowphase.curved_gap import polished
from torsor.collision.narrowphase.gjk import Search
from torsor.collision.narrowphase.pair_table import GapMethod, pair_of
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop

PRECISION = 1e-7  # Of a manifold's distances, as a fraction of the scale.


@compiled_loop
def convex_manifold(a: Geom, b: Geom, X_AB: Pose, guess: Vec, margin: float, out: Buffer[ManifoldPoint]) -> int:
    """Puts the points within `margin` in `out`, unreduced. Returns how many.

    All is in a's frame. `guess` is the normal at the last step, or zero.
    """
    tolerance = PRECISION * scale_of(a, b)
    n = Vec(0, 0, 0)
    gap = -math.inf
    pair = pair_of(a, b)
    if pair.has_separating_axes:
        gap, n = best_box_axis(a.size, b.size, X_AB, tolerance / 10)
    elif a.kind == GeomKind.PLANE or (guess @ guess > 0 and not pair.is_analytic):
        n = Vec(0, 0, 1) if a.kind == GeomKind.PLANE else _nearest_face(a, b, X_AB, guess)
        if n @ n > 0:
            gap = gap_along(a, b, X_AB, n)
            gap = gap if a.kind == GeomKind.PLANE or _is_shallow(gap, b) else -math.inf
    if gap > margin:
        return 0
    if gap > -math.inf:
        count = proved_manifold(a, b, X_AB, n, gap + tolerance, margin, out)
        if count:
            return count
    found = convex_gap(a, b, X_AB, guess, Search(tolerance, margin, -math.inf))
    if found.distance > margin:
        return 0
    return manifold_around(a, b, X_AB, found, margin, out)


@compiled
def _is_shallow(gap: float, geom: Geom) -> bool:
    return -gap < SHALLOW * thickness_of(geom)


@compiled
def _nearest_face(a: Geom, b: Geom, X_AB: Pose, n: Vec) -> Vec:
    """The normal of a flat face of either that is close to n, or zero."""
    of_a = flat_normal(a, n)
    of_b = -(X_AB.R @ flat_normal(b, -n @ X_AB.R))
    nearest = of_a if of_a @ n >= of_b @ n else of_b
    return nearest if nearest @ n > 0.999 else Vec(0, 0, 0)


@compiled_loop
def proved_manifold(
    a: Geom, b: Geom, X_AB: Pose, n: Vec, proof: float, margin: float, out: Buffer[ManifoldPoint]
) -> int:
    """The points along n that are within `margin`; or none, unless one is as deep as `proof`."""
    count = 0
    deepest = math.inf
    for k in range(clipped(a, b, X_AB, n, out)):
        deepest = min(deepest, out[k].distance)
        if out[k].distance <= margin:
            out[count] = out[k]
            count += 1
    return count if deepest <= proof else 0


@compiled
def manifold_around(a: Geom, b: Geom, X_AB: Pose, found: Gap, margin: float, out: Buffer[ManifoldPoint]) -> int:
    """The manifold for a gap that a search found. The gap's own point joins it if clipping gives none as deep."""
    pair = pair_of(a, b)
    if pair.gap == GapMethod.GJK and (TRAITS[a.kind].core_is_curved or TRAITS[b.kind].core_is_curved):
        found = polished(a, b, X_AB, found)
    n = found.normal
    count = 0
    tolerance = PRECISION * scale_of(a, b)
    can_clip = pair.can_clip
    if not pair.is_analytic:
        # A search leaves the normal rough. On a flat face it must be exact, or a round body would roll away.
        face = _nearest_face(a, b, X_AB, n)
        if face @ face > 0 and gap_along(a, b, X_AB, face) >= found.distance - 2 * tolerance:
            n = face
            can_clip = pair.can_clip_on_face
    if can_clip:
        count = proved_manifold(a, b, X_AB, n, math.inf, margin, out)
    for k in range(count):
        if out[k].distance <= found.distance + 4 * tolerance:
            return count
    out[count] = ManifoldPoint(found.point + found.distance / 2 * found.normal, n, found.distance)
    return count + 1
