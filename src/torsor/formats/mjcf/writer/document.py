"""Writes a model as MJCF."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.destination import Destination
from torsor.formats.losses import Losses
from torsor.formats.mjcf.equalities import MIMIC_CLASS
from torsor.formats.mjcf.geoms import CONCAVE_CLASS
from torsor.formats.mjcf.joint_friction import friction_numbers
from torsor.formats.mjcf.options import MIXINGS, TIMESTEP
from torsor.formats.mjcf.writer.actuators import MotorWriter
from torsor.formats.mjcf.writer.bodies import Tree
from torsor.formats.mjcf.writer.cameras import add_cameras
from torsor.formats.mjcf.writer.contacts import excluded_pairs
from torsor.formats.mjcf.writer.geoms import GeomWriter
from torsor.formats.mjcf.writer.masses import with_sound_wholes
from torsor.formats.mjcf.writer.sensors import sensor_section
from torsor.formats.mjcf.writer.sites import Sites
from torsor.formats.mjcf.writer.softness import softness
from torsor.formats.simplifying import in_steps, on_world
from torsor.formats.xml.writer import Node
from torsor.model import Coupling, Joint, Loop, Model
from torsor.model.description import GRAVITY, WORLD
from torsor.names import Names
from torsor.spatial import pose, quaternions

_HINGE_SPAN = 0.1  # In metres, between the two points that hold a hinge.


def text_of(model: Model, folder: Destination) -> tuple[str, list[Finding]]:
    findings: list[Finding] = []
    losses = Losses("MJCF")
    model = on_world(model, findings)
    model = dataclasses.replace(model, excluded=excluded_pairs(model, losses))
    model = in_steps(model, [joint for joint in model.joints if _needs_steps(joint)], findings)
    model = with_sound_wholes(model, findings)
    geoms = GeomWriter(model, folder, losses)
    tree = Tree(model, geoms, losses)
    sites = Sites(model, tree)
    add_cameras(model, tree, losses)
    root = Node("mujoco", model=model.name)
    root.add("compiler", angle="radian")
    if options := _options(model):
        root.add("option", **options)
    if marks := [MIMIC_CLASS] * any(joint.mimic for joint in model.joints) + [CONCAVE_CLASS] * geoms.has_concave:
        root.add("default").children += (Node("default", **{"class": mark}) for mark in marks)
    contact = Node("contact")
    contact.children += geoms.pairs()
    for first, second in model.excluded:
        contact.add("exclude", body1=first, body2=second)
    equalities = _equalities(model, sites, losses)
    motors = MotorWriter(model, sites, equalities, losses)
    custom = Node("custom")
    custom.children += (*friction_numbers(model), *geoms.numbers)
    sections = [
        *(geoms.assets, tree.bodies[WORLD], contact, equalities, motors.tendons, motors.actuators),
        *(sensor_section(model, sites, motors.written, losses), _keyframes(model), custom),
    ]
    laws = (joint.name for joint in model.joints if not joint.is_coulomb)
    losses.note("stiction or load_friction", laws, "written as custom numbers, for Torsor alone")
    root.children += (section for section in sections if section.children)
    return root.document(), findings + tree.findings + geoms.findings + losses.findings()


def _needs_steps(joint: Joint) -> bool:
    return joint.type in ("screw", "universal", "planar") or (joint.type == "floating" and joint.parent != WORLD)


def _options(model: Model) -> dict[str, Any]:
    options: dict[str, Any] = {} if model.dt in (None, TIMESTEP) else {"timestep": model.dt}
    options |= {} if np.array_equal(model.gravity, GRAVITY) else {"gravity": model.gravity}
    mixings = {geometry.surface.mixing for link in model.links for geometry in link.collisions}
    for word in ("min", "geometric"):
        options |= {"fricmix": word} if mixings - {None} == {MIXINGS[word]} else {}
    return options | ({} if model.fluid is None else dataclasses.asdict(model.fluid))


def _equalities(model: Model, sites: Sites, losses: Losses) -> Node:
    section = Node("equality")
    names = Names(loop.name for loop in model.all_loops)
    q = model.coordinates.neutral()
    places = model.coordinates.places

    def couple(coupling: Coupling, kind: str | None) -> None:
        """MJCF counts each joint from where it is drawn."""
        drawn = sum(factor * places[joint].position(q).item() for joint, factor in coupling.terms.items())
        terms = (coupling.offset - drawn, coupling.multiplier, 0, 0, 0)
        section.add(
            "joint",
            name=coupling.name,
            joint1=coupling.first,
            joint2=coupling.second,
            polycoef=terms,
            active=None if coupling.active else False,
            **{"class": kind},
        )

    soft = softness(model)
    for loop in model.all_loops:
        if isinstance(loop, Coupling):
            couple(loop, None)
            continue
        for name, shift in _points(loop, names):
            site1 = sites.at(loop.first, loop.pose @ shift, f"{name}_first")
            site2 = sites.at(loop.second or WORLD, loop.second_pose @ shift, f"{name}_second")
            tag = "weld" if loop.type == "weld" else "connect"
            node = section.add(tag, name=name, site1=site1, site2=site2, active=None if loop.active else False)
            node.attributes |= soft.get(loop.name, {})
        is_lost = not loop.is_rigid and loop.name not in soft
        losses.warn("stiffness and damping of a loop", [loop.name] * is_lost, "it has MuJoCo's own")
        losses.note(
            "hinge that closes a loop", [loop.name] * (loop.type == "hinge"), "written as two points on its axis"
        )
    for joint in model.joints:
        if joint.mimic is not None:
            leader, multiplier, offset = joint.mimic
            couple(
                Coupling(names.new(f"{joint.name}_mimic"), joint.name, leader, multiplier=multiplier, offset=offset),
                MIMIC_CLASS,
            )
    return section


def _points(loop: Loop, names: Names) -> Iterator[tuple[str, Array]]:
    yield loop.name, np.eye(4)
    if loop.type == "hinge":
        yield names.new(f"{loop.name}_axis"), pose(_HINGE_SPAN * loop.axis)


def _keyframes(model: Model) -> Node:
    """A follower has a coordinate of its own, and a free joint's is in the world."""
    section = Node("keyframe")
    coordinates = model.coordinates
    controls = dict(model.controls)
    for name, positions in model.configurations:
        q = coordinates.configuration(positions)
        qpos = list[float]()
        for joint in (joint for joint in model.joints if joint.nv):
            position = coordinates.places[joint.name].position(q)
            if joint.type == "floating":
                X = joint.child_pose(position)
                position = np.concatenate([X[:3, 3], quaternions.from_matrix(X[:3, :3])])
            qpos += position.tolist()
        control = [controls[name].get(actuator.name, 0.0) for actuator in model.actuators] if name in controls else []
        section.add("key", name=name, qpos=qpos or None, ctrl=control or None)
    return section
