"""Reads a scene's mesh files into it, with their colours, so that it can be drawn without them."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from torsor.errors import TorsorError
from torsor.findings import Finding
from torsor.geometry import Box, Mesh, TriangleMesh
from torsor.geometry.colors import Color, read_colored
from torsor.model.parts import Geometry, Link
from torsor.model.scene import Body, Scene, Thing, link_names

PLACEHOLDER, PLACEHOLDER_COLOR = Box((0.05, 0.05, 0.05)), (1.0, 0.0, 1.0, 1.0)


def baked(scene: Scene) -> Scene:
    """The scene with no `Mesh` left. One that cannot be had is a magenta cube, and a finding."""
    meshes = _Meshes()
    things = tuple(map(meshes.read_into, scene.things))
    said = [finding.message for finding in scene.findings if finding.code == "missing-mesh"]
    findings = [finding for mesh, finding in meshes.faults.items() if not any(mesh.resource in text for text in said)]
    return dataclasses.replace(scene, things=things, findings=(*scene.findings, *findings))


def is_placeholder(geometry: Geometry) -> bool:
    """Whether `baked` put it in the place of a mesh."""
    shape = geometry.shape
    return (
        isinstance(shape, Box) and np.array_equal(shape.size, PLACEHOLDER.size) and geometry.color == PLACEHOLDER_COLOR
    )


class _Meshes:
    """Reads each mesh once, however many links have it."""

    def __init__(self) -> None:
        self.faults: dict[Mesh, Finding] = {}
        self._read: dict[Mesh, dict[Color | None, TriangleMesh]] = {}

    def read_into(self, thing: Thing) -> Thing:
        if isinstance(thing, Body):
            visuals = thing.visuals and tuple(self._shapes(thing.visuals, thing.name))
            return thing._replace(shapes=tuple(self._shapes(thing.shapes, thing.name)), visuals=visuals)
        links = tuple(map(self._link, thing.model.links, link_names(thing)))
        return thing._replace(model=dataclasses.replace(thing.model, links=links))

    def _link(self, link: Link, name: str) -> Link:
        visuals, collisions = (tuple(self._shapes(shapes, name)) for shapes in (link.visuals, link.collisions))
        return dataclasses.replace(link, visuals=visuals, collisions=collisions)

    def _shapes(self, shapes: Iterable[Geometry], link: str) -> Iterator[Geometry]:
        for geometry in shapes:
            if not isinstance(geometry.shape, Mesh):
                yield geometry
            elif not (parts := self._parts(geometry.shape, link)):
                yield Geometry(PLACEHOLDER, geometry.pose, PLACEHOLDER_COLOR)
            else:
                for own, mesh in parts.items():
                    yield Geometry(mesh, geometry.pose, _painted(own, geometry.color, is_one_of_several=len(parts) > 1))

    def _parts(self, mesh: Mesh, link: str) -> dict[Color | None, TriangleMesh]:
        if mesh not in self._read:
            try:
                self._read[mesh] = read_colored(mesh)
            except TorsorError as error:
                code = "missing-mesh" if mesh.tried else "bad-mesh"
                message = f'"{link}" is drawn as a cube: {error}'
                self._read[mesh], self.faults[mesh] = {}, Finding("warning", code, message, link)
        return self._read[mesh]


def _painted(own: Color | None, given: Color | None, *, is_one_of_several: bool) -> Color | None:
    """A mesh's colour yields to its geometry's, unless it has several or that is white, as exporters leave it."""
    if own is None or given is None:
        return own or given
    return (*own[:3], given[3]) if is_one_of_several or min(given[:3]) >= 1 else given
