"""Which numbers of a robot's command an optimiser may choose, and between what bounds."""

from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, unknown_name
from torsor.model.configurations import fitted, per_joint
from torsor.simulation.commands import COMMANDS
from torsor.simulation.simulation import Simulation


class CommandSpace:
    """The choices for a `command` such as "arm.target". `present` is its row now, in the first world."""

    def __init__(self, sim: Simulation, command: Any) -> None:
        self.moving = [name for name in sim.names if sim[name].v.size]
        known = [f"{name}.{kind}" for name in self.moving if sim[name].robot.actuated for kind in COMMANDS]
        if command not in known:
            raise unknown_name("command", command, known)
        self.command: str = command
        self.name, _, self.kind = self.command.rpartition(".")
        self.robot = robot = sim[self.name].robot
        self.present: Array = np.atleast_2d(getattr(sim[self.name], self.kind))[0]
        self.is_free = np.full(len(self.present), self.kind == "control")
        for joint in robot.actuated if self.kind != "control" else ():
            q, v = robot.q_slice(joint), robot.v_slice(joint)
            self.is_free[q if self.kind == "target" else v] = (
                self.kind != "target" or q.stop - q.start == v.stop - v.start
            )

    def setting(self, value: Any, label: str, otherwise: Any) -> Array:
        """A row, from a number, an array or `{joint: value}`."""
        if self.kind == "control":
            return fitted(value, label, self.present.shape)
        return per_joint(
            self.robot.model, value, label, np.full_like(self.present, otherwise), positions=self.kind == "target"
        )

    def limits(self) -> tuple[Array, Array]:
        """The least and the most that the robot's file allows."""
        limits = self.robot.limits
        if self.kind == "control":
            lower, upper = np.reshape([actuator.control_range for actuator in self.robot.model.actuators], (-1, 2)).T
            return lower, upper
        most = limits.effort if self.kind == "torque" else limits.velocity
        return (limits.lower, limits.upper) if self.kind == "target" else (-most, most)

    def bounds(self, lower: Any, upper: Any, defaults: tuple[Any, Any]) -> tuple[Array, Array]:
        """The user's, with `defaults` for what they leave out. Numbers that are not free have none."""
        lowest, highest = (
            self.setting(default if given is None else given, label, default)
            for given, label, default in zip((lower, upper), ("lower", "upper"), defaults, strict=True)
        )
        if (lowest > highest).any():
            raise ArgumentError(f"lower is above upper, in entry {np.argmax(lowest > highest)} of {self.command}.")
        return np.where(self.is_free, lowest, -np.inf), np.where(self.is_free, highest, np.inf)

    def read(self, sim: Simulation) -> dict[str, tuple[Array, Array]]:
        """The q and v of those things that another, lone simulation has too."""
        if np.ndim(sim.time):
            raise ArgumentError("The state is of one world, but this Simulation is a batch. Is it the model?")
        if self.name not in sim:
            raise ArgumentError(f'The state has no "{self.name}". Give things the same names in it as in the model.')
        return {name: (sim[name].q, sim[name].v) for name in self.moving if name in sim}
