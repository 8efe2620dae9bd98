"""Projected Gauss-Seidel (PGS), or sequential impulses: each row in turn obeys its law, given the others."""

import math

from torsor.compiler import Mat, Vec, compiled, compiled_loop
from torsor.solver.block_lu import solve
from torsor.solver.projection import bound_spin_row, project, residuals
from torsor.solver.rows import (
    BOUNDED,
    CONE,
    SPIN,
    TOLERANCE,
    Row,
    Span,
    System,
    apply_impulses,
    jacobian_times,
    row_velocity,
)
from torsor.spatial.compiled import axis, clamp, diagonal, diagonal_of, largest, plus, transposed
from torsor.status import Status

_FULL = -1
_PLAIN_ITERATIONS = 3  # The last ones, which bring every impulse back within its law.
STRIDE = 16  # Neighbouring rows share bodies. Taken this far apart, the processor can work on several at once.


@compiled_loop
def pgs(system: System, most: int) -> Status:
    """Runs PGS from the rows' impulses, for at most that many iterations."""
    status = prepare_relaxation(system)
    if status:
        return status
    _nncg_step(system, 0.0)
    last = 0.0
    for k in range(most):
        system.pgs_iterations += 1
        moved, size = _iterate(system)
        if moved <= TOLERANCE / 10:
            break
        if k < most - _PLAIN_ITERATIONS:
            _nncg_step(system, size / last if size < last else 0.0)
        last = size
    add_no_energy(system)
    residuals(system)
    return Status.OK


@compiled
def prepare_relaxation(system: System) -> Status:
    """Finds what `relax` needs of each row, and starts from impulses that are within their laws."""
    system.is_factored = False
    count = _invert_masses(system)
    for row in system.rows[: system.row_count]:
        count = _find_responses(system, row, count)
        if count == _FULL:
            return Status.NO_ROOM_FOR_RESPONSES
    project_impulses(system)
    return Status.OK


@compiled
def project_impulses(system: System) -> float:
    """Brings each impulse within its law, and finds v. Returns Σ w·Δλ²."""
    rows = system.rows
    size = 0.0
    for r in range(system.row_count):
        if rows[r].law == SPIN:
            bound_spin_row(rows[r], rows[r - 1].impulse.x)
        allowed = project(rows[r], rows[r].impulse)
        size += (rows[r].w * (allowed - rows[r].impulse)) @ (allowed - rows[r].impulse)
        rows[r].impulse = allowed
    apply_impulses(system)
    return size


@compiled
def _invert_masses(system: System) -> int:
    """Lays each member's M⁻¹ at the start of the responses, with a triple's blocks from `links`. Returns their end."""
    blocks = system.responses
    x = system.v
    count = 0
    for m in range(system.member_count):
        first, stop = system.members[m]
        for column in range(first, stop):
            system.links[column] = count
            count = count + stop - first
            if count > len(blocks):
                return _FULL
            for component in range(3):
                for k in range(first, stop):
                    x[k] = axis(component) if k == column else Vec(0, 0, 0)
                solve(system.factors, first, stop, x)
                for k in range(first, stop):  # Each component's column goes in last, and moves the others up.
                    inverse = blocks[count - stop + k]
                    inverse.block = Mat(inverse.block.y, inverse.block.z, x[k])
    return count


