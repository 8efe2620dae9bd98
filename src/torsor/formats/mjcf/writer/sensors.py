"""Writes sensors as MJCF. Each keeps its name, but for those that MJCF has only in halves."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from torsor.formats.losses import Losses
from torsor.formats.mjcf.sensors import DATA, REDUCE, TYPES
from torsor.formats.mjcf.writer.actuators import delayed
from torsor.formats.mjcf.writer.sites import Sites
from torsor.formats.xml.writer import Node
from torsor.geometry import Box, Capsule, Cylinder, Ellipsoid, Sphere
from torsor.model import Model, Sensor
from torsor.model.sensors import OF_COORDINATES, Touched
from torsor.names import Names

_TAGS: dict[str, tuple[str, ...]] = {kind: (tag,) for tag, kind in TYPES.items()}
_TAGS |= {"imu": ("gyro", "accelerometer"), "force_torque": ("torque", "force"), "range": ("rangefinder",)}
_TAGS |= {"contact": ("contact",)}
_EVERYWHERE = 1e3  # In metres: the radius of the zone of a touch sensor that has none.


def sensor_section(model: Model, sites: Sites, tendons: Collection[str], losses: Losses) -> Node:
    section = Node("sensor")
    names = Names(sensor.name for sensor in model.sensors)
    balls = {joint.name for joint in model.joints if joint.type == "ball"}
    for sensor in model.sensors:
        name = [sensor.name]
        if (target := _target(model, sensor, sites, tendons)) is None:
            losses.note("sensor for such a joint, tendon, zone, pattern of rays or choice of contacts", name)
            continue
        timing = delayed(sensor.latency, model.dt)
        timing |= {"interval": sensor.period, "nsample": timing.get("nsample", 1)} if sensor.period else {}
        is_clipped = sensor.cutoff < math.inf and sensor.type not in ("orientation", "x_axis", "y_axis", "z_axis")
        tags = ("ballangvel",) if target.get("joint") in balls else _TAGS[sensor.type]
        for tag in tags:
            own = names.new(f"{sensor.name}_{tag}") if tags[1:] else sensor.name
            section.add(tag, name=own, **target, cutoff=sensor.cutoff if is_clipped else None, **timing)
        flaws = (sensor.noise, sensor.bias, sensor.resolution, sensor.max_distance < math.inf, sensor.min_distance)
        losses.note("such errors or reach of a sensor", name * any(map(np.any, flaws)))
        losses.note("sensor of both halves", name * len(tags[1:]), "two, each with its kind after the name")
        losses.note("sensor of the wrench on the parent", name * sensor.is_reaction, "it has the other sign")
        is_turned = sensor.kind.is_wrench and sensor.reference is not None
        losses.note("wrench in another link's axes", name * is_turned, "it is in its joint's child's")
        losses.note("ray that meets only what collides", name * (sensor.type == "range"), "a rangefinder")
        losses.note("contact force in a link's axes", name * (sensor.type == "contact"), "it is in the world's")
    return section


def _target(model: Model, sensor: Sensor, sites: Sites, tendons: Collection[str]) -> dict[str, Any] | None:
    """The attributes that say what it measures, if there are any such."""
    kind, on = sensor.type, sensor.on
    if kind not in _TAGS:
        return None
    if sensor.is_on_joint:
        joint = next(joint for joint in model.joints if joint.name == on)
        if kind in OF_COORDINATES:
            return {"joint": on} if joint.nq == 1 or (joint.type, kind) == ("ball", "joint_velocity") else None
        on = joint.child
    elif sensor.kind.on != "frame":
        return {sensor.kind.on: on} if sensor.kind.on == "actuator" or on in tendons else None
    if kind.startswith("subtree"):
        return {"body": sites.link_of(on)}
    if kind == "contact":
        side = _side(model, sites, sensor.own or (Touched(sites.link_of(on)),), "2")
        return side and side | {"data": "force", "reduce": "netforce"}
    if kind in ("touch", "contacts"):
        return _of_contacts(model, sensor, sites)
    site = sites.at(on, sensor.pose, sensor.name)
    if not _TAGS[kind][0].startswith("frame"):
        return {"site": site}
    target = {"objtype": "site", "objname": site}
    if sensor.reference is not None:
        target |= {
            "reftype": "site",
            "refname": sites.at(sensor.reference, sensor.reference_pose, f"{sensor.name}_reference"),
        }
    return target


def _of_contacts(model: Model, sensor: Sensor, sites: Sites) -> dict[str, Any] | None:
    zone = _zone(sensor.zone or Sphere(_EVERYWHERE))
    if sensor.type == "touch":
        is_plain = zone is not None and sensor.own is None and not sensor.other
        return {"site": sites.at(sensor.on, sensor.pose, sensor.name, **zone)} if zone and is_plain else None
    own = (Touched(sites.link_of(sensor.on)),) if sensor.own is None else sensor.own
    first, second = _side(model, sites, own, "1"), _side(model, sites, sensor.other, "2")
    if first is None or second is None or zone is None or (first and sensor.zone):
        return None
    site = None if sensor.zone is None else sites.at(sensor.on, sensor.pose, sensor.name, **zone)
    data = " ".join(word for word, name in DATA.items() if name in sensor.data)
    reduce = next(word for word, name in REDUCE.items() if name == sensor.reduce)
    return first | second | {"site": site, "data": data, "num": sensor.count, "reduce": reduce}


def _side(model: Model, sites: Sites, side: tuple[Touched, ...], number: str) -> dict[str, Any] | None:
    """A side that is anything, one shape, one link or all that one link carries."""
    if not side:
        return {}
    (top, shape), *others = side
    if not others:
        geom = None if shape is None else sites.geom(top, shape)
        return {f"body{number}": top} if shape is None else (geom and {f"geom{number}": geom}) or None
    carried = {top}
    for joint in model.joints:
        carried |= {joint.child} if joint.parent in carried else set()
    solid = {link.name for link in model.links if link.collisions}  # No other can touch anything.
    is_subtree = carried & solid == {name for name, _ in side} & solid and all(shape is None for _, shape in side)
    return {f"subtree{number}": top} if is_subtree and top in sites.bodies else None


def _zone(shape: Any) -> dict[str, Any] | None:
    match shape:
        case Sphere():
            return {"type": "sphere", "size": shape.radius}
        case Capsule() | Cylinder():
            return {"type": type(shape).__name__.lower(), "size": (shape.radius, shape.length / 2)}
        case Box():
            return {"type": "box", "size": np.divide(shape.size, 2)}
        case Ellipsoid():
            return {"type": "ellipsoid", "size": shape.radii}
    return None
