"""Rays against a height field, by a walk over its cells that skips the blocks which the ray passes above.

The blocks are a mipmap of extremes. Level 0 is the cells, and a block of each further level
is 4 by 4 of the one before. Places are in cells along x and y, and in metres along z. Distances stay in metres.
"""

import math

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.aabb import AABB, inverse_direction, slab_distances, widened
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.compiler import Vec, compiled, compiled_loop
from torsor.compiler.lang.memory import layout
from torsor.spatial.compiled import axis, norm

LEVEL_BITS = 2  # The bits of a cell's index that a level takes.
_FIRST_LEVEL = 2
_SLACK = 1e-9  # Of a cell, by which a triangle is widened, so that no ray slips between two.


def height_mipmap(heights: Array) -> tuple[Array, Array]:
    """A geom's `mipmap` and `level_starts`. The last level is one block."""
    highest = np.stack([-heights, heights])
    highest = np.maximum(highest[:, 1:], highest[:, :-1])
    highest = np.maximum(highest[:, :, 1:], highest[:, :, :-1])
    side = 1 << LEVEL_BITS
    levels = list[Array]()
    while not levels or highest[0].size > 1:
        whole = np.pad(highest, [(0, 0), *((0, -n % side) for n in highest.shape[1:])], constant_values=-np.inf)
        highest = np.max([whole[:, i::side, j::side] for i, j in np.ndindex(side, side)], axis=0)
        levels.append(highest.reshape(2, -1).T * (-1, 1))
    starts = np.cumsum([0, *map(len, levels[:-1])], dtype=np.int32)
    return np.ascontiguousarray(np.concatenate(levels)).view(layout(tuple[float, float])), starts


@compiled
def height_range(field: Geom, level: int, i: int, j: int) -> tuple[float, float]:
    """The lowest and the highest point of the block (i, j) of a level above 0."""
    return field.mipmap[field.level_starts[level - 1] + i * (((field.columns - 2) >> LEVEL_BITS * level) + 1) + j]


@compiled
def field_crossing(field: Geom, origin: Vec, d: Vec, best: Crossing) -> Crossing:
    """A ray's first crossing of the surface, or of the walls under its rim. One along z needs only its own cell."""
    scale = Vec(field.density.x, field.density.y, 1.0)
    p = origin * scale
    if d.x != 0 or d.y != 0:
        return _slanting(field, p, d * scale, best)
    if not (-_SLACK <= p.x <= field.rows - 1 + _SLACK and -_SLACK <= p.y <= field.columns - 1 + _SLACK):
        return best
    surface = _surface_at(field, p)
    distance = (surface.z - p.z) * d.z + 0.0
    return Crossing(distance, _normal(field, surface.x, surface.y)) if 0 <= distance < best.distance else best


@compiled
def _cell(x: float, points: int) -> int:
    return min(max(int(x), 0), points - 2)


@compiled
def _surface_at(field: Geom, p: Vec) -> Vec:
    """The rises across a cell along x and y, and the height, of the triangle that is straight below or above p."""
    i, j = _cell(p.x, field.rows), _cell(p.y, field.columns)
    u, v = p.x - i, p.y - j
    k = i * field.columns + j
    first, last = field.heights[k], field.heights[k + field.columns + 1]
    third = field.heights[k + 1 + (field.columns - 1) * int(u >= v)]
    rise_x, rise_y = third - first if u >= v else last - third, last - third if u >= v else third - first
    return Vec(rise_x, rise_y, first + u * rise_x + v * rise_y)


@compiled
def _normal(field: Geom, rise_x: float, rise_y: float) -> Vec:
    up = Vec(-rise_x * field.density.x, -rise_y * field.density.y, 1.0)
    return up * (1 / norm(up))


@compiled_loop
def _slanting(field: Geom, p: Vec, way: Vec, best: Crossing) -> Crossing:
    low, high = field.bvh.nodes[0].bounds
    inverse = inverse_direction(way)
    box = AABB(Vec(0, 0, low.z), Vec(field.rows - 1, field.columns - 1, high.z))
    enter, leave = slab_distances(widened(box, p), inverse)
    start, stop = max(enter.x, enter.y), min(leave.x, leave.y)
    first, last = max(max(start, enter.z), 0.0), min(min(stop, leave.z), best.distance)
    if not first <= last:
        return best
    if first == start < best.distance and _is_below(field, p + start * way):
        side = int(enter.y > enter.x)
        return Crossing(start, axis(side) * math.copysign(1.0, -way[side]))
    found = walk(field, p, way, inverse, min(_FIRST_LEVEL, len(field.level_starts)), first, last, 0.0)
    if found.z < best.distance:
        return Crossing(found.z + 0.0, _normal(field, found.x, found.y))
    if last == stop < best.distance and _is_below(field, p + stop * way):
        side = int(leave.y < leave.x)
        return Crossing(stop, axis(side) * math.copysign(1.0, way[side]))
    return best