@compiled
def _find_responses(system: System, row: Row, first: int) -> int:
    """Lays out M⁻¹·Jᵀ from `first`, and returns where it ends. The row's gain becomes J·M⁻¹·Jᵀ + compliance."""
    blocks = system.blocks[row.blocks.first : row.blocks.stop]
    responses = system.responses
    stop = first
    A = diagonal(row.compliance + row.give)
    if first == _FULL:
        return _FULL
    for t in range(len(blocks)):
        owner = system.owners[blocks[t].triple]
        start = first
        while start < stop and responses[start].triple != owner.first:
            start += 1
        is_new = start == stop
        stop = max(stop, start + owner.stop - owner.first)
        if stop > len(responses):
            return _FULL
        Jt = transposed(blocks[t].block)
        inverse = responses[system.links[blocks[t].triple] :]
        for k in range(owner.stop - owner.first):
            response = responses[start + k]
            block = inverse[k].block @ Jt
            response.triple, response.block = owner.first + k, block if is_new else plus(response.block, block)
    for t in range(len(blocks)):
        k = first
        while responses[k].triple != blocks[t].triple:
            k += 1
        A = plus(A, blocks[t].block @ responses[k].block)

    # The two tangents step as one, by their largest eigenvalue, so that friction stays against the slip.
    tangents = (A.y.y + A.z.z) / 2 + math.sqrt((A.y.y - A.z.z) ** 2 / 4 + A.y.z**2)
    stiffest = diagonal_of(A) if row.law == BOUNDED else Vec(A.x.x, tangents, tangents)
    row.responses, row.gain, row.change = Span(first, stop), A, Vec(1, 1, 1) / stiffest.max(1e-6 * row.w)
    return stop


@compiled
def _iterate(system: System) -> tuple[float, float]:
    """Returns the largest change of a row's own velocity, and Σ w·Δλ². Each row's Δλ is left in its u."""
    moved = Vec(0, 0, 0)
    r = -STRIDE
    size = 0.0
    for _ in range(system.row_count):
        r = r + STRIDE if r + STRIDE < system.row_count else r % STRIDE + 1
        row = system.rows[r]
        change = relax(system, r)
        row.u = change
        moved = moved.max(abs(change * row.w))
        size += (change * row.w) @ change
    return largest(moved), size


@compiled
def relax(system: System, r: int) -> Vec:
    """Has one row obey its law, given the others. Changes v to match, and returns Δλ."""
    row = system.rows[r]
    responses = system.responses
    v = system.v
    old = row.impulse
    A = row.gain
    rate = row.change
    if row.law == SPIN:
        bound_spin_row(row, system.rows[r - 1].impulse.x)
    u = row_velocity(system, row)
    x = clamp(old.x - rate.x * u.x, row.low.x, row.high.x)
    if row.law == CONE and x == 0 and old @ old == 0:
        return old
    u += (x - old.x) * A.x
    if row.law == BOUNDED:
        y = clamp(old.y - rate.y * u.y, row.low.y, row.high.y)
        new = Vec(x, y, clamp(old.z - rate.z * (u.z + (y - old.y) * A.y.z), row.low.z, row.high.z))
    else:
        new = project(row, Vec(x, old.y - rate.y * u.y, old.z - rate.z * u.z))
    change = new - old
    row.impulse = new
    for k in range(row.responses.first, row.responses.stop):
        v[responses[k].triple] += responses[k].block @ change
    return change


@compiled
def _nncg_step(system: System, beta: float) -> None:
    """Takes a nonsmooth nonlinear conjugate gradient (NNCG) step (Silcowitz-Hansen, Niebe and Erleben 2010).

    The way is kept for the impulses in each row's `best`, and for the velocities that go with them in `heading`.
    """
    zero = Vec(0, 0, 0)
    for r in range(system.row_count):
        row = system.rows[r]
        onward = beta * row.best if beta else zero
        row.impulse += onward
        row.best = onward + row.u
    for m in range(system.member_count):
        for k in range(system.members[m].first, system.members[m].stop):
            onward = beta * system.heading[k] if beta else zero
            system.heading[k] = onward + system.v[k] - system.step[k]
            system.v[k] = system.step[k] = system.v[k] + onward


@compiled_loop
def add_no_energy(system: System) -> None:
    """Scales down impulses that do work, as those that have not converged may.

    Scaled by α, they do α·(λ·u_free) + α²·(λ·J·Δv)/2 of it.
    """
    linear = 0.0
    square = 0.0
    for r in range(system.row_count):
        row = system.rows[r]
        free = jacobian_times(system.blocks, row.blocks, system.v_free)
        linear += row.impulse @ (free + row.b)
        square += row.impulse @ (jacobian_times(system.blocks, row.blocks, system.v) - free)
    if linear + square / 2 > 0 and square > 0:
        for r in range(system.row_count):
            system.rows[r].impulse *= max(-2 * linear / square, 0.0)
        apply_impulses(system)
