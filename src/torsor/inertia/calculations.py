"""The inertia tensor of a uniform solid of a given mass, about its centre of mass."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from torsor.errors import ArgumentError
from torsor.geometry import Box, Cylinder, Mesh, Shape, Sphere, TriangleMesh
from torsor.inertia.bodies import mass_properties
from torsor.inertia.tensor import InertiaTensor

Kind = TypeVar("Kind")


def calculate_inertia(geometry: Shape, mass: float) -> InertiaTensor:
    """The inertia tensor of any shape.

    A `Mesh` is read and integrated, and what was mended is in the tensor's `report`.
    """
    return mass_properties(geometry, mass).inertia


def calculate_box_inertia(box: Box, mass: float) -> InertiaTensor:
    """The inertia tensor of a uniform box: m·(y² + z²)/12 about x, and so on."""
    return calculate_inertia(_as(Box, box), mass)


def calculate_cylinder_inertia(cylinder: Cylinder, mass: float) -> InertiaTensor:
    """The inertia tensor of a uniform cylinder: m·r²/2 about z, and m·(3r² + l²)/12 across it."""
    return calculate_inertia(_as(Cylinder, cylinder), mass)


def calculate_sphere_inertia(sphere: Sphere, mass: float) -> InertiaTensor:
    """The inertia tensor of a uniform sphere: 2·m·r²/5 about each axis."""
    return calculate_inertia(_as(Sphere, sphere), mass)


def calculate_mesh_inertia_from_triangles(vertices: ArrayLike, triangles: ArrayLike, mass: float) -> InertiaTensor:
    """The inertia tensor of a closed mesh, from its (n, 3) vertices and (m, 3) indices.

    What was mended is in the tensor's `report`.
    """
    return calculate_inertia(TriangleMesh(vertices, triangles), mass)


def calculate_mesh_inertia_approximation(mesh: Mesh, mass: float) -> InertiaTensor:
    """The inertia tensor of a box whose sides are the sizes of the mesh's `scale`. It opens no file."""
    return calculate_inertia(Box(np.abs(_as(Mesh, mesh).scale)), mass)


def _as(kind: type[Kind], shape: object) -> Kind:
    if not isinstance(shape, kind):
        raise ArgumentError(f"This takes a torsor.{kind.__name__}, not {type(shape).__name__}.")
    return shape
