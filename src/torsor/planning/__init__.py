"""Motions that a robot can really make."""

from torsor.planning.timing.feasibility import Feasibility, Violation, feasibility
from torsor.planning.timing.retiming import retime
from torsor.planning.timing.trajectories import Trajectory, minimum_jerk, quintic

__all__ = [
    "Feasibility",
    "Trajectory",
    "Violation",
    "feasibility",
    "minimum_jerk",
    "quintic",
    "retime",
]
