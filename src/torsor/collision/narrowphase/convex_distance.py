"""The signed distance between two convex geoms, or a plane and any geom."""

from torsor.collision.geoms.geom import Gap, Geom
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import thickness_of
from torsor.collision.geoms.support import flat_normal, support
from torsor.collision.narrowphase.analytic import analytic_gap, from_outline, point_gap, triangle_gap
from torsor.collision.narrowphase.curved_gap import surface_of
from torsor.collision.narrowphase.epa import MOST_VERTICES, epa
from torsor.collision.narrowphase.gjk import Search, Vertex, gjk
from torsor.collision.narrowphase.pair_table import GapMethod, pair_of
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import unit

SHALLOW = 0.1  # Of a geom's half-thickness. A deeper overlap may have a shorter way out than along a face's normal.
_SLIVER = 1e-4  # Of a triangle's reach. A thinner one's normal has too few digits for the closed form.


@compiled
def convex_gap(a: Geom, b: Geom, X_AB: Pose, guess: Vec, search: Search) -> Gap:
    """The signed distance between two convex geoms, in a's frame.

    `guess` is a likely normal, or zero. Past the search's bounds, the distance is only a bound.
    """
    radii = a.radius + b.radius
    pair = pair_of(a, b)
    if pair.gap == GapMethod.PLANE:
        lowest = X_AB @ support(b, Vec(0, 0, -1) @ X_AB.R)
        core = Gap(lowest.z, Vec(0, 0, 1), Vec(lowest.x, lowest.y, 0))
    elif pair.is_analytic:
        core = analytic_gap(pair.gap, a, b, X_AB)
    else:
        if b.kind == GeomKind.SPHERE and _is_sound_triangle(a):
            core = triangle_gap(_corners(a), _front(a), X_AB.p)[0]
            if core.distance > search.tolerance:
                return surface_of(a, b, core)
        start = guess if guess @ guess > 0 else unit(X_AB @ b.center - a.center, Vec(0, 0, 1))
        core = gjk_epa(a, b, X_AB, start, Search(search.tolerance, search.cutoff + radii, search.stop_below + radii))
    return surface_of(a, b, core)


@compiled
def reversed_gap(gap: Gap, X_AB: Pose) -> Gap:
    """The gap from a to b in a's frame, given that from b to a in b's."""
    return Gap(gap.distance, -(X_AB.R @ gap.normal), X_AB @ (gap.point + gap.distance * gap.normal))


@compiled_loop
def face_gap(a: Geom, b: Geom, X_AB: Pose) -> tuple[Gap, bool]:
    """The gap of b's lowest point from a face of a triangle or a box, and whether that is the gap of the two.

    It is if that point is over the face, and is not nearer to a way out at its side.
    """
    center = X_AB @ b.center
    if a.kind == GeomKind.BOX:
        n = flat_normal(a, point_gap(a, center).normal)
        top = a.size @ abs(n)
    elif _is_sound_triangle(a):
        n = a.normal if (center - a.vertices[0]) @ a.normal >= 0 else -a.normal
        top = a.vertices[0] @ n
    else:
        return Gap(0.0, Vec(0, 0, 1), center), False
    lowest = X_AB @ support(b, -n @ X_AB.R)
    height = lowest @ n - top
    foot = lowest - height * n
    if a.kind == GeomKind.BOX:
        is_over = point_gap(a, lowest).normal @ n == 1
    else:
        offset, edge = from_outline(_corners(a), _front(a), foot)
        is_over = edge < 0 and (
            height >= 0 or (height * height < offset @ offset and -height < SHALLOW * thickness_of(b))
        )
    return Gap(height - a.radius - b.radius, n, foot + a.radius * n), is_over


@compiled
def _is_sound_triangle(geom: Geom) -> bool:
    if geom.kind != GeomKind.POLYGON or len(geom.vertices) != 3:
        return False
    return abs(_area(geom) @ geom.normal) > _SLIVER * geom.reach**2


@compiled
def _corners(triangle: Geom) -> Mat:
    return Mat(triangle.vertices[0], triangle.vertices[1], triangle.vertices[2])


@compiled
def _area(triangle: Geom) -> Vec:
    return (triangle.vertices[1] - triangle.vertices[0]).cross(triangle.vertices[2] - triangle.vertices[0])


@compiled
def _front(triangle: Geom) -> Vec:
    return triangle.normal if triangle.normal @ _area(triangle) > 0 else -triangle.normal


@compiled_loop
def gjk_epa(a: Geom, b: Geom, X_AB: Pose, start: Vec, search: Search) -> Gap:
    vertices = on_stack(Vertex, MOST_VERTICES)
    gap, count = gjk(a, b, X_AB, start, search, vertices)
    return epa(a, b, X_AB, search, vertices, count, gap) if count else gap
