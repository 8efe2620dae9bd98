"""A rollout as a function that PyTorch can differentiate."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from torsor.compiler.backends.torch import as_arrays, as_tensors, torch
from torsor.simulation.derivatives.rollout_function import RolloutFunction


class _Rollout(torch.autograd.Function):  # type: ignore[misc]
    """`call` has the function and the inputs' names. It gains the results' names and their reverse pass."""

    @staticmethod
    def forward(call: Any, *tensors: Any) -> Any:
        results, call.pull_back = call.function(dict(zip(call.inputs, as_arrays(tensors), strict=True)))
        call.results = list(results)
        return as_tensors(map(np.array, results.values()), tensors)  # The recording is read-only, and is still needed.

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.call = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, *weights: Any) -> Any:
        return None, *_Reverse.apply(ctx.call, *weights, *ctx.saved_tensors)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError("A rollout has reverse derivatives only. Use jacrev, or sim.linearize.")

    @staticmethod
    def vmap(info: Any, axes: Any, *inputs: Any) -> Any:
        raise NotImplementedError("A rollout cannot be mapped. Make a Simulation with worlds=, and give it batches.")


class _Reverse(torch.autograd.Function):  # type: ignore[misc]
    """The reverse pass is a function of its own, so that torch.func hands it plain tensors."""

    @staticmethod
    def forward(call: Any, *tensors: Any) -> Any:
        return as_tensors(call.pull_back(dict(zip(call.results, as_arrays(tensors), strict=False))), tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *weights: Any) -> Any:
        raise NotImplementedError("A rollout has first derivatives only.")

    @staticmethod
    def vmap(info: Any, axes: Any, call: Any, *tensors: Any) -> Any:
        pairs = list(zip(tensors, axes[1:], strict=True))
        rows = [
            _Reverse.apply(call, *(x if k is None else x.select(k, i) for x, k in pairs))
            for i in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*rows, strict=True))), 0


class _Call:
    def __init__(self, function: RolloutFunction, inputs: list[str]) -> None:
        self.function = function
        self.inputs = inputs
        self.results: list[str] = []


def differentiable(function: RolloutFunction) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    def rollout(inputs: Mapping[str, Any]) -> dict[str, Any]:
        function.sorted(inputs)
        call = _Call(function, list(inputs))
        tensors = _Rollout.apply(
            call, *(x if torch.is_tensor(x) else torch.from_numpy(np.array(x, float)) for x in inputs.values())
        )
        return dict(zip(call.results, tensors, strict=True))

    return torch.compiler.disable(rollout)  # type: ignore[no-any-return]
