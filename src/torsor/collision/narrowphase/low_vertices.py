"""The vertices of a hull that may be its lowest within a step, and the manifold that they make on a flat face.

A margin allows for some tilt. A vertex that is higher above another than that tilt can make up will not touch first,
however near it is. So a round foot needs two or three of its many vertices, and no face of it need be clipped.
"""

import math

from torsor.collision.broadphase.space import STEPS_AHEAD
from torsor.collision.geoms.geom import Geom, ManifoldPoint
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.scales import resolution_of, thickness_of
from torsor.collision.geoms.support import LEVEL, farthest_vertex, flat_normal, support
from torsor.collision.narrowphase.analytic import point_gap
from torsor.collision.narrowphase.manifold_reduction import MOST_KEPT, reduce_manifold
from torsor.compiler import Buffer, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.spatial.compiled import norm, relative

MOST_LOW = 12  # Vertices that are listed.
MOST_FEW = 6  # Of those, once they are thinned, that can stand for a manifold and its speculative vertices.
STEEPEST = 0.3  # In radians. A hull that tilts further in a step is swept.
UNSETTLED = -2  # In place of a count: the general method must find the points.
_RESTING = 0.01  # In radians. The margin of a hull at rest gives it less tilt than this, whatever its arm.
_CLUSTER = 0.02  # Of a hull's reach. While it moves, vertices that are nearer to each other than this act as one.
_ONE_PLANE = 1 - LEVEL**2 / 2  # The cosine between normals that are the same.


@compiled
def reach_of(margin: float, distance: float) -> float:
    """How far off a vertex counts, given the least distance. Lifting one end out of an overlap lowers the other."""
    return margin + 2 * max(-distance, 0.0)


@compiled
def tilt_of(hull: Geom, rise: float, arm: float) -> float:
    """The tilt that lowers the end of a lever by `rise`. With no lever, it may be any."""
    return max(min(rise / hull.reach, _RESTING), rise / arm) if arm > 0 else math.inf


@compiled
def tilt_in_step(hull: Geom, rise: float, arm: float) -> float:
    """The tilt that one step may bring, since a margin is for the travel of two."""
    return tilt_of(hull, rise, STEPS_AHEAD * arm)


@compiled_loop
def list_lowest(hull: Geom, down: Vec, tilt: float, depth: float, out: Buffer[int]) -> tuple[int, bool]:
    """Lists after the lowest vertex, which is `out[0]`, those that this tilt could make the lowest, from low to high.

    Those within `depth` of its height count too. Returns how many are in `out`, and whether it had room for all.
    Each is reached from the lowest by edges that rise by less than the tilt.
    """
    vertices = hull.vertices
    deep = vertices[out[0]] @ down - depth
    level = -1e-12 * hull.reach
    low = on_stack(int, MOST_LOW + 1)
    size = 1
    done = 0
    is_whole = True
    while done < size and is_whole:
        here = vertices[out[done]]
        shallow = here @ down - deep
        count = 0
        for neighbor in hull.neighbors[hull.starts[out[done]] : hull.starts[out[done] + 1]]:  # With no branch to guess.
            edge = here - vertices[neighbor]
            rise = edge @ down
            is_low = max(tilt * tilt * (edge @ edge) - rise * rise, shallow - rise) > 0
            low[count] = neighbor
            count = min(count + int(is_low & (rise >= level)), MOST_LOW)
        for neighbor in low[:count]:
            if not _is_listed(out[:size], neighbor):
                is_whole = size < len(out)
                if is_whole:
                    out[size] = neighbor
                    size += 1
        done += 1
    return _thinned(hull, down, tilt, deep, out[:size]) if size > 1 else 1, is_whole


@compiled
def _is_listed(listed: Buffer[int], vertex: int) -> bool:
    is_listed = False
    for other in listed:
        is_listed |= other == vertex
    return is_listed


