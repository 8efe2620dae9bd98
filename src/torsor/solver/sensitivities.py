"""The derivatives of a solve, by the implicit function theorem. Its iterations are never differentiated.

At a solution a step of Newton's method is zero, and its derivative by the problem's numbers is the solution's own. So
the solver runs unrecorded, and one such step is then recorded, with the rows' gains and the factors as constants.
Redundant rows share a change of load as they share the load: as their give would.
"""

import math

from torsor.compiler import Vec, compiled, compiled_loop, has_slope, with_slope
from torsor.solver.linearization import follow_load, linearise
from torsor.solver.newton import KAPPA
from torsor.solver.newton_step import factor_matrix, take_step
from torsor.solver.projection import bound_spin_row, project
from torsor.solver.rows import CONE, SPIN, Row, System, apply_impulses, row_velocity
from torsor.solver.sparsity import NO_ROOM, find_pattern, number_triples
from torsor.solver.strategy import remove_give, share_load, solve_island
from torsor.spatial.compiled import clamp, largest, norm, where
from torsor.status import Status

# A parameter that is zero is given this value, so that it has the row that any positive one has.
NUDGE = 1e-100
_STILL = 1e-12  # In m/s or rad/s: a velocity that is rounding, and has no direction for such a friction to oppose.
# A step leaves a share of its error that is at most the ratio of masses over κ. κ is the solver's own unless that share
# would pass _SLOWEST, since the rounding in the impulses' slopes grows as its square.
_SLOWEST, _STIFFEST = 3e-3, 1e7
_ERROR, _MOST_STEPS = 1e-5, 8


@compiled_loop
def solve_with_slopes(system: System, solver: int, is_preloaded: bool, tolerance: float) -> Status:
    """Stands for `solve_island`."""
    return solve_island(system, solver, is_preloaded, tolerance) or _differentiate(system, False)


@compiled_loop
def share_with_slopes(system: System, solver: int, give: float) -> Status:
    """Stands for `share_load`."""
    return share_load(system, solver, give) or _differentiate(system, False)


@compiled_loop
def remove_give_with_slopes(system: System, solver: int, may_share: bool) -> Status:
    """Stands for `remove_give`. As the impulses do, their slopes start from those of the last solve."""
    return remove_give(system, solver, may_share) or _differentiate(system, True)


@compiled_loop
def _differentiate(system: System, has_start: bool) -> Status:
    """Gives v and the impulses their slopes. It works on a copy, so that the solver goes on with the same bits."""
    own = system.linearized
    own.blocks = system.blocks
    own.member_count, own.row_count = system.member_count, system.row_count
    rows = own.rows[: own.row_count]
    steps = int(len(rows) > 0)
    for r in range(len(rows)):
        rows[r] = system.rows[r]
        if not has_start:
            rows[r].impulse = with_slope(rows[r].impulse, rows[r].preload)
    own.size = number_triples(own)
    if steps and find_pattern(own, own.size, 1 << 60) == NO_ROOM:
        return Status.NO_ROOM_FOR_FACTORS
    apply_impulses(own)
    kappa = 1 / system.give if system.give else KAPPA
    if steps and not system.give:
        ratio = _mass_ratio(own)
        kappa = clamp(ratio / _SLOWEST, KAPPA, _STIFFEST)
        needed = math.ceil(math.log(_ERROR) / math.log(min(ratio / kappa, 0.5))) - int(has_start)
        steps = max(min(needed, _MOST_STEPS), 1)
    for count in range(steps):
        if count:
            apply_impulses(own)
        real = 0  # The first row that may be of a ghost's contact. Both kinds are in the order of the contacts.
        for r in range(len(rows)):
            row = rows[r]
            while not row.is_there and (rows[real].law != CONE or rows[real].home < row.home):
                real += 1
            is_ghost = not row.is_there and not (rows[real].home == row.home and system.rows[real].impulse.x > 0)
            if row.law == SPIN:
                bound_spin_row(row, rows[r - 1].impulse.x)
            u = row_velocity(own, row)
            if has_slope(Vec(row.spring, 0, 0)):  # The give is a constant, and is in inverse proportion to it.
                u -= row.spring * with_slope(row.give * (row.impulse - row.preload) / row.spring, Vec(0, 0, 0))
            if row.law == CONE and not (is_ghost or system.rows[r].impulse.x > 0):
                row.low = row.high = Vec(0, 0, 0)  # It stays free, though within the tolerance it may seem to close.
            _linearise_at_solution(row, with_slope(row.u if count else u, u), kappa, own.creep, is_ghost)
            if row.law == SPIN:
                _follow_load(row, rows[r - 1])
        factor_matrix(own)  # Each time, since rounding may take a row at the edge of its law to the other side.
        take_step(own)
    for member in own.members[: own.member_count]:
        for k in range(member.first, member.stop):
            system.v[k] = with_slope(system.v[k], own.v[k] + own.step[own.local[k]] if steps else own.v[k])
    for r in range(len(rows)):
        system.rows[r].impulse = with_slope(system.rows[r].impulse, rows[r].impulse)
    return Status.OK


