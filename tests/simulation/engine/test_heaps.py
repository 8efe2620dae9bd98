"""Heaps: islands of more bodies than are stopped at each impact. They stand, give way and sleep as the laws say."""

import numpy as np
import pytest

import torsor as ts
from benchmarks import piles
from tests.compare import close
from torsor.simulation.build.stages import stages_for

G = 9.81
DT = 1 / 60
SMALL = piles.pyramid(9)


def bodies(sim, count):
    return [sim[f"body{k}"] for k in range(count)]


def ground_force(sim):
    found = sim.contacts()
    return found.force[found.bodies[:, 0] == "ground"].sum(axis=0)


@pytest.mark.parametrize(
    "stack",
    [
        piles.pyramid(18, size=0.05),
        piles.pyramid(14, size=1.5, gap=0.0),
        piles.pyramid(16, ratio=100.0),
        piles.pyramid(6, is_square=True, ratio=10.0),
    ],
    ids=["small", "touching", "uneven", "square"],
)
@pytest.mark.parametrize("dt", [DT, 1e-3])
def test_a_pyramid_stands_still_on_its_weight_and_then_needs_no_solve(stack, dt):
    sim = ts.Simulation(stack.in_torsor(), dt=dt)
    sim.step(30)
    assert sim.residual < 1e-6
    assert tuple(sim.iterations) == (0, 0)
    close([body.q[:3] for body in bodies(sim, len(stack.masses))], stack.positions, 1e-8)
    close(ground_force(sim) / (G * stack.masses.sum()), [0, 0, 1], 1e-6)
    found = sim.contacts()
    pressure = np.einsum("ij,ij->i", found.force, found.normal)
    assert (np.linalg.norm(np.cross(found.force, found.normal), axis=1) <= 0.5 * pressure + 1e-9).all()


@pytest.mark.parametrize("surface", [{"stiffness": 1e7, "damping": 1e5}, {"torsional_friction": 0.01}])
def test_a_pyramid_of_other_surfaces_comes_to_rest(surface):
    sim = ts.Simulation(SMALL.in_torsor(**surface), dt=DT)
    sim.step(60)
    assert sim.kinetic_energy() < 1e-10
    close(ground_force(sim) / (G * 45), [0, 0, 1], 1e-4)


@pytest.mark.parametrize("share", [0.95, 1.05])
def test_the_top_of_a_resting_pyramid_slides_under_the_push_that_coulomb_says(share):
    sim = ts.Simulation(SMALL.in_torsor(), dt=DT)
    sim.step(10)
    sim["body44"].push((0, 0, 0, share * 0.5 * G, 0, 0), 1.0)
    sim.step(12)
    close(sim["body44"].v[3:], [max(share - 1, 0) * 0.5 * G * 12 * DT, 0, 0], 1e-3)
    close(sim["body0"].q[:3], SMALL.positions[0], 1e-5)


def test_a_resting_heap_slides_down_a_slope_once_its_friction_is_lowered():
    stack = piles.pyramid(5, is_square=True)
    world = stack.in_torsor()
    sim = ts.Simulation(world, dt=DT)
    sim.set("gravity", (1.0, 0, -G))
    sim.step(10)
    assert sim.kinetic_energy() == 0
    sim.set("ground.friction", 0.005)  # With the cubes' 0.5, that is 0.05.
    sim.step(30)
    close(np.mean([body.v[3:] for body in bodies(sim, 55)], axis=0), [(1 - 0.05 * G) * 30 * DT, 0, 0], 2e-3)


@pytest.mark.parametrize(("stack", "dt"), [(piles.pyramid(11), DT), (piles.pyramid(13, size=0.1, ratio=20.0), 4e-3)])
def test_a_pyramid_that_slides_down_a_slope_keeps_its_shape(stack, dt):
    sim = ts.Simulation(stack.in_torsor(friction=0.9), dt=dt)
    sim.set("gravity", (3.0, 0, -G))
    sim.set("ground.friction", 0.25**2 / 0.9)
    sim.step(round(1.5 / dt))
    moves = [body.q[:3] for body in bodies(sim, len(stack.masses))] - stack.positions
    close(moves, np.tile([(3 - 0.25 * G) * sim.time**2 / 2, 0, 0], (len(moves), 1)), 1e-4)
    sim.step()
    assert sim.residual < 1e-5


def test_parts_of_unlike_densities_tumble_into_a_bin_with_no_step_left_far_off():
    sim = ts.Simulation(piles.bin_of_parts(200), dt=5e-3)
    for _ in range(110):
        sim.step()
        assert sim.residual <= 0.01
        assert sim.contacts().depth.max(initial=0) < 2.5e-3


@pytest.mark.parametrize("sleep", [False, True])
def test_a_resting_heap_goes_with_its_table(sleep):
    world = piles.Stack(SMALL.size, np.add(SMALL.positions, (0, 0, 1)), SMALL.masses).in_torsor()
    world.add_body("table", ts.Box((3, 1, 0.2)), scripted=True, position=(0, 0, 0.9))
    sim = ts.Simulation(world, dt=DT, sleep=sleep)
    sim.step(30)
    sim["table"].v = (0, 0, 0, 0, 0, 0.01)
    sim.step(30)
    close(sim["body44"].v[3:], [0, 0, 0.01], 1e-5)


