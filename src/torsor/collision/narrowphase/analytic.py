"""Closed forms for the gaps between cores, and the separating axis test (SAT) of two boxes, in a's frame."""

import math

from torsor.collision.geoms.geom import Gap, Geom, ManifoldPoint
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.narrowphase.pair_table import GapMethod
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop
from torsor.spatial.compiled import (
    absolute,
    axis,
    clamp,
    largest,
    largest_axis,
    norm,
    on_segment,
    perpendicular,
    transposed,
    unit,
)


@compiled
def analytic_gap(method: GapMethod, a: Geom, b: Geom, X_AB: Pose) -> Gap:
    """The gap between the cores of a pair that `is_analytic`."""
    return _segments(a.size.z, X_AB.p, X_AB.R.z, b.size.z) if method == GapMethod.SEGMENTS else point_gap(a, X_AB.p)


@compiled
def point_gap(a: Geom, p: Vec) -> Gap:
    """The gap from the core of a geom that `has_point_gap` to a point."""
    if a.kind == GeomKind.PLANE:
        return Gap(p.z, Vec(0, 0, 1), Vec(p.x, p.y, 0))
    return _solid_and_point(a, p)


@compiled_loop
def _solid_and_point(a: Geom, p: Vec) -> Gap:
    if a.kind == GeomKind.BOX:
        return _box_and_point(a.size, p)
    if TRAITS[a.kind].core_is_segment:
        return _segments(a.size.z, p, Vec(0, 0, 1), 0.0)
    return _frustum_and_point(a.size, 0.0 if a.kind == GeomKind.CONE else a.size.x, p)


@compiled
def ball_manifold(a: Geom, X_WA: Pose, center: Vec, radius: float) -> ManifoldPoint:
    """The one point of a geom that `has_point_gap` and a ball, in the world."""
    core = point_gap(a, (center - X_WA.p) @ X_WA.R)
    distance = core.distance - a.radius - radius
    normal = X_WA.R @ core.normal
    return ManifoldPoint(center - (radius + distance / 2) * normal, normal, distance)


@compiled
def triangle_gap(corners: Mat, normal: Vec, p: Vec) -> tuple[Gap, int]:
    """The gap from a triangle to a point, and the edge that is nearest it, or −1 if the point is over the face."""
    offset, edge = from_outline(corners, normal, p)
    if edge < 0:
        height = (p - corners.x) @ normal
        return Gap(abs(height), normal if height >= 0 else -normal, p - height * normal), edge
    distance = norm(offset)
    return Gap(distance, offset * (1 / distance), p - offset), edge


@compiled
def from_outline(corners: Mat, front: Vec, p: Vec) -> tuple[Vec, int]:
    """How a point lies from the nearest point of a triangle's edges, and that edge, or −1 if it is over the face.

    The three edges are in the three entries of each vector. `front` is along the normal, and of any length.
    """
    x, y, z = transposed(Mat(p - corners.x, p - corners.y, p - corners.z))
    u, v, w = transposed(Mat(corners.y - corners.x, corners.z - corners.y, corners.x - corners.z))
    outside = (y * w - z * v) * front.x + (z * u - x * w) * front.y + (x * v - y * u) * front.z
    along = ((x * u + y * v + z * w) / (u * u + v * v + w * w)).max(Vec(0, 0, 0)).min(Vec(1, 1, 1))
    x, y, z = x - along * u, y - along * v, z - along * w
    squares = x * x + y * y + z * z
    edge = int(squares.y < squares.x)
    edge += (2 - edge) * int(squares.z < min(squares.x, squares.y))
    is_outside = (largest(outside) > 0) & (squares[edge] > 0)
    return Vec(x[edge], y[edge], z[edge]), edge if is_outside else -1


