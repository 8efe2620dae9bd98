"""A function's machine code for one precision and width: from the disk cache, or else traced and compiled."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from torsor import errors
from torsor.arguments import Shape
from torsor.compiler.backends.llvm import machine
from torsor.compiler.runtime import cache
from torsor.compiler.runtime.sources import code_key
from torsor.compiler.trace.graph import Graph
from torsor.compiler.trace.program import FAULT_CODES, Program, trace


class Routine:
    """A loaded `rows` function, with what a caller must know of it. The code is unloaded when this is collected.

    `identity` stands for all that `function` computes, so that cached code is found without tracing. With none, the
    function is traced and its program serves as the key. With a number of `columns`, it is a `columns` function for
    so many lanes instead. `program` is what an earlier trace gave, since a function with no identity may have changed.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        shapes: Sequence[Shape],
        identity: str | None,
        dtype: type,
        *,
        wide: bool,
        columns: int = 0,
        program: Program | None = None,
    ) -> None:
        processor = machine.host()
        self.dtype = np.dtype(dtype)
        self.lanes: int = columns or (processor.vector_bytes // self.dtype.itemsize if wide else 1)
        bits = 8 * self.dtype.itemsize

        def traced() -> Program:
            return trace(function, shapes, Graph(float(np.finfo(self.dtype).eps)))

        self.program = program = (program or traced()) if identity is None else None
        export = "columns" if columns else "rows"
        key = code_key(identity, program, tuple(shapes), bits, self.lanes, export)
        stored = cache.read(key)
        if stored is None:
            stored = _compile(program or traced(), bits, self.lanes, processor, export)
            cache.write(key, stored)

        header, _, code = stored.partition(b"\n")
        facts = json.loads(header)
        self.result_shapes: list[Shape] = [tuple(shape) for shape in facts["result_shapes"]]
        self.returns_tuple: bool = facts["returns_tuple"]
        self.operations: int = facts["operations"]
        self._errors: list[list[str]] = facts["errors"]
        self._library = machine.Library(code, [export], {})
        self.address: int = self._library[export]

    def error(self, status: int, first_row: int, batch: Shape) -> Exception:
        """What a status other than 0 means, for a run that began at `first_row` of a batch."""
        if status < 0:
            return MemoryError("There is no memory for the kernel's working space.")
        row, code = divmod(status, FAULT_CODES)
        kind, message = self._errors[code - 1]
        if batch:
            index = ", ".join(map(str, np.unravel_index(first_row + row, batch)))
            message = f"In row [{index}] of the batch: {message}"
        error: Exception = getattr(errors, kind, errors.TorsorError)(message)
        return error


def _compile(program: Program, bits: int, lanes: int, processor: machine.Processor, export: str = "rows") -> bytes:
    """One line of JSON, then object code."""
    from torsor.compiler.backends.llvm import columns, rows  # With a warm cache, the writers of IR are never imported.
    from torsor.compiler.backends.llvm.block import Numbers

    packing = min(processor.vector_bytes, 32) // 8 if lanes == 1 else 1  # Few robots have more than four of a limb.
    text = (rows if export == "rows" else columns).write_module(
        program, Numbers(bits, lanes, processor.has_fma, packing)
    )
    facts = {
        "result_shapes": program.result_shapes,
        "returns_tuple": program.returns_tuple,
        "operations": len(program.instructions),
        "errors": [(type(error).__name__, str(error)) for error in program.errors],
    }
    return json.dumps(facts).encode() + b"\n" + machine.compile_ir(text, processor)
