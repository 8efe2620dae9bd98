"""Newton's method on the normal between two convex cores, from their curvatures (Montaut and others 2023).

At the gap, the two support points are a distance d apart along the normal n. With C the radii of curvature of each
core, and r what is left of the offset between those points across n,

    (C_a + C_b + d)·δn = r.

GJK and EPA find a curved shape's distance to 1e-7, but its normal and its point only to the root of that. Those would
jump from step to step, and so a contact's are polished.
"""

from typing import NamedTuple

from torsor.collision.geoms.geom import Gap, Geom
from torsor.collision.geoms.kinds import TRAITS
from torsor.collision.geoms.scales import scale_of
from torsor.collision.geoms.support import MOST_CORNERS, feature, gap_along, support, support_rate
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import axis, identity, norm, perpendicular, plus, transposed, unit

_FLAT = 1e8  # Of the scale: the radius of what is straight. The error of that and its rounding are then equal.
# A corner is on one flat with the highest if it dips by less than these, of the scale and in radians.
_LEVEL, _SLIGHT = 1e-5, 1e-4
_MOST_STEPS, _SETTLED = 6, 1e-7  # The error after such a step, in radians, is its square.
_ROUNDING = 1e-7  # Of the scale: by how much a polished normal's gap may be less than the search's.


class LocalSurface(NamedTuple):
    """A core's surface around its farthest point in a direction."""

    point: Vec
    edge: Vec  # The direction in which it is straight, or zero.
    is_face: bool
    radii: Mat  # The derivative of that point by the direction.


@compiled_loop
def _local_surface(geom: Geom, X: Pose, d: Vec, near: Vec, scale: float) -> LocalSurface:
    """The surface of a geom at the pose X, farthest along d. On an edge or a face, its point is nearest to `near`."""
    d, near = d @ X.R, (near - X.p) @ X.R
    point = support(geom, d)
    # A disc's first corner is nearly that point.
    shortest = (0.01 if TRAITS[geom.kind].core_is_curved else 1e-9) * scale
    edge, is_face = Vec(0, 0, 0), False
    for corner in feature(geom, d, on_stack(Vec, MOST_CORNERS)).corners:
        length = norm(corner - point)
        if length > shortest and (point - corner) @ d < min(_LEVEL * scale, _SLIGHT * length):
            along = (corner - point) / length
            is_face |= norm(edge.cross(along)) > _SLIGHT
            edge = along
    point += (near - point) - ((near - point) @ d) * d if is_face else ((near - point) @ edge) * edge
    radii = Mat(_rolled(geom, point, d, 0), _rolled(geom, point, d, 1), _rolled(geom, point, d, 2))
    flat = unit(edge - (edge @ d) * d, Vec(0, 0, 0))
    radii = plus(radii, _outer(_FLAT * scale * flat, flat))
    if is_face:
        radii = plus(radii, _outer(_FLAT * scale * d.cross(flat), d.cross(flat)))
    return LocalSurface(X @ point, X.R @ edge, is_face, X.R @ radii @ transposed(X.R))


@compiled
def _rolled(geom: Geom, point: Vec, d: Vec, k: int) -> Vec:
    rate = axis(k) - d[k] * d
    return support_rate(geom, point, d, rate, 0.0) - geom.radius * rate


@compiled
def _outer(u: Vec, v: Vec) -> Mat:
    return Mat(v.x * u, v.y * u, v.z * u)


@compiled
def local_surfaces(a: Geom, b: Geom, X_AB: Pose, core: Gap) -> tuple[LocalSurface, LocalSurface]:
    """The surfaces of two cores at their gap, in a's frame."""
    distance, n, point = core
    scale = scale_of(a, b)
    return _local_surface(a, identity(), n, point, scale), _local_surface(b, X_AB, -n, point + distance * n, scale)


@compiled
def compliance_of(of_a: LocalSurface, of_b: LocalSurface, core: Gap, scale: float) -> Mat:
    """The inverse of C_a + C_b + d, across the normal."""
    C = plus(of_a.radii, of_b.radii)
    edge = of_a.edge if of_a.edge @ of_a.edge > 0 else of_b.edge  # Along it, the large radius stays out of the other.
    s = unit(edge - (edge @ core.normal) * core.normal, perpendicular(core.normal))
    t = core.normal.cross(s)
    d = core.distance + scale / _FLAT
    ss, st, tt = s @ (C @ s) + d, s @ (C @ t), t @ (C @ t) + d
    determinant = ss * tt - st * st
    return plus(_outer((tt * s - st * t) / determinant, s), _outer((ss * t - st * s) / determinant, t))


@compiled
def core_of(a: Geom, b: Geom, gap: Gap) -> Gap:
    return Gap(gap.distance + a.radius + b.radius, gap.normal, gap.point - a.radius * gap.normal)


@compiled
def surface_of(a: Geom, b: Geom, core: Gap) -> Gap:
    return Gap(core.distance - a.radius - b.radius, core.normal, core.point + a.radius * core.normal)


@compiled_loop
def polished(a: Geom, b: Geom, X_AB: Pose, found: Gap) -> Gap:
    """The gap that a search found, to rounding. It stays as it is on a face, or where this finds none as good."""
    scale = scale_of(a, b)
    core = core_of(a, b, found)
    step = Vec(1, 1, 1)
    for _ in range(_MOST_STEPS):
        n = core.normal
        of_a, of_b = local_surfaces(a, b, X_AB, core)
        if of_a.is_face or of_b.is_face:
            break
        offset = of_b.point - of_a.point
        core = Gap(offset @ n, n, _on_a(of_a, of_b, n))
        if norm(step) < _SETTLED:
            is_as_good = gap_along(a, b, X_AB, n) >= gap_along(a, b, X_AB, found.normal) - _ROUNDING * scale
            return surface_of(a, b, core) if is_as_good else found
        tilts = (of_a.edge @ n) * of_a.edge + (of_b.edge @ n) * of_b.edge
        step = compliance_of(of_a, of_b, core, scale) @ (offset - _FLAT * scale * (tilts - (tilts @ n) * n))
        if not norm(step) < 0.1:
            break
        core = Gap(core.distance, unit(n + step, n), core.point)
    return found


@compiled
def _on_a(of_a: LocalSurface, of_b: LocalSurface, n: Vec) -> Vec:
    """The point of a's edge, if it has one, that b's point or edge is over."""
    across = n.cross(of_b.edge)
    way = across if abs(across @ of_a.edge) > _SLIGHT else of_a.edge
    return of_a.point + ((of_b.point - of_a.point) @ way / (of_a.edge @ way) if way @ way > 0 else 0.0) * of_a.edge
