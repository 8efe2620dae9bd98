"""The points of a height field's triangle with a geom that has corners, without GJK and without clipping.

A face can touch only the geom's low corners, and a ridge only the lines between them. Peaks are left to GJK.
"""

from torsor.collision.broadphase.space import STEPS_AHEAD
from torsor.collision.geoms.features import FLUSH
from torsor.collision.geoms.geom import Geom, ManifoldPoint
from torsor.collision.geoms.height_grid import corner_across, may_be_peak
from torsor.collision.geoms.kinds import TRAITS, GeomKind
from torsor.collision.geoms.scales import resolution_of, thickness_of
from torsor.collision.geoms.support import farthest_vertex, feature, support
from torsor.collision.geoms.triangles import corners_of
from torsor.collision.narrowphase.analytic import from_outline
from torsor.collision.narrowphase.contact_manifold import PRECISION
from torsor.collision.narrowphase.convex_distance import SHALLOW
from torsor.collision.narrowphase.low_vertices import MOST_FEW, MOST_LOW, UNSETTLED, few_lowest, reach_of, tilt_in_step
from torsor.compiler import Buffer, Int32, Mat, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import largest, largest_axis, norm, transposed, unit

_SLACK = 1e-9  # Of a triangle's reach: how far outside it still counts, so that no corner is lost in a crack.
_FLAT = 2e-4  # The sine of a rise that is left to a closer look.
_MOST_TRIES = 12  # At a ridge's normal.


@compiled
def has_corners(geom: Geom) -> bool:
    return geom.kind == GeomKind.HULL or TRAITS[geom.kind].core_is_box


@compiled
def near_ball(field: Geom, triangles: Buffer[Int32], center: Vec, reach: float) -> Buffer[Int32]:
    """Keeps those of some inner triangles that are within reach of a point, unless the neighbour there is nearer."""
    for k in range(len(triangles)):
        index = triangles[k]
        corners = corners_of(field, index)
        area = (corners.y - corners.x).cross(corners.z - corners.x)
        offset, edge = from_outline(corners, area, center)
        onward = corner_across(field, index, max(edge, 0)) - center + offset
        rise = max(onward @ offset, 0.0)
        square = offset @ offset
        is_near = (square <= reach * reach) & (rise * rise <= _FLAT**2 * square * (onward @ onward))
        triangles[k] = index if (edge < 0) | is_near else -1
    count = 0
    for index in triangles:  # Apart from the tests, which can then overlap in the processor.
        triangles[count] = index
        count += int(index >= 0)
    return triangles[:count]


