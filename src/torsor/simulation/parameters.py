"""The numbers of a simulation that may differ from world to world, by name."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape, real
from torsor.errors import ArgumentError, unknown_name
from torsor.geometry import HeightField
from torsor.model.configurations import fitted
from torsor.model.scene import SEPARATOR, owners
from torsor.model.surfaces import VECTORS
from torsor.simulation import state_queries
from torsor.simulation.access.restarts import forget_pairs
from torsor.simulation.build.drag_boxes import drag_boxes
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.height_fields import SUFFIX
from torsor.simulation.build.loop_layout import End
from torsor.simulation.build.world_arrays import WorldArrays, check_delay, differ
from torsor.simulation.engine.sim_model import Material
from torsor.simulation.engine.state import READ_NOW, Channel, Gains, Medium, Settings
from torsor.simulation.implied_efforts import follow_gains, implied_efforts

OF_MASS = {"mass": (), "center_of_mass": (3,), "inertia": (3, 3)}
_OF_SURFACES = (*(field for field in Material._fields if field != "damping"), "contact_damping", *VECTORS)
_OF_MOTORS = ("kp", "kd", "strength", "effort", "velocity")
_ALIASES = {"dry_friction": "friction", "contact_friction": "friction"}  # For a joint and a link of one name.
_OF_ACTUATORS = {f"actuator_{name}": name for name in Gains._fields}  # An actuator often has its joint's name.
_NOT_SCALAR = ("gravity", "wind", "center_of_mass", "inertia", *VECTORS)
_SIGNED, _UNBOUNDED = (*_NOT_SCALAR, "bias", "actuator_gain"), ("effort", "velocity", "stiffness")
GAINS = ("actuator_gain", "actuator_kp", "actuator_kd")
DELAYS = ("delay", "latency", "actuator_delay")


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
    return 1 - values if _is_opposite(field, index) else values


def _is_opposite(field: str, where: tuple[Any, ...]) -> bool:
    """Whether it is a tendon's switch, for which the state has whether it is off."""
    return field == "active" and len(where) == 2


def _is_of_shapes(field: str, where: tuple[Any, ...]) -> bool:
    return len(where) == 1 and field in (*Material._fields, *VECTORS)


def assign(states: WorldArrays, name: str, values: Any, worlds: Array, batch: Shape) -> None:
    assign_all(states, {name: values}, worlds, batch)


def assign_all(states: WorldArrays, values: Mapping[str, Any], worlds: Array, batch: Shape) -> None:
    """Values are for the worlds with these indices, or else for the whole batch, of which those take theirs.

    All are set or none.
    """
    put(states, {name: _numbers(states, name, given, worlds, batch) for name, given in values.items()}, worlds)


def is_heights(name: object) -> bool:
    return isinstance(name, str) and name.endswith(SUFFIX)


def put_heights(states: WorldArrays, fields: Mapping[str, HeightField]) -> None:
    """Gives links these fields, which have been `checked`. Contacts and the sensors' rays follow at once."""
    layout = states.layout
    if [link for link, field in fields.items() if layout.fields.replace(link, field)]:
        forget_pairs(states.rows)
        follow_heights(states, np.arange(states.count))


def follow_heights(states: WorldArrays, worlds: Array) -> None:
    """Has these worlds wake, and find their contacts and their sensors' rays on the present ground."""
    states.wake(None, worlds)
    states.is_assigned[worlds] = True
    casting = np.ix_(worlds, states.layout.sim_model["ray_sensors"]["sensor"])
    states.restarts[casting] = np.maximum(states.restarts[casting], READ_NOW)


def put(states: WorldArrays, values: Mapping[str, Array], worlds: Array) -> None:
    """Values that are known to pass `check`, with a row for each of these worlds.

    The time grows with those worlds alone, and each robot's inertias are merged once.
    """
    changes = [(find(states, name), numbers) for name, numbers in values.items()]
    weighed = dict.fromkeys(p.entity for p, _ in changes if p.field in OF_MASS and p.entity is not None)
    for robot in (entity for entity in weighed if not entity.is_varied):
        robot.is_varied = True
        states.layout.bind(robot)  # It may compile, so it comes before any change.
    changes.sort(key=lambda change: change[0].field == "effort")  # An effort that is given overrides what gains imply.
    for (field, view, index, shape, entity), numbers in changes:
        is_listed = bool(np.ndim(index[0]))
        place = (worlds[:, None] if is_listed else worlds, *index)
        new = numbers if not is_listed or (shape and field not in VECTORS) else numbers[:, None]
        new = 1 - new if _is_opposite(field, index) else new
        if states.layout.sim_model["patience"]:
            states.wake(None if _is_of_shapes(field, index) else entity, worlds[differ(new, view[place])])
        if field == "active" and not _is_opposite(field, index):
            _latch(states, index[0][0], worlds[numbers > view[worlds, index[0][0]]])
        if field in GAINS and entity is not None and entity.stated_efforts and len(worlds):
            before = implied_efforts(states["gains"][worlds], entity)
            view[place] = new
            follow_gains(states, entity, worlds, before)
        else:
            view[place] = new
        if is_listed and len(index) == 1 and field in Material._fields:
            states["are_set"][place] |= 1 << Material._fields.index(field)
        if field == "kp" and entity is not None:
            states.aim(entity, differ(view[:, *index], np.zeros(1)))
        if field in DELAYS:
            states.fit_rings()
    for robot in weighed:
        rows = states["link_inertias"][worlds, robot.spans["links"]]
        states["inertias"].reshape(states.count, -1, 10)[worlds, robot.spans["frames"]] = robot.frame_inertias(rows)
        if states.layout.scene.fluid is not None:
            states["drag_boxes"][worlds, robot.spans["links"]] = drag_boxes(robot, rows)


