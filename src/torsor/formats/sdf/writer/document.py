"""Writes a model as SDF."""

import math
from collections import Counter

import numpy as np

from torsor.arguments import Array
from torsor.errors import TorsorError
from torsor.findings import Finding
from torsor.formats.destination import Destination
from torsor.formats.extensions import ACTIVE, declare_namespaces
from torsor.formats.losses import Losses
from torsor.formats.overlapping_links import overlapping_links
from torsor.formats.sdf.self_collision import add_exclusions
from torsor.formats.sdf.writer.joints import JointWriter, in_sdf_terms
from torsor.formats.sdf.writer.layout import Layout
from torsor.formats.sdf.writer.links import add_pose, fill_link, shape_name
from torsor.formats.sdf.writer.sensors import NO_SUCH_SENSOR, fill_camera, fill_force_torque, fill_sensor, sayable
from torsor.formats.sdf.writer.surfaces import SurfaceWriter, turns_on
from torsor.formats.spanning_tree import Groups, ends
from torsor.formats.xml.writer import Node
from torsor.geometry import Cone
from torsor.model import Joint, Loop, Model
from torsor.model.description import GRAVITY, WORLD
from torsor.model.give import Give, without_give
from torsor.names import Names
from torsor.spatial import transforms


def text_of(model: Model, folder: Destination, *, self_collision: bool = True) -> tuple[str, list[Finding]]:
    """Without `self_collision` its links do not collide with each other, as in a URDF that Gazebo converts."""
    findings = list[Finding]()
    losses = Losses("SDF")
    model, gives = without_give(model)
    _report_left_out(model, losses)
    losses.warn("planar joints that give way", (j.name for j in model.joints if j.type == "planar" and j.name in gives))
    model = in_sdf_terms(model, findings, losses)
    layout = Layout(model, gives)
    root = Node("sdf", version=_version(model))
    node = root.add("model", name=model.name.replace("::", "__") or "robot")
    above = {joint.child: joint for joint in model.joints}
    links = {}
    surfaces = SurfaceWriter(model, losses)
    colliding = set[str]()
    if self_collision and sum(bool(link.collisions) for link in model.links) > 1:
        colliding = _self_colliding(model, losses)
        add_exclusions(node, model)
    for link in (link for link in model.links if layout.hosts[link.name] == link.name):
        links[link.name] = node.add("link", **layout.naming("link", link.name))
        add_pose(links[link.name], layout.poses[link.name])
        if link.name in colliding:
            links[link.name].add("self_collide", True)
        fill_link(links[link.name], link, _parent_of(link.name, above, layout), surfaces, folder, losses)
    for link in model.links:  # They have the first claim on their names.
        layout.name("link", link.name)
    joints = _add_joints(node, model, gives, layout, losses)
    _add_frames(node, model, layout)
    _add_sensors(links, joints, model, layout, losses)
    declare_namespaces(root)
    return root.document(), findings + losses.findings()


def _version(model: Model) -> str:
    """The oldest that will do, since a program reads none newer than itself."""
    shapes = (geometry.shape for link in model.links for geometry in link.visuals + link.collisions)
    if any(joint.mimic for joint in model.joints) or any(isinstance(shape, Cone) for shape in shapes):
        return "1.11"
    return "1.10" if any(joint.type == "screw" for joint in model.joints) else "1.8"


def _report_left_out(model: Model, losses: Losses) -> None:
    losses.warn("gravity in a model", [model.name] * (not np.array_equal(model.gravity, GRAVITY)))
    losses.of_mjcf_alone(model)
    losses.warn("stiction or load_friction", (joint.name for joint in model.joints if not joint.is_coulomb))
    losses.warn("actuators", (actuator.name for actuator in model.actuators))
    moving = {name: None for name, joint in model.coordinates.joints.items() if joint.type != "floating"}
    driven = moving if model.actuated is None else set(model.actuated_joints)
    losses.note("passive joints", (name for name in moving if name not in driven), "all may be driven")
    losses.note("named poses", (name for name, _ in model.configurations))


def _self_colliding(model: Model, losses: Losses) -> set[str]:
    """The links that are written with <self_collide>.

    In Gazebo two collide if either asks to, unless a joint joins them. So none asks that Torsor keeps from another for
    any further reason.
    """
    shaped = dict.fromkeys(link.name for link in model.links if link.collisions)
    try:
        apart = [*model.excluded, *(overlapping_links(model) if model.exclude_overlaps else ())]
    except TorsorError:  # A mesh cannot be read, so any link may overlap another.
        apart = [(name, name) for name in shaped]
    ties = [ends(joint) for joint in model.joints if joint.type != "floating" and WORLD not in ends(joint)]
    ties += ((loop.first, loop.second) for loop in model.loops if isinstance(loop, Loop) and loop.second)
    joined = {frozenset(pair) for pair in ties if all(name in shaped for name in pair)}
    quiet = {name for pair in apart if frozenset(pair) not in joined and set(pair) <= shaped.keys() for name in pair}
    # Torsor also passes over all links that are welded to a link, or to one that a joint joins to it.
    welded = Groups(ends(joint) for joint in model.joints if not joint.nv and WORLD not in ends(joint))
    sizes = Counter(map(welded.of, shaped))
    passed = sizes.copy()
    for a, b in (pair for pair in {frozenset(map(welded.of, pair)) for pair in ties} if len(pair) == 2):
        passed.update({a: sizes[b], b: sizes[a]})
    partners = Counter(name for pair in joined for name in pair)
    quiet |= {name for name in shaped if passed[welded.of(name)] - 1 > partners[name]}
    known = {pair for pair in (*joined, *map(frozenset, apart)) if len(pair) == 2 and pair <= quiet}
    lost = [name for name in shaped if name in quiet] * (math.comb(len(quiet), 2) > len(known))
    report = losses.warn if model.excluded and not model.exclude_overlaps else losses.note
    report("pairs of links that never touch", lost, "written for Torsor alone: in Gazebo no two of these collide")
    return shaped.keys() - quiet


