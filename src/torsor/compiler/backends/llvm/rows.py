"""A program as a module of LLVM IR, whose one export runs it on the rows of a batch:

    int64_t rows(int64_t count, void **arrays, const int64_t *strides);

`arrays` points to the first row of each argument and then of each result, and `strides` has the bytes from one row
to the next, which may be 0. A row is contiguous, and `count` is at least 1. The status is 0, or −1 when memory ran
out, or `row * FAULT_CODES + code` for the first row at which the program refuses.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator

from torsor.compiler.backends.llvm.block import ATTRIBUTES, Block, Numbers
from torsor.compiler.backends.llvm.stages import write_stages
from torsor.compiler.backends.llvm.transposes import mover
from torsor.compiler.trace.graph import ZERO
from torsor.compiler.trace.program import FAULT_CODES, Program

# More working memory than this comes from the heap: a thread's stack may be as small as 128 kB.
_STACK_BYTES = 16 * 1024
_ALIGNMENT = 64

# A round has this many bytes of each value, in at most this much memory. Wider vectors gain less, and get fewer passes.
_ROUND_WIDTH = 256
_ROUND_BYTES = 2**23

DECLARATIONS = (
    "declare ptr @malloc(i64)",
    "declare void @free(ptr)",
    "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
)


def write_module(program: Program, numbers: Numbers) -> str:
    declarations = set(DECLARATIONS)
    stages, scratch_size = write_stages(program, numbers, declarations)
    writer = _RowsWriter(Block(numbers, declarations), program, len(stages), scratch_size)
    function = writer.function()
    return "\n".join([*sorted(declarations), *writer.movers.values(), *stages, function])


class _RowsWriter:
    """A *pass* is a row for each lane. With one lane the stages work on the caller's rows, else on transposed copies.

    Long straight-line code is bound by decoding it. So a batch goes in *rounds* of several passes, each with a frame
    of memory, and a stage runs on all of them while it is still in the processor's cache of decoded instructions.
    """

    def __init__(self, block: Block, program: Program, stages: int, scratch_size: int) -> None:
        self._block = block
        self._program = program
        self._stages = stages
        self._lanes = block.numbers.lanes
        self._arguments = len(program.argument_shapes)
        self._widths = [math.prod(shape) for shape in program.argument_shapes + program.result_shapes]
        self._fault = scratch_size  # A frame is the scratch, the fault, and any copies.
        copied = sum(self._widths) if self._lanes > 1 else 0
        self._frame_size = (scratch_size + 1 + copied) | 1  # Odd, so that frames fall in different cache sets.
        self._passes = 1
        if self._lanes > 1 and stages > 1:
            self._passes = max(min(_ROUND_WIDTH, _ROUND_BYTES // self._frame_size) // block.numbers.bytes, 1)
        self.movers: dict[str, str] = {}

    def function(self) -> str:
        block = self._block
        lanes = self._lanes
        arrays = range(len(self._widths))
        block.lines.append("entry:")
        on_heap = allocate(block, self._passes * self._frame_size * block.numbers.bytes)
        self._bases = [block.emit(f"load ptr, ptr {item(block, 'ptr', '%arrays', k)}") for k in arrays]
        self._strides = [block.emit(f"load i64, ptr {item(block, 'i64', '%strides', k)}") for k in arrays]
        if lanes > 1:
            with self._each_pass("0") as (_, frame):
                clear_results(block, self._program, self._copies(frame)[self._arguments :])

        block.lines += ["br label %ready", "ready:", "br label %round", "round:"]
        block.lines.append("%first = phi i64 [0, %ready], [%next, %finished]")
        with self._each_pass("%first") as (row, frame):
            if lanes > 1:
                self._move(arrays[: self._arguments], row, frame, gather=True)
            else:
                clear_results(block, self._program, self._rows(row)[self._arguments :])
        for stage in range(self._stages):
            with self._each_pass("%first") as (row, frame):
                data = self._copies(frame) if lanes > 1 else self._rows(row)
                pointers = [frame, *data, item(block, block.type, frame, self._fault)]
                block.lines.append(f"call void @stage{stage}({', '.join(f'ptr {p}' for p in pointers)})")
        with self._each_pass("%first") as (row, frame):
            if lanes > 1:
                self._move(arrays[self._arguments :], row, frame, gather=False)
            refuses = self._program.fault != ZERO
            status = _fault_status(block, item(block, block.type, frame, self._fault), row) if refuses else "0"
            sound = block.emit(f"icmp eq i64 {status}, 0")
            block.lines += ["br label %judged", "judged:", f"br i1 {sound}, label %sound, label %done", "sound:"]

        body = "\n".join(block.lines)
        return f"""
