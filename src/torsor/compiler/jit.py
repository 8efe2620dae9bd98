"""`torsor.compile`: a user's function of arrays as one kernel, with its derivatives, for C, JAX or PyTorch too."""

import functools
import math
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from torsor.arguments import Shape
from torsor.compiler.runtime.dispatch import Routines, inlined, kernel
from torsor.compiler.runtime.threads import process_lock
from torsor.compiler.trace.autodiff import MODES, Mode, jacobians
from torsor.compiler.trace.diagnostics import explained
from torsor.compiler.trace.graph import DOUBLE, Graph
from torsor.compiler.trace.purity import record_pure
from torsor.compiler.trace.signatures import Form, Outcome, Parameters, Shapes, likeness, unpacked
from torsor.compiler.trace.subgraph import Recorded, record
from torsor.compiler.trace.traced import Traced, find_graph, lift
from torsor.compiler.trace.ufuncs import References
from torsor.errors import ArgumentError, quoted
from torsor.limits import MAX_KERNEL_OPERATIONS


class Kernel:
    """A function that `torsor.compile` has made. Call it on one state, on a batch, or inside another kernel."""

    __slots__ = ("__call__", "__dict__", "__weakref__")  # As a slot, a call reaches machine code with no Python frame.
    __call__: Callable[..., Any]
    __name__: str

    def __init__(self, function: Callable[..., Any], *, shapes: Shapes = None) -> None:
        from torsor.compiler.runtime.entries import Entry

        if not callable(function):
            raise ArgumentError(f"torsor.compile takes a function of arrays, not {type(function).__name__}.")
        self.__name__ = "kernel"
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._shapes = shapes
        self._parameters = Parameters(function, shapes)
        self._traces: dict[tuple[Form, float], tuple[Recorded, Outcome]] = {}
        self._runners: dict[Form, Callable[..., Any]] = {}
        self._shortcuts: dict[tuple[Any, ...], tuple[Callable[..., Any], list[int], Outcome]] = {}
        self._derivatives: dict[tuple[str, Mode], Kernel] = {}
        self._tracing = process_lock()
        self._entry = Entry(self._call, knows_ranks=False)
        self.__call__ = self._entry.call

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__}>"

    def __get__(self, instance: Any, owner: type | None = None) -> "Kernel":
        """Makes a kernel for each object whose method this is, since each has its own values to capture."""
        if instance is None or not isinstance(self._function, types.FunctionType):
            return self
        try:
            methods = instance.__dict__.get("_torsor_kernels")
        except AttributeError:
            raise ArgumentError(f"{self.__name__} is of an object with __slots__. Compile the bound method.") from None
        if getattr(methods, "owner", None) is not instance:  # A shallow copy comes with the original's.
            methods = instance.__dict__["_torsor_kernels"] = _Methods(instance)
        if self not in methods:
            methods.setdefault(self, Kernel(types.MethodType(self._function, instance), shapes=self._shapes))
        own: Kernel = methods[self]
        return own

    def __reduce__(self) -> Any:
        """Pickles as its function does: by name, or else by value. It is traced again where it is unpickled."""
        if getattr(sys.modules.get(self.__module__), self.__name__, None) is self:
            return self.__name__
        return functools.partial(Kernel, shapes=self._shapes), (self._function,)

    def jacobian(self, argnum: int | str = 0, *, mode: Mode = "auto") -> "Kernel":
        """The kernel of each result's derivative by one argument: the result's axes, and then the argument's.

        The cost of "forward" mode grows with the argument's size, and that of "reverse" with the results'.
        """
        if mode not in MODES:
            raise ArgumentError(f"mode must be one of {quoted(MODES)}, not {mode!r}.")
        key = self._parameters.name(argnum), mode
        if key not in self._derivatives:
            self._derivatives[key] = Kernel(_Derivative(self, *key), shapes=self._shapes)
        return self._derivatives[key]

    def operations(self, *args: Any, **kwargs: Any) -> int:
        """The number of arithmetic operations for one state of these shapes. A multiply-add counts as one."""
        from torsor.compiler.trace.program import trace

        form, _ = self._prepared(args, kwargs)
        return len(trace(self._flat(form), list(form.shapes.values())).instructions)

    def to_c(self, *args: Any, name: str | None = None, dtype: Any = np.float64) -> str:
        """C99 that computes one state of these shapes in `dtype`, with no allocation and nothing but libm."""
        from torsor.compiler.backends.c import Function, source_file
        from torsor.compiler.backends.c.names import identifier

        form, _ = self._prepared(args, {})
        return source_file(
            [Function.of(self._flat(form), identifier(name or self.__name__, "kernel"), form.shapes, dtype)]
        )

    def to_jax(self, *args: Any) -> Callable[..., Any]:
        """A JAX function of arguments of these shapes, for `jit`, `vmap` and `grad`."""
        from torsor.compiler.backends import jax

        form, results = self._described(args)
        flat = jax.on_vectors(self._flat(form), list(form.shapes.values()), results)
        return self._exported(form, "JAX", lambda *numbers: jax.evaluate(flat, form.shapes, results, numbers))

    def to_torch(self, *args: Any) -> Callable[..., Any]:
        """A PyTorch function of arguments of these shapes, for autograd and `torch.func`. It runs on the CPU."""
        from torsor.compiler.backends.torch import Function, torch

        form, results = self._described(args)
        function = self._exported(form, "PyTorch", Function(self._flat(form), form.shapes, results, kernel))
        return torch.compiler.disable(function)  # type: ignore[no-any-return]

    def _described(self, args: Sequence[Any]) -> tuple[Form, list[Shape]]:
        """The form of a call, and the shapes of its results."""
        form, _ = self._prepared(args, {})
        return form, [result.shape for result in self._traces[form, DOUBLE][0].results]

    def _exported(self, form: Form, library: str, evaluate: Callable[..., Any]) -> Callable[..., Any]:
        """A function that takes and gives what this does, from one of another library's arrays alone."""
        outcome = self._traces[form, DOUBLE][1]
        built_in = [kind for kind in form.kinds if not isinstance(kind, tuple)]

        def function(*arrays: Any) -> Any:
            numbers = [array for array in arrays if not isinstance(array, str | None)]
            if (given := [x for x in arrays if isinstance(x, str | None)]) not in ([], built_in):
                raise ArgumentError(f"{self.__name__} was made for {library} with {built_in} built in, not {given}.")
            return outcome.packed(evaluate(*numbers))

        function.__name__ = function.__qualname__ = self.__name__
        return function

    def traceable(self, *args: Any, **kwargs: Any) -> Any:
        """Records one state, whatever its shapes, into the trace that the arguments are of."""
        form, arrays = self._parameters.form(args, kwargs, whole=True)
        outcome, results = self._repeat(form, arrays)
        return outcome.packed(results)

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        values = (*args, *kwargs.values())
        key = (tuple(kwargs), *map(likeness, values))
        if (shortcut := self._shortcuts.get(key)) is not None:  # One state, much as in an earlier call.
            run, places, outcome = shortcut
            results = run(*[np.asarray(values[k], float, "C") for k in places])
            return results if outcome.is_plain else outcome.packed([results] if outcome.container is None else results)

        form, arrays = self._parameters.form(args, kwargs)
        if (graph := find_graph(arrays)) is not None:
            recorded, outcome = self._trace(form, graph, self._parameters.doubt(form, arrays))
            return outcome.packed(inlined(functools.partial(_repeated, recorded), form.shapes, graph, arrays))
        if form not in self._runners:
            with self._tracing():  # A thread that has waited here finds the trace made.
                self._prepared(args, kwargs)
                self._runners.setdefault(form, self._runner(form))
        run = self._runners[form]
        outcome = self._traces[form, DOUBLE][1]
        if NotImplemented not in key and [array.shape for array in arrays] == list(form.shapes.values()):
            names = [*form.names[: len(args)], *kwargs]
            self._shortcuts[key] = run, list(map(names.index, form.shapes)), outcome
        results = run(*arrays)
        return outcome.packed([results] if outcome.container is None else results)

    def _runner(self, form: Form) -> Callable[..., Any]:
        """The compiled function of the arrays alone. The first form that can is also reached with no Python at all."""
        outcome = self._traces[form, DOUBLE][1]
        routines = Routines(self._flat(form, outcome), form.shapes, None)
        if outcome.is_plain and len(form.shapes) == form.positional == len(form.names) and not self._runners:
            routines.entries.append(self._entry)
        return routines.entered()

    def _prepared(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Form, list[Any]]:
        """The form of a call, which is then traced."""
        form, arrays = self._parameters.form(args, kwargs)
        if not arrays:
            raise ArgumentError(f"{self.__name__} was given no array, and a kernel needs at least one.")
        self._trace(form, Graph(limit=MAX_KERNEL_OPERATIONS), self._parameters.doubt(form, arrays))
        return form, arrays

    def _flat(self, form: Form, outcome: Outcome | None = None) -> Callable[..., Any]:
        """A function of the arrays alone. It gives a tuple, unless `outcome` says that there is one result."""
        is_single = outcome is not None and outcome.container is None
        return lambda *arrays: self._repeat(form, arrays)[1][0 if is_single else slice(None)]

    def _repeat(self, form: Form, arrays: Sequence[Any]) -> tuple[Outcome, tuple[Traced, ...]]:
        graph = find_graph(arrays)
        assert graph is not None
        recorded, outcome = self._trace(form, graph, "")
        return outcome, _repeated(recorded, *(Traced(graph, lift(graph, array)) for array in arrays))

    def _trace(self, form: Form, graph: Graph, doubt: str) -> tuple[Recorded, Outcome]:
        """The function runs once for each form. A narrower precision runs it again only if it asked for that."""
        for epsilon in (graph.epsilon, DOUBLE):
            found = self._traces.get((form, epsilon))
            if found and (epsilon == graph.epsilon or not found[0].graph.has_asked_epsilon):
                return found
        if (size := sum(map(math.prod, form.shapes.values()))) > MAX_KERNEL_OPERATIONS:
            raise ArgumentError(
                f"One state of {self.__name__} would have {size:,} numbers, and the limit is {MAX_KERNEL_OPERATIONS:,}."
                " For a batch of plain numbers, give each a row of its own, or the shape () in `shapes`."
            )
        outcomes = []

        def run(*unknowns: Traced) -> list[References]:
            with explained(doubt):
                outcome, results = unpacked(form.call(self._function, unknowns))
            outcomes.append(outcome)
            return [lift(graph, result) for result in results]

        recorded = record_pure(graph, run, form.shapes, self.__name__)
        if not recorded.is_closed():  # It holds values of the caller's trace, and so cannot outlive that.
            return recorded, outcomes[0]
        own = Graph(graph.epsilon)
        kept = record(own, lambda *x: recorded.repeated(own, [a.references for a in x]), form.shapes.values())
        return self._traces.setdefault((form, graph.epsilon), (kept, outcomes[0]))


