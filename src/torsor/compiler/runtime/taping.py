"""Compiles the taped form of a loop, and makes the memory that it needs: a tape, and shadows of what it works on."""

import collections.abc
import ctypes
import functools
import itertools
from collections.abc import Container, Iterable
from typing import Any, cast

import numpy as np

from torsor.arguments import Array
from torsor.compiler.lang.memory import Buffer, Int32, Struct, table, zeros
from torsor.compiler.lang.slopes import (
    FIRST_NODE,
    MOST_TERMS,
    KernelArgument,
    KernelRecord,
    PullbackKernel,
    SlopeRules,
    Tape,
    Term,
)
from torsor.compiler.lang.types import BufferType, StructType, TupleType, Type, members, type_of
from torsor.compiler.runtime.loops import Compiled, checks_bounds, compiled, compiled_loop
from torsor.compiler.runtime.sources import code_key, identity
from torsor.compiler.runtime.variants import Note, Variant

_AT_FIRST = 1024  # The length of a buffer that grows.


class Taped(Variant):
    """The taped form of `entry(struct) -> int`, and of the loops that it calls by address.

    Once it is loaded, a field can point to it as to `entry(tape, struct, distance to the struct's shadow)`.
    `module` must import all that the rules name.
    """

    def __init__(
        self, entry: Compiled[Any], addressed: Iterable[Compiled[Any]], rules: SlopeRules, module: str
    ) -> None:
        self._entry = entry
        self._addressed = sorted(addressed, key=lambda loop: loop.name)
        loops = [*self._addressed, entry]

        def write(note: Note) -> None:
            from torsor.compiler.backends.llvm.taped import write_modules

            write_modules(loops, rules, note_kernel, note, checks_bounds=checks_bounds())

        sources = [identity(loop.__module__, loop.name) for loop in loops]
        super().__init__(code_key(identity(module, "taped"), sources, checks_bounds()), write)
        struct, result = entry.annotations.values()
        self.annotation = cast(Any, collections.abc.Callable)[[Tape, struct, int], result]

    @property
    def address(self) -> int:
        return self.addresses[f"{self._entry.name}@taped"]

    def new_tape(self) -> Tape:
        code = [(loop.address, self.addresses[f"{loop.name}@taped"]) for loop in self._addressed]
        tape = Tape(code=table(tuple[int, int], code), kernels=zeros(KernelRecord, 16))
        tape["inputs"], tape["input_nodes"] = zeros(float, _AT_FIRST), zeros(Int32, _AT_FIRST)
        tape["terms"] = zeros(Term, _AT_FIRST + MOST_TERMS)[:_AT_FIRST]
        return tape


def grow_tape(tape: Tape) -> None:
    """Makes the buffers that are full four times as long."""
    if tape["term_count"] >= len(tape["terms"]):
        tape["terms"] = zeros(Term, 4 * len(tape["terms"]) + MOST_TERMS)[:-MOST_TERMS]
    for count, names in (("kernel_count", ["kernels"]), ("input_count", ["input_nodes", "inputs"])):
        for name in names if tape[count] >= len(tape[names[-1]]) else ():
            tape[name] = np.zeros(4 * len(tape[name]), tape[name].dtype)


@compiled
def rewind(tape: Tape) -> None:
    tape.term_count = tape.kernel_count = tape.input_count = 0
    tape.node_count = FIRST_NODE


@compiled
def is_full(tape: Tape) -> bool:
    is_short = tape.term_count >= len(tape.terms) or tape.kernel_count >= len(tape.kernels)
    return is_short or tape.input_count >= len(tape.inputs)


@compiled
def new_node(tape: Tape) -> int:
    """A node for an independent input."""
    tape.node_count += 1
    return tape.node_count - 1


