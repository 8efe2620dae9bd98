"""Finds an island's velocity at the end of a substep: M·(v − v_free) = Jᵀλ under the laws of its rows.

The Coriolis terms and the rows' curvature depend on that velocity. They start from the old one, and are revised
from the solved one, so nothing that is remembered from earlier steps has a say in the answer.
"""

import math

from torsor.compiler import Vec, compiled, compiled_loop, has_slope
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.conservation import mend_free_velocity
from torsor.simulation.engine.contact_curvature import curve_of
from torsor.simulation.engine.contact_patches import find_patches, revise_patches
from torsor.simulation.engine.contact_rows import add_contact_rows, revise_roll
from torsor.simulation.engine.contact_springs import set_springs
from torsor.simulation.engine.efforts import limit_efforts
from torsor.simulation.engine.flows import find_flows
from torsor.simulation.engine.grasps import must_draw, turn_in_grasp
from torsor.simulation.engine.joint_rows import add_joint_rows, loop_bias, loop_home
from torsor.simulation.engine.position_correction import correct_position, find_shift
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import is_plain_ball, revise_bias
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.rows import TOLERANCE
from torsor.solver.strategy import refine, solve_island
from torsor.spatial.compiled import largest
from torsor.status import Status

_MOST_PASSES = 12
# In m/s. The first solve only gives the velocity for the Coriolis terms, which pass on h·ω of its error: a hundredth.
_FIRST_TOLERANCE = 100 * TOLERANCE
# In radians: the error of a step that the first guess may leave, and that later ones may.
_STILL, _SETTLED = 1e-12, 2e-8
_WILD = 1.0  # Likewise: an error from which the revisions would run away.
_ROUGHNESS = 0.1  # Of what the rows did. They are first order, so a guess that is this near is as good as they are.


@compiled
def has_room_for_rows(model: SimModel, work: Workspace) -> Status:
    rows = (2 + int(len(model.adhesions) > 0) + int(work.add_ghost_rows is not None)) * len(work.island.contacts)
    blocks = 2 * model.longest_chain * rows
    for m in work.island.members:
        mechanism = model.mechanisms[m]
        rows += mechanism.impulses.stop - mechanism.impulses.first + 2 * (mechanism.ties.stop - mechanism.ties.first)
        blocks += mechanism.most_blocks
    if rows > len(work.system.rows):
        return Status.NO_ROOM_FOR_ROWS
    return Status.NO_ROOM_FOR_BLOCKS if blocks > len(work.system.blocks) else Status.OK


@compiled_loop
def add_members_rows(model: SimModel, state: State, work: Workspace) -> None:
    """Starts the system anew, with the rows that are within each member, and then those of ties and adhesion."""
    work.system.row_count = work.system.block_count = 0
    for m in work.island.members:
        add_joint_rows(model, state, work, model.mechanisms[m])
    if work.add_tie_rows is not None:
        work.add_tie_rows(model, state, work)
    if work.add_adhesion_rows is not None:
        work.add_adhesion_rows(model, state, work)
    work.island.joint_rows = work.system.row_count


@compiled_loop
def solve_constraints(model: SimModel, state: State, work: Workspace) -> Status:
    """Solves for the island's joints and its active contacts. It leaves `work.new_flows` at the solution."""
    island = work.island
    system = work.system
    add_members_rows(model, state, work)
    find_patches(model, state, work)
    island.is_handling = False
    for c in range(len(island.contacts)):
        if work.points[c].is_active:
            add_contact_rows(model, state, work, c)
    set_springs(work)
    if work.add_ghost_rows is not None:
        work.add_ghost_rows(model, state, work)
    tolerance = TOLERANCE if len(island.members) > CROWD else _FIRST_TOLERANCE
    status = correct_position(model, work) or solve_island(system, model.solver, island.is_shifted, tolerance)
    if not status and must_draw(work):
        island.is_shifted = True
        status = find_shift(model, work, True) or solve_island(system, model.solver, True, tolerance)
    is_rough = len(island.members) > CROWD and not system.is_factored  # Then a second solve would be no nearer.
    last = math.inf
    for count in range(_MOST_PASSES):
        if status:
            return status
        error = _error_of_guess(model, work, count)
        island.is_settled = error <= last and error < _WILD and not (error and count == _MOST_PASSES - 1)
        if error and island.is_settled:
            _revise(model, state, work)
            last = error
        is_limited = limit_efforts(model, state, work, count == 0)
        if not is_limited and (is_rough or not (system.give > 0 or (error and island.is_settled))):
            break
        status = refine(system, model.solver) if system.row_count else Status.OK
    if not status and island.is_settled and not is_rough and mend_free_velocity(model, state, work):
        status = refine(system, model.solver)
    if last == math.inf or not island.is_settled or not island.has_contacts:  # Otherwise they are of the last guess.
        for m in island.members:
            find_flows(model, work, model.mechanisms[m], system.v, work.new_flows)
    return status


@compiled
def _error_of_guess(model: SimModel, work: Workspace, count: int) -> float:
    """The error h²·|v|·δ that is left in the step by a guess that is out by δ, or 0 if that does not matter."""
    island = work.island
    system = work.system
    h = island.h
    worst = 0.0
    for m in island.members:
        mechanism = model.mechanisms[m]
        speed = miss = done = Vec(0, 0, 0)
        for k in range(mechanism.triples.first, mechanism.triples.stop):
            turns = Vec(1, 1, 1) - model.joints[k].is_shift
            speed = speed.max(turns * abs(system.v[k]).max(abs(work.guess[k])))
            miss = miss.max(turns * abs(system.v[k] - work.guess[k]))
            done = done.max(abs(system.v[k] - system.v_free[k]))
        if is_plain_ball(work, mechanism):
            continue
        error = h * h * largest(speed) * largest(miss)
        if not count and largest(speed) > 0 and has_slope(miss):  # A steady motion's neighbours are not steady.
            error = max(error, 2 * _STILL)
        is_near = error <= _SETTLED or largest(miss) <= _ROUGHNESS * largest(done) if count else error <= _STILL
        worst = worst if is_near or error <= worst else error
    return worst


@compiled
def _revise(model: SimModel, state: State, work: Workspace) -> None:
    """Takes the Coriolis terms and the rows' curvature at the solved velocity."""
    island = work.island
    system = work.system
    h = island.h
    r = 0
    for m in island.members:
        mechanism = model.mechanisms[m]
        if island.has_contacts:
            find_flows(model, work, mechanism, system.v, work.new_flows)
        revise_bias(state, work, mechanism, h)
        for g in range(mechanism.loops.first, mechanism.loops.stop):
            while system.rows[r].home != loop_home(mechanism, g):
                r += 1
            system.rows[r].b = loop_bias(model.loops[g].give, work.loop_errors[g], work.loop_bias[g], h)
    for c in range(len(island.contacts)):
        point = work.points[c]
        if point.is_active:
            system.rows[point.row].b -= point.row_turn @ point.R_WC
            turn = curve_of(model, state.space, work, work.new_flows, island.contacts[c], h / 2, point.new_turn).turn
            point.new_turn = turn_in_grasp(point, turn) if island.is_handling else turn
    revise_patches(model, state, work)
    for c in range(len(island.contacts)):
        point = work.points[c]
        if point.is_active:
            system.rows[point.row].b += point.row_turn @ point.R_WC
            revise_roll(work, c)
