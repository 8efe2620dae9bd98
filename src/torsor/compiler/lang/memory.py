"""The memory that compiled loops share with NumPy, laid out as C would lay it out."""

import functools
from collections.abc import Callable, Iterator
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Protocol,
    Self,
    TypeAlias,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import numpy as np

from torsor.arguments import Array
from torsor.compiler.lang.values import Mat, Pose, Vec

Item = TypeVar("Item")
Int32: TypeAlias = Annotated[int, "int32"]  # In memory. Once loaded it is an int like any other.

_NUMBERS: dict[Any, Any] = {float: "f8", int: "i8", bool: "?", Int32: "i4"}
_NUMBERS |= {Vec: ("f8", 3), Mat: ("f8", (3, 3)), Pose: ("f8", (4, 3))}


class Buffer(Protocol[Item]):
    """An address and a length: to Python, a contiguous array. Indices are not checked, and none is negative."""

    @overload
    def __getitem__(self, index: int, /) -> Item: ...
    @overload
    def __getitem__(self, index: slice, /) -> Self: ...
    def __setitem__(self, index: int, value: Item, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Item]: ...


class Pointer(Protocol):
    """The base of declarations whose values are addresses of machine code."""


class Struct:
    """A record with annotated fields, which compiled code passes by address, however many buffers it has.

    A field that is a Struct points to it, and a `Buffer` of Structs holds them whole. Python reads and writes a field
    as `struct["name"]`, and the struct keeps alive what it is given. A `Callable` field takes a compiled loop, so that
    the code which calls it can be compiled without it. It may be declared `| None`, and starts as that.

    Two keywords of the class list fields for loops that run in lanes. In memory that has a copy for each lane, those
    that are `uniform` exist once, and so does what they point to. In memory where each lane has a Struct of its own,
    those that are `shared` are known to be equal. A name may have `*`, and may end in a tuple's field or in `.length`.
    """

    def __init_subclass__(cls, *, uniform: str = "", shared: str = "") -> None:
        cls.uniform, cls.shared = uniform, shared  # type: ignore[attr-defined]

    def __init__(self, **values: Any) -> None:
        self.as_array = zeros(type(self), 1)
        self.pointees: dict[str, Any] = {}
        self.address: int = self.as_array.ctypes.data
        for name, value in values.items():
            self[name] = value

    def __reduce__(self) -> Any:
        raise TypeError(f"A {type(self).__name__} holds addresses, and cannot be copied or pickled.")

    def __getitem__(self, name: str) -> Any:
        return self.pointees[name] if name in self.pointees else self.as_array[name][0]

    def __setitem__(self, name: str, value: Any) -> None:
        kind = fields(cast(type, type(self)))[name]
        if is_address(kind) or get_origin(kind) is Buffer:
            place = address_as(kind, value) if is_address(kind) else span(value, get_args(kind)[0])
            # One statement, so that there is no call between the two for Ctrl-C to strike at.
            self.as_array[name][0], self.pointees[name] = place, value
        else:
            self.as_array[name][0] = value

    def grow(self, name: str) -> None:
        """Doubles a buffer, and keeps what is in it."""
        self[name] = np.concatenate([self[name], np.zeros_like(self[name])], dtype=self[name].dtype)


def is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def without_none(kind: Any) -> Any:
    """The `X` of `X | None`, and any other annotation as it is."""
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else ()
    return options[0] if len(options) == 2 and options[1] is NoneType else kind


@functools.cache
def is_address(kind: Any) -> bool:
    """Whether a field of this type holds the address of a Struct, a compiled loop or a traced kernel."""
    kind = without_none(kind)
    return is_struct(kind) or get_origin(kind) is Callable or Pointer in getattr(kind, "__mro__", ())


def address_as(kind: Any, value: Any) -> int:
    """The address of a Struct, a compiled loop or a traced kernel, which must be of the type `kind`."""
    wanted = without_none(kind)
    if value is None and wanted is not kind:
        return 0
    if not (type(value) is wanted or getattr(value, "annotation", None) == wanted):
        raise TypeError(f"A {getattr(wanted, '__name__', wanted)} is needed here, not {value!r}.")
    address: int = value.address
    return address


@functools.cache
def fields(kind: Any) -> dict[str, Any]:
    """The types in a Struct or a tuple, by name. A plain tuple's names are its indices."""
    if get_origin(kind) is tuple:
        return {str(index): item for index, item in enumerate(get_args(kind))}
    return get_type_hints(kind, include_extras=True)


@functools.cache
def layout(kind: Any) -> np.dtype[Any]:
    """The NumPy type of one item of a `Buffer[kind]`."""
    if kind in _NUMBERS:
        return cast(np.dtype[Any], np.dtype(_NUMBERS[kind]))
    if get_origin(kind) is Buffer:
        return np.dtype((np.int64, 2))
    if isinstance(kind, type) and issubclass(kind, int):  # An IntEnum.
        return np.dtype(np.int64)
    return record_layout(kind)


@functools.cache
def record_layout(kind: Any) -> np.dtype[Any]:
    """The NumPy type that has the fields of a Struct or a tuple."""
    return np.dtype([(name, np.int64 if is_address(k) else layout(k)) for name, k in fields(kind).items()], align=True)


def zeros(kind: Any, count: int | tuple[int, ...]) -> Array:
    """An array that serves as a `Buffer[kind]`."""
    return np.zeros(count, layout(kind))


def table(kind: Any, rows: list[Any]) -> Array:
    """An array that serves as a `Buffer[kind]`, from a tuple or a number for each item."""
    array = zeros(kind, len(rows))
    if rows:
        array[:] = rows
    return array


def span(array: Array, kind: Any) -> tuple[int, int]:
    """The array's address and length as a `Buffer[kind]`."""
    item = layout(kind)
    if array.dtype != item.base or not array.flags.c_contiguous or array.nbytes % item.itemsize:
        raise TypeError(f"An array of {array.dtype} with shape {array.shape} is not a contiguous buffer of {kind}.")
    return array.ctypes.data, array.nbytes // item.itemsize
