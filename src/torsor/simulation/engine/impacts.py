"""Impacts: the jump in an island's velocity at an instant, by Newton's law of restitution and Coulomb's of friction."""

import math

from torsor.compiler import Vec, compiled, compiled_loop
from torsor.simulation.engine.activation import SLOWEST_BOUNCE, can_bounce, measure_contacts, will_hit
from torsor.simulation.engine.constraint_solve import add_members_rows
from torsor.simulation.engine.contact_rows import add_row
from torsor.simulation.engine.floor_pieces import close_seams
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.pgs import add_no_energy
from torsor.solver.rows import CONE, TOLERANCE, jacobian_times
from torsor.solver.strategy import refine, solve_island
from torsor.status import Status

_MOST_ROUNDS = 20  # And one for each member, since an impulse goes one body further down a row at each.


@compiled_loop
def strike(model: SimModel, state: State, work: Workspace, window: float) -> Status:
    """Changes `work.v`, and puts the impulses in the contacts' kicks. The island must be placed with an h of zero.

    Bounces go in rounds, so that a cradle passes its swing on. Those that are due within `window` are taken now.
    """
    island = work.island
    system = work.system
    measure_contacts(model, state.space, work)
    for pair in island.pairs:
        ahead = window if window and can_bounce(pair) and will_hit(model, state.space, work, pair, window) else 0.0
        for c in range(pair.contacts.first, pair.contacts.stop):
            point = work.points[c]
            early = -ahead * min(point.velocity @ island.contacts[c].normal, 0.0)
            point.is_active = point.gap <= pair.resolution + early and pair.material.stiffness == math.inf
    close_seams(state.space, work)
    add_members_rows(model, state, work)
    for c in range(len(island.contacts)):
        if work.points[c].is_active:
            row = add_row(model, state, work, c, CONE, Vec(0, 0, 0))
            work.points[c].turn = row.b  # What scripted bodies and moving surfaces add to its velocity.

    island.has_bounced = False
    for count in range(_MOST_ROUNDS + len(island.members)):
        has_bounces = _choose_bounces(work)
        island.has_bounced |= has_bounces
        if count and not has_bounces:
            break
        status = solve_island(system, model.solver, False, TOLERANCE) or refine(system, model.solver)
        if status:
            return status
        for row in system.rows[island.joint_rows : system.row_count]:
            row.b = work.points[row.home].turn
        add_no_energy(system)  # Restitution and friction together can make energy.
        for row in system.rows[: island.joint_rows]:
            work.impulses[row.home] += row.impulse
        for row in system.rows[island.joint_rows : system.row_count]:
            island.contacts[row.home].kick += work.points[row.home].R_WC @ row.impulse
        for member in system.members[: system.member_count]:
            for k in range(member.first, member.stop):
                work.v[k] = system.v_free[k] = system.v[k]
    return Status.OK


@compiled
def _choose_bounces(work: Workspace) -> bool:
    """Has each contact that closes fast enough leave at e times that speed, and says whether there is one.

    One that could bounce but is not closing waits for a later round. One that cannot holds throughout.
    """
    island = work.island
    system = work.system
    has_any = False
    for row in system.rows[: system.row_count]:
        row.impulse = Vec(0, 0, 0)
    for row in system.rows[island.joint_rows : system.row_count]:
        point = work.points[row.home]
        pair = island.pairs[point.pair]
        if can_bounce(pair):
            speed = jacobian_times(system.blocks, row.blocks, system.v_free).x + point.turn.x
            bounces = speed < -SLOWEST_BOUNCE
            row.high = Vec(math.inf if bounces else 0.0, math.inf, math.inf)
            row.b = point.turn + Vec(pair.material.restitution * speed if bounces else 0.0, 0, 0)
            has_any |= bounces
    return has_any
