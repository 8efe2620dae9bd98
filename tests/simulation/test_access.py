"""The compiled readers and writers agree with Python's checks, with recordings, and with the robots' own queries."""

import gc
import pickle
import weakref

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.robots import random_tree
from tests.worlds import CUBE, floor, in_the_yard
from torsor.simulation.energies import recorded_energies
from torsor.simulation.simulation import runner_of

ASSIGNABLE = ("q", "v", "torque", "target", "target_velocity", "control")
BATCHES = pytest.mark.parametrize("worlds", [None, 1, 3])


def rig(worlds, **options):
    """A floating robot with an actuated ball, a hinge and a passive slide, and a body whose mass is off its origin."""
    builder = ts.RobotBuilder()
    for link in ("base", "a", "b", "c"):
        builder.link(link, mass=1.0, center_of_mass=(0.1, 0, 0), inertia=(0.02, 0.03, 0.04))
    builder.joint("ball", "ball", "base", "a").joint("hinge", "revolute", "a", "b", axis=(0, 1, 0))
    builder.joint("slide", "prismatic", "b", "c", axis=(1, 0, 0))
    builder.actuator("motor", "hinge").actuator("servo", "hinge", kp=3.0)
    world = floor()
    world.add_body("box", [(CUBE, ts.pose((0.2, 0, 0)))], mass=1, position=(2, 0, 0.5))
    world.add_robot("r", builder.build(floating=True), actuated=["ball", "hinge"])
    world.add_sensor("imu", "imu", "r", noise=0.1, latency=0.003)
    sim = ts.Simulation(world, worlds=worlds, **options)
    sim["r"].servo(kp=2.0, kd=0.1)
    sim.set("r.delay", 0.002)
    return sim


def draw(handle, name, rng, size):
    if name in ("q", "target"):
        return handle.robot.random_configuration(rng, size=size)
    numbers = rng.normal(size=(*([] if size is None else [size]), getattr(handle, name).shape[-1]))
    if name == "torque":
        numbers[..., [0, 1, 2, 3, 4, 5, -1]] = 0.0
    return numbers


def memory(sim):
    states = runner_of(sim).states
    arrays = states.arrays | {"is_aimed": states.is_aimed, "marks": states.is_assigned, "restarts": states.restarts}
    return {name: array.tobytes() for name, array in arrays.items()}


def through_the_checks(numbers):
    """The same numbers, in a form that only Python's checks take."""
    return np.asarray(numbers).astype(object)


@BATCHES
@pytest.mark.parametrize("sleep", [False, True])
def test_every_form_of_a_value_leaves_the_same_bits(worlds, sleep):
    forms = (through_the_checks, np.array, np.ndarray.tolist, lambda x: np.repeat(x, 2, axis=-1)[..., ::2])
    sims = [rig(worlds, sleep=sleep) for _ in forms]
    rng = np.random.default_rng(0)
    for size in (worlds, None, worlds):
        for thing, name in [*(("r", name) for name in ASSIGNABLE), ("box", "q"), ("box", "v")]:
            numbers = draw(sims[0][thing], name, rng, size)
            for sim, form in zip(sims, forms, strict=True):
                setattr(sim[thing], name, form(numbers))
                assert memory(sim) == memory(sims[0]), name
                shown = getattr(sim[thing], name)
                close(shown, np.broadcast_to(numbers, shown.shape), 1e-14)
            for sim in sims:
                sim.step(2)


@BATCHES
def test_numbers_and_dicts_mean_what_the_checks_take_them_to(worlds):
    quick, checked = rig(worlds), rig(worlds)
    for name in ASSIGNABLE:
        values = [{"servo": 0.25}] if name == "control" else [{"hinge": 0.25}, {"hinge": 1, "slide": 0}]
        for value in values + [0.5, 0] * (name not in ("q", "target")):
            setattr(quick["r"], name, value)
            arrays = {key: np.array(x) for key, x in value.items()} if isinstance(value, dict) else np.array(value)
            setattr(checked["r"], name, arrays)
            assert memory(quick) == memory(checked), (name, value)


