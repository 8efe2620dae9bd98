"""A rigid body's mass, centre and second moment, and all that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, real, variable
from torsor.compiler.trace import is_traced
from torsor.errors import ArgumentError, RobotPhysicsError
from torsor.findings import Finding, Report
from torsor.geometry.shapes import Box, Ellipsoid
from torsor.inertia.moments import Moments, moved, removed, summed
from torsor.inertia.tensor import (
    InertiaTensor,
    checked_inertia,
    inertia_of,
    is_semidefinite,
    second_moment_of,
    with_least_spread,
)
from torsor.records import Record
from torsor.spatial import transforms


class PrincipalAxes(NamedTuple):
    """A body's principal `moments`, from the smallest up, and a rotation `axes` whose columns are their axes."""

    moments: Array
    axes: Array


@dataclass(frozen=True, eq=False, init=False)
class MassProperties(Record):
    """How a body's mass is spread, in SI units.

    `covariance` is Σ m·(x − c)(x − c)ᵀ about the centre c, not divided by the mass. It is what is stored and
    transformed; `inertia` follows from it. Give either, or neither for a point mass. `volume` is 0 if not known.
    """

    mass: float
    """The mass, in kg."""
    center_of_mass: Array
    """(3,): the centre of mass in the body's frame, in metres."""
    covariance: Array
    volume: float
    report: Report = field(repr=False)
    """What was mended in the mesh that they came from, if they came from one."""

    def __init__(
        self,
        mass: float,
        center_of_mass: ArrayLike = (0.0, 0.0, 0.0),
        inertia: ArrayLike | None = None,
        *,
        covariance: ArrayLike | None = None,
        volume: float = 0.0,
        report: Iterable[Finding] = (),
    ) -> None:
        if inertia is not None and covariance is not None:
            raise ArgumentError("Give the inertia or the covariance, not both.")
        if fixed(volume, "volume", ()) < 0:
            raise ArgumentError(f"volume cannot be negative, but is {volume}.")
        if inertia is not None:
            covariance = second_moment_of(checked_inertia(inertia, "inertia"))
        self._store(
            mass=checked_amount(mass, "mass"),
            center_of_mass=variable(center_of_mass, "center_of_mass", (3,)),
            covariance=np.zeros((3, 3)) if covariance is None else checked_inertia(covariance, "covariance"),
            volume=float(volume),
            report=Report(report),
        )

    @property
    def inertia(self) -> InertiaTensor:
        """The inertia tensor about the centre of mass."""
        return InertiaTensor.from_matrix(inertia_of(self.covariance), report=self.report)

    def inertia_about(self, point: ArrayLike) -> InertiaTensor:
        """The inertia tensor about another point, by the parallel-axis theorem."""
        apart = self.center_of_mass - fixed(point, "point", (3,))
        return InertiaTensor.from_matrix(inertia_of(self.covariance + self.mass * np.outer(apart, apart)))

    def moment_about(self, axis: ArrayLike, *, point: ArrayLike | None = None) -> Array:
        """aᵀ·I·a for a line along `axis`, or each of a batch, through `point` or else the centre of mass.

        Two numbers are a direction or a point in the plane z = 0.
        """
        a = _in_space(axis, "axis")
        squares = np.sum(a * a, axis=-1)
        if np.any(squares == 0):
            raise ArgumentError("axis is zero. Give the direction of the line.")
        I = self.inertia if point is None else self.inertia_about(_in_space(point, "point"))
        moment: Array = np.sum(a @ I.matrix * a, axis=-1) / squares
        return moment

    def principal_axes(self) -> PrincipalAxes:
        """The principal moments and axes about the centre of mass.

        The first two axes point along their largest components.

        `moments` go from the smallest up, and `axes` is a rotation with their directions as columns.
        """
        spreads, axes = np.linalg.eigh(self.covariance)
        spreads = spreads[::-1]
        axes = axes[:, ::-1]
        axes = axes * np.sign(axes[np.argmax(np.abs(axes), axis=0), range(3)])
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        return PrincipalAxes(np.diagonal(inertia_of(np.diag(spreads))).copy(), axes + 0.0)

    def radii_of_gyration(self) -> Array:
        """√(moment / mass), about each of the principal axes."""
        require_possible(self)
        radii: Array = np.sqrt(np.maximum(self.principal_axes().moments, 0) / self.mass)
        return radii

    def rotor(self, *, tolerance: float = 1e-9) -> Literal["point", "linear", "spherical", "symmetric", "asymmetric"]:
        """The body's class as a spinning top. Moments count as equal, or as zero, within `tolerance` of the largest.

        It is "asymmetric", "symmetric", "spherical", "linear" or "point".
        """
        a, b, c = self.principal_axes().moments
        if c <= 0:
            return "point"
        if a <= tolerance * c:
            return "linear"
        if c - a <= tolerance * c:
            return "spherical"
        return "symmetric" if min(b - a, c - b) <= tolerance * c else "asymmetric"

    def equivalent_box(self) -> tuple[Box, Array]:
        """The uniform box with this mass, centre and inertia, and its pose."""
        deviations, X = self._spread()
        return Box(np.sqrt(12) * deviations), X

    def equivalent_ellipsoid(self) -> tuple[Ellipsoid, Array]:
        """The uniform ellipsoid with this mass, centre and inertia, and its pose."""
        deviations, X = self._spread()
        return Ellipsoid(np.sqrt(5) * deviations), X

    def is_possible(self) -> bool:
        """Whether any body has this inertia: exactly when its covariance is positive semidefinite."""
        return is_semidefinite(self.covariance)

    def nearest_possible(self, *, margin: float = 0.0) -> "MassProperties":
        """The body with the nearest covariance whose eigenvalues are at least `margin` times the largest."""
        if not 0 <= fixed(margin, "margin", ()) <= 1:
            raise ArgumentError(f"margin must be from 0 to 1, not {margin}.")
        spreads = np.linalg.eigvalsh(self.covariance)
        least = margin * max(spreads[-1], 0.0)
        if spreads[0] >= least:
            return self
        return self._with(Moments(self.mass, self.center_of_mass, with_least_spread(self.covariance, least)))

    def transformed(self, pose: ArrayLike) -> "MassProperties":
        """The same body, moved to a pose."""
        return self._with(moved(self._moments, *transforms.parts(transforms.checked_pose(pose, "pose"))))

    def scaled(self, factors: ArrayLike, *, keep: Literal["density", "mass"] = "density") -> "MassProperties":
        """The body stretched about the origin by one factor, three, or any (3, 3) linear map A.

        The covariance becomes A·C·Aᵀ if it keeps its mass, and |det A| times that if it keeps its density.
        """
        if keep not in ("density", "mass"):
            raise ArgumentError(f'keep must be "density" or "mass", not {keep!r}.')
        A = real(factors, "factors")
        A = fixed(A * np.eye(3) if A.shape in ((), (3,)) else A, "factors (one, three or a matrix)", (3, 3))
        growth = abs(float(np.linalg.det(A)))
        gain = positive(growth, "At a fixed density, the factors' determinant") if keep == "density" else 1.0
        _, center, covariance = moved(self._moments, A, np.zeros(3))
        return self._with(Moments(gain * self.mass, center, gain * covariance), volume=growth * self.volume)

    def __add__(self, other: "MassProperties") -> "MassProperties":
        """The two bodies as one."""
        if not isinstance(other, MassProperties):
            return NotImplemented
        return self._with(summed([self._moments, other._moments]), self.volume + other.volume, other.report)

    def __radd__(self, other: int) -> "MassProperties":
        """Adds to 0, so that `sum` works."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __sub__(self, other: "MassProperties") -> "MassProperties":
        """This body with the other cut out of it. The other must lie within it, and have its density there."""
        if not isinstance(other, MassProperties):
            return NotImplemented
        rest = summed([self._moments, removed(other._moments)]) if other.mass < self.mass else None
        if rest is None or not is_semidefinite(rest.covariance, np.trace(self.covariance)):
            raise RobotPhysicsError(
                "No body is left: the cut-out is too heavy, or reaches outside what it is cut from."
            )
        return self._with(rest, max(self.volume - other.volume, 0.0), other.report)

    @property
    def _moments(self) -> Moments:
        return Moments(self.mass, self.center_of_mass, self.covariance)

    def _with(self, moments: Moments, volume: float | None = None, more: Iterable[Finding] = ()) -> "MassProperties":
        mass, center, C = moments
        volume = self.volume if volume is None else volume
        return MassProperties(mass, center, covariance=C / 2 + C.T / 2, volume=volume, report=(*self.report, *more))

    def _spread(self) -> tuple[Array, Array]:
        """The standard deviation of the mass along each principal axis, and the pose of those."""
        require_possible(self)
        axes = self.principal_axes().axes
        variances = np.diagonal(axes.T @ self.covariance @ axes) / self.mass
        if variances.min() <= 1e-15 * variances.max():
            raise RobotPhysicsError("The body is a plate, a rod or a point, and no solid is equivalent to it.")
        return np.sqrt(variances), transforms.pose(self.center_of_mass, axes)


def checked_amount(value: Any, name: str) -> Any:
    """A mass or a density, which may be traced."""
    return variable(value, name, ()) if is_traced(value) else positive(value, name)


def require_possible(body: MassProperties) -> None:
    if not body.is_possible():
        raise RobotPhysicsError("No body has this inertia. nearest_possible() gives one that does.")


def _in_space(value: ArrayLike, name: str) -> Array:
    vector = real(value, name)
    if vector.shape[-1:] == (2,):
        return np.concatenate([vector, np.zeros_like(vector[..., :1])], axis=-1)
    return real(vector, name, (3,))
