"""Makes the geoms that have a BVH: those of concave meshes, height fields and point clouds."""

import math
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms import bvh
from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.height_rays import height_mipmap
from torsor.collision.geoms.kinds import GeomKind, Interior
from torsor.collision.geoms.orientation import oriented, wall_of
from torsor.collision.geoms.scales import HIGHEST_SEAM
from torsor.compiler import Buffer, Int32, Vec, compiled_loop, zeros
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.geometry import HeightField, PointCloud, TriangleMesh, stitching
from torsor.geometry.triangles import changed
from torsor.inertia.meshes import Solid
from torsor.limits import COLLISION_LENGTHS

_CRACK = 2e-5  # Of a mesh's size: the widest that is closed. Six decimals of a metre leave such cracks in a cup.
_WALL_DEPTH = 10.0  # Of a height field's width. Deeper walls would be slivers, whose normals lose their digits.


def bounded_geom(kind: GeomKind, low: Array, high: Array, **fields: Any) -> Geom:
    half = high / 2 - low / 2
    check_size(max(*-low, *high), 2 * math.hypot(*half))
    return Geom(kind=kind, center=low + half, half=half, reach=math.hypot(*half), **fields)


def check_size(farthest: float, across: float) -> None:
    least, most = COLLISION_LENGTHS
    if across < least or farthest > most:
        size = across if across < least else farthest
        raise ArgumentError(f"A shape of {size:.3g} m cannot collide: sizes go from {least:g} to {most:g} m.")


def merged(mesh: TriangleMesh) -> TriangleMesh:
    """The mesh with one vertex for all that are equal, and with none that is not used."""
    corners = stitching.equal(mesh.vertices)[mesh.triangles]
    is_used = np.zeros(len(mesh.vertices), bool)
    is_used[corners] = True
    return changed(mesh, vertices=mesh.vertices[is_used], triangles=(np.cumsum(is_used) - 1)[corners])


def adjacency(tails: Array, heads: Array) -> tuple[Array, Array, Array]:
    """Vertex adjacency: the start of each vertex's run of neighbours, those neighbours, and an edge to each."""
    count = int(tails.max(initial=0)) + 1
    keys, edges = np.unique(tails.astype(np.int64) * count + heads, return_index=True)
    return np.searchsorted(keys, np.arange(count + 1) * count).astype(np.int32), (keys % count).astype(np.int32), edges


def surface_geom(given: TriangleMesh, hull: Geom) -> Geom:
    """Equal vertices must be merged. Triangles know their neighbours across a seam that is only rounding too."""
    try:
        mesh = stitching.paired(merged(Solid(given, "refuse", []).boundary())).mesh
        is_sheet = np.zeros(len(mesh.triangles), bool)
        is_skin = ~is_sheet
        interior = Interior.CLOSED
    except RobotPhysicsError:
        edges = np.ptp(given.vertices[given.triangles], axis=1).max(axis=1)
        seam = min(_CRACK * np.ptp(given.vertices, axis=0).max(), np.median(edges) / 100)
        mesh = stitching.welded(stitching.paired(given), lambda points: stitching.near(points, seam)).mesh
        once = np.sort(np.unique(np.sort(mesh.triangles, axis=1), axis=0, return_index=True)[1])
        mesh = changed(mesh, triangles=mesh.triangles[once])  # Exporters show both sides of a face by writing it twice.
        mesh, is_sheet, is_skin = oriented(mesh, _triangles(mesh, Interior.SHEET))
        mesh = merged(mesh)
        interior = Interior.SHEET if is_sheet.all() else Interior.LEAKY
    geom = _linked(_triangles(mesh, interior))
    geom["has_hull"], geom["hull"], geom["is_sheet"] = True, hull, is_sheet
    geom["is_skin"] = is_skin
    if hull["kind"] == GeomKind.POLYGON:  # It rests on another sheet a resolution above it.
        geom["half"] = geom["half"] + HIGHEST_SEAM
    geom["wall"] = wall_of(mesh, geom, is_sheet)
    return geom


