"""Which joints a search for a path moves, and how far."""

import functools
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.queries.checker import Checker, contents_of
from torsor.dynamics.tree import WORLD
from torsor.errors import ArgumentError
from torsor.limits import MAX_PATH_TRAVEL
from torsor.model.motions import Slide
from torsor.planning import free_coordinates
from torsor.planning.ik.memoize import memoized
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names

_MANY_TURNS = 5 * np.pi  # Limits further apart than this are as good as none.
_NEARBY = 1.0  # In metres.
_SAME = 1e-9


class Region(NamedTuple):
    """A box around the ends of a path. A joint whose `low` is its `high` stands still."""

    low: Array
    high: Array
    least: Array  # Of the ends, as is the next.
    most: Array
    nearby: Array  # How far beyond those to look at first.


def moving_joints(checker: Checker, start: Array, goals: Array, joints: Names | None) -> Array:
    """(nq,). By default all, but for what cannot follow a spline, and fingers that hold something and need not move."""
    robot = checker.robot
    moving = _movable(robot, joints).copy()
    differs = (np.abs(goals - start) > _SAME).any(axis=0)
    if joints is None:
        for i in (i for hold in contents_of(checker).holds for i in hold.fingers):
            own = kernels_of(robot).tree.bodies[i].q
            moving[own] &= differs[own]
    for name in robot.joint_names if (differs & ~moving).any() else ():
        if (differs & ~moving)[robot.q_slice(name)].any():
            free_coordinates.on_a_path(robot, name)  # It explains a joint that no path can move.
            raise ArgumentError(f'"{name}" is not among the joints that may move, but goal differs from start in it.')
    return moving


def region_for(checker: Checker, start: Array, goals: Array, moving: Array) -> Region:
    """The limits. With none, half a turn beyond the ends, or for a joint that slides, beyond all the obstacles."""
    least, most = np.minimum(start, goals.min(axis=0)), np.maximum(start, goals.max(axis=0))
    if (travel := (most - least).max(initial=0)) > MAX_PATH_TRAVEL:
        raise ArgumentError(f"goal is {travel:.3g} from start in one joint, and the limit is {MAX_PATH_TRAVEL:,}.")
    lower, upper = free_coordinates.path_limits(checker.robot)
    slides, _ = _kinds(checker.robot)
    beyond = np.where(upper - lower > _MANY_TURNS, np.pi, np.inf)
    nearby = np.full(len(start), np.inf)
    if slides.any():
        colliders = contents_of(checker).arrangement.colliders
        bounds = colliders["bounds"][colliders["planes"] :]
        scene = np.linalg.norm(bounds["high"].max(axis=0) - bounds["low"].min(axis=0)) if len(bounds) else 0.0
        nearby[slides] = first = _NEARBY + np.linalg.norm((most - least)[slides])
        beyond[slides] = min(first + scene, MAX_PATH_TRAVEL)
    beyond[~moving] = 0.0
    return Region(np.maximum(least - beyond, lower), np.minimum(most + beyond, upper), least, most, nearby)


def without_idle_joints(robot: Robot, region: Region) -> Region:
    """The region without idle joints: those such as a gripper's, which carry no other joint and end where they start.

    With none, the same region.
    """
    idle = (region.least == region.most) & (region.low < region.high) & _kinds(robot)[1]
    if not idle.any():
        return region
    low, high = np.where(idle, region.least, (region.low, region.high))
    return region._replace(low=low, high=high)


@memoized
def _movable(robot: Robot, joints: Names | None) -> Array:
    return free_coordinates.freedom(kernels_of(robot).tree, free_coordinates.on_a_path(robot, joints)).q


@functools.lru_cache(maxsize=16)
def _kinds(robot: Robot) -> tuple[Array, Array]:
    """Which entries of q are slides, and which carry no other joint."""
    bodies = kernels_of(robot).tree.bodies
    slides, is_last = np.zeros(robot.nq, bool), np.ones(robot.nq, bool)
    for body in bodies:
        if not body.is_follower:
            slides[body.q] = isinstance(body.motion, Slide)
        if body.parent != WORLD:
            is_last[bodies[body.parent].q] = False
    return slides, is_last
