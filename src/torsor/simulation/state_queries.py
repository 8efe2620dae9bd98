"""What follows from the worlds' present states. Arrays have an axis for the worlds, unless it says otherwise."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.collision.queries.results import Contacts
from torsor.compiler import identity, kernel, loop_entry
from torsor.compiler.lang.memory import table
from torsor.dynamics.kinematics import Axes
from torsor.errors import ArgumentError, unknown_name
from torsor.model.coordinates import name_list
from torsor.model.scene import Body, Thing, links_called
from torsor.records import read_only
from torsor.robot import Robot
from torsor.simulation.access.contact_wrenches import WrenchQuery, sum_wrenches
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.sensors.contact_readings import TOUCHING
from torsor.solver.rows import Span
from torsor.spatial import pose, quaternions

_COPIED = ("point", "normal", "distance", "identity")


@dataclass(frozen=True, eq=False)
class ContactForces(Contacts):
    """The contacts of the last step and their forces, with a row for each. They are placed half way through it."""

    force: Array
    """(n, 3): the mean force on the second body over the step, in newtons and in the world's axes."""
    torque: Array
    """(n, 3): the mean torque of torsional and rolling friction on the second body, in N·m."""
    world: Array
    """(n,): the index of the world that has each."""
    identity: Array
    """(n,): a number that follows a contact from step to step, and is never used again in its world."""


def shown(rows: Array, batch: Shape) -> Array:
    """An array with a row for each world, as a user gets it: a read-only copy, and with no batch its one row."""
    kept: Array = read_only(rows) if batch or rows.ndim > 1 else rows
    return kept if batch else kept[0]


def state_of(states: WorldArrays, entity: EntityLayout) -> tuple[Array, Array]:
    q = states["q"][:, entity.spans["q"]]
    v = states.numbers("v")[:, entity.v]
    if states.count > 1:
        return entity.outward(q, v)
    q, v = entity.outward(q[0], v[0])  # One state costs a tenth of a batch of one.
    return q[None], v[None]


def as_it_stands(states: WorldArrays, entity: EntityLayout, world: int) -> Thing:
    """A body or a robot of the scene, at its present place in one world."""
    thing = entity.thing
    if not entity.nv:
        return thing
    q = np.array(state_of(states, entity)[0][world])
    return thing._replace(pose=poses(entity, q, entity.root)) if isinstance(thing, Body) else thing._replace(q=q)


def poses(entity: EntityLayout, q: Array, frames: Any) -> Array:
    """A new array, with the leading axes of `q`. Bodies share one kernel, since there may be thousands of them."""
    if not entity.is_body:
        return entity.robot.pose(q, frames)
    X = _body_pose()(q) if entity.nv else np.tile(entity.anchors[entity.name].X_BF, (*q.shape[:-1], 1, 1))
    return X if frames is entity.root else _for_each(entity, X, frames, q.ndim - 1)


def velocities(entity: EntityLayout, q: Array, v: Array, frames: Any, axes: Axes) -> Array:
    """The velocities of frames, as a new array with the leading axes of `q`."""
    if not entity.is_body:
        return entity.robot.velocity(q, v, frames, axes=axes)
    if axes not in ("world", "local"):
        raise ArgumentError(f'axes must be "world" or "local", not {axes!r}.')
    V = np.zeros((*q.shape[:-1], 6)) if not entity.nv else v.copy() if axes == "local" else _body_velocity()(q, v)
    return V if frames is entity.root else _for_each(entity, V, frames, q.ndim - 1)


@functools.cache
def _body_pose() -> Callable[[Array], Array]:
    return kernel(lambda q: pose(q[:3], q[3:]), {"q": (7,)}, identity=identity(__name__, "pose"))


@functools.cache
def _body_velocity() -> Callable[[Array, Array], Array]:
    def in_world(q: Array, v: Array) -> Array:
        V: Array = (v.reshape(2, 3) @ quaternions.to_matrix(q[3:]).T).ravel()
        return V

    return kernel(in_world, {"q": (7,), "v": (6,)}, identity=identity(__name__, "velocity"))


def _for_each(body: EntityLayout, result: Array, frames: Any, axis: int) -> Array:
    names = name_list(frames, "frame")
    for name in names:
        if name != body.name:
            raise unknown_name("frame", name, [body.name])
    return result if isinstance(frames, str) else np.repeat(np.expand_dims(result, axis), len(names), axis=axis)


