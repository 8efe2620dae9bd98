"""The names that Gazebo gives a URDF's collision shapes, once it has merged the links that fixed joints join."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from torsor.model import Joint, Model
from torsor.model.sensors import Touched

_INFIX = "_fixed_joint_lump__"


class Lumps:
    """`collisions` has each link's shapes by their names in the URDF, which may be empty.

    The fixed joints that are `preserved` merge nothing.
    """

    def __init__(self, model: Model, collisions: Mapping[str, Sequence[str]], preserved: Collection[str]) -> None:
        self._collisions = collisions
        self._hosts: dict[str, str] = {}
        self._members: dict[str, list[Touched]] = defaultdict(list)
        self.names: dict[Touched, str] = {}
        below: dict[str | None, list[Joint]] = defaultdict(list)
        for joint in sorted(model.joints, key=lambda joint: joint.name, reverse=True):
            below[joint.parent].append(joint)
        waiting = [(model.links[0].name,) * 2]
        while waiting:
            link, host = waiting.pop()
            self._hosts[link] = host
            for shape in (Touched(link, k) for k in range(len(collisions[link]))):
                number = f"_{len(self._members[host])}" if self._members[host] else ""
                name = f"{self._stem(shape)}_collision{number}"
                self.names[shape] = name if name.startswith(host) else host + _INFIX + name
                self._members[host].append(shape)
            for joint in below[link]:
                is_merged = not joint.nv and joint.name not in preserved and link != "world"
                waiting.append((joint.child, host if is_merged else joint.child))

    def shapes_called(self, link: str, name: str) -> list[Touched]:
        """The shapes of a link's lump that a name means.

        Files keep names whose numbers are out of date. Such a name means the shapes that have its stem.
        """
        members = self._members[self._hosts[link]]
        stem = re.sub(r"_collision(_\d+)?$", "", name.rpartition(_INFIX)[2])
        return [s for s in members if self.names[s] == name] or [s for s in members if self._stem(s) in (stem, name)]

    def _stem(self, shape: Touched) -> str:
        return self._collisions[shape.name][shape.shape or 0] or shape.name
