"""A height field has closed forms. The same surface as a mesh has none of them."""

import numpy as np
import pytest

import torsor as ts
from tests.shapes import convex_shapes, random_poses
from torsor.collision import contacts, distance
from torsor.collision.geoms.from_shapes import prepare
from torsor.collision.geoms.height_grid import depth_under

FIELD = ts.HeightField(np.random.default_rng(0).uniform(0, 0.04, (9, 12)), spacing=(0.08, 0.05))


def test_the_depth_of_a_point_is_the_length_of_a_ray_to_the_surface():
    world, geom = ts.World(), prepare(FIELD).geoms[0]
    world.add_body("ground", FIELD, static=True)
    points = np.random.default_rng(1).uniform((-0.1, -0.1, -0.05), (0.75, 0.65, 0.1), (500, 3))
    expected = 1 - world.raycast(points * (1, 1, 0) + (0, 0, 1), (0, 0, -1)) - points[:, 2]
    assert np.allclose([depth_under(geom, point) for point in points], expected, atol=1e-12)


@pytest.mark.parametrize("name", ["sphere", "capsule", "box"])
def test_the_nearest_point_is_that_of_the_same_triangles_as_a_mesh(name):
    shape, mesh, rng = convex_shapes(0.07)[name], FIELD.triangulated(), np.random.default_rng(2)
    poses = ts.pose((0.32, 0.27, 0.3)) @ random_poses(rng, 300, 0.17)
    for _ in range(40):
        poses[:, 2, 3] -= distance(mesh, None, shape, poses).distance - 1e-3
    hits = distance(mesh, None, shape, poses)
    for X, exact, normal in zip(poses, hits.distance, hits.normal, strict=True):
        patch = contacts(FIELD, None, shape, X, margin=0.01)
        nearest = np.argmin(patch.distance)
        assert patch.distance[nearest] == pytest.approx(exact, abs=1e-8)
        assert np.allclose(patch.normal[nearest], normal, atol=2e-4)


def test_a_balls_distance_from_a_triangle_is_that_of_the_nearest_of_many_samples():
    rng, ball = np.random.default_rng(3), ts.Sphere(0.01)
    u, v = np.indices((201, 201)).reshape(2, -1) / 200
    weights = np.column_stack([1 - u - v, u, v])[u + v <= 1 + 1e-12]
    for corners in rng.normal(size=(10, 3, 3)):
        centers = 2 * rng.normal(size=(50, 3))
        found = distance(ts.TriangleMesh(corners, [(0, 1, 2)]), None, ball, ts.pose(centers)).distance + ball.radius
        sampled = np.linalg.norm((weights @ corners)[:, None] - centers, axis=2).min(axis=0)
        assert np.all((found <= sampled + 1e-12) & (found**2 > sampled**2 - 0.02**2))
