"""One island's problem: the mechanisms in it, and the rows that act on them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torsor.compiler import (
    Buffer,
    Int32,
    Mat,
    Struct,
    Vec,
    compiled,
    compiled_loop,
    for_every_lane,
    has_slope,
    in_any_lane,
)
from torsor.solver.block_lu import BlockMatrix, solve
from torsor.solver.heap_memory import Heap
from torsor.spatial.compiled import diagonal, diagonal_of, plus, transposed
from torsor.status import Status

# The laws are complementarity conditions on u = J·v + b + compliance·λ: each component of λ is within its bounds,
# and that of u is zero unless λ is at one of them.
BOUNDED = 0  # Three components that are each on their own.
CONE = 1  # A contact: the first component is its normal, and the other two are within `friction` times that.
SPIN = 2  # The torque of the contact in the row before: about its normal, and across it.

TOLERANCE = 1e-6  # Of a row's residual, in m/s or rad/s.


class Span(NamedTuple):
    first: Int32
    stop: Int32


class JacobianBlock(Struct, uniform="triple"):
    triple: int
    block: Mat


class Row(Struct, uniform="law home peer blocks is_diagonal responses following"):
    """In SIMD lanes, the rows are those that any of the worlds has. One that a world lacks is all zeros there."""

    is_there: bool
    is_diagonal: bool  # Whether J is one diagonal block, as it is for most rows of joints. That only saves work.
    b: Vec
    compliance: Vec
    impulse: Vec  # λ. What it holds at the start is the solver's warm start.
    low: Vec
    high: Vec
    friction: float  # For SPIN, that of rolling.
    twisting: float  # For SPIN, the torsional friction.
    law: Int32
    home: Int32  # For its maker: where its impulse is kept.
    peer: Int32  # How many rows on the next contact between the same two links is, or 0.
    blocks: Span  # Of J.
    spring: float  # Its stiffness in sharing a load, as a share of the usual.
    preload: Vec  # Of all the impulses that give one motion, the solver takes those nearest to this.

    give: Vec  # A compliance about the preload, which is there only until the impulses have been shared out.
    responses: Span  # Of M⁻¹·Jᵀ.
    following: Int32  # The next row that has the same last triple.
    w: Vec  # An estimate of the velocity that a unit impulse gives.
    per_w: Vec
    u: Vec
    best: Vec
    change: Vec
    gain: Mat
    firmness: Vec  # Stands for the gain of a BOUNDED row, which is diagonal.
    drag: Vec  # Of a SPIN row: how what is at its bounds follows the normal impulse of the row before.
    acts: bool  # Whether its gain or its change is other than zero.


class System(Struct, uniform="owners members *_count local links size products"):
    """Triples are numbered as in the whole world, except in `matrix` and `step`."""

    mass: BlockMatrix
    factors: BlockMatrix  # Of the mass.
    inverse_mass_diagonal: Buffer[Vec]  # One over the mass's diagonal.
    owners: Buffer[Span]  # The triples of each triple's mechanism.
    v_free: Buffer[Vec]
    v: Buffer[Vec]

    members: Buffer[Span]  # The triples of each mechanism in the island. Those after are eliminated before.
    rows: Buffer[Row]
    blocks: Buffer[JacobianBlock]
    member_count: int
    row_count: int
    block_count: int

    matrix: BlockMatrix
    step: Buffer[Vec]
    scales: Buffer[Vec]
    local: Buffer[Int32]  # Each triple's number in the island.
    links: Buffer[Int32]  # Scratch, four for each triple.
    responses: Buffer[JacobianBlock]
    heading: Buffer[Vec]

    size: int  # The triples in `matrix`, or 0 until its pattern has been found.
    products: int  # Of blocks, in one factorisation.
    give: float  # The share of their w that the rows have as give, or 0.
    has_drifted: bool  # Whether v was found by adding up long steps, and so is not quite that of the impulses.
    is_factored: bool  # Whether `matrix` and the rows' gains are those with which Newton's method converged.
    is_shared: bool  # Whether the load is shared as the give asks.
    has_unsettled_shares: bool  # Whether it has not been where that mattered, since this was cleared.
    tolerance: float  # Of the present solve.
    residual: float  # The largest of the rows', after a solve.
    newton_iterations: int  # Of Newton's method.
    pgs_iterations: int  # Of Gauss-Seidel.

    solve_heap: "Callable[[System, float], Status] | None"  # Only a scene that may have a heap compiles it.
    heap: Heap
    linearized: "System"  # Only where derivatives are recorded: a copy in which the solution is differentiated.
    creep: float  # Only of that copy: the speed over which its friction is smoothed.


@compiled
def new_row(system: System, law: int, home: int, guess: Vec) -> Row:
    """Adds a row with no Jacobian and no bounds."""
    row = _absent_row(system, law, home)
    without = Vec(math.inf, math.inf, math.inf)
    row.is_there = True
    row.impulse = guess
    row.low, row.high = -without, without
    return row


@for_every_lane
@compiled
def _absent_row(system: System, law: int, home: int) -> Row:
    row = system.rows[system.row_count]
    row.law = law
    row.home = home
    row.peer = 0
    row.blocks = Span(system.block_count, system.block_count)
    row.is_there = row.is_diagonal = False
    row.b = row.compliance = row.preload = row.impulse = row.low = row.high = Vec(0, 0, 0)
    row.friction = row.twisting = 0.0
    row.spring = 1.0
    system.row_count += 1
    return row


@for_every_lane
@compiled
def add_block(system: System, row: Row, triple: int, block: Mat) -> None:
    """Adds a block to the newest row's Jacobian."""
    blocks = system.blocks
    count = system.block_count
    block = block if row.is_there else diagonal(Vec(0, 0, 0))
    for k in range(row.blocks.first, count):
        if blocks[k].triple == triple:
            blocks[k].block = plus(blocks[k].block, block)
            return
    blocks[count].triple = triple
    blocks[count].block = block
    system.block_count = count + 1
    row.blocks = Span(row.blocks.first, count + 1)


