"""A program as a module of LLVM IR for loops that run in lanes. Its one export runs it once, with a vector a number:

    int64_t columns(void **sources, int64_t scattered, int64_t mask, double *faults);

`sources` has a run of addresses for each argument and then each result, with room for one for each lane. The first of
a run points to wide memory, unless that argument's bit in `scattered` says that each lane has plain memory of its own.
Results are written only in the lanes whose bits are in `mask`. `faults` gets each lane's code, or 0. The status
is 0, or −1 when memory ran out.
"""

import itertools
import math

from torsor.compiler.backends.llvm.block import ATTRIBUTES, Block, Numbers
from torsor.compiler.backends.llvm.rows import DECLARATIONS, allocate, clear_results, item
from torsor.compiler.backends.llvm.stages import write_stages
from torsor.compiler.trace.program import Program


def write_module(program: Program, numbers: Numbers) -> str:
    declarations = set(DECLARATIONS)
    stages, scratch_size = write_stages(program, numbers, declarations)
    lanes, arguments = numbers.lanes, len(program.argument_shapes)
    read = [0] * arguments  # How many numbers of each are needed.
    for _, argument, index in (leaf for leaf in program.leaves.values() if leaf[0] == "input"):
        read[argument] = max(read[argument], index + 1)
    widths = read + [math.prod(shape) for shape in program.result_shapes]

    block = Block(numbers, declarations)
    block.lines.append("entry:")
    on_heap = allocate(block, (scratch_size + sum(widths)) * numbers.bytes)
    is_partial = block.emit(f"icmp ne i64 %mask, {2**lanes - 1}")
    arrays, blends = [], []
    for k, start in enumerate(itertools.accumulate(widths[:-1], initial=scratch_size)):
        run, copy = item(block, "ptr", "%sources", k * lanes), item(block, block.type, "%scratch", start)
        own = block.emit(f"load ptr, ptr {run}")
        is_copied = is_partial
        if k < arguments:
            is_copied = block.emit(f"icmp ne i64 {block.emit(f'and i64 %scattered, {1 << k}')}, 0")
            count = block.emit(f"select i1 {is_copied}, i64 {widths[k]}, i64 0")
            block.lines += [f"call void @gather(ptr {copy}, ptr {run}, i64 {count})"] * bool(widths[k])
        else:
            count = block.emit(f"select i1 {is_copied}, i64 {widths[k]}, i64 0")
            blends += [f"call void @blend(ptr {own}, ptr {copy}, i64 {count}, i64 %mask)"] * bool(widths[k])
        arrays.append(block.emit(f"select i1 {is_copied}, ptr {copy}, ptr {own}"))
    clear_results(block, program, arrays[arguments:])
    block.lines.append(f"store {block.type} zeroinitializer, ptr %faults")
    pointers = ", ".join(f"ptr {pointer}" for pointer in ("%scratch", *arrays, "%faults"))
    block.lines += [f"call void @stage{stage}({pointers})" for stage in range(len(stages))]
    block.lines += [*blends, *["call void @free(ptr %memory)"] * on_heap, "ret i64 0", "}"]
    opening = f"define i64 @columns(ptr %sources, i64 %scattered, i64 %mask, ptr %faults) {ATTRIBUTES} {{"
    helpers = [_gather(Block(numbers, declarations)), _blend(Block(numbers, declarations))]
    return "\n".join([*sorted(declarations), *stages, *helpers, opening, *block.lines])


def _gather(block: Block) -> str:
    """Transposes each lane's numbers into wide memory."""
    rows = [block.emit(f"load ptr, ptr {item(block, 'ptr', '%rows', k)}") for k in range(block.numbers.lanes)]
    _begin_loop(block)
    column = "poison"
    for k, row in enumerate(rows):
        number = block.emit(f"load double, ptr {item(block, 'double', row, '%k')}")
        column = block.emit(f"insertelement {block.type} {column}, double {number}, i64 {k}")
    _end_loop(block, column)
    return block.function("gather", ["ptr %target", "ptr %rows", "i64 %count"])


def _blend(block: Block) -> str:
    """Copies wide memory in the lanes that are on."""
    bits = f"i{block.numbers.lanes}"
    is_on = block.emit(f"bitcast {bits} {block.emit(f'trunc i64 %mask to {bits}')} to {block.truth_type}")
    _begin_loop(block)
    new, old = (
        block.emit(f"load {block.type}, ptr {item(block, block.type, p, '%k')}") for p in ("%source", "%target")
    )
    _end_loop(block, block.select(is_on, new, old))
    return block.function("blend", ["ptr %target", "ptr %source", "i64 %count", "i64 %mask"])


def _begin_loop(block: Block) -> None:
    block.lines += ["br label %before", "before:", "%is_empty = icmp eq i64 %count, 0"]
    block.lines += ["br i1 %is_empty, label %done, label %loop", "loop:", "%k = phi i64 [0, %before], [%next, %loop]"]


def _end_loop(block: Block, column: str) -> None:
    block.lines.append(f"store {block.type} {column}, ptr {item(block, block.type, '%target', '%k')}")
    block.lines += ["%next = add i64 %k, 1", "%more = icmp ult i64 %next, %count"]
    block.lines += ["br i1 %more, label %loop, label %done", "done:"]
