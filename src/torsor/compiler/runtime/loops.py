"""Marks functions of the loop language, and finds or makes their machine code when they are first called."""

import collections.abc
import contextlib
import ctypes
import functools
import importlib
import json
import operator
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast, get_args, get_origin

from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.memory import Buffer, address_as, is_address, span
from torsor.compiler.runtime import cache
from torsor.compiler.runtime.sources import code_key, identity
from torsor.compiler.runtime.threads import process_lock

if TYPE_CHECKING:
    from torsor.compiler.backends.llvm.machine import Library

Python = TypeVar("Python", bound=Callable[..., Any])
Result = TypeVar("Result")

_C_TYPES = {float: ctypes.c_double, int: ctypes.c_int64, bool: ctypes.c_bool, type(None): None}
_linking = process_lock()


class Compiled(Function, Generic[Result]):
    """A function of the loop language that Python can call. It runs without the GIL.

    A `Buffer` is given as a contiguous array, and a `Struct` as itself. For other values, see `marshalling`.
    """

    def __init__(self, python: Callable[..., Result], *, is_shared: bool) -> None:
        super().__init__(python, is_shared=is_shared)
        self._stored: bytes | None = None  # As the cache has it: a line with the names of its imports, then the code.
        self._library: Library | None = None
        self._native: Callable[..., Any] | None = None

    def __repr__(self) -> str:
        return f"<compiled {self.name}>"

    def __call__(self, *given: Any) -> Result:
        *parameters, result = self.annotations.values()
        if len(given) != len(parameters):
            raise TypeError(f"{self.name} takes {len(parameters)} arguments, not {len(given)}.")
        if not self._has_a_c_signature:
            from torsor.compiler.runtime.marshalling import call_through_memory

            return cast(Result, call_through_memory(self, given))
        words: list[Any] = []
        for kind, value in zip(parameters, given, strict=True):
            if kind in _C_TYPES:
                words.append(operator.index(value) if kind is int else kind(value))
            elif get_origin(kind) is Buffer:
                words += span(value, get_args(kind)[0])
            else:
                words.append(address_as(kind, value) if is_address(kind) else kind(value))
        returned = self.native(*words)
        return cast(Result, returned if result in _C_TYPES else result(returned))

    @functools.cached_property
    def annotation(self) -> Any:
        """The type of a field that can point to this."""
        *parameters, result = self.annotations.values()
        return cast(Any, collections.abc.Callable)[parameters, None if result is type(None) else result]

    @functools.cached_property
    def _has_a_c_signature(self) -> bool:
        *parameters, result = self.annotations.values()
        return _is_number(result) and all(_is_number(k) or is_address(k) or get_origin(k) is Buffer for k in parameters)

    @property
    def native(self) -> Callable[..., Any]:
        """The C function, for a caller in a hurry. A Struct is its address, and a buffer an address and a length."""
        if self._native is None:  # Python 3.11's `cached_property` would hold a lock while this compiles.
            *parameters, result = self.annotations.values()
            words = [_C_TYPES.get(k, ctypes.c_int64) for k in parameters for _ in range(1 + (get_origin(k) is Buffer))]
            self._native = ctypes.CFUNCTYPE(_C_TYPES.get(result, ctypes.c_int64), *cast(Any, words))(self.address)
        return self._native

    @property
    def address(self) -> int:
        """The address of its machine code, which stays loaded from now on."""
        if self._library is None:
            with _linking():
                if self._library is None:
                    with compiling(self):
                        pass
                    self._library = link(cast(bytes, self._stored).partition(b"\n")[2], self.name, self._imports())
        return self._library[self.name]

    def _key(self) -> str:
        return code_key(identity(self.__module__, self.name), checks_bounds())

    def _is_compiled(self) -> bool:
        self._stored = self._stored or cache.read(self._key())
        return self._stored is not None

    def _imports(self) -> list["Compiled[Any]"]:
        return list(map(named, json.loads(cast(bytes, self._stored).partition(b"\n")[0])))


def named(name: str) -> Compiled[Any]:
    module, _, own = name.rpartition(".")
    return cast(Compiled[Any], getattr(importlib.import_module(module), own))


def compiled(function: Python) -> Python:
    """Marks a function that is built into each compiled caller."""
    return cast(Python, Compiled(function, is_shared=False))


def compiled_loop(function: Callable[..., Result]) -> Compiled[Result]:
    """Marks a function with object code of its own: one that Python calls, or a large one with several callers."""
    return Compiled(function, is_shared=True)


def checks_bounds() -> bool:
    """Whether TORSOR_CHECK_BOUNDS is 1. An index out of range then prints its file and line, and aborts."""
    return os.environ.get("TORSOR_CHECK_BOUNDS") == "1"


def needs_compiling(*functions: Compiled[Any]) -> bool:
    """Whether any of these is missing from the cache."""
    return not all(function._is_compiled() for function in functions)


@contextlib.contextmanager
def compiling(*functions: Compiled[Any]) -> Iterator[None]:
    """Compiles those of these and their imports that the cache lacks. Other cores start while the block runs."""
    missing: dict[Compiled[Any], Any] = {}
    reached = list(dict.fromkeys(functions))
    with contextlib.ExitStack() as stack:
        for function in reached:  # It grows as imports are found.
            if function._library is not None:
                continue
            if function._is_compiled():
                imports = function._imports()
            else:
                from torsor.compiler.backends.llvm.loops import write_module  # A warm start never imports the compiler.
                from torsor.compiler.lang.frontend import translate
                from torsor.compiler.runtime.helpers import Compilation

                if not missing:
                    compilation = stack.enter_context(contextlib.closing(Compilation()))
                missing[function] = write_module(translate(function), checks_bounds=checks_bounds())
                compilation.add(missing[function].text)
                imports = missing[function].imports
            reached += [callee for callee in imports if callee not in reached]
        yield
        for (function, module), code in zip(missing.items(), compilation.results() if missing else (), strict=True):
            function._stored = json.dumps([callee.name for callee in module.imports]).encode() + b"\n" + code
            cache.write(function._key(), function._stored)


def link(code: bytes, name: str, imports: list[Compiled[Any]], others: Mapping[str, int] | None = None) -> "Library":
    """Loads object code that exports `name`, and calls these shared functions, and others at these addresses."""
    from torsor.compiler.backends.llvm.machine import Library

    addresses = {callee.name: callee.address for callee in imports} | dict(others or {})
    if checks_bounds():
        from torsor.compiler.backends.llvm.loops import FAULT_HANDLER

        addresses[FAULT_HANDLER] = ctypes.cast(_fault_handler(), ctypes.c_void_p).value or 0
    return Library(code, [name], addresses)


def _is_number(kind: Any) -> bool:
    return kind in _C_TYPES or (isinstance(kind, type) and issubclass(kind, int))


@functools.cache
def _fault_handler() -> Any:
    def report(message: bytes, a: int, b: int) -> None:
        try:
            print(message.decode().format(a, b), file=sys.__stderr__, flush=True)
        finally:
            os.abort()

    return ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)(report)
