"""Lines as thin tubes of triangles, so that the rasteriser hides, lights and shadows them like any shape."""

import numpy as np

from torsor.arguments import Array
from torsor.geometry import TriangleMesh

_SIDES = 6


def tubes(segments: Array, radius: float) -> TriangleMesh:
    """A prism around each of (n, 2, 3) segments. Its ends come to a point, so bends have no gap and a dot is round."""
    starts, ends = segments.swapaxes(0, 1)
    lengths = np.linalg.norm(ends - starts, axis=1, keepdims=True)
    along = np.where(lengths > 0, (ends - starts) / np.where(lengths > 0, lengths, 1.0), (0.0, 0.0, 1.0))
    across = np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angles = np.arange(_SIDES)[:, None, None] * (2 * np.pi / _SIDES)
    ring = radius * (np.cos(angles) * across + np.sin(angles) * np.cross(along, across))
    vertices = np.concatenate([starts + ring, ends + ring, [starts - radius * along, ends + radius * along]])

    a = np.arange(_SIDES)
    b = np.roll(a, -1)
    tip = np.full(_SIDES, 2 * _SIDES)
    faces = np.hstack([(a, b, b + _SIDES), (a, b + _SIDES, a + _SIDES), (b, a, tip), (a + _SIDES, b + _SIDES, tip + 1)])
    triangles = faces.T * len(segments) + np.arange(len(segments))[:, None, None]
    return TriangleMesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3))
