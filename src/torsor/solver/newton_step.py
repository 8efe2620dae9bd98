"""One step of Newton's method: assembles and solves (M + Jᵀ·gain·J)·Δv = Jᵀ·change."""

from torsor.compiler import Mat, Vec, compiled, compiled_loop, for_every_lane, in_any_lane
from torsor.solver.block_lu import SOUND, entry, factor, solve
from torsor.solver.linearization import response_of
from torsor.solver.rows import (
    BOUNDED,
    SPIN,
    Row,
    System,
    plus_transposed,
)
from torsor.spatial.compiled import diagonal, diagonal_of, plus_diagonal, plus_product, transposed


@compiled_loop
def take_step(system: System) -> None:
    """Finds Δv in `step` from the rows' changes, and changes the impulses to match."""
    _solve_for_velocities(system)
    pressure = 0.0
    for row in system.rows[: system.row_count]:
        response = Vec(0, 0, 0)
        if row.acts:
            moved = Vec(0, 0, 0)
            for term in system.blocks[row.blocks.first : row.blocks.stop]:
                step = system.step[system.local[term.triple]]
                moved = diagonal_of(term.block) * step if row.is_diagonal else moved + term.block @ step
            response = response_of(row, moved, pressure)
            row.change -= response
            row.impulse += row.change
        pressure = response.x


@for_every_lane
@compiled
def _solve_for_velocities(system: System) -> None:
    for k in range(system.size):
        system.step[k] = Vec(0, 0, 0)
    for row in system.rows[: system.row_count]:
        if in_any_lane(row.acts):
            change = row.change if row.acts else Vec(0, 0, 0)
            for term in system.blocks[row.blocks.first : row.blocks.stop]:
                k = system.local[term.triple]
                system.step[k] = plus_transposed(system.step[k], row, term, change)
    solve(system.matrix, 0, system.size, system.step)


@for_every_lane
@compiled_loop
def factor_matrix(system: System) -> bool:
    """Factors M + Jᵀ·gain·J, and says whether it could. A lane that is off has its last gains, and so its factors."""
    _load_mass(system)
    for r in range(system.row_count):
        row = system.rows[r]
        if in_any_lane(row.acts):
            _load_row(system, row)
            if row.law == SPIN:
                contact, zero = system.rows[r - 1], Vec(0, 0, 0)
                drag = contact.gain.x.x * row.drag if row.acts and contact.acts else zero
                if in_any_lane(not abs(drag) <= zero):
                    _load_product(system, row, Mat(drag, zero, zero), contact)
    return factor(system.matrix, 0, system.size, system.scales) == SOUND


@compiled
def _load_mass(system: System) -> None:
    H, M = system.matrix, system.mass
    nothing = diagonal(Vec(0, 0, 0))
    for m in range(system.member_count):
        for triple in range(system.members[m].first, system.members[m].stop):
            k, f = system.local[triple], M.starts[triple]
            H.diagonal[k] = M.diagonal[triple]
            for e in range(H.starts[k], H.starts[k + 1]):
                if f < M.starts[triple + 1] and M.columns[f] - triple == H.columns[e] - k:
                    H.lower[e], H.upper[e] = M.lower[f], M.upper[f]
                    f += 1
                else:
                    H.lower[e] = H.upper[e] = nothing


@compiled
def _load_row(system: System, row: Row) -> None:
    H = system.matrix
    blocks = system.blocks[row.blocks.first : row.blocks.stop]
    zero = Vec(0, 0, 0)
    if row.is_diagonal:
        i, slopes = system.local[blocks[0].triple], diagonal_of(blocks[0].block)
        H.diagonal[i] = plus_diagonal(H.diagonal[i], slopes * (row.firmness if row.acts else zero) * slopes)
        return
    gain = diagonal(zero) if not row.acts else diagonal(row.firmness) if row.law == BOUNDED else row.gain
    _load_product(system, row, gain, row)


@compiled
def _load_product(system: System, row: Row, gain: Mat, other: Row) -> None:
    """Adds Jᵀ·gain·J′, for two rows that have the same triples."""
    H = system.matrix
    for own in system.blocks[row.blocks.first : row.blocks.stop]:
        i = system.local[own.triple]
        left = transposed(own.block) @ gain
        for term in system.blocks[other.blocks.first : other.blocks.stop]:
            j = system.local[term.triple]
            sums = H.diagonal[i:] if i == j else H.lower[entry(H, i, j) :] if i > j else H.upper[entry(H, j, i) :]
            sums[0] = plus_product(sums[0], left, term.block)
