"""Finds the features of a mesh that can be the first to touch another: its convex edges, and their vertices."""

import math
from collections.abc import Iterable

import numpy as np

from torsor.collision.geoms.geom import Features, Geom, is_two_sided
from torsor.collision.geoms.obb import OBBNode, build_obb_tree
from torsor.collision.geoms.triangles import corners_of
from torsor.compiler import Buffer, Int32, Vec, compiled, compiled_loop, zeros
from torsor.compiler.runtime.threads import in_blocks, process_lock
from torsor.geometry import TriangleMesh, half_edges, stitching
from torsor.spatial.compiled import norm, unit

FLUSH = 1e-6  # The slope below which a surface neither rises nor falls.
_adding = process_lock()


def add_features(meshes: Iterable[Geom]) -> None:
    """Fills in the `features` of each that lacks them, on all cores."""
    with _adding():
        lacking = list({mesh.address: mesh for mesh in meshes if not mesh["features"]}.values())

        def fill(rows: slice) -> None:
            lacking[rows.start]["features"] = _features_of(lacking[rows.start])

        in_blocks(fill, len(lacking), 1)


def _features_of(mesh: Geom) -> Features:
    vertices, triangles = mesh["vertices"], mesh["rings"]
    twins = stitching.manifold_twins(TriangleMesh(vertices, triangles))
    features = Features(
        order=np.arange(len(triangles), dtype=np.int32),
        normals=zeros(Vec, len(triangles)),
        owned=zeros(Int32, len(triangles)),
        twins=twins,
        inward=zeros(Vec, len(vertices)),
    )
    widths = np.zeros((len(triangles), 2))
    _find_owners(mesh, features, zeros(Int32, len(vertices)), widths)
    nodes = zeros(OBBNode, 2 * len(triangles))
    features["nodes"] = nodes[
        : build_obb_tree(vertices, triangles, features["normals"], features["order"], nodes)
    ].copy()
    order = np.argsort(widths[:, 0])
    areas = np.cumsum(widths[order, 1])
    features["grain"] = widths[order[np.searchsorted(areas, areas[-1] / 2)], 0]

    shells, flipped = np.empty(len(triangles), np.int32), np.empty(len(triangles), bool)
    is_orientable = half_edges.find_shells(triangles.ravel(), twins, shells, flipped) >= 0
    features["anchors"] = triangles[np.unique(shells, return_index=True)[1] if is_orientable else [0], 0].copy()
    return features


@compiled_loop
def _find_owners(mesh: Geom, features: Features, ridges: Buffer[Int32], widths: Buffer[float]) -> None:
    """Gives each feature to one of its triangles. `widths` gets each triangle's least altitude and its area."""
    vertices, corners = mesh.vertices, mesh.rings
    for t in range(len(features.normals)):
        a, b, c = corners_of(mesh, t)
        area = (b - a).cross(c - a)
        longest = max(norm(b - a), norm(c - b), norm(a - c))
        features.normals[t] = unit(area, Vec(0, 0, 0)) if norm(area) > 1e-9 * longest**2 else Vec(0, 0, 0)
        widths[2 * t], widths[2 * t + 1] = norm(area) / longest, norm(area) / 2
    for h in range(len(corners)):
        t = h // 3
        vertex = corners[h]
        onward = vertices[corners[next_corner(h)]] - vertices[vertex]
        back = vertices[corners[next_corner(next_corner(h))]] - vertices[vertex]
        angle = math.atan2(norm(onward.cross(back)), onward @ back)
        features.inward[vertex] -= (math.nan if is_two_sided(mesh, t) else angle) * features.normals[t]
        if features.twins[h] < h and _is_ridge(mesh, features, h):
            features.owned[t] |= 8 << h % 3
            for end in (vertex, corners[next_corner(h)]):
                ridges[end] += 1 if features.twins[h] >= 0 else 2
    for h in range(len(corners)):
        if ridges[corners[h]] >= 3:  # With fewer, no plane touches the surface at that vertex alone.
            ridges[corners[h]] = 0
            features.owned[h // 3] |= 1 << h % 3
    for k in range(len(vertices)):
        inward = features.inward[k]
        features.inward[k] = Vec(0, 0, 0) if math.isnan(inward.x) else unit(inward, Vec(0, 0, 0))


@compiled
def next_corner(h: int) -> int:
    """The half-edge that follows another in its triangle."""
    return h - 2 if h % 3 == 2 else h + 1


@compiled
def _is_ridge(mesh: Geom, features: Features, h: int) -> bool:
    """Whether the surface falls away at an edge, as seen from any side that is outside."""
    twin = features.twins[h]
    if twin < 0:
        return True
    ours, theirs = features.normals[h // 3], features.normals[twin // 3]
    along = mesh.vertices[mesh.rings[next_corner(h)]] - mesh.vertices[mesh.rings[h]]
    sine = ours.cross(theirs) @ along / norm(along)
    is_folded = ours @ theirs <= 0 and abs(sine) <= FLUSH  # Or one of the two has no area.
    return sine > FLUSH or is_folded or (abs(sine) > FLUSH and is_two_sided(mesh, h // 3))
