"""Two ways to bring a tool to a pose: at a chosen rate, or by a chosen spring."""

from typing import Any

import numpy as np

from torsor.arguments import Array, fixed, real
from torsor.control.arms.joint_space import KP
from torsor.control.arms.task_space import POSTURE_KP, Tool, ToolLaw
from torsor.control.arms.task_space_inertia import critical_damping
from torsor.dynamics.kinematics import Axes
from torsor.dynamics.manipulability import Part
from torsor.errors import ArgumentError
from torsor.robot import Robot
from torsor.robot.robot import Names


class OperationalSpace(ToolLaw):
    """Gives a frame the acceleration `acceleration + kp·(target − pose) + kd·(velocity − its own)`.

    The gains are one number or one for each row, in 1/s² and 1/s. `kd` is 2·√kp unless it is given. The freedom that
    is left goes to `posture`, or is only damped if there is none.
    """

    def __init__(
        self,
        robot: Robot,
        frame: str,
        *,
        kp: Any = KP,
        kd: Any = None,
        part: Part = "full",
        axes: Axes = "world",
        posture: Any = None,
        posture_kp: Any = POSTURE_KP,
        posture_kd: Any = None,
        joints: Names | None = None,
    ) -> None:
        super().__init__(robot, frame, part, axes, posture, posture_kp, posture_kd, joints)
        self._kp = self._row_gains(kp, "kp")
        self._kd = 2 * np.sqrt(self._kp) if kd is None else self._row_gains(kd, "kd")

    def _gains(self, tool: Tool) -> tuple[Array, Array]:
        return tool.inertia * self._kp, tool.inertia * self._kd

    def _urge(self, q: Array, feedback: Array) -> Array:
        return self._response(q, feedback) / max(float(self._kd.max()), 1.0)


class Impedance(ToolLaw):
    """Ties a frame to its target by a spring and a damper. It keeps its own inertia, and so needs no force sensor.

    `stiffness` is in N·m/rad and N/m: a number for each row, or a matrix. `damping` is likewise, and unless it is given
    it is critical for every mode, at each pose.
    """

    def __init__(
        self,
        robot: Robot,
        frame: str,
        *,
        stiffness: Any,
        damping: Any = None,
        part: Part = "full",
        axes: Axes = "world",
        posture: Any = None,
        posture_kp: Any = POSTURE_KP,
        posture_kd: Any = None,
        joints: Names | None = None,
    ) -> None:
        super().__init__(robot, frame, part, axes, posture, posture_kp, posture_kd, joints)
        self._stiffness = self._matrix(stiffness, "stiffness")
        self._damping = None if damping is None else self._matrix(damping, "damping")

    def _matrix(self, value: Any, name: str) -> Array:
        given = real(value, name)
        count = len(self._nothing)
        if given.ndim == 0 and count == 6 and given != 0:
            raise ArgumentError(f"{name} needs six numbers, since the units differ: three for turning, and then three.")
        if given.ndim < 2:
            return np.diag(self._row_gains(given, name))
        K = fixed(given, name, (count, count))
        rounding = 1e-9 * np.abs(K).max()
        if np.abs(K - K.T).max() > rounding or np.linalg.eigvalsh(K)[0] < -rounding:
            raise ArgumentError(f"{name} must be symmetric with no negative eigenvalue, or it would give out energy.")
        return K.copy()

    def _gains(self, tool: Tool) -> tuple[Array, Array]:
        if self._damping is not None:
            return self._stiffness, self._damping
        values, vectors = np.linalg.eigh(self._stiffness)
        return self._stiffness, critical_damping(tool.mobility, vectors * np.sqrt(np.maximum(values, 0)))
