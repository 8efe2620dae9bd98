"""Legs with closed loops: which joints a motor can drive, and rods that a file has pinned too tightly to move."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.loop_constraints import loop_jacobian, row_weights, velocities_of
from torsor.dynamics.row_spaces import NEGLIGIBLE
from torsor.errors import ArgumentError, RobotPhysicsError, quoted, warn
from torsor.model import Joint, Loop, Model
from torsor.model.groups import joints_of
from torsor.model.quarter_turns import squared
from torsor.robot import Robot, kernels_of


def linkage_joints(robot: Robot) -> list[str]:
    """The joints that are in any loop."""
    tree = kernels_of(robot).tree
    tied = {k for loop in tree.loops for k in velocities_of(tree, loop)}
    return [name for name in robot.joint_names if robot.v_index(name)[0] in tied]


def linkage_springs(robot: Robot) -> list[str]:
    """Those of them that are springs, and not how the linkage is meant to move."""
    tied = linkage_joints(robot)
    return [
        joint.name for joint in robot.model.joints if joint.name in tied and joint.nq == 1 and joint.stiffness.any()
    ]


def independent_joints(robot: Robot, q: Array, first: tuple[str, ...]) -> list[str]:
    """Joints that can all have a servo without any fighting another through a loop. `first` are preferred, in order."""
    springs = linkage_springs(robot)
    motions = _motions(robot, q, springs)
    chosen: list[str] = []
    for name in dict.fromkeys((*first, *robot.actuated)):
        rows = motions[robot.v_index([*chosen, name])]
        if len(rows) == len(chosen) + 1 == np.linalg.matrix_rank(rows, NEGLIGIBLE**0.5):
            chosen.append(name)
    return chosen


def loosened(robot: Robot) -> Robot:
    """The robot with ball ends on the rod of each loop that could otherwise move only by bending its springs.

    Files for engines with soft joints often have hinges there, whose axes are a little out of line.
    """
    if not robot.loops:
        return robot
    model = squared(robot.model).model
    changed = []
    for loop in (loop for loop in model.loops if isinstance(loop, Loop)):
        if not _can_move(model, loop.name):
            looser = next((each for each in _with_ball_ends(model, loop) if _can_move(each, loop.name)), model)
            changed += [loop.name] * (looser is not model)
            model = looser
    if changed:
        warn(f'As they are written, the loops {quoted(changed)} of "{robot.name}" jam. Their rods are given ball ends.')
    return Robot(model)


def assembled(robot: Robot, q: Array, held: list[str]) -> Array:
    """`q` with the loops closed, and if that is possible with their springs as they are."""
    try:
        return np.array(robot.assemble(q, hold=[*held, *linkage_springs(robot)]))
    except RobotPhysicsError:
        pass
    try:
        return np.array(robot.assemble(q, hold=held))
    except RobotPhysicsError as error:
        raise ArgumentError(
            f'"{robot.name}" cannot be assembled. {str(error).partition(" No pose")[0]} Give a posture that names '
            'fewer joints. If a limit in the loop is wrong, give ts.load(path).replace({"JOINT.upper": ...}).'
        ) from None


def sagged(robot: Robot, q: Array, torque: Array, legs: tuple[str, ...]) -> Array:
    """`q` with the linkages' springs bent to give the joints' `torque` that no motor can, and the loops left open."""
    springs = linkage_springs(robot)
    motions = _motions(robot, q, independent_joints(robot, q, legs))
    forces = np.linalg.lstsq(motions[robot.v_index(springs)].T, motions.T @ torque, rcond=NEGLIGIBLE**0.5)[0]
    joints = {joint.name: joint for joint in robot.model.joints}
    stiffness, rest = np.hstack([[joints[name].stiffness, joints[name].spring_reference] for name in springs])
    q = q.copy()
    q[robot.q_index(springs)] = rest - forces / stiffness
    return q


def unit_motions(robot: Robot, q: Array, joints: list[str]) -> Array:
    """(nv, n): the velocities for a unit of each rate of these joints, while the base and the others are still."""
    driven = robot.v_index(joints)
    if not robot.loops:
        return np.eye(robot.nv)[:, driven]
    motions = _motions(robot, q, [robot.joint_names[0]])
    return motions @ np.linalg.pinv(motions[driven], NEGLIGIBLE**0.5)


def _motions(robot: Robot, q: Array, held: list[str]) -> Array:
    """(nv, n): an orthonormal basis of the velocities that keep the loops closed and those joints still."""
    kernels = kernels_of(robot)
    K = row_weights(kernels.tree)[:, None] * kernels[loop_jacobian](q)
    _, values, Vt = np.linalg.svd(np.vstack([K, np.eye(robot.nv)[robot.v_index(held)]]))
    basis: Array = Vt[np.sum(values > NEGLIGIBLE) :].T
    return basis


def _can_move(model: Model, loop: str) -> bool:
    """Whether, as it is drawn, one loop lets any of its joints of one coordinate move while its springs are still."""
    robot = Robot(dataclasses.replace(model, loops=tuple(each for each in model.loops if each.name == loop)))
    scalars = [name for name in linkage_joints(robot) if len(robot.v_index(name)) == 1]
    motions = _motions(robot, robot.neutral(), linkage_springs(robot))
    return bool(np.abs(motions[robot.v_index(scalars)]).max(initial=0.0) > NEGLIGIBLE**0.5)


def _with_ball_ends(model: Model, loop: Loop) -> Iterator[Model]:
    """The model with a ball for the loop's cut, and then also for the free hinge at the other end of its rod."""
    loops = tuple(dataclasses.replace(loop, type="point") if each.name == loop.name else each for each in model.loops)
    if loop.type != "weld":
        yield (model := dataclasses.replace(model, loops=loops))
        named = {*(model.actuated or ()), *(joint for _, positions in model.configurations for joint in positions)}
        for old in (joint for joint in model.joints if joint.name in joints_of(model, loop) - named):
            is_free = old.type in ("revolute", "continuous") and np.isinf(old.bounds).all() and not old.stiffness.any()
            if is_free and old.child in (loop.first, loop.second):
                ball = Joint(old.name, "ball", old.parent, old.child, pose=old.pose, damping=old.damping)
                yield dataclasses.replace(model, joints=tuple(ball if j is old else j for j in model.joints))
