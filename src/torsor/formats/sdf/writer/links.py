"""Writes what is inside an SDF <link>: its inertia and its shapes."""

import numpy as np

from torsor.arguments import Array
from torsor.formats.destination import Destination
from torsor.formats.extensions import HULL
from torsor.formats.inertials import ENTRIES
from torsor.formats.losses import Losses
from torsor.formats.rotations import to_rpy
from torsor.formats.sdf.writer.surfaces import SurfaceWriter, is_mesh_hull
from torsor.formats.xml.writer import Node
from torsor.geometry import Box, Capsule, Cone, Cylinder, Ellipsoid, HeightField, Mesh, Plane, PointCloud, Sphere
from torsor.geometry.shapes import Submesh
from torsor.model import Geometry, Link


def add_pose(parent: Node, X: Array) -> None:
    if not np.array_equal(X, np.eye(4)):
        parent.add("pose", np.concatenate([X[:3, 3], to_rpy(X[:3, :3])]))


def fill_link(
    node: Node, link: Link, parent: tuple[str, Array], surfaces: SurfaceWriter, folder: Destination, losses: Losses
) -> None:
    """`parent` is the link that this one's joint is on, and this one's axes in it."""
    inertial = node.add("inertial")
    if link.center_of_mass.any():
        inertial.add("pose", [*link.center_of_mass, 0, 0, 0])
    inertial.add("mass", link.mass)
    inertia = inertial.add("inertia")
    for name, place in ENTRIES.items():
        inertia.add(name, link.inertia[place])
    if link.gravity_scale == 0:
        node.add("gravity", False)
    elif link.gravity_scale != 1:
        losses.warn("links with a share of their weight", [link.name], "it has its whole weight")
    for tag, geometries in (("visual", link.visuals), ("collision", link.collisions)):
        for k, geometry in enumerate(geometries):
            element = node.add(tag, name=shape_name(tag, k))
            add_pose(element, geometry.pose)
            _add_shape(element.add("geometry"), geometry, link.name, folder)
            if tag == "collision":
                element.attributes[HULL] = is_mesh_hull(geometry) or None
                surfaces.fill(element.add("surface"), geometry, parent)
                _report_unsayable(geometry, [link.name], losses)
            elif geometry.color is not None:
                material = element.add("material")
                material.add("ambient", geometry.color)
                material.add("diffuse", geometry.color)


def shape_name(tag: str, k: int) -> str:
    return f"{tag}_{k}" if k else tag


def _add_shape(parent: Node, geometry: Geometry, name: str, folder: Destination) -> None:
    match shape := geometry.shape:
        case Box():
            parent.add("box").add("size", shape.size)
        case Sphere():
            parent.add("sphere").add("radius", shape.radius)
        case Ellipsoid():
            parent.add("ellipsoid").add("radii", shape.radii)
        case Cylinder() | Capsule() | Cone():
            node = parent.add(type(shape).__name__.lower())
            node.add("radius", shape.radius)
            node.add("length", shape.length)
        case Plane():
            parent.add("plane").add("size", (100, 100))  # Only as it is drawn.
        case _:
            whole = Mesh(shape.resource, shape.scale, tried=shape.tried) if isinstance(shape, Submesh) else shape
            uri, scale = folder.mesh(whole, name)
            node = parent.add("mesh")
            node.add("uri", uri)
            if scale != (1, 1, 1):
                node.add("scale", scale)
            if isinstance(shape, Submesh):
                submesh = node.add("submesh")
                submesh.add("name", shape.name)
                submesh.add("center", shape.centered)


def _report_unsayable(geometry: Geometry, name: list[str], losses: Losses) -> None:
    is_field = isinstance(geometry.shape, HeightField)
    losses.warn("friction by priority, condim or pair", name * geometry.surface.has_rules)
    losses.warn("point clouds", name * isinstance(geometry.shape, PointCloud), "written as a mesh")
    losses.warn("height field but from an image", name * is_field, "written as a mesh, with no solid ground below")
