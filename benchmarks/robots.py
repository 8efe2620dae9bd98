"""The vendors' robots that are measured, from the example-robot-data package."""

from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np

import torsor as ts

FOLDER = Path(distribution("example-robot-data").locate_file("cmeel.prefix/share/example-robot-data/robots"))


class Vendor(NamedTuple):
    name: str
    path: Path
    floating: bool
    frame: str

    def load(self) -> ts.Robot:
        return ts.load(self.path, floating=self.floating)


UR5 = Vendor("UR5", FOLDER / "ur_description/urdf/ur5_robot.urdf", False, "tool0")
GO2 = Vendor("Go2", FOLDER / "go2_description/urdf/go2.urdf", True, "FL_foot")
G1 = Vendor("G1", FOLDER / "g1_description/urdf/g1_29dof_rev_1_0.urdf", True, "left_wrist_yaw_link")


def random_states(robot: ts.Robot, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, velocities, and a third array that serves as accelerations or torques."""
    rng = np.random.default_rng(0)
    return robot.random_configuration(rng, size=rows), *rng.normal(size=(2, rows, robot.nv))
