"""LLVM IR for loads and stores in lanes.

*Wide* memory has the layout of plain memory with every offset times the number of lanes, so that each number is a
vector. An address in it, and any field that its Struct lists as `uniform`, exists once. Plain memory is reached through
an address for each lane, by gathers and scatters, or through one address that all lanes read.
"""

import functools
import itertools
from typing import NamedTuple

from torsor.compiler.backends.llvm.lanes.operands import TRUE, LaneBuilder, Operand, Value, uniform, varying
from torsor.compiler.backends.llvm.loops.elementwise import like
from torsor.compiler.backends.llvm.loops.memory import Cell, cells_of, shifted
from torsor.compiler.backends.llvm.machine import host
from torsor.compiler.lang.lanes import marked_offsets
from torsor.compiler.lang.source import Refusal
from torsor.compiler.lang.types import StructType, Type, fields_of

SINK = "%sink"  # Where the lanes that are off scatter to.
_WIDENED = {"i8": "i1", "i32": "i64"}  # What is held in memory, and what it is once loaded.


class Location(NamedTuple):
    """A place: so many bytes of plain memory on from an address, which may be that of a Struct."""

    base: Operand
    offset: int
    struct: StructType | None

    def is_marked(self, cell: Cell) -> bool:
        mark = "uniform" if self.base.is_wide else "shared"
        return self.struct is not None and self.offset + cell.offset in marked_offsets(self.struct, mark)

    def is_single(self, cell: Cell) -> bool:
        """Whether wide memory has just one of this."""
        return cell.tag == "address" or self.is_marked(cell)


def advanced(out: LaneBuilder, base: Operand, index: Operand, item: Type) -> Operand:
    """The address that is so many items on."""
    size = item.size * (out.lanes if base.is_wide else 1)
    is_varying = base.is_varying or index.is_varying
    places = zip(out.each(base), out.each(index), strict=True) if is_varying else [(base.name, index.name)]
    names = tuple(out.emit(f"getelementptr [{size} x i8], ptr {first}, i64 {k}") for first, k in places)
    return base._replace(names=names, is_varying=is_varying)


def made_sound(out: LaneBuilder, address: Operand, mask: Operand) -> Operand:
    """Gives the lanes that are off the address of one that is on."""
    if mask == TRUE or not address.is_varying:
        return address
    lanes = list(zip(out.are_on(mask), address.names, strict=True))
    sound = lanes[0][1]
    for is_on, name in lanes[1:]:
        sound = out.emit(f"select i1 {is_on}, ptr {name}, ptr {sound}")
    return address._replace(names=tuple(out.emit(f"select i1 {on}, ptr {name}, ptr {sound}") for on, name in lanes))


def load(out: LaneBuilder, kind: Type, place: Location) -> Value:
    base = place.base
    loaded: list[Operand] = []
    for cell, *more in _runs(kind, place):
        if more:
            loaded += _gather_pair(out, cell, _addresses(out, place, cell))
            continue
        is_one = place.is_single(cell) if base.is_wide else place.is_marked(cell) or not base.is_varying
        if base.is_varying and (base.is_wide or not is_one):
            names = [_read(out, cell.held, cell, address) for address in _addresses(out, place, cell)]
            x = Operand(cell.held, tuple(names) if cell.held == "ptr" else (out.joined(cell.held, names),), True)
        else:
            held = cell.held if is_one else out.vector_type(cell.held)
            x = Operand(cell.held, (_read(out, held, cell, _address(out, place, cell)),), not is_one)
        if cell.held in _WIDENED:
            x = _resized(out, "trunc" if cell.held == "i8" else "sext", x, _WIDENED[cell.held])
        loaded.append(x._replace(is_wide=cell.held == "ptr" and base.is_wide and not place.is_marked(cell)))
    return tuple(loaded)


