"""What a task needs to know of a legged robot: its feet, how it stands, and the rhythm of its legs."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.control.feet import Feet, Foot, frame_of, listed, lowest_points, measured
from torsor.control.gaits.nominal_stance import bent_legs, leg_chains
from torsor.dynamics.tree import WORLD, Tree
from torsor.errors import ArgumentError, unknown_name
from torsor.model.configurations import checked_positions
from torsor.robot import Robot, kernels_of
from torsor.simulation.build.entities import adapted

_STANDING_NAMES = ("home", "standing", "stand")  # What files call the configuration in which the robot stands.
_BENDS = {True: 0.91, False: 0.7}  # A hip's height over its leg's length, for a biped and for any other.
_NEAR_GROUND = 0.15  # Of the base's height: how far above the lowest shape a limb may end, and still be a leg.


class Stance(NamedTuple):
    """The robot as it stands on the ground, with its base level, above the origin and facing along x."""

    q: Array
    feet: tuple[Foot, ...]
    links: tuple[str, ...]  # The link with which each foot touches the ground.
    leg_joints: tuple[str, ...]
    phases: Array  # (feet,): 0 or ½, in turn along each side and opposite on the two. It is a walk, a trot or a tripod.

    @property
    def height(self) -> float:
        return float(self.q[2])

    def undersides(self, robot: Robot, q: Array) -> Array:
        """(feet, 3): the x and y of each foot's middle, and the z of its lowest point. It can be traced."""
        return _undersides(robot, self.feet, q)


def stance_of(robot: Robot, feet: Feet | None, posture: Any) -> Stance:
    """`posture` is a whole `q`, `{joint: position}` or a configuration's name. With none, open legs are bent."""
    tree = kernels_of(robot).tree
    if posture is None:
        posture = next((name for name in _STANDING_NAMES if name in robot.configurations), None)
    if isinstance(posture, str):
        if posture not in robot.configurations:
            raise unknown_name("configuration", posture, robot.configurations)
        posture = robot.configurations[posture]
    q = checked_positions(robot.model, {} if posture is None else posture, "posture", robot.neutral())
    q[:7] = 0, 0, 0, 1, 0, 0, 0
    q = np.clip(q, *robot.limits[:2])
    given = listed(_lowest_limbs(robot, tree, q) if feet is None else feet)
    if len(given) < 2:
        raise ArgumentError(f'"{robot.name}" needs two feet or more, and has {len(given)}. Name them, as feet=[...].')
    chains = leg_chains(tree, list(map(frame_of, given)), fewest=1)
    if posture is None and not robot.loops:
        q = bent_legs(robot, tree, measured(robot.model, tree, given, q), chains, q, _BENDS[len(given) == 2])
    if robot.loops:
        q = np.array(robot.assemble(q, hold=list(posture) if isinstance(posture, Mapping) else ()))
    found = measured(robot.model, tree, given, q)
    points = _undersides(robot, found, q)
    q[2] = -points[:, 2].min()
    if q[2] <= 0:
        raise ArgumentError("In the posture, the feet are not under the base, which must have z up and x forward.")
    lowest = lowest_points(robot.model, tree, q)
    links = tuple(_lowest_link(tree, lowest, tree.anchor(foot.frame).body) or foot.frame for foot in found)
    joints = dict.fromkeys(tree.bodies[body].joint for chain in chains for body in chain)
    return Stance(q, found, links, tuple(joints), _phases(points))


def _undersides(robot: Robot, feet: tuple[Foot, ...], q: Array) -> Array:
    rows = []
    for foot in feet:
        X_WF = robot.pose(q, foot.frame) @ foot.pose
        depth = foot.radius if foot.size is None else np.abs(X_WF[2, :2]) @ (foot.size / 2)
        rows.append(np.stack([X_WF[0, 3], X_WF[1, 3], X_WF[2, 3] - depth]))
    return np.stack(rows)


def servoed(robot: Robot, actuated: str | Iterable[str] | None) -> Robot:
    """The robot without its file's sensors, or its actuators, which would fight a servo. Its joints keep their efforts.

    Wherever the file put it, the start of its `q` is now the base's pose in the world. What the file fixes to the
    world, such as a floor, loses its shapes, since the task has a ground of its own.
    """
    model = adapted(robot.model, robot.gravity, actuated, {})
    root = model.floating_joint
    if root is None:
        raise ArgumentError(f'"{robot.name}" is fixed to the world. Load it with floating=True, or give its file.')
    joints = tuple(dataclasses.replace(joint, pose=None) if joint is root else joint for joint in model.joints)
    tree = kernels_of(robot).tree
    links = tuple(
        dataclasses.replace(link, visuals=(), collisions=()) if tree.anchor(link.name).body == WORLD else link
        for link in model.links
    )
    model = dataclasses.replace(model, links=links, joints=joints, placement=None)
    if model.actuators or model.sensors:
        driven = frozenset(model.actuated_joints)
        model = dataclasses.replace(model, actuators=(), sensors=(), controls=(), actuated=driven)
    return Robot(model)


def _lowest_limbs(robot: Robot, tree: Tree, q: Array) -> list[str]:
    """The last link with a shape of each limb that reaches down about as far as any."""
    lowest = lowest_points(robot.model, tree, q)
    if not lowest:
        raise ArgumentError(f'"{robot.name}" has no collision shapes, so it has nothing to stand on.')
    low = [link for link, z in lowest.items() if z <= (1 - _NEAR_GROUND) * min(lowest.values())]
    carrying = {body for link in low for body in tree.support([link]) if body != tree.anchor(link).body}
    ends = dict.fromkeys(body for link in low if (body := tree.anchor(link).body) not in carrying)
    return [link for body in ends if (link := _lowest_link(tree, lowest, body))]


def _lowest_link(tree: Tree, lowest: Mapping[str, float], body: int) -> str | None:
    return min((link for link in lowest if tree.anchor(link).body == body), key=lowest.__getitem__, default=None)


def _phases(points: Array) -> Array:
    is_left = points[:, 1] > points[:, 1].mean()
    ahead = np.sum((is_left == is_left[:, None]) & (points[:, 0] > points[:, :1]), axis=1)  # Feet on the same side.
    phases: Array = (ahead + ~is_left) % 2 / 2
    return phases
