from pathlib import Path

import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import FOLDER
from tests.bags import write_bag
from tests.commands import facts, run
from tests.logs import PAYLOAD, UR5, Geared, arms, driven_ur5, noisy, share, torques, wave
from torsor.identification.torques import logged_torques

T = np.arange(1000) / 100
PACKAGES = "--package", FOLDER.parents[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_log(robot, t, q, tau, effort="tau"):
    header = ",".join(["time", *robot.joint_names, *(f"{effort}_{name}" for name in robot.joint_names)])
    np.savetxt("log.csv", np.column_stack([t, q, tau]), "%.8g", ",", header=header, comments="")


def test_the_written_ur5_passes_the_check_and_predicts_mujoco():
    robot = ts.load(UR5)
    for source, load, seed, out, *more in (
        (UR5, 0, 1, "bare.urdf"),
        ("bare.urdf", PAYLOAD, 3, "carrying.urdf", "--payload", "tool0"),
        (UR5, PAYLOAD, 3, "whole.urdf"),
    ):
        t, q, _, _, tau = driven_ur5(load, seed)
        write_log(robot, t, q, noisy(tau))
        run("identify", source, "log.csv", "--out", out, *more, *PACKAGES)
        assert facts("check", out, *PACKAGES)["passed"]
        assert Path(out).read_text().count("<transmission") == 6
    _, *state, tau = driven_ur5(PAYLOAD, 5, 10)
    assert all(share(torques(ts.load(out), *state) - tau, tau) < 0.01 for out in ("carrying.urdf", "whole.urdf"))
    assert ts.load("carrying.urdf").parameters["payload.mass"] == pytest.approx(PAYLOAD, rel=0.01)


def test_a_bag_gives_a_report_a_plot_and_a_file_that_holds_the_armature(tmp_path):
    (robot, real), (q, v, a) = arms(), wave(T, 1)
    rows = zip(T, q, v, noisy(torques(real, q, v, a)), strict=True)
    bag = write_bag(tmp_path, "mcap", [("/joint_states", t, robot.joint_names, *fields) for t, *fields in rows])
    text = run("identify", ts.demos.ARM, bag, "--out", "fitted.urdf", "--plot", "fit.svg")
    assert "error before" in text
    assert "no place for the armature" in text
    assert Path("fit.svg").stat().st_size > 10_000
    found = facts("identify", ts.demos.ARM, bag, "--out", "fitted.xml")
    assert all(joint["after"] < 0.02 * joint["torque"] < joint["before"] for joint in found["joints"])
    armature = found["parameters"]["tool_roll.armature"]["value"]
    assert ts.load("fitted.xml").parameters["tool_roll.armature"] == pytest.approx(armature)
    assert armature == pytest.approx(real.parameters["tool_roll.armature"], rel=0.05)
    only = facts("identify", ts.demos.ARM, bag, "--only", "friction,damping")["parameters"]
    assert {name.split(".")[1] for name in only} == {"friction", "damping"}


@pytest.mark.parametrize("out", ["fitted.urdf", "fitted.xml"])
def test_a_joint_that_the_log_lacks_is_locked_for_the_fit_and_free_in_the_file(out):
    (robot, real), (q, v, a) = (each.lock({"tool_roll": 0.5}) for each in arms()), wave(T, 1, joints=5)
    tau = noisy(torques(real, q, v, a))
    q[300, 2] = tau[400:410, 1] = np.nan
    write_log(robot, T, q, tau)
    assert 'no column for "tool_roll"' in run("identify", ts.demos.ARM, "log.csv", status=1)
    found = facts("identify", ts.demos.ARM, "log.csv", "--lock", "tool_roll=0.5", "--out", out)
    assert share(*np.array([[joint["after"], joint["torque"]] for joint in found["joints"]]).T) < 0.015
    written = ts.load(out)
    assert written.joint_names == arms()[0].joint_names
    assert written.parameters["flange.mass"] == pytest.approx(found["parameters"]["flange.mass"]["value"])
    assert written.parameters["tool_roll.damping"] == arms()[0].parameters["tool_roll.damping"]


def test_a_bad_log_writes_nothing():
    (robot, real), (q, v, a) = arms(), wave(T, 1)
    write_log(robot, T, q, torques(real, q, v, a), effort="current")
    text = run("identify", ts.demos.ARM, "log.csv", "--out", "fitted.urdf", status=1)
    assert "no efforts" in text
    assert "current_elbow" in text
    write_log(robot, T, q, np.nan * q)
    assert "no efforts" in run("identify", ts.demos.ARM, "log.csv", "--out", "fitted.urdf", status=1)
    write_log(robot, T - 3 * (T > 5), q, torques(real, q, v, a))
    assert "runs backwards" in run("identify", ts.demos.ARM, "log.csv", "--out", "fitted.urdf", status=1)
    write_log(robot, T, np.degrees(q), torques(real, q, v, a))
    assert "--degrees" in run("identify", ts.demos.ARM, "log.csv", "--out", "fitted.urdf", status=1)
    write_log(robot, T, q, torques(real, q, v, a) / 10)
    assert "motor currents" in run("identify", ts.demos.ARM, "log.csv", "--out", "fitted.urdf", status=1)
    assert "is an input" in run("identify", ts.demos.ARM, "log.csv", "--out", "log.csv", status=1)
    assert not Path("fitted.urdf").exists()


def test_two_tables_of_currents_with_no_header_or_time_give_gains_and_a_file_that_holds_the_fit():
    arm = Geared(arms()[0], seed=5, coupling=-1.0)
    for name, seed, load in (("bare", 1, None), ("loaded", 2, (ts.MassProperties(2.5, (0.05, 0.05, 0.05)), "tool"))):
        q, _, _, currents, _ = arm.log(seed, load, 12)
        np.savetxt(f"{name}.txt", np.column_stack([q, currents]), "%.6f")
    command = "identify", ts.demos.ARM, "bare.txt", "--columns", "q=0-5,current=6-11", "--rate", "250"
    command += "--ratio", "tool_roll:wrist_pitch=-1"
    assert "--known-payload" in run(*command, "--loaded", "loaded.txt", status=2)
    found = facts(*command, "--loaded", "loaded.txt", "--known-payload", "2.5@tool", "--out", "fitted.xml")
    gains = {name: gain["value"] for name, gain in found["gains"].items()}
    assert list(gains.values()) == pytest.approx(arm.gains * np.diagonal(arm.ratios), rel=0.02)
    state = wave(T, 7)
    assert share(logged_torques(ts.load("fitted.xml"), *state) - arm.torques(*state), arm.torques(*state)) < 0.01
    text = run(*command, *(x for name, gain in gains.items() for x in ("--gain", f"{name}={gain}")), "--out", "f.urdf")
    assert "no place for the coupled motor" in text
    assert ts.load("f.urdf").parameters["elbow.load_friction"] == pytest.approx(arm.load_friction[2], abs=0.01)
