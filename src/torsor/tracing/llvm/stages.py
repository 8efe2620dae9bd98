"""A program's arithmetic as a sequence of LLVM functions, its stages.

A stage takes the scratch, then a pointer for each argument, each result and the fault.
"""

from torsor.tracing.graph import COMPARISONS
from torsor.tracing.llvm.block import Block, Numbers
from torsor.tracing.llvm.trigonometry import sine_and_cosine
from torsor.tracing.program import Program
from torsor.tracing.schedule import STORE, assign_slots, in_stages, with_stores

_INSTRUCTIONS = {"add": "fadd", "multiply": "fmul", "divide": "fdiv"}
_PREDICATES = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
_INTRINSICS = {"absolute": "fabs", "power": "pow"}  # The rest have the same name in LLVM.


def write_stages(program: Program, numbers: Numbers, declarations: set[str]) -> tuple[list[str], int]:
    """The functions `@stage0`, `@stage1`..., and how many values of scratch they need. Zeros are not stored."""
    stages = in_stages(with_stores(program))
    slots, scratch_size = assign_slots(stages)
    arrays = len(program.argument_shapes) + len(program.results) + 1
    parameters = ["ptr noalias %scratch", *(f"ptr noalias %array{k}" for k in range(arrays))]
    functions = []
    for index, stage in enumerate(stages):
        writer = _StageWriter(Block(numbers, declarations), program, slots)
        for step in stage:
            writer.write(*step)
        functions.append(writer.block.function(f"stage{index}", parameters))
    return functions, scratch_size


class _StageWriter:
    def __init__(self, block: Block, program: Program, slots: dict[int, int]) -> None:
        self.block, self._leaves, self._slots = block, program.leaves, slots
        self._values: dict[int, str] = {}  # By reference.
        self._truths: dict[int, str] = {}  # The i1 form of values that are conditions.
        self._circle: dict[int, tuple[str, str]] = {}  # An angle's sine and cosine, which share their work.

    def write(self, number: int, operation: str, operands: tuple[int, ...]) -> None:
        if operation.startswith(STORE):
            self._store(self._value(operands[0]), operation.replace(STORE, "%array"), number)
            return
        self._values[number] = self._compute(number, operation, operands)
        if number in self._slots:
            self._store(self._values[number], "%scratch", self._slots[number])

    def _compute(self, number: int, operation: str, operands: tuple[int, ...]) -> str:
        block = self.block
        if operation == "select":
            return block.select(self._truth(operands[0]), self._value(operands[1]), self._value(operands[2]))
        values = [self._value(operand) for operand in operands]
        if operation == "multiply_add":
            return block.multiply_add(*values)
        if operation in _INSTRUCTIONS:
            return block.binary(_INSTRUCTIONS[operation], *values)
        if operation in COMPARISONS:
            self._truths[number] = block.binary(f"fcmp {_PREDICATES[operation]}", *values)
            return block.select(self._truths[number], block.constant(1.0), block.constant(0.0))
        if operation in ("sin", "cos"):
            if operands[0] not in self._circle:
                self._circle[operands[0]] = sine_and_cosine(block, values[0])
            return self._circle[operands[0]][operation == "cos"]
        if operation == "arctan2":  # Zero has no sign in a graph, but −0 would be across the cut. −0 + 0 is +0.
            return block.intrinsic("atan2", *(block.binary("fadd", value, block.constant(0.0)) for value in values))
        if operation in ("expm1", "log1p"):
            return block.library_call(operation, *values)
        return block.intrinsic(_INTRINSICS.get(operation, operation), *values)

    def _value(self, reference: int) -> str:
        name = self._values.get(reference)
        if name is None:
            name = self._values[reference] = self._fetch(reference)
        return name

    def _fetch(self, reference: int) -> str:
        block, leaf = self.block, self._leaves.get(abs(reference))
        if leaf is not None and leaf[0] == "constant":
            return block.constant(leaf[1] if reference >= 0 else -leaf[1])
        if reference < 0:
            return block.emit(f"fneg {block.type} {self._value(-reference)}")
        base, index = ("%scratch", self._slots[reference]) if leaf is None else (f"%array{leaf[1]}", leaf[2])
        return block.emit(f"load {block.type}, ptr {self._address(base, index)}")

    def _truth(self, number: int) -> str:
        if number not in self._truths:
            self._truths[number] = self.block.binary("fcmp une", self._value(number), self.block.constant(0.0))
        return self._truths[number]

    def _store(self, value: str, base: str, index: int) -> None:
        self.block.lines.append(f"store {self.block.type} {value}, ptr {self._address(base, index)}")

    def _address(self, base: str, index: int) -> str:
        return self.block.emit(f"getelementptr {self.block.type}, ptr {base}, i64 {index}")
