"""Draws curved shapes and planes, by casting each sample's ray at them."""

import math

from torsor.collision.geoms.aabb import AABB, inverse_direction, slab_distances, widened
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.collision.narrowphase.ray_intersection import first_crossing
from torsor.compiler import Vec, compiled, compiled_loop
from torsor.rendering.pieces import Piece
from torsor.rendering.screen import (
    Screen,
    box_window,
    covers,
    from_screen,
    is_open,
    onto_screen,
)
from torsor.spatial.compiled import largest, norm

_FLUSH = 1e-6  # Of a depth. What lies this near a floor shows on it, as a mesh in float32 would not otherwise.


@compiled_loop
def draw_solid(screen: Screen, piece: Piece, p: int, box: AABB) -> None:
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
            enter, leave = slab_distances(around, inverse_direction(way))
            start, stop = max(screen.near, (1 - _FLUSH) * largest(enter)), screen.depth[k]
            if start <= min(stop, -largest(-leave)) and covers(piece.opacity, column, row):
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
def draw_floor(screen: Screen, piece: Piece, p: int) -> None:
    R_PS, eye = from_screen(screen, piece.X_WP)
    for row in range(screen.height if eye.z > 0 else 0):
        first = R_PS.z.z + row * R_PS.y.z
        for column in range(screen.width):
            k = row * screen.width + column
            depth = -eye.z / (first + column * R_PS.x.z)
            if screen.near <= depth < (1 - _FLUSH) * screen.depth[k] + _FLUSH * screen.setback:
                screen.depth[k], screen.piece[k] = depth, p
