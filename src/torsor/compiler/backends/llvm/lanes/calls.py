"""LLVM IR for the calls that code in lanes makes: of its like, of plain code for each lane, and of traced kernels."""

from collections.abc import Callable, Sequence

from torsor.compiler.backends.llvm.lanes import memory
from torsor.compiler.backends.llvm.lanes.control import Flow
from torsor.compiler.backends.llvm.lanes.operands import TRUE, LaneBuilder, Operand, Value, uniform, varying
from torsor.compiler.backends.llvm.loops.elementwise import convert
from torsor.compiler.backends.llvm.loops.memory import shifted
from torsor.compiler.backends.llvm.loops.operators import vector
from torsor.compiler.backends.llvm.loops.registers import VECTOR, registers, result_type
from torsor.compiler.lang.declarations import KernelSignature
from torsor.compiler.lang.source import Refusal
from torsor.compiler.lang.types import FLOAT, INT, Type, type_of


def returned_type(out: LaneBuilder, result: Value) -> str:
    return f"{{{', '.join(out.type_of(x) for x in result for _ in x.names)}}}" if result else "void"


def give_back(out: LaneBuilder, result: Value) -> None:
    kind, whole = returned_type(out, result), "poison"
    for k, typed in enumerate(out.typed(result)):
        whole = out.emit(f"insertvalue {kind} {whole}, {typed}, {k}")
    out.lines.append(f"ret {kind} {whole}" if result else "ret void")


def in_lanes(out: LaneBuilder, callee: str, arguments: Value, result: Value) -> Value:
    """Calls a function in lanes, whose result has these kinds."""
    kind = returned_type(out, result)
    call = f"call fastcc {kind} {callee}({', '.join(out.typed(arguments))})"
    if not result:
        out.lines.append(call)
        return ()
    whole = out.emit(call)
    names = (out.emit(f"extractvalue {kind} {whole}, {k}") for k in range(len(out.typed(result))))
    return tuple(x._replace(names=tuple(next(names) for _ in x.names)) for x in result)


def zero(kind: Type) -> Value:
    elements = (each for register in registers(kind) for each in (["double"] * 3 if register == VECTOR else [register]))
    return tuple(uniform(element, "zeroinitializer") for element in elements)


def in_each_lane(flow: Flow, callee: Operand, parameters: Sequence[Type], result: Type, arguments: Value) -> Value:
    """Calls plain code once for each lane that is on."""
    if any(x.is_wide for x in arguments) or "ptr" in registers(result):
        raise Refusal("Plain code that is called from lanes can neither take wide memory nor give an address.")
    out = flow.out
    rest, gathered = object(), object()
    flow.values |= {rest: (uniform("i64", out.bits(flow.mask)),), gathered: zero(result)}
    types = [register for kind in parameters for register in registers(kind)]

    def call_next() -> None:
        (bits,) = flow.values[rest]
        flow.go_on_while(out.compare("ne", bits, uniform("i64", "0")), end)
        lane = uniform("i64", out.lowest_bit(bits.name))
        own = (out.in_lane(x, lane.name).name for x in arguments)
        given = [vector(out, [next(own) for _ in range(3)]) if kind == VECTOR else next(own) for kind in types]
        returned = out.call(result_type(result), out.in_lane(callee, lane.name).name, types, given)
        is_own = out.compare("eq", out.lane_numbers(), lane)
        flow.values[gathered] = out.select_all(is_own, _operands(out, result, returned), flow.values[gathered])
        flow.values[rest] = (out.ints("and", bits, out.ints("subtract", bits, uniform("i64", "1"))),)

    end = flow.open(rest, [gathered])
    flow.loop(rest, [rest, gathered], call_next)
    flow.close()
    return flow.values.pop(gathered)


def _operands(out: LaneBuilder, kind: Type, returned: str) -> Value:
    """What plain code has returned, number by number."""
    parts = registers(kind)
    operands = []
    for k, register in enumerate(parts):
        name = out.emit(f"extractvalue {result_type(kind)} {returned}, {k}") if len(parts) > 1 else returned
        if register == VECTOR:
            operands += [uniform("double", out.emit(f"extractelement {VECTOR} {name}, i64 {i}")) for i in range(3)]
        else:
            operands.append(uniform(register, name))
    return tuple(operands)


def kernel(
    flow: Flow, allocate: Callable[..., Operand], descriptor: Operand, signature: KernelSignature, given: list[Value]
) -> Value:
    """Calls a traced kernel's code for lanes, which `llvm/columns.py` describes. Its address follows the strides."""
    out = flow.out
    count = len(given)
    sources = allocate(8 * count * out.lanes, is_wide=False).name
    scattered = 0
    for k, (parameter, value) in enumerate(zip(signature.parameters, given, strict=True)):
        first = value[0]
        if parameter.length is None:
            first = allocate(type_of(parameter.item).size, is_wide=True)
            memory.store(out, type_of(parameter.item), value, memory.Location(first, 0, None), TRUE)
        if (
            signature.is_batched
            or descriptor.is_varying
            or (first.is_varying if first.is_wide else parameter.is_output)
        ):
            raise Refusal("In lanes, all call one kernel on one row, and its results go to one place in wide memory.")
        scattered |= (not first.is_wide) << k
        for lane, name in enumerate(first.names if first.is_wide else out.each(first)):
            out.lines.append(f"store ptr {name}, ptr {shifted(out, sources, 8 * (k * out.lanes + lane))}")
    code = out.emit(f"load ptr, ptr {shifted(out, descriptor.name, 8 * (count + 1))}")
    faults = allocate(8, is_wide=True).name
    status = out.call("i64", code, ["ptr", "i64", "i64", "ptr"], [sources, str(scattered), out.bits(flow.mask), faults])
    kind = out.vector_type("double")
    codes = varying("i64", convert(out, kind, out.emit(f"load {kind}, ptr {faults}"), FLOAT, INT))
    return (out.ints("or", codes, uniform("i64", status)),)
