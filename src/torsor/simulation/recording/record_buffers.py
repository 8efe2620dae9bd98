"""The memory that the compiled loop records into."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler.lang.memory import span, table
from torsor.errors import ArgumentError
from torsor.limits import MAX_RECORDED_NUMBERS
from torsor.simulation.engine import run_loop
from torsor.simulation.recording.contact_log import ContactLog
from torsor.simulation.recording.properties import Properties, properties_of
from torsor.simulation.recording.recording import Recording, Track
from torsor.simulation.runner import Runner


class RecordBuffer:
    """The rows of one recording: the state now, and then after `every` so many steps."""

    def __init__(self, runner: Runner, every: int, *, has_contacts: bool = False) -> None:
        self._runner = runner
        self._start = runner.tick
        self._every = every
        sizes = runner.states.layout.sizes
        self._widths = [sizes["q"], 3 * sizes["triples"], 3 * sizes["triples"], sizes["channels"]]
        self._rows = np.empty((1, runner.states.count, sum(self._widths) + 1))
        run_loop.record_start(runner.run, table(run_loop.RecordRows, [self._entry()]))
        self.contacts = ContactLog(runner, every) if has_contacts else None

    def reserve(self, steps: int) -> tuple[Any, ...]:
        """Makes room for more steps, and gives what the loop needs to know."""
        needed = (self._runner.tick + steps - self._start) // self._every + 1
        width = self._rows[0].size
        if needed * width > MAX_RECORDED_NUMBERS:
            raise ArgumentError(
                f"{needed:.3g} rows of {width:,} numbers are more than the {MAX_RECORDED_NUMBERS:,} numbers that a run "
                "may record. Simulate less time, or record fewer of the steps."
            )
        if needed > len(self._rows):
            length = min(max(needed, 2 * len(self._rows)), MAX_RECORDED_NUMBERS // width)
            rows = np.empty((length, *self._rows.shape[1:]))
            rows[: len(self._rows)] = self._rows
            self._rows = rows
        return self._entry()

    def _entry(self) -> tuple[Any, ...]:
        return span(self._rows, float), self._start, self._every

    def recording(self, batch: Shape, *, is_last: bool) -> Recording:
        """The rows so far. A recording that `is_last` takes the buffer's own memory, and any other a copy."""
        layout = self._runner.states.layout
        rows = self._rows[: (self._runner.tick - self._start) // self._every + 1]
        q, v, applied, readings, steps = np.split(rows if is_last else rows.copy(), np.cumsum(self._widths), axis=-1)

        def shown(array: Array) -> Array:
            return array.swapaxes(0, 1) if batch else array[:, 0]

        tracks = {}
        for entity in layout.movers:
            state = entity.convert(q[..., entity.spans["q"]], v[..., entity.v], is_outward=True)
            tracks[entity.name] = Track(*map(shown, (*state, applied[..., entity.v])))
        sensors = {name: shown(readings[..., channels]) for name, channels in layout.channels.items()}
        labels = {
            "things": {u.name: u.labels() for u in layout.movers},
            "sensors": {n: s.labels for n, s in layout.sensors.items()},
        }
        properties = Properties._make(array if batch else array[0] for array in properties_of(self._runner.states))
        t = shown(steps[..., 0]) * layout.dt
        contacts = None if self.contacts is None else self.contacts.table()
        return Recording(t, tracks, sensors, labels, layout.fields.scene, properties, contacts)


def load_buffers(runner: Runner, buffers: Sequence[RecordBuffer], steps: int) -> None:
    runner.run["records"] = table(run_loop.RecordRows, [buffer.reserve(steps) for buffer in buffers])
    runner.watchers = [buffer.contacts.watcher for buffer in buffers if buffer.contacts is not None]
