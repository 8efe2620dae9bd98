"""A rigid body's mass, centre and second moment."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from torsor.errors import ArgumentError
from torsor.findings import Finding, Report
from torsor.inertia.tensor import InertiaTensor, checked_inertia, inertia_of, second_moment_of
from torsor.records import Record
from torsor.spatial.transforms import checked_pose, parts
from torsor.tracing import Array, fixed


@dataclass(frozen=True, eq=False, init=False)
class MassProperties(Record):
    """How a body's mass is spread, in SI units.

    `covariance` is Σ m·(x − c)(x − c)ᵀ about the centre c, not divided by the mass. It is what is stored and
    transformed; `inertia` follows from it. Give either, or neither for a point mass. `volume` is 0 if not known.
    """

    mass: float
    center_of_mass: Array
    covariance: Array
    volume: float
    report: Report = field(repr=False)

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
        if fixed(mass, "mass", ()) <= 0:
            raise ArgumentError(f"mass must be positive, not {mass}.")
        if inertia is not None and covariance is not None:
            raise ArgumentError("Give the inertia or the covariance, not both.")
        if inertia is not None:
            covariance = second_moment_of(checked_inertia(inertia, "inertia"))
        self._store(
            mass=float(mass),
            center_of_mass=fixed(center_of_mass, "center_of_mass", (3,)),
            covariance=np.zeros((3, 3)) if covariance is None else checked_inertia(covariance, "covariance"),
            volume=float(fixed(volume, "volume", ())),
            report=Report(report),
        )

    @property
    def inertia(self) -> InertiaTensor:
        """About the centre of mass."""
        return InertiaTensor.from_matrix(inertia_of(self.covariance))

    def transformed(self, pose: ArrayLike) -> "MassProperties":
        """The same body, moved to a pose."""
        R, p = parts(checked_pose(pose, "pose"))
        center, covariance = R @ self.center_of_mass + p, R @ self.covariance @ R.T
        return MassProperties(self.mass, center, covariance=covariance, volume=self.volume, report=self.report)

    def __add__(self, other: "MassProperties") -> "MassProperties":
        """The two bodies as one. Their reduced mass at their separation adds to the covariance."""
        if not isinstance(other, MassProperties):
            return NotImplemented
        mass, apart = self.mass + other.mass, other.center_of_mass - self.center_of_mass
        share = other.mass / mass
        return MassProperties(
            mass,
            self.center_of_mass + share * apart,
            covariance=self.covariance + other.covariance + self.mass * share * np.outer(apart, apart),
            volume=self.volume + other.volume,
            report=self.report + other.report,
        )
