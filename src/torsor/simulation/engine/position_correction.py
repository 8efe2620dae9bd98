"""Mends errors of position in position: overlaps, joints past their stops, and loops that are open.

It is the island's own problem with no motion in it, M·Δq = Jᵀ·μ, on the rows that hold positions. Δq is added at the
end of the substep and never becomes a velocity, so what is pushed out stays where it is put. This is the split impulse.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.geoms.scales import TOUCHING
from torsor.compiler import Vec, compiled, compiled_loop, for_every_lane
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.flows import fastest_turn
from torsor.simulation.engine.grasps import end_drawing, start_drawing
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.workspace import Geometric, Point, Stash, Workspace
from torsor.solver.rows import BOUNDED, CONE, TOLERANCE, Row, jacobian_times, new_row, sum_impulses
from torsor.solver.strategy import solve_island
from torsor.spatial.compiled import clamp, largest, where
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
    status = find_shift(model, work, False) if island.is_shifted and not is_known else Status.OK
    closed = 1.0 if len(island.members) > CROWD else _CLOSED  # A rough correction opens gaps, which must not stir it.
    for r in range(system.row_count):
        row = system.rows[r]
        error, slop = work.geometric[r]
        is_alone = row.law != CONE or _is_alone(work.points[row.home])
        if largest(abs(error)) > closed * slop and is_alone:
            gap = error - _violation(row, error)
            if island.is_shifted:  # A row that was not apart is not to gain speed by the room that it is given.
                moved = error + jacobian_times(system.blocks, row.blocks, work.shift)
                gap = where(abs(gap), moved - _violation(row, moved), gap)
            # With no jump where a gap stops counting as closed, or one that creeps open would jolt a heap at rest.
            row.b += abs(gap).min(2 * (abs(gap) - closed * slop)).max(zero).copysign(gap) / island.horizon
    for c in range(len(island.contacts)):
        if work.points[c].patch == c:
            _let_patch_close(work, c)
    return status


@compiled
def _is_alone(point: Point) -> bool:
    """Whether a contact's own gap is what it may close."""
    return point.patch == NONE and not point.is_held


@compiled_loop
def _let_patch_close(work: Workspace, first: int) -> None:
    """Lets a patch's rows close their gaps, as one level and one tilt, since a plane is what a rigid motion can follow.

    A small overlap or tilt is left alone, and so for all of the points. If each decided for itself, a finger that
    overlaps would count as flat on what it holds and the opposite one as tilted. A fraction of a micrometre would then
    put all of the squeeze on one end of each.
    """
    system = work.system
    least = before = math.inf
    most = -math.inf
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first and work.geometric[point.row].slop < math.inf:
            error, slop = work.geometric[point.row]
            point.room = error.x
            if work.island.is_shifted:
                point.room += jacobian_times(system.blocks, system.rows[point.row].blocks, work.shift).x
            point.room = 0.0 if point.is_held else max(point.room, -slop)
            if error.x <= 0:  # What was not apart is not to gain speed by the room that it is given.
                point.room = min(point.room, slop)
            before, least, most = min(before, error.x), min(least, point.room), max(most, point.room)
        c = point.following
    flat = TOUCHING * work.island.pairs[work.points[first].pair].resolution
    level = least if min(before, least) > _CLOSED * flat else 0.0
    tilt = clamp((most - least) / flat - 1, 0.0, 1.0)
    c = first
    while c != NONE:
        point = work.points[c]
        if point.patch == first and work.geometric[point.row].slop < math.inf:
            system.rows[point.row].b += Vec((level + tilt * (point.room - least)) / work.island.horizon, 0, 0)
        c = point.following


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
def find_shift(model: SimModel, work: Workspace, is_drawing: bool) -> Status:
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
        work.stash[r] = Stash(row.b, row.low, row.high, row.impulse, row.friction)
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
    if is_drawing:
        start_drawing(work)
    rough = _ROUGHLY * worst if len(work.island.members) > CROWD else 0.0
    status = solve_island(system, model.solver, True, max(TOLERANCE, rough))
    if is_drawing:
        end_drawing(work)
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
        row.b, row.low, row.high, row.impulse, row.friction = work.stash[r]
    return status
