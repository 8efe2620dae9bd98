"""Writes a model's joints, loops and couplings as SDF's <joint>."""

import dataclasses
import math

import numpy as np

from torsor.findings import Finding
from torsor.formats.linkages import Groups, settings_of
from torsor.formats.markup import Node
from torsor.formats.names import Names
from torsor.formats.sdf.layout import Layout
from torsor.formats.sdf.models import CUT_HERE
from torsor.formats.sdf.writing_links import add_pose
from torsor.formats.simplifying import in_steps
from torsor.model import Coupling, Joint, Loop, Mimic, Model
from torsor.model.joints import LIMITS, SETTINGS
from torsor.spatial import inverse
from torsor.tracing import Array

_TYPES = {"point": "ball", "hinge": "revolute", "weld": "fixed"}
_DYNAMICS = {
    "damping": "damping",
    "friction": "friction",
    "stiffness": "spring_stiffness",
    "spring_reference": "spring_reference",
}
_CLOSED = 1e-9


def in_sdf_terms(model: Model, findings: list[Finding]) -> Model:
    """With each planar joint as three joints, and each coupling that no gearbox can be as a mimic."""
    model = in_steps(model, [joint for joint in model.joints if joint.type == "planar"], findings)
    joints, loops = {joint.name: joint for joint in model.joints}, []
    tied, names = Groups((joint.name, joint.mimic.leader) for joint in model.joints if joint.mimic), Names(joints)
    for loop in model.loops:
        if isinstance(loop, Loop) or _is_gearbox(loop, joints):
            loops.append(dataclasses.replace(loop, name=names.new(loop.name)))
        elif loop.second and joints[loop.first].mimic is None and tied.join(loop.first, loop.second):
            mimic = Mimic(loop.second, loop.multiplier, loop.offset)
            joints[loop.first] = dataclasses.replace(joints[loop.first], mimic=mimic)
            findings.append(loop.finding("info", "not-written", f'it is a mimic, so "{loop.first}" has no coordinate.'))
        else:
            findings.append(loop.finding("warning", "not-written", "it can be neither a gearbox nor a mimic."))
    return dataclasses.replace(model, joints=tuple(joints.values()), loops=tuple(loops), configurations=())


def _is_gearbox(coupling: Coupling, joints: dict[str, Joint]) -> bool:
    if coupling.second is None or coupling.offset:
        return False
    pair = joints[coupling.first], joints[coupling.second]
    return pair[0].parent == pair[1].parent and all(joint.type in ("revolute", "continuous") for joint in pair)


class JointWriter:
    def __init__(self, model: Node, layout: Layout, findings: list[Finding]) -> None:
        self._model, self._layout, self._findings = model, layout, findings

    def start(self, name: str, kind: str, parent: str | None, child: str, X_CJ: Array) -> Node:
        """The links may be frames of others."""
        node = self._model.add("joint", **self._layout.naming("joint", name), type=kind)
        add_pose(node, self._layout.in_host(child) @ X_CJ)
        node.add("parent", self._layout.host_name(parent))
        node.add("child", self._layout.host_name(child))
        return node

    def joint(self, joint: Joint) -> Node | None:
        """A link that floats has none."""
        lost = settings_of(joint) if joint.type == "floating" else ["armature"] * bool(joint.armature.any())
        if joint.type == "ball":
            lost += [
                f"{name} on each axis" for name in SETTINGS if name != "armature" and len(set(getattr(joint, name))) > 1
            ]
            lost += ["spring_reference"] * bool(joint.spring_reference.any())
        if lost:
            self._findings.append(
                joint.finding("warning", "not-written", f"SDF has no place for its {', '.join(lost)}.")
            )
        if joint.type == "floating" or self._layout.hosts[joint.parent] == self._layout.hosts[joint.child]:
            return None
        if joint.neutral is not None and not np.allclose(joint.child_pose(joint.neutral), joint.pose):
            self._findings.append(joint.finding("info", "not-written", "it is drawn at zero, and not at its neutral."))
        node = self.start(joint.name, joint.type, joint.parent, joint.child, np.eye(4))
        if joint.type == "screw":
            node.add("screw_thread_pitch", joint.pitch * math.tau)
        if joint.kind.needs_axis or settings_of(joint):
            self._fill_axis(node.add("axis"), joint, 0)
        if joint.type == "universal":
            self._fill_axis(node.add("axis2"), joint, 1)
        return node

    def loop(self, loop: Loop) -> None:
        """An SDF joint has one frame, so its loop must be closed with every joint at zero."""
        poses, hosts = self._layout.poses, self._layout.hosts
        gap = inverse(poses[loop.first] @ loop.pose) @ poses[loop.second] @ loop.second_pose - np.eye(4)
        turn = {"point": np.zeros(3), "hinge": gap[:3, :3] @ loop.axis, "weld": gap[:3, :3]}[loop.type]
        if max(np.abs(gap[:3, 3]).max(), np.abs(turn).max()) > _CLOSED:
            self._findings.append(
                loop.finding("warning", "not-written", "it is open with the joints at zero, which SDF cannot say.")
            )
        elif hosts[loop.first] != hosts[loop.second]:
            ends = (
                (loop.second, loop.first, loop.pose)
                if hosts[loop.first]
                else (loop.first, loop.second, loop.second_pose)
            )
            node = self.start(loop.name, _TYPES[loop.type], *ends)
            if loop.type == "hinge":
                node.add("axis").add("xyz", loop.axis)
            *above, tag = CUT_HERE.split("/")
            node.add(above[0]).add(above[1]).add(tag, True)

    def gearbox(self, coupling: Coupling, driven: Joint, driver: Joint) -> None:
        node = self.start(coupling.name, "gearbox", driver.child, driven.child, np.eye(4))
        node.add("gearbox_reference_body", self._layout.host_name(driver.parent))
        node.add("gearbox_ratio", -coupling.multiplier)
        node.add("axis").add("xyz", driven.pose[:3, :3].T @ driver.pose[:3, :3] @ driver.axis)
        node.add("axis2").add("xyz", driven.axis)

    def _fill_axis(self, node: Node, joint: Joint, k: int) -> None:
        node.add("xyz", joint.second_axis if k else joint.axis)
        limits = {name: value for name in LIMITS if math.isfinite(value := getattr(joint, name)[k])}
        dynamics = {tag: value for name, tag in _DYNAMICS.items() if (value := getattr(joint, name)[k])}
        for tag, values in (("limit", limits), ("dynamics", dynamics)):
            group = node.add(tag) if values else node
            for name, value in values.items():
                group.add(name, value)
        if joint.mimic is not None:
            mimic = node.add("mimic", joint=self._layout.name("joint", joint.mimic.leader))
            mimic.add("multiplier", joint.mimic.multiplier)
            mimic.add("offset", joint.mimic.offset)
            mimic.add("reference", 0)
