"""Turns shapes into the geoms that compiled code works on."""

import functools
import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.geom import Face, Geom
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.support_map import support_map
from torsor.collision.geoms.surfaces import (
    adjacency,
    bounded_geom,
    check_size,
    cloud_geom,
    ground_geom,
    merged,
    surface_geom,
)
from torsor.compiler import zeros
from torsor.errors import ArgumentError
from torsor.findings import Finding
from torsor.geometry import (
    Box,
    Capsule,
    Cone,
    Cylinder,
    Ellipsoid,
    Mesh,
    Sphere,
    TriangleMesh,
    stitching,
)
from torsor.geometry.hulls import hull_of
from torsor.geometry.polytopes import area_and_volume, faces_of, has_no_dent, outline
from torsor.geometry.terrain import HeightField, Plane, PointCloud
from torsor.geometry.triangles import broken, check_numbers
from torsor.inertia.meshes import loaded
from torsor.limits import COLLISION_LENGTHS

_SCANNED = 16  # A hull with no more vertices than this is searched faster by trying them all.
_CONVEX = 1e-5  # A mesh is its hull if their areas and volumes agree to this.
_FLAT = 1e-9  # The thickness of a hull that has none, over its length.


class Prepared(NamedTuple):
    geoms: tuple[Geom, ...]
    findings: tuple[Finding, ...] = ()


_of_arrays: "weakref.WeakKeyDictionary[Any, dict[Any, Prepared]]" = weakref.WeakKeyDictionary()


def prepare(shape: Any, *, as_hull: bool = False) -> Prepared:
    """Shapes never change, so each is prepared once. A file is read again if it has changed."""
    if isinstance(shape, Mesh):
        status = shape.path.stat()
        return _of_file(shape, as_hull, status.st_mtime_ns, status.st_size, status.st_ino)
    if isinstance(shape, TriangleMesh | HeightField | PointCloud):
        known = _of_arrays.setdefault(shape, {})
        if as_hull not in known:
            known[as_hull] = Prepared(_of_array(shape, as_hull))
        return known[as_hull]
    if not isinstance(shape, Box | Sphere | Capsule | Cylinder | Cone | Ellipsoid | Plane):
        hint = " For a file, use torsor.Mesh(path)." if isinstance(shape, str) or hasattr(shape, "suffix") else ""
        raise ArgumentError(f"A shape must be one such as torsor.Box, not {type(shape).__name__}.{hint}")
    return _of_primitive(shape)


def prepare_like(field: HeightField, like: Geom) -> Geom:
    """Prepares a height field at less cost, from the geom of one that differs only in its heights."""
    known = _of_arrays.setdefault(field, {})
    if False not in known:
        known[False] = Prepared((ground_geom(field, like),))
    return known[False].geoms[0]


@functools.lru_cache(1024)
def _of_primitive(shape: Box | Sphere | Capsule | Cylinder | Cone | Ellipsoid | Plane) -> Prepared:
    radius = shape.radius if isinstance(shape, Sphere | Capsule) else 0.0
    match shape:
        case Plane():
            return Prepared((Geom(kind=GeomKind.PLANE, reach=math.inf),))
        case Box():
            kind = GeomKind.BOX
            size = np.array(shape.size) / 2
        case Ellipsoid():
            kind = GeomKind.ELLIPSOID
            size = np.array(shape.radii)
        case Sphere():
            kind = GeomKind.SPHERE
            size = np.zeros(3)
        case Capsule():
            kind = GeomKind.CAPSULE
            size = np.array([0, 0, shape.length / 2])
        case Cylinder() | Cone():
            kind = GeomKind.CONE if isinstance(shape, Cone) else GeomKind.CYLINDER
            size = np.array([shape.radius, shape.radius, shape.length / 2])
    return Prepared((bounded_geom(kind, -size - radius, size + radius, size=size, radius=radius),))


