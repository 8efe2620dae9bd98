"""A graph as a JAX function: one JAX operation for each of its own, on arrays with the batch's axes."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from torsor.errors import ArgumentError, TorsorError
from torsor.tracing.arrays import Shape, batch_shape
from torsor.tracing.graph import COMPARISONS, ONE, Graph
from torsor.tracing.recording import Recorded, needed, record
from torsor.tracing.slopes import branches, choice_of, either, varying_operands

try:
    import jax
    import jax.numpy as jnp
except ImportError:
    raise TorsorError("to_jax needs JAX. Install it with: pip install 'torsor[jax]'") from None

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": jax.lax.add,
    "multiply": jax.lax.mul,
    "divide": jax.lax.div,
    "select": lambda condition, a, b: jax.lax.select(condition != 0, a, b),
    # At a tie JAX's own share the slope between the two, where a kernel gives all of it to the first.
    "minimum": lambda a, b: jax.lax.select((a <= b) | (a != a), a, b),
    "maximum": lambda a, b: jax.lax.select((a >= b) | (a != a), a, b),
    "absolute": lambda a: jnp.sign(a) * a,
    "arctan2": lambda y, x: jnp.arctan2(*(jnp.where(a == 0, a - jax.lax.stop_gradient(a), a) for a in (y, x))),
}


def evaluator(function: Callable[..., Any], arguments: Mapping[str, Shape]) -> Callable[[Sequence[Any]], list[Any]]:
    """From the arguments to the results, in the precision that JAX gives the arguments."""

    @functools.cache
    def traced(epsilon: float) -> tuple[Recorded, dict[int, int]]:
        graph = Graph(epsilon)
        recorded = record(graph, lambda *x: [y.references for y in function(*x)], arguments.values())
        return recorded, _activities(recorded)

    def evaluate(given: Sequence[Any]) -> list[Any]:
        if len(given) != len(arguments):
            raise ArgumentError(f"The arguments are {', '.join(arguments)}, but {len(given)} were given.")
        arrays = list(map(jnp.asarray, given))
        dtype = jnp.result_type(*arrays, float)
        for (name, shape), array in zip(arguments.items(), arrays, strict=True):
            if array.shape[array.ndim - len(shape) :] != shape:
                raise ArgumentError(f"{name} must have shape {shape}, after any axes of a batch, not {array.shape}.")
        named = zip(arguments.items(), arrays, strict=True)
        batch = batch_shape(**{name: (array, len(shape)) for (name, shape), array in named})
        recorded, activities = traced(float(np.finfo(dtype).eps))
        inputs: dict[int, Any] = {}
        for unknowns, array in zip(recorded.arguments, arrays, strict=True):
            rows = jnp.broadcast_to(array.astype(dtype), batch + unknowns.shape).reshape(*batch, unknowns.size)
            inputs.update(zip(unknowns.ravel().tolist(), jnp.unstack(rows, axis=-1), strict=True))
        return _results(recorded, activities, inputs, jnp.zeros(batch, dtype))

    return evaluate


def _results(recorded: Recorded, activities: dict[int, int], inputs: dict[int, Any], zero: Any) -> list[Any]:
    """JAX would multiply a NaN from a branch that is not taken by zero. So the way into each branch is guarded."""
    graph = recorded.graph
    frozen = {n: jax.lax.stop_gradient(x) for n, x in inputs.items()}
    truths = _values(graph, [*set(activities.values()), *recorded.refusals], frozen, zero, lambda user, n, x: x)

    def guarded(user: int, n: int, x: Any) -> Any:
        activity = activities.get(user, ONE)
        if activity in (ONE, activities.get(n, ONE)) or graph.value(n) is not None:
            return x
        return jax.lax.select(truths(activity) != 0, x, jax.lax.stop_gradient(x))

    value = _values(graph, [a for result in recorded.results for a in result.ravel().tolist()], inputs, zero, guarded)
    is_refused = functools.reduce(operator.or_, (truths(a) != 0 for a in recorded.refusals), zero != zero)
    results = []
    for result in recorded.results:
        rows = jnp.stack([zero, *map(value, result.ravel().tolist())], axis=-1)[..., 1:]
        rows = jnp.where(is_refused[..., None], jnp.nan, rows) if recorded.refusals else rows
        results.append(rows.reshape(zero.shape + result.shape))
    return results


def _values(
    graph: Graph, roots: list[int], inputs: dict[int, Any], zero: Any, passed: Callable[[int, int, Any], Any]
) -> Callable[[int], Any]:
    """Works out the roots, and gives the value of a reference. `passed(user, n, x)` is what a user sees of node n."""
    values = dict(inputs)

    def value(a: int) -> Any:
        if a not in values:
            number = graph.value(a)
            values[a] = jax.lax.neg(values[-a]) if number is None else jnp.full_like(zero, number)
        return values[a]

    for n in needed(graph, roots):
        operation, *operands = graph.nodes[n]
        if operation not in ("input", "constant"):
            result = (_OPERATIONS.get(operation) or getattr(jnp, operation))(
                *(passed(n, abs(a), value(a)) for a in operands)
            )
            values[n] = result.astype(zero.dtype) if operation in COMPARISONS else result
    return value


def _activities(recorded: Recorded) -> dict[int, int]:
    """Of each node that a result changes with. An input is always active."""
    graph = recorded.graph
    activities = {abs(a): ONE for result in recorded.results for a in result.ravel().tolist()}
    for n in reversed(needed(graph, activities)):
        if n in activities:
            choice, own = choice_of(graph, n), activities[n]
            for a, where in branches(graph, choice, own) if choice else ((a, own) for a in varying_operands(graph, n)):
                activities[abs(a)] = either(graph, activities.get(abs(a), where), where)
    return {n: activity for n, activity in activities.items() if varying_operands(graph, n)}
