"""Traces and compiles the kernels that loops call, from their declarations."""

import functools
import math
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler.lang.declarations import KernelParameter, kernel_signature
from torsor.compiler.lang.memory import layout
from torsor.compiler.lang.slopes import PullbackKernel
from torsor.compiler.runtime.cache import digest

_routines: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()
_kernels: "weakref.WeakValueDictionary[int, CompiledKernel]" = weakref.WeakValueDictionary()


class CompiledKernel:
    """The machine code of a `TracedKernel` for given sizes. It stays loaded for as long as this is held.

    `function` takes the inputs by name, and returns the outputs by name. Each has an axis for its buffer's items, if it
    is a buffer. Then a Vec is (3,), a Mat (3, 3) by columns, a Pose (4, 3), and any other tuple its numbers in a row.
    `identity`, if given, must change whenever what `function` computes does: it finds cached code without tracing.
    """

    def __init__(
        self, declaration: type, function: Callable[..., Mapping[str, Array]], identity: str | None = None, **sizes: int
    ) -> None:
        from torsor.compiler.runtime.routine import Routine  # LLVM is loaded only by those who run compiled code.

        self.annotation = declaration
        parameters, is_batched = kernel_signature(declaration)
        if sizes.keys() != (wanted := {parameter.length for parameter in parameters if parameter.length}):
            raise TypeError(f"{declaration.__name__} has the sizes {sorted(wanted)}, not {sorted(sizes)}.")
        shapes = {parameter.name: _shape(parameter, sizes) for parameter in parameters}
        inputs = {parameter.name: shapes[parameter.name] for parameter in parameters if not parameter.is_output}
        outputs = {parameter.name: shapes[parameter.name] for parameter in parameters if parameter.is_output}

        def positional(*arrays: Array) -> tuple[Array, ...]:
            results = function(**dict(zip(inputs, arrays, strict=True)))
            _check_results(declaration, outputs, results)
            return tuple(results[name] for name in outputs)

        key = identity and digest(identity, declaration.__name__, shapes)
        self._routine = _routines.get(key or "") or Routine(
            positional, list(inputs.values()), key, np.float64, wide=is_batched
        )
        if key:
            _routines[key] = self._routine
        strides = [0 if each.length is None else 8 * math.prod(shapes[each.name]) for each in parameters]
        self._descriptor = np.array([self._routine.address, *strides, 0, 0], np.int64)
        self.address: int = self._descriptor.ctypes.data
        self._source = positional, list(inputs.values()), key
        self.widths = [sum(map(math.prod, each.values())) for each in (inputs, outputs)]  # Its numbers, in and out.
        self._in_lanes: dict[int, Any] = {}
        self._pullback: CompiledKernel | None = None
        _kernels[self.address] = self

    def compile_for_lanes(self, lanes: int) -> None:
        """Lets loops that run in so many lanes call it too."""
        if lanes not in self._in_lanes:
            make, program = type(self._routine), self._routine.program
            self._in_lanes.setdefault(lanes, make(*self._source, np.float64, wide=True, columns=lanes, program=program))
        self._descriptor[-2] = self._in_lanes[lanes].address

    def pullback(self) -> "CompiledKernel":
        """The kernel's `PullbackKernel`. From now on, the taped form of a loop records the kernel's calls."""
        from torsor.compiler.trace.autodiff import pulled_back
        from torsor.compiler.trace.program import repeated

        if self._pullback is None:
            traced, shapes, key = self._source
            program = self._routine.program  # With no key, what the function has captured may have changed since.
            function: Callable[..., Any] = traced if program is None else functools.partial(repeated, program)
            sizes = list(map(math.prod, shapes))

            def pull_back(inputs: Array, weights: Array) -> dict[str, Array]:
                arguments = list(map(np.reshape, np.split(inputs, np.cumsum(sizes)[:-1]), shapes))
                return {"slopes": np.concatenate(list(map(np.ravel, pulled_back(function, arguments, [weights]))))}

            made = CompiledKernel(PullbackKernel, pull_back, key, inputs=self.widths[0], outputs=self.widths[1])
            self._pullback = self._pullback or made  # Another thread's may be in use by its address.
            self._descriptor[-1] = self._pullback.address
        return self._pullback


def kernel_at(address: int) -> CompiledKernel:
    return _kernels[address]


def _shape(parameter: KernelParameter, sizes: Mapping[str, int]) -> Shape:
    item = layout(parameter.item)
    shape = item.shape if item.base == np.float64 else (item.itemsize // 8,)
    return shape if parameter.length is None else (sizes[parameter.length], *shape)


def _check_results(declaration: type, outputs: Mapping[str, Shape], results: Mapping[str, Array]) -> None:
    if results.keys() != outputs.keys():
        raise TypeError(f"{declaration.__name__} has the outputs {list(outputs)}, not {list(results)}.")
    for name, shape in outputs.items():
        if results[name].size != math.prod(shape):
            raise TypeError(f'"{name}" of {declaration.__name__} has the shape {shape}, not {results[name].shape}.')
