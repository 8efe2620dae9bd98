"""Finds the nearest surface at each sample of a screen, with a z-buffer. Every depth is that of the sample's own ray.

The edge tests are made on rays, not on projected corners (Olano and Greer 1997). So a triangle that passes behind the
eye needs no clipping, and the same three numbers interpolate with the right perspective. A box that has no sample, or
is hidden at all that it has, is skipped with all that is in it: a piece, a node of a BVH, or a height field's block.
One that has only a few is drawn by their rays.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.bvh import LEAF
from torsor.collision.geoms.geom import Geom, own_aabb
from torsor.collision.geoms.height_grid import depth_under
from torsor.collision.geoms.height_rays import (
    LEVEL_BITS,
    corner_heights,
    height_range,
    inverse_of,
    slab_distances,
    walk,
    widened,
)
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.collision.narrowphase.ray_intersection import first_crossing
from torsor.compiler import Buffer, Mat, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.rendering.pieces import Piece, PieceKind
from torsor.rendering.sah import DEEPEST
from torsor.rendering.screen import (
    NOTHING,
    Screen,
    Window,
    box_window,
    from_screen,
    is_open,
    is_visible,
    onto_screen,
    projected,
    triangle_window,
    window_around,
)
from torsor.spatial.compiled import largest, norm, transposed

_SLACK = 1e-9  # Of a triangle, by which it is widened, so that no sample falls between two.
_FLUSH = 1e-6  # Of a depth. What lies this near a floor shows on it, as a mesh in float32 would not otherwise.
_SIDE = 1 << LEVEL_BITS
_BLOCK_POINTS = (_SIDE + 1) ** 2
_MOST_WAITING = 12 * _SIDE**2  # Blocks: the children of one at each level of the longest field.
# With no more samples, a block costs less by its rays than by its cells, or by its children. Both were measured.
_FEW_FOR_CELLS, _FEW_FOR_CHILDREN = 4, 12
_FEW_FOR_NODES = 4  # Likewise, a node of a BVH.
_SORTED = 64  # The pieces that are put in order at a time.


class Entry(NamedTuple):
    """A node of a BVH and the depth at which a ray enters its box, or a piece and the depth of its middle."""

    node: int
    depth: float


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
def rasterise(screen: Screen, pieces: Buffer[Piece]) -> None:
    """Near pieces come first, so that they hide others. Floors come last, so that what is flush with one shows."""
    for k in range(screen.width * screen.height):
        screen.depth[k] = screen.far
        screen.piece[k] = NOTHING
    order = on_stack(Entry, _SORTED)
    for first in range(0, len(pieces), _SORTED):
        count = min(len(pieces) - first, _SORTED)
        for n in range(count):
            entry = Entry(first + n, _middle_depth(screen, pieces[first + n]))
            k = n
            while k and order[k - 1].depth > entry.depth:
                order[k] = order[k - 1]
                k -= 1
            order[k] = entry
        for p, _ in order[:count]:
            piece = pieces[p]
            if piece.kind == PieceKind.TRIANGLES:
                _draw_triangles(screen, piece, p)
            elif piece.kind == PieceKind.FIELD:
                _draw_field(screen, piece, p)
            elif piece.kind == PieceKind.SOLID:
                _cast(screen, piece, p, own_aabb(piece.geom, 0.0))
    for p in range(len(pieces)):
        if pieces[p].kind == PieceKind.FLOOR:
            _draw_floor(screen, pieces[p], p)


@compiled
def _middle_depth(screen: Screen, piece: Piece) -> float:
    middle = piece.X_WP.p
    if piece.kind == PieceKind.TRIANGLES and len(piece.triangles.nodes):
        low, high = piece.triangles.nodes[0].bounds
        middle = piece.X_WP @ (0.5 * (low + high))
    return math.inf if piece.kind == PieceKind.FIELD else middle @ screen.X_WE.R.z


@compiled
def placed(X: Pose, corners: Mat) -> Mat:
    return Mat(X @ corners.x, X @ corners.y, X @ corners.z)


@compiled
def edges(corners: Mat) -> Mat:
    """`ray @ edges` is in proportion to the corners' weights where the ray meets their plane."""
    a, b, c = corners
    return Mat(b.cross(c - b), c.cross(a - c), a.cross(b - a))  # A small triangle far away keeps its digits.


