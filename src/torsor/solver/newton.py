"""A semismooth Newton method on the exact laws, in the space of velocities."""

import math

from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.solver.linearization import follow_load, linearise, response_of, trial_point, was_slipping
from torsor.solver.newton_step import factor_matrix, take_step
from torsor.solver.projection import is_apart, residuals
from torsor.solver.rows import (
    BOUNDED,
    CONE,
    SPIN,
    TOLERANCE,
    Row,
    System,
    apply_impulses,
    row_velocity,
)
from torsor.spatial.compiled import where

NEAR = 1e-3  # In m/s: a residual from which Newton's method converges at once.
# In m/s. Under this, what is left is how redundant rows share their load. That takes a stiff κ, and a pivot at a time.
_SETTLING = 1e-2
_MOST_SHARING = 8  # Iterations for the shares of the load, once the velocities have converged.
_CLEARLY = 0.8  # Of the least merit so far: one above this is no progress.
_SLIPPING = 10 * TOLERANCE
_PAST, _SHORTEST = 1e-4, 0.01  # Of a step that is shortened: how far it goes past a bound, and the least that is left.

# κ starts at KAPPA, which is exact for a give of 1/KAPPA. It falls while the way is uphill, and otherwise rises, so
# that a light body can bear one that is many orders heavier. Past KAPPA_MAX, rounding would show in the velocities.
KAPPA, KAPPA_MAX, KAPPA_MIN = 1e5, 1e9, 3.0


@compiled_loop
def newton(system: System, most: int, merit: float) -> bool:
    """Whether it converged in `most` iterations. If not, the impulses and the residual are the best that it met.

    The matrix must have its pattern, and the rows must have been measured at that `merit`. The way is seldom downhill
    throughout. A step that leads uphill is shortened once and then stands: a full line search, and giving up when the
    merit stalls, each failed two or three times as often on heaps. It is shortened more the longer the merit has
    stalled, or the iterates could repeat themselves exactly.
    """
    rows = system.rows[: system.row_count]
    exact = 1 / system.give if system.give else KAPPA
    kappa = exact
    system.is_factored = False
    least, nearest = merit, system.residual
    for row in rows:
        row.best = row.impulse
    sharing = 0  # Once it has converged, the last iteration that may go to the shares.
    stall = 0  # The iterations since the merit last fell clearly below its least.
    for count in range(most):
        system.newton_iterations += 1
        _linearise_all(rows, count, kappa, system.residual > _SETTLING)
        if not factor_matrix(system):
            break
        take_step(system)
        is_slight = kappa <= KAPPA and system.residual <= NEAR  # If not, κ costs it digits that the momentum shows.
        if is_slight or system.give > 0:
            system.has_drifted |= not is_slight
            _add_step(system)
        else:
            apply_impulses(system)
        before, is_settling = merit, system.residual <= _SETTLING
        merit = residuals(system)
        is_exact = kappa >= exact
        if merit > before and system.residual > system.tolerance:
            if _shorten(system, 1.0 if is_settling else 1 / max(stall, 2)):
                merit = residuals(system)
            is_exact = False
        system.is_shared &= is_exact
        if system.residual <= system.tolerance:
            sharing = sharing or count + _MOST_SHARING
            if system.give:
                system.is_shared = _is_shared(system, is_exact)
            if system.is_shared or not system.give or count >= sharing or count == most - 1:
                system.is_factored = True
                return True
            least, before, kappa = math.inf, merit, max(kappa, exact)
        stall = 0 if merit < _CLEARLY * least else stall + 1
        if merit < least:
            least, nearest = merit, system.residual
            for row in rows:
                row.best = row.impulse
        if not merit < math.inf or 0 < sharing <= count:
            break
        is_astray = merit > before and not is_settling
        kappa = max(min(kappa, KAPPA) / 30, KAPPA_MIN) if is_astray else min(3 * kappa, KAPPA_MAX)
    for row in rows:
        row.impulse = row.best
    system.residual = nearest
    system.is_shared = False
    if sharing:
        apply_impulses(system)
        residuals(system)
    return sharing > 0


@compiled
def _linearise_all(rows: Buffer[Row], count: int, kappa: float, is_far: bool) -> None:
    for r in range(len(rows)):
        row = rows[r]
        if row.is_there and not is_apart(row):
            linearise(row, trial_point(row, count, is_far), kappa)
            if row.law == SPIN:
                follow_load(row, rows[r - 1])
        else:
            row.acts = False


