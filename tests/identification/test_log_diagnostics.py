import re

import numpy as np
import pytest

import torsor as ts
from tests.logs import UR5, Geared, arms, noisy, torques, wave
from tests.robots import random_body
from tests.sampling import first
from torsor.identification import identify

T = np.arange(1500) / 100
KT = np.array([11.0, 11.0, 11.0, 8.0, 8.0, 8.0])


def logged(real=None, speed=1.0, size=0.6, seed=1, noise=0.01):
    real = real or arms()[1]
    q, v, a = wave(speed * T, seed, real.nv, size)
    return {"q": q, "v": None, "a": None, "tau": noisy(torques(real, q, speed * v, speed**2 * a), seed, noise), "t": T}


def column(values, k, value):
    return np.where(np.arange(6) == k, value, values)


FAULTS = {
    "lacks a joint": lambda q, tau: {"q": q[:, :5]},
    'no positions of "elbow"': lambda q, tau: {"q": column(q, 2, np.nan)},
    "runs backwards at row 700": lambda q, tau: {"t": T - 5 * (T >= 7)},
    "stands still at row 1": lambda q, tau: {"t": np.floor(T)},
    "Give t": lambda q, tau: {"t": None},
    "look like degrees: .* reaches": lambda q, tau: {"q": np.degrees(q)},
    "hardly moves": lambda q, tau: {"q": 0.003 * q},
    "has no efforts[.]": lambda q, tau: {"tau": None},
    'no efforts of "elbow"': lambda q, tau: {"tau": column(tau, 2, np.nan)},
    "is empty": lambda q, tau: {"tau": 0 * tau},
    'effort of "elbow" is empty': lambda q, tau: {"tau": column(tau, 2, 0.0)},
    "motor currents": lambda q, tau: {"tau": tau / KT},
    "in another unit": lambda q, tau: {"tau": 1000 * tau / KT},
    "oppose the model's": lambda q, tau: {"tau": -tau},
    "gravity was removed": lambda q, tau: {"tau": tau - arms()[0].gravity_torque(q)},
    "is inf in row 0": lambda q, tau: {"tau": column(tau, 2, np.inf)},
    "has 20 whole rows": lambda q, tau: {"q": q[:20], "tau": tau[:20], "t": T[:20]},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_log_gets_a_message_and_no_fit(message):
    log = logged()
    with pytest.raises(ts.ArgumentError, match=message):
        identify(arms()[0], **log | FAULTS[message](log["q"], log["tau"]))


@pytest.mark.parametrize("speed", [0.2, 1.0])
@pytest.mark.parametrize("seed", first(1, range(3)))
def test_currents_and_missing_gravity_show_under_a_payload_and_in_slow_motion(seed, speed):
    robot, real = arms()
    real = real.attach(ts.MassProperties(1.0), "tool")
    log = logged(real, speed, seed=seed)
    for message, tau in (("current", log["tau"] / KT), ("gravity was", log["tau"] - real.gravity_torque(log["q"]))):
        with pytest.raises(ts.ArgumentError, match=message):
            identify(robot, **log | {"tau": tau}, payload="tool")


def chain(kinds, axes):
    builder, rng = ts.RobotBuilder().link("0"), np.random.default_rng(0)
    for k, (kind, axis) in enumerate(zip(kinds, axes, strict=True)):
        builder.link(f"{k + 1}", mass_properties=random_body(rng))
        builder.joint(f"j{k}", kind, f"{k}", f"{k + 1}", axis=axis, pose=ts.pose((0.3, 0, 0)), damping=0.1)
    return builder.build()


def scara():
    return chain(["continuous", "continuous", "prismatic"], [(0, 0, 1)] * 3)


def flat():
    return chain(["continuous"] * 2, [(0, 0, 1)] * 2)


@pytest.mark.parametrize("make", [scara, flat])
def test_degrees_and_currents_show_with_no_limits_and_no_gravity_on_the_turning_joints(make):
    robot = make()
    log = logged(robot)
    with pytest.raises(ts.ArgumentError, match="look like degrees: read so"):
        identify(robot, **log | {"q": np.where(robot.model.coordinates.turning(), np.degrees(log["q"]), log["q"])})
    with pytest.raises(ts.ArgumentError, match="currents"):
        identify(robot, **log | {"tau": log["tau"] / 9})


def scaled(robot, factor):
    return robot.replace({k: factor * x for k, x in robot.parameters.items() if k.endswith((".mass", ".inertia"))})


SOUND = {
    "as the file says": lambda: (arms()[0], logged(arms()[0], noise=0)),
    "lighter": lambda: (arms()[0], logged(scaled(arms()[1], 0.8))),
    "much lighter, as was said": lambda: (arms()[0], logged(scaled(arms()[1], 0.6)) | {"spread": 0.6}),
    "a heavy payload": lambda: (arms()[0], logged(arms()[1].attach(ts.MassProperties(6.0), "tool"))),
    "geared": lambda: (arms()[0], logged(arms()[1].replace({f"{j}.armature": 3 for j in arms()[0].joint_names}))),
    "fast": lambda: (arms()[0], logged(speed=3.0)),
    "noisy": lambda: (arms()[0], logged(noise=0.3)),
    "with offsets": lambda: (arms()[0], logged() | {"tau": logged()["tau"] - 3}),
    "a SCARA": lambda: (scara(), logged(scara())),
    "on a table": lambda: (flat(), logged(flat())),
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_log_gets_no_complaint(case):
    robot, log = SOUND[case]()
    assert [finding for finding in identify(robot, **log).report if finding.severity != "info"] == []


@pytest.mark.parametrize("seed", first(1, range(4)))
def test_a_small_slow_motion_is_fitted_with_a_warning(seed):
    report = identify(arms()[0], **logged(speed=0.15, size=0.15, seed=seed, noise=0.05)).report
    assert "little-excitation" in {finding.code for finding in report}


@pytest.mark.parametrize("has_effort", [True, False])
def test_a_still_joint_is_named_and_keeps_its_friction(has_effort):
    robot, real = arms()
    q, v, a = (column(x, 5, 0.0) for x in wave(T, 1))
    tau = noisy(torques(real, q, v, a))
    fit = identify(robot, q, v, a, tau if has_effort else column(tau, 5, np.nan))
    assert 'hardly any motion of "tool_roll"' in str(fit.report)
    assert "tool_roll.friction" in fit.unrevealed
    assert fit.parameters["tool_roll.friction"] == pytest.approx(robot.parameters["tool_roll.friction"], abs=1e-4)
    assert np.isnan(fit.errors.after[5])


@pytest.mark.parametrize("factor", [0.6, 1.5, 3.0])
def test_one_factor_on_every_torque_is_named(factor):
    log = logged(arms()[0])
    with pytest.raises(ts.ArgumentError, match="times the model's torques") as raised:
        identify(arms()[0], **log | {"tau": factor * log["tau"]})
    assert float(str(raised.value).split()[3]) == pytest.approx(factor, rel=0.04)


def test_a_factor_is_told_from_a_heavy_payload():
    robot = ts.load(UR5)
    log = logged(robot.attach(ts.MassProperties(4.0, (0, 0.05, 0.1)), "tool0"))
    assert "effort-scale" not in {finding.code for finding in identify(robot, **log).report}
    with pytest.raises(ts.ArgumentError, match="efforts are 2 times"):
        identify(robot, **log | {"tau": 2 * log["tau"]})


@pytest.mark.parametrize(("joint", "factor"), [*((k, 3.0) for k in range(6)), (3, 0.125), (4, -1.0), (1, 1.4)])
def test_a_factor_on_one_joint_is_named_with_its_joint(joint, factor):
    log = logged()
    with pytest.raises(ts.ArgumentError, match="no masses could give") as raised:
        identify(arms()[0], **log | {"tau": log["tau"] * column(np.ones(6), joint, factor)})
    ((found, name),) = re.findall(r'(\S+) at "(\w+)"', str(raised.value))
    assert (float(found), name) == (pytest.approx(factor, rel=0.1), arms()[0].joint_names[joint])


@pytest.mark.parametrize("seed", first(1, range(3)))
def test_what_the_model_lacks_at_a_light_wrist_does_not_pass_for_a_factor(seed):
    arm, (q, v, a) = Geared(ts.load(UR5), seed, coupling=0.0), wave(T, seed)
    warming = np.sign(v) * np.sqrt(np.abs(v)) * (1.6 - 0.02 * T[:, None])
    tau = arm.torques(q, v, a) + arm.friction * (warming + 0.25 * np.sin(3 * q + 1) + 0.3 * np.sin(200 * q))
    report = identify(arm.file, q, v, a, noisy(tau, seed, 0.05)).report
    assert "effort-scale" not in {finding.code for finding in report}


def test_a_gain_that_is_a_little_off_is_fitted_with_a_warning():
    log = logged(speed=2.0, noise=0.003)
    report = identify(arms()[0], **log | {"tau": log["tau"] * column(np.ones(6), 2, 1.15)}).report
    assert ("warning", "effort-scale") in {(finding.severity, finding.code) for finding in report}


def test_force_fits_all_the_same_and_keeps_the_complaint():
    log = logged()
    report = identify(arms()[0], **log | {"tau": log["tau"] / KT}, force=True).report
    assert (report[0].severity, report[0].code) == ("error", "motor-current")


def test_what_cannot_be_fitted_is_refused():
    with pytest.raises(ts.ArgumentError, match="floating=False"):
        identify(ts.load(ts.demos.ARM, floating=True), **logged())
    with pytest.raises(ts.ArgumentError, match="has loops"):
        identify(ts.demos.four_bar(), **logged())
    with pytest.raises(ts.ArgumentError, match="No joint moves"):
        identify(arms()[0], **logged(), payload=arms()[0].link_names[0])
    with pytest.raises(ts.ArgumentError, match='Did you mean "friction"'):
        identify(arms()[0], **logged(), parameters="fricton")
    with pytest.raises(ts.ArgumentError, match="at which frame"):
        identify(arms()[0], **logged(), parameters="payload")
