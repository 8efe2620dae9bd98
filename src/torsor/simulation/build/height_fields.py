"""The height fields of a simulation, whose heights may change while it runs. All its worlds share them."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from torsor.arguments import real
from torsor.collision.arrangement import Arrangement
from torsor.collision.geoms.from_shapes import prepare, prepare_like
from torsor.collision.geoms.geom import Geom
from torsor.collision.link_geoms import Part, Shaped
from torsor.errors import ArgumentError, unknown_name
from torsor.geometry import HeightField
from torsor.model import Geometry
from torsor.model.scene import Body, Scene, Thing, link_names

SUFFIX = ".heights"  # Of the parameter's name, after its link's.


class HeightFields:
    """`built` has the field of each link that collides by one, and `changed` those that now have other heights.

    No geom is ever changed, since other simulations may share it. The first arrangement is of what collides.
    """

    def __init__(self, scene: Scene, arrangements: Sequence[Arrangement]) -> None:
        self._scene = scene
        self._arrangements = arrangements
        found = {part.name: [g.shape for _, g in part.pieces] for part in arrangements[0].parts}
        found = {link: [shape for shape in shapes if isinstance(shape, HeightField)] for link, shapes in found.items()}
        self.built: dict[str, Any] = {link: fields[0] for link, fields in found.items() if len(fields) == 1}
        self.changed: dict[str, HeightField] = {}
        self.scene = scene  # As it is now. Each change makes a new one.
        self._colliders: dict[str, list[tuple[Arrangement, int]]] = {}

    def link_of(self, parameter: str) -> str:
        if (link := parameter.removesuffix(SUFFIX)) not in self.built:
            raise unknown_name("body or link with one height field", link, self.built)
        return link

    def present(self, link: str) -> HeightField:
        return self.changed.get(link, self.built[link])

    def geoms(self) -> dict[str, Geom]:
        """The present geom of each link's field."""
        return {link: prepare(self.present(link)).geoms[0] for link in self.built}

    def checked(self, link: str, heights: Any) -> HeightField:
        """A link's field with other heights, ready for `replace`."""
        built: HeightField = self.built[link]
        numbers = real(heights, link + SUFFIX)
        if numbers.shape not in ((), built.heights.shape):
            raise ArgumentError(
                f"{link}{SUFFIX} must have shape {built.heights.shape}, not {numbers.shape}. All worlds share them."
            )
        numbers = np.broadcast_to(numbers, built.heights.shape)
        for known in (self.present(link), built):
            if np.array_equal(numbers, known.heights):
                return known
        field = HeightField(numbers, built.spacing)
        prepare_like(field, prepare(built).geoms[0])
        return field

    def replace(self, link: str, field: HeightField) -> bool:
        """Says whether that was a change. If so, every space must forget its pairs."""
        if field is self.present(link):
            return False
        if link not in self._colliders:
            self._colliders[link] = [(each, k) for each in self._arrangements for k in self._find(each, link)]
        for arrangement, k in self._colliders[link]:
            arrangement.replace_geom(k, prepare(field).geoms[0])
        self.changed[link] = field
        if field is self.built[link]:
            del self.changed[link]
        self.scene = dataclasses.replace(self._scene, things=tuple(map(self._thing_now, self._scene.things)))
        return True

    @contextlib.contextmanager
    def as_they_were(self, changed: Mapping[str, HeightField]) -> Iterator[None]:
        """Puts earlier fields back for a while. No world whose pairs are of the present ones may step meanwhile."""
        present, scene = {link: self.present(link) for link in self.built}, self.scene
        try:
            for link, built in self.built.items():
                self.replace(link, changed.get(link, built))
            yield
        finally:
            for link, field in present.items():
                self.replace(link, field)
            self.scene = scene

    def shape_now(self, link: str, shape: Any) -> Any:
        """What one of a link's shapes has become. A visual that had the heights of its collision follows that."""
        return self.changed[link] if link in self.changed and self._is_built(link, shape) else shape

    def shaped_now(self, shapes: Shaped) -> Shaped:
        """A thing's geoms, with the present heights."""

        def now(part: Part) -> Part:
            geom = prepare(self.changed[part.name]).geoms[0]
            pieces = [(geom if self._is_built(part.name, g.shape) else old, g) for old, g in part.pieces]
            return part._replace(pieces=pieces)

        return shapes._replace(parts=[now(part) if part.name in self.changed else part for part in shapes.parts])

    def _is_built(self, link: str, shape: Any) -> bool:
        built = self.built[link]
        is_alike = isinstance(shape, HeightField) and shape.spacing == built.spacing
        return is_alike and (shape is built or np.array_equal(shape.heights, built.heights))

    def _find(self, arrangement: Arrangement, link: str) -> list[int]:
        """The colliders that a link's field is, as they were built."""
        index = arrangement.index[link]
        geoms = {geom.address for geom, g in arrangement.parts[index].pieces if self._is_built(link, g.shape)}
        return [k for k in np.flatnonzero(arrangement.links == index).tolist() if arrangement.geoms[k].address in geoms]

    def _thing_now(self, thing: Thing) -> Thing:
        def now(link: str, shapes: Iterable[Geometry]) -> tuple[Geometry, ...]:
            return tuple(dataclasses.replace(g, shape=self.shape_now(link, g.shape)) for g in shapes)

        if self.changed.keys().isdisjoint(link_names(thing)):
            return thing
        if isinstance(thing, Body):
            visuals = thing.visuals and now(thing.name, thing.visuals)
            return thing._replace(shapes=now(thing.name, thing.shapes), visuals=visuals)
        links = tuple(
            dataclasses.replace(link, visuals=now(name, link.visuals), collisions=now(name, link.collisions))
            for name, link in zip(link_names(thing), thing.model.links, strict=True)
        )
        return thing._replace(model=dataclasses.replace(thing.model, links=links))
