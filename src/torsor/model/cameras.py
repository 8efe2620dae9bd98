"""A pinhole or an orthographic camera. It looks along its z axis, with x to the right and y down."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from torsor.arguments import Array, fixed, positive
from torsor.errors import ArgumentError, suggestion
from torsor.limits import MAX_CAMERA_SIDE
from torsor.model.parts import Part
from torsor.spatial.transforms import checked_pose

NEAR = 0.01  # In metres.
# How a camera moves. One that tracks keeps its axes and its offset in the world, and one with a target turns to that.
# Each goes by a frame's origin, or by the centre of mass of a link and all that it carries.
MODES = ("fixed", "track", "track_center", "target", "target_center")


@dataclass(frozen=True, eq=False)
class Camera(Part):
    """A camera's description. `pose` is in the frame `on`, or with `None` for that, in the world.

    `size` is a width and a height. `intrinsics` is OpenCV's matrix, in which the first pixel's middle is at (0, 0).
    That of one that `is_orthographic` takes (x, y, 1) to a pixel, so its fx and fy are pixels a metre.
    """

    on: str | None
    _: KW_ONLY
    size: tuple[int, int]
    intrinsics: Any
    pose: Any = None
    near: float = NEAR  # It sees the depths between this and the next.
    far: float = math.inf
    depth_range: tuple[float, float] = (0.0, math.inf)  # A depth outside it is not measured, though it has a colour.
    is_orthographic: bool = False
    mode: str = "fixed"
    target: str | None = None
    exclude: tuple[str, ...] = ()  # The things and links that it does not see.
    is_extension: bool = False  # Whether it comes from a URDF's <gazebo>.
    _MAGNITUDES = ("pose", "intrinsics")

    @property
    def fov(self) -> float:
        """The vertical field of view, if the axis is in the middle."""
        return 2 * math.atan(self.size[1] / 2 / self.intrinsics[1, 1])

    @property
    def extent(self) -> float:
        """The height of what it sees, in metres: anywhere if it is orthographic, and otherwise at a depth of 1 m."""
        return float(self.size[1] / self.intrinsics[1, 1])

    @property
    def is_centered(self) -> bool:
        """Whether its size and its field of view say all of its intrinsics."""
        return np.array_equal(self.intrinsics, centered_intrinsics(self.size, self.intrinsics[1, 1]))

    @property
    def frames(self) -> Iterator[str]:
        """The frames, links and things that it names."""
        return filter(None, (self.on, self.target, *self.exclude))

    def resized(self, size: Any) -> "Camera":
        """The camera with the same vertical field of view and the same shape of pixel, at another size."""
        size = checked_size(size)
        middle = centered_intrinsics(self.size, 0.0)
        intrinsics = centered_intrinsics(size, 0.0) + (self.intrinsics - middle) * (size[1] / self.size[1])
        return dataclasses.replace(self, size=size, intrinsics=intrinsics)

    def renamed(self, prefix: str, frame: Callable[[str], str] | None = None) -> "Camera":
        """The camera with a prefix on its names. `frame` gives a frame's new name, where that is more."""
        frame = frame or prefix.__add__
        on, target = (name and frame(name) for name in (self.on, self.target))
        exclude = tuple(map(frame, self.exclude))
        return dataclasses.replace(self, name=prefix + self.name, on=on, target=target, exclude=exclude)

    def _check(self) -> None:
        if not all(isinstance(name, str | None) and name != "" for name in (self.on, self.target)):
            raise ArgumentError("what it is on, and any target, must be given by name.")
        K = fixed(self.intrinsics, "intrinsics", (3, 3))
        if K[[0, 1, 2, 2, 2], [1, 0, 0, 1, 2]].tolist() != [0, 0, 0, 0, 1] or not min(K[0, 0], K[1, 1]) > 1e-9:
            raise ArgumentError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy positive.")
        near = positive(self.near, "near")
        far = self.far if isinstance(self.far, float) and self.far == math.inf else positive(self.far, "far")
        if far <= near:
            raise ArgumentError(f"far must be beyond near, which is {near:g} m, but is {far:g}.")
        if not 0 <= self.depth_range[0] < self.depth_range[1]:
            raise ArgumentError(f"its depths must be from 0 or more to further, not {self.depth_range}.")
        if not isinstance(self.mode, str) or self.mode not in MODES:
            raise ArgumentError(f'it has no mode "{self.mode}". {suggestion(self.mode, MODES)}')
        if self.mode.startswith("target") != (self.target is not None):
            raise ArgumentError('it needs a target in the modes "target" and "target_center", and in no other.')
        if self.on is None and self.mode.startswith("track"):
            raise ArgumentError("it can only track what it is on.")
        self._store(
            size=checked_size(self.size), intrinsics=K, pose=checked_pose(self.pose, "pose"), near=near, far=far
        )


def checked_size(size: Any, most: int = MAX_CAMERA_SIDE) -> tuple[int, int]:
    try:
        width, height = map(operator.index, size)
    except (TypeError, ValueError):
        width = height = 0
    if not (0 < width <= most and 0 < height <= most):
        raise ArgumentError(f"size is a width and a height in pixels, from 1 to {most:,}, not {size!r}.")
    return width, height


def focal_length(pixels: int, fov: float) -> float:
    """In pixels, for so many of them across a field of view."""
    angle = float(fixed(fov, "fov", ()))
    if not 1e-9 < angle < math.pi:
        raise ArgumentError(f"fov is in radians, between 0 and π, not {angle:g}.")
    return pixels / 2 / math.tan(angle / 2)


def centered_intrinsics(size: tuple[int, int], focal: float) -> Array:
    """Those of square pixels, with the axis through the middle of the image."""
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