@compiled
def _is_below(field: Geom, p: Vec) -> bool:
    return p.z <= _surface_at(field, p).z


@compiled
def walk(field: Geom, p: Vec, way: Vec, inverse: Vec, level: int, t: float, stop: float, least: float) -> Vec:
    """The first triangle that p + t·way crosses past `least`, in the cells from t to `stop`, starting at a level.

    It gives that triangle's rises along x and y, and the t, or inf. The cell (i, j) never moves back, so the walk ends.
    """
    i, j = _cell(p.x + t * way.x, field.rows), _cell(p.y + t * way.y, field.columns)
    ahead_i, ahead_j = int(inverse.x > 0), int(inverse.y > 0)
    never_i, never_j = math.inf if way.x == 0 else 0.0, math.inf if way.y == 0 else 0.0
    z = p.z - _SLACK * (1 + abs(p.z))
    while True:
        shift = LEVEL_BITS * level
        edge_i, edge_j = (i >> shift) + ahead_i << shift, (j >> shift) + ahead_j << shift
        t_i, t_j = (edge_i - p.x) * inverse.x + never_i, (edge_j - p.y) * inverse.y + never_j
        out = min(min(t_i, t_j), stop)
        lowest = z + min(way.z * t, way.z * out)
        if not level:
            a, b, c, d = corner_heights(field, i, j)
            if lowest <= max(max(a, b), max(c, d)):
                rise_x, rise_y = Vec(b - a, c - d, 0), Vec(c - b, d - a, 0)  # Of its two triangles.
                distances = _distances(p - Vec(i, j, a), way, rise_x, rise_y, least)
                if min(distances.x, distances.y) < math.inf:
                    k = int(distances.y < distances.x)
                    return Vec(rise_x[k], rise_y[k], distances[k])
        else:
            peak = height_range(field, level, i >> shift, j >> shift)[1]
            if lowest <= peak:
                level -= 1
                t = max(t, (peak - z) * inverse.z) if way.z < 0 else t
                i = _onward(i, edge_i - ahead_i, p.x + t * way.x, field.rows)
                j = _onward(j, edge_j - ahead_j, p.y + t * way.y, field.columns)
                continue
        t = out
        is_along_i = t_i <= t_j
        i, j = (
            edge_i + ahead_i - 1 if is_along_i else _onward(i, edge_i - ahead_i, p.x + t * way.x, field.rows),
            _onward(j, edge_j - ahead_j, p.y + t * way.y, field.columns) if is_along_i else edge_j + ahead_j - 1,
        )
        if not (out < stop and 0 <= i < field.rows - 1 and 0 <= j < field.columns - 1):
            return Vec(0, 0, math.inf)
        is_aligned = not (edge_i if is_along_i else edge_j) & (1 << shift + LEVEL_BITS) - 1
        level += int(is_aligned & (level < len(field.level_starts)))


@compiled
def _onward(cell: int, last: int, x: float, points: int) -> int:
    """The cell that has x, among those from the present one to the last of its block."""
    return min(max(min(int(x), points - 2), min(cell, last)), max(cell, last))


@compiled
def corner_heights(field: Geom, i: int, j: int) -> tuple[float, float, float, float]:
    """The heights of a cell's corners, anticlockwise from the first."""
    corners = field.heights[i * field.columns + j :]
    return corners[0], corners[field.columns], corners[field.columns + 1], corners[1]


@compiled
def _distances(p: Vec, way: Vec, rise_x: Vec, rise_y: Vec, least: float) -> Vec:
    """Where a ray crosses each of a cell's triangles, or inf if it does not past `least`. p is from the corner."""
    t = (p.x * rise_x + p.y * rise_y - p.z) / (way.z * Vec(1, 1, 1) - way.x * rise_x - way.y * rise_y)
    u, v = way.x * t + p.x, way.y * t + p.y
    inside = u.min(v).min(Vec(1, 1, 1) - u.max(v)).min(Vec(1, -1, 0) * (u - v)) + _SLACK
    never = Vec(1, 1, 1) * math.inf
    return inside.where((-t + least).where(never, t), never)
