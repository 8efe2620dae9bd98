"""Convex shapes, their poses, and their support functions written out apart from the package's own."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import torsor as ts


def hull(points):
    """Wound outward."""
    found = ConvexHull(points)
    a, b, c = points[found.simplices].swapaxes(0, 1)
    inward = np.sum(np.cross(b - a, c - a) * found.equations[:, :3], axis=1) < 0
    used, triangles = np.unique(
        np.where(inward[:, None], found.simplices[:, ::-1], found.simplices), return_inverse=True
    )
    return ts.TriangleMesh(points[used], triangles.reshape(-1, 3))


def box_mesh(size):
    return hull(np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * size)


def grid(cells, side, height=lambda x, y: 0 * x):
    """An open sheet of triangles about the origin."""
    x, y = np.meshgrid(*[np.linspace(-side / 2, side / 2, cells + 1)] * 2, indexing="ij")
    field = ts.HeightField(height(x, y), spacing=side / cells).triangulated()
    return ts.TriangleMesh(field.vertices - (side / 2, side / 2, 0), field.triangles)


def convex_shapes(scale=1.0):
    """Each about `scale` across."""
    points = np.random.default_rng(3).normal(size=(40, 3))
    return {
        "sphere": ts.Sphere(0.4 * scale),
        "capsule": ts.Capsule(0.2 * scale, 0.7 * scale),
        "box": ts.Box(np.array([0.9, 0.6, 0.4]) * scale),
        "cylinder": ts.Cylinder(0.3 * scale, 0.8 * scale),
        "cone": ts.Cone(0.4 * scale, 0.9 * scale),
        "ellipsoid": ts.Ellipsoid(np.array([0.5, 0.3, 0.2]) * scale),
        "hull": hull(points / np.linalg.norm(points, axis=1, keepdims=True) * (0.5, 0.4, 0.3) * scale),
    }


def random_poses(rng, count, spread):
    return ts.pose(rng.uniform(-spread, spread, (count, 3)), Rotation.random(count, rng).as_matrix())


def height(shape, X, n):
    """The most that n·p is over the placed shape."""
    d = np.einsum("...ij,...i->...j", X[..., :3, :3], n)
    across, along = np.hypot(d[..., 0], d[..., 1]), d[..., 2]
    match shape:
        case ts.Sphere():
            own = shape.radius
        case ts.Capsule():
            own = shape.radius + shape.length / 2 * abs(along)
        case ts.Box():
            own = abs(d) @ shape.size / 2
        case ts.Cylinder():
            own = shape.radius * across + shape.length / 2 * abs(along)
        case ts.Cone():
            own = np.maximum(shape.length / 2 * along, shape.radius * across - shape.length / 2 * along)
        case ts.Ellipsoid():
            own = np.linalg.norm(d * shape.radii, axis=-1)
        case ts.TriangleMesh():
            own = (d @ shape.vertices.T).max(axis=-1)
        case ts.Plane():
            own = np.where((across < 1e-12) & (along > 0), 0.0, np.inf)
    return own + np.sum(n * X[..., :3, 3], axis=-1)


def gap_along(a, X_WA, b, X_WB, n):
    """The signed distance is the most that this is over all unit vectors."""
    return -height(b, X_WB, -n) - height(a, X_WA, n)
