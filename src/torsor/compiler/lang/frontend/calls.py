"""The typing rules of calls: of compiled functions, constructors, traced kernels, and Python's own functions."""

import ast
import functools
import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from torsor.compiler.lang.declarations import Function, kernel_signature
from torsor.compiler.lang.frontend.operators import alike, cast, compare, constant, convert, once, truth
from torsor.compiler.lang.source import Refusal
from torsor.compiler.lang.tree import (
    Call,
    Constant,
    Expression,
    IndirectCall,
    KernelCall,
    Let,
    Operation,
    Operator,
    Pack,
    StackMemory,
    Variable,
)
from torsor.compiler.lang.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBERS,
    VEC,
    BufferType,
    FunctionType,
    KernelType,
    StructType,
    TupleType,
    Type,
    buffer_of,
    loaded,
    members,
    type_of,
)
from torsor.compiler.lang.values import Vec
from torsor.errors import quoted

_OF_ONE_FLOAT: list[Operator] = ["sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan"]
_OF_FLOATS: dict[Any, tuple[Operator, int]] = {getattr(math, name): (name, 1) for name in _OF_ONE_FLOAT}
_OF_FLOATS |= {math.atan2: ("atan2", 2), math.copysign: ("copysign", 2), np.floor: ("floor", 1), np.ceil: ("ceil", 1)}
_VEC_METHODS: dict[str, Operator] = {"cross": "cross", "min": "min", "max": "max", "copysign": "copysign"}
_VEC_METHODS["where"] = "where"


class Arguments(NamedTuple):
    positional: list[Expression]
    keywords: dict[str, Expression]

    def applied(
        self, name: str, parameters: dict[str, Type], use: Callable[[tuple[Expression, ...]], Expression]
    ) -> Expression:
        """What `use` makes of the arguments in the parameters' order and types. They are evaluated as written."""
        given = dict(zip(parameters, self.positional, strict=False))
        wrong = [key for key in self.keywords if key in given or key not in parameters]
        missing = [key for key in parameters if key not in given and key not in self.keywords]
        if wrong or missing or len(self.positional) > len(parameters):
            fault = f"has no place for {quoted(wrong)}" if wrong else f"lacks {quoted(missing)}"
            fault = fault if wrong or missing else "has too many arguments"
            raise Refusal(f"This call {fault}. Write {name}({', '.join(parameters)}).")
        given |= self.keywords
        values = {key: convert(value, parameters[key], f'"{key}" of {name}') for key, value in given.items()}
        if list(values) == list(parameters):
            return use(tuple(values.values()))
        temporaries = {key: Variable(value.type, "") for key, value in values.items()}
        result = use(tuple(temporaries[key] for key in parameters))
        for key in reversed(values):
            result = Let(result.type, temporaries[key], values[key], result)
        return result


def signature_of(function: Function) -> tuple[dict[str, Type], Type]:
    """The types of the parameters by name, and that of the result."""
    declared = inspect.signature(function.python).parameters
    for name, parameter in declared.items():
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD or parameter.default is not parameter.empty:
            raise Refusal(f'"{name}" of {function.python.__name__} must be a plain parameter, with no default or `*`.')
    if bare := [name for name in (*declared, "return") if name not in function.annotations]:
        raise Refusal(f"{function.python.__name__} has no type for {quoted(bare)}. Write `x: float` and `-> None`.")
    parameters = {name: loaded(type_of(function.annotations[name])) for name in declared}
    return parameters, loaded(type_of(function.annotations["return"]))


def call_static(callee: Any, given: Arguments) -> Expression:
    """A call of something that the module names."""
    if isinstance(callee, Function):
        parameters, result = signature_of(callee)
        return given.applied(callee.python.__name__, parameters, lambda values: Call(result, callee, values))
    if callee is Vec:
        return given.applied("Vec", dict.fromkeys("xyz", FLOAT), lambda values: Operation(VEC, "vec", values))
    if isinstance(callee, type) and hasattr(callee, "_fields") and isinstance(kind := type_of(callee), TupleType):
        parameters = {member.name: member.type for member in members(kind)}
        return given.applied(kind.name, parameters, lambda values: Pack(kind, values))
    name = getattr(callee, "__name__", type(callee).__name__)
    if callable(callee) and callee in _OF_FLOATS:
        operator, count = _OF_FLOATS[callee]
        return given.applied(name, dict.fromkeys("xy"[:count], FLOAT), lambda xs: Operation(FLOAT, operator, xs))
    if callee in (min, max) and len(given.positional) > 1 and not given.keywords:
        return _extreme("min" if callee is min else "max", given.positional)
    if callable(callee) and callee in _OF_ONE_VALUE and len(given.positional) == 1 and not given.keywords:
        return _OF_ONE_VALUE[callee](given.positional[0])
    if callable(callee) and callee in (min, max, *_OF_ONE_VALUE):
        raise Refusal(f"Write {name}({'a, b' if callee in (min, max) else 'x'}), with no other arguments.")
    if isinstance(callee, type):
        advice = "A loop cannot allocate: take it as a parameter, or write one_on_stack or on_stack"
    elif inspect.isfunction(callee):
        advice = "Mark it @compiled"
    else:
        known = sorted(function.__name__ for function in (min, max, *_OF_FLOATS, *_OF_ONE_VALUE))
        advice = f"Of Python's own functions and those of math, a loop has {', '.join(dict.fromkeys(known))}"
    raise Refusal(f"{name} cannot be called in a loop. {advice}.")


