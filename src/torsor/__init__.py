"""Torsor: rigid-body kinematics and dynamics, traced for each robot and compiled to SIMD code."""

from torsor import inertia, interop, spatial
from torsor.errors import ArgumentError, ModelError, RobotPhysicsError, SimulationError, TorsorError
from torsor.findings import Finding, Report
from torsor.geometry import Box, Capsule, Cylinder, Mesh, Sphere, Vector3
from torsor.inertia import MassProperties
from torsor.robot import Robot, RobotBuilder, load
from torsor.spatial import pose
from torsor.tracing import get_threads, set_threads

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "Box",
    "Capsule",
    "Cylinder",
    "Finding",
    "MassProperties",
    "Mesh",
    "ModelError",
    "Report",
    "Robot",
    "RobotBuilder",
    "RobotPhysicsError",
    "SimulationError",
    "Sphere",
    "TorsorError",
    "Vector3",
    "get_threads",
    "inertia",
    "interop",
    "load",
    "pose",
    "set_threads",
    "spatial",
]
