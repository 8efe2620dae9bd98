"""Chooses a solver for each island, by counted work and never by the clock, so that results can be repeated."""

from torsor.constraints.gauss_seidel import gauss_seidel
from torsor.constraints.laws import weigh
from torsor.constraints.newton import newton
from torsor.constraints.pattern import NO_ROOM, find_pattern, number_triples
from torsor.constraints.rows import NO_ROOM_FOR_FACTORS, SOLVED, System, apply_impulses
from torsor.tracing.loops import compiled_loop

SOLVERS = ("auto", "newton", "pgs")
AUTO, NEWTON, PGS = range(3)

_MOST_ITERATIONS, _MOST_SWEEPS = 30, 200

# Work is counted in products of two blocks. "auto" gives Newton this much for an island, and for each of its terms.
_ALLOWANCE, _ALLOWANCE_A_TERM = 30_000, 30
_FEWEST_ITERATIONS = 3  # If that buys fewer, the island is left to Gauss-Seidel.
_PATIENCE = 10
_SWEEPS = 30


@compiled_loop
def solve_island(system: System, solver: int) -> int:
    """Finds the rows' impulses, and v. Returns SOLVED, or what there was no room for."""
    system.residual = 0.0
    if not system.row_count:
        apply_impulses(system)
        return SOLVED
    weigh(system)
    if solver == PGS:
        return gauss_seidel(system, _MOST_SWEEPS)
    size, allowance = number_triples(system), _ALLOWANCE + _ALLOWANCE_A_TERM * system.term_count
    is_bound = solver == AUTO and system.member_count > 1
    products = find_pattern(system, size, allowance // _FEWEST_ITERATIONS if is_bound else 1 << 62)
    if products == NO_ROOM:
        return NO_ROOM_FOR_FACTORS
    most = min(allowance // (products + 6 * system.term_count), _MOST_ITERATIONS) if is_bound else _MOST_ITERATIONS
    if most >= _FEWEST_ITERATIONS and newton(system, size, most, _PATIENCE if solver == AUTO else most):
        return SOLVED
    return gauss_seidel(system, _SWEEPS if is_bound else _MOST_SWEEPS)
