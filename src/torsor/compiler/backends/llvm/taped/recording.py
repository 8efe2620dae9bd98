"""LLVM IR that writes on the tape, and that reads it for the taped form of a loop."""

import functools
from collections.abc import Sequence

from torsor.compiler.backends.llvm.builder import Builder
from torsor.compiler.backends.llvm.loops import memory
from torsor.compiler.backends.llvm.loops.operators import as_four, first_three_bits
from torsor.compiler.backends.llvm.loops.registers import VECTOR
from torsor.compiler.lang.slopes import Tape, Term
from torsor.compiler.lang.types import INT, StructType, members, type_of

TAPE = type_of(Tape)
assert isinstance(TAPE, StructType)
_FIELDS = {member.name: member for member in members(TAPE)}
_NODES = "<3 x i64>"
_MOST_INLINED = 3  # Terms. A call makes its caller put all its vectors on the stack, but is quicker to compile.


def record(out: Builder, tape: str, terms: Sequence[tuple[str, str]], *, is_sum: bool) -> str:
    """Gives nodes to a Vec with these partials by these nodes, or one to the sum of its entries."""
    name = f"@record.{'sum' if is_sum else 'vec'}.{len(terms)}"
    out.declarations.add(_recorder(name, len(terms), is_sum))
    operands = [operand for term in terms for operand in term]
    return out.call("double" if is_sum else VECTOR, name, ["ptr", *[VECTOR] * len(operands)], [tape, *operands])


def is_any(out: Builder, nodes: str) -> str:
    """Whether any of a Vec's nodes is not that of a constant."""
    return _is_any(out, out.emit(f"bitcast {VECTOR} {nodes} to {_NODES}"))


def _is_any(out: Builder, nodes: str) -> str:
    tests = out.emit(f"icmp eq <4 x i64> {as_four(out, _NODES, nodes)}, zeroinitializer")
    return out.emit(f"icmp ne i4 {first_three_bits(out, tests)}, 7")


def _field(out: Builder, name: str) -> list[str]:
    return memory.load(out, _FIELDS[name].type, "%tape", _FIELDS[name].offset)


@functools.cache
def _recorder(name: str, count: int, is_sum: bool) -> str:
    """Each term is written, and kept only if it has a node whose partial is not zero."""
    out = Builder(set())
    (terms, room), (used,), (node,) = (_field(out, field) for field in ("terms", "term_count", "node_count"))
    added = used
    target = out.emit(f"trunc i64 {out.emit(f'sub i64 0, {node}') if is_sum else node} to i32")
    last = out.emit(f"insertelement <3 x i32> poison, i32 {target}, i64 0")
    every = "zeroinitializer"
    for k in range(count):
        counts = out.emit(f"fcmp une {VECTOR} %partials{k}, zeroinitializer")
        given = out.emit(f"bitcast {VECTOR} %nodes{k} to {_NODES}")
        nodes = out.emit(f"and {_NODES} {given}, {out.emit(f'sext <3 x i1> {counts} to {_NODES}')}")
        every = out.emit(f"or {_NODES} {every}, {nodes}")
        narrow = out.emit(f"trunc {_NODES} {nodes} to <3 x i32>")
        numbers = out.shuffle("<3 x i32>", narrow, last, range(4))
        partials = as_four(out, VECTOR, f"%partials{k}")  # One store, whose fourth entry the next overwrites.
        place = memory.item_address(out, type_of(Term), terms, added)
        for text, offset in ((f"<4 x double> {partials}", 0), (f"<4 x i32> {numbers}", 24)):
            out.lines.append(f"store {text}, ptr {memory.shifted(out, place, offset)}, {memory.TAPE_ACCESS}")
        added = out.emit(f"add i64 {added}, {out.emit(f'zext i1 {_is_any(out, nodes)} to i64')}")
    is_kept = out.emit(f"icmp ne i64 {added}, {used}")
    taken = out.emit(f"add i64 {node}, {out.emit(f'select i1 {is_kept}, i64 {1 if is_sum else 3}, i64 0')}")
    added = out.call_external("i64", "llvm.smin.i64", ["i64", "i64"], [added, room])
    for field, value in (("term_count", added), ("node_count", taken)):
        memory.store(out, INT, [value], memory.shifted(out, "%tape", _FIELDS[field].offset))
    if is_sum:
        chosen = out.emit(f"select i1 {is_kept}, i64 {node}, i64 0")
        kind, result = "double", out.emit(f"bitcast i64 {chosen} to double")
    else:
        alone = out.emit(f"insertelement {_NODES} poison, i64 {node}, i64 0")
        same = out.shuffle(_NODES, alone, "poison", (0, 0, 0))
        run = out.emit(f"add {_NODES} {same}, <i64 0, i64 1, i64 2>")
        is_used = out.emit(f"icmp ne {_NODES} {every}, zeroinitializer")
        chosen = out.emit(f"select <3 x i1> {is_used}, {_NODES} {run}, {_NODES} zeroinitializer")
        kind, result = VECTOR, out.emit(f"bitcast {_NODES} {chosen} to {VECTOR}")
    parameters = "".join(f", {VECTOR} %partials{k}, {VECTOR} %nodes{k}" for k in range(count))
    inlining = "noinline" if count > _MOST_INLINED else "alwaysinline"
    opening = f"define internal {kind} {name}(ptr %tape{parameters}) {inlining} nounwind {{"
    return "\n".join([opening, "entry:", *out.lines, f"ret {kind} {result}", "}"])


DECLARATIONS = ("declare i64 @llvm.smin.i64(i64, i64)",)


def taped_code(out: Builder, tape: str, address: str) -> str:
    """The address of the taped form of a loop, which the tape must list."""
    out.declarations.add(
        f"""define internal ptr @taped_code(ptr %tape, ptr %plain) alwaysinline nounwind {{
entry:
%field = getelementptr i8, ptr %tape, i64 {_FIELDS["code"].offset}
%first = load ptr, ptr %field
br label %look
look:
%row = phi ptr [%first, %entry], [%next, %look]
%listed = load ptr, ptr %row
%next = getelementptr ptr, ptr %row, i64 2
%is_found = icmp eq ptr %listed, %plain
br i1 %is_found, label %found, label %look
found:
%place = getelementptr ptr, ptr %row, i64 1
%taped = load ptr, ptr %place
ret ptr %taped
}}"""
    )
    return out.call("ptr", "@taped_code", ["ptr", "ptr"], [tape, address])