def _latch(states: WorldArrays, switch: int, worlds: Array) -> None:
    """Has a loop with no second pose hold its ends as they are now, in the worlds where it is being switched on."""

    def pose_of(end: End) -> Array:
        if end.entity is None:
            return np.eye(4)
        return state_queries.poses(end.entity, state_queries.state_of(states, end.entity)[0][worlds], end.name)

    if len(worlds) and (latch := states.layout.loops.latches.get(switch)) is not None:
        states["tie_poses"][worlds, latch.tie] = latch.closed(pose_of(latch.first), pose_of(latch.second))


def _numbers(states: WorldArrays, name: str, values: Any, worlds: Array, batch: Shape) -> Array:
    """A parameter's new values, checked, with a row for each of the worlds."""
    field, _, _, shape, _ = find(states, name)
    given = real(values, name).shape
    if field in _NOT_SCALAR and given[-len(shape) :] != shape:
        raise ArgumentError(f"{name} must have shape {shape}, or that for each world, but has {given}.")
    is_for_chosen = bool(batch) and len(worlds) != states.count and given == (len(worlds), *shape)
    numbers = fitted(values, name, (len(worlds), *shape) if is_for_chosen else batch + shape)
    numbers = numbers if is_for_chosen else numbers.reshape(states.count, *shape)[worlds]
    check(field, name, numbers, states.layout.dt)
    require_effect(states, name)
    return numbers


def require_effect(states: WorldArrays, name: str) -> None:
    """Refuses a parameter that no value of could change the motion."""
    if reason := why_idle(states, find(states, name)):
        raise ArgumentError(f"{name} would have no effect, since {reason}.")


def why_idle(states: WorldArrays, parameter: Parameter) -> str | None:
    """Why a parameter has no effect, if it has none."""
    field, _, where, _, entity = parameter
    is_of_shapes = _is_of_shapes(field, where)
    if states.layout.is_runge_kutta and (is_of_shapes or field == "velocity"):
        return 'rk4 has no contact and no speed limits. Use integrator="auto"'
    if field == "restitution" and np.isfinite(states["materials"]["stiffness"][0, where[0]]).all():
        return "a soft surface bounces by its stiffness and damping"
    if field in _OF_MOTORS and entity is not None:
        velocities = 3 * where[0] + where[1]
        gears = states.layout.motors.gears[_actuators_blocks(states, entity)]
        is_geared = gears["block"][:, where[1]].any(axis=2) & (gears["triple"][:, None] == where[0])
        if not (
            entity.tree_kernels.tree.actuated[velocities - entity.v.start].any()
            or (field not in ("kp", "kd") and is_geared.any())
        ):
            return "it has no actuator. Name the joint in add_robot's actuated"
    if field in _OF_ACTUATORS and entity is not None:
        chosen = [entity.robot.model.actuators[k] for k in 3 * (where[0] - entity.spans["motors"].start) + where[1]]
        if field == "actuator_lag" and all(actuator.integrates for actuator in chosen):
            return "an actuator that integrates has no lag"
        if field in ("actuator_kp", "actuator_kd") and all(actuator.adhesion for actuator in chosen):
            return "adhesion has no length. Set actuator_gain"
        if field == "actuator_kp" and all(actuator.frame and not actuator.reference for actuator in chosen):
            return "an actuator on a frame has a length only with a reference. Set actuator_gain"
        if not any(a.adhesion or any(map(np.any, (a.gear, *a.gears.values()))) for a in chosen):
            return "the actuator acts on nothing"
    return None


def _actuators_blocks(states: WorldArrays, entity: EntityLayout) -> slice:
    spans = states.layout.sim_model["motors"]["blocks"][entity.spans["motors"]]
    return slice(spans["first"][0], spans["stop"][-1]) if len(spans) else slice(0)


def check(field: str, name: str, numbers: Array, dt: float) -> None:
    if field not in _UNBOUNDED and not np.isfinite(numbers).all():
        raise ArgumentError(f"{name} must be finite.")
    if field not in _SIGNED and (numbers < 0).any():
        raise ArgumentError(f"{name} cannot be negative, but is {numbers.min():g}.")
    if field == "stiffness" and not (numbers > 0).all():
        raise ArgumentError(f"{name} must be above 0, or inf for a rigid surface, not {numbers.min():g}.")
    if field == "restitution" and (numbers > 1).any():
        raise ArgumentError(f"{name} is a ratio of speeds from 0 to 1, not {numbers.max():g}.")
    if field == "friction_direction" and not numbers.any(axis=-1).all():
        raise ArgumentError(f"{name} cannot be zero.")
    if field == "active" and not np.isin(numbers, (0, 1)).all():
        raise ArgumentError(f"{name} must be True or False.")
    if field in DELAYS:
        check_delay(numbers, dt, name)
    if field == "inertia":
        rounding = 1e-9 * np.abs(numbers).max(axis=(-2, -1))
        if (np.abs(numbers - numbers.mT).max(axis=(-2, -1)) > rounding).any() or (
            np.linalg.eigvalsh(numbers)[:, 0] < -rounding
        ).any():
            raise ArgumentError(f"{name} must be a symmetric matrix with no negative moment.")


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
    if field in _OF_ACTUATORS and (chosen := [k for k, name in enumerate(actuators) if is_whole or name == own]):
        where = np.divmod(3 * entity.spans["motors"].start + np.array(chosen), 3)
        yield Parameter(field, states["gains"][_OF_ACTUATORS[field]], where, (len(chosen),) * is_whole, entity)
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
            for field in (*OF_MASS, *_OF_SURFACES, *Settings._fields, *_OF_ACTUATORS, "delay"):
                if any(_of_part(states, entity, part, field)):
                    yield f"{part}.{field}"
