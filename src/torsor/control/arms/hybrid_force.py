"""A set force in some directions, and a set motion in the rest (Raibert and Craig 1981; Khatib 1987)."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, real
from torsor.compiler.jit import Kernel
from torsor.control.arms.operational_space import Impedance
from torsor.control.arms.reference import Controller
from torsor.control.arms.task_space import POSTURE_KP, Tool
from torsor.dynamics.kinematics import Axes
from torsor.dynamics.manipulability import Part
from torsor.errors import ArgumentError
from torsor.robot import Robot
from torsor.robot.robot import Names


class HybridForce(Impedance):
    """Hybrid force and motion control.

    Along `directions` it pushes with the opposite of `wrench`, by τ = JᵀF. Across them it is an `Impedance`.

    A direction is three numbers for a force, or six for any wrench, and there may be a row for each of several. Along
    them the target's position counts for nothing, and the damping keeps a tool that touches nothing at a steady speed.
    """

    def __init__(
        self,
        robot: Robot,
        frame: str,
        directions: ArrayLike,
        *,
        stiffness: Any,
        damping: Any = None,
        ki: float = 20.0,
        part: Part = "full",
        axes: Axes = "world",
        posture: Any = None,
        posture_kp: Any = POSTURE_KP,
        posture_kd: Any = None,
        joints: Names | None = None,
    ) -> None:
        resting = {"posture": posture, "posture_kp": posture_kp, "posture_kd": posture_kd, "joints": joints}
        super().__init__(robot, frame, stiffness=stiffness, damping=damping, part=part, axes=axes, **resting)
        self._ki = positive(ki, "ki")
        self._forced = _projector(directions, len(self._nothing))
        self._free = np.eye(len(self._nothing)) - self._forced

    def correction_rate(
        self, q: ArrayLike, v: ArrayLike, wrench: ArrayLike, measured: ArrayLike, velocity: ArrayLike | None = None
    ) -> Array:
        """The rate of a correction to `wrench`, in N·m/s and N/s, and shaped like it.

        Its integral brings a sensor's reading to `wrench` at the rate `ki`.
        What the damping takes is not counted as an error, so the correction does not wind up before the tool touches.
        """
        rate: Array = self._correcting(q, v, wrench, measured, self._nothing if velocity is None else velocity)
        return rate

    def as_controller(
        self, target: Any, *, wrench: Any = None, sensor: Callable[[], ArrayLike] | None = None
    ) -> Controller:
        """A controller f(t, q, v, state), for a simulated robot's `controller`.

        `sensor()` reads the wrench on the tool. With one, this runs in Python, and its state is the time and the
        correction, which start from `None`.
        """
        if sensor is None:
            return super().as_controller(target, wrench=wrench)
        if not callable(sensor):
            raise ArgumentError('sensor must be a function that reads it, as lambda: arm.contact_wrench("tool").')
        motion, load = self._plan(target, wrench, is_compiled=False)

        def controller(t: Any, q: Any, v: Any, state: Any = None) -> tuple[Array, Any]:
            place, velocity, acceleration = motion(t)
            wanted = load(t)
            before, correction = (t, 0.0) if state is None else state
            elapsed = np.maximum(t - before, 0)[..., None]
            correction = correction + elapsed * self.correction_rate(q, v, wanted, sensor(), velocity)
            return self.torque(q, v, place, velocity, acceleration, wrench=wanted + correction), (t, correction)

        return controller

    def _gains(self, tool: Tool) -> tuple[Array, Array]:
        """The stiffness and the damping.

        Nothing crosses between the two sets of directions, or the effort against friction would press or lift.
        """
        K, D = super()._gains(tool)
        free = self._free
        forced = self._forced
        return free @ K @ free, free @ D @ free + forced @ D @ forced

    @functools.cached_property
    def _correcting(self) -> Kernel:
        def correction_rate(q: Array, v: Array, wrench: Array, measured: Array, velocity: Array) -> Array:
            tool = self._tool(q)
            expected = wrench - self._gains(tool)[1] @ (tool.turn @ velocity - tool.J @ v)
            rate: Array = self._ki * (self._forced @ (expected - measured))
            return rate

        return Kernel(correction_rate, shapes=[(self._robot.nq,), (self._robot.nv,), *[self._nothing.shape] * 3])


def _projector(directions: Any, count: int) -> Array:
    rows = np.atleast_2d(real(directions, "directions"))
    if rows.ndim != 2 or rows.shape[1] not in (3, count) or not 1 <= len(rows) <= count:
        raise ArgumentError(
            f"directions must be a vector, as (0, 0, 1), or up to {count} rows of 3 or {count}, not shape {rows.shape}."
        )
    rows = np.pad(fixed(rows, "directions", rows.shape), ((0, 0), (count - rows.shape[1], 0)))
    if np.linalg.matrix_rank(rows) < len(rows):
        raise ArgumentError("directions must be independent, and none can be zero.")
    projector: Array = np.linalg.pinv(rows) @ rows
    return np.where(np.abs(projector) < 1e-15, 0.0, projector)
