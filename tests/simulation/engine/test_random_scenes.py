"""Heaps of mixed shapes with frictions up to 2 and mass ratios up to 1,000, with robots thrown in."""

import functools
import warnings

import numpy as np
import pytest

import torsor as ts
from tests.sampling import first
from tests.shapes import convex_shapes
from torsor.spatial import rotation

SHAPES = [shape for scale in (0.06, 0.12, 0.25) for shape in convex_shapes(scale).values()]
ROBOTS = ts.demos.QUADRUPED, ts.demos.BIPED, ts.demos.ARM
load = functools.cache(ts.load)


def random_scene(seed):
    """Things are in the cells of a grid, so that none overlap, and are thrown towards its axis."""
    rng, world = np.random.default_rng(seed), ts.World()
    world.add_ground(friction=rng.uniform(0, 2))
    cells, is_bouncy = rng.permutation(np.argwhere(np.ones((2, 2, 4))))[: rng.integers(4, 17)], seed % 3 == 0
    for k, position in enumerate(0.32 * (cells - (0.5, 0.5, -0.5)) + rng.uniform(-0.005, 0.005, cells.shape)):
        world.add_body(
            f"body{k}",
            SHAPES[rng.integers(len(SHAPES))],
            mass=10 ** rng.uniform(-1.5, 1.5),
            position=position,
            quaternion=rotation.to_quaternion(rotation.exp(3 * rng.normal(size=3))),
            velocity=rng.normal(size=3) * 0.3 - position * (4, 4, 0),
            angular_velocity=3 * rng.normal(size=3),
            friction=rng.uniform(0, 2),
            restitution=rng.uniform(0, 0.9) * is_bouncy,
        )
    if seed % 4 < 2:
        robot = load(ROBOTS[seed // 4 % 3], floating=True)
        X = ts.pose((0, 0, 2.5), rotation.exp(rng.normal(size=3)))
        world.add_robot("robot", robot, pose=X, v=rng.normal(size=robot.nv) * 2, friction=rng.uniform(0, 2))
    return world, rng


def lowest_points(sim):
    """Of every shape, as the simulation stands."""
    return [
        ts.collision.distance(ts.Plane(), None, geometry.shape, sim[name].pose(link.name) @ geometry.pose).distance
        for name in sim.names[1:]
        for link in sim[name].robot.model.links
        for geometry in link.collisions
    ]


def run(seed, **options):
    """The energy's largest rise, over all at the start, and the deepest point at the end. Every fourth flails."""
    world, rng = random_scene(seed)
    sim = ts.Simulation(world, **options)
    is_driven = seed % 4 == 0
    if is_driven or options.get("solver") == "pgs":  # A limb may jam in its neighbour, or sweeps not be enough.
        warnings.filterwarnings("ignore", "(A step was|.* steps were) left far", ts.TorsorWarning)
    sim.start_recording()
    for _ in range(40):
        if is_driven:
            effort = np.append(np.zeros(6), sim["robot"].robot.limits.effort[6:])
            sim["robot"].torque = effort * rng.uniform(-1, 1, len(effort))
        sim.step(50)
    recording = sim.recording
    assert all(np.isfinite(np.hstack(recording[name])).all() for name in recording.names)
    energies = sum(energy_of(sim[name].robot, *recording[name][:2]) for name in recording.names)
    rise = 0.0 if is_driven else np.max(energies - np.minimum.accumulate(energies)) / energies[0]
    return rise, min(lowest_points(sim))


def energy_of(robot, q, v):
    if robot.nv > 6:
        return robot.kinetic_energy(q, v) + robot.potential_energy(q)
    (link,), w = robot.model.links, v[:, :3]
    height = q[:, 2] + (rotation.from_quaternion(q[:, 3:]) @ link.center_of_mass)[:, 2]
    speeds = v[:, 3:] + np.cross(w, link.center_of_mass)
    return np.sum(link.mass * speeds**2 + w @ link.inertia * w, axis=1) / 2 + link.mass * 9.81 * height


@pytest.mark.parametrize("seed", first(24, range(200)))
def test_a_random_scene_stays_finite_and_above_the_floor_and_gains_no_energy(seed):
    rise, lowest = run(seed)
    assert rise < 1e-3
    assert lowest > -2e-3


@pytest.mark.parametrize("solver", ["newton", "pgs"])
@pytest.mark.parametrize("seed", first(3, range(1, 7)))
def test_so_it_does_with_either_solver_alone(seed, solver):
    rise, lowest = run(seed, solver=solver)
    assert rise < 1e-3
    assert lowest > -2e-3
