"""A floor that is cut in pieces is that floor."""

import numpy as np
import pytest

import torsor as ts
from tests.scenes import tile
from tests.shapes import convex_shapes, height
from tests.worlds import CUBE, G, floor
from torsor.spatial import rotation

KINDS = "box", "mesh", "field", "scripted", "free", "plane"


def two_pieces(first, second, size, step=0.0, friction=0.0):
    """They meet at x = 0, and the second is higher by `step`. A plane goes on under the other."""
    world, width = ts.World(), 60 * size + 20
    for k, kind in enumerate((first, second)):
        shape, position = tile(kind if kind in ("mesh", "field") else "box", width, size)
        position = np.add(position, ((k - 0.5) * width, 0, k * step))
        how = {"scripted": {"scripted": True}, "free": {"density": 1000}}.get(kind, {"static": True})
        if kind == "plane":
            world.add_ground(friction=friction)
        else:
            world.add_body(f"piece{k}", shape, position=position, friction=friction, **how)
    if "free" in (first, second):
        world.add_ground(height=step * (second == "free") - size, name="under")
    return world


def slid(world, shape, R, size, speed, dt, friction):
    z = height(shape, ts.pose((0, 0, 0), R), np.array([0, 0, -1.0]))
    start = {"position": (-size - 3.3 * speed * dt, 0, z), "quaternion": rotation.to_quaternion(R)}
    world.add_body("b", shape, density=500, velocity=(speed, 0.3 * speed, 0), friction=friction, **start)
    return ts.Simulation(world, dt=dt).rollout(steps=int(2.5 * size / speed / dt) + 8)["b"]


@pytest.mark.parametrize("seed", range(90))
def test_a_shape_crosses_a_level_seam_as_it_goes_over_a_whole_floor(seed):
    rng = np.random.default_rng(seed)
    size, dt, friction = 10.0 ** rng.integers(-2, 1), rng.uniform(1e-3, 1e-2), rng.choice([0, 0.02])
    speed = min(rng.uniform(3, 40) * np.sqrt(size), 20)
    name = ("sphere", "box", "cylinder", "cone", "capsule", "ellipsoid")[seed % 6]
    is_lying = name == "capsule" or (name == "cylinder" and seed % 4 == 0)
    R = rotation.exp((0, 0, rng.uniform(0, 6))) @ rotation.exp((np.pi / 2 * is_lying, 0, 0))
    first = KINDS[rng.integers(6)]
    second = KINDS[rng.integers(4 if first in ("free", "plane") else 5)]
    step = 0.0 if first == "plane" else rng.choice([0, 1e-5, -1e-5]) * min(size, 0.1)
    motion = convex_shapes(size)[name], R, size, speed, dt, friction
    whole, cut = slid(floor(friction=friction), *motion), slid(two_pieces(first, second, size, step, friction), *motion)
    assert whole.q[-1, 0] > size
    assert np.abs((cut.v - whole.v) * ([size / 2] * 3 + [1] * 3)).max() < 2e-3 * speed
    assert np.abs(cut.q[:, 2] - whole.q[:, 2]).max() < 2e-4 * size


@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize(("speed", "dt"), [(0.05, 1e-3), (1, 1e-3), (12, 5e-3)])
def test_a_ledge_of_a_millimetre_trips(kind, speed, dt):
    run = slid(two_pieces("box", kind, 0.1, 1e-3), CUBE, np.eye(3), 0.1, speed, dt, 0.0)
    assert (rotation.from_quaternion(run.q[-1, 3:]) @ run.v[-1, 3:])[0] < 0.8 * speed


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_box_that_rests_against_a_seam_can_be_pushed_over_it(kind):
    world = two_pieces("box", kind, 0.1, 1e-6, friction=0.2)
    world.add_body("b", CUBE, mass=1, position=(-0.05, 0, 0.05), friction=0.2)
    sim = ts.Simulation(world)
    sim["b"].wrenches = {"b": (0, 0, 0, 0.2 * G + 0.5, 0, 0)}
    sim.step(1000)
    assert sim["b"].q[0] == pytest.approx(0.2, abs=1e-3)


def test_a_ramp_that_starts_at_the_floor_is_no_seam():
    world, slope = floor(friction=0), 0.2
    R = rotation.exp((0, -slope, 0))
    where = {"position": R @ (1, 0, -0.05), "quaternion": rotation.to_quaternion(R)}
    world.add_body("ramp", ts.Box((2, 1, 0.1)), static=True, friction=0, **where)
    world.add_body("b", ts.Sphere(0.05), mass=1, position=(-0.3, 0, 0.05), velocity=(2, 0, 0), friction=0)
    top = ts.Simulation(world).rollout(steps=1500)["b"].q[:, 2].max()
    assert top - 0.05 == pytest.approx((2 * np.cos(slope)) ** 2 / (2 * G), rel=5e-3)


def test_a_body_that_is_cut_in_pieces_slides_and_spins_as_the_whole_does():
    ends, halves = [], [(ts.Box((0.1, 0.1, 0.04)), ts.pose((x, 0, 0))) for x in (-0.05, 0.05)]
    for shape in (ts.Box((0.2, 0.1, 0.04)), halves):
        world = floor()
        world.add_body("b", shape, mass=1, position=(0, 0, 0.02), velocity=(2, 1, 0), angular_velocity=(0, 0, 15))
        ends.append(ts.Simulation(world).rollout(steps=600)["b"].q)
    assert np.abs(ends[0] - ends[1]).max() < 1e-5


@pytest.mark.parametrize("floor", [ts.Plane(), ts.Box((1, 1, 0.1))])
@pytest.mark.parametrize("overlap", [0.001, 0.003])
def test_a_thin_rim_in_the_foot_of_a_wall_comes_out_along_the_floor(floor, overlap):
    """Its shortest way out is under the wall, where the floor is."""
    world = ts.World()
    world.add_body("floor", floor, static=True, position=(0, 0, -0.05 * isinstance(floor, ts.Box)))
    world.add_body("wall", ts.Box((0.01, 0.4, 0.2)), static=True, position=(0.005, 0, 0.1))
    world.add_body("disc", ts.Cone(0.03, 0.01), mass=0.01, position=(overlap - 0.03, 0, 0.005))
    sim = ts.Simulation(world, dt=0.002)
    sim.step(30)
    assert sim["disc"].q[:3] == pytest.approx((-0.03, 0, 0.005), abs=1e-4)
