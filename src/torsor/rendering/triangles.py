"""Rasterises a mesh of triangles, down its BVH.

The edge tests are made on rays, not on projected corners (Olano and Greer 1997). So a triangle that passes behind the
eye needs no clipping, and the same three numbers interpolate with the right perspective.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.aabb import AABB, inverse_direction, slab_distances
from torsor.collision.geoms.bvh import LEAF
from torsor.compiler import Mat, Pose, Vec, compiled, compiled_loop, on_stack
from torsor.rendering.pieces import Piece
from torsor.rendering.sah import DEEPEST
from torsor.rendering.screen import (
    SLACK,
    Screen,
    Window,
    box_window,
    covers,
    from_screen,
    is_open,
    is_visible,
    onto_screen,
    samples_in,
    triangle_window,
)
from torsor.spatial.compiled import largest, transposed

_FEW_FOR_NODES = 4  # With no more samples, a node costs less by its rays than by its children. It was measured.


class Entry(NamedTuple):
    """A node of a BVH and the depth at which a ray enters its box."""

    node: int
    depth: float


@compiled
def placed(X: Pose, corners: Mat) -> Mat:
    return Mat(X @ corners.x, X @ corners.y, X @ corners.z)


@compiled
def edges(corners: Mat) -> Mat:
    """`ray @ edges` is in proportion to the corners' weights where the ray meets their plane."""
    a, b, c = corners
    return Mat(b.cross(c - b), c.cross(a - c), a.cross(b - a))  # A small triangle far away keeps its digits.


@compiled_loop
def draw_triangles(screen: Screen, piece: Piece, p: int) -> None:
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
        elif samples_in(window) <= _FEW_FOR_NODES:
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
    inverse = inverse_direction(X_PS.R @ Vec(column, row, 1))
    slack = SLACK * (abs(eye) + abs(nodes[k].bounds.low) + abs(nodes[k].bounds.high)) + 1e-90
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
    least = Vec(1, 1, 1) * (-SLACK * abs(volume) / window.farthest)
    depths, near = screen.depth, screen.near
    for row in range(window.top, window.bottom):
        weights = start
        for column in range(window.left, window.right):
            if least <= weights:
                depth = abs(volume) / (weights @ Vec(1, 1, 1))
                k = row * screen.width + column
                if near <= depth < depths[k] and covers(opacity, column, row):
                    depths[k], screen.piece[k], screen.triangle[k] = depth, p, t
            weights += across
        start += down
