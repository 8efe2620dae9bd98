"""The builtins through which a simulation reads its time, its energies and its sensors."""

from collections.abc import Callable

from torsor.arguments import Array, Shape
from torsor.compiler import loop_entry
from torsor.model.scene import full_name
from torsor.simulation.access.loops import read_channels, read_time
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.energies import energy_reader


class WorldReaders(dict[str, Callable[[], Array]]):
    """The builtins for the "time", and the "kinetic" and "potential" energy. Each is made when first asked for."""

    def __init__(self, states: WorldArrays, batch: Shape) -> None:
        self._states = states
        self._batch = batch

    def __missing__(self, name: str) -> Callable[[], Array]:
        states = self._states
        if name == "time":
            reader = loop_entry(read_time, states.layout.sim_model, states.rows, result=self._batch)
        else:
            reader = energy_reader(states, self._batch, is_kinetic=name == "kinetic")
        return self.setdefault(name, reader)


def sensor_reader(states: WorldArrays, sensor: str, batch: Shape) -> Callable[[], Array]:
    """A builtin that gives a sensor's latest reading in each world."""
    channels = states.layout.channels
    own = channels[full_name("sensor", sensor, channels, states.layout.entities)]
    return loop_entry(read_channels, states.rows, own.start, result=(*batch, own.stop - own.start))
