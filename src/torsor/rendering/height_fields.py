"""Rasterises a height field, down its mipmap."""

import math
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB, inverse_direction, slab_distances, widened
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.height_grid import depth_under
from torsor.collision.geoms.height_rays import LEVEL_BITS, corner_heights, height_range, walk
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.rendering.pieces import Piece
from torsor.rendering.screen import (
    SLACK,
    Screen,
    Window,
    box_window,
    from_screen,
    is_open,
    is_visible,
    onto_screen,
    projected,
    samples_in,
    window_around,
)
from torsor.rendering.solids import draw_solid
from torsor.spatial.compiled import largest

_SIDE = 1 << LEVEL_BITS
_BLOCK_POINTS = (_SIDE + 1) ** 2
_MOST_WAITING = 12 * _SIDE**2  # Blocks: the children of one at each level of the longest field.
# With no more samples, a block costs less by its rays than by its cells, or by its children. Both were measured.
_FEW_FOR_CELLS, _FEW_FOR_CHILDREN = 4, 12


class Block(NamedTuple):
    """Of a height field's mipmap."""

    level: int
    i: int
    j: int
    window: Window


class SeenCell(NamedTuple):
    i: int
    j: int
    left: int  # These are its window's.
    right: int
    top: int
    bottom: int


@compiled_loop
def draw_field(screen: Screen, piece: Piece, p: int) -> None:
    """Goes down the mipmap with the nearest blocks first, so that they hide the others.

    An eye that is beside the field or under it may see its walls or its underside, and casts rays at it all.
    G is the frame of the grid, in which x and y count cells.
    """
    field = piece.geom
    X_SP = onto_screen(screen, piece.X_WP)
    X_PS = from_screen(screen, piece.X_WP)
    if not -math.inf < depth_under(field, X_PS.p) < 0 or piece.opacity < 1 or screen.width < 3:
        draw_solid(screen, piece, p, field.bvh.nodes[0].bounds)
        return
    scale = Vec(field.density.x, field.density.y, 1.0)
    X_SG = Pose(Mat(X_SP.R.x / scale.x, X_SP.R.y / scale.y, X_SP.R.z), X_SP.p)
    X_GS = Pose(Mat(scale * X_PS.R.x, scale * X_PS.R.y, scale * X_PS.R.z), scale * X_PS.p)
    for k in range(len(screen.depth)):
        screen.behind[k] = screen.depth[k]
    waiting = on_stack(Block, _MOST_WAITING)
    top = len(field.level_starts)
    waiting[0] = Block(top, 0, 0, box_window(screen, X_SG, _box_of(field, top, 0, 0)))
    count = 1
    while count:
        count -= 1
        level, i, j, window = waiting[count]
        if not is_visible(screen, window):
            continue
        if samples_in(window) <= (_FEW_FOR_CELLS if level == 1 else _FEW_FOR_CHILDREN):
            _walk_block(screen, field, X_GS, window, level, _box_of(field, level, i, j))
        elif level == 1:
            _draw_cells(screen, field, X_SG, X_GS, i * _SIDE, j * _SIDE)
        else:
            bits = LEVEL_BITS * (level - 1)
            own_i, own_j = int(X_GS.p.x) >> bits, int(X_GS.p.y) >> bits
            rows = min((field.rows - 2 >> bits) + 1 - i * _SIDE, _SIDE)
            columns = min((field.columns - 2 >> bits) + 1 - j * _SIDE, _SIDE)
            for a in range(rows):
                child_i = _from_afar(i * _SIDE, rows, own_i, a)
                for b in range(columns):
                    child_j = _from_afar(j * _SIDE, columns, own_j, b)
                    window = box_window(screen, X_SG, _box_of(field, level - 1, child_i, child_j))
                    waiting[count] = Block(level - 1, child_i, child_j, window)
                    count += int(is_open(window))
    for k in range(len(screen.depth)):
        if screen.depth[k] < screen.behind[k]:
            screen.piece[k] = p


@compiled
def _box_of(field: Geom, level: int, i: int, j: int) -> AABB:
    low, high = height_range(field, level, i, j)
    side = 1 << LEVEL_BITS * level
    last_i, last_j = min((i + 1) * side, field.rows - 1), min((j + 1) * side, field.columns - 1)
    return AABB(Vec(i * side, j * side, low), Vec(last_i, last_j, high))


@compiled
def _from_afar(first: int, count: int, own: int, k: int) -> int:
    """The k-th of some indices, which come in to the eye's own from below, and then from above."""
    below = min(max(own - first, 0), count)
    return first + (k if k < below else count - 1 - (k - below))


