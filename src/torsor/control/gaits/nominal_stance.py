"""A robot's nominal stance, and the lengths that its gait is scaled by."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.control.feet import Feet, Foot, frame_of, listed, measured, sole_frame, with_soles
from torsor.dynamics.crba import center_of_mass
from torsor.dynamics.kinematics import frame_poses, joint_poses, world_poses
from torsor.dynamics.tree import Body, Tree
from torsor.errors import ArgumentError, counted, quoted
from torsor.model.configurations import checked_positions
from torsor.model.parts import Frame
from torsor.planning import inverse_kinematics
from torsor.robot import Robot, kernels_of
from torsor.spatial import rotation

_UNEVEN = 0.02  # Of a leg's length: how far the feet may be from one level, or from where they were asked to be.
_LEAST_BEND = 0.2  # In radians. A knee that went through straight would not come back.
_SEED = 0.3  # In radians or metres: how far each joint of a leg starts towards the middle of its range.
_SHIFTS = 6
_LEVEL = 1e-9  # In metres, or as 1 less a tilt's cosine. Feet that are level but for rounding are left so.


class NominalStance(NamedTuple):
    """The robot as it stands with its base level and facing along x, and the middle of its feet at the origin."""

    posture: Array
    feet: tuple[Foot, ...]
    places: Array  # (feet, 2): where each foot is.
    turns: Array  # (feet, 3, 3): how each is turned.
    height: float  # Of the centre of mass.
    reach: float  # How far from its place a foot can touch the ground.
    legs: Array  # (nv,): whether a velocity is one of a leg.
    ranges: Array  # (2, nq): the joints' limits, but that the knees stay bent.


def nominal_stance(robot: Robot, feet: Feet, posture: Any, bend: float) -> NominalStance:
    """A whole `q` stands as it is. So do `{joint: position}`, but that legs which it leaves out are bent."""
    tree = kernels_of(robot).tree
    given = listed(feet)
    chains = leg_chains(tree, [frame_of(foot) for foot in given], fewest=3)
    legs = np.isin(np.arange(tree.nv), [j for chain in chains for i in chain for j in range(tree.nv)[tree.bodies[i].v]])
    named = {} if posture is None else posture
    q = checked_positions(robot.model, named, "posture", robot.neutral())
    q[:7] = 0, 0, 0, 1, 0, 0, 0
    if isinstance(named, Mapping):
        if not legs[robot.v_index(list(named))].any():
            q = bent_legs(robot, tree, measured(robot.model, tree, given, q), chains, q, bend)
        q = np.clip(q, *robot.limits[:2])
    found = measured(robot.model, tree, given, q)
    tree = with_soles(tree, found)
    X = frame_poses(tree, q, frames=list(map(sole_frame, found)))
    sides = _legs(tree, chains, q, found)
    lengths, drops = np.array([(leg.length, leg.drop) for leg in sides]).T
    floors = X[:, 2, 3] - [foot.radius for foot in found]
    if np.ptp(floors) > _UNEVEN * lengths.min():
        low, high = (found[k].frame for k in (floors.argmin(), floors.argmax()))
        raise ArgumentError(f'In the posture, "{high}" is {np.ptp(floors):.3g} m above "{low}". They must be level.')
    if (drops > (1 - _UNEVEN) * lengths).any():
        raise ArgumentError(
            "In the posture, a leg is straight, and could not step. Bend the knees, or give no posture."
        )
    middle = X[:, :2, 3].mean(axis=0)
    q[:3] -= *middle, floors.min()
    height = float(center_of_mass(tree, q)[2])
    reach = float(np.sqrt(lengths**2 - drops**2).min())
    if height <= 0:
        raise ArgumentError("In the posture, the feet are not under the robot. Its base must have z up and x forward.")
    return NominalStance(q, found, X[:, :2, 3] - middle, X[:, :3, :3], height, reach, legs, _ranges(robot, sides, q))


def leg_chains(tree: Tree, frames: list[str], *, fewest: int) -> list[list[int]]:
    """The bodies that carry each foot and no other, from the hip down."""
    above = [tree.support([frame]) for frame in frames]
    chains = [[i for i in own if sum(i in other for other in above) == 1] for own in above]
    if short := [frame for frame, chain in zip(frames, chains, strict=True) if len(chain) < fewest]:
        raise ArgumentError(
            f"Each foot needs a leg of its own with {counted(fewest, 'joint')} or more, and {quoted(short)} has none."
        )
    return chains


class _Leg(NamedTuple):
    """A leg, seen from the side."""

    knee: Body
    bend: float  # In the sense of the knee's position, and zero if the leg is straight.
    length: float
    drop: float  # From the hip to the ankle, or to a ball.


def _legs(tree: Tree, chains: list[list[int]], q: Array, feet: tuple[Foot, ...]) -> list[_Leg]:
    """The knee is the pitching joint that best halves the leg. `tree` has the soles."""
    X_WB = world_poses(tree, joint_poses(tree, q))
    legs = []
    for chain, foot, X_WF in zip(chains, feet, frame_poses(tree, q, frames=list(map(sole_frame, feet))), strict=True):
        joints = np.array([X_WB[i][:3:2, 3] for i in chain])
        thighs = joints - joints[0]
        shins = (X_WF[:3:2, 3] if foot.size is None else joints[-1]) - joints
        pitching = np.array([X_WB[i][1, :3] @ tree.bodies[i].S[0, :3] for i in chain])
        lengths = np.linalg.norm([thighs, shins], axis=2)
        k = (lengths.min(axis=0) * np.abs(pitching)).argmax()
        turn = np.arctan2(thighs[k, 1] * shins[k, 0] - thighs[k, 0] * shins[k, 1], thighs[k] @ shins[k])
        legs.append(_Leg(tree.bodies[chain[k]], np.sign(pitching[k]) * turn, lengths[:, k].sum(), -shins[0, 1]))
    return legs


def _ranges(robot: Robot, legs: list[_Leg], q: Array) -> Array:
    ranges = np.stack(robot.limits[:2])
    for knee, bend, _, _ in legs:
        if len(knee.S) == 1 and not knee.is_follower and bend:
            end = q[knee.q] - np.sign(bend) * max(abs(bend) - _LEAST_BEND, 0.0)
            ranges[int(bend < 0), knee.q] = np.clip(end, *ranges[:, knee.q])
    return ranges


def bent_legs(
    robot: Robot,
    tree: Tree,
    feet: tuple[Foot, ...],
    chains: list[list[int]],
    q: Array,
    bend: float,
    joints: list[str] | None = None,
) -> Array:
    """`q` with the hips at `bend` of the legs' lengths above the feet, and those on one level with their soles flat.

    It moves `joints`, or else those of the chains.

    The feet rise towards the base, and shift until they are about the centre of mass, which moves less than they do.
    Each joint starts towards the middle of its range, which tells a knee which way to bend.
    """
    tree = with_soles(tree, feet)
    frames = [sole_frame(foot) for foot in feet]
    goals = frame_poses(tree, q, frames=frames)
    lengths, drops = np.array([(leg.length, leg.drop) for leg in _legs(tree, chains, q, feet)]).T
    goals[:, 2, 3] += np.maximum(drops - bend * lengths, 0)
    radii = [foot.radius for foot in feet]
    if np.ptp(floors := goals[:, 2, 3] - radii) > _LEVEL:
        goals[:, 2, 3] = floors.max() + radii
    for goal, foot in zip(goals, feet, strict=True):
        if foot.size is not None and goal[2, 2] < 1 - _LEVEL:
            goal[:3, :3] = rotation.exp((0, 0, np.arctan2(-goal[0, 1], goal[1, 1])))
    bodies = [tree.bodies[i] for chain in chains for i in chain if not tree.bodies[i].is_follower]
    joints = joints or list(dict.fromkeys(body.joint for body in bodies))
    q = q.copy()
    places = [body.q.start for body in bodies if len(body.S) == 1 and body.joint in joints]
    middles = np.clip(robot.limits[:2], -np.pi, np.pi).mean(axis=0) + _SEED / 10  # A range about zero has a side too.
    q[places] += np.clip(middles - q, -_SEED, _SEED)[places]
    solved = _with_sole_frames(robot, feet)
    matches: Any = ["position" if foot.size is None else "pose" for foot in feet]
    for _ in range(_SHIFTS):
        goals[:, :2, 3] += center_of_mass(tree, q)[:2] - goals[:, :2, 3].mean(axis=0)
        q = np.clip(q, *robot.limits[:2])
        reach = inverse_kinematics(solved, frames, goals, q0=q, match=matches, joints=joints, restarts=0)
        q = np.array(reach.q)
    if max(reach.position_error.max() / lengths.min(), reach.rotation_error.max()) > _UNEVEN:
        raise ArgumentError(
            f'No way was found to bend the legs of "{robot.name}". Give the posture in which it stands.'
        )
    return q


def _with_sole_frames(robot: Robot, feet: tuple[Foot, ...]) -> Robot:
    model = robot.model
    mounts = {frame.name: (frame.link, frame.pose) for frame in model.frames}
    soles = []
    for foot in feet:
        link, X_LF = mounts.get(foot.frame, (foot.frame, np.eye(4)))
        soles.append(Frame(sole_frame(foot), link, X_LF @ foot.pose))
    return Robot(dataclasses.replace(model, frames=(*model.frames, *soles)))