@functools.lru_cache(256)
def _of_file(shape: Mesh, as_hull: bool, *identity: object) -> Prepared:
    findings: list[Finding] = []
    geom = _of_mesh(loaded(shape, findings), as_hull)
    return Prepared((geom,), tuple(finding for finding in findings if finding.severity != "info"))


def _of_array(shape: TriangleMesh | HeightField | PointCloud, as_hull: bool) -> tuple[Geom, ...]:
    if isinstance(shape, PointCloud):
        return (cloud_geom(shape),) if len(shape.points) else ()
    return (_of_mesh(shape, as_hull) if isinstance(shape, TriangleMesh) else ground_geom(shape),)


def _of_mesh(given: TriangleMesh, as_hull: bool) -> Geom:
    """A mesh that is convex is its hull."""
    check_numbers(given)
    check_size(np.abs(given.vertices).max(), COLLISION_LENGTHS[0])
    stitched = stitching.paired(merged(given))
    hull, flat = _hull_or_polygon(stitched.mesh.vertices, given)
    whole = flat[0] if hull is None else _hull(hull)
    if as_hull or not len(stitched.twins):
        return whole
    if hull is not None:
        area, volume = area_and_volume(stitched.mesh)
        hull_area, hull_volume = area_and_volume(hull)
        if max(abs(abs(volume) / hull_volume - 1), abs(area / hull_area - 1)) < _CONVEX and has_no_dent(
            stitched, volume
        ):
            return whole
    return surface_geom(stitched.mesh, whole)


def _hull_or_polygon(points: Array, mesh: TriangleMesh) -> tuple[TriangleMesh | None, list[Geom]]:
    """The hull, or if that has no thickness, a geom for the polygon."""
    centered = points - points.mean(axis=0)
    directions = np.linalg.svd(np.vstack([centered, np.zeros((2, 3))]), full_matrices=False)[2]
    length, width, thickness = np.ptp(centered @ directions.T, axis=0)
    if not width > _FLAT * length:
        raise broken(mesh, "has no area: all its vertices are on one line. A capsule would do for it.")
    if thickness > _FLAT * length and (hull := hull_of(points, mesh.file)) is not None:
        return hull, []
    ring = np.ascontiguousarray(points[outline(points, directions[2], _FLAT * length)])
    return None, [
        bounded_geom(GeomKind.POLYGON, ring.min(axis=0), ring.max(axis=0), normal=directions[2], vertices=ring)
    ]


def _hull(hull: TriangleMesh) -> Geom:
    vertices = hull.vertices
    whole = faces_of(hull)
    faces = zeros(Face, len(whole.normals))
    faces["normal"], faces["offset"] = whole.normals, whole.offsets
    faces["first"], faces["size"] = whole.starts[:-1], np.diff(whole.starts)
    tails, heads = hull.triangles.ravel(), np.roll(hull.triangles, -1, axis=1).ravel()
    sides = np.repeat(whole.of_triangle, 3)
    is_edge = sides != sides[stitching.paired(hull).twins]
    is_corner = np.bincount(tails[is_edge], minlength=len(vertices)) >= 3
    kept = np.flatnonzero(is_edge | ~is_corner[tails] | ~is_corner[heads])  # A face's diagonals are no edges.
    starts, neighbors, edges = adjacency(tails[kept], heads[kept])
    geom = bounded_geom(
        GeomKind.HULL, vertices.min(axis=0), vertices.max(axis=0), vertices=vertices, faces=faces, starts=starts
    )
    geom["outer_radius"] = np.linalg.norm(vertices - geom["center"], axis=1).max()
    geom["rings"] = whole.rings.astype(np.int32)
    geom["neighbors"] = neighbors
    geom["incident"] = sides[kept[edges]].astype(np.int32)
    if len(vertices) > _SCANNED:
        geom["support_map"], geom["cells"] = support_map(geom["vertices"], *adjacency(tails, heads)[:2])
    return geom
