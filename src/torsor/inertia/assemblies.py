"""Several shapes of one material as a single body, in which what they share counts once."""

import numpy as np

from torsor.findings import Finding
from torsor.geometry.hulls import hull_of, surface_points
from torsor.geometry.overlaps import touching, united
from torsor.geometry.shapes import Mesh, Shape
from torsor.geometry.triangles import TriangleMesh, mapped
from torsor.geometry.validation import IfOpen
from torsor.inertia import meshes, primitives
from torsor.inertia.moments import Moments, moved, removed, summed
from torsor.spatial.transforms import parts
from torsor.tracing import Array

_NOWHERE = np.zeros(3)


def solid(placed: list[tuple[Shape, Array]], if_open: IfOpen, findings: list[Finding]) -> Moments:
    """The sum of the shapes' own moments, less what overlaps. Only that correction uses a faceted round shape."""
    pieces, boundaries = [], []
    boundary: TriangleMesh | None
    for shape, X in placed:
        if isinstance(shape, Mesh | TriangleMesh):
            body = meshes.Solid(meshes.loaded(shape, findings), if_open, findings)
            own, boundary = body.moments, body.boundary()
        else:
            own, boundary = primitives.solid(shape), hull_of(surface_points(shape))
        pieces.append(moved(own, *parts(X)))
        if boundary is not None:  # A primitive too thin to have a hull can overlap nothing.
            boundaries.append(mapped(boundary, *parts(X)))

    bounds = np.array([(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)) for mesh in boundaries])
    shared = 0.0
    for group in touching(bounds, np.arange(len(bounds))):
        members, origin = [boundaries[k] for k in group], bounds[group[0]].mean(axis=0)
        apart, union = (
            [meshes.enclosed(mesh, _NOWHERE) for mesh in members],
            meshes.enclosed(united(members, origin), origin),
        )
        twice = sum(piece.measure for piece in apart) - union.measure
        if twice > 1e-10 * union.measure:
            pieces += [union, *map(removed, apart)]
            shared += twice
    if shared:
        findings.append(Finding("warning", "overlap", f"the shapes overlap by {shared:.4g} m^3, which counts once."))
    return summed(pieces)