def test_a_resting_heap_reports_the_same_points_whatever_lands_beside_it():
    world = SMALL.in_torsor()
    tilt = ts.spatial.rotation.to_quaternion(ts.spatial.rotation.exp([0.1, 0.05, 0]))
    world.add_body("slab", ts.Box((0.6, 0.4, 0.05)), mass=1.0, position=(0, 5, 0.3), quaternion=tilt)
    sim = ts.Simulation(world, dt=DT)
    sim.step(5)
    for _ in range(30):
        sim.step()
        found = sim.contacts()
        heights = found.point[(found.point[:, 1] < 4), 2] / SMALL.size
        close(heights, np.round(heights), 1e-7)


def test_a_heap_whose_faces_are_not_quite_flat_on_each_other_needs_no_solve_at_rest():
    world, rng = ts.World(gravity=(1.0, 0.5, -G)), np.random.default_rng(0)
    world.add_ground()
    for k, position in enumerate(SMALL.positions):
        tilt = ts.spatial.rotation.to_quaternion(ts.spatial.rotation.exp(rng.normal(size=3) * 1e-5 / SMALL.size))
        world.add_body(f"body{k}", ts.Box([SMALL.size] * 3), mass=1.0, position=position, quaternion=tilt)
    sim = ts.Simulation(world, dt=DT)
    sim.step(60)
    assert sim.kinetic_energy() == 0


def test_cubes_that_fall_into_a_bin_come_to_rest():
    sim = ts.Simulation(piles.falling((piles.CUBE,), 54).in_torsor(), dt=5e-3)
    sim.step(600)
    sim.step()
    assert sim.residual < 1e-6
    assert sim.kinetic_energy() < 1e-10
    assert sim.contacts().depth.max() <= 1e-4


def test_a_gap_in_a_heap_that_creeps_open_never_jolts_it():
    """Under half the resolution it counts as closed. The speed at which it may close must not jump from there."""
    gaps = np.linspace(2e-5, 1.2e-4, 101)
    sim = ts.Simulation(SMALL.in_torsor(), dt=DT, worlds=len(gaps))
    top = sim[f"body{len(SMALL.masses) - 1}"]
    top.q = top.q + np.outer(gaps, np.eye(7)[2])
    sim.step()
    assert np.abs(np.diff(top.v[:, 5])).max() < 5e-4
    close(top.v[[0, -1], 5], [0, -gaps[-1] / DT], 2e-4)


def spinning_on_top(stack, velocity, spin):
    world = stack.in_torsor()
    top = stack.positions[-1] + (0, 0, stack.size / 2 + 0.03)
    world.add_body("ball", ts.Sphere(0.03), mass=0.1, position=top, velocity=velocity, angular_velocity=spin)
    return ts.Simulation(world, dt=DT, sleep=True)


def test_a_ball_that_spins_on_its_spot_keeps_a_stack_awake_but_a_heap_only_for_a_while():
    heap, stack = (spinning_on_top(each, (0, 0, 0), (0, 0, 20)) for each in (SMALL, piles.pyramid(4)))
    for seconds, is_asleep in ((1.0, False), (0.7, True)):
        for sim in (heap, stack):
            sim.step(round(seconds / DT))
        assert heap["ball"].asleep == heap["body0"].asleep == is_asleep
        assert not stack["ball"].asleep


def test_a_ball_that_rolls_along_a_heap_keeps_it_awake():
    row = piles.Stack(0.2, np.linspace((8.8, 0, 0.1), (0, 0, 0.1), 45), np.ones(45))
    sim = spinning_on_top(row, (0.09, 0, 0), (0, 3, 0))
    sim.step(180)
    close(sim["ball"].q[:3], [0.27, 0, 0.23], 1e-3)


def test_a_world_that_is_all_asleep_keeps_its_forces_and_wakes_when_pushed():
    sim = ts.Simulation(SMALL.in_torsor(), dt=DT, sleep=True)
    sim.step(40)
    assert sim["body0"].asleep
    close(ground_force(sim), [0, 0, 45 * G], 1e-4)
    sim["body44"].push((0, 0, 0, 0.75 * G, 0, 0), 1.0)
    sim.step(6)
    close(sim["body44"].v[3:], [0.25 * G * 6 * DT, 0, 0], 5e-3)


@pytest.mark.filterwarnings("ignore::torsor.TorsorWarning")
def test_a_heap_has_the_same_bits_in_a_batch_and_after_a_restore():
    def states(sim):
        return np.array([np.concatenate([body.q, body.v], axis=-1) for body in bodies(sim, 45)])

    def run(sim):
        """It is struck when it is at rest, so it goes through equilibrium, sticking, sliding and impacts."""
        sim.step(3)
        sim["body20"].v = (0, 0, 20, 1, 8, 0)
        sim.step(8)
        middle = sim.snapshot()
        sim.step(12)
        return middle

    alone, batch, restored = (ts.Simulation(SMALL.in_torsor(), dt=DT, worlds=worlds) for worlds in (None, 3, None))
    restored.restore(run(alone))
    restored.step(12)
    run(batch)
    assert alone.kinetic_energy() > 0.1
    assert np.array_equal(states(restored), states(alone))
    assert np.array_equal(states(batch), np.stack(3 * [states(alone)], axis=1))


def test_a_scene_that_cannot_have_a_heap_compiles_nothing_for_one():
    assert not stages_for(piles.pyramid(6).in_torsor().scene)
    assert stages_for(piles.pyramid(7).in_torsor().scene)
