import numpy as np
import pytest

import torsor as ts
from tests.commands import facts, run
from tests.compare import close
from tests.logs import askew

ARM = ts.load(ts.demos.ARM)
Q = ARM.random_configuration(1, size=40)
X = askew(ARM).pose(Q, "tool")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(header, *columns):
    np.savetxt("poses.csv", np.column_stack(columns), "%.10g", ",", header=",".join(header), comments="")


@pytest.mark.parametrize("out", ["mended.urdf", "mended.xml"])
def test_poses_in_millimetres_and_degrees_give_a_mended_file(out):
    header = ["x [mm]", "y [mm]", "z [mm]", "qw", "qx", "qy", "qz", *ARM.joint_names]
    write(header, 1e3 * X[:, :3, 3], ts.spatial.rotation.to_quaternion(X[:, :3, :3]), np.degrees(Q))
    assert "40 poses of tool" in run(
        "calibrate", ts.demos.ARM, "poses.csv", "--frame", "tool", "--degrees", "--out", out
    )
    close(ts.load(out).pose(Q, "tool"), X, 1e-7)


def test_positions_in_a_table_with_no_header_place_the_instrument():
    write([], Q, X[:, :3, 3] - [2, 0, 0])
    command = "calibrate", ts.demos.ARM, "poses.csv", "--frame", "tool", "--columns", "q=0-5,x=6,y=7,z=8"
    assert "--instrument" in run(*command, status=1)
    found = facts(*command, "--instrument")
    assert found["after"]["position"] < 1e-5 < 1e-3 < found["before"]["position"]
    close(np.array(found["instrument"])[:3, 3], [2, 0, 0], 0.01)


def test_half_a_quaternion_or_a_missing_coordinate_is_refused():
    write([*ARM.joint_names, "x", "y", "z", "qw"], Q, X[:, :3, 3], np.ones(len(Q)))
    assert "not all there" in run("calibrate", ts.demos.ARM, "poses.csv", "--frame", "tool", status=1)
    write([*ARM.joint_names, "x", "y"], Q, X[:, :2, 3])
    assert 'no column for "z"' in run("calibrate", ts.demos.ARM, "poses.csv", "--frame", "tool", status=1)
