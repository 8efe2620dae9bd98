"""Solves a heap: a large island, on which Newton's method alone costs too much and seldom converges.

Newton's method carries a load through the whole heap at once, but only for the contacts that it takes to be closed and
to stick. Relaxation mends those guesses, but only nearby. So the two take turns.
"""

import math

from torsor.compiler import Vec, compiled, compiled_loop
from torsor.limits import MAX_FACTOR_BLOCKS
from torsor.solver.linearization import follow_load, linearise
from torsor.solver.minimum_degree import order_members
from torsor.solver.newton import KAPPA, KAPPA_MAX, KAPPA_MIN, newton
from torsor.solver.newton_step import factor_matrix, take_step
from torsor.solver.pgs import add_no_energy, prepare_relaxation, project_impulses
from torsor.solver.projection import residuals, set_give
from torsor.solver.rows import CONE, SPIN, TOLERANCE, Row, System, apply_impulses
from torsor.solver.southwell import southwell, watch_rows
from torsor.solver.sparsity import NO_ROOM, find_pattern, number_triples
from torsor.solver.statics import stick
from torsor.solver.strategy import FAR_OFF
from torsor.spatial.compiled import clamp
from torsor.status import Status

# Work is counted in products of two blocks. Any heap may have so many for Newton's method alone, if that
# pays for a few iterations, and as many again for its turns.
_SMALL_ALLOWANCE = 60_000
_MOST_NEWTON, _FEWEST_NEWTON = 30, 4

_SWEEPS = 12  # The work of each turn at relaxation.
_SPELL, _MOST_SPELLS = 20, 5  # A heap that is left far off is relaxed for so many times that, between further turns.

# These are products for each block of the rows.
_TURN = 2 * _SWEEPS + 10  # A turn of both methods takes this, besides its factorisation.
_ALLOWANCE = 120  # Turns are begun until they have taken this.
_DEAREST = 600  # A heap whose factorisation would take more is only relaxed.

_ENOUGH = 0.2  # The residual that will do, as a share of the contacts' mean slip and of the warm start's residual.
_ROUGHER = 10.0  # For a correction of position. The next step corrects what it leaves.
_FIRST_KAPPA = 100.0  # A larger one overshoots unless the residual is small, so κ is otherwise 1 m/s over that.
_HELD, _DOWNHILL, _UPHILL = 30.0, 3.0, 0.2  # Factors on κ after a step that kept to the laws, and after others.
_KEPT = 0.01  # Of such a step: the most that the laws take back.


@compiled_loop
def solve_heap(system: System, merit: float) -> Status:
    """Improves the rows' impulses, which were measured at that merit, until they will do or the allowance is spent."""
    heap = system.heap
    system.is_factored = False
    start = system.residual
    may_stick = heap.is_calm and not _is_rough(system)
    is_planned = may_stick or _newton_iterations(system, 0) >= _FEWEST_NEWTON
    status = _plan_factors(system) if is_planned else Status.OK
    if status:
        return status
    if may_stick and system.size:
        if stick(system):
            return Status.OK
        heap.is_calm = False
        apply_impulses(system)
        merit = residuals(system)
    iterations = _newton_iterations(system, system.products) if is_planned and system.size else 0
    if iterations >= _FEWEST_NEWTON and newton(system, iterations, merit):
        return Status.OK

    _center_give(system)
    status = prepare_relaxation(system)
    if status:
        return status
    watch_rows(system)
    southwell(system, _SWEEPS, _goal(system, start))
    merit = residuals(system)
    goal = _goal(system, start)
    if system.residual > goal:
        status = Status.OK if is_planned else _plan_factors(system)
        if status:
            return status
        _take_turns(system, merit, goal)
        if not _is_rough(system):
            _bring_near(system, goal)
    if system.residual > system.tolerance:
        add_no_energy(system)
        residuals(system)
    return Status.OK


@compiled
def _is_rough(system: System) -> bool:
    """Whether the caller will take less than the full tolerance, as a correction of position does."""
    return system.tolerance > TOLERANCE


