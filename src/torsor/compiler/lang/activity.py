"""Activity analysis: which memory, variables and calls of a program may matter to its derivatives.

A float that only reaches comparisons needs no slopes. A function whose result needs none, and which stores nothing
that has any, runs in its plain form.
"""

import functools
from collections.abc import Iterator
from typing import Any, cast

from torsor.compiler.lang import slopes, tree
from torsor.compiler.lang.dataflow import parts_of
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.slopes import SlopeRules
from torsor.compiler.lang.tree import Expression, Place, Statement, Variable
from torsor.compiler.lang.types import FLOAT, VEC, BufferType, StructType, TupleType, Type, members


class Activity:
    def __init__(self, rules: SlopeRules) -> None:
        self._constant = rules.constant
        self._plain = cast(frozenset[Function], rules.plain)
        self._replaced = cast(dict[Function, Function], dict(rules.replaced))
        self.has_slopes = functools.cache(self._has_slopes)
        self.wanted_in = functools.cache(self._wanted_in)
        self._must_record = functools.cache(self._finds_it_must_record)

    def _has_slopes(self, kind: Type) -> bool:
        """Whether a value of this type may have slopes, or point to what may."""
        if kind.annotation in self._constant:
            return False
        if isinstance(kind, BufferType):
            return self.has_slopes(kind.item)
        if isinstance(kind, TupleType):
            return any(map(self.has_slopes, kind.items))
        if isinstance(kind, StructType):
            return any(isinstance(m.type, StructType) or self.has_slopes(m.type) for m in members(kind))
        return kind in (FLOAT, VEC)

    def is_active(self, place: Place) -> bool:
        """Whether what is stored in a place may have slopes."""
        if not self.has_slopes(place.type):
            return False
        if isinstance(place, tree.Field):
            return (place.record.type.annotation, place.member.name) not in self._constant and self.is_active(
                place.record
            )
        pointer = root_of(place)
        return not isinstance(pointer, tree.Load) or self.is_active(pointer.place)

    def taped_callee(self, caller: Function, callee: Function, *, is_wanted: bool) -> Function | None:
        """The function whose taped form a call runs, or `None` if it runs the plain one."""
        stand_in = self._replaced.get(callee, callee)
        if callee in self._plain or stand_in is caller:
            return None
        is_wanted = is_wanted and self.has_slopes(translate(callee).result)
        return stand_in if is_wanted or self._must_record(stand_in) else None

    def _finds_it_must_record(self, function: Function) -> bool:
        """Whether it does more with slopes than to return them."""
        if function is cast(Any, slopes.has_slope):
            return True
        for node in _within(*translate(function).body):
            match node:
                case tree.Store(place) if self.is_active(place):
                    return True
                case tree.KernelCall() | tree.IndirectCall():
                    return True
                case tree.Call(_, callee) if self.taped_callee(function, callee, is_wanted=False):
                    return True
        return False

    def _wanted_in(self, function: Function) -> frozenset[Variable]:
        """The variables whose slopes may reach memory or the result."""
        definition = translate(function)
        if function.__module__ == slopes.__name__:
            return frozenset(definition.parameters[-1:])
        wanted = set[Variable]()

        def visit(node: Statement | Expression | Place, is_wanted: bool) -> None:
            if isinstance(node, Expression):
                is_wanted &= self.has_slopes(node.type)
            match node:
                case Variable():
                    wanted.update([node] * is_wanted)
                case tree.Assign(variable, value):
                    visit(value, variable in wanted)
                case tree.Let(_, variable, value, body):
                    visit(body, is_wanted)
                    visit(value, variable in wanted)
                case tree.Store(place, value):
                    visit(place, self.is_active(place))
                    visit(value, self.is_active(place))
                case tree.Load(_, place):
                    visit(place, is_wanted and self.is_active(place))
                case tree.Call(_, callee, arguments):
                    taped = self.taped_callee(function, callee, is_wanted=is_wanted)
                    for k, argument in enumerate(arguments):
                        visit(argument, taped is not None and translate(taped).parameters[k] in self.wanted_in(taped))
                case _:
                    is_wanted |= isinstance(node, tree.Return | tree.IndirectCall | tree.KernelCall)
                    for part in parts_of(node):
                        visit(part, is_wanted)

        count = -1
        while len(wanted) > count:
            count = len(wanted)
            for statement in reversed(definition.body):
                visit(statement, False)
        return frozenset(wanted)


def root_of(place: Place) -> Expression:
    """The Struct or the buffer that a place is in."""
    while isinstance(place, tree.Field):
        place = place.record
    return place.struct if isinstance(place, tree.Pointee) else cast(tree.Element, place).buffer


def _within(*nodes: Any) -> Iterator[Any]:
    for node in nodes:
        yield node
        yield from _within(*parts_of(node))
