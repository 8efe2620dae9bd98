"""Which shapes of a scene are drawn, and in what colours."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from torsor.geometry.colors import Color
from torsor.geometry.terrain import Terrain
from torsor.model import Geometry, Link
from torsor.model.scene import Body, Scene

_MOVING = ((0.26, 0.52, 0.8), (0.93, 0.55, 0.2), (0.33, 0.67, 0.45), (0.82, 0.33, 0.33), (0.58, 0.45, 0.76))
_STILL, GROUND = (0.66, 0.67, 0.69, 1.0), (0.87, 0.88, 0.9, 1.0)


class Look(NamedTuple):
    """One link's shapes, each with its colour."""

    visuals: list[tuple[Geometry, Color]]  # None of them is wholly transparent.
    collisions: list[tuple[Geometry, Color]]
    moves: bool


def looks_of(scene: Scene) -> Iterator[Look]:
    """Each link's, in order. A thing with no visual shape at all shows its collision shapes."""
    colors = itertools.cycle(_MOVING)
    for thing in scene.things:
        links = [(thing.drawn, thing.shapes)] if isinstance(thing, Body) else _shapes(thing.model.links)
        moves = thing.kind != "static" if isinstance(thing, Body) else bool(len(thing.q))
        for visuals, collisions in links:
            default = (*next(colors), 1.0) if moves else _STILL
            shown = [(geometry, color) for geometry, color in _colored(visuals, default) if color[3]]
            yield Look(shown, list(_colored(collisions, default)), moves)


def _colored(shapes: Iterable[Geometry], default: Color) -> Iterator[tuple[Geometry, Color]]:
    for geometry in shapes:
        color = geometry.color or (GROUND if isinstance(geometry.shape, Terrain) else default)
        yield geometry, tuple(np.clip(color, 0, 1).tolist())


def _shapes(links: tuple[Link, ...]) -> list[tuple[tuple[Geometry, ...], ...]]:
    has_visuals = any(link.visuals for link in links)
    return [(link.visuals if has_visuals else link.collisions, link.collisions) for link in links]
