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

_TO_FILL = "For an array to fill, write np.zeros_like(q, shape=...), where q is any traced array."
_DAMPED = "For a wide J, write J.T @ np.linalg.solve(J @ J.T + damping * np.eye(len(J)), b)."
_INSTEAD = {
    **dict.fromkeys(("pinv", "lstsq"), _DAMPED),
    **dict.fromkeys(("svd", "svdvals", "cond", "matrix_rank"), "robot.manipulability gives a Jacobian's. " + _DAMPED),
    **dict.fromkeys(("argmin", "argmax", "argsort", "sort"), "Compare the values, and choose with np.where."),
    **dict.fromkeys(("nonzero", "argwhere", "unique"), "A shape cannot depend on the values: mask with np.where."),
    **dict.fromkeys(("allclose", "array_equal"), "Write np.all(np.isclose(a, b)), and choose with np.where."),
    **dict.fromkeys(("tensordot", "kron"), "Write it with np.einsum."),
}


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

    def flatten(self) -> "Traced":
        return self.rearranged(self.references.flatten())

    def transpose(self, *axes: Any) -> "Traced":
        return self.rearranged(self.references.transpose(*axes))

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if np.dtype(dtype).kind not in "fb":
            raise ArgumentError("A traced value cannot become an integer. Round it with np.floor or np.round.")
        return self != 0 if np.dtype(dtype).kind == "b" else Traced(self.graph, self.references.copy())

    sum, prod, mean, dot, clip = map(_method, (np.sum, np.prod, np.mean, np.dot, np.clip))
    min, max, any, all = map(_method, (np.min, np.max, np.any, np.all))
    squeeze, swapaxes, diagonal, trace = map(_method, (np.squeeze, np.swapaxes, np.diagonal, np.trace))
    cumsum, repeat, round = map(_method, (np.cumsum, np.repeat, np.round))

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
        return bool(
            self._known(
                "Python's `if`, `while`, `and`, `min` and `max` need its value. Write np.where(condition, a, b), `&` "
                "or np.minimum, on arrays that are joined by np.stack and not by np.array."
            )
        )

    def __index__(self) -> int:
        raise ArgumentError("A traced value cannot be an integer, an index or a count. Choose with np.where.")

    def __float__(self) -> float:
        return self._known(f"It cannot become a float. Use NumPy's functions rather than those of `math`. {_TO_FILL}")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """`np.array([x, y])` holds them as objects, which take arithmetic and go back into any traced call."""
        if dtype is not None and np.dtype(dtype) != object:
            raise ArgumentError(f"A traced value cannot go in an array of numbers. Join with np.stack. {_TO_FILL}")
        objects = np.empty(self.size, object)
        for k, reference in enumerate(self.references.flat):
            objects[k] = self.rearranged(np.array(reference))
        return objects.reshape(self.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        name = ufunc.__name__
        if name in rules.ON_TRUTH_VALUES and all(map(is_boolean, operands)):
            name = rules.ON_TRUTH_VALUES[name]
        if (
            method != "__call__"
            or options
            or not (name in rules.UFUNCS or name == "matmul" or ufunc in IMPLEMENTATIONS)
        ):
            raise _unsupported(name if method == "__call__" else f"{name}.{method}", options)
        references = [lift(self.graph, operand) for operand in operands]
        if ufunc in IMPLEMENTATIONS:
            result = IMPLEMENTATIONS[ufunc](*(Traced(self.graph, operand) for operand in references))
        elif name == "matmul":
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
        try:
            return IMPLEMENTATIONS[function](*args, **kwargs)
        except TypeError as error:
            if unknown := {name: None for name in kwargs if f"unexpected keyword argument '{name}'" in str(error)}:
                raise _unsupported(function.__name__, unknown) from None
            raise

    def _known(self, advice: str) -> float:
        value = self.graph.value(self.references.item()) if self.size == 1 else None
        if value is None:
            raise ArgumentError(f"A traced value is not known until the kernel runs. {advice}")
        return value


def _unsupported(name: str, options: dict[str, Any]) -> ArgumentError:
    call = f"np.{name}" + (f" with {', '.join(options)}=" if options else "")
    advice = _INSTEAD.get(name, "Write it with arithmetic, `@`, indexing and np.where.")
    return ArgumentError(f"{call} cannot be traced. {'Leave that out.' if options else advice}")


def _as_method(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, *others: ufunc(self, *others)


# On an array of objects, NumPy calls the method that has the function's name.
for _name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "arcsin", "arccos", "arctan", "arctan2", "conjugate"):
    setattr(Traced, _name, _as_method(getattr(np, _name)))


def _holds_objects(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind == "O"


def is_boolean(value: Any) -> bool:
    if isinstance(value, Traced):
        return value.boolean
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_boolean, value))
    if _holds_objects(value):
        return is_boolean(list(value.flat))
    return isinstance(value, bool) or getattr(value, "dtype", None) == np.bool_


def find_graph(value: Any) -> Graph | None:
    """The graph of the first traced array in a value or in nested lists of values."""
    if isinstance(value, Traced):
        return value.graph
    if isinstance(value, list | tuple):
        for item in value:
            if type(item) is not float and (graph := find_graph(item)) is not None:
                return graph
    return find_graph(list(value.flat)) if _holds_objects(value) else None


def lift(graph: Graph, value: Any) -> References:
    """The references of a traced array, of numbers, or of nested lists of both."""
    if isinstance(value, Traced):
        if value.graph is not graph:
            raise ArgumentError("This traced value belongs to another trace: it outlived the call that made it.")
        return value.references
    if isinstance(value, list | tuple) and find_graph(value) is not None:
        rows = [lift(graph, item) for item in value]
        if len(shapes := {row.shape for row in rows}) > 1:
            raise ArgumentError(f"Arrays of shapes {sorted(shapes)} make no array. Join them with np.hstack.")
        return np.array(rows)
    if _holds_objects(value) and find_graph(value) is not None:
        return lift(graph, list(value.flat)).reshape(value.shape)
    numbers = np.asarray(value, dtype=float)
    return np.array([graph.constant(x) for x in numbers.ravel().tolist()], np.int64).reshape(numbers.shape)
