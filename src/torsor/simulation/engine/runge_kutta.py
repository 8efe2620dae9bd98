"""The classical fourth-order step, for scenes in which nothing touches. Every force is explicit."""

from torsor.collision.broadphase.broad_phase import move_colliders
from torsor.collision.broadphase.space import MotionBound
from torsor.collision.narrowphase.narrow_phase import find_contacts
from torsor.compiler import Vec, compiled, compiled_loop
from torsor.simulation.engine.conservation import drift
from torsor.simulation.engine.divergence import has_diverged
from torsor.simulation.engine.drives import send_commands
from torsor.simulation.engine.dry_friction import friction_against, is_coulomb, tendon_losses
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import accelerate, scripted_change, take_pose
from torsor.simulation.engine.state import State
from torsor.simulation.engine.step import keep_motion
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import where
from torsor.status import Status


@compiled_loop
def runge_kutta_step(model: SimModel, state: State, work: Workspace, is_kept: bool) -> Status:
    """Takes a step, or only works it out."""
    for m in range(len(model.mechanisms)):
        status = _advance(model, state, work, m)
        if status:
            return status
    move_colliders(state.space, work.poses, work.motion_bounds, 0.0)
    status = find_contacts(state.space) or _check_apart(state)
    if status or not is_kept:
        return status
    for m in range(len(model.mechanisms)):
        keep_motion(state, work, model.mechanisms[m])
    if work.activate is not None:
        work.activate(model, state)
    send_commands(state)
    state.clock.steps += 1
    return Status.OK


@compiled
def _advance(model: SimModel, state: State, work: Workspace, m: int) -> Status:
    """Quaternions advance as four numbers, and are normalised at the end."""
    mechanism = model.mechanisms[m]
    h = model.h
    zero = Vec(0, 0, 0)
    q, v = work.trial, work.guess
    a = work.system.v_free
    new_q = work.trial[len(state.q) :]
    new_v = work.v
    positions = mechanism.q
    triples = mechanism.triples
    for k in range(positions.first, positions.stop):
        q[k] = new_q[k] = state.q[k]
    for k in range(triples.first, triples.stop):
        v[k], new_v[k] = state.v[k], state.v[k]
        a[k] = scripted_change(state, mechanism, k) / h
    for stage in range(4):
        status = take_pose(model, state, work, m, q, v, 0.0)
        if status:
            return Status.DIVERGED if has_diverged(state, mechanism, q, v) else status
        if not mechanism.is_scripted:
            for k in range(triples.first, triples.stop):
                way = Vec(1, 1, 1).copysign(v[k])
                friction = state.settings[k].friction
                if not is_coulomb(model.joints[k]):
                    left = work.applied[k] + tendon_losses(model, state, work, mechanism, k, v)
                    friction = friction_against(model.joints[k], state.settings[k], v[k], left, way)
                work.forces[k] -= where(abs(v[k]), way * friction, zero)
            accelerate(state, work, mechanism, v, a)
        drift(work, mechanism, q, v, 0.0)
        weight = h / 3 if 0 < stage < 3 else h / 6
        ahead = h / 2 if stage < 2 else h
        for k in range(positions.first, positions.stop):
            q[k], new_q[k] = state.q[k] + ahead * work.slopes[k], new_q[k] + weight * work.slopes[k]
        for k in range(triples.first, triples.stop):
            v[k], new_v[k] = state.v[k] + ahead * a[k], new_v[k] + weight * a[k]
    if has_diverged(state, mechanism, new_q, new_v):
        return Status.DIVERGED
    drift(work, mechanism, new_q, new_v, 0.0)
    for k in range(triples.first, triples.stop):
        work.mean_applied[k] = zero if mechanism.is_scripted else work.applied[k]
    for home in range(mechanism.impulses.first, mechanism.impulses.stop):
        work.impulses[home] = zero
    if work.report_pulls is not None:
        work.report_pulls(model, state, work, m, new_v, 0.0)
    for f in range(mechanism.frames.first, mechanism.frames.stop):
        work.motion_bounds[f] = MotionBound(0.0, 0.0, True)
    return Status.OK


@compiled
def _check_apart(state: State) -> Status:
    for c in range(state.space.contact_count):
        if state.space.contacts[c].distance < -1e-7:
            state.clock.culprit = c
            return Status.CONTACT_UNDER_RK4
    return Status.OK
