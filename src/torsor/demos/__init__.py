"""The robots that come with Torsor, for the demo, the manual and the tests."""

from pathlib import Path

from torsor.demos.linkages import four_bar

__all__ = ["ARM", "BIPED", "GRIPPER", "QUADRUPED", "STANDING", "four_bar"]

ARM = Path(__file__).with_name("arm.urdf")
"""The path of the URDF of a six-joint arm that is made of primitives. Its last frame is "tool"."""

QUADRUPED = Path(__file__).with_name("quadruped.urdf")
"""The path of the URDF of a quadruped of 12 kg and twelve joints.

"FL_foot", "FR_foot", "RL_foot" and "RR_foot" are the centres of balls of radius 25 mm.
"""

BIPED = Path(__file__).with_name("biped.urdf")
"""The path of the URDF of a biped of 30 kg and twelve joints.

"left_foot" and "right_foot" are the middles of flat soles.
"""

GRIPPER = Path(__file__).with_name("gripper.urdf")
"""The path of the URDF of two fingers for the arm's "tool".

They are 0.1 m apart at zero, and meet at the frame "grasp" at 0.05 m each.
"""

STANDING = {
    "quadruped": {
        f"{leg}_{joint}": position
        for leg in ("FL", "FR", "RL", "RR")
        for joint, position in (("hip_pitch", 0.8409), ("knee", -1.5))
    },
    "biped": {
        f"{leg}_{joint}": position
        for leg in ("left", "right")
        for joint, position in (("hip_pitch", -0.4081), ("knee", 0.8), ("ankle_pitch", -0.3919))
    },
}
"""Joints' positions, the others being zero, that put the centre of mass over the middle of the feet.

The base is level, 0.3165 m above the ground for the quadruped and 0.7845 m for the biped.
"""
