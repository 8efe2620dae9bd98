"""A semismooth Newton method on the exact laws, in the space of velocities.

Each row's law is linearised as Δλ = change − gain·J·Δv, which gives (M + Jᵀ·gain·J)·Δv = Jᵀ·change. A component
within its bounds has the gain κ/w. That copes with redundant rows, and its effect vanishes with Δλ, so nothing creeps.
"""

import math

from torsor.compiler import Mat, Vec, compiled, compiled_loop, for_every_lane, in_any_lane
from torsor.solver.block_lu import SOUND, entry, factor, solve
from torsor.solver.projection import disc, is_apart, project, residuals
from torsor.solver.rows import (
    BOUNDED,
    CONE,
    SPIN,
    TOLERANCE,
    Row,
    System,
    apply_impulses,
    plus_transposed,
    row_velocity,
)
from torsor.spatial.compiled import diagonal, diagonal_of, plus_diagonal, plus_product, transposed, where

NEAR = 1e-3  # In m/s: a residual from which Newton's method converges at once.
# In m/s. Under this, what is left is how redundant rows share their load. That takes a stiff κ, and a pivot at a time.
_SETTLING = 1e-2
_MOST_SHARING = 8  # Iterations for the shares of the load, once the velocities have converged.
_CLEARLY = 0.8  # Of the least merit so far: one above this is no progress.
# For so many iterations, a rigid joint row's ρ is so much larger. That saves a sixth of them under dry friction.
_BOLD_ITERATIONS, _BOLDNESS = 3, 10.0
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
    kappa = KAPPA
    system.is_factored = False
    least, nearest = merit, system.residual
    for row in rows:
        row.best = row.impulse
    sharing = 0  # Once it has converged, the last iteration that may go to the shares.
    stall = 0  # The iterations since the merit last fell clearly below its least.
    for count in range(most):
        system.newton_iterations += 1
        for r in range(len(rows)):
            row = rows[r]
            if row.is_there and not is_apart(row):
                linearise(row, _trial(row, count), kappa)
                if row.law == SPIN:
                    follow_load(row, rows[r - 1])
            else:
                row.acts = False
        if not factor_matrix(system):
            break
        take_step(system)
        is_slight = kappa <= KAPPA and system.residual <= NEAR  # If not, κ costs it digits that the momentum shows.
        if is_slight or system.has_give:
            system.has_drifted |= not is_slight
            _add_step(system)
        else:
            apply_impulses(system)
        before, is_settling = merit, system.residual <= _SETTLING
        merit = residuals(system)
        is_exact = kappa >= KAPPA
        if merit > before and system.residual > system.tolerance:
            _shorten(system, 1.0 if is_settling else 1 / max(stall, 2))
            merit = residuals(system)
            is_exact = False
        system.is_shared &= is_exact
        if system.residual <= system.tolerance:
            sharing = sharing or count + _MOST_SHARING
            if system.has_give:
                system.is_shared = _is_shared(system, is_exact)
            if system.is_shared or not system.has_give or count >= sharing or count == most - 1:
                system.is_factored = True
                return True
            least, before, kappa = math.inf, merit, max(kappa, KAPPA)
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
def _is_shared(system: System, is_exact: bool) -> bool:
    """Whether the last step left the contacts with the shares of the load that their give asks for.

    The residual cannot tell, since a wrong share shows in it κ times smaller. So the step must have been whole and
    undamped, and have left no idle contact closing. Even where nothing slips, no friction may be left at its limit
    against its own give, or a body would rest with its corners pushing at each other.
    """
    is_relaxed = True
    for row in system.rows[: system.row_count]:
        if row.law == CONE and row.is_there and row.give.x > 0:
            is_exact &= (row.acts and row.gain.x.x > 0) or row.u.x >= -system.tolerance / KAPPA
            is_relaxed &= not (row.acts and _slips(row) and row.u.y * row.impulse.y + row.u.z * row.impulse.z > 0)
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
def chord(system: System) -> float:
    """Takes a step with the last factors and gains, unless it leads far off. Returns the merit.

    The step is exact if no row changes from one case of its law to another.
    """
    pressure = 0.0
    for row in system.rows[: system.row_count]:
        row.best = row.impulse
        if row.acts:
            u, excess = row_velocity(system, row), Vec(0, 0, 0)
            if row.law == CONE:
                u, excess = _from_slip(row, u)
            row.change = -excess - _response(row, u, pressure)
        pressure = -row.change.x if row.acts else 0.0
    take_step(system)
    _add_step(system)
    merit = residuals(system)
    if system.residual <= NEAR:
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
    if not (square > 0 and _slips(row)):
        return u, Vec(0, 0, 0)
    return u - (u @ friction) / square * friction, (1 - row.friction * row.impulse.x / math.sqrt(square)) * friction


@compiled
def _add_step(system: System) -> None:
    for member in system.members[: system.member_count]:
        for k in range(member.first, member.stop):
            system.v[k] += system.step[system.local[k]]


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
            response = _response(row, moved, pressure)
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


