"""Writes the taped form of one function.

It takes the tape, its own parameters, and then their shadows, and it gives its result and then that one's shadow.
"""

import dataclasses
from collections.abc import Iterable
from typing import Any, TypeAlias, cast

from torsor.compiler.backends.llvm.loops import memory
from torsor.compiler.backends.llvm.loops.function import FunctionWriter, symbol
from torsor.compiler.backends.llvm.loops.operators import operate
from torsor.compiler.backends.llvm.loops.registers import Value, items_of, registers
from torsor.compiler.backends.llvm.taped.chain_rule import ZERO, ChainRule, Differential, of_node
from torsor.compiler.backends.llvm.taped.recording import TAPE, is_any, taped_code
from torsor.compiler.lang import slopes, tree
from torsor.compiler.lang.activity import Activity, root_of
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.lang.tree import Definition, Expression, Place, Statement, Variable
from torsor.compiler.lang.types import FLOAT, INT, VEC, StructType, TupleType, Type, members, tuple_of, type_of

# A shadow has a differential for each float and Vec. An address's distance is held as though it were a node.
Shadow: TypeAlias = list[Differential]

_TAPE = "%p0.0"
_ARGUMENT = type_of(slopes.KernelArgument)


def taped_name(function: Function) -> str:
    return f"{function.name}@taped"


class Shadows:
    """How the shadows of values lie in registers and in memory."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity

    def parts(self, kind: Type) -> list[tuple[Type, int]]:
        """The type of each register of a value's shadow, and its offset in memory."""
        if not self.activity.has_slopes(kind):
            return []
        if isinstance(kind, TupleType):
            return [(part, m.offset + offset) for m in members(kind) for part, offset in self.parts(m.type)]
        return [(kind if kind in (FLOAT, VEC) else INT, 0)]

    def type_of(self, kind: Type) -> TupleType:
        return tuple_of(*(part for part, _ in self.parts(kind)))

    def paired(self, kind: Type) -> Type:
        return tuple_of(kind, self.type_of(kind)) if self.parts(kind) else kind

    def definition(self, function: Function) -> Definition:
        """The taped form's. Its body is the function's own."""
        plain = translate(function)
        shadows = [Variable(self.type_of(parameter.type), "") for parameter in plain.parameters]
        parameters = [Variable(TAPE, "tape"), *plain.parameters, *shadows]
        return dataclasses.replace(
            plain, name=taped_name(function), parameters=parameters, result=self.paired(plain.result)
        )


