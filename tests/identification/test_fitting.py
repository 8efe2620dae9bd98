import pickle
import subprocess
import sys

import numpy as np
import pytest

import torsor as ts
from tests.logs import PAYLOAD, UR5, arms, driven_ur5, noisy, share, torques, wave
from tests.robots import random_body
from torsor.identification import identify

T = np.arange(5000) / 250
NEW = wave(T[::10], seed=9)


@pytest.fixture(scope="module")
def log():
    q, v, a = wave(T, seed=1)
    return q, v, a, noisy(torques(arms()[1], q, v, a))


@pytest.fixture(scope="module")
def fit(log):
    return identify(arms()[0], *log)


def miss(fit, real=None):
    tau = torques(real or arms()[1], *NEW)
    return share(fit.predict(*NEW) - tau, tau)


def codes(fit, severity=None):
    return {finding.code for finding in fit.report if severity in (None, finding.severity)}


def is_possible(mass, inertia):
    moments = np.linalg.eigvalsh(inertia)
    return np.all(mass > 0) and np.all(moments[..., 0] + moments[..., 1] > moments[..., 2])


def test_a_ur5_in_mujoco_is_predicted_and_its_payload_weighed_from_positions_and_torques():
    def fitted(robot, load, seed, **options):
        t, q, _, _, tau = driven_ur5(load, seed)
        return identify(robot, np.round(q, 5), None, None, noisy(tau), t, **options)

    robot = ts.load(UR5)
    weighed = fitted(fitted(robot, 0, 1).robot, PAYLOAD, 3, payload="tool0")
    assert weighed.payload.mass == pytest.approx(PAYLOAD, rel=0.01)
    assert weighed.payload.center_of_mass == pytest.approx((0.02, -0.01, 0.06), abs=1e-3)
    _, *state, tau = driven_ur5(PAYLOAD, 5, 10)
    for found in (weighed, fitted(robot, PAYLOAD, 3)):
        assert share(found.predict(*state) - tau, tau) < 0.01
        assert codes(found, "warning") == set()
    assert "model-off" in codes(fitted(robot, PAYLOAD, 3, payload="tool0"))


def test_a_log_without_noise_is_fitted_exactly_offsets_and_all(log):
    robot, real = arms()
    offsets = np.linspace(-0.3, 0.2, 6)
    fit = identify(robot, *log[:3], torques(real, *log[:3]) + offsets)
    assert fit.offsets == pytest.approx(offsets, abs=1e-6)
    assert fit.predict(*NEW) == pytest.approx(torques(real, *NEW) + offsets, abs=1e-4)


def test_the_error_left_on_held_out_rows_is_the_noise(fit):
    assert fit.errors.after / fit.errors.torque == pytest.approx(0.01, rel=0.4)
    assert (fit.errors.before > 5 * fit.errors.after).all()
    assert miss(pickle.loads(pickle.dumps(fit))) < 1e-3


def test_a_planar_two_link_arm_has_the_textbooks_six_base_parameters():
    builder, rng = ts.RobotBuilder(), np.random.default_rng(0)
    for parent, child in (("world", "upper"), ("upper", "lower")):
        builder.link(child, mass_properties=random_body(rng))
        builder.joint(f"to {child}", "revolute", parent, child, axis=(0, 1, 0), pose=ts.pose((0.4, 0, 0)))
    robot, state = builder.build(), wave(T[::5], 0, joints=2)
    fit = identify(robot, *state, noisy(torques(robot, *state)), parameters="links")
    assert "show 6 combinations of the 20 parameters, and this log reveals 6" in str(fit.report)


def test_what_no_torque_shows_stays_as_the_file_has_it(fit):
    robot = arms()[0]
    name = f"{robot.model.coordinates.joints[robot.joint_names[0]].child}.mass"  # It turns about the vertical.
    assert name in fit.unrevealed
    assert fit.parameters[name] == pytest.approx(robot.parameters[name], rel=0.01)
    assert fit.uncertainty[name] == pytest.approx(0.3 * robot.parameters[name], rel=0.05)
    assert "elbow.friction" not in fit.unrevealed


@pytest.mark.parametrize("lasting", [1, 25])
def test_errors_are_as_large_as_the_uncertainty_says_also_when_noise_lasts(log, lasting):
    robot, real = arms()
    clean, scores = torques(real, *log[:3]), []
    for seed in range(3):
        noise = np.repeat((noisy(clean, seed) - clean)[::lasting], lasting, axis=0)
        fit = identify(robot, *log[:3], clean + noise)
        names = [name for name in fit.parameters if name.endswith((".damping", ".friction"))]
        scores += [(fit.parameters[name] - real.parameters[name]) / fit.uncertainty[name] for name in names]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.7


