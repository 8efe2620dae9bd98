"""Jacobians of traced functions, recorded in the same graph, so that they fold, fuse and nest like all else."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from torsor.compiler.trace.graph import ONE, ZERO, Graph
from torsor.compiler.trace.partials import branches, choice_of, either, slopes_of, varying_operands
from torsor.compiler.trace.subgraph import needed, record
from torsor.compiler.trace.traced import Traced, lift

Mode: TypeAlias = Literal["auto", "forward", "reverse"]
MODES = ("auto", "forward", "reverse")


def jacobians(function: Callable[[Any], Sequence[Any]], x: Any, mode: Mode = "auto") -> list[Any]:
    """The derivative of each of a function's results at the traced array `x`: its own axes, and then those of x.

    Forward mode costs a pass for each number of x, and reverse mode one for each number of the results.
    """
    graph = x.graph
    recorded = record(graph, lambda unknown: [lift(graph, y) for y in function(unknown)], [x.shape])
    inputs = recorded.arguments[0].ravel().tolist()
    outputs = [reference for result in recorded.results for reference in result.ravel().tolist()]
    between = _between(graph, inputs, outputs, recorded.start)
    is_forward = len(inputs) <= len(set(map(abs, outputs)) & set(between)) if mode == "auto" else mode == "forward"
    rows = (_forward if is_forward else _reverse)(graph, inputs, between, outputs)
    table = np.array(rows, np.int64).reshape(len(outputs), len(inputs))
    parts = np.split(table, np.cumsum([result.size for result in recorded.results])[:-1])
    slopes = [part.reshape(result.shape + x.shape) for part, result in zip(parts, recorded.results, strict=False)]
    return [Traced(graph, r) for r in recorded._replace(results=slopes).repeated(graph, [x.references])]


def pushed_forward(
    function: Callable[..., Sequence[Any]], arguments: Sequence[Any], changes: Sequence[Any]
) -> tuple[Any, ...]:
    """The Jacobian-vector product: the change in each result, for these changes in the traced arguments."""

    def along(s: Any) -> Sequence[Any]:
        return function(*(x + s * change for x, change in zip(arguments, changes, strict=True)))

    return tuple(jacobians(along, np.zeros_like(arguments[0], shape=()), "forward"))


def pulled_back(
    function: Callable[..., Sequence[Any]], arguments: Sequence[Any], weights: Sequence[Any]
) -> tuple[Any, ...]:
    """The vector-Jacobian product: the derivative, by each traced argument, of the sum of the results times weights."""

    def parts(joined: Any) -> tuple[Any, ...]:
        pieces = np.split(joined, np.cumsum([argument.size for argument in arguments])[:-1])
        return tuple(piece.reshape(argument.shape) for piece, argument in zip(pieces, arguments, strict=True))

    def weighted(joined: Any) -> list[Any]:
        results = np.concatenate([joined[:0], *map(np.ravel, function(*parts(joined)))])
        return [np.concatenate(list(map(np.ravel, weights))) @ results]

    return parts(jacobians(weighted, np.concatenate(list(map(np.ravel, arguments))), "reverse")[0])


def _between(graph: Graph, inputs: list[int], outputs: list[int], start: int) -> list[int]:
    """The nodes that change with the inputs, and that the outputs are made from."""
    varying = set(inputs)
    found = []
    for n in needed(graph, outputs, start):
        if not varying.isdisjoint(map(abs, varying_operands(graph, n))):
            varying.add(n)
            found.append(n)
    return found


def _forward(graph: Graph, inputs: list[int], between: list[int], outputs: list[int]) -> list[list[int]]:
    """Each node carries its derivative by the inputs that it depends on.

    It is active where an input reaches it through the branches that are taken. Elsewhere an infinite slope by it, as
    that of √max(x, 0) below zero, is dropped.
    """
    tangents = {n: {n: ONE} for n in inputs}
    activities = dict.fromkeys(inputs, ONE)

    def activity(a: int) -> int:
        return activities.get(abs(a), ZERO)

    def tangent(a: int) -> dict[int, int]:
        found = tangents.get(abs(a), {})
        return found if a >= 0 else {k: -t for k, t in found.items()}

    for n in between:
        if choice := choice_of(graph, n):
            taken, otherwise = tangent(choice.taken), tangent(choice.otherwise)
            tangents[n] = {
                k: graph.select(choice.condition, taken.get(k, ZERO), otherwise.get(k, ZERO)) for k in taken | otherwise
            }
            activities[n] = graph.select(choice.condition, activity(choice.taken), activity(choice.otherwise))
            continue
        total = tangents[n] = {}
        for a, slope in slopes_of(graph, n):
            activities[n] = either(graph, activity(n), activity(a))
            masked = slope if graph.nodes[n][0] in ("add", "multiply") else graph.select(activity(a), slope, ZERO)
            for k, t in tangent(a).items():
                total[k] = graph.add(total.get(k, ZERO), graph.multiply(masked, t))
    return [[row.get(k, ZERO) for k in inputs] for row in map(tangent, outputs)]


def _reverse(graph: Graph, inputs: list[int], between: list[int], outputs: list[int]) -> list[list[int]]:
    """Each node gathers an output's derivative by it from its users. That holds only where the node is active."""
    varying = {*inputs, *between}
    slopes = functools.cache(lambda n: [(a, slope) for a, slope in slopes_of(graph, n) if abs(a) in varying])

    def total(terms: list[tuple[int, int]], activity: int) -> int:
        masked = (term if where == activity else graph.select(where, term, ZERO) for term, where in terms)
        return functools.reduce(graph.add, masked, ZERO)

    @functools.cache
    def gradient(output: int) -> list[int]:
        waiting: dict[int, list[tuple[int, int]]] = {output: [(ONE, ONE)]}  # Terms, each with its activity.
        for n in reversed(between):
            if (terms := waiting.pop(n, None)) is None:
                continue
            activity = functools.reduce(functools.partial(either, graph), {where: 0 for _, where in terms})
            adjoint = total(terms, activity)
            if choice := choice_of(graph, n):
                passed = [(a, adjoint, where) for a, where in branches(graph, choice, activity)]
            else:
                passed = [(a, graph.multiply(slope, adjoint), activity) for a, slope in slopes(n)]
            for a, term, where in passed:
                waiting.setdefault(abs(a), []).append((term if a > 0 else -term, where))
        return [total(waiting.get(n, []), ONE) for n in inputs]

    return [gradient(a) if a >= 0 else [-slope for slope in gradient(-a)] for a in outputs]