@compiled
def _response(row: Row, u: Vec, pressure: float) -> Vec:
    """gain·u. `pressure` is the first component of that of the row before."""
    if row.law == BOUNDED:
        return row.firmness * u
    return row.gain @ u + pressure * row.drag if row.law == SPIN else row.gain @ u


@compiled
def follow_load(row: Row, contact: Row) -> None:
    """Adds to a SPIN row that has been linearised how its bounds change with its contact's normal impulse."""
    zero = Vec(0, 0, 0)
    z = row.impulse - row.u * row.per_w
    length = math.sqrt(z.y * z.y + z.z * z.z)
    rolling = row.friction / length if length >= row.high.y > 0 else 0.0
    twisting = math.copysign(row.twisting, z.x) if abs(z.x) >= row.high.x > 0 else 0.0
    row.drag = Vec(twisting, rolling * z.y, rolling * z.z) if contact.acts else zero
    if contact.acts:
        load = max(project(contact, contact.impulse - contact.u * contact.per_w).x, 0.0)  # That its bounds are for.
        row.change += (contact.impulse.x + contact.change.x - load) * row.drag
    row.acts |= not abs(row.drag) <= zero


@compiled
def _trial(row: Row, count: int) -> Vec:
    """The point z = λ − ρ·u whose projection says which case of its law a row is in. ρ is 1/w, but for two guesses.

    A joint that is reversing seldom stops, so at first its speed decides. And a step along the tangent takes a friction
    that slips out of its cone, which is no reason to think that it still does.
    """
    impulse, rho = row.impulse, row.per_w
    if row.law == BOUNDED and count < _BOLD_ITERATIONS:
        rho = where(row.compliance, rho, _BOLDNESS * rho)
    z = impulse - row.u * rho
    if row.law == CONE and count and row.acts and _slips(row):
        friction = Vec(0, impulse.y, impulse.z)
        radius, size = disc(row, max(z.x, 0.0)), math.sqrt(friction @ friction)
        z -= (1 - radius / size if size > radius else 0.0) * friction
    return z


@compiled
def _slips(row: Row) -> bool:
    """Whether a contact that acts was linearised as slipping."""
    return (row.gain.x.y != 0) | (row.gain.x.z != 0)


@compiled
def linearise(row: Row, z: Vec, kappa: float) -> None:
    """Sets the row's change and gain, for the case of its law that z is in."""
    zero = Vec(0, 0, 0)
    holds = (z - row.low).min(row.high - z)
    bounded = z.max(row.low).min(row.high)
    firm = (kappa * row.per_w).min(Vec(1, 1, 1) / (row.compliance + row.give))  # Exact, where those do κ's job.
    gain = where(holds, firm, zero)
    change = where(holds, -firm * row.u, bounded - row.impulse)
    if row.law == BOUNDED:
        row.firmness = gain
    else:
        radius = disc(row, bounded.x)
        length = math.sqrt(z.y * z.y + z.z * z.z)
        coupled = Vec(gain.x, 0, 0)
        across = 0.0
        if length < radius:
            gain = Vec(gain.x, firm.y, firm.z)
            change = Vec(change.x, -firm.y * row.u.y, -firm.z * row.u.z)
        elif radius > 0:  # It slips, and its friction can only turn.
            cosine, sine = z.y / length, z.z / length
            turning = min(firm.y, radius / (row.w.y * (length - radius)))
            size, turn = disc(row, row.impulse.x + change.x), turning * (cosine * row.u.z - sine * row.u.y)
            change = Vec(
                change.x, size * cosine + turn * sine - row.impulse.y, size * sine - turn * cosine - row.impulse.z
            )
            drag = gain.x * (row.friction if row.law == CONE else 0.0)
            coupled = Vec(gain.x, drag * cosine, drag * sine)
            gain, across = Vec(gain.x, turning * sine * sine, turning * cosine * cosine), -turning * cosine * sine
        else:
            gain = Vec(gain.x, 0, 0)
            change = Vec(change.x, -row.impulse.y, -row.impulse.z)
        row.gain = Mat(coupled, Vec(0, gain.y, across), Vec(0, across, gain.z))
    row.change = change
    row.acts = not gain + abs(change) <= zero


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


@compiled
def _shorten(system: System, share: float) -> None:
    """Takes the last step back to where the first impulse left its bounds, or to this share of it if that is less.

    Redundant rows trade load at no cost in velocity, so a full step overshoots by far along such a trade.
    """
    rows = system.rows[: system.row_count]
    for row in rows:
        if row.acts:
            share = min(share, _share_within(row, row.impulse - row.change, row.change))
    if share == 1:
        return
    share = max(share * (1 + _PAST), _SHORTEST)
    for row in rows:
        if row.acts:
            row.impulse -= (1 - share) * row.change
    apply_impulses(system)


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
