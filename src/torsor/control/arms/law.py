"""What the laws of an arm share: one kernel, the effort limits, and the joints' own springs and friction."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler.jit import Kernel
from torsor.control.pickling import Picklable
from torsor.dynamics.energy import spring_torque
from torsor.dynamics.passive import load_losses, losses, sliding_rates
from torsor.errors import ArgumentError, quoted
from torsor.model.configurations import checked_positions, nonnegative, per_joint, start_pose
from torsor.model.groups import braked, whole_group
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names, require_robot

_CREEP = 0.01  # In rad/s or m/s. Dry friction is made up for in proportion below it, so a joint at rest does not buzz.


class Law(Picklable, ABC):
    """The base of an arm's control laws. A law never changes, keeps nothing from one call to the next, and pickles.

    Given `joints`, it drives only those. It carries the others where they are, and gives them no torque.
    """

    def __init__(self, robot: Robot, joints: Names | None) -> None:
        kind = type(self).__name__
        if require_robot(robot).floating:
            raise ArgumentError(f'{kind} is for a fixed base, but "{robot.name}" floats. Use a WholeBody for it.')
        group = set(robot.joint_names) if joints is None else whole_group(robot.model, joints)
        if not group:
            raise ArgumentError(f'"{robot.name}" has no joint to control.')
        if len(group) < len(robot.joint_names):
            robot = Robot(braked(robot.model, group))
        self._robot = robot
        self._tree = kernels_of(robot).tree
        self._in_group = np.isin(np.arange(robot.nv), robot.v_index(group))
        if self._tree.actuated.sum() < robot.degrees_of_freedom:
            passive = [joint for joint in robot.joint_names if joint in group and joint not in robot.actuated]
            raise ArgumentError(
                f"{kind} needs a motor for each freedom. Lock or actuate {quoted(passive)}, or give the arm's joints=."
            )
        self._weightless = robot.place(gravity=(0, 0, 0))
        self._still = np.zeros(robot.nv)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._robot.name!r}>"

    def to_c(self, *, name: str = "torque", dtype: Any = np.float64) -> str:
        """C99 for `torque`: a pointer for every one of its arguments in order, and one for the result."""
        return self._kernel.to_c(*map(np.zeros, self._shapes().values()), name=name, dtype=dtype)

    @abstractmethod
    def _shapes(self) -> dict[str, Shape]:
        """The shapes of the arguments of `_torque`."""

    @abstractmethod
    def _torque(self, *arguments: Any, **named: Any) -> Array:
        """The law, for one traced state."""

    @functools.cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self._torque, shapes=self._shapes())

    def _resistance(self, q: Array, v: Array, needed: Array, urge: Array | float = 0.0) -> Array:
        """What it takes to overcome springs, damping and dry friction, while the rigid bodies get the torque `needed`.

        Dry friction is that of the velocity v + `urge` that feedback is bringing about. By v alone, a joint would
        stick wherever the feedback's torque is less than its friction, which on a light wrist is far from the target.
        """
        tree = self._tree
        ways = np.clip(sliding_rates(tree, q, v + urge) / _CREEP, -1, 1)
        springs = spring_torque(tree, q)
        torque: Array = losses(tree, q, v, ways) + load_losses(tree, needed - springs, ways) - springs
        return torque

    def _response(self, q: Array, force: Array) -> Array:
        """M⁻¹·force for each row of `force`, with any loops kept closed."""
        return self._weightless.forward_dynamics(q, self._still, force)

    def _command(self, q: Array, motion: Array, force: Array) -> Array:
        """The motors' torques, within their limits. `motion` is of inverse dynamics, and `force` is on any joint."""
        if self._robot.loops:
            force = self._weightless.inverse_dynamics(q, self._still, self._response(q, force))
        effort = self._robot.limits.effort
        limited: Array = np.clip(motion + force, -effort, effort) * self._tree.actuated
        return limited

    def _joint_gains(self, value: Any, name: str, default: Any) -> Array:
        """A gain for each joint. `default` is for `None`, and for the joints that `{joint: gain}` leaves out."""
        given = {} if value is None else value
        return nonnegative(per_joint(self._robot.model, given, name, default + self._still), name)

    def _positions(self, value: Any, name: str) -> Array:
        """A `q`. Joints that `{joint: position}` leaves out are where a simulation starts."""
        return checked_positions(self._robot.model, value, name, start_pose(self._robot.model))
