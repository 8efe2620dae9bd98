"""What a module declares for loops to use: functions, constant tables, stack memory and traced kernels."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Generic, NamedTuple, Protocol, TypeVar, cast, get_args, get_origin, get_type_hints

from torsor.compiler.lang.memory import Buffer, Item, Pointer, table

Row = TypeVar("Row")
Python = TypeVar("Python", bound=Callable[..., Any])


class Function:
    """A function in the loop language. It has one signature: that of its annotations.

    One that `is_shared` has object code of its own, which its callers link to. Any other is built into each caller.
    """

    def __init__(self, python: Callable[..., Any], *, is_shared: bool) -> None:
        self.python = python
        self.is_shared = is_shared
        self.is_for_every_lane = False
        self.name = f"{python.__module__}.{python.__qualname__}"
        self.__module__ = python.__module__
        self.__doc__ = python.__doc__

    @functools.cached_property
    def annotations(self) -> dict[str, Any]:
        """Each parameter's type in order, and the result's under "return"."""
        return get_type_hints(self.python, include_extras=True)


def intrinsic(function: Python) -> Python:
    """Marks a function that a back end may give another meaning."""
    return cast(Python, Function(function, is_shared=False))


class Table(Generic[Row]):
    """Constant rows that are built into the machine code. To a loop it is a `Buffer` that cannot be written."""

    def __init__(self, kind: type[Row], rows: list[Row]) -> None:
        self.kind = kind
        self.rows = tuple(rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def __len__(self) -> int:
        return len(self.rows)

    def to_bytes(self) -> bytes:
        """The rows as they are in memory, with zeros for any padding."""
        return table(self.kind, list(self.rows)).tobytes()


def on_stack(kind: type[Item], length: int) -> Buffer[Item]:
    """Gives a compiled caller an uncleared buffer of a constant length, which lasts until that caller returns."""
    raise TypeError("on_stack can be called only in a compiled function.")


def one_on_stack(kind: type[Item]) -> Item:
    """Gives a compiled caller an uncleared `Struct`, which lasts until that caller returns."""
    raise TypeError("one_on_stack can be called only in a compiled function.")


class In(NamedTuple):
    """Marks a buffer that a traced kernel reads. `length` names the size that counts its items."""

    length: str


class Out(NamedTuple):
    """Marks a buffer that a traced kernel writes. `length` names the size that counts its items."""

    length: str


class TracedKernel(Pointer, Protocol):
    """The base of a traced kernel's declaration, which gives both its shapes and its call.

        class Scale(TracedKernel, Protocol):
            def __call__(
                self, *, x: Annotated[Buffer[Vec], In("n")], k: float, y: Annotated[Buffer[Vec], Out("n")]
            ) -> int: ...

    `CompiledKernel(Scale, lambda x, k: {"y": k * x}, n=4)` traces a function on those shapes. A loop that finds it in
    a field calls `field(x=..., k=2.0, y=...)`, and gets the kernel's status. If `__call__` also has one positional
    parameter, that is a number of rows: each buffer then holds so many, one after another.
    """


class KernelParameter(NamedTuple):
    name: str
    item: Any  # The annotation of a buffer's items, or of a value. It is made of floats alone.
    length: str | None  # `None` for a value, which all rows share.
    is_output: bool


class KernelSignature(NamedTuple):
    parameters: tuple[KernelParameter, ...]  # The inputs and then the outputs, as the machine code takes them.
    is_batched: bool


@functools.cache
def kernel_signature(declaration: type) -> KernelSignature:
    """Reads the `__call__` of a `TracedKernel`."""
    call = declaration.__call__
    hints = get_type_hints(call, include_extras=True)
    _, *declared = inspect.signature(call).parameters.values()
    keywords = [parameter.name for parameter in declared if parameter.kind is parameter.KEYWORD_ONLY]
    parameters = []
    for name in keywords:
        if get_origin(hints[name]) is Annotated:
            buffer, mark = get_args(hints[name])
            parameters.append(KernelParameter(name, get_args(buffer)[0], mark.length, isinstance(mark, Out)))
        else:
            parameters.append(KernelParameter(name, hints[name], None, False))
    parameters.sort(key=lambda parameter: parameter.is_output)
    return KernelSignature(tuple(parameters), is_batched=len(declared) > len(keywords))