@compiled_loop
def _walk_block(screen: Screen, field: Geom, X_GS: Pose, window: Window, level: int, box: AABB) -> None:
    """Takes each ray of a window through a block."""
    around = widened(box, X_GS.p)
    for row in range(window.top, window.bottom):
        for column in range(window.left, window.right):
            k = row * screen.width + column
            way = X_GS.R @ Vec(column, row, 1)
            inverse = inverse_direction(way)
            enter, leave = slab_distances(around, inverse)
            start, stop = max(largest(enter), screen.near), min(-largest(-leave), screen.depth[k])
            if start <= stop:
                depth = walk(field, X_GS.p, way, inverse, level - 1, start, stop, screen.near).z
                screen.depth[k] = min(screen.depth[k], depth)


@compiled_loop
def _draw_cells(screen: Screen, field: Geom, X_SG: Pose, X_GS: Pose, first_i: int, first_j: int) -> None:
    """Draws the cells of the block that starts at a vertex."""
    last_i, last_j = min(first_i + _SIDE, field.rows - 1), min(first_j + _SIDE, field.columns - 1)
    heights, places = on_stack(float, _BLOCK_POINTS), on_stack(Vec, _BLOCK_POINTS)
    for i in range(_SIDE + 1):  # In a loop of their own, their cache misses overlap.
        line = field.heights[min(first_i + i, last_i) * field.columns :]
        for j in range(_SIDE + 1):
            heights[i * (_SIDE + 1) + j] = line[min(first_j + j, last_j)]
    for i in range(_SIDE + 1):
        foot = X_SG @ Vec(first_i + i, first_j, 0)
        for k in range(i * (_SIDE + 1), (i + 1) * (_SIDE + 1)):
            places[k] = projected(foot + heights[k] * X_SG.R.z)
            foot += X_SG.R.y
    seen = on_stack(SeenCell, _SIDE**2)
    count = 0
    for i in range(first_i, last_i):
        for j in range(first_j, last_j):
            four = places[(i - first_i) * (_SIDE + 1) + j - first_j :]
            a, b, c, d = four[0], four[_SIDE + 1], four[_SIDE + 2], four[1]
            low, high = a.min(b).min(c.min(d)), a.max(b).max(c.max(d))
            window = window_around(screen, AABB(low, high))
            if low.z < screen.near:
                window = _cut_cell(screen, field, X_SG, i, j)
            seen[count] = SeenCell(i, j, window.left, window.right, window.top, window.bottom)
            count += int(is_open(window))
    for cell in seen[:count]:
        _fill_cell(screen, field, X_GS, cell)


@compiled
def _fill_cell(screen: Screen, field: Geom, X_GS: Pose, cell: SeenCell) -> None:
    """Draws the upper faces of a cell. No branch here could be predicted, so it has one loop and no other.

    Each vector has a number for each of three samples of a row. The plane through the eye and the cell's diagonal says
    which triangle a ray can meet. A gap is from the eye up to a triangle's plane, and 0 if that faces away.
    """
    i, j, left, right, top, bottom = cell
    a, b, c, d = corner_heights(field, i, j)
    eye = X_GS.p - Vec(i, j, a)
    parting = Vec(1, 1, c - a).cross(eye)
    ones = Vec(1, 1, 1)
    first_gap, second_gap = min(-eye @ Vec(a - b, b - c, 1), 0.0) * ones, min(-eye @ Vec(d - c, a - d, 1), 0.0) * ones
    across, down, corner = X_GS.R
    depths, width, near = screen.depth, screen.width, screen.near
    runs = (right - left + 2) // 3
    run, row = 0, top
    for _ in range(runs * (bottom - top) * int(min(first_gap.x, second_gap.x) < 0)):
        column = min(left + 3 * run, width - 3)
        columns, start = Vec(0, 1, 2) + float(column), corner + float(row) * down
        x, y, z = across.x * columns + start.x, across.y * columns + start.y, across.z * columns + start.z
        side = parting.x * x + parting.y * y + parting.z * z
        rise_x, rise_y = side.where((b - a) * ones, (c - d) * ones), side.where((c - b) * ones, (d - a) * ones)
        t = side.where(first_gap, second_gap) / (z - rise_x * x - rise_y * y)
        off_middle = abs(t * x + (eye.x - 0.5)).max(abs(t * y + (eye.y - 0.5)))
        found = (-off_middle + (0.5 + SLACK)).min(t - near).where(t, math.inf * ones)
        three = depths[row * width + column :]
        three[0], three[1], three[2] = min(three[0], found.x), min(three[1], found.y), min(three[2], found.z)
        wraps = int(run + 1 == runs)
        run += 1 - wraps * runs
        row += wraps


@compiled
def _cut_cell(screen: Screen, field: Geom, X_SG: Pose, i: int, j: int) -> Window:
    """The window of a cell that is not wholly past the near plane."""
    a, b, c, d = corner_heights(field, i, j)
    box = AABB(Vec(i, j, min(min(a, b), min(c, d))), Vec(i + 1, j + 1, max(max(a, b), max(c, d))))
    return box_window(screen, X_SG, box)
