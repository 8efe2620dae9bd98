"""A robot's motion, as a table of numbers, a ROS bag or a recording has it."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, ModelError, quoted, unknown_name
from torsor.files import file_name
from torsor.findings import Report
from torsor.formats.bags.reading import is_bag, read_bag
from torsor.formats.tables.motion import read_motion
from torsor.robot.robot import Robot, require_robot
from torsor.simulation.recording.recording import Recording, recorded_labels


class Log(NamedTuple):
    """A robot's logged motion, with a row for each time, in SI units and the robot's order.

    `v`, `a` and `tau` are `None` if the file has no such column. If it has only some, the others are NaN.
    """

    t: Array
    """(rows,): the times, in seconds."""
    q: Array
    """(rows, nq): the positions."""
    v: Array | None
    """(rows, nv): the velocities."""
    a: Array | None
    """(rows, nv): the accelerations."""
    tau: Array | None
    """(rows, nv): the torques, or the motors' currents if those were asked for."""
    report: Report
    """What was assumed, mended or left out in reading the file."""


def read_log(
    path: str | os.PathLike[str],
    robot: Robot,
    topic: str | None = None,
    *,
    degrees: bool = False,
    gaps: bool = False,
    columns: Mapping[str, Any] | None = None,
    rate: float | None = None,
    currents: bool = False,
) -> Log:
    """The table in a CSV or other text file, whose header names the time and each joint, or a ROS bag's JointStates.

    A recording's .npz file serves too.
    topic: which of a bag's topics, or of a recording's robots, if more than one has the robot's joints.
    degrees: whether angles are in degrees where their column gives no unit.
    gaps: whether a table may have cells with no reading, as a bag may. They are NaN, and rows that lack a position or
        repeat a time are left out.
    columns: where things are in a table that has no header, or one in other words, as {"time": 0, "q": range(1, 7)}.
        A column is a number from 0, or a name in the header.
    rate: a table's rows a second, in place of a column of times.
    currents: whether `.tau` is to have a table's motor currents, in A. It does if `columns` has "current".
    """
    require_robot(robot)
    file = file_name(path)
    if (columns is not None or rate is not None) and (is_bag(file) or file.lower().endswith(".npz")):
        raise ArgumentError(f"{file} has its own names and times. Only a table takes columns and a rate.")
    if is_bag(file):
        t, q, *rates, findings = read_bag(file, robot.model, topic, degrees=degrees)
    elif file.lower().endswith(".npz"):
        return _recorded(file, robot, topic)
    elif topic is not None:
        raise ArgumentError(f"{file} is not a ROS bag, and has no topics. A bag is a .bag, .mcap or .db3, or a folder.")
    else:
        t, q, *rates, findings = read_motion(
            path, robot.model, degrees=degrees, gaps=gaps, columns=columns, rate=rate, currents=currents
        )
    v, a, tau = (None if np.isnan(columns).all() else columns for columns in rates)
    return Log(t, q, v, a, tau, Report(findings))


def _recorded(file: str, robot: Robot, name: str | None) -> Log:
    recording = Recording.load(file)
    if recording.t.ndim > 1:
        raise ModelError("the recording is of a batch, and a log is of one world. Record that one alone.", file)
    if name is not None and name not in recording.names:
        raise unknown_name("moving body or robot", name, recording.names)
    positions, velocities = (robot.model.coordinates.labels(velocities=rates) for rates in (False, True))
    labels = {each: recorded_labels(recording, each) for each in recording.names if name in (None, each)}
    lacking = {each: [label for label in positions if label not in own] for each, (own, _) in labels.items()}
    if len(whole := [each for each in labels if not lacking[each]]) > 1:
        raise ArgumentError(f"{file} has the robot's joints in {quoted(whole)}. Give one of those as the topic.")
    if not whole:
        least = min(lacking.values(), key=len, default=positions)
        raise ModelError(f"nothing recorded has all the robot's joints. The nearest lacks {quoted(least)}.", file)
    (q, v, tau), (own_positions, own_velocities) = recording[whole[0]], labels[whole[0]]
    i, j = [own_positions.index(x) for x in positions], [own_velocities.index(x) for x in velocities]
    return Log(recording.t, q[:, i], v[:, j], None, tau[:, j], Report([]))
