"""The controller's end of the protocol."""

import math
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, SimulationError
from torsor.model.configurations import PerJoint
from torsor.realtime import protocol, sockets
from torsor.realtime.interface import Columns, Interface
from torsor.realtime.protocol import END, HEADER, STATE, packet
from torsor.realtime.server import checked_wait
from torsor.simulation.controllers import torque_and_state

_RETRY = 0.05  # Seconds until a packet that got no answer is sent again.
_TRIES = 4  # Of starting with one token, and of stopping.


class Reading(NamedTuple):
    """One state of the plant. Its arrays are read-only."""

    sequence: int
    """The state's number, from 0. A gap means that states were lost or passed over."""
    t: float
    """The simulation's time, in seconds."""
    q: Array
    """(nq,): the positions, in the order of the interface's `positions`."""
    v: Array
    """(nv,): the velocities, in the order of its `velocities`."""
    applied_torque: Array
    """(nv,): what the motors gave over the last step, in N·m or N."""
    sensors: dict[str, Array]
    """Each sensor's channels, by its name."""
    safe: bool
    """Whether the safe command is in force."""
    acknowledged: int
    """The number of the last command that the plant took, counting from 1."""


class _Packet(NamedTuple):
    kind: int
    sequence: int
    token: int
    body: bytes


