"""What a format has no plain word for still moves as it did, once it is written and read back."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close


def test_a_loop_and_a_spring_come_back_from_urdf(tmp_path):
    rod = {"mass": 1.0, "center_of_mass": (0, 0, -0.25), "inertia": (0.02, 0.02, 1e-4)}
    y, along, tilted = (0, 1, 0), ts.pose((0.8, 0, 0)), ts.pose((0.8, 0, 0), ts.spatial.rotation.exp((0, 0, np.pi / 2)))
    swing = (
        ts.RobotBuilder("swing")
        .link("left", **rod)
        .link("right", **rod)
        .link("seat", mass=3.0, center_of_mass=(0.4, 0, 0))
        .joint("left", "revolute", "world", "left", axis=y, stiffness=7.0, spring_reference=0.1)
        .joint("seat", "revolute", "left", "seat", pose=ts.pose((0, 0, -0.5)), axis=y)
        .joint("right", "revolute", "world", "right", pose=along, axis=y)
        .loop("pin", "hinge", "seat", "right", pose=tilted, axis=(1, 0, 0))
        .build()
    )
    swing.save(tmp_path / "swing.urdf")
    copy = ts.load(tmp_path / "swing.urdf")
    q, still = np.array([0.4, -0.4, 0.4]), np.zeros(3)
    assert copy.degrees_of_freedom == 1
    close(copy.passive_torque(q, still), [-7 * 0.3, 0, 0], 1e-12)
    close(copy.forward_dynamics(q, still, still), swing.forward_dynamics(q, still, still), 1e-12)


def test_links_that_overlap_as_they_are_drawn_do_not_touch_in_mujoco(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    builder = ts.RobotBuilder("folded")
    for k, (parent, x) in enumerate((("world", 0), ("l0", 0.05), ("l1", 0.05), ("l2", 1))):
        builder.link(f"l{k}", mass=1.0, inertia=(0.1, 0.1, 0.1), shapes=ts.Sphere(0.1))
        builder.joint(f"j{k}", "prismatic", parent, f"l{k}", pose=ts.pose((x, 0, 0)), axis=(1, 0, 0))
    builder.build().save(tmp_path / "folded.xml")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "folded.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert data.ncon == 0
    data.qpos[3] = -1
    mujoco.mj_forward(model, data)
    assert data.ncon == 2  # The last link still meets the first two.


@pytest.mark.parametrize("suffix", [".urdf", ".sdf", ".xml"])
def test_groups_that_are_left_out_are_reported(tmp_path, suffix):
    report = ts.load(ts.demos.ARM).with_groups({"wrist": ["tool_roll"]}).save(tmp_path / f"arm{suffix}")
    assert [f.code for f in report if 'groups of joints (left out): "wrist"' in f.message] == ["not-written"]