def as_simulated(states: WorldArrays, entity: EntityLayout) -> Robot:
    """The robot with the first world's parameters. It is made anew only when those have changed."""
    rows = states["link_inertias"][0, entity.spans["links"]]
    settings = states["settings"][0, entity.spans["triples"]]
    stored = rows.tobytes() + settings.tobytes() + states["gravity"][0].tobytes()
    if stored in entity.simulated:
        return entity.simulated[stored]
    fields = ("damping", "armature", "friction", "effort", "velocity")
    numbers = np.array([settings[field].ravel()[: entity.nv] for field in fields])
    key = rows.tobytes() + numbers.tobytes() + states["gravity"][0].tobytes()
    if key not in entity.simulated:
        changes: dict[str, Any] = {}
        for link, row, nominal in zip(entity.links, rows, entity.link_inertias(), strict=True):
            if entity.nv and row != nominal:
                changes |= {f"{link}.{field}": row[field] for field in row.dtype.names}
        for field, now in zip(fields, numbers, strict=True) if entity.tree_kernels.is_driven else ():
            for joint in entity.robot.joint_names:
                own = entity.robot.v_slice(joint)
                nominal = entity.settings[field]
                if not np.array_equal(now[own], nominal[own]):
                    added = nominal[own] - entity.robot.parameters[f"{joint}.{field}"] if field in fields[:3] else 0.0
                    changes[f"{joint}.{field}"] = np.maximum(now[own] - added, 0.0)  # Less what its mimics add.
        robot = entity.robot.replace(changes) if changes else entity.robot
        is_same = np.array_equal(robot.gravity, states["gravity"][0, 0])
        entity.simulated = {key: robot if is_same else robot.place(gravity=states["gravity"][0, 0])}
    entity.simulated = dict.fromkeys((key, stored), entity.simulated[key])  # A new gain makes no new robot.
    return entity.simulated[key]


def contacts(states: WorldArrays) -> ContactForces:
    """The last step's contacts."""
    kept = kept_contacts(states)
    return contact_forces(states, np.concatenate(kept), np.repeat(np.arange(states.count), list(map(len, kept))))


def kept_contacts(states: WorldArrays) -> list[Array]:
    """The engine's own contacts of each world, as views."""
    return [space["kept"][: space["kept_count"]] for space in states.spaces]


def contact_forces(states: WorldArrays, rows: Array, worlds: Array) -> ContactForces:
    """Those of the engine's contacts that touch or push. `worlds` has the world of each."""
    force = (rows["impulse"] + rows["kick"]) / states.layout.dt
    torque = rows["moment"] / states.layout.dt
    real = (rows["distance"] <= TOUCHING) | force.any(axis=1)
    rows = rows[real]
    arrangement = states.layout.arrangement
    point, normal, distance, identities = (rows[name].copy() for name in _COPIED)
    names = arrangement.names[arrangement.links_of(rows)]
    return ContactForces(point, normal, distance, names, force[real], torque[real], worlds[real], identities)


def wrench_reader(
    states: WorldArrays, entity: EntityLayout, links: str | tuple[str, ...] | None, other: str | None, batch: Shape
) -> Callable[[Array], Array]:
    """A builtin that takes each world's poses, and gives the contacts' wrench on each link, or on all, at those."""
    layout = states.layout
    named = () if links is None else name_list(links, "link")
    for link in named:
        if link not in entity.links:
            raise unknown_name("link", link, entity.links)

    def span_of(names: list[str]) -> tuple[int, int]:
        indices = [layout.arrangement.index[name] for name in names]  # A thing's links follow one another.
        return min(indices), max(indices) + 1

    groups = [entity.links[entity.links.index(entity.root) :]] if links is None else [[link] for link in named]
    own = table(Span, [span_of(list(map(entity.scoped, group))) for group in groups])
    query = WrenchQuery(states=states.rows, h=layout.dt, own=own)
    query["others"] = (
        (0, len(layout.arrangement.index)) if other is None else span_of(links_called(layout.things, other))
    )
    shape = (*batch, len(named)) if isinstance(links, tuple) else batch
    return loop_entry(sum_wrenches, query, given=(*shape, 4, 4), result=(*shape, 6))
