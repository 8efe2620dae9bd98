"""The types of the loop language, and the annotations that stand for them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, NamedTuple, get_args, get_origin

from torsor.compiler.lang.memory import (
    Buffer,
    Int32,
    fields,
    is_address,
    is_struct,
    layout,
    record_layout,
    without_none,
)
from torsor.compiler.lang.source import Refusal
from torsor.compiler.lang.values import Mat, Pose, Vec


@dataclass(frozen=True)
class Type:
    """A type of the loop language. `name` is for messages. `annotation` gives the layout in memory."""

    name: str = field(compare=False)
    annotation: Any = field(compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        """The bytes of one item in a buffer."""
        return layout(self.annotation).itemsize


@dataclass(frozen=True, eq=False)
class Primitive(Type):
    """A value that fits in one register. Each exists once, as a constant below."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__


@dataclass(frozen=True)
class TupleType(Type):
    """A group of values that are passed and copied together. `named` is the class of a named tuple, or `None`."""

    items: tuple[Type, ...]
    named: type | None


@dataclass(frozen=True)
class StructType(Type):
    """A record in memory. Its value is its address."""

    kind: type


@dataclass(frozen=True)
class BufferType(Type):
    """An address and a count of items."""

    item: Type


@dataclass(frozen=True)
class FunctionType(Type):
    """The address of a compiled loop."""

    parameters: tuple[Type, ...]
    result: Type


@dataclass(frozen=True)
class KernelType(Type):
    """The address of a traced kernel, which `declaration` describes."""

    declaration: type


class Member(NamedTuple):
    """A field of a Struct or a tuple, and its place in memory."""

    name: str
    type: Type
    offset: int


NONE = Primitive("None", NoneType)
BOOL = Primitive("bool", bool)
INT = Primitive("int", int)  # 64 bits, which wrap round.
INT32 = Primitive("Int32", Int32)  # In memory only: it is loaded as an INT.
FLOAT = Primitive("float", float)
VEC = Primitive("Vec", Vec)
NUMBERS = (BOOL, INT, FLOAT)  # Each converts to those after it.


@functools.cache
def type_of(annotation: Any) -> Type:
    """The type that an annotation stands for. An IntEnum is an int."""
    for primitive in (NONE, BOOL, INT, INT32, FLOAT, VEC):
        if annotation == primitive.annotation or (annotation is None and primitive is NONE):
            return primitive
    origin = get_origin(annotation)
    if isinstance(annotation, type) and issubclass(annotation, int):
        return INT
    if origin is Buffer:
        return buffer_of(type_of(get_args(annotation)[0]))
    if origin is tuple:
        return tuple_of(*map(type_of, get_args(annotation)))
    if isinstance(annotation, type) and hasattr(annotation, "_fields"):
        return TupleType(annotation.__name__, annotation, tuple(map(type_of, fields(annotation).values())), annotation)
    if is_struct(annotation):
        return StructType(annotation.__name__, annotation, annotation)
    if is_address(annotation) and not is_struct(code := without_none(annotation)):
        if get_origin(code) is not Callable:
            return KernelType(code.__name__, annotation, code)
        parameters, result = get_args(code)
        return FunctionType("compiled loop", annotation, tuple(map(type_of, parameters)), type_of(result))
    raise Refusal(
        f"{getattr(annotation, '__name__', annotation)} is no type of the loop language. Write bool, int, float, Vec, "
        "Mat, Pose, a tuple, a NamedTuple, a Struct or a Buffer."
    )


def buffer_of(item: Type) -> BufferType:
    return BufferType(f"Buffer[{item}]", Buffer[item.annotation], item)  # type: ignore[name-defined]


def tuple_of(*items: Type) -> TupleType:
    annotation = tuple.__class_getitem__(tuple(item.annotation for item in items))
    return TupleType(f"tuple[{', '.join(map(str, items))}]", annotation, items, None)


def fields_of(struct: StructType) -> TupleType:
    """The tuple that lies in memory as a Struct does."""
    return TupleType(struct.name, struct.annotation, tuple(member.type for member in members(struct)), struct.kind)


def loaded(stored: Type) -> Type:
    """The type that a value has once it is out of memory."""
    return INT if stored is INT32 else stored


@functools.cache
def members(record: TupleType | StructType) -> tuple[Member, ...]:
    places: Any = record_layout(record.annotation).fields
    return tuple(Member(name, type_of(kind), places[name][1]) for name, kind in fields(record.annotation).items())


MAT = type_of(Mat)
POSE = type_of(Pose)
