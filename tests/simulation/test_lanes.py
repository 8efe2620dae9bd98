"""A world has the same bits in a SIMD lane as alone, beside any neighbours and on any number of threads."""

import numpy as np
import numpy.lib.recfunctions
import pytest

import torsor as ts
from tests import scenes
from tests.sampling import first
from tests.worlds import WORKSHOP, quadruped
from torsor.simulation import lanes
from torsor.simulation.build.standing import on_the_ground

WORLDS = 11  # So that the last lanes are empty.


@pytest.fixture
def on_both_paths(monkeypatch):
    """Runs a function of a new batch in lanes and without. Gives the share of the steps that the lanes took."""

    def run(make, width=4):
        monkeypatch.setattr(lanes, "lane_count", lambda: width)
        sims = []
        for steps in (0, np.inf):
            monkeypatch.setattr(lanes, "WORTH_COMPILING", steps)
            sims.append(make())
        ours, theirs = (sim._states for sim in sims)
        assert not theirs.rows["steps_in_lanes"].any()
        for name, array in ours.arrays.items():
            assert np.array_equal(_numbers(array), _numbers(theirs[name]), equal_nan=True), name
        assert np.array_equal(ours.clocks, theirs.clocks)
        for a, b in zip(ours.spaces, theirs.spaces, strict=True):
            assert np.array_equal(a["kept"][: a["kept_count"]], b["kept"][: b["kept_count"]])
        return ours.rows["steps_in_lanes"].sum() / ours.rows["tick"].sum()

    return run


def _numbers(array):
    return np.lib.recfunctions.structured_to_unstructured(array, float) if array.dtype.names else array


@pytest.mark.filterwarnings("ignore::torsor.TorsorWarning")
def test_the_random_scenes_step_alike_with_a_different_moment_in_each_lane(on_both_paths):
    shares = []
    for seed in range(24):
        scene = scenes.random_scene(seed)
        starts = scenes.rows(scenes.reference(scene), np.random.default_rng(seed).permutation(60)[:30])

        def make(scene=scene, starts=starts):
            sim = scenes.started(scene, scenes.world_of(scene), starts)
            sim.step(4)
            return sim

        shares.append(on_both_paths(make))
    assert np.mean(shares) > 0.5


def dogs(*, is_rough=False, worlds=WORLDS):
    world = on_the_ground(quadruped(), "dog", ts.demos.STANDING["quadruped"])
    if is_rough:
        heights = np.random.default_rng(0).uniform(0, 0.01, (20, 20))
        world.add_body("rubble", ts.HeightField(heights, 0.1), position=(-1, -1, -0.009), static=True)
        world.add_sensor("links", "contact_summary", "dog", period=0.02)
    world.add_sensor("imu", "imu", "dog::base", noise=0.01)
    sim = ts.Simulation(world, dt=0.005, worlds=worlds)
    sim["dog"].servo(kp=40, kd=1)
    return sim


def thrash(sim, actions=25, spread=0.4, seed=0):
    rng = np.random.default_rng(seed)
    targets = np.repeat(sim["dog"].q[:, None], actions, axis=1)
    targets[..., 7:] += spread * rng.uniform(-1, 1, targets[..., 7:].shape)
    return sim.rollout({"dog.target": targets}, hold=4)


@pytest.mark.parametrize(("is_rough", "width"), first(2, [(False, 4), (True, 4), (False, 8)]))
def test_a_quadruped_under_random_targets_stays_in_the_lanes(on_both_paths, is_rough, width):
    def make():
        thrash(sim := dogs(is_rough=is_rough))
        return sim

    assert on_both_paths(make, width) > 0.85


