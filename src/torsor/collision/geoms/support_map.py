"""A large hull's support map: for each cell of a cube map of directions, the vertices that may be farthest in it.

Most cells have no more than three. So a support point costs one look-up and three dot products, however many vertices
there are, and depends on nothing that was asked before.
"""

import math
from typing import NamedTuple

from torsor.arguments import Array
from torsor.compiler import Buffer, Int32, Mat, Vec, compiled, compiled_loop, zeros
from torsor.spatial.compiled import axis, largest

_CELLS_A_VERTEX = 4  # With so many, about four cells in five have one group of candidates.
_MOST_SIDE = 64
_INSET = 0.4999  # Of the cube's side: half of it, less what keeps its edges within their cells.


class Candidates(NamedTuple):
    """Three of a cell's vertices. The map starts with one such group for each cell."""

    first: Int32
    second: Int32
    third: Int32
    onward: Int32  # The cell's next group, or 0.


@compiled
def look_up(groups: Buffer[Candidates], side: int, vertices: Buffer[Vec], d: Vec) -> int:
    """The index of the farthest vertex in the direction d."""
    k = _cell_of(d, side)
    best = 0
    height = -math.inf
    while True:
        first, second, third, k = groups[k]
        heights = d @ Mat(vertices[first], vertices[second], vertices[third])
        best, height = first if heights.x > height else best, max(height, heights.x)
        best, height = second if heights.y > height else best, max(height, heights.y)
        best, height = third if heights.z > height else best, max(height, heights.z)
        if not k:
            break
    return best


@compiled
def _cell_of(d: Vec, side: int) -> int:
    size = abs(d)
    place = d * (_INSET * side / largest(size)) + side / 2
    x, y, z = int(place.x), int(place.y), int(place.z)
    on_x = (int(x > 0) * side + y) * side + z
    on_y = ((2 + int(y > 0)) * side + z) * side + x
    on_z = ((4 + int(z > 0)) * side + x) * side + y
    cell = on_y if size.y >= size.z else on_z
    cell = on_x if size.x >= max(size.y, size.z) else cell
    return min(max(cell, 0), 6 * side * side - 1)  # For a direction that is zero, or not a number.


def support_map(vertices: Array, starts: Array, neighbors: Array) -> tuple[Array, int]:
    """The groups, and the number of cells along each side of the cube, from a hull's vertex adjacency."""
    side = min(2 * math.ceil(math.sqrt(_CELLS_A_VERTEX * len(vertices) / 24)), _MOST_SIDE)
    count = 12 * side**2 + len(vertices)
    while True:
        groups = zeros(Candidates, count)
        count = _fill(groups, side, vertices, starts, neighbors, *zeros(Int32, 2 * len(vertices)).reshape(2, -1))
        if count <= len(groups):
            return groups[:count].copy(), side


@compiled_loop
def _fill(
    groups: Buffer[Candidates],
    side: int,
    vertices: Buffer[Vec],
    starts: Buffer[Int32],
    neighbors: Buffer[Int32],
    seen: Buffer[Int32],
    found: Buffer[Int32],
) -> int:
    """Returns how many groups the map needs. The vertices of a cell are joined by edges, so a flood finds them all."""
    count = 6 * side * side
    width = 1 / (_INSET * side)
    top = 0
    for cell in range(6 * side * side):
        face = cell // (side * side)
        u, v = width * axis((face // 2 + 1) % 3), width * axis((face // 2 + 2) % 3)
        middle = (2 * (face % 2) - 1) * axis(face // 2)
        middle += (cell // side % side + (1 - side) / 2) * u + (cell % side + (1 - side) / 2) * v
        last = -1
        while top != last:
            last = top
            for other in neighbors[starts[last] : starts[last + 1]]:
                top = other if vertices[other] @ middle > vertices[top] @ middle else top

        found[0], seen[top] = top, cell + 1
        size = 1
        k = 0
        while k < size:
            for vertex in neighbors[starts[found[k]] : starts[found[k] + 1]]:
                if seen[vertex] != cell + 1:
                    seen[vertex] = cell + 1
                    around = neighbors[starts[vertex] : starts[vertex + 1]]
                    if not _is_beaten(vertices, vertex, around, Mat(middle, u / 2, v / 2)):
                        found[size] = vertex
                        size += 1
            k += 1

        group = cell
        for k in range(0, size, 3):
            onward = count if k + 3 < size else 0
            if group < len(groups):
                groups[group] = Candidates(found[k], found[min(k + 1, size - 1)], found[min(k + 2, size - 1)], onward)
            group = onward
            count += int(onward > 0)
    return count


@compiled
def _is_beaten(vertices: Buffer[Vec], vertex: int, rivals: Buffer[Int32], cell: Mat) -> bool:
    """Whether one rival is as far as the vertex all over a cell, which is given by its middle and its half sides."""
    for rival in rivals:
        lead = (vertices[rival] - vertices[vertex]) @ cell
        if lead.x > 0 and lead.x >= abs(lead.y) + abs(lead.z):
            return True
    return False
