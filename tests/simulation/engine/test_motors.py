"""Actuators with a state, their parameters, adhesion, tendons and a ball's stop, against closed forms."""

import dataclasses
import pickle

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.learning import Randomizer, Uniform

G = 9.81


def slider(axis=(1, 0, 0)):
    return ts.RobotBuilder().link("a", mass=2.0).joint("j", "prismatic", "world", "a", axis=axis)


def simulated(robot, *, gravity=(0, 0, -G), v=None, **options):
    world = ts.World(gravity=gravity)
    world.add_robot("r", pickle.loads(pickle.dumps(robot)), v=v)
    return ts.Simulation(world, **options)


@pytest.mark.parametrize("integrator", ["auto", "rk4"])
@pytest.mark.parametrize(
    ("options", "impulse"),
    [
        ({"lag": 0.2}, 0.5 - 0.2 * (1 - np.exp(-2.5))),
        ({"integrates": True}, 0.5**2 / 2),
        ({"integrates": True, "activation_range": (0, 0.1)}, 0.1**2 / 2 + 0.1 * 0.4),
        ({"delay": 0.123}, 0.5 - 0.123),
    ],
)
def test_a_lag_an_integrator_and_a_delay_give_their_impulses(options, impulse, integrator):
    sim = simulated(slider().actuator("m", "j", gain=3.0, **options).build(), integrator=integrator)
    sim["r"].control = 1.0
    sim.step(200)
    snapshot = sim.snapshot()
    sim.step(300)
    close(2 * sim["r"].v, [3 * impulse], 1e-5)
    end = sim["r"].v
    sim.restore(snapshot)
    sim.step(300)
    assert sim["r"].v == end


def test_a_set_gain_is_as_if_it_had_been_built():
    laws = {"kp": 80.0, "kd": 7.0, "lag": 0.03, "delay": 0.01}
    built, changed = (
        simulated(slider((0, 0, 1)).actuator("j", "j", **own).build()) for own in (laws, {"kp": 5.0, "kd": 1.0})
    )
    changed.set({f"r::j.actuator_{name}": value for name, value in laws.items()})
    rows = np.sin(np.linspace(0, 9, 50))[:, None]
    first, second = (sim.rollout({"r.control": rows}, hold=10)["r"].q for sim in (built, changed))
    assert np.array_equal(first, second)
    assert np.ptp(first) > 0.3


def test_gains_are_randomised_for_each_world():
    sim = simulated(slider((0, 0, 1)).actuator("m", "j", kp=100.0, kd=30.0).build(), worlds=4)
    Randomizer(sim, {"r::*.actuator_kp": Uniform(1.0, 2.0, operation="scale")}).draw()
    sim["r"].control = 0.5
    sim.step(4000)
    kp = sim.get("r.actuator_kp")
    assert np.ptp(kp) > 10
    close(sim["r"].q, 0.5 - 2 * G / kp, 1e-4)


def test_a_gain_that_could_have_no_effect_is_refused():
    builder = slider().actuator("sum", "j", integrates=True).actuator("jet", frame="a", gear=(0, 0, 0, 1, 0, 0))
    sim = simulated(builder.build())
    for name in ("r::sum.actuator_lag", "r::jet.actuator_kp", "fluid.wind"):
        with pytest.raises(ts.ArgumentError, match="would have no effect"):
            sim.set(name, 1.0)


def test_an_integrator_keeps_its_robot_awake_until_friction_yields():
    builder = ts.RobotBuilder().link("a", mass=2.0).joint("j", "prismatic", "world", "a", friction=1.0)
    sim = simulated(builder.actuator("m", "j", integrates=True).build(), sleep=True)
    sim["r"].control = 1.0
    sim.step(2000)
    close(sim["r"].v, [0.25], 1e-3)


def test_rotors_hold_a_drone_up_and_turn_it():
    builder = ts.RobotBuilder().link("body", mass=2.0, inertia=(0.1, 0.1, 0.2))
    for k, x in enumerate((-0.2, 0.2)):
        builder.frame(f"f{k}", "body", pose=ts.pose((x, 0, 0))).actuator(
            f"m{k}", frame=f"f{k}", gear=(0, 0, 0.01, 0, 0, 1)
        )
    sim = simulated(builder.build(floating=True))
    sim["r"].control = G
    sim.step(1000)
    close(sim["r"].v, [0, 0, 2 * G * 0.01 / 0.2, 0, 0, 0], atol=1e-9)


