"""Advances one island through a step. That is one substep, unless the island cannot be trusted over so long.

It is split where a link would turn too far, where it would make energy, and at the time of an impact. Each rule looks
at this island alone, and counts work, never time.
"""

import math

import numpy as np

from torsor.compiler import Buffer, Vec, compiled, compiled_loop, in_lanes
from torsor.simulation.engine.activation import (
    AT_ONCE,
    CROWD,
    can_bounce,
    choose_contacts,
    review_contacts,
    stops_unsolved,
)
from torsor.simulation.engine.conservation import contacts_make_energy, finish, makes_energy, sum_substep
from torsor.simulation.engine.constraint_solve import has_room_for_rows, solve_constraints
from torsor.simulation.engine.contact_report import clear_report, report_impulses
from torsor.simulation.engine.contact_rows import contact_frame
from torsor.simulation.engine.divergence import has_diverged
from torsor.simulation.engine.efforts import rows_of, sum_drives
from torsor.simulation.engine.flows import is_jolted, note_motion
from torsor.simulation.engine.grasps import GRASP_TURN, grasp_spin
from torsor.simulation.engine.impacts import strike
from torsor.simulation.engine.placement import place_island, place_scripted
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import is_plain_ball, prepare_step
from torsor.simulation.engine.state import AWAKE, State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.rows import CONE
from torsor.solver.strategy import FAR_OFF
from torsor.status import Status

_FARTHEST_TURN = 0.3  # In radians. A gyroscope precesses too slowly by θ²/8, which is then 1.1%.
_MOST_SUBSTEPS = 1024
_MOST_FOR_SOLVER = 4  # Of those, for a solve that fails. Its problem changes with the step, but gets no easier.
_MOST_FOR_CONTACTS = 32  # For contacts that do work. That falls as h², so what is then left has another cause.
# A stop costs a solve of every member. A step stops at any hit until that has cost CROWD solves of a member, and at a
# bounce until it has cost so many. Then it takes all the bounces that are still due at once, in up to so many passes.
_MOST_STOPPED, _MOST_PASSES = 256, 32
_FEWEST_STOPS = 32  # That any island may have for hits that would be deep by the middle.
_MOST_REVIEWS = 8
_ON_TIME = 1e-3  # Of a substep that was cut to end at an impact: how far short of its end that may then come.


@compiled_loop
def advance_island(model: SimModel, state: State, work: Workspace) -> Status:
    """Takes the members from the state to `work.q` and `work.v`, starting from the whole step's middle."""
    island = work.island
    status = _begin(model, state, work)
    if not (status or in_lanes()) and work.hold_still is not None and work.hold_still(model, state, work):
        return Status.OK
    left = longest = model.h
    until = math.inf  # The time to the next impact, once that is known.
    stops = passes = 0
    is_split = has_missed = False
    while left > AT_ONCE**2 * model.h and not status:
        island.h = min(until, left / max(np.ceil(left / longest - AT_ONCE), 1.0))
        ends_in_impact = island.h == until
        island.horizon = island.h / 2 if ends_in_impact else island.h
        island.may_split = (stops + 1) * len(island.members) <= CROWD
        island.is_last = passes >= _MOST_PASSES
        status = (
            place_island(model, state, work, model.h - left, island.h) if is_split else has_room_for_rows(model, work)
        )
        trusted = _turning_time(model, work, work.flows)
        if not status and _is_sound(model, work, trusted):
            status, trusted = _solve(model, state, work, is_split)
        elif not (status or in_lanes()):
            choose_contacts(model, state.space, work)  # For the early hits, which the next placement must know of.
        is_sound, is_clear = _is_sound(model, work, trusted), _is_clear(work)
        if status or in_lanes():
            return status or (Status.OK if is_sound and is_clear else Status.BEYOND_LANES)
        if not is_split and not (is_sound and is_clear):
            is_split = work.is_split = True
            clear_report(state, work)
        if not is_sound:
            longest = max(min(trusted, island.h) * (1 - _ON_TIME), model.h / _MOST_SUBSTEPS)
            continue
        if is_clear:
            longest = (
                max(min(2 * longest, _turning_time(model, work, work.new_flows)), model.h / _MOST_SUBSTEPS)
                if is_split
                else longest
            )
            left -= island.h
            until -= island.h
            island.was_struck = False
            if not ends_in_impact:
                continue
        may_stop = stops * len(island.members) < _MOST_STOPPED or (stops < _FEWEST_STOPS and _has_early_hit(work))
        may_stop |= has_missed
        has_missed = False
        stops += int(not is_clear)
        if not is_clear and may_stop and island.impact_time > AT_ONCE * island.h:
            until = island.impact_time
            continue
        is_exact = is_clear or may_stop
        status = _strike(model, state, work, model.h - left, 0.0 if is_exact else left)
        has_missed = not (is_exact or island.has_bounced) and _can_any_bounce(work)  # Then the next stop is exact.
        passes += 0 if is_exact else 1 if island.has_bounced or has_missed else _MOST_PASSES
        until = math.inf
    if is_split and not status:
        place_scripted(model, state, work, 0.0, model.h, model.h)
    return status


