"""The motors and gears between what a drive logs and what its joint does."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, real
from torsor.errors import ArgumentError, quoted
from torsor.findings import Report
from torsor.model.configurations import PerJoint, finite, per_joint
from torsor.model.tendons import Tendon
from torsor.names import unused
from torsor.records import read_only
from torsor.robot import Robot
from torsor.robot.robot import require_robot

_DEPENDENT = 1e6  # The condition number of couplings that no motors could tell apart.


class Drives:
    """A robot's motors, one for each velocity, and named after it. It never changes, and it pickles.

    The motors turn by `ratios @ q`, and give the joints the torques `ratios.T @ (gains * currents)`.

    gains: each motor's torque for a unit of what is logged, such as N m/A. A number, an array or `{joint: gain}`.
    ratios: a motor's turns for one of its joint, likewise. For a motor that several joints turn, give a matrix with a
        row for each motor, or `{joint: {joint: ratio, other joint: ratio}}`.
    motor_angles: whether the log's positions and their rates are the motors', and not the joints'.
    """

    def __init__(self, robot: Robot, *, gains: PerJoint = 1.0, ratios: Any = 1.0, motor_angles: bool = False) -> None:
        self._names = require_robot(robot).model.coordinates.labels(velocities=True)
        self._gains = finite(per_joint(robot.model, gains, "gains", np.ones(robot.nv)), "gains")
        self._ratios = finite(_matrix(robot, ratios), "ratios")
        self._motor_angles = bool(motor_angles)
        self._uncertainty = np.zeros(robot.nv)
        self._report = Report([])
        for what, numbers in (("gain", self._gains), ("ratio to its own joint", np.diagonal(self._ratios))):
            if not numbers.all():
                raise ArgumentError(f'The motor of "{self._names[np.abs(numbers).argmin()]}" has a {what} of 0.')
        if np.linalg.cond(self.couplings) > _DEPENDENT:
            raise ArgumentError("With these ratios some motion of the joints turns no motor. Check the couplings.")
        is_coupled = (self._ratios != np.diag(np.diagonal(self._ratios))).any(axis=0)
        several = [
            name for name, owner in zip(self._names, robot.model.coordinates.owners(), strict=True) if name != owner
        ]
        if several and (motor_angles or is_coupled.any()):
            raise ArgumentError(f"Couplings and motors' angles are for joints of one axis, not {quoted(several)}.")

    def __repr__(self) -> str:
        pairs = zip(self._names, self._gains, self._uncertainty, strict=True)
        gains = ", ".join(f"{name} {gain:.5g}" + f" ± {doubt:.2g}" * bool(doubt) for name, gain, doubt in pairs)
        return f"<Drives with the gains {gains}>"

    @property
    def gains(self) -> Array:
        """(nv,): each motor's torque for a unit of what is logged."""
        return read_only(self._gains)

    @property
    def ratios(self) -> Array:
        """(nv, nv): each motor's turns for one of each joint."""
        return read_only(self._ratios)

    @property
    def couplings(self) -> Array:
        """(nv, nv): the ratios, each as a share of the motor's ratio to its own joint."""
        return np.asarray(self._ratios / np.diagonal(self._ratios)[:, None])

    @property
    def uncertainty(self) -> Array:
        """(nv,): the standard deviation of gains that were found. It is 0 for those that were given."""
        return read_only(self._uncertainty)

    @property
    def report(self) -> Report:
        """Any reason to doubt gains that were found."""
        return self._report

    def torques(self, currents: ArrayLike) -> Array:
        """(..., nv): the joints' torques from the motors' currents."""
        return mixed(self._ratios.T * self._gains, real(currents, "currents", self._gains.shape))

    def currents(self, torques: ArrayLike) -> Array:
        """(..., nv): the currents that give these torques."""
        return mixed(np.linalg.inv(self._ratios.T * self._gains), real(torques, "torques", self._gains.shape))

    def joint_motion(self, logged: ArrayLike) -> Array:
        """(..., nv): the joints' positions, or their rates, from what is logged."""
        values = real(logged, "the logged motion")
        return mixed(np.linalg.inv(self._ratios), values) if self._motor_angles else values


def found(drives: Drives, gains: Array, uncertainty: Array, report: Report) -> Drives:
    """The drives with other gains."""
    new = copy.copy(drives)
    new._gains, new._uncertainty, new._report = gains, uncertainty, report
    return new


def mixed(matrix: Array, rows: Array) -> Array:
    """The matrix times each row. A NaN reaches only the entries that depend on it."""
    is_used = np.abs(matrix) > 1e-12 * np.abs(matrix).max(axis=1, keepdims=True)
    return np.stack([rows[..., used] @ own[used] for own, used in zip(matrix, is_used, strict=True)], axis=-1)


def with_coupled_motors(robot: Robot, drives: Drives | None) -> tuple[Robot, list[str]]:
    """The robot with a tendon for each motor that several joints turn, and the names of those.

    Such a motor's friction and inertia belong to no one joint. The tendon's length is its angle over its own ratio.
    """
    if drives is None:
        return robot, []
    names = robot.model.coordinates.labels(velocities=True)
    if not isinstance(drives, Drives) or drives._names != names:
        raise ArgumentError(f"drives must be a Drives that was made for the joints {quoted(names)}.")
    tendons = {tendon.name: tendon for tendon in robot.model.tendons}
    motors = []
    for joint, row in zip(names, drives.couplings, strict=True):
        if len(gears := {names[k]: row[k] for k in np.flatnonzero(row)}) > 1:
            name = unused(f"{joint}_drive", {each.name for each in robot.model.joints})
            if name in tendons and (dict(tendons[name].gears) != gears or tendons[name].branches):
                raise ArgumentError(f'The robot has a tendon "{name}" with other gears than these drives.')
            tendons.setdefault(name, Tendon(name, gears))
            motors.append(name)
    return (Robot(dataclasses.replace(robot.model, tendons=tuple(tendons.values()))) if motors else robot), motors


def _matrix(robot: Robot, ratios: Any) -> Array:
    if not isinstance(ratios, Mapping) and real(ratios, "ratios").ndim == 2:
        if (matrix := np.array(real(ratios, "ratios"), float)).shape != (robot.nv, robot.nv):
            raise ArgumentError(f"A matrix of ratios must have shape {robot.nv, robot.nv}, not {matrix.shape}.")
        return matrix
    rows = {k: row for k, row in ratios.items() if isinstance(row, Mapping)} if isinstance(ratios, Mapping) else {}
    plain = {k: ratio for k, ratio in ratios.items() if k not in rows} if rows else ratios
    matrix = np.diag(per_joint(robot.model, plain, "ratios", np.ones(robot.nv)))
    for joint, row in rows.items():
        matrix[robot.v_slice(joint)] = per_joint(robot.model, row, f'ratios["{joint}"]', np.zeros(robot.nv))
    return matrix
