"""Only what touches pushes, and then with the normal and at the time of its impact."""

import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import G1
from tests.shapes import box_mesh, convex_shapes, grid, height, hull
from tests.worlds import G, floor
from torsor.geometry.hulls import hull_of
from torsor.simulation.build.standing import on_the_ground
from torsor.spatial import rotation

UP = np.array([0.0, 0, 1])


@pytest.mark.parametrize("obstacle", ["static", "free", "mesh", "field"])
@pytest.mark.parametrize("name", convex_shapes())
def test_a_shape_that_passes_close_over_an_edge_feels_nothing(name, obstacle):
    for rng in map(np.random.default_rng, range(4)):
        size, speed, dt = 10.0 ** rng.integers(-2, 1), rng.uniform(0.5, 20), rng.uniform(1e-3, 1e-2)
        shape, R = convex_shapes(size)[name], rotation.exp(3 * rng.normal(size=3))
        clearance = min(size * 10 ** rng.uniform(-2.5, -1), 1e-3)
        world = ts.World(gravity=(0, 0, 0))
        if obstacle in ("static", "free"):
            how = {"static": True} if obstacle == "static" else {"mass": 1.0}
            world.add_body("table", ts.Box([4 * size] * 3), position=(0, 0, -2 * size), **how)
        else:
            field = ts.HeightField(np.zeros((3, 3)), 2 * size)
            world.add_body("table", grid(2, 4 * size) if obstacle == "mesh" else field, static=True)
        start = (-3 * size - 3.3 * speed * dt, 0.1 * size, height(shape, ts.pose((0, 0, 0), R), -UP) + clearance)
        turned = {"quaternion": rotation.to_quaternion(R), "restitution": rng.choice([0, 0.5])}
        world.add_body("b", shape, mass=1, position=start, velocity=(speed, 0, 0), **turned)
        sim = ts.Simulation(world, dt=dt)
        sim.step(int(8 * size / speed / dt) + 8)
        assert sim["b"].velocity() == pytest.approx((0, 0, 0, speed, 0, 0), abs=1e-12)


@pytest.mark.parametrize("dt", [1e-3, 8e-3])
def test_a_peg_falls_through_a_slot_with_a_little_clearance(dt):
    for start in np.linspace(0.03, 3, 12):
        world = ts.World()
        for side in (-1, 1):
            world.add_body(f"lip{side}", ts.Box((0.1, 0.2, 0.01)), position=(side * 0.0653, 0, 0), static=True)
        world.add_body("peg", ts.Cylinder(0.015, 0.04), mass=0.1, position=(0, 0, start))
        sim = ts.Simulation(world, dt=dt)
        sim.step(round(1 / dt))
        assert sim["peg"].velocity() == pytest.approx((0, 0, 0, 0, 0, -G * sim.time), abs=1e-9)


@pytest.mark.parametrize("restitution", [0, 0.9])
@pytest.mark.parametrize(("speed", "dt"), [(3, 1e-3), (20, 1e-3), (15, 1e-2)])
def test_a_glancing_ball_is_deflected_along_the_line_of_centres(speed, dt, restitution):
    for offset, start in np.random.default_rng(0).uniform((0.1, 0.3), (0.95, 0.6), (8, 2)):
        world, surface = ts.World(gravity=(0, 0, 0)), {"friction": 0, "restitution": restitution}
        world.add_body("cue", ts.Sphere(0.03), mass=1, position=(-start, 0, 0), velocity=(speed, 0, 0), **surface)
        world.add_body("ball", ts.Sphere(0.03), mass=1, position=(0, 0.06 * offset, 0), **surface)
        sim = ts.Simulation(world, dt=dt)
        sim.step(int(start / speed / dt) + 5)
        n = np.array([np.sqrt(1 - offset**2), offset, 0])
        exact = (1 + restitution) / 2 * speed * n[0] * n
        assert sim["ball"].velocity()[3:] == pytest.approx(exact, abs=(1e-3 if restitution else 0.02) * speed)


@pytest.mark.parametrize("dt", [1e-3, 1e-2])
@pytest.mark.parametrize("ground", [ts.Plane(), grid(3, 2.0), ts.Box((2, 2, 1e-9))], ids=["plane", "mesh", "box"])
def test_a_bounce_happens_at_its_own_time(ground, dt):
    world, heights = ts.World(), np.linspace(0.8, 0.86, 40)
    world.add_body("ground", ground, static=True)
    world.add_body("ball", ts.Sphere(0.04), mass=1, restitution=0.7, position=(0, 0, 1))
    sim = ts.Simulation(world, dt=dt, worlds=40)
    sim["ball"].q = [(0.1, 0.2, 0.04 + z, 1, 0, 0, 0) for z in heights]
    sim.step(round(0.6 / dt))
    fall = np.sqrt(2 * heights / G)
    rise = sim.time - fall
    assert sim["ball"].q[:, 2] == pytest.approx(0.04 + 0.7 * G * fall * rise - G / 2 * rise**2, abs=1e-6)


