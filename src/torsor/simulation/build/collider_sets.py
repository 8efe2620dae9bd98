"""Finds the colliders of the things, links and shapes that a sensor or an actuator names."""

from collections.abc import Mapping, Sequence

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement
from torsor.collision.geoms.kinds import GeomKind
from torsor.model import Geometry
from torsor.model.quarter_turns import squared
from torsor.model.scene import Body, links_called
from torsor.model.sensors import Touched
from torsor.simulation.build.entity_layout import EntityLayout


class ColliderSets:
    def __init__(self, entities: Mapping[str, EntityLayout], arrangement: Arrangement) -> None:
        self._entities = entities
        self._things = {name: entity.thing for name, entity in entities.items()}
        self._arrangement = arrangement

    def of(self, side: Sequence[Touched]) -> Array:
        """Whether each collider is of a side. With none named, all are."""
        arrangement = self._arrangement
        found = np.full(len(arrangement.links), not side)
        for name, shape in side:
            for link in map(arrangement.index.__getitem__, links_called(self._things, name)):
                pieces = sorted(arrangement.parts[link].pieces, key=lambda piece: piece[0]["kind"] != GeomKind.PLANE)
                chosen = None if shape is None else self._shapes_of(link)[shape : shape + 1]
                found[arrangement.links == link] |= np.array([chosen is None or g in chosen for _, g in pieces], bool)
        return found

    def _shapes_of(self, link: int) -> Sequence[Geometry]:
        entity = next(entity for entity in self._entities.values() if link < entity.spans["links"].stop)
        thing = entity.thing
        own = link - entity.spans["links"].start
        return thing.shapes if isinstance(thing, Body) else squared(thing.model).model.links[own].collisions
