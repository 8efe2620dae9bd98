"""Users' costs and constraints: functions that name what they want to be given."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from torsor.arguments import Array, real
from torsor.compiler.jit import Kernel
from torsor.compiler.trace.traced import is_boolean
from torsor.errors import ArgumentError, quoted

Terms: TypeAlias = Callable[..., Any] | Iterable[Callable[..., Any]]

OF_THE_STATE, OF_THE_STEP = ("t", "dt", "q", "v"), ("a", "tau")


class Term:
    def __init__(self, function: Any, role: str, known: Sequence[str], of_the_step: Sequence[str]) -> None:
        if not callable(function):
            raise ArgumentError(f"{role} is a function or a list of them, not {type(function).__name__}.")
        self._kernel = function if isinstance(function, Kernel) else Kernel(function)
        self.name = self._kernel.__name__
        arguments = inspect.signature(function).parameters.values()
        self._wanted = [argument.name for argument in arguments if argument.name in known]
        for argument in arguments:
            if argument.name not in known and argument.default is argument.empty:
                raise ArgumentError(
                    f'{self.name}, in {role}, takes "{argument.name}", but may take only {quoted(known, 20)}. '
                    "Rename it, or give it a value in parameters."
                )
        self.is_of_the_state = not set(self._wanted) & set(of_the_step)

    def __call__(self, named: Mapping[str, Array]) -> list[Array]:
        """Gives the function's results: it may give one, or a tuple of them."""
        wanted = {name: named[name] for name in self._wanted}
        if not wanted:
            raise ArgumentError(f"{self.name} takes no argument. Name what it depends on, such as q, v or tau.")
        result = self._kernel.traceable(**wanted)
        parts = result if isinstance(result, tuple) else [result]
        if any(map(is_boolean, parts)):
            raise ArgumentError(f"{self.name} gives true or false, which has no slope. For `x >= y`, give `x - y`.")
        return [real(part, f"The result of {self.name}") for part in parts]


def terms_of(given: Any, role: str, known: Sequence[str], of_the_step: Sequence[str]) -> list[Term]:
    functions = given if isinstance(given, Iterable) and not callable(given) and not isinstance(given, str) else [given]
    return [Term(function, role, known, of_the_step) for function in functions]


def flattened(like: Array, parts: Iterable[Array]) -> Array:
    return np.concatenate([np.zeros_like(like, shape=0), *map(np.ravel, parts)])
