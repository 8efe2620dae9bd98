"""What a task needs to know of a legged robot: its feet, how it stands, and the rhythm of its legs."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.control.feet import Feet, Foot, frame_of, listed, lowest_points, measured, rod_sole
from torsor.control.gaits.nominal_stance import bent_legs, leg_chains
from torsor.dynamics.kinematics import joint_poses, world_poses
from torsor.dynamics.tree import Tree
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.learning.tasks.legged.floating_base import BASE, UPRIGHT, nearest_axis
from torsor.learning.tasks.legged.linkages import (
    assembled,
    linkage_joints,
    linkage_springs,
    sagged,
)
from torsor.model.configurations import checked_positions
from torsor.robot import Robot, kernels_of

_STANDING_NAMES = ("home", "standing", "stand")  # What files call the configuration in which the robot stands.
_BENDS = {True: 0.91, False: 0.7}  # A hip's height over its leg's length, on two feet or one, and on more.
_NEAR_GROUND = 0.15  # Of the base's height: how far above the lowest shape a limb may end, and still be a leg.
_TRIES = 5  # Bends, from that one to none, for legs whose limits do not allow it.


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
    """`posture` is a whole `q`, `{joint: position}` or a configuration's name. With none, the legs are bent."""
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
    if robot.loops:
        q = assembled(robot, q, list(posture) if isinstance(posture, Mapping) else [])
    given = _lowest_limbs(robot, tree, q) if feet is None else listed(feet)
    if len(given) < min(len(_limb_ends(tree)), 2) or not any(tree.anchor(frame_of(f)).body != BASE for f in given):
        have = f"has one foot, {quoted(map(frame_of, given))}, and needs two feet or more" if given else "has no foot"
        raise _not_standing(robot, tree, q, have)
    chains = [[i for i in chain if i != BASE] for chain in leg_chains(tree, list(map(frame_of, given)), fewest=1)]
    if feet is None and posture is None and not _are_legs(robot, tree, measured(robot.model, tree, given, q), q):
        raise _not_standing(robot, tree, q, f"reaches lowest with {quoted(map(frame_of, given))}, which are no feet")
    if posture is None:
        q = _bent(robot, tree, _measured(robot, tree, given, chains, q), chains, q)
    joints = tuple(dict.fromkeys(tree.bodies[body].joint for chain in chains for body in chain))
    if posture is None and linkage_springs(robot):
        found = _measured(robot, tree, given, chains, q)
        q = assembled(robot, sagged(robot, q, holding_torque(robot, found, q), joints), [])
        q = _bent(robot, tree, found, chains, q)
    found = _measured(robot, tree, given, chains, q)
    points = _undersides(robot, found, q)
    floor = points[:, 2].min()
    lowest = lowest_points(robot.model, tree, q)
    trunk = [z for link, z in lowest.items() if tree.anchor(link).body == BASE and posture is None]
    if min([0.0, *trunk]) <= (1 - _NEAR_GROUND * bool(trunk)) * floor:
        raise _not_standing(robot, tree, q, f"does not stand on {quoted(foot.frame for foot in found)} alone")
    q[2] = -floor
    links = tuple(_lowest_link(tree, lowest, tree.anchor(foot.frame).body) or foot.frame for foot in found)
    return Stance(q, found, links, joints, _phases(points))


def are_abreast(points: Array) -> bool:
    """Whether feet are side by side, as a biped's are."""
    return bool(np.ptp(points[:, 0]) < -points[:, 2].min())


def _are_legs(robot: Robot, tree: Tree, feet: tuple[Foot, ...], q: Array) -> bool:
    """A biped's legs go down for most of the way from its base. Arms that hang lowest first go up, or out."""
    points = _undersides(robot, feet, q)
    X_WB = world_poses(tree, joint_poses(tree, q))
    way = np.array([*(X_WB[i][:3, 3] for i in sorted(tree.support([feet[0].frame]))), points[0]])
    return not are_abreast(points) or bool(-points[0, 2] > np.linalg.norm(np.diff(way, axis=0), axis=1).sum() / 3)


def _measured(robot: Robot, tree: Tree, given: list[str | Foot], chains: list[list[int]], q: Array) -> tuple[Foot, ...]:
    """On two feet or one, a rod below a hip, a knee and an ankle is a sole, since nothing else keeps it from tipping.

    Feet that are one behind the other need none.
    """
    feet = measured(robot.model, tree, given, q)
    if len(feet) > 2 or not are_abreast(_undersides(robot, feet, q)):
        return feet
    X_WB = world_poses(tree, joint_poses(tree, q))
    soles = []
    for name, foot, chain in zip(given, feet, chains, strict=True):
        pitching = sum(abs(X_WB[i][1, :3] @ tree.bodies[i].S[0, :3]) > 0.5 for i in chain)
        is_rod = isinstance(name, str) and foot.size is None and pitching > 2
        soles.append((is_rod and rod_sole(robot.model, tree, foot.frame, q)) or foot)
    return tuple(soles)


