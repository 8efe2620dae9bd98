"""Chooses a solver for each island, by counted work and never by the clock, so that results can be repeated.

Rigid contacts are often redundant, and the way in which they share a load decides their friction. So that the warm
start has no say in it, they first get a little give, which shares the load as springs would. `refine` then takes
the give away from that solution. This is iterated Tikhonov regularisation.
"""

import math

from torsor.compiler import compiled, compiled_loop, in_lanes
from torsor.solver.newton import KAPPA, NEAR, chord, newton, shares_matter
from torsor.solver.pgs import pgs
from torsor.solver.projection import residuals, set_give, set_weights
from torsor.solver.rows import TOLERANCE, System, apply_impulses
from torsor.solver.sparsity import NO_ROOM, find_pattern, number_triples
from torsor.status import Status

SOLVERS = ("auto", "newton", "pgs")
AUTO, NEWTON, PGS = range(3)

_MOST_NEWTON, _FEWEST_NEWTON = 30, 4  # An island that cannot afford the second is left to Gauss-Seidel.
_MOST_PGS, _FEWEST_PGS = 200, 30
_AT_REST = 1e-11  # In m/s. Any more gets an iteration, even within the tolerance, since it would add up to a creep.
_CREEPING = TOLERANCE / 10  # Newton's method ends above this under a very heavy load, and alike at every step.
_MOST_ATTEMPTS = 4
_LEAST_GIVE = 1e-7  # What it yields is within the tolerance, for a load of a thousand times the lightest body.
_CONTRACTION = 0.3  # Three steps with old factors cost what one of Newton's does, which gains about two digits.

# In m/s or rad/s. Where both methods fail by more than these, they go again. The second is for heaps, and is what users
# are warned of.
_TOLERABLE, FAR_OFF = 1e-3, 0.01

# Work is counted in products of two blocks. "auto" gives Newton this much for an island, and for each of its terms.
_ALLOWANCE, _ALLOWANCE_A_BLOCK = 40_000, 20


@compiled_loop
def solve_island(system: System, solver: int, is_preloaded: bool, tolerance: float) -> Status:
    """Finds the impulses of new rows, with their give, and v. Returns Status.OK, or what there was no room for.

    A warm start that already obeys the laws was shared out at an earlier step, and stands unless there are preloads.
    One that nearly does keeps its shares too, unless they matter.
    """
    system.residual = 0.0
    system.tolerance = tolerance
    system.size = 0
    system.is_factored = False
    system.is_shared = True
    set_weights(system)
    apply_impulses(system)
    if not system.row_count:
        return Status.OK
    merit = residuals(system)
    if system.residual <= _AT_REST and not is_preloaded:
        return Status.OK
    if system.residual > TOLERANCE or is_preloaded or shares_matter(system):
        set_give(system, 1 / KAPPA)
        system.is_shared = False
    return _converge(system, solver, merit)


@compiled_loop
def refine(system: System, solver: int) -> Status:
    """Solves the rigid laws from the last solution. Since that, b may have changed, and v with v_free.

    If that takes a row to another case of its law, iterations on the rigid laws would end with any shares of the load.
    So where those matter, the load is shared out again, and the second time with less give.
    """
    for count in range(3):
        may_share = count < 2 and _can_share(system, solver)
        status = remove_give(system, solver, may_share)
        if status or system.is_shared or not shares_matter(system):
            return status
        if not may_share:
            break
        status = share_load(system, solver, _LEAST_GIVE if count else 1 / KAPPA)
        if status:
            return status
    system.has_unsettled_shares = True
    return Status.OK


@compiled
def _can_share(system: System, solver: int) -> bool:
    """Whether the island is for Newton's method, which alone can settle shares. In SIMD lanes, any other leaves."""
    if in_lanes():
        return True
    is_affordable = not system.size or _affordable(system, solver) >= _MOST_NEWTON
    return solver != PGS and is_affordable and not _is_heap(system, solver)


@compiled_loop
def share_load(system: System, solver: int, give: float) -> Status:
    """Solves the laws with a give, from the present impulses."""
    system.is_shared = False
    set_give(system, give)
    return _converge(system, solver, residuals(system))


