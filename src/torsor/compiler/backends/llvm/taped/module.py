"""Gathers the taped forms of some loops and of all that they call into modules of LLVM IR, one for each shared loop."""

import functools
from collections.abc import Callable, Iterable

from torsor.compiler.backends.llvm.builder import NamedModule
from torsor.compiler.backends.llvm.loops.function import header
from torsor.compiler.backends.llvm.loops.module import gather, module_text, written
from torsor.compiler.backends.llvm.taped.function import Shadows, TapedWriter, taped_name
from torsor.compiler.backends.llvm.taped.recording import DECLARATIONS
from torsor.compiler.lang.activity import Activity
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.slopes import SlopeRules


def write_modules(
    entries: Iterable[Function],
    rules: SlopeRules,
    note_kernel: Function,
    note: Callable[[NamedModule], None],
    *,
    checks_bounds: bool,
) -> None:
    """Gives `note` each module as soon as it is written, after those that it imports."""
    shadows = Shadows(Activity(rules))
    exported: set[Function] = set()

    @functools.cache
    def taped(function: Function) -> TapedWriter:
        return TapedWriter(function, shadows, note_kernel, checks_bounds=checks_bounds)

    def callees_of(callee: tuple[Function, bool]) -> Iterable[tuple[Function, bool]]:
        function, is_taped = callee
        return taped(function).callees if is_taped else [(each, False) for each in translate(function).callees]

    def add(entry: Function) -> None:
        inner, shared = gather(taped(entry).callees, callees_of, lambda callee: callee[0].is_shared)
        writers = [
            taped(function) if is_taped else written(translate(function), checks_bounds)
            for function, is_taped in [(entry, True), *inner]
        ]
        declarations = set(DECLARATIONS).union(*(writer.declarations for writer in writers))
        for function, is_taped in shared:
            declarations.add(f"declare {header(shadows.definition(function) if is_taped else translate(function))}")
            if is_taped and function not in exported:
                add(function)
        imports = [taped_name(function) if is_taped else function.name for function, is_taped in shared]
        text = module_text([writer.text for writer in writers], declarations)
        exported.add(entry)
        note(NamedModule(taped_name(entry), text, imports))

    for entry in entries:
        if entry not in exported:
            add(entry)
