"""Gives meshes the code and the data for their contacts. A scene with no mesh compiles none of it."""

from collections.abc import Iterable
from typing import Any

from torsor.collision.geoms.features import add_features
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import GeomKind, Interior
from torsor.collision.narrowphase.concave_manifold import concave_manifolds
from torsor.collision.narrowphase.mesh_impact import mesh_impact
from torsor.collision.narrowphase.mesh_manifold import triangle_manifolds
from torsor.collision.narrowphase.seams import highest_corner
from torsor.compiler.runtime.loops import Compiled

_LOOPS: dict[str, Compiled[Any]] = {
    "manifolds": concave_manifolds,
    "triangle_manifolds": triangle_manifolds,
    "impact": mesh_impact,
    "highest": highest_corner,
}


def enable_distances(still: Iterable[Geom], moving: Iterable[Geom]) -> None:
    """Gives their features to the meshes that may meet another. Two that stand still never do."""
    first, second = (
        [geom for geom in geoms if geom["kind"] == GeomKind.MESH and geom["interior"] != Interior.POINTS]
        for geoms in (still, moving)
    )
    if second and len(first) + len(second) > 1:
        add_features([*first, *second])


def enable_contacts(geoms: Iterable[Geom]) -> None:
    for geom in geoms:
        for field, loop in _LOOPS.items() if geom["kind"] == GeomKind.MESH else ():
            geom[field] = loop


def loops_of(geoms: Iterable[Geom]) -> list[Compiled[Any]]:
    """The loops that these call by address."""
    return list(_LOOPS.values()) if any(geom["kind"] == GeomKind.MESH for geom in geoms) else []