@compiled
def _newton_iterations(system: System, products: int) -> int:
    """How many iterations of Newton's method alone a small heap may have, if a factorisation takes so many products."""
    return min(_SMALL_ALLOWANCE // (products + 6 * system.block_count + 1), _MOST_NEWTON)


@compiled
def _center_give(system: System) -> None:
    """No second solve takes a heap's give away, and under a load it would let the heap sink.

    So it is dropped unless there are preloads, and is otherwise about the warm start where that is the greater.
    """
    if not system.give:
        return
    is_preloaded = _is_rough(system)
    for row in system.rows[: system.row_count]:
        is_preloaded |= row.preload.x > 0
        row.preload = row.impulse if row.impulse.x > row.preload.x else row.preload
    if not is_preloaded:
        set_give(system, 0.0)


@compiled
def _goal(system: System, start: float) -> float:
    """The residual that will do. It falls to the tolerance as the heap comes to rest, or goes on as it was."""
    slips = 0.0
    for row in system.rows[: system.row_count]:
        slips += math.sqrt(row.u.y**2 + row.u.z**2) if row.law == CONE else 0.0
    goal = min(_ENOUGH * min(slips / system.row_count, start), 0.8 * FAR_OFF)
    return max(_ROUGHER * goal if _is_rough(system) else goal, system.tolerance)


@compiled_loop
def _plan_factors(system: System) -> Status:
    """Orders the members and finds the matrix's pattern. If the factors cannot be afforded, `size` is left at 0."""
    most = _DEAREST * system.block_count
    system.size = 0
    products = order_members(system, most)
    if products != NO_ROOM and products <= most:
        size = number_triples(system)
        products = system.products = find_pattern(system, size, most)
        system.size = size if products != NO_ROOM and products <= most else 0
    can_grow = len(system.matrix.columns) < MAX_FACTOR_BLOCKS
    return Status.NO_ROOM_FOR_FACTORS if products == NO_ROOM and can_grow else Status.OK


@compiled
def _take_turns(system: System, merit: float, goal: float) -> None:
    """Alternates Newton steps and relaxation. Short of the goal, the impulses are the best that they met."""
    rows = system.rows[: system.row_count]
    saved = system.heap.saved
    for r in range(len(rows)):
        saved[r].gain = rows[r].gain
        saved[r].change = rows[r].change
        saved[r].best = rows[r].impulse
    least = merit
    kappa = clamp(1 / system.residual, _FIRST_KAPPA, KAPPA)
    work = 0
    while _may_go_on(system, work):
        work += _TURN * system.block_count
        work += system.products if system.size else 0
        has_held = system.size > 0 and _step_newton(system, kappa)
        southwell(system, _SWEEPS, goal)
        before = merit
        merit = residuals(system)
        if system.residual <= (system.tolerance if has_held else goal):  # The end is then near, and worth reaching.
            return
        if merit < least:
            least = merit
            for r in range(len(rows)):
                saved[r].best = rows[r].impulse
        kappa = clamp(kappa * (_HELD if has_held else _UPHILL if merit > before else _DOWNHILL), KAPPA_MIN, KAPPA_MAX)
    if not merit <= least:
        for r in range(len(rows)):
            rows[r].impulse = saved[r].best
        apply_impulses(system)
        residuals(system)


@compiled
def _bring_near(system: System, goal: float) -> None:
    """Goes on while the heap is far off. Turns alone may then lead astray, and relaxation alone may circle."""
    for count in range(_MOST_SPELLS * _SPELL):
        if system.residual <= FAR_OFF:
            return
        southwell(system, _SWEEPS, goal)
        merit = residuals(system)
        if (count + 1) % _SPELL == 0 and system.residual > FAR_OFF:
            _take_turns(system, merit, goal)


@compiled
def _step_newton(system: System, kappa: float) -> bool:
    """Takes a step of Newton's method, and makes ready to relax again. Says whether the step kept to the laws."""
    rows = system.rows[: system.row_count]
    saved = system.heap.saved
    system.newton_iterations += 1
    for r in range(len(rows)):
        _seed(rows[r])
        linearise(rows[r], rows[r].impulse - rows[r].u * rows[r].per_w, kappa)
        if rows[r].law == SPIN:
            follow_load(rows[r], rows[r - 1])
    if factor_matrix(system):
        take_step(system)
    size = 0.0
    for r in range(len(rows)):
        size += (rows[r].w * rows[r].change) @ rows[r].change
        rows[r].gain = saved[r].gain
        rows[r].change = saved[r].change
    return project_impulses(system) < _KEPT**2 * size


@compiled
def _seed(row: Row) -> None:
    """Has Newton's method take a contact for closed if it is at rest with no load, as in a stack that falls as one.

    Otherwise a load would get one body further at each step.
    """
    if row.law == CONE and row.impulse.x == 0 and abs(row.u.x) <= TOLERANCE:
        row.impulse = Vec(4 * TOLERANCE * row.per_w.x, 0, 0)


@compiled
def _may_go_on(system: System, work: int) -> bool:
    """A rough solve has one turn."""
    if _is_rough(system):
        return work == 0
    return work < _SMALL_ALLOWANCE + _ALLOWANCE * system.block_count
