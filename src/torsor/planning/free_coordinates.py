"""Which of a robot's coordinates a search may change."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, real
from torsor.collision.queries.checker import Checker
from torsor.dynamics.loop_constraints import velocities_of
from torsor.dynamics.tree import Gearing, Tree
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.model.configurations import checked_positions, start_pose
from torsor.model.groups import tied
from torsor.model.motions import Turn
from torsor.records import read_only
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names

_PAST_LIMIT = 1e-3  # A joint may start this far outside its limits, as a simulated one is at its stop.


class Freedom(NamedTuple):
    """Masks, and what pairs an entry of `v` with one of `q`."""

    v: Array  # (nv,): what may move.
    q: Array  # (nq,): the same.
    position: Array  # (nv,): an index in `q`. Only a motion whose positions add like its velocities has limits.
    adds: Array  # (nv,): whether it is such a motion.
    is_periodic: Array  # (nq,): whether a whole turn changes nothing.


def freedom(tree: Tree, velocities: Iterable[int]) -> Freedom:
    v = np.isin(np.arange(tree.nv), list(velocities))
    q = np.zeros(tree.nq, bool)
    position, adds = np.zeros(tree.nv, int), np.zeros(tree.nv, bool)
    is_periodic = np.ones(tree.nq, bool)
    for body in tree.bodies:
        own = np.arange(tree.nq)[body.q]
        q[body.q], position[body.v], adds[body.v] = v[body.v].any(), own[: len(body.S)], len(own) == len(body.S)
        is_periodic[body.q] &= isinstance(body.motion, Turn) and not body.motion.pitch and body.multiplier % 1 == 0
    for place, _ in (term for loop in tree.loops if isinstance(loop, Gearing) for term in loop.terms):
        is_periodic[place.q] = False
    return Freedom(v, q, position, adds, is_periodic)


def allowed(robot: Robot, joints: Names | None) -> set[int]:
    """The entries of `v` that belong to the joints, or all of them."""
    return set(range(robot.nv) if joints is None else robot.v_index(joints).tolist())


def on_a_path(robot: Robot, joints: Names | None) -> set[int]:
    """The velocities that a path may change: those of the allowed joints that can follow a spline."""
    tree = kernels_of(robot).tree
    velocities = allowed(robot, joints)
    unfit = in_loops(tree) | set(np.flatnonzero(~freedom(tree, ()).adds).tolist())
    if joints is not None and velocities & unfit:
        raise ArgumentError(
            f'A path cannot move "{robot.model.coordinates.owners()[min(velocities & unfit)]}", which is in a loop, or '
            "is a ball or floating joint. Leave it where it starts. For a base that drives, use a planar joint."
        )
    return velocities - unfit


def in_loops(tree: Tree) -> set[int]:
    """The entries of `v` that can open a loop."""
    return set().union(*(velocities_of(tree, loop) for loop in tree.loops))


def useful(robot: Robot, frames: Iterable[str], allowed: set[int]) -> set[int]:
    """The allowed entries of `v` that move a frame, or keep closed a loop that those would open."""
    tree = kernels_of(robot).tree
    owners = robot.model.coordinates.owners()
    moving = allowed & {k for i in tree.support(frames) for k in range(tree.nv)[tree.bodies[i].v]}
    joints = tied(robot.model, {owners[k] for k in moving}, {owners[k] for k in allowed})
    return moving | {k for k in allowed & in_loops(tree) if owners[k] in joints}


def loops_moved(tree: Tree, velocities: Iterable[int]) -> tuple[Array, Array]:
    """The numbers of the loops that these entries of `v` can open, and the rows of those."""
    moving = set(velocities)
    loops = [k for k, loop in enumerate(tree.loops) if moving & velocities_of(tree, loop)]
    rows = [row for k in loops for row in range(tree.loop_rows)[tree.loops[k].rows]]
    return np.array(loops, int), np.array(rows, int)


def limits_unless_carried(robot: Robot, moving: Iterable[int]) -> tuple[Array, Array]:
    """The limits on `q`, but none for a loop's joints that do not move: a simulated gripper presses into its stops."""
    tree = kernels_of(robot).tree
    is_carried = freedom(tree, in_loops(tree).difference(moving)).q
    lower, upper = robot.limits[:2]
    return read_only(np.where(is_carried, -np.inf, lower)), read_only(np.where(is_carried, np.inf, upper))


@functools.lru_cache(maxsize=16)
def path_limits(robot: Robot) -> tuple[Array, Array]:
    return limits_unless_carried(robot, ())


def within_path_limits(robot: Robot, q: Array, name: str) -> Array:
    """`q`, clipped to the limits, which it may pass only a little."""
    lower, upper = path_limits(robot)
    clipped = np.minimum(np.maximum(q, lower), upper)
    if (is_past := clipped != q).any():
        check_within_limits(robot, q, name, is_past)
    return clipped


def positions(robot: Robot, value: Any, name: str, rest: Array | None = None) -> Array:
    """A whole `q` with any leading axes, or `{joint: value}` in place of part of `rest` or of the robot's start."""
    rest = start(robot) if rest is None else rest
    is_plain = type(value) is np.ndarray and value.dtype == float and value.shape == rest.shape == (robot.nv,)
    if is_plain and math.isfinite(sum(value.tolist())):  # What a control loop gives, with no quaternion to check.
        return np.array(value)
    shape = rest.shape if isinstance(value, Mapping) else real(value, name).shape[:-1] + rest.shape
    return checked_positions(robot.model, value, name, np.broadcast_to(rest, shape))


@functools.lru_cache(maxsize=16)
def start(robot: Robot) -> Array:
    return read_only(start_pose(robot.model))


def one_position(robot: Robot, value: Any, name: str, rest: Array | None = None) -> Array:
    q = positions(robot, value, name, rest)
    if q.ndim > 1:
        raise ArgumentError(f"{name} must be one configuration, of shape {q.shape[-1:]}, not {q.shape}.")
    return q


def check_within_limits(robot: Robot, q: Array, name: str, among: Array | bool = True) -> None:
    """Refuses a q that is well outside the limits, in the entries that `among` marks."""
    lower, upper = robot.limits[:2]
    for *row, j in np.argwhere(among & ((q < lower - _PAST_LIMIT) | (q > upper + _PAST_LIMIT))):
        raise RobotPhysicsError(
            f'{name} has "{robot.model.coordinates.labels(velocities=False)[j]}" at {q[(*row, j)]:.6g}, outside its '
            f"limits of {lower[j]:g} to {upper[j]:g}."
        )


def check_checker(checker: Checker, robot: Robot | None = None) -> None:
    """A world may have stood the robot somewhere else, and the answer would then be checked in the wrong place."""
    if not isinstance(checker, Checker):
        raise ArgumentError(f"checker must be what world.checker(name) gives, not {type(checker).__name__}.")
    ours, theirs = robot or checker.robot, checker.robot
    if ours is theirs:
        return
    if ours.joint_names != theirs.joint_names or not np.array_equal(ours.model.placement, theirs.model.placement):
        raise ArgumentError(
            "The checker's robot has other joints than this one, or stands elsewhere in its world. "
            "Pass checker.robot as the robot."
        )
