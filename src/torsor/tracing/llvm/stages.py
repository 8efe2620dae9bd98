"""A program's arithmetic as a sequence of LLVM functions, its stages.

LLVM's time grows faster than the length of a basic block, so the program is cut into stages that hand values on
through scratch memory. A stage takes the scratch, then a pointer for each argument, each result and the fault.
"""

from collections import defaultdict

from torsor.tracing.graph import COMPARISONS, ZERO
from torsor.tracing.llvm.block import Block, Numbers
from torsor.tracing.llvm.trigonometry import sine_and_cosine
from torsor.tracing.program import Instruction, Program

STAGE_LENGTH = 1000

_INSTRUCTIONS = {"add": "fadd", "multiply": "fmul", "divide": "fdiv"}
_PREDICATES = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
_INTRINSICS = {"absolute": "fabs", "power": "pow"}  # The rest have the same name in LLVM.


def write_stages(program: Program, numbers: Numbers, declarations: set[str]) -> tuple[list[str], int]:
    """The functions `@stage0`, `@stage1`..., and how many values of scratch they need. Zeros are not stored."""
    steps = _with_stores(program)
    stages = [steps[start : start + STAGE_LENGTH] for start in range(0, len(steps), STAGE_LENGTH)]
    slots, scratch_size = _assign_slots(stages)
    arrays = len(program.argument_shapes) + len(program.results) + 1
    parameters = ["ptr noalias %scratch", *(f"ptr noalias %array{k}" for k in range(arrays))]
    functions = []
    for index, stage in enumerate(stages):
        writer = _StageWriter(Block(numbers, declarations), program, slots)
        for step in stage:
            writer.write(*step)
        functions.append(writer.block.function(f"stage{index}", parameters))
    return functions, scratch_size


def _with_stores(program: Program) -> list[Instruction]:
    """The instructions, each followed by (index, "%arrayK", (value,)) for every place where its value is a result."""
    stores: dict[int, list[Instruction]] = defaultdict(list)
    for array, result in enumerate([*program.results, [program.fault]], start=len(program.argument_shapes)):
        for index, reference in enumerate(result):
            if reference != ZERO:
                stores[abs(reference)].append((index, f"%array{array}", (reference,)))
    steps = []
    for instruction in program.instructions:
        steps += [instruction, *stores.pop(instruction[0], ())]
    return steps + [store for of_leaf in stores.values() for store in of_leaf]


def _assign_slots(stages: list[list[Instruction]]) -> tuple[dict[int, int], int]:
    """A place in scratch for each value that a later stage reads. Places are used again, to keep scratch in cache."""
    last_read = {abs(a): index for index, stage in enumerate(stages) for _, _, operands in stage for a in operands}
    slots: dict[int, int] = {}
    freed_after: dict[int, list[int]] = defaultdict(list)
    free: list[int] = []
    size = 0
    for index, stage in enumerate(stages):
        for number, operation, _ in stage:
            if not operation.startswith("%") and last_read[number] > index:
                slots[number], size = (free.pop(), size) if free else (size, size + 1)
                freed_after[last_read[number]].append(slots[number])
        free += freed_after.pop(index, ())
    return slots, size


class _StageWriter:
    def __init__(self, block: Block, program: Program, slots: dict[int, int]) -> None:
        self.block, self._leaves, self._slots = block, program.leaves, slots
        self._values: dict[int, str] = {}  # By reference.
        self._truths: dict[int, str] = {}  # The i1 form of values that are conditions.
        self._circle: dict[int, tuple[str, str]] = {}  # An angle's sine and cosine, which share their work.

    def write(self, number: int, operation: str, operands: tuple[int, ...]) -> None:
        if operation.startswith("%"):
            self._store(self._value(operands[0]), operation, number)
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
