"""Rotations, poses, and spatial motions, forces and inertias: plain functions on arrays, batched and traceable."""

from torsor.spatial import rotation
from torsor.spatial.algebra import (
    cross_force,
    cross_motion,
    inverse_transform_force,
    inverse_transform_motion,
    transform_force,
    transform_motion,
)
from torsor.spatial.inertias import newton_euler, spatial_inertia, transform_articulated_inertia, transform_inertia
from torsor.spatial.transforms import inverse, pose, transform_point
from torsor.spatial.vectors import skew

__all__ = [
    "cross_force",
    "cross_motion",
    "inverse",
    "inverse_transform_force",
    "inverse_transform_motion",
    "newton_euler",
    "pose",
    "rotation",
    "skew",
    "spatial_inertia",
    "transform_articulated_inertia",
    "transform_force",
    "transform_inertia",
    "transform_motion",
    "transform_point",
]
