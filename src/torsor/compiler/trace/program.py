"""From a function to a program: trace it, drop what no result needs, and fuse products into sums.

Fusing is done here and not by a back end, so that one state and every lane of a batch round alike.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Shape
from torsor.compiler.trace.graph import LEAVES, ZERO, Graph, Node
from torsor.compiler.trace.traced import Traced, lift
from torsor.errors import TorsorError

# (the number of the value that it defines, an operation, its operands' references). The operations are the graph's
# and ("multiply_add", a, b, c), which is a·b + c.
Instruction = tuple[int, str, tuple[int, ...]]

FAULT_CODES = 2**24  # More than a graph can have, and float32 holds each exactly.


class Program(NamedTuple):
    """Straight-line code over flat, row-major arguments and results."""

    argument_shapes: tuple[Shape, ...]
    result_shapes: tuple[Shape, ...]
    returns_tuple: bool
    leaves: dict[int, Node]  # The constants and inputs that are used, by number.
    instructions: list[Instruction]
    results: list[list[int]]
    fault: int  # Refers to 0, or to k + 1 when `errors[k]` is to be raised.
    errors: tuple[TorsorError, ...]
    twins: dict[int, tuple[int, int]]  # As in the graph.


def trace(function: Callable[..., Any], shapes: Sequence[Shape], graph: Graph | None = None) -> Program:
    """Records `function`, which returns an array or a tuple of them, on arguments of these shapes."""
    graph = graph or Graph()
    returned = function(*(Traced.argument(graph, number, shape) for number, shape in enumerate(shapes)))
    arrays = [lift(graph, result) for result in (returned if isinstance(returned, tuple) else [returned])]
    results = [array.ravel().tolist() for array in arrays]
    fault = ZERO
    for code, condition in reversed(list(enumerate(graph.refusals, start=1))):  # The first recorded wins.
        fault = graph.select(condition, graph.constant(float(code)), fault)
    uses = _count_uses(graph.nodes, [fault, *(reference for result in results for reference in result)])
    return Program(
        argument_shapes=tuple(shapes),
        result_shapes=tuple(array.shape for array in arrays),
        returns_tuple=isinstance(returned, tuple),
        leaves={number: node for number, node in enumerate(graph.nodes) if uses[number] and node[0] in LEAVES},
        instructions=_fuse(graph.nodes, uses),
        results=results,
        fault=fault,
        errors=tuple(graph.refusals.values()),
        twins={n: twin for n, twin in graph.twins.items() if uses[n] and graph.value(n) is None},
    )


def repeated(program: Program, *arguments: Traced) -> tuple[Traced, ...]:
    """A program's results for these arguments, recorded in their graph. It refuses nothing."""
    graph = arguments[0].graph
    given = [argument.references.ravel().tolist() for argument in arguments]
    new = {
        n: graph.constant(x[0]) if kind == "constant" else given[x[0]][x[1]] for n, (kind, *x) in program.leaves.items()
    }

    def image(a: int) -> int:
        return new[a] if a >= 0 else -new[-a]

    for number, operation, operands in program.instructions:
        xs = list(map(image, operands))
        is_fused = operation == "multiply_add"
        new[number] = graph.add(graph.multiply(*xs[:2]), xs[2]) if is_fused else graph.record(operation, *xs)
    results = zip(program.results, program.result_shapes, strict=True)
    return tuple(Traced(graph, np.array(list(map(image, r)), np.int64).reshape(shape)) for r, shape in results)


def _count_uses(nodes: list[Node], roots: list[int]) -> list[int]:
    """How often each node is read on the way to the roots. Dead nodes get 0."""
    uses = [0] * len(nodes)
    for root in roots:
        uses[abs(root)] += 1
    for number in range(len(nodes) - 1, -1, -1):
        if uses[number] and nodes[number][0] not in LEAVES:
            for operand in nodes[number][1:]:
                uses[abs(operand)] += 1
    return uses


def _fuse(nodes: list[Node], uses: list[int]) -> list[Instruction]:
    """The live operations in their order, with each product that only one sum reads folded into that sum.

    A sum of such products is accumulated onto whatever it is added to: (a·b + c·d) + e takes two multiply-adds.
    Nothing else is reordered, so differences that were written to cancel still do.
    """
    live = [number for number, node in enumerate(nodes) if uses[number] and node[0] not in LEAVES]
    products: dict[int, list[tuple[int, int]]] = {}  # Nodes that are sums of products, as pairs of factors.
    summed = {abs(operand) for number in live if nodes[number][0] == "add" for operand in nodes[number][1:]}
    instructions: list[Instruction] = []
    spare = len(nodes)  # Partial sums are numbered after the nodes.

    for number in live:
        operation, *operands = nodes[number]
        terms = [(operands[0], operands[1])] if operation == "multiply" else []
        others = []
        if operation == "add":
            for operand in operands:
                taken = products.pop(abs(operand), None)
                if taken is None:
                    others.append(operand)
                else:
                    terms += taken if operand > 0 else [(-a, b) for a, b in taken]
        if not terms:
            instructions.append((number, operation, tuple(operands)))
        elif not others and uses[number] == 1 and number in summed and len(terms) < 8:
            products[number] = terms  # A short wait: a long one would keep all the factors in registers.
        else:
            total = others[0] if others else None
            for count, factors in enumerate(terms, start=1):
                target, spare = (number, spare) if count == len(terms) else (spare, spare + 1)
                if total is None:
                    instructions.append((target, "multiply", factors))
                else:
                    instructions.append((target, "multiply_add", (*factors, total)))
                total = target
    return instructions
