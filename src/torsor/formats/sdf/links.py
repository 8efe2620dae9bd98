"""SDF's <link>: its inertia, written or worked out, and its shapes."""

import dataclasses
import functools
from contextlib import nullcontext
from typing import Any

import numpy as np

from torsor.errors import ArgumentError, ModelError, RobotPhysicsError
from torsor.findings import Finding
from torsor.formats.inertials import ENTRIES
from torsor.formats.sdf.frames import Frames, Item
from torsor.formats.sdf.shapes import ShapeReader, as_sheet
from torsor.formats.sdf.surfaces import Axes, in_link
from torsor.formats.sdf.values import find, flag, given, number, read_pose, switch
from torsor.formats.xml.parser import Element, forgiving
from torsor.geometry import Shape
from torsor.inertia import MassProperties, mass_properties
from torsor.model import Geometry, Link

_WATER = 1000.0  # kg/m³


class LinkReader:
    def __init__(self, frames: Frames, findings: list[Finding]) -> None:
        self._frames = frames
        self._findings = findings
        self._shapes = ShapeReader(findings)
        self.collisions: dict[Item, list[str]] = {}  # The names of those of each link that has been read.

    def read(self, item: Item, name: str, *, can_move: bool) -> Link:
        element = item.element
        start = len(self._findings)
        visuals, collisions = (self._read_shapes(item, tag, can_move) for tag in ("visual", "collision"))
        self.collisions[item] = [each.get("name") or "" for each in collisions]
        inertial = element.find("inertial")
        if inertial is not None and switch(inertial, "auto"):
            body = self._work_out(inertial, collisions)
        else:
            body = {} if inertial is None and element.get("name") == "world" else self._read_inertial(element, can_move)
        self._findings[start:] = [dataclasses.replace(finding, name=name) for finding in self._findings[start:]]
        return Link(
            name,
            file=element.file,
            line=element.line,
            visuals=tuple(visuals.values()),
            collisions=tuple(collisions.values()),
            gravity_scale=float(flag(element, "gravity", True)),
            **body,
        )

    def _read_shapes(self, link: Item, tag: str, can_move: bool) -> dict[Element, Geometry]:
        """A plane that is only seen, such as a sign, is not drawn without end as one that collides is."""
        shapes = {}
        is_floor = any(find(each, "geometry/plane") for each in link.element.find_all("collision"))
        for element in link.element.find_all(tag):
            with forgiving(self._findings, "The <visual> is left out.") if tag == "visual" else nullcontext():
                X_LG = self._frames.placed(element, link)
                if shape := self._shapes.read(element, X_LG, link.scope.document, can_move=can_move):
                    shape = in_link(shape, element, functools.partial(self._axes, link))
                    shapes[element] = shape if is_floor else as_sheet(element, shape)
        return shapes

    def _axes(self, link: Item, name: str, user: Element) -> Axes:
        if (frame := self._frames.find(link.scope, name, user)) is None:
            return np.eye(3), "world"
        R_LF = link.pose[:3, :3].T @ self._frames.pose(frame, link.scope)[:3, :3]
        return R_LF, "own" if self._frames.carrier(frame) is link else "parent"

    def _read_inertial(self, link: Element, can_move: bool) -> dict[str, Any]:
        inertial = link.find("inertial")
        inertia = find(link, "inertial/inertia")
        defaults = [] if given(inertial, "mass") else ["a mass of 1 kg"]
        defaults += [] if inertia else ["an inertia of 1 kg·m² about each axis"]
        defaults += [f"{name} = 1" for name in ("ixx", "iyy", "izz") if inertia and not given(inertia, name)]
        if defaults:
            message = f"it has {' and '.join(defaults)}, by SDF's default."
            self._findings.append((inertial or link).finding("warning" if can_move else "info", "default", message))
        if inertia is not None and inertia.attributes:
            raise inertia.error("<inertia> has attributes, as in URDF. Write each as an element: <ixx>0.1</ixx>.")
        mass = number(inertial, "mass", 1.0)
        if mass < 0:
            raise (find(inertial, "mass") or link).error(f"mass cannot be negative, but is {mass:g}.")
        xx, xy, xz, yy, yz, zz = (number(inertia, name, float(i == j)) for name, (i, j) in ENTRIES.items())
        X_LI = read_pose(inertial)
        I = X_LI[:3, :3] @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ X_LI[:3, :3].T
        return {"mass": mass, "center_of_mass": X_LI[:3, 3], "inertia": I}

    def _work_out(self, inertial: Element, collisions: dict[Element, Geometry]) -> dict[str, Any]:
        """Works out a link's inertia from its shapes.

        As in Gazebo, shapes that overlap each count in full, and a mass that is given scales the whole.
        """
        parts: list[MassProperties] = []
        density = number(inertial, "density", _WATER)
        try:
            for element, geometry in collisions.items():
                if not isinstance(geometry.shape, Shape):
                    raise ArgumentError("a plane or a height map has no mass.")
                part = mass_properties(geometry.shape, density=number(element, "density", density))
                self._findings += part.report
                parts.append(part.transformed(geometry.pose))
            if not parts:
                raise ArgumentError("it has no <collision>.")
            whole = sum(parts[1:], parts[0])
        except (ArgumentError, ModelError, RobotPhysicsError) as error:
            raise inertial.error(f"its automatic inertia cannot be worked out: {error}") from None
        mass = number(inertial, "mass", whole.mass)
        return {
            "mass": mass,
            "center_of_mass": whole.center_of_mass,
            "inertia": whole.inertia.matrix * mass / whole.mass,
        }
