"""Reverse sweeps of a tape: for one weighted sum of its results, or for many results at once in SIMD lanes."""

from torsor.compiler.lang.lanes import lane
from torsor.compiler.lang.memory import Buffer, Int32, Struct
from torsor.compiler.lang.slopes import FIRST_NODE, KernelRecord, Tape
from torsor.compiler.lang.values import Vec
from torsor.compiler.runtime.loops import compiled, compiled_loop

RUN = 3  # A slot has a multiple of so many vectors, which the inner loop takes at once.


@compiled_loop
def pull_back(tape: Tape, adjoints: Buffer[float], spare: Buffer[float]) -> None:
    """Given the weight of each node in `adjoints`, adds what it has through later ones.

    A weight of zero passes nothing on, even through an infinite partial. `spare` has room for a kernel's inputs.
    """
    stop = tape.term_count
    for k in range(tape.kernel_count - 1, -2, -1):
        first = tape.kernels[k].place if k >= 0 else 0
        terms = tape.terms
        for t in range(stop - 1, first - 1, -1):
            partials, x, y, z, target = terms[t]
            node, step = abs(target), int(target > 0)
            weights = Vec(adjoints[node], adjoints[node + step], adjoints[node + 2 * step])
            passed = abs(weights).where(partials * weights, weights)
            bins = 4 * t % FIRST_NODE  # Constants' shares are spread over these, so that no sum waits for the last.
            adjoints[x or bins] += passed.x
            adjoints[y or bins + 1] += passed.y
            adjoints[z or bins + 2] += passed.z
        stop = first
        if k >= 0:
            _pull_through(tape, tape.kernels[k], adjoints, spare)


@compiled
def _pull_through(tape: Tape, record: KernelRecord, adjoints: Buffer[float], spare: Buffer[float]) -> None:
    weights = adjoints[record.first_node : record.first_node + record.node_count]
    for weight in weights:
        if weight:
            record.pullback(inputs=tape.inputs[record.first_input :], weights=weights, slopes=spare)
            for k in range(record.input_count):
                adjoints[tape.input_nodes[record.first_input + k]] += spare[k]
            return


class Adjoints(Struct, uniform="slots free free_count is_short"):
    """The adjoints of many results. A node has a *slot* only from its last use back to where it was made."""

    slots: Buffer[Int32]  # Of each node, or 0. All are 0 between sweeps.
    free: Buffer[Int32]  # A stack of slots.
    free_count: int
    is_short: bool
    rows: Buffer[float]  # A run for each slot, with a result in each lane. That of slot 0 stays zero.
    weights: Buffer[float]  # This and the next are for a kernel.
    slopes: Buffer[float]


class Jacobian(Struct):
    """The derivatives of some nodes of a tape by its first ones."""

    tape: Tape
    results: Buffer[int]
    inputs: int
    matrix: Buffer[float]  # With a row for each result.
    lanes: int
    width: int  # How many times that many results are swept at once.
    is_short: bool  # Whether there were too few slots, so that the matrix means nothing.


