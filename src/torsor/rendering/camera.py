"""Aims the camera and the lights."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.model.cameras import centered_intrinsics
from torsor.rendering.screen import Screen, new_screen
from torsor.spatial import pose

_FILLED = 0.88  # Of the picture's width or height.
_REFINEMENTS = 8


def axes_from(azimuth: float, elevation: float) -> Array:
    """R_WE of an eye that stands in that direction from what it looks at. Its x is level."""
    right = np.array([-math.sin(azimuth), math.cos(azimuth), 0.0])
    ahead = -np.array([right[1] * math.cos(elevation), -right[0] * math.cos(elevation), math.sin(elevation)])
    return np.column_stack([right, np.cross(ahead, right), ahead])


def eye_for(points: Array, R_WE: Array, slopes: Array, least: float) -> Array:
    """The place to stand so that the points are centred, and nearly fill a view whose edges have these x/z and y/z."""
    p_E = points @ R_WE
    slopes = _FILLED * slopes
    middle = (p_E.min(axis=0) + p_E.max(axis=0))[:2] / 2
    for _ in range(_REFINEMENTS):
        z = np.min(p_E[:, 2] - np.maximum(np.max(np.abs(p_E[:, :2] - middle) / slopes, axis=1), least))
        depths = p_E[:, 2:] - z
        seen = (p_E[:, :2] - middle) / depths
        used = middle
        middle = middle + (seen.min(axis=0) + seen.max(axis=0)) / 2 * depths.min()
    eye: Array = R_WE @ np.array([*used, z])
    return eye


def screen_at(eye: Array, R_WE: Array, focal: float, size: tuple[int, int], near: float) -> Screen:
    return new_screen(pose(eye, R_WE), centered_intrinsics(size, focal), size, near)
