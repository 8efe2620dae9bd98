"""On random scenes, the motion does not change when what should not matter does.

Contact is chaotic, so each step of a run is taken again from its own state. A step that is on the edge of a decision,
such as whether to split, may fall either way, so one step in a scene may differ. TORSOR_SEEDS asks for more scenes.
"""

import functools
import os

import numpy as np
import pytest

import torsor as ts
from tests import scenes
from tests.sampling import first
from tests.scenes import differences, moved, rows, stepped, tile, world_of
from tests.simulation.engine.test_random_scenes import energy_of
from torsor.spatial import rotation

pytestmark = [pytest.mark.parametrize("seed", first(6, range(int(os.environ.get("TORSOR_SEEDS", "24")))))]


@functools.lru_cache(64)
def run_of(seed):
    """The scene, its states, and those from which a step was taken."""
    scene = scenes.random_scene(seed)
    states = scenes.reference(scene)
    return scene, states, rows(states, slice(-1))


def agree(scene, ours, theirs):
    errors = np.sort(differences(scene, ours, theirs))
    assert errors[-2] < 1e-3, errors[-5:]
    assert np.median(errors) < 1e-5


def test_the_history_of_the_steps_does_not_matter(seed):
    scene, states, starts = run_of(seed)
    agree(scene, stepped(scene, world_of(scene), starts), rows(states, slice(1, None)))


def test_the_order_of_the_bodies_does_not_matter(seed):
    scene, _, starts = run_of(seed)
    backwards = world_of(scene._replace(things=dict(reversed(scene.things.items()))))
    agree(scene, stepped(scene, backwards, starts), stepped(scene, world_of(scene), starts))


def test_a_factor_on_all_the_masses_does_not_matter(seed):
    scene, _, starts = run_of(seed)
    factor = 10 ** np.random.default_rng(seed).uniform(-4, 4)

    def weigh(sim, factor):
        for name, thing in scene.things.items():
            if isinstance(thing.shape, ts.Robot):
                links = [f"{name}::{link}.{field}" for link in thing.shape.link_names for field in ("mass", "inertia")]
                joints = [f"{name}.{field}" for field in ("damping", "armature", "dry_friction")]
                sim.set({parameter: factor * sim.get(parameter) for parameter in links + joints})

    ours = stepped(scene, world_of(scene, heavier=factor), starts, functools.partial(weigh, factor=factor))
    agree(scene, ours, stepped(scene, world_of(scene), starts))


def test_moving_the_scene_and_turning_it_about_gravity_does_not_matter(seed):
    (scene, _, starts), rng = run_of(seed), np.random.default_rng(seed)
    X = ts.pose(10 * scene.size * rng.normal(size=3), rotation.exp((0, 0, rng.uniform(0, 6))))
    ours = moved(stepped(scene, world_of(scene, X=X), moved(starts, X)), np.linalg.inv(X))
    agree(scene, ours, stepped(scene, world_of(scene), starts))


def test_a_steady_velocity_of_the_scene_and_its_floor_does_not_matter(seed):
    scene, _, starts = run_of(seed)
    V, slab = 5 * np.random.default_rng(seed).normal(size=3), [tile("box", scene.width, scene.size)]
    ours = stepped(scene, world_of(scene, floor=slab, moving=V), moved(starts, np.eye(4), V))
    agree(scene, moved(ours, ts.pose(-V * scene.dt), -V), stepped(scene, world_of(scene, floor=slab), starts))


def test_a_body_that_is_never_touched_does_not_matter(seed):
    """It is a bar that the first thing passes as near as can be found, by a few hundredths of its size."""
    (scene, _, starts), rng = run_of(seed), np.random.default_rng(seed)
    plain, bar = stepped(scene, world_of(scene), starts), ts.Box(np.array([3, 0.5, 0.5]) * scene.size)
    fine = scenes.finely(scene, starts)
    X = ts.pose(starts["thing0"][0][rng.integers(10), :3], rotation.exp(rng.normal(size=3)))
    away = np.append(rng.normal(size=2), 0.5)
    while (gap := scenes.clearance(scene, fine, bar, X)) < 0.03 * scene.size:
        X[:3, 3] += max(0.04 * scene.size - gap, 0.02 * scene.size) * away / np.linalg.norm(away)
    world = world_of(scene)
    world.add_body("bar", bar, position=X[:3, 3], quaternion=rotation.to_quaternion(X[:3, :3]), static=True)
    agree(scene, stepped(scene, world, starts), plain)


def test_cutting_the_floor_in_four_under_the_bodies_does_not_matter(seed):
    """An impact on the cut may be taken a step sooner or later, and a disc is borne by other points of its rim."""
    (scene, _, starts), rng = run_of(seed), np.random.default_rng(seed)
    middle, pieces = starts["thing0"][0][rng.integers(20), :2], []
    for corner in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        shape, position = tile(scenes.FLOORS[rng.integers(1, 4)], scene.width, scene.size)
        pieces.append((shape, position + np.append(middle + np.multiply(corner, scene.width / 2), 0)))
    whole = stepped(scene, world_of(scene, floor=[tile("box", 4 * scene.width, scene.size)]), starts)
    errors = differences(scene, stepped(scene, world_of(scene, floor=pieces), starts), whole)
    assert np.quantile(errors, 0.75) < 5e-3


def test_momentum_follows_the_impulses_of_the_floor_and_of_gravity(seed):
    scene, _, starts = run_of(seed)
    sim = scenes.started(scene, world_of(scene), starts)
    before, weight = scenes.momentum(sim), sum(sim[name].robot.mass for name in starts) * np.array([0, 0, -9.81])
    sim.step()
    given = scene.dt * (weight - sim["floor0"].contact_wrench()[:, 3:])
    scale = np.maximum(np.abs(before), np.abs(given)).max()
    has_robot = any(isinstance(thing.shape, ts.Robot) for thing in scene.things.values())
    assert np.abs(scenes.momentum(sim) - before - given).max() < (5e-3 if has_robot else 1e-8) * scale


def test_energy_never_rises_and_nothing_sinks(seed):
    scene, states, _ = run_of(seed)
    sim = ts.Simulation(world_of(scene), dt=scene.dt)
    energy = sum(energy_of(sim[name].robot, *states[name]) for name in states)
    assert np.max(energy - np.minimum.accumulate(energy)) < 5e-3 * energy[0]
    over = np.all([np.abs(q[:, :2]).max(axis=1) < scene.width / 2 - 3 * scene.size for q, _ in states.values()], axis=0)
    above = rows(states, np.minimum.accumulate(over))
    assert scenes.clearance(scene, {name: q for name, (q, _) in above.items()}, ts.Plane(), None) > -0.03 * scene.size
