"""A function of arrays, compiled on first use for one state and for batches."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from torsor.errors import ArgumentError
from torsor.tracing.arrays import Array, Shape, batch_shape, numeric
from torsor.tracing.graph import Graph
from torsor.tracing.traced import Traced, find_graph, lift

if TYPE_CHECKING:
    from torsor.tracing.llvm.routine import Routine


def kernel(
    function: Callable[..., Any], arguments: Mapping[str, Shape], *, identity: str | None = None
) -> Callable[..., Any]:
    """`function`, which takes one array of each named shape, as a builtin that also takes batches and traced arrays.

    `identity`, if given, must change whenever what `function` computes does: it finds cached code without tracing.
    """
    return _Kernel(function, arguments, identity).entry.call


class _Kernel:
    """All that the compiled entry leaves to Python: checking, converting, compiling, batching and explaining."""

    def __init__(self, function: Callable[..., Any], arguments: Mapping[str, Shape], identity: str | None) -> None:
        from torsor.tracing.llvm import batches, entries  # LLVM is loaded only by those who run a kernel.

        self._function, self._identity, self._run = function, identity, batches.run
        self._names, self._shapes = list(arguments), list(arguments.values())
        self._routines: dict[tuple[type, bool], Routine] = {}
        self.entry = entries.Entry(self._call)

    def _call(self, *given: Any) -> Any:
        if len(given) != len(self._names):
            raise ArgumentError(f"The arguments are {', '.join(self._names)}, but {len(given)} were given.")
        arrays = list(map(numeric, given, self._names, self._shapes))
        batch = batch_shape(**{n: (a, len(s)) for n, a, s in zip(self._names, arrays, self._shapes, strict=True)})
        if (graph := find_graph(arrays)) is not None:
            return self._inline(graph, arrays, batch)
        narrow = bool(batch) and all(array.dtype.char == "f" for array in arrays)
        routine = self._routine(np.float32 if narrow else np.float64, wide=bool(batch))
        results = [result[()] for result in self._run(routine, arrays, self._shapes, batch)]
        return tuple(results) if routine.returns_tuple else results[0]

    def _routine(self, dtype: type, *, wide: bool) -> "Routine":
        routine = self._routines.get((dtype, wide))
        if routine is None:
            from torsor.tracing.llvm.routine import Routine

            # Threads that race here each compile, and all use the first to finish. A lock could be held at a fork.
            made = Routine(self._function, self._shapes, self._identity, dtype, wide=wide)
            routine = self._routines.setdefault((dtype, wide), made)
            if routine is made and not wide:
                self.entry.bind(routine.address, self._shapes, routine.result_shapes, routine.returns_tuple)
        return routine

    def _inline(self, graph: Graph, arrays: list[Array], batch: Shape) -> Any:
        """Records the function into the caller's trace, once for each row."""
        references = [
            np.broadcast_to(lift(graph, array), batch + shape)
            for array, shape in zip(arrays, self._shapes, strict=True)
        ]
        if 0 in batch:
            raise ArgumentError("An empty batch cannot be traced.")
        rows = [self._function(*(Traced(graph, r[index].copy()) for r in references)) for index in np.ndindex(batch)]

        def joined(parts: Any) -> Traced:
            stacked = np.array([lift(graph, part) for part in parts])
            return Traced(graph, stacked.reshape(batch + stacked.shape[1:]))

        return tuple(map(joined, zip(*rows, strict=True))) if isinstance(rows[0], tuple) else joined(rows)
