"""Puts the parts of an MJCF file together as one model."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from torsor.findings import Finding
from torsor.formats.mjcf.actuators import ActuatorReader
from torsor.formats.mjcf.assets import Assets
from torsor.formats.mjcf.bodies import Body, read_bodies
from torsor.formats.mjcf.bounces import with_bounces
from torsor.formats.mjcf.cameras import read_cameras
from torsor.formats.mjcf.damping import with_give, with_ratios
from torsor.formats.mjcf.documents import Documents
from torsor.formats.mjcf.efforts import with_efforts
from torsor.formats.mjcf.equalities import Known, is_mimic, read_equalities
from torsor.formats.mjcf.filters import Pairs, groups_and_masks, read_exclusions, read_pairs
from torsor.formats.mjcf.geoms import Geom, read_geom
from torsor.formats.mjcf.joint_friction import with_friction_laws
from torsor.formats.mjcf.joints import JointReader, gravcomp_findings
from torsor.formats.mjcf.keyframes import read_keys
from torsor.formats.mjcf.links import collision_shapes, read_links, read_sites
from torsor.formats.mjcf.options import Options, read_options
from torsor.formats.mjcf.sensors import Parts, read_sensors
from torsor.formats.mjcf.tendons import Tendons
from torsor.formats.resources import Resources
from torsor.formats.xml.parser import Element
from torsor.model import Coupling, Geometry, Joint, Link, Loop, Mimic, Model, Tendon
from torsor.names import Names


class Whole(NamedTuple):
    """The model, and what a scene needs besides."""

    model: Model
    options: Options
    bodies: list[Body]
    collisions: dict[Geom, Geometry]


def assemble(root: Element, findings: list[Finding], resources: Resources, *, mimic: bool) -> Whole:
    """Makes one model of the file. It adds to `findings`, and leaves them out of the model."""
    documents = Documents(findings)
    _, world, sections = documents.read(root)
    compilers = documents.compilers
    options = read_options(root)
    bodies = read_bodies(world, compilers)
    assets = Assets(sections["asset"], compilers, resources, findings)

    geoms = [
        read_geom(element, X, body, compilers[element.file], assets, findings)
        for body in bodies
        for element, X in body.parts["geom"]
    ]
    pairs, collisions = _contacts(geoms, sections["contact"], options, findings)
    collisions = with_bounces(collisions, geoms, root)

    reader = JointReader(bodies, compilers, options.disabled, findings)
    joints = {joint.name: joint for body in bodies if body.parent for joint in reader.chain(body, body.parent.name)}
    joints = with_friction_laws(joints, root)
    with_axes = options.fluid is not None or any(
        "body" in (e.get("objtype"), e.get("reftype")) for e in sections["sensor"]
    )
    links = list(read_links(bodies, geoms, collisions, compilers, findings, with_axes=with_axes))
    by_name = {b.name: b for b in bodies}
    links += (Link(j.child, file=j.file, line=j.line) for j in joints.values() if j.child not in by_name)
    sites = read_sites(bodies, links, compilers, findings)
    tendons = Tendons(sections["tendon"], links, joints, sites, options.disabled, findings)

    sensed = {element.get("tendon") for element in sections["sensor"] if element.tag == "tendonactuatorfrc"}
    motors = ActuatorReader(by_name, joints, reader.ranges, sites, tendons, sensed, options.dt, findings)
    is_clamped = "clampctrl" not in options.disabled
    actuators = tuple(a for element in sections["actuator"] for a in motors.read(element, is_clamped=is_clamped))
    driven = frozenset(j for a in actuators if a.takes_control for j, gear in a.gears.items() if np.any(gear))
    elements = [] if "equality" in options.disabled else sections["equality"]
    equalities = dict(read_equalities(elements, Known(by_name, sites, joints, tendons), findings))
    mimics = [k for k, element in equalities.items() if isinstance(k, Coupling) and is_mimic(k, element)]
    named_links = {link.name: link for link in links}
    parts = Parts(by_name, named_links, joints, sites, geoms, collisions, sections["actuator"], tendons, compilers)
    sensors = tuple(read_sensors(sections["sensor"], parts, options.dt, findings))
    findings += gravcomp_findings(bodies, sections["sensor"])
    used = {a.tendon for a in actuators} | {sensor.on for sensor in sensors if sensor.kind.on == "tendon"}
    needed = tendons.needed(used)
    model = Model(
        root.get("model") or Path(root.file).stem,
        tuple(links),
        tuple(joints.values()),
        frames=(*sites.values(), *motors.frames),
        loops=tuple(k for k in equalities if not isinstance(k, Tendon) and k not in mimics),
        tendons=(*needed, *_held(equalities, needed)),
        actuators=actuators,
        sensors=sensors,
        cameras=tuple(read_cameras(by_name, compilers, findings)),
        excluded=read_exclusions(sections["contact"], bodies, collisions, pairs, findings),
        exclude_overlaps=False,
        gravity=options.gravity,
        dt=options.dt,
        fluid=options.fluid,
        actuated=None if all(a.takes_control for a in actuators) else driven or _all_but_free(joints),
    )
    model = with_efforts(with_ratios(model, (element for body in bodies for element, _ in body.parts["joint"])))
    model = with_give(model, {k.name: e for k, e in equalities.items() if isinstance(k, Loop) and on_mocap(k, by_name)})
    if (mimics and mimic) or sections["keyframe"]:
        model = _with_mimics_and_keys(model, mimics if mimic else [], sections)
    return Whole(model, options, bodies, collisions)


def _contacts(
    geoms: list[Geom], elements: list[Element], options: Options, findings: list[Finding]
) -> tuple[Pairs, dict[Geom, Geometry]]:
    """The file's own pairs of geoms, and the shape of each geom that collides."""
    if "contact" in options.disabled:
        return {}, {}
    pairs = read_pairs(elements, geoms)
    return pairs, collision_shapes(groups_and_masks(geoms, pairs, findings), pairs, options.mixing)


def on_mocap(loop: Loop, bodies: Mapping[str, Body]) -> bool:
    """Whether either end is on a mocap body, or on what is welded to one."""
    return any(bodies[name].weld.is_mocap for name in (loop.first, loop.second) if name)


def _held(equalities: Iterable[Loop | Coupling | Tendon], needed: tuple[Tendon, ...]) -> Iterator[Tendon]:
    """The equalities that are tendons. Each keeps its name, unless one of the model's other tendons has that."""
    names = Names(tendon.name for tendon in needed)
    return (dataclasses.replace(k, name=names.new(k.name)) for k in equalities if isinstance(k, Tendon))


def _all_but_free(joints: dict[str, Joint]) -> frozenset[str]:
    """All the joints but free ones, which is what a model with no actuators drives."""
    return frozenset(name for name, joint in joints.items() if joint.type != "floating")


def _with_mimics_and_keys(model: Model, mimics: list[Coupling], sections: Mapping[str, list[Element]]) -> Model:
    """The model with these couplings as mimic joints, and with the file's keyframes, which leave those joints out."""
    joints = {joint.name: joint for joint in model.joints}
    for coupling in mimics:
        mimic = Mimic(coupling.second or "", coupling.multiplier, coupling.offset)
        joints[coupling.first] = dataclasses.replace(joints[coupling.first], mimic=mimic, neutral=None)
    keys = list(read_keys(sections["keyframe"], joints, sections["actuator"]))
    return dataclasses.replace(
        model,
        joints=tuple(joints.values()),
        configurations=tuple((name, positions) for name, positions, _ in keys),
        controls=tuple((name, controls) for name, _, controls in keys if controls),
    )
