"""The rows that are within one mechanism: its stops, dry friction, drives and loops."""

import math

from torsor.constraints.rows import BOUNDED, Row, add_block, new_row
from torsor.simulation.engine.contact_rows import GENTLE_PUSH, PUSH_STEPS, RIGID
from torsor.simulation.engine.drives import force_at
from torsor.simulation.engine.plan import (
    AT_LOWER,
    AT_UPPER,
    JOINT_ROWS,
    OF_FRICTION,
    OF_GOVERNOR,
    OF_SERVO,
    Mechanism,
    Plan,
)
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Drive, Workspace
from torsor.spatial.compiled import diagonal, diagonal_of, largest, where
from torsor.tracing.loops import Vec, compiled

_NEAR_STOP = 0.15  # In rad or m. A joint this near has a row whatever its speed, since an impact may come.
_PUSH_RATE, _JOINT_PUSH = 10.0, 1.0  # A joint past a limit comes back faster the further it is, up to this speed.


@compiled
def add_joint_rows(plan: Plan, state: State, work: Workspace, mechanism: Mechanism) -> None:
    (first, stop), system, h = mechanism.triples, work.system, plan.h
    if mechanism.impulses.first == mechanism.impulses.stop:
        return
    for k in range(first, stop):
        home, servo, settings = mechanism.impulses.first + JOINT_ROWS * (k - first), work.servos[k], state.settings[k]
        v, force = state.v[k], where(servo.damping, force_at(servo, state.v[k]), work.applied[k])
        fastest = abs(system.v_free[k]) + 4 * h * abs(force * diagonal_of(system.factors.diagonal[k]))
        reach = 2 * h * fastest + _NEAR_STOP
        _add_stop(state, work, k, home + AT_LOWER, work.positions[k] - plan.joints[k].lower, reach, 1.0, h)
        _add_stop(state, work, k, home + AT_UPPER, plan.joints[k].upper - work.positions[k], reach, -1.0, h)
        if largest(settings.friction) > 0:
            row = _on_triple(state, work, k, home + OF_FRICTION, Vec(1, 1, 1))
            row.low, row.high = -h * settings.friction, h * settings.friction
        if largest(servo.damping) > 0:
            _make_drive(_on_triple(state, work, k, home + OF_SERVO, Vec(1, 1, 1)), servo, h)
        if not fastest <= settings.velocity:  # The governor takes away what would drive a joint past its speed.
            way, limit = Vec(1, 1, 1).copysign(force), settings.velocity.min(2 * (fastest + abs(v)))
            drives = (way * where(servo.damping, force_at(servo, way * limit), force)).max(Vec(0, 0, 0))
            row = _on_triple(state, work, k, home + OF_GOVERNOR, Vec(1, 1, 1))
            row.b, row.high = -way * limit, where(settings.velocity - limit, Vec(0, 0, 0), h * drives)
            row.low, row.high = (-way * row.high).min(Vec(0, 0, 0)), (-way * row.high).max(Vec(0, 0, 0))
    for g in range(mechanism.motors.first, mechanism.motors.stop):
        if largest(work.motors[g].damping) > 0:
            home = mechanism.impulses.stop - mechanism.motors.stop + g
            row = new_row(system, BOUNDED, home, state.impulses[home])
            for t in range(plan.motors[g].terms.first, plan.motors[g].terms.stop):
                add_block(system, row, plan.gears[t].triple, plan.gears[t].block)
            _make_drive(row, work.motors[g], h)
    for g in range(mechanism.loops.first, mechanism.loops.stop):
        row, most = add_loop_row(plan, state, work, mechanism, g), Vec(1, 1, 1) * GENTLE_PUSH
        row.b = (work.loop_errors[2 * g] / h).max(-most).min(most) + work.loop_errors[2 * g + 1] / h


@compiled
def add_loop_row(plan: Plan, state: State, work: Workspace, mechanism: Mechanism, g: int) -> Row:
    """It keeps the errors as they are. A little compliance keeps the forces finite where rows disagree."""
    home = mechanism.impulses.first + JOINT_ROWS * (mechanism.triples.stop - mechanism.triples.first)
    home += g - mechanism.loops.first
    row = new_row(work.system, BOUNDED, home, state.impulses[home])
    for t in range(plan.loops[g].first, plan.loops[g].stop):
        add_block(work.system, row, plan.loop_triples[t], work.loop_blocks[t])
    row.compliance = Vec(1, 1, 1) / (PUSH_STEPS * RIGID * plan.h**2)
    return row


@compiled
def _on_triple(state: State, work: Workspace, triple: int, home: int, signs: Vec) -> Row:
    row = new_row(work.system, BOUNDED, home, state.impulses[home])
    add_block(work.system, row, triple, diagonal(signs))
    return row


@compiled
def _add_stop(state: State, work: Workspace, k: int, home: int, gap: Vec, reach: Vec, sign: float, h: float) -> None:
    """As a rigid contact with no friction."""
    if not reach <= gap:
        row, zero = _on_triple(state, work, k, home, Vec(sign, sign, sign)), Vec(0, 0, 0)
        push = (-_PUSH_RATE * gap + GENTLE_PUSH).min(zero + _JOINT_PUSH)
        row.b = where(gap, gap.min(reach) / h, (gap / (PUSH_STEPS * h)).max(-push))
        row.compliance, row.low = zero + 1 / (PUSH_STEPS * RIGID * h * h), zero
        row.high = where(reach - gap, zero + math.inf, zero)


@compiled
def _make_drive(row: Row, drive: Drive, h: float) -> None:
    """λ = h·(push − damping·rate) is rate − push/damping + λ/(h·damping) = 0. A lane with no damping is off."""
    zero, damping = Vec(0, 0, 0), where(drive.damping, drive.damping, Vec(1, 1, 1))
    row.b, row.compliance = -drive.push / damping, Vec(1, 1, 1) / (h * damping)
    row.low, row.high = where(drive.damping, h * drive.low, zero), where(drive.damping, h * drive.high, zero)


@compiled
def note_joint_row(plan: Plan, work: Workspace, mechanism: Mechanism, row: Row) -> None:
    """Keeps its impulse, and counts that of a drive as applied."""
    work.impulses[row.home], place = row.impulse, row.home - mechanism.impulses.first
    is_of_triple = place < JOINT_ROWS * (mechanism.triples.stop - mechanism.triples.first)
    is_motor = row.home >= mechanism.impulses.stop - (mechanism.motors.stop - mechanism.motors.first)
    if is_motor or (is_of_triple and place % JOINT_ROWS >= OF_SERVO):
        for t in range(row.terms.first, row.terms.stop):
            work.applied[work.system.terms[t].triple] += row.impulse @ work.system.terms[t].block / plan.h
