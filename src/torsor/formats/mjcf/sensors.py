"""MJCF's sensors. Each keeps its name, and reads the numbers that it does in MuJoCo."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import quoted
from torsor.findings import Finding
from torsor.formats.mjcf.actuators import control_names
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.compiler import Compiler, rigid
from torsor.formats.mjcf.geoms import Geom, placement, primitive
from torsor.formats.mjcf.history import read_delay, read_period
from torsor.formats.mjcf.masses import geom_frame
from torsor.formats.mjcf.tendons import Tendons, scalar_joint
from torsor.formats.mjcf.values import blamed, by_name, keyword, named, whole
from torsor.formats.xml.parser import Element
from torsor.geometry.shapes import Primitive
from torsor.model import Frame, Geometry, Joint, Link, Sensor
from torsor.model.description import WORLD
from torsor.model.sensors import CONTACT_DATA, REDUCTIONS, SENSOR_TYPES, Touched
from torsor.names import Names

TYPES = {  # By tag.
    **{tag: tag for tag in ("gyro", "accelerometer", "velocimeter", "force", "torque", "touch", "rangefinder")},
    "jointpos": "encoder",
    "jointvel": "joint_velocity",
    "jointactuatorfrc": "joint_effort",
    "framepos": "position",
    "framequat": "orientation",
    **{f"frame{axis}axis": f"{axis}_axis" for axis in "xyz"},
    "framelinvel": "linear_velocity",
    "frameangvel": "angular_velocity",
    "framelinacc": "linear_acceleration",
    "frameangacc": "angular_acceleration",
    "subtreecom": "subtree_center",
    "subtreelinvel": "subtree_velocity",
    "subtreeangmom": "subtree_angular_momentum",
    "actuatorpos": "actuator_length",
    "actuatorvel": "actuator_velocity",
    "actuatorfrc": "actuator_force",
    "tendonpos": "tendon_length",
    "tendonvel": "tendon_velocity",
    "tendonactuatorfrc": "tendon_actuator_force",
    "tendonlimitfrc": "tendon_limit_force",
    "contact": "contacts",
}
_OF_BALLS = {"ballquat": "orientation", "ballangvel": "joint_velocity"}
DATA = dict(zip(("found", "force", "torque", "dist", "pos", "normal", "tangent"), CONTACT_DATA, strict=True))
REDUCE = dict(zip(("none", "mindist", "maxforce", "netforce"), REDUCTIONS, strict=True))
_UNCLIPPED = ("orientation", "x_axis", "y_axis", "z_axis", "contacts")
_ZONES = ("sphere", "capsule", "cylinder", "ellipsoid", "box")
_SITE_SIZE = (0.005, 0.005, 0.005)
NO_SHAPE = -1  # The number among its link's of a geom that can touch nothing.

Fields = dict[str, Any]  # Of a `Sensor`.


class Parts(NamedTuple):
    """All that a sensor can name."""

    bodies: Mapping[str, Body]
    links: Mapping[str, Link]
    joints: Mapping[str, Joint]
    sites: Mapping[str, Frame]
    geoms: list[Geom]
    collisions: Mapping[Geom, Geometry]
    actuators: list[Element]
    tendons: Tendons
    compilers: Mapping[str, Compiler]


def read_sensors(elements: list[Element], parts: Parts, dt: float, findings: list[Finding]) -> Iterator[Sensor]:
    if not elements:
        return
    names = Names(by_name(elements, "sensor"))
    reader = _Reader(parts)
    unread = []
    for element in elements:
        kind = (TYPES | _OF_BALLS).get(element.tag)
        if kind is None or (fields := reader.place(element, kind)) is None:
            unread.append(element)
            continue
        target = next(filter(None, map(element.get, ("site", "joint", "objname"))), fields["on"])
        cutoff = 0.0 if kind in _UNCLIPPED else element.number("cutoff", 0.0)
        yield Sensor(
            element.get("name") or names.new(f"{target}_{kind}"),
            kind,
            **fields,
            latency=read_delay(element, dt, findings),
            period=read_period(element, dt, findings),
            cutoff=cutoff or math.inf,
            file=element.file,
            line=element.line,
        )
    if unread:
        listed = quoted(dict.fromkeys(element.get("name") or element.tag for element in unread))
        findings.append(
            unread[0].finding("warning", "ignored", f"these sensors are not supported, and are left out: {listed}.")
        )


class _Reader:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._above = {joint.child: joint.name for joint in parts.joints.values()}
        self._geoms = {name: geom for geom in parts.geoms if (name := geom.element.get("name"))}
        self._actuators = by_name(parts.actuators, "actuator")
        self._written = {
            tag: {
                name: (body, element, X)
                for body in parts.bodies.values()
                for element, X in body.parts[tag]
                if (name := element.get("name"))
            }
            for tag in ("site", "camera")
        }
        self._children = defaultdict(list)
        for body in parts.bodies.values():
            self._children[body.parent].append(body)

    def place(self, element: Element, kind: str) -> Fields | None:
        """Where a sensor is and what else it refers to, unless Torsor has no such sensor."""
        parts, tag = self._parts, element.tag
        if tag in _OF_BALLS:
            joint = named(element, "joint", "joint", parts.joints)
            if joint.type != "ball":
                raise element.error(f'<{tag}> needs a ball joint, but "{joint.name}" is {joint.type}.')
            if tag == "ballangvel":
                return {"on": joint.name}
            return {"on": joint.child, "reference": joint.parent, "reference_pose": joint.pose}
        if tag.startswith("joint"):
            return {"on": scalar_joint(element, "joint", parts.joints)}
        if tag.startswith("subtree"):
            return {"on": named(element, "body", "body", parts.bodies).name}
        if tag.startswith("actuator"):
            controls = control_names(named(element, "actuator", "actuator", self._actuators))
            return {"on": controls[0]} if len(controls) == 1 else None
        if tag.startswith("tendon"):
            tendon = parts.tendons.target(element, "tendon")[1]
            return None if tendon is None else {"on": tendon.name}
        if tag.startswith("frame"):
            fields: Fields = dict(zip(("on", "pose"), self._frame(element, "obj"), strict=True))
            if element.get("refname") and SENSOR_TYPES[kind].is_relative:
                fields["reference"], fields["reference_pose"] = self._frame(element, "ref")
            return fields
        return self._of_contacts(element) if tag == "contact" else self._on_site(element, kind)

    def _on_site(self, element: Element, kind: str) -> Fields | None:
        if kind == "rangefinder" and (element.get("camera") or (element.get("data") or "dist") != "dist"):
            return None
        site = named(element, "site", "site", self._parts.sites)
        on = self._above.get(site.link) if kind in ("force", "torque") else site.link
        if kind not in ("touch", "contacts"):
            return None if on is None else {"on": on, "pose": site.pose}
        zone = self._zone(named(element, "site", "site", self._written["site"])[1])
        return None if zone is None else {"on": on, "pose": site.pose, "zone": zone}

    def _zone(self, site: Element) -> Primitive | None:
        if (kind := site.get("type") or "sphere") not in _ZONES:
            return None
        with blamed(site):
            return primitive(kind, placement(site, kind, self._parts.compilers[site.file], _SITE_SIZE)[1])

    def _frame(self, element: Element, role: str) -> tuple[str, Array]:
        """A link, and a pose in it. A "body" is its inertial frame, and an "xbody" its own."""
        parts, attribute = self._parts, f"{role}name"
        element.require(f"{role}type")
        kind = keyword(element, f"{role}type", ("site", "body", "xbody", "geom", "camera"))
        if kind == "site":
            site = named(element, attribute, kind, parts.sites)
            return site.link, site.pose
        if kind == "geom":
            geom = named(element, attribute, kind, self._geoms)
            return geom.body.name, geom_frame(geom)
        if kind == "camera":
            body, camera, X_BF = named(element, attribute, kind, self._written["camera"])
            return body.name, X_BF @ parts.compilers[camera.file].pose(camera)
        link = parts.links[named(element, attribute, "body", parts.bodies).name]
        return link.name, rigid(link.center_of_mass, link.principal_axes) if kind == "body" else np.eye(4)

    def _of_contacts(self, element: Element) -> Fields | None:
        own, other = self._side(element, "1"), self._side(element, "2")
        fields = (
            self._on_site(element, "contacts")
            if element.get("site")
            else {"on": (*own, *other, Touched(WORLD))[0].name}
        )
        words = (element.get("data") or "found").split()
        if list(words) != [word for word in DATA if word in words]:
            raise element.error(f'<contact> takes some of these as its "data", in this order: {" ".join(DATA)}.')
        chosen = {"data": tuple(map(DATA.get, words)), "reduce": REDUCE[keyword(element, "reduce", REDUCE)]}
        return fields and fields | chosen | {"own": own, "other": other, "count": whole(element, "num", 1)}

    def _side(self, element: Element, side: str) -> tuple[Touched, ...]:
        parts = self._parts
        if element.get(f"geom{side}"):
            geom = named(element, f"geom{side}", "geom", self._geoms)
            shapes, shape = parts.links[geom.body.name].collisions, parts.collisions.get(geom)
            return (Touched(geom.body.name, NO_SHAPE if shape is None else shapes.index(shape)),)
        if element.get(f"body{side}"):
            return (Touched(named(element, f"body{side}", "body", parts.bodies).name),)
        subtree = [named(element, f"subtree{side}", "body", parts.bodies)] if element.get(f"subtree{side}") else []
        for body in subtree:
            subtree += self._children[body]
        return tuple(Touched(body.name) for body in subtree)
