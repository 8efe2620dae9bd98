"""Stops, dry friction, actuators and loops."""

import numpy as np
import pytest

import torsor as ts
from tests.worlds import G, alone, quadruped, slider
from torsor.model import Actuator
from torsor.simulation.build.standing import on_the_ground
from torsor.simulation.energies import recorded_energies

SOLVERS = pytest.mark.parametrize("solver", ["newton", "pgs"])


@SOLVERS
def test_dry_friction_holds_or_takes_its_share(solver):
    for friction, speed in ((20.0, 0), (5.0, G - 2.5), (19.6, G - 9.8)):
        sim, r = alone(slider(friction=friction), solver=solver)
        sim.step(1000)
        assert (r.v[0], r.q[0]) == pytest.approx((speed, speed / 2), abs=1e-9)


@SOLVERS
@pytest.mark.parametrize("drive", ["torque", "servo"])
def test_a_joint_driven_into_its_stop_stays_there_and_leaves_again(drive, solver):
    sim, r = alone(slider(lower=-0.1, upper=0.2, friction=3.0), gravity=(0, 0, 0), solver=solver)
    if drive == "servo":
        r.servo(kp=100, kd=5)
    for command, place in ((2.9, 0.0), (500.0, 0.2), (0.0, None), (-500.0, -0.1)):
        r.torque, r.target = (command, 0) if drive == "torque" else (0, command / 100)
        q = sim.rollout(steps=1000)["r"].q
        assert -0.1 - 1e-5 < q.min() <= q.max() < 0.2 + 1e-5
        assert place is None or (q[-1, 0], r.v[0]) == pytest.approx((place, 0), abs=1e-6)


def test_a_run_starts_within_the_limits_and_crossed_limits_raise():
    assert alone(slider(lower=0.5, upper=1))[1].q.tolist() == [0.5]
    sim, r = alone(slider(lower=0.5, upper=1), q=1.2)
    assert np.abs(sim.rollout(steps=500)["r"].v).max() < 1e-9
    assert r.q[0] == pytest.approx(1, abs=1e-6)


def test_the_applied_torque_is_the_clipped_law_at_the_end_of_each_step():
    sim, r = alone(slider(effort=30.0))
    r.servo(kp=200.0, kd=10.0)
    r.torque, r.target, r.target_velocity = 3.0, -0.4, 0.2
    q, v, applied = sim.rollout(steps=1500)["r"]
    assert np.allclose(applied[1:], np.clip(3 + 200 * (-0.4 - q) + 10 * (0.2 - v), -30, 30)[1:], atol=1e-5)
    assert np.allclose(2 * np.diff(v, axis=0) / 1e-3, applied[1:] + 2 * G)
    assert 0.1 < np.mean(applied == -30) < 0.9


@pytest.mark.parametrize(("kp", "kd"), [(1e12, 0), (1e9, 1e9), (1e5, 0)])
def test_a_servo_is_stable_at_any_gain(kp, kd):
    robot = ts.load(ts.demos.ARM)
    sim, r = alone(
        robot.replace({f"{j}.{limit}": np.inf for j in robot.joint_names for limit in ("effort", "velocity")})
    )
    r.servo(kp=kp, kd=kd)
    r.target = 0.01
    sim.step(10_000)
    assert np.abs(r.q - 0.01).max() < 100 / kp + 1e-6
    assert np.allclose(r.applied_torque, r.robot.gravity_torque(r.q), rtol=1e-3, atol=1e-3)


def test_a_velocity_servo_holds_its_speed_and_a_motor_drives_no_faster_than_its_limit():
    sim, r = alone(slider())
    r.servo(kd=1e6)
    r.target_velocity = -0.5
    sim.step(100)
    assert r.v[0] == pytest.approx(-0.5 + 2 * G / 1e6)

    sim, r = alone(slider(velocity=0.7, effort=50.0))
    r.torque = -1000.0
    sim.step(500)
    assert (r.v[0], r.applied_torque[0]) == pytest.approx((-0.7, -2 * G))
    r.torque = 10.0  # Gravity may take it past the limit, and the motor then gives nothing.
    sim.step(500)
    assert (r.v[0] > 3, r.applied_torque[0]) == (True, pytest.approx(0, abs=1e-9))


def test_armature_adds_to_the_inertia_and_a_delay_shifts_the_commands():
    sim, r = alone(slider(armature=3.0), gravity=(0, 0, 0))
    sim.set("r.delay", 0.004)
    torques = np.random.default_rng(0).normal(size=(20, 1))
    _, v, applied = sim.rollout({"r.torque": torques})["r"]
    assert np.array_equal(applied[1:], np.vstack([np.tile(torques[0], (4, 1)), torques[:-4]]))
    assert np.allclose(np.diff(v, axis=0), applied[1:] / 5 * 1e-3)
    sim.set("r.delay", 0.002)
    sim.step()
    assert r.applied_torque == torques[-2]