@compiled
def _segments(half_a: float, center: Vec, along: Vec, half_b: float) -> Gap:
    """a lies on the z axis. Either may have no length."""
    sine_squared = along.x**2 + along.y**2
    t = -(center.x * along.x + center.y * along.y) / sine_squared if sine_squared > 1e-24 else 0.0
    z = clamp(center.z + clamp(t, -half_b, half_b) * along.z, -half_a, half_a)
    on_b = center + clamp((Vec(0, 0, z) - center) @ along, -half_b, half_b) * along
    on_a = Vec(0, 0, clamp(on_b.z, -half_a, half_a))
    distance = norm(on_b - on_a)
    if distance > 1e-12 * (half_a + half_b) + 1e-140:
        return Gap(distance, (on_b - on_a) / distance, on_a)
    return Gap(0.0, unit(Vec(-along.y, along.x, 0), perpendicular(along)), on_a)


@compiled
def _box_and_point(half: Vec, p: Vec) -> Gap:
    excess = abs(p) - half
    outside = excess.max(Vec(0, 0, 0)).copysign(p)
    distance = norm(outside)
    if distance > 0:
        return Gap(distance, outside / distance, p - outside)
    k = largest_axis(excess)
    normal = axis(k).copysign(p)
    return Gap(excess[k], normal, p - excess[k] * normal)


@compiled
def _frustum_and_point(size: Vec, top_radius: float, p: Vec) -> Gap:
    """A cylinder or a cone. The work is in the half-plane through the axis and the point."""
    radial = unit(Vec(p.x, p.y, 0), Vec(1, 0, 0))
    bottom = Vec(0, 0, -size.z)
    top = Vec(0, 0, size.z)
    lower, upper = bottom + size.x * radial, top + top_radius * radial
    normal = unit(2 * size.z * radial + Vec(0, 0, size.x - top_radius), radial)
    height = (p - lower) @ normal
    if abs(p.z) - size.z > height and (p.z < 0 or top_radius > 0):
        height = abs(p.z) - size.z
        normal = Vec(0, 0, math.copysign(1.0, p.z))
    if height > 0:
        on_side = on_segment(p, lower, upper)
        on_end = on_segment(p, bottom, lower) if p.z < 0 else on_segment(p, top, upper)
        nearest = on_side if norm(p - on_side) < norm(p - on_end) else on_end
        distance = norm(p - nearest)
        if distance > height + 1e-14 * (size.x + size.z):  # Beyond a rim or the apex.
            return Gap(distance, (p - nearest) / distance, nearest)
    return Gap(height, normal, p - height * normal)


@compiled
def best_box_axis(half_a: Vec, half_b: Vec, X_AB: Pose, favor: float) -> tuple[float, Vec]:
    """The largest gap along the 15 axes that can part two boxes, and that axis. Faces win by `favor`.

    It is the signed distance if they overlap, and no more than that if they do not.
    """
    R, p = X_AB
    of_a = abs(p) - half_a - absolute(R) @ half_b
    of_b = abs(p @ R) - half_b - half_a @ absolute(R)
    i, j = largest_axis(of_a), largest_axis(of_b)
    gap, normal = (of_a[i], axis(i)) if of_a[i] >= of_b[j] else (of_b[j], R @ axis(j))
    to_beat = gap + favor
    for j in range(3):
        # The three axes eᵢ × u at once, u being an edge of b and v and w its others.
        u = R[j]
        v, w = R[(j + 1) % 3], R[(j + 2) % 3]
        turned, twice = Vec(u.y, u.z, u.x), Vec(u.z, u.x, u.y)
        across_a = Vec(half_a.y, half_a.z, half_a.x) * abs(twice) + Vec(half_a.z, half_a.x, half_a.y) * abs(turned)
        spans = abs(u.cross(p)) - across_a - half_b[(j + 1) % 3] * abs(w) - half_b[(j + 2) % 3] * abs(v)
        squares = turned * turned + twice * twice
        for i in range(3):
            if squares[i] > 1e-12 and spans[i] * abs(spans[i]) > to_beat * abs(to_beat) * squares[i]:
                gap = to_beat = spans[i] / math.sqrt(squares[i])
                normal = axis(i).cross(u) / math.sqrt(squares[i])
    return gap, normal if normal @ p >= 0 else -normal
