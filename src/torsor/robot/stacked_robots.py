"""Several robots and bodies as one state: every q end to end, and every v."""

from collections.abc import Mapping

import numpy as np

from torsor.arguments import Array
from torsor.robot.robot import Robot


class StackedRobots:
    """Robots by name. It integrates and takes differences as a `Robot` does, in batches and in traces too."""

    def __init__(self, robots: Mapping[str, Robot]) -> None:
        self.robots = dict(robots)
        self.places: dict[str, tuple[slice, slice]] = {}  # Of each one's q and v.
        self.nq = self.nv = 0
        for name, robot in robots.items():
            self.places[name] = slice(self.nq, self.nq + robot.nq), slice(self.nv, self.nv + robot.nv)
            self.nq += robot.nq
            self.nv += robot.nv

    def integrate(self, q: Array, dq: Array) -> Array:
        parts = [self.robots[name].integrate(q[..., i], dq[..., j]) for name, (i, j) in self.places.items()]
        return np.concatenate(parts, axis=-1)

    def difference(self, q0: Array, q1: Array) -> Array:
        parts = [self.robots[name].difference(q0[..., i], q1[..., i]) for name, (i, _) in self.places.items()]
        return np.concatenate(parts, axis=-1)

    def names(self) -> list[str]:
        """A name for each one's own q and v."""
        return [f"{name}_{part}" for name in self.places for part in "qv"]

    def named(self, q: Array, v: Array) -> dict[str, Array]:
        parts = (part for i, j in self.places.values() for part in (q[..., i], v[..., j]))
        return dict(zip(self.names(), parts, strict=True))
