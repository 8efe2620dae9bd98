"""Writes straight-line LLVM IR over one floating-point type, scalar or vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from torsor.compiler.backends.llvm.builder import Builder, float_literal

# Vector code is only as wide as its function says that it may be. Scheduling for the very processor takes a third
# longer to compile, and straight-line code runs no faster for it.
ATTRIBUTES = 'nounwind "tune-cpu"="generic" "min-legal-vector-width"="512" "prefer-vector-width"="512"'


@dataclass(frozen=True)
class Numbers:
    """What a kernel computes on: `lanes` numbers of `bits` bits at a time."""

    bits: int
    lanes: int
    has_fma: bool
    packing: int = 1  # How many lanes the like operations of one state may share.

    @property
    def element(self) -> str:
        return "double" if self.bits == 64 else "float"

    @property
    def bytes(self) -> int:
        return self.lanes * self.bits // 8

    def across_lanes(self, element: str) -> str:
        """The IR type that has one `element` for each lane."""
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"


class Block(Builder):
    """A run of instructions whose operands are all of one floating-point type."""

    def __init__(self, numbers: Numbers, declarations: set[str], lines: list[str] | None = None) -> None:
        super().__init__(declarations, lines)
        self.numbers = numbers
        self.type = self.numbers.across_lanes(self.numbers.element)
        self.truth_type = self.numbers.across_lanes("i1")
        self.integer_type = self.numbers.across_lanes(f"i{self.numbers.bits}")

    def in_double(self) -> "Block":
        """A writer that adds to this block's instructions in float64."""
        return Block(Numbers(64, self.numbers.lanes, self.numbers.has_fma), self.declarations, self.lines)

    def with_lanes(self, lanes: int) -> "Block":
        """A writer that adds to this block's instructions in vectors of so many lanes."""
        return Block(replace(self.numbers, lanes=lanes), self.declarations, self.lines)

    def constant(self, value: float) -> str:
        if self.numbers.bits == 32:  # IR spells a float as the double that equals it.
            with np.errstate(over="ignore"):
                value = float(np.float32(value))
        return self._splat(self.numbers.element, float_literal(value))

    def constants(self, values: Sequence[float]) -> str:
        """A vector of constants, one for each lane."""
        scalar = self.with_lanes(1)
        return f"<{', '.join(f'{scalar.type} {scalar.constant(value)}' for value in values)}>"

    def integer(self, value: int) -> str:
        return self._splat(f"i{self.numbers.bits}", str(value))

    def binary(self, instruction: str, a: str, b: str) -> str:
        return self.emit(f"{instruction} {self.type} {a}, {b}")

    def select(self, condition: str, a: str, b: str) -> str:
        return self.emit(f"select {self.truth_type} {condition}, {self.type} {a}, {self.type} {b}")

    def intrinsic(self, name: str, *operands: str) -> str:
        lanes = "" if self.numbers.lanes == 1 else f"v{self.numbers.lanes}"
        function = f"llvm.{name}.{lanes}f{self.numbers.bits}"
        return self.call_external(self.type, function, [self.type] * len(operands), operands)

    def library_call(self, name: str, operand: str) -> str:
        """A function of the C library that LLVM has no intrinsic for, on each lane."""
        element = self.numbers.element
        function = f"{name}f" if self.numbers.bits == 32 else name
        if self.numbers.lanes == 1:
            return self.call_external(element, function, [element], [operand])
        for lane in range(self.numbers.lanes):
            number = self.emit(f"extractelement {self.type} {operand}, i32 {lane}")
            result = self.call_external(element, function, [element], [number])
            operand = self.emit(f"insertelement {self.type} {operand}, {element} {result}, i32 {lane}")
        return operand

    def multiply_add(self, a: str, b: str, c: str) -> str:
        if self.numbers.has_fma:
            return self.intrinsic("fma", a, b, c)
        return self.binary("fadd", self.binary("fmul", a, b), c)

    def function(self, name: str, parameters: list[str]) -> str:
        """The block as the body of a function that returns nothing."""
        header = f"define internal void @{name}({', '.join(parameters)}) {ATTRIBUTES} {{"
        return "\n".join([header, *self.lines, "ret void", "}"])

    def _splat(self, element: str, literal: str) -> str:
        return literal if self.numbers.lanes == 1 else f"splat ({element} {literal})"
