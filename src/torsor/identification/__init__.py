"""Fits a model to what the real robot did, and says how far off it still is."""

from torsor.identification.calibration import Calibration, calibrate
from torsor.identification.drives import Drives
from torsor.identification.excitation import Excitation, excitation
from torsor.identification.fitting import identify
from torsor.identification.gains import drive_gains
from torsor.identification.kinematic_fitting import calibrate_kinematics
from torsor.identification.kinematic_results import KinematicCalibration
from torsor.identification.results import Identification
from torsor.identification.scoring import Fidelity, fidelity

__all__ = [
    "Calibration",
    "Drives",
    "Excitation",
    "Fidelity",
    "Identification",
    "KinematicCalibration",
    "calibrate",
    "calibrate_kinematics",
    "drive_gains",
    "excitation",
    "fidelity",
    "identify",
]
