"""The robot that timing sees when only a group of its joints is timed. It has all the coordinates and mass."""

import dataclasses
import functools
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.transmissions import velocities_of
from torsor.errors import ArgumentError
from torsor.model.groups import carried, joints_of, tied, whole_group
from torsor.planning.timing.trajectories import checked_waypoints
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names, require_robot

_STILL = 1e-9


def group_of(robot: Robot, joints: Names | None) -> Robot:
    """The robot whose other joints have no limits, and no loops."""
    if joints is None:
        return require_robot(robot)
    if not (group := whole_group(require_robot(robot).model, joints)):
        raise ArgumentError("joints names no joint.")
    return _carrying(robot, frozenset(group))


def group_along(robot: Robot, joints: Names | None, waypoints: Any) -> Robot:
    """The `group_of` a path on which the other joints stand still. By default, those are the loops that do."""
    model = require_robot(robot).model
    if (joints is None and not model.loops) or (q := checked_waypoints(waypoints, 1)).shape[1:] != (robot.nq,):
        return robot
    moving = _moving(robot, q)
    if joints is None:
        return _carrying(robot, frozenset(tied(model, {*moving, *(set(robot.joint_names) - _looped(robot))})))
    group = whole_group(model, joints)
    for name in (name for name in moving if name not in group):
        raise ArgumentError(f'"{name}" is not among the joints that are timed, but it moves between the waypoints.')
    return group_of(robot, joints)


def resting_in_loops(robot: Robot, q: Array) -> Array:
    """(nv,): the passive joints of the loops that stand still while the robot moves. Stops or a grasp hold those."""
    moving = _moving(robot, q) if robot.loops else []
    resting = _looped(robot) - tied(robot.model, moving) - set(robot.actuated) if moving else set()
    return np.isin(np.arange(robot.nv), robot.v_index(resting))


def _moving(robot: Robot, q: Array) -> list[str]:
    travel = np.ptp(q, axis=0)
    return [name for name in robot.joint_names if travel[robot.q_slice(name)].max() > _STILL]


def _looped(robot: Robot) -> set[str]:
    return set().union(*(joints_of(robot.model, loop) for loop in robot.loops))


@functools.lru_cache(maxsize=16)
def _carrying(robot: Robot, group: frozenset[str]) -> Robot:
    """The robot whose other joints have no limits. Nor have the actuators that drive those."""
    if len(group) in (0, len(robot.joint_names)):
        return robot
    model, own = robot.model, set(robot.v_index(group).tolist())
    actuators = tuple(a for a in model.actuators if velocities_of(model, kernels_of(robot).tree, a) <= own)
    return Robot(dataclasses.replace(carried(model, group), actuators=actuators, sensors=(), controls=()))
