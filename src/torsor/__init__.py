"""Torsor: rigid-body kinematics and dynamics, traced for each robot and compiled to SIMD code."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from torsor import inertia, spatial
from torsor.errors import ArgumentError, ModelError, RobotPhysicsError, SimulationError, TorsorError
from torsor.findings import Finding, Report
from torsor.geometry import Box, Capsule, Cone, Cylinder, Ellipsoid, Mesh, Sphere, TriangleMesh, Vector3
from torsor.inertia import MassProperties
from torsor.robot import Robot, RobotBuilder, load
from torsor.spatial import pose
from torsor.tracing import get_threads, set_threads

if TYPE_CHECKING:
    from torsor import demos, interop
    from torsor.simulation.rigid_body import RigidBody

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "Box",
    "Capsule",
    "Cone",
    "Cylinder",
    "Ellipsoid",
    "Finding",
    "MassProperties",
    "Mesh",
    "ModelError",
    "Report",
    "RigidBody",
    "Robot",
    "RobotBuilder",
    "RobotPhysicsError",
    "SimulationError",
    "Sphere",
    "TorsorError",
    "TriangleMesh",
    "Vector3",
    "demos",
    "get_threads",
    "inertia",
    "interop",
    "load",
    "pose",
    "set_threads",
    "spatial",
]

if not TYPE_CHECKING:  # A checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        """What loading a robot does not need is imported when it is first used."""
        if name == "RigidBody":
            return _import_module("torsor.simulation.rigid_body").RigidBody
        if name in __all__:
            return _import_module(f"torsor.{name}")
        raise AttributeError(f"module 'torsor' has no attribute {name!r}")
