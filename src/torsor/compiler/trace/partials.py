"""How each operation of a graph depends on its operands, and when a branch of a choice is the one taken.

An *activity* is a truth value that says whether a node reaches the result through the branches that are taken. Where
it is false the node's slope may be anything, NaN too, and is dropped rather than multiplied by zero.
"""

from collections.abc import Callable
from typing import NamedTuple

from torsor.compiler.trace.graph import ONE, ZERO, Graph
from torsor.compiler.trace.ufuncs import UFUNCS

# A root's slope at zero is huge but finite. Times the zero slope of a sum of squares, it gives a norm the slope 0.
_LEAST_ROOT = 1e-150


class Choice(NamedTuple):
    condition: int
    taken: int
    otherwise: int


def _over(g: Graph, a: int) -> int:
    return g.apply("divide", ONE, a)


def _of_arctan2(g: Graph, n: int, y: int, x: int) -> tuple[int, int]:
    scale = _over(g, g.add(g.multiply(x, x), g.multiply(y, y)))
    return g.multiply(x, scale), -g.multiply(y, scale)


def _of_power(g: Graph, n: int, a: int, b: int) -> tuple[int, int]:
    by_base = g.select(b, g.multiply(b, UFUNCS["power"](g, a, g.add(b, -ONE))), ZERO)
    return by_base, g.select(n, g.multiply(n, g.apply("log", a)), ZERO)


# (graph, the node, *its operands) -> its derivative by each. Truth values and `floor` have none.
_SLOPES: dict[str, Callable[..., tuple[int, ...]]] = {
    "add": lambda g, n, a, b: (ONE, ONE),
    "multiply": lambda g, n, a, b: (b, a),
    "divide": lambda g, n, a, b: (_over(g, b), -g.multiply(n, _over(g, b))),
    "fmod": lambda g, n, a, b: (ONE, g.apply("divide", g.add(n, -a), b)),
    "sqrt": lambda g, n, a: (g.apply("divide", g.constant(0.5), g.apply("maximum", n, g.constant(_LEAST_ROOT))),),
    "absolute": lambda g, n, a: (UFUNCS["sign"](g, a),),
    "sin": lambda g, n, a: (g.apply("cos", a),),
    "cos": lambda g, n, a: (-g.apply("sin", a),),
    "arctan2": _of_arctan2,
    "exp": lambda g, n, a: (n,),
    "expm1": lambda g, n, a: (g.apply("exp", a),),
    "log": lambda g, n, a: (_over(g, a),),
    "log1p": lambda g, n, a: (_over(g, g.add(ONE, a)),),
    "tanh": lambda g, n, a: (g.add(ONE, -g.multiply(n, n)),),
    "power": _of_power,
}


def varying_operands(graph: Graph, n: int) -> tuple[int, ...]:
    """The operands with which the node changes smoothly."""
    operation, *operands = graph.nodes[n]
    if operation == "select":
        return tuple(operands[1:])
    return tuple(operands) if operation in _SLOPES or operation in ("minimum", "maximum") else ()


def slopes_of(graph: Graph, n: int) -> list[tuple[int, int]]:
    """Each operand, with the derivative by it, for a node that is no choice."""
    operation, *operands = graph.nodes[n]
    return list(zip(operands, _SLOPES[operation](graph, n, *operands), strict=True))


def choice_of(graph: Graph, n: int) -> Choice | None:
    operation, *operands = graph.nodes[n]
    if operation == "select":
        return Choice(*operands)
    if operation in ("minimum", "maximum"):
        a, b = operands
        return Choice(graph.apply("less_equal", *((a, b) if operation == "minimum" else (b, a))), a, b)
    return None


def branches(graph: Graph, choice: Choice, activity: int) -> list[tuple[int, int]]:
    """Each branch with its activity, given that of the choice."""
    return [
        (choice.taken, graph.select(choice.condition, activity, ZERO)),
        (choice.otherwise, graph.select(choice.condition, ZERO, activity)),
    ]


def either(graph: Graph, a: int, b: int) -> int:
    """The activity of a node that two others use. The two sides of one choice make the choice's own again."""
    x, y = graph.nodes[a], graph.nodes[b]
    if a != b and x[0] == y[0] == "select" and x[1] == y[1]:
        return graph.select(x[1], _either(graph, x[2], y[2]), _either(graph, x[3], y[3]))
    return _either(graph, a, b)


def _either(graph: Graph, a: int, b: int) -> int:
    for whole, part in ((a, b), (b, a)):
        node = graph.nodes[part]
        if whole in (ONE, part) or part == ZERO or (node[0] == "select" and set(node[2:]) == {whole, ZERO}):
            return whole
    return graph.apply("maximum", a, b)
