"""Writes a model as SDF."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.destination import Destination
from torsor.formats.losses import Losses
from torsor.formats.sdf.sensors import HOSTS
from torsor.formats.sdf.writer.joints import JointWriter, in_sdf_terms
from torsor.formats.sdf.writer.layout import Layout
from torsor.formats.sdf.writer.links import add_pose, fill_camera, fill_link, fill_sensor, scan_of
from torsor.formats.xml.writer import Node
from torsor.geometry import Cone
from torsor.model import Joint, Loop, Model
from torsor.model.description import GRAVITY, WORLD
from torsor.model.give import Give, without_give
from torsor.names import Names
from torsor.spatial import transforms

_NAMESPACE = "urn:torsor"


def text_of(model: Model, folder: Destination) -> tuple[str, list[Finding]]:
    findings = list[Finding]()
    losses = Losses("SDF")
    model, gives = without_give(model)
    _report_left_out(model, losses)
    losses.warn("planar joints that give way", (j.name for j in model.joints if j.type == "planar" and j.name in gives))
    model = in_sdf_terms(model, findings, losses)
    layout = Layout(model, gives)
    root = Node("sdf", version=_version(model), **{"xmlns:torsor": _NAMESPACE})
    node = root.add("model", name=model.name.replace("::", "__") or "robot")
    if any(g.surface.friction_frame != "own" for link in model.links for g in link.collisions):
        root.attributes["xmlns:gz"] = "http://gazebosim.org/schema"
    above = {joint.child: joint for joint in model.joints}
    links = {}
    colliding = _self_colliding(model, losses)
    for link in (link for link in model.links if layout.hosts[link.name] == link.name):
        links[link.name] = node.add("link", **layout.naming("link", link.name))
        add_pose(links[link.name], layout.poses[link.name])
        if link.name in colliding:
            links[link.name].add("self_collide", True)
        fill_link(links[link.name], link, _parent_of(link.name, above, layout), folder, losses)
    for link in model.links:  # They have the first claim on their names.
        layout.name("link", link.name)
    joints = _add_joints(node, model, gives, layout, losses)
    _add_frames(node, model, layout)
    _add_sensors(links, joints, model, layout, losses)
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
    """The links that are written with <self_collide>. Two links collide if either asks to.

    So none asks that is excluded, or that may overlap another.
    """
    shaped = dict.fromkeys(link.name for link in model.links if link.collisions)
    if model.exclude_overlaps:
        quiet = [name for name in shaped if name != WORLD]
        losses.note("contact within a model unless it asks", [model.name] * (len(quiet) > 2), "no two links collide")
    else:
        pairs = {frozenset(pair) for pair in model.excluded if all(name in shaped for name in pair)}
        apart = set[str]().union(*pairs)
        quiet = [name for name in shaped if name in apart]
        losses.warn("excluded pairs", quiet * (math.comb(len(quiet), 2) > len(pairs)), "no two of these collide")
    return set(shaped).difference(quiet)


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
    for sensor in model.sensors:
        if sensor.type not in HOSTS or scan_of(sensor) is None or (sensor.is_on_joint and sensor.on not in joints):
            losses.note("sensors of this type, or in this place", [sensor.name])
            continue
        naming = layout.naming("sensor", sensor.name)
        if sensor.is_on_joint:
            if np.abs(sensor.pose[:3, 3] - _origin_of(model, sensor.on)).max() > 1e-12:
                losses.note("force-torque sensor away from its joint", [sensor.name], "it is at the joint's origin")
            X_JS = transforms.pose(-_origin_of(model, sensor.on)) @ sensor.pose
            fill_sensor(joints[sensor.on].add("sensor", **naming, type=sensor.type), sensor, X_JS, losses)
        else:
            link, X_LF = model.link_and_pose(sensor.on)
            node = links[layout.hosts[link] or link].add("sensor", **naming, type=sensor.type)
            shapes = next(len(each.collisions) for each in model.links if each.name == (layout.hosts[link] or link))
            fill_sensor(node, sensor, layout.in_host(link) @ X_LF @ sensor.pose, losses, shapes)
    losses.note("orthographic cameras", (camera.name for camera in model.cameras if camera.is_orthographic))
    for camera in (camera for camera in model.cameras if not camera.is_orthographic):
        link, X_LF = model.link_and_pose(camera.on or "")
        host = links[layout.hosts[link] or link]
        node = host.add("sensor", **layout.naming("camera", camera.name), type="rgbd_camera")
        fill_camera(node, camera, layout.in_host(link) @ X_LF @ camera.pose, losses)


def _parent_of(link: str, above: dict[str, Joint], layout: Layout) -> tuple[str, Array]:
    """The name of what the nearest moving joint above a link is on, and the link's axes in that."""
    parent: str | None = link
    while parent in above:
        joint = above[parent]
        parent = joint.parent
        if joint.nv:
            break
    host = layout.hosts[parent]
    R_WP = np.eye(3) if host is None else layout.poses[host][:3, :3]
    return layout.host_name(parent), R_WP.T @ layout.poses[link][:3, :3]