@BATCHES
def test_a_bad_array_is_refused_and_changes_no_world(worlds):
    sim = rig(worlds, sleep=True)
    r, rng, before = sim["r"], np.random.default_rng(1), memory(sim)
    cases = [(name, -1, x, words) for name in ASSIGNABLE for x, words in ((np.nan, "NaN"), (-np.inf, "finite"))]
    cases += [("torque", -1, 1e-300, '"slide", which has no actuator'), ("torque", 0, 1.0, "no actuator")]
    cases += [(name, k, 2.0, "unit quaternion") for name, k in (("q", 3), ("q", 10), ("target", 7))]
    for name, k, x, words in cases:
        numbers = draw(r, name, rng, worlds)
        numbers.reshape(-1, numbers.shape[-1])[-1, k] = x
        for value in (numbers, numbers.tolist()):
            with pytest.raises(ts.ArgumentError, match=words):
                setattr(r, name, value)
    for name in ASSIGNABLE:
        row = draw(r, name, rng, None)
        for value in (row[:-1], np.append(row, 0.0), np.tile(row, ((worlds or 0) + 1, 1)), row[None, None]):
            with pytest.raises(ts.ArgumentError, match="shape"):
                setattr(r, name, value)
        for value in (row + 0j, row.astype(str), None):
            with pytest.raises(ts.ArgumentError, match="real numbers"):
                setattr(r, name, value)
    for thing, name, value, words in (
        ("box", "torque", np.ones(6), "no actuator"),
        ("box", "control", np.zeros(0), "no actuators"),
        ("ground", "v", np.zeros(0), "static"),
        ("r", "control", {"moto": 1.0}, 'Did you mean "motor"'),
    ):
        with pytest.raises(ts.ArgumentError, match=words):
            setattr(sim[thing], name, value)
    assert memory(sim) == before


def test_a_quaternion_is_normalised_alike_however_near_it_is_to_unit():
    quick, checked = rig(None), rig(None)
    rng = np.random.default_rng(2)
    for error in [1e-3, 1e-8, *np.linspace(-2e-15, 2e-15, 200)]:
        q = draw(quick["r"], "q", rng, None) * (1 + error)
        quick["r"].q, checked["r"].q = q, through_the_checks(q)
        assert np.array_equal(quick["r"].q, checked["r"].q)
        close(np.linalg.norm(quick["r"].q[7:11]), 1.0, 1.1e-15)


def test_only_a_world_whose_numbers_change_is_woken():
    sim = in_the_yard(worlds=3, sleep=True)
    dog, states = sim["dog"], runner_of(sim).states
    for name in ("q", "v", "torque", "target", "target_velocity"):
        states["sleep"][:] = 2
        numbers = getattr(dog, name).copy()
        numbers[1, -1] += 0.01
        setattr(dog, name, numbers)
        assert dog.asleep.tolist() == [True, False, True]
        assert sim["can"].asleep.tolist() == [True, name not in ("q", "v"), True]


@BATCHES
def test_what_is_read_is_a_read_only_copy_with_a_recordings_bits(worlds):
    sim = rig(worlds)
    r, box = sim["r"], sim["box"]
    r.v, box.v, r.control = 0.3, 0.7, 0.2
    start = r.q
    run = sim.rollout(steps=20)
    for handle in (r, box):
        for shown, rows in zip((handle.q, handle.v, handle.applied_torque), run[handle.name], strict=True):
            assert np.array_equal(shown, rows[..., -1, :])
        results = [getattr(handle, name) for name in (*ASSIGNABLE, "applied_torque")]
        results += [handle.pose(), handle.velocity(), handle.velocity(axes="local"), handle.contact_wrench()]
        assert not any(result.flags.writeable for result in [*results, sim.read("imu")])
    assert np.array_equal(start, run["r"].q[..., 0, :])
    assert np.array_equal(sim.time, run.t[..., -1])
    assert np.array_equal(sim.read("imu"), run.sensors["imu"][..., -1, :])
    close(box.pose(["box"] * 2), box.robot.pose(box.q, ["box"] * 2), 1e-14, strict=True)
    close(box.velocity(), box.robot.velocity(box.q, box.v, "box"), 1e-14, strict=True)
    close(sim["ground"].pose(), np.broadcast_to(np.eye(4), r.pose().shape), 0.0, strict=True)


