"""Compiles loops whose shape depends on the data, with Numba. Importing this imports Numba, which takes a while."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, compiler, serialize

from torsor.tracing import cache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled_loop(function: Function) -> Function:
    """The one way in which loops are compiled: with no GIL and no reference counting, which can outweigh the work.

    So such a function cannot allocate. It is given its scratch arrays, and returns a count or a status.
    """
    dispatcher = numba.njit(_nrt=False, error_model="numpy", nogil=True)(function)
    dispatcher._cache = _SharedCache(f"{function.__module__}.{function.__qualname__}")
    return cast(Function, dispatcher)


class _SharedCache(caching.NullCache):  # type: ignore[misc]
    """Keeps Numba's code with the kernels. Its own cache misses a change to a callee, and raises if it is damaged."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        stored = cache.read(self._key(signature, context))
        return None if stored is None else compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        cache.write(self._key(signature, result.target_context), serialize.dumps(result._reduce()))

    def _key(self, signature: Any, context: Any) -> str:
        versions = numba.__version__, numba.core.utils.PYVERSION, context.codegen().magic_tuple()
        return cache.digest(cache.source_digest(), versions, self._name, str(signature))
