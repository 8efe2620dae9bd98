"""One step: drift half of it, collide there, and advance each island to its end.

Nothing in the state changes until all has gone well. So a step that fails leaves the last good state, and one that
lacks room can be run again.
"""

from torsor.collision.broadphase.broad_phase import move_colliders
from torsor.collision.broadphase.colliders import NONE, Collider
from torsor.collision.broadphase.space import STEPS_AHEAD, MotionBound
from torsor.collision.geoms.scales import thickness_of
from torsor.collision.narrowphase.narrow_phase import find_contacts, keep_contacts
from torsor.collision.narrowphase.narrowed_margins import has_outrun_narrowed_margin
from torsor.collision.narrowphase.overrun import OVERRUN, runs_into_something
from torsor.compiler import Vec, compiled, compiled_loop, in_lanes
from torsor.simulation.engine.conservation import drift
from torsor.simulation.engine.divergence import has_diverged
from torsor.simulation.engine.drives import send_commands
from torsor.simulation.engine.flows import find_flows, is_jolted, note_motion, start_motion
from torsor.simulation.engine.islands import UNTOUCHED, advance_islands, have_islands_met
from torsor.simulation.engine.placement import SLOP, note_twist
from torsor.simulation.engine.sim_model import Mechanism, SimModel
from torsor.simulation.engine.sleeping import is_all_asleep, update_sleep
from torsor.simulation.engine.smooth_dynamics import prepare_step, scripted_change
from torsor.simulation.engine.state import ASLEEP, AWAKE, State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import norm
from torsor.status import Status

_MOST_ATTEMPTS = 6  # At a step in which something is struck so hard that it reaches what was out of its reach.


@compiled_loop
def step(model: SimModel, state: State, work: Workspace, is_kept: bool) -> Status:
    """Takes a step, or only works it out."""
    status = _try(model, state, work)
    if is_kept and not status:
        _keep(model, state, work)
    return status


@compiled
def _try(model: SimModel, state: State, work: Workspace) -> Status:
    """Works out the next step, in the workspace and in the space's contacts."""
    for attempt in range(_MOST_ATTEMPTS):
        work.residual = 0.0
        work.newton_iterations = work.pgs_iterations = 0
        work.far_off = NONE
        work.is_jolted = work.is_split = False
        if not in_lanes() and model.patience and is_all_asleep(state):
            for m in range(len(model.mechanisms)):
                work.leaders[m] = UNTOUCHED
            break
        status = _find_free_motion(model, state, work, attempt > 0)
        if status:
            return status
        move_colliders(state.space, work.poses, work.motion_bounds, SLOP)
        space = state.space
        space.turn = state.clock.steps
        for k in range(len(space.movers) if space.colliders.has_meshes or space.colliders.has_self_collision else 0):
            note_twist(model, state, work, work.flows, k, model.h)
        space.is_narrowing = attempt == 0
        status = find_contacts(space)
        space.is_narrowing = False
        status = status or advance_islands(model, state, work)
        if status:
            return status
        if not (
            work.is_jolted and (_has_outrun_its_margin(model, state, work) or have_islands_met(model, state, work))
        ):
            break
    for mechanism in model.mechanisms:
        if mechanism.is_scripted:
            for k in range(mechanism.triples.first, mechanism.triples.stop):
                change = scripted_change(state, mechanism, k)
                work.guess[k], work.v[k] = state.v[k] + change / 2, state.v[k] + change
                work.mean_applied[k] = Vec(0, 0, 0)
            drift(work, mechanism, state.q, work.guess, model.h)
    return Status.OK


