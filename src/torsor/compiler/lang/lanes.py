"""What a loop can say about SIMD lanes.

Any loop can be compiled to run for several lanes at once, each with its own values, and each lane then gets the bits
that it would get alone. Compiled the plain way it has one lane, and these functions are as they read here.
"""

import functools
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, TypeVar, cast

from torsor.compiler.lang.declarations import Function, intrinsic
from torsor.compiler.lang.types import BufferType, StructType, TupleType, Type, members

Python = TypeVar("Python", bound=Callable[..., Any])


@intrinsic
def in_lanes() -> bool:
    """Whether this code has several lanes. What it rules out is not compiled."""
    return False


@intrinsic
def lane() -> int:
    """Each lane's own number."""
    return 0


@intrinsic
def in_any_lane(test: bool) -> bool:
    """Whether a test holds in any of the lanes that are on. This and the next two are the same in all lanes."""
    return test


@intrinsic
def in_first_lane(test: bool) -> bool:
    """Whether a test holds in the first lane that is on."""
    return test


@intrinsic
def most_of_lanes(number: int) -> int:
    """The largest that a number is in any of the lanes that are on."""
    return number


def for_every_lane(function: Python) -> Python:
    """Marks a compiled function that runs in the lanes that are off too, which spares it all masking.

    It must do those no harm: it writes only scratch or what they already have, and no index in it may vary.
    """
    cast(Function, function).is_for_every_lane = True
    return function


@functools.cache
def marked_offsets(struct: StructType, mark: str) -> frozenset[int]:
    """The offsets in a Struct of the numbers and addresses that its class lists as `uniform`, or as `shared`."""
    patterns = getattr(struct.kind, mark).split()

    def within(kind: Type, name: str, offset: int, is_marked: bool) -> list[int]:
        is_marked |= any(fnmatchcase(name, pattern) for pattern in patterns)
        if isinstance(kind, TupleType):
            return [k for m in members(kind) for k in within(m.type, f"{name}.{m.name}", offset + m.offset, is_marked)]
        length = within(struct, f"{name}.length", offset + 8, is_marked) if isinstance(kind, BufferType) else []
        return [offset] * is_marked + length

    return frozenset(k for member in members(struct) for k in within(member.type, member.name, member.offset, False))
