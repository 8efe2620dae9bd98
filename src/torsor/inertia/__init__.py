"""Mass properties."""

from torsor.inertia.properties import MassProperties
from torsor.inertia.tensor import InertiaTensor

__all__ = ["InertiaTensor", "MassProperties"]