@pytest.mark.parametrize("wall", [ts.Box((1, 1, 5e-4)), grid(5, 1.0)], ids=["box", "sheet"])
@pytest.mark.parametrize("name", convex_shapes())
def test_a_pellet_that_starts_within_a_step_of_a_thin_wall_does_not_pass_it(name, wall):
    world, rng = ts.World(gravity=(0, 0, 0)), np.random.default_rng(1)
    world.add_body("wall", wall, static=True)
    world.add_body("b", convex_shapes(0.004)[name], density=5000, position=(0, 0, 1))
    sim = ts.Simulation(world, dt=0.004, worlds=30)
    R = rotation.exp(3 * rng.normal(size=(30, 3)))
    sim["b"].q = np.column_stack([np.zeros((30, 2)), np.linspace(0.004, 0.09, 30), rotation.to_quaternion(R)])
    sim["b"].v = np.column_stack([np.zeros((30, 3)), np.array([1, 0.5, -18]) @ R])
    assert sim.rollout(steps=8)["b"].q[..., 2].min() > 0


@pytest.mark.parametrize("dt", [5e-3, 1e-2])
@pytest.mark.parametrize("rod", [ts.Capsule(0.003, 0.4), ts.Cylinder(0.004, 0.3), ts.Box((0.005, 0.005, 0.5))], ids=str)
def test_tumbling_rods_stay_on_a_thin_table(rod, dt):
    world, rng = ts.World(), np.random.default_rng(2)
    world.add_body("table", ts.Box((60, 60, 0.004)), position=(0, 0, -0.002), static=True)
    world.add_body("rod", rod, mass=0.1, position=(0, 0, 1))
    sim = ts.Simulation(world, dt=dt, worlds=25)
    R = rotation.exp(3 * rng.normal(size=(25, 3)))
    sim["rod"].q = np.column_stack([np.zeros((25, 2)), rng.uniform(0.3, 1, 25), rotation.to_quaternion(R)])
    sim["rod"].v = np.column_stack([25 * rng.normal(size=(25, 3)), np.array([0, 0, -8]) @ R])
    q = sim.rollout(steps=round(1.5 / dt))["rod"].q
    assert height(rod, ts.pose(q[..., :3], q[..., 3:]), -UP).max() < 2e-3


def test_a_humanoid_that_collapses_at_a_long_step_does_not_sink():
    sim = ts.Simulation(on_the_ground(G1.load(), "robot"), dt=0.01)
    sim["robot"].v = np.random.default_rng(0).normal(size=sim["robot"].robot.nv)
    robot, q = sim["robot"].robot, sim.rollout(steps=300)["robot"].q
    for link in robot.model.links:
        for geometry in link.collisions:
            X = robot.pose(q, link.name) @ geometry.pose
            assert ts.collision.distance(ts.Plane(), None, geometry.shape, X).distance.min() > -3e-3


def test_the_side_of_a_height_field_is_a_wall():
    field = ts.HeightField(np.random.default_rng(0).uniform(0, 0.2, (6, 9)), spacing=(0.2, 0.1))
    for start, velocity, end in (((-1, 0.3), (2, 0), (-0.1, 0.3)), ((0.5, 2), (0, -15), (0.5, 0.9))):
        world = ts.World(gravity=(0, 0, 0))
        world.add_body("terrain", field, static=True)
        world.add_body("b", ts.Box((0.2, 0.2, 0.2)), mass=1, position=(*start, -0.7), velocity=(*velocity, 0))
        sim = ts.Simulation(world)
        sim.step(600)
        assert sim["b"].q[:3] == pytest.approx((*end, -0.7), abs=1e-5)
    assert world.raycast((-2, 0.3, -0.5), (1, 0, 0)) == pytest.approx(2)


def test_a_fast_ball_that_lands_obliquely_leaves_rolling_at_five_sevenths():
    for start in np.linspace(0.1, 0.2, 7):
        world = floor(friction=1)
        world.add_body("b", ts.Sphere(0.002), mass=1e-4, position=(0, 0, start), velocity=(3, 0, -15), friction=1)
        sim = ts.Simulation(world, dt=0.01)
        sim.step(10)
        assert sim["b"].velocity() == pytest.approx((0, 15 / 7 / 0.002, 0, 15 / 7, 0, 0), abs=1e-6)


