"""SDF's <visual> and <collision>. A shape that cannot be used is reported and left out."""

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, ModelError
from torsor.findings import Finding
from torsor.formats.extensions import HULL
from torsor.formats.gltf import upright
from torsor.formats.sdf.documents import Document
from torsor.formats.sdf.heightmaps import read_heightmap
from torsor.formats.sdf.surfaces import read_surface
from torsor.formats.sdf.values import find, flag, given, number, switch, text, vector
from torsor.formats.xml.parser import Element, split_numbers
from torsor.geometry import Box, Capsule, Cone, Cylinder, Ellipsoid, Mesh, Plane, Shape, Sphere, TriangleMesh
from torsor.geometry.shapes import Submesh
from torsor.geometry.terrain import Terrain
from torsor.model import Geometry
from torsor.spatial.vectors import across

_SHEET = 1e-4  # Its thickness, in metres.
_ONES = (1.0, 1.0, 1.0)
_DRAKE = ("drake:capsule", "drake:ellipsoid")
_ROUND = {"cylinder": (Cylinder, 1.0), "capsule": (Capsule, 0.5), "cone": (Cone, 1.0)}  # With the default radius.


class ShapeReader:
    def __init__(self, findings: list[Finding]) -> None:
        self._findings = findings
        self._reported: set[tuple[Document, str]] = set()

    def read(self, element: Element, X_LG: Array, document: Document, *, can_move: bool) -> Geometry | None:
        geometry = element.find("geometry")
        is_collision = element.tag == "collision"
        kinds = (
            [child for child in geometry.children if ":" not in child.tag or child.tag in _DRAKE] if geometry else []
        )
        if [kind.tag for kind in kinds] == ["empty"]:
            return None
        try:
            shape, X_GS = self._read_shape([kind for kind in kinds if kind.tag != "empty"], document)
            if not is_collision:
                return Geometry(shape, X_LG @ X_GS, _read_color(element))
            if can_move and isinstance(shape, Terrain):
                raise ArgumentError("A plane or a height map cannot move. Make its model static.")
            is_hull = any(kind.get("optimization") == "convex_hull" for kind in kinds) or switch(element, HULL) or None
            surface = read_surface(element.find("surface"), self._findings)
            return Geometry(shape, X_LG @ X_GS, surface=surface, is_hull=is_hull)
        except ArgumentError as error:
            self._findings.append(element.finding("warning", "bad-shape", f"a <{element.tag}> is left out. {error}"))
            return None

    def _read_shape(self, kinds: list[Element], document: Document) -> tuple[Shape | Terrain, Array]:
        if not kinds:
            raise ArgumentError("Its <geometry> has no shape.")
        shape = kinds[0]
        X = np.eye(4)
        if shape.tag == "polyline":
            return _extruded([kind for kind in kinds if kind.tag == "polyline"]), X
        if len(kinds) > 1:
            self._findings.append(kinds[1].finding("warning", "repeated", "only a <geometry>'s first shape is used."))
        match shape.tag:
            case "box":
                return Box(vector(shape, "size", _ONES)), X
            case "sphere":
                return Sphere(number(shape, "radius", 1.0)), X
            case "ellipsoid":
                return Ellipsoid(vector(shape, "radii", _ONES)), X
            case "drake:ellipsoid":
                return Ellipsoid([number(shape, axis, 1.0) for axis in "abc"]), X
            case "cylinder" | "capsule" | "cone" | "drake:capsule":
                kind, radius = _ROUND[shape.tag.removeprefix("drake:")]
                return kind(number(shape, "radius", radius), number(shape, "length", 1.0)), X  # type: ignore[return-value]
            case "plane":
                return Plane(), _facing(vector(shape, "normal", (0.0, 0.0, 1.0)))
            case "mesh":
                return self._read_mesh(shape, document)
            case "heightmap":
                if (image := document.locate(uri := text(shape, "uri") or text(shape, "filename")).path) is None:
                    raise ArgumentError(f'Its image "{uri}" was not found.')
                return read_heightmap(shape, image)
        raise ArgumentError(f"Torsor has no shape <{shape.tag}>.")

    def _read_mesh(self, element: Element, document: Document) -> tuple[Mesh, Array]:
        uri = text(element, "uri") or text(element, "filename")
        if not uri:
            raise ArgumentError("Its <mesh> has no <uri>.")
        location = document.locate(uri)
        if (document, uri) not in self._reported:
            self._reported.add((document, uri))
            self._findings += location.remarks(uri, element)
        if len(split_numbers(text(element, "scale"))) == 1:
            scale: tuple[float, ...] = (number(element, "scale", 1.0),) * 3
            self._findings.append(
                element.finding("info", "default", "the mesh's one scale is used for all three axes.")
            )
        else:
            scale = vector(element, "scale", _ONES)
        mesh = location.mesh(uri, scale)
        mesh, X_GM = upright(mesh) if document.is_for_drake else (mesh, np.eye(4))
        if (name := text(element, "submesh/name")) not in ("", "__default__"):
            mesh = Submesh(mesh, name, centered=flag(element, "submesh/center"))
        return mesh, X_GM


def as_sheet(visual: Element, geometry: Geometry) -> Geometry:
    """A <plane> as a thin box of its <size>, unless that is zero. Anything else as it is."""
    size = vector(find(visual, "geometry/plane"), "size", (1.0, 1.0))
    if not isinstance(geometry.shape, Plane) or min(size) <= 0:
        return geometry
    return Geometry(Box((*size, _SHEET)), geometry.pose, geometry.color)


def _facing(normal: tuple[float, ...]) -> Array:
    X = np.eye(4)
    largest = max(map(abs, normal))
    if not largest:
        raise ArgumentError("Its plane's normal is zero.")
    z = np.array(normal) / largest
    z /= np.linalg.norm(z)
    X[:3, :3] = np.column_stack([*across(z), z])
    return X


def _extruded(polylines: list[Element]) -> TriangleMesh:
    """Extrudes outlines up from z = 0. An outline inside another is a hole."""
    from manifold3d import CrossSection

    outlines = [np.array([point.values(2) for point in line.find_all("point")]).reshape(-1, 2) for line in polylines]
    height = number(polylines[0], "height", 1.0)
    if not 0 < height < 1e6 or any(len(outline) < 3 or np.abs(outline).max() > 1e6 for outline in outlines):
        raise ArgumentError("A <polyline> needs three points or more and a height, all within 1000 km.")
    area = CrossSection()
    for outline in outlines:
        inside = CrossSection([outline]) + CrossSection([outline[::-1].copy()])  # Whichever way it is wound.
        area = (area - inside) + (inside - area)
    mesh = area.extrude(height).to_mesh64()
    if not len(mesh.tri_verts):
        raise ArgumentError("Its <polyline> encloses nothing.")
    return TriangleMesh(mesh.vert_properties, mesh.tri_verts)


def _read_color(visual: Element) -> tuple[float, ...] | None:
    color = given(visual, "material/diffuse") or given(visual, "material/ambient")
    if color is None:
        return None
    try:
        *rgb, opacity = [*color.values(3), 1.0] if len(split_numbers(color.text)) == 3 else color.values(4)
        return *rgb, opacity * (1 - number(visual, "transparency", 0.0))
    except ModelError:  # It changes no physics.
        return None
