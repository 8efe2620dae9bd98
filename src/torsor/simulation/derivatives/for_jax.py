"""A rollout as a function that JAX can differentiate. It runs on the host, through a callback."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.compiler.backends.jax import jax
from torsor.simulation.derivatives.rollout_function import Pullback, RolloutFunction


def differentiable(function: RolloutFunction) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """A callback must be pure, so the reverse pass is found by its inputs. Any but the last rollout is made again."""
    last: list[tuple[dict[str, Array], Pullback]] = []

    def forward(inputs: dict[str, Any]) -> dict[str, Array]:
        arrays = {name: np.array(x, float) for name, x in inputs.items()}
        results, pull_back = function(arrays)
        last[:] = [(arrays, pull_back)]
        return results

    def backward(inputs: dict[str, Any], weights: dict[str, Any]) -> dict[str, Array]:
        arrays = {name: np.asarray(x, float) for name, x in inputs.items()}
        known = [each for given, each in last if _are_equal(given, arrays)]
        pull_back = known[0] if known else function(arrays)[1]
        return dict(zip(arrays, pull_back({name: np.asarray(x) for name, x in weights.items()}), strict=True))

    @jax.custom_vjp  # type: ignore[untyped-decorator]
    def rollout(inputs: dict[str, Any]) -> Any:
        shapes = function.result_shapes({name: x.shape for name, x in inputs.items()})
        dtype = jax.numpy.result_type(*inputs.values(), float)
        return _on_host(forward, {name: jax.ShapeDtypeStruct(shape, dtype) for name, shape in shapes.items()}, inputs)

    def reverse(inputs: dict[str, Any], weights: dict[str, Any]) -> Any:
        kinds = {name: jax.ShapeDtypeStruct(x.shape, x.dtype) for name, x in inputs.items()}
        return (_on_host(backward, kinds, inputs, weights),)

    rollout.defvjp(lambda inputs: (rollout(inputs), inputs), reverse)

    def call(inputs: Mapping[str, Any]) -> Any:
        function.sorted(inputs)
        return rollout({name: 1.0 * jax.numpy.asarray(x) for name, x in inputs.items()})

    return call


def _on_host(callback: Callable[..., dict[str, Array]], kinds: dict[str, Any], *arguments: Any) -> Any:
    def typed(*given: Any) -> dict[str, Array]:
        return {name: np.asarray(x, kinds[name].dtype) for name, x in callback(*given).items()}

    return jax.pure_callback(typed, kinds, *arguments, vmap_method="sequential")


def _are_equal(a: dict[str, Array], b: dict[str, Array]) -> bool:
    return list(a) == list(b) and all(np.array_equal(a[name], b[name]) for name in a)
