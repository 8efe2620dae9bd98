"""Writes one function of the typed tree for lanes, given which of its arguments vary."""

import functools
from typing import Protocol

from torsor.compiler.backends.llvm.builder import float_literal
from torsor.compiler.backends.llvm.lanes import calls, memory
from torsor.compiler.backends.llvm.lanes.control import MASK, Flow, Region, Way
from torsor.compiler.backends.llvm.lanes.memory import SINK, Location
from torsor.compiler.backends.llvm.lanes.operands import FALSE, TRUE, LaneBuilder, Operand, Value, uniform
from torsor.compiler.backends.llvm.lanes.operators import operate
from torsor.compiler.backends.llvm.loops.memory import constant_bytes, report_fault
from torsor.compiler.lang import tree
from torsor.compiler.lang.dataflow import changes_in, cost_of
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.source import CompileError, Refusal
from torsor.compiler.lang.tree import Body, Definition, Expression, Place, Statement
from torsor.compiler.lang.types import BOOL, FLOAT, BufferType, FunctionType, StructType, TupleType, Type

CHEAP = 40  # In instructions: about what a branch costs that is often guessed wrong.
_RESULT = "result"


class Program(Protocol):
    lanes: int
    checks_bounds: bool
    stages: dict[str, Function]  # What the fields of wide memory that point to code stand for.

    def call(self, caller: "FunctionWriter", function: Function, arguments: Value) -> Value: ...


