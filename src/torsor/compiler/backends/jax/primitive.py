"""A traced function as a JAX primitive.

Its derivatives are the graph's own, and primitives in their turn. So they mask the branch that is not taken, as JAX's
would not, and a backward pass stores nothing but the arguments.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from torsor.arguments import Shape, batch_shape
from torsor.compiler.backends.jax.rounds import looped
from torsor.compiler.trace.autodiff import pulled_back, pushed_forward
from torsor.compiler.trace.graph import Graph
from torsor.compiler.trace.program import trace
from torsor.errors import ArgumentError


class Function:
    """A function from traced vectors of these sizes to one vector."""

    def __init__(self, function: Callable[..., Any], sizes: Sequence[int], size: int) -> None:
        self._function = function
        self._sizes = sizes
        self.size = size
        self.loop = functools.cache(self._loop)
        self.pushed, self.pulled = functools.cache(self._pushed), functools.cache(self._pulled)

    def _loop(self, dtype: Any) -> Any:
        return jax.jit(looped(trace(self._function, [(n,) for n in self._sizes], Graph(float(np.finfo(dtype).eps)))))

    def _pushed(self, varied: tuple[int, ...]) -> "Function":
        """The Jacobian-vector product. It takes the arguments and the changes in those that are varied."""

        def function(*vectors: Any) -> Any:
            arguments = vectors[: len(self._sizes)]
            changes = dict(zip(varied, vectors[len(arguments) :], strict=True))
            every = [changes.get(k, 0) for k in range(len(arguments))]
            return pushed_forward(lambda *x: [self._function(*x)], arguments, every)[0]

        return Function(function, [*self._sizes, *(self._sizes[k] for k in varied)], self.size)

    def _pulled(self, linear: tuple[int, ...]) -> "Function":
        """The vector-Jacobian product.

        It takes the result's weights and the other arguments, and gives the weights of those in which it is linear.
        """
        sizes = [self._sizes[k] for k in linear]

        def function(weights: Any, *others: Any) -> Any:
            def of_linear(*parts: Any) -> list[Any]:
                own, rest = iter(parts), iter(others)
                return [self._function(*(next(own if k in linear else rest) for k in range(len(self._sizes))))]

            return np.concatenate(pulled_back(of_linear, [np.zeros_like(weights, shape=n) for n in sizes], [weights]))

        return Function(function, [self.size, *(n for k, n in enumerate(self._sizes) if k not in linear)], sum(sizes))


def on_vectors(function: Callable[..., Any], shapes: Sequence[Shape], results: Sequence[Shape]) -> Function:
    def flat(*vectors: Any) -> Any:
        return np.concatenate([y.ravel() for y in function(*map(np.reshape, vectors, shapes))])

    return Function(flat, list(map(math.prod, shapes)), sum(map(math.prod, results)))


def evaluate(
    function: Function, arguments: Mapping[str, Shape], results: Sequence[Shape], given: Sequence[Any]
) -> list[Any]:
    """Applies a traced function in float32 or float64, as JAX has the arguments.

    They may have the leading axes of a batch.
    """
    if len(given) != len(arguments):
        raise ArgumentError(f"The arguments are {', '.join(arguments)}, but {len(given)} were given.")
    named = list(zip(arguments.items(), map(jnp.asarray, given), strict=True))
    for (name, shape), array in named:
        if array.shape[array.ndim - len(shape) :] != shape:
            raise ArgumentError(f"{name} must have shape {shape}, after any axes of a batch, not {array.shape}.")
    batch = batch_shape(**{name: (array, len(shape)) for (name, shape), array in named})
    dtype = jnp.promote_types(jnp.result_type(*(array for _, array in named), float), jnp.float32)
    rows = (jnp.broadcast_to(x.astype(dtype), batch + s).reshape(*batch, math.prod(s)) for (_, s), x in named)
    joined = _kernel.bind(*(jnp.moveaxis(x, -1, 0) for x in rows), function=function)
    parts = jnp.split(jnp.moveaxis(joined, 0, -1), np.cumsum(list(map(math.prod, results)))[:-1], axis=-1)
    return [part.reshape(batch + shape) for part, shape in zip(parts, results, strict=True)]


def _run(*vectors: Any, function: Function) -> Any:
    return function.loop(vectors[0].dtype)(*vectors)


def _described(*vectors: Any, function: Function) -> Any:
    return vectors[0].update(shape=(function.size, *vectors[0].shape[1:]), weak_type=False)


def _batched(vectors: Sequence[Any], axes: Sequence[int | None], *, function: Function) -> tuple[Any, int]:
    pairs = list(zip(vectors, axes, strict=True))
    count = next(x.shape[axis] for x, axis in pairs if axis is not None)
    moved = [jnp.repeat(x[..., None], count, -1) if axis is None else jnp.moveaxis(x, axis, -1) for x, axis in pairs]
    return _kernel.bind(*moved, function=function), moved[0].ndim - 1


def _pushed(vectors: Sequence[Any], changes: Sequence[Any], *, function: Function) -> tuple[Any, Any]:
    varied = {k: change for k, change in enumerate(changes) if not isinstance(change, ad.Zero)}
    result = _kernel.bind(*vectors, function=function)
    return result, _kernel.bind(*vectors, *varied.values(), function=function.pushed(tuple(varied)))


def _pulled(weights: Any, *vectors: Any, function: Function) -> list[Any]:
    sizes = {k: x.aval.shape[0] for k, x in enumerate(vectors) if ad.is_undefined_primal(x)}
    others = [x for k, x in enumerate(vectors) if k not in sizes]
    joined = _kernel.bind(ad.instantiate_zeros(weights), *others, function=function.pulled(tuple(sizes)))
    parts = dict(zip(sizes, jnp.split(joined, np.cumsum(list(sizes.values()))[:-1]), strict=True))
    return list(map(parts.get, range(len(vectors))))


_kernel = Primitive("torsor_kernel")
_kernel.def_impl(_run)
_kernel.def_abstract_eval(_described)
mlir.register_lowering(_kernel, mlir.lower_fun(_run, multiple_results=False))
batching.primitive_batchers[_kernel] = _batched
ad.primitive_jvps[_kernel] = _pushed
ad.primitive_transposes[_kernel] = _pulled