def store(out: LaneBuilder, kind: Type, value: Value, place: Location, mask: Operand) -> None:
    """Stores in the lanes that are on. What exists once is written if any of them is."""
    base = place.base
    if base.is_varying and mask != TRUE:
        starts = [shifted(out, name, place.offset * (out.lanes if base.is_wide else 1)) for name in base.names]
        chosen = (
            f"select i1 {on}, ptr {start}, ptr {SINK}" for on, start in zip(out.are_on(mask), starts, strict=True)
        )
        place = Location(base._replace(names=tuple(map(out.emit, chosen))), 0, None)
    operands = iter(value)
    for cell, *more in _runs(kind, place):
        x = next(operands)
        if more:
            _scatter_pair(out, cell, out.spread(x), out.spread(next(operands)), _addresses(out, place, cell))
            continue
        if cell.held in _WIDENED:
            x = _resized(out, "zext" if cell.held == "i8" else "trunc", x, cell.held)
        if x.element == "ptr" and x.is_wide != (base.is_wide and not place.is_marked(cell)):
            raise Refusal("In lanes, this field cannot point to such memory. See which of its Struct's are `uniform`.")
        if base.is_varying:
            for name, address in zip(out.each(x), _addresses(out, place, cell), strict=True):
                _write(out, f"{cell.held} {name}", cell, address)
            continue
        address = _address(out, place, cell)
        if base.is_wide and not place.is_single(cell):
            # With a plain load, LLVM makes a masked store. Before AVX-512, that takes some processors 20 times as long.
            held = "volatile " * (host().vector_bytes < 64) + out.vector_type(cell.held)
            old = x if mask == TRUE else varying(cell.held, _read(out, held, cell, address))
            x = out.spread(out.select(mask, x, old))
        elif x.is_varying:
            raise Refusal("This value differs between lanes, but is stored where all of them share one.")
        _write(out, out.typed((x,))[0], cell, address)


def copy(out: LaneBuilder, struct: StructType, source: Operand, target: Operand, mask: Operand) -> None:
    """Copies a Struct. Its fields that exist once are taken from the first lane that is on."""
    place = Location(target, 0, struct)
    first = out.lowest_bit(out.bits(mask))
    whole = fields_of(struct)
    value = zip(_numbers(whole), load(out, whole, Location(source, 0, struct)), strict=True)
    kept = (out.in_lane(x, first) if target.is_wide and place.is_single(cell) else x for cell, x in value)
    store(out, whole, tuple(kept), place, mask)


@functools.cache
def _numbers(kind: Type) -> tuple[Cell, ...]:
    """A type's cells, with each Vec as three."""
    return tuple(cell for whole in cells_of(kind) for cell in whole.numbers())


def _runs(kind: Type, place: Location) -> list[list[Cell]]:
    """The cells one by one, but for floats that a lane can move two at a time."""
    cells = _numbers(kind)
    if place.base.is_wide or not place.base.is_varying:
        return [[cell] for cell in cells]
    runs: list[list[Cell]] = []
    for is_float, group in itertools.groupby(cells, lambda cell: cell.tag == "float" and not place.is_marked(cell)):
        run, size = list(group), 1 + is_float
        runs += (run[k : k + size] for k in range(0, len(run), size))
    return runs


def _address(out: LaneBuilder, place: Location, cell: Cell) -> str:
    return shifted(out, place.base.name, (place.offset + cell.offset) * (out.lanes if place.base.is_wide else 1))


def _addresses(out: LaneBuilder, place: Location, cell: Cell) -> list[str]:
    offset = place.offset + cell.offset
    if not place.base.is_wide:
        return [shifted(out, name, offset) for name in place.base.names]
    step = 0 if place.is_single(cell) else cell.alignment
    return [shifted(out, name, offset * out.lanes + k * step) for k, name in enumerate(place.base.names)]


def _read(out: LaneBuilder, held: str, cell: Cell, address: str) -> str:
    return out.emit(f"load {held}, ptr {address}, {cell.attributes}")


def _write(out: LaneBuilder, typed: str, cell: Cell, address: str) -> None:
    out.lines.append(f"store {typed}, ptr {address}, {cell.attributes}")


def _resized(out: LaneBuilder, instruction: str, x: Operand, element: str) -> Operand:
    kind = out.type_of(x)
    name = out.emit(f"{instruction} {kind} {x.name} to {like(kind, element)}")
    return varying(element, name) if x.is_varying else uniform(element, name)


def _interleaved(out: LaneBuilder, a: str, b: str) -> list[str]:
    """Transposes the 2×2 blocks of two vectors."""
    evens = [k + side for k in range(0, out.lanes, 2) for side in (0, out.lanes)]
    return [out.shuffle(out.vector_type("double"), a, b, [k + odd for k in evens]) for odd in (0, 1)]


def _gather_pair(out: LaneBuilder, cell: Cell, addresses: list[str]) -> list[Operand]:
    halves = []
    for odd in (0, 1):
        parts, width = [_read(out, "<2 x double>", cell, address) for address in addresses[odd::2]], 2
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [out.shuffle(f"<{width} x double>", a, b, range(2 * width)) for a, b in pairs]
            width *= 2
        halves += parts
    return [varying("double", name) for name in _interleaved(out, *halves)]


def _scatter_pair(out: LaneBuilder, cell: Cell, x: Operand, y: Operand, addresses: list[str]) -> None:
    halves = _interleaved(out, x.name, y.name)
    for k, address in enumerate(addresses):
        pair = out.shuffle(out.vector_type("double"), halves[k & 1], "poison", [k & ~1, k | 1])
        _write(out, f"<2 x double> {pair}", cell, address)