def test_every_draw_is_possible_and_predicts_the_log(fit):
    draws = fit.sample(np.random.default_rng(0), 2000)
    assert draws.keys() <= fit.robot.parameters.keys()
    for name, values in draws.items():
        assert values.shape == (2000, *np.shape(fit.robot.parameters[name]))
        link, _, field = name.rpartition(".")
        assert (
            is_possible(draws[f"{link}.mass"], values) if field == "inertia" else "center" in field or values.min() >= 0
        )
    assert draws["elbow.friction"].std() == pytest.approx(fit.uncertainty["elbow.friction"], rel=0.1)
    drawn = fit.robot.replace({name: values[0] for name, values in draws.items()})
    assert miss(fit, drawn) < 0.003
    assert np.array_equal(fit.sample(0, 2000)["elbow.friction"], draws["elbow.friction"])
    for rng, size in (("seed", 1), (0, 1.5)):
        with pytest.raises(ts.ArgumentError, match="must be a"):
            fit.sample(rng, size)


def test_torques_that_no_body_could_give_still_leave_a_possible_robot(log):
    robot, (q, v, a, tau) = arms()[0], log
    fit = identify(robot, q, v, a, tau - 2 * a - 3 * v, force=True)
    links = [name.removesuffix(".mass") for name in fit.parameters if name.endswith(".mass")]
    assert all(is_possible(fit.parameters[f"{k}.mass"], fit.parameters[f"{k}.inertia"]) for k in links)
    assert fit.parameters["tool_roll.damping"] == 0
    assert "poor-fit" in codes(fit)


def test_spikes_do_not_move_the_fit(log):
    rng = np.random.default_rng(0)
    fit = identify(arms()[0], *log[:3], log[3] + 50.0 * (rng.random(log[3].shape) < 0.05))
    assert miss(fit) < 0.002
    assert "outliers" in codes(fit)
    assert np.all(fit.errors.after < 0.03 * fit.errors.torque)


def test_an_error_that_lasts_is_not_taken_for_spikes(log):
    pushed = 5.0 * (np.sin(7 * T) > 0.8)[:, None] * (np.arange(6) == 4)
    fit = identify(arms()[0], *log[:3], log[3] + pushed)
    assert fit.errors.after[4] == pytest.approx(np.sqrt(np.mean(pushed[:, 4] ** 2)), rel=0.2)
    assert "poor-fit" in codes(fit)


@pytest.mark.parametrize(("rows", "told"), [(7, "lag the positions by 0.028 s"), (-2, "lead the positions by 0.008 s")])
def test_torques_that_lag_do_not_pass_for_damping(log, rows, told):
    fit = identify(arms()[0], *log[:3], np.roll(log[3], rows, axis=0), T)
    assert told in str(fit.report)
    assert miss(fit) < 1e-3


def test_even_samples_with_late_stamps_and_lost_rows_are_put_back_on_their_ticks():
    rng = np.random.default_rng(0)
    stamps, kept = T + np.minimum(rng.exponential(3e-4, len(T)), 3e-3), rng.random(len(T)) > 0.01
    q, v, a = wave(4 * T[kept], seed=1, size=0.3)  # Too quick for the jitter to be smoothed away.
    fit = identify(arms()[0], q, None, None, noisy(torques(arms()[1], q, 4 * v, 16 * a)), stamps[kept])
    assert "even-times" in codes(fit)
    assert np.all(fit.errors.after < 0.015 * fit.errors.torque)


def test_a_long_rest_takes_no_share_of_what_is_held_out(log):
    robot, (q, v, a, tau) = arms()[0], (np.concatenate([x[:1000], np.repeat(x[999:1000], 15_000, 0)]) for x in log)
    v[1000:] = a[1000:] = 0
    assert np.isfinite(identify(robot, q, v, a, tau).errors.after).all()


def test_it_prints_its_errors_its_doubts_and_what_is_unrevealed(fit):
    rows = [line.split() for line in str(fit).splitlines()]
    errors, terms = (row for row in rows if row[:1] == ["elbow"])
    assert list(map(float, errors[1:4])) == pytest.approx([each[2] for each in fit.errors], rel=1e-3)
    assert float(terms[7]) == pytest.approx(fit.parameters["elbow.friction"], abs=1e-3)
    assert float(terms[9]) == pytest.approx(fit.uncertainty["elbow.friction"], rel=0.1)
    assert next(row for row in rows if row[:1] == ["turret"])[4].endswith("?")


