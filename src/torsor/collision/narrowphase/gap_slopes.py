"""The derivatives of the gap that GJK and EPA find, from the condition that it meets (Montaut and others 2023).

The two support points are one distance d apart along the normal n. With C the radii of curvature of each core,

    (C_a + C_b + d)·δn = δp + C_b·δm        δd = n·δp        and a's point moves by C_a·δn,

where p is b's point and m is the normal, both carried along by b. A face or an edge has a very large radius.
"""

from torsor.collision.geoms.geom import Gap, Geom, scale_of
from torsor.collision.geoms.support import MOST_CORNERS, feature, support, support_rate
from torsor.collision.narrowphase.convex_distance import gjk_epa
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop, on_stack, with_slope
from torsor.spatial.compiled import axis, perpendicular, plus, transposed

_FLAT = 1e8  # Of the scale: the radius of what is straight. The error of that and its rounding are then equal.
_LEVEL = 1e-5  # Of the scale: a corner that is so little below the highest is on one flat with it.


@compiled_loop
def gjk_epa_with_slopes(a: Geom, b: Geom, X_AB: Pose, start: Vec, search: Search) -> Gap:
    """Stands for `gjk_epa`."""
    gap = gjk_epa(a, b, X_AB, start, search)
    if gap.distance > search.cutoff:
        return gap
    n = gap.normal
    on_b, n_B, C_a, C_b, inverse = curvatures(a, b, X_AB, gap)
    moved = with_slope(Vec(0, 0, 0), X_AB @ on_b)
    turn = inverse @ (moved + C_b @ with_slope(Vec(0, 0, 0), X_AB.R @ n_B))
    return Gap(gap.distance + n @ moved, n + turn, gap.point + C_a @ turn)


@compiled_loop
def curvatures(a: Geom, b: Geom, X_AB: Pose, gap: Gap) -> tuple[Vec, Vec, Mat, Mat, Mat]:
    """b's point and the normal in b's frame. Then C_a, C_b, and the inverse of C_a + C_b + d across the normal."""
    n, scale = gap.normal, scale_of(a, b)
    on_b, n_B = (gap.point + gap.distance * n - X_AB.p) @ X_AB.R, n @ X_AB.R
    C_a = _radii(a, n, scale)
    C_b = X_AB.R @ _radii(b, -n_B, scale) @ transposed(X_AB.R)
    C = plus(C_a, C_b)
    s = perpendicular(n)
    t = n.cross(s)
    d = gap.distance + scale / _FLAT
    ss, st, tt = s @ (C @ s) + d, s @ (C @ t), t @ (C @ t) + d
    determinant = ss * tt - st * st
    of_s, of_t = (tt * s - st * t) / determinant, (ss * t - st * s) / determinant
    return on_b, n_B, C_a, C_b, plus(_outer(of_s, s), _outer(of_t, t))


@compiled
def _radii(geom: Geom, d: Vec, scale: float) -> Mat:
    """The derivative of a core's support point by the unit direction d."""
    top = support(geom, d)
    C = Mat(_rolled(geom, top, d, 0), _rolled(geom, top, d, 1), _rolled(geom, top, d, 2))
    for corner in feature(geom, d, on_stack(Vec, MOST_CORNERS)).corners:
        along = corner - top
        if along @ d > -_LEVEL * scale and along @ along > (0.01 * scale) ** 2:
            along -= (along @ d) * d
            C = plus(C, _outer(_FLAT * scale / (along @ along) * along, along))
    return C


@compiled
def _rolled(geom: Geom, point: Vec, d: Vec, k: int) -> Vec:
    rate = axis(k) - d[k] * d
    return support_rate(geom, point, d, rate, 0.0) - geom.radius * rate


@compiled
def _outer(u: Vec, v: Vec) -> Mat:
    return Mat(v.x * u, v.y * u, v.z * u)
