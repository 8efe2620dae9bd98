"""The ways from Python into a kernel or a loop, as CPython builtins: a call through ctypes may cost more than it."""

import ctypes
import functools
import importlib
import struct
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from torsor.arguments import Shape
from torsor.compiler.backends.llvm import machine
from torsor.compiler.runtime import cache
from torsor.compiler.runtime.routine import Routine
from torsor.compiler.runtime.sources import code_key
from torsor.errors import TorsorError

_METH_FASTCALL, _METH_KEYWORDS = 0x80, 0x02
_NUMPY_API = {"PyArray_Return": 76, "PyArray_NewFromDescr": 94}  # Places in NumPy's table of C functions.
_NUMPY_ABI = 0x2000000  # The version of that table, and of the layout of an array, in all of NumPy 2.
_PYTHON_API = (
    *("PyBytes_AsString", "PyEval_SaveThread", "PyEval_RestoreThread", "PyList_GetItem", "PyLong_AsLongLong"),
    *("PyLong_FromLongLong", "PyObject_Vectorcall", "PyTuple_New", "PyTuple_SetItem", "Py_DecRef", "Py_IncRef"),
    *("PyErr_BadArgument", "PyErr_Occurred"),
)
_FLOAT64 = np.dtype(np.float64)
_LAYOUT = {
    "object_header_words": object.__basicsize__ // 8 - 1,
    "float64_number": _FLOAT64.num,
    "foreign_byte_order": ord(">" if sys.byteorder == "little" else "<"),
    "contiguous_and_aligned": 0x101,  # NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED
    "all_but_writeable": ~0x400,  # NPY_ARRAY_WRITEABLE
}


class Entry:
    """`call` goes straight to machine code where `bind` has given it some, and with all else to `fallback`.

    Unless it `knows_ranks`, a vector in the place of a number may be another form of call, and not a batch.
    """

    def __init__(self, fallback: Callable[..., Any], *, knows_ranks: bool) -> None:
        self._state: list[object] = [struct.pack("q", -1), fallback]  # No call has −1 arguments.
        self.call = _builtin("call", self._state)
        self._knows_ranks = knows_ranks
        self._code = [0, 0, 0]  # For one state, for a batch, and the most rows of one.

    def bind(self, routine: Routine, arguments: Sequence[Shape], most_rows: int) -> None:
        """The routine, which is of float64, must live as long as the fallback does."""
        if routine.lanes == 1:
            self._code[0] = routine.address
        elif self._knows_ranks or () not in arguments:
            self._code[1:] = routine.address, most_rows
        words = [len(arguments), len(routine.result_shapes), routine.returns_tuple, *self._code]
        for shape in (*arguments, *routine.result_shapes):
            words += [len(shape), *shape]
        self._state[0] = struct.pack(f"{len(words)}q", *words)


@functools.cache
def launcher() -> Callable[..., int]:
    """`launch(address, start, stop, *arrays)`, as entries.ll describes it."""
    return _builtin("launch", None)


def loop_builtin(signature: Sequence[int], held: object) -> Callable[..., Any]:
    """`enter` for the words of a `Loop`, as entries.ll describes them. It keeps `held` alive."""
    return _builtin("enter", [struct.pack(f"{len(signature)}q", *signature), held])


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("documentation", ctypes.c_char_p),
    )


@functools.cache
def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    """A function of Python's C API with a prototype of our own, since `ctypes.pythonapi`'s are shared by everyone."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _builtin(name: str, state: object) -> Callable[..., Any]:
    new = _python_function("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    builtin: Callable[..., Any] = new(ctypes.addressof(_definitions()[name]), state, None)
    return builtin


@functools.cache
def _definitions() -> dict[str, _MethodDefinition]:
    key = code_key("entries", _LAYOUT)
    code = cache.read(key)
    if code is None:
        code = _compile(machine.host())
        cache.write(key, code)
    flags = {"call": _METH_FASTCALL | _METH_KEYWORDS, "launch": _METH_FASTCALL, "enter": _METH_FASTCALL}
    library = machine.Library(code, list(flags), _symbols())
    definitions = {name: _MethodDefinition(name.encode(), library[name], flags[name], None) for name in flags}
    # Builtins point into these without owning them, and may outlive this module at exit: never free them.
    _python_function("Py_IncRef", None, ctypes.py_object)((library, definitions))
    return definitions


def _compile(processor: machine.Processor) -> bytes:
    text = Template(Path(__file__).with_suffix(".ll").read_text(encoding="utf-8")).substitute(_LAYOUT)
    return machine.compile_ir(text, processor, optimize=True)


def _symbols() -> dict[str, int]:
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    open_capsule = _python_function(
        "PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    )
    table = open_capsule(capsule, None)
    abi = ctypes.PYFUNCTYPE(ctypes.c_uint)(table[0])()  # PyArray_GetNDArrayCVersion is first in every version.
    if abi != _NUMPY_ABI:
        raise TorsorError(
            f"NumPy {np.__version__} has the binary interface {abi:#x}, and this Torsor knows only {_NUMPY_ABI:#x}. "
            "Install NumPy 2, or a newer Torsor."
        )
    return {
        "None": id(None),
        "ndarray": id(np.ndarray),
        "float64": id(_FLOAT64),
        "float": id(float),
        "float64_scalar": id(np.float64),
        **{name: table[index] for name, index in _NUMPY_API.items()},
        **{name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0 for name in _PYTHON_API},
    }
