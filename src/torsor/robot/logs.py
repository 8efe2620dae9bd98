"""A robot's motion, as a table of numbers or a ROS bag records it."""

import os
from typing import NamedTuple

import numpy as np

from torsor.errors import ArgumentError
from torsor.files import file_name
from torsor.findings import Report
from torsor.formats.bags import is_bag, read_bag
from torsor.formats.tables.motion import read_motion
from torsor.robot.robot import Robot
from torsor.tracing import Array


class Log(NamedTuple):
    """A row for each time, in SI units and the robot's order.

    `v`, `a` and `tau` are `None` if the file has no such column. If it has only some, the others are NaN.
    """

    t: Array
    q: Array
    v: Array | None
    a: Array | None
    tau: Array | None
    report: Report


def read_log(
    path: str | os.PathLike[str], robot: Robot, topic: str | None = None, *, degrees: bool = False, gaps: bool = False
) -> Log:
    """The table in a CSV or other text file, whose header names the time and each joint, or a ROS bag's JointStates.

    topic: which of a bag's, if more than one has the robot's joints.
    degrees: whether angles are in degrees where their column gives no unit.
    gaps: whether a table may have cells with no reading, as a bag may. They are NaN, and rows that lack a position or
        repeat a time are left out.
    """
    if not isinstance(robot, Robot):
        raise ArgumentError(f"robot must be a Robot, as torsor.load gives, not {type(robot).__name__}.")
    if is_bag(file := file_name(path)):
        t, q, *rates, findings = read_bag(file, robot.model, topic, degrees=degrees)
    elif topic is not None:
        raise ArgumentError(f"{file} is not a ROS bag, and has no topics. A bag is a .bag, .mcap or .db3, or a folder.")
    elif file.endswith(".npz"):
        raise ArgumentError(f"{file} is an archive, and a log is a table or a bag. Save a recording as .csv for this.")
    else:
        with np.errstate(over="ignore"):
            t, q, *rates, findings = read_motion(path, robot.model, degrees=degrees, gaps=gaps)
    v, a, tau = (None if np.isnan(columns).all() else columns for columns in rates)
    return Log(t, q, v, a, tau, Report(findings))
