"""The derivative of each operator of the loop language.

Within an expression, a value's differential is a sum of partials times nodes, which the chain rule scales and joins.
It goes on the tape, and becomes one node, only where it is used more than once.
"""

from typing import NamedTuple, TypeAlias

from torsor.compiler.backends.llvm.builder import Builder, float_literal
from torsor.compiler.backends.llvm.loops.elementwise import literal, of_floats, select
from torsor.compiler.backends.llvm.loops.operators import shuffle, vector
from torsor.compiler.backends.llvm.loops.registers import VECTOR, Value, registers
from torsor.compiler.backends.llvm.taped.recording import record
from torsor.compiler.lang.slopes import MOST_TERMS
from torsor.compiler.lang.tree import Operation
from torsor.compiler.lang.types import MAT, POSE, VEC

ZERO = "zeroinitializer"
_FLOAT = "double"


class Product(NamedTuple):
    """A partial times a node, both of one IR type. In a float's differential, a Vec's three products are summed."""

    kind: str
    partial: str
    node: str


Differential: TypeAlias = list[Product]


def _number(kind: str, value: float) -> str:
    return literal(kind, float_literal(value))


def of_node(kind: str, node: str) -> Differential:
    return [] if node == ZERO else [Product(kind, _number(kind, 1.0), node)]


