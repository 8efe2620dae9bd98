import pickle

import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import FOLDER
from tests.compare import close
from tests.logs import Geared, arms, noisy, torques, wave
from torsor.identification import Drives, drive_gains, identify

ARM = ts.load(ts.demos.ARM)
WEIGHT = ts.MassProperties(3.0, (0.05, 0.03, 0.08), 0.005 * np.eye(3))
NEW = wave(np.arange(2000) / 100, seed=7)


def shares(error, of):
    return np.sqrt(np.mean(error**2, axis=0) / np.mean(of**2, axis=0))


def warnings(report):
    return {finding.code for finding in report if finding.severity != "info"}


@pytest.fixture(scope="module")
def fitted():
    arm = Geared(ts.load(FOLDER / "ur_description/urdf/ur10_robot.urdf"), seed=1)
    bare, loaded = arm.log(1), arm.log(2, (WEIGHT, "tool0"))
    drives = drive_gains(arm.file, bare, loaded, 3.0, "tool0", drives=Drives(arm.file, ratios=arm.ratios))
    return arm, drives, identify(arm.file, *bare, drives=drives)


def test_a_known_mass_gives_the_gains_and_those_give_the_torques(fitted):
    arm, drives, fit = pickle.loads(pickle.dumps(fitted))
    close(drives.gains, arm.gains, rtol=0.005)
    assert (np.abs(drives.gains - arm.gains) < 4 * drives.uncertainty).all()
    assert shares(fit.predict(*NEW) - arm.torques(*NEW), arm.torques(*NEW)).max() < 0.005
    assert (fit.errors.after < 0.015 * fit.errors.torque).all()
    assert warnings(drives.report) | warnings(fit.report) == set()


def test_friction_is_told_apart_by_load_speed_and_side_of_the_coupling(fitted):
    arm, _, fit = fitted
    found = {k: [fit.parameters[f"{j}.{k}"] for j in arm.file.joint_names] for k in ts.model.joints.FRICTION_LAW}
    close(found["load_friction"], arm.load_friction, 0.02)
    close(found["stiction"][3:], arm.stiction[3:], rtol=0.1)
    close(found["stribeck_velocity"][3:], arm.stribeck[3:], rtol=0.1)
    motor = [fit.parameters[f"wrist_3_joint_drive.{term}"] for term in ("armature", "damping", "friction")]
    close(motor, [arm.armature[-1], arm.damping[-1], arm.friction[-1]], rtol=0.03)
    assert "coupled motor" in str(fit)


def test_the_simulator_moves_the_saved_fit_as_the_real_torques_moved_the_arm(fitted, tmp_path):
    arm, _, fit = fitted
    fit.robot.save(tmp_path / "fitted.xml")
    q, v, a = (x[::10] for x in NEW)
    world = ts.World()
    world.add_robot("arm", ts.load(tmp_path / "fitted.xml"), self_collision=False)
    sim = ts.Simulation(world, dt=1e-4, worlds=len(q))
    is_sliding = np.abs(np.column_stack([v, v @ arm.couplings[-1]])).min(axis=1) > 0.01
    for tau, most in ((fit.predict(q, v, a) - fit.offsets, 0.002), (arm.torques(q, v, a), 0.05)):
        sim["arm"].q, sim["arm"].v, sim["arm"].torque = q, v, tau
        sim.step()
        assert shares(((sim["arm"].v - v) / 1e-4 - a)[is_sliding], a).max() < most


def test_a_second_fit_keeps_the_law_and_the_coupling_and_weighs_a_payload(fitted):
    arm, drives, fit = fitted
    other = ts.MassProperties(5.0, (0.0, 0.02, 0.1))
    weighed = identify(
        fit.robot, *arm.log(3, (other, "tool0"), 10), payload="tool0", parameters="payload", drives=drives
    )
    assert weighed.payload.mass == pytest.approx(5.0, rel=0.01)
    assert len(weighed.robot.model.tendons) == 1


