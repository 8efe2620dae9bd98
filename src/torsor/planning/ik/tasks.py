"""IK tasks: what is asked of a robot's frames, each one's error, and its Jacobian."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.dynamics.jacobians import frame_jacobians
from torsor.dynamics.kinematics import frame_poses
from torsor.dynamics.tree import Tree
from torsor.errors import ArgumentError, counted, quoted
from torsor.model.configurations import finite, fitted
from torsor.model.coordinates import name_list
from torsor.planning.ik.memoize import memoized
from torsor.robot import Robot, kernels_of
from torsor.spatial import quaternions
from torsor.spatial.transforms import checked_poses
from torsor.spatial.vectors import across, cross, join

Match: TypeAlias = Literal["pose", "position", "rotation", "axis", "direction"]
Matches: TypeAlias = Match | Sequence[Match] | None

_IDENTITY = np.eye(4)


class IKTask(NamedTuple):
    frame: str
    match: Match
    axis: tuple[float, ...]  # A unit vector in the frame.

    @property
    def has_position(self) -> bool:
        return self.match in ("pose", "position", "axis")

    @property
    def turns(self) -> Array:
        """The directions, in the frame, about which it may not turn freely."""
        if self.match in ("axis", "direction"):
            return np.stack(across(np.array(self.axis)))
        return np.eye(3)[: 0 if self.match == "position" else 3]


class TaskError(NamedTuple):
    """One frame's errors, in its own axes, and the rows of its Jacobian that lessen them. Either may be empty."""

    turn: Array
    shift: Array
    J_turn: Array
    J_shift: Array


def checked_tasks(
    robot: Robot, frame: str | Iterable[str], target: ArrayLike, match: Matches, axis: ArrayLike
) -> tuple[tuple[IKTask, ...], Array]:
    """The tasks that were asked for, with the targets as (..., frames, 4, 4)."""
    given = real(target, "target")
    are_points = given.shape[-1:] == (3,)
    tasks = _tasks(robot, frame, match, axis, are_points)
    X_WT = checked_poses(_translations(given) if are_points else given, "target")
    if isinstance(frame, str):
        return tasks, X_WT[..., None, :, :]
    if X_WT.shape[-3:-2] != (len(tasks),):
        raise ArgumentError(
            f"For a list of {counted(len(tasks), 'frame')}, target must have shape (..., {len(tasks)}, 4, 4), or "
            f"(..., {len(tasks)}, 3) for positions, not {given.shape}."
        )
    return tasks, X_WT


def _translations(points: Array) -> Array:
    """The poses of these points. `pose` would take as long to broadcast as a differential step does in all."""
    X = np.empty_like(points, shape=(*points.shape[:-1], 4, 4))
    X[...], X[..., :3, 3] = _IDENTITY, points
    return X


@memoized
def _tasks(robot: Robot, frame: Any, match: Matches, axis: ArrayLike, are_points: bool) -> tuple[IKTask, ...]:
    tree = kernels_of(robot).tree
    frames = name_list(frame, "frame")
    if not frames:
        raise ArgumentError("Name at least one frame to move.")
    for name in frames:
        tree.anchor(name)
    match = ("position" if are_points else "pose") if match is None else match
    matches: list[Any] = list(match) if isinstance(match, list | tuple) else [match] * len(frames)
    if len(matches) != len(frames) or not all(isinstance(m, str) and m in get_args(Match) for m in matches):
        raise ArgumentError(f"match must be one of {quoted(get_args(Match))}, or one for each frame, not {match!r}.")
    if are_points and set(matches) != {"position"}:
        raise ArgumentError(f"With match={match!r}, target must be a (4, 4) pose. See torsor.pose.")
    axes = finite(fitted(axis, "axis", (len(frames), 3)), "axis")
    lengths = np.linalg.norm(axes, axis=1, keepdims=True)
    if np.ndim(axis) == 0 or not lengths.all():
        raise ArgumentError(f"axis must be a direction in the frame, such as (0, 0, 1), not {axis!r}.")
    return tuple(map(IKTask, frames, matches, map(tuple, (axes / lengths).tolist())))


def arm_length(tree: Tree, frame: str) -> float:
    """The way from the first joint to the frame, through the others."""
    body, X_BF = tree.anchor(frame)
    offsets = [X_BF, *(tree.bodies[i].X_PJ for i in tree.ancestry(body))][:-1]
    return math.fsum(np.linalg.norm(X[:3, 3]) for X in offsets)


def task_errors(tree: Tree, tasks: Sequence[IKTask], q: Array, X_WT: Array) -> list[TaskError]:
    """A turn by θ has the length 2·sin(θ/2), which needs no arctangent and grows all the way to a half turn."""
    jacobians = frame_jacobians(tree, q, frames=[task.frame for task in tasks], axes="local")
    found = []
    for task, J, (R_FT, p_FT) in zip(tasks, jacobians, _seen(tree, tasks, q, X_WT), strict=True):
        turn = 2 * least_turn(task, R_FT)[1:]
        turns = task.turns
        shifts = slice(3 * task.has_position)
        rows = (turns @ turn, turns @ J[:3]) if len(turns) else (turn[:0], J[:0])
        found.append(TaskError(rows[0], p_FT[shifts], rows[1], J[3:][shifts]))
    return found


def errors(tree: Tree, tasks: Sequence[IKTask], q: Array, X_WT: Array) -> Array:
    """(frames, 2): the distance and the angle to each target, or zero for what is not asked."""
    found = np.zeros_like(q, shape=(len(tasks), 2))
    for k, (task, (R_FT, p_FT)) in enumerate(zip(tasks, _seen(tree, tasks, q, X_WT), strict=True)):
        if task.has_position:
            found[k, 0] = np.linalg.norm(p_FT)
        if len(task.turns):
            turn = least_turn(task, R_FT)
            found[k, 1] = 2 * np.arctan2(np.linalg.norm(turn[1:]), turn[0])
    return found


def _seen(tree: Tree, tasks: Sequence[IKTask], q: Array, X_WT: Array) -> list[tuple[Array, Array]]:
    """Each target's rotation and position, from its frame."""
    X_WF = frame_poses(tree, q, frames=[task.frame for task in tasks])
    return [(F[:3, :3].T @ T[:3, :3], (T[:3, 3] - F[:3, 3]) @ F[:3, :3]) for F, T in zip(X_WF, X_WT, strict=True)]


def least_turn(task: IKTask, R_FT: Array) -> Array:
    """The quaternion, with w ≥ 0, of the least turn that meets a task."""
    if len(task.turns) != 2:
        return quaternions.from_matrix(R_FT)
    axis = np.array(task.axis)
    halfway = axis + R_FT @ axis
    halfway = np.where(halfway @ halfway < 1e-16, task.turns[0], halfway)  # Opposed axes can turn any way.
    turn: Array = join(abs(axis @ halfway)[None], cross(axis, halfway)) / np.linalg.norm(halfway)
    return turn