def _bent(robot: Robot, tree: Tree, feet: tuple[Foot, ...], chains: list[list[int]], q: Array) -> Array:
    """`q` with the legs bent as far as their limits and loops allow, up to the usual bend."""
    springs = linkage_springs(robot)
    legs = (tree.bodies[i].joint for chain in chains for i in chain if not tree.bodies[i].is_follower)
    joints = [name for name in dict.fromkeys((*legs, *linkage_joints(robot))) if name not in springs]
    for bend in np.linspace(_BENDS[len(feet) <= 2], 1.0, _TRIES):
        with contextlib.suppress(ArgumentError):
            bent = bent_legs(robot, tree, feet, chains, q, bend, joints)
            return assembled(robot, bent, []) if robot.loops else bent
    if np.ptp(floors := _undersides(robot, feet, q)[:, 2]) > _NEAR_GROUND * -floors.min():
        raise _not_standing(robot, tree, q, f"cannot bring {quoted(foot.frame for foot in feet)} to one level")
    return q


def holding_torque(robot: Robot, feet: tuple[Foot, ...], q: Array) -> Array:
    """(nv,): the tree's torques while each foot bears an equal share of the weight at its middle."""
    force = -robot.mass * robot.gravity / len(feet)
    arms = _undersides(robot, feet, q) - robot.pose(q, [foot.frame for foot in feet])[:, :3, 3]
    wrenches = {foot.frame: [*np.cross(arm, force), *force] for foot, arm in zip(feet, arms, strict=True)}
    tree = Robot(dataclasses.replace(robot.model, loops=()))
    return tree.inverse_dynamics(q, np.zeros(robot.nv), np.zeros(robot.nv), wrenches=wrenches)


def _not_standing(robot: Robot, tree: Tree, q: Array, fault: str) -> ArgumentError:
    """Tells the likely cause by where the longest limb points."""
    ends = [link for link in robot.link_names if tree.anchor(link).body in _limb_ends(tree)]
    places = robot.pose(q, ends)[:, :3, 3] if ends else np.array([[0.0, 0.0, -1.0]])
    up = nearest_axis(-places[np.linalg.norm(places, axis=1).argmax()])
    if ends and not any(link.collisions for link in robot.model.links if link.name in ends):
        lowest = ends[places[:, 2].argmin()]
        return ArgumentError(
            f'The limbs of "{robot.name}" end in no shapes, so it has nothing to stand on. Give each foot one, as '
            f'feet=[Foot("{lowest}", size=(length, width), pose=...), ...].'
        )
    advice = "Give a posture in which it stands, or name its feet, as feet=[...]."
    if not up[2]:
        turn = next((joint.pose[:3, :3] for joint in robot.model.joints[1:2] if joint.name == UPRIGHT), np.eye(3))
        own = tuple(round(x) for x in nearest_axis(up @ turn))
        advice = f"Its longest limb does not point down: if it is drawn lying, give up={own}. Or {advice.lower()}"
    return ArgumentError(f'"{robot.name}" {fault}. {advice}')


def _undersides(robot: Robot, feet: tuple[Foot, ...], q: Array) -> Array:
    rows = []
    for foot in feet:
        X_WF = robot.pose(q, foot.frame) @ foot.pose
        depth = foot.radius if foot.size is None else np.abs(X_WF[2, :2]) @ (foot.size / 2)
        rows.append(np.stack([X_WF[0, 3], X_WF[1, 3], X_WF[2, 3] - depth]))
    return np.stack(rows)


def _limb_ends(tree: Tree) -> set[int]:
    return set(range(len(tree.bodies))) - {BASE, *(body.parent for body in tree.bodies)}


def _lowest_limbs(robot: Robot, tree: Tree, q: Array) -> list[str | Foot]:
    """The last link with a shape of each limb that reaches down about as far as any."""
    lowest = {link: z for link, z in lowest_points(robot.model, tree, q).items() if tree.anchor(link).body != BASE}
    low = [link for link, z in lowest.items() if z <= (1 - _NEAR_GROUND) * min(lowest.values())]
    carrying = {body for link in low for body in tree.support([link]) if body != tree.anchor(link).body}
    ends = dict.fromkeys(body for link in low if (body := tree.anchor(link).body) not in carrying)
    return [link for body in ends if (link := _lowest_link(tree, lowest, body))]


def _lowest_link(tree: Tree, lowest: Mapping[str, float], body: int) -> str | None:
    return min((link for link in lowest if tree.anchor(link).body == body), key=lowest.__getitem__, default=None)


def _phases(points: Array) -> Array:
    """A planar walker's feet are in one place, and take turns in their order."""
    is_left = points[:, 1] > points[:, 1].mean()
    places = np.argsort(np.argsort(-points[:, 0], kind="stable"))
    ahead = np.sum((is_left == is_left[:, None]) & (places < places[:, None]), axis=1)  # Feet on the same side.
    phases: Array = (ahead + ~is_left) % 2 / 2
    return phases