@compiled
def _mass_ratio(system: System) -> float:
    """The heaviest body over the lightest that a row between bodies moves."""
    heaviest = lightest = 0.0
    for scales in system.scales[: system.size]:
        heaviest = max(heaviest, largest(Vec(1, 1, 1) / scales))
    for row in system.rows[: system.row_count]:
        lightest = max(lightest, 0.0 if row.is_diagonal else largest(row.w - row.compliance))
    return max(heaviest * lightest, 1.0)


@compiled
def _linearise_at_solution(row: Row, u: Vec, kappa: float, creep: float, is_ghost: bool) -> None:
    """Sets a row's gain, and the slopes of its change.

    κ would magnify what the solver has left, so λ and u are first moved on to the law, with λ − u/w as it is.
    Under smoothing, friction that sticks has the slopes of a viscous one that comes to its limit at the speed `creep`.
    """
    zero = Vec(0, 0, 0)
    z = row.impulse - u * row.per_w
    if is_ghost:  # It is a spring to the derivatives alone, unless its contact bears a load.
        z = zero
        row.low, row.high = Vec(-math.inf, 0, 0), Vec(math.inf, 0, 0)
    elif row.law == CONE:
        is_idle = row.friction < math.sqrt(NUDGE) and norm(Vec(0, u.y, u.z)) < _STILL
        row.friction = 0.0 if is_idle else row.friction
    else:
        rolling = norm(Vec(0, u.y, u.z))
        speed = Vec(abs(u.x), rolling, rolling) if row.law == SPIN else abs(u)
        is_used = (row.high - row.low - math.sqrt(NUDGE)).max(speed - _STILL).max(abs(row.high) - math.sqrt(NUDGE))
        row.low, row.high = where(is_used, row.low, zero), where(is_used, row.high, zero)
    allowed = project(row, z)
    give = row.give
    if creep and row.law == CONE and row.friction * allowed.x > norm(Vec(0, z.y, z.z)):
        viscous = with_slope(Vec(0, 1, 1) * creep / (row.friction * allowed.x), zero)
        row.give += viscous
        u += viscous * row.impulse
    row.impulse, row.u = with_slope(allowed, row.impulse), with_slope(row.w * (allowed - z), u)
    linearise(row, row.impulse - row.u * row.per_w, kappa)
    row.give = give
    row.change = with_slope(zero, row.change)
    row.acts |= has_slope(row.change)


@compiled
def _follow_load(row: Row, contact: Row) -> None:
    """As `follow_load`, for a SPIN row whose bounds have the slopes of its contact's impulse itself."""
    change = row.change
    follow_load(row, contact)
    row.change = change + contact.change.x * row.drag
