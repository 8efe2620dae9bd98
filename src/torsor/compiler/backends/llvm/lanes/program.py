"""Writes a loop and all that it calls for lanes: each function once for each way in which its arguments vary."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from torsor.compiler.backends.llvm.builder import NamedModule
from torsor.compiler.backends.llvm.lanes import calls
from torsor.compiler.backends.llvm.lanes.function import CHEAP, FunctionWriter
from torsor.compiler.backends.llvm.lanes.operands import TRUE, LaneBuilder, Operand, Value, uniform
from torsor.compiler.backends.llvm.loops.function import header, symbol
from torsor.compiler.backends.llvm.loops.module import gather, module_text, symbols_in
from torsor.compiler.backends.llvm.loops.registers import registers
from torsor.compiler.lang import lanes as intrinsics
from torsor.compiler.lang.dataflow import cost_of
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate

_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'
_SHORT = 200  # Lines of IR. A shorter function is always built into its callers, since vectors are dear to pass.


class _Instance(NamedTuple):
    name: str
    header: str
    body: str
    result: Value
    declarations: set[str]
    is_shared: bool


class _Program:
    def __init__(
        self, lanes: int, stages: Mapping[str, Function], checks_bounds: bool, note: Callable[[NamedModule], None]
    ) -> None:
        self.lanes = lanes
        self.stages = dict(stages)
        self.checks_bounds = checks_bounds
        self.instances: dict[str, _Instance] = {}
        self.plain: dict[str, Function] = {}
        self._note = note
        self._exported: set[str] = set()

    def call(self, caller: FunctionWriter, function: Function, arguments: Value) -> Value:
        """A shared function that is given no wide memory is called in its plain form, once for each lane."""
        out, mask = caller.out, caller.flow.mask
        if function.__module__ == intrinsics.__name__:
            return (_intrinsic(out, function.python.__name__, mask, *arguments),)
        definition = translate(function)
        if function.is_shared and not any(x.is_wide for x in arguments):
            self.plain[function.name] = function
            parameters = [parameter.type for parameter in definition.parameters]
            code = uniform("ptr", symbol(function.name))
            return calls.in_each_lane(caller.flow, code, parameters, definition.result, arguments)
        is_masked = not (mask == TRUE or function.is_for_every_lane or sum(map(cost_of, definition.body)) <= CHEAP)
        arguments = (mask, *arguments) if is_masked else arguments
        instance = self.instance(function, arguments, is_masked=is_masked)
        if instance.is_shared and instance.name not in self._exported:
            self.export(instance)
        return calls.in_lanes(out, symbol(instance.name), arguments, instance.result)

    def instance(self, function: Function, arguments: Value, *, is_masked: bool) -> _Instance:
        kinds = bytes([is_masked, *(x.is_varying + 2 * x.is_wide for x in arguments)])
        name = f"{function.name}@{hashlib.sha256(kinds).hexdigest()[:8]}"
        if name not in self.instances:
            writer = FunctionWriter(self, translate(function), arguments, is_masked=is_masked)
            out = writer.out
            opening = f"fastcc {calls.returned_type(out, writer.result)} {symbol(name)}"
            opening += f"({', '.join(out.typed(writer.parameters))}) {_ATTRIBUTES}"
            body = "\n".join(writer.lines)
            self.instances[name] = _Instance(name, opening, body, writer.result, out.declarations, function.is_shared)
        return self.instances[name]

    def export(self, instance: _Instance) -> None:
        """Notes the module of a shared function. Those that it imports were noted while it was written."""
        names, imports = gather(
            _callees(instance),
            lambda callee: _callees(self.instances[callee]),
            lambda callee: callee not in self.instances or self.instances[callee].is_shared,
        )
        built_in = [instance, *(self.instances[callee] for callee in names)]
        declarations = {declaration for each in built_in for declaration in each.declarations}
        for callee in imports:
            found = self.instances.get(callee)
            declarations.add(f"declare {found.header if found else header(translate(self.plain[callee]))}")
        functions = [f"{each.header} {{\n{each.body}\n}}" for each in built_in]
        self._exported.add(instance.name)
        self._note(NamedModule(instance.name, module_text(functions, declarations, _SHORT), imports))


def _callees(instance: _Instance) -> list[str]:
    return sorted(set(symbols_in(instance.body)))


def _intrinsic(out: LaneBuilder, name: str, mask: Operand, x: Operand = TRUE) -> Operand:
    if name == "lane":
        return out.lane_numbers()
    if not x.is_varying:
        return x
    if name == "in_any_lane":
        return out.is_any(out.both(mask, x))
    if name == "in_first_lane":
        return out.in_lane(x, out.lowest_bit(out.bits(mask)))
    numbers = out.select(mask, x, uniform("i64", str(-(2**63))))
    most = out.call_external("i64", f"llvm.vector.reduce.smax.v{out.lanes}i64", [out.type_of(x)], [numbers.name])
    return uniform("i64", most)


def write_modules(
    entry: Function,
    wide: Collection[str],
    stages: Mapping[str, Function],
    lanes: int,
    note: Callable[[NamedModule], None],
    *,
    checks_bounds: bool,
) -> None:
    """Gives `note` each module of a loop as soon as it is written, after those that it imports.

    The loop's own is last. It must return nothing, and is called as its plain form is.
    The parameters that are named in `wide` point to wide memory, whose fields for code stand for `stages`.
    """
    definition = translate(entry)
    arguments = tuple(
        Operand(register, ("",), is_wide=register == "ptr" and parameter.name in wide)
        for parameter in definition.parameters
        for register in registers(parameter.type)
    )
    program = _Program(lanes, stages, checks_bounds, note)
    instance = program.instance(entry, arguments, is_masked=False)
    program.export(instance._replace(header=instance.header.removeprefix("fastcc ")))