@compiled
def _begin(model: SimModel, state: State, work: Workspace) -> Status:
    island = work.island
    island.warm_h = model.h
    island.was_struck = island.has_pieces = False
    island.impact_time = math.inf
    for m in island.members:
        mechanism = model.mechanisms[m]
        status = Status.OK if in_lanes() or state.sleep[m] == AWAKE else prepare_step(model, state, work, m)
        if status:
            return status
        for k in range(mechanism.triples.first, mechanism.triples.stop):
            work.mean_applied[k] = Vec(0, 0, 0)
        for homes in (mechanism.impulses, mechanism.tie_impulses):
            for home in range(homes.first, homes.stop):
                work.warm[home] = state.impulses[home]
                work.impulses[home] = Vec(0, 0, 0)
    return Status.OK


@compiled
def _is_shortest(model: SimModel, work: Workspace) -> bool:
    return work.island.h <= model.h / _MOST_SUBSTEPS * (1 + _ON_TIME)


@compiled
def _is_sound(model: SimModel, work: Workspace, trusted: float) -> bool:
    return work.island.h <= trusted or _is_shortest(model, work)


@compiled
def _is_clear(work: Workspace) -> bool:
    """Whether no impact comes before the substep's end. One that was cut to end in an impact has a nearer horizon."""
    island = work.island
    return island.impact_time >= island.h * (1 - _ON_TIME if island.horizon < island.h else 1.0)


@compiled
def _has_early_hit(work: Workspace) -> bool:
    """Whether a pair would be deep in the other by the middle, and cannot be struck from where it starts."""
    has_any = False
    for pair in work.island.pairs:
        has_any |= pair.early_hit.time < math.inf and pair.material.restitution == 0
    return has_any


@compiled
def _can_any_bounce(work: Workspace) -> bool:
    can_any = False
    for pair in work.island.pairs:
        can_any |= can_bounce(pair)
    return can_any


@compiled
def _turning_time(model: SimModel, work: Workspace, flows: Buffer[Flow]) -> float:
    """The time in which the fastest frame turns as far as a substep may."""
    square = 0.0
    for m in work.island.members:
        mechanism = model.mechanisms[m]
        if not is_plain_ball(work, mechanism):
            for flow in flows[mechanism.frames.first : mechanism.frames.stop]:
                square = max(square, flow.spin @ flow.spin)
    return _FARTHEST_TURN / math.sqrt(square)


@compiled
def _holding_time(model: SimModel, state: State, work: Workspace, flows: Buffer[Flow], turning_time: float) -> float:
    """The time in which a grasp turns as far as it may, or inf if none can within the substep."""
    if GRASP_TURN / _FARTHEST_TURN * turning_time >= work.island.h or len(work.island.members) > CROWD:
        return math.inf
    return GRASP_TURN / grasp_spin(model, state.space, work, flows)


