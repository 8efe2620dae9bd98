"""Writes a model as URDF."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats import gltf
from torsor.formats.destination import Destination
from torsor.formats.extensions import ACTIVE, HULL, declare_namespaces
from torsor.formats.inertials import ENTRIES
from torsor.formats.losses import Losses
from torsor.formats.ode_springs import cfm_and_erp
from torsor.formats.rotations import to_rpy
from torsor.formats.sdf.self_collision import add_exclusions
from torsor.formats.sdf.writer.surfaces import is_mesh_hull
from torsor.formats.simplifying import has_own_place, in_steps, on_world
from torsor.formats.spanning_tree import CUT_TYPES, is_closed
from torsor.formats.urdf.writer.gazebo import add_sensors, add_surfaces
from torsor.formats.xml.writer import Node
from torsor.geometry import Box, Capsule, Cone, Cylinder, Ellipsoid, HeightField, Plane, PointCloud, Sphere
from torsor.model import Coupling, Geometry, Joint, Link, Loop, Mimic, Model
from torsor.model.coordinates import Coordinates
from torsor.model.description import GRAVITY, WORLD
from torsor.model.give import Spring, without_give
from torsor.model.joints import FRICTION_LAW
from torsor.model.loops import poses_of_links
from torsor.names import Names
from torsor.spatial import pose

_FAR = 1e16  # How Gazebo's files say that there is no limit.


def text_of(model: Model, folder: Destination) -> tuple[str, list[Finding]]:
    findings: list[Finding] = []
    losses = Losses("URDF")
    model, gives = without_give(model)
    losses.warn("joints that give way", gives, "they are rigid")
    model = on_world(model, findings) if has_own_place(model) else model
    model = in_steps(model, [joint for joint in model.joints if joint.type in ("screw", "universal")], findings)
    robot = Node("robot", name=model.name or "robot")
    mimics = _mimics(model, losses)
    colors: dict[tuple[float, ...], str] = {}
    sources = {link.name: _add_link(robot, link, colors, folder, losses) for link in model.links}
    for joint in model.joints:
        _add_joint(robot, joint, mimics.get(joint.name), losses)
    names = Names(joint.name for joint in model.joints)
    for frame in model.frames:
        robot.add("link", name=frame.name)
        _add_joint(
            robot,
            Joint(names.new(f"{frame.name}_fixed"), "fixed", frame.link, frame.name, pose=frame.pose),
            None,
            losses,
        )
    if model.actuated is not None or model.actuators:
        for name in model.actuated_joints:
            transmission = robot.add("transmission", name=f"{name}_transmission")
            transmission.add("type", "transmission_interface/SimpleTransmission")
            transmission.add("joint", name=name).add("hardwareInterface", "hardware_interface/EffortJointInterface")
            transmission.add("actuator", name=f"{name}_motor").add("mechanicalReduction", 1)
        losses.warn("robot without a driven joint", [model.name] * (not model.actuated_joints), "all are driven")
    zeros = Coordinates([dataclasses.replace(joint, neutral=None) for joint in model.joints]).neutral()
    poses = poses_of_links(model.links[0].name, model.joints, model.coordinates, zeros)
    _add_loops(robot, model, poses, losses)
    add_surfaces(robot, model, sources, poses, losses)
    add_sensors(robot, model, sources, losses)
    if model.excluded or not model.exclude_overlaps:
        add_exclusions(robot.add("gazebo"), model)
    losses.of_mjcf_alone(model)
    losses.warn("gears, gains or ranges of actuators", (actuator.name for actuator in model.actuators))
    losses.warn("pairs of links that never touch", (first for first, _ in model.excluded), "written for Torsor alone")
    losses.warn("gravity", [model.name] * (not np.array_equal(model.gravity, GRAVITY)))
    losses.note("named poses", (name for name, _ in model.configurations))
    declare_namespaces(robot)
    return robot.document(), findings + losses.findings()


def _add_loops(robot: Node, model: Model, poses: dict[str | None, Array], losses: Losses) -> None:
    """Each is a joint in <gazebo>, which holds its links as they are with all the others at zero."""
    names = Names(joint.name for joint in model.joints)
    for loop in (loop for loop in model.loops if isinstance(loop, Loop)):
        if not is_closed(loop, poses):
            losses.warn("loop that is open with the joints at zero", [loop.name])
            continue
        ends = (loop.second, loop.first, loop.pose) if loop.first != WORLD else (WORLD, loop.second, loop.second_pose)
        node = robot.add("gazebo").add("joint", name=names.new(loop.name), type=CUT_TYPES[loop.type])
        node.add("parent", ends[0] or WORLD)
        node.add("child", ends[1])
        node.add("pose", np.concatenate([ends[2][:3, 3], to_rpy(ends[2][:3, :3])]))
        if loop.type == "hinge":
            node.add("axis").add("xyz", loop.axis)
        losses.warn("standard closed loops", [loop.name], "written in <gazebo>, which not every tool reads")
        losses.warn("stiffness and damping of a loop", [loop.name] * (not loop.is_rigid), "it is rigid")


def _mimics(model: Model, losses: Losses) -> dict[str, Mimic]:
    """A coupling of two joints is a mimic, unless the first already follows another or leads the second."""
    mimics = {joint.name: joint.mimic for joint in model.joints if joint.mimic is not None}
    for coupling in (loop for loop in model.loops if isinstance(loop, Coupling)):
        head = coupling.second
        while head in mimics:
            head = mimics[head].leader
        if coupling.second is None or coupling.first in mimics or head == coupling.first:
            losses.warn("couplings but mimics", [coupling.name])
        else:
            mimics[coupling.first] = Mimic(coupling.second, coupling.multiplier, coupling.offset)
            losses.note("couplings", [coupling.name], "written as a mimic, which has no coordinate")
    return mimics


def _add_origin(parent: Node, X: Array) -> None:
    if not np.array_equal(X, np.eye(4)):
        parent.add("origin", xyz=X[:3, 3], rpy=to_rpy(X[:3, :3]))


def _add_joint(robot: Node, joint: Joint, mimic: Mimic | None, losses: Losses) -> None:
    name = [joint.name]
    kind = joint.type
    is_bounded = bool(np.isfinite([joint.lower, joint.upper]).any())
    if kind == "ball":
        losses.warn("standard ball joint", name, 'written as "spherical", which not every tool reads')
    kind = {"ball": "spherical", "revolute": "revolute" if is_bounded else "continuous"}.get(kind, kind)
    node = robot.add("joint", name=joint.name, type=kind)
    node.add("parent", link=joint.parent)
    node.add("child", link=joint.child)
    _add_origin(node, joint.pose)
    if not joint.nv:
        return
    if joint.kind.needs_axis:
        node.add("axis", xyz=joint.axis)
    bounds = {}
    if kind in ("revolute", "prismatic"):
        bounds = {"lower": max(joint.lower.item(), -_FAR), "upper": min(joint.upper.item(), _FAR)}
    elif is_bounded:
        losses.warn(f"position limits on a {kind} joint", name)
    limits = {key: float(getattr(joint, key).max()) for key in ("effort", "velocity")}
    if bounds or min(limits.values()) < math.inf:
        node.add("limit", **bounds, **{key: 0 if value == math.inf else value for key, value in limits.items()})
        losses.note("way to omit an effort or speed limit", name * (math.inf in limits.values()), "written as 0")
        losses.warn("effort or speed limit of 0", name * (0 in limits.values()), "it reads as none")
    if joint.stop_stiffness < math.inf:
        gazebo = robot.add("gazebo", reference=joint.name)
        cfm, erp = cfm_and_erp(Spring(joint.stop_stiffness, joint.stop_damping))
        gazebo.add("stopCfm", cfm)
        gazebo.add("stopErp", erp)
    if joint.damping.any() or joint.friction.any() or not joint.is_coulomb:
        law = {key: getattr(joint, key).max() or None for key in FRICTION_LAW}
        node.add("dynamics", damping=joint.damping.max(), friction=joint.friction.max(), **law)
    losses.note("standard stiction or load_friction", name * (not joint.is_coulomb), "written for Torsor alone")
    if mimic is not None:
        node.add("mimic", joint=mimic.leader, multiplier=mimic.multiplier, offset=mimic.offset)
    is_uneven = any(
        len(set(getattr(joint, key).tolist())) > 1 for key in (*limits, "damping", "friction", *FRICTION_LAW)
    )
    losses.warn("settings for each axis of a joint", name * is_uneven, "the largest is written")
    losses.warn("armature", name * bool(joint.armature.any()))
    if joint.nq == 1 and joint.stiffness.any():
        gazebo = robot.add("gazebo", reference=joint.name)
        gazebo.add("springStiffness", joint.stiffness.item())
        gazebo.add("springReference", joint.spring_reference.item())
        losses.warn("standard springs", name, "written in <gazebo>, which not every tool reads")
    losses.warn("springs on a joint of several axes", name * bool(joint.nq > 1 and joint.stiffness.any()))
    is_offset = not np.allclose(joint.child_pose(joint.drawn_at), joint.pose, rtol=0, atol=1e-12)
    losses.note("neutral position but zero", name * is_offset)


def _add_link(
    robot: Node, link: Link, colors: dict[tuple[float, ...], str], folder: Destination, losses: Losses
) -> list[int]:
    """Returns, for each <collision> that it writes, which of the link's shapes that is or is part of."""
    node = robot.add("link", name=link.name)
    sources: list[int] = []
    if link.mass or link.inertia.any() or link.center_of_mass.any():
        inertial = node.add("inertial")
        inertial.add("origin", xyz=link.center_of_mass, rpy=(0, 0, 0))
        inertial.add("mass", value=link.mass)
        inertial.add("inertia", **{entry: link.inertia[place] for entry, place in ENTRIES.items()})
    for tag, geometries in (("visual", link.visuals), ("collision", link.collisions)):
        for k, geometry in enumerate(geometries):
            for X, shape in _shapes(geometry, link.name, folder, losses):
                part = node.add(tag)
                _add_origin(part, X)
                part.add("geometry").children.append(shape)
                if tag == "collision":
                    part.attributes[HULL] = is_mesh_hull(geometry) or None
                    sources.append(k)
                elif color := geometry.color:
                    material = part.add("material", name=colors.setdefault(color, f"color_{len(colors)}"))
                    material.add("color", rgba=color)
    if link.gravity_scale == 0:
        robot.add("gazebo", reference=link.name).add("turnGravityOff", True, **{ACTIVE: True})
        losses.warn("standard weightless links", [link.name], "written in <gazebo>, which not every tool reads")
    elif link.gravity_scale != 1:
        losses.warn("links with a share of their weight", [link.name], "it has its whole weight")
    return sources


def _shapes(geometry: Geometry, link: str, folder: Destination, losses: Losses) -> Iterator[tuple[Array, Node]]:
    """A capsule is a cylinder and two spheres, which every tool reads."""
    X = geometry.pose
    shape = geometry.shape
    match shape:
        case Box():
            yield X, Node("box", size=shape.size)
        case Sphere():
            yield X, Node("sphere", radius=shape.radius)
        case Cylinder() | Capsule():
            yield X, Node("cylinder", radius=shape.radius, length=shape.length)
            if isinstance(shape, Capsule):
                for end in (-shape.length / 2, shape.length / 2):
                    yield X @ pose((0, 0, end)), Node("sphere", radius=shape.radius)
        case Plane():
            losses.warn("planes", [link])
        case _:
            losses.note(
                "cones, ellipsoids or height fields",
                [link] * isinstance(shape, Cone | Ellipsoid | HeightField | PointCloud),
                "written as a mesh",
            )
            path, scale = folder.mesh(shape, link)
            if gltf.is_gltf(path):  # Its reader will turn it upright.
                X, scale = X @ gltf.X_GM.T, gltf.swapped(scale)
            yield X, Node("mesh", filename=path, scale=None if scale == (1, 1, 1) else scale)
