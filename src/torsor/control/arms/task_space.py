"""What the laws for a tool share. They differ in the stiffness and damping with which they answer its error."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, Shape
from torsor.control.arms.law import Law
from torsor.control.arms.reference import Controller, Motion, as_controller, is_compilable, motion_of, of_time, timed
from torsor.control.arms.task_space_inertia import apparent_inertia, least_mobility
from torsor.control.pose_parts import offset, part_of, shapes_of
from torsor.dynamics.kinematics import Axes
from torsor.dynamics.manipulability import ROWS, Part
from torsor.errors import ArgumentError
from torsor.model.configurations import fitted, nonnegative, start_pose
from torsor.planning.timing.trajectories import Trajectory
from torsor.robot import Robot
from torsor.robot.robot import Names
from torsor.spatial import rotation
from torsor.spatial.transforms import checked_pose

POSTURE_KP = 25.0
_SINGULAR_KD = 100.0  # In 1/s, on motion that the tool no longer feels. It calms an arm that is pulled straight.


class Tool(NamedTuple):
    """The state of a tool, in the law's axes and with only the rows of its part."""

    turn: Array  # Takes rows in the world's axes to these.
    J: Array
    mobility: Array  # J·M⁻¹·Jᵀ, kept from being singular.
    inertia: Array  # Λ: its inverse, but for directions that are being lost.
    nearness: Array  # To a singularity: 0 away from one, and 1 at it.


