"""Tendons: lengths that depend on a model's pose, with springs, dampers and stops."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, fixed, real
from torsor.errors import ArgumentError
from torsor.model.parts import UNLIMITED, Geared, checked_range, not_negative


class Branch(NamedTuple):
    """A string that runs straight from each frame's origin to the next. A pulley gives it a factor below 1."""

    frames: tuple[str, ...]
    factor: float = 1.0


@dataclass(frozen=True, eq=False)
class Tendon(Geared):
    """The length offset + Σ gear·q over joints of one coordinate + Σ factor·length over its branches.

    Its spring is slack between the two ends of `rest_length`. Stops keep it within `length_range`, whose ends may be
    equal: it is then an equality, which a simulation can switch, and which holds at the start if it is `active`.
    `friction` is the most that dry friction gives along it. A sum over joints may have an `armature`: the inertia of a
    rotor that they all turn. The stops act only in a simulation, and the rest in a robot's queries too.
    """

    gears: Mapping[str, float]
    branches: tuple[Branch, ...] = ()
    _: KW_ONLY
    offset: float = 0.0
    stiffness: float = 0.0
    damping: float = 0.0
    rest_length: Any = 0.0
    length_range: Any = UNLIMITED
    friction: float = 0.0
    armature: float = 0.0
    active: bool = True
    _MAGNITUDES = ("offset", "stiffness", "damping", "friction", "armature")

    @property
    def frames(self) -> tuple[str, ...]:
        return tuple(frame for branch in self.branches for frame in branch.frames)

    @property
    def has_force(self) -> bool:
        settings = self.stiffness, self.damping, self.friction, self.armature
        return bool(any(settings) or np.isfinite(self.length_range).any())

    @property
    def is_equality(self) -> bool:
        return bool(self.length_range[0] == self.length_range[1])

    @cached_property
    def forces(self) -> tuple["Tendon", ...]:
        """Tendons on its route whose forces add up to its own. One that has friction has nothing else."""
        if not self.friction:
            return (self,) * self.has_force
        rubbing = Tendon(self.name, self.gears, self.branches, friction=self.friction)
        return *dataclasses.replace(self, friction=0.0).forces, rubbing

    def renamed(self, prefix: str, frame: Callable[[str], str]) -> "Tendon":
        """The tendon with a prefix on its names. `frame` gives a frame's new name."""
        gears = {prefix + joint: gear for joint, gear in self.gears.items()}
        branches = tuple(Branch(tuple(map(frame, frames)), factor) for frames, factor in self.branches)
        return dataclasses.replace(self, name=prefix + self.name, gears=gears, branches=branches)

    def locked(self, positions: Mapping[str, Array]) -> "Tendon":
        """What is left once joints are welded at these positions."""
        gears = {joint: gear for joint, gear in self.gears.items() if joint not in positions}
        length = sum(gear * positions[joint].item() for joint, gear in self.gears.items() if joint in positions)
        return dataclasses.replace(self, gears=gears, offset=self.offset + length)

    def _check(self) -> None:
        for frames, _ in self.branches:
            if len(frames) < 2 or not all(isinstance(frame, str) for frame in frames):
                raise ArgumentError("it must run through two frames or more, each given by name.")
        rest = real(self.rest_length, "rest_length")
        gears = {joint: float(fixed(gear, f'the gear of "{joint}"', ())) for joint, gear in self.gears.items()}
        self._store(
            gears=MappingProxyType(gears),
            branches=tuple(Branch(tuple(frames), float(fixed(k, "a factor", ()))) for frames, k in self.branches),
            offset=float(fixed(self.offset, "offset", ())),
            stiffness=not_negative(self.stiffness, "stiffness"),
            damping=not_negative(self.damping, "damping"),
            rest_length=checked_range(rest if rest.ndim else [rest, rest], "rest_length"),
            length_range=checked_range(self.length_range, "length_range"),
            friction=not_negative(self.friction, "friction"),
            armature=not_negative(self.armature, "armature"),
            active=bool(self.active),
        )
        if self.armature and self.branches:
            raise ArgumentError("only a sum over joints can have an armature, and this runs through frames.")
        if not (self.active or self.is_equality):
            raise ArgumentError("only an equality can start switched off. Give a length_range with equal ends.")
