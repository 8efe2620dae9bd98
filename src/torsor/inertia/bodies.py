"""Mass properties from geometry: shapes, meshes and point masses."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, real
from torsor.compiler.trace import is_traced
from torsor.errors import ArgumentError, quoted
from torsor.findings import Finding
from torsor.geometry.shapes import Mesh, Shape
from torsor.geometry.triangles import TriangleMesh
from torsor.inertia import primitives
from torsor.inertia.moments import Moments, combined, moved, summed
from torsor.inertia.properties import MassProperties, checked_amount
from torsor.spatial.transforms import checked_pose, parts

# In kg/m³: air has 1.2, and osmium 22,600.
_LEAST_DENSITY, GREATEST_DENSITY = 1.0, 23_000.0
_LARGEST_PART = 5.0  # m. Read as metres, nearly anything drawn in millimetres is larger.
_IF_OPEN = ("refuse", "fill", "hull")


def mass_properties(
    geometry: Shape | Sequence[Shape | tuple[Shape, ArrayLike]] | ArrayLike,
    mass: ArrayLike | None = None,
    density: float | None = None,
    *,
    shell: bool = False,
    if_open: Literal["refuse", "fill", "hull"] = "refuse",
) -> MassProperties:
    """The mass properties of a uniform body, given its `mass` (kg) or its `density` (kg/m³).

    `geometry` is a shape; a list of shapes and of (shape, pose); or (n, 3) points, with their n masses.
    With `shell` the mass is spread over the surface, the density is in kg/m², and a mesh may be open.
    `if_open` says what to do with a mesh that bounds no solid: raise, fill its holes, or take its convex hull.
    """
    if if_open not in _IF_OPEN:
        raise ArgumentError(f"if_open must be one of {quoted(_IF_OPEN)}, not {if_open!r}.")
    placed = list(_placed_shapes(geometry))
    if not placed:
        return _point_masses(geometry, mass, density)
    check_amount(mass, density)
    findings: list[Finding] = []
    with np.errstate(over="ignore", invalid="ignore"):  # `of_uniform` refuses what overflows.
        if shell or len(placed) == 1:
            moments = summed([moved(_moments(shape, shell, if_open, findings), *parts(X)) for shape, X in placed])
        else:
            from torsor.inertia import assemblies  # Loading a robot has no need of it.

            moments = assemblies.solid(placed, if_open, findings)
        mesh = next((shape for shape, _ in placed if isinstance(shape, Mesh | TriangleMesh)), None)
        if mesh is not None and np.isfinite(moments.covariance / moments.measure).all():
            findings += _doubts_about_units(mesh, moments, None if shell or is_traced(mass) else mass)
        return of_uniform(moments, mass, density, 0.0 if shell else moments.measure, findings)


def _placed_shapes(geometry: Any) -> Iterator[tuple[Shape, Array]]:
    """The shapes with their poses, or nothing if `geometry` is not shapes."""

    def is_shape(item: Any) -> bool:
        is_pair = isinstance(item, tuple | list) and len(item) == 2 and not is_shape(item[1])
        return isinstance(item[0] if is_pair else item, Shape)

    items = [geometry] if is_shape(geometry) and not isinstance(geometry, list) else geometry
    if isinstance(items, list | tuple) and items and is_shape(items[0]):
        for item in items:
            if not is_shape(item):
                raise ArgumentError(f"A list of shapes has only shapes and (shape, pose), not {item!r}.")
            yield (item, np.eye(4)) if isinstance(item, Shape) else (item[0], checked_pose(item[1], "A shape's pose"))


def _moments(shape: Shape, shell: bool, if_open: Any, findings: list[Finding]) -> Moments:
    if not isinstance(shape, Mesh | TriangleMesh):
        return primitives.surface(shape) if shell else primitives.solid(shape)
    from torsor.inertia import meshes  # Loading a robot has no need of it.

    mesh = meshes.loaded(shape, findings)
    return meshes.surface(mesh, findings) if shell else meshes.Solid(mesh, if_open, findings).moments(findings)


def check_amount(mass: Any, density: Any) -> None:
    if (mass is None) == (density is None):
        raise ArgumentError("Give either the mass or the density.")
    checked_amount(*((density, "density") if mass is None else (mass, "mass")))


def of_uniform(moments: Moments, mass: Any, density: Any, volume: float, findings: list[Finding]) -> MassProperties:
    if not (0 < moments.measure < np.inf and np.isfinite(moments.covariance).all()):
        raise ArgumentError("The shape is too large or too small for its moments to be represented.")
    mass = checked_amount(density, "density") * moments.measure if mass is None else checked_amount(mass, "mass")
    covariance = mass * (moments.covariance / moments.measure)
    return MassProperties(mass, moments.center, covariance=covariance, volume=volume, report=findings)


def _point_masses(points: Any, masses: Any, density: float | None) -> MassProperties:
    try:
        positions = real(points, "geometry", (3,)).reshape(-1, 3)
    except ArgumentError:
        hint = " For a file, use torsor.Mesh(path)." if isinstance(points, str) or hasattr(points, "suffix") else ""
        raise ArgumentError(f"geometry must be a shape, a list of shapes, or (n, 3) points.{hint}") from None
    if masses is None or density is not None or not len(positions):
        raise ArgumentError("Point masses need at least one point, and a mass for each rather than a density.")
    weights = fixed(np.atleast_1d(real(masses, "mass")), "mass, with one for each point,", (len(positions),))
    positive(weights.min(), "Each point's mass")
    total, center, covariance = combined(weights, fixed(positions, "points", positions.shape))
    return MassProperties(total, center, covariance=covariance)


def _doubts_about_units(mesh: Mesh | TriangleMesh, moments: Moments, mass: Any) -> list[Finding]:
    """STL, OBJ and PLY do not say what their numbers mean, and CAD programs write millimetres."""
    size = np.sqrt(12 * np.linalg.eigvalsh(moments.covariance / moments.measure)[-1])
    density = None if mass is None else float(mass) / moments.measure
    if size > _LARGEST_PART if density is None else density < _LEAST_DENSITY:
        advice = "If it is drawn in millimetres, scale it by 0.001."
    elif density is not None and density > GREATEST_DENSITY:
        advice = "Nothing is that dense: check its scale, and that the mass is in kilograms."
    else:
        return []
    implied = "" if density is None else f", so its density is {density:.3g} kg/m^3"
    file = mesh.resource if isinstance(mesh, Mesh) else mesh.file
    return [Finding("warning", "units", f"the mesh is about {size:.3g} m across{implied}. {advice}", None, file)]