@compiled_loop
def remove_give(system: System, solver: int, may_share: bool) -> Status:
    """Solves the rigid laws, unless that would unsettle shares that matter and the caller may share them again."""
    system.tolerance = TOLERANCE
    set_give(system, 0.0)
    if system.has_drifted:
        apply_impulses(system)
    merit = _by_chords(system) if system.is_factored else residuals(system)
    if system.residual <= TOLERANCE:
        return Status.OK
    if may_share and shares_matter(system):
        system.is_shared = False
        return Status.OK
    status = _converge(system, solver, merit)
    if system.is_factored and system.residual > _CREEPING:
        chord(system, system.residual)
    return status


@compiled
def _by_chords(system: System) -> float:
    """Goes on with the last factors for as long as that pays, and returns the merit."""
    last = math.inf
    while True:
        merit = chord(system, NEAR)
        if not system.tolerance < system.residual < min(NEAR, _CONTRACTION * last):
            return merit
        last = system.residual


@compiled
def _is_heap(system: System, solver: int) -> bool:
    return system.solve_heap is not None and solver == AUTO and system.member_count > system.heap.crowd


@compiled
def _allowance(system: System, solver: int) -> int:
    if solver == NEWTON or system.member_count == 1:
        return 1 << 60
    return _ALLOWANCE + _ALLOWANCE_A_BLOCK * system.block_count


@compiled
def _affordable(system: System, solver: int) -> int:
    """How many iterations of Newton's method the allowance pays for."""
    return _allowance(system, solver) // (system.products + 6 * system.block_count)


@compiled_loop
def _converge(system: System, solver: int, merit: float) -> Status:
    if solver == PGS and not in_lanes():
        return pgs(system, _MOST_PGS)
    if not in_lanes() and system.solve_heap is not None and _is_heap(system, solver):
        return system.solve_heap(system, merit)
    allowance = _allowance(system, solver)
    if not system.size:
        size = number_triples(system)
        system.products = find_pattern(system, size, allowance // _FEWEST_NEWTON)
        if system.products == NO_ROOM:
            return Status.NO_ROOM_FOR_FACTORS
        system.size = size
    affordable = _affordable(system, solver)
    if in_lanes():  # The rows of all the lanes together cost no less than those of any one.
        return Status.OK if affordable >= _MOST_NEWTON and newton(system, _MOST_NEWTON, merit) else Status.BEYOND_LANES
    pgs_iterations = min(max(allowance // max(system.block_count, 1), _FEWEST_PGS), _MOST_PGS)
    tolerable = _TOLERABLE if affordable >= _MOST_NEWTON else FAR_OFF
    for attempt in range(_MOST_ATTEMPTS):
        if affordable >= _MOST_NEWTON and attempt:
            merit = _restart(system, attempt)
        if affordable >= _FEWEST_NEWTON and newton(system, min(affordable, _MOST_NEWTON), merit):
            break
        if affordable >= _MOST_NEWTON and system.residual <= _TOLERABLE:
            if attempt == _MOST_ATTEMPTS - 1:  # Breaking the cycle may lead away, and there is no attempt to follow.
                break
            status = _break_cycle(system)
        else:
            status = pgs(system, pgs_iterations)
        if status != Status.OK or system.residual <= tolerable:
            return status
        merit = residuals(system)
    return Status.OK


@compiled
def _break_cycle(system: System) -> Status:
    """Goes on where Newton's method circles near a solution. Gauss-Seidel would crawl, but gives it another start."""
    status = pgs(system, _FEWEST_PGS)
    if status or system.tolerance > TOLERANCE or system.residual <= TOLERANCE:
        return status
    return Status.OK if newton(system, _MOST_NEWTON // 2, residuals(system)) else pgs(system, _FEWEST_PGS)


@compiled
def _restart(system: System, attempt: int) -> float:
    """Starts from the solution for another friction, and returns its merit.

    A contact with much friction may jam. Its solution is then on another branch, which no iteration from near the
    sliding one reaches.
    """
    rows = system.rows[: system.row_count]
    factor = 4.0 if attempt == 1 else 0.25 if attempt == 2 else 64.0
    for row in rows:
        row.friction *= factor
    newton(system, _MOST_NEWTON // 2, residuals(system))
    for row in rows:
        row.friction /= factor
    apply_impulses(system)
    return residuals(system)
