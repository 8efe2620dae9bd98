"""Finds a parameter's place in the worlds' memory, by its name."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape
from torsor.errors import ArgumentError, unknown_name
from torsor.model.scene import SEPARATOR, owners
from torsor.model.surfaces import VECTORS
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.height_fields import SUFFIX
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.sim_model import Material
from torsor.simulation.engine.state import Channel, Gains, Medium, Settings

OF_MASS = {"mass": (), "center_of_mass": (3,), "inertia": (3, 3)}
_OF_SURFACES = (*(field for field in Material._fields if field != "damping"), "contact_damping", *VECTORS)

_ALIASES = {"dry_friction": "friction", "contact_friction": "friction"}  # For a joint and a link of one name.
OF_ACTUATORS = {f"actuator_{name}": name for name in Gains._fields}  # An actuator often has its joint's name.


class Parameter(NamedTuple):
    """A parameter's place in memory.

    Its numbers are `view[:, *where]`. If it is one number with several places, all are set and the first is read.
    """

    field: str
    view: Array
    where: tuple[Any, ...]
    shape: Shape
    entity: EntityLayout | None = None


def get(states: WorldArrays, name: str) -> Array:
    """A parameter's values, with an axis for the worlds."""
    field, view, index, shape, _ = find(states, name)
    values = view[:, *index].reshape(states.count, -1)[:, : math.prod(shape)].reshape(states.count, *shape)
    return 1 - values if is_opposite(field, index) else values


def is_opposite(field: str, where: tuple[Any, ...]) -> bool:
    """Whether it is a tendon's switch, for which the state has whether it is off."""
    return field == "active" and len(where) == 2


def is_of_shapes(field: str, where: tuple[Any, ...]) -> bool:
    return len(where) == 1 and field in (*Material._fields, *VECTORS)


def is_heights(name: object) -> bool:
    return isinstance(name, str) and name.endswith(SUFFIX)


def find(states: WorldArrays, name: str) -> Parameter:
    if not isinstance(name, str) or name not in states.parameters:
        states.parameters[name] = _find(states, name)
    found: Parameter = states.parameters[name]
    return found


def _find(states: WorldArrays, name: str) -> Parameter:
    if is_heights(name):
        raise ArgumentError(f"All worlds share {name}, so it cannot differ among them. Give it to sim.set alone.")
    if name == "gravity":
        return Parameter(name, states["gravity"], (0,), (3,))
    part, _, field = name.rpartition(".") if isinstance(name, str) else ("", "", "")
    layout = states.layout
    entities = [layout.entities[owner] for owner in (part, *owners(part)) if owner in layout.entities]
    found = [p for entity in entities for p in _of_part(states, entity, part, field)]
    found += _of_others(states, part, field)
    if field == "damping" and not found:  # That of joints comes first.
        found = [p for entity in entities for p in _of_part(states, entity, part, "contact_damping")]
    if len(found) > 1:
        raise ArgumentError(
            f'"{part}" is both a joint and a link. Say "{part}.dry_friction" or "{part}.contact_friction".'
        )
    if not found and part == "fluid" and field in Medium._fields:
        raise ArgumentError(f"{name} would have no effect, since the world has no fluid. Call its set_fluid first.")
    if not found:
        raise unknown_name("parameter", name, names(states, entities or list(layout.entities.values())[:100]))
    return found[0]


def matching(states: WorldArrays, pattern: str) -> list[str]:
    """The names that `*` may stand in for. It is for things and sensors or, after a `::`, for a robot's parts."""
    where, _, field = pattern.rpartition(".")
    fits = re.compile(".*".join(map(re.escape, where.split("*"))), re.DOTALL).fullmatch
    found: dict[str, Parameter] = {}
    for entity in states.layout.entities.values():
        for part in filter(fits, _parts(entity)[1:] if SEPARATOR in where else [entity.name]):
            found |= {f"{part}.{field}": each for each in _of_part(states, entity, part, field)}
    for other in filter(fits, _others(states)):
        found |= {f"{other}.{field}": each for each in _of_others(states, other, field)}
    if field == "friction" and len({len(each.where) for each in found.values()}) > 1:
        raise ArgumentError(f'"{pattern}" fits joints and links. Say "{where}.dry_friction" or ".contact_friction".')
    if not found:
        raise unknown_name("parameter that fits", pattern, names(states, list(states.layout.entities.values())[:100]))
    return list(found)


