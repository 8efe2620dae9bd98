"""Finds where in a scene a sensor is, and what its channels are."""

from collections.abc import Mapping
from typing import NamedTuple

from torsor.model.scene import SEPARATOR, Body, Thing, frame_of, link_names, links_among, site_of
from torsor.model.sensors import OF_COORDINATES, SUMMARY, Sensor

OF_WRENCHES = {"force_torque": slice(6), "torque": slice(3), "force": slice(3, 6)}  # The part that each reads.
UNTRACED = ("contact_summary", "lidar", "height_scan")  # No kernel writes their channels, which may be many.
_MOST_NAMED = 30  # Channels in a message.


class Mounted(NamedTuple):
    """A sensor, with the names that its own thing has for where it is."""

    sensor: Sensor
    thing: str
    frame: str
    link: str
    labels: tuple[str, ...]  # Of its channels. An encoder's are joints.
    part: str = ""  # The actuator, the tendon or the ball joint that it measures.
    reference: tuple[str, str] | None = None  # A thing, and a frame of that.


def mounted(sensor: Sensor, things: Mapping[str, Thing]) -> Mounted:
    """Raises if there is no such place, or the sensor's numbers do not suit its channels."""
    found = _placed(sensor, things)
    if sensor.reference is not None:
        thing, frame = frame_of(things, sensor.reference)
        if sensor.kind.is_wrench and thing.name != found.thing:
            raise sensor.error(f'its reference must be a frame of its own robot, "{found.thing}".')
        found = found._replace(reference=(thing.name, frame))
    if sensor.type == "contact_summary":
        links = (link.removeprefix(found.thing + SEPARATOR) for link in summarized_links(sensor, things))
        found = found._replace(labels=tuple(f"{link}.{label}" for link in links for label in SUMMARY))
    links_among(things, [*(side.name for side in (*(sensor.own or ()), *sensor.other)), *sensor.exclude])
    for field in ("noise", "bias", "resolution"):
        if getattr(sensor, field).shape not in ((), (len(found.labels),)):
            listed = ", ".join(found.labels) if len(found.labels) <= _MOST_NAMED else f"its {len(found.labels):,}"
            raise sensor.error(f"{field} must be one number, or one for each of {listed}.")
    return found


def summarized_links(sensor: Sensor, things: Mapping[str, Thing]) -> list[str]:
    """The links of a "contact_summary", as the scene knows them. A whole robot stands for all of its links."""
    names = [sensor.on] if sensor.own is None else [side.name for side in sensor.own]
    links = links_among(things, names)
    if len(set(links)) < len(links) or not set(links) <= set(link_names(frame_of(things, sensor.on)[0])):
        raise sensor.error("its links must be of one robot, and each be named once.")
    return links


def _placed(sensor: Sensor, things: Mapping[str, Thing]) -> Mounted:
    kind = sensor.kind.on
    thing, name = frame_of(things, sensor.on) if kind == "frame" else site_of(things, sensor.on, kind)
    if isinstance(thing, Body):
        if kind != "frame":
            raise sensor.error(f'"{thing.name}" is a body, and has no {kind} to measure.')
        return Mounted(sensor, thing.name, thing.name, thing.name, sensor.labels)
    model = thing.model
    root = model.links[0].name
    if sensor.type == "joint_velocity" and (ball := model.coordinates.joints.get(name)) and ball.type == "ball":
        return Mounted(sensor, thing.name, root, root, ball.kind.velocities, name)
    if sensor.type in OF_COORDINATES:
        joints = [name] if name else [key for key, joint in model.coordinates.joints.items() if joint.nq == 1]
        model.coordinates.check_scalars(sensor, joints)
        if not joints:
            raise sensor.error(f'"{thing.name}" has no joint of one coordinate to measure.')
        return Mounted(sensor, thing.name, root, root, tuple(joints))
    if not name:
        article = "an" if kind == "actuator" else "a"
        example = next(iter(model.part_names(kind)), "wrist")
        raise sensor.error(f'put it on {article} {kind}, such as "{thing.name}::{example}".')
    if kind in ("actuator", "tendon"):
        return Mounted(sensor, thing.name, root, root, sensor.labels, name)
    frame = next(joint.child for joint in model.joints if joint.name == name) if kind == "joint" else name
    link = next((named.link for named in model.frames if named.name == frame), frame)
    return Mounted(sensor, thing.name, frame, link, sensor.labels)
