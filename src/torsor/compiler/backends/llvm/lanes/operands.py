"""The values of code that runs in lanes, and the instructions on them that every part of it needs."""

import itertools
from typing import NamedTuple, TypeAlias

from torsor.compiler.backends.llvm.builder import Builder
from torsor.compiler.backends.llvm.loops import elementwise
from torsor.compiler.lang.source import Refusal


class Operand(NamedTuple):
    """One number or address of a value.

    A varying number is a vector. A varying address has a name for each lane, and is sound even in those that are off.
    """

    element: str  # Its IR type in one lane.
    names: tuple[str, ...]
    is_varying: bool = False
    is_wide: bool = False  # Whether it points to memory in which each number is a vector.

    @property
    def name(self) -> str:
        return self.names[0]


Value: TypeAlias = tuple[Operand, ...]  # Flat: a Vec has three, and a buffer has an address and a length.

TRUE, FALSE = Operand("i1", ("true",)), Operand("i1", ("false",))


def uniform(element: str, name: str) -> Operand:
    return Operand(element, (name,))


def varying(element: str, name: str) -> Operand:
    return Operand(element, (name,), True)


def common(operands: list[Operand]) -> Operand:
    """An operand of the kind that can hold any of these."""
    if len({operand.is_wide for operand in operands}) > 1:
        raise Refusal("In lanes, a variable cannot point now to wide memory and now to plain. Use two names.")
    return max(operands, key=lambda operand: operand.is_varying)


class LaneBuilder(Builder):
    """A `Builder` whose `lines` may be exchanged, so that instructions can be added to a block that has ended."""

    def __init__(self, lanes: int, declarations: set[str]) -> None:
        super().__init__(declarations)
        self.lanes = lanes
        self._numbers = itertools.count()

    def new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def emit(self, instruction: str) -> str:
        name = self.new_name()
        self.lines.append(f"{name} = {instruction}")
        return name

    def vector_type(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def type_of(self, x: Operand) -> str:
        """The IR type of each of its names."""
        return self.vector_type(x.element) if x.is_varying and x.element != "ptr" else x.element

    def typed(self, value: Value) -> list[str]:
        return [f"{self.type_of(x)} {name}" for x in value for name in x.names]

    def spread(self, x: Operand) -> Operand:
        """An operand as a varying one."""
        if x.is_varying or x.element == "ptr":
            return x if x.is_varying else x._replace(names=x.names * self.lanes, is_varying=True)
        kind = self.vector_type(x.element)
        if x.name[0] != "%":
            return varying(x.element, "zeroinitializer" if x.name[0] == "z" else elementwise.literal(kind, x.name))
        first = self.emit(f"insertelement {kind} poison, {x.element} {x.name}, i64 0")
        return varying(x.element, self.shuffle(kind, first, "poison", [0] * self.lanes))

    def alike(self, *operands: Operand) -> Value:
        """The operands, all varying if any is."""
        return tuple(map(self.spread, operands)) if any(x.is_varying for x in operands) else operands

    def joined(self, element: str, names: list[str]) -> str:
        """The vector that has these in its lanes."""
        whole = "poison"
        for k, name in enumerate(names):
            whole = self.emit(f"insertelement {self.vector_type(element)} {whole}, {element} {name}, i64 {k}")
        return whole

    def each(self, x: Operand) -> tuple[str, ...]:
        """What each lane has."""
        if not x.is_varying or x.element == "ptr":
            return x.names * (self.lanes // len(x.names))
        return tuple(self.emit(f"extractelement {self.type_of(x)} {x.name}, i64 {k}") for k in range(self.lanes))

    def in_lane(self, x: Operand, lane: str) -> Operand:
        """What one lane has."""
        if not x.is_varying:
            return x
        whole = self.joined("ptr", list(x.names)) if x.element == "ptr" else x.name
        name = self.emit(f"extractelement {self.vector_type(x.element)} {whole}, i64 {lane}")
        return x._replace(names=(name,), is_varying=False)

    def select(self, test: Operand, a: Operand, b: Operand) -> Operand:
        if a == b or test in (TRUE, FALSE):
            return b if test == FALSE else a
        common([a, b])
        if a.element == "i1" and (a == TRUE or b == FALSE):
            return self.either(test, b) if a == TRUE else self.both(test, a)
        a, b = self.alike(test, a, b)[1:] if test.is_varying else self.alike(a, b)
        kind = self.type_of(a)
        if a.element != "ptr":
            return a._replace(names=(self.emit(f"select {self.typed((test,))[0]}, {kind} {a.name}, {kind} {b.name}"),))
        choices = zip(self.each(test), a.names, b.names, strict=False)
        return a._replace(names=tuple(self.emit(f"select i1 {t}, ptr {x}, ptr {y}") for t, x, y in choices))

    def select_all(self, test: Operand, a: Value, b: Value) -> Value:
        return tuple(self.select(test, x, y) for x, y in zip(a, b, strict=True))

    def ints(self, name: str, a: Operand, b: Operand) -> Operand:
        a, b = self.alike(a, b)
        return a._replace(names=(elementwise.of_ints(self, name, self.type_of(a), [a.name, b.name]),))

    def compare(self, predicate: str, a: Operand, b: Operand) -> Operand:
        a, b = self.alike(a, b)
        return Operand("i1", (self.emit(f"icmp {predicate} {self.type_of(a)} {a.name}, {b.name}"),), a.is_varying)

    # Masks

    def both(self, a: Operand, b: Operand) -> Operand:
        return FALSE if FALSE in (a, b) else b if a == TRUE else a if b == TRUE else self._logic("and", a, b)

    def either(self, a: Operand, b: Operand) -> Operand:
        return TRUE if TRUE in (a, b) else b if a == FALSE else a if b == FALSE else self._logic("or", a, b)

    def negation(self, a: Operand) -> Operand:
        return FALSE if a == TRUE else TRUE if a == FALSE else self._logic("xor", a, TRUE)

    def _logic(self, name: str, a: Operand, b: Operand) -> Operand:
        a, b = self.alike(a, b)
        return a._replace(names=(self.emit(f"{name} {self.type_of(a)} {a.name}, {b.name}"),))

    def bits(self, mask: Operand) -> str:
        """An int with a bit for each lane that is on."""
        packed = self.emit(f"bitcast {self.vector_type('i1')} {self.spread(mask).name} to i{self.lanes}")
        return self.emit(f"zext i{self.lanes} {packed} to i64")

    def is_any(self, mask: Operand) -> Operand:
        return uniform("i1", self.emit(f"icmp ne i64 {self.bits(mask)}, 0")) if mask.is_varying else mask

    def are_on(self, mask: Operand) -> list[str]:
        """Whether each lane is on."""
        bits = self.bits(mask)
        return [self.emit(f"icmp ne i64 {self.emit(f'and i64 {bits}, {1 << k}')}, 0") for k in range(self.lanes)]

    def lowest_bit(self, bits: str) -> str:
        return self.call_external("i64", "llvm.cttz.i64", ["i64", "i1"], [bits, "true"])

    def lane_numbers(self) -> Operand:
        return varying("i64", f"<{', '.join(f'i64 {k}' for k in range(self.lanes))}>")
