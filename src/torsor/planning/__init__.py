"""Inverse kinematics, paths, their timing, and optimal control."""

from torsor.planning.inverse.reaching import Reach, inverse_kinematics

__all__ = [
    "Reach",
    "inverse_kinematics",
]
