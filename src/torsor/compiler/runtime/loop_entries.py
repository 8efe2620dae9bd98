"""Makes a CPython builtin of a compiled loop, for a call that must cost tens of nanoseconds."""

import math
import operator
from collections.abc import Callable
from typing import Any, get_args, get_origin

from torsor.arguments import Shape
from torsor.compiler.lang.memory import Buffer, address_as, is_address, span
from torsor.compiler.runtime.loops import Compiled

_MOST_WORDS = 8  # As many as entries.ll passes.
_INT = (-1, 0, 0)


def loop_entry(
    loop: Compiled[Any],
    *bound: Any,
    given: Shape | None = None,
    rows: int = 0,
    result: Shape | None = None,
    is_long: bool = False,
    keep: object = None,
) -> Callable[..., Any]:
    """A builtin that calls `loop(*bound, *arguments)`, and returns its int. It keeps `bound` and `keep` alive.

    An argument is an int, a bool, the address of a Struct, or an array for a `Buffer[float]`. That array must be of
    float64, contiguous, and have the shape `given` or be `rows` rows of it. For any other the builtin returns `None`.
    With a `result`, the loop's last parameter is a new array of that shape, which is returned read-only.
    The loop holds the GIL, unless it `is_long`.
    """
    from torsor.compiler.runtime.entries import loop_builtin  # LLVM is loaded only by those who run compiled code.

    *parameters, returned = loop.annotations.values()
    free = parameters[len(bound) : len(parameters) - (result is not None)]
    is_fit = all(_is_int(kind) or is_address(kind) or (kind == Buffer[float] and given is not None) for kind in free)
    is_fit &= (_is_int(returned) and returned is not bool) if result is None else parameters[-1] == Buffer[float]
    if not is_fit or float in parameters or sum(1 + (get_origin(k) is Buffer) for k in parameters) > _MOST_WORDS:
        raise TypeError(f"{loop.name} does not have a signature that loop_entry can call in this way.")
    words = [word for kind, value in zip(parameters, bound, strict=False) for word in _words(kind, value)]
    signature = [loop.address, len(words), len(free), result is not None, is_long]
    signature += words + [0] * (_MOST_WORDS - len(words))
    for kind in free:
        signature += _operand(given or (), rows) if kind == Buffer[float] else _INT
    return loop_builtin([*signature, *_operand(result or (), 0)], (loop, bound, keep))


def _is_int(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, int)


def _words(kind: Any, value: Any) -> tuple[int, ...]:
    if get_origin(kind) is Buffer:
        return span(value, get_args(kind)[0])
    return (address_as(kind, value) if is_address(kind) else operator.index(value),)


def _operand(shape: Shape, rows: int) -> tuple[int, ...]:
    return rows, math.prod(shape), len(shape), *shape
