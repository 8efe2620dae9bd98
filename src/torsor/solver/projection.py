"""The projection onto each law, and the residual of λ = project(λ − u/w) (Alart and Curnier 1991)."""

import math

from torsor.compiler import Mat, Vec, compiled, compiled_loop
from torsor.solver.rows import BOUNDED, CONE, SPIN, Row, System, row_velocity
from torsor.spatial.compiled import diagonal_of, largest, where

_IMMOVABLE = 1e-12  # The least w, for a row that nothing can move.
# Rolling friction has so many times the give of the rest. It then takes 1% of a moment that a flat face can bear by its
# pressure, and one step with the same factors still leaves only 0.3% of that give.
_ROLLING = 300.0


@compiled
def weight_of(system: System, row: Row) -> Vec:
    """Σ J²/M_kk, for each component."""
    w = Vec(0, 0, 0)
    for k in range(row.blocks.first, row.blocks.stop):
        J = system.blocks[k].block
        scales = system.inverse_mass_diagonal[system.blocks[k].triple]
        if row.is_diagonal:
            return diagonal_of(J) * diagonal_of(J) * scales
        w += Mat(J.x * J.x, J.y * J.y, J.z * J.z) @ scales
    return w


@compiled
def set_weights(system: System) -> None:
    """w has the compliance too. A cone's components share their mean, so that no heading is preferred.

    The contacts between two links share their largest, so that their gives are those of equal springs.
    """
    rows = system.rows[: system.row_count]
    system.give = 0.0
    for row in rows:
        w = weight_of(system, row)
        row.w = w if row.law == BOUNDED else Vec(1, 1, 1) * (w @ Vec(1, 1, 1) / 3)
    for r in range(len(rows)):
        if rows[r].peer:
            rows[r + rows[r].peer].w = rows[r + rows[r].peer].w.max(rows[r].w)
    for r in range(len(rows) - 1, -1, -1):
        if rows[r].peer:
            rows[r].w = rows[r + rows[r].peer].w
    for row in rows:
        row.w += row.compliance + _IMMOVABLE
        row.per_w = Vec(1, 1, 1) / row.w
        row.give = Vec(0, 0, 0)


@compiled
def springs_of(row: Row) -> Vec:
    """The stiffness of each component in sharing a load, as a share of the usual."""
    return row.spring * (Vec(1, 1 / _ROLLING, 1 / _ROLLING) if row.law == SPIN else Vec(1, 1, 1))


@compiled
def set_give(system: System, share: float) -> None:
    """Gives the rigid components of contacts a compliance that is this share of their w, and adds it to their u."""
    system.give = share
    for row in system.rows[: system.row_count]:
        if row.law != BOUNDED:
            row.give = where(row.compliance, Vec(0, 0, 0), share * row.w / springs_of(row))
            row.u += row.give * (row.impulse - row.preload)


@compiled
def bound_spin_row(row: Row, normal_impulse: float) -> None:
    """Bounds a SPIN row by its contact's impulse."""
    row.high = max(normal_impulse, 0.0) * Vec(row.twisting, row.friction, row.friction)
    row.low = -row.high


@compiled
def disc(row: Row, normal_impulse: float) -> float:
    """The radius that the second and third components are within."""
    return row.friction * normal_impulse if row.law == CONE else row.high.y


@compiled
def project(row: Row, z: Vec) -> Vec:
    """The normal is clamped on its own. The nearest point of the whole cone would lift a sliding body."""
    bounded = z.max(row.low).min(row.high)
    if row.law == BOUNDED:
        return bounded
    radius = disc(row, bounded.x)
    square = z.y * z.y + z.z * z.z
    scale = 1.0 if square <= radius * radius else radius / math.sqrt(square) if radius > 0 else 0.0
    return Vec(bounded.x, scale * z.y, scale * z.z)


@compiled
def is_apart(row: Row) -> bool:
    """Whether it is a contact that bears nothing and is not closing, as most are that were found ahead of time."""
    return row.law == CONE and row.u.x >= 0 and abs(row.impulse) <= Vec(0, 0, 0)


@compiled_loop
def residuals(system: System) -> float:
    """Finds each row's u, and the largest residual r = w·‖λ − project(λ − u/w)‖. Returns Σ r²/w."""
    worst = 0.0
    merit = 0.0
    normal_impulse = 0.0
    for r in range(system.row_count):
        row = system.rows[r]
        if not row.is_there:
            continue
        row.u = u = row_velocity(system, row)
        if is_apart(row):
            normal_impulse = 0.0
            continue
        if row.law == SPIN:
            bound_spin_row(row, normal_impulse)
        allowed = project(row, row.impulse - u * row.per_w)
        excess = row.impulse - allowed
        normal_impulse = allowed.x
        residual = row.w * excess
        worst = max(worst, largest(residual * residual) if row.law == BOUNDED else residual @ residual)
        merit += residual @ excess
    system.residual = math.sqrt(worst) if merit < math.inf else math.inf
    return merit