def test_a_payload_on_the_last_axis_leaves_that_gain_in_doubt_unless_its_inertia_is_given():
    arm = Geared(ARM, seed=2, coupling=0.0)
    axis = ARM.pose(ARM.neutral(), "tool")[:3, :3].T @ ARM.jacobian(ARM.neutral(), "tool")[:3, -1]
    disc = ts.MassProperties(3.0, 0.05 * axis, 0.2 * np.eye(3))
    logs = arm.log(1, seconds=10), arm.log(2, (ts.MassProperties(3.0, 0.05 * axis), "tool"), 10)
    gains = arm.gains * np.diagonal(arm.ratios)
    drives = drive_gains(ARM, *logs, 3.0, "tool")
    assert '"tool_roll" in doubt' in str(drives.report)
    close(drives.gains[:5], gains[:5], rtol=0.02)
    close(drive_gains(ARM, logs[0], arm.log(2, (disc, "tool"), 10), disc, "tool").gains, gains, rtol=0.02)


def test_a_wrong_mass_or_logs_in_the_wrong_order_do_not_pass():
    arm = Geared(ARM, seed=3, coupling=0.0)
    bare, loaded = arm.log(1, seconds=6), arm.log(2, (WEIGHT, "tool"), 6)
    assert "model-off" in warnings(drive_gains(ARM, bare, loaded, 7.0, "tool").report)
    for logs in ((loaded, bare), (bare, bare)):
        with pytest.raises(ts.ArgumentError, match="No gains were found"):
            drive_gains(ARM, *logs, 3.0, "tool")


def test_motors_angles_and_currents_are_turned_into_the_joints():
    arm = Geared(ARM, seed=4)
    q, _, _, currents, t = arm.log(1, seconds=10)
    ratios = dict(zip(ARM.joint_names, np.diagonal(arm.ratios), strict=True))
    ratios["tool_roll"] = dict(zip(ARM.joint_names[-2:], arm.ratios[-1, -2:], strict=True))
    drives = Drives(ARM, gains=arm.gains, ratios=ratios, motor_angles=True)
    close(drives.currents(drives.torques(currents)), currents)
    fit = identify(ARM, q @ arm.ratios.T, None, None, currents, t, drives=drives)
    assert shares(fit.predict(*NEW) - arm.torques(*NEW), arm.torques(*NEW)).max() < 0.01


def test_coulomb_friction_gets_no_further_terms_unless_they_are_asked_for():
    (robot, real), state = arms(), NEW
    tau = noisy(torques(real, *state))
    assert all(joint.is_coulomb for joint in identify(robot, *state, tau).robot.model.joints)
    terms = ["links", "armature", "damping", "friction", "load_friction", "stiction"]
    fit = identify(robot, *state, tau, parameters=terms)
    assert fit.parameters["shoulder.load_friction"] < 0.003
    assert "shoulder.load_friction" not in fit.sample(0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gains": {"elbow": 0}}, '"elbow" has a gain of 0'),
        ({"gains": np.inf}, "gains"),
        ({"gains": [1, 2]}, "gains must"),
        ({"ratios": {"elbow": {"pan": 1.0}}}, "ratio to its own joint of 0"),
        ({"ratios": {"elbow": {"elbo": 1.0}}}, 'mean "elbow"'),
        ({"ratios": np.ones((6, 6))}, "turns no motor"),
        ({"ratios": np.eye(5)}, "must have shape"),
    ],
)
def test_drives_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ts.ArgumentError, match=message):
        Drives(ARM, **options)


def test_drives_of_another_robot_and_logs_of_no_form_are_refused():
    with pytest.raises(ts.ArgumentError, match="made for the joints"):
        identify(ARM, *NEW, NEW[0], drives=Drives(ARM.lock("pan")))
    with pytest.raises(ts.ArgumentError, match="what read_log gives"):
        drive_gains(ARM, NEW[0], NEW[0], 3.0, "tool")
    with pytest.raises(ts.ArgumentError, match="payload's mass"):
        drive_gains(ARM, NEW, NEW, -3.0, "tool")
