"""Turns links that are joined in any way into a tree, and the loops that close it.

Joints come as they are drawn: each one's `pose` is its frame in the one frame that the links' poses are in.
"""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.model.description import WORLD
from torsor.model.edits import FLOATING_JOINT
from torsor.model.give import RIGID, Give, Spring
from torsor.model.joints import SETTINGS, Joint
from torsor.model.loops import Loop
from torsor.model.parts import Link
from torsor.names import Names
from torsor.spatial import inverse, rotation

LOOP_TYPES = {"revolute": "hinge", "continuous": "hinge", "ball": "point", "fixed": "weld"}
CUT_TYPES = {"point": "ball", "hinge": "revolute", "weld": "fixed"}  # The joint that a loop is written as.
_CLOSED = 1e-9
_ON_AXIS = 1e-14  # In metres: rounding, in the product of a few poses.


class Groups:
    """Names that have been joined, directly or through others."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._above: dict[str, str] = {}
        for pair in pairs:
            self.join(*pair)

    def of(self, name: str) -> str:
        """The one name that stands for its group."""
        while (above := self._above.get(name, name)) != name:
            self._above[name] = self._above.get(above, above)
            name = above
        return name

    def join(self, first: str, second: str) -> bool:
        """Whether they were apart until now."""
        first, second = self.of(first), self.of(second)
        self._above[second] = first
        return first != second


def ends(joint: Joint) -> tuple[str, str]:
    return joint.parent or WORLD, joint.child


def settings_of(joint: Joint) -> list[str]:
    """The settings of a joint that have a force or a limit, and so need its coordinate."""
    names = (name for name in SETTINGS if name not in ("spring_reference", "stribeck_velocity"))
    return [name for name in names if (getattr(joint, name) != getattr(Joint, name)).any()]


def loop_of(joint: Joint, poses: Mapping[str, Array], spring: Spring = RIGID) -> Loop:
    """What holds the links as the joint does, with no coordinate."""
    parent, child = ends(joint)
    pose, second_pose = (inverse(poses[link]) @ joint.pose for link in (child, parent))

    return Loop(
        joint.name,
        LOOP_TYPES[joint.type],
        child,
        parent,
        pose=pose,
        second_pose=second_pose,
        axis=joint.axis,
        stiffness=spring.stiffness,
        damping=spring.damping,
        file=joint.file,
        line=joint.line,
    )


def is_closed(loop: Loop, poses: Mapping[str | None, Array]) -> bool:
    """Whether a joint, which has one frame, can stand for a loop between links at these poses."""
    gap = inverse(poses[loop.first] @ loop.pose) @ poses[loop.second] @ loop.second_pose - np.eye(4)
    turn = {"point": np.zeros(3), "hinge": gap[:3, :3] @ loop.axis, "weld": gap[:3, :3]}[loop.type]
    return bool(max(np.abs(gap[:3, 3]).max(), np.abs(turn).max()) <= _CLOSED)


class Linkage:
    """Links and joints, which become a tree and its loops.

    `needed` names the joints that something else refers to, and `cut` those that the file wants as loops. A joint
    that has a give is cut before any other. `gives` is left with those that are in the tree.

    A piece that does not reach the link `world` floats: by the one link that has no parent, or else by `base` or its
    first link.
    """

    def __init__(
        self,
        links: Sequence[Link],
        poses: Mapping[str, Array],
        joints: Sequence[Joint],
        needed: Collection[str],
        cut: Collection[str],
        base: str,
        gives: Mapping[str, Give],
    ) -> None:
        self.links = {link.name: link for link in links}
        self.poses = {WORLD: np.eye(4), **poses}
        self.joints: list[Joint] = []
        self.loops: list[Loop] = []
        self.excluded: list[tuple[str, str]] = []  # Joined by a joint that the tree has on a copy.
        self.findings: list[Finding] = []
        self._names = Names([WORLD, *self.links, *(joint.name for joint in joints)])
        self.reversed: set[str] = set()  # The joints that the tree has from their child to their parent.
        self._copies: dict[str, list[str]] = defaultdict(list)
        self.gives = dict(gives)

        needs = {joint.name: joint.name in needed or not _can_be_a_loop(joint) for joint in joints}
        uncut = [joint for joint in joints if joint.name not in cut or needs[joint.name] or joint.child == WORLD]
        parents = Counter(joint.child for joint in uncut)
        pieces = Groups()

        def readiness_to_be_cut(joint: Joint) -> tuple[bool, ...]:
            is_passive = not np.isfinite(joint.effort).any() and joint.name not in needed
            return (
                joint.name in gives,
                joint.type != "fixed",
                not needs[joint.name],
                is_passive,
                parents[joint.child] > 1,
            )

        kept = {joint.name for joint in sorted(uncut, key=readiness_to_be_cut) if pieces.join(*ends(joint))}
        tree = []
        for joint in joints:
            if joint.name in kept:
                tree.append(joint)
            elif needs[joint.name]:
                tree.append(self._onto_a_copy(joint))
            else:
                self.loops.append(loop_of(joint, self.poses, self.gives.pop(joint.name, Give()).across))
        self._share_masses()
        roots = _roots([base] * (base in self.links) + [link.name for link in links], pieces, parents)
        if len(roots) > 1 or WORLD in roots:
            self.links.setdefault(WORLD, Link(WORLD, file=links[0].file, line=links[0].line))
        self._hang_all(tree, roots)

    def _onto_a_copy(self, joint: Joint) -> Joint:
        """The joint, leading to a copy of one of its links that a loop welds to that link."""
        parent, child = ends(joint)
        use_parent = child == WORLD or (parent != WORLD and not self.links[child].mass)
        link = parent if use_parent else child
        copy = self._names.new(f"{joint.name}_copy")
        self.poses[copy] = self.poses[link]
        self._copies[link].append(copy)
        self.excluded += [(parent, child)] * (WORLD not in (parent, child))
        weld = self._names.new(f"{joint.name}_weld")
        self.loops.append(Loop(weld, "weld", copy, link, second_pose=np.eye(4), file=joint.file, line=joint.line))
        message = f'it closes a loop and needs a coordinate, so it moves "{copy}", a share of "{link}" welded to that.'
        self.findings.append(joint.finding("info", "split-link", message))
        return dataclasses.replace(joint, parent=copy) if use_parent else dataclasses.replace(joint, child=copy)

    def _share_masses(self) -> None:
        """Shares the masses of cut links in equal parts, so that the tree's own mass matrix is not singular."""
        for name, copies in self._copies.items():
            link = self.links[name]
            count = len(copies) + 1
            self.links[name] = part = dataclasses.replace(link, mass=link.mass / count, inertia=link.inertia / count)
            self.links |= {copy: dataclasses.replace(part, name=copy, visuals=(), collisions=()) for copy in copies}

    def _hang_all(self, tree: list[Joint], roots: list[str]) -> None:
        """The joints keep their order, which is that of siblings in the model."""
        around: dict[str, list[Joint]] = defaultdict(list)
        for joint in tree:
            for link in ends(joint):
                around[link].append(joint)
        above: dict[str, str] = {}  # The link that each joint hangs from.
        waiting = list(roots)
        while waiting:
            link = waiting.pop()
            for joint in (joint for joint in around[link] if joint.name not in above):
                above[joint.name] = link
                waiting += set(ends(joint)) - {link}
        for root in roots[: roots.index(WORLD) if WORLD in roots else None]:
            self._float(root, f"{root}_{FLOATING_JOINT}" if self.joints else FLOATING_JOINT)
        for joint in tree:
            self._hang(joint if above[joint.name] == ends(joint)[0] else self._reversed(joint))
        for root in roots[roots.index(WORLD) + 1 :] if WORLD in roots else ():
            self._float(root, f"{root}_{FLOATING_JOINT}")

    def _float(self, root: str, name: str) -> None:
        X_WL = inverse(self.poses[WORLD]) @ self.poses[root]
        link = self.links[root]
        drawn = np.concatenate([X_WL[:3, 3], rotation.to_quaternion(X_WL[:3, :3])])
        parent = WORLD if WORLD in self.links else None
        self.joints.append(
            Joint(self._names.new(name), "floating", parent, root, neutral=drawn, file=link.file, line=link.line)
        )

    def _reversed(self, joint: Joint) -> Joint:
        """The joint from its child to its parent, with the same positions: M(q)⁻¹ is the same motions backwards."""
        parent, child = ends(joint)
        joint = dataclasses.replace(joint, parent=child, child=parent)
        self.reversed.add(joint.name)
        if joint.type == "ball":
            self.findings.append(joint.finding("info", "reversed", "its quaternion is its parent's turn in its child."))
        if joint.type != "universal":
            return dataclasses.replace(joint, axis=-joint.axis)
        self.findings.append(joint.finding("info", "reversed", "its two coordinates come in the other order."))
        if (give := self.gives.get(joint.name)) and give.along != give.across:
            self.gives[joint.name] = give._replace(along=give.across)
            message = "the tree has it from its child to its parent, so its <suspension> is left out."
            self.findings.append(joint.finding("warning", "unsupported", message))
        swapped = {name: getattr(joint, name)[::-1] for name in SETTINGS}
        return dataclasses.replace(joint, axis=-joint.second_axis, second_axis=-joint.axis, **swapped)

    def _hang(self, joint: Joint) -> None:
        """A model's joint is at its child's origin. One that turns about another point needs a massless link there."""
        parent, child = ends(joint)
        X_CJ = inverse(self.poses[child]) @ joint.pose
        X_PC = inverse(self.poses[parent]) @ self.poses[child]
        R_CJ = X_CJ[:3, :3]
        p_CJ = X_CJ[:3, 3]
        axis, second_axis = R_CJ @ joint.axis, R_CJ @ joint.second_axis
        is_soft = joint.name in self.gives  # Then it turns about its origin, whatever its type.
        arm = p_CJ if joint.nv > 1 or is_soft else p_CJ - axis * (axis @ p_CJ)
        if (is_soft or joint.type not in ("fixed", "prismatic")) and math.hypot(*arm) > _ON_AXIS:
            pivot = self._names.new(f"{joint.name}_pivot")
            X_VC = np.eye(4)
            X_VC[:3, 3], X_PC[:3, 3] = -p_CJ, X_PC[:3, 3] + X_PC[:3, :3] @ p_CJ
            self.poses[pivot] = self.poses[child] @ inverse(X_VC)
            self.links[pivot] = Link(pivot, file=joint.file, line=joint.line)
            name = self._names.new(f"{joint.name}_offset")
            self.joints.append(Joint(name, "fixed", pivot, child, pose=X_VC, file=joint.file, line=joint.line))
            child = pivot
        self.joints.append(dataclasses.replace(joint, child=child, pose=X_PC, axis=axis, second_axis=second_axis))


def _can_be_a_loop(joint: Joint) -> bool:
    return joint.type in LOOP_TYPES and joint.mimic is None and not settings_of(joint)


def _roots(links: list[str], pieces: Groups, parents: Mapping[str, int]) -> list[str]:
    """A root for each piece, in the order of `links`."""
    members: dict[str, dict[str, None]] = defaultdict(dict)
    for link in links:
        members[pieces.of(link)][link] = None
    roots = []
    for piece, names in members.items():
        tops = [name for name in names if not parents.get(name)]
        roots.append(WORLD if piece == pieces.of(WORLD) else tops[0] if len(tops) == 1 else next(iter(names)))
    return roots