define i64 @rows(i64 %count, ptr %arrays, ptr %strides) {ATTRIBUTES} {{
{body}
br label %finished
finished:
%next = add i64 %first, {lanes * self._passes}
%more = icmp slt i64 %next, %count
br i1 %more, label %round, label %done
done:
%status = phi i64 [0, %finished], [{status}, %judged]
{"call void @free(ptr %memory)" if on_heap else ""}
ret i64 %status
}}"""

    @contextlib.contextmanager
    def _each_pass(self, first: str) -> Iterator[tuple[str, str]]:
        """A loop over the passes of the round that starts at row `first`. It gives each one's row and frame."""
        if self._passes == 1:
            yield first, "%scratch"
            return
        block = self._block
        loop = f"loop{len(self._block.lines)}"
        block.lines += [f"br label %{loop}.before", f"{loop}.before:", f"br label %{loop}", f"{loop}:"]
        index = block.emit(f"phi i64 [0, %{loop}.before], [%{loop}.next, %{loop}.end]")
        row = block.emit(f"add i64 {first}, {block.emit(f'mul i64 {index}, {self._lanes}')}")
        yield row, item(block, block.type, "%scratch", block.emit(f"mul i64 {index}, {self._frame_size}"))
        block.lines += [f"br label %{loop}.end", f"{loop}.end:", f"%{loop}.next = add i64 {index}, 1"]
        in_round = block.emit(f"icmp ult i64 %{loop}.next, {self._passes}")
        in_batch = block.emit(f"icmp slt i64 {block.emit(f'add i64 {row}, {self._lanes}')}, %count")
        again = block.emit(f"and i1 {in_round}, {in_batch}")
        block.lines += [f"br i1 {again}, label %{loop}, label %{loop}.after", f"{loop}.after:"]

    def _rows(self, row: str) -> list[str]:
        offsets = [self._block.emit(f"mul i64 {row}, {stride}") for stride in self._strides]
        return [item(self._block, "i8", base, offset) for base, offset in zip(self._bases, offsets, strict=True)]

    def _copies(self, frame: str) -> list[str]:
        starts = itertools.accumulate(self._widths[:-1], initial=self._fault + 1)
        return [item(self._block, self._block.type, frame, start) for start in starts]

    def _move(self, arrays: range, row: str, frame: str, *, gather: bool) -> None:
        block = self._block
        rows = self._rows(row)
        copies = self._copies(frame)
        last_lane = block.emit(f"sub i64 {block.emit(f'sub i64 %count, {row}')}, 1")
        for k in filter(self._widths.__getitem__, arrays):
            name = f"{'gather' if gather else 'scatter'}{self._widths[k]}"
            self.movers[name] = mover(name, self._widths[k], block.numbers, block.declarations, gather=gather)
            block.lines.append(
                f"call void @{name}(ptr {rows[k]}, i64 {self._strides[k]}, i64 {last_lane}, ptr {copies[k]})"
            )


def item(block: Block, kind: str, base: str, index: int | str) -> str:
    return block.emit(f"getelementptr {kind}, ptr {base}, i64 {index}")


def allocate(block: Block, size: int) -> bool:
    """Defines `%scratch`, ends in the block `start`, and says whether `%memory` must be freed."""
    if size <= _STACK_BYTES:
        block.lines += [f"%scratch = alloca i8, i64 {size}, align {_ALIGNMENT}", "br label %start", "start:"]
        return False
    block.lines.append(f"""%memory = call ptr @malloc(i64 {size + _ALIGNMENT})
%failed = icmp eq ptr %memory, null
br i1 %failed, label %no_memory, label %start
no_memory:
ret i64 -1
start:
%address = ptrtoint ptr %memory to i64
%negated = sub i64 0, %address
%padding = and i64 %negated, {_ALIGNMENT - 1}
%scratch = getelementptr i8, ptr %memory, i64 %padding""")
    return True


def clear_results(block: Block, program: Program, pointers: list[str]) -> None:
    """The stages store no zeros: a sparse result is cleared in one go."""
    for result, pointer in zip(program.results, pointers, strict=True):
        if ZERO in result:
            size = len(result) * block.numbers.bytes
            block.lines.append(f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {size}, i1 false)")


def _fault_status(block: Block, fault: str, row: str) -> str:
    """The status for this pass: that of the first lane whose fault is not zero."""
    numbers = block.numbers
    lane = "0"
    if numbers.lanes > 1:
        faulty = block.binary("fcmp une", block.emit(f"load {block.type}, ptr {fault}"), block.constant(0.0))
        mask = block.emit(f"bitcast {block.truth_type} {faulty} to i{numbers.lanes}")
        with_last = block.emit(f"or i64 {block.emit(f'zext i{numbers.lanes} {mask} to i64')}, {1 << numbers.lanes - 1}")
        block.declarations.add("declare i64 @llvm.cttz.i64(i64, i1)")
        lane = block.emit(f"call i64 @llvm.cttz.i64(i64 {with_last}, i1 true)")
    value = block.emit(f"load {numbers.element}, ptr {item(block, numbers.element, fault, lane)}")
    code = block.emit(f"fptosi {numbers.element} {value} to i64")
    place = block.emit(f"mul i64 {block.emit(f'add i64 {row}, {lane}')}, {FAULT_CODES}")
    status = block.emit(f"add i64 {place}, {code}")
    return block.emit(f"select i1 {block.emit(f'icmp eq i64 {code}, 0')}, i64 0, i64 {status}")