class ToolLaw(Law):
    """τ = M·a₀ + bias + Jᵀ·(Λ·(acceleration − J·a₀ − J̇·v) + K·offset + D·lag − wrench), after Khatib (1987).

    The posture asks for a₀. What of that would move the tool is taken away again, so it acts in the null space alone.
    """

    def __init__(
        self,
        robot: Robot,
        frame: str,
        part: Part,
        axes: Axes,
        posture: Any,
        posture_kp: Any,
        posture_kd: Any,
        joints: Names | None,
    ) -> None:
        super().__init__(robot, joints)
        if not isinstance(frame, str):
            raise ArgumentError(f"A tool is given by the name of one frame, not by {frame!r}.")
        self._target_shape, rate_shape = shapes_of(part)
        self._frame = frame
        self._part = part
        self._rows = ROWS[part]
        self._is_local = rotation.is_local(axes)
        self._least = least_mobility(self._tree, start_pose(robot.model), frame)[self._rows]
        if not any(self._in_group[self._tree.bodies[i].v].any() for i in self._tree.support([frame])):
            raise ArgumentError(f'None of the joints that the law drives can move "{frame}".')
        self._nothing = np.zeros(rate_shape)
        self._posture = None if posture is None else self._positions(posture, "posture")
        self._posture_kp = self._joint_gains(posture_kp, "posture_kp", POSTURE_KP)
        self._posture_kd = self._joint_gains(posture_kd, "posture_kd", 2 * np.sqrt(self._posture_kp))

    def torque(
        self,
        q: ArrayLike,
        v: ArrayLike,
        target: ArrayLike,
        velocity: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        *,
        wrench: ArrayLike | None = None,
    ) -> Array:
        """(nv,): the motors' torques in N·m or N, within the effort limits.

        `target` is in the world: a (4, 4) pose, or by the law's `part` a point or a (3, 3) rotation. It is at rest
        unless its `velocity` and `acceleration` are given. Those and `wrench` are (6,), angular first, or (3,).
        `wrench` is what the surroundings are to put on the tool, in the law's axes: the tool pushes with its opposite.
        """
        nothing = self._nothing
        velocity = nothing if velocity is None else velocity
        acceleration = nothing if acceleration is None else acceleration
        torque: Array = self._kernel(q, v, target, velocity, acceleration, nothing if wrench is None else wrench)
        return torque

    def as_controller(self, target: Any, *, wrench: Any = None) -> Controller:
        """A controller f(t, q, v, state), for a simulated robot's `controller`.

        `target` and `wrench` are constants or functions of the time, and `target` may be a `Trajectory`. The controller
        is compiled, unless that has many pieces.
        """
        is_compiled = is_compilable(target)
        motion, load = self._plan(target, wrench, is_compiled=is_compiled)
        return as_controller(lambda t, q, v: self.torque(q, v, *motion(t), wrench=load(t)), compiled=is_compiled)

    @abstractmethod
    def _gains(self, tool: Tool) -> tuple[Array, Array]:
        """The matrices that take the tool's offset from its target, and its lack of speed, to a wrench."""

    def _shapes(self) -> dict[str, Shape]:
        state = {"q": (self._robot.nq,), "v": (self._robot.nv,), "target": self._target_shape}
        return {**state, **dict.fromkeys(("velocity", "acceleration", "wrench"), self._nothing.shape)}

    def _torque(self, q: Array, v: Array, target: Array, velocity: Array, acceleration: Array, wrench: Array) -> Array:
        robot = self._robot
        tool = self._tool(q)
        away = 0.0 if self._posture is None else robot.difference(q, self._posture)
        a = (self._posture_kp * away - (self._posture_kd + _SINGULAR_KD * tool.nearness) * v) * self._in_group
        motion = robot.inverse_dynamics(q, v, a)
        if robot.loops:  # They allow only a part of the posture's acceleration.
            a = robot.forward_dynamics(q, v, motion)
        lacking = tool.turn @ (acceleration - robot.acceleration(q, v, a, self._frame)[self._rows])
        error = tool.turn @ self._difference(part_of(robot.pose(q, self._frame), self._part), target)
        K, D = self._gains(tool)
        drag = D @ (tool.turn @ velocity - tool.J @ v)
        # A far target's pull is scaled to the motors' limits. It keeps its direction, and cannot drown the damping.
        pull = (K @ error) @ tool.J
        pull = pull / np.maximum(np.max(abs(pull) * (self._tree.actuated / robot.limits.effort)), 1)
        F = tool.inertia @ lacking + drag - wrench
        urge = self._urge(q, pull + drag @ tool.J)
        force = pull + F @ tool.J
        return self._command(q, motion, force + self._resistance(q, v, motion + force, urge))

    def _urge(self, q: Array, feedback: Array) -> Array | float:
        """The velocity that this torque is about to add. A law that yields has none, or friction would count twice."""
        return 0.0

    def _tool(self, q: Array) -> Tool:
        R_FW = self._robot.pose(q, self._frame)[:3, :3].T if self._is_local else np.eye(3)
        turn = np.block([[R_FW, 0 * R_FW], [0 * R_FW, R_FW]])[self._rows, self._rows]
        J = turn @ self._robot.jacobian(q, self._frame)[self._rows]
        return Tool(turn, J, *apparent_inertia(J @ self._response(q, J).T, self._least))

    def _difference(self, start: Array, end: Array) -> Array:
        return offset(start, end, self._part, self._frame)

    def _row_gains(self, value: Any, name: str) -> Array:
        return nonnegative(fitted(value, name, self._nothing.shape), name)

    def _plan(self, target: Any, wrench: Any, *, is_compiled: bool) -> tuple[Motion, Callable[[Any], Any]]:
        """The target's motion and the wrench, as functions of a time that is traced, or else of numbers."""
        shape = self._target_shape
        load = timed(self._nothing if wrench is None else wrench, "wrench", self._nothing.shape)
        if isinstance(target, Trajectory):
            return self._sampled(target), load if is_compiled else of_time(load)
        if self._part == "full" and not callable(target):
            target = checked_pose(np.nan if target is None else target, "target")
        motion = motion_of(timed(target, "target", shape), shape, self._difference)
        return (motion, load) if is_compiled else (of_time(motion), of_time(load))

    def _sampled(self, trajectory: Trajectory) -> Motion:
        """A trajectory as a function of time. It is of points for the linear part, and otherwise of the robot's `q`."""
        robot = self._robot
        frame = self._frame
        found = trajectory.sample(0.0)[0].shape
        kind, shape = ("points", (3,)) if self._part == "linear" else ("the robot's q", (robot.nq,))
        if found != shape:
            raise ArgumentError(f'With part="{self._part}", a trajectory is of {kind}, of shape {shape}, not {found}.')

        def motion(t: Any) -> tuple[Array, Array, Array]:
            q, v, a = trajectory.sample(t)
            X = robot.pose(q, frame)
            V = robot.velocity(q, v, frame)
            A = robot.acceleration(q, v, a, frame)
            return part_of(X, self._part), V[..., self._rows], A[..., self._rows]

        return trajectory.sample if self._part == "linear" else motion
