"""Where a camera is in each world."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from torsor.arguments import Array
from torsor.collision.initial_poses import link_poses
from torsor.model import Camera
from torsor.model.scene import Body, frame_of
from torsor.simulation import state_queries
from torsor.simulation.access.entity_calls import Readers
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.spatial import pose, transform_point


class Mount(Protocol):
    """A frame that a camera is on, or looks at. `worlds` has an entry for each world, of the mount's own kind."""

    def poses(self, worlds: Array) -> Array: ...

    def points(self, worlds: Array, *, is_center: bool) -> Array:
        """Its origin, or the centre of mass of its link and all that that carries."""

    def as_built(self, *, is_center: bool) -> tuple[Array, Array]:
        """Its pose, and that point, as the world was built."""


class SimulatedMount:
    """A `Mount` in a simulation, whose worlds are given by number."""

    def __init__(self, states: WorldArrays, name: str) -> None:
        self._states = states
        thing, self._frame = frame_of(states.layout.things, name)
        self._entity: EntityLayout = states.layout.entities[thing.name]
        self._readers = Readers(states, self._entity, (states.count,))
        self._X_LF: Array
        link, self._X_LF = (
            (thing.name, np.eye(4)) if isinstance(thing, Body) else thing.model.link_and_pose(self._frame)
        )
        self._carried = self._entity.subtree(link)
        self._indices = list(map(self._entity.links.index, self._carried))

    def poses(self, worlds: Array) -> Array:
        return state_queries.poses(self._entity, self._q(worlds), self._frame)

    def points(self, worlds: Array, *, is_center: bool) -> Array:
        if not is_center:
            return self.poses(worlds)[:, :3, 3]
        X_WL = state_queries.poses(self._entity, self._q(worlds), self._carried)
        inertias = self._states["link_inertias"][worlds, self._entity.spans["links"]][:, self._indices]
        return common_center(X_WL, inertias["mass"], inertias["center_of_mass"])

    def as_built(self, *, is_center: bool) -> tuple[Array, Array]:
        X_WL = link_poses(self._entity.thing)[self._indices]
        X_WF = X_WL[0] @ self._X_LF
        inertias = self._entity.link_inertias()[self._indices]
        return X_WF, common_center(X_WL, inertias["mass"], inertias["center_of_mass"]) if is_center else X_WF[:3, 3]

    def _q(self, worlds: Array) -> Array:
        q: Array = self._readers["q"]()[worlds]
        return q


def common_center(X_WL: Array, masses: Array, centers: Array) -> Array:
    """The centre of mass of some links. With no mass, it is the first link's origin."""
    masses = masses[..., None]
    total = masses.sum(axis=-2)
    moment = np.sum(masses * transform_point(X_WL, centers), axis=-2)
    return np.where(total > 0, moment / np.where(total > 0, total, 1.0), X_WL[..., 0, :3, 3])


class Aim:
    """Where a camera is, in any of its modes. `mount` finds a frame by its name."""

    def __init__(self, camera: Camera, mount: Callable[[str], Mount]) -> None:
        self._pose: Array = camera.pose
        self._is_center = camera.mode.endswith("center")
        self._mount = None if camera.on is None else mount(camera.on)
        self._target = None if camera.target is None else mount(camera.target)
        self._is_tracking = camera.mode.startswith("track")
        if self._is_tracking and self._mount is not None:
            X_WF, point = self._mount.as_built(is_center=self._is_center)
            self._pose = pose(-point) @ X_WF @ camera.pose

    def poses(self, worlds: Array) -> Array:
        """(worlds, 4, 4)."""
        X_WC = self._pose[None].repeat(len(worlds), axis=0)
        if self._mount is not None and self._is_tracking:
            X_WC[:, :3, 3] += self._mount.points(worlds, is_center=self._is_center)
        elif self._mount is not None:
            X_WC = self._mount.poses(worlds) @ X_WC
        if self._target is not None:  # Its x axis is level.
            ahead = _unit(self._target.points(worlds, is_center=self._is_center) - X_WC[:, :3, 3], (-1, 0, 0))
            right = _unit(np.cross(ahead, (0, 0, 1)), (1, 0, 0))
            X_WC[:, :3, :3] = np.stack([right, np.cross(ahead, right), ahead], axis=-1)
        return X_WC


def _unit(vectors: Array, otherwise: tuple[int, int, int]) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(lengths > 1e-15, vectors / np.maximum(lengths, 1e-15), otherwise)
