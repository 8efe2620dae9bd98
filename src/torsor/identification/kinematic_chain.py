"""A frame's pose as a function of small changes to the origins that lead to it, and that function's Jacobian."""

import dataclasses
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.tree import Closure
from torsor.errors import ArgumentError, unknown_name
from torsor.model import Frame, Joint
from torsor.robot import Robot, kernels_of
from torsor.spatial import inverse, pose, rotation
from torsor.spatial.vectors import across


class Origin(NamedTuple):
    """A pose that may be mended. Its six numbers are a turn and then a shift, in the axes `basis`."""

    part: Joint | Frame | None  # The instrument and the marker are no part of the robot.
    basis: Array
    zero: int | None  # Which of the six is the joint's zero offset.

    def change(self, x: Array) -> Array:
        """What the pose is multiplied by, on its right."""
        return pose(self.basis @ x[3:], rotation.exp(self.basis @ x[:3]))


class Chain(NamedTuple):
    """The pose is steps[0] · change₀ · steps[1] · change₁ ⋯ steps[-1]. Each step is (4, 4), or has one for each row."""

    origins: list[Origin]
    steps: list[Array]
    marker: Array  # Its pose in the frame, which the last but one of the steps ends with.

    def moved(self, instrument: Array, marker: Array) -> "Chain":
        """The chain with these changes of its first and last origins made for good, so that they may be large."""
        first, last = self.origins[0].change(instrument), self.origins[-1].change(marker)
        steps = [self.steps[0] @ first, *self.steps[1:-2], self.steps[-2] @ last, self.steps[-1]]
        return Chain(self.origins, steps, self.marker @ last)

    def linearised(self, x: Array) -> tuple[Array, Array]:
        """The poses for x, (origins, 6), and (rows, 6, x.size): how each turns and moves, in the world's axes."""
        X = self.steps[0]
        places = []
        for origin, own, step in zip(self.origins, x, self.steps[1:], strict=True):
            changed = X @ origin.change(own)
            places.append((changed[..., :3, :3] @ origin.basis, X[..., :3, :3] @ origin.basis, changed[..., :3, 3:]))
            X = changed @ step
        J = np.zeros((len(X), 6, len(x), 6))
        for k, (turns, shifts, centre) in enumerate(places):
            J[:, :3, k, :3], J[:, 3:, k, 3:] = turns, shifts
            J[:, 3:, k, :3] = np.cross(J[:, :3, k, :3], X[:, :3, 3:] - centre, axis=1)
        return X, J.reshape(len(X), 6, -1)


def path_to(robot: Robot, frame: str) -> list[Joint | Frame]:
    """The joints from the root to a frame, and then the frame itself, if it is not a link."""
    if not isinstance(frame, str) or frame not in robot.frame_names:
        raise unknown_name("frame", frame, robot.frame_names)
    named = [each for each in robot.model.frames if each.name == frame]
    above = {joint.child: joint for joint in robot.model.joints}
    joints: list[Joint] = []
    link = named[0].link if named else frame
    while link in above:
        joints.insert(0, above[link])
        link = above[link].parent or ""
    if any(joint.type == "floating" for joint in joints):
        raise ArgumentError("A floating base has no place to measure from. Load the robot with floating=False.")
    if not any(joint.nv for joint in joints):
        raise ArgumentError(f'No joint moves "{frame}", so its poses show nothing.')
    tree = kernels_of(robot).tree
    for loop in (loop for loop in tree.loops if isinstance(loop, Closure)):
        around = set(tree.ancestry(loop.first.body)) ^ set(tree.ancestry(loop.second.body))
        if around & set(tree.support([frame])):
            raise ArgumentError(f'"{frame}" is moved through the loop "{loop.name}", which new origins would open.')
    return [*joints, *named]


def leaders_of(robot: Robot, path: list[Joint | Frame]) -> list[str]:
    """The joints whose positions decide where the path ends, in the robot's order."""
    places = robot.model.coordinates.places
    used = {places[part.name].q.start for part in path if isinstance(part, Joint) and part.nv}
    return [name for name in robot.joint_names if places[name].q.start in used]


def chain_of(robot: Robot, path: list[Joint | Frame], q: Array) -> Chain:
    """The chain at `q`. Its origins are the instrument's, each moving joint's, a last fixed part's and the marker's."""
    X_WL = dict(zip(robot.link_names, np.moveaxis(robot.link_poses(q), 1, 0), strict=True))
    origins = [Origin(None, np.eye(3), None)]
    steps = [np.eye(4)]
    X_WO = np.eye(4)  # The last origin.
    for part in path:
        if part is path[-1] or (isinstance(part, Joint) and part.nv):
            above = part.link if isinstance(part, Frame) else part.parent
            X_WN = X_WL[above or ""] @ part.pose
            origins.append(_origin(part))
            steps.append(inverse(X_WO) @ X_WN)
            X_WO = X_WN
    X_WF = X_WO if isinstance(path[-1], Frame) else X_WL[path[-1].child]
    return Chain([*origins, origins[0]], [*steps, inverse(X_WO) @ X_WF, np.eye(4)], np.eye(4))


def mended(robot: Robot, changes: dict[Joint | Frame, Array]) -> Robot:
    """The robot with these poses multiplied by their changes."""
    model = robot.model
    joints = tuple(dataclasses.replace(j, pose=j.pose @ changes[j]) if j in changes else j for j in model.joints)
    frames = tuple(dataclasses.replace(f, pose=f.pose @ changes[f]) if f in changes else f for f in model.frames)
    return Robot(dataclasses.replace(model, joints=joints, frames=frames))


def _origin(part: Joint | Frame) -> Origin:
    if isinstance(part, Frame) or part.type not in ("revolute", "continuous", "prismatic"):
        return Origin(part, np.eye(3), None)
    return Origin(part, np.column_stack([*across(part.axis), part.axis]), 5 if part.type == "prismatic" else 2)
