"""Looks for impulses with which every closed contact sticks: Douglas-Rachford splitting (ADMM) on one factorisation.

Those impulses lie in two sets: the ones that stop all motion at the contacts, which is a linear problem, and the ones
within the friction cones. A stack has many more contacts than it needs, and so a wide choice. Newton's method comes
to that from outside, and changes a few contacts at each factorisation. Reflections land inside it.

    λ = project(t)        λ̂ = the impulses nearest to 2·λ − t that stop the contacts        t ← t + λ̂ − λ
"""

from torsor.compiler import Vec, compiled, compiled_loop
from torsor.solver.newton import KAPPA
from torsor.solver.newton_step import factor_matrix, take_step
from torsor.solver.projection import bound_spin_row, project, residuals, set_give
from torsor.solver.rows import SPIN, TOLERANCE, System, apply_impulses, row_times
from torsor.spatial.compiled import diagonal, largest

_MOST_ITERATIONS = 60
# Friction counts ten times as much as pressure in "nearest". That leans towards the cones, and halves the iterations.
_SIDEWAYS = 0.1
_EXACT = 1e-9  # In m/s. The end is sudden, so this costs an iteration or two more than the solver's tolerance.


@compiled_loop
def stick(system: System) -> bool:
    """Whether it solved the rows, without their give. If not, their impulses are as they were, but v is not.

    The rows must all be of contacts, and the matrix must have its pattern. Each row's t is in its `best`.
    """
    rows = system.rows[: system.row_count]
    saved = system.heap.saved
    system.newton_iterations += 1
    for r in range(len(rows)):
        row = rows[r]
        row.acts = rows[r - 1].acts if row.law == SPIN else row.b.x <= TOLERANCE or row.impulse.x > 0
        row.gain = diagonal(Vec(1, 1, 1) / (row.w / (KAPPA * Vec(1, _SIDEWAYS, _SIDEWAYS)) + row.compliance))
        row.drag = Vec(0, 0, 0)
        row.u = row_times(system, row, system.v_free) + row.b
        row.best = saved[r].best = row.impulse
    if factor_matrix(system):
        for _ in range(_MOST_ITERATIONS):
            system.pgs_iterations += 1
            if _reflect(system) <= _EXACT:
                break
        give = system.give
        set_give(system, 0.0)
        apply_impulses(system)
        residuals(system)
        if system.residual <= TOLERANCE:
            return True
        set_give(system, give)
    for r in range(len(rows)):
        rows[r].impulse = saved[r].best
    return False


@compiled
def _reflect(system: System) -> float:
    """Moves each t, and leaves λ as the impulse. Returns the largest w·|λ̂ − λ|."""
    rows = system.rows[: system.row_count]
    saved = system.heap.saved
    for r in range(len(rows)):
        row = rows[r]
        if row.acts:
            if row.law == SPIN:
                bound_spin_row(row, rows[r - 1].impulse.x)
            row.impulse = saved[r].change = project(row, row.best)
            reflected = 2 * row.impulse - row.best
            row.change = reflected - row.gain @ (row.u + row.compliance * reflected)
    take_step(system)  # From v_free and no impulse, so each change ends as λ̂.
    worst = Vec(0, 0, 0)
    for r in range(len(rows)):
        row = rows[r]
        if row.acts:
            row.impulse = saved[r].change
            row.best += row.change - row.impulse
            worst = worst.max(abs(row.w * (row.change - row.impulse)))
    return largest(worst)
