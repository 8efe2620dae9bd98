"""A hash of what an object holds, the same in every process. A pickle's bytes are not: sets and sharing change them."""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import inspect
import os
import types
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np

from torsor.compiler.runtime.cache import digest
from torsor.model import Model
from torsor.model.joints import FRICTION_LAW
from torsor.model.scene import Scene

_REMARKS = ("findings", "report", "file", "line")  # Fields that tell of a record, and change no result.
_ADDED_ARRAYS = {"Joint": FRICTION_LAW}  # Fields that came after version 2, and keep their default as an array.
# Fields that a reader fills in from what it once passed over, with the revision of the hash from which each counts.
_READ_SINCE = {"cameras": 1, "is_extension": 2, "min_distance": 2}
REVISION = max(_READ_SINCE.values())


class Fingerprints:
    """An object that many cases share, such as a world, is gone through once.

    Torsor's own records count by the fields that are not at their defaults, and its functions by their names. So a
    release may add a field, reword a finding or edit a function, and a sweep is still the same. An earlier
    `revision` leaves out what was not yet read from a model's file.
    """

    def __init__(self, revision: int = REVISION) -> None:
        self._ignored = {*_REMARKS, *(name for name, since in _READ_SINCE.items() if since > revision)}
        self._seen: dict[int, tuple[Any, str]] = {}  # The object is held so that its id is not used again.

    def __call__(self, value: Any) -> str:
        if value is None or isinstance(value, np.number | np.bool_ | int | float | complex | str | bytes):
            return digest(value.item() if isinstance(value, np.generic) else value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, digest(self._contents(value))
        return self._seen[id(value)][1]

    def _contents(self, value: Any) -> Any:
        if is_torsors(value) and (contents := self._of_torsors(value)) is not None:
            return contents
        if isinstance(value, np.ndarray):
            data = self(value.tolist()) if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
            return value.dtype.str, value.shape, data
        if isinstance(value, list | tuple):
            return list(map(self, value))
        if isinstance(value, Mapping):
            return "mapping", [(self(key), self(item)) for key, item in value.items()]
        if isinstance(value, Set):
            return "set", sorted(map(self, value))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.MethodType):
            return self(value.__func__), self(value.__self__)
        if isinstance(value, functools.partial):
            return self(value.func), self(value.args), self(value.keywords)
        if isinstance(value, type | types.ModuleType | types.BuiltinFunctionType | np.ufunc):
            return value.__name__
        if dataclasses.is_dataclass(value):  # Its fields alone, without what it has cached.
            return type(value).__name__, [self(getattr(value, field.name)) for field in dataclasses.fields(value)]
        try:
            _, *state = value.__reduce_ex__(4)
        except Exception:  # Such as a lock or an open file, which threads may share.
            state = []
        return type(value).__name__, self(state[:2]), [self(list(items or ())) for items in state[2:4]]

    def _of_torsors(self, value: Any) -> Any:
        """The contents of one of Torsor's records or functions, or `None` to treat it as any other object."""
        if isinstance(value, types.FunctionType):
            return None if value.__closure__ else value.__qualname__
        if (defaults := field_defaults(value)) is None:
            return None
        given = {name: self(self._field(value, name)) for name in sorted(defaults) if name not in self._ignored}
        for name in _ADDED_ARRAYS.get(type(value).__name__, ()):
            if np.all(getattr(value, name) == defaults[name]):
                del given[name]
        return type(value).__name__, [(name, own) for name, own in given.items() if own != self(defaults[name])]

    def _field(self, record: Any, name: str) -> Any:
        """A record's field, less the sensors that do not run and the cameras that this revision did not read."""
        value = getattr(record, name)
        if isinstance(record, Model | Scene) and name == "sensors":
            return tuple(sensor for sensor in value if sensor.active)
        if isinstance(record, Model | Scene) and name == "cameras" and "is_extension" in self._ignored:
            return tuple(camera for camera in value if not camera.is_extension)
        return value

    def _function(self, function: types.FunctionType) -> Any:
        """A function's source where there is one, since bytecode changes with Python's version."""
        code = function.__code__
        captured = []
        try:
            text = inspect.getsource(function)
        except OSError:
            text = repr((code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, int | float | str)]))
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It has no value yet.
                captured.append(cell.cell_contents)
        read = {
            name: value for name in _globals_read(code) if _counts(value := function.__globals__.get(name), function)
        }
        return function.__name__, text, self([function.__defaults__, function.__kwdefaults__, captured, read])


def is_torsors(value: Any) -> bool:
    """Whether it is a function of Torsor's, or an instance of one of its classes."""
    owner = value if isinstance(value, types.FunctionType) else type(value)
    return str(owner.__module__).partition(".")[0] == "torsor"


def field_defaults(value: Any) -> dict[str, Any] | None:
    """The fields that a dataclass or a named tuple is made from, with their defaults or `MISSING`."""
    if dataclasses.is_dataclass(value):
        return {field.name: field.default for field in dataclasses.fields(value) if field.init}
    if isinstance(value, tuple) and hasattr(value, "_field_defaults") and hasattr(value, "_fields"):
        return dict.fromkeys(value._fields, dataclasses.MISSING) | dict(value._field_defaults)
    return None


def _globals_read(code: types.CodeType) -> list[str]:
    def names(code: types.CodeType) -> Iterator[str]:
        yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
        for inner in code.co_consts:
            yield from names(inner) if isinstance(inner, types.CodeType) else ()

    return sorted(set(names(code)))


def _counts(value: Any, reader: types.FunctionType) -> bool:
    """A global list, dictionary or set may be a log or a cache, and another module's function is that library's."""
    if isinstance(value, types.FunctionType):
        return value.__globals__ is reader.__globals__
    return value is not None and not isinstance(value, list | dict | set)
