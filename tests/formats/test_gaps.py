"""Tables as loggers write them, with readings missing."""

import numpy as np
import pytest

import torsor as ts

ROBOT = ts.RobotBuilder().link("arm").joint("elbow", "revolute", "world", "arm").build()


def read(tmp_path, changes, header="time,elbow,tau_elbow", robot=ROBOT, **options):
    rows = {k: f"{k / 8},{k / 64},{k}.5" for k in range(40)} | changes
    (tmp_path / "log.csv").write_text("\n".join([header, *rows.values()]))
    return ts.read_log(tmp_path / "log.csv", robot, **options)


@pytest.mark.parametrize("blank", ["", " ", "nan", "NaN", "#N/A", "NULL"])
@pytest.mark.parametrize("row", [0, 30])
def test_a_missing_torque_is_nan_and_a_missing_position_loses_its_row(tmp_path, row, blank):
    changes = {row: f"{row / 8},0.25,{blank}", row + 1: f"{(row + 1) / 8},{blank},1.5"}
    log = read(tmp_path, changes, gaps=True)
    assert log.t.tolist() == [k / 8 for k in range(40) if k != row + 1]
    assert np.flatnonzero(np.isnan(log.tau)).tolist() == [row]
    assert "1 row with" in str(log.report)
    with pytest.raises(ts.ModelError, match=f":{row + 2}: .*tau_elbow"):
        read(tmp_path, changes)


def test_a_row_that_repeats_a_time_is_left_out(tmp_path):
    assert read(tmp_path, {9: "1.0,0.0,0.5"}, gaps=True).q[7:10, 0].tolist() == [7 / 64, 8 / 64, 10 / 64]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({30: ",0.5,1.5"}, ':32: column "time" is empty'),
        ({30: "nan,0.5,1.5"}, ':32: column "time" has "nan"'),
        ({30: "3.75,0.5,inf"}, "not a finite number"),
        ({30: "3.75,0.5,1.5x"}, "not a finite number"),
        ({30: "1.0,0.5,1.5"}, ":32: the time runs backwards"),
        ({k: f"{k // 4},0.5,1.5" for k in range(40)}, ":3: the time goes from 0 s to 0 s"),
        ({k: f"{k},,1.5" for k in range(40)}, 'column "elbow" is empty'),
    ],
)
def test_what_is_not_a_gap_is_still_refused(tmp_path, changes, message):
    with pytest.raises(ts.ModelError, match=message):
        read(tmp_path, changes, gaps=True)


def test_columns_may_be_named_by_their_topic(tmp_path):
    log = read(tmp_path, {}, "__time,/ur/joint_states/elbow/position,/ur/joint_states/elbow/effort")
    assert (log.t[1], log.q[1, 0], log.tau[1, 0]) == (1 / 8, 1 / 64, 1.5)


@pytest.mark.parametrize("prefix", ["", "q_"])
def test_a_free_bodys_columns_need_no_joints_name(tmp_path, prefix):
    body = ts.RobotBuilder().link("cube", mass=1.0).joint("free", "floating", "world", "cube").build()
    header = ",".join(["time", *(prefix + name for name in ("x", "y", "z", "qx", "qy", "qz", "qw"))])
    log = read(tmp_path, {k: f"{k / 8},1,2,3,0,0,0.6,0.8" for k in range(40)}, header, body)
    assert log.q[0].tolist() == [1, 2, 3, 0.8, 0, 0, 0.6]
