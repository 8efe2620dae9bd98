"""Gathers a function of the loop language, and those that are built into it, into one module of LLVM IR."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from torsor.compiler.backends.llvm.loops.function import FunctionWriter, header
from torsor.compiler.backends.llvm.loops.memory import METADATA
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.tree import Definition

Callee = TypeVar("Callee", bound=Hashable)

_SHORT = 60  # Lines of IR. With 20 the step is 5% slower, and with 200 it takes an eighth longer to compile.
_SYMBOL = re.compile(r'@"([^"]+)"')


class Module(NamedTuple):
    text: str
    imports: list[Function]  # The shared functions that it calls.


def write_module(entry: Definition, *, checks_bounds: bool) -> Module:
    """The module whose one export is `entry`."""

    def callees(definition: Definition) -> list[Function]:
        return [callee for callee in definition.callees if callee.name != entry.name]

    inner, imports = gather(callees(entry), lambda each: callees(translate(each)), lambda each: each.is_shared)
    writers = [written(definition, checks_bounds) for definition in (entry, *map(translate, inner))]
    declarations = {declaration for writer in writers for declaration in writer.declarations}
    declarations |= {f"declare {header(translate(function))}" for function in imports}
    return Module(module_text([writer.text for writer in writers], declarations), imports)


def gather(
    called: Iterable[Callee], callees_of: Callable[[Callee], Iterable[Callee]], is_shared: Callable[[Callee], bool]
) -> tuple[list[Callee], list[Callee]]:
    """The functions to build into a module whose export makes these calls, and the shared ones that it imports."""
    reached = list(dict.fromkeys(called))
    seen = set(reached)
    for each in reached:  # It grows as callees are found.
        for callee in () if is_shared(each) else callees_of(each):
            if callee not in seen:
                seen.add(callee)
                reached.append(callee)
    return [each for each in reached if not is_shared(each)], list(filter(is_shared, reached))


def symbols_in(text: str) -> list[str]:
    """The functions that some IR names, as often as it does."""
    return _SYMBOL.findall(text)


def module_text(functions: Sequence[str], declarations: Iterable[str], short: int = _SHORT) -> str:
    """The IR of a module that exports the first of its functions. Each is given from its header on.

    The others are inlined if they are called once, or have under `short` lines.
    """
    calls = Counter(name for text in functions for name in symbols_in(text)[1:])
    defined = [f"define {functions[0]}"]
    for text in functions[1:]:
        opening, body = text.split(" {\n", 1)
        is_inlined = calls[symbols_in(opening)[0]] == 1 or body.count("\n") < short
        defined.append(f"define internal {opening}{' alwaysinline' * is_inlined} {{\n{body}")
    return "\n".join([*defined, *sorted(declarations), METADATA])


@functools.cache
def written(definition: Definition, checks_bounds: bool) -> FunctionWriter:
    return FunctionWriter(definition, checks_bounds=checks_bounds)
