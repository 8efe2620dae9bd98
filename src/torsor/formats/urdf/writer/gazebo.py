"""Writes surfaces, sensors and cameras in URDF's <gazebo>, as SDF has them.

`sources` has, for each <collision> that was written for a link, which of the link's shapes it came from.
"""

from collections.abc import Mapping
from typing import Any

from torsor.arguments import Array
from torsor.formats.extensions import ACTIVE, ONE_COLLISION
from torsor.formats.losses import Losses
from torsor.formats.sdf.writer.sensors import fill_camera, fill_force_torque, fill_sensor, sayable
from torsor.formats.sdf.writer.surfaces import SurfaceWriter, turns_on
from torsor.formats.urdf.lumping import Lumps
from torsor.formats.xml.writer import Node
from torsor.model import Geometry, Model
from torsor.model.description import WORLD
from torsor.model.sensors import Touched
from torsor.model.surfaces import PLAIN

_SAID = ("friction", "cross_friction", "friction_direction", "friction_frame", "restitution", "torsional_friction")


def add_surfaces(
    robot: Node, model: Model, sources: Mapping[str, list[int]], poses: Mapping[str | None, Array], losses: Losses
) -> None:
    """Gazebo has one surface for a link. Where its shapes differ, it gets the roughest, and Torsor each one's own."""
    writer = SurfaceWriter(model, losses)
    above = {joint.child: joint for joint in model.joints}

    def said(geometry: Geometry) -> tuple[Any, ...]:
        surface = geometry.surface.turned(geometry.pose[:3, :3].T)  # A direction is in the axes of each shape.
        return *(getattr(surface, name) for name in _SAID), writer.has_masks and (surface.group, surface.mask)

    for link in (link for link in model.links if sources[link.name]):
        shapes = [link.collisions[k] for k in sources[link.name]]
        losses.warn("friction by priority, condim or pair", [link.name] * any(g.surface.has_rules for g in shapes))
        roughest = max(shapes, key=lambda geometry: geometry.surface.friction)
        surface = roughest.surface.turned(roughest.pose[:3, :3].T)
        is_even = len(set(map(said, shapes))) == 1
        has_plain_friction = surface.friction_frame == "own"  # <fdir1> has no other frame.
        needs_surface = writer.has_masks or surface.restitution or surface.torsional_friction or not has_plain_friction
        if is_even and not (needs_surface or surface.is_directional) and surface.friction == PLAIN.friction:
            continue
        gazebo = robot.add("gazebo", reference=link.name)
        if has_plain_friction:
            gazebo.add("mu1", surface.friction)
            gazebo.add("mu2", surface.cross_friction if surface.is_directional else surface.friction)
            if surface.is_directional:
                gazebo.add("fdir1", surface.friction_direction)
        carrier = turns_on(link.name, above)
        parent = carrier or WORLD, poses[carrier][:3, :3].T @ poses[link.name][:3, :3]
        if needs_surface:
            writer.fill(gazebo.add("collision").add("surface"), roughest, parent)
        for k, geometry in enumerate(() if is_even else shapes):
            writer.fill(gazebo.add(ONE_COLLISION, index=k).add("surface"), geometry, parent)
        instead = "written for Torsor alone: Gazebo has the roughest"
        losses.warn("surface for each shape of a link", [link.name] * (not is_even), instead)


def add_sensors(robot: Node, model: Model, sources: Mapping[str, list[int]], losses: Losses) -> None:
    sensors, cameras = sayable(model, losses)
    joints = {joint.name: joint for joint in model.joints}
    preserved = dict.fromkeys(sensor.on for sensor in sensors if sensor.is_on_joint and not joints[sensor.on].nv)
    lumps = Lumps(model, {link: [""] * len(shapes) for link, shapes in sources.items()}, preserved)
    for name in preserved:  # Or Gazebo would merge its links, and drop the sensor.
        robot.add("gazebo", reference=name).add("preserveFixedJoint", True)
    for sensor in sensors:
        link, X_LF = model.link_and_pose(sensor.on)
        gazebo = robot.add("gazebo", reference=sensor.on if sensor.is_on_joint else link)
        node = gazebo.add("sensor", name=sensor.name, **{ACTIVE: sensor.active or None})
        if sensor.is_on_joint:
            fill_force_torque(node, sensor, sensor.pose, joints[sensor.on].parent, losses)
            continue
        names = [
            lumps.names[Touched(side.name, k)]
            for side in sensor.own or (Touched(link),)
            for k, source in enumerate(sources.get(side.name, ()))
            if side.shape in (None, source)
        ]
        fill_sensor(node, sensor, X_LF @ sensor.pose, losses, names)
    for camera in cameras:
        link, X_LF = model.link_and_pose(camera.on or "")
        node = robot.add("gazebo", reference=link).add("sensor", name=camera.name)
        fill_camera(node, camera, X_LF @ camera.pose, losses)
