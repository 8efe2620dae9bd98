"""Gives parameters new values, and updates all that follows from those."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape, real
from torsor.errors import ArgumentError
from torsor.geometry import HeightField
from torsor.model.configurations import fitted
from torsor.model.surfaces import VECTORS
from torsor.simulation import state_queries
from torsor.simulation.access.restarts import forget_pairs
from torsor.simulation.build.drag_boxes import drag_boxes
from torsor.simulation.build.loop_layout import End
from torsor.simulation.build.world_arrays import WorldArrays, differ
from torsor.simulation.engine.sim_model import Material
from torsor.simulation.engine.state import READ_NOW
from torsor.simulation.implied_efforts import follow_gains, implied_efforts
from torsor.simulation.parameters.checks import DELAYS, NOT_SCALAR, check, require_effect
from torsor.simulation.parameters.lookup import OF_MASS, find, is_heights, is_of_shapes, is_opposite

GAINS = ("actuator_gain", "actuator_kp", "actuator_kd")


def assign(states: WorldArrays, values: Mapping[str, Any], chosen: Array | None, batch: Shape) -> None:
    """Checks a user's values, and sets all of them or none, in the worlds with these indices or else in all.

    A value has a row for each of those worlds, or is for the whole batch, of which those take theirs.
    """
    fields = states.layout.fields
    heights = {fields.link_of(name): given for name, given in values.items() if is_heights(name)}
    if heights and chosen is not None:
        raise ArgumentError("All worlds share a field's heights. For other ground, move a world's robot to it.")
    grounds = {link: fields.checked(link, given) for link, given in heights.items()}
    worlds = np.arange(states.count) if chosen is None else chosen
    others = {name: given for name, given in values.items() if not is_heights(name)}
    put(states, {name: _numbers(states, name, given, worlds, batch) for name, given in others.items()}, worlds)
    put_heights(states, grounds)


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
    """Sets values that are known to pass `check`, and that have a row for each of these worlds.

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
        new = 1 - new if is_opposite(field, index) else new
        if states.layout.sim_model["patience"]:
            states.wake(None if is_of_shapes(field, index) else entity, worlds[differ(new, view[place])])
        if field == "active" and not is_opposite(field, index):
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
    if field in NOT_SCALAR and given[-len(shape) :] != shape:
        raise ArgumentError(f"{name} must have shape {shape}, or that for each world, but has {given}.")
    is_for_chosen = bool(batch) and len(worlds) != states.count and given == (len(worlds), *shape)
    numbers = fitted(values, name, (len(worlds), *shape) if is_for_chosen else batch + shape)
    numbers = numbers if is_for_chosen else numbers.reshape(states.count, *shape)[worlds]
    check(field, name, numbers, states.layout.dt)
    require_effect(states, name)
    return numbers
