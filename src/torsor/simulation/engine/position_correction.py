"""Mends errors of position in position: overlaps, joints past their stops, and loops that are open.

It is the island's own problem with no motion in it, M·Δq = Jᵀ·μ, on the rows that hold positions. Δq is added at the
end of the substep and never becomes a velocity, so what is pushed out stays where it is put. This is the split impulse.
"""

import math

from torsor.compiler import Vec, compiled, compiled_loop, for_every_lane
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.flows import fastest_turn
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.workspace import Geometric, Stash, Workspace
from torsor.solver.rows import BOUNDED, CONE, TOLERANCE, Row, jacobian_times, new_row, sum_impulses
from torsor.solver.strategy import solve_island
from torsor.spatial.compiled import largest, where
from torsor.status import Status

# In rad or m: the most that a coordinate is shifted at once, since J holds only nearby. A fast joint may go back as far
# as it came.
_FARTHEST = 0.05
_ROUGHLY = 0.2  # Of the slop: the error that a crowd's solve may leave. It aims at half the slop, to end within it.
_CLOSED = 0.01  # Of the slop. A gap this small is rounding, and must not decide which of several contacts bears a load.


@compiled
def start_row(work: Workspace, law: int, home: int, guess: Vec) -> Row:
    """Adds a row that holds no position, unless its `work.geometric` is then set."""
    _hold_no_position(work)
    return new_row(work.system, law, home, guess)


@for_every_lane
@compiled
def _hold_no_position(work: Workspace) -> None:
    work.geometric[work.system.row_count] = Geometric(Vec(0, 0, 0), math.inf)


@compiled
def _violation(row: Row, error: Vec) -> Vec:
    """The part of an error that a row can push against."""
    zero = Vec(0, 0, 0)
    return where(row.high, error.min(zero), zero) + where(-row.low, error.max(zero), zero)


@compiled
def correct_position(model: SimModel, work: Workspace) -> Status:
    """Finds `work.shift` if a row is out by more than its slop, and then lets each row close the gap that it has left.

    A gap may close by the horizon and no sooner: u ≥ −gap / horizon.
    """
    system = work.system
    island = work.island
    zero = Vec(0, 0, 0)
    is_out = False
    for r in range(system.row_count):
        error, slop = work.geometric[r]
        if largest(abs(error)) > slop:
            is_out |= largest(abs(_violation(system.rows[r], error))) > slop
    # A crowd is solved again several times. The contacts that it gains are apart, and would seldom change its shift.
    is_known = island.is_reviewed and island.is_shifted and len(island.members) > CROWD
    island.is_shifted = is_known or is_out
    status = _find_shift(model, work) if island.is_shifted and not is_known else Status.OK
    closed = 1.0 if len(island.members) > CROWD else _CLOSED  # A rough correction opens gaps, which must not stir it.
    for r in range(system.row_count):
        row = system.rows[r]
        error, slop = work.geometric[r]
        if largest(abs(error)) > closed * slop and not (row.law == CONE and _lies_flat(work, row.home, slop)):
            gap = error - _violation(row, error)
            if island.is_shifted:  # A row that was not apart is not to gain speed by the room that it is given.
                moved = error + jacobian_times(system.blocks, row.blocks, work.shift)
                gap = where(abs(gap), moved - _violation(row, moved), gap)
            row.b += where(abs(gap) - closed * slop, gap, zero) / island.horizon
    return status


@compiled
def _lies_flat(work: Workspace, c: int, slop: float) -> bool:
    """Whether a contact is within the slop of a closed one of its pair. It then counts as closed too.

    A tilt within the slop is left alone. With a gap at its high corners and none at the low ones their rows would
    disagree, and a fraction of a micrometre would decide which of them bear the load.
    """
    if work.points[c].gap > slop:
        return False
    first, stop = work.island.pairs[work.points[c].pair].contacts
    least = math.inf
    for point in work.points[first:stop]:
        least = min(least, point.gap) if point.is_active else least
    return least <= _CLOSED * slop and work.points[c].gap - least <= slop


@compiled
def _kept(row: Row, violation: Vec, slop: float) -> Vec:
    """What is one-sided stays a little way in, where it is sure to touch."""
    zero = Vec(0, 0, 0)
    return where(-row.low * row.high, zero, violation.max(zero - slop / 2).min(zero + slop / 2))


@compiled
def _fastest(model: SimModel, work: Workspace) -> float:
    """The island's largest velocity, but for those with which a free root shifts."""
    fastest = 0.0
    for member in work.system.members[: work.system.member_count]:
        fastest = max(fastest, fastest_turn(model, work.v, member.first, member.stop))
    return fastest


@compiled_loop
def _find_shift(model: SimModel, work: Workspace) -> Status:
    """Solves for Δq as a velocity over a whole step, so that the solver's tolerance suits it.

    Where a body is wedged there is no such Δq. The rows' give then shares the overlap out, and the large μ that is left
    becomes their preload: the body is gripped.
    """
    system = work.system
    zero = Vec(0, 0, 0)
    worst = 0.0
    for r in range(system.row_count):
        row = system.rows[r]
        error, slop = work.geometric[r]
        work.stash[r] = Stash(row.b, row.low, row.high, row.impulse)
        row.impulse = row.b = zero
        if slop < math.inf:
            violation = _violation(row, error)
            row.b = (error - _kept(row, violation, slop)) / model.h
            worst = max(worst, min(largest(abs(violation)), slop) / model.h)
        else:
            row.low = row.high = zero
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            work.spare[k], system.v_free[k] = system.v_free[k], zero
    rough = _ROUGHLY * worst if len(work.island.members) > CROWD else 0.0
    status = solve_island(system, model.solver, True, max(TOLERANCE, rough))
    sum_impulses(system, work.shift_impulses)
    farthest = 0.0
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            farthest = max(farthest, largest(abs(system.v[k])))
    duration = min(model.h, max(_FARTHEST, work.island.h * _fastest(model, work)) / farthest)
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            system.v_free[k] = work.spare[k]
            work.shift[k] = duration * system.v[k]
            work.shift_impulses[k] *= duration
    for r in range(system.row_count):
        row = system.rows[r]
        row.preload = zero if row.law == BOUNDED else work.island.h / model.h * row.impulse
        row.b, row.low, row.high, row.impulse = work.stash[r]
    return status
