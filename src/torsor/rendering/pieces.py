"""Shapes as the rasteriser takes them."""

import functools
from enum import IntEnum
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.bvh import Node
from torsor.collision.geoms.from_shapes import prepare
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.surfaces import triangle_boxes
from torsor.compiler import Buffer, Mat, Pose, Struct, Vec, zeros
from torsor.geometry import Box, HeightField, Plane, PointCloud, TriangleMesh
from torsor.geometry.colors import Color
from torsor.geometry.hulls import faceted
from torsor.rendering.normals import corner_normals
from torsor.rendering.sah import sah_bvh

GAMMA = 2.2


class PieceKind(IntEnum):
    EMPTY = 0
    TRIANGLES = 1
    SOLID = 2  # A curved shape or a point cloud. Each sample's ray is cast at it, so it has no facets.
    FIELD = 3
    FLOOR = 4  # The plane z = 0, which shows from above.


class Triangles(Struct):
    corners: Buffer[Mat]  # In the order of the leaves.
    nodes: Buffer[Node]  # Of their BVH.
    normals: Buffer[Mat]  # At the corners. Only shading needs them.


class Piece(Struct):
    """A shape of one colour. Others may share its triangles or its geom."""

    kind: PieceKind
    X_WP: Pose
    color: Vec  # Linear in the light.
    opacity: float
    is_one_sided: bool  # Whether it shows only from outside.
    triangles: Triangles
    geom: Geom


class PieceMaker:
    """Makes pieces, and keeps what they point to. Each distinct shape's triangles are made once."""

    def __init__(self) -> None:
        self._triangles: dict[Box | TriangleMesh, Triangles] = {}

    def pieces(self, shapes: list[Any], colors: list[Color]) -> tuple[Array, list[Geom]]:
        """A `Piece` for each shape, with no pose yet, and the geoms that must be kept alive with those."""
        rows = zeros(Piece, len(shapes))
        geoms = list[Geom]()
        for row, shape, color in zip(rows, shapes, colors, strict=True):
            row["color"], row["opacity"] = np.power(color[:3], GAMMA), color[3]
            if isinstance(shape, Plane):
                row["kind"] = PieceKind.FLOOR
            elif isinstance(shape, Box | TriangleMesh):
                if shape not in self._triangles:
                    self._triangles[shape] = _triangles_of(shape)
                row["kind"], row["triangles"] = PieceKind.TRIANGLES, self._triangles[shape].address
            elif not isinstance(shape, PointCloud) or len(shape.points):
                geoms += prepare(shape).geoms
                row["kind"] = PieceKind.FIELD if isinstance(shape, HeightField) else PieceKind.SOLID
                row["geom"] = geoms[-1].address
        return rows, geoms

    def add_normals(self) -> None:
        """Readies the pieces that have been made for shading."""
        for triangles in self._triangles.values():
            if "normals" not in triangles.pointees:
                corners = triangles["corners"]
                triangles["normals"] = corner_normals(corners) if len(corners) else corners


def _triangles_of(shape: Box | TriangleMesh) -> Triangles:
    mesh = _unit_cube() if isinstance(shape, Box) else shape
    vertices = mesh.vertices * shape.size if isinstance(shape, Box) else mesh.vertices
    finite = np.ascontiguousarray(np.nan_to_num(vertices, posinf=0.0, neginf=0.0))
    tree = sah_bvh(triangle_boxes(finite, np.ascontiguousarray(mesh.triangles, np.int32)))
    return Triangles(corners=np.ascontiguousarray(vertices[mesh.triangles[tree["items"]]]), nodes=tree["nodes"])


@functools.cache
def _unit_cube() -> TriangleMesh:
    return faceted(Box((1, 1, 1)))
