"""What the numbers in a plant's packets are."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.limits import MAX_DATAGRAM_BYTES
from torsor.model.configurations import fitted
from torsor.model.scene import PlacedRobot, Scene
from torsor.realtime.protocol import COMMAND_BYTES, FIELDS, STATE_BYTES
from torsor.robot import Robot
from torsor.simulation.sensors.mounting import mounted


@dataclass(frozen=True)
class Interface:
    """What the numbers in a plant's states and commands are."""

    robot: str
    """The name of the robot that is served."""
    positions: tuple[str, ...]
    """The label of each number of `q` and of `target`."""
    velocities: tuple[str, ...]
    """The label of each number of `v`, of the torques, of `target_velocity` and of the gains."""
    actuators: tuple[str, ...]
    """The names of the model's own actuators, in the order of `control`."""
    channels: tuple[tuple[str, str], ...]
    """The sensor and the label of each of the sensors' numbers."""
    effort: tuple[float, ...]
    """The limit for each velocity, in N·m or N: inf if there is none, and 0 if the joint is not actuated."""

    @property
    def _sizes(self) -> tuple[int, int, int, int]:
        return len(self.positions), len(self.velocities), len(self.actuators), len(self.channels)

    def _encoded(self) -> bytes:
        names = (self.robot, *self.positions, *self.velocities, *self.actuators, *(n for c in self.channels for n in c))
        text = "".join(name.replace("\0", "\ufffd") + "\0" for name in names)
        return np.array(self.effort, "<f8").tobytes() + text.encode(errors="replace")

    @classmethod
    def _decoded(cls, data: bytes, nq: int, nv: int, nu: int, ns: int) -> Self:
        """Raises ValueError if it is not a description of those sizes."""
        robot, *names, rest = data[8 * nv :].decode().split("\0")
        if rest or min(nq, nv, nu, ns) < 0 or len(names) != nq + nv + nu + 2 * ns:
            raise ValueError("The description does not have the names that its sizes call for.")
        a = nq
        b = nq + nv
        c = nq + nv + nu
        channels = zip(names[c::2], names[c + 1 :: 2], strict=True)
        effort = np.frombuffer(data, "<f8", nv).tolist()
        return cls(robot, tuple(names[:a]), tuple(names[a:b]), tuple(names[b:c]), tuple(channels), tuple(effort))


class Columns:
    """The place of each part among a state's numbers, and among those of a command that has every field."""

    def __init__(self, interface: Interface) -> None:
        q, v = interface.positions, interface.velocities
        self._labels = dict(zip(FIELDS, (v, q, v, v, v, interface.actuators), strict=True))
        self.commands = [f"{field}_{label}" for field, labels in self._labels.items() for label in labels]
        self.readings = [f"{kind}_{label}" for kind, labels in (("q", q), ("v", v), ("tau", v)) for label in labels]
        self.q, self.v, self.tau = _spans(len(q), len(v), len(v))
        self.fields = dict(zip(FIELDS, _spans(*map(len, self._labels.values())), strict=True))
        self.sensors: dict[str, slice] = {}
        for k, (sensor, label) in enumerate(interface.channels, len(self.readings)):
            self.sensors[sensor] = slice(self.sensors[sensor].start if sensor in self.sensors else k, k + 1)
            self.readings.append(f"{sensor}.{label}")
        self.present = functools.cache(self._present)

    def _present(self, fields: int) -> Array:
        """The places of the numbers that a command with these fields carries."""
        counts = list(map(len, self._labels.values()))
        return np.flatnonzero(np.repeat([fields >> bit & 1 for bit in range(len(FIELDS))], counts))

    def whole(self, fields: int, numbers: bytes) -> Array:
        """A command's numbers, with zeros for the fields that are left out."""
        command = np.zeros(len(self.commands))
        command[self.present(fields)] = np.frombuffer(numbers, "<f8")
        return command

    def field(self, name: str, value: Any) -> Array:
        """One field of a command, from a number, a whole array or `{label: value}`, in which the others are zero."""
        labels = self._labels[name]
        if type(value) is np.ndarray and value.shape == (len(labels),) and value.dtype == float:
            return value
        if not isinstance(value, dict):
            return fitted(value, name, (len(labels),))
        numbers = np.zeros(len(labels))
        for label, number in value.items():
            if label not in labels:
                raise unknown_name("actuator" if name == "control" else "joint", label, labels)
            numbers[labels.index(label)] = fitted(number, f'{name}["{label}"]', ())
        return numbers


def _spans(*lengths: int) -> list[slice]:
    stops = np.cumsum(lengths).tolist()
    return [slice(stop - length, stop) for stop, length in zip(stops, lengths, strict=True)]


def served_robot(scene: Scene, name: str | None) -> PlacedRobot:
    """The one of that name, or else the only one that can be driven."""
    robots = {t.name: t for t in scene.things if isinstance(t, PlacedRobot) and t.model.actuated_joints}
    if not robots:
        raise ArgumentError("There is no robot with an actuated joint to serve.")
    if name is None and len(robots) > 1:
        raise ArgumentError(f"A plant serves one robot. Say which of {quoted(robots)} is its robot.")
    if name is not None and (not isinstance(name, str) or name not in robots):
        raise unknown_name("robot with actuated joints", name, robots)
    return robots[next(iter(robots)) if name is None else name]


def interface_of(scene: Scene, thing: PlacedRobot) -> Interface:
    """The interface of a robot.

    It has all the scene's sensors. One whose packets would not fit a datagram is refused.
    """
    robot = Robot(thing.model)
    coordinates = thing.model.coordinates
    things = {t.name: t for t in scene.things}
    channels = tuple((sensor.name, label) for sensor in scene.sensors for label in mounted(sensor, things).labels)
    state = STATE_BYTES + 8 * (robot.nq + 2 * robot.nv + len(channels))
    command = COMMAND_BYTES + 8 * (robot.nq + 4 * robot.nv + len(robot.actuator_names))
    if max(state, command) > MAX_DATAGRAM_BYTES:
        raise ArgumentError(
            f'"{thing.name}" is too large to serve: with {robot.nv:,} velocities and {len(channels):,} sensor '
            f"channels, a state takes {state:,} bytes and a command up to {command:,}, and a UDP datagram holds "
            f"{MAX_DATAGRAM_BYTES:,}. Lock some joints, or leave out some sensors."
        )
    effort = np.where(np.isin(coordinates.owners(), robot.actuated), robot.limits.effort, 0.0)
    positions, velocities = (tuple(coordinates.labels(velocities=rates)) for rates in (False, True))
    return Interface(thing.name, positions, velocities, tuple(robot.actuator_names), channels, tuple(effort.tolist()))