@compiled
def _solve(model: SimModel, state: State, work: Workspace, is_split: bool) -> tuple[Status, float]:
    """Solves a substep, and again for as long as its motion meets contacts that were only watched.

    Gives how long it may be, and keeps it if it is sound and clear. In SIMD lanes, a world must be done with its rows
    before the others go round again and make theirs anew.
    """
    island = work.island
    work.system.newton_iterations = work.system.pgs_iterations = 0
    choose_contacts(model, state.space, work)
    if in_lanes() and island.has_pieces:
        return Status.BEYOND_LANES, 0.0
    if not in_lanes() and stops_unsolved(island):
        return Status.OK, math.inf
    holding = _holding_time(model, state, work, work.flows, _turning_time(model, work, work.flows))
    if not _is_sound(model, work, holding):
        return Status.OK, holding  # Unsolved, since a wedged solution would start the next solve on its branch.
    reviews = 0
    while True:
        island.is_reviewed = reviews > 0
        status = solve_constraints(model, state, work)
        if status:
            return status, 0.0
        reviews += 1
        if island.is_settled or _is_shortest(model, work):
            _keep_warm(work)
            has_changed = review_contacts(model, state.space, work)
            if has_changed and (island.is_settled or _is_shortest(model, work)) and reviews < _MOST_REVIEWS:
                continue
        work.newton_iterations = max(work.newton_iterations, work.system.newton_iterations)
        work.pgs_iterations = max(work.pgs_iterations, work.system.pgs_iterations)
        trusted = _trusted_time(model, state, work)
        if _is_sound(model, work, trusted) and _is_clear(work):
            work.far_off = island.members[0] if island.h > trusted else work.far_off
            status = _keep_substep(model, state, work, is_split)
        return status, trusted


@compiled
def _keep_warm(work: Workspace) -> None:
    """Puts the rows' impulses in the island's contacts and in `work.warm`."""
    island = work.island
    system = work.system
    island.warm_h = island.h
    for contact in island.contacts:
        contact.impulse = contact.moment = contact.kick = Vec(0, 0, 0)
    for row in system.rows[: island.joint_rows]:
        if row.is_there:
            work.warm[row.home] = row.impulse
    for row in system.rows[island.joint_rows : system.row_count]:
        contact = island.contacts[row.home]
        if not row.is_there:
            continue
        if row.law == CONE:
            contact.impulse = work.points[row.home].R_WC @ row.impulse
        else:
            contact.moment = contact_frame(contact) @ row.impulse


@compiled
def _trusted_time(model: SimModel, state: State, work: Workspace) -> float:
    """How long a substep may be, as its solution shows. A spin that it ends with has acted for only half of it."""
    sum_substep(model, state, work)
    has_failed = work.system.residual > (FAR_OFF if len(work.island.members) > CROWD else FAR_OFF / 10)
    if not work.island.is_settled or (has_failed and work.island.h > model.h / _MOST_FOR_SOLVER * (1 + _ON_TIME)):
        return work.island.h / 2
    if work.island.h > model.h / _MOST_FOR_CONTACTS * (1 + _ON_TIME) and contacts_make_energy(state.space, work):
        return work.island.h / 2
    for m in work.island.members:
        if makes_energy(model, state, work, model.mechanisms[m]):
            return work.island.h / 2
    turning = _turning_time(model, work, work.new_flows)
    holding = _holding_time(model, state, work, work.new_flows, turning)
    return min(turning if 2 * turning < work.island.h else math.inf, holding)


@compiled
def _keep_substep(model: SimModel, state: State, work: Workspace, is_split: bool) -> Status:
    island = work.island
    system = work.system
    work.residual = max(work.residual, system.residual)
    work.far_off = island.members[0] if system.residual > FAR_OFF else work.far_off
    for row in system.rows[: island.joint_rows]:
        work.impulses[row.home] += row.impulse
    report_impulses(state, work, is_split)
    stop = 0
    for m in island.members:
        mechanism = model.mechanisms[m]
        if has_diverged(state, mechanism, work.middle, system.v):
            return Status.DIVERGED
        first, stop = stop, rows_of(work, mechanism, stop)
        sum_drives(work, mechanism, first, stop)
        if work.report_pulls is not None:
            work.report_pulls(model, state, work, m, system.v, island.h)
        for k in range(mechanism.triples.first, mechanism.triples.stop):
            work.mean_applied[k] += island.h / model.h * work.spare[k]
        if is_jolted(model, mechanism, state.v, system.v):
            note_motion(model, work, mechanism)
            work.is_jolted = True
        finish(model, state, work, mechanism)
    return Status.OK


@compiled
def _strike(model: SimModel, state: State, work: Workspace, time: float, window: float) -> Status:
    island = work.island
    island.h = 0.0
    island.was_struck = True
    status = place_island(model, state, work, time, window) or strike(model, state, work, window)
    for contact in island.contacts:
        contact.impulse = contact.moment = Vec(0, 0, 0)
    report_impulses(state, work, True)
    return status
