import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.worlds import CUBE, floor, quadruped, yard
from torsor.spatial import rotation

DOWN = (0, 0, -1)


def test_a_height_scan_turns_with_the_heading_alone_and_never_sees_its_robot():
    world = ts.World()
    i, j = np.indices((60, 60)) * 0.1 - 3
    world.add_body("ground", ts.HeightField(0.7 * i - 0.2 * j, 0.1), position=(-3, -3, 0), static=True)
    R = rotation.exp((0, 0, 0.8)) @ rotation.exp((0, 0.3, 0)) @ rotation.exp((0.5, 0, 0))
    world.add_robot("dog", quadruped(), pose=ts.pose((0.2, 0.1, 0.6), R))
    world.add_sensor("scan", "height_scan", "dog::base")
    points = (np.moveaxis(np.indices((17, 11)), 0, -1).reshape(-1, 2) - (8, 5)) * 0.1
    places = points @ rotation.exp((0, 0, 0.8))[:2, :2].T + (0.2, 0.1)
    expected = 0.6 - places @ (0.7, -0.2)
    assert expected.min() < 0  # Some of the ground is above the sensor.
    close(ts.Simulation(world).read("scan"), expected, 1e-12)


@pytest.mark.parametrize("crate", [{"mass": 1}, {"static": True}])
def test_a_scan_may_start_under_a_roof_and_has_a_reach(crate):
    world = floor()
    world.add_body("roof", ts.Box((4, 4, 0.2)), position=(0, 0, 3), static=True)
    world.add_body("crate", CUBE, position=(1, 0, 0.05), **crate)
    world.add_body("drone", CUBE, scripted=True, position=(0, 0, 1))
    points = np.array([(0, 0, 0.5), (1, 0, 0.5)])
    world.add_sensor("high", "height_scan", "drone", points=points[:, :2])
    world.add_sensor("through", "height_scan", "drone", points=points[:, :2], exclude=["roof", "crate"])
    world.add_sensor("low", "height_scan", "drone", points=points)
    world.add_sensor("short", "height_scan", "drone", points=points, max_distance=0.95)
    world.add_sensor("clipped", "height_scan", "drone", points=points, max_distance=0.95, cutoff=2.0)
    sim = ts.Simulation(world)
    readings = [sim.read(name) for name in ("high", "through", "low", "short", "clipped")]
    close(readings, [(-2.1, -2.1), (1, 1), (1, 0.9), (np.inf, 0.9), (2, 0.9)], 1e-12)


def test_a_lidar_in_a_round_room_reads_its_chords():
    world = ts.World()
    world.add_body("room", ts.Cylinder(3.0, 2.0), static=True, mask=0)
    world.add_body("cart", CUBE, scripted=True, position=(1, 0, 0), angular_velocity=(0, 0, 2))
    world.add_sensor("lidar", "lidar", "cart", period=0.05)
    sim = ts.Simulation(world)
    sim.step(170)
    angles = np.radians(np.arange(360)) + 2 * 0.15
    close(sim.read("lidar"), np.sqrt(9 - np.sin(angles) ** 2) - np.cos(angles), 1e-9)


def test_they_read_what_raycast_finds_in_each_world_after_a_step():
    world, rng = yard(), np.random.default_rng(0)
    directions, points = rng.normal(size=(4, 50, 3)), rng.uniform(-0.7, 0.7, (300, 2))
    X = ts.pose((0.1, 0, -0.1), rotation.exp((0.1, 0.2, 0.3)))
    world.add_sensor("scan", "height_scan", "dog::base", points=points)
    world.add_sensor("lidar", "lidar", "dog::base", pose=X, directions=directions, max_distance=3.0)
    world.add_sensor("gyro", "gyro", "dog::base")
    sim = ts.Simulation(world, worlds=3)
    sim["dog"].v = rng.normal(size=(3, 18))
    sim.step(60)
    X_WB = sim["dog"].pose()
    ways = directions.reshape(-1, 3) @ (X_WB @ X)[:, :3, :3].mT
    hits = sim.ray_hits((X_WB @ X)[:, None, :3, 3], ways, max_distance=3.0, exclude="dog::base")
    assert any(str(name).startswith("dog::") for name in hits.body.flat)
    close(sim.read("lidar"), hits.distance, 1e-9)
    turned = (points @ (1, 1j)) * np.exp(1j * np.arctan2(X_WB[:, 1:2, 0], X_WB[:, :1, 0]))
    origins = X_WB[:, None, :3, 3] + np.stack([turned.real, turned.imag, np.full(turned.shape, 5)], axis=-1)
    close(sim.read("scan"), sim.raycast(origins, DOWN, exclude="dog") - 5, 1e-9)
    close(sim.read("gyro"), sim["dog"].v[:, :3], 1e-12)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("lidar", {"points": [(0, 0)]}, 'for a "height_scan"'),
        ("imu", {"exclude": "ground"}, "casts rays"),
        ("lidar", {"directions": [(0, 0, 0)]}, "zero"),
        ("lidar", {"directions": np.ones((2**18 + 1, 3))}, "262,144"),
        ("lidar", {"noise": (1, 2)}, "its 360"),
        ("height_scan", {"points": np.zeros((0, 2))}, "shape"),
        ("height_scan", {"points": [(0, np.nan)]}, "finite"),
        ("height_scan", {"exclude": ["grund"]}, "ground"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(ts.TorsorError, match=message):
        floor().add_sensor("s", kind, "ground", **options)
