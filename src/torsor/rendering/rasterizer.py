"""Finds the nearest surface at each sample of a screen, with a z-buffer. Every depth is that of the sample's own ray.

A box that has no sample, or is hidden at all that it has, is skipped with all that is in it: a piece, a node of a BVH,
or a height field's block. One that has only a few is drawn by their rays.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.geom import own_aabb
from torsor.compiler import Buffer, compiled, compiled_loop, on_stack
from torsor.rendering.height_fields import draw_field
from torsor.rendering.pieces import Piece, PieceKind
from torsor.rendering.screen import (
    NOTHING,
    Screen,
)
from torsor.rendering.solids import draw_floor, draw_solid
from torsor.rendering.triangles import draw_triangles

_SORTED = 64  # The pieces that are put in order at a time.


class _Ranked(NamedTuple):
    piece: int
    depth: float  # Of its middle.


@compiled_loop
def rasterise(screen: Screen, pieces: Buffer[Piece]) -> None:
    """Draws the pieces. Near ones come first, to hide others. Floors come last, so what is flush with one shows."""
    for k in range(screen.width * screen.height):
        screen.depth[k] = screen.far
        screen.piece[k] = NOTHING
    order = on_stack(_Ranked, _SORTED)
    for first in range(0, len(pieces), _SORTED):
        count = min(len(pieces) - first, _SORTED)
        for n in range(count):
            entry = _Ranked(first + n, _middle_depth(screen, pieces[first + n]))
            k = n
            while k and order[k - 1].depth > entry.depth:
                order[k] = order[k - 1]
                k -= 1
            order[k] = entry
        for p, _ in order[:count]:
            piece = pieces[p]
            if piece.kind == PieceKind.TRIANGLES:
                draw_triangles(screen, piece, p)
            elif piece.kind == PieceKind.FIELD:
                draw_field(screen, piece, p)
            elif piece.kind == PieceKind.SOLID:
                draw_solid(screen, piece, p, own_aabb(piece.geom, 0.0))
    for p in range(len(pieces)):
        if pieces[p].kind == PieceKind.FLOOR:
            draw_floor(screen, pieces[p], p)


@compiled
def _middle_depth(screen: Screen, piece: Piece) -> float:
    middle = piece.X_WP.p
    if piece.kind == PieceKind.TRIANGLES and len(piece.triangles.nodes):
        low, high = piece.triangles.nodes[0].bounds
        middle = piece.X_WP @ (0.5 * (low + high))
    return math.inf if piece.kind == PieceKind.FIELD else middle @ screen.X_WE.R.z
