"""The derivatives of the gap that a search finds, from the condition that it meets, as `curved_gap.py` has that.

    (C_a + C_b + d)·δn = δp + C_b·δm        δd = n·δp        and a's point moves by C_a·δn,

where p is b's point and m is the normal, both carried along by b.
"""

from torsor.collision.geoms.geom import Gap, Geom, scale_of
from torsor.collision.narrowphase.convex_distance import gjk_epa
from torsor.collision.narrowphase.curved_gap import compliance_of, core_of, patches_of, polished, surface_of
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Mat, Pose, Vec, compiled_loop, with_slope


@compiled_loop
def gjk_epa_with_slopes(a: Geom, b: Geom, X_AB: Pose, start: Vec, search: Search) -> Gap:
    """Stands for `gjk_epa`."""
    core = gjk_epa(a, b, X_AB, start, search)
    return core if core.distance > search.cutoff else _with_slopes(a, b, X_AB, core)


@compiled_loop
def polished_with_slopes(a: Geom, b: Geom, X_AB: Pose, found: Gap) -> Gap:
    """Stands for `polished`."""
    gap = polished(a, b, X_AB, found)
    distance, normal, point = surface_of(a, b, _with_slopes(a, b, X_AB, core_of(a, b, gap)))
    own = with_slope(Vec(gap.distance, 0, 0), Vec(distance, 0, 0)).x
    return Gap(own, with_slope(gap.normal, normal), with_slope(gap.point, point))


@compiled_loop
def _with_slopes(a: Geom, b: Geom, X_AB: Pose, core: Gap) -> Gap:
    on_b, n_B, C_a, C_b, compliance = curvatures(a, b, X_AB, core)
    moved = with_slope(Vec(0, 0, 0), X_AB @ on_b)
    turn = compliance @ (moved + C_b @ with_slope(Vec(0, 0, 0), X_AB.R @ n_B))
    return Gap(core.distance + core.normal @ moved, core.normal + turn, core.point + C_a @ turn)


@compiled_loop
def curvatures(a: Geom, b: Geom, X_AB: Pose, core: Gap) -> tuple[Vec, Vec, Mat, Mat, Mat]:
    """b's point and the normal, in b's frame. Then C_a, C_b, and the inverse of their sum with d."""
    distance, n, point = core
    of_a, of_b = patches_of(a, b, X_AB, core)
    compliance = compliance_of(of_a, of_b, core, scale_of(a, b))
    return (point + distance * n - X_AB.p) @ X_AB.R, n @ X_AB.R, of_a.radii, of_b.radii, compliance
