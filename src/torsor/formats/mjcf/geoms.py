"""MJCF's <geom>: its shape, its pose in its body, and what it says about contact."""

import math
from dataclasses import dataclass

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.mjcf.assets import Assets
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.compiler import Compiler, rigid, towards, unit
from torsor.formats.mjcf.meshes import MeshAsset
from torsor.formats.mjcf.values import blamed, keyword, some, unsupported, whole
from torsor.formats.xml.parser import Element
from torsor.geometry import Box, Capsule, Cylinder, Ellipsoid, Plane, Shape, Sphere
from torsor.geometry.shapes import Primitive
from torsor.geometry.terrain import Terrain

_TYPES = ("sphere", "capsule", "cylinder", "ellipsoid", "box", "plane", "hfield", "mesh", "sdf")
_ROUND = ("capsule", "cylinder")
DEFAULT_FRICTION = (1.0, 0.005, 0.0001)
CONCAVE_CLASS = "torsor_concave"  # How a saved model marks the meshes that collide by their triangles.
_BITS = 2**32 - 1


@dataclass(eq=False)
class Geom:
    """An MJCF geom.

    `shape` is `None` for one that is left out. A mesh's mass is in `mesh`, whose moments are in the frame X_BG.
    """

    element: Element
    body: Body
    X_BG: Array
    shape: Shape | Terrain | None
    pose: Array  # The shape's, in the body.
    color: tuple[float, ...]
    mesh: MeshAsset | None

    def __post_init__(self) -> None:
        element = self.element
        self.group, self.priority = whole(element, "group", 0), whole(element, "priority", 0)
        self.contype, self.conaffinity = (whole(element, name, 1) & _BITS for name in ("contype", "conaffinity"))
        self.condim, self.friction = read_condim(element), some(element, "friction", DEFAULT_FRICTION)


def read_condim(element: Element) -> int:
    return int(keyword(element, "condim", ("3", "1", "4", "6")))


def read_geom(
    element: Element, X_BF: Array, body: Body, compiler: Compiler, assets: Assets, findings: list[Finding]
) -> Geom:
    kind = keyword(element, "type", _TYPES)
    X_FG, size = placement(element, kind, compiler)
    mesh = None
    X_GS = np.eye(4)
    shape: Shape | Terrain | None = None
    with blamed(element):
        if kind in ("mesh", "sdf"):
            mesh = assets.mesh(element)
            shape = mesh.shape
            X_GS = mesh.pose
            if kind == "sdf" and element.find("plugin") is not None:
                findings.append(unsupported(element, "a plugin's signed distance field", "its mesh stands for it"))
        elif kind in ("plane", "hfield"):
            if body.is_static:
                shape, X_GS = (Plane(), X_GS) if kind == "plane" else assets.height_field(element) or (None, X_GS)
            else:
                findings.append(unsupported(element, "a plane or a height field that can move"))
        elif not element.get("mesh"):
            shape = primitive(kind, size)
        elif fit := _fitted(kind, assets.mesh(element), compiler.fitaabb):
            shape = primitive(kind, tuple(element.number("fitscale", 1.0) * fit[0]))
            X_FG = X_FG @ fit[1]
        else:
            message = f"the {kind} that is fitted to its mesh is left out, mass and all, for want of that mesh."
            findings.append(element.finding("warning", "missing-mass", message))
    return Geom(element, body, X_BF @ X_FG, shape, X_BF @ X_FG @ X_GS, assets.color(element), mesh)


def placement(
    element: Element, kind: str, compiler: Compiler, usual: tuple[float, ...] = (0.0, 0.0, 0.0)
) -> tuple[Array, tuple[float, ...]]:
    """The pose and half sizes of a geom or a site. With `fromto`, MuJoCo points z from the second end to the first."""
    size = some(element, "size", usual)
    if not element.get("fromto"):
        return compiler.pose(element), size
    if kind not in (*_ROUND, "box", "ellipsoid"):
        raise element.error(f'a {kind} cannot have a "fromto".')
    start, end = np.reshape(element.numbers("fromto", 6), (2, 3))
    X = rigid((start + end) / 2, towards(unit(element, "fromto", start - end)))
    half = math.dist(start, end) / 2
    return X, (size[0], half, 0.0) if kind in _ROUND else (size[0], size[0], half)


def primitive(kind: str, size: tuple[float, ...]) -> Primitive:
    """The shape that has MJCF's half sizes."""
    if kind == "sphere" or (kind == "capsule" and size[1] == 0):
        return Sphere(size[0])
    if kind in _ROUND:
        return (Capsule if kind == "capsule" else Cylinder)(size[0], 2 * size[1])
    return Ellipsoid(size) if kind == "ellipsoid" else Box(np.multiply(size, 2))


def _fitted(kind: str, mesh: MeshAsset, to_bounds: bool) -> tuple[Array, Array] | None:
    """The half sizes and pose of a primitive like the box that has the mesh's inertia, or that bounds it.

    That box is along the mesh's principal axes, with its longest side along z.
    """
    if mesh.moments is None or mesh.triangles is None:
        return None
    volume, center, covariance = mesh.moments
    spreads, R = np.linalg.eigh(covariance / volume)
    R[:, 0] *= np.sign(np.linalg.det(R))
    box = np.sqrt(3 * np.maximum(spreads, 0))
    if to_bounds:
        points = (mesh.triangles.vertices @ mesh.pose[:3, :3].T + mesh.pose[:3, 3] - center) @ R
        center = center + R @ (points.max(axis=0) + points.min(axis=0)) / 2
        box = np.ptp(points, axis=0) / 2
    typical = np.max if to_bounds else np.mean
    radius = typical(box if kind == "sphere" else box[:2])
    half = box[2] - (kind == "capsule") * (radius if to_bounds else radius / 2)
    return box if kind in ("box", "ellipsoid") else np.array([radius, max(half, 0.0), 0.0]), rigid(center, R)
