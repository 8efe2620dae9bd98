"""Gathers the taped forms of some loops and of all that they call into modules of LLVM IR, one for each shared loop."""

import functools
from collections.abc import Iterable

from torsor.compiler.backends.llvm.builder import NamedModule
from torsor.compiler.backends.llvm.loops.function import header
from torsor.compiler.backends.llvm.loops.memory import METADATA
from torsor.compiler.backends.llvm.loops.module import written
from torsor.compiler.backends.llvm.taped.function import Shadows, TapedWriter, taped_name
from torsor.compiler.backends.llvm.taped.recording import DECLARATIONS
from torsor.compiler.lang.activity import Activity
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.slopes import SlopeRules


def write_modules(
    entries: Iterable[Function], rules: SlopeRules, note_kernel: Function, *, checks_bounds: bool
) -> list[NamedModule]:
    """Each module comes after those that it imports."""
    shadows = Shadows(Activity(rules))
    modules: dict[Function, NamedModule] = {}

    @functools.cache
    def taped(function: Function) -> TapedWriter:
        return TapedWriter(function, shadows, note_kernel, checks_bounds=checks_bounds)

    def add(entry: Function) -> None:
        functions, imports, declarations = list[str](), list[str](), set(DECLARATIONS)
        reached = [(entry, True)]
        for function, is_taped in reached:  # It grows as callees are found.
            if function.is_shared and functions:
                imports.append(taped_name(function) if is_taped else function.name)
                declarations.add(f"declare {header(shadows.definition(function) if is_taped else translate(function))}")
                if is_taped and function not in modules:
                    add(function)
                continue
            writer = taped(function) if is_taped else written(translate(function), checks_bounds)
            functions.append(f"define {'internal ' * bool(functions)}{writer.text}")
            declarations |= writer.declarations
            callees = taped(function).callees if is_taped else [(each, False) for each in translate(function).callees]
            reached += [callee for callee in callees if callee not in reached]
        modules[entry] = NamedModule(
            taped_name(entry), "\n".join([*functions, *sorted(declarations), METADATA]), imports
        )

    for entry in entries:
        if entry not in modules:
            add(entry)
    return list(modules.values())
