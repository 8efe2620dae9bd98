"""The ground of the velocity task: flat, or tiles of terrain through which each world works its way up."""

from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.geometry import HeightField
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.terrain import Grid

_DOWN = np.array([0.0, 0.0, -1.0])
_SKY = 1000.0  # In metres. Rays to the ground start here.
_SCATTER = 0.5  # In metres: how far from a tile's origin an episode starts, along x and y.


class Flat:
    """A plane. Every episode starts above the origin, facing along x."""

    def add_to(self, world: World, friction: float) -> None:
        world.add_ground(friction=friction)

    def places(self, levels: Array, rng: np.random.Generator) -> Array:
        """(worlds, 3): the x, y and heading at which to start on these levels."""
        return np.zeros((len(levels), 3))

    def under(self, sim: Simulation, points: Array) -> Array:
        """The ground's z under (worlds, n, 3) points."""
        return np.zeros(points.shape[:2])

    def is_left(self, positions: Array) -> Array:
        """Whether each of (worlds, 2) positions is too near the edge to go on."""
        return np.zeros(len(positions), bool)

    def next_levels(self, levels: Array, distances: Array, has_failed: Array) -> Array:
        """The levels after episodes that got so far from their starts."""
        return levels


class Tiles(Flat):
    """A height field. Each episode starts near the middle of a tile of any kind, on its world's level."""

    def __init__(self, terrain: Any, robot: str, reach: float) -> None:
        if not isinstance(terrain, Grid | HeightField):
            raise ArgumentError(f"terrain must be a HeightField or what terrain.grid gives, not {terrain!r}.")
        self._field = field = terrain.field if isinstance(terrain, Grid) else terrain
        self._robot = robot
        size = (np.array(field.heights.shape) - 1) * field.spacing
        self._origins = terrain.origins[..., :2] if isinstance(terrain, Grid) else size[None, None] / 2
        self._corners = np.full(2, reach), size - reach
        middles = self._origins.reshape(-1, 2)
        if self.is_left(np.vstack([middles - _SCATTER, middles + _SCATTER])).any():
            raise ArgumentError(
                f"The terrain must reach over {reach + _SCATTER:.2g} m beyond the middle of each tile, for this robot."
            )

    def add_to(self, world: World, friction: float) -> None:
        world.add_body("ground", self._field, static=True, friction=friction)

    def places(self, levels: Array, rng: np.random.Generator) -> Array:
        kinds = rng.integers(self._origins.shape[1], size=len(levels))
        places = rng.uniform(-1, 1, (len(levels), 3)) * (_SCATTER, _SCATTER, np.pi)
        places[:, :2] += self._origins[np.clip(levels, 0, len(self._origins) - 1), kinds]
        return places

    def under(self, sim: Simulation, points: Array) -> Array:
        """It is measured by rays, since the heights may be changed. Beyond the edge it is zero."""
        origins = points * (1, 1, 0) - _SKY * _DOWN
        distances = sim.raycast(origins, _DOWN, exclude=[self._robot])
        return np.where(np.isfinite(distances), _SKY - distances, 0.0)

    def is_left(self, positions: Array) -> Array:
        is_out: Array = np.any((positions < self._corners[0]) | (positions > self._corners[1]), axis=1)
        return is_out

    def next_levels(self, levels: Array, distances: Array, has_failed: Array) -> Array:
        """One up for walking off the tile, and one down for failing. After the top, a world starts over."""
        if (count := len(self._origins)) == 1:
            return levels
        has_crossed = distances > (self._origins[1, 0, 0] - self._origins[0, 0, 0]) / 2
        following: Array = np.where(has_failed, np.maximum(levels - 1, 0), (levels + has_crossed) % count)
        return following