@pytest.mark.parametrize("ground", ["plane", "box", "field"])
@pytest.mark.parametrize("dt", [0.001, 0.005])
def test_a_light_foot_with_a_nearly_flat_sole_bears_a_heavy_leg(ground, dt):
    xy = np.random.default_rng(0).uniform(-1, 1, (60, 2)) * (0.12, 0.06)
    sole = np.column_stack([xy, -0.08 + 0.01 * np.sum(xy**2, axis=1)])
    foot = hull_of(np.vstack([sole, [0, 0, 0]]))
    builder = ts.RobotBuilder("leg").link("shin", mass=80.0, inertia=(1, 1, 1))
    builder.link("ankle", mass=0.4, inertia=(2e-3, 2e-3, 2e-3))
    builder.link("foot", mass=1.2, center_of_mass=(0, 0, -0.05), inertia=(0.003, 0.006, 0.005), shapes=foot)
    builder.joint("z", "prismatic", "world", "shin", axis=(0, 0, 1))
    builder.joint("pitch", "continuous", "shin", "ankle", axis=(0, 1, 0))
    leg = builder.joint("roll", "continuous", "ankle", "foot", axis=(1, 0, 0)).build()
    world = ts.World()
    floors = {"plane": ts.Plane(), "box": ts.Box((1, 1, 0.2)), "field": ts.HeightField(np.zeros((5, 5)), 0.25)}
    position = {"plane": (0, 0, 0), "box": (0, 0, -0.1), "field": (-0.43, -0.47, 0)}[ground]
    world.add_body("floor", floors[ground], position=position, static=True, friction=0.02)
    world.add_robot("leg", leg, q=[0.2, 0.05, -0.03])
    X = leg.pose(ts.Simulation(world, dt=dt).rollout(steps=round(0.4 / dt))["leg"].q, "foot")
    lowest = (X[:, 2, :3] @ foot.vertices.T + X[:, 2, 3:]).min(axis=1)
    assert lowest.min() > -1e-3
    assert abs(lowest[-1]) < 1e-5


def test_a_tumbling_hull_sinks_no_deeper_into_a_level_height_field_than_the_resolution():
    rng, world = np.random.default_rng(5), ts.World()
    stone = hull(rng.normal(size=(30, 3)) * (0.05, 0.03, 0.02))
    world.add_body("field", ts.HeightField(np.zeros((40, 40)), 0.1), position=(-2, -2, 0), static=True)
    world.add_body("stone", stone, mass=1, position=(0, 0, 0.25))
    sim = ts.Simulation(world, dt=0.005, worlds=40)
    turns = rng.normal(size=(40, 4))
    sim["stone"].q = np.hstack([sim["stone"].q[:, :3], turns / np.linalg.norm(turns, axis=1, keepdims=True)])
    sim["stone"].v = rng.normal(size=(40, 6)) * (3, 3, 3, 0.2, 0.2, 0.2)
    for _ in range(160):
        sim.step()
        X = sim["stone"].pose()
        assert (X[:, 2, :3] @ stone.vertices.T + X[:, 2, 3:]).min() > -1e-4


@pytest.mark.parametrize("floor", [ts.Box((0.3, 0.3, 0.001)), grid(3, 0.3)])
def test_a_ball_that_turns_right_round_in_a_step_is_stopped_by_a_thin_plate(floor):
    rng, world, dt = np.random.default_rng(0), ts.World(), 0.008
    world.add_body("plate", floor, static=True)
    world.add_body("ball", ts.Sphere(0.004), density=5000.0)
    sim = ts.Simulation(world, dt=dt, worlds=64)
    q, v = sim["ball"].q.copy(), np.zeros((64, 6))
    v[:, 0], v[:, 5] = rng.uniform(2.5, 4, 64) / dt, -rng.uniform(0.5, 3, 64)
    q[:, 2] = 0.005 - v[:, 5] * dt * rng.uniform(1, 2, 64)
    sim["ball"].q, sim["ball"].v = q, v
    sim.step(4)
    assert sim["ball"].q[:, 2].min() > 0.0039


@pytest.mark.parametrize("tip", ["sphere", "capsule", "box", "hull"])
@pytest.mark.parametrize("wall", ["box", "mesh", "own link"])
def test_a_ram_that_a_stiff_servo_flings_from_rest_stops_at_a_thin_wall(tip, wall):
    """Its margin is that of rest, and one step would take it many times as far."""
    size, shape, place = (0.6, 0.002, 0.4), convex_shapes(0.03)[tip], ts.pose((0, -0.2, 0), rotation.exp([1, 2, 3]))
    plate, light = box_mesh(size) if wall == "mesh" else ts.Box(size), {"mass": 0.1, "inertia": (1e-4,) * 3}
    builder = ts.RobotBuilder("ram").link("base", shapes=[plate] * (wall == "own link"))
    builder.link("hub", shapes=[(ts.Sphere(0.01), ts.pose((0, 0, 1)))], **light)
    builder.link("tip", shapes=[(shape, place)], **light)
    builder.joint("idle", "revolute", "base", "hub", axis=(0, 1, 0))
    robot = builder.joint("stroke", "prismatic", "hub", "tip", axis=(0, 1, 0)).build()
    touch = ts.collision.distance(plate, np.eye(4), shape, place).distance
    for gap, dt, kp in ((0.004, 0.002, 500), (0.012, 0.005, 300), (0.03, 0.01, 900), (0.05, 0.01, 1400)):
        world = ts.World(gravity=(0, 0, 0))
        world.add_robot("ram", robot, q=(0, touch - gap))
        if wall != "own link":
            world.add_body("wall", plate, static=True)
        sim = ts.Simulation(world, dt=dt)
        sim["ram"].servo(kp=kp, kd=0.5)
        sim["ram"].target = (0, touch + 0.5)
        assert sim.rollout(steps=10)["ram"].q[:, 1].max() == pytest.approx(touch, abs=1e-3)
