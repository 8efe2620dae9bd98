"""Compiles a loop for SIMD lanes, and makes the wide memory that it works in."""

import functools
from collections.abc import Mapping
from typing import Any, get_origin

import numpy as np

from torsor.arguments import Array
from torsor.compiler.lang.lanes import marked_offsets
from torsor.compiler.lang.memory import Buffer, Struct, fields, is_struct
from torsor.compiler.lang.types import StructType, members, type_of
from torsor.compiler.runtime.loops import Compiled, checks_bounds
from torsor.compiler.runtime.sources import code_key, identity
from torsor.compiler.runtime.variants import Note, Variant

_ALIGNMENT = 64


def lane_count() -> int:
    """How many float64 this processor's vectors hold."""
    from torsor.compiler.backends.llvm.machine import host

    return host().vector_bytes // 8


class InLanes(Variant):
    """A loop's machine code for so many lanes. Once loaded, it fits any field that could point to the loop.

    Its parameter `wide` takes a `Wide`, whose fields for code stand for `stages`.
    """

    def __init__(self, entry: Compiled[None], wide: str, stages: Mapping[str, Compiled[Any]], lanes: int) -> None:
        def write(note: Note) -> None:
            from torsor.compiler.backends.llvm.lanes import write_modules

            write_modules(entry, [wide], stages, lanes, note, checks_bounds=checks_bounds())

        sources = sorted((field, identity(loop.__module__, loop.name)) for field, loop in stages.items())
        super().__init__(code_key(identity(entry.__module__, entry.name), wide, sources, lanes, checks_bounds()), write)
        self.annotation = entry.annotation

    @property
    def address(self) -> int:
        return next(reversed(self.addresses.values()), 0)


@functools.cache
def in_lanes_of(entry: Compiled[None], wide: str, stages: frozenset[tuple[str, Compiled[Any]]], lanes: int) -> InLanes:
    """The one `InLanes` of these, whose code stays loaded."""
    return InLanes(entry, wide, dict(stages), lanes)


class Wide:
    """A copy of a Struct in which each number is a vector, and likewise of all that it points to.

    What its class lists as `uniform` is not copied. So the two must not be in use at the same time, and this serves
    only for as long as the Struct keeps those buffers.
    """

    def __init__(self, struct: Struct, lanes: int) -> None:
        annotation: Any = type(struct)
        self.annotation = annotation  # So that a field of that type can point to this.
        kind = type_of(annotation)
        assert isinstance(kind, StructType)
        self._memory = _widened(struct.as_array, lanes)
        self._held: list[Wide | Array] = []
        self.address: int = self._memory.ctypes.data
        for name, _, offset in members(kind):
            annotation, value = fields(kind.annotation)[name], struct.pointees.get(name)
            words = self._memory[offset * lanes :][:16].view(np.int64)
            if get_origin(annotation) is Buffer or is_struct(annotation):
                words[:] = np.frombuffer(struct.as_array[name].tobytes().ljust(16, b"\0"), np.int64)
                if value is not None and offset not in marked_offsets(kind, "uniform"):
                    self._held.append(copy := _copy_of(annotation, value, lanes))
                    words[0] = copy.address if isinstance(copy, Wide) else copy.ctypes.data


def _copy_of(annotation: Any, value: Any, lanes: int) -> Wide | Array:
    return Wide(value, lanes) if is_struct(annotation) else _widened(value, lanes)


def _widened(items: Array, lanes: int) -> Array:
    """The bytes of an array, with each number repeated."""
    order = _repeats(items.dtype, lanes)
    room = np.zeros(items.nbytes * lanes + _ALIGNMENT, np.uint8)
    wide = room[-room.ctypes.data % _ALIGNMENT :][: items.nbytes * lanes]
    wide.reshape(-1, len(order))[:] = np.frombuffer(items.tobytes(), np.uint8).reshape(-1, items.itemsize)[:, order]
    return wide


@functools.cache
def _repeats(kind: np.dtype[Any], lanes: int) -> Array:
    """Which byte of an item each byte of a wide one is."""
    if kind.subdtype:
        part = _repeats(kind.base, lanes)
        return np.concatenate([part + start for start in range(0, kind.itemsize, kind.base.itemsize)])
    if not kind.fields:
        return np.tile(np.arange(kind.itemsize), lanes)
    order = np.zeros(kind.itemsize * lanes, int)
    for field, offset, *_ in kind.fields.values():
        order[offset * lanes :][: field.itemsize * lanes] = offset + _repeats(field, lanes)
    return order