def _parts(entity: EntityLayout) -> list[str]:
    joints = () if entity.is_body else (*entity.robot.joint_names, *entity.robot.actuator_names)
    return list(dict.fromkeys([entity.name, *map(entity.scoped, (*entity.links, *joints))]))


def _of_part(states: WorldArrays, entity: EntityLayout, part: str, field: str) -> Iterator[Parameter]:
    """The parameter of a link, a joint or a thing.

    Of a whole thing, `friction` is its shapes', and the fields of joints have a number for each velocity.
    """
    is_whole = part == entity.name
    own = part.removeprefix(entity.name + SEPARATOR)
    plain = _ALIASES.get(field, field)
    links = (
        range(len(entity.links))
        if is_whole
        else [k for k, link in enumerate(entity.links) if link == own and not entity.is_body]
    )
    links = [entity.spans["links"].start + k for k in links]
    if field in OF_MASS and len(links) == 1 and entity.nv and not entity.is_scripted:
        yield Parameter(field, states["link_inertias"][field], (links[0],), OF_MASS[field], entity)
    if plain in _OF_SURFACES and field != "dry_friction":
        is_its = np.isin(states.layout.arrangement.links, links)
        if plain in ("cross_friction", "friction_direction"):
            is_its &= np.isfinite(states.layout.sim_model["materials"]["cross_friction"])
        if is_its.any():
            own_field = plain.removeprefix("contact_")
            view = states["surface_vectors" if plain in VECTORS else "materials"][own_field]
            yield Parameter(own_field, view, (np.flatnonzero(is_its),), view.shape[2:], entity)
    if not entity.tree_kernels.is_driven:
        return
    if field == "delay" and is_whole:
        yield Parameter(field, states["delays"], (entity.spans["mechanism"].start,), (), entity)
    actuators = entity.robot.actuator_names
    if field in OF_ACTUATORS and (chosen := [k for k, name in enumerate(actuators) if is_whole or name == own]):
        where = np.divmod(3 * entity.spans["motors"].start + np.array(chosen), 3)
        yield Parameter(field, states["gains"][OF_ACTUATORS[field]], where, (len(chosen),) * is_whole, entity)
    is_of_joints = plain in Settings._fields and field != "contact_friction" and not (is_whole and field == "friction")
    if is_of_joints and (is_whole or own in entity.robot.joint_names):
        velocities = np.arange(entity.v.start, entity.v.stop)[slice(None) if is_whole else entity.robot.v_slice(own)]
        shape = velocities.shape if is_whole or len(velocities) > 1 else ()
        yield Parameter(plain, states["settings"][plain], np.divmod(velocities, 3), shape, entity)


def _others(states: WorldArrays) -> list[str]:
    """What has parameters, besides things and their parts."""
    return list(
        dict.fromkeys([*states.layout.sensors, *states.layout.loops.switches, *states.layout.motors.switches, "fluid"])
    )


def _of_others(states: WorldArrays, name: str, field: str) -> Iterator[Parameter]:
    """The parameter of a sensor, a loop or the fluid."""
    layout = states.layout
    if name in layout.loops.switches and field == "active":
        yield Parameter(field, states["active"], ([layout.loops.switches[name]],), ())
    elif name in layout.motors.switches and field == "active":
        yield Parameter(field, states["gains"]["gain"], layout.motors.switches[name], ())
    if name == "fluid" and field in Medium._fields and layout.scene.fluid is not None:
        yield Parameter(field, states["fluid"][field], (0,), (3,) if field == "wind" else ())
    if name in layout.sensors and field in Channel._fields:
        yield Parameter(field, states["channels"][field], (layout.channels[name],), (len(layout.sensors[name].labels),))
    if name in layout.sensors and field == "latency":
        yield Parameter(field, states["latencies"], ([list(layout.sensors).index(name)],), ())


def names(states: WorldArrays, entities: list[EntityLayout]) -> Iterator[str]:
    """The names of the parameters of these things, with those of gravity, the sensors, the loops and the fluid."""
    yield "gravity"
    yield from (link + SUFFIX for link in states.layout.fields.built)
    fields = (*Channel._fields, "latency", "active", *Medium._fields)
    yield from (
        f"{name}.{field}" for name in _others(states) for field in fields if any(_of_others(states, name, field))
    )
    for entity in entities:
        for part in _parts(entity):
            for field in (*OF_MASS, *_OF_SURFACES, *Settings._fields, *OF_ACTUATORS, "delay"):
                if any(_of_part(states, entity, part, field)):
                    yield f"{part}.{field}"
