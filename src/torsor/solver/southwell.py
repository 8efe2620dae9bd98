"""Gauss-Southwell relaxation: Gauss-Seidel that goes only to the rows which may be farthest from their laws.

A heap's error is in a few places, as where a light part is pinched by heavy ones, and those need hundreds of visits.
Measuring a row costs nearly as much as relaxing it. So each mechanism sums the changes of its velocity, which bounds
the change at each of its rows: |J·Δv| ≤ ‖J‖·‖Δv‖, in the norms of M⁻¹ and M.
"""

import math

from torsor.compiler import Vec, compiled, compiled_loop
from torsor.solver.pgs import STRIDE, relax
from torsor.solver.rows import SPIN, System
from torsor.spatial.compiled import norm

_URGENT = 0.5  # Of the largest change in a pass: the bound from which a row is in the next.
_SCANNED = 12  # The rows whose bounds can be read in the time of one visit.
_MOST_REPEATS = 8  # Of a pass that is shorter than the scan for it.


@compiled
def watch_rows(system: System) -> None:
    """Makes a watch for each row, in the order of their visits."""
    count = 0
    for start in range(STRIDE):
        for r in range(start, system.row_count, STRIDE):
            blocks = system.blocks[system.rows[r].blocks.first : system.rows[r].blocks.stop]
            a = b = system.owners[blocks[0].triple].first if len(blocks) else system.members[0].first
            of_a = of_b = Vec(0, 0, 0)
            for block in blocks:
                J, mobility = block.block, system.inverse_mass_diagonal[block.triple]
                w = J.x * J.x * mobility.x + J.y * J.y * mobility.y + J.z * J.z * mobility.z
                if system.owners[block.triple].first == a:
                    of_a += w
                else:
                    b = system.owners[block.triple].first
                    of_b += w
            watch = system.heap.watches[count]
            watch.index, watch.a, watch.b = r, a, b
            watch.lever_a = math.sqrt(of_a @ Vec(1, 1, 1) / 3)
            watch.lever_b = math.sqrt(of_b @ Vec(1, 1, 1) / 3)
            is_spin = system.rows[r].law == SPIN
            watch.length = math.sqrt(system.rows[r - 1].w.x / system.rows[r].w.x) if is_spin else 1.0
            count += 1


@compiled_loop
def southwell(system: System, sweeps: int, goal: float) -> None:
    """Relaxes rows for the work of so many sweeps, or until no row's velocity can have changed by more than `goal`.

    The rows must be watched, and prepared for relaxation.
    """
    watches = system.heap.watches[: system.row_count]
    odometers = system.heap.odometers
    queue = system.heap.queue
    for member in system.members[: system.member_count]:
        odometers[member.first] = 0.0
    for watch in watches:
        watch.seen = -math.inf
    scan = len(watches) // _SCANNED + 1
    work = 0
    threshold = goal
    while work < sweeps * len(watches):
        count = 0
        for k in range(len(watches)):
            watch = watches[k]
            bound = watch.lever_a * odometers[watch.a] + watch.lever_b * odometers[watch.b] - watch.seen
            queue[count] = k
            count += int(watch.length * bound > threshold)
        if not count and threshold <= goal:
            break
        moved = 0.0
        for _ in range(min(scan // count + 1, _MOST_REPEATS) if count else 0):
            moved = _visit(system, count)
            work += count
        work += scan
        threshold = max(_URGENT * moved if count else _URGENT * threshold, goal)
    system.pgs_iterations += work // len(watches)


@compiled
def _visit(system: System, count: int) -> float:
    """Relaxes the rows in the queue, and returns the largest change of a row's own velocity."""
    watches = system.heap.watches
    odometers = system.heap.odometers
    moved = 0.0
    for k in system.heap.queue[:count]:
        watch = watches[k]
        watch.seen = watch.lever_a * odometers[watch.a] + watch.lever_b * odometers[watch.b]
        change = norm(relax(system, watch.index))
        odometers[watch.a] += watch.lever_a * change
        odometers[watch.b] += watch.lever_b * change
        moved = max(moved, watch.length * (watch.lever_a**2 + watch.lever_b**2) * change)
    return moved