class FunctionWriter:
    """`lines` is the body, `parameters` are its own operands, and `result` has the kinds of what it gives."""

    def __init__(self, program: Program, definition: Definition, arguments: Value, *, is_masked: bool) -> None:
        self.program = program
        self.definition = definition
        self.declarations: set[str] = set()
        self.out = out = LaneBuilder(program.lanes, self.declarations)
        self._changes = changes_in(definition)
        self._allocations: list[str] = []
        self._sink_bytes = 0
        self._loops: list[tuple[Region, Region]] = []  # Where `continue` and `break` lead.
        self.parameters = tuple(x._replace(names=tuple(out.new_name() for _ in x.names)) for x in arguments)
        operands = iter(self.parameters)
        mask = next(operands) if is_masked else TRUE
        values = {each: tuple(next(operands) for _ in range(size_of(each.type))) for each in definition.parameters}
        is_eager = sum(map(cost_of, definition.body)) <= CHEAP
        self.flow = Flow(out, {**values, MASK: (mask,)}, is_eager=is_eager)
        self._whole = self.flow.open(_RESULT, [_RESULT])
        try:
            self._statements(definition.body)
        except Refusal as refusal:
            raise CompileError(f"{definition.file}: {definition.name}: {refusal}") from None
        self.flow.close()
        self.result: Value = self.flow.values[_RESULT]
        calls.give_back(out, self.result)
        sink = [f"{SINK} = alloca [{self._sink_bytes} x i8], align 8"] if self._sink_bytes else []
        self.lines = ["entry:", *self._allocations, *sink, *self.flow.lines()]

    # Statements

    def _statements(self, body: Body) -> None:
        for statement in body:
            if self.flow.is_reachable:
                self._statement(statement)

    def _statement(self, node: Statement) -> None:
        flow = self.flow
        match node:
            case tree.Assign(variable, expression):
                value = self._value(expression)
                flow.values[variable] = value
            case tree.Store(place, expression):
                self._store(place, self._value(expression))
            case tree.Evaluate(expression):
                self._value(expression)
            case tree.If(test, then, otherwise):
                ways = (
                    Way(functools.partial(self._statements, body), sum(map(cost_of, body)) <= CHEAP)
                    for body in (then, otherwise)
                )
                flow.choose(self._value(test)[0], self._changes[node].at_end, *ways)
            case tree.While() | tree.For():
                self._loop(node)
            case tree.Continue() | tree.Break():
                flow.go_to_end(self._loops[-1][isinstance(node, tree.Break)])
            case tree.Return(expression):
                value = () if expression is None else self._value(expression)
                flow.values[_RESULT] = value
                flow.go_to_end(self._whole)

    def _loop(self, node: tree.While | tree.For) -> None:
        flow, out = self.flow, self.out
        at_end, at_top = self._changes[node]
        if isinstance(node, tree.For):
            start, (stop,) = self._value(node.start), self._value(node.stop)
            flow.values[node.counter] = start

        def is_going_on() -> Operand:
            if isinstance(node, tree.While):
                return TRUE if node.test is None else self._value(node.test)[0]
            return out.compare("slt" if node.step > 0 else "sgt", flow.values[node.counter][0], stop)

        def write_body() -> None:
            flow.go_on_while(is_going_on(), end)
            if flow.is_reachable:
                self._loops.append((flow.open((node, "onward"), at_top), end))
                self._statements(node.body)
                self._loops.pop()
                if flow.close() and isinstance(node, tree.For):
                    flow.values[node.counter] = (out.ints("add", flow.values[node.counter][0], _int(node.step)),)

        end = flow.open(node, at_end)
        flow.loop(node, (*at_top, node.counter) if isinstance(node, tree.For) else at_top, write_body)
        flow.close()

    # Memory

    def _store(self, place: Place, value: Value) -> None:
        location = self._location(place)
        if location.base.is_varying:
            self._sink_bytes = max(self._sink_bytes, place.type.size * (self.out.lanes if location.base.is_wide else 1))
        if isinstance(place, tree.Element) and isinstance(place.type, StructType):
            memory.copy(self.out, place.type, value[0], location.base, self.flow.mask)
        else:
            memory.store(self.out, place.type, value, location, self.flow.mask)

    def _load(self, place: Place) -> Value:
        location = self._location(place)
        if location.base.is_wide and isinstance(place, tree.Field) and isinstance(place.type, FunctionType):
            return (uniform("ptr", place.member.name if place.member.name in self.program.stages else "null"),)
        return memory.load(self.out, place.type, location)

    def _location(self, place: Place) -> Location:
        if isinstance(place, tree.Field):
            record = self._location(place.record)
            return record._replace(offset=record.offset + place.member.offset)
        if isinstance(place, tree.Pointee):
            assert isinstance(place.type, StructType)
            return Location(self._value(place.struct)[0], 0, place.type)
        assert isinstance(place, tree.Element)
        first, length = self._value(place.buffer)
        (index,) = self._value(place.index)
        if self.program.checks_bounds:
            self._check(place, index, length)
        address = memory.advanced(self.out, first, index, place.type)
        if index.is_varying or length.is_varying:
            address = memory.made_sound(self.out, address, self.flow.mask)
        return Location(address, 0, None)

    def _check(self, place: tree.Element, index: Operand, length: Operand) -> None:
        out, flow = self.out, self.flow
        is_out = out.both(flow.mask, out.either(out.compare("slt", index, _int(0)), out.compare("sge", index, length)))
        faulty, sound = flow.block(), flow.block()
        flow.branch(out.is_any(is_out), faulty, sound)
        flow.enter(faulty)
        lane = out.lowest_bit(out.bits(is_out))
        message = f"index {{}} is out of range for {{}} items of {place.type}"
        report_fault(
            out, self.definition.file, place.line, message, *(out.in_lane(x, lane).name for x in (index, length))
        )
        flow.leave("unreachable")
        flow.enter(sound)

    def _slice(self, node: tree.Slice) -> Value:
        assert isinstance(node.type, BufferType)
        first, stop = self._value(node.buffer)
        (start,) = self._value(node.start)
        if node.stop is not None:
            stop = self.out.ints("min", stop, *self._value(node.stop))
        return memory.advanced(self.out, first, start, node.type.item), self.out.ints("subtract", stop, start)

    def allocate(self, size: int, *, is_wide: bool) -> Operand:
        name = f"%stack{len(self._allocations)}"
        self._allocations.append(f"{name} = alloca [{size * (self.out.lanes if is_wide else 1)} x i8], align 64")
        return Operand("ptr", (name,), is_wide=is_wide)

    # Expressions

    def _value(self, node: Expression) -> Value:
        match node:
            case tree.Variable():
                return self.flow.values[node]
            case tree.Constant(kind, value):
                if kind is BOOL:
                    return (TRUE if value else FALSE,)
                return (uniform("double", float_literal(value)) if kind is FLOAT else _int(int(value)),)
            case tree.Operation(_, _, operands):
                return operate(self.out, node, list(map(self._value, operands)))
            case tree.Load(_, place):
                return self._load(place)
            case tree.AddressOf(_, place):
                return (self._location(place).base,)
            case tree.Pack(_, items):
                return self._values(items)
            case tree.Item(_, Expression(TupleType() as kind) as whole, index):
                start = sum(map(size_of, kind.items[:index]))
                return self._value(whole)[start : start + size_of(kind.items[index])]
            case tree.Let(_, variable, expression, body):
                bound = self._value(expression)
                self.flow.values[variable] = bound
                return self._value(body)
            case tree.Conditional(_, test, then, otherwise):
                self.flow.choose(self._value(test)[0], [node], self._way(node, then), self._way(node, otherwise))
                return self.flow.values.pop(node)
            case tree.Slice():
                return self._slice(node)
            case tree.Call(_, function, arguments):
                return self.program.call(self, function, self._values(arguments))
            case tree.IndirectCall(_, target, arguments):
                (code,), given = self._value(target), self._values(arguments)
                if code.name[0] == "%":
                    assert isinstance(target.type, FunctionType)
                    return calls.in_each_lane(self.flow, code, target.type.parameters, target.type.result, given)
                if code.name in self.program.stages:
                    return self.program.call(self, self.program.stages[code.name], given)
                return calls.zero(node.type)  # A scene never calls a stage that it lacks.
            case tree.KernelCall(_, target, signature, _, arguments):
                (descriptor,) = self._value(target)
                return calls.kernel(self.flow, self.allocate, descriptor, signature, list(map(self._value, arguments)))
            case tree.ConstantTable(_, table):
                return uniform("ptr", constant_bytes(self.out, table.to_bytes())), _int(len(table))
            case tree.StackMemory(BufferType(item=item), length):
                return self.allocate(length * item.size, is_wide=True), _int(length)
        assert isinstance(node, tree.StackMemory)
        return (self.allocate(node.type.size, is_wide=True),)

    def _values(self, nodes: tuple[Expression, ...]) -> Value:
        return tuple(x for node in nodes for x in self._value(node))

    def _way(self, key: Expression, branch: Expression) -> Way:
        def write() -> None:
            value = self._value(branch)
            self.flow.values[key] = value

        return Way(write, cost_of(branch) <= CHEAP)


@functools.cache
def size_of(kind: Type) -> int:
    """How many operands a value has."""
    return len(calls.zero(kind))


def _int(number: int) -> Operand:
    return uniform("i64", str(number))
