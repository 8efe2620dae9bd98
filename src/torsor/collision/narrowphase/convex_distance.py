"""The signed distance between two convex geoms, or a plane and any geom."""

import math

from torsor.collision.geoms.geom import Gap, Geom, thickness_of
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.support import support
from torsor.collision.narrowphase.analytic import analytic_gap, from_outline, triangle_gap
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
        is_triangle = a.kind == GeomKind.POLYGON and len(a.vertices) == 3
        if is_triangle and (b.kind == GeomKind.SPHERE or search.cutoff == math.inf):  # Otherwise GJK may end sooner.
            core, is_exact = _from_triangle(a, b, X_AB, search.tolerance)
            if is_exact:
                return Gap(core.distance - radii, core.normal, core.point + a.radius * core.normal)
        start = guess if guess @ guess > 0 else unit(X_AB @ b.center - a.center, Vec(0, 0, 1))
        core = _gjk_epa(a, b, X_AB, start, Search(search.tolerance, search.cutoff + radii, search.enough + radii))
    return Gap(core.distance - radii, core.normal, core.point + a.radius * core.normal)


@compiled_loop
def _from_triangle(triangle: Geom, b: Geom, X_AB: Pose, tolerance: float) -> tuple[Gap, bool]:
    """The gap of a core whose lowest point is over a triangle, or which is a point, and whether it is either."""
    corners = Mat(triangle.vertices[0], triangle.vertices[1], triangle.vertices[2])
    area = (corners.y - corners.x).cross(corners.z - corners.x)
    front = triangle.normal if triangle.normal @ area > 0 else -triangle.normal
    is_sound = area @ area > (_SLIVER * triangle.reach**2) ** 2
    if b.kind == GeomKind.SPHERE:
        gap = triangle_gap(corners, front, X_AB.p)[0]
        return gap, is_sound and gap.distance > tolerance
    n = front if (X_AB @ b.center - corners.x) @ front >= 0 else -front
    lowest = X_AB @ support(b, -n @ X_AB.R)
    height = (lowest - corners.x) @ n
    foot = lowest - height * n
    offset, edge = from_outline(corners, front, foot)
    is_shallow = height >= 0 or (height * height < offset @ offset and -height < SHALLOW * thickness_of(b))
    return Gap(height, n, foot), is_sound and edge < 0 and is_shallow


@compiled_loop
def _gjk_epa(a: Geom, b: Geom, X_AB: Pose, start: Vec, search: Search) -> Gap:
    vertices = on_stack(Vertex, MOST_VERTICES)
    gap, count = gjk(a, b, X_AB, start, search, vertices)
    return epa(a, b, X_AB, search, vertices, count, gap) if count else gap
