import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.spatial import rotation

SLABS = [((0.3, 0.2, 0.05), 0.01, 0.005), ((0.1, 0.2, 0.1), 0.004, 0.002), ((0.22, 0.08, 0.03), 0.02, 0.001)]


def tipped(size, tilt, dt, shape=None):
    """A slab that stands on its edge along the y axis, and the way from that edge to its centre."""
    R, arm = rotation.exp([0, -tilt, 0]), np.multiply(size, (0.5, 0, 0.5))
    world = ts.World()
    world.add_ground(friction=1.0)
    place = {"position": R @ arm, "quaternion": rotation.to_quaternion(R)}
    world.add_body("slab", shape or ts.Box(size), mass=2.0, friction=1.0, **place)
    return ts.Simulation(world, dt=dt), arm


@pytest.mark.parametrize(("size", "tilt", "dt"), SLABS)
def test_a_slab_lands_flat_about_its_edge_with_no_corner_pushing_at_another(size, tilt, dt):
    sim, arm = tipped(size, tilt, dt)
    for _ in range(round(0.1 / dt)):
        sim.step()
        along = sim.contacts().force[:, 0]
        assert min(along.max(), -along.min()) < 1e-3
    close(sim["slab"].q[:3], arm, 5e-8)


def test_a_foot_on_four_balls_lands_as_one_patch():
    size, radius = (0.2, 0.08, 0.04), 0.005
    balls = [(ts.Sphere(radius), ts.pose((x, y, radius - 0.02))) for x in (-0.1, 0.1) for y in (-0.04, 0.04)]
    sim, _ = tipped(size, 0.01, 0.005, [(ts.Box((0.2, 0.08, 0.02)), ts.pose((0, 0, 0.01))), *balls])
    for _ in range(20):
        sim.step()
        along = sim.contacts().force[:, 0]
        assert min(along.max(), -along.min()) < 0.05 * np.abs(along).max() + 1e-3


def test_feet_on_two_levels_are_no_patch():
    """A bracket slides with a foot on the floor and one on a shelf. The friction of each has its own lever."""
    world, mu, rise, span, height = ts.World(), 0.3, 0.2, 0.6, 0.3
    world.add_ground(friction=mu)
    world.add_body("shelf", ts.Box((0.5, 1, rise)), static=True, position=(0.4, 0, rise / 2), friction=mu)
    feet = [(x, y, z - height + 0.01) for x, z in ((-span / 2, 0), (span / 2, rise)) for y in (-0.1, 0.1)]
    shapes = [(ts.Sphere(0.01), ts.pose(foot)) for foot in feet]
    weight = ts.MassProperties(3.0, (0, 0, 0), 0.1 * np.eye(3))
    world.add_body(
        "bracket", shapes, mass_properties=weight, position=(0, 0, height), velocity=(0.5, 0, 0), friction=mu
    )
    sim = ts.Simulation(world)
    sim.step(50)
    contacts = sim.contacts()
    low, high = (contacts.force[side, 2].sum() for side in (contacts.point[:, 2] < 0.1, contacts.point[:, 2] > 0.1))
    close(high / low, (span / 2 + mu * height) / (span / 2 - mu * (height - rise)), 1e-4)


def test_a_slab_that_spins_as_it_slides_stops_where_short_steps_say():
    def end(dt):
        world = ts.World()
        world.add_ground(friction=0.3)
        motion = {"position": (0, 0, 0.01), "velocity": (1.5, 0, 0), "angular_velocity": (0, 0, 15)}
        world.add_body("slab", ts.Box((0.3, 0.2, 0.02)), mass=1.0, friction=0.3, **motion)
        sim = ts.Simulation(world, dt=dt)
        sim.step(round(1.5 / dt))
        return sim["slab"].q[:3]

    close(end(0.005), end(0.00025), 5e-4)


@pytest.mark.parametrize("tilt", [0.3, 0.7, 1.1])
def test_a_disc_that_rolls_on_its_rim_gains_no_energy(tilt):
    radius, thickness = 0.05, 0.01
    R, world = rotation.exp([tilt, 0, 0]), ts.World()
    world.add_ground(friction=1.0)
    arm = R @ [0, radius, thickness / 2]
    spin = 25 * R[:, 2] + [0, 0, -20]
    place = {"position": arm, "quaternion": rotation.to_quaternion(R)}
    motion = {"velocity": np.cross(spin, arm), "angular_velocity": spin}
    world.add_body("disc", ts.Cylinder(radius, thickness), mass=0.2, friction=1.0, **place, **motion)
    sim = ts.Simulation(world, dt=0.005)
    start = sim.kinetic_energy() + sim.potential_energy()
    for _ in range(20):
        sim.step(20)
        assert sim.kinetic_energy() + sim.potential_energy() < 1.002 * start
