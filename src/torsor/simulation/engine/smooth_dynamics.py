"""A mechanism's motion under all that needs no row: gravity, inertia, springs, damping and known forces."""

from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Buffer, Vec, compiled, compiled_loop, has_slope
from torsor.simulation.engine.drives import commands_now, drive
from torsor.simulation.engine.flows import find_flows
from torsor.simulation.engine.quantities import Spatial
from torsor.simulation.engine.sim_model import Mechanism, SimModel, Site
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.block_lu import SOUND, factor, solve
from torsor.spatial.compiled import axis, diagonal_of, largest, norm, plus_diagonal
from torsor.status import Status


@compiled
def prepare_step(model: SimModel, state: State, work: Workspace, m: int) -> Status:
    """Copies a mechanism's state into the workspace, and prepares its whole step."""
    mechanism = model.mechanisms[m]
    for k in range(mechanism.q.first, mechanism.q.stop):
        work.q[k] = state.q[k]
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        work.v[k] = state.v[k]
    if mechanism.is_scripted:
        return prepare_scripted(model, state, work, m, 0.0, model.h)
    return prepare(model, state, work, m, work.q, work.v, model.h)


@compiled_loop
def prepare(
    model: SimModel, state: State, work: Workspace, m: int, q: Buffer[float], v: Buffer[Vec], h: float
) -> Status:
    """Drifts h/2 from q, and finds the free velocity there, with the Coriolis terms of the old one.

    v_free = v + h·M⁻¹·(forces − bias)
    """
    mechanism = model.mechanisms[m]
    v_free = work.system.v_free
    status = take_pose(model, state, work, m, q, v, h)
    if status:
        return status
    first, stop = mechanism.triples
    accelerate(state, work, mechanism, v, v_free)
    for k in range(first, stop):
        v_free[k] = v[k] + h * v_free[k]
        work.guess[k] = v[k]
    find_flows(model, work, mechanism, v, work.flows)
    return Status.OK


@compiled_loop
def prepare_scripted(model: SimModel, state: State, work: Workspace, m: int, start: float, h: float) -> Status:
    """The same for a scripted body, in a substep that starts at a time within the step. Its new flows are known too."""
    mechanism = model.mechanisms[m]
    middle = start + h / 2
    lead = start * (start + h) / (2 * middle) if start else 0.0  # When it has its mean velocity on the way there.
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        a = scripted_change(state, mechanism, k) / model.h
        work.v[k] = state.v[k] + start * a
        work.system.v_free[k] = state.v[k] + (start + h) * a
        work.guess[k] = state.v[k] + lead * a
    status = take_pose(model, state, work, m, state.q, work.guess, 2 * middle)
    find_flows(model, work, mechanism, work.v, work.flows)
    find_flows(model, work, mechanism, work.system.v_free, work.new_flows)
    return status


@compiled
def scripted_change(state: State, mechanism: Mechanism, triple: int) -> Vec:
    """By how much a scripted body's velocity changes in this step."""
    return state.changes[triple] if mechanism.is_following else Vec(0, 0, 0)


@compiled_loop
def take_pose(
    model: SimModel, state: State, work: Workspace, m: int, q: Buffer[float], v: Buffer[Vec], h: float
) -> Status:
    """Finds the frames, the factored mass matrix and the non-inertial forces, at h/2 on from q.

    Damping acts at the new velocity, and a spring half way between the old position and the new. Both add to the mass.
    """
    mechanism = model.mechanisms[m]
    system = work.system
    commands = work.commands[mechanism.commands.first : mechanism.commands.stop]
    given = commands_now(model, state, m)
    for k in range(len(commands)):
        commands[k] = given[k]
    first, stop = mechanism.triples
    M = system.mass
    factors = system.factors
    _run_geometry(state, work, mechanism, commands, q, v, h)
    if mechanism.is_scripted:
        return Status.OK
    for k in range(first, stop):
        M.diagonal[k] = factors.diagonal[k] = plus_diagonal(M.diagonal[k], added_mass(model, state, k, h))
        system.inverse_mass_diagonal[k] = Vec(1, 1, 1) / diagonal_of(M.diagonal[k])
        work.applied[k] = Vec(0, 0, 0)
    for e in range(M.starts[first], M.starts[stop]):
        factors.lower[e], factors.upper[e] = M.lower[e], M.upper[e]
    weak = factor(factors, first, stop, system.inverse_mass_diagonal)
    if weak != SOUND:
        state.clock.culprit = weak
        return Status.SINGULAR_MASS

    if len(commands):
        drive(state, work, model, m, commands, v, h)
    for k in range(first, stop):
        work.forces[k] += work.applied[k] - state.settings[k].damping * v[k]
    if state.is_loaded[m]:
        for s in range(mechanism.sites.first, mechanism.sites.stop):
            add_wrench(model, work, model.sites[s], load_at(state, s, state.clock.steps))
    if work.add_drag is not None:
        work.add_drag(model, state, work, m, v, h)
    return Status.OK


@compiled
def added_mass(model: SimModel, state: State, triple: int, h: float) -> Vec:
    """What the armature and the implicit parts of damping and springs add to the diagonal of the mass matrix."""
    settings = state.settings[triple]
    return settings.armature + h * settings.damping + h * h / 4 * model.joints[triple].stiffness