@compiled_loop
def corner_manifold(
    field: Geom, index: int, triangle: Geom, b: Geom, X_AB: Pose, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> int:
    """Puts the points of a triangle that is clear of the rim in `out`. Returns how many, or UNSETTLED."""
    corners = Mat(triangle.vertices[0], triangle.vertices[1], triangle.vertices[2])
    n = triangle.normal
    center = X_AB @ b.center
    offset, edge = from_outline(corners, n, center)
    if edge >= 0 and _is_beyond(center - offset, offset, b, X_AB, margin):
        return 0
    if (center - corners.x) @ n < 0:
        return UNSETTLED
    vertex, lowest = _lowest_corner(b, X_AB, n)
    least = (lowest - corners.x) @ n - b.radius
    if least > margin:
        return 0

    outward = Mat(
        _outward(corners.x, corners.y, n), _outward(corners.y, corners.z, n), _outward(corners.z, corners.x, n)
    )
    offsets = Vec(outward.x @ corners.x, outward.y @ corners.y, outward.z @ corners.z)
    beyond = transposed(outward)  # With the offsets, how far a point is outside each edge.
    slack = _SLACK * triangle.reach
    nearest = farthest = aside = beyond @ lowest - offsets
    low = on_stack(Vec, MOST_FEW)
    low[0] = lowest
    worst = largest_axis(aside)
    if aside[worst] > slack and _stays_outside(
        triangle.vertices[worst], n, outward[worst], lowest, b, X_AB, margin, arm
    ):
        low = low[:1]
    else:
        least = least if aside[worst] <= slack else max(least, 0.0)
        low = _low_corners(b, X_AB, n, vertex, least, margin, arm, low)
    if not len(low):
        return UNSETTLED
    reach = _reach_for(b, margin, least)
    count = 0
    for corner in low:
        outside = beyond @ corner - offsets
        nearest, farthest = nearest.min(outside), farthest.max(outside)
        distance = (corner - corners.x) @ n - b.radius
        if largest(outside) <= slack and distance <= reach:
            is_deep = distance < largest(outside) and distance < -resolution_of(triangle, b)
            for k in range(3 if is_deep else 0):
                if distance < outside[k] and _is_ridge(field, index, k, triangle, outward[k]):  # A shorter way out.
                    return UNSETTLED
            out[count] = ManifoldPoint(corner - (b.radius + distance / 2) * n, n, distance)
            count += 1

    ring = field.rings[3 * index :]
    for k in range(3 if largest(farthest) > slack else 0):
        last, following = k - 1 if k else 2, k + 1 if k < 2 else 0
        start, end = triangle.vertices[k], triangle.vertices[following]
        is_covered = max(nearest[k], nearest[last]) <= slack <= min(farthest[k], farthest[last])
        is_ours = (
            k == index % 2 == 0 and max(farthest[k], farthest[last]) > slack
        )  # One of a peak's six stands for all.
        is_peak = (is_covered or is_ours) and may_be_peak(field, ring[k], FLUSH)
        if is_peak and not _is_beyond(start, center - start, b, X_AB, margin):
            return UNSETTLED
        if farthest[k] <= slack or not _is_ridge(field, index, k, triangle, outward[k]):
            continue
        if aside[k] <= slack:
            count += _crossings(start, end, n, low, b, reach, out[count:])
        elif ring[k] < ring[following]:
            onward = corner_across(field, index, k) - start
            found = _on_ridge(start, end, lowest, onward, b, X_AB, margin, arm, out[count:])
            if found == UNSETTLED:
                return UNSETTLED
            count += found
    return count


@compiled
def _is_ridge(field: Geom, index: int, edge: int, triangle: Geom, outward: Vec) -> bool:
    onward = corner_across(field, index, edge) - triangle.vertices[edge]
    return onward @ triangle.normal < -FLUSH * (onward @ outward)


@compiled
def _is_beyond(point: Vec, d: Vec, b: Geom, X_AB: Pose, margin: float) -> bool:
    """Whether all of a geom is beyond the margin from a point, in a direction of any length."""
    length = norm(d)
    if b.kind == GeomKind.HULL and (X_AB @ b.center - point) @ d > (b.outer_radius + margin) * length:
        return True
    return (X_AB @ support(b, -d @ X_AB.R) - point) @ d > (b.radius + margin) * length


@compiled
def _stays_outside(
    start: Vec, n: Vec, outward: Vec, lowest: Vec, b: Geom, X_AB: Pose, margin: float, arm: float
) -> bool:
    """Whether no tilt in the margin can make a hull lowest inside an edge, when it is now lowest outside it.

    All of it that is inside is above any plane that is under the hull and falls away outward.
    """
    if b.kind != GeomKind.HULL:
        return False
    d = n + ((lowest - start) @ outward / b.outer_radius) * outward
    height = (X_AB @ support(b, -d @ X_AB.R) - start) @ d
    return height - (lowest - start) @ n > 2 * b.outer_radius * tilt_in_step(b, margin, arm)


@compiled
def _outward(start: Vec, end: Vec, n: Vec) -> Vec:
    return (end - start).cross(n) * (1 / norm(end - start))


@compiled
def _reach_for(b: Geom, margin: float, least: float) -> float:
    return reach_of(margin, least) if b.kind == GeomKind.HULL else margin


@compiled
def _lowest_corner(b: Geom, X_AB: Pose, up: Vec) -> tuple[int, Vec]:
    """Its index, if it is a hull's, and where it is."""
    if b.kind != GeomKind.HULL:
        return 0, X_AB @ b.size.copysign(-up @ X_AB.R)
    vertex = farthest_vertex(b, -up @ X_AB.R)
    return vertex, X_AB @ b.vertices[vertex]


@compiled
def _low_corners(
    b: Geom, X_AB: Pose, up: Vec, vertex: int, least: float, margin: float, arm: float, out: Buffer[Vec]
) -> Buffer[Vec]:
    """The corners of a geom's core that may touch a plane which is `least` under it, or none if they are many."""
    down = -up @ X_AB.R
    if b.kind != GeomKind.HULL:
        corners = feature(b, down, out).corners
        for k in range(len(corners)):
            corners[k] = X_AB @ corners[k]
        return corners
    vertices = on_stack(int, MOST_LOW)
    vertices[0] = vertex
    low = few_lowest(b, down, tilt_in_step(b, reach_of(margin, least) - least, arm), -least, vertices)
    for k in range(len(low)):
        out[k] = X_AB @ b.vertices[low[k]]
    return out[: len(low)]


@compiled_loop
def _on_ridge(
    start: Vec,
    end: Vec,
    past: Vec,
    onward: Vec,
    b: Geom,
    X_AB: Pose,
    margin: float,
    arm: float,
    out: Buffer[ManifoldPoint],
) -> int:
    """The points of a ridge whose normal is between those of its two faces. Returns how many, or UNSETTLED.

    `past` is the geom's lowest corner for the near face, and lies past the ridge. `onward` is along the far face.
    As seen along the ridge, this is the distance of a polygon from a point, which two of its corners close in on.
    """
    along = (end - start) * (1 / norm(end - start))
    far = onward.cross(along)
    short = _lowest_corner(b, X_AB, far)[1] - start
    if short @ along.cross(far) >= 0:  # It is nearer to the far face.
        return 0
    past -= start
    for _ in range(_MOST_TRIES):
        n = (past - short).cross(along)
        if not past @ along.cross(n) > 0:
            n = past - (past @ along) * along
        elif short @ along.cross(n) > 0:
            n = short - (short @ along) * along
        n = unit(n, Vec(0, 0, 0))
        vertex, lowest = _lowest_corner(b, X_AB, n)
        lowest -= start
        least = lowest @ n - b.radius
        if least > margin:
            return 0
        if lowest @ n >= min(past @ n, short @ n) - PRECISION * b.reach:
            if n.z <= 0 or -least > SHALLOW * thickness_of(b):
                break
            # A corner may come down on a ridge though a lower one hangs past it, so the whole margin's tilt counts.
            low = _low_corners(b, X_AB, n, vertex, least, margin, arm / STEPS_AHEAD, on_stack(Vec, MOST_FEW))
            count = _crossings(start, end, n, low, b, _reach_for(b, margin, least), out)
            return count if len(low) else UNSETTLED
        past, short = (lowest, short) if lowest @ along.cross(n) > 0 else (past, lowest)
    return UNSETTLED


@compiled_loop
def _crossings(
    start: Vec, end: Vec, n: Vec, low: Buffer[Vec], b: Geom, reach: float, out: Buffer[ManifoldPoint]
) -> int:
    """The points where the lines between low corners pass over a ridge: the lowest, and the first and last along it."""
    edge = end - start
    across = edge.cross(n)
    slack = PRECISION * b.reach * norm(edge)
    deepest = first = last = start
    is_found = False
    for i in range(len(low)):
        here = (low[i] - start) @ across
        for j in range(i + 1):
            there = (low[j] - start) @ across
            if here * there < 0 or (i == j and abs(here) <= slack):
                p = low[i] if i == j else low[i] + here / (here - there) * (low[j] - low[i])
                deepest = p if not is_found or p @ n < deepest @ n else deepest
                first = p if not is_found or p @ edge < first @ edge else first
                last = p if not is_found or p @ edge > last @ edge else last
                is_found = True
    least = min((first - deepest) @ n, (last - deepest) @ n)
    count = 0
    for p, is_needed in ((deepest, least > PRECISION * b.reach), (first, True), (last, (last - first) @ edge > slack)):
        distance = (p - start) @ n - b.radius
        if is_found and is_needed and distance <= reach and -slack <= (p - start) @ edge <= edge @ edge + slack:
            out[count] = ManifoldPoint(p - (b.radius + distance / 2) * n, n, distance)
            count += 1
    return count
