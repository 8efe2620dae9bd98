"""What one eye sees, and where things fall on it.

A point's homogeneous place on the screen is (column·z, row·z, z). Columns and rows are whole at the middle of a sample.
"""

import math
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.aabb import AABB
from torsor.compiler import Buffer, Int32, Mat, Pose, Struct, Vec, compiled, compiled_loop, zeros
from torsor.compiler.lang.values import packed
from torsor.spatial.compiled import relative

NOTHING = -1
SLACK = 1e-9  # Of a triangle, by which it is widened, so that no sample falls between two.
_ROUNDING = 1e-6  # Of a sample.
_FAR_BOX = 4.0  # Its depth, over half of its own. Its bound is then at most two thirds too wide.


class Screen(Struct):
    """Its samples go row by row from the top. Its frame has x to the right, y down and z ahead."""

    X_WE: Pose
    focal: Vec  # In samples, across and down, and then 1.
    center: Vec  # The column and the row of the z axis, and then 0.
    near: float
    far: float
    setback: float  # How far the eye is behind an orthographic camera. It is part of every depth here.
    width: int
    height: int
    depth: Buffer[float]  # Along z. It is `far` where there is nothing.
    behind: Buffer[float]  # The depths before a height field was drawn.
    piece: Buffer[Int32]
    triangle: Buffer[Int32]


class Window(NamedTuple):
    """The samples that something may cover, and the depths that it is between."""

    left: int
    right: int  # This and `bottom` are past the last.
    top: int
    bottom: int
    nearest: float
    farthest: float


def new_screen(
    X_WE: Array, intrinsics: Array, size: tuple[int, int], near: float, far: float = math.inf, setback: float = 0.0
) -> Screen:
    """With a `setback`, the intrinsics are those of the plane at that depth, from which `near` and `far` count."""
    count = math.prod(size)
    focal = np.diagonal(intrinsics) * (setback or 1, setback or 1, 1)
    lens = {"focal": focal, "center": (*intrinsics[:2, 2], 0), "near": near + setback, "far": far + setback}
    kinds = {"depth": float, "behind": float, "piece": Int32, "triangle": Int32}
    buffers = {name: zeros(kind, count) for name, kind in kinds.items()}
    return Screen(X_WE=packed(X_WE), width=size[0], height=size[1], setback=setback, **lens, **buffers)


@compiled
def ray(screen: Screen, column: int, row: int) -> Vec:
    """The ray through the middle of a sample, with z = 1."""
    return (Vec(column, row, 1) - screen.center) / screen.focal


@compiled
def homogeneous(screen: Screen, p_E: Vec) -> Vec:
    return p_E * screen.focal + p_E.z * screen.center


@compiled
def onto_screen(screen: Screen, X_WP: Pose) -> Pose:
    """The affine map from a frame to homogeneous places."""
    R, p = relative(screen.X_WE, X_WP)
    axes = Mat(homogeneous(screen, R.x), homogeneous(screen, R.y), homogeneous(screen, R.z))
    return Pose(axes, homogeneous(screen, p))


@compiled
def from_screen(screen: Screen, X_WP: Pose) -> Pose:
    """The inverse of `onto_screen`. Its origin is the eye, and its matrix takes (column, row, 1) to a sample's ray."""
    R, p = relative(X_WP, screen.X_WE)
    return Pose(Mat(R.x / screen.focal.x, R.y / screen.focal.y, R @ ray(screen, 0, 0)), p)


@compiled
def projected(point: Vec) -> Vec:
    """The column and the row of a homogeneous place, and its depth."""
    return point * Vec(1 / point.z, 1 / point.z, 1.0)


@compiled
def window_around(screen: Screen, box: AABB) -> Window:
    """The window of a box of projected points. It is empty if that is, or is not finite."""
    size = Vec(screen.width, screen.height, 0)
    before = (size + _ROUNDING - box.low).max(Vec(0, 0, 0)).min(size)  # From the far side, so that `int` rounds up.
    past = (box.high + (1 + _ROUNDING)).max(Vec(0, 0, 0)).min(size)
    left, top = screen.width - int(before.x), screen.height - int(before.y)
    return Window(left, int(past.x), top, int(past.y), box.low.z, box.high.z)