@compiled
def _run_geometry(
    state: State,
    work: Workspace,
    mechanism: Mechanism,
    commands: Buffer[Vec],
    q: Buffer[float],
    v: Buffer[Vec],
    h: float,
) -> None:
    """Runs the mechanism's `GeometryKernel` into the workspace."""
    M = work.system.mass
    first, stop = mechanism.triples
    first_target = 2 * (stop - first) + mechanism.motors.stop - mechanism.motors.first
    mechanism.geometry(
        q=q[mechanism.q.first :],
        v=v[first:],
        h=h,
        placement=mechanism.placement,
        inertias=state.inertias[10 * mechanism.frames.first :],
        target=commands[first_target:],
        middle=work.middle[mechanism.q.first :],
        poses=work.poses[mechanism.frames.first :],
        axes=work.axes[mechanism.axes.first :],
        mass_diagonal=M.diagonal[first:],
        mass_lower=M.lower[M.starts[first] :],
        mass_upper=M.upper[M.starts[first] :],
        spring_forces=work.forces[first:],
        positions=work.positions[first:],
        errors=work.errors[first:],
        loop_errors=work.loop_errors[mechanism.loops.first :],
        loop_blocks=work.loop_blocks[mechanism.first_loop_block :],
    )


@compiled
def load_at(state: State, site: int, step: int) -> Spatial:
    held, push = state.wrenches[site], state.pushes[site]
    return Spatial(held.angular + push.angular, held.linear + push.linear) if step < state.push_ends[site] else held


@compiled
def add_wrench(model: SimModel, work: Workspace, site: Site, wrench: Spatial) -> None:
    """Adds the joint forces of a wrench at a point of a frame."""
    frame, point = site
    is_zero = wrench.angular @ wrench.angular + wrench.linear @ wrench.linear == 0
    if frame == NONE or (is_zero and not (has_slope(wrench.angular) or has_slope(wrench.linear))):
        return
    _, a, root, _, _ = model.frames[frame]
    torque = wrench.angular + (work.poses[frame] @ point - work.poses[root].p).cross(wrench.linear)
    while a != NONE:
        parent, triple, component = model.axes[a]
        force = work.axes[a].angular @ torque + work.axes[a].linear @ wrench.linear
        work.forces[triple] += force * axis(component)
        a = parent


@compiled
def gravity_in(state: State, mechanism: Mechanism) -> Vec:
    """Gravity in the axes of a mechanism's placement."""
    return state.gravity[0] @ mechanism.placement.R


@compiled
def _run_bias(state: State, work: Workspace, mechanism: Mechanism, v: Buffer[Vec], out: Buffer[Vec]) -> None:
    mechanism.bias(
        q=work.middle[mechanism.q.first :],
        v=v[mechanism.triples.first :],
        gravity=gravity_in(state, mechanism),
        inertias=state.inertias[10 * mechanism.frames.first :],
        bias=out[mechanism.triples.first :],
        loop_bias=work.loop_bias[mechanism.loops.first :],
    )


@compiled_loop
def accelerate(state: State, work: Workspace, mechanism: Mechanism, v: Buffer[Vec], out: Buffer[Vec]) -> None:
    """M⁻¹·(forces − bias), at the pose that was taken and the velocity v."""
    first, stop = mechanism.triples
    _run_bias(state, work, mechanism, v, work.bias)
    for k in range(first, stop):
        out[k] = work.forces[k] - work.bias[k]
    solve(work.system.factors, first, stop, out)


@compiled
def revise_bias(state: State, work: Workspace, mechanism: Mechanism, h: float) -> None:
    """Makes the solved velocity v′ the new guess, and changes v_free and v′ by the change in the Coriolis terms.

    A robot's are the mean of those at v and v′, which is what the change in M·v needs. A rigid body's are those at the
    mean of v and v′, which keeps its energy and the size of its momentum exactly.
    """
    first, stop = mechanism.triples
    change = work.spare
    for k in range(first, stop):
        work.guess[k] = (work.v[k] + work.system.v[k]) / 2 if mechanism.is_rigid else work.system.v[k]
    _run_bias(state, work, mechanism, work.guess, change)
    for k in range(first, stop):
        change[k], work.bias[k] = (h if mechanism.is_rigid else h / 2) * (work.bias[k] - change[k]), change[k]
        work.guess[k] = work.system.v[k]
    add_impulses(work, mechanism, change)


@compiled
def add_impulses(work: Workspace, mechanism: Mechanism, impulses: Buffer[Vec]) -> None:
    """Adds M⁻¹·impulses to the free velocity and to the solved one. It leaves that change in `impulses`."""
    first, stop = mechanism.triples
    solve(work.system.factors, first, stop, impulses)
    for k in range(first, stop):
        work.system.v_free[k] += impulses[k]
        work.system.v[k] += impulses[k]


@compiled
def is_plain_ball(work: Workspace, mechanism: Mechanism) -> bool:
    """Whether it is the same from all sides, in its shape and its mass, so that the step is exact at any spin."""
    if not mechanism.is_ball:
        return False
    M = work.system.mass
    I = M.diagonal[mechanism.triples.first]
    moment = M.lower[M.starts[mechanism.triples.first + 1]]
    uneven = norm(diagonal_of(I) - I.x.x) + abs(I.x.y) + abs(I.x.z) + abs(I.y.z)
    return uneven <= 1e-9 * I.x.x and largest(abs(moment.x) + abs(moment.y)) == 0
