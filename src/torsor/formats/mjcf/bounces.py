"""A surface's restitution and its spring. MJCF has neither, so they are kept among the file's custom numbers."""

import dataclasses
import math
from collections.abc import Iterator, Mapping

from torsor.errors import unknown_name
from torsor.formats.mjcf.geoms import Geom
from torsor.formats.mjcf.values import blamed, custom_numbers
from torsor.formats.xml.parser import Element
from torsor.formats.xml.writer import Node
from torsor.model import Geometry
from torsor.model.surfaces import Surface

_FIELDS = {"torsor:restitution:": ("restitution",), "torsor:stiffness:": ("stiffness", "damping")}


def with_bounces(collisions: Mapping[Geom, Geometry], geoms: list[Geom], root: Element) -> dict[Geom, Geometry]:
    """The shapes of the geoms that collide, with what the custom numbers say of their surfaces."""
    shapes = dict(collisions)
    named = {name: geom for geom in geoms if (name := geom.element.get("name"))}
    for prefix, fields in _FIELDS.items():
        for name, element in custom_numbers(root, prefix):
            if name not in named:
                raise element.error(str(unknown_name("geom", name, named)))
            numbers = dict(zip(fields, element.numbers("data", len(fields)), strict=True))
            if (shape := shapes.get(named[name])) is not None:
                with blamed(element):
                    shapes[named[name]] = dataclasses.replace(shape, surface=shape.surface.changed(numbers))
    return shapes


def has_bounce(surface: Surface) -> bool:
    return surface.restitution > 0 or surface.stiffness < math.inf


def bounce_numbers(geom: str, surface: Surface) -> Iterator[Node]:
    """The <numeric>s of the geom that has this name."""
    for prefix, fields in _FIELDS.items():
        numbers = [getattr(surface, field) for field in fields]
        if 0 < numbers[0] < math.inf:
            yield Node("numeric", name=prefix + geom, data=numbers)
