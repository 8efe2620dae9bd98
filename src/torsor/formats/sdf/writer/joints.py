"""Writes a model's joints, loops and couplings as SDF's <joint>."""

import dataclasses
import math

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.losses import Losses
from torsor.formats.ode_springs import cfm_and_erp
from torsor.formats.sdf.models import CUT_HERE
from torsor.formats.sdf.writer.layout import Layout
from torsor.formats.sdf.writer.links import add_pose
from torsor.formats.simplifying import in_steps
from torsor.formats.spanning_tree import CUT_TYPES, Groups, is_closed, settings_of
from torsor.formats.xml.writer import Node
from torsor.model import Coupling, Joint, Loop, Mimic, Model
from torsor.model.give import RIGID, Give, Spring
from torsor.model.joints import LIMITS, SETTINGS
from torsor.names import Names
from torsor.spatial import pose

_DYNAMICS = {
    "damping": "damping",
    "friction": "friction",
    "stiffness": "spring_stiffness",
    "spring_reference": "spring_reference",
}


def in_sdf_terms(model: Model, findings: list[Finding], losses: Losses) -> Model:
    """The model with each planar joint as three joints, and each coupling that no gearbox can be as a mimic."""
    model = in_steps(model, [joint for joint in model.joints if joint.type == "planar"], findings)
    joints = {joint.name: joint for joint in model.joints}
    loops = []
    tied = Groups((joint.name, joint.mimic.leader) for joint in model.joints if joint.mimic)
    names = Names(joints)
    for loop in model.loops:
        if isinstance(loop, Loop) or _is_gearbox(loop, joints):
            loops.append(dataclasses.replace(loop, name=names.new(loop.name)))
        elif loop.second and joints[loop.first].mimic is None and tied.join(loop.first, loop.second):
            mimic = Mimic(loop.second, loop.multiplier, loop.offset)
            joints[loop.first] = dataclasses.replace(joints[loop.first], mimic=mimic)
            losses.note("couplings but gearboxes", [loop.name], "written as a mimic, which has no coordinate")
        else:
            losses.warn("couplings but gearboxes and mimics", [loop.name])
    return dataclasses.replace(model, joints=tuple(joints.values()), loops=tuple(loops), configurations=())


def _is_gearbox(coupling: Coupling, joints: dict[str, Joint]) -> bool:
    if coupling.second is None or coupling.offset:
        return False
    pair = joints[coupling.first], joints[coupling.second]
    return pair[0].parent == pair[1].parent and all(joint.type in ("revolute", "continuous") for joint in pair)


class JointWriter:
    def __init__(self, model: Node, layout: Layout, losses: Losses) -> None:
        self._model = model
        self._layout = layout
        self._losses = losses

    def start(self, name: str, kind: str, parent: str | None, child: str, X_CJ: Array) -> Node:
        """The links may be frames of others."""
        node = self._model.add("joint", **self._layout.naming("joint", name), type=kind)
        add_pose(node, self._layout.in_host(child) @ X_CJ)
        node.add("parent", self._layout.host_name(parent))
        node.add("child", self._layout.host_name(child))
        return node

    def joint(self, joint: Joint, give: Give, origin: Array) -> Node | None:
        """A link that floats has none. `origin` is the joint's in its child, and is zero unless it is fixed."""
        self._report_losses(joint)
        if joint.type == "floating" or self._layout.hosts[joint.parent] == self._layout.hosts[joint.child]:
            return None
        if joint.neutral is not None and not np.allclose(joint.child_pose(joint.neutral), joint.pose):
            self._losses.note("neutral position but zero", [joint.name])
        is_suspended = joint.type == "universal" and give.along != give.across
        node = self.start(
            joint.name, "revolute2" if is_suspended else joint.type, joint.parent, joint.child, pose(origin)
        )
        if joint.type == "screw":
            node.add("screw_thread_pitch", joint.pitch * math.tau)
        if joint.kind.needs_axis or settings_of(joint):
            self._fill_axis(node.add("axis"), joint, 0)
        if joint.type == "universal":
            self._fill_axis(node.add("axis2"), joint, 1)
        stop = Spring(joint.stop_stiffness, joint.stop_damping)
        if give != Give() or stop != RIGID:
            ode = node.add("physics").add("ode")
            turns = [give.angular] * (joint.type not in ("ball", "universal"))
            along = [give.along] * (joint.type != "prismatic" and not is_suspended)
            self._add_give(ode, joint.name, [*turns, *along, give.across])
            if stop != RIGID:
                self._add_give(ode.add("limit"), joint.name, [stop])
            if is_suspended:
                self._add_give(ode.add("suspension"), joint.name, [give.along])
        return node

    def loop(self, loop: Loop) -> None:
        """An SDF joint has one frame, so its loop must be closed with every joint at zero."""
        hosts = self._layout.hosts
        if not is_closed(loop, self._layout.poses):
            self._losses.warn("loop that is open with the joints at zero", [loop.name])
        elif hosts[loop.first] != hosts[loop.second]:
            ends = (
                (loop.second, loop.first, loop.pose)
                if hosts[loop.first]
                else (loop.first, loop.second, loop.second_pose)
            )
            node = self.start(loop.name, CUT_TYPES[loop.type], *ends)
            if loop.type == "hinge":
                node.add("axis").add("xyz", loop.axis)
            *above, tag = CUT_HERE.split("/")
            physics = node.add(above[0])
            physics.add(above[1]).add(tag, True)
            if not loop.is_rigid:
                self._add_give(physics.add("ode"), loop.name, list(map(Spring, loop.stiffness, loop.damping)))

    def _add_give(self, node: Node, name: str, springs: list[Spring]) -> None:
        """ODE has one spring and one damper for all of a joint's rows."""
        if min(springs) != RIGID:
            for tag, value in zip(("cfm", "erp"), cfm_and_erp(min(springs)), strict=True):
                node.add(tag, value)
        is_uneven = len(set(springs)) > 1
        self._losses.warn("give that differs between directions", [name] * is_uneven, "the least stiff is written")

    def gearbox(self, coupling: Coupling, driven: Joint, driver: Joint) -> None:
        node = self.start(coupling.name, "gearbox", driver.child, driven.child, np.eye(4))
        node.add("gearbox_reference_body", self._layout.host_name(driver.parent))
        node.add("gearbox_ratio", -coupling.multiplier)
        node.add("axis").add("xyz", driven.pose[:3, :3].T @ driver.pose[:3, :3] @ driver.axis)
        node.add("axis2").add("xyz", driven.axis)

    def _report_losses(self, joint: Joint) -> None:
        losses = self._losses
        name = [joint.name]
        if joint.type == "floating":
            for setting in settings_of(joint):
                losses.warn(f"{setting} on a floating joint", name)
            instead = "its link is free, and may be read back with another name and place in q"
            losses.note("floating joints", name * (joint.parent is not None), instead)
        else:
            losses.warn("armature", name * bool(joint.armature.any()))
        if joint.type == "ball":
            is_uneven = any(len(set(getattr(joint, key))) > 1 for key in SETTINGS if key != "armature")
            losses.warn("settings for each axis of a ball", name * is_uneven, "the first is written")
            losses.warn("rest for a ball's spring but zero", name * bool(joint.spring_reference.any()))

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
