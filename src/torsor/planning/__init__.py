"""Motions that a robot can really make."""

from torsor.planning.inverse.differential import differential_inverse_kinematics
from torsor.planning.inverse.reaching import Reach, inverse_kinematics
from torsor.planning.paths.searching import Path, find_path
from torsor.planning.paths.straight import straight_path
from torsor.planning.timing.feasibility import Feasibility, Violation, feasibility
from torsor.planning.timing.retiming import retime
from torsor.planning.timing.trajectories import Trajectory, minimum_jerk, quintic

__all__ = [
    "Feasibility",
    "Path",
    "Reach",
    "Trajectory",
    "Violation",
    "differential_inverse_kinematics",
    "feasibility",
    "find_path",
    "inverse_kinematics",
    "minimum_jerk",
    "quintic",
    "retime",
    "straight_path",
]
