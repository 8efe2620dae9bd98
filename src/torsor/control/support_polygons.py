"""The polygon of support on level ground, and how far inside it a point is."""

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import ArgumentError
from torsor.geometry.polytopes import outline
from torsor.model.configurations import finite

_STRAIGHT = 1e-9  # In metres. A point that is no further off an edge is no corner.
_SLICES = 41  # The places along a polygon at which a rectangle inside it may end.


def support_polygon(points: ArrayLike) -> Array:
    """(corners, 2): the hull of points (n, 2) or (n, 3) as it is seen from above, anticlockwise.

    It has two corners if the points are in a line, one if they coincide, and none if there are none.
    """
    given = finite(real(points, "points"), "points")
    if given.shape != (0,) and (given.ndim != 2 or given.shape[1] not in (2, 3)):
        raise ArgumentError(f"points must have shape (n, 2) or (n, 3), not {given.shape}.")
    flat = np.unique(given[:, :2], axis=0) if given.size else np.zeros((0, 2))
    if len(flat) < 3:
        return flat
    corners = flat[outline(np.pad(flat, ((0, 0), (0, 1))), np.array([0.0, 0.0, 1.0]), _STRAIGHT)]
    edges = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(edges, axis=1)
    if len(corners) == 3 and _turn(edges[0], edges[1]) <= _STRAIGHT * lengths.max():
        return np.roll(corners, -lengths.argmax(), axis=0)[:2]
    return corners


def support_margin(points: ArrayLike, point: ArrayLike) -> Array:
    """How many metres `point`, (2,) or (3,), is inside the `support_polygon` of `points`. It may have leading axes.

    The margin is negative outside, -inf if there are no points, and otherwise NaN for a point that is not defined.
    """
    corners = support_polygon(points)
    p = real(point, "point")
    if p.shape[-1:] not in ((2,), (3,)):
        raise ArgumentError(f"point must have two or three numbers in its last axis, but has shape {p.shape}.")
    edges = np.roll(corners, -1, axis=0) - corners
    offsets = p[..., None, :2] - corners
    along = np.sum(offsets * edges, axis=-1) / np.maximum(np.sum(edges * edges, axis=-1), _STRAIGHT**2)
    distance = np.linalg.norm(offsets - np.clip(along, 0, 1)[..., None] * edges, axis=-1).min(axis=-1, initial=np.inf)
    is_inside = (_turn(edges, offsets) >= 0).all(axis=-1) & (len(corners) > 2)
    margin: Array = np.where(is_inside, distance, -distance)[()]
    return margin


def largest_rectangle(corners: Array) -> tuple[Array, Array]:
    """The middle and the sides of the largest one along the axes inside a convex polygon, or nearly the largest."""
    start, end = corners, np.roll(corners, -1, axis=0)
    low, high = corners[:, 0].min(), corners[:, 0].max()
    inset = 1e-6 * (high - low)  # A side that is along y to within rounding is met at its full length.
    x = np.unique(np.clip([*np.linspace(low, high, _SLICES), *corners[:, 0]], low + inset, high - inset))
    run = end[:, 0] - start[:, 0]
    y = start[:, 1] + (x[:, None] - start[:, 0]) * (end[:, 1] - start[:, 1]) / np.where(run, run, 1.0)
    bottom, top = y[:, run > 0].max(axis=1), y[:, run < 0].min(axis=1)  # It is convex, so the nearest edge bounds it.
    bottoms, tops = np.maximum.outer(bottom, bottom), np.minimum.outer(top, top)
    areas = np.maximum(x - x[:, None], 0) * (tops - bottoms)
    i, j = np.unravel_index(areas.argmax(), areas.shape)
    least, most = np.array([x[i], bottoms[i, j]]), np.array([x[j], tops[i, j]])
    return (least + most) / 2, most - least


def _turn(a: Array, b: Array) -> Array:
    turn: Array = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return turn
