"""SDF's <world>: its settings, and its models as the things of a scene."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.sdf.frames import Frames, Item
from torsor.formats.sdf.models import Assembly
from torsor.formats.sdf.states import UNSAVED, State
from torsor.formats.sdf.values import physics_of, read_step, vector
from torsor.formats.spanning_tree import Groups
from torsor.formats.xml.parser import Element
from torsor.geometry.terrain import Terrain
from torsor.inertia import MassProperties
from torsor.limits import MAX_SDF_PAIRS
from torsor.model import Camera, Model, Sensor
from torsor.model.checks import report
from torsor.model.description import GRAVITY, WORLD
from torsor.model.loops import poses_of_links
from torsor.model.missing_inertia import bodies_without_inertia
from torsor.model.parts import moved
from torsor.model.scene import (
    SEPARATOR,
    Body,
    PairRule,
    PlacedRobot,
    Scene,
    Thing,
    at_rest,
    findings_in,
    with_exclusions,
)
from torsor.model.sensors import Touched
from torsor.records import read_only
from torsor.spatial import inverse, pose, rotation, transform_motion

_GRAVITY = (0.0, 0.0, -9.8)  # SDF's default.
_AT_REST = read_only(np.zeros(6))


def assemblies(frames: Frames) -> dict[str, list[Item]]:
    """The models that joints tie each top model to, and then the world's joints on them, by that model's name."""
    tops = {item.name: item for item in _world_items(frames) if item.inner}
    joints = [item for item in frames.world.walk() if item.kind == "joint"]
    owners = {item: top.name for top in tops.values() if top.inner for item in top.inner.walk()}
    tied = Groups()
    outside = []
    for joint in joints:
        links = (frames.carrier(frames.end(joint, role)) for role in ("child", "parent"))
        names = [owners[item] for item in (joint, *links) if item in owners]
        for name in names[1:]:
            tied.join(names[0], name)
        if names and joint not in owners:
            outside.append((names[0], joint))
    groups: dict[str, list[Item]] = defaultdict(list)
    for name, item in (*tops.items(), *outside):
        groups[tied.of(name)].append(item)
    return {name: groups[tied.of(name)] for name in tops}


def _world_items(frames: Frames) -> Iterator[Item]:
    """The world's items, with what is in the models that are merged into it."""
    waiting = frames.world.items[::-1]
    while waiting:
        item = waiting.pop()
        if item.inner is None or item.inner.prefix:
            yield item
        elif any(inner.kind == "link" for inner in item.inner.items):
            raise (item.include or item.element).error("a model with links of its own cannot be merged into a world.")
        else:
            waiting += item.inner.items[::-1]


def read_gravity(world: Element) -> tuple[float, ...]:
    """A file with no world has Torsor's own."""
    if world.tag != "world":
        return GRAVITY
    return vector(world, "gravity", vector(physics_of(world), "gravity", _GRAVITY))


def read_world(frames: Frames, findings: list[Finding]) -> Scene:
    world = frames.world.element
    things, sensors, cameras = list[Thing](), list[Sensor](), list[Camera]()
    gravity = read_gravity(world)
    state = State(world, findings)
    rules: list[PairRule] = []
    for name, members in assemblies(frames).items():
        if members[0].name != name:
            continue
        assembly = Assembly(frames, members)
        if not assembly.has_links:
            findings += (*assembly.remarks(), members[0].element.finding("info", "ignored", "it has no link."))
            continue
        X_WM = state.poses.get(name, frames.pose(assembly.top, frames.world))
        model = dataclasses.replace(assembly.model(mimic=True), gravity=gravity)
        if body := _as_body(model, X_WM, assembly, state):
            things.append(body[0])
            sensors += body[1]
            cameras += body[2]
        else:
            robot, own_rules = _as_robot(_placed(model, X_WM), assembly, state)
            things.append(robot)
            rules += own_rules
        is_static = not model.coordinates.nv  # Then nothing that is wrong with its masses matters.
        findings += findings_in(name, model.findings if is_static else report(model))
    dt = read_step(world)
    remarks = tuple(dict.fromkeys(findings))
    return Scene(tuple(things), tuple(rules), tuple(sensors), gravity, dt, "least", remarks, cameras=tuple(cameras))


