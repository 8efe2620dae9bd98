import numpy as np
import pytest

import torsor as ts
from torsor.spatial import rotation

G = 9.81
SEAT = ts.pose((0.1, 0.05, 0.03))


def tray_with_box(X, **options):
    world = ts.World()
    world.add_body("tray", ts.Box((0.6, 0.6, 0.02)), scripted=True, position=X[:3, 3])
    world.add_body("box", ts.Box((0.06, 0.05, 0.04)), mass=0.3, position=(X @ SEAT)[:3, 3])
    return ts.Simulation(world, **options)


def swaying(t):
    wave = 1 - np.cos(np.multiply.outer(t, [3.1, 4.4, 3.8, 5.0, 3.1, 2.5]))
    return ts.pose(wave[..., :3] * (0.1, 0.05, 0.05), rotation.exp(wave[..., 3:] * (0.08, 0.05, 0.5)))


def slip(sim):
    return np.linalg.norm((np.linalg.inv(sim["tray"].pose()) @ sim["box"].pose() - SEAT)[:3, 3])


@pytest.mark.parametrize(("dt", "period"), [(0.001, 0.001), (0.005, 0.005), (0.001, 0.005)])
def test_a_box_does_not_creep_on_a_carousel(dt, period):
    def carousel(t):
        return ts.pose((0, 0, 0), rotation.exp((0, 0, 2 * (t + np.exp(-t) - 1)))) @ ts.pose((0.5, 0, 0))

    sim = tray_with_box(carousel(0.0), dt=dt)
    sim["tray"].follow(carousel, period=period)
    sim.step(round(6 / dt))
    assert slip(sim) < 5 * period**2  # A few periods of its first acceleration, which is 1 m/s².


def test_the_slip_on_a_tray_that_sways_is_of_second_order():
    worst = {}
    for dt in (0.001, 0.004):
        sim = tray_with_box(np.eye(4), dt=dt)
        sim["tray"].follow(swaying)
        worst[dt] = 0.0
        for _ in range(20):
            sim.step(round(0.1 / dt))
            worst[dt] = max(worst[dt], slip(sim))
    assert worst[0.001] < min(5e-6, worst[0.004] / 12)


@pytest.mark.parametrize("options", [{}, {"integrator": "rk4"}])
@pytest.mark.parametrize(("period", "error"), [(0.001, 1e-9), (0.01, 1e-8), (0.05, 1e-6)])
def test_it_passes_through_the_poses_with_the_velocity_of_the_path(period, error, options):
    world = ts.World()
    world.add_body("tray", ts.Sphere(0.1), scripted=True)
    sim = ts.Simulation(world, **options)
    sim["tray"].follow(swaying, period=period)
    sim.step(500)
    assert np.allclose(sim["tray"].pose(), swaying(0.5), rtol=0, atol=error)
    velocity = (swaying(0.5 + 1e-6) - swaying(0.5 - 1e-6))[:3, 3] / 2e-6
    assert np.allclose(sim["tray"].velocity()[3:], velocity, rtol=0, atol=4 * period**2)


@pytest.mark.parametrize("start", [0.0, 0.01, 0.0103, 0.0105, 0.0108])
def test_a_paddle_that_starts_and_stops_at_once_gives_its_own_speed(start):
    world = ts.World(gravity=(0, 0, 0))
    world.add_body("paddle", ts.Box((0.1, 0.3, 0.3)), scripted=True)
    world.add_body("ball", ts.Sphere(0.05), mass=0.2, position=(0.1, 0, 0))
    sim = ts.Simulation(world)
    sim["paddle"].follow(lambda t: ts.pose((1.5 * np.clip(t - start, 0, 0.05), 0, 0)))
    sim.step(100)
    assert sim["ball"].velocity()[3] == pytest.approx(1.5, rel=1e-5)


def test_it_never_goes_past_the_end_of_its_path():
    sim = tray_with_box(np.eye(4))
    sim["tray"].follow(lambda t: ts.pose((0.2 * np.sin(3 * min(t, np.pi / 6)), 0, 0)), period=0.05)
    assert sim.rollout(steps=1000)["tray"].q[:, 0].max() == pytest.approx(0.2, abs=1e-12)


def test_a_ball_bounces_in_a_lift_as_under_more_gravity():
    def height(lift):
        world = ts.World(gravity=(0, 0, lift - G - 4))
        world.add_body("floor", ts.Box((1, 1, 0.1)), scripted=True, restitution=0.8)
        world.add_body("ball", ts.Sphere(0.05), mass=1.0, position=(0, 0, 0.4), restitution=0.8)
        sim = ts.Simulation(world, dt=0.005)
        sim["floor"].follow(lambda t: ts.pose((0, 0, lift * t * t / 2)))
        sim.step(130)
        return sim["ball"].q[2] - sim["floor"].q[2]

    assert height(4.0) == pytest.approx(height(0.0), abs=1e-6)


def test_a_world_has_the_same_bits_in_a_batch_and_after_a_restore_within_a_period(tmp_path):
    alone, batch = tray_with_box(np.eye(4)), tray_with_box(np.eye(4), worlds=9)
    for sim in (alone, batch):
        sim["tray"].follow(swaying, period=0.004)
        sim.step(102)
    alone.snapshot().save(tmp_path / "middle.npz")
    for sim in (alone, batch):
        sim.step(100)
    assert (batch["box"].q == alone["box"].q).all()
    alone.restore(ts.Snapshot.load(tmp_path / "middle.npz"))
    alone.step(100)
    assert (batch["box"].q == alone["box"].q).all()


def test_with_no_path_it_keeps_its_velocity():
    sim, other = tray_with_box(np.eye(4)), tray_with_box(np.eye(4))
    sim["tray"].follow(swaying)
    sim.step(100)
    other.restore(sim.snapshot())
    other.step(100)
    assert np.allclose(other["tray"].velocity()[3:], sim["tray"].velocity()[3:], rtol=0, atol=1e-12)
    sim["tray"].follow(None)
    X = sim["tray"].pose()
    sim.step(100)
    assert np.allclose(sim["tray"].pose(), X, rtol=0, atol=1e-12)
