"""What a controller was told and what it answered, and the file that keeps that."""

import operator
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from torsor.arguments import Array, positive
from torsor.errors import ArgumentError, ModelError
from torsor.files import file_name
from torsor.model.parts import not_negative
from torsor.realtime.interface import Columns, Interface
from torsor.realtime.protocol import FIELDS, STATE_BODY, TORQUE, Command
from torsor.records import read_only
from torsor.simulation.controllers import torque_and_state
from torsor.simulation.recording.archives import read_archive, write_archive

VERSION = 1
_SCALARS = {"sequence": "<u8", "t": "<f8", "acknowledged": "<u8", "flags": "<u4", "connection": "<u4", "fields": "<u4"}
_ANSWER = struct.Struct("<QII")  # A state's number, the connection and a command's fields. The two bodies follow.


@dataclass(frozen=True)
class Departure:
    """The first answer of a controller that is not the recorded one."""

    sequence: int
    """The number of the state that it answers."""
    t: float
    """That state's time, in seconds."""
    name: str | None
    """The number that differs most, such as "torque_elbow", or `None` if no answer came."""
    recorded: float
    """That number's recorded value, or NaN if no answer came."""
    replayed: float
    """Its value now, or NaN if no answer came."""

    def __str__(self) -> str:
        where = f"At {self.t:.9g} s (state {self.sequence})"
        if self.name is None:
            return f"{where}, the controller gave no answer."
        return f"{where}, {self.name} was {self.recorded!r} and is now {self.replayed!r}."


class Session:
    """What a plant and its controller said to each other.

    It has a row for each state that was answered, as the controller saw it, with its first answer.
    """

    interface: Interface
    """The names of the numbers in its states and commands."""
    period: float
    """The seconds between two states."""

    def __init__(self, interface: Interface, period: float, rows: dict[str, Array]) -> None:
        self.interface = interface
        self.period = period
        self._columns, self._rows = Columns(interface), rows
        for array in rows.values():
            array.flags.writeable = False

    def __repr__(self) -> str:
        return f"<Session of {self.interface.robot!r}: {len(self):,} answers>"

    def __len__(self) -> int:
        return len(self.t)

    @property
    def t(self) -> Array:
        """(rows,): the time of each state, in seconds."""
        return self._rows["t"]

    @property
    def readings(self) -> dict[str, Array]:
        """The states' numbers, each as (rows,), by such names as "q_elbow" and "imu.wx"."""
        return dict(zip(self._columns.readings, self._rows["readings"].T, strict=True))

    @property
    def commands(self) -> dict[str, Array]:
        """The answers' numbers, each as (rows,), by such names as "torque_elbow". A field that was left out is 0."""
        return dict(zip(self._columns.commands, self._rows["commands"].T, strict=True))

    def replay(self, f: Callable[..., Any], *, state: Any = None, tolerance: float = 0.0) -> Departure | None:
        """Gives the recorded states to `f(t, q, v, state) -> (torque, state)`, and returns its first `Departure`.

        It returns `None` if every torque is within `tolerance` of the recorded one.
        """
        columns = self._columns
        tolerance = not_negative(tolerance, "tolerance")
        if not callable(f):
            raise ArgumentError("A controller is a function f(t, q, v, state) -> (torque, state).")
        for row in replayed_rows(self):
            readings = self._rows["readings"][row]
            command = np.zeros(len(columns.commands))
            q, v = read_only(readings[columns.q]), read_only(readings[columns.v])
            torque, state = torque_and_state(f(self.t.item(row), q, v, state))
            command[columns.present(TORQUE)] = columns.field("torque", torque)
            if (departure := self._compare(row, command, tolerance)) is not None:
                return departure
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the session as .npz."""
        description = np.frombuffer(self.interface._encoded(), np.uint8)
        header = {"period": self.period, "sizes": self.interface._sizes}
        write_archive(path, "session", VERSION, header, {"description": description, **self._rows})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads the .npz file that `save` wrote."""
        header, arrays = read_archive(path, "session", VERSION)
        try:
            interface = Interface._decoded(arrays["description"].tobytes(), *map(operator.index, header["sizes"]))
            columns = Columns(interface)
            count = len(arrays["t"])
            shapes = {"readings": (count, len(columns.readings)), "commands": (count, len(columns.commands))}
            kinds = _SCALARS | dict.fromkeys(shapes, "<f8")
            rows = {name: arrays[name] for name in kinds}
            if (
                all(a.dtype == kinds[name] and a.shape == shapes.get(name, (count,)) for name, a in rows.items())
                and (rows["fields"] < 1 << len(FIELDS)).all()
                and ((rows["sequence"][1:] > rows["sequence"][:-1]) | (np.diff(rows["connection"]) != 0)).all()
            ):
                return cls(interface, positive(header["period"], "period"), rows)
        except (LookupError, TypeError, ValueError):
            pass
        raise ModelError("the session is damaged: its parts are missing, or do not fit together.", file_name(path))

    def _state(self, row: int) -> tuple[int, bytes]:
        """A state's sequence number and body, as they were sent."""
        sequence, *head = (self._rows[name].item(row) for name in ("sequence", "t", "acknowledged", "flags"))
        return sequence, STATE_BODY.pack(*head) + self._rows["readings"][row].tobytes()

    def _compare(self, row: int, command: Array | None, tolerance: float) -> Departure | None:
        where = self._rows["sequence"].item(row), self.t.item(row)
        recorded = self._rows["commands"][row]
        if command is None:
            return Departure(*where, None, np.nan, np.nan)
        if (command == recorded).all():
            return None
        with np.errstate(all="ignore"):
            is_same = np.isclose(command, recorded, rtol=0, atol=tolerance, equal_nan=True)
            k = int(np.argmax(np.where(is_same, -1, np.abs(command - recorded))))
        return None if is_same[k] else Departure(*where, self._columns.commands[k], recorded.item(k), command.item(k))


class Recorder:
    """Records a session.

    It keeps plain bytes. Records would set off Python's garbage collector, which takes many periods.
    """

    def __init__(self, interface: Interface, period: float) -> None:
        self._interface = interface
        self._period = period
        self._columns = Columns(interface)
        self._answers = list[bytes]()
        self.width = len(_SCALARS) + len(self._columns.readings) + len(self._columns.commands)

    def add(self, connection: int, state: bytes, command: Command) -> None:
        self._answers.append(_ANSWER.pack(command.answers, connection, command.fields) + state + command.numbers)

    def session(self) -> Session:
        columns = self._columns
        answers = list(self._answers)
        start = _ANSWER.size + STATE_BODY.size
        scalars = np.zeros(len(answers), list(_SCALARS.items()))
        middle = start + 8 * len(columns.readings)
        readings, commands = (np.zeros((len(answers), len(names))) for names in (columns.readings, columns.commands))
        for k, answer in enumerate(answers):
            sequence, connection, fields = _ANSWER.unpack_from(answer)
            scalars[k] = sequence, *STATE_BODY.unpack_from(answer, _ANSWER.size), connection, fields
            readings[k], commands[k] = (
                np.frombuffer(answer[start:middle], "<f8"),
                columns.whole(fields, answer[middle:]),
            )
        rows = {name: scalars[name].copy() for name in _SCALARS} | {"readings": readings, "commands": commands}
        return Session(self._interface, self._period, rows)


def replayed_rows(session: Session) -> range:
    """The rows of the first controller. One that took over began afresh, as the one under test would not."""
    if not len(session):
        raise ArgumentError("The session has no answer from a controller, and so nothing to compare with.")
    return range(np.count_nonzero(session._rows["connection"] == session._rows["connection"][0]))
