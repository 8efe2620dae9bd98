"""LLVM IR for the operators of the typed tree, with a Vec in one register.

Dot and cross products fuse no product with a sum: u × u must be exactly zero.
"""

from torsor.compiler.backends.llvm.builder import Builder
from torsor.compiler.backends.llvm.loops.elementwise import convert, of_floats, of_ints
from torsor.compiler.backends.llvm.loops.registers import VECTOR, Value, registers
from torsor.compiler.lang.tree import Constant, Operation
from torsor.compiler.lang.types import FLOAT, MAT, POSE, VEC, Type


def operate(out: Builder, node: Operation, values: list[Value]) -> Value:
    """Applies an operation to the values of its operands."""
    kind = node.operands[0].type
    xs = [value[0] for value in values]
    match node.operator:
        case "matmul":
            return _matmul(out, kind, values[0], node.operands[1].type, values[1])
        case "matmul_add":
            return [_times(out, values[0], xs[1], xs[2])]
        case "pick":
            return _pick(out, node.type, xs[0], values[1:])
        case "length":
            return [values[0][1]]
        case "is_null":
            return [out.emit(f"icmp eq ptr {xs[0]}, null")]
        case "convert" if node.type is VEC:
            return [shuffle(out, vector(out, xs), 0, 0, 0)]
        case "convert":
            return [convert(out, registers(kind)[0], xs[0], kind, node.type)]
        case "vec":
            return [vector(out, xs)]
        case "entry":
            return [out.emit(f"extractelement {VECTOR} {xs[0]}, i64 {xs[1]}")]
        case "cross":
            return [_cross(out, *xs)]
        case "<=" if kind is VEC:
            return [_are_all_at_most(out, *xs)]
        case name if kind in (FLOAT, VEC):
            return [of_floats(out, name, registers(kind)[0], xs, is_of_vecs=kind is VEC)]
    return [of_ints(out, node.operator, registers(kind)[0], xs, is_over_positive=is_over_positive(node))]


def is_over_positive(node: Operation) -> bool:
    """Whether its last operand is a constant above zero."""
    return isinstance(last := node.operands[-1], Constant) and last.value > 0


def _pick(out: Builder, kind: Type, index: str, choices: list[Value]) -> Value:
    picked = choices[0]
    for k, choice in enumerate(choices[1:], start=1):
        is_chosen = out.emit(f"icmp eq i64 {index}, {k}")
        each = zip(registers(kind), choice, picked, strict=True)
        picked = [out.emit(f"select i1 {is_chosen}, {register} {a}, {register} {b}") for register, a, b in each]
    return picked


def vector(out: Builder, entries: list[str]) -> str:
    whole = "poison"
    for k, entry in enumerate(entries):
        whole = out.emit(f"insertelement {VECTOR} {whole}, double {entry}, i64 {k}")
    return whole


def shuffle(out: Builder, v: str, i: int, j: int, k: int) -> str:
    return out.shuffle(VECTOR, v, "poison", (i, j, k))


def as_four(out: Builder, kind: str, v: str) -> str:
    """A vector of three entries, with a fourth that may be anything."""
    return out.shuffle(kind, v, "poison", (0, 1, 2, "poison"))


def first_three_bits(out: Builder, tests: str) -> str:
    """An i4 with the first three of four tests. From a vector of three, LLVM would take them one at a time."""
    bits = out.emit(f"bitcast <4 x i1> {out.emit(f'freeze <4 x i1> {tests}')} to i4")
    return out.emit(f"and i4 {bits}, 7")


def _are_all_at_most(out: Builder, u: str, v: str) -> str:
    tests = of_floats(out, "<=", "<4 x double>", [as_four(out, VECTOR, x) for x in (u, v)])
    return out.emit(f"icmp eq i4 {first_three_bits(out, tests)}, 7")


def _dot(out: Builder, u: str, v: str) -> str:
    products = out.emit(f"fmul {VECTOR} {u}, {v}")
    x, y, z = (out.emit(f"extractelement {VECTOR} {products}, i64 {k}") for k in range(3))
    return out.emit(f"fadd double {out.emit(f'fadd double {x}, {y}')}, {z}")


def _cross(out: Builder, u: str, v: str) -> str:
    """u × v = (u·v.yzx − v·u.yzx).yzx, which takes three shuffles where the textbook's form takes four."""
    left = out.emit(f"fmul {VECTOR} {u}, {shuffle(out, v, 1, 2, 0)}")
    right = out.emit(f"fmul {VECTOR} {v}, {shuffle(out, u, 1, 2, 0)}")
    return shuffle(out, out.emit(f"fsub {VECTOR} {left}, {right}"), 1, 2, 0)


def _times(out: Builder, columns: Value, v: str, *total: str) -> str:
    """R·v, as a sum of R's columns, which may start from another vector."""
    for k in range(3):
        name = "multiply_add" if total else "multiply"
        total = (of_floats(out, name, VECTOR, [columns[k], shuffle(out, v, k, k, k), *total]),)
    return total[0]


def _matmul(out: Builder, left: Type, a: Value, right: Type, b: Value) -> Value:
    """A Mat is three columns, and a Pose is those and then its origin."""
    if left is VEC:
        dots = [_dot(out, a[0], column) for column in b]
        return [vector(out, dots)] if right == MAT else dots
    product = [_times(out, a, column) for column in b]
    if left == POSE:
        product[-1] = of_floats(out, "add", VECTOR, [product[-1], a[3]])
    return product
