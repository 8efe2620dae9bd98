"""States to and from the conventions of other tools. None of those tools is imported."""

from torsor.interop.mujoco import from_mujoco, to_mujoco
from torsor.interop.pinocchio import from_pinocchio, to_pinocchio
from torsor.interop.quaternions import quaternion_from_xyzw, quaternion_to_xyzw
from torsor.interop.ros import JointState, from_ros, to_ros
from torsor.interop.states import State

__all__ = [
    "JointState",
    "State",
    "from_mujoco",
    "from_pinocchio",
    "from_ros",
    "quaternion_from_xyzw",
    "quaternion_to_xyzw",
    "to_mujoco",
    "to_pinocchio",
    "to_ros",
]