@pytest.mark.parametrize(("force", "holds"), [(25.0, True), (15.0, False)])
def test_adhesion_holds_up_to_its_force(force, holds):
    pad = ts.RobotBuilder().link("pad", mass=2.0, inertia=(0.01,) * 3, shapes=ts.Box((0.2, 0.2, 0.1)))
    world = ts.World(gravity=(0, 0, G))
    world.add_ground()
    world.add_robot("r", pad.actuator("suck", adhesion="pad").build(floating=True), pose=ts.pose((0, 0, 0.05)))
    sim = ts.Simulation(world)
    sim["r"].control = force
    sim.step(300)
    assert (sim["r"].q[2] < 0.0501) == holds
    close(sim["r"].contact_wrench()[5], holds * (force - 2 * G), atol=1e-4)


@pytest.mark.parametrize("sleep", [False, True])
def test_a_fixed_links_adhesion_is_shared_among_the_bodies_on_it_until_it_fades(sleep):
    magnet = slider().link("plate", shapes=ts.Box((2, 2, 0.2))).joint("mount", "fixed", "world", "plate")
    world = ts.World()
    world.add_robot("r", magnet.actuator("field", adhesion="plate", lag=0.5).build())
    for name, x, mass in (("light", -0.5, 1.0), ("heavy", 0.5, 2.0)):
        world.add_body(name, ts.Sphere(0.1), mass=mass, position=(x, 0, 0.2))
    sim = ts.Simulation(world, sleep=sleep)
    sim["r"].control = 100.0
    sim.step(8000)
    sim.set("gravity", (0, 0, 10))
    sim.step(1000)
    close([sim[name].contact_wrench()[5] for name in ("light", "heavy")], [50 - 10, 50 - 20], atol=1e-4)
    sim["r"].control = 0.0
    sim.step(round(500 * np.log(100 / 40)) + 50)
    assert sim["heavy"].v[5] > 0.01
    close(sim["light"].q[2], 0.2, atol=1e-5)


def test_adhesion_of_a_robot_with_no_joint_is_reported():
    plate = ts.RobotBuilder().link("plate", shapes=ts.Box((2, 2, 0.2))).actuator("field", adhesion="plate").build()
    with pytest.warns(ts.TorsorWarning, match="takes no control"):
        simulated(plate)


def bob(**tendon):
    builder = (
        ts.RobotBuilder()
        .link("bob", mass=1.0, inertia=(0.01,) * 3)
        .joint("j", "floating", "world", "bob", pose=ts.pose((0, 0, -1)))
    )
    return builder.tendon("string", ["world", "bob"], **tendon).build()


def test_a_bob_on_a_string_keeps_its_energy_and_its_length():
    sim = simulated(bob(length_range=(0, 1)), v={"j": (0, 0, 0, 3, 0, 0)}, dt=2e-3)
    q = sim.rollout(steps=2500)["r"].q
    close(np.linalg.norm(q[:, :3] - (0, 0, 1), axis=1), np.ones(len(q)), atol=2e-5)
    close(sim.kinetic_energy() + G * q[-1, 2], 4.5, 1e-3)


@pytest.mark.parametrize("stiffness", [100.0, 1e8])
def test_a_tendons_spring_keeps_its_amplitude_at_any_stiffness(stiffness):
    q = simulated(bob(stiffness=stiffness, rest_length=1.0)).rollout(steps=5000)["r"].q[:, 2]
    close([q[-1000:].min(), q[-1000:].max()], [-2 * G / stiffness, 0], atol=0.01 * G / stiffness)