@compiled
def jacobian_times(blocks: Buffer[JacobianBlock], span: Span, v: Buffer[Vec]) -> Vec:
    """J·v."""
    total = Vec(0, 0, 0)
    for k in range(span.first, span.stop):
        total += blocks[k].block @ v[blocks[k].triple]
    return total


@compiled
def row_times(system: System, row: Row, v: Buffer[Vec]) -> Vec:
    """J·v, for a row."""
    if row.is_diagonal:
        term = system.blocks[row.blocks.first]
        return diagonal_of(term.block) * v[term.triple]
    return jacobian_times(system.blocks, row.blocks, v)


@compiled
def plus_transposed(total: Vec, row: Row, term: JacobianBlock, impulse: Vec) -> Vec:
    """Adds Jᵀ·λ, for one of a row's blocks."""
    if row.is_diagonal:
        return total + diagonal_of(term.block) * impulse
    return total + transposed(term.block) @ impulse


@compiled
def row_velocity(system: System, row: Row) -> Vec:
    """u."""
    bias = row.b + row.compliance * row.impulse + row.give * (row.impulse - row.preload)
    return row_times(system, row, system.v) + bias


@compiled
def sum_impulses(system: System, out: Buffer[Vec]) -> None:
    """Puts Jᵀ·λ in the members' triples of `out`."""
    blocks = system.blocks
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            out[k] = Vec(0, 0, 0)
    for row in system.rows[: system.row_count]:
        impulse = row.impulse
        if in_any_lane(not abs(impulse) <= Vec(0, 0, 0)) or has_slope(impulse):
            for k in range(row.blocks.first, row.blocks.stop):
                out[blocks[k].triple] = plus_transposed(out[blocks[k].triple], row, blocks[k], impulse)


@compiled_loop
def apply_impulses(system: System) -> None:
    """v = v_free + M⁻¹·Jᵀ·λ."""
    system.has_drifted = False
    _find_response(system)
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            system.v[k] = system.step[k] + system.v_free[k]


@for_every_lane
@compiled
def _find_response(system: System) -> None:
    """Puts M⁻¹·Jᵀ·λ in `step`, with the world's numbering."""
    sum_impulses(system, system.step)
    for member in system.members[: system.member_count]:
        solve(system.factors, member.first, member.stop, system.step)
