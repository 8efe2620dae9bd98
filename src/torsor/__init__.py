"""Torsor: rigid-body kinematics and dynamics, traced for each robot and compiled to SIMD code."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from torsor import inertia, spatial
from torsor.compiler import get_threads, set_threads
from torsor.errors import ArgumentError, ModelError, RobotPhysicsError, SimulationError, TorsorError, TorsorWarning
from torsor.findings import Finding, Report
from torsor.geometry import (
    Box,
    Capsule,
    Cone,
    Cylinder,
    Ellipsoid,
    HeightField,
    Mesh,
    Plane,
    PointCloud,
    Sphere,
    TriangleMesh,
    Vector3,
)
from torsor.inertia import MassProperties
from torsor.robot import Robot, RobotBuilder, load
from torsor.spatial import pose

if TYPE_CHECKING:
    from torsor import collision, control, demos, identification, interop, learning, planning, realtime, terrain
    from torsor.compiler.jit import Kernel, compile
    from torsor.simulation.recording.logs import read_log
    from torsor.simulation.recording.recording import Recording
    from torsor.simulation.rigid_body import RigidBody
    from torsor.simulation.simulation import Simulation
    from torsor.simulation.snapshots import Snapshot
    from torsor.simulation.world import World
    from torsor.viewing.browser.opening import view
    from torsor.viewing.browser.replays import replay
    from torsor.viewing.pictures.rendering import render
    from torsor.viewing.plots.plotting import plot

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "Box",
    "Capsule",
    "Cone",
    "Cylinder",
    "Ellipsoid",
    "Finding",
    "HeightField",
    "Kernel",
    "MassProperties",
    "Mesh",
    "ModelError",
    "Plane",
    "PointCloud",
    "Recording",
    "Report",
    "RigidBody",
    "Robot",
    "RobotBuilder",
    "RobotPhysicsError",
    "Simulation",
    "SimulationError",
    "Snapshot",
    "Sphere",
    "TorsorError",
    "TorsorWarning",
    "TriangleMesh",
    "Vector3",
    "World",
    "collision",
    "compile",
    "control",
    "demos",
    "get_threads",
    "identification",
    "inertia",
    "interop",
    "learning",
    "load",
    "planning",
    "plot",
    "pose",
    "read_log",
    "realtime",
    "render",
    "replay",
    "set_threads",
    "spatial",
    "terrain",
    "view",
]

_LATER = {
    "Kernel": "compiler.jit",
    "Recording": "simulation.recording.recording",
    "RigidBody": "simulation.rigid_body",
    "Simulation": "simulation.simulation",
    "Snapshot": "simulation.snapshots",
    "World": "simulation.world",
    "plot": "viewing.plots.plotting",
    "compile": "compiler.jit",
    "read_log": "simulation.recording.logs",
    "render": "viewing.pictures.rendering",
    "replay": "viewing.browser.replays",
    "view": "viewing.browser.opening",
}

if not TYPE_CHECKING:  # A checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        """What loading a robot does not need is imported when it is first used."""
        if name in _LATER:
            return getattr(_import_module(f"torsor.{_LATER[name]}"), name)
        if name in __all__:
            return _import_module(f"torsor.{name}")
        raise AttributeError(f"module 'torsor' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
