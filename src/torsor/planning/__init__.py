"""Motions that a robot can really make."""

from torsor.planning import costs
from torsor.planning.optimal.ilqr import ILQR
from torsor.planning.optimal.mpc import MPC
from torsor.planning.optimal.mppi import MPPI
from torsor.planning.optimal.optimum import Optimum
from torsor.planning.timing.feasibility import Feasibility, Violation, feasibility
from torsor.planning.timing.retiming import retime
from torsor.planning.timing.trajectories import Trajectory, minimum_jerk, quintic

__all__ = [
    "ILQR",
    "MPC",
    "MPPI",
    "Feasibility",
    "Optimum",
    "Trajectory",
    "Violation",
    "costs",
    "feasibility",
    "minimum_jerk",
    "quintic",
    "retime",
]
