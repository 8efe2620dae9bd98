"""A scene's cameras, as the outlines of what they see."""

import functools

import numpy as np

from torsor.arguments import Array
from torsor.model import Camera
from torsor.model.scene import Body, cameras_in
from torsor.simulation.cameras.aiming import Aim, common_center
from torsor.spatial import transform_point
from torsor.viewing.scenery import Scenery

# Between the eye (0), the image's corners (1 to 4), and a roof over its top edge (5).
_EDGES = [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (2, 3), (3, 4), (4, 1), (1, 5), (5, 2)]


class Frustums:
    """The cameras' outlines. Each is a pyramid from the eye through the image's corners, of this `length`."""

    def __init__(self, scenery: Scenery, length: float) -> None:
        cameras = cameras_in(scenery.scene)
        self._aims = [Aim(camera, functools.partial(_DrawnMount, scenery)) for camera in cameras]
        self._p_CP = [_outline(camera, length) for camera in cameras]

    def __bool__(self) -> bool:
        return bool(self._aims)

    def segments(self, X_WL: Array) -> Array:
        """(n, 2, 3): the ends of each line, when the links are at these poses."""
        X_WC = np.array([aim.poses(X_WL[None]) for aim in self._aims])
        return transform_point(X_WC, np.array(self._p_CP))[:, _EDGES].reshape(-1, 2, 3)


class _DrawnMount:
    """A camera's `Mount`, for which a world is the poses of its links."""

    def __init__(self, scenery: Scenery, name: str) -> None:
        self._scenery = scenery
        self._link, self._X_LF = scenery.frame(name)
        thing = scenery.thing_of(self._link)
        self._carried = scenery.carried_by(self._link)
        if isinstance(thing, Body):
            self._masses = np.ones(1)
            self._centers = np.array([thing.mass_properties.center_of_mass if thing.mass_properties else np.zeros(3)])
        else:
            links = dict(zip(scenery.links_of(thing.name), thing.model.links, strict=True))
            self._masses = np.array([links[k].mass for k in self._carried])
            self._centers = np.array([links[k].center_of_mass for k in self._carried])

    def poses(self, worlds: Array) -> Array:
        X_WF: Array = worlds[:, self._link] @ self._X_LF
        return X_WF

    def points(self, worlds: Array, *, is_center: bool) -> Array:
        if is_center:
            return common_center(worlds[:, self._carried], self._masses, self._centers)
        return self.poses(worlds)[:, :3, 3]

    def as_built(self, *, is_center: bool) -> tuple[Array, Array]:
        start = self._scenery.poses()[None]
        return self.poses(start)[0], self.points(start, is_center=is_center)[0]


def _outline(camera: Camera, length: float) -> Array:
    """The points of `_EDGES`, in the camera's axes. An orthographic one's image has its true size."""
    width, height = camera.size
    pixels = np.array([(0, 0), (width, 0), (width, height), (0, height), (width / 2, -height / 4)]) - 0.5
    rays = np.column_stack([pixels, np.ones(5)]) @ np.linalg.inv(camera.intrinsics).T
    scale = np.array([1, 1, length]) if camera.is_orthographic else length / np.linalg.norm(rays[:4], axis=1).max()
    return np.vstack([np.zeros(3), scale * rays])
