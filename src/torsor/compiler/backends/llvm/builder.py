"""The writer of LLVM IR, which traced programs and loops share."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class NamedModule(NamedTuple):
    """One of the modules of IR that make up a loop's form for lanes, or its taped form."""

    name: str  # Of its one export.
    text: str
    imports: list[str]  # The exports of earlier modules that it calls, and the names of plain functions.


class Builder:
    """A function's instructions, as text. Each method adds some, and returns the name of the value that they give."""

    def __init__(self, declarations: set[str], lines: list[str] | None = None) -> None:
        self.declarations = declarations  # Of the functions that are called. A module's builders share them.
        self.lines = [] if lines is None else lines

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, callee: str, types: Sequence[str], operands: Sequence[str]) -> str:
        """Calls a function, which may give `void`."""
        instruction = f"call {result} {callee}({typed(types, operands)})"
        if result != "void":
            return self.emit(instruction)
        self.lines.append(instruction)
        return ""

    def call_external(self, result: str, name: str, types: Sequence[str], operands: Sequence[str]) -> str:
        """Declares an intrinsic or a function of the C library, and calls it."""
        self.declarations.add(f"declare {result} @{name}({', '.join(types)})")
        return self.call(result, f"@{name}", types, operands)

    def shuffle(self, kind: str, a: str, b: str, picks: Sequence[int | str]) -> str:
        """The vector of these entries of `a` followed by `b`, which are both of one type. A pick may be "poison"."""
        order = ", ".join(f"i32 {pick}" for pick in picks)
        return self.emit(f"shufflevector {kind} {a}, {kind} {b}, <{len(picks)} x i32> <{order}>")


def typed(types: Iterable[str], operands: Iterable[str]) -> str:
    """A list of arguments or parameters."""
    return ", ".join(f"{kind} {operand}" for kind, operand in zip(types, operands, strict=True))


def float_literal(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex()