@pytest.mark.parametrize("floating", [False, True])
def test_energies_are_the_robots_own_and_follow_each_worlds_parameters(floating):
    robot = random_tree(3, mimic=True, floating=floating, passive=True)
    world = ts.World(gravity=robot.gravity)
    world.add_robot("r", robot)
    world.add_body("box", [(CUBE, ts.pose((0.2, 0, 0)))], mass=1, position=(50, 0, 0))
    sim, rng = ts.Simulation(world, worlds=2), np.random.default_rng(0)
    handles = [sim["r"], sim["box"]]
    for each in handles:
        each.q, each.v = draw(each, "q", rng, 2), draw(each, "v", rng, 2)
    close(sim.kinetic_energy(), sum(each.robot.kinetic_energy(each.q, each.v) for each in handles), rtol=1e-12)
    close(sim.potential_energy(), sum(each.robot.potential_energy(each.q) for each in handles), rtol=1e-12)
    sim.set({"box.mass": [2.0, 3.0], "gravity": rng.normal(size=(2, 3))})
    sim.start_recording()
    for k in range(2):
        close(
            [sim.kinetic_energy()[k], sim.potential_energy()[k]], recorded_energies(sim.recording, k)[:, 0], rtol=1e-12
        )


def test_a_contact_wrench_is_the_sum_of_the_listed_contacts():
    sim = in_the_yard(worlds=2)
    sim["cube"].v = [[0.0] * 6, [0.1] * 6]
    sim.step(400)
    contacts = sim.contacts()
    for thing, link, other in (
        ("dog", None, None),
        ("dog", None, "ground"),
        ("dog", "base", "cube"),
        ("cube", None, "dog"),
    ):
        own = thing if link is None else f"{thing}::{link}"
        origins = sim[thing].pose(link)[:, :3, 3]
        expected = np.zeros((2, 6))
        for k, pair in enumerate(contacts.bodies):
            wrench = [*np.cross(contacts.point[k] - origins[contacts.world[k]], contacts.force[k]) + contacts.torque[k]]
            for sign, (mine, theirs) in ((-1, pair), (1, pair[::-1])):
                if mine.startswith(own) and theirs.startswith(other or ""):
                    expected[contacts.world[k]] += sign * np.array([*wrench, *contacts.force[k]])
        assert expected.any()
        close(sim[thing].contact_wrench(link, other=other), expected, 1e-12, floor=1.0)


def test_names_that_cannot_be_looked_up_are_refused():
    sim = rig(None)
    for call in (sim.__getitem__, sim.read, sim["r"].contact_wrench, lambda name: sim["r"].contact_wrench(other=name)):
        for name in ("nothing", ["r"], 3):
            with pytest.raises(ts.ArgumentError):
                call(name)


def test_calls_and_restores_stay_right_when_buffers_are_replaced():
    used, fresh = rig(3), rig(3)
    start = used.snapshot()
    used["r"].target = used["r"].target
    used.restore(start)
    for sim, snapshot in ((used, start), (fresh, pickle.loads(pickle.dumps(start)))):
        states = runner_of(sim).states
        old = list(states.arrays.values())
        for name, array in states.arrays.items():
            states.replace(name, array.copy())
        for array in old:
            array[...] = np.zeros_like(array)
        sim.set("r.delay", 0.01)
        sim["r"].target = {"hinge": 0.4}
        sim.step(30)
        sim.restore(snapshot, worlds=[2, 0])
        assert sim.time.tolist() == [0.0, 0.03, 0.0]
        sim["r"].target = {"hinge": -0.4}
        sim.step(30)
    assert memory(used) == memory(fresh)
    assert np.array_equal(used["r"].q, fresh["r"].q)


def test_a_dropped_simulation_is_freed_at_once():
    sim = rig(2)
    sim["r"].q = sim["r"].q
    sim["r"].contact_wrench(), sim.kinetic_energy(), sim.read("imu"), sim.time
    snapshot = sim.snapshot()
    sim.restore(snapshot)
    states = weakref.ref(runner_of(sim).states)
    gc.disable()
    try:
        del sim
        assert states() is None
    finally:
        gc.enable()
