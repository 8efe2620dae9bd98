"""Reads a table of joint positions, each with where a tool was measured to be."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ModelError, quoted
from torsor.files import file_name
from torsor.findings import Finding
from torsor.formats.tables.motion import read_motion
from torsor.model import Joint, Link, Model
from torsor.spatial import pose, rotation

_POSITION, _QUATERNION = ("x", "y", "z"), ("qw", "qx", "qy", "qz")
_UNIT = 0.01  # How far from 1 a quaternion's length may be.


class Measurements(NamedTuple):
    q: Array
    measured: Array  # (rows, 3), or (rows, 4, 4) if the table has a quaternion.
    findings: list[Finding]


def read_poses(
    path: str | os.PathLike[str], joints: Sequence[Joint], *, degrees: bool, columns: Mapping[str, Any] | None
) -> Measurements:
    """The columns are a motion's, with no time: those of `joints`, then x, y and z, and perhaps qw, qx, qy and qz."""
    file = file_name(path)
    if clashes := [joint.name for joint in joints if joint.name in _POSITION + _QUATERNION]:
        raise ModelError(f"the joints {quoted(clashes)} have the names of the tool's columns. Rename them.", file)
    # To the reader of motions, each of the tool's numbers is one more slider.
    parts = [(j.name, j.type, {"lower": j.lower, "upper": j.upper}) for j in joints]
    parts += [(name, "prismatic", {}) for name in _POSITION + _QUATERNION]
    row = tuple(Joint(name, kind, str(k), str(k + 1), **limits) for k, (name, kind, limits) in enumerate(parts))
    model = Model("", tuple(Link(str(k)) for k in range(len(row) + 1)), row)
    if isinstance(columns, Mapping) and isinstance(listed := columns.get("q"), Sequence) and len(listed) == len(joints):
        columns = {k: x for k, x in columns.items() if k != "q"} | {
            j.name: x for j, x in zip(joints, listed, strict=True)
        }
    motion = read_motion(file, model, degrees=degrees, columns=columns, rate=1.0, optional=_QUATERNION)
    q, positions, quaternions = np.split(motion.q, [-7, -4], axis=1)
    if np.isnan(quaternions).all():
        return Measurements(q, positions, motion.findings)
    if len(wrong := np.flatnonzero(~(np.abs(np.linalg.norm(quaternions, axis=1) - 1) < _UNIT))):
        message = f"in row {wrong[0] + 1} of the numbers, qw, qx, qy and qz are not all there, or are not of length 1."
        raise ModelError(message, file)
    return Measurements(q, pose(positions, rotation.from_quaternion(quaternions)), motion.findings)