class ChainRule:
    def __init__(self, out: Builder, tape: str) -> None:
        self._out = out
        self._tape = tape

    def node(self, kind: str, d: Differential) -> str:
        """Records a differential, unless it is one node already."""
        if not d or d == of_node(kind, d[0].node):
            return d[0].node if d else ZERO
        loose = [product for product in d if product.kind != VECTOR]
        packed = [self._packed(loose[k : k + 3]) for k in range(0, len(loose), 3)]
        terms = [product[1:] for product in d + packed if product.kind == VECTOR]
        return record(self._out, self._tape, terms, is_sum=kind != VECTOR)

    def _packed(self, products: list[Product]) -> Product:
        partials, nodes = ([each[k] for each in products] + [ZERO] * (3 - len(products)) for k in (1, 2))
        return Product(VECTOR, vector(self._out, partials), vector(self._out, nodes))

    def _single(self, kind: str, d: Differential) -> Differential:
        """A differential as at most one product."""
        return d if len(d) == 1 and d[0].kind == kind else of_node(kind, self.node(kind, d))

    def _float(self, name: str, kind: str, *xs: str) -> str:
        return of_floats(self._out, name, kind, list(xs))

    def _scaled(self, kind: str, d: Differential, factor: str) -> Differential:
        scaled = []
        for own, partial, node in d:
            by = factor if own == kind else self._filled(factor)
            scaled.append(
                Product(own, by if partial == _number(own, 1.0) else self._float("multiply", own, partial, by), node)
            )
        return scaled

    def _negated(self, kind: str, d: Differential) -> Differential:
        return self._scaled(kind, d, _number(kind, -1.0))

    def _filled(self, x: str) -> str:
        return shuffle(self._out, vector(self._out, [x]), 0, 0, 0)

    def _shuffled(self, d: Differential, *order: int) -> Differential:
        def moved(x: str) -> str:
            return x if x == _number(VECTOR, 1.0) else shuffle(self._out, x, *order)

        return [Product(VECTOR, moved(partial), moved(node)) for _, partial, node in d]

    def _product(self, kind: str, a: str, da: Differential, b: str, db: Differential) -> Differential:
        return self._scaled(kind, da, b) + self._scaled(kind, db, a)

    def _chosen(self, kind: str, test: str, da: Differential, db: Differential) -> Differential:
        """The differential that is `da` where a test holds, and `db` elsewhere."""
        if not (da or db):
            return []
        a, b = ((self._single(kind, d) or [Product(kind, _number(kind, 1.0), ZERO)])[0] for d in (da, db))

        def either(x: str, y: str) -> str:
            return x if x == y else select(self._out, test, kind, x, y)

        return [Product(kind, either(a.partial, b.partial), either(a.node, b.node))]

    def apply(
        self, node: Operation, values: list[Value], ds: list[list[Differential]], result: Value
    ) -> list[Differential]:
        """The differentials of an operation's result, given its operands' values and differentials."""
        kinds = registers(node.type)
        if not any(d for operand in ds for d in operand):
            return [[] for _ in kinds]
        if node.operator in ("matmul", "matmul_add"):
            found = self._of_matmul(node, values, ds)
        else:
            found = [self._of_one(node, [value[0] for value in values], [d[0] if d else [] for d in ds], result[0])]
        is_short = [2 * len(d) <= MOST_TERMS for d in found]  # So that no sum of two is too long for the tape.
        return [d if short else self._single(kind, d) for kind, d, short in zip(kinds, found, is_short, strict=True)]

    def _of_one(self, node: Operation, xs: list[str], ds: list[Differential], y: str) -> Differential:
        (kind,) = registers(node.type)
        out = self._out
        match node.operator:
            case "add":
                return ds[0] + ds[1]
            case "subtract":
                return ds[0] + self._negated(kind, ds[1])
            case "negate":
                return self._negated(kind, ds[0])
            case "multiply":
                return self._product(kind, xs[0], ds[0], xs[1], ds[1])
            case "multiply_add":
                product = self._product(kind, xs[0], ds[0], xs[1], ds[1])
                return (product if len(product + ds[2]) <= MOST_TERMS else self._single(kind, product)) + ds[2]
            case "divide":
                inverse = self._float("divide", kind, _number(kind, 1.0), xs[1])
                return self._scaled(kind, ds[0] + self._scaled(kind, ds[1], self._float("negate", kind, y)), inverse)
            case "min" | "max":  # A tie goes the way that it does for the value.
                order = slice(None, None, 1 if node.type is VEC else -1)
                wins = self._float("<" if node.operator == "min" else ">", kind, *xs[order])
                return self._chosen(kind, wins, *ds[order])
            case "where":
                return self._chosen(kind, self._float(">", kind, xs[0], ZERO), ds[1], ds[2])
            case "abs" | "copysign":
                sign = self._float("copysign", kind, _number(kind, 1.0), self._float("multiply", kind, xs[0], y))
                return self._scaled(kind, ds[0], sign)
            case "convert":
                return [Product(VECTOR, *map(self._filled, each[1:])) for each in self._single(_FLOAT, ds[0])]
            case "vec":
                return self._stacked(ds)
            case "entry":
                one, take = _number(VECTOR, 1.0), f"extractelement {VECTOR} {{}}, i64 {xs[1]}".format
                return [
                    Product(kind, _number(kind, 1.0) if partial == one else out.emit(take(partial)), out.emit(take(n)))
                    for _, partial, n in ds[0]
                ]
            case "cross":
                du, dv = (self._single(kind, d) for d in ds)
                (u1, v1), (u2, v2) = ([shuffle(out, x, *order) for x in xs] for order in ((1, 2, 0), (2, 0, 1)))
                left = self._product(kind, u1, self._shuffled(du, 1, 2, 0), v2, self._shuffled(dv, 2, 0, 1))
                right = self._product(kind, u2, self._shuffled(du, 2, 0, 1), v1, self._shuffled(dv, 1, 2, 0))
                return left + self._negated(kind, right)
            case "floor" | "ceil" | "floor_divide":
                return []
        # Such a partial may be infinite. The operand is recorded first, so that one which does not move has no node.
        each = zip(ds, self._partials(node.operator, xs, y), strict=True)
        return [p for d, partial in each for p in self._scaled(kind, of_node(kind, self.node(kind, d)), partial)]

    def _partials(self, name: str, xs: list[str], y: str) -> list[str]:
        """The partial derivatives of a function of floats, whose value is y."""
        x, one = xs[0], _number(_FLOAT, 1.0)

        def f(name: str, *operands: str) -> str:
            return self._float(name, _FLOAT, *operands)

        match name:
            case "sqrt":
                return [f("divide", _number(_FLOAT, 0.5), y)]
            case "exp":
                return [y]
            case "log":
                return [f("divide", one, x)]
            case "sin":
                return [f("cos", x)]
            case "cos":
                return [f("negate", f("sin", x))]
            case "tan":
                return [f("multiply_add", y, y, one)]
            case "asin" | "acos":
                sign = _number(_FLOAT, 1.0 if name == "asin" else -1.0)
                return [f("divide", sign, f("sqrt", f("subtract", one, f("multiply", x, x))))]
            case "atan":
                return [f("divide", one, f("multiply_add", x, x, one))]
            case "atan2":
                square = f("multiply_add", x, x, f("multiply", xs[1], xs[1]))
                return [f("divide", xs[1], square), f("divide", f("negate", x), square)]
            case "power":
                return [f("multiply", xs[1], f("power", x, f("subtract", xs[1], one))), f("multiply", y, f("log", x))]
        assert name == "modulo", name
        return [one, f("divide", f("subtract", y, x), xs[1])]

    def _stacked(self, ds: list[Differential]) -> Differential:
        """The differential of a Vec, from those of its entries."""
        ds = [d if len(d) <= 2 and all(p.kind == _FLOAT for p in d) else self._single(_FLOAT, d) for d in ds]
        one = _number(_FLOAT, 1.0)
        stacked = []
        for k in range(max(map(len, ds))):
            row = [d[k] if k < len(d) else Product(_FLOAT, one, ZERO) for d in ds]
            packed = self._packed(row)
            stacked += of_node(VECTOR, packed.node) if all(p.partial == one for p in row) else [packed]
        return stacked

    def _of_matmul(self, node: Operation, values: list[Value], ds: list[list[Differential]]) -> list[Differential]:
        (a, b), left = values[:2], node.operands[0].type
        if node.operands[1].type is VEC and left is VEC:
            return [self._product(VECTOR, a[0], ds[0][0], b[0], ds[1][0])]
        da, db = ([self._single(VECTOR, d) for d in operand] for operand in ds[:2])
        if left is VEC:
            assert node.operands[1].type == MAT
            return [self._stacked([self._product(VECTOR, a[0], da[0], x, dx) for x, dx in zip(b, db, strict=True)])]
        columns = [
            [
                product
                for k in range(3)
                for product in self._product(
                    VECTOR, a[k], da[k], shuffle(self._out, x, k, k, k), self._shuffled(dx, k, k, k)
                )
            ]
            for x, dx in zip(b, db, strict=True)
        ]
        columns[-1] += da[3] if left == POSE else ds[2][0] if node.operator == "matmul_add" else []
        return columns
