"""Writes a loop and all that it calls for lanes: each function once for each way in which its arguments vary."""

import hashlib
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from torsor.compiler.backends.llvm.builder import NamedModule
from torsor.compiler.backends.llvm.lanes import calls
from torsor.compiler.backends.llvm.lanes.function import CHEAP, FunctionWriter
from torsor.compiler.backends.llvm.lanes.operands import TRUE, LaneBuilder, Operand, Value, uniform
from torsor.compiler.backends.llvm.loops.function import header, symbol
from torsor.compiler.backends.llvm.loops.module import gather, module_text
from torsor.compiler.backends.llvm.loops.registers import registers
from torsor.compiler.lang import lanes as intrinsics
from torsor.compiler.lang.dataflow import cost_of
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate

_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'
_SHORT = 200  # Lines of IR. A shorter function is always built into its callers, since vectors are dear to pass.
_CALLEE = re.compile(r'@"([^"]+)"')


class _Instance(NamedTuple):
    name: str
    header: str
    body: str
    result: Value
    declarations: set[str]
    is_shared: bool


class _Program:
    def __init__(self, lanes: int, stages: Mapping[str, Function], checks_bounds: bool) -> None:
        self.lanes = lanes
        self.stages = dict(stages)
        self.checks_bounds = checks_bounds
        self.instances: dict[str, _Instance] = {}
        self.plain: dict[str, Function] = {}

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
        return calls.in_lanes(out, symbol(instance.name), arguments, instance.result)

    def instance(self, function: Function, arguments: Value, *, is_masked: bool) -> _Instance:
        kinds = bytes([is_masked, *(x.is_varying + 2 * x.is_wide for x in arguments)])
        name = f"{function.name}@{hashlib.sha256(kinds).hexdigest()[:8]}"
        if name not in self.instances:
            writer = FunctionWriter(self, translate(function), arguments, is_masked=is_masked)
            out = writer.out
            opening = f"fastcc {calls.returned_type(out, writer.result)} {symbol(name)}"
            inline = " alwaysinline" * (len(writer.lines) < _SHORT and not function.is_shared)
            opening += f"({', '.join(out.typed(writer.parameters))}){inline} {_ATTRIBUTES}"
            body = "\n".join(writer.lines)
            self.instances[name] = _Instance(name, opening, body, writer.result, out.declarations, function.is_shared)
        return self.instances[name]

    def add_modules(self, name: str, opening: str, instance: _Instance, modules: dict[str, NamedModule]) -> None:
        """Adds the module of a function, after those of the shared ones that it calls."""
        names, imports = gather(
            _callees(instance),
            lambda callee: _callees(self.instances[callee]),
            lambda callee: callee not in self.instances or self.instances[callee].is_shared,
        )
        built_in = [instance._replace(header=opening), *(self.instances[callee] for callee in names)]
        declarations = {declaration for each in built_in for declaration in each.declarations}
        for callee in imports:
            found = self.instances.get(callee)
            declarations.add(f"declare {found.header if found else header(translate(self.plain[callee]))}")
            if found and callee not in modules:
                self.add_modules(callee, found.header, found, modules)
        functions = [f"{each.header} {{\n{each.body}\n}}" for each in built_in]
        modules[name] = NamedModule(name, module_text(functions, declarations), imports)


def _callees(instance: _Instance) -> list[str]:
    return sorted(set(_CALLEE.findall(instance.body)))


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
    entry: Function, wide: Collection[str], stages: Mapping[str, Function], lanes: int, *, checks_bounds: bool
) -> list[NamedModule]:
    """The modules of a loop that returns nothing, with its own last. That is called as its plain form is.

    The parameters that are named in `wide` point to wide memory, whose fields for code stand for `stages`.
    """
    definition = translate(entry)
    arguments = tuple(
        Operand(register, ("",), is_wide=register == "ptr" and parameter.name in wide)
        for parameter in definition.parameters
        for register in registers(parameter.type)
    )
    program = _Program(lanes, stages, checks_bounds)
    instance = program.instance(entry, arguments, is_masked=False)
    modules: dict[str, NamedModule] = {}
    program.add_modules(instance.name, instance.header.removeprefix("fastcc "), instance, modules)
    return list(modules.values())
