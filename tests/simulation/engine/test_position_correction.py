"""Errors of position are mended in position, and contact is rigid at any mass and size."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.shapes import convex_shapes, revolved
from tests.worlds import CUBE, G, alone, floor, slider
from torsor.simulation.build.standing import on_the_ground
from torsor.simulation.simulation import runner_of


@pytest.mark.parametrize("depth", [1e-5, 2e-3, 0.03])
@pytest.mark.parametrize("name", convex_shapes())
def test_bodies_that_start_in_each_other_part_and_stay(name, depth):
    shape, world = convex_shapes(0.2)[name], ts.World(gravity=(0, 0, 0))
    start = 1 - ts.collision.distance(ts.Plane(), None, shape, ts.pose((0, 0, 1))).distance - depth
    world.add_body("slab", ts.Box((1, 1, 0.2)), mass=3, position=(0, 0, -0.1))
    world.add_body("b", shape, mass=1, position=(0, 0, start))
    sim = ts.Simulation(world)
    sim.step(300)
    gap = ts.collision.distance(ts.Box((1, 1, 0.2)), sim["slab"].pose(), shape, sim["b"].pose()).distance
    assert -2e-6 < gap < 0.05 * depth
    assert sim.kinetic_energy() < 1e-12


@pytest.mark.parametrize("past", [1e-4, 0.4])
def test_a_joint_that_is_set_past_its_stop_comes_back_to_it_and_stays(past):
    sim, r = alone(slider(lower=-0.3, upper=0.2), gravity=(0, 0, 0))
    r.q = -0.3 - past
    sim.step(200)
    assert (r.q[0], r.v[0]) == pytest.approx((-0.3, 0), abs=1e-6)


def test_a_loop_that_is_set_open_closes_and_gains_no_speed():
    robot = ts.demos.four_bar()
    sim, r = alone(robot, gravity=(0, 0, 0))
    r.q = r.q + np.array([0.2, -0.1, 0.1])
    sim.step(100)
    assert np.ptp(r.pose(["coupler_tip", "rocker_tip"])[:, :3, 3], axis=0).max() < 2e-6
    assert np.abs(r.v).max() < 1e-9


def test_a_cube_that_is_wedged_shares_the_overlap_and_is_held_by_friction():
    world = ts.World()
    for side in (-1, 1):
        world.add_body(f"jaw{side}", ts.Box((0.1, 0.3, 0.3)), position=(side * 0.0999, 0, 0), static=True)
    world.add_body("cube", CUBE, mass=1, position=(5e-5, 0, 0))
    sim = ts.Simulation(world)
    sim.step(1000)
    assert np.abs(sim["cube"].q[:3]).max() < 1e-6
    assert sim["cube"].contact_wrench()[3:] == pytest.approx((0, 0, G), abs=1e-3)


@pytest.mark.parametrize(("side", "density"), [(1e-3, 30), (3.0, 8000), (50.0, 2400)])
def test_a_stack_is_rigid_and_does_not_bounce_at_any_size_and_mass(side, density):
    world = floor()
    for k in range(4):
        world.add_body(f"b{k}", ts.Box([side] * 3), density=density, position=(0, 0, side * (k + 0.5) + 0.3))
    q, v, _ = ts.Simulation(world).rollout(steps=600)["b3"]
    assert q[:, 2].min() == pytest.approx(3.5 * side, abs=1e-6 * side)
    assert v[:, 5].max() < 1e-6


@pytest.mark.parametrize("ratio", [1e3, 1e5, 1e7])
def test_a_light_body_bears_a_heavy_one(ratio):
    world = floor()
    world.add_body("light", CUBE, mass=1e-3, position=(0, 0, 0.05))
    world.add_body("heavy", CUBE, mass=1e-3 * ratio, position=(0.01, 0, 0.16))
    sim = ts.Simulation(world, dt=0.005)
    sim.step(400)
    assert sim["heavy"].q[:3] == pytest.approx((0.01, 0, 0.15), abs=2e-6)


@pytest.mark.parametrize("sides", [16, 24, 60])
def test_a_hull_that_wobbles_on_a_rim_of_many_corners_comes_to_rest(sides):
    world = ts.World()
    world.add_body("table", ts.Box((1, 1, 0.1)), position=(0, 0, -0.05), static=True)
    tumbler = revolved([(0, 0), (0.02, 0), (0.035, 0.05), (0, 0.05)], sides, is_closed=False)
    motion = {"position": (0, 0, 0.004), "quaternion": (0.998, 0.06, 0, 0), "angular_velocity": (0, 1, 2)}
    world.add_body("tumbler", tumbler, mass=0.05, **motion)
    sim = ts.Simulation(world)
    sim.step(4000)
    assert np.abs(sim["tumbler"].v).max() < 1e-4


def from_mjcf(folder, bodies, **options):
    (folder / "scene.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    return ts.Simulation(ts.World.load(folder / "scene.xml"), **options)


@pytest.mark.parametrize("rate", [0.4, 5.0])
@pytest.mark.parametrize("interference", [1e-5, 2e-4])
def test_a_press_fit_holds_while_it_is_carried_round(tmp_path, interference, rate):
    jaws = "".join(f'<geom type="box" size=".06 .01 .06" pos="0 {way * (0.035 - interference)} 0"/>' for way in (1, -1))
    holder = f'<body name="holder"><joint axis="0 0 1" armature="5"/>{jaws}</body>'
    sim = from_mjcf(tmp_path, f'{holder}<body name="key"><freejoint/><geom type="box" size=".025 .025 .025"/></body>')
    sim["holder"].v, sim["key"].v = [rate], [0, 0, rate, 0, 0, 0]
    sim.step(300)
    assert np.abs(sim["key"].q[:3]).max() < 1e-4


def test_no_correction_moves_a_chain_that_folds_on_itself_further_than_it_may(tmp_path):
    link = '<geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02"/>'
    links = link + f'<body pos="0.2 0 0"><joint axis="0 1 0"/>{link}' * 6 + "</body>" * 6
    chain = f'<geom type="plane" size="0 0 1"/><body name="chain" pos="0 0 1.5"><freejoint/>{links}</body>'
    sim, rng = from_mjcf(tmp_path, chain, dt=0.004, worlds=12), np.random.default_rng(1)
    sim["chain"].q = np.hstack([sim["chain"].q[:, :7], rng.uniform(-1.2, 1.2, (12, 6))])
    sim["chain"].v = rng.normal(size=(12, 12)) * ([0] * 6 + [4] * 6)
    q, v = sim.rollout(steps=400)["chain"][:2]
    speeds = np.maximum(np.abs(v[:, 1:, 6:]), np.abs(v[:, :-1, 6:])).max(axis=-1)
    assert (np.abs(np.diff(q[..., 7:], axis=1)).max(axis=-1) - 2 * sim.dt * speeds).max() < 0.05


def test_a_foot_that_stays_down_while_its_leg_swings_needs_no_correction():
    """The overlap that a step's own error leaves is taken out by the next row, and never builds up."""
    world = on_the_ground(ts.load(ts.demos.QUADRUPED, floating=True), "dog", ts.demos.STANDING["quadruped"])
    sim, rng, shifts = ts.Simulation(world, dt=0.005), np.random.default_rng(2), []
    sim["dog"].servo(kp=40.0, kd=1.0)
    stance = sim["dog"].q.copy()
    for k in range(300):
        if k % 4 == 0:
            sim["dog"].target = stance + np.r_[np.zeros(7), rng.uniform(-0.3, 0.3, 12)]
        sim.step()
        work = runner_of(sim).workspaces.take()
        shifts.append(bool(work["island"]["is_shifted"]))
        runner_of(sim).workspaces.give_back(work)
        assert sim.contacts().depth.max(initial=0) < 2e-5
    assert np.mean(shifts) < 0.03


def test_a_spinning_box_that_is_put_into_the_ground_gains_no_speed():
    for depth in (3e-6, 1e-4, 1e-2):
        world = ts.World(gravity=(0, 0, 0))
        world.add_ground(friction=0.0)
        motion = {"position": (0, 0, 0.05 - depth), "angular_velocity": (0, 0, 8)}
        world.add_body("box", ts.Box((0.2, 0.1, 0.1)), mass=1.0, friction=0.0, **motion)
        sim = ts.Simulation(world, dt=0.002)
        sim.step(20)
        close(sim["box"].v, (0, 0, 8, 0, 0, 0), 1e-8)
