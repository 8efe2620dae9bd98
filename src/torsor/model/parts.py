"""The named parts of a model, other than joints."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from torsor.errors import ArgumentError, ModelError
from torsor.findings import Finding, Severity
from torsor.geometry import Shape
from torsor.geometry.terrain import Terrain
from torsor.inertia.tensor import checked_inertia
from torsor.model.surfaces import PLAIN, Surface
from torsor.records import Record
from torsor.spatial.transforms import checked_pose
from torsor.tracing import Array, fixed, is_traced, variable


@dataclass(frozen=True, eq=False)
class Part(Record):
    """Something with a name, which checks itself when it is made and knows where it was written."""

    name: str
    _: KW_ONLY
    file: str | None = None
    line: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise self.error("its name must be text, and not empty.")
        try:
            self._check()
        except ArgumentError as error:
            raise self.error(str(error)) from None

    def error(self, message: str) -> ModelError:
        return ModelError(self._about(message), self.file, self.line)

    def finding(self, severity: Severity, code: str, message: str) -> Finding:
        return Finding(severity, code, self._about(message), self.name, self.file, self.line)

    def _about(self, message: str) -> str:
        return f'{type(self).__name__.lower()} "{self.name}": {message}'

    def _check(self) -> None:
        """Stores the fields in their checked form, or raises an `ArgumentError`."""


@dataclass(frozen=True, eq=False)
class Geometry(Record):
    """A shape at a pose in its link. `color` is red, green, blue and opacity, from 0 to 1."""

    shape: Shape | Terrain
    pose: Any = None
    color: tuple[float, ...] | None = None
    surface: Surface = PLAIN

    def __post_init__(self) -> None:
        if not isinstance(self.shape, Shape | Terrain):
            raise ArgumentError(f"a shape must be one such as torsor.Box, not {type(self.shape).__name__}.")
        self._store(pose=checked_pose(self.pose, "a shape's pose"))


def moved(shapes: Iterable[Geometry], X_AB: Array) -> tuple[Geometry, ...]:
    """From B's frame to A's."""
    return tuple(replace(geometry, pose=X_AB @ geometry.pose) for geometry in shapes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Link(Part):
    """A rigid body. `inertia` is about its centre of mass, in its own axes, and is kept even if no body has it.

    `gravity_scale` is how much of gravity it feels: 0 for a link that a file makes weightless.
    """

    mass: float = 0.0
    center_of_mass: Any = (0.0, 0.0, 0.0)
    inertia: Any = None
    gravity_scale: float = 1.0
    visuals: tuple[Geometry, ...] = ()
    collisions: tuple[Geometry, ...] = ()

    def _check(self) -> None:
        mass = variable(self.mass, "mass", ())
        self._store(
            mass=mass if is_traced(mass) else float(mass),
            center_of_mass=variable(self.center_of_mass, "center_of_mass", (3,)),
            inertia=np.zeros((3, 3)) if self.inertia is None else checked_inertia(self.inertia, "inertia"),
            gravity_scale=float(fixed(self.gravity_scale, "gravity_scale", ())),
        )
        if not is_traced(mass) and mass < 0:
            raise ArgumentError(f"mass cannot be negative, but is {self.mass:g}.")


@dataclass(frozen=True, eq=False)
class Frame(Part):
    """A named pose in a link, such as a tool's tip."""

    link: str
    pose: Any = None

    def _check(self) -> None:
        if not isinstance(self.link, str):
            raise ArgumentError("its link must be given by name.")
        self._store(pose=checked_pose(self.pose, "pose"))
