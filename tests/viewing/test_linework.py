"""The lines of tendons, cameras and planned paths, against what the simulation and the robot say."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.viewing.models import sled_world
from tests.worlds import CUBE
from torsor.model.cameras import MODES
from torsor.simulation.recording.recording import recorded_scene
from torsor.viewing.frustums import Frustums
from torsor.viewing.paths import curves_of
from torsor.viewing.scenery import Scenery
from torsor.viewing.tendons import Tendons


def test_a_saved_recording_has_its_tendons_and_its_cameras_where_the_simulation_has_them(tmp_path):
    world = sled_world()
    world.add_body("cube", CUBE, mass=1, position=(0, 1, 1), angular_velocity=(1, 2, 3))
    for mode in MODES:
        target = "sled" if mode.startswith("target") else None
        world.add_camera(mode, "cube", pose=ts.pose((0.3, 0, 0.1)), size=(8, 4), fov=0.5, mode=mode, target=target)
    sim = ts.Simulation(world)
    sim.rollout(steps=200).save(tmp_path / "run.npz")
    run = ts.Recording.load(tmp_path / "run.npz")
    scenery = Scenery(run)
    (X_WL,) = scenery.recorded_poses(run, np.array([200]))

    route = sim["sled"].pose(["nose", "mast", "tail"])[:, :3, 3]
    close(Tendons(scenery).segments(X_WL), route[[[0, 1], [1, 2]]], 1e-9)
    for name, edges in zip(
        world.camera_names, Frustums(scenery, 1.0).segments(X_WL).reshape(-1, 10, 2, 3), strict=True
    ):
        image = sim.render(name)
        height, width = image.depth.shape
        close(edges[0, 0], image.pose[:3, 3], 1e-9)
        pixels = (edges[:4, 1] - edges[0, 0]) @ image.pose[:3, :3] @ image.intrinsics.T
        close(pixels[:, :2] / pixels[:, 2:] + 0.5, [(0, 0), (width, 0), (width, height), (0, height)], 1e-6)


@pytest.mark.parametrize("is_timed", [False, True])
def test_a_frame_draws_the_arc_between_two_waypoints(is_timed):
    builder = (
        ts.RobotBuilder()
        .link("arm", shapes=CUBE, mass=1, inertia=(0.002,) * 3)
        .joint("j", "continuous", "world", "arm", axis=(0, 0, 1))
    )
    robot = builder.frame("tip", "arm", pose=ts.pose((2, 0, 0))).build()
    rows = np.array([[0.0], [1.0], [1.0], [4.0]])
    path = ts.planning.quintic(rows, 3.0) if is_timed else ts.planning.Path(rows, success=False)
    (curve,) = curves_of(Scenery(robot), {"tip": [path]})
    close(np.linalg.norm(curve.points, axis=1), 2 * np.ones(len(curve.points)))
    assert np.linalg.norm(np.diff(curve.points, axis=0), axis=1).sum() == pytest.approx(8, rel=1e-3)
    close(curve.waypoints, robot.pose(rows, "tip")[:, :3, 3], 1e-9)
    assert curve.has_failed is not is_timed


def test_an_orthographic_cameras_outline_has_the_size_of_its_image_also_in_a_recording(tmp_path):
    world = ts.World()
    world.add_body("ball", ts.Sphere(0.1), mass=1.0)
    world.add_camera("plan", size=(8, 4), extent=3.0)
    ts.Simulation(world).rollout(steps=1).save(tmp_path / "run.npz")
    scenery = Scenery(recorded_scene(ts.Recording.load(tmp_path / "run.npz")))
    close(Frustums(scenery, 0.2).segments(scenery.poses())[2, 1], (3, 1.5, 0.2), 1e-12)