@compiled
def _is_shared(system: System, is_exact: bool) -> bool:
    """Whether the last step left the contacts with the shares of the load that their give asks for.

    The residual cannot tell, since a wrong share shows in it κ times smaller. So the step must have been whole and
    undamped, and have left no idle contact closing. Even where nothing slips, no friction may be left at its limit
    against its own give, or a body would rest with its corners pushing at each other.
    """
    is_relaxed = True
    for row in system.rows[: system.row_count]:
        if row.law == CONE and row.is_there and row.give.x > 0:
            is_exact &= (row.acts and row.gain.x.x > 0) or row.u.x >= -system.tolerance * system.give
            is_relaxed &= not (row.acts and was_slipping(row) and row.u.y * row.impulse.y + row.u.z * row.impulse.z > 0)
        elif row.law == SPIN and row.acts:
            is_relaxed &= max(row.drag.x * row.u.x, row.drag.y * row.u.y + row.drag.z * row.u.z) <= 0
    return is_relaxed and (is_exact or not shares_matter(system))


@compiled
def shares_matter(system: System) -> bool:
    """Whether a rigid contact slips under a load, and two contacts that touch are between the same two links."""
    slips = is_doubled = False
    last = (-1, -1)
    for row in system.rows[: system.row_count]:
        if row.law == CONE and row.is_there and row.compliance.x == 0 and row.blocks.first < row.blocks.stop:
            slips |= row.friction * row.impulse.x > 0 and row.u.y * row.u.y + row.u.z * row.u.z > _SLIPPING**2
            if row.impulse.x > 0 or row.u.x <= 0:
                ends = (system.blocks[row.blocks.first].triple, system.blocks[row.blocks.stop - 1].triple)
                is_doubled |= ends[0] == last[0] and ends[1] == last[1]
                last = ends
    return slips and is_doubled


@compiled_loop
def chord(system: System, worst: float) -> float:
    """Takes a step with the last factors and gains, unless it leaves a residual over `worst`. Returns the merit.

    The step is exact if no row changes from one case of its law to another.
    """
    pressure = 0.0
    for row in system.rows[: system.row_count]:
        row.best = row.impulse
        if row.acts:
            u, excess = row_velocity(system, row), Vec(0, 0, 0)
            if row.law == CONE:
                u, excess = _from_slip(row, u)
            row.change = -excess - response_of(row, u, pressure)
        pressure = -row.change.x if row.acts else 0.0
    take_step(system)
    _add_step(system)
    merit = residuals(system)
    if system.residual <= worst:
        return merit
    for row in system.rows[: system.row_count]:
        row.impulse = row.best
    apply_impulses(system)
    return residuals(system)


@compiled
def _from_slip(row: Row, u: Vec) -> tuple[Vec, Vec]:
    """If a contact slips, u less its slip along the friction, and the friction's excess over the cone.

    The gain is for the direction before the last step, which has turned the friction already.
    """
    friction = Vec(0, row.impulse.y, row.impulse.z)
    square = friction @ friction
    if not (square > 0 and was_slipping(row)):
        return u, Vec(0, 0, 0)
    return u - (u @ friction) / square * friction, (1 - row.friction * row.impulse.x / math.sqrt(square)) * friction


@compiled
def _add_step(system: System) -> None:
    """Adds Δv to v, and keeps it in `heading`. In SIMD lanes, `step` lasts only until any lane applies its impulses."""
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            system.heading[k] = system.step[system.local[k]]
            system.v[k] += system.heading[k]


@compiled
def _shorten(system: System, share: float) -> bool:
    """Takes the last step back to where the first impulse left its bounds, or to this share of it if that is less.

    Redundant rows trade load at no cost in velocity, so a full step overshoots by far along such a trade. Says whether
    it took any back.
    """
    rows = system.rows[: system.row_count]
    for row in rows:
        if row.acts:
            share = min(share, _share_within(row, row.impulse - row.change, row.change))
    if share == 1:
        return False
    share = max(share * (1 + _PAST), _SHORTEST)
    for row in rows:
        if row.acts:
            row.impulse -= (1 - share) * row.change
    if system.give > 0:
        system.has_drifted = True
        for member in system.members[: system.member_count]:
            for k in range(member.first, member.stop):
                system.v[k] -= (1 - share) * system.heading[k]
    else:
        apply_impulses(system)
    return True


@compiled
def _share_within(row: Row, start: Vec, change: Vec) -> float:
    """How much of a change keeps an impulse that was held within its bounds: the ratio test of active-set methods."""
    if row.law == BOUNDED:
        is_held = (start - row.low).min(row.high - start).min(row.firmness).min(abs(change))
        shares = where(is_held, (where(change, row.high, row.low) - start) / change, Vec(1, 1, 1))
        return min(shares.x, shares.y, shares.z)
    if row.law != CONE or not (row.gain.x.x > 0 and start.x > 0):
        return 1.0
    metric = Vec(-(row.friction**2), 1, 1)  # The cone is λ·metric·λ ≤ 0.
    a, b, c = (metric * change) @ change, (metric * start) @ change, (metric * start) @ start
    if c < -((_PAST * start.x) ** 2) and a + 2 * b + c > 0 and row.gain.x.y == 0:
        return -c / (b + math.sqrt(b * b - a * c))
    return start.x / -change.x if start.x + change.x < 0 else 1.0