def test_a_tendons_armature_is_part_of_the_kinetic_energy_also_of_a_recording(tmp_path):
    builder = ts.RobotBuilder()
    for name in "ab":
        builder.link(name, mass=1).joint(name, "prismatic", "world", name)
    sim, r = alone(builder.tendon("rotor", {"a": 2.0, "b": -1.0}, armature=3.0).build(), gravity=(0, 0, 0))
    r.torque = [5.0, 0.0]
    sim.rollout(steps=200).save(tmp_path / "run.npz")
    assert sim.kinetic_energy() == pytest.approx(5 * r.q[0], rel=1e-4)  # It is the work that was done.
    assert recorded_energies(ts.Recording.load(tmp_path / "run.npz"))[0, -1] == pytest.approx(sim.kinetic_energy())


def test_a_models_own_actuators_have_their_gears_gains_and_ranges():
    builder = ts.RobotBuilder()
    for name in "abcd":
        builder.link(name, mass=1).joint(name, "prismatic", "world", name, effort=7.0 if name == "d" else np.inf)
    model, actuators = (
        builder.build().model,
        (
            Actuator("motor", {"a": 10.0}, control_range=(-1, 1)),
            Actuator("tendon", {"b": 1.0, "c": 2.0}, gain=1e4, bias=(0, -1e4, -300)),
            Actuator("weak", {"a": -1.0}, gain=100.0, force_range=(-2, 2)),
            Actuator("held", {"d": 2.0}, gain=50.0),
        ),
    )
    sim, r = alone(ts.Robot(type(model)(model.name, model.links, model.joints, actuators=actuators)))
    r.control = [5.0, 0.5, 1.0, 0.0]
    r.control = {"held": 1.0}
    sim.step(1000)
    assert r.applied_torque == pytest.approx([8, 0, 0, 7], abs=1e-6)
    assert r.q == pytest.approx([4, 0.1, 0.2, 3.5])


def test_a_torque_on_a_joint_with_no_actuator_raises():
    dog = ts.Simulation(on_the_ground(quadruped(), "dog"))["dog"]
    with pytest.raises(ts.ArgumentError, match='"root_joint", which has no actuator'):
        dog.torque = np.ones(18)
    dog.torque = 2.0
    assert dog.torque.tolist() == [0] * 6 + [2] * 12
    world = ts.World()
    world.add_robot("arm", ts.load(ts.demos.ARM), actuated=["pan"])
    with pytest.raises(ts.ArgumentError, match='"elbow"'):
        ts.Simulation(world)["arm"].torque = {"elbow": 1.0}


@SOLVERS
def test_a_four_bar_with_redundant_rows_moves_as_its_constrained_dynamics_say(solver):
    robot = ts.demos.four_bar()
    sim, r = alone(robot, q={"crank": 0.7}, dt=1e-4, solver=solver)
    assert r.q[0] == 0.7
    r.torque = {"crank": 0.05}
    q, v, applied = sim.rollout(steps=5000)["r"]
    exact = robot.forward_dynamics((q[1:] + q[:-1]) / 2, (v[1:] + v[:-1]) / 2, applied[1:])
    assert np.quantile(np.abs(np.diff(v, axis=0) / 1e-4 - exact), 0.99) < 2e-3 * np.abs(exact).max()


def test_a_swinging_four_bar_keeps_its_energy():
    sim, _ = alone(ts.demos.four_bar())
    energy = sim.potential_energy()
    sim.step(10_000)
    assert sim.kinetic_energy() + sim.potential_energy() == pytest.approx(energy, rel=5e-4)


@pytest.mark.parametrize("kind", ["point", "hinge", "weld"])
def test_a_free_link_closed_to_the_world_moves_as_on_that_joint(kind):
    def link():
        return ts.RobotBuilder().link("a", mass=2, center_of_mass=(0.2, 0.1, 0), inertia=(0.02, 0.03, 0.04))

    axis = {"axis": (0, 1, 0.3)} if kind == "hinge" else {}
    jointed = link().joint("j", {"point": "ball", "hinge": "continuous", "weld": "fixed"}[kind], "world", "a", **axis)
    closed = link().joint("j", "floating", "world", "a").loop("loop", kind, "a", "world", **axis)
    ends = []
    for builder in (jointed, closed):
        sim, r = alone(builder.build(), dt=2.5e-4)
        sim.step(4000)
        ends.append(r.pose("a"))
    assert np.allclose(*ends, atol=2e-4)