@pytest.mark.parametrize("friction", [4.0, 12.0])
def test_a_tendons_friction_takes_a_fixed_force_or_holds_still_beside_its_damper(friction):
    """The bob's weight less the friction meets the damper: v = (g − f)/d·(1 − exp(−d·t))."""
    world = ts.World()
    world.add_robot("r", bob(friction=friction, damping=2.0))
    world.add_sensor("load", "force_torque", "r::j")
    sim = ts.Simulation(world, dt=1e-4)
    sim.step(5000)
    close(sim["r"].v[5], -max(G - friction, 0) / 2 * (1 - np.exp(-1)), atol=1e-3 * (friction < G) + 1e-9)
    close(sim.read("load"), np.zeros(6), atol=1e-3)


@pytest.mark.parametrize("active", [False, True])
def test_a_tendon_that_is_an_equality_is_switched_in_each_world_and_after_saving(tmp_path, active):
    bob(length_range=(1, 1), active=active).save(tmp_path / "bob.xml", strict=True)
    for robot in (bob(length_range=(1, 1), active=active), ts.load(tmp_path / "bob.xml")):
        sim = simulated(robot, worlds=2)
        start = sim["r"].q[0, 2]
        assert sim.get("r::string.active").tolist() == [active] * 2
        sim.set("r::string.active", not active, worlds=[1])
        sim.step(100)
        close(sim["r"].q[:, 2] - start, -G * 0.1**2 / 2 * np.array([not active, active]), atol=1e-6)


@pytest.mark.parametrize("way", [-1, 1])
def test_either_stop_of_a_tendon_reads_the_load_that_its_actuator_leaves(way):
    robot = slider((0, 0, 1)).tendon("t", {"j": 4.0}, length_range=(-0.1, 0.1), damping=0.1)
    world = ts.World(gravity=(0, 0, way * G))
    world.add_robot("r", robot.actuator("m", tendon="t", gear=2.0).build())
    for part in ("actuator", "limit"):
        world.add_sensor(part, f"tendon_{part}_force", "r::t")
    sim = ts.Simulation(world)
    sim["r"].control = -way * 0.5
    sim.step(500)
    close([sim.read("actuator"), sim.read("limit")], [[-way * 0.5], [2 * G / 4 - 2 * 0.5]])


def test_a_string_over_a_pulley_halves_the_load_and_survives_edits():
    builder = ts.RobotBuilder().link("top").frame("eye", "top", pose=ts.pose((0, 0, 5)))
    for name in ("a", "b"):
        builder.link(name, mass=1.0).joint(name, "prismatic", "top", name, axis=(0, 0, 1))
    hoist = builder.tendon("rope", {"a": -1.0, ("eye", "b"): 0.5}, length_range=(0, 2.5)).build()
    sim = simulated(ts.RobotBuilder().link("base").build().attach(hoist, "base", prefix="x_"))
    sim.step(100)
    close(sim["r"].v, [0.1 * G / 5, -0.1 * 2 * G / 5], 1e-4)  # The tension is 6·g/5.
    sim = simulated(hoist.lock({"a": 0.01}))
    sim.step(200)
    close(sim["r"].q, [-0.02], atol=1e-5)


def test_a_ball_falls_to_its_stop_and_no_further():
    builder = ts.RobotBuilder().link("a", mass=1.0, center_of_mass=(0, 0, 0.3), inertia=(0.01,) * 3)
    robot = builder.joint("j", "ball", "world", "a", max_angle=0.5).build()
    q = simulated(robot, v=(0.3, 0.1, 0)).rollout(steps=1500)["r"].q
    close(2 * np.arccos(q[:, 0].min()), 0.5, atol=1e-4)
    close(2 * np.arccos(q[-1, 0]), 0.5, atol=1e-4)


def test_two_rods_of_one_length_share_their_load():
    model = bob(length_range=(1, 1)).model
    twice = dataclasses.replace(model, tendons=(*model.tendons, dataclasses.replace(model.tendons[0], name="twin")))
    sim = simulated(ts.Robot(twice), v={"j": (0, 0, 0, 6.5, 0, 0)})
    q = sim.rollout(steps=2000)["r"].q
    close(np.linalg.norm(q[:, :3] - (0, 0, 1), axis=1), np.ones(len(q)), atol=2e-5)
    assert q[:, 2].max() > 1.99  # A string would go slack before the top.
