"""The sensors and cameras in URDF's <gazebo>. They are SDF's, and its reader reads them."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from torsor.errors import quoted
from torsor.findings import Finding
from torsor.formats.sdf.sensors import HOSTS, End, InJoint, InLink, SensorReader
from torsor.formats.urdf.gazebo_frames import GazeboFrames
from torsor.formats.urdf.lumping import Lumps
from torsor.formats.xml.parser import Element
from torsor.model import Camera, Joint, Model, Sensor
from torsor.model.sensors import Touched
from torsor.spatial import inverse

_KEEPING = ("preserveFixedJoint", "disableFixedJointLumping")


def read_sensors(
    model: Model, robot: Element, elements: Sequence[tuple[str, Element]], frames: GazeboFrames, findings: list[Finding]
) -> tuple[tuple[Sensor, ...], tuple[Camera, ...]]:
    """`elements` has each <sensor> with the name that its <gazebo> refers to.

    Most who load a URDF have no use for them. So the sensors are not active, and a fault in one is only a note.
    """
    remarks: list[Finding] = []
    reader = SensorReader(remarks, active=False)
    shapes = {link.name: len(link.collisions) for link in model.links}
    joints = {joint.name: joint for joint in model.joints}
    lumps = _lumps(model, robot)
    for on, element in elements:
        placed = functools.partial(frames.placed, link=on)
        if on in joints and (on not in shapes or HOSTS.get(element.get("type") or "") == "joint"):
            reader.read(element, _in_joint(joints[on], frames))
        elif on in shapes:
            reader.read(element, InLink(on, placed, shapes[on], functools.partial(lumps.shapes_called, on)))
        else:
            remarks.append(element.finding("info", "ignored", f'a sensor on "{on}", which is no link, is left out.'))
    findings += (dataclasses.replace(remark, severity="info") for remark in remarks)
    if idle := [sensor.name for sensor in reader.sensors if not sensor.active]:
        message = f"its sensors run only if a world is given sensors=True, or their names: {quoted(idle)}."
        findings.append(elements[0][1].finding("info", "idle-sensors", message))
    sensors = tuple(_on_felt_link(sensor, shapes, frames) for sensor in reader.sensors)
    return sensors, tuple(dataclasses.replace(camera, is_extension=True) for camera in reader.cameras)


def _lumps(model: Model, robot: Element) -> Lumps:
    """A link that has lost a shape has lost the names of its others too."""
    written = {link.get("name"): link.find_all("collision") for link in robot.find_all("link")}
    names = {}
    for link in model.links:
        own = [collision.get("name") or "" for collision in written.get(link.name, ())]
        names[link.name] = own if len(own) == len(link.collisions) else [""] * len(link.collisions)
    settings = ((e.get("reference") or "", child) for e in robot.find_all("gazebo") for child in e.children)
    kept = {joint for joint, child in settings if child.tag in _KEEPING and child.text.lower() in ("true", "yes", "1")}
    return Lumps(model, names, kept)


def _in_joint(joint: Joint, frames: GazeboFrames) -> InJoint:
    """A URDF's joint has the frame of its child."""
    X_CP = inverse(joint.pose)
    parent, child = End(joint.parent or "", X_CP, X_CP), End(joint.child, np.eye(4), np.eye(4))
    placed = functools.partial(frames.placed, link=joint.child)
    return InJoint(joint.name, placed, np.eye(4), parent, child, is_fixed=not joint.nv)


def _on_felt_link(sensor: Sensor, shapes: dict[str, int], frames: GazeboFrames) -> Sensor:
    """A contact sensor on the one link whose shapes it feels, as a calf's is on the foot that is welded to that."""
    links = {side.name for side in sensor.own or ()}
    if len(links) != 1 or sensor.on in links:
        return sensor
    (link,) = links
    is_whole = sensor.own == tuple(Touched(link, k) for k in range(shapes[link]))
    pose = inverse(frames.poses[link]) @ frames.poses[sensor.on] @ sensor.pose
    return dataclasses.replace(sensor, on=link, pose=pose, own=None if is_whole else sensor.own)