def test_a_coupling_gears_two_joints():
    builder = ts.RobotBuilder()
    for name in "ab":
        builder.link(name, mass=1).joint(name, "prismatic", "world", name, axis=(0, 0, -1))
    sim, r = alone(builder.coupling("rope", "a", "b", multiplier=-2.0).build())
    sim.step(1000)
    assert r.q == pytest.approx(np.array([2, -1]) * G / 10, rel=1e-6)


def test_a_delay_starts_filled_with_the_first_command():
    sim, r = alone(slider(), gravity=(0, 0, 0), q=0.7)
    r.servo(kp=300.0, kd=10.0)
    r.target, r.torque = 0.6, 30.0
    sim.set("r.delay", 0.03)
    assert np.abs(sim.rollout(steps=100)["r"].q - 0.7).max() < 1e-12


@pytest.mark.parametrize(("multiplier", "offset", "lower", "upper"), [(2.0, 0.1, -0.15, 0.2), (-0.5, 0.0, -1.0, 0.4)])
def test_a_mimic_joints_range_and_speed_hold_its_leader(multiplier, offset, lower, upper):
    builder = ts.RobotBuilder().link("a", mass=1).link("b", mass=1)
    builder.joint("lead", "prismatic", "world", "a", lower=-2, upper=2, velocity=9)
    follows = {"mimic": "lead", "multiplier": multiplier, "offset": offset}
    robot = builder.joint("follow", "prismatic", "world", "b", lower=-0.2, upper=0.5, velocity=1, **follows).build()
    assert np.ravel(robot.limits[:3]) == pytest.approx([lower, upper, 1 / abs(multiplier)])
    sim, r = alone(robot, gravity=(0, 0, 0))
    for torque, end in ((50.0, upper), (-50.0, lower)):
        r.torque = torque
        assert np.abs(sim.rollout(steps=2000)["r"].v).max() == pytest.approx(1 / abs(multiplier))
        assert r.q[0] == pytest.approx(end, abs=1e-6)


def test_a_mimic_joints_range_that_would_lock_its_leader_is_reported_and_does_not_act():
    builder = ts.RobotBuilder().link("a", mass=1).link("b", mass=1)
    builder.joint("lead", "prismatic", "world", "a", lower=0, upper=1)
    robot = builder.joint("follow", "prismatic", "world", "b", lower=0, upper=1, mimic="lead", multiplier=-1).build()
    assert robot.limits.upper.tolist() == [1]
    assert [finding.code for finding in robot.report] == ["mimic-range"]


def with_actuators(*actuators, **joint):
    builder = ts.RobotBuilder()
    for name in "ab":
        builder.link(name, mass=4).joint(name, "prismatic", "world", name, **joint if name == "a" else {})
    model = builder.build().model
    return ts.Robot(type(model)(model.name, model.links, model.joints, actuators=actuators))


@pytest.mark.parametrize("control", [(3, 2, 1, 0), (3, -25, 1, 0), (0.01, 0.3, -1, 0), (1, 0, 0, 2), (0.1, 0, 0, -3)])
def test_the_sum_of_a_joints_actuators_is_clipped_to_its_effort(control):
    robot = with_actuators(
        Actuator("position", {"a": 1.0}, gain=200.0, bias=(0, -200, 0)),
        Actuator("speed", {"a": 1.0}, gain=20.0, bias=(0, 0, -20)),
        Actuator("motor", {"a": 3.0}),
        Actuator("tendon", {"a": 1.0, "b": 1.0}, gain=30.0, bias=(0, 0, -30)),
        effort=12.0,
    )
    sim, r = alone(robot, gravity=(0, 0, 0))
    r.control = control
    q, v, applied = (rows[1:] for rows in sim.rollout(steps=500)["r"])
    tendon = 30 * (control[3] - v.sum(axis=1))
    asked = 200 * (control[0] - q[:, 0] - 5e-4 * v[:, 0]) + 20 * (control[1] - v[:, 0]) + 3 * control[2] + tendon
    assert np.abs(applied - np.column_stack([np.clip(asked, -12, 12), tendon])).max() < 1e-3
    assert np.abs(applied[:, 0]).max() <= 12 + 1e-6
    assert np.allclose(4 * np.diff(v, axis=0) / 1e-3, applied[1:], atol=1e-5)


def test_a_position_actuator_obeys_the_effort_and_the_speed_that_are_set():
    sim, r = alone(with_actuators(Actuator("p", {"a": 2.0}, gain=500.0, bias=(0, -500, -5)), effort=3.0))
    sim.set({"r::a.effort": 40.0, "r::a.velocity": 0.5})
    r.control = [10.0]
    _, v, applied = sim.rollout(steps=300)["r"]
    assert (applied[:, 0].max(), v[:, 0].max()) == pytest.approx((40, 0.5))
