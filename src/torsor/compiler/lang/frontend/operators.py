"""The typing rules of conversions and operators. Each function takes typed operands, and gives the typed result."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

from torsor.compiler.lang.source import Refusal
from torsor.compiler.lang.tree import Constant, Expression, Field, Item, Let, Load, Operation, Operator, Pack, Variable
from torsor.compiler.lang.types import (
    BOOL,
    FLOAT,
    INT,
    MAT,
    NUMBERS,
    POSE,
    VEC,
    BufferType,
    TupleType,
    Type,
    loaded,
    members,
    tuple_of,
    type_of,
)

_ARITHMETIC: dict[type, Operator] = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_BITWISE: dict[type, Operator] = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
_OF_INTS: dict[type, Operator] = {ast.LShift: "shift_left", ast.RShift: "shift_right", ast.FloorDiv: "floor_divide"}
_COMPARISONS: dict[type, Operator] = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">"}
_COMPARISONS[ast.GtE] = ">="
_PRODUCTS = {(VEC, VEC): FLOAT, (MAT, VEC): VEC, (VEC, MAT): VEC, (MAT, MAT): MAT, (POSE, VEC): VEC, (POSE, POSE): POSE}

# What is worked out at once on constant ints, so that a length, a step or an exponent may be written as a formula.
_FOLDED: dict[Operator, Callable[..., int]] = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}


def constant(value: Any) -> Expression:
    """A Python number, or a tuple of them."""
    if isinstance(value, bool):
        return Constant(BOOL, value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise Refusal(f"{value} does not fit in an int, which has 64 bits. Write it as a float.")
        return Constant(INT, int(value))
    if isinstance(value, float):
        return Constant(FLOAT, float(value))
    if isinstance(value, tuple) and value:
        items = pack(*map(constant, value))
        return pack_as(type_of(type(value)), list(items.items)) if hasattr(value, "_fields") else items
    raise Refusal(f"A {type(value).__name__} is no value in a loop. A constant must be a number, a tuple or a Table.")


def pack(*items: Expression) -> Pack:
    return Pack(tuple_of(*(part.type for part in items)), items)


def pack_as(kind: Type, items: list[Expression]) -> Pack:
    """A tuple of this type, from as many values as it has."""
    assert isinstance(kind, TupleType)
    converted = (convert(x, m.type, f'Field "{m.name}" of {kind}') for x, m in zip(items, members(kind), strict=True))
    return Pack(kind, tuple(converted))


def item(whole: Expression, index: int) -> Expression:
    """One value of a tuple. If the tuple is in memory, only that value is loaded."""
    assert isinstance(whole.type, TupleType)
    kind = loaded(whole.type.items[index])
    if isinstance(whole, Load):
        member = members(whole.type)[index]
        return Load(kind, Field(member.type, whole.place, member))
    return Item(kind, whole, index)


def once(value: Expression, use: Callable[[Expression], Expression]) -> Expression:
    """What `use` makes of a value that is evaluated once, however often it is mentioned."""
    if isinstance(value, Constant | Variable):
        return use(value)
    temporary = Variable(value.type, "")
    body = use(temporary)
    return Let(body.type, temporary, value, body)


def convert(value: Expression, wanted: Type, what: str) -> Expression:
    """Widens a bool to an int and an int to a float, in tuples too. `what` names the receiver, for the error."""
    given = value.type
    wanted = loaded(wanted)
    if given == wanted:
        return value
    if given in NUMBERS and wanted in NUMBERS and NUMBERS.index(given) < NUMBERS.index(wanted):
        return cast(value, wanted)
    if isinstance(wanted, TupleType) and wanted.named is None and _length(given) == len(wanted.items):
        if isinstance(value, Pack):
            return pack_as(wanted, list(value.items))
        return once(value, lambda whole: pack_as(wanted, [item(whole, k) for k in range(_length(given))]))
    advice = ""
    if wanted in NUMBERS and given in NUMBERS:
        advice = f" Write {wanted}(...) to convert it."
    elif wanted is VEC and given in NUMBERS:
        advice = " Write Vec(x, y, z)."
    raise Refusal(f"{what} takes {wanted}, not {given}.{advice}")


def cast(value: Expression, wanted: Type) -> Expression:
    """A number as any other kind of number, or as a Vec."""
    if value.type is wanted:
        return value
    if wanted is VEC:
        return Operation(VEC, "convert", (cast(value, FLOAT),))
    if isinstance(value, Constant) and value.type is not FLOAT:
        return Constant(wanted, wanted.annotation(value.value))
    return Operation(wanted, "convert", (value,))


def truth(value: Expression) -> Expression:
    if value.type not in NUMBERS:
        advice = "Write `len(x) > 0`." if isinstance(value.type, BufferType) else "Compare it with something."
        raise Refusal(f"A {value.type} is neither true nor false. {advice}")
    return cast(value, BOOL)


def common_type(a: Type, b: Type) -> Type:
    """The narrowest type that both convert to."""
    a, b = loaded(a), loaded(b)
    if a == b:
        return a
    if a in NUMBERS and b in NUMBERS:
        return max(a, b, key=NUMBERS.index)
    if isinstance(a, TupleType) and isinstance(b, TupleType) and len(a.items) == len(b.items):
        return tuple_of(*map(common_type, a.items, b.items))
    raise Refusal(f"One choice is {a} and another is {b}. Give them the same type.")


def alike(*values: Expression) -> tuple[Expression, ...]:
    """The values, converted to their common type."""
    kind = functools.reduce(common_type, (value.type for value in values))
    return tuple(convert(value, kind, "The choice") for value in values)


def unary(node: ast.unaryop, x: Expression) -> Expression:
    if isinstance(node, ast.USub) and isinstance(x, Constant):
        return constant(-x.value)
    if isinstance(node, ast.USub | ast.UAdd) and x.type in (*NUMBERS, VEC):
        x = cast(x, INT) if x.type is BOOL else x
        return x if isinstance(node, ast.UAdd) else Operation(x.type, "negate", (x,))
    if isinstance(node, ast.Invert) and x.type is INT:
        return Operation(INT, "xor", (x, constant(-1)))
    raise Refusal(f"This operator does not take {x.type}. Apply it to each number, or write `not` for a bool.")


def binary(node: ast.operator, a: Expression, b: Expression) -> Expression:
    sign = type(node)
    types = {a.type, b.type}
    if sign is ast.MatMult and (a.type, b.type) in _PRODUCTS:
        return Operation(_PRODUCTS[a.type, b.type], "matmul", (a, b))
    if sign in _ARITHMETIC and types <= {*NUMBERS, VEC}:
        kind = VEC if VEC in types else FLOAT if FLOAT in types or sign is ast.Div else INT
        return _operation(kind, _ARITHMETIC[sign], a, b)
    if sign in _BITWISE and types <= {BOOL, INT}:
        return _operation(common_type(a.type, b.type), _BITWISE[sign], a, b)
    if sign in _OF_INTS and types <= {BOOL, INT}:
        return _operation(INT, _OF_INTS[sign], a, b)
    if sign is ast.Mod and types <= {*NUMBERS}:
        return _operation(FLOAT if FLOAT in types else INT, "modulo", a, b)
    if sign is ast.Pow and types <= {*NUMBERS}:
        return _power(a, b)
    symbol = ast.unparse(ast.BinOp(ast.Name("a"), node, ast.Name("b")))[2:-2]
    advice = {
        "@": "Write it for Vec @ Vec, Mat @ Vec, Vec @ Mat, Mat @ Mat, Pose @ Vec or Pose @ Pose.",
        "//": "For floats, write math.floor(a / b).",
        "**": "For a Vec, write v * v.",
    }.get(symbol, "Write it for each Vec or number that they hold." if sign in _ARITHMETIC else "Convert with int().")
    raise Refusal(f"There is no {a.type} {symbol} {b.type}. {advice}")


def compare(node: ast.cmpop, a: Expression, b: Expression) -> Expression:
    if isinstance(node, ast.In | ast.NotIn):
        if not isinstance(b.type, TupleType):
            raise Refusal(f"`in` takes a tuple, not {b.type}. Write a loop.")
        found = once(a, lambda x: once(b, lambda choices: _is_among(x, choices)))
        return found if isinstance(node, ast.In) else Operation(BOOL, "not", (found,))
    if type(node) not in _COMPARISONS:
        raise Refusal("`is` can only ask whether the address of code is None. Write == for numbers.")
    if a.type is b.type is VEC and isinstance(node, ast.LtE):
        return Operation(BOOL, "<=", (a, b))
    if a.type not in NUMBERS or b.type not in NUMBERS:
        raise Refusal(f"{a.type} and {b.type} cannot be compared so. Compare numbers, or write Vec <= Vec.")
    kind = FLOAT if FLOAT in (a.type, b.type) else INT
    return Operation(BOOL, _COMPARISONS[type(node)], (cast(a, kind), cast(b, kind)))


def _length(kind: Type) -> int:
    return len(kind.items) if isinstance(kind, TupleType) else -1


def _is_among(x: Expression, choices: Expression) -> Expression:
    tests = (compare(ast.Eq(), x, item(choices, k)) for k in range(_length(choices.type)))
    return functools.reduce(lambda a, b: Operation(BOOL, "or", (a, b)), tests)


def _operation(kind: Type, name: Operator, a: Expression, b: Expression) -> Expression:
    if kind is INT and name in _FOLDED and isinstance(a, Constant) and isinstance(b, Constant):
        return constant(_FOLDED[name](int(a.value), int(b.value)))
    a, b = cast(a, kind), cast(b, kind)
    if kind in (FLOAT, VEC) and name in ("add", "subtract"):
        return _sum(name, a, b)
    return Operation(kind, name, (a, b))


def _sum(name: Operator, a: Expression, b: Expression) -> Expression:
    """A sum or a difference, fused with a product that is written in it. Every back end then rounds alike."""

    def signed(x: Expression) -> Expression:
        return x if name == "add" else Operation(x.type, "negate", (x,))

    match a, b:
        case _, Operation(kind, "multiply", (x, y)):
            return once(a, lambda first: Operation(kind, "multiply_add", (signed(x), y, first)))
        case _, Operation(kind, "matmul", (A, x)) if A.type == MAT:
            return once(a, lambda first: Operation(kind, "matmul_add", (A, signed(x), first)))
        case Operation(kind, "multiply", (x, y)), _:
            return Operation(kind, "multiply_add", (x, y, signed(b)))
    return Operation(a.type, name, (a, b))


def _power(base: Expression, exponent: Expression) -> Expression:
    """A constant, positive, whole exponent multiplies by repeated squaring. Any other gives a float."""
    if not (isinstance(exponent, Constant) and exponent.type is INT and exponent.value > 0):
        return _operation(FLOAT, "power", base, exponent)
    kind = common_type(base.type, INT)

    def raised(x: Expression, n: int, factor: Expression | None) -> Expression:
        """factor·xⁿ."""
        if n & 1:
            factor = x if factor is None else _operation(kind, "multiply", factor, x)
        if n == 1:
            assert factor is not None
            return factor
        return once(_operation(kind, "multiply", x, x), lambda square: raised(square, n >> 1, factor))

    return once(cast(base, kind), lambda x: raised(x, int(exponent.value), None))
