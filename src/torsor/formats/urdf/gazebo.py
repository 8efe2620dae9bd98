"""URDF's <gazebo>: friction, springs, soft stops, and the joints that close loops. The tree stays as it is."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from torsor.arguments import Array
from torsor.findings import Finding, Severity
from torsor.formats.frictions import read_friction
from torsor.formats.ode_springs import USUAL_ERP, USUAL_STEP, spring_of
from torsor.formats.plugins import plugin_finding
from torsor.formats.xml.parser import Element, forgiving, times
from torsor.model import Joint, Link, Loop, Model
from torsor.model.description import WORLD
from torsor.model.loops import poses_of_links
from torsor.model.surfaces import Surface

# Settings that change the physics, each with the values at which it does not.
_FALSE: tuple[str, ...] = ("", "false", "0", "0.0")
_PHYSICAL = dict.fromkeys(("turnGravityOff", "static", "kinematic", "springStiffness", "dampingFactor", "link"), _FALSE)
_PHYSICAL["gravity"] = ("", "true", "1")


def with_extensions(model: Model, extensions: list[Element]) -> Model:
    if not extensions:
        return model
    links = {link.name: link for link in model.links}
    joints = {joint.name: joint for joint in model.joints}
    findings = list(model.findings)
    ignored: dict[tuple[Severity, str], list[Element]] = defaultdict(list)
    closing = []
    for extension in extensions:
        link = links.get(extension.get("reference") or "")
        used = _surface_elements(extension)
        if used and link is not None:
            links[link.name] = _with_surface(link, used, findings)
        elif used:
            ignored["warning", f'the friction of "{extension.get("reference") or ""}", which is no link,'] += used[:1]
        joint = joints.get(extension.get("reference") or "")
        if joint is not None and joint.kind.bounded and extension.find("stopCfm"):
            with forgiving(findings, "The joint's stops are rigid."):
                joints[joint.name] = _with_soft_stops(joint, extension)
            used += extension.find_all("stopCfm") + extension.find_all("stopErp")
        if (
            joint is not None
            and joint.nq == 1
            and (extension.find("springStiffness") or extension.find("springReference"))
        ):
            with forgiving(findings, "The joint has no spring."):
                joints[joint.name] = _with_spring(joints[joint.name], extension)
            used += extension.find_all("springStiffness") + extension.find_all("springReference")
        for child in extension.children:
            if child.tag == "plugin":
                findings.append(plugin_finding(child))
            elif child.tag == "joint" and child.find("child"):
                closing.append(child)
            elif child not in used:
                value = (child.text or child.get("value") or child.get("name") or "").lower()
                severity: Severity = "warning" if value not in _PHYSICAL.get(child.tag, (value,)) else "info"
                ignored[severity, f"<{child.tag}> in <gazebo>"].append(child)
    for (severity, what), elements in ignored.items():
        code = "unsupported" if severity == "warning" else "ignored"
        findings.append(elements[0].finding(severity, code, f"{what} is ignored{times(len(elements))}."))
    loops = tuple(_read_loops(model, closing, findings)) if closing else ()
    return dataclasses.replace(
        model, links=tuple(links.values()), joints=tuple(joints.values()), loops=loops, findings=tuple(findings)
    )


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
    """<mu1>, <mu2> and <fdir1>, or else a <collision> with a <surface> as SDF has it."""
    collision = extension.find("collision")
    plain = [element for element in map(extension.find, ("mu1", "mu2")) if element]
    plain += extension.find_all("fdir1")[: bool(plain)]
    return plain or ([collision] if collision and collision.find("surface") else [])


def _with_surface(link: Link, elements: list[Element], findings: list[Finding]) -> Link:
    if (surface := elements[0].find("surface")) is not None:
        from torsor.formats.sdf.surfaces import read_surface  # Only a URDF that has SDF in it pays for this.

        new = read_surface(surface, findings)
    else:
        given = {e.tag: _with_text(e) for e in elements}
        new = Surface(**read_friction(given.get("mu1"), given.get("mu2"), given.get("fdir1"), findings))
    shapes = tuple(dataclasses.replace(g, surface=new.turned(g.pose[:3, :3])) for g in link.collisions)
    return dataclasses.replace(link, collisions=shapes)


def _read_loops(model: Model, elements: list[Element], findings: list[Finding]) -> Iterator[Loop]:
    """Each is an SDF joint, which holds its links as they are with every other joint at zero."""
    from torsor.formats.sdf.frames import OWN_FRAME
    from torsor.formats.sdf.joints import Drawn, read_give, read_joint
    from torsor.formats.sdf.values import flag, read_pose, text
    from torsor.formats.spanning_tree import (
        LOOP_TYPES,
        loop_of,
        settings_of,  # Only a URDF with loops pays for these.
    )

    at_zero = poses_of_links(model.links[0].name, model.joints, model.coordinates, model.coordinates.neutral())
    poses = {WORLD: at_zero[None]} | {link.name: at_zero[link.name] for link in model.links}
    frames = poses | {OWN_FRAME: at_zero[None]} | {j.name: poses[j.child] for j in model.joints if j.name not in poses}

    def frame(name: str, user: Element) -> Array:
        if name not in frames:
            raise user.error(f'<{user.tag}> names "{name}", which is no link or joint.')
        return frames[name]

    for element in elements:
        parent, child = (text(element, role) or _link_attribute(element, role) for role in ("parent", "child"))
        if element.get("type") not in LOOP_TYPES or parent not in poses or child not in poses or child == WORLD:
            message = (
                "a <gazebo> joint is read only if it is a hinge, a ball or fixed, and joins two of the URDF's links."
            )
            findings.append(element.finding("warning", "unsupported", message))
            continue
        written = element.find("pose")
        base = written and (written.get("relative_to") or written.get("frame"))
        pose = frame(base or child, written or element) @ read_pose(element)
        version = (1, 6) if flag(element, "axis/use_parent_model_frame") else (1, 7)
        joint = read_joint(element, element.require("name"), Drawn(parent, child, pose, frame, version), findings)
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
