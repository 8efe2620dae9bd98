"""Gathers the contacts at each of a recording's rows, for a replay to draw."""

import numpy as np

from torsor.arguments import Array
from torsor.errors import warn
from torsor.limits import MAX_RECORDED_CONTACTS
from torsor.simulation.recording.contact_table import COLUMNS, tabulated
from torsor.simulation.runner import Runner, Watcher
from torsor.simulation.state_queries import contact_forces, kept_contacts

_WAITING_BYTES = 2**20  # The engine's contacts are only copied at a row, and are worked out many rows at a time.


class ContactLog:
    """Reads the contacts now, and whenever the runner has reached another row."""

    def __init__(self, runner: Runner, every: int) -> None:
        self.watcher = Watcher(self._read, runner.tick, every)
        self._runner = runner
        self._tables = [np.zeros((0, COLUMNS))]
        self._count = 0
        self._waiting = list[tuple[int, bytes]]()  # Each with its place among all the worlds of all the rows.
        self._bytes = 0
        self._read()

    def table(self) -> Array:
        self._work_out()
        self._tables = [np.concatenate(self._tables)]
        return self._tables[0]

    def _read(self) -> None:
        if self._count > MAX_RECORDED_CONTACTS:
            return
        kept = kept_contacts(self._runner.states)
        self._count += sum(map(len, kept))
        if self._count > MAX_RECORDED_CONTACTS:
            warn(f"The recording is at its limit of {MAX_RECORDED_CONTACTS:,} contacts, and its later rows get none.")
            return
        row = (self._runner.tick - self.watcher.start) // self.watcher.period
        self._waiting += [(place, own.tobytes()) for place, own in enumerate(kept, row * len(kept)) if len(own)]
        self._bytes += sum(own.nbytes for own in kept)
        if self._bytes > _WAITING_BYTES:
            self._work_out()

    def _work_out(self) -> None:
        if not self._waiting:
            return
        states = self._runner.states
        dtype = kept_contacts(states)[0].dtype
        places, copies = zip(*self._waiting, strict=True)
        owners = np.repeat(places, [len(copy) // dtype.itemsize for copy in copies])
        found = contact_forces(states, np.frombuffer(b"".join(copies), dtype), owners)
        self._tables.append(tabulated(found, states.count, states.layout.arrangement.index))
        self._waiting = []
        self._bytes = 0
