"""A program as a module of LLVM IR, whose one export runs it on the rows of a batch:

    int64_t rows(int64_t count, void **arrays, const int64_t *strides);

`arrays` points to the first row of each argument and then of each result, and `strides` has the bytes from one row
to the next, which may be 0. A row is contiguous, and `count` is at least 1. The status is 0, or −1 when memory ran
out, or `row * FAULT_CODES + code` for the first row at which the program refuses.
"""

import math

from torsor.tracing.graph import ZERO
from torsor.tracing.llvm.block import ATTRIBUTES, Block, Numbers
from torsor.tracing.llvm.stages import write_stages
from torsor.tracing.llvm.transposes import mover
from torsor.tracing.program import FAULT_CODES, Program

# More working memory than this comes from the heap: a thread's stack may be as small as 128 kB.
_STACK_BYTES = 16 * 1024
_ALIGNMENT = 64

_DECLARATIONS = (
    "declare ptr @malloc(i64)",
    "declare void @free(ptr)",
    "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
)


def write_module(program: Program, numbers: Numbers) -> str:
    """With one lane the stages work on the caller's rows. With more they work on transposed copies."""
    declarations = set(_DECLARATIONS)
    stages, scratch_size = write_stages(program, numbers, declarations)
    widths = [math.prod(shape) for shape in program.argument_shapes + program.result_shapes]
    arguments, wide = len(program.argument_shapes), numbers.lanes > 1
    block = Block(numbers, declarations)

    block.lines.append("entry:")
    on_heap = _allocate(block, (scratch_size + 1 + wide * sum(widths)) * numbers.bytes)
    fault = block.emit(f"getelementptr {block.type}, ptr %scratch, i64 {scratch_size}")
    bases = [block.emit(f"load ptr, ptr {_item(block, 'ptr', '%arrays', k)}") for k in range(len(widths))]
    strides = [block.emit(f"load i64, ptr {_item(block, 'i64', '%strides', k)}") for k in range(len(widths))]
    copies = [_item(block, block.type, fault, 1 + sum(widths[:k])) for k in range(len(widths))] if wide else []
    if wide:
        _clear_results(block, program, copies[arguments:])

    block.lines += ["br label %pass", "pass:", "%row = phi i64 [0, %start], [%next, %passed]"]
    rows = [
        _item(block, "i8", base, block.emit(f"mul i64 %row, {stride}"))
        for base, stride in zip(bases, strides, strict=True)
    ]
    last_lane = block.emit(f"sub i64 {block.emit('sub i64 %count, %row')}, 1")
    movers: dict[str, str] = {}

    def move(arrays: range, *, gather: bool) -> None:
        for k in arrays:
            if wide and widths[k]:
                name = f"{'gather' if gather else 'scatter'}{widths[k]}"
                movers[name] = mover(name, widths[k], numbers, declarations, gather=gather)
                operands = f"ptr {rows[k]}, i64 {strides[k]}, i64 {last_lane}, ptr {copies[k]}"
                block.lines.append(f"call void @{name}({operands})")

    move(range(arguments), gather=True)
    if not wide:
        _clear_results(block, program, rows[arguments:])
    pointers = ", ".join(f"ptr {pointer}" for pointer in ["%scratch", *(copies or rows), fault])
    block.lines += [f"call void @stage{index}({pointers})" for index in range(len(stages))]
    move(range(arguments, len(widths)), gather=False)
    status = _fault_status(block, fault) if program.fault != ZERO else "0"

    body = "\n".join(block.lines)
    function = f"""
define i64 @rows(i64 %count, ptr %arrays, ptr %strides) {ATTRIBUTES} {{
{body}
%sound = icmp eq i64 {status}, 0
br i1 %sound, label %passed, label %done
passed:
%next = add i64 %row, {numbers.lanes}
%more = icmp slt i64 %next, %count
br i1 %more, label %pass, label %done
done:
{"call void @free(ptr %memory)" if on_heap else ""}
ret i64 {status}
}}"""
    return "\n".join([*sorted(declarations), *movers.values(), *stages, function])


def _item(block: Block, kind: str, base: str, index: int | str) -> str:
    return block.emit(f"getelementptr {kind}, ptr {base}, i64 {index}")


def _allocate(block: Block, size: int) -> bool:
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


def _clear_results(block: Block, program: Program, pointers: list[str]) -> None:
    """The stages store no zeros: a sparse result is cleared in one go."""
    for result, pointer in zip(program.results, pointers, strict=True):
        if ZERO in result:
            size = len(result) * block.numbers.bytes
            block.lines.append(f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {size}, i1 false)")


def _fault_status(block: Block, fault: str) -> str:
    """The status for this pass: that of the first lane whose fault is not zero."""
    numbers, lane = block.numbers, "0"
    if numbers.lanes > 1:
        faulty = block.binary("fcmp une", block.emit(f"load {block.type}, ptr {fault}"), block.constant(0.0))
        mask = block.emit(f"bitcast {block.truth_type} {faulty} to i{numbers.lanes}")
        with_last = block.emit(f"or i64 {block.emit(f'zext i{numbers.lanes} {mask} to i64')}, {1 << numbers.lanes - 1}")
        block.declarations.add("declare i64 @llvm.cttz.i64(i64, i1)")
        lane = block.emit(f"call i64 @llvm.cttz.i64(i64 {with_last}, i1 true)")
    value = block.emit(f"load {numbers.element}, ptr {_item(block, numbers.element, fault, lane)}")
    code = block.emit(f"fptosi {numbers.element} {value} to i64")
    place = block.emit(f"mul i64 {block.emit(f'add i64 %row, {lane}')}, {FAULT_CODES}")
    status = block.emit(f"add i64 {place}, {code}")
    return block.emit(f"select i1 {block.emit(f'icmp eq i64 {code}, 0')}, i64 0, i64 {status}")
