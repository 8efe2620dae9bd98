"""Worlds' states as rows of words, from which their steps can be taken again with the same bits."""

from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.broadphase.space import Contact
from torsor.compiler import Buffer, Struct, compiled, compiled_loop, zeros
from torsor.compiler.lang.memory import span, table
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.state import State
from torsor.status import Status

CARRIED = ("q", "v", "activations", "commands", "sent", "memory")  # Through these alone, a step affects later ones.
_EVOLVING = (*CARRIED, "impulses", "clock")


class _Words(NamedTuple):
    rows: Buffer[int]
    width: int


class _Flags(NamedTuple):
    rows: Buffer[bool]
    width: int


class Worlds(Struct):
    """Where the buffers of some worlds are. Each array has a row for each world."""

    states: Buffer[State]
    words: Buffer[_Words]
    flags: Buffer[_Flags]


class Checkpoint(Struct):
    """A row for each world. It may have only the first words, which are those that a step changes."""

    rows: Buffer[int]
    width: int
    contacts: Buffer[Contact]  # Equal room for each world.
    counts: Buffer[int]


class Packing:
    """Where each buffer of a simulation is in a row. It serves for as long as that has the same arrays."""

    def __init__(self, states: WorldArrays) -> None:
        arrays = states.arrays | {"clock": states.clocks}
        names = [*_EVOLVING, *(name for name, array in arrays.items() if name not in _EVOLVING and array.dtype != bool)]
        self.arrays = {name: arrays[name] for name in names}
        widths = [array.nbytes // 8 // states.count for array in self.arrays.values()]
        self.spans = {
            name: range(stop - width, stop)
            for name, width, stop in zip(names, widths, np.cumsum(widths).tolist(), strict=True)
        }
        self.evolving = self.spans[_EVOLVING[-1]].stop
        words = [
            (span(array.reshape(-1).view(np.int64), int), len(self.spans[name])) for name, array in self.arrays.items()
        ]
        flags = [(span(array, bool), array.size // states.count) for array in arrays.values() if array.dtype == bool]
        self.first_flag = sum(widths)
        self.width = sum(width for _, width in words + flags)
        self.worlds = Worlds(states=states.rows, words=table(_Words, words), flags=table(_Flags, flags))

    def words_of(self, view: Array) -> Array:
        """The place in a row of each number of a view of one of the arrays, less its axis for the worlds."""
        for name, array in self.arrays.items():
            if 0 <= (offset := view.ctypes.data - array.ctypes.data) < array.nbytes:
                every = np.array(self.spans[name][offset // 8 :], np.int64)
                return np.lib.stride_tricks.as_strided(every, view.shape[1:], view.strides[1:]).copy()
        raise AssertionError

    def checkpoint(self, width: int) -> Checkpoint:
        """That of the worlds as they are."""
        count = len(self.worlds["states"])
        checkpoint = new_checkpoint(count, width, _most_contacts(self.worlds))
        _pack_all(self.worlds, checkpoint)
        return checkpoint


def new_checkpoint(worlds: int, width: int, contacts: int) -> Checkpoint:
    rows = np.empty((worlds, width), np.int64)
    return Checkpoint(rows=rows, width=width, contacts=zeros(Contact, (worlds, contacts)), counts=zeros(int, worlds))


@compiled_loop
def _most_contacts(worlds: Worlds) -> int:
    most = 0
    for state in worlds.states:
        most = max(most, state.space.kept_count)
    return most


@compiled_loop
def _pack_all(worlds: Worlds, checkpoint: Checkpoint) -> None:
    for world in range(len(worlds.states)):
        save(worlds, world, checkpoint, world)


@compiled
def row_of(checkpoint: Checkpoint, world: int) -> Buffer[int]:
    return checkpoint.rows[world * checkpoint.width : (world + 1) * checkpoint.width]


@compiled
def contacts_of(checkpoint: Checkpoint, world: int) -> Buffer[Contact]:
    return checkpoint.contacts[world * (len(checkpoint.contacts) // len(checkpoint.counts)) :][
        : checkpoint.counts[world]
    ]


@compiled
def save(worlds: Worlds, world: int, checkpoint: Checkpoint, place: int) -> bool:
    """Puts a world in a row of a checkpoint, and says whether its contacts had room."""
    space = worlds.states[world].space
    checkpoint.counts[place] = space.kept_count
    if space.kept_count * len(checkpoint.counts) > len(checkpoint.contacts):
        return False
    contacts = contacts_of(checkpoint, place)
    for k in range(len(contacts)):
        contacts[k] = space.kept[k]
    pack(worlds, world, row_of(checkpoint, place))
    return True


@compiled_loop
def pack(worlds: Worlds, world: int, row: Buffer[int]) -> None:
    """Fills a row, which may be short, from a world's buffers."""
    for words, width in worlds.words:
        for k in range(min(width, len(row))):
            row[k] = words[world * width + k]
        row = row[width:]
    for flags, width in worlds.flags:
        for k in range(min(width, len(row))):
            row[k] = flags[world * width + k]
        row = row[width:]


@compiled_loop
def unpack(row: Buffer[int], contacts: Buffer[Contact], copy: Worlds) -> Status:
    """Sets a lone world from a whole row. What its broad phase remembers holds for any move, and so it stays."""
    space = copy.states[0].space
    if len(contacts) > len(space.kept):
        return Status.NO_ROOM_FOR_CONTACTS
    for k in range(len(contacts)):
        space.kept[k] = contacts[k]
    space.kept_count = len(contacts)
    for words, width in copy.words:
        for k in range(width):
            words[k] = row[k]
        row = row[width:]
    for flags, width in copy.flags:
        for k in range(width):
            flags[k] = row[k] != 0
        row = row[width:]
    return Status.OK