def call_method(receiver: Expression, name: str, given: Arguments) -> Expression:
    """A call of a method of a Vec."""
    if name not in _VEC_METHODS:
        raise Refusal(f'A Vec has no method "{name}". It has {quoted(_VEC_METHODS)}, and `a @ b` is the dot product.')
    parameters: dict[str, Type] = dict.fromkeys(("positive", "otherwise") if name == "where" else ("other",), VEC)
    return given.applied(name, parameters, lambda values: Operation(VEC, _VEC_METHODS[name], (receiver, *values)))


def call_address(target: Expression, given: Arguments, line: int) -> Expression:
    """A call of the compiled loop or the traced kernel that a value points to."""
    kind = target.type
    if isinstance(kind, FunctionType):
        parameters = {f"argument{k}": parameter for k, parameter in enumerate(kind.parameters, start=1)}
        return given.applied("loop", parameters, lambda values: IndirectCall(kind.result, target, values, line))
    if not isinstance(kind, KernelType):
        raise Refusal(f"A {kind} cannot be called.")
    signature = kernel_signature(kind.declaration)
    if len(given.positional) != signature.is_batched:
        rows = "a number of rows, and then " if signature.is_batched else ""
        raise Refusal(f"{kind} takes {rows}all its arguments by name.")
    parameters = {"the number of rows": INT}
    for name, item, length, _ in signature.parameters:
        parameters[name] = type_of(item) if length is None else buffer_of(type_of(item))
    given = Arguments(given.positional or [constant(1)], given.keywords)
    return given.applied(kind.name, parameters, lambda xs: KernelCall(INT, target, signature, xs[0], xs[1:], line))


def stack_memory(annotation: Any, length: Expression | None) -> Expression:
    """A call of `on_stack`, or with no length, of `one_on_stack`."""
    kind = type_of(annotation)
    if length is None:
        if not isinstance(kind, StructType):
            raise Refusal(f"one_on_stack takes a Struct. For a {kind}, write a variable.")
        return StackMemory(kind, 1)
    if not (isinstance(length, Constant) and length.type is INT and length.value > 0):
        raise Refusal(
            "The length of on_stack must be a positive constant. For any other, take a Buffer as a parameter."
        )
    return StackMemory(buffer_of(kind), int(length.value))


def _extreme(name: Operator, values: Iterable[Expression]) -> Expression:
    numbers = [_number(value, f"Write a.{name}(b) for Vecs.") for value in values]
    numbers = list(alike(*(cast(x, INT) if x.type is BOOL else x for x in numbers)))
    return functools.reduce(lambda a, b: Operation(a.type, name, (a, b)), numbers)


def _number(value: Expression, advice: str = "Take one of its numbers.") -> Expression:
    if value.type not in NUMBERS:
        raise Refusal(f"A number is needed here, not {value.type}. {advice}")
    return value


def _abs(x: Expression) -> Expression:
    x = x if x.type in (VEC, FLOAT) else cast(_number(x), INT)
    return Operation(x.type, "abs", (x,))


def _len(x: Expression) -> Expression:
    if isinstance(x.type, TupleType):
        return Let(INT, Variable(x.type, ""), x, constant(len(x.type.items)))
    if not isinstance(x.type, BufferType):
        raise Refusal(f"len takes a Buffer or a tuple, not {x.type}.")
    return Operation(INT, "length", (x,))


def _float(x: Expression) -> Expression:
    return cast(_number(x), FLOAT)


_OF_ONE_VALUE: dict[Any, Callable[[Expression], Expression]] = {
    abs: _abs,
    len: _len,
    bool: truth,
    int: lambda x: cast(_number(x), INT),
    float: _float,
    math.floor: lambda x: cast(Operation(FLOAT, "floor", (_float(x),)), INT),
    math.ceil: lambda x: cast(Operation(FLOAT, "ceil", (_float(x),)), INT),
    math.isnan: lambda x: once(_float(x), lambda y: compare(ast.NotEq(), y, y)),
    math.isinf: lambda x: compare(ast.Eq(), _abs(_float(x)), constant(math.inf)),
    math.isfinite: lambda x: compare(ast.Lt(), _abs(_float(x)), constant(math.inf)),
}
