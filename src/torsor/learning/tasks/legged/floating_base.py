"""Takes a legged robot out of its file's scene, and gives it a floating base that has z up and x forward."""

import dataclasses
from typing import Any

import numpy as np

from torsor.arguments import Array, fixed
from torsor.errors import ArgumentError
from torsor.model import Coupling, Joint, Link, Model
from torsor.model.description import GRAVITY, WORLD
from torsor.model.edits import FLOATING_JOINT, lock
from torsor.names import unused
from torsor.robot import Robot
from torsor.spatial import pose

BASE = 0  # The number of the base's body, in the tree of what `floated` gives.
UPRIGHT = "upright"  # The link and the joint that are put above a base whose own axes are not those.
_DUMMY = 0.01  # Of the robot's mass: the most that a link between two joints of a mount has.
_HOLD = 1e3  # In weights, or weights times a metre: the dry friction that keeps a planar robot in its plane.


def mount_of(model: Model) -> list[Joint]:
    """The joints by which a robot hangs in its file: a floating one, a planar walker's three, a test stand's, or none.

    Of several things in a scene, the robot is the one with the most links.
    """
    root = model.links[0]
    on_top = [joint for joint in model.joints if joint.parent == root.name]
    is_bare = root.name == WORLD or (not root.mass and len(on_top) == 1)
    top = max(on_top, key=lambda joint: len(model.subtree(joint.child)), default=None)
    if top is None or not top.nv or not is_bare:
        return [joint for joint in model.joints if joint.parent is None]
    links = {link.name: link for link in model.links}
    most = _DUMMY * sum(link.mass for link in model.links)
    mount = [top]
    while top.type != "floating":
        link = links[mount[-1].child]
        below = [joint for joint in model.joints if joint.parent == link.name]
        if link.collisions or link.visuals or link.mass > most or len(below) != 1 or not below[0].nv:
            break
        mount += below
    return mount


def floated(robot: Robot, up: Any, forward: Any) -> Robot:
    """The robot alone, with no actuators or sensors. The start of its `q` is its base's pose in the world.

    A mount that can travel and rise is part of the problem, as a planar walker's is. The motions that it lacks are
    held by the floating joint's dry friction, so one that faces along x stays in its plane, wherever that is.
    """
    if not (mount := mount_of(robot.model)):
        raise ArgumentError(f'"{robot.name}" is fixed to the world. Load it with floating=True, or give its file.')
    base = mount[-1].child
    q = robot.neutral()
    R_SB = _standing_axes(robot.pose(q, base)[:3, :3], up, forward)
    J = robot.jacobian(q, base, axes="local")[:, robot.v_index([joint.name for joint in mount])]
    J = np.kron(np.eye(2), R_SB) @ J
    is_free = np.diagonal(J @ np.linalg.pinv(J)) > 0.5
    model = _subtree(robot.model, base)
    model = lock(model, _idle_joints(model))
    links, joints = model.links, model.joints
    if not np.array_equal(R_SB, np.eye(3)):
        upright = Link(unused(UPRIGHT, model.frame_names))
        turn = Joint(
            unused(UPRIGHT, model.part_names("joint")), "fixed", upright.name, base, pose=pose((0, 0, 0), R_SB)
        )
        links, joints = (upright, *links), (turn, *joints)
    name = unused(FLOATING_JOINT, {joint.name for joint in joints})
    root = Joint(name, "floating", None, links[0].name)
    if mount[0].type == "floating":
        root = dataclasses.replace(mount[0], parent=None, child=root.child, pose=None, neutral=None)
    elif is_free[3] and is_free[5]:
        root = dataclasses.replace(root, friction=_HOLD * -GRAVITY[2] * robot.mass * ~is_free)
    return Robot(dataclasses.replace(model, links=links, joints=(root, *joints)))


def free_motions(robot: Robot) -> Array:
    """(6,): whether each of the base's velocities is left free by `floated`."""
    friction = robot.model.joints[0].friction
    is_free: Array = friction < -GRAVITY[2] * robot.mass
    return is_free


def nearest_axis(vector: Array) -> Array:
    k = np.abs(vector).argmax()
    axis: Array = np.sign(vector[k]) * np.eye(3)[k] + 0.0
    return axis


def _standing_axes(R_WB: Array, up: Any, forward: Any) -> Array:
    """R_SB, whose rows are forward, left and up in the base's axes. By default, up is as the file places the base."""
    z = nearest_axis(R_WB[2]) if up is None else fixed(up, "up", (3,))
    x = np.eye(3)[2 * int(nearest_axis(z)[0] != 0)] if forward is None else fixed(forward, "forward", (3,))
    y = np.cross(z, x)
    if not np.linalg.norm(y) > 1e-6 * np.linalg.norm(z) * np.linalg.norm(x):
        raise ArgumentError("up and forward are two directions in the base's axes, and cannot be zero or parallel.")
    axes = np.array([np.cross(y, z), y, z])
    R_SB: Array = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return R_SB


def _idle_joints(model: Model) -> list[str]:
    """The joints that move no mass and no shape, as a hand's in a file for kinematics. No step could solve them."""
    shaped = {link.name for link in model.links if link.collisions or link.visuals}
    massless = {finding.name for finding in Robot(model).report if finding.code == "massless-joint"}
    return [j.name for j in model.joints if j.name in massless and shaped.isdisjoint(model.subtree(j.child))]


def _subtree(model: Model, base: str) -> Model:
    """What a link carries, as a fixed robot. Its joints keep their efforts, and those that were driven still are."""
    links = set(model.subtree(base))
    joints = {joint.name for joint in model.joints if joint.parent in links}
    frames = tuple(frame for frame in model.frames if frame.link in links)
    places = links | {frame.name for frame in frames}
    says = model.actuated is not None or model.actuators
    return Model(
        model.name,
        tuple(link for link in model.links if link.name in links),
        tuple(joint for joint in model.joints if joint.name in joints),
        frames=frames,
        loops=tuple(
            loop
            for loop in model.all_loops
            if (joints >= set(loop.terms) if isinstance(loop, Coupling) else links >= {loop.first, loop.second})
        ),
        tendons=tuple(t for t in model.tendons if joints >= set(t.gears) and places >= set(t.frames)),
        cameras=tuple(camera for camera in model.cameras if places >= set(camera.frames)),
        excluded=tuple(pair for pair in model.excluded if links >= set(pair)),
        exclude_overlaps=model.exclude_overlaps,
        gravity=model.gravity,
        actuated=frozenset(joints & set(model.actuated_joints)) if says else None,
        configurations=tuple(
            (name, {joint: value for joint, value in positions.items() if joint in joints})
            for name, positions in model.configurations
        ),
        groups=tuple((name, tuple(joint for joint in group if joint in joints)) for name, group in model.groups),
        fluid=model.fluid,
        findings=model.findings,
    )
