"""What rules a pair out must save time, and nothing else."""

import numpy as np
import pytest

import torsor as ts
from tests.shapes import convex_shapes, random_poses
from torsor.collision.broadphase.space import new_space
from torsor.spatial import rotation

GAP, FINGER = 0.008, ts.Box((0.01, 0.03, 0.03))


def test_a_space_that_remembers_finds_the_bits_that_a_new_one_finds():
    rng, world = np.random.default_rng(0), ts.World()
    world.add_body("slope", ts.Plane(), static=True, position=(0, 0, -0.3), quaternion=(0.99, 0.1, 0, 0.1))
    for k, shape in enumerate([*convex_shapes(0.2).values(), *convex_shapes(0.35).values()]):
        world.add_body(str(k), shape, mass=1.0)
    arrangement, frames = world._stood()
    space, poses, total = new_space(arrangement.colliders), random_poses(rng, len(frames), 0.35), 0
    moves = ts.pose(0.004 * rng.normal(size=(len(frames), 3)), rotation.exp(0.04 * rng.normal(size=(len(frames), 3))))
    for margin in rng.uniform(0, 0.02, 200):
        poses = poses @ moves
        found, expected = arrangement.contacts_at(poses, margin, space), arrangement.contacts_at(poses, margin)
        for field in ("a", "b", "point", "normal", "distance"):
            assert np.array_equal(found[field], expected[field])
        total += len(found)
    assert total > 1000


def flying_gripper(worlds=None):
    """Two fingers that are near each other, on a hand whose speed gives each a margin of 10 cm."""
    builder = ts.RobotBuilder().link("hand", mass=1.0, inertia=0.01 * np.eye(3))
    for name, side in (("left", -1), ("right", 1)):
        builder.link(name, mass=0.1, inertia=1e-4 * np.eye(3), shapes=[FINGER])
        builder.joint(
            name, "prismatic", "hand", name, pose=ts.pose((side * (0.01 + GAP) / 2, 0, 0)), axis=(-side, 0, 0)
        )
    world = ts.World(gravity=(0, 0, 0))
    world.add_robot("robot", builder.build(floating=True), v=[0, 0, 0, 0, 0, 10, 0, 0])
    return ts.Simulation(world, dt=0.005, worlds=worlds)


def test_links_that_fly_together_have_no_contacts():
    sim = flying_gripper()
    sim.step(3)
    assert sim._runner.states.spaces[0]["kept_count"] == 0


@pytest.mark.parametrize("worlds", [None, 32])
@pytest.mark.parametrize("speed", [0.5, 1.5, 4.0])
def test_links_that_fly_together_cannot_be_thrown_through_each_other(speed, worlds):
    sim = flying_gripper(worlds)
    sim.step(2)
    sim["robot"].torque = [0] * 6 + [0.1 * speed / 0.005] * 2  # It gives each finger that speed in one step.
    closed = sim.rollout(steps=20)["robot"].q[..., -2:].sum(axis=-1)
    assert closed.max() == pytest.approx(GAP, abs=1e-5)
    assert np.allclose(closed[..., -1], GAP, atol=1e-5)
