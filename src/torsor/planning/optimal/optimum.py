"""What iLQR finds: a motion, its torques, and the feedback that keeps a robot on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, operands
from torsor.errors import unknown_name
from torsor.model.configurations import finite
from torsor.planning.optimal.augmented_lagrangian import Multipliers
from torsor.records import Record, read_only


class Motion(NamedTuple):
    q: Array
    v: Array


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Record):
    """The motion and the torques that an `ILQR` found. Its truth value is `success`.

    `t`, `q` and `v` have a row for the start and one after each step. `tau` and `gains` have one for each step.

    Near the motion, the best torque is tau[i] + gains[i] @ [difference(q[i], q), v − v[i]]. `violation` is the most by
    which a constraint is unmet, and `message` says why `success` is what it is.

    `cost` leaves out the constraints' penalties. Without success, the rest is the last motion that it had.
    """

    t: Array
    q: Array
    v: Array
    tau: Array
    gains: Array
    cost: float
    success: bool
    violation: float
    iterations: int
    """The number of iterations that the search took."""
    message: str
    _robot: Any  # Or the `StackedRobots` of a world.
    _bounds: tuple[Array, Array]
    _disturbance: Array
    _multipliers: Multipliers

    def __post_init__(self) -> None:
        for array in (self.t, self.q, self.v, self.tau, self.gains):
            array.flags.writeable = False

    def __repr__(self) -> str:
        return f"<Optimum: {len(self.tau):,} steps that cost {self.cost:.6g}. {self.message}>"

    def __bool__(self) -> bool:
        return self.success

    def __deepcopy__(self, memo: object) -> "Optimum":
        return self  # It never changes, and a copy of its robot would have to find its kernels again.

    @cached_property
    def a(self) -> Array:
        """(steps + 1, nv): the acceleration at each of `t`, under the torque that is held from then on."""
        tau = np.concatenate([self.tau, self.tau[-1:]])
        tau = tau + self._robot.passive_torque(self.q, self.v, tau=tau)
        return read_only(self._robot.forward_dynamics(self.q, self.v, tau))

    def torque(self, t: ArrayLike, q: ArrayLike, v: ArrayLike) -> Array:
        """(nv,), within the effort limits: the planned torque, and the feedback for `q` and `v` at time `t`."""
        robot = self._robot
        t, q, v = operands(t=(t, ()), q=(q, (robot.nq,)), v=(v, (robot.nv,)))
        place = np.interp(finite(t, "t"), self.t, np.arange(len(self.t)))
        i = np.minimum((place + 1e-6).astype(int), len(self.tau) - 1)
        share = (place - i)[..., None]
        aim = robot.integrate(self.q[i], share * robot.difference(self.q[i], self.q[i + 1]))
        error = np.concatenate([robot.difference(aim, q), v - (1 - share) * self.v[i] - share * self.v[i + 1]], axis=-1)
        tau: Array = np.clip(self.tau[i] + (self.gains[i] @ error[..., None])[..., 0], *self._bounds)
        return tau


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedOptimum(Optimum):
    """An `Optimum` in a world. `q` and `v` have all that moves, in a row, and `tau` has the rows of the `command`.

    `optimum["box"]` gives one thing's q and v. `sim.rollout(optimum.controls, hold=optimum.hold)` plays it.
    """

    command: str
    hold: int

    def __getitem__(self, name: str) -> Motion:
        if name not in self._robot.places:
            raise unknown_name("thing that moves", name, self._robot.places)
        i, j = self._robot.places[name]
        return Motion(self.q[:, i], self.v[:, j])

    @property
    def controls(self) -> dict[str, Array]:
        """`{command: rows}`, as `sim.rollout` takes it."""
        return {self.command: self.tau}

    @cached_property
    def a(self) -> Array:
        """The mean acceleration over the step from each of `t`, and at the end the last one's."""
        mean = np.diff(self.v, axis=0) / (self.t[1] - self.t[0])
        return read_only(np.concatenate([mean, mean[-1:]]))
