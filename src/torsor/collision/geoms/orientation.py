"""Finds the outside of a mesh that bounds no solid, and the thickness of any mesh's walls, by casting rays.

A side of a patch is outside if rays from it get away (Takayama and others 2014). They are let bounce, so that they get
out of recesses. A patch with one such side is the skin of a solid. With two it is a sheet, and with none it is hidden.
The skin of a roomy solid that has a real opening may be a bottle or a room instead, and so collides as a sheet too.
"""

import math
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.scales import THINNEST
from torsor.collision.geoms.triangle_rays import Crossing, mesh_crossing
from torsor.compiler import Buffer, Vec, compiled_loop
from torsor.geometry import TriangleMesh, half_edges, stitching
from torsor.geometry.triangles import changed

_RAYS, _FEWEST_RAYS = 1024, 6  # From each side of a whole mesh, and of its least patch.
_BOUNCES = 12
_INSIDE = 0.15  # Of the other side's escapes. Cracks let fewer out, and a cup's mouth more.
# Of those escapes too: about what a hole of a thousandth of the area lets out. One lost triangle of a scan is less.
_OPENING = 0.005
_ROOMY = 0.03  # Of the mesh's reach. What is thinner inside is a wall, and holds nothing.
_OFFSET = 1e-6  # Of the mesh's reach: where a ray starts, clear of a copy of its triangle that is only rounded.
_THIN = 0.1  # The share of the area that may be thinner than a mesh's wall.


class Oriented(NamedTuple):
    mesh: TriangleMesh  # Wound outward, without its hidden patches.
    is_sheet: Array  # Of each triangle.
    is_skin: Array  # Likewise: whether it encloses a volume, or nearly.


def oriented(mesh: TriangleMesh, geom: Geom) -> Oriented:
    """`geom` has the mesh's triangles, which must be welded."""
    count = len(mesh.triangles)
    twins = stitching.manifold_twins(mesh)
    patches, flipped = np.empty(count, np.int32), np.empty(count, bool)
    if half_edges.find_shells(mesh.triangles.ravel(), twins, patches, flipped) < 0:
        return Oriented(mesh, np.ones(count, bool), np.zeros(count, bool))
    wound = changed(mesh, triangles=np.where(flipped[:, None], mesh.triangles[:, ::-1], mesh.triangles))
    origins, normals, of_ray = _samples(wound, patches, _RAYS, _FEWEST_RAYS)
    scatter = np.random.default_rng(0).normal(size=(1021, 3))
    scatter /= np.linalg.norm(scatter, axis=1, keepdims=True)
    escapes = np.zeros((2, len(origins)))
    for side, out in zip((1, -1), escapes, strict=True):
        _escape(geom, origins, side * normals, scatter, out)
    front, back = (np.bincount(of_ray, each, patches.max() + 1) for each in escapes)

    is_open = np.bincount(patches, (twins < 0).reshape(-1, 3).any(axis=1)) > 0
    is_hidden = front + back == 0
    is_kept = ~(is_hidden & is_open)[patches]
    triangles = np.where((back > front)[patches, None], wound.triangles[:, ::-1], wound.triangles)
    triangles = np.where(is_hidden[patches, None], mesh.triangles, triangles)  # A cavity is as it was drawn.
    inner, outer = np.minimum(front, back), np.maximum(front, back)
    is_skin = inner <= _INSIDE * outer
    depths = np.zeros(len(origins))
    _cast_rays(geom, origins, np.where((back > front)[of_ray, None], normals, -normals), depths)
    is_roomy = np.bincount(of_ray, np.sign(depths - _ROOMY * geom["reach"]), len(front)) > 0
    is_sheet = ~is_skin | (is_open & is_roomy & (inner > _OPENING * outer))
    kept = patches[is_kept]
    return Oriented(changed(mesh, triangles=triangles[is_kept]), is_sheet[kept], is_skin[kept])


def wall_of(mesh: TriangleMesh, geom: Geom, is_sheet: Array) -> float:
    """Half the thickness that all but a tenth of a mesh has."""
    origins, normals, sheets = _samples(mesh, is_sheet.astype(int), _RAYS // 4, 0)
    depths = np.zeros(len(origins))
    _cast_rays(geom, origins, -normals, depths)
    thickness = np.quantile(np.where(sheets, 0.0, np.minimum(depths, 2 * geom["reach"])), _THIN) if len(depths) else 0.0
    return float(max(thickness / 2, THINNEST * geom["reach"]))


def _samples(mesh: TriangleMesh, patches: Array, count: int, fewest: int) -> tuple[Array, Array, Array]:
    """The centres, normals and patches of about `count` triangles, spread evenly over the area of each patch."""
    corners = mesh.vertices[mesh.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    totals = np.bincount(patches, areas)
    counts = np.where(totals > 0, np.ceil(count * totals / (totals.sum() or 1.0)) + fewest, 0).astype(int)
    of_ray = np.repeat(np.arange(len(totals)), counts)
    shares = (np.arange(len(of_ray)) - (np.cumsum(counts) - counts)[of_ray] + 0.5) / counts[of_ray]
    order = np.argsort(patches, kind="stable")
    places = np.searchsorted(np.cumsum(areas[order]), (np.cumsum(totals) - totals)[of_ray] + shares * totals[of_ray])
    chosen = order[np.minimum(places, len(order) - 1)]
    return corners[chosen].mean(axis=1), normals[chosen] / np.maximum(areas[chosen], 1e-300)[:, None], of_ray


@compiled_loop
def _escape(mesh: Geom, origins: Buffer[Vec], normals: Buffer[Vec], scatter: Buffer[Vec], out: Buffer[float]) -> None:
    """Scores each ray by how soon it gets away, as it bounces in the directions that `scatter` adds to the normal."""
    for k in range(len(out)):
        p, n = origins[k], normals[k]
        for bounce in range(_BOUNCES):
            p += _OFFSET * mesh.reach * n
            d = n + 0.99 * scatter[(k * _BOUNCES + bounce) % len(scatter)]
            hit = mesh_crossing(mesh, p, d, Crossing(math.inf, d))
            if hit.distance == math.inf:
                out[k] = 1 / (1 + bounce)
                break
            p += hit.distance * d
            n = hit.normal if hit.normal @ d < 0 else -hit.normal


@compiled_loop
def _cast_rays(mesh: Geom, origins: Buffer[Vec], directions: Buffer[Vec], depths: Buffer[float]) -> None:
    for k in range(len(depths)):
        d = directions[k]
        depths[k] = mesh_crossing(mesh, origins[k] + _OFFSET * mesh.reach * d, d, Crossing(math.inf, d)).distance
