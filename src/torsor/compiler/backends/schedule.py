"""A program cut into stages, which hand values on through scratch memory.

A compiler's time grows faster than the length of a basic block, so no back end gives it a long one.
"""

from collections import defaultdict
from collections.abc import Callable

from torsor.compiler.trace.graph import ZERO
from torsor.compiler.trace.program import Instruction, Program

STAGE_LENGTH = 1000
# A step (index, "storeK", (value,)) puts a value in array K: an argument, a result, and last the fault.
STORE = "store"


def with_stores(program: Program) -> list[Instruction]:
    """The instructions, each followed by a store for every place where its value is a result. Zeros are left out."""
    stores: dict[int, list[Instruction]] = defaultdict(list)
    for array, result in enumerate([*program.results, [program.fault]], start=len(program.argument_shapes)):
        for index, reference in enumerate(result):
            if reference != ZERO:
                stores[abs(reference)].append((index, f"{STORE}{array}", (reference,)))
    steps = []
    for instruction in program.instructions:
        steps += [instruction, *stores.pop(instruction[0], ())]
    return steps + [store for of_leaf in stores.values() for store in of_leaf]


def in_stages(steps: list[Instruction]) -> list[list[Instruction]]:
    return [steps[start : start + STAGE_LENGTH] for start in range(0, len(steps), STAGE_LENGTH)]


def assign_slots(
    stages: list[list[Instruction]], wanted: Callable[[int], bool] = lambda number: True
) -> tuple[dict[int, int], int]:
    """A place for each wanted value that a later stage reads, and how many there are. They are used again once free."""
    last_read = {abs(a): index for index, stage in enumerate(stages) for _, _, operands in stage for a in operands}
    slots: dict[int, int] = {}
    freed_after: dict[int, list[int]] = defaultdict(list)
    free: list[int] = []
    size = 0
    for index, stage in enumerate(stages):
        for number, operation, _ in stage:
            if not operation.startswith(STORE) and last_read.get(number, index) > index and wanted(number):
                slots[number], size = (free.pop(), size) if free else (size, size + 1)
                freed_after[last_read[number]].append(slots[number])
        free += freed_after.pop(index, ())
    return slots, size
