"""Motions that a robot can really make."""

from torsor.planning import costs
from torsor.planning.ik.differential import differential_inverse_kinematics
from torsor.planning.ik.search import Reach, inverse_kinematics
from torsor.planning.optimal.ilqr import ILQR
from torsor.planning.optimal.mpc import MPC
from torsor.planning.optimal.mppi import MPPI
from torsor.planning.optimal.optimum import Optimum
from torsor.planning.paths.cartesian import straight_path
from torsor.planning.paths.constraints import AxisConstraint, PositionConstraint
from torsor.planning.paths.planner import Path, find_path
from torsor.planning.timing.feasibility import Feasibility, feasibility
from torsor.planning.timing.online import online_trajectory
from torsor.planning.timing.retiming import retime
from torsor.planning.timing.trajectories import Trajectory, minimum_jerk, quintic

__all__ = [
    "ILQR",
    "MPC",
    "MPPI",
    "AxisConstraint",
    "Feasibility",
    "Optimum",
    "Path",
    "PositionConstraint",
    "Reach",
    "Trajectory",
    "costs",
    "differential_inverse_kinematics",
    "feasibility",
    "find_path",
    "inverse_kinematics",
    "minimum_jerk",
    "online_trajectory",
    "quintic",
    "retime",
    "straight_path",
]
