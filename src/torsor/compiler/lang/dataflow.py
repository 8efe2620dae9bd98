"""Which variables each branch and loop of a function changes that are read later, and what its parts cost."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from torsor.compiler.lang import tree
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.tree import Body, Definition, Expression, Place, Statement, Variable
from torsor.compiler.lang.types import VEC, TupleType, Type

_DEAR = ("divide", "sqrt")  # Each costs about as much as `_DEARNESS` others.
_DEARNESS = 6
_CALLING = ("power", "floor_divide", "modulo", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2")


class Changes(NamedTuple):
    """The variables that a statement may change, and that are live where its paths meet."""

    at_end: tuple[Variable, ...]
    at_top: tuple[Variable, ...]  # Of a loop.


@functools.cache
def changes_in(definition: Definition) -> dict[Statement, Changes]:
    """Live-variable analysis, for each `If`, `While` and `For`."""
    found: dict[Statement, Changes] = {}

    def before(body: Body, live: set[Variable], onward: set[Variable], after: set[Variable]) -> set[Variable]:
        """What is live before a body, given what is at its end, after a `continue` and after a `break`."""
        for node in reversed(body):
            match node:
                case tree.Assign(variable, value):
                    live = live - {variable} | _read(value)
                case tree.If(test, then, otherwise):
                    found[node] = Changes(_among(_assigned(then + otherwise), live), ())
                    live = _read(test) | before(then, live, onward, after) | before(otherwise, live, onward, after)
                case tree.While() | tree.For():
                    top = live if isinstance(node, tree.For) else live | _read(node.test) if node.test else set()
                    top = top | before(node.body, set(), set(), live)
                    before(node.body, top, top, live)
                    found[node] = Changes(_among(node.assigned, live), _among(node.assigned, top))
                    live = top | _read(node.start) | _read(node.stop) if isinstance(node, tree.For) else top
                case tree.Continue() | tree.Break():
                    live = onward if isinstance(node, tree.Continue) else after
                case _:
                    live = _read(node) if isinstance(node, tree.Return) else live | _read(node)
        return live

    before(definition.body, set(), set(), set())
    return found


@functools.cache
def cost_of(node: Statement | Expression | Place) -> float:
    """About how many instructions it takes to run all of it, or inf unless that is harmless where it is not wanted."""
    match node:
        case tree.Call(_, function):
            is_plain = not function.is_shared and function.__module__ != "torsor.compiler.lang.lanes"
            own = sum(map(cost_of, translate(function).body)) if is_plain else math.inf
        case tree.Operation(_, "matmul" | "matmul_add" | "cross"):
            own = max(3 * _numbers_in(node.type), 5)
        case tree.Operation(kind, name) if name not in _CALLING:
            own = (3 if kind is VEC else 1) * (_DEARNESS if name in _DEAR else name not in ("entry", "vec", "convert"))
        case tree.Load(kind):
            own = _numbers_in(kind)
        case tree.Operation() | tree.Element() | tree.Store() | tree.While() | tree.For():
            return math.inf
        case tree.IndirectCall() | tree.KernelCall():
            return math.inf
        case _:
            own = 0
    return own + sum(map(cost_of, parts_of(node)))


def _numbers_in(kind: Type) -> int:
    return sum(map(_numbers_in, kind.items)) if isinstance(kind, TupleType) else 3 if kind is VEC else 1


def _among(variables: list[Variable], live: set[Variable]) -> tuple[Variable, ...]:
    return tuple(variable for variable in dict.fromkeys(variables) if variable in live)


def parts_of(node: Any) -> Iterator[Any]:
    """The statements, expressions and places that are directly within one."""
    for name in node.__match_args__ if hasattr(node, "__match_args__") else ():
        part = getattr(node, name)
        for each in part if type(part) in (list, tuple) else (part,):
            if isinstance(each, Statement | Expression | Place):
                yield each


@functools.cache
def _read(node: Statement | Expression | Place) -> set[Variable]:
    return {node} if isinstance(node, Variable) else set().union(*map(_read, parts_of(node)))


def _assigned(body: Body) -> list[Variable]:
    found = []
    for node in body:
        match node:
            case tree.Assign(variable):
                found.append(variable)
            case tree.If(_, then, otherwise):
                found += _assigned(then + otherwise)
            case tree.While() | tree.For():
                found += node.assigned
    return found