def _add_joints(node: Node, model: Model, gives: dict[str, Give], layout: Layout, losses: Losses) -> dict[str, Node]:
    writer = JointWriter(node, layout, losses)
    root = model.links[0].name
    if layout.hosts[root] is not None and all(joint.parent is not None for joint in model.joints[:1]):
        taken = Names([*model.frame_names, *(part.name for part in (*model.joints, *model.loops))])
        writer.start(taken.new("fixed_base"), "fixed", None, root, np.eye(4))
    written = {
        joint.name: writer.joint(joint, gives.get(joint.name, Give()), _origin_of(model, joint.name))
        for joint in model.joints
    }
    joints = {joint.name: joint for joint in model.joints}
    for loop in model.loops:
        if isinstance(loop, Loop):
            writer.loop(loop)
        else:
            writer.gearbox(loop, joints[loop.first], joints[loop.second or loop.first])
    return {name: element for name, element in written.items() if element is not None}


def _add_frames(node: Node, model: Model, layout: Layout) -> None:
    """Writes the frames, but for those that reading the file gives anyway: a joint's own frame, and its pivot."""
    implied = {
        (joint.name, joint.child) for joint in model.joints if layout.hosts[joint.parent] != layout.hosts[joint.child]
    }
    pivots = {joint.child for joint in model.joints if joint.child == f"{joint.name}_pivot"}
    frames = [
        ("link", link.name, link.name, np.eye(4))
        for link in model.links
        if layout.hosts[link.name] not in (None, link.name)
    ]
    frames += [("frame", frame.name, frame.link, frame.pose) for frame in model.frames]
    for kind, name, link, pose in frames:
        if name not in pivots and not ((name, link) in implied and np.array_equal(pose, np.eye(4))):
            frame = node.add("frame", **layout.naming(kind, name), attached_to=layout.host_name(link))
            add_pose(frame, layout.in_host(link) @ pose)


def _origin_of(model: Model, joint: str) -> Array:
    """A joint's, in its child. A force-torque sensor reads about it, so a fixed joint is put where its first one is."""
    places = [sensor.pose[:3, 3] for sensor in model.sensors if sensor.is_on_joint and sensor.on == joint]
    is_fixed = places and joint not in model.coordinates.places
    return places[0] if is_fixed else np.zeros(3)


def _add_sensors(links: dict[str, Node], joints: dict[str, Node], model: Model, layout: Layout, losses: Losses) -> None:
    sensors, cameras = sayable(model, losses)
    shapes = {link.name: len(link.collisions) for link in model.links}
    parents = {joint.name: joint.parent for joint in model.joints}
    for sensor in sensors:
        link, X_LF = model.link_and_pose(sensor.on)
        if sensor.on not in joints if sensor.is_on_joint else any(side.name != link for side in sensor.own or ()):
            losses.note(NO_SUCH_SENSOR, [sensor.name])
            continue
        attributes = layout.naming("sensor", sensor.name) | {ACTIVE: None if sensor.active else "false"}
        if sensor.is_on_joint:
            X_JS = transforms.pose(-_origin_of(model, sensor.on)) @ sensor.pose
            parent = parents[sensor.on] if layout.hosts[parents[sensor.on]] in (None, parents[sensor.on]) else None
            fill_force_torque(joints[sensor.on].add("sensor", **attributes), sensor, X_JS, parent, losses)
        else:
            host = layout.hosts[link] or link
            felt = [side.shape or 0 for side in sensor.own] if sensor.own else range(shapes[host])
            names = [shape_name("collision", k) for k in felt]
            X_HS = layout.in_host(link) @ X_LF @ sensor.pose
            fill_sensor(links[host].add("sensor", **attributes), sensor, X_HS, losses, names)
    for camera in cameras:
        link, X_LF = model.link_and_pose(camera.on or "")
        node = links[layout.hosts[link] or link].add("sensor", **layout.naming("camera", camera.name))
        fill_camera(node, camera, layout.in_host(link) @ X_LF @ camera.pose, losses)


def _parent_of(link: str, above: dict[str, Joint], layout: Layout) -> tuple[str, Array]:
    """The name of what the nearest moving joint above a link is on, and the link's axes in that."""
    parent = turns_on(link, above)
    host = layout.hosts[parent]
    R_WP = np.eye(3) if host is None else layout.poses[host][:3, :3]
    return layout.host_name(parent), R_WP.T @ layout.poses[link][:3, :3]
