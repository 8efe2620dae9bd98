"""The array that records arithmetic into a graph instead of doing it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from torsor.errors import ArgumentError
from torsor.tracing import rules
from torsor.tracing.graph import Graph
from torsor.tracing.rules import References

# What stands in for each NumPy function that traced arrays support. `functions` fills it.
IMPLEMENTATIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: IMPLEMENTATIONS[function](self, *args, **kwargs)


class Traced(NDArrayOperatorsMixin):
    """Stands in for a NumPy array whose numbers are not known yet.

    It has a shape and takes NumPy's operators, indexing and common functions. Its values cannot steer Python: use
    `np.where` for `if`.
    """

    __slots__ = ("boolean", "graph", "references")

    def __init__(self, graph: Graph, references: References, boolean: bool = False) -> None:
        self.graph, self.references, self.boolean = graph, np.asarray(references), boolean

    @classmethod
    def argument(cls, graph: Graph, number: int, shape: tuple[int, ...]) -> "Traced":
        """The traced function's argument of that number."""
        inputs = [graph.input(number, index) for index in range(math.prod(shape))]
        return cls(graph, np.array(inputs, np.int64).reshape(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.references.shape

    @property
    def ndim(self) -> int:
        return self.references.ndim

    @property
    def size(self) -> int:
        return self.references.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool if self.boolean else float)

    @property
    def T(self) -> "Traced":
        return self.rearranged(self.references.T)

    @property
    def mT(self) -> "Traced":
        return self.rearranged(self.references.mT)

    def rearranged(self, references: References) -> "Traced":
        """The same kind of array, over these references."""
        return Traced(self.graph, references, self.boolean)

    def reshape(self, *shape: Any) -> "Traced":
        return self.rearranged(self.references.reshape(*shape))

    def ravel(self) -> "Traced":
        return self.rearranged(self.references.ravel())

    def copy(self) -> "Traced":
        return self.rearranged(self.references.copy())

    sum, prod, mean, dot, clip = map(_method, (np.sum, np.prod, np.mean, np.dot, np.clip))
    min, max, any, all = map(_method, (np.min, np.max, np.any, np.all))

    def __len__(self) -> int:
        return len(self.references)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        return self.rearranged(self.references[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.references[index] = lift(self.graph, value)

    def __repr__(self) -> str:
        return f"Traced(shape={self.shape})"

    def __bool__(self) -> bool:
        return bool(self._known("Python's `if`, `and`, `min` and `max` need its value: use np.where or np.minimum."))

    def __float__(self) -> float:
        return self._known("It cannot become a float: use NumPy's functions rather than those of `math`.")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise ArgumentError(
            "A traced value cannot be put in a NumPy array or used as an index. Join values with np.stack or "
            "np.concatenate, make an array to fill with np.zeros_like(traced, shape=...), and choose with np.where."
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        name = ufunc.__name__
        if name in rules.ON_TRUTH_VALUES and all(map(is_boolean, operands)):
            name = rules.ON_TRUTH_VALUES[name]
        if method != "__call__" or options or (name not in rules.UFUNCS and name != "matmul"):
            raise _unsupported(name if method == "__call__" else f"{name}.{method}", options)
        references = [lift(self.graph, operand) for operand in operands]
        if name == "matmul":
            result = Traced(self.graph, rules.matmul(self.graph, *references))
        else:
            values = rules.elementwise(self.graph, rules.UFUNCS[name], *references)
            result = Traced(self.graph, values, name in rules.TESTS)
        if out is None:
            return result
        if not isinstance(out, Traced):
            raise ArgumentError("A NumPy array cannot be updated with a traced value: write `x = x + y`, not `x += y`.")
        if out.ndim == 0:
            return result  # As with NumPy's scalars, `x += y` leaves other names for x alone.
        out[...] = result
        return out

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        if function not in IMPLEMENTATIONS:
            raise _unsupported(function.__name__, {})
        return IMPLEMENTATIONS[function](*args, **kwargs)

    def _known(self, advice: str) -> float:
        value = self.graph.value(self.references.item()) if self.size == 1 else None
        if value is None:
            raise ArgumentError(f"A traced value is not known until the kernel runs. {advice}")
        return value


def _unsupported(name: str, options: dict[str, Any]) -> ArgumentError:
    call = f"np.{name}" + (f" with {', '.join(options)}=" if options else "")
    return ArgumentError(f"{call} cannot be traced. Write it with arithmetic, `@`, indexing and np.where.")


def is_boolean(value: Any) -> bool:
    if isinstance(value, Traced):
        return value.boolean
    if isinstance(value, list | tuple):
        return all(map(is_boolean, value))
    return isinstance(value, bool) or getattr(value, "dtype", None) == np.bool_


def find_graph(value: Any) -> Graph | None:
    """The graph of the first traced array in a value or in nested lists of values."""
    if isinstance(value, Traced):
        return value.graph
    if isinstance(value, list | tuple):
        for item in value:
            if type(item) is not float and (graph := find_graph(item)) is not None:
                return graph
    return None


def lift(graph: Graph, value: Any) -> References:
    """The references of a traced array, of numbers, or of nested lists of both."""
    if isinstance(value, Traced):
        if value.graph is not graph:
            raise ArgumentError("This traced value belongs to another trace: it outlived the call that made it.")
        return value.references
    if isinstance(value, list | tuple) and find_graph(value) is not None:
        return np.array([lift(graph, item) for item in value])
    numbers = np.asarray(value, dtype=float)
    return np.array([graph.constant(x) for x in numbers.ravel().tolist()], np.int64).reshape(numbers.shape)