@compiled_loop
def note_kernel(tape: Tape, pullback: PullbackKernel | None, arguments: Buffer[KernelArgument], inputs: int) -> None:
    """Records a call of a kernel, whose first so many arguments are inputs. With no pullback it gives constants."""
    first = stop = tape.input_count
    for numbers, _ in arguments[:inputs]:
        stop += len(numbers)
    if stop >= len(tape.inputs):
        tape.input_count = len(tape.inputs)
    any_nodes = 0
    if pullback is not None and not is_full(tape):
        stop = first
        for numbers, nodes in arguments[:inputs]:
            for k in range(len(numbers)):
                node = nodes[k] if len(nodes) else 0
                tape.inputs[stop + k], tape.input_nodes[stop + k] = numbers[k], node
                any_nodes |= node
            stop += len(numbers)
    first_node = node = tape.node_count
    for numbers, nodes in arguments[inputs:]:
        for k in range(len(nodes)):
            nodes[k] = node + k if any_nodes else 0
        node += len(numbers)
    if any_nodes and pullback is not None:
        record = tape.kernels[tape.kernel_count]
        record.pullback = pullback
        record.place = tape.term_count
        record.first_input, record.input_count = first, stop - first
        record.first_node, record.node_count = first_node, node - first_node
        tape.kernel_count += 1
        tape.input_count = stop
        tape.node_count = node


class ShadowMemory:
    """The shadow of a Struct and of all that it points to, in one array of words.

    It serves for as long as those stay where they are. `links` has the place of each address's distance to its own
    shadow, and that distance. Apart from those, a shadow in which nothing has slopes is all zeros.
    The memory of the rules' `inputs` has a shadow only at the addresses in `varied`.
    """

    def __init__(self, struct: Struct, rules: SlopeRules, varied: Container[int] = ()) -> None:
        sizes: dict[int, int] = {}  # In words, of what is at each address. A buffer may be the start of a longer one.
        pointers: dict[tuple[int, int], int] = {}  # Where each address leads, by what it is in and its offset there.
        reached = [(type_of(cast(Any, type(struct))), struct.address, 1)]
        for kind, address, count in reached:  # It grows as more is found.
            sizes[address] = max(sizes.get(address, 0), -(-count * kind.size // 8))
            for offset, pointer in _pointers_in(kind, rules.constant):
                for start in range(offset, count * kind.size, kind.size):
                    words = ctypes.cast(address + start, ctypes.POINTER(ctypes.c_int64))
                    item, length = (pointer.item, words[1]) if isinstance(pointer, BufferType) else (pointer, 1)
                    is_fixed = (
                        not rules.inputs.isdisjoint([kind.annotation, item.annotation]) and words[0] not in varied
                    )
                    if words[0] and length > 0 and not is_fixed and (address, start) not in pointers:
                        pointers[address, start] = words[0]
                        reached.append((item, words[0], length))
        self._places = dict(zip(sizes, itertools.accumulate(sizes.values(), initial=0), strict=False))
        self.words = zeros(int, sum(sizes.values()))
        self.distance = self._distance(struct.address)
        links = [(self._places[owner] + start // 8, self._distance(to)) for (owner, start), to in pointers.items()]
        self.links = table(tuple[int, int], links)

    def place_of(self, array: Array) -> int:
        """The first word of an array's shadow, or 0 if it has none."""
        return self._places.get(array.ctypes.data, 0)

    def _distance(self, address: int) -> int:
        return int(self.words.ctypes.data + 8 * self._places[address] - address)


@functools.cache
def _pointers_in(record: Type, constant: frozenset[Any]) -> list[tuple[int, Type]]:
    """The offset and the type of each address in a Struct or a tuple, but for those of constant memory."""
    found = list[tuple[int, Type]]()
    for name, kind, offset in members(record) if isinstance(record, StructType | TupleType) else ():
        pointee = kind.item if isinstance(kind, BufferType) else kind
        if (record.annotation, name) in constant or pointee.annotation in constant:
            continue
        if isinstance(kind, TupleType):
            found += [(offset + inner, pointer) for inner, pointer in _pointers_in(kind, constant)]
        elif isinstance(kind, StructType | BufferType):
            found.append((offset, kind))
    return found


@compiled
def clear_shadow(words: Buffer[int], links: Buffer[tuple[int, int]]) -> None:
    """Makes all of a `ShadowMemory` constant."""
    for k in range(len(words)):
        words[k] = 0
    for word, distance in links:
        words[word] = distance
