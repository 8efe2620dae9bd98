"""The loops over a mesh's triangles. Each is linear in them, or nearly, however many meet at a vertex.

Half-edge h = 3·t + k runs from corner k of triangle t to its next corner. `corners` is the triangles, flattened.
"""

import math
from typing import Any

import numpy as np

from torsor.tracing import Array
from torsor.tracing.loops import compiled_loop

# What a half-edge has in place of a twin: none, more than one, or no length.
OPEN, CROWDED, COLLAPSED = -1, -2, -3


@compiled_loop
def pair_edges(corners: Array, starts: Array, queue: Array, seen: Array, twins: Array) -> None:
    """Finds each half-edge's twin. `starts` (vertices + 2) is zeros, `queue` is (half-edges, 2), and `seen` is −1s.

    Half-edges are sorted by their lower vertex, by counting. Within one vertex's run, `seen` finds the higher.
    """
    for h in range(len(corners)):
        starts[min(corners[h], corners[h - 2 if h % 3 == 2 else h + 1]) + 2] += 1
    for vertex in range(2, len(starts)):
        starts[vertex] += starts[vertex - 1]
    for h in range(len(corners)):
        a, b = corners[h], corners[h - 2 if h % 3 == 2 else h + 1]
        place = starts[min(a, b) + 1]
        queue[place, 0], queue[place, 1] = h, max(a, b)
        starts[min(a, b) + 1] = place + 1
    for low in range(len(seen)):
        for place in range(starts[low], starts[low + 1]):
            h, high = queue[place, 0], queue[place, 1]
            if high == low:
                twins[h] = COLLAPSED
            elif seen[high] < starts[low]:
                seen[high], twins[h] = place, OPEN
            elif twins[queue[seen[high], 0]] == OPEN:
                twins[h] = queue[seen[high], 0]
                twins[twins[h]] = h
            else:
                twins[h] = CROWDED


@compiled_loop
def find_shells(corners: Array, twins: Array, shells: Array, flipped: Array) -> int:
    """Numbers the connected shells, and marks the triangles that are wound against their shell's first.

    Returns how many there are, or −1 − h if half-edge h shows that its shell has only one side.

    It is a union-find, which reads memory in order where a search would wander. Until the last pass, `shells` has an
    earlier triangle of the same shell, and `flipped` says whether the two are wound against each other.
    """
    for triangle in range(len(shells)):
        shells[triangle], flipped[triangle] = triangle, False
        for h in range(3 * triangle, 3 * triangle + 3):
            if 0 <= twins[h] < h:
                a, a_flipped = _first_of_shell(triangle, shells, flipped)
                b, b_flipped = _first_of_shell(np.int64(twins[h] // 3), shells, flipped)
                against = a_flipped ^ b_flipped ^ (corners[h] == corners[twins[h]])  # Twins should run opposite ways.
                if a != b:
                    shells[max(a, b)], flipped[max(a, b)] = min(a, b), against
                elif against:
                    return -1 - h
    count = 0
    for triangle in range(len(shells)):
        earlier = shells[triangle]
        if earlier == triangle:
            shells[triangle], count = count, count + 1
        else:
            shells[triangle], flipped[triangle] = shells[earlier], flipped[triangle] ^ flipped[earlier]
    return count


@compiled_loop
def _first_of_shell(triangle: Any, shells: Array, flipped: Array) -> tuple[int, bool]:
    """And whether the triangle is wound against it. Each step halves the path for the next time."""
    against = False
    while shells[triangle] != triangle:
        earlier = shells[triangle]
        shells[triangle], flipped[triangle] = shells[earlier], flipped[triangle] ^ flipped[earlier]
        against ^= flipped[triangle]
        triangle = shells[triangle]
    return triangle, against


@compiled_loop
def measure_shells(vertices: Array, triangles: Array, shells: Array, counts: Array, sums: Array, bounds: Array) -> None:
    """Adds up each shell's triangles and their corners, and widens its `bounds`, (shells, 2, 3), around them."""
    for t in range(len(triangles)):
        shell = shells[t]
        counts[shell] += 1
        for axis in range(3):
            a, b, c = vertices[triangles[t, 0], axis], vertices[triangles[t, 1], axis], vertices[triangles[t, 2], axis]
            sums[shell, axis] += a + b + c
            bounds[shell, 0, axis] = min(bounds[shell, 0, axis], a, b, c)
            bounds[shell, 1, axis] = max(bounds[shell, 1, axis], a, b, c)


@compiled_loop
def integrate_shells(vertices: Array, triangles: Array, shells: Array, origins: Array, solid: bool, out: Array) -> None:
    """Adds to each shell's row of `out`: w, w·s (3), w·(aaᵀ + bbᵀ + ccᵀ + ssᵀ) (xx yy zz xy xz yz), and |n|.

    a, b and c are a triangle's corners from its shell's origin, s is their sum, and n = (b − a) × (c − a).
    The weight w is a·n for a solid, and |n| for a surface.
    """
    for t in range(len(triangles)):
        shell, i, j, k = shells[t], triangles[t, 0], triangles[t, 1], triangles[t, 2]
        x, y, z = origins[shell, 0], origins[shell, 1], origins[shell, 2]
        ax, ay, az = vertices[i, 0] - x, vertices[i, 1] - y, vertices[i, 2] - z
        bx, by, bz = vertices[j, 0] - x, vertices[j, 1] - y, vertices[j, 2] - z
        cx, cy, cz = vertices[k, 0] - x, vertices[k, 1] - y, vertices[k, 2] - z
        nx = (by - ay) * (cz - az) - (bz - az) * (cy - ay)
        ny = (bz - az) * (cx - ax) - (bx - ax) * (cz - az)
        nz = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        twice_area = math.sqrt(nx * nx + ny * ny + nz * nz)
        w = ax * nx + ay * ny + az * nz if solid else twice_area
        sx, sy, sz = ax + bx + cx, ay + by + cy, az + bz + cz
        out[shell, 0] += w
        out[shell, 1] += w * sx
        out[shell, 2] += w * sy
        out[shell, 3] += w * sz
        out[shell, 4] += w * (ax * ax + bx * bx + cx * cx + sx * sx)
        out[shell, 5] += w * (ay * ay + by * by + cy * cy + sy * sy)
        out[shell, 6] += w * (az * az + bz * bz + cz * cz + sz * sz)
        out[shell, 7] += w * (ax * ay + bx * by + cx * cy + sx * sy)
        out[shell, 8] += w * (ax * az + bx * bz + cx * cz + sx * sz)
        out[shell, 9] += w * (ay * az + by * bz + cy * cz + sy * sz)
        out[shell, 10] += twice_area


@compiled_loop
def find_equal_rows(bits: Array, table: Array, first: Array) -> None:
    """For each row of three uint64s, the first that equals it. `table` is −1s, a power of two long and never full."""
    mask = np.uint64(len(table) - 1)
    for row in range(len(bits)):
        code = np.uint64(0)
        for axis in range(3):  # A float32 leaves a double's low bits empty, so the high ones are folded down.
            code = (code ^ bits[row, axis] ^ (bits[row, axis] >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(29)
        while True:
            other = table[code & mask]
            if other < 0:
                table[code & mask] = first[row] = row
                break
            if bits[other, 0] == bits[row, 0] and bits[other, 1] == bits[row, 1] and bits[other, 2] == bits[row, 2]:
                first[row] = other
                break
            code += np.uint64(1)