@compiled_loop
def _draw_triangles(screen: Screen, piece: Piece, p: int) -> None:
    """Goes down the BVH with the nearer child first, so that it hides the other."""
    X_SP = onto_screen(screen, piece.X_WP)
    X_PS = from_screen(screen, piece.X_WP)
    nodes = piece.triangles.nodes
    waiting = on_stack(int, DEEPEST + 1)
    waiting[0] = 0
    count = int(len(nodes) > 0)
    while count:
        count -= 1
        k = waiting[count]
        window = box_window(screen, X_SP, nodes[k].bounds)
        if not is_visible(screen, window):
            continue
        if nodes[k].count <= LEAF:
            _draw_leaf(screen, piece, p, X_SP, X_PS.p, k)
        elif _samples_in(window) <= _FEW_FOR_NODES:
            for row in range(window.top, window.bottom):
                for column in range(window.left, window.right):
                    if screen.depth[row * screen.width + column] >= window.nearest:
                        _trace(screen, piece, p, X_SP, X_PS, k, column, row)
        else:
            first, second = k + 1, nodes[k + 1].skip
            one, other = nodes[first].bounds, nodes[second].bounds
            is_nearer = (X_SP.R @ (one.low + one.high - other.low - other.high)).z <= 0
            waiting[count], waiting[count + 1] = second if is_nearer else first, first if is_nearer else second
            count += 2


@compiled
def _samples_in(window: Window) -> int:
    return (window.right - window.left) * (window.bottom - window.top)


@compiled
def _shows(piece: Piece, eye: Vec, corners: Mat) -> bool:
    """Unless the piece is one-sided, both faces of a triangle are drawn, since files wind them either way."""
    a, b, c = corners
    return not (piece.is_one_sided and (a - eye) @ (b - a).cross(c - a) > 0)


@compiled
def _draw_leaf(screen: Screen, piece: Piece, p: int, X_SP: Pose, eye: Vec, leaf: int) -> None:
    node = piece.triangles.nodes[leaf]
    for t in range(node.first, node.first + node.count):
        if _shows(piece, eye, piece.triangles.corners[t]):
            corners = placed(X_SP, piece.triangles.corners[t])
            window = triangle_window(screen, corners.x, corners.y, corners.z)
            if is_open(window):
                _fill(screen, window, corners, piece.opacity, p, t)


@compiled
def _trace(screen: Screen, piece: Piece, p: int, X_SP: Pose, X_PS: Pose, k: int, column: int, row: int) -> None:
    """Draws what is below a node at one sample. Its ray misses many boxes whose windows would have that sample."""
    nodes = piece.triangles.nodes
    eye = X_PS.p
    inverse = inverse_of(X_PS.R @ Vec(column, row, 1))
    slack = _SLACK * (abs(eye) + abs(nodes[k].bounds.low) + abs(nodes[k].bounds.high)) + 1e-90
    ends = AABB(eye + slack, eye - slack)
    depth, near = screen.depth[row * screen.width + column :], screen.near
    waiting = on_stack(Entry, DEEPEST + 1)
    waiting[0] = Entry(k, _entry_depth(nodes[k].bounds, ends, inverse, near))
    count = 1
    while count:
        count -= 1
        k, enter = waiting[count]
        while enter < depth[0] and nodes[k].count > LEAF:
            first, second = k + 1, nodes[k + 1].skip
            one = _entry_depth(nodes[first].bounds, ends, inverse, near)
            other = _entry_depth(nodes[second].bounds, ends, inverse, near)
            waiting[count] = Entry(second if one <= other else first, max(one, other))
            count += int(max(one, other) < depth[0])
            k, enter = first if one <= other else second, min(one, other)
        for t in range(nodes[k].first, nodes[k].first + nodes[k].count * int(enter < depth[0])):
            if _shows(piece, eye, piece.triangles.corners[t]):
                a, b, c = corners = placed(X_SP, piece.triangles.corners[t])
                window = Window(column, column + 1, row, row + 1, enter, a.max(b).max(c).z)
                _fill(screen, window, corners, piece.opacity, p, t)


@compiled
def _entry_depth(box: AABB, eyes: AABB, inverse: Vec, near: float) -> float:
    """Where a ray is first in a box, or inf. Each side is measured from an eye of its own, which widens the box."""
    enter, leave = slab_distances(AABB(box.low - eyes.low, box.high - eyes.high), inverse)
    start = max(largest(enter), near)
    return start if start <= -largest(-leave) else math.inf


