"""Writes one function of the typed tree as LLVM IR, in static single assignment form.

Control flow is structured, so the form is made as the tree is walked: each variable maps to its present value, and
where paths join, those that differ get a phi.
"""

from collections.abc import Callable
from typing import NamedTuple

from torsor.compiler.backends.llvm.builder import Builder, float_literal, typed
from torsor.compiler.backends.llvm.loops import memory
from torsor.compiler.backends.llvm.loops.operators import operate
from torsor.compiler.backends.llvm.loops.registers import Value, items_of, registers, result_type
from torsor.compiler.lang import tree
from torsor.compiler.lang.tree import Body, Definition, Expression, Place, Statement, Variable
from torsor.compiler.lang.types import FLOAT, INT, BufferType, StructType, TupleType, Type, type_of


class _Edge(NamedTuple):
    """A jump to a block that has yet to be written: where it comes from, and the variables' values there."""

    source: str
    values: dict[Variable, Value]


class _Target(NamedTuple):
    label: str
    edges: list[_Edge]


def symbol(name: str) -> str:
    return f'@"{name}"'


def header(definition: Definition, operands: list[str] | None = None) -> str:
    """What follows `declare`, or with names for the parameters, `define`."""
    types = [register for parameter in definition.parameters for register in registers(parameter.type)]
    parameters = ", ".join(types) if operands is None else typed(types, operands)
    return f"{result_type(definition.result)} {symbol(definition.name)}({parameters}) nounwind"