@compiled
def _find_free_motion(model: SimModel, state: State, work: Workspace, is_again: bool) -> Status:
    """Takes each mechanism to the middle, and finds its margins. They are at least those that were wanted before."""
    fall = STEPS_AHEAD * model.h**2 * norm(state.gravity[0]) + work.ghost_reach
    for m in range(len(model.mechanisms)):
        mechanism = model.mechanisms[m]
        is_awake = in_lanes() or state.sleep[m] == AWAKE
        if is_awake or state.sleep[m] != ASLEEP or state.space.cost == 0:
            status = prepare_step(model, state, work, m)
            if status:
                return Status.DIVERGED if has_diverged(state, mechanism, work.middle, work.v) else status
            if has_diverged(state, mechanism, work.middle, work.system.v_free):
                return Status.DIVERGED
        for f in range(mechanism.frames.first, mechanism.frames.first if is_again else mechanism.frames.stop):
            if is_awake:
                start_motion(model, work, f, fall)
            else:
                work.wanted[f] = MotionBound(0.0, 0.0, False)
                work.strays[f].velocity = Vec(0, 0, 0)
                work.strays[f].shift = work.strays[f].turn = 0.0
        if is_awake and is_jolted(model, mechanism, work.v, work.system.v_free):
            find_flows(model, work, mechanism, work.system.v_free, work.new_flows)
            note_motion(model, work, mechanism)
        for f in range(mechanism.frames.first, mechanism.frames.stop):
            if model.frames[f].has_shapes:
                work.motion_bounds[f] = work.wanted[f]
    return Status.OK


@compiled
def _has_outrun_its_margin(model: SimModel, state: State, work: Workspace) -> bool:
    """Whether a shape was struck so hard that it might pass through one that it is not paired with."""
    space = state.space
    movers = space.colliders.all[space.colliders.first_mover :]
    most = 0.0
    for collider in movers:
        most = max(most, _overrun(work, collider))
    for k in range(len(movers) if most > 0 or space.narrowed_count else 0):
        note_twist(model, state, work, work.new_flows, k, model.h)
    for k in range(len(movers) if most > 0 else 0):
        own = _overrun(work, movers[k])
        if own > 0 and (work.is_split or runs_into_something(space, k, own + most)):
            return True
    return has_outrun_narrowed_margin(space)


@compiled
def _overrun(work: Workspace, collider: Collider) -> float:
    """How far a shape goes beyond its margin in this step, or 0 if that is too little to matter."""
    had, wanted = work.motion_bounds[collider.frame], work.wanted[collider.frame]
    beyond = (wanted.shift + wanted.turn * collider.arm) / STEPS_AHEAD - (had.shift + had.turn * collider.arm)
    return beyond if beyond > OVERRUN * thickness_of(collider.geom) else 0.0


@compiled
def has_moved(model: SimModel, work: Workspace, m: int) -> bool:
    return work.leaders[m] != UNTOUCHED or model.mechanisms[m].is_scripted


@compiled
def _keep(model: SimModel, state: State, work: Workspace) -> None:
    for m in range(len(model.mechanisms)):
        mechanism = model.mechanisms[m]
        if has_moved(model, work, m):
            keep_motion(state, work, mechanism)
        else:
            for k in range(mechanism.triples.first, mechanism.triples.stop):
                state.changes[k] = Vec(0, 0, 0)
    keep_contacts(state.space)
    clock = state.clock
    clock.residual = max(clock.residual, work.residual)
    clock.newton_iterations = work.newton_iterations
    clock.pgs_iterations = work.pgs_iterations
    if work.far_off != NONE:
        if not state.far_off:
            state.first_far_off, state.first_culprit = clock.steps, work.far_off
        state.far_off += 1
        state.worst_residual = max(state.worst_residual, work.residual)
    if work.activate is not None:
        work.activate(model, state)
    if model.patience and not in_lanes():
        update_sleep(model, state, work)
    send_commands(state)
    clock.steps += 1


@compiled
def keep_motion(state: State, work: Workspace, mechanism: Mechanism) -> None:
    for homes in (mechanism.impulses, mechanism.tie_impulses):
        for k in range(homes.first, homes.stop):
            state.impulses[k] = work.impulses[k]
    for k in range(mechanism.q.first, mechanism.q.stop):
        state.q[k] = work.q[k]
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        state.changes[k], state.v[k] = work.v[k] - state.v[k], work.v[k]
        state.applied[k] = work.mean_applied[k]
