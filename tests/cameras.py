"""Poses and rays of cameras, worked out apart from the package."""

import numpy as np

import torsor as ts


def looking(eye, target, roll=0.0):
    ahead = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(ahead, (0, 0, 1)) if ahead[:2].any() else np.array([1.0, 0, 0])
    right /= np.linalg.norm(right)
    return ts.pose(eye, np.column_stack([right, np.cross(ahead, right), ahead]) @ ts.spatial.rotation.exp((0, 0, roll)))


def rays_of(image):
    """The eye, and each pixel's ray in the world, with z = 1 in the camera's frame."""
    rows, columns = np.indices(image.depth.shape[-2:])
    ways = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(image.intrinsics).T
    return image.pose[..., None, None, :3, 3], ways @ image.pose[..., None, :3, :3].mT


def by_rays(sim, image, near=0.01, **options):
    """The depth and the segmentation that `ray_hits` finds from the near plane on."""
    eye, ways = rays_of(image)
    hits = sim.ray_hits(eye + near * ways, ways, **options)
    return near + hits.distance / np.linalg.norm(ways, axis=-1), hits.id
