"""A summary says what reading the contacts after every step would."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import G, floor, quadruped
from torsor.simulation.build.standing import on_the_ground

FEET = ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
DT, HOLD = 0.005, 4
TOUCHED, FORCE, PEAK, AIR, CONTACT, FLIGHT = 0, slice(1, 4), 4, 5, 6, 7


def dogs(worlds=None, **options):
    world = on_the_ground(quadruped(), "dog", ts.demos.STANDING["quadruped"])
    world.add_sensor("feet", "contact_summary", [f"dog::{foot}" for foot in FEET], period=HOLD * DT, **options)
    world.add_sensor("imu", "imu", "dog::base")
    sim = ts.Simulation(world, dt=DT, worlds=worlds)
    sim["dog"].servo(kp=60, kd=1)
    return sim


def targets(sim, count):
    rows = np.repeat(sim["dog"].q[..., None, :], count, axis=-2)
    rows[..., 7:] += np.random.default_rng(0).uniform(-0.5, 0.5, rows[..., 7:].shape)
    return rows


def test_it_is_the_sum_of_its_steps_contacts():
    sim = dogs()
    air, down, missed = np.zeros(4), np.zeros(4), 0
    for target in targets(sim, 60):
        sim["dog"].target = target
        forces, touches, flight = [], [], np.zeros(4)
        for _ in range(HOLD):
            sim.step()
            forces.append(sim["dog"].contact_wrench(FEET)[:, 3:])
            touches.append(now := np.isin([f"dog::{foot}" for foot in FEET], sim.contacts().bodies))
            flight = np.maximum(flight, air * now)
            air, down = np.where(now, 0, air + DT), np.where(now, down + DT, 0)
        rows = sim.read("feet").reshape(4, 8)
        assert np.array_equal(rows[:, TOUCHED], np.any(touches, axis=0))
        close(rows[:, FORCE], np.mean(forces, axis=0), 1e-9)
        close(rows[:, PEAK], np.linalg.norm(forces, axis=2).max(axis=0), 1e-9)
        close(rows[:, AIR:], np.column_stack([air, down, flight]), 1e-12)
        missed += np.sum(np.any(touches, axis=0) & ~now)
    assert missed > 5  # Those that one reading an action would not have seen.


def test_a_bounce_between_two_readings_has_its_impulse_and_its_time_of_flight():
    world = floor(restitution=0.5)
    world.add_body("ball", ts.Sphere(0.1), mass=2.0, position=(0, 0, 0.1 + G * 0.3302**2 / 2), restitution=0.5)
    world.add_sensor("ball", "contact_summary", "ball", period=0.1)
    world.add_sensor("ground", "contact_summary", "ground", period=0.1)
    run = ts.Simulation(world).rollout(steps=400, every=100)
    impulse = 2.0 * 1.5 * G * 0.3302
    close(run.sensors["ball"][3], [0, 0, 0, 0, 0, 0.3, 0, 0], 1e-12)
    close(run.sensors["ball"][4], [1, 0, 0, impulse / 0.1, impulse / 0.001, 0.069, 0, 0.33], 1e-9, rtol=1e-6)
    close(run.sensors["ground"][4, FORCE], -run.sensors["ball"][4, FORCE])


def test_a_robot_has_a_row_for_each_link_and_other_chooses_the_contacts():
    world = on_the_ground(quadruped(), "dog", ts.demos.STANDING["quadruped"])
    world.add_body("load", ts.Box((0.1, 0.1, 0.1)), mass=1.5, position=(0, 0, 0.45))
    world.add_sensor("all", "contact_summary", "dog", period=0.02)
    world.add_sensor("loaded", "contact_summary", "dog", period=0.02, other="load")
    sim = ts.Simulation(world, dt=DT)
    sim["dog"].servo(kp=200, kd=5)
    sim.step(800)
    links = np.array(quadruped().link_names)
    rows, loaded = sim.read("all").reshape(-1, 8), sim.read("loaded").reshape(-1, 8)
    assert set(links[rows[:, TOUCHED] > 0]) == {"base", *FEET}
    close(rows[:, FORCE].sum(axis=0), (0, 0, G * quadruped().mass), 0.02)
    assert links[loaded[:, TOUCHED] > 0].tolist() == ["base"]
    close(loaded[:, FORCE].sum(axis=0), (0, 0, -1.5 * G), 0.02)


def test_a_snapshot_in_the_middle_of_a_period_keeps_the_count(tmp_path):
    sim = dogs(worlds=3)
    rows = targets(sim, 20)
    sim.rollout({"dog.target": rows}, hold=3)
    sim.step(2)
    sim.snapshot().save(tmp_path / "middle.npz")
    first = sim.rollout({"dog.target": rows}, hold=3).sensors["feet"]
    sim.restore(ts.Snapshot.load(tmp_path / "middle.npz"))
    assert np.array_equal(sim.rollout({"dog.target": rows}, hold=3).sensors["feet"], first)


def test_a_world_that_is_restored_or_moved_starts_anew_and_one_that_is_pushed_goes_on():
    sim = dogs(worlds=4)
    dog = sim["dog"]
    dog.q = dog.q + np.eye(19)[2]
    start = sim.snapshot()
    sim.step(5 * HOLD)
    sim.restore(start, worlds=[0])
    dog.q = dog.q + np.outer([0, 1, 0, 0], np.eye(19)[2])
    dog.v = dog.v + np.outer([0, 0, 1, 0], np.eye(18)[3])
    close(sim.read("feet")[:, AIR], [0, 0, 0.1, 0.1], 1e-12)
    sim.step(HOLD)
    close(sim.read("feet")[:, AIR], [0.02, 0.02, 0.12, 0.12], 1e-12)


def test_a_list_of_links_has_the_wrench_of_each():
    for sim in (dogs(), dogs(worlds=3)):
        sim.rollout({"dog.target": targets(sim, 10)}, hold=HOLD)
        each = np.stack([sim["dog"].contact_wrench(link) for link in [*FEET, "base"]], axis=-2)
        assert each.any()
        close(sim["dog"].contact_wrench([*FEET, "base"]), each, 1e-12)
        close(sim["dog"].contact_wrench(iter(FEET), other="ground"), each[..., :4, :], 1e-12)
        assert sim["dog"].contact_wrench([]).shape == (*each.shape[:-2], 0, 6)
    assert sim["ground"].contact_wrench(["ground"]).shape == (3, 1, 6)
    for links, message in ((["FL_fot"], "Did you mean"), ([["FL_foot"]], "by its name"), (3, "by its name")):
        with pytest.raises(ts.ArgumentError, match=message):
            sim["dog"].contact_wrench(links)


@pytest.mark.parametrize(
    ("kind", "on", "message"),
    [
        ("imu", ["dog::base"], "list of links"),
        ("contact_summary", [], "list of links"),
        ("contact_summary", ["dog::base", "ground"], "of one robot"),
        ("contact_summary", ["dog::base", "dog"], "named once"),
        ("contact_summary", ["dog::base", "dog::tail"], "dog::tail"),
    ],
)
def test_bad_links_are_refused(kind, on, message):
    world = on_the_ground(quadruped(), "dog", ts.demos.STANDING["quadruped"])
    with pytest.raises(ts.TorsorError, match=message):
        world.add_sensor("s", kind, on)
