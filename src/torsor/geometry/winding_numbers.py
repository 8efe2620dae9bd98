"""Finds where a closed surface's winding number is neither 0 nor 1, as it is where the surface has a self-intersection.

A lattice of parallel rays is cast through the surface. Along a ray, the winding number is the sum of the signs of the
crossings so far. A chord's length is continuous in where its ray is, since no face of a drawn part lies along the rays.
So the sum over the chords converges fast, and faces that touch or coincide need no case of their own.
"""

import math
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.compiler import Buffer, Int32, Vec, compiled, compiled_loop
from torsor.geometry import stitching
from torsor.geometry.triangles import TriangleMesh
from torsor.spatial import lie_groups

_AXES = lie_groups.exp(np.sqrt([0.71, 0.29, 0.13]))  # The lattice's, as columns. No axis or diagonal lies along one.
_USUAL_ROOM = 2**15  # For crossings. More take a second pass.


class Chords(NamedTuple):
    """Pieces of rays, all along `direction`. Each stands for a prism around it."""

    direction: Array
    middles: Array
    lengths: Array
    excess: Array  # The prism's volume, times the number by which the winding there is above 1 or below 0.


def miscounted(mesh: TriangleMesh, origin: Array, spacing: float) -> Chords:
    """The chords whose winding number is neither 0 nor 1, of rays `spacing` apart. The mesh must be closed.

    The time and the memory grow as the triangles, and as the surface's area over the square of the spacing.
    """
    points = (mesh.vertices - origin) @ (_AXES / spacing)
    crossings, signs = _crossings(points, mesh.triangles.ravel(), _USUAL_ROOM)
    rays = stitching.equal(crossings * (1, 1, 0))
    depths = crossings[:, 2] - crossings[rays, 2]
    order = np.argsort(rays + depths / (4 * np.abs(depths).max(initial=1.0)))
    winding = np.cumsum(signs[order])  # It is back at 0 at the end of each ray.
    (wrong,) = np.nonzero((winding < 0) | (winding > 1))
    starts, ends = crossings[order[wrong]], crossings[order[wrong + 1]]
    lengths = spacing * (ends[:, 2] - starts[:, 2])
    middles = origin + (starts + ends) @ (spacing / 2 * _AXES.T)
    return Chords(_AXES[:, 2], middles, lengths, spacing**2 * lengths * (winding[wrong] - (winding[wrong] > 1)))


def _crossings(points: Array, corners: Array, room: int) -> tuple[Array, Array]:
    crossings, signs = np.empty((room, 3)), np.empty(room, np.int32)
    count = _cross_lattice(points, corners, crossings, signs)
    return (crossings[:count], signs[:count]) if count <= room else _crossings(points, corners, count)


@compiled_loop
def _cross_lattice(points: Buffer[Vec], corners: Buffer[Int32], crossings: Buffer[Vec], signs: Buffer[Int32]) -> int:
    """Counts where the rays along z at whole x and y cross the triangles, and lists as many as there is room for.

    A sign is 1 where a ray goes in. Each triangle is scanned by rows. Its ranges are half open, and two triangles find
    the same point on their common edge, so a ray that goes in also comes out.
    """
    count = 0
    for t in range(len(corners) // 3):
        a, b, c = points[corners[3 * t]], points[corners[3 * t + 1]], points[corners[3 * t + 2]]
        for y in range(math.ceil(min(a.y, min(b.y, c.y))), math.ceil(max(a.y, max(b.y, c.y)))):
            rising = falling = a
            for start, end in ((a, b), (b, c), (c, a)):
                if start.y <= y < end.y:
                    rising = _on_row(start, end, y)
                elif end.y <= y < start.y:
                    falling = _on_row(end, start, y)
            first, stop = math.ceil(min(rising.x, falling.x)), math.ceil(max(rising.x, falling.x))
            for k in range(min(stop - first, len(signs) - count)):
                share = (first + k - rising.x) / (falling.x - rising.x)
                crossings[count + k] = Vec(first + k, y, rising.z + share * (falling.z - rising.z))
                signs[count + k] = 1 if rising.x < falling.x else -1
            count += stop - first
    return count


@compiled
def _on_row(low: Vec, high: Vec, y: float) -> Vec:
    return low + (y - low.y) / (high.y - low.y) * (high - low)
