"""Compiles LLVM IR to object code.

This module imports nothing of Torsor's, since it is also the program of a helper process. That reads pickled jobs from
its standard input, and writes each one's object code to its standard output.
"""

import functools
import pickle
import sys
from typing import Any

import llvmlite.binding as llvm


def object_code(text: str, triple: str, name: str, features: str, optimize: bool) -> bytes:
    """Compiles a module for a processor. Traced code needs no `optimize`, since tracing has done the passes' work."""
    target = target_machine(triple, name, features)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple = triple
        if optimize:
            _optimize(module, target)
        return bytes(target.emit_object(module))


def _optimize(module: Any, target: Any) -> None:
    """Inlines what is marked `alwaysinline`, and then simplifies each function once.

    The whole of -O1 does that again at each level of calls. It takes a third longer, and even -O2 runs no faster.
    """
    module.data_layout = str(target.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = False
    builder = llvm.create_pass_builder(target, options)
    inliner = llvm.create_new_module_pass_manager()
    inliner.add_always_inliner_pass()
    inliner.run(module, builder)
    simplifier = builder.getFunctionPassManager()
    for function in module.functions:
        if not function.is_declaration:
            simplifier.run(function, builder)


@functools.cache
def target_machine(triple: str, name: str, features: str) -> Any:
    """LLVM's description of a processor.

    On Windows, LLVM's linker maps code and constants too far apart for the 32-bit offsets of the small model.
    """
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    is_windows = "windows" in triple
    model = (
        {"reloc": "static", "codemodel": "jitdefault", "jit": True}
        if is_windows
        else {"reloc": "pic", "codemodel": "small"}
    )
    return llvm.Target.from_triple(triple).create_target_machine(cpu=name, features=features, opt=2, **model)


def _serve() -> None:
    """Ends with an EOFError when the input is closed."""
    while True:
        pickle.dump(object_code(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