@compiled
def is_open(window: Window) -> bool:
    return (window.left < window.right) & (window.top < window.bottom)


@compiled
def samples_in(window: Window) -> int:
    return (window.right - window.left) * (window.bottom - window.top)


@compiled
def covers(opacity: float, column: int, row: int) -> bool:
    """What is not opaque takes one, two or three of each four samples, which blend when they are averaged."""
    if opacity >= 1:
        return True
    rank = 2 * ((column ^ row) & 1) + (row & 1)
    return opacity > (0.0 if rank == 0 else (rank + 0.5) / 4)


@compiled
def triangle_window(screen: Screen, a: Vec, b: Vec, c: Vec) -> Window:
    """The window of a triangle with these homogeneous corners."""
    if min(min(a.z, b.z), c.z) >= screen.near:
        return window_around(screen, _with(_with(AABB(projected(a), projected(a)), b), c))
    box = _empty()
    if max(max(a.z, b.z), c.z) >= screen.near:
        for start, end in ((a, b), (b, c), (c, a)):
            box = _with_edge(screen, box, start, end)
    return window_around(screen, box)


@compiled
def box_window(screen: Screen, X_SP: Pose, box: AABB) -> Window:
    """The window of a box, in the frame that `onto_screen` maps from.

    A point at δ from the middle is seen (δ − place·δz) / z from the middle's place. For a far box, that is near enough.
    """
    half = 0.5 * (box.high - box.low)
    middle = X_SP @ (box.low + half)
    x, y, z = half.x * X_SP.R.x, half.y * X_SP.R.y, half.z * X_SP.R.z
    depth = (abs(x) + abs(y) + abs(z)).z
    if middle.z - depth >= screen.near and middle.z > _FAR_BOX * depth:
        place = middle * (1 / middle.z)
        reach = (abs(x - x.z * place) + abs(y - y.z * place) + abs(z - z.z * place)) * (1 / (middle.z - depth))
        low, high = place - reach, place + reach
        seen = AABB(Vec(low.x, low.y, middle.z - depth), Vec(high.x, high.y, middle.z + depth))
    else:
        seen = _near_box(screen, middle, x, y, z) if middle.z + depth >= screen.near else _empty()
    return window_around(screen, seen)


@compiled_loop
def _near_box(screen: Screen, middle: Vec, x: Vec, y: Vec, z: Vec) -> AABB:
    """The projection of a box with these half axes, by its corners, or by its edges if the near plane cuts it."""
    seen = _empty()
    if middle.z - abs(x.z) - abs(y.z) - abs(z.z) >= screen.near:
        for face in (middle - z, middle + z):
            seen = _with(_with(_with(_with(seen, face - x - y), face - x + y), face + x - y), face + x + y)
        return seen
    for along, first, second in ((x, y, z), (y, z, x), (z, x, y)):
        for edge in (
            middle - first - second,
            middle - first + second,
            middle + first - second,
            middle + first + second,
        ):
            seen = _with_edge(screen, seen, edge - along, edge + along)
    return seen


@compiled
def is_visible(screen: Screen, window: Window) -> bool:
    """Whether any of a window's samples has nothing nearer yet."""
    for row in range(window.top, window.bottom if window.left < window.right else 0):
        for depth in screen.depth[row * screen.width + window.left : row * screen.width + window.right]:
            if depth >= window.nearest:
                return True
    return False


@compiled
def _empty() -> AABB:
    return AABB(Vec(1, 1, 1) * math.inf, Vec(1, 1, 1) * -math.inf)


@compiled
def _with(box: AABB, point: Vec) -> AABB:
    return AABB(box.low.min(projected(point)), box.high.max(projected(point)))


@compiled
def _with_edge(screen: Screen, box: AABB, start: Vec, end: Vec) -> AABB:
    """A box of projected points, with the part of an edge that is past the near plane."""
    if max(start.z, end.z) < screen.near:
        return box
    if min(start.z, end.z) < screen.near:
        crossing = start + (screen.near - start.z) / (end.z - start.z) * (end - start)
        start, end = start if start.z > end.z else end, Vec(crossing.x, crossing.y, screen.near)
    return _with(_with(box, start), end)
