"""URDF's <link>: its inertia and its shapes."""

from typing import Any

import numpy as np

from torsor.errors import ArgumentError, ModelError
from torsor.findings import Finding
from torsor.formats.extensions import HULL
from torsor.formats.gltf import upright
from torsor.formats.inertials import ENTRIES
from torsor.formats.resources import Resources
from torsor.formats.urdf.origins import read_origin
from torsor.formats.xml.parser import Element, split_numbers
from torsor.geometry import Box, Capsule, Cylinder, Mesh, Shape, Sphere
from torsor.model import Geometry, Link


def read_links(robot: Element, resources: Resources, findings: list[Finding], turns_gltf: bool) -> list[Link]:
    shapes = _ShapeReader(robot, resources, findings, turns_gltf)
    return [
        Link(
            link.require("name"),
            file=link.file,
            line=link.line,
            visuals=tuple(filter(None, map(shapes.read, link.find_all("visual")))),
            collisions=tuple(filter(None, map(shapes.read, link.find_all("collision")))),
            **_read_inertial(link.find("inertial"), findings),
        )
        for link in robot.find_all("link")
    ]


def _read_inertial(inertial: Element | None, findings: list[Finding]) -> dict[str, Any]:
    if inertial is None:
        return {}
    mass, inertia = inertial.find("mass"), inertial.find("inertia")
    missing = [f"<{tag}>" for tag, element in (("mass", mass), ("inertia", inertia)) if element is None]
    missing += [name for name in ENTRIES if inertia is not None and not inertia.get(name)]
    if missing:
        findings.append(inertial.finding("warning", "default", f"<inertial> lacks {', '.join(missing)}: taken as 0."))
    kilograms = 0.0 if mass is None else mass.numbers("value", 1)[0]
    if mass is not None and kilograms < 0:
        raise mass.error(f"mass cannot be negative, but is {kilograms:g}.")
    xx, xy, xz, yy, yz, zz = (0.0 if inertia is None else inertia.number(name, 0.0) for name in ENTRIES)
    X_LI = read_origin(inertial)
    R = X_LI[:3, :3]
    with np.errstate(all="ignore"):  # Link refuses what overflows.
        I = R @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ R.T
    return {"mass": kilograms, "center_of_mass": X_LI[:3, 3], "inertia": I}


class _ShapeReader:
    """A shape that cannot be used is reported and left out: the dynamics do not need it."""

    def __init__(self, robot: Element, resources: Resources, findings: list[Finding], turns_gltf: bool) -> None:
        self._findings = findings
        self._turns_gltf = turns_gltf
        inside_links = [element for link in robot.find_all("link") for element in link.walk()]
        self._locations = resources.locate(e.get("filename") or "" for e in inside_links if e.tag == "mesh")
        self._reported: set[str] = set()
        self._colors: dict[str | None, tuple[float, ...] | None] = {}
        for material in robot.find_all("material") + [e for e in inside_links if e.tag == "material"]:
            if material.get("name") and (color := self._read_color(material)):
                self._colors.setdefault(material.get("name"), color)

    def read(self, element: Element) -> Geometry | None:
        """A <visual> or a <collision>."""
        geometry, material = element.find("geometry"), element.find("material")
        color = (self._read_color(material) or self._colors.get(material.get("name"))) if material else None
        try:
            for child in geometry.children if geometry else ():
                if (shape := self._read_shape(child)) is not None:
                    X_LG = read_origin(element)
                    if isinstance(shape, Mesh) and self._turns_gltf:
                        shape, X_GM = upright(shape)
                        X_LG = X_LG @ X_GM
                    return Geometry(shape, X_LG, color, is_hull=element.get(HULL) in ("true", "1") or None)
            reason = "It has no box, cylinder, sphere, capsule or mesh."
        except ArgumentError as error:
            reason = str(error)
        self._findings.append(element.finding("warning", "bad-shape", f"a <{element.tag}> is left out. {reason}"))
        return None

    def _read_shape(self, shape: Element) -> Shape | None:
        def numbers(attribute: str, count: int = 1) -> list[float]:
            if not shape.get(attribute):
                raise ArgumentError(f'Its <{shape.tag}> has no "{attribute}".')
            return shape.numbers(attribute, count)

        match shape.tag:
            case "box":
                return Box(numbers("size", 3))
            case "sphere":
                return Sphere(*numbers("radius"))
            case "cylinder" | "capsule":
                return (Cylinder if shape.tag == "cylinder" else Capsule)(*numbers("radius"), *numbers("length"))
            case "mesh":
                return self._read_mesh(shape)
        return None

    def _read_mesh(self, mesh: Element) -> Mesh:
        reference = mesh.get("filename")
        if not reference:
            raise ArgumentError('Its <mesh> has no "filename".')
        if len(split_numbers(mesh.get("scale") or "")) == 1:
            scale = tuple(mesh.numbers("scale", 1) * 3)
            self._findings.append(mesh.finding("info", "default", "the mesh's one scale is used for all three axes."))
        else:
            scale = mesh.vector("scale", (1.0, 1.0, 1.0))
        location = self._locations[reference]
        if reference not in self._reported:
            self._reported.add(reference)
            self._findings += location.remarks(reference, mesh)
        return location.mesh(reference, scale)

    def _read_color(self, material: Element) -> tuple[float, ...] | None:
        color = material.find("color")
        try:
            return tuple(color.numbers("rgba", 4)) if color else None
        except ModelError:
            finding = material.finding("warning", "bad-color", "a <color> without four numbers as rgba is ignored.")
            if (place := f"color at {material.line}") not in self._reported:
                self._reported.add(place)
                self._findings.append(finding)
            return None
