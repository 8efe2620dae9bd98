"""Bounding sphere hierarchies of a robot's colliders: one for each link, under one sphere for each body.

They depend on the movers alone, so all the scenes of one robot share them.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.queries.node_hulls import NO_HULLS, node_hulls_of
from torsor.compiler import Int32, Vec
from torsor.compiler.lang.memory import table

_REFINEMENTS = 24
_MOST_KNOWN = 32


class Ball(NamedTuple):
    center: Vec
    radius: float


class SphereNode(NamedTuple):
    """A node, in its body's frame. Its first child follows it."""

    center: Vec
    radius: float
    second: Int32  # Its other child, or NONE for a leaf.
    mover: Int32  # A leaf's collider, counted from the first mover. For any other node, one of those below it.
    body: Int32
    is_exact: bool  # Whether it is a leaf whose collider is this very sphere.


@dataclass(frozen=True, eq=False)
class SphereTrees:
    nodes: Array
    roots: Array  # Of the trees, in the order of their bodies. All the colliders of one touch the same things.
    starts: Array  # Of each body's run in `roots`.
    balls: Array  # Around each body's colliders and the centres of its nodes. With none, the radius is −inf.
    hulls: Array  # A row of no `NodeHulls`, and then one for each mover.
    geoms: tuple[Geom, ...]  # Held, so that their hulls last, and no other geom takes their addresses.


_known: dict[tuple[int, bytes], SphereTrees] = {}


def sphere_trees(arrangement: Arrangement, bodies: int) -> SphereTrees:
    """The trees of an arrangement's movers. Those of the last few robots are remembered."""
    rows = arrangement.colliders["all"][arrangement.colliders["first_mover"] :]
    links = rows["filter"]["link"]
    columns = rows["geom"], rows["X_FC"], rows["frame"], rows["filter"]["group"], rows["filter"]["mask"]
    key = bodies, b"".join(column.tobytes() for column in (*columns, links[1:] == links[:-1]))
    if (trees := _known.get(key)) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        trees = _known[key] = _built(arrangement, bodies)
    return trees


def _built(arrangement: Arrangement, bodies: int) -> SphereTrees:
    first = int(arrangement.colliders["first_mover"])
    rows, geoms = arrangement.colliders["all"][first:], arrangement.geoms[first:]
    centers = np.reshape([g["center"] @ X[:3] + X[3] for g, X in zip(geoms, rows["X_FC"], strict=True)], (-1, 3))
    radii = np.array(list(map(_outer_radius, geoms)))
    kinds = rows["frame"].tolist(), *(rows["filter"][name].tolist() for name in ("link", "group", "mask"))
    keys = list(zip(*kinds, strict=True))
    nodes: list[list[object]] = []
    places: dict[int, list[Array]] = {}

    def add(members: Array, body: int) -> None:
        center, radius = _enclosing(centers[members], radii[members])
        is_exact = len(members) == 1 and geoms[members[0]]["kind"] == GeomKind.SPHERE
        nodes.append(node := [center, radius, NONE, members[0], body, is_exact])
        places.setdefault(body, []).append(center)
        if len(members) > 1:
            left, right = _halves(centers[members], radii[members])
            add(members[left], body)
            node[2] = len(nodes)
            add(members[right], body)

    roots = []
    for key, members in itertools.groupby(sorted(range(len(keys)), key=keys.__getitem__), keys.__getitem__):
        roots.append((len(nodes), key[0]))
        add(np.array(list(members)), key[0])

    balls = [(np.zeros(3), -math.inf)] * bodies
    for body, inner in places.items():
        center, radius = _enclosing(centers[rows["frame"] == body], radii[rows["frame"] == body])
        balls[body] = center, max(radius, np.linalg.norm(inner - center, axis=1).max())
    firsts, owners = np.array(roots, np.int64).reshape(-1, 2).T.copy()
    starts = np.searchsorted(owners, np.arange(bodies + 1))
    hulls = np.concatenate(
        [each.as_array for each in (NO_HULLS, *map(node_hulls_of, geoms))], dtype=NO_HULLS.as_array.dtype
    )
    listed = table(SphereNode, list(map(tuple, nodes)))
    return SphereTrees(listed, firsts, starts, table(Ball, balls), hulls, tuple(geoms))


def _outer_radius(geom: Geom) -> float:
    """About the centre of its box."""
    size = geom["size"]
    if "vertices" in geom.pointees:
        core = np.linalg.norm(geom["vertices"] - geom["center"], axis=1).max()
    elif geom["kind"] in (GeomKind.CYLINDER, GeomKind.CONE):
        core = math.hypot(size[0], size[2])
    else:
        core = size.max() if geom["kind"] == GeomKind.ELLIPSOID else np.linalg.norm(size)
    return float(core + geom["radius"])


def _enclosing(centers: Array, radii: Array) -> tuple[Array, float]:
    """Nearly the least ball around some balls, by steps towards the farthest (Bădoiu and Clarkson 2003)."""
    if len(radii) == 1:
        return centers[0], float(radii[0])
    center = ((centers - radii[:, None]).min(axis=0) + (centers + radii[:, None]).max(axis=0)) / 2
    best = center, math.inf
    for step in range(_REFINEMENTS):
        reaches = np.linalg.norm(centers - center, axis=1) + radii
        far = reaches.argmax()
        if reaches[far] < best[1]:
            best = center, float(reaches[far])
        center = center + (centers[far] - center) / (2 * step + 8)
    return best


def _halves(centers: Array, radii: Array) -> tuple[Array, Array]:
    """The split along an axis that has the least surface area heuristic (SAH)."""
    orders = np.argsort(centers, axis=0, kind="stable").T
    low, high = (centers - radii[:, None])[orders], (centers + radii[:, None])[orders]

    def costs(way: int) -> Array:
        spans = np.maximum.accumulate(high[:, ::way], axis=1) - np.minimum.accumulate(low[:, ::way], axis=1)
        return np.asarray((np.sum(spans**2, axis=2) * np.arange(1, len(radii) + 1))[:, :-1][:, ::way])

    axis, last = divmod(int((costs(1) + costs(-1)).argmin()), len(radii) - 1)
    if 8 * min(last + 1, len(radii) - last - 1) < len(radii):  # So the depth stays under 5.2·log₂ of their number.
        last = len(radii) // 2 - 1
    return orders[axis, : last + 1], orders[axis, last + 1 :]