class Client:
    """A controller's connection to the plant at an `address`, which is a host and a port.

    Iterating over it takes control of the plant, and gives the newest `Reading` each time, until the run ends. It
    raises if the plant is silent for `timeout` seconds. Closing it ends the plant's run.
    """

    interface: Interface
    """The names of the numbers in the plant's states and commands."""
    period: float
    """The seconds between two states."""
    watchdog: float
    """The seconds with no command after which the plant applies its safe one."""
    lockstep: bool
    """Whether the plant waits for each answer. If not, it keeps to the wall clock."""
    reason: str | None
    """Why the run ended, such as "finished" or "stopped". It is `None` until then."""

    def __init__(self, address: tuple[str, int], *, timeout: float = 10.0) -> None:
        if not isinstance(address, tuple | list) or len(address) != 2:
            raise ArgumentError(f'An address is a host and a port, as ("127.0.0.1", 47470), not {address!r}.')
        self._timeout = checked_wait(timeout, "timeout")
        self._name = f"The plant at {address[0]}:{address[1]}"
        self._socket = sockets.opened(*address, listens=False)
        self._token = 0
        self._sequence = 0
        self._state = -1
        self._answered = -1
        self._last = b""
        self.reason = None
        try:
            self.period, self.watchdog, flags, *sizes, size, _ = self._terms = self._hello()
            self.lockstep = bool(flags & protocol.LOCKSTEP)
            self.interface = self._describe(sizes, size)
        except BaseException:
            self._socket.close()
            raise
        self._columns = Columns(self.interface)
        self._state_bytes = protocol.STATE_BODY.size + 8 * len(self._columns.readings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """Closes the client. After an error it says nothing, as a controller that crashed would."""
        self.close(stop=kind is None)

    def __iter__(self) -> Iterator[Reading]:
        while self.reason is None:
            if self.lockstep and self._answered < self._state:
                raise ArgumentError("In lockstep, the plant waits for an answer to each state. Call send for each.")
            found = self._start() if self._state < 0 else self._ask(self._last, self._is_news, is_sent=True)
            while found.kind == STATE and not self.lockstep and (later := self._next(self._is_news, 0.0)):
                found = later if later.kind == END or later.sequence > found.sequence else found
            if found.kind == END:
                self._end(found)
            else:
                yield self._reading(found)

    def send(
        self,
        torque: PerJoint | None = None,
        *,
        target: PerJoint | None = None,
        target_velocity: PerJoint | None = None,
        kp: PerJoint | None = None,
        kd: PerJoint | None = None,
        control: PerJoint | None = None,
    ) -> None:
        """Answers the last state. It replaces the whole of the command before: what is left out is zero.

        Each part is a number, an array or `{name: value}`.
        """
        if self._state < 0:
            raise ArgumentError("A command answers a state. Take one first: `for reading in client:`.")
        if kp is not None and target is None:
            raise ArgumentError("A command that has kp needs a target too.")
        fields = 0
        numbers = b""
        for bit, value in enumerate((torque, target, target_velocity, kp, kd, control)):
            if value is not None:
                fields |= 1 << bit
                numbers += self._columns.field(protocol.FIELDS[bit], value).astype("<f8", copy=False).tobytes()
        self._sequence += 1
        self._answered = self._state
        body = protocol.COMMAND_BODY.pack(self._state, fields) + numbers
        self._last = packet(protocol.COMMAND, self._token, self._sequence, body)
        sockets.send(self._socket, self._last)

    def run(self, f: Callable[..., Any], *, state: Any = None) -> Any:
        """Answers with `f(t, q, v, state) -> (torque, state)` until the run ends, and gives its last state."""
        for reading in self:
            torque, state = torque_and_state(f(reading.t, reading.q, reading.v, state))
            self.send(self._columns.field("torque", torque))
        return state

    def close(self, *, stop: bool = True) -> None:
        """Ends the connection. With `stop=False` the plant is not told, and runs on under its watchdog."""
        for _ in range(_TRIES if stop and self._state >= 0 and self.reason is None else 0):
            sockets.send(self._socket, packet(protocol.STOP, self._token, 0))
            if self._next(lambda found: found.kind == END and self._is_news(found), time.perf_counter() + _RETRY):
                break
        self.reason = self.reason or "stopped"
        self._socket.close()

    def _hello(self) -> tuple[Any, ...]:
        def is_welcome(found: _Packet) -> bool:
            return found.kind == protocol.WELCOME and len(found.body) == protocol.WELCOME_BODY.size

        found = self._ask(packet(protocol.HELLO, 0, 0).ljust(protocol.HELLO_BYTES, b"\0"), is_welcome)
        self._token, terms = found.token, protocol.WELCOME_BODY.unpack(found.body)
        if not 0 < terms[0] < math.inf:
            raise SimulationError(f"{self._name} gives its period as {terms[0]:g} s. It must be positive and finite.")
        return terms

    def _describe(self, sizes: list[int], size: int) -> Interface:
        text = bytearray()
        request = protocol.PAGE_BODY

        def is_page(found: _Packet) -> bool:
            count = min(size - len(text), protocol.PAGE_BYTES)
            return found.kind == protocol.DESCRIPTION and found.body[:-count] == request.pack(len(text), count)

        deadline = time.perf_counter() + self._timeout
        while len(text) < size:
            asking = packet(protocol.DESCRIBE, self._token, 0, request.pack(len(text), protocol.PAGE_BYTES))
            sockets.send(self._socket, asking)
            if found := self._next(is_page, time.perf_counter() + _RETRY):
                text += found.body[request.size :]
            elif time.perf_counter() < deadline:
                self._hello()  # Another's connection makes the token void.
            else:
                raise SimulationError(f"{self._name} did not describe its robot within {self._timeout:g} s.")
        try:
            if zlib.crc32(text) == self._terms[-1]:
                return Interface._decoded(bytes(text), *sizes)
        except ValueError:
            pass
        raise SimulationError(f"{self._name} sent a description that is damaged.")

    def _start(self) -> _Packet:
        """A plant that does not answer may be busy, not yet running, or losing its states."""
        deadline = time.perf_counter() + self._timeout
        while True:
            for _ in range(_TRIES):
                sockets.send(self._socket, packet(protocol.START, self._token, 0))
                if found := self._next(self._is_news, min(time.perf_counter() + self.period, deadline) + _RETRY):
                    return found
            _, _, flags, *contents = self._hello()
            if tuple(contents) != self._terms[3:]:
                raise SimulationError(f"{self._name} now serves another robot. Make a new client.")
            if time.perf_counter() > deadline:
                what = "has another controller" if flags & protocol.BUSY else "sends no state"
                raise SimulationError(f"{self._name} still {what} after {self._timeout:g} s.")

    def _ask(self, request: bytes, is_wanted: Callable[[_Packet], bool], *, is_sent: bool = False) -> _Packet:
        """Sends it again and again until the answer comes."""
        deadline = time.perf_counter() + self._timeout
        pause = _RETRY + (self.period if is_sent else 0.0)
        while (now := time.perf_counter()) < deadline:
            if request and not is_sent:
                sockets.send(self._socket, request)
            if found := self._next(is_wanted, min(now + pause, deadline)):
                return found
            is_sent = False
        raise SimulationError(f"{self._name} has not answered for {self._timeout:g} s. Is it running?")

    def _next(self, is_wanted: Callable[[_Packet], bool], deadline: float) -> _Packet | None:
        while (received := sockets.receive(self._socket, deadline)) or time.perf_counter() < deadline:
            if received and len(data := received[0]) >= HEADER.size and data.startswith(protocol.MAGIC):
                _, version, kind, token, sequence = HEADER.unpack_from(data)
                if version != protocol.VERSION and not self._token:
                    raise SimulationError(
                        f"{self._name} speaks version {version} of the protocol, and this client {protocol.VERSION}."
                    )
                if version == protocol.VERSION and is_wanted(
                    found := _Packet(kind, sequence, token, data[HEADER.size :])
                ):
                    return found
        return None

    def _is_news(self, found: _Packet) -> bool:
        if found.kind == END:
            return found.token == self._token and len(found.body) == protocol.END_BODY.size
        is_state = found.kind == STATE and found.token == self._token and len(found.body) == self._state_bytes
        return is_state and found.sequence > self._state

    def _reading(self, found: _Packet) -> Reading:
        columns = self._columns
        numbers = np.frombuffer(found.body, "<f8", offset=protocol.STATE_BODY.size)
        t, acknowledged, flags = protocol.STATE_BODY.unpack_from(found.body)
        self._state = found.sequence
        parts = numbers[columns.q], numbers[columns.v], numbers[columns.tau]
        sensors = {name: numbers[span] for name, span in columns.sensors.items()}
        return Reading(found.sequence, t, *parts, sensors, bool(flags & protocol.SAFE), acknowledged)

    def _end(self, found: _Packet) -> None:
        t, reason = protocol.END_BODY.unpack(found.body)
        self.reason = dict(enumerate(protocol.REASONS, 1)).get(reason, "failed")
        if self.reason == "failed":
            raise SimulationError(f"{self._name} failed at {t:g} s. Its own error says why.")
