"""A height field's heights may change while a simulation runs."""

import numpy as np
import pytest

import torsor as ts
from tests.cameras import looking
from tests.compare import close
from tests.worlds import CUBE
from torsor.geometry.hulls import faceted

_CUBE = faceted(CUBE)
DUMBBELL = ts.TriangleMesh(
    np.vstack([_CUBE.vertices, _CUBE.vertices + 0.2 * np.eye(3)[0]]), np.vstack([_CUBE.triangles, _CUBE.triangles + 8])
)
FLAT = ts.HeightField(np.zeros((30, 40)), 0.1)
HILLS = 0.2 * np.sin(np.arange(30) / 4)[:, None] * np.cos(np.arange(40) / 5) - 0.25


def yard(field=FLAT, shape=CUBE):
    world = ts.World()
    world.add_body("ground", field, static=True)
    world.add_body("cube", shape, mass=1, position=(1.43, 1.96, 0.06))
    world.add_body("drone", CUBE, scripted=True, position=(1.5, 1.5, 2))
    down = looking((0, 0, 0), (0, 0, -1))
    world.add_sensor("scan", "height_scan", "drone", period=1.0)
    for kind in ("range", "rangefinder"):
        world.add_sensor(kind, kind, "drone", pose=down)
    world.add_camera("eye", "drone", pose=down)
    return world


def views(sim):
    readings = [sim.read(name) for name in ("scan", "range", "rangefinder")]
    return [*readings, sim.render("eye").depth, sim.raycast((0.3, 0.2, 1), np.linspace((1, 0, -1), (1, 3, -1), 20))]


@pytest.mark.parametrize("shape", [CUBE, DUMBBELL], ids=["cube", "mesh"])
def test_all_is_at_once_as_in_a_world_that_was_built_with_them(shape):
    world = yard(shape=shape)
    sim, other = ts.Simulation(world), ts.Simulation(world)
    before = views(sim)
    sim.set("ground.heights", HILLS)
    built = ts.Simulation(yard(ts.HeightField(HILLS, 0.1), shape))
    assert np.array_equal(sim.get("ground.heights"), HILLS)
    for ours, theirs in zip(views(sim), views(built), strict=True):
        close(ours, theirs, 1e-12)
    close(sim.rollout(steps=400)["cube"].q, built.rollout(steps=400)["cube"].q, 1e-6)
    assert np.array_equal(ts.render(sim, size=(60, 40)), ts.render(built, size=(60, 40)))
    for ours, theirs in zip(views(other), before, strict=True):
        assert np.array_equal(ours, theirs)


def test_a_sleeper_falls_when_the_ground_sinks_and_is_lifted_when_it_rises():
    sim = ts.Simulation(yard(), sleep=True, worlds=2)
    for height in (0.0, -0.5, -0.47):
        sim.set({"ground.heights": height, "ground.friction": 0.9})
        sim.step(1500)
        assert sim["cube"].asleep.all()
        close(sim["cube"].q[:, 2], height + 0.05, 1e-4)


def test_a_snapshot_has_them_and_a_restore_of_some_worlds_leaves_them(tmp_path):
    sim = ts.Simulation(yard(), worlds=2)
    start, flat = sim.snapshot(), sim.read("scan")
    sim.set("ground.heights", HILLS)
    hilly = sim.read("scan")
    sim.step(330)
    sim.snapshot().save(tmp_path / "hills.npz")
    expected = sim.rollout(steps=200)["cube"].q
    sim.restore(start, worlds=[1])
    assert np.array_equal(sim.get("ground.heights"), HILLS)
    assert np.array_equal(sim.read("scan")[1], hilly[1])
    sim.restore(start)
    assert not sim.get("ground.heights").any()
    assert np.array_equal(sim.read("scan"), flat)
    for each in (sim, ts.Simulation(yard(), worlds=2)):
        each.restore(ts.Snapshot.load(tmp_path / "hills.npz"))
        assert np.array_equal(each.rollout(steps=200)["cube"].q, expected)


def test_a_checker_has_them():
    world = ts.World()
    world.add_body("ground", FLAT, static=True, position=(-1.5, -2, -1))
    world.add_robot("arm", ts.load(ts.demos.ARM))
    sim = ts.Simulation(world)
    assert not sim.checker("arm").collides(sim["arm"].q)
    sim.set("ground.heights", 1.2)
    assert sim.checker("arm").collides(sim["arm"].q)


def test_bad_heights_are_refused_and_change_nothing():
    sim = ts.Simulation(yard(), worlds=2)
    for name, values, options, message in [
        ("ground.heights", HILLS.T, {}, r"\(30, 40\)"),
        ("ground.heights", HILLS * np.nan, {}, "finite"),
        ("ground.heights", 1e300, {}, "cannot collide"),
        ("ground.heights", HILLS, {"worlds": [0]}, "All worlds share"),
        ("cube.heights", HILLS, {}, "one height field"),
        ("ground.height", HILLS, {}, "ground.heights"),
        ({"ground.heights": HILLS, "cube.mass": -1}, None, {}, "negative"),
    ]:
        with pytest.raises(ts.ArgumentError, match=message):
            sim.set(name, values, **options)
    assert not sim.get("ground.heights").any()


def test_derivatives_are_on_the_present_heights_and_an_earlier_pullback_keeps_its_own():
    sim, built = (ts.Simulation(yard(field), dt=0.005) for field in (FLAT, ts.HeightField(HILLS, 0.1)))
    start = sim.snapshot()
    run, pullback = sim.vjp(steps=80, parameters=["ground.heights"])
    weights = {"cube.q": np.ones_like(run["cube"].q)}
    before = pullback(weights)
    assert before["ground.heights"].any()
    sim.linearize()
    sim.restore(start)
    sim.set("ground.heights", HILLS)
    for name, slopes in pullback(weights).items():
        assert np.array_equal(slopes, before[name])
    for each in (sim, built):
        each.step(80)
    assert len(sim.contacts())
    close(sim.linearize()[0], built.linearize()[0], 1e-5)
