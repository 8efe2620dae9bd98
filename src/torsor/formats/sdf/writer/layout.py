"""How a model's links become SDF's links and frames, and what each is called there."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from torsor.arguments import Array
from torsor.formats.extensions import TRUE_NAME
from torsor.model import Joint, Link, Model
from torsor.model.description import WORLD
from torsor.names import Names
from torsor.spatial import inverse


class Layout:
    """The links and frames that a model is written as.

    Gazebo cannot move a link that has no mass. So one that has nothing is a frame of a link that it is welded to.

    `poses` has each link's in the model, with the joints at zero. `hosts` has the written link that each is part of.
    The `soft` joints give way, and so are written even if they are fixed.
    """

    def __init__(self, model: Model, soft: Collection[str]) -> None:
        root = model.links[0]
        links = {link.name: link for link in model.links}
        self.poses: dict[str | None, Array] = dict.fromkeys((None, root.name), model.placement)
        self.hosts: dict[str | None, str | None] = {None: None, root.name: root.name}  # `None` is the world.
        is_needed = len(links) == 1 or _floats(model) or _has_extras(model, WORLD)  # SDF has no model without a link.
        if root.name == WORLD and _is_bare(root) and not is_needed:
            self.hosts[WORLD] = None
        below: dict[str | None, list[Joint]] = defaultdict(list)
        for joint in model.joints:
            below[joint.parent].append(joint)
        needed = {*soft, *(sensor.on for sensor in model.sensors if sensor.is_on_joint)}
        for joint in model.joints:
            is_free = joint.type == "floating"
            X_PC = joint.child_pose(joint.drawn_at) if is_free else joint.pose
            self.poses[joint.child], host = self.poses[joint.parent] @ X_PC, joint.child
            if _is_bare(links[joint.child]) and not is_free:
                if joint.type == "fixed" and joint.name not in needed:
                    host = self.hosts[joint.parent] or host
                elif _is_pivot(joint, below[joint.child], links) and below[joint.child][0].name not in needed:
                    host = below[joint.child][0].child
            self.hosts[joint.child] = host
        parts = (*model.links, *model.joints, *model.loops, *model.frames)
        self._wanted = Names(part.name for part in parts)
        self._names = dict[tuple[str, str], str]()
        self._given = {WORLD}

    def in_host(self, link: str | None) -> Array:
        X_HL: Array = inverse(self.poses[self.hosts[link]]) @ self.poses[link]
        return np.eye(4) if self.hosts[link] == link else X_HL

    def name(self, kind: str, name: str) -> str:
        """SDF keeps some names for itself, and has one set of them for links, joints and frames."""
        if (kind, name) not in self._names:
            allowed = re.sub("^_+(?=.*__$)", "n", name.replace("::", "__")) if re.search("::|^__.*__$", name) else name
            is_free = allowed == name and name not in self._given
            self._names[kind, name] = (
                name if is_free else self._wanted.new(f"{allowed}_{kind}" if allowed == name else allowed)
            )
            self._given.add(self._names[kind, name])
        return self._names[kind, name]

    def naming(self, kind: str, name: str) -> dict[str, str | None]:
        """The attributes that name an element, so that Torsor reads back the name that it had."""
        return {"name": self.name(kind, name), TRUE_NAME: None if self.name(kind, name) == name else name}

    def host_name(self, link: str | None) -> str:
        host = self.hosts[link]
        return WORLD if host is None else self.name("link", host)


def _is_bare(link: Link) -> bool:
    return not (link.mass or link.inertia.any() or link.visuals or link.collisions)


def _floats(model: Model) -> bool:
    return any(joint.parent is None for joint in model.joints[:1])


def _has_extras(model: Model, link: str) -> bool:
    places = [frame.link for frame in model.frames], [s.on for s in model.sensors], [c.on for c in model.cameras]
    return any(link in names for names in places)


def _is_pivot(joint: Joint, below: list[Joint], links: dict[str, Link]) -> bool:
    """Whether its child is only where it turns, with the one real link welded to that."""
    if len(below) != 1 or below[0].type != "fixed" or _is_bare(links[below[0].child]):
        return False
    return joint.nv == 1 or (joint.type != "planar" and np.array_equal(below[0].pose[:3, :3], np.eye(3)))
