"""URDF's <gazebo>: surfaces, springs, soft stops, weightless links, sensors, and the joints that close loops.

The tree stays as it is. SDF's reader is imported only for a URDF that has SDF's elements in it.
"""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from torsor.findings import Finding, Severity
from torsor.formats.extensions import ACTIVE, ONE_COLLISION, SELF_COLLISION
from torsor.formats.frictions import read_friction
from torsor.formats.ode_springs import USUAL_ERP, USUAL_STEP, spring_of
from torsor.formats.plugins import plugin_finding
from torsor.formats.xml.parser import Element, forgiving, times
from torsor.model import Geometry, Joint, Link, Loop, Model
from torsor.model.description import WORLD
from torsor.model.surfaces import PLAIN

if TYPE_CHECKING:
    from torsor.formats.urdf.gazebo_frames import GazeboFrames

# Settings that change the physics, each with the values at which it does not.
_FALSE: tuple[str, ...] = ("", "false", "0", "0.0")
_PHYSICAL = dict.fromkeys(("turnGravityOff", "static", "kinematic", "springStiffness", "dampingFactor", "link"), _FALSE)
_PHYSICAL["gravity"] = ("", "true", "1")


def with_extensions(model: Model, robot: Element) -> Model:
    if not (extensions := robot.find_all("gazebo")):
        return model
    links = {link.name: link for link in model.links}
    joints = {joint.name: joint for joint in model.joints}
    findings = list(model.findings)
    ignored: dict[tuple[Severity, str], list[Element]] = defaultdict(list)
    surfaces: dict[str, list[Element]] = defaultdict(list)
    closing, sensors = list[Element](), list[tuple[str, Element]]()
    weighted: list[Element] = []
    changes: dict[str, Any] = {}
    for extension in extensions:
        reference = extension.get("reference") or ""
        used = _surface_elements(extension)
        if used and reference in links:
            surfaces[reference] += used
        elif used:
            ignored["warning", f'the friction of "{reference}", which is no link,'] += used[:1]
        if reference in joints:
            joints[reference], settings = _with_settings(joints[reference], extension, findings)
            used += settings
        for child in extension.children:
            if child.tag == "plugin":
                findings.append(plugin_finding(child))
            elif child.tag == "joint" and child.find("child"):
                closing.append(child)
            elif child.tag == "sensor":
                sensors.append((reference, child))
            elif child.tag == SELF_COLLISION:
                from torsor.formats.sdf.self_collision import read_exclusions

                changes["excluded"], changes["exclude_overlaps"] = read_exclusions(child, "", links, findings)
            elif child.tag in ("turnGravityOff", "gravity") and reference in links and _is_physical(child):
                if child.get(ACTIVE) == "true":
                    links[reference] = dataclasses.replace(links[reference], gravity_scale=0.0)
                else:
                    weighted.append(child)
            elif child not in used:
                severity: Severity = "warning" if _is_physical(child) else "info"
                ignored[severity, f"<{child.tag}> in <gazebo>"].append(child)
    frames = functools.cache(functools.partial(_frames_of, model))
    links |= {name: _with_surface(links[name], elements, frames, findings) for name, elements in surfaces.items()}
    for (severity, what), elements in ignored.items():
        code = "unsupported" if severity == "warning" else "ignored"
        findings.append(elements[0].finding(severity, code, f"{what} is ignored{times(len(elements))}."))
    if weighted:
        message = (
            f"gravity is turned off for Gazebo{times(len(weighted))}, but the link keeps its weight, as on the real "
            f'robot. To make it weightless, give <{weighted[0].tag}> the attribute {ACTIVE}="true".'
        )
        findings.append(weighted[0].finding("warning", "unsupported", message))
    if closing:
        changes["loops"] = tuple(_read_loops(closing, frames(), findings))
    if sensors:
        from torsor.formats.urdf.gazebo_sensors import read_sensors

        changes["sensors"], changes["cameras"] = read_sensors(model, robot, sensors, frames(), findings)
    return dataclasses.replace(
        model, links=tuple(links.values()), joints=tuple(joints.values()), findings=tuple(findings), **changes
    )


def _is_physical(setting: Element) -> bool:
    """Whether a setting has a value at which it changes Gazebo's physics."""
    value = (setting.text or setting.get("value") or setting.get("name") or "").lower()
    return value not in _PHYSICAL.get(setting.tag, (value,))


def _frames_of(model: Model) -> "GazeboFrames":
    from torsor.formats.urdf.gazebo_frames import GazeboFrames

    return GazeboFrames(model)


def _with_settings(joint: Joint, extension: Element, findings: list[Finding]) -> tuple[Joint, list[Element]]:
    """The joint with its soft stops and its spring, and the elements that gave those."""
    used = []
    if joint.kind.bounded and extension.find("stopCfm"):
        with forgiving(findings, "The joint's stops are rigid."):
            joint = _with_soft_stops(joint, extension)
        used += extension.find_all("stopCfm") + extension.find_all("stopErp")
    if joint.nq == 1 and (spring := extension.find_all("springStiffness") + extension.find_all("springReference")):
        with forgiving(findings, "The joint has no spring."):
            joint = _with_spring(joint, extension)
        used += spring
    return joint, used


