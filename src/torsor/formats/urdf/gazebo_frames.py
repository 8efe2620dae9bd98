"""The frames that SDF's elements may name in a URDF's <gazebo>, with all joints at zero."""

from functools import cached_property

import numpy as np

from torsor.arguments import Array
from torsor.formats.sdf.frames import OWN_FRAME
from torsor.formats.sdf.surfaces import Axes
from torsor.formats.sdf.values import read_pose
from torsor.formats.spanning_tree import Groups, ends
from torsor.formats.xml.parser import Element
from torsor.model import Model
from torsor.model.description import WORLD
from torsor.model.loops import poses_of_links
from torsor.spatial import inverse


class GazeboFrames:
    """`poses` has the links' and the world's, in the model's frame."""

    def __init__(self, model: Model) -> None:
        self._model = model
        at_zero = poses_of_links(model.links[0].name, model.joints, model.coordinates, model.coordinates.neutral())
        self.poses = {WORLD: at_zero[None]} | {link.name: at_zero[link.name] for link in model.links}
        self._links = {OWN_FRAME: model.links[0].name} | {joint.name: joint.child for joint in model.joints}
        self._links |= {name: name for name in self.poses}

    def pose(self, name: str, user: Element) -> Array:
        if name not in self._links:
            raise user.error(f'<{user.tag}> names "{name}", which is no link or joint.')
        return self.poses[self._links[name]]

    def placed(self, element: Element, link: str) -> Array:
        """The pose in a link of something whose <pose> is in that link, unless it names another frame."""
        written = element.find("pose")
        base = written and (written.get("relative_to") or written.get("frame"))
        X_LB = inverse(self.poses[link]) @ self.pose(base, written) if written and base else np.eye(4)
        X: Array = X_LB @ read_pose(element)
        return X

    def axes(self, link: str, name: str, user: Element) -> Axes:
        """A named frame's axes in a link, and what those turn with."""
        if name == WORLD:
            return np.eye(3), "world"
        R_LF = self.poses[link][:3, :3].T @ self.pose(name, user)[:3, :3]
        return R_LF, "own" if self._welded.of(self._links[name]) == self._welded.of(link) else "parent"

    @cached_property
    def _welded(self) -> Groups:
        return Groups(ends(joint) for joint in self._model.joints if not joint.nv)
