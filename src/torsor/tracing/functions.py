"""NumPy's array functions for traced arrays. Importing this module registers them."""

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


def _implements(*functions: Callable[..., Any]) -> Callable[[Function], Function]:
    def register(implementation: Function) -> Function:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def _lifted(*values: Any) -> list[Any]:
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
        parts = _lifted(*arrays)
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
    *("diag", "diagonal", "tril", "triu"),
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
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
    }
)


@_implements(np.size)
def _size(a: Traced, axis: int | None = None) -> int:
    return np.size(a.references, axis)


@_implements(np.full_like)
def _full_like(a: Traced, fill_value: Any, *, shape: Any = None) -> Traced:
    return Traced(a.graph, np.full_like(a.references, lift(a.graph, fill_value), shape=shape))


IMPLEMENTATIONS[np.zeros_like] = partial(_full_like, fill_value=0.0)
IMPLEMENTATIONS[np.ones_like] = partial(_full_like, fill_value=1.0)


@_implements(np.block)
def _block(arrays: Any) -> Traced:
    graph = cast(Graph, find_graph(arrays))

    def references(item: Any) -> Any:
        return [references(part) for part in item] if isinstance(item, list) else lift(graph, item)

    return Traced(graph, np.block(references(arrays)))


@_implements(np.where)
def _where(condition: Any, x: Any, y: Any) -> Traced:
    operands = _lifted(condition, x, y)
    graph = operands[0].graph
    chosen = rules.elementwise(graph, Graph.select, *(operand.references for operand in operands))
    return Traced(graph, chosen, is_boolean(operands[1:]))


@_implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, ufunc in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        if bound is not None:
            a = ufunc(a, bound)
    return a


@_implements(np.mean)
def _mean(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = a.sum(axis, keepdims=keepdims)
    return total / (a.size // max(total.size, 1))


@_implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = _lifted(a, b)
    if b.ndim > 2:
        raise ArgumentError("np.dot of a stack of matrices cannot be traced. Use `@`.")
    return a * b if a.ndim == 0 or b.ndim == 0 else a @ b


@_implements(np.outer)
def _outer(a: Any, b: Any) -> Any:
    a, b = _lifted(a, b)
    return a.reshape(-1, 1) * b.reshape(1, -1)


@_implements(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = _lifted(a, b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise ArgumentError(f"np.cross needs vectors of three, not shapes {a.shape} and {b.shape}.")
    after, before = [1, 2, 0], [2, 0, 1]
    return a[..., after] * b[..., before] - a[..., before] * b[..., after]


@_implements(np.trace)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


@_implements(np.linalg.norm)
def _norm(x: Traced, ord: None = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None:
        raise ArgumentError("Only np.linalg.norm's default, the root of the sum of squares, can be traced.")
    return np.sqrt((x * x).sum(axis, keepdims=keepdims))
