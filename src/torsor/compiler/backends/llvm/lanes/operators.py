"""LLVM IR for the operators of the typed tree, in lanes. Each rounds as its twin in `loops/operators.py` does."""

import functools

from torsor.compiler.backends.llvm.lanes.operands import FALSE, TRUE, LaneBuilder, Operand, Value, uniform
from torsor.compiler.backends.llvm.loops import elementwise
from torsor.compiler.backends.llvm.loops.operators import is_over_positive
from torsor.compiler.backends.llvm.loops.registers import registers
from torsor.compiler.lang.tree import Operation
from torsor.compiler.lang.types import BOOL, FLOAT, POSE, VEC, Type


def operate(out: LaneBuilder, node: Operation, values: list[Value]) -> Value:
    """Applies an operation to the values of its operands."""
    kind = node.operands[0].type
    x = values[0][0]
    match node.operator:
        case "matmul":
            return _matmul(out, kind, *values)
        case "matmul_add":
            return _times(out, *values)
        case "pick":
            return _pick(out, x, values[1:])
        case "entry":
            return _pick(out, values[1][0], [(entry,) for entry in values[0]])
        case "length":
            return values[0][1:]
        case "is_null" if x.name[0] != "%":
            return (TRUE if x.name == "null" else FALSE,)
        case "is_null":
            return (uniform("i1", out.emit(f"icmp eq ptr {x.name}, null")),)
        case "convert" if node.type is VEC:
            return x, x, x
        case "convert":
            converted = elementwise.convert(out, out.type_of(x), x.name, kind, node.type)
            return (Operand(registers(node.type)[0], (converted,), x.is_varying),)
        case "vec":
            return tuple(value[0] for value in values)
        case "cross":
            return _cross(out, *values)
        case "not":
            return (out.negation(x),)
        case "and" | "or" if kind is BOOL:
            return ((out.both if node.operator == "and" else out.either)(x, values[1][0]),)
    element = "i1" if node.type is BOOL else x.element
    results = tuple(_apply(out, node, element, entries) for entries in zip(*values, strict=True))
    return (functools.reduce(out.both, results),) if node.type is BOOL else results


def _apply(out: LaneBuilder, node: Operation, element: str, operands: Value) -> Operand:
    operands = out.alike(*operands)
    given = node.operator, out.type_of(operands[0]), [x.name for x in operands]
    if (kind := node.operands[0].type) in (FLOAT, VEC):
        name = elementwise.of_floats(out, *given, is_of_vecs=kind is VEC)
    else:
        name = elementwise.of_ints(out, *given, is_over_positive=is_over_positive(node))
    return Operand(element, (name,), operands[0].is_varying)


def _floats(out: LaneBuilder, name: str, *operands: Operand) -> Operand:
    first, *_ = operands = out.alike(*operands)
    return first._replace(names=(elementwise.of_floats(out, name, out.type_of(first), [x.name for x in operands]),))


def _pick(out: LaneBuilder, index: Operand, choices: list[Value]) -> Value:
    if index.name.isdecimal():
        return choices[int(index.name)]
    picked = choices[0]
    for k, choice in enumerate(choices[1:], start=1):
        picked = out.select_all(out.compare("eq", index, uniform("i64", str(k))), choice, picked)
    return picked


def _dot(out: LaneBuilder, u: Value, v: Value) -> Operand:
    x, y, z = (_floats(out, "multiply", a, b) for a, b in zip(u, v, strict=True))
    return _floats(out, "add", _floats(out, "add", x, y), z)


def _cross(out: LaneBuilder, u: Value, v: Value) -> Value:
    return tuple(
        _floats(out, "subtract", _floats(out, "multiply", u[i], v[j]), _floats(out, "multiply", v[i], u[j]))
        for i, j in ((1, 2), (2, 0), (0, 1))
    )


def _times(out: LaneBuilder, A: Value, v: Value, total: Value = ()) -> Value:
    for k in range(3):
        name = "multiply_add" if total else "multiply"
        total = tuple(_floats(out, name, A[3 * k + i], v[k], *total[i : i + 1]) for i in range(3))
    return total


def _matmul(out: LaneBuilder, left: Type, a: Value, b: Value) -> Value:
    """A Mat is three columns, and a Pose is those and then its origin."""
    columns = [b[k : k + 3] for k in range(0, len(b), 3)]
    if left is VEC:
        return tuple(_dot(out, a, column) for column in columns)
    product = [x for column in columns for x in _times(out, a, column)]
    if left == POSE:
        product[-3:] = (_floats(out, "add", x, origin) for x, origin in zip(product[-3:], a[9:], strict=True))
    return tuple(product)
