"""The convex hulls of the top nodes of a concave link's BVH. They hug the link where its own hull spans a hollow."""

import weakref
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.bvh import LEAF
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import GeomKind
from torsor.compiler import Buffer, Struct, Vec, zeros
from torsor.geometry.hulls import hull_of

MOST_HULLS = 128
_MOST_VERTICES = 100  # A node whose hull has more is quicker as its box.


class NodeHull(NamedTuple):
    first: int  # Of its vertices.
    stop: int  # Zero if the node has no hull.
    center: Vec  # Of its box.
    half: Vec


class NodeHulls(Struct):
    """In the order of a heap: the root is 1, and the children of k are 2k and 2k + 1. A geom may have none."""

    hulls: Buffer[NodeHull]
    vertices: Buffer[Vec]


NO_HULLS = NodeHulls()
_known: "weakref.WeakKeyDictionary[Geom, NodeHulls]" = weakref.WeakKeyDictionary()


def node_hulls_of(geom: Geom) -> NodeHulls:
    if geom["kind"] != GeomKind.MESH:
        return NO_HULLS
    if geom not in _known:
        _known[geom] = _built(geom)
    return _known[geom]


def _built(mesh: Geom) -> NodeHulls:
    nodes, items = mesh["bvh"]["nodes"], mesh["bvh"]["items"]
    hulls = zeros(NodeHull, MOST_HULLS)
    kept: list[Array] = []

    def add(k: int, place: int) -> Array:
        first, count = nodes[k]["first"], nodes[k]["count"]
        if count > LEAF and 2 * place < MOST_HULLS:
            points = np.vstack([add(k + 1, 2 * place), add(nodes[k + 1]["skip"], 2 * place + 1)])
        else:
            points = mesh["vertices"][np.unique(mesh["rings"][items[first : first + count]])]
        if len(points) > 3 * LEAF and (hull := hull_of(points)) is not None:
            points = hull.vertices
        if len(points) > _MOST_VERTICES:
            return points
        low, high, start = points.min(axis=0), points.max(axis=0), sum(map(len, kept))
        hulls[place] = start, start + len(points), (low + high) / 2, (high - low) / 2
        kept.append(points)
        return points

    add(0, 1)
    return NodeHulls(hulls=hulls, vertices=np.vstack([np.zeros((0, 3)), *kept]))
