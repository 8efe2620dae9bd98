"""Linearises each row's law for Newton's method, as Δλ = change − gain·J·Δv.

A component within its bounds has the gain κ/w. That copes with redundant rows, and its effect vanishes with Δλ, so
nothing creeps.
"""

import math

from torsor.compiler import Mat, Vec, compiled
from torsor.solver.projection import disc, project, springs_of
from torsor.solver.rows import (
    BOUNDED,
    CONE,
    SPIN,
    Row,
)
from torsor.spatial.compiled import where

# For so many iterations, a rigid joint row's ρ is so much larger. That saves a sixth of them under dry friction.
_BOLD_ITERATIONS, _BOLDNESS = 3, 10.0


@compiled
def response_of(row: Row, u: Vec, pressure: float) -> Vec:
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
def trial_point(row: Row, count: int, is_far: bool) -> Vec:
    """The point z = λ − ρ·u whose projection says which case of its law a row is in. ρ is 1/w, but for two guesses.

    A joint that is reversing seldom stops, so at first its speed decides. And a step along the tangent takes a friction
    that slips out of its cone, which is no reason to think that it still does. Near the solution that guess is
    not made, since a friction that barely slips would then go back and forth for ever.
    """
    impulse, rho = row.impulse, row.per_w
    if row.law == BOUNDED and count < _BOLD_ITERATIONS:
        rho = where(row.compliance, rho, _BOLDNESS * rho)
    z = impulse - row.u * rho
    if row.law == CONE and count and is_far and row.acts and was_slipping(row):
        friction = Vec(0, impulse.y, impulse.z)
        radius, size = disc(row, max(z.x, 0.0)), math.sqrt(friction @ friction)
        z -= (1 - radius / size if size > radius else 0.0) * friction
    return z


@compiled
def was_slipping(row: Row) -> bool:
    """Whether a contact that acts was linearised as slipping."""
    return (row.gain.x.y != 0) | (row.gain.x.z != 0)


@compiled
def linearise(row: Row, z: Vec, kappa: float) -> None:
    """Sets the row's change and gain, for the case of its law that z is in."""
    zero = Vec(0, 0, 0)
    holds = (z - row.low).min(row.high - z)
    bounded = z.max(row.low).min(row.high)
    stiffest = kappa * row.per_w * springs_of(row)
    firm = stiffest.min(Vec(1, 1, 1) / (row.compliance + row.give))  # Exact, where those do κ's job.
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
            turning = min(firm.y, radius / (row.w.y * (length - radius) + row.give.y * radius))
            slip = row.u - row.give * row.impulse  # The give is in series with the turning.
            size, turn = disc(row, row.impulse.x + change.x), turning * (cosine * slip.z - sine * slip.y)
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
