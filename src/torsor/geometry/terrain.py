"""The shapes of the surroundings: a plane, a height field and a point cloud. They have no mass, and so stand still."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, real
from torsor.errors import ArgumentError
from torsor.geometry.triangles import TriangleMesh
from torsor.limits import MAX_CLOUD_POINTS, MAX_MESH_TRIANGLES
from torsor.records import Record


@dataclass(frozen=True)
class Plane(Record):
    """A half-space: all of space below z = 0."""


@dataclass(frozen=True, eq=False, init=False, repr=False)
class HeightField(Record):
    """Terrain as a grid of heights, solid below.

    `heights[i, j]` is at (i·dx, j·dy). Each cell is two triangles, cut from (i, j) to (i + 1, j + 1).
    """

    heights: Array
    spacing: tuple[float, float]
    """(dx, dy): the distances between its points, in metres. One number may be given for both."""

    def __init__(self, heights: ArrayLike, spacing: ArrayLike = (1.0, 1.0)) -> None:
        grid, steps = real(heights, "heights"), real(spacing, "spacing")
        if grid.ndim != 2 or min(grid.shape) < 2:
            raise ArgumentError(f"heights must be a grid of at least 2 by 2 numbers, but has shape {grid.shape}.")
        if 2 * grid.size > MAX_MESH_TRIANGLES:
            raise ArgumentError(f"heights has {grid.size:,} points, and the limit is {MAX_MESH_TRIANGLES // 2:,}.")
        dx, dy = (positive(step, "spacing") for step in fixed(steps if steps.ndim else [steps] * 2, "spacing", (2,)))
        self._store(heights=fixed(grid, "heights", grid.shape), spacing=(dx, dy))

    def __repr__(self) -> str:
        return "<HeightField: {} by {} points, {:g} by {:g} m apart>".format(*self.heights.shape, *self.spacing)

    def triangulated(self) -> TriangleMesh:
        """The field's surface, facing up."""
        i, j = np.indices(self.heights.shape)
        vertices = np.stack([i * self.spacing[0], j * self.spacing[1], self.heights], axis=-1)
        k = np.arange(self.heights.size, dtype=np.int32).reshape(self.heights.shape)
        a = k[:-1, :-1]
        b = k[1:, :-1]
        c = k[1:, 1:]
        d = k[:-1, 1:]
        return TriangleMesh(vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))


@dataclass(frozen=True, eq=False, init=False, repr=False)
class PointCloud(Record):
    """A ball of `radius` at each of the (..., 3) `points`. A camera's misses, not being finite, are left out."""

    points: Array
    radius: float

    def __init__(self, points: ArrayLike, radius: float = 0.005) -> None:
        rows = real(points, "points", (3,)).reshape(-1, 3)
        if len(rows) > MAX_CLOUD_POINTS:
            raise ArgumentError(f"The cloud has {len(rows):,} points, and the limit is {MAX_CLOUD_POINTS:,}.")
        rows = rows if np.isfinite(rows).all() else rows[np.isfinite(rows).all(axis=1)]
        self._store(points=fixed(rows, "points", rows.shape), radius=positive(radius, "A point cloud's radius"))

    def __repr__(self) -> str:
        return f"<PointCloud: {len(self.points):,} points of radius {self.radius:g} m>"

    def triangulated(self) -> TriangleMesh:
        """An octahedron for each ball, for what can show or hold only triangles."""
        corners = self.radius * np.vstack([np.eye(3), -np.eye(3)])
        faces = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])
        firsts = len(corners) * np.arange(len(self.points))
        return TriangleMesh(
            (self.points[:, None] + corners).reshape(-1, 3), (firsts[:, None, None] + faces).reshape(-1, 3)
        )


Terrain: TypeAlias = Plane | HeightField | PointCloud