def _placed(model: Model, X_WM: Array) -> Model:
    """A base that floats is placed by its position, so that `q` is its pose in the world."""
    X_WR = X_WM @ model.placement
    on_top = [joint for joint in model.joints if joint.parent in (None, WORLD)]
    if any(joint.type != "floating" for joint in on_top) or any(
        link.name == WORLD and link.collisions for link in model.links
    ):
        return dataclasses.replace(model, placement=X_WR)
    joints = list(model.joints)
    for k, joint in enumerate(joints):
        if joint.type == "floating":
            X_WL = X_WR @ pose(joint.neutral[:3], joint.neutral[3:])
            joints[k] = dataclasses.replace(joint, neutral=[*X_WL[:3, 3], *rotation.to_quaternion(X_WL[:3, :3])])
    return dataclasses.replace(model, joints=tuple(joints), placement=None)


def _as_body(
    model: Model, X_WM: Array, assembly: Assembly, state: State
) -> tuple[Body, list[Sensor], list[Camera]] | None:
    """A static or kinematic model, in its own frame, or one free link, in that link's. With its sensors and cameras."""
    first = model.links[0]
    X_WR = X_WM @ model.placement
    is_free = (
        len(model.links) == 1 and first.mass > 0 and first.gravity_scale == 1 and not bodies_without_inertia(model)
    )
    if (model.coordinates.nv and not is_free) or any(sensor.is_on_joint and sensor.active for sensor in model.sensors):
        return None
    X_RL = poses_of_links(first.name, model.joints, model.coordinates, model.coordinates.neutral())
    link, full_name = next(iter(assembly.full_names("link").items()))
    X_WL, V = state.links.get(full_name, UNSAVED)
    X_WL = X_WR @ X_RL[link] if X_WL is None else X_WL
    V = _AT_REST if V is None else read_only(V)
    if model.coordinates.nv:
        mass = MassProperties(first.mass, first.center_of_mass, first.inertia)
        body = Body(model.name, "free", first.collisions, read_only(X_WL), V, mass, False)
        X_RL = {first.name: np.eye(4)}
    else:
        shapes = tuple(g for link in model.links for g in moved(link.collisions, X_RL[link.name]))
        body = Body(model.name, "static", shapes, read_only(X_WR), _AT_REST)
        if assembly.is_kinematic and not any(isinstance(geometry.shape, Terrain) for geometry in shapes):
            X_WR = X_WL @ inverse(X_RL[link])
            V = read_only(transform_motion(pose(X_WL[:3, 3] - X_WR[:3, 3]), V))
            body = body._replace(kind="scripted", pose=read_only(X_WR), velocity=V)
    visuals = tuple(g for link in model.links for g in moved(link.visuals, X_RL[link.name]))

    def on_body(part: Any) -> Any:
        name = model.name + SEPARATOR + part.name
        changes: dict[str, Any] = {"name": name, "on": model.name, "pose": X_RL[part.on] @ part.pose}
        if isinstance(part, Sensor) and part.type == "contact" and len(model.links) > 1:
            k = [link.name for link in model.links].index(part.on)
            own = [side.shape or 0 for side in part.own] if part.own else range(len(model.links[k].collisions))
            first = sum(len(link.collisions) for link in model.links[:k])
            changes["own"] = tuple(Touched(model.name, first + shape) for shape in own) or None
        elif isinstance(part, Sensor) and part.own:
            changes["own"] = tuple(side._replace(name=model.name) for side in part.own)
        return dataclasses.replace(part, **changes)

    sensors = [on_body(sensor) for sensor in model.sensors if not sensor.is_on_joint]
    return body._replace(visuals=visuals or None), sensors, list(map(on_body, model.cameras))


def _as_robot(model: Model, assembly: Assembly, state: State) -> tuple[PlacedRobot, list[PairRule]]:
    """A model as a robot of the scene, with its rules. Two links of a model collide only if one of them asks to."""
    robot = at_rest(model.name, model)
    colliding = assembly.self_colliding()
    q = np.array(robot.q)
    for name, position in assembly.initial_positions().items():
        if name in model.coordinates.joints and model.coordinates.joints[name].nq == 1 and position:
            q[model.coordinates.places[name].q] = position
    quiet = [link.name for link in model.links if colliding and link.collisions and link.name not in colliding]
    if len(quiet) ** 2 > 2 * MAX_SDF_PAIRS:
        raise assembly.top.element.error(
            f"<self_collide> leaves out more pairs of links than the limit of {MAX_SDF_PAIRS:,}."
        )
    robot = robot._replace(q=q, self_collision=bool(colliding))
    robot = state.applied(robot, assembly.full_names("link"), assembly.full_names("joint"))
    pairs = (*model.excluded, *itertools.combinations(quiet, 2))
    return with_exclusions(robot, pairs, and_overlaps=assembly.has_torsors_rules and model.exclude_overlaps)
