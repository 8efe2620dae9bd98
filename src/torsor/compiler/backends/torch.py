"""The back end for PyTorch: kernels run on the tensors' own memory, and their derivatives are kernels in their turn."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler.trace.autodiff import pulled_back, pushed_forward
from torsor.errors import ArgumentError, TorsorError

try:
    import torch as torch
except ImportError:
    raise TorsorError("to_torch needs PyTorch. Install it with: pip install 'torsor[torch]'") from None


def as_arrays(tensors: Iterable[Any]) -> list[Array]:
    """They share the memory of tensors on the CPU."""
    return [tensor.numpy(force=True) for tensor in tensors]


def as_tensors(arrays: Iterable[Array], like: Sequence[Any]) -> tuple[Any, ...]:
    """They are on the device of the first of `like`, and of the widest type of float among those."""
    floats = [tensor.dtype for tensor in like if tensor.is_floating_point()] or [torch.float64]
    dtype, device = functools.reduce(torch.promote_types, floats), like[0].device if like else "cpu"
    return tuple(torch.as_tensor(np.asarray(array), dtype=dtype, device=device) for array in arrays)


class Function:
    """A function from traced arrays of these shapes to a tuple of them. `compile` makes a kernel of such a one."""

    def __init__(
        self,
        function: Callable[..., Any],
        shapes: Mapping[str, Shape],
        results: Sequence[Shape],
        compile: Callable[..., Any],
    ) -> None:
        self._function = function
        self.shapes = shapes
        self._results = results
        self._compile = compile
        self.run = compile(function, shapes)

    def __call__(self, *given: Any) -> tuple[Any, ...]:
        if len(given) != len(self.shapes):
            raise ArgumentError(f"The arguments are {', '.join(self.shapes)}, but {len(given)} were given.")
        like = [x for x in given if torch.is_tensor(x)]
        tensors = (x if torch.is_tensor(x) else as_tensors([np.array(x)], like)[0] for x in given)
        return _Kernel.apply(self, *tensors)  # type: ignore[no-any-return]

    @functools.cached_property
    def pulled(self) -> "Function":
        """The vector-Jacobian product. It takes the arguments, and then the results' weights."""
        return self._derived(pulled_back, self._results, list(self.shapes.values()))

    @functools.cached_property
    def pushed(self) -> "Function":
        """The Jacobian-vector product. It takes the arguments, and then their changes."""
        return self._derived(pushed_forward, list(self.shapes.values()), self._results)

    def _derived(self, rule: Callable[..., Any], more: Sequence[Shape], results: Sequence[Shape]) -> "Function":
        count = len(self.shapes)
        shapes = {f"x{k}": shape for k, shape in enumerate([*self.shapes.values(), *more])}
        return Function(lambda *x: rule(self._function, x[:count], x[count:]), shapes, results, self._compile)


class _Kernel(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(function: Function, *tensors: Any) -> Any:
        return as_tensors(function.run(*as_arrays(tensors)), tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.function = inputs[0]
        ctx.save_for_backward(*inputs[1:])
        ctx.save_for_forward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, *weights: Any) -> Any:
        slopes = ctx.function.pulled(*ctx.saved_tensors, *weights)
        return None, *(slope.sum_to_size(x.shape) for slope, x in zip(slopes, ctx.saved_tensors, strict=True))

    @staticmethod
    def jvp(ctx: Any, _: None, *changes: Any) -> Any:
        given = zip(ctx.saved_tensors, changes, strict=True)
        return ctx.function.pushed(*ctx.saved_tensors, *(torch.zeros_like(x) if dx is None else dx for x, dx in given))

    @staticmethod
    def vmap(info: Any, axes: Any, function: Function, *tensors: Any) -> Any:
        """The new axis goes before those of the kernel's own batch."""
        given = list(zip(tensors, axes[1:], function.shapes.values(), strict=True))
        rank = max(x.ndim - (axis is not None) - len(shape) for x, axis, shape in given)
        moved = [
            x if axis is None else x.movedim(axis, 0)[:, *[None] * (rank + len(shape) + 1 - x.ndim)]
            for x, axis, shape in given
        ]
        return function(*moved), 0
