"""Solid shapes, in metres. Round ones lie along z, with the origin at mid-length."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from torsor.arguments import fixed, positive
from torsor.errors import ArgumentError, ModelError
from torsor.geometry.triangles import TriangleMesh
from torsor.records import Record


class Vector3(NamedTuple):
    """A vector of three numbers. Any sequence of three serves where one is asked for."""

    x: float
    """The first number."""
    y: float
    """The second number."""
    z: float
    """The third number."""


def _lengths(value: ArrayLike, name: str) -> Vector3:
    return Vector3(*(positive(length, name) for length in fixed(value, name, (3,))))


@dataclass(frozen=True, init=False)
class Box(Record):
    """A box centred on its origin. `size` is the full length of each side, in metres."""

    size: Vector3

    def __init__(self, size: ArrayLike) -> None:
        self._store(size=_lengths(size, "A box's size"))


@dataclass(frozen=True)
class Sphere(Record):
    """A sphere centred on its origin. `radius` is in metres."""

    radius: float

    def __post_init__(self) -> None:
        self._store(radius=positive(self.radius, "A sphere's radius"))


@dataclass(frozen=True)
class _Round(Record):
    radius: float
    length: float

    def __post_init__(self) -> None:
        kind = type(self).__name__.lower()
        self._store(
            radius=positive(self.radius, f"A {kind}'s radius"), length=positive(self.length, f"A {kind}'s length")
        )


class Cylinder(_Round):
    """A cylinder along z, centred on its origin. `radius` and its full `length` are in metres."""


class Capsule(_Round):
    """A capsule along z, centred on its origin. `radius` and `length`, without the two caps, are in metres."""


class Cone(_Round):
    """A cone along z with its apex up and its origin at mid-length. The base's `radius` and `length` are in metres."""


@dataclass(frozen=True, init=False)
class Ellipsoid(Record):
    """An ellipsoid centred on its origin. `radii` has its semi-axes, in metres."""

    radii: Vector3

    def __init__(self, radii: ArrayLike) -> None:
        self._store(radii=_lengths(radii, "An ellipsoid's radii"))


@dataclass(frozen=True, init=False)
class Mesh(Record):
    """A mesh file, which is read only when something needs it. `scale` multiplies x, y and z, and may mirror them.

    For a mesh that a robot's file names but that was not found, `tried` has the places where it was looked for.
    """

    resource: str
    """The file's path, or the name that a robot's file gives it if it was not found."""
    scale: Vector3
    tried: tuple[str, ...] = field(repr=False, compare=False)

    def __init__(
        self, resource: str | os.PathLike[str], scale: ArrayLike = (1.0, 1.0, 1.0), *, tried: tuple[str, ...] = ()
    ) -> None:
        if not isinstance(resource, str | os.PathLike):
            raise ArgumentError(f"A mesh's resource must be the path of a file, not {type(resource).__name__}.")
        factors = Vector3(*fixed(scale, "A mesh's scale", (3,)).tolist())
        if 0 in factors:
            raise ArgumentError(f"A mesh's scale must have no zero, but is {tuple(factors)}.")
        self._store(resource=os.fspath(resource), scale=factors, tried=tried)

    @property
    def path(self) -> Path:
        """The file. If there is none, the error lists the places tried."""
        if not self.tried and os.path.isfile(self.resource):  # noqa: PTH113 - Path raises on names that are too long.
            return Path(self.resource)
        if not self.tried:
            raise ModelError("there is no such file.", self.resource)
        places = "".join(f"\n  {place}" for place in self.tried)
        advice = "\nTell `load` where its package is with packages=." if "://" in self.resource else ""
        raise ModelError(f'The mesh "{self.resource}" was not found. Tried:{places}{advice}')


@dataclass(frozen=True, init=False)
class Submesh(Mesh):
    """The objects in a mesh's file that have a name. If `centered`, the middle of their bounding box is the origin."""

    name: str
    centered: bool

    def __init__(self, mesh: Mesh, name: str, *, centered: bool = False) -> None:
        super().__init__(mesh.resource, mesh.scale, tried=mesh.tried)
        self._store(name=name, centered=centered)


Primitive: TypeAlias = Box | Sphere | Ellipsoid | Cylinder | Capsule | Cone
Shape: TypeAlias = Primitive | Mesh | TriangleMesh


def bounding_radius(shape: object) -> float | None:
    """The farthest that a primitive reaches from its origin. A mesh would have to be read, and gives `None`."""
    match shape:
        case Box():
            return math.hypot(*shape.size) / 2
        case Sphere():
            return shape.radius
        case Ellipsoid():
            return max(shape.radii)
        case Cylinder() | Cone():
            return math.hypot(shape.radius, shape.length / 2)
        case Capsule():
            return shape.radius + shape.length / 2
    return None
