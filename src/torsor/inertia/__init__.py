"""Mass properties of shapes, meshes, point masses and polygons."""

from torsor.inertia.bodies import mass_properties
from torsor.inertia.calculations import (
    calculate_box_inertia,
    calculate_cylinder_inertia,
    calculate_inertia,
    calculate_mesh_inertia_approximation,
    calculate_mesh_inertia_from_triangles,
    calculate_sphere_inertia,
)
from torsor.inertia.polygons import polygon_properties
from torsor.inertia.properties import MassProperties
from torsor.inertia.tensor import InertiaTensor

__all__ = [
    "InertiaTensor",
    "MassProperties",
    "calculate_box_inertia",
    "calculate_cylinder_inertia",
    "calculate_inertia",
    "calculate_mesh_inertia_approximation",
    "calculate_mesh_inertia_from_triangles",
    "calculate_sphere_inertia",
    "mass_properties",
    "polygon_properties",
]