@compiled_loop
def sweep_in_lanes(job: Jacobian, adjoints: Adjoints) -> None:
    """Fills in the matrix, or says that there are too few slots. It is compiled for lanes, with wide adjoints."""
    tape = job.tape
    adjoints.is_short = False
    for first in range(-(-len(job.results) // (job.lanes * job.width))):
        done = first * job.lanes * job.width
        results = job.results[done : done + job.lanes * job.width]
        used = -(-len(results) // job.lanes)
        width = -(-used // RUN) * RUN
        _begin(adjoints, results, job.lanes, width)
        stop = tape.term_count
        for k in range(tape.kernel_count - 1, -1, -1):
            _sweep_terms(tape, adjoints, tape.kernels[k].place, stop, width)
            _sweep_kernel(tape, tape.kernels[k], adjoints, used, width)
            stop = tape.kernels[k].place
        _sweep_terms(tape, adjoints, 0, stop, width)
        for i in range(job.inputs):
            slot = adjoints.slots[FIRST_NODE + i]
            for j in range(width):
                if j * job.lanes + lane() < len(results):
                    job.matrix[(done + j * job.lanes + lane()) * job.inputs + i] = adjoints.rows[slot + j]
            adjoints.slots[FIRST_NODE + i] = 0
    job.is_short = adjoints.is_short


@compiled
def _begin(adjoints: Adjoints, results: Buffer[int], lanes: int, width: int) -> None:
    """Frees all slots, and gives each result a weight of 1 in its own lane. A slot is the index of its run."""
    count = adjoints.free_count = len(adjoints.free) - 1
    for k in range(count):
        adjoints.free[k] = (count - k) * width
    for j in range(width):
        adjoints.rows[j] = 0.0
    for r in range(len(results)):
        if results[r]:
            old = adjoints.slots[results[r]]
            slot = _slot_of(adjoints, results[r])
            for j in range(width):
                adjoints.rows[slot + j] = adjoints.rows[old + j] + float(j * lanes + lane() == r)


@compiled
def _slot_of(adjoints: Adjoints, node: int) -> int:
    """A node's slot, which may be a new one with anything in it. Once all are taken, the last serves for any more."""
    old, count = adjoints.slots[node], adjoints.free_count
    new = adjoints.free[count - 1]
    adjoints.slots[node] = slot = old + new * (old == 0)
    adjoints.is_short |= count == 1
    adjoints.free_count = max(count - (old == 0), 1)
    return slot


@compiled
def _release(adjoints: Adjoints, node: int) -> None:
    slot, count = adjoints.slots[node], min(adjoints.free_count, len(adjoints.free) - 1)
    adjoints.slots[node] = 0
    adjoints.free[count] = slot
    adjoints.free_count = count + (slot > 0)


@compiled_loop
def _sweep_terms(tape: Tape, adjoints: Adjoints, first: int, stop: int, width: int) -> None:
    terms, slots = tape.terms, adjoints.slots
    for t in range(stop - 1, first - 1, -1):
        partials, x, y, z, target = terms[t]
        node, step = abs(target), int(target > 0)
        of_x, of_y, of_z = slots[node], slots[node + step], slots[node + 2 * step]
        if not of_x | of_y | of_z:
            continue
        _pass_on(adjoints, of_x, x, partials.x, width)
        _pass_on(adjoints, of_y, y, partials.y, width)
        _pass_on(adjoints, of_z, z, partials.z, width)
        if t == first or terms[t - 1].target != target:
            for k in range(1 + 2 * step):
                _release(adjoints, node + k)


@compiled
def _pass_on(adjoints: Adjoints, slot: int, node: int, partial: float, width: int) -> None:
    if slot * node:
        rows = adjoints.rows
        given, old = rows[slot:], rows[adjoints.slots[node] :]
        new = rows[_slot_of(adjoints, node) :]
        for j in range(0, width, RUN):
            a, b, c = (
                old[j] + partial * given[j],
                old[j + 1] + partial * given[j + 1],
                old[j + 2] + partial * given[j + 2],
            )
            new[j], new[j + 1], new[j + 2] = a, b, c


@compiled_loop
def _sweep_kernel(tape: Tape, record: KernelRecord, adjoints: Adjoints, used: int, width: int) -> None:
    slots = adjoints.slots[record.first_node : record.first_node + record.node_count]
    nodes = tape.input_nodes[record.first_input : record.first_input + record.input_count]
    is_used = 0
    for slot in slots:
        is_used |= slot
    if not is_used:
        return
    rows = adjoints.rows
    for node in nodes:
        if node and not adjoints.slots[node]:
            slot = _slot_of(adjoints, node)
            for j in range(width):
                rows[slot + j] = 0.0
    for j in range(used):
        for k in range(len(slots)):
            adjoints.weights[k] = rows[slots[k] + j]
        record.pullback(inputs=tape.inputs[record.first_input :], weights=adjoints.weights, slopes=adjoints.slopes)
        for k in range(len(nodes)):
            if nodes[k]:
                rows[adjoints.slots[nodes[k]] + j] += adjoints.slopes[k]
    for k in range(len(slots)):
        _release(adjoints, record.first_node + k)
