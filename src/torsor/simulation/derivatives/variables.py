"""The commands and parameters that derivatives are taken by: their names, and the numbers of a world that they set."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape
from torsor.errors import ArgumentError, unknown_name
from torsor.simulation import parameters
from torsor.simulation.build.drag_boxes import drag_boxes
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.height_fields import HeightFields
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.commands import COMMANDS
from torsor.simulation.derivatives.checkpoints import Packing
from torsor.simulation.engine.sim_model import GEOMETRIC
from torsor.simulation.implied_efforts import efforts_of, implied_efforts

# The step has nothing for one of these that is zero.
_OMITTED_AT_ZERO = (
    "friction",
    "cross_friction",
    "torsional_friction",
    "rolling_friction",
    "surface_velocity",
    "surface_spin",
)
_RELATIVE_STEP = 1e-7


class Variable(NamedTuple):
    """`spread()` is the derivative of its `words` by its own numbers: (words, size), or that for each world.

    It is `None` where they are those numbers.
    """

    shape: Shape
    words: Array
    spread: Callable[[], Array] | None = None
    is_nudged: bool = False
    weighs: EntityLayout | None = None  # The robot whose inertias it changes.


def names_of(given: Any) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given) if isinstance(given, Iterable) else (given,)
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise ArgumentError(f'Give the names of commands and parameters, as ["ground.friction"], not {wrong[0]!r}.')
    return tuple(dict.fromkeys(names))


def variable(states: WorldArrays, packing: Packing, name: str) -> Variable:
    owner, _, kind = name.rpartition(".")
    if kind in COMMANDS:
        driven = {entity.name: entity for entity in states.layout.movers if entity.tree_kernels.is_driven}
        if owner not in driven:
            raise unknown_name("command", name, [f"{robot}.{each}" for robot in driven for each in COMMANDS])
        words = np.array(packing.spans["commands"][driven[owner].command(kind)], np.int64)
        if not len(words):
            raise ArgumentError(f'"{owner}" has no actuators of its own. Ask for its torque, or its target.')
        return Variable(words.shape, words)
    if parameters.is_heights(name):
        return _of_heights(states.layout.fields, packing, states.layout.fields.link_of(name))
    field, view, where, shape, entity = parameter = parameters.find(states, name)
    if field in parameters.DELAYS or field == "active":
        kind = "a switch" if field == "active" else "a whole number of steps"
        raise ArgumentError(f"{name} has no derivative, since it is {kind}.")
    parameters.require_effect(states, name)
    if entity is not None and field in parameters.OF_MASS:
        return _of_mass(states, packing, parameter, entity)
    words = packing.words_of(view)[where].ravel()
    copies = len(words) // math.prod(shape)
    spread = functools.partial(np.tile, np.eye(math.prod(shape)), (copies, 1))
    if entity is not None and field in parameters.GAINS and entity.stated_efforts:
        efforts = packing.words_of(states["settings"]["effort"])[efforts_of(entity)]
        return Variable(shape, np.append(words, efforts), lambda: _with_efforts(states, parameter, entity, spread()))
    is_rooted = len(where) == 1 and field.endswith("friction") and field.startswith(("friction", "cross"))
    is_rooted &= states.layout.sim_model["mixing"] == GEOMETRIC  # Then its slope from above is infinite.
    return Variable(shape, words, spread if copies > 1 else None, field in _OMITTED_AT_ZERO and not is_rooted)


def _of_heights(fields: HeightFields, packing: Packing, link: str) -> Variable:
    """The heights of all the fields are numbered on from the last word of a row that is not a flag."""
    geoms = fields.geoms()
    if twins := [other for other, geom in geoms.items() if other != link and geom.address == geoms[link].address]:
        raise ArgumentError(
            f'"{link}" and "{twins[0]}" are one HeightField. For the derivative by one\'s heights, give each its own.'
        )
    before = sum(geom["heights"].size for geom in list(geoms.values())[: list(geoms).index(link)])
    heights = fields.present(link).heights
    return Variable(heights.shape, packing.first_flag + before + np.arange(heights.size))


def _of_mass(states: WorldArrays, packing: Packing, parameter: parameters.Parameter, entity: EntityLayout) -> Variable:
    """A link's mass properties set the inertia of its frame, and in a fluid its box."""
    link = parameter.where[0] - entity.spans["links"].start
    frame = max(entity.anchors[entity.links[link]].body, 0)
    words = [packing.spans["inertias"][10 * (entity.spans["frames"].start + frame) :][:10]]
    if states.layout.scene.fluid is not None:
        words.append(
            packing.words_of(states["drag_boxes"].view(float).reshape(*states["drag_boxes"].shape, -1))[parameter.where]
        )
    size = math.prod(parameter.shape)
    units = np.eye(size).reshape(size, 1, *parameter.shape)
    units = (units + units.mT) / 2 if parameter.field == "inertia" else units

    def slopes(function: Callable[[Array], Array], step: Any) -> Array:
        links = np.tile(states["link_inertias"][:, entity.spans["links"]], (2, size, 1, 1))
        step = np.reshape(step, (-1, *[1] * len(parameter.shape)))
        links[parameter.field][:, :, :, link] += np.stack([step * units, -step * units])
        above, below = function(links)
        return np.moveaxis((above - below) / (2 * step.reshape(-1, 1)), 0, -1)  # type: ignore[no-any-return]

    def spread() -> Array:
        parts = [slopes(lambda links: entity.frame_inertias(links)[..., frame, :], 1.0)]  # Exact, as it is quadratic.
        if states.layout.scene.fluid is not None:
            sizes = np.abs(parameter.view[:, *parameter.where]).reshape(states.count, -1).max(axis=1)
            step = _RELATIVE_STEP * (1.0 if parameter.field == "center_of_mass" else np.where(sizes > 0, sizes, 1.0))
            parts.append(slopes(lambda links: drag_boxes(entity, links)[..., link : link + 1].copy().view(float), step))
        return np.concatenate(parts, axis=1)

    return Variable(parameter.shape, np.concatenate(words), spread, weighs=None if entity.is_body else entity)


def _with_efforts(states: WorldArrays, parameter: parameters.Parameter, entity: EntityLayout, own: Array) -> Array:
    """A gain's spread, with that of the efforts which follow it. They are piecewise linear in it."""
    gains = states["gains"]
    present = implied_efforts(gains, entity)
    follows = states["settings"]["effort"][:, *efforts_of(entity)] == present
    columns = []
    for unit in own.T:
        raised = gains.copy()
        field = raised[parameter.field.removeprefix("actuator_")]
        step = _RELATIVE_STEP * np.abs(field[:, *parameter.where] @ unit)[:, None]
        field[:, *parameter.where] += step * unit
        with np.errstate(invalid="ignore"):
            columns.append(np.nan_to_num(follows * (implied_efforts(raised, entity) - present) / step, posinf=0.0))
    return np.concatenate([np.broadcast_to(own, (states.count, *own.shape)), np.stack(columns, axis=-1)], axis=1)
