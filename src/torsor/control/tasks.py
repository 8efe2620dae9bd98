"""What a whole-body controller is asked to do. Each task is rows of J·a that should follow a spring and a damper."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape
from torsor.control.foot_contacts import frame_motion
from torsor.control.pose_parts import offset, part_of, shapes_of
from torsor.control.whole_body_qp import Cost
from torsor.dynamics.configurations import difference
from torsor.dynamics.crba import center_of_mass, centroidal_matrix
from torsor.dynamics.manipulability import ROWS, Part
from torsor.dynamics.support_wrench import momentum_bias
from torsor.dynamics.tree import Tree
from torsor.errors import ArgumentError, unknown_name
from torsor.model.configurations import fitted, nonnegative, per_joint
from torsor.robot import Robot


class Error(NamedTuple):
    """How far a task is from its target, and how fast it moves. Its acceleration is J·a + bias."""

    offset: Array
    velocity: Array
    J: Array
    bias: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(ABC):
    """The base of whole-body tasks.

    A task asks for the target's acceleration + kp·(target − position) + kd·(its velocity − velocity).

    `weight`, `kp` and `kd` are each one number, or one for each row. `kd` is 2·√kp unless it is given.
    """

    weight: Any = 1.0
    kp: Any = 100.0
    kd: Any = None

    @abstractmethod
    def _shapes(self, robot: Robot) -> tuple[Shape, Shape]:
        """The shapes of a target, and of its velocity."""

    @abstractmethod
    def _error(self, robot: Robot, tree: Tree, q: Array, v: Array, target: Array) -> Error: ...

    def _per_row(self, robot: Robot, value: Any, name: str) -> Array:
        return fitted(value, name, self._shapes(robot)[1])

    def _setting(self, robot: Robot, value: Any, name: str) -> Array:
        return nonnegative(self._per_row(robot, value, name), name)

    def _gains(self, robot: Robot, name: str) -> Array:
        kp = self._setting(robot, self.kp, f"{name}: kp")
        return np.stack([kp, 2 * np.sqrt(kp) if self.kd is None else self._setting(robot, self.kd, f"{name}: kd")])

    def _cost(self, robot: Robot, error: Error, gains: Array, rates: Sequence[Array], weight: Array) -> Cost:
        """The task's rows of the cost. `rates` are the target's velocity and acceleration."""
        wanted = rates[1] + gains[0] * error.offset + gains[1] * (rates[0] - error.velocity)
        return Cost(error.J, wanted - error.bias, weight)


@dataclass(frozen=True, eq=False, kw_only=True)
class CenterOfMassTask(Task):
    """A task for the centre of mass. Its target is a point in the world."""

    def _shapes(self, robot: Robot) -> tuple[Shape, Shape]:
        return (3,), (3,)

    def _error(self, robot: Robot, tree: Tree, q: Array, v: Array, target: Array) -> Error:
        J = centroidal_matrix(tree, q)[3:] / robot.mass
        return Error(target - center_of_mass(tree, q), J @ v, J, momentum_bias(tree, q, v)[3:] / robot.mass)


@dataclass(frozen=True, eq=False, kw_only=True)
class MomentumTask(Task):
    """A task for the momentum.

    Its target is the momentum about the centre of mass, in world axes, and its velocity is the rate of that.

    It asks for that rate + kp·(target − momentum), and has no `kd`. Its rows are divided by the robot's mass.
    """

    part: Part = "angular"
    """Which momentum: "linear", in kg·m/s, "angular", in kg·m²/s, or "full" for both."""
    kp: Any = 10.0

    def _shapes(self, robot: Robot) -> tuple[Shape, Shape]:
        if self.kd is not None:
            raise ArgumentError("A MomentumTask has no kd, since momentum is already a velocity. Its one gain is kp.")
        _, rows = shapes_of(self.part)
        return rows, rows

    def _error(self, robot: Robot, tree: Tree, q: Array, v: Array, target: Array) -> Error:
        rows = ROWS[self.part]
        A = centroidal_matrix(tree, q)[rows]
        return Error(target - A @ v, np.zeros(len(A)), A, momentum_bias(tree, q, v)[rows])

    def _cost(self, robot: Robot, error: Error, gains: Array, rates: Sequence[Array], weight: Array) -> Cost:
        return Cost(error.J, rates[0] + gains[0] * error.offset - error.bias, weight / robot.mass**2)


@dataclass(frozen=True, eq=False)
class FrameTask(Task):
    """A task for a frame.

    Its target is a pose in the world, or a point if `part` is "linear", or a rotation matrix if it is "angular".
    """

    frame: str
    """The frame's name."""
    _: KW_ONLY
    part: Part = "full"

    def _shapes(self, robot: Robot) -> tuple[Shape, Shape]:
        if self.frame not in robot.frame_names:
            raise unknown_name("frame", self.frame, robot.frame_names)
        return shapes_of(self.part)

    def _error(self, robot: Robot, tree: Tree, q: Array, v: Array, target: Array) -> Error:
        X, V, J, bias = frame_motion(tree, q, v, self.frame)
        rows = ROWS[self.part]
        return Error(offset(part_of(X, self.part), target, self.part, self.frame), V[rows], J[rows], bias[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class PostureTask(Task):
    """A task for the joints. Its target is a whole `q` or `{joint: position}`, of which only the actuated joints count.

    Its settings may be `{joint: value}`, with zero for the joints that are left out.
    """

    weight: Any = 1e-4

    def _shapes(self, robot: Robot) -> tuple[Shape, Shape]:
        return (robot.nq,), (robot.nv,)

    def _per_row(self, robot: Robot, value: Any, name: str) -> Array:
        return per_joint(robot.model, value, name, np.zeros(robot.nv))

    def _error(self, robot: Robot, tree: Tree, q: Array, v: Array, target: Array) -> Error:
        return Error(difference(tree, q, target), v, np.diag(tree.actuated.astype(float)), np.zeros(tree.nv))
