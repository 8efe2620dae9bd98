"""Gathers a function of the loop language, and those that are built into it, into one module of LLVM IR."""

import functools
from typing import NamedTuple

from torsor.compiler.backends.llvm.loops.function import FunctionWriter, header
from torsor.compiler.backends.llvm.loops.memory import METADATA
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.tree import Definition


class Module(NamedTuple):
    text: str
    imports: list[Function]  # The shared functions that it calls.


def write_module(entry: Definition, *, checks_bounds: bool) -> Module:
    """The module whose one export is `entry`."""
    definitions = [entry]
    imports = []
    seen = {entry.name}
    for definition in definitions:  # It grows as callees are found.
        for callee in definition.callees:
            if callee.name not in seen:
                seen.add(callee.name)
                if callee.is_shared:
                    imports.append(callee)
                else:
                    definitions.append(translate(callee))
    writers = [written(definition, checks_bounds) for definition in definitions]
    declarations = {declaration for writer in writers for declaration in writer.declarations}
    declarations |= {f"declare {header(translate(function))}" for function in imports}
    functions = [f"define {'internal ' if k else ''}{writer.text}" for k, writer in enumerate(writers)]
    return Module("\n".join([*functions, *sorted(declarations), METADATA]), imports)


@functools.cache
def written(definition: Definition, checks_bounds: bool) -> FunctionWriter:
    return FunctionWriter(definition, checks_bounds=checks_bounds)
