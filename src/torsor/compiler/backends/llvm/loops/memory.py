"""LLVM IR for the loop language's loads, stores and bounds checks.

Each access is tagged for type-based alias analysis, so LLVM knows that storing a number moves no buffer.
"""

import functools
import hashlib
from typing import NamedTuple

from torsor.compiler.backends.llvm.builder import Builder
from torsor.compiler.backends.llvm.loops.registers import VECTOR, Value
from torsor.compiler.lang.types import BOOL, FLOAT, INT, INT32, VEC, BufferType, TupleType, Type, members

# void (const char *format, int64_t a, int64_t b). It reports a failed check, and does not return.
FAULT_HANDLER = "torsor_fault"

_TAGS = {name: number for number, name in enumerate(("float", "int", "int32", "bool", "address", "tape"), start=1)}
METADATA = '!0 = !{!"torsor"}\n' + "".join(
    f'!{n} = !{{!{n + 10}, !{n + 10}, i64 0}}\n!{n + 10} = !{{!"{name}", !0, i64 0}}\n' for name, n in _TAGS.items()
)
TAPE_ACCESS = f"align 8, !tbaa !{_TAGS['tape']}"  # Of the terms of a tape, which the loop that writes them never reads.


class Cell(NamedTuple):
    """What one register of a value is in memory."""

    held: str  # Its IR type there.
    alignment: int
    tag: str
    offset: int = 0

    @property
    def attributes(self) -> str:
        return f"align {self.alignment}, !tbaa !{_TAGS[self.tag]}"

    def numbers(self) -> list["Cell"]:
        """Itself, or a Vec's three entries."""
        return [Cell("double", 8, "float", self.offset + k) for k in (0, 8, 16)] if self.held == VECTOR else [self]


_CELLS: dict[Type, Cell] = {FLOAT: Cell("double", 8, "float"), VEC: Cell(VECTOR, 8, "float")}
_CELLS |= {INT: Cell("i64", 8, "int"), INT32: Cell("i32", 4, "int32"), BOOL: Cell("i8", 1, "bool")}
_ADDRESS = Cell("ptr", 8, "address")
_LOADED = {"i8": "trunc i8 {} to i1", "i32": "sext i32 {} to i64"}
_STORED = {"i8": "zext i1 {} to i8", "i32": "trunc i64 {} to i32"}


@functools.cache
def cells_of(kind: Type) -> tuple[Cell, ...]:
    if isinstance(kind, TupleType):
        parts = ((member.offset, cell) for member in members(kind) for cell in cells_of(member.type))
        return tuple(cell._replace(offset=offset + cell.offset) for offset, cell in parts)
    return (_ADDRESS, Cell("i64", 8, "address", 8)) if isinstance(kind, BufferType) else (_CELLS.get(kind, _ADDRESS),)


def shifted(out: Builder, address: str, offset: int) -> str:
    return out.emit(f"getelementptr inbounds i8, ptr {address}, i64 {offset}") if offset else address


def item_address(out: Builder, item: Type, first: str, index: str) -> str:
    return out.emit(f"getelementptr inbounds [{item.size} x i8], ptr {first}, i64 {index}")


def load(out: Builder, kind: Type, address: str, offset: int = 0) -> Value:
    value = []
    for cell in cells_of(kind):
        x = out.emit(f"load {cell.held}, ptr {shifted(out, address, offset + cell.offset)}, {cell.attributes}")
        value.append(out.emit(_LOADED[cell.held].format(x)) if cell.held in _LOADED else x)
    return value


def store(out: Builder, kind: Type, value: Value, address: str) -> None:
    for cell, x in zip(cells_of(kind), value, strict=True):
        held = out.emit(_STORED[cell.held].format(x)) if cell.held in _STORED else x
        out.lines.append(f"store {cell.held} {held}, ptr {shifted(out, address, cell.offset)}, {cell.attributes}")


def copy(out: Builder, target: str, source: str, size: int) -> None:
    """Copies bytes between places that may be the same."""
    out.call_external(
        "void", "llvm.memmove.p0.p0.i64", ["ptr", "ptr", "i64", "i1"], [target, source, str(size), "false"]
    )


def constant_bytes(out: Builder, data: bytes) -> str:
    """The address of bytes that are part of the module."""
    name = f"@data.{hashlib.sha256(data).hexdigest()[:16]}"
    text = "".join(f"\\{byte:02x}" for byte in data)
    out.declarations.add(f'{name} = private unnamed_addr constant [{len(data)} x i8] c"{text}", align 8')
    return name


def report_fault(out: Builder, file: str, line: int, message: str, a: str, b: str) -> None:
    """Has the fault handler print `message.format(a, b)`, after its place in the source."""
    place = f"{file}:{line}: ".replace("{", "{{").replace("}", "}}")
    text = constant_bytes(out, f"{place}{message}\0".encode(errors="replace"))
    out.call_external("void", FAULT_HANDLER, ["ptr", "i64", "i64"], [text, a, b])
