"""The derivatives of the gap that a search finds, from the condition that it meets, as `curved_gap.py` has that.

    (C_a + C_b + d)·δn = δp_b − δp_a + C_a·δm_a + C_b·δm_b        δd = n·(δp_b − δp_a)

where p is a shape's point and m is the normal, both carried along by that shape. a's point moves by
δp_a + C_a·(δn − δm_a). All is in a's frame, so a carries them only if it is a triangle whose corners move.
"""

from torsor.collision.geoms.geom import Gap, Geom
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import scale_of
from torsor.collision.narrowphase.convex_distance import gjk_epa
from torsor.collision.narrowphase.curved_gap import compliance_of, core_of, local_surfaces, polished, surface_of
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop, has_slope, with_slope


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
    p_a, m_a = _carried(a, core.point, core.normal)
    p_b, m_b = _carried(b, on_b, n_B)
    moved = with_slope(Vec(0, 0, 0), X_AB @ (on_b + p_b)) - p_a
    turned = with_slope(Vec(0, 0, 0), X_AB.R @ (n_B + m_b)) - m_a
    # This is δn − δm_a. C_a is too large to take a difference.
    turn = compliance @ (moved + C_b @ turned - core.distance * m_a)
    return Gap(core.distance + core.normal @ moved, core.normal + turn + m_a, core.point + p_a + C_a @ turn)


@compiled
def _carried(geom: Geom, point: Vec, normal: Vec) -> tuple[Vec, Vec]:
    """δp and δm as a triangle's corners move. With g the gradient of a corner's weight, δm = −Σ g·(n·δv)."""
    zero = Vec(0, 0, 0)
    moved = turn = zero
    for k in range(3 if geom.kind == GeomKind.POLYGON and len(geom.vertices) == 3 else 0):
        if has_slope(geom.vertices[k]):
            start = geom.vertices[(k + 1) % 3]
            across = geom.normal.cross(geom.vertices[(k + 2) % 3] - start)
            g = across / (across @ (geom.vertices[k] - start))
            step = with_slope(zero, geom.vertices[k])
            moved += (g @ (point - start)) * step
            turn -= (normal @ step) * g
    return moved, turn - (turn @ normal) * normal


@compiled_loop
def curvatures(a: Geom, b: Geom, X_AB: Pose, core: Gap) -> tuple[Vec, Vec, Mat, Mat, Mat]:
    """b's point and the normal, in b's frame. Then C_a, C_b, and the inverse of their sum with d."""
    distance, n, point = core
    of_a, of_b = local_surfaces(a, b, X_AB, core)
    compliance = compliance_of(of_a, of_b, core, scale_of(a, b))
    return (point + distance * n - X_AB.p) @ X_AB.R, n @ X_AB.R, of_a.radii, of_b.radii, compliance