@compiled
def _thinned(hull: Geom, down: Vec, tilt: float, deep: float, listed: Buffer[int]) -> int:
    """Sorts vertices by height, and keeps those that the tilt could take notably below each lower one that is kept."""
    vertices = hull.vertices
    for k in range(2, len(listed)):
        vertex = listed[k]
        i = k
        while i > 1 and vertices[listed[i - 1]] @ down < vertices[vertex] @ down:
            listed[i] = listed[i - 1]
            i -= 1
        listed[i] = vertex
    cluster = min(_CLUSTER * hull.reach, thickness_of(hull))
    notable = min(max(tilt - _RESTING, 0.0) * cluster, resolution_of(hull, hull))
    size = 1
    for vertex in listed[1:]:
        p = vertices[vertex]
        dip = math.inf
        for lower in listed[:size]:
            dip = min(
                dip, tilt * norm(vertices[lower] - p) - (0.0 if p @ down > deep else (vertices[lower] - p) @ down)
            )
        if dip > notable:
            listed[size] = vertex
            size += 1
    return size


@compiled
def few_lowest(hull: Geom, down: Vec, tilt: float, depth: float, out: Buffer[int]) -> Buffer[int]:
    """What `list_lowest` lists, if that is all and is few. Otherwise none."""
    size, is_whole = list_lowest(hull, down, tilt, depth, out) if tilt < STEEPEST else (0, False)
    spread = (hull.vertices[out[0]] - hull.vertices[out[max(size - 1, 0)]]) @ down
    most = MOST_FEW if spread > LEVEL * hull.reach else MOST_KEPT  # A level face needs only its corners.
    return out[: size if is_whole and size <= most else 0]


@compiled
def without_high_points(points: Buffer[ManifoldPoint], tilt: float) -> int:
    """Drops the points apart that this tilt leaves above another of their plane, and returns how many stay."""
    count = len(points)
    for k in range(count - 1 if tilt < STEEPEST else -1, -1, -1):
        point, normal, distance = points[k]
        is_high = False
        for other in points[: count if distance > 0 else 0]:
            rise = max(distance - other.distance, 0.0)
            apart = point - other.point
            is_high |= (rise * rise > tilt * tilt * (apart @ apart)) & (normal @ other.normal >= _ONE_PLANE)
        if is_high:
            count -= 1
            for i in range(k, count):
                points[i] = points[i + 1]
    return count


@compiled_loop
def flat_face_manifold(
    hull: Geom, X_WH: Pose, other: Geom, X_WO: Pose, sign: float, margin: float, arm: float, out: Buffer[ManifoldPoint]
) -> int:
    """Puts the low vertices' points in `out`, if they are few and over one face of a geom that `has_point_gap`.

    Returns how many, or UNSETTLED. `sign` is 1 if the hull is b, and else −1.
    """
    X_OH = relative(X_WO, X_WH)
    n = Vec(0, 0, 1)
    top = 0.0
    if other.kind != GeomKind.PLANE:
        n = flat_normal(other, point_gap(other, X_OH @ hull.center).normal)
        if n @ n == 0:
            return UNSETTLED
        top = support(other, n) @ n
    down = -n @ X_OH.R
    vertices = on_stack(int, MOST_LOW)
    vertices[0] = farthest_vertex(hull, down)
    least = (X_OH @ hull.vertices[vertices[0]]) @ n - top
    if least > margin:
        return 0
    reach = reach_of(margin, least)
    tilt = tilt_in_step(hull, reach - least, arm)
    low = few_lowest(hull, down, tilt, -least, vertices)
    if not len(low):
        return UNSETTLED
    count = 0
    normal = sign * (X_WO.R @ n)
    for k in low:
        vertex = X_OH @ hull.vertices[k]
        gap = point_gap(other, vertex)
        if gap.normal @ n < _ONE_PLANE:
            return UNSETTLED
        out[count] = ManifoldPoint(X_WO @ (vertex - gap.distance / 2 * n), normal, gap.distance)
        count += int(gap.distance <= reach)
    return reduce_manifold(out[:count], hull.reach, X_WH.R) if 1 < count <= MOST_KEPT else count
