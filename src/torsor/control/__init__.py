"""Controllers that work through joint torques alone, and the measures that they go by."""

from torsor.control.arms.force import HybridForce
from torsor.control.arms.joint_space import ComputedTorque, GravityCompensation
from torsor.control.arms.motion import Impedance, OperationalSpace
from torsor.control.grasps.grasp import Grasp, Hold

__all__ = [
    "ComputedTorque",
    "Grasp",
    "GravityCompensation",
    "Hold",
    "HybridForce",
    "Impedance",
    "OperationalSpace",
]