def test_each_lane_has_its_own_parameters_delay_pushes_and_controller(on_both_paths):
    @ts.compile
    def damper(t, q, v, state):
        return np.concatenate([np.zeros(6), np.sin(9 * t + state) - 0.1 * v[6:]]), state + 0.01 * q[7:]

    def make():
        sim, rng = dogs(), np.random.default_rng(1)
        thrash(sim, 2)  # What follows comes once the lanes are in use.
        for name in ("dog::base.mass", "ground.friction", "dog.kp", "dog.effort", "gravity"):
            sim.set(name, (sim.get(name).T * rng.uniform(0.6, 1.4, WORLDS)).T)
        sim.set("dog.delay", 0.005 * rng.integers(3, size=WORLDS))
        sim.set("ground.restitution", 0.5 * (np.arange(WORLDS) % 5 == 0))
        sim["dog"].push(rng.normal(size=(WORLDS, 6)) * (0, 0, 5, 80, 80, 0), 0.1, worlds=[1, 2, 7])
        sim["dog"].controller(damper, period=0.01, state=np.zeros(12))
        thrash(sim, 15, 0.8)
        sim.restore(sim.snapshot(), worlds=[3])
        sim["dog"].v = sim["dog"].v * (np.arange(WORLDS) % 2)[:, None]
        thrash(sim, 5)
        return sim

    assert on_both_paths(make) > 0.8


@pytest.mark.filterwarnings("ignore::torsor.TorsorWarning")
def test_motors_tendons_loops_drag_and_islands_that_differ_between_lanes(on_both_paths, tmp_path):
    (tmp_path / "workshop.xml").write_text(WORKSHOP)

    def make():
        world, rng = ts.World.load(tmp_path / "workshop.xml"), np.random.default_rng(2)
        belt = {"surface_velocity": (0.1, 0, 0), "friction_direction": (1, 1, 0), "cross_friction": 0.2}
        world.add_body("belt", ts.Box((0.2, 0.2, 0.02)), position=(0, 0.5, 0.01), static=True, **belt)
        world.add_body("soft", ts.Sphere(0.03), mass=0.1, position=(0, 0.5, 0.06), stiffness=3e3, damping=5.0)
        sim = ts.Simulation(world, worlds=WORLDS)
        sim["handle"].v = rng.normal(size=(WORLDS, 6)) / 5
        controls = rng.uniform((-0.7, 0.3, 0, -4, 0), (0.7, 1.3, 1.5, 4, 1), (WORLDS, 10, 5))
        sim.rollout({"upper.control": controls}, hold=15)
        return sim

    assert on_both_paths(make) > 0.7


def test_a_world_that_fails_in_a_lane_spoils_no_other(on_both_paths):
    def make():
        sim = dogs()
        sim["dog"].push(np.array([0, 0, 0, 1e200, 0, 0]), 1.0, worlds=[5])
        thrash(sim, 3)
        assert sim.failed.tolist() == [world == 5 for world in range(WORLDS)]
        return sim

    assert on_both_paths(make) > 0.7


def test_a_large_batch_takes_the_lanes_unasked_and_any_threads_give_a_lone_worlds_bits(monkeypatch):
    monkeypatch.setattr(lanes, "lane_count", lambda: 4)
    before, runs = ts.get_threads(), []
    try:
        for threads in (1, 3):
            ts.set_threads(threads)
            runs.append(thrash(sim := dogs(worlds=102)))
            assert sim._states.rows["steps_in_lanes"].min() > 50
    finally:
        ts.set_threads(before)
    alone = thrash(dogs(worlds=1))
    assert np.array_equal(runs[0]["dog"].q, runs[1]["dog"].q)
    assert np.array_equal(runs[0]["dog"].q[:1], alone["dog"].q)


def test_boxes_that_slide_and_roll_across_floors_of_other_frictions(on_both_paths):
    def make():
        world = ts.World()
        for name, x, friction in (("ice", -1, 0.05), ("rubber", 1, 0.9)):
            world.add_body(name, ts.Box((2, 4, 0.1)), position=(x, 0, -0.05), friction=friction, static=True)
        world.add_body("box", ts.Box((0.3, 0.2, 0.04)), mass=1, position=(-0.2, 0, 0.02), rolling_friction=1e-3)
        sim = ts.Simulation(world, dt=0.002, worlds=8)
        sim["box"].v = [(0, 0, spin, 1 + spin / 8, 0.2, 0) for spin in np.linspace(0, 4, 8)]
        sim.step(150)
        return sim

    assert on_both_paths(make) > 0.8
