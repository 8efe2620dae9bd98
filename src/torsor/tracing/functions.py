"""NumPy's array functions for traced arrays. Importing this module registers them."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from torsor.errors import ArgumentError
from torsor.tracing import rules
from torsor.tracing.graph import Graph
from torsor.tracing.traced import IMPLEMENTATIONS, Traced, find_graph, is_boolean, lift

Function = TypeVar("Function", bound=Callable[..., Any])


def implements(*functions: Callable[..., Any]) -> Callable[[Function], Function]:
    def register(implementation: Function) -> Function:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def lifted(*values: Any) -> list[Any]:
    """The values as traced arrays, given that one of them is."""
    graph = cast(Graph, find_graph(values))
    return [Traced(graph, lift(graph, value), is_boolean(value)) for value in values]


def _rearranging(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy moves references as it would move numbers, and any zeros that it fills in refer to zero."""

    def rearrange(a: Traced, *args: Any, **kwargs: Any) -> Any:
        result = function(a.references, *args, **kwargs)
        return [a.rearranged(part) for part in result] if isinstance(result, list) else a.rearranged(result)

    return rearrange


def _joining(function: Callable[..., Any]) -> Callable[..., Any]:
    def join(arrays: Any, *args: Any, **kwargs: Any) -> Traced:
        parts = lifted(*arrays)
        joined = function([part.references for part in parts], *args, **kwargs)
        return Traced(parts[0].graph, joined, is_boolean(parts))

    return join


def _reducing(ufunc: str, start: float) -> Callable[..., Any]:
    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
        if ufunc in rules.TESTS:
            a = a != 0
        axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
        totals = rules.reduction(a.graph, rules.UFUNCS[ufunc], start, a.references, axes)
        return Traced(a.graph, np.expand_dims(totals, axes) if keepdims else totals, ufunc in rules.TESTS)

    return reduce


for _name in (
    *("reshape", "ravel", "squeeze", "expand_dims", "broadcast_to", "atleast_1d", "atleast_2d", "copy"),
    *("transpose", "matrix_transpose", "swapaxes", "moveaxis", "flip", "roll", "take", "tile", "repeat", "split"),
    *("diag", "diagonal", "tril", "triu", "delete", "array_split", "hsplit", "vsplit", "flipud", "fliplr"),
):
    IMPLEMENTATIONS[getattr(np, _name)] = _rearranging(getattr(np, _name))
for _name in ("concatenate", "stack", "hstack", "vstack", "column_stack"):
    IMPLEMENTATIONS[getattr(np, _name)] = _joining(getattr(np, _name))
IMPLEMENTATIONS.update(
    {
        np.sum: _reducing("add", 0.0),
        np.prod: _reducing("multiply", 1.0),
        np.min: _reducing("minimum", math.inf),
        np.max: _reducing("maximum", -math.inf),
        np.any: _reducing("logical_or", 0.0),
        np.all: _reducing("logical_and", 1.0),
        np.amin: _reducing("minimum", math.inf),
        np.amax: _reducing("maximum", -math.inf),
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
    }
)


@implements(np.size)
def _size(a: Traced, axis: int | None = None) -> int:
    return np.size(a.references, axis)


@implements(np.full_like)
def _full_like(a: Traced, fill_value: Any, *, dtype: Any = None, shape: Any = None) -> Traced:
    return Traced(a.graph, np.full_like(a.references, lift(a.graph, fill_value), shape=shape), dtype is bool)


IMPLEMENTATIONS[np.zeros_like] = IMPLEMENTATIONS[np.empty_like] = partial(_full_like, fill_value=0.0)
IMPLEMENTATIONS[np.ones_like] = partial(_full_like, fill_value=1.0)


@implements(np.block)
def _block(arrays: Any) -> Traced:
    graph = cast(Graph, find_graph(arrays))

    def references(item: Any) -> Any:
        return [references(part) for part in item] if isinstance(item, list) else lift(graph, item)

    return Traced(graph, np.block(references(arrays)))


@implements(np.where)
def _where(condition: Any, x: Any = None, y: Any = None) -> Traced:
    if x is None or y is None:
        raise ArgumentError("A shape cannot depend on traced values. Give np.where both of its branches.")
    operands = lifted(condition, x, y)
    graph = operands[0].graph
    chosen = rules.elementwise(graph, Graph.select, *(operand.references for operand in operands))
    return Traced(graph, chosen, is_boolean(operands[1:]))


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, ufunc in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        if bound is not None:
            a = ufunc(a, bound)
    return a


@implements(np.mean)
def _mean(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = a.sum(axis, keepdims=keepdims)
    return total / (a.size // max(total.size, 1))


@implements(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return np.concatenate(lifted(arr, values), axis=axis)


@implements(np.cumsum)
def _cumsum(a: Any, axis: int | None = None) -> Any:
    rows = a.ravel() if axis is None else np.moveaxis(a, axis, 0)
    return np.stack(list(itertools.accumulate(rows)), axis=axis or 0) if len(rows) else rows


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    rows = np.moveaxis(a, axis, 0)
    for _ in range(n):
        rows = rows[1:] - rows[:-1]
    return np.moveaxis(rows, 0, axis)