class FunctionWriter:
    """Writes one function.

    `text` is the function, from its header on. `declarations` are what its module must have besides.
    """

    def __init__(self, definition: Definition, *, checks_bounds: bool) -> None:
        self._definition = definition
        self._checks_bounds = checks_bounds
        self.declarations: set[str] = set()
        self._out = Builder(self.declarations)
        self._allocations: list[str] = []
        self._labels = 0
        self._block: str | None = "entry"  # `None` after a jump, until the next block starts.
        self._loops: list[tuple[_Target, _Target]] = []  # Where `continue` and `break` lead.
        self._values = {
            parameter: [f"%p{k}.{i}" for i in range(len(registers(parameter.type)))]
            for k, parameter in enumerate(definition.parameters)
        }
        opening = header(definition, [operand for value in self._values.values() for operand in value])
        self._statements(definition.body)
        self.text = "\n".join([opening + " {", "entry:", *self._allocations, *self._out.lines, "}"])

    # Blocks

    def _target(self) -> _Target:
        self._labels += 1
        return _Target(f"b{self._labels}", [])

    def _leave(self, instruction: str, *targets: _Target) -> None:
        """Ends the present block, if it can be reached."""
        if self._block is not None:
            self._out.lines.append(instruction)
            for target in targets:
                target.edges.append(_Edge(self._block, self._values.copy()))
            self._block = None

    def _jump(self, target: _Target) -> None:
        self._leave(f"br label %{target.label}", target)

    def _branch(self, test: str, then: _Target, otherwise: _Target) -> None:
        self._leave(f"br i1 {test}, label %{then.label}, label %{otherwise.label}", then, otherwise)

    def _enter(self, target: _Target) -> bool:
        """Starts a block with the variables that all its edges have. Says whether anything leads to it."""
        if not target.edges:
            return False
        self._block = target.label
        self._out.lines.append(f"{target.label}:")
        first, *others = target.edges
        self._values = first.values
        for variable, value in list(first.values.items()) if others else ():
            if any(variable not in edge.values for edge in others):
                del self._values[variable]
            elif any(edge.values[variable] != value for edge in others):
                self._values[variable] = [self._out.emit(phi) for phi in _phis(variable, target.edges)]
        return True

    # Statements

    def _statements(self, body: Body) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, node: Statement) -> None:
        match node:
            case tree.Assign(variable, value):
                self._values[variable] = self._value(value)
            case tree.Store(place, value):
                self._store(place, self._value(value))
            case tree.Evaluate(value):
                self._value(value)
            case tree.If(test, then, otherwise):
                yes, no, end = self._target(), self._target(), self._target()
                self._test(test, yes, no)
                for start, body in ((yes, then), (no, otherwise)):
                    self._enter(start)
                    self._statements(body)
                    self._jump(end)
                self._enter(end)
            case tree.While() | tree.For():
                self._loop(node)
            case tree.Continue():
                self._jump(self._loops[-1][0])
            case tree.Break():
                self._jump(self._loops[-1][1])
            case tree.Return(value):
                self._return([] if value is None else self._value(value))

    def _test(self, node: Expression, then: _Target, otherwise: _Target) -> None:
        self._branch(self._value(node)[0], then, otherwise)

    def _loop(self, node: tree.While | tree.For) -> None:
        """The phis at the top are written last, once the values that come round again are known."""
        carried = [variable for variable in node.assigned if variable in self._values]
        if isinstance(node, tree.For):
            self._values[node.counter] = self._value(node.start)
            (stop,) = self._value(node.stop)
            carried.append(node.counter)
        top, inside, onward, end = (self._target() for _ in range(4))
        self._jump(top)
        self._enter(_Target(top.label, [_Edge(top.edges[0].source, self._values)]))
        first_phi = len(self._out.lines)
        for variable in carried:
            self._values[variable] = [self._out.emit("") for _ in registers(variable.type)]

        if isinstance(node, tree.For):
            (counter,) = self._values[node.counter]
            self._branch(self._out.emit(f"icmp {'slt' if node.step > 0 else 'sgt'} i64 {counter}, {stop}"), inside, end)
        elif node.test is None:
            self._jump(inside)
        else:
            self._test(node.test, inside, end)
        self._enter(inside)
        self._loops.append((onward, end))
        self._statements(node.body)
        self._loops.pop()
        self._jump(onward)
        if self._enter(onward) and isinstance(node, tree.For):
            self._values[node.counter] = [self._out.emit(f"add nsw i64 {counter}, {node.step}")]
        self._jump(top)

        for line, phi in enumerate((phi for variable in carried for phi in _phis(variable, top.edges)), first_phi):
            self._out.lines[line] += phi
        self._enter(end)

    def _return(self, value: Value) -> None:
        types = registers(self._definition.result)
        if len(types) <= 1:
            self._leave(f"ret {typed(types, value) or 'void'}")
            return
        whole = "poison"
        aggregate = result_type(self._definition.result)
        for k, (kind, operand) in enumerate(zip(types, value, strict=True)):
            whole = self._out.emit(f"insertvalue {aggregate} {whole}, {kind} {operand}, {k}")
        self._leave(f"ret {aggregate} {whole}")

    # Memory

    def _store(self, place: Place, value: Value) -> None:
        address = self._address(place)
        if isinstance(place, tree.Element) and isinstance(place.type, StructType):
            memory.copy(self._out, address, value[0], place.type.size)
        else:
            memory.store(self._out, place.type, value, address)

    def _address(self, place: Place) -> str:
        if isinstance(place, tree.Field):
            return memory.shifted(self._out, self._address(place.record), place.member.offset)
        if isinstance(place, tree.Pointee):
            return self._value(place.struct)[0]
        assert isinstance(place, tree.Element)
        first, length = self._value(place.buffer)
        (index,) = self._value(place.index)
        message = f"index {{}} is out of range for {{}} items of {place.type}"
        self._check(place.line, message, index, length, f"icmp sge i64 {index}, 0", f"icmp slt i64 {index}, {length}")
        return memory.item_address(self._out, place.type, first, index)

    def _slice(self, node: tree.Slice) -> Value:
        """A part of a buffer. One that starts past its end has a length below zero, and so no items."""
        assert isinstance(node.type, BufferType)
        first, stop = self._value(node.buffer)
        (start,) = self._value(node.start)
        if node.stop is not None:
            stop = self._out.call_external("i64", "llvm.smin.i64", ["i64", "i64"], [stop, *self._value(node.stop)])
        self._check(node.line, "a slice goes from {} to {}", start, stop, f"icmp sge i64 {start}, 0")
        address = self._out.emit(f"getelementptr [{node.type.item.size} x i8], ptr {first}, i64 {start}")
        return [address, self._out.emit(f"sub i64 {stop}, {start}")]

    def _allocate(self, size: int) -> str:
        name = f"%stack{len(self._allocations)}"
        self._allocations.append(f"{name} = alloca [{-(-size // 8)} x i64]")
        return name

    def _check(self, line: int, message: str, a: str, b: str, *conditions: str) -> None:
        """Writes a bounds check, if those are on. It reports `message.format(a, b)` unless each condition is true."""
        for condition in conditions if self._checks_bounds else ():
            sound, faulty = self._target(), self._target()
            self._branch(self._out.emit(condition), sound, faulty)
            self._enter(faulty)
            memory.report_fault(self._out, self._definition.file, line, message, a, b)
            self._leave("unreachable")
            self._enter(sound)

    # Expressions

    def _value(self, node: Expression) -> Value:
        match node:
            case Variable():
                return self._values[node]
            case tree.Constant(kind, value):
                return [float_literal(value) if kind is FLOAT else str(int(value))]
            case tree.Operation(_, _, operands):
                return operate(self._out, node, list(map(self._value, operands)))
            case tree.Load(_, place):
                return memory.load(self._out, place.type, self._address(place))
            case tree.AddressOf(_, place):
                return [self._address(place)]
            case tree.Pack(_, items):
                return [operand for item in items for operand in self._value(item)]
            case tree.Item(_, Expression(TupleType() as kind) as whole, index):
                return items_of(kind, self._value(whole))[index]
            case tree.Let(_, variable, value, body):
                self._values[variable] = self._value(value)
                return self._value(body)
            case tree.Conditional(kind):
                return self._conditional(node, kind, self._value)
            case tree.Slice():
                return self._slice(node)
            case tree.Call(kind, function, arguments):
                return self._call(kind, symbol(function.name), arguments)
            case tree.IndirectCall(kind, target, arguments, line):
                return self._call(kind, self._code(target, line), arguments)
            case tree.KernelCall():
                return self._call_kernel(node)
            case tree.ConstantTable(_, table):
                return [memory.constant_bytes(self._out, table.to_bytes()), str(len(table))]
            case tree.StackMemory(BufferType(item=item), length):
                return [self._allocate(length * item.size), str(length)]
        assert isinstance(node, tree.StackMemory)
        return [self._allocate(node.type.size)]

    def _conditional(self, node: tree.Conditional, kind: Type, evaluate: Callable[[Expression], Value]) -> Value:
        yes, no, end = self._target(), self._target(), self._target()
        result = Variable(kind, "")
        self._test(node.test, yes, no)
        for start, branch in ((yes, node.then), (no, node.otherwise)):
            self._enter(start)
            value = evaluate(branch)
            self._values[result] = value
            self._jump(end)
        self._enter(end)
        return self._values.pop(result)

    def _code(self, target: Expression, line: int) -> str:
        (address,) = self._value(target)
        self._check(line, "the code that is called here was never given", "0", "0", f"icmp ne ptr {address}, null")
        return address

    def _call(self, result: Type, callee: str, arguments: tuple[Expression, ...]) -> Value:
        operands = [operand for argument in arguments for operand in self._value(argument)]
        types = [register for argument in arguments for register in registers(argument.type)]
        returned = result_type(result)
        whole = self._out.call(returned, callee, types, operands)
        count = len(registers(result))
        return (
            [whole] if count == 1 else [self._out.emit(f"extractvalue {returned} {whole}, {k}") for k in range(count)]
        )

    def _call_kernel(self, node: tree.KernelCall) -> Value:
        """The target points to the address of a `rows` function, which the bytes of a row of each array follow."""
        out = self._out
        descriptor = self._code(node.target, node.line)
        (rows,) = self._value(node.rows)
        arrays = self._allocate(8 * len(node.arguments))
        for k, (parameter, argument) in enumerate(zip(node.signature.parameters, node.arguments, strict=True)):
            value = self._value(argument)
            item = type_of(parameter.item)
            address = value[0]
            if parameter.length is None:
                address = self._allocate(item.size)
                memory.store(out, item, value, address)
            elif self._checks_bounds:
                (stride,) = memory.load(out, INT, descriptor, 8 * (k + 1))
                needed = out.emit(f"mul i64 {rows}, {out.emit(f'sdiv i64 {stride}, {item.size}')}")
                length = out.call_external("i64", "llvm.smax.i64", ["i64", "i64"], [value[1], "0"])
                message = f'the kernel needs {{}} items of "{parameter.name}", which has {{}}'
                self._check(node.line, message, needed, length, f"icmp sle i64 {needed}, {length}")
            out.lines.append(f"store ptr {address}, ptr {memory.shifted(out, arrays, 8 * k)}")
        code = out.emit(f"load ptr, ptr {descriptor}")
        return [out.call("i64", code, ["i64", "ptr", "ptr"], [rows, arrays, memory.shifted(out, descriptor, 8)])]


def _phis(variable: Variable, edges: list[_Edge]) -> list[str]:
    """The instruction that merges each operand of a variable."""
    return [
        f"phi {register} " + ", ".join(f"[{edge.values[variable][k]}, %{edge.source}]" for edge in edges)
        for k, register in enumerate(registers(variable.type))
    ]
