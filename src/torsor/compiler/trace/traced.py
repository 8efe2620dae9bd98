"""The array that records arithmetic into a graph instead of doing it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from torsor.arguments import Symbolic, find_symbolic, holds_objects
from torsor.compiler.trace import ufuncs
from torsor.compiler.trace.graph import Graph
from torsor.compiler.trace.ufuncs import References
from torsor.compiler.trace.untraceable import name_of, real_numbers, unsupported
from torsor.errors import ArgumentError

# What stands in for each NumPy function that is traced. `array_functions`, `elementary` and `linalg` fill it.
IMPLEMENTATIONS: dict[Callable[..., Any], Callable[..., Any]] = {}

_TO_FILL = "For an array to fill, write np.zeros_like(q, shape=...), where q is any traced array."


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: IMPLEMENTATIONS[function](self, *args, **kwargs)


class Traced(NDArrayOperatorsMixin, Symbolic):
    """Stands in for a NumPy array whose numbers are not known yet.

    It has a shape and takes NumPy's operators, indexing and common functions. Its values cannot steer Python: use
    `np.where` for `if`.
    """

    __slots__ = ("boolean", "graph", "is_cell", "references")
    is_cell: bool  # Set on a view of one number, as `x[..., 0]` is. Any other with no axes is like NumPy's scalars.

    def __init__(self, graph: Graph, references: References, boolean: bool = False) -> None:
        self.graph = graph
        self.references = np.asarray(references)
        self.boolean = boolean

    @classmethod
    def argument(cls, graph: Graph, number: int, shape: tuple[int, ...]) -> "Traced":
        """The traced function's argument of that number."""
        inputs = [graph.input(number, index) for index in range(math.prod(shape))]
        return cls(graph, np.array(inputs, np.int64).reshape(shape))

    def alongside(self, value: Any) -> "Traced":
        return Traced(self.graph, lift(self.graph, value))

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
        """An array of this kind, over other references."""
        return Traced(self.graph, references, self.boolean)

    def reshape(self, *shape: Any, order: Any = "C") -> "Traced":
        return self.rearranged(self.references.reshape(*shape, order=order))

    def ravel(self, order: Any = "C") -> "Traced":
        return self.rearranged(self.references.ravel(order))

    def copy(self) -> "Traced":
        return self.rearranged(self.references.copy())

    def flatten(self, order: Any = "C") -> "Traced":
        return self.rearranged(self.references.flatten(order))

    def fill(self, value: Any) -> None:
        self[...] = value

    def item(self, *index: Any) -> "Traced":
        return self.rearranged(np.array(self.references.item(*index)))

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self.copy()

    def transpose(self, *axes: Any) -> "Traced":
        return self.rearranged(self.references.transpose(*axes))

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if np.dtype(dtype).kind not in ("fbi" if self.boolean else "fb"):
            raise ArgumentError("A traced value cannot become an integer. Round it with np.floor or np.round.")
        return self != 0 if np.dtype(dtype).kind == "b" else Traced(self.graph, self.references.copy())

    sum, prod, mean, dot, clip = map(_method, (np.sum, np.prod, np.mean, np.dot, np.clip))
    min, max, any, all = map(_method, (np.min, np.max, np.any, np.all))
    squeeze, swapaxes, diagonal, trace = map(_method, (np.squeeze, np.swapaxes, np.diagonal, np.trace))
    cumsum, cumprod, repeat, round = map(_method, (np.cumsum, np.cumprod, np.repeat, np.round))
    std, var, take = map(_method, (np.std, np.var, np.take))

    def __len__(self) -> int:
        return len(self.references)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        item = self.rearranged(found := self.references[index])
        if found is item.references and not found.ndim:
            item.is_cell = True
        return item

    def __setitem__(self, index: Any, value: Any) -> None:
        given = Traced(self.graph, lift(self.graph, value))
        if self.boolean and not is_boolean(value):
            given = given != 0
        if isinstance(index, Traced) and index.boolean:
            if index.shape != self.shape[: index.ndim] or given.ndim > self.ndim - index.ndim:
                raise ArgumentError("A traced mask can only set all that it picks alike. Choose with np.where.")
            mask = index.references.reshape(index.shape + (1,) * (self.ndim - index.ndim))
            self.references[...] = ufuncs.elementwise(self.graph, Graph.select, mask, given.references, self.references)
        else:
            self.references[index] = given.references

    def __repr__(self) -> str:
        return f"Traced(shape={self.shape})"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __bool__(self) -> bool:
        return bool(
            self._known(
                "Python's `if`, `while`, `and`, `min` and `max` need its value. Write np.where(condition, a, b), `&` "
                "or np.minimum, on arrays that are joined by np.stack and not by np.array."
            )
        )

    def __index__(self) -> int:
        raise ArgumentError(
            "A traced value cannot be an integer, an index or a count. Choose with np.where, or if it never changes, "
            "bind it with functools.partial."
        )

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
        out = options.pop("out", (None,))[0]
        name = ufunc.__name__
        where = True if out is None else options.pop("where", True)
        if name in ufuncs.ON_TRUTH_VALUES and all(map(is_boolean, operands)):
            name = ufuncs.ON_TRUTH_VALUES[name]
        if (
            method != "__call__"
            or options
            or not (name in ufuncs.UFUNCS or name == "matmul" or ufunc in IMPLEMENTATIONS)
        ):
            raise unsupported(name if method == "__call__" else f"{name}.{method}", options)
        references = [lift(self.graph, operand) for operand in operands]
        if ufunc in IMPLEMENTATIONS:
            result = IMPLEMENTATIONS[ufunc](*(Traced(self.graph, operand) for operand in references))
        elif name == "matmul":
            result = Traced(self.graph, ufuncs.matmul(self.graph, *references))
        else:
            values = ufuncs.elementwise(self.graph, ufuncs.UFUNCS[name], *references)
            result = Traced(self.graph, values, name in ufuncs.TESTS)
        return stored(result if where is True else np.where(where, result, out), out)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        if function not in IMPLEMENTATIONS:
            raise unsupported(name_of(function), {})
        out = kwargs.pop("out", None)
        try:
            return stored(IMPLEMENTATIONS[function](*args, **kwargs), out)
        except TypeError as error:
            if unknown := {name: None for name in kwargs if f"unexpected keyword argument '{name}'" in str(error)}:
                raise unsupported(name_of(function), unknown) from None
            if "positional argument" in str(error):
                raise ArgumentError(f"To trace np.{name_of(function)}, give its options by name.") from None
            raise

    def _known(self, advice: str) -> float:
        value = self.graph.value(self.references.item()) if self.size == 1 else None
        if value is None:
            raise ArgumentError(f"A traced value is not known until the kernel runs. {advice}")
        return value


