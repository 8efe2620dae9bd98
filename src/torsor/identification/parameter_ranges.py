"""The parameters that a calibration fits, and the unit cube in which it searches for them."""

from collections.abc import Mapping

import numpy as np

from torsor.arguments import Array, real
from torsor.errors import ArgumentError
from torsor.identification.contact_materials import require_effects
from torsor.model.surfaces import VECTORS
from torsor.simulation.parameters import DELAYS
from torsor.simulation.simulation import Simulation

_SEVERAL = ("gravity", "wind", "center_of_mass", "inertia", *VECTORS)


class Ranges:
    """A range that is above zero is searched by ratios, and any other by differences. A delay is in whole steps.

    It leaves the simulation with other values.
    """

    def __init__(self, sim: Simulation, parameters: Mapping[str, tuple[float, float]]) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise ArgumentError('Give the range of each parameter to fit, as {"ground.friction": (0.1, 1.5)}.')
        present = [sim.get(name) for name in parameters]
        self.names = list(parameters)
        self.old = np.array([np.mean(value) for value in present])
        self.low, self.high = np.array([_ends(sim, name, given) for name, given in parameters.items()]).T
        require_effects(sim, self.names)
        self._shapes = [np.shape(value) for value in present]
        self._dt = sim.dt
        self._is_delay = np.array([name.rpartition(".")[2] in DELAYS for name in self.names])
        self._by_ratio = (self.low > 0) & ~self._is_delay
        self._origin = self._warped(self.low)
        self._span = self._warped(self.high) - self._origin
        self.step = np.where(self._is_delay, sim.dt, 0.0)  # The least change that counts.
        self.quantum = self.step / self._span  # The same, in the cube.

    def values(self, units: Array) -> Array:
        """The values at points of the cube."""
        warped = self._origin + self._span * units
        values = np.where(self._by_ratio, np.exp(np.where(self._by_ratio, warped, 0)), warped)
        return np.clip(np.where(self._is_delay, np.round(values / self._dt) * self._dt, values), self.low, self.high)

    def snapped(self, units: Array) -> Array:
        """The nearest points of the cube that a simulation can have."""
        return np.asarray((self._warped(self.values(np.clip(units, 0, 1))) - self._origin) / self._span)

    def named(self, values: Array) -> dict[str, Array]:
        """One row of values, or one for each world, as a simulation takes them."""
        columns = zip(self.names, values.T, self._shapes, strict=True)
        return {name: np.multiply.outer(column, np.ones(shape)) for name, column, shape in columns}

    def _warped(self, values: Array) -> Array:
        return np.where(self._by_ratio, np.log(np.where(self._by_ratio, values, 1)), values)


def _ends(sim: Simulation, name: str, given: tuple[float, float]) -> Array:
    ends = real(given, name)
    if name.rpartition(".")[2] in _SEVERAL:
        raise ArgumentError(f'"{name}" is several numbers, and a range is for one.')
    if ends.shape != (2,) or not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise ArgumentError(f'The range of "{name}" must be its least and its greatest value, not {given!r}.')
    for value in ends:
        sim.set(name, value)  # It refuses what is impossible.
    return np.asarray(ends, float)