def test_a_recording_of_the_simulator_gives_back_its_robot_and_a_batch_draws_from_the_doubt(tmp_path):
    (robot, real), (q, v, _) = arms(), wave(np.arange(10_000) / 1000, seed=1)
    world = ts.World()
    world.add_robot("arm", real, q=q[0], self_collision=False)
    sim = ts.Simulation(world)
    sim["arm"].servo(kp=300.0, kd=10.0)
    sim["arm"].v = v[0]
    sim.rollout({"arm.target": q}, every=5).save(tmp_path / "run.csv")
    log = ts.read_log(tmp_path / "run.csv", robot)
    fit = identify(robot, log.q, log.v, log.a, noisy(log.tau), log.t)
    assert miss(fit) < 0.005

    batch = ts.Simulation(world, worlds=300)
    ts.learning.Randomizer(batch, {"arm": fit}, seed=0).draw()
    for name, own in (("elbow.dry_friction", "elbow.friction"), ("forearm.mass", "forearm.mass")):
        drawn, doubt = batch.get(f"arm::{name}"), fit.uncertainty[own]
        assert drawn.mean() == pytest.approx(fit.parameters[own], abs=0.3 * doubt)
        assert drawn.std() == pytest.approx(doubt, rel=0.25)


def test_uneven_times_gaps_and_rounded_positions_are_enough():
    rng = np.random.default_rng(0)
    t = np.delete(T + rng.uniform(-1e-3, 1e-3, len(T)), np.r_[1000:1300, 3000:3020])
    q, v, a = wave(t, seed=1)
    tau, q = noisy(torques(arms()[1], q, v, a)), np.round(q, 4)
    q[2000:2100, 3] = tau[rng.random(tau.shape) < 0.02] = np.nan
    fit = identify(arms()[0], q, None, None, tau, t)
    assert miss(fit) < 0.002
    assert "3 gaps" in str(fit.report)
    assert not codes(fit) & {"even-times", "torque-lag"}


@pytest.mark.parametrize("wrong", [np.zeros_like, np.degrees, lambda v: np.roll(v, 10, axis=0)])
def test_velocities_that_are_empty_wrong_or_late_are_passed_over(log, wrong):
    q, v, _, tau = log
    fit = identify(arms()[0], q, wrong(v), None, tau, T)
    assert miss(fit) < 0.002
    assert "velocities-unused" in codes(fit)


def test_a_payload_alone_changes_nothing_else(log):
    real = arms()[1]
    load = ts.MassProperties(1.5, (0.01, 0.02, 0.05), np.diag([0.003, 0.004, 0.005]))
    tau = noisy(torques(real.attach(load, "tool"), *log[:3]))
    fit = identify(real, *log[:3], tau, payload="tool", parameters="payload")
    assert fit.payload.mass == pytest.approx(1.5, abs=4 * fit.uncertainty["payload.mass"])
    assert fit.payload.inertia.matrix == pytest.approx(load.inertia.matrix, abs=3e-4)
    assert all(np.array_equal(value, fit.robot.parameters[name]) for name, value in real.parameters.items())


def test_a_passive_joint_needs_no_torque():
    def cart(mass, damping):
        builder = ts.RobotBuilder().link("cart", mass=mass, inertia=(0.01, 0.01, 0.01))
        builder.link("pole", mass=0.3, center_of_mass=(0, 0, -0.4), inertia=(0.01, 0.01, 0.001))
        builder.joint("rail", "prismatic", "world", "cart").actuator("motor", "rail")
        return builder.joint("hinge", "continuous", "cart", "pole", axis=(0, 1, 0), damping=damping).build()

    real, (q, v, _) = cart(1.3, 0.02), wave(T[::5], 0, joints=2)
    tau = np.column_stack([3 * np.sin(T[::5]), 0 * T[::5]])
    a = real.forward_dynamics(q, v, tau + real.passive_torque(q, v))
    fit = identify(cart(1.0, 0.0), q, v, a, noisy(tau) * [1, np.nan])
    assert fit.robot.forward_dynamics(q, v, tau + fit.robot.passive_torque(q, v)) == pytest.approx(a, abs=0.03)
    assert codes(fit, "warning") == set()


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak memory from /proc.")
def test_a_million_samples_fit_in_under_a_gigabyte():
    script = """if True:
        import re, numpy as np, torsor as ts
        robot, t = ts.load(ts.demos.ARM), np.arange(10**6) / 1000
        rates = np.array([0.7, 1.1, 1.3, 1.7, 1.9, 2.3])
        q, v = np.sin(rates * t[:, None]), rates * np.cos(rates * t[:, None])
        tau = robot.inverse_dynamics(q, v, -(rates**2) * q) + 0.5 * v
        tau += np.random.default_rng(0).normal(0, 0.05, q.shape)
        fit = ts.identification.identify(robot, q, None, None, tau, t)
        print(fit.parameters["elbow.damping"], re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    damping, kilobytes = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert damping == pytest.approx(0.5, rel=0.002)
    assert kilobytes < 10**9 / 1024
