"""Checks what users say of a body or a robot, and makes it part of a scene."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from torsor.arguments import Array, fixed, positive
from torsor.dynamics.loop_constraints import loop_errors
from torsor.dynamics.tree import WORLD, build_tree
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.findings import Finding
from torsor.geometry.terrain import Terrain
from torsor.inertia import MassProperties
from torsor.model import Geometry, Loop, Model
from torsor.model.configurations import checked_positions, finite, per_joint, start_pose, unit_quaternion
from torsor.model.coordinates import name_list
from torsor.model.quarter_turns import squared
from torsor.model.scene import Body, PlacedRobot, Thing, frame_of, placed_shapes
from torsor.model.surfaces import PLAIN
from torsor.records import read_only
from torsor.robot import Robot
from torsor.simulation.build.masses import best_mass_properties
from torsor.spatial import inverse, pose, rotation
from torsor.spatial.transforms import checked_pose


class Motion(NamedTuple):
    position: Any
    quaternion: Any
    velocity: Any
    angular_velocity: Any


class Amount(NamedTuple):
    mass: Any
    density: Any
    mass_properties: Any


def body(
    name: str,
    kind: Literal["free", "static", "scripted"],
    shape: Any,
    motion: Motion,
    amount: Amount,
    options: Mapping[str, Any],
    decompose: bool,
) -> tuple[Body, Iterable[Finding]]:
    try:
        surface = PLAIN.changed(options)
        shapes = tuple(Geometry(*item, surface=surface) for item in placed_shapes(shape))
        position, quaternion, v, w = map(fixed, motion, motion._fields, ((3,), (4,), (3,), (3,)))
        X_WB = pose(position, unit_quaternion(quaternion, "quaternion"))
        V = np.concatenate([w, v])
        if kind == "static" and V.any():
            raise ArgumentError("a static body has no velocity. To move it as you choose, give scripted=True instead.")
        for field in ("mass", "density"):
            if getattr(amount, field) is not None:
                positive(getattr(amount, field), field)
        properties = _mass_of(shapes, amount) if kind == "free" else None
    except (ArgumentError, RobotPhysicsError) as error:
        raise type(error)(f'body "{name}": {error}') from None
    remarks = () if properties is None else properties.report
    findings = [dataclasses.replace(f, name=name, message=f'"{name}": {f.message}') for f in remarks]
    return Body(name, kind, shapes, read_only(X_WB), read_only(V), properties, decompose), findings


def _mass_of(shapes: tuple[Geometry, ...], amount: Amount) -> MassProperties:
    solids = [(geometry.shape, geometry.pose) for geometry in shapes if not isinstance(geometry.shape, Terrain)]
    if len(solids) < len(shapes):
        raise ArgumentError("a plane, a height field or a point cloud cannot move. Give static=True.")
    if sum(value is not None for value in amount) != 1:
        raise ArgumentError("give one of mass, density and mass_properties, or else static=True.")
    if amount.mass_properties is None:
        if not shapes:
            raise ArgumentError("it has no shape to spread its mass over. Give mass_properties.")
        return best_mass_properties(solids, amount.mass, amount.density)
    if not isinstance(amount.mass_properties, MassProperties):
        raise ArgumentError(f"mass_properties must be a MassProperties, not {type(amount.mass_properties).__name__}.")
    return amount.mass_properties


def adapted(model: Model, gravity: Array, actuated: Any, options: Mapping[str, Any]) -> Model:
    """The model under the world's gravity, with the joints that are driven and the surface that were asked for."""
    changes: dict[str, Any] = {} if np.array_equal(gravity, model.gravity) else {"gravity": gravity}
    if actuated is not None:
        changes["actuated"] = frozenset(model.coordinates.place(name).owner for name in name_list(actuated, "joint"))
    PLAIN.changed(options)  # A robot with no shapes has its options checked too.
    if any(value is not None for value in options.values()):
        changes["links"] = tuple(
            dataclasses.replace(
                link,
                collisions=tuple(dataclasses.replace(g, surface=g.surface.changed(options)) for g in link.collisions),
            )
            for link in model.links
        )
    return dataclasses.replace(model, **changes) if changes else model


def _assembled(model: Model, q: Array, held: Iterable[str]) -> Array:
    """The position with the joints that were not named moved to close the loops.

    Those of most files are closed already.
    """
    model = squared(model).model
    tree = build_tree(model)
    return q if np.abs(loop_errors(tree, q)).max() < 1e-6 else Robot(model).assemble(q, hold=held)


def closed(thing: Thing) -> tuple[Thing, list[Finding]]:
    """A file's thing with its loops assembled, or else as it is and with a finding."""
    if isinstance(thing, Body) or not thing.model.loops:
        return thing, []
    try:
        return thing._replace(q=read_only(_assembled(thing.model, thing.q, ()))), []
    except RobotPhysicsError as error:
        first = thing.model.loops[0]
        return thing, [Finding("warning", "open-loop", f'"{thing.name}": {error}', thing.name, first.file, first.line)]


def check_ends(loop: Loop, things: Mapping[str, Thing]) -> None:
    """Refuses a loop of the world whose ends are not there, or that has nothing to push."""
    if not loop.is_even:
        raise loop.error("a loop of the world gives way alike on all axes. Give one number, or [angular, linear].")
    is_pushed = False
    for name in filter(None, (loop.first, loop.second)):
        thing, frame = frame_of(things, name)
        is_pushed |= (
            thing.kind == "free" if isinstance(thing, Body) else build_tree(thing.model).anchor(frame).body != WORLD
        )
    if not is_pushed:
        raise loop.error("no force can move either of its ends, so it would hold nothing.")


def robot(name: str, model: Model, q: Any, v: Any, where: Any) -> PlacedRobot:
    """`where` places a fixed base. It carries a floating one, so that `q` may give a stance above that place."""
    start = checked_positions(model, {} if q is None else q, "q", start_pose(model))
    if model.loops and (q is None or isinstance(q, Mapping)):
        start = _assembled(model, start, q or ())
    speeds = finite(per_joint(model, 0.0 if v is None else v, "v", np.zeros(model.coordinates.nv)), "v")
    if where is not None and model.floating_joint is None:
        model = dataclasses.replace(model, placement=checked_pose(where, "pose"))
    elif where is not None and model.floating_joint is not None:
        X_WJ = model.placement @ model.floating_joint.pose
        X_JB = inverse(X_WJ) @ checked_pose(where, "pose") @ X_WJ @ pose(start[:3], start[3:7])
        start[:3], start[3:7] = X_JB[:3, 3], rotation.to_quaternion(X_JB[:3, :3])
    return PlacedRobot(name, model, read_only(start), read_only(speeds))
