"""Rays against a height field, by a walk over its cells that skips the blocks which the ray passes above.

The blocks are a maximum mipmap (Tevs, Ihrke and Seidel 2008). Level 0 is the cells, and a block of each further level
is 4 by 4 of the one before. Places are in cells along x and y, and in metres along z. Distances stay in metres.
"""

import math

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.compiler import Vec, compiled, compiled_loop
from torsor.spatial.compiled import axis, norm

_SHIFT = 2  # The bits of a cell's index that a level takes.
_FIRST_LEVEL = 2
_SLACK = 1e-9  # Of a cell, by which a triangle is widened, so that no ray slips between two.


def peak_levels(heights: Array) -> tuple[Array, Array]:
    """A geom's `peaks` and `peak_starts`."""
    along = np.maximum(heights[1:], heights[:-1])
    levels = [np.maximum(along[:, 1:], along[:, :-1])]
    side = 1 << _SHIFT
    while levels[-1].size > 1:
        whole = np.pad(levels[-1], [(0, -n % side) for n in levels[-1].shape], constant_values=-np.inf)
        levels.append(np.max([whole[i::side, j::side] for i, j in np.ndindex(side, side)], axis=0))
    starts = np.cumsum([0, *(level.size for level in levels[1:])])[:-1]
    return np.concatenate([np.zeros(0), *(level.ravel() for level in levels[1:])]), starts.astype(np.int32)


@compiled
def peak_of(field: Geom, level: int, i: int, j: int) -> float:
    """The highest point of the block (i, j) of a level above 0."""
    return field.peaks[field.peak_starts[level - 1] + i * (((field.columns - 2) >> _SHIFT * level) + 1) + j]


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
    first, last = field.vertices[k].z, field.vertices[k + field.columns + 1].z
    third = field.vertices[k + 1 + (field.columns - 1) * int(u >= v)].z
    rise_x, rise_y = third - first if u >= v else last - third, last - third if u >= v else third - first
    return Vec(rise_x, rise_y, first + u * rise_x + v * rise_y)


@compiled
def _normal(field: Geom, rise_x: float, rise_y: float) -> Vec:
    up = Vec(-rise_x * field.density.x, -rise_y * field.density.y, 1.0)
    return up * (1 / norm(up))


@compiled_loop
def _slanting(field: Geom, p: Vec, way: Vec, best: Crossing) -> Crossing:
    low, high = field.bvh.nodes[0].bounds
    low, high = Vec(0, 0, low.z), Vec(field.rows - 1, field.columns - 1, high.z)
    slack = 1e-14 * (abs(p) + abs(low) + abs(high)) + 1e-100
    inverse = Vec(1, 1, 1) / abs(way).max(Vec(1e-100, 1e-100, 1e-100)).copysign(way)
    to_low, to_high = (low - slack - p) * inverse, (high + slack - p) * inverse
    enter, leave = to_low.min(to_high), to_low.max(to_high)
    start, stop = max(enter.x, enter.y), min(leave.x, leave.y)
    first, last = max(max(start, enter.z), 0.0), min(min(stop, leave.z), best.distance)
    if not first <= last:
        return best
    if first == start < best.distance and _is_below(field, p + start * way):
        side = int(enter.y > enter.x)
        return Crossing(start, axis(side) * math.copysign(1.0, -way[side]))
    found = _walk(field, p, way, inverse, first, last, best)
    if last == stop < found.distance and _is_below(field, p + stop * way):
        side = int(leave.y < leave.x)
        return Crossing(stop, axis(side) * math.copysign(1.0, way[side]))
    return found


@compiled
def _is_below(field: Geom, p: Vec) -> bool:
    return p.z <= _surface_at(field, p).z


@compiled
def _walk(field: Geom, p: Vec, way: Vec, inverse: Vec, t: float, stop: float, best: Crossing) -> Crossing:
    """Goes through the blocks from t to `stop`. The cell (i, j) never moves against the ray, so the walk ends."""
    i, j = _cell(p.x + t * way.x, field.rows), _cell(p.y + t * way.y, field.columns)
    ahead_i, ahead_j = int(inverse.x > 0), int(inverse.y > 0)
    never_i, never_j = math.inf if way.x == 0 else 0.0, math.inf if way.y == 0 else 0.0
    z = p.z - _SLACK * (1 + abs(p.z))
    level = min(_FIRST_LEVEL, len(field.peak_starts))
    while True:
        shift = _SHIFT * level
        edge_i, edge_j = (i >> shift) + ahead_i << shift, (j >> shift) + ahead_j << shift
        t_i, t_j = (edge_i - p.x) * inverse.x + never_i, (edge_j - p.y) * inverse.y + never_j
        out = min(min(t_i, t_j), stop)
        lowest = z + way.z * (out if way.z < 0 else t)
        if not level:
            found = _in_cell(field, i, j, p, way, lowest, best)
            if found.distance < best.distance:
                return found
        elif lowest <= peak_of(field, level, i >> shift, j >> shift):
            peak = peak_of(field, level, i >> shift, j >> shift)
            level -= 1
            if way.z < 0 and z + way.z * t > peak:
                t = (peak - z) * inverse.z
                i = _onward(i, edge_i - ahead_i, p.x + t * way.x, field.rows)
                j = _onward(j, edge_j - ahead_j, p.y + t * way.y, field.columns)
            continue
        if not out < stop:
            return best
        t = out
        if t_i <= t_j:
            edge = edge_i
            i, j = edge_i + ahead_i - 1, _onward(j, edge_j - ahead_j, p.y + t * way.y, field.columns)
        else:
            edge = edge_j
            i, j = _onward(i, edge_i - ahead_i, p.x + t * way.x, field.rows), edge_j + ahead_j - 1
        if not (0 <= i < field.rows - 1 and 0 <= j < field.columns - 1):
            return best
        level += int(level < len(field.peak_starts) and not edge & (1 << shift + _SHIFT) - 1)


@compiled
def _onward(cell: int, last: int, x: float, points: int) -> int:
    """The cell that has x, among those from the present one to the last of its block."""
    return min(max(_cell(x, points), min(cell, last)), max(cell, last))


@compiled
def _in_cell(field: Geom, i: int, j: int, p: Vec, way: Vec, lowest: float, best: Crossing) -> Crossing:
    """The crossing of a cell's two triangles, by a ray that comes down to `lowest` in it."""
    corners = field.vertices[i * field.columns + j :]
    a, b, c, d = corners[0].z, corners[field.columns].z, corners[field.columns + 1].z, corners[1].z
    if lowest > max(max(a, b), max(c, d)):
        return best
    own = p - Vec(i, j, a)
    for rise_x, rise_y, side in ((b - a, c - b, 1.0), (c - d, d - a, -1.0)):
        up = Vec(-rise_x, -rise_y, 1.0)
        t = -(own @ up) / (way @ up)
        at = own + t * way
        if 0 <= t < best.distance and min(min(min(at.x, at.y), 1 - max(at.x, at.y)), side * (at.x - at.y)) >= -_SLACK:
            best = Crossing(t + 0.0, _normal(field, rise_x, rise_y))
    return best
