"""Several shapes of one material as a single body, in which what they share counts once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.geometry.hulls import hull_of, surface_points
from torsor.geometry.overlaps import touching, united
from torsor.geometry.shapes import Mesh, Shape
from torsor.geometry.triangles import TriangleMesh, mapped
from torsor.geometry.validation import IfOpen
from torsor.inertia import meshes, primitives
from torsor.inertia.moments import Moments, moved, removed, summed
from torsor.spatial.transforms import parts

_NOWHERE = np.zeros(3)


class _Piece(NamedTuple):
    moments: Moments
    inner: TriangleMesh | None  # Its boundary, never outside the shape. A primitive can be too thin to have one.
    matched: TriangleMesh | None  # The same with a round shape's facets moved out until its moments are the shape's.


def solid(placed: list[tuple[Shape, Array]], if_open: IfOpen, findings: list[Finding]) -> Moments:
    """The sum of the shapes' own moments, less what overlaps. Only that correction uses a faceted round shape."""
    pieces = [_piece(shape, X, if_open, findings) for shape, X in placed]
    weigh = meshes.enclosed_once if any(f.code == "self-intersection" for f in findings) else meshes.enclosed
    faceted = [(p.inner, p.matched) for p in pieces if p.inner is not None and p.matched is not None]
    bounds = np.array([(inner.vertices.min(axis=0), inner.vertices.max(axis=0)) for inner, _ in faceted])
    corrections = []
    for group in touching(bounds, np.arange(len(bounds))):
        inner, matched = ([faceted[k][which] for k in group] for which in range(2))
        origin = bounds[group[0]].mean(axis=0)
        union, *apart = _correction(inner, origin, weigh)
        if union.measure + sum(part.measure for part in apart) < -1e-10 * union.measure:
            corrections += _correction(matched, origin, weigh)
    if corrections:
        shared = -sum(part.measure for part in corrections)
        findings.append(Finding("warning", "overlap", f"the shapes overlap by {shared:.4g} m^3, which counts once."))
    return summed([piece.moments for piece in pieces] + corrections)


def _piece(shape: Shape, X: Array, if_open: IfOpen, findings: list[Finding]) -> _Piece:
    inner: TriangleMesh | None
    if isinstance(shape, Mesh | TriangleMesh):
        body = meshes.Solid(meshes.loaded(shape, findings), if_open, findings)
        own = body.moments(findings)
        inner = body.boundary()
        matched = inner
    else:
        own = primitives.solid(shape)
        inner = hull_of(surface_points(shape))
        if inner is None:
            return _Piece(moved(own, *parts(X)), None, None)
        facets = meshes.enclosed(inner, _NOWHERE)
        growth = np.sqrt(np.diagonal(own.covariance) / np.diagonal(facets.covariance) * (facets.measure / own.measure))
        matched = mapped(inner, np.diag(growth), _NOWHERE)
    return _Piece(moved(own, *parts(X)), mapped(inner, *parts(X)), mapped(matched, *parts(X)))


def _correction(
    members: list[TriangleMesh], origin: Array, weigh: Callable[[TriangleMesh, Array], Moments]
) -> list[Moments]:
    """What makes overlapping members count once: their union, and then each of them as a cut-out."""
    union = weigh(united(members, origin), origin)
    return [union, *(removed(weigh(mesh, _NOWHERE)) for mesh in members)]