def ground_geom(field: HeightField, like: Geom | None = None) -> Geom:
    """The geom of a height field, with walls under its rim. Its AABB reaches far down, to find what is below it.

    `like` is that of a field with the same grid. Its BVH is then refitted, which costs far less than to build one.
    """
    top = field.triangulated()
    grid = np.arange(len(top.vertices)).reshape(field.heights.shape)
    rim = np.concatenate([grid[:-1, 0], grid[-1, :-1], grid[:0:-1, -1], grid[0, :0:-1]])  # Anticlockwise.
    feet = top.vertices[rim]
    feet[:, 2] = top.vertices[:, 2].min() - _WALL_DEPTH * np.ptp(top.vertices, axis=0).max()
    under = len(top.vertices) + np.arange(len(rim))
    walls = np.stack([rim, under, np.roll(rim, -1), np.roll(rim, -1), under, np.roll(under, -1)], axis=1)
    solid = changed(
        top,
        vertices=np.vstack([top.vertices, feet]),
        triangles=np.vstack([top.triangles, walls.reshape(-1, 3)], dtype=np.int32),
    )
    geom = _linked(_triangles(solid, Interior.GROUND)) if like is None else _refitted(like, solid.vertices)
    geom["heights"] = np.ascontiguousarray(field.heights)
    geom["mipmap"], geom["level_starts"] = height_mipmap(field.heights)
    geom["rows"], geom["columns"] = field.heights.shape
    geom["density"] = 1 / field.spacing[0], 1 / field.spacing[1], 0
    geom["reach"] = geom["wall"] = np.linalg.norm(np.ptp(top.vertices, axis=0)) / 2
    deeper = np.array([0, 0, 1000 * geom["reach"]])
    geom["center"], geom["half"] = geom["center"] - deeper, geom["half"] + deeper
    return geom


def cloud_geom(cloud: PointCloud) -> Geom:
    points, radius = cloud.points, cloud.radius
    boxes = zeros(AABB, len(points))
    boxes["low"], boxes["high"] = points - radius, points + radius
    return _with_bvh(boxes, vertices=points, interior=Interior.POINTS, radius=radius, wall=radius)


def triangle_boxes(vertices: Array, triangles: Array) -> Array:
    """The `AABB` of each triangle."""
    boxes = zeros(AABB, len(triangles))
    _fit_boxes(vertices, triangles, boxes)
    return boxes


@compiled_loop
def _fit_boxes(vertices: Buffer[Vec], corners: Buffer[Int32], boxes: Buffer[AABB]) -> None:
    for t in range(len(boxes)):
        a, b, c = vertices[corners[3 * t]], vertices[corners[3 * t + 1]], vertices[corners[3 * t + 2]]
        boxes[t] = AABB(a.min(b).min(c), a.max(b).max(c))


def _triangles(mesh: TriangleMesh, interior: Interior) -> Geom:
    boxes = triangle_boxes(mesh.vertices, mesh.triangles)
    return _with_bvh(boxes, vertices=mesh.vertices, rings=mesh.triangles, interior=interior)


def _with_bvh(boxes: Array, **fields: Any) -> Geom:
    tree = bvh.empty_bvh(len(boxes))
    bvh.build_bvh(tree, boxes)
    return bounded_geom(GeomKind.MESH, *tree["nodes"]["bounds"][0], bvh=tree, **fields)


def _refitted(like: Geom, vertices: Array) -> Geom:
    """A new geom with another's triangles, on other vertices."""
    tree = bvh.BVH(nodes=like["bvh"]["nodes"].copy(), items=like["bvh"]["items"])
    bvh.refit(tree, triangle_boxes(vertices, like["rings"]))
    shared = {name: like[name] for name in ("rings", "interior", "starts", "neighbors")}
    return bounded_geom(GeomKind.MESH, *tree["nodes"]["bounds"][0], bvh=tree, vertices=vertices, **shared)


def _linked(geom: Geom) -> Geom:
    """The geom, with the neighbours of each vertex."""
    tails = geom["rings"].ravel()
    heads = np.roll(geom["rings"], -1, axis=1).ravel()
    geom["starts"], geom["neighbors"], _ = adjacency(np.append(tails, heads), np.append(heads, tails))
    return geom