@compiled
def _fill(screen: Screen, window: Window, corners: Mat, opacity: float, p: int, t: int) -> None:
    """Draws a triangle with these homogeneous corners.

    With X, Y and Z the rows of `corners`, the weights at a sample are (X − column·Z) × (Y − row·Z), up to a factor.
    Columns and rows count from the window's corner, so that a small triangle keeps its digits.
    """
    X, Y, Z = transposed(corners)
    X, Y = X - float(window.left) * Z, Y - float(window.top) * Z
    start = X.cross(Y)
    volume = start @ Z
    sign = math.copysign(1.0, volume)
    start, across, down = sign * start, Y.cross(sign * Z), (sign * Z).cross(X)
    least = Vec(1, 1, 1) * (-_SLACK * abs(volume) / window.farthest)
    depths, near = screen.depth, screen.near
    for row in range(window.top, window.bottom):
        weights = start
        for column in range(window.left, window.right):
            if least <= weights:
                depth = abs(volume) / (weights @ Vec(1, 1, 1))
                k = row * screen.width + column
                if near <= depth < depths[k] and _covers(opacity, column, row):
                    depths[k], screen.piece[k], screen.triangle[k] = depth, p, t
            weights += across
        start += down


@compiled
def _covers(opacity: float, column: int, row: int) -> bool:
    """What is not opaque takes one, two or three of each four samples, which blend when they are averaged."""
    if opacity >= 1:
        return True
    rank = 2 * ((column ^ row) & 1) + (row & 1)
    return opacity > (0.0 if rank == 0 else (rank + 0.5) / 4)


@compiled_loop
def _cast(screen: Screen, piece: Piece, p: int, box: AABB) -> None:
    """Casts the rays that meet a box at the geom that is in it."""
    window = box_window(screen, onto_screen(screen, piece.X_WP), box)
    if not is_open(window):
        return
    X_PS = from_screen(screen, piece.X_WP)
    around = widened(box, X_PS.p)
    for row in range(window.top, window.bottom):
        for column in range(window.left, window.right):
            k = row * screen.width + column
            way = X_PS.R @ Vec(column, row, 1)
            enter, leave = slab_distances(around, inverse_of(way))
            start, stop = max(screen.near, (1 - _FLUSH) * largest(enter)), screen.depth[k]
            if start <= min(stop, -largest(-leave)) and _covers(piece.opacity, column, row):
                depth, normal = crossing_between(piece.geom, X_PS.p, way, start, stop)
                if depth < stop and not (piece.is_one_sided and normal @ way > 0):
                    screen.depth[k], screen.piece[k] = depth, p


@compiled
def crossing_between(geom: Geom, eye: Vec, way: Vec, start: float, stop: float) -> Crossing:
    """The first crossing of eye + depth·way between two depths, by its depth. A miss has the normal −way, at inf."""
    length = norm(way)
    reach = (stop - start) * length
    distance, normal = first_crossing(geom, eye + start * way, way * (1 / length), Crossing(reach, -way))
    return Crossing(start + distance / length if distance < reach else math.inf, normal)


@compiled_loop
def _draw_floor(screen: Screen, piece: Piece, p: int) -> None:
    R_PS, eye = from_screen(screen, piece.X_WP)
    for row in range(screen.height if eye.z > 0 else 0):
        first = R_PS.z.z + row * R_PS.y.z
        for column in range(screen.width):
            k = row * screen.width + column
            depth = -eye.z / (first + column * R_PS.x.z)
            if screen.near <= depth < (1 - _FLUSH) * screen.depth[k] + _FLUSH * screen.setback:
                screen.depth[k], screen.piece[k] = depth, p


@compiled_loop
def _draw_field(screen: Screen, piece: Piece, p: int) -> None:
    """Goes down the mipmap with the nearest blocks first, so that they hide the others.

    An eye that is beside the field or under it may see its walls or its underside, and casts rays at it all.
    G is the frame of the grid, in which x and y count cells.
    """
    field = piece.geom
    X_SP = onto_screen(screen, piece.X_WP)
    X_PS = from_screen(screen, piece.X_WP)
    if not -math.inf < depth_under(field, X_PS.p) < 0 or piece.opacity < 1 or screen.width < 3:
        _cast(screen, piece, p, field.bvh.nodes[0].bounds)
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
        if _samples_in(window) <= (_FEW_FOR_CELLS if level == 1 else _FEW_FOR_CHILDREN):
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
            inverse = inverse_of(way)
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
        found = (-off_middle + (0.5 + _SLACK)).min(t - near).where(t, math.inf * ones)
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