def _with_text(element: Element) -> Element:
    """A setting's value may be its text, or its attribute `value`."""
    return dataclasses.replace(element, text=element.text or element.get("value") or "")


def _with_soft_stops(joint: Joint, extension: Element) -> Joint:
    cfm, erp = (
        usual if (element := extension.find(tag)) is None else _with_text(element).values(1)[0]
        for tag, usual in (("stopCfm", 0.0), ("stopErp", USUAL_ERP))
    )
    stiffness, damping = spring_of(cfm, erp)
    return dataclasses.replace(joint, stop_stiffness=stiffness, stop_damping=damping)


def _with_spring(joint: Joint, extension: Element) -> Joint:
    given = {"stiffness": extension.find("springStiffness"), "spring_reference": extension.find("springReference")}
    settings: dict[str, Any] = {key: _with_text(element).values(1)[0] for key, element in given.items() if element}
    return dataclasses.replace(joint, **settings)


def _surface_elements(extension: Element) -> list[Element]:
    """<mu1>, <mu2> and <fdir1>, and each <collision> that has a <surface> as SDF does."""
    plain = [element for element in map(extension.find, ("mu1", "mu2")) if element]
    plain += extension.find_all("fdir1")[: bool(plain)]
    collisions = extension.find_all("collision")[:1] + extension.find_all(ONE_COLLISION)
    return plain + [collision for collision in collisions if collision.find("surface")]


def _with_surface(
    link: Link, elements: list[Element], frames: Callable[[], "GazeboFrames"], findings: list[Finding]
) -> Link:
    """Of several that say the same thing, the last holds. The friction of <mu1> comes before that of a <surface>."""
    plain = {e.tag: _with_text(e) for e in elements if e.tag not in ("collision", ONE_COLLISION)}
    friction = read_friction(plain.get("mu1"), plain.get("mu2"), plain.get("fdir1"), findings) if plain else {}
    for_all = next((element for element in reversed(elements) if element.tag == "collision"), None)
    own = {element.number("index", 0): element for element in elements if element.tag == ONE_COLLISION}
    remarks: list[Finding] = []

    def surfaced(geometry: Geometry, collision: Element | None, friction: dict[str, Any]) -> Geometry:
        surface = PLAIN
        if collision is not None:
            from torsor.formats.sdf.surfaces import UNMASKED, in_link, read_surface

            unmasked = (PLAIN.group, PLAIN.mask) if plain else UNMASKED
            surface = read_surface(collision.find("surface"), remarks, unmasked)
            with forgiving(remarks, "Its direction of friction is in its shape's axes."):
                if not friction:
                    shape = dataclasses.replace(geometry, surface=surface)
                    return in_link(shape, collision, lambda name, user: frames().axes(link.name, name, user))
        if friction:
            surface = dataclasses.replace(surface, friction_direction=None, cross_friction=None).changed(friction)
        return dataclasses.replace(geometry, surface=surface.turned(geometry.pose[:3, :3]))

    shapes = tuple(
        surfaced(geometry, own[k], {}) if k in own else surfaced(geometry, for_all, friction)
        for k, geometry in enumerate(link.collisions)
    )
    findings += dict.fromkeys(remarks)
    return dataclasses.replace(link, collisions=shapes)


def _read_loops(elements: list[Element], frames: "GazeboFrames", findings: list[Finding]) -> Iterator[Loop]:
    """Each is an SDF joint, which holds its links as they are with every other joint at zero."""
    from torsor.formats.sdf.joints import Drawn, read_give, read_joint
    from torsor.formats.sdf.values import flag, text
    from torsor.formats.spanning_tree import LOOP_TYPES, loop_of, settings_of

    poses = frames.poses
    for element in elements:
        parent, child = (text(element, role) or _link_attribute(element, role) for role in ("parent", "child"))
        if element.get("type") not in LOOP_TYPES or parent not in poses or child not in poses or child == WORLD:
            message = (
                "a <gazebo> joint is read only if it is a hinge, a ball or fixed, and joins two of the URDF's links."
            )
            findings.append(element.finding("warning", "unsupported", message))
            continue
        pose = poses[child] @ frames.placed(element, child)
        version = (1, 6) if flag(element, "axis/use_parent_model_frame") else (1, 7)
        joint = read_joint(element, element.require("name"), Drawn(parent, child, pose, frames.pose, version), findings)
        if lost := settings_of(joint):
            message = f"it closes a loop and has no coordinate, so these are ignored: {', '.join(lost)}."
            findings.append(element.finding("warning", "unsupported", message))
        if element.find("origin"):
            findings.append(
                element.finding("warning", "ignored", "its <origin> is ignored: SDF's joints have a <pose>.")
            )
        yield loop_of(joint, poses, read_give(element, USUAL_STEP).across)


def _link_attribute(joint: Element, role: str) -> str:
    element = joint.find(role)
    return (element and element.get("link")) or ""