def stored(result: Any, out: Any) -> Any:
    """What a call that was given `out` returns."""
    if out is None:
        return result
    if not isinstance(out, Traced):
        raise ArgumentError("A NumPy array cannot be updated with a traced value: write `x = x + y`, not `x += y`.")
    if out.ndim == 0 and not hasattr(out, "is_cell"):
        return result  # As with NumPy's scalars, `x += y` leaves other names for x alone.
    out[...] = result
    return out


def _as_method(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, *others: ufunc(self, *others)


# On an array of objects, NumPy calls the method that has the function's name.
for _name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "arcsin", "arccos", "arctan", "arctan2", "conjugate"):
    setattr(Traced, _name, _as_method(getattr(np, _name)))


def is_boolean(value: Any) -> bool:
    if isinstance(value, Traced):
        return value.boolean
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_boolean, value))
    if holds_objects(value):
        return is_boolean(list(value.flat))
    return isinstance(value, bool) or getattr(value, "dtype", None) == np.bool_


def find_graph(value: Any) -> Graph | None:
    """The graph of the first traced array in a value or in nested lists of values."""
    found: Traced | None = find_symbolic(value)
    return None if found is None else found.graph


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
    if holds_objects(value) and find_graph(value) is not None:
        return lift(graph, list(value.flat)).reshape(value.shape)
    numbers = real_numbers(value)
    return np.array([graph.constant(x) for x in numbers.ravel().tolist()], np.int64).reshape(numbers.shape)