def _repeated(recorded: Recorded, *arrays: Traced) -> tuple[Traced, ...]:
    graph = arrays[0].graph
    return tuple(Traced(graph, result) for result in recorded.repeated(graph, [array.references for array in arrays]))


class _Methods(dict[Kernel, Kernel]):
    """An object's own kernels. They are left out of its pickles and copies."""

    def __init__(self, owner: object) -> None:
        self.owner = owner

    def __reduce__(self) -> Any:
        return dict, ()


class _Derivative:
    """A class and not a closure, so that it pickles."""

    def __init__(self, kernel: Kernel, argument: str, mode: Mode) -> None:
        self.__wrapped__ = kernel
        self._argument = argument
        self._mode = mode
        self.__name__ = f"{kernel.__name__}_by_{argument}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = self.__wrapped__
        form, arrays = kernel._parameters.form(args, kwargs, whole=True)
        if self._argument not in form.shapes:
            raise ArgumentError(f"The derivative is by {self._argument}, so that must be given, as numbers.")
        k = list(form.shapes).index(self._argument)
        outcomes = []

        def of(x: Traced) -> tuple[Traced, ...]:
            outcome, results = kernel._repeat(form, [*arrays[:k], x, *arrays[k + 1 :]])
            outcomes.append(outcome._replace(dtypes=tuple(dtype and float for dtype in outcome.dtypes)))
            return results

        slopes = jacobians(of, arrays[k], self._mode)
        return outcomes[0].packed(slopes)


@overload
def compile(function: Callable[..., Any], *, shapes: Shapes = None) -> Kernel: ...
@overload
def compile(*, shapes: Shapes = None) -> Callable[[Callable[..., Any]], Kernel]: ...
def compile(function: Callable[..., Any] | None = None, *, shapes: Shapes = None) -> Any:
    """Makes one kernel of a function of arrays, which may call a `Robot`, `torsor.spatial`, NumPy and other kernels.

    It is traced at its first call, for those shapes, and what it has captured is frozen then. An argument is a vector
    or a plain number, and any more axes are a batch's, unless `shapes` gives its own: in a list, or by name.
    """
    return functools.partial(Kernel, shapes=shapes) if function is None else Kernel(function, shapes=shapes)