class TapedWriter(FunctionWriter):
    """`callees` are the functions that it calls, each with whether that is in its taped form.

    `note_kernel` is the loop that records a call of a traced kernel.
    """

    def __init__(self, function: Function, shadows: Shadows, note_kernel: Function, *, checks_bounds: bool) -> None:
        self._function = function
        self._shadows = shadows
        self._activity = shadows.activity
        self._note_kernel = note_kernel
        self._wanted = shadows.activity.wanted_in(function)
        self.callees: dict[tuple[Function, bool], None] = {}
        definition, plain = shadows.definition(function), translate(function)
        self._result = plain.result
        self._shadow_of = dict(zip(plain.parameters, definition.parameters[1 + len(plain.parameters) :], strict=True))
        for variable in self._wanted - self._shadow_of.keys():
            self._shadow_of[variable] = Variable(shadows.type_of(variable.type), "")
        super().__init__(definition, checks_bounds=checks_bounds)

    # Shadows in registers

    def _kinds(self, kind: Type) -> tuple[str, ...]:
        return registers(self._shadows.type_of(kind))

    def _nodes(self, kind: Type, shadow: Shadow) -> Value:
        """Records a shadow's differentials."""
        rule = ChainRule(self._out, _TAPE)
        return [
            (d[0].node if d else ZERO) if register == "i64" else rule.node(register, d)
            for register, d in zip(self._kinds(kind), shadow, strict=True)
        ]

    def _shadow(self, kind: Type, nodes: Value) -> Shadow:
        return list(map(of_node, self._kinds(kind), nodes))

    def _constant(self, kind: Type) -> Shadow:
        return [[] for _ in self._kinds(kind)]

    def _joined(self, node: Expression) -> Value:
        """A value and then its nodes."""
        value, shadow = self._pair(node)
        return value + self._nodes(node.type, shadow)

    def _split(self, kind: Type, joined: Value) -> tuple[Value, Shadow]:
        count = len(registers(kind))
        return joined[:count], self._shadow(kind, joined[count:])

    def _bound(self, kind: Type, value: Value) -> Variable:
        variable = Variable(kind, "")
        self._values[variable] = value
        return variable

    def _assign(self, variable: Variable, node: Expression) -> None:
        if variable in self._wanted:
            joined, count = self._joined(node), len(registers(variable.type))
            self._values[variable], self._values[self._shadow_of[variable]] = joined[:count], joined[count:]
        else:
            self._values[variable] = self._value(node)

    # Statements

    def _statement(self, node: Statement) -> None:
        match node:
            case tree.Assign(variable, value):
                self._assign(variable, value)
            case tree.Store(place, value) if self._activity.is_active(place):
                self._store_both(place, value)
            case tree.While() | tree.For():
                shadows = [self._shadow_of[variable] for variable in node.assigned if variable in self._wanted]
                self._loop(dataclasses.replace(node, assigned=node.assigned + shadows))
            case tree.Return(Expression() as value):
                self._return(self._joined(value))
            case _:
                super()._statement(node)

    # Memory

    def _located(self, place: Place) -> tuple[str, str]:
        """A place's address, and the distance to its shadow."""
        root = root_of(place)
        joined = self._joined(root)
        pointer = self._bound(root.type, joined[:-1])

        def rooted(place: Any) -> Any:
            if isinstance(place, tree.Field):
                return dataclasses.replace(place, record=rooted(place.record))
            return dataclasses.replace(place, **{"struct" if isinstance(place, tree.Pointee) else "buffer": pointer})

        return self._address(rooted(place)), joined[-1]

    def _beside(self, address: str, distance: str) -> str:
        return self._out.emit(f"getelementptr i8, ptr {address}, i64 {distance}")

    def _store_nodes(self, kind: Type, nodes: Value, address: str) -> None:
        for (part, offset), node in zip(self._shadows.parts(kind), nodes, strict=True):
            memory.store(self._out, part, [node], memory.shifted(self._out, address, offset))

    def _store_both(self, place: Place, node: Expression) -> None:
        """The shadow is written first. So memory that has none ends with the value."""
        out = self._out
        joined, count = self._joined(node), len(registers(node.type))
        address, distance = self._located(place)
        if isinstance(place, tree.Element) and isinstance(place.type, StructType):
            source, offset = joined
            is_constant = out.emit(f"icmp eq i64 {offset}, 0")
            zeros = memory.constant_bytes(out, bytes(place.type.size))
            nodes = out.emit(f"select i1 {is_constant}, ptr {zeros}, ptr {self._beside(source, offset)}")
            memory.copy(out, self._beside(address, distance), nodes, place.type.size)
            memory.copy(out, address, source, place.type.size)
            return
        if distance != ZERO:
            self._store_nodes(place.type, joined[count:], self._beside(address, distance))
        memory.store(out, place.type, joined[:count], address)

    def _load_both(self, place: Place) -> tuple[Value, Shadow]:
        out = self._out
        address, distance = self._located(place)
        value = memory.load(out, place.type, address)
        if distance == ZERO:
            return value, self._constant(place.type)
        beside, has_any = self._beside(address, distance), out.emit(f"icmp ne i64 {distance}, 0")
        nodes = []
        for part, offset in self._shadows.parts(place.type):
            (register,) = registers(part)
            (held,) = memory.load(out, part, beside, offset)
            nodes.append(out.emit(f"select i1 {has_any}, {register} {held}, {register} {ZERO}"))
        return value, self._shadow(place.type, nodes)

    def _allocate_both(self, size: int) -> tuple[str, str]:
        distance = -(-size // 8) * 8
        return self._allocate(2 * distance), str(distance)

    # Expressions

    def _value(self, node: Expression) -> Value:
        """A value whose slopes are not wanted. Its parts may still have to record theirs."""
        match node:
            case tree.Let(_, variable, value, body):
                self._assign(variable, value)
                return self._value(body)
            case tree.Call():
                return self._call_either(node, is_wanted=False)[0]
            case tree.IndirectCall(kind, target, arguments, line):
                code = taped_code(self._out, _TAPE, self._code(target, line))
                return self._call_taped(kind, code, arguments, [True] * len(arguments))[0]
            case tree.KernelCall():
                return self._call_and_note(node)
        return super()._value(node)

    def _pair(self, node: Expression) -> tuple[Value, Shadow]:
        """A value and its shadow."""
        kind = node.type
        if not self._activity.has_slopes(kind):
            return self._value(node), []
        match node:
            case Variable():
                return self._values[node], self._shadow(kind, self._values[self._shadow_of[node]])
            case tree.Operation(_, "pick", operands):
                joined = [self._joined(operand) for operand in operands]
                return self._split(
                    kind, operate(self._out, dataclasses.replace(node, type=self._shadows.paired(kind)), joined)
                )
            case tree.Operation(_, _, operands):
                values, shadows = map(list, zip(*map(self._pair, operands), strict=True))
                result = operate(self._out, node, values)
                return result, ChainRule(self._out, _TAPE).apply(node, values, shadows, result)
            case tree.Load(_, place) if self._activity.is_active(place):
                return self._load_both(place)
            case tree.AddressOf(_, place):
                address, distance = self._located(place)
                return [address], self._shadow(kind, [distance])
            case tree.Pack(_, items):
                pairs = list(map(self._pair, items))
                return [x for value, _ in pairs for x in value], [d for _, shadow in pairs for d in shadow]
            case tree.Item(_, Expression(TupleType() as whole_kind) as whole, index) if self._kinds(whole_kind):
                value, shadow = self._pair(whole)
                first = sum(len(self._kinds(item)) for item in whole_kind.items[:index])
                return items_of(whole_kind, value)[index], shadow[first : first + len(self._kinds(kind))]
            case tree.Let(_, variable, given, body):
                self._assign(variable, given)
                return self._pair(body)
            case tree.Conditional():
                return self._split(kind, self._conditional(node, self._shadows.paired(kind), self._joined))
            case tree.Slice(_, buffer):
                value, shadow = self._pair(buffer)
                return self._slice(dataclasses.replace(node, buffer=self._bound(kind, value))), shadow
            case tree.Call():
                return self._call_either(node, is_wanted=True)
            case tree.IndirectCall(_, target, arguments, line):
                code = taped_code(self._out, _TAPE, self._code(target, line))
                return self._call_taped(kind, code, arguments, [True] * len(arguments))
            case tree.StackMemory(_, length):
                is_struct = isinstance(kind, StructType)
                address, distance = self._allocate_both(length * (kind if is_struct else cast(Any, kind).item).size)
                return [address] + [str(length)] * (not is_struct), self._shadow(kind, [distance])
        return self._value(node), self._constant(kind)

    # Calls

    def _call_either(self, node: tree.Call, *, is_wanted: bool) -> tuple[Value, Shadow]:
        function: Any = node.function
        arguments = node.arguments
        if function is slopes.has_slope:
            return [is_any(self._out, self._joined(arguments[0])[1])], []
        if function is slopes.with_slope and is_wanted:
            return self._value(arguments[0]), self._pair(arguments[1])[1]
        taped = self._activity.taped_callee(self._function, function, is_wanted=is_wanted)
        self.callees[taped or function, taped is not None] = None
        if taped is None:
            return self._call(node.type, symbol(function.name), arguments), self._constant(node.type)
        wanted = [parameter in self._activity.wanted_in(taped) for parameter in translate(taped).parameters]
        return self._call_taped(node.type, symbol(taped_name(taped)), arguments, wanted)

    def _call_taped(
        self, result: Type, code: str, arguments: tuple[Expression, ...], wanted: Iterable[bool]
    ) -> tuple[Value, Shadow]:
        values, shadows = [self._bound(TAPE, [_TAPE])], []
        for argument, is_wanted in zip(arguments, wanted, strict=True):
            kind = argument.type
            value, shadow = self._pair(argument) if is_wanted else (self._value(argument), self._constant(kind))
            values.append(self._bound(kind, value))
            shadows.append(self._bound(self._shadows.type_of(kind), self._nodes(kind, shadow)))
        return self._split(result, self._call(self._shadows.paired(result), code, (*values, *shadows)))

    def _call_and_note(self, node: tree.KernelCall) -> Value:
        """Notes a kernel's inputs and gives its outputs nodes. Its descriptor ends in the address of its pullback."""
        assert not node.signature.is_batched
        out = self._out
        descriptor = self._code(node.target, node.line)
        count = len(node.arguments)
        listed = self._allocate(count * _ARGUMENT.size)
        given = []
        for k, (parameter, argument) in enumerate(zip(node.signature.parameters, node.arguments, strict=True)):
            value, shadow = self._pair(argument)
            nodes = self._nodes(argument.type, shadow)
            given.append(self._bound(argument.type, value))
            if parameter.length is None:
                (address, distance), length = self._allocate_both(argument.type.size), str(argument.type.size // 8)
                memory.store(out, argument.type, value, address)
                self._store_nodes(argument.type, nodes, self._beside(address, distance))
            else:
                address, distance = value[0], nodes[0] if nodes else ZERO
                length = out.emit(f"lshr i64 {memory.load(out, INT, descriptor, 8 * (k + 1))[0]}, 3")
            shadowed = out.emit(f"select i1 {out.emit(f'icmp ne i64 {distance}, 0')}, i64 {length}, i64 0")
            row = [address, length, self._beside(address, distance), shadowed]
            memory.store(out, _ARGUMENT, row, memory.shifted(out, listed, k * _ARGUMENT.size))
        inputs = sum(not parameter.is_output for parameter in node.signature.parameters)
        pullback = out.emit(f"load ptr, ptr {memory.shifted(out, descriptor, 8 * (count + 2))}")
        operands = [_TAPE, pullback, listed, str(count), str(inputs)]
        out.call("void", symbol(self._note_kernel.name), ["ptr", "ptr", "ptr", "i64", "i64"], operands)
        self.callees[self._note_kernel, False] = None
        target = self._bound(node.target.type, [descriptor])
        return self._call_kernel(dataclasses.replace(node, target=target, arguments=tuple(given)))
