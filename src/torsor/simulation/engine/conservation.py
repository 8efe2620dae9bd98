"""Ends a substep: audits its energy, drifts its second half, and makes its momentum follow its impulses."""

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Space
from torsor.collision.geoms.kinds import TRAITS
from torsor.compiler import Buffer, Vec, compiled, compiled_loop, on_stack
from torsor.simulation.engine.activation import sweep_speed
from torsor.simulation.engine.flows import fastest_turn
from torsor.simulation.engine.sim_model import Mechanism, SimModel
from torsor.simulation.engine.smooth_dynamics import added_mass, gravity_in
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.rows import CONE, TOLERANCE, sum_impulses
from torsor.spatial.compiled import largest

# A substep is trusted if the energy that it makes is within these shares of the work that is done on it and in it, and
# of its kinetic energy. An unstable vibration makes about all of its own at each step.
_OF_WORK, _OF_KINETIC = 0.25, 1e-4
_OF_IMPULSES = 0.01  # Likewise for the work of contacts, beside the energy that their impulses stand for.
_SHARP = 0.03  # Of the speed at which a shape turns: a lift by its curvature that is more than a small correction.
_UNSEEN = 1e-6  # In rad or m. The energy of a motion of less than this is lost in the rounding of the potential.
_FAST = 0.05  # In radians a substep. Below this, the error in momentum is under a thousandth of the change.
_MOST_PASSES = 8
_SETTLED = 1e-9  # In radians: a correction that changes the step by less is not repeated.


@compiled_loop
def sum_substep(model: SimModel, state: State, work: Workspace) -> None:
    """Finds whether the island is anchored, and `work.total_impulses` if its momentum or its energy needs them."""
    island = work.island
    system = work.system
    island.is_anchored = _is_anchored(model, state.space, work)
    is_needed = not island.is_anchored
    for m in island.members:
        is_needed |= _is_audited(model, work, model.mechanisms[m])
    if is_needed:
        sum_impulses(system, work.total_impulses)
        for member in system.members[: system.member_count]:
            for k in range(member.first, member.stop):
                implicit = added_mass(model, state, k, island.h) * (system.v[k] - work.v[k])
                work.total_impulses[k] += island.h * work.forces[k] - implicit


@compiled
def _is_anchored(model: SimModel, space: Space, work: Workspace) -> bool:
    island = work.island
    system = work.system
    for row in system.rows[island.joint_rows : system.row_count]:
        if row.impulse.x > 0:
            for collider in (island.contacts[row.home].a, island.contacts[row.home].b):
                if space.colliders.all[collider].filter.is_inert:
                    return True
    for row in system.rows[: island.joint_rows]:
        for term in system.blocks[row.blocks.first : row.blocks.stop]:
            if abs(row.impulse @ term.block) @ model.joints[term.triple].is_root > 0:
                return True
    return False


@compiled
def _is_audited(model: SimModel, work: Workspace, mechanism: Mechanism) -> bool:
    first, stop = mechanism.triples
    return mechanism.energy is not None and work.island.h * fastest_turn(model, work.system.v, first, stop) >= _UNSEEN


@compiled
def contacts_make_energy(space: Space, work: Workspace) -> bool:
    """Whether the contacts do work, as they may where a shape rolls quickly on to a flatter part of itself.

    The impulses do λ·(u + u′)/2 of it, and would give λ·(u′ − u)/2 to what is at rest.
    """
    island = work.island
    is_sharp = False
    for pair in island.pairs:
        A, B = space.colliders.all[pair.a].geom, space.colliders.all[pair.b].geom
        if pair.is_gliding:  # A belt does work of its own.
            return False
        if (TRAITS[A.kind].core_is_curved or TRAITS[B.kind].core_is_curved) and pair.index != NONE:
            speed = sweep_speed(space, work.new_flows, pair)
            least = _SHARP * speed
            is_sharp |= island.h * speed > _FAST * min(A.reach, B.reach)
            for c in range(pair.contacts.first, pair.contacts.stop):
                point = work.points[c]
                is_sharp |= point.is_active and -(point.new_turn @ island.contacts[c].normal) > least > 0
    done = scale = rounding = 0.0
    for row in work.system.rows[island.joint_rows : work.system.row_count if is_sharp else island.joint_rows]:
        if row.law == CONE and row.is_there:
            point = work.points[row.home]
            new = row.u - Vec(max(point.gap, 0.0) / island.horizon, 0, 0)
            turn = island.contacts[row.home].impulse @ point.row_turn
            before = island.contacts[row.home].impulse @ point.velocity
            done += row.impulse @ new - turn + before
            scale += row.impulse @ new - turn - before
            rounding += 2 * TOLERANCE * row.impulse.x
    return done > _OF_IMPULSES * abs(scale) + rounding


@compiled
def makes_energy(model: SimModel, state: State, work: Workspace, mechanism: Mechanism) -> bool:
    """Whether the substep was too long for a mechanism, as it is for a taut chain."""
    first, stop = mechanism.triples
    if mechanism.energy is None or not _is_audited(model, work, mechanism):
        return False
    changed = done = Vec(0, 0, 0)
    for k in range(first, stop):
        change = work.system.v[k] - work.v[k]
        mean = (work.system.v[k] + work.v[k]) / 2 - model.joints[k].is_shift * work.v[k]
        changed += change * change / work.system.inverse_mass_diagonal[k]
        done += abs(work.total_impulses[k] * mean)
    if (changed - _OF_WORK * done) @ Vec(1, 1, 1) < 0:  # A vibration has no more energy than its change of velocity.
        return False
    balance = on_stack(float, 3)
    mechanism.energy(
        q=work.q[mechanism.q.first :],
        v=work.v[first:],
        v_next=work.system.v[first:],
        impulses=work.total_impulses[first:],
        h=work.island.h,
        gravity=gravity_in(state, mechanism),
        inertias=state.inertias[10 * mechanism.frames.first :],
        balance=balance,
    )
    return not balance[0] <= _OF_WORK * balance[1] + _OF_KINETIC * balance[2]


@compiled
def drift(work: Workspace, mechanism: Mechanism, q: Buffer[float], v: Buffer[Vec], h: float) -> None:
    """Sets `work.q` to h on from q, and `work.slopes` to the rate of q."""
    first = mechanism.q.first
    mechanism.drift(q=q[first:], v=v[mechanism.triples.first :], h=h, q_next=work.q[first:], q_dot=work.slopes[first:])


@compiled
def _conserve(state: State, work: Workspace, mechanism: Mechanism) -> None:
    """Puts the q and v that conserve momentum in `work.trial` and `work.spare`."""
    first = mechanism.triples.first
    if mechanism.momentum is not None:
        mechanism.momentum(
            q=work.q[mechanism.q.first :],
            v=work.v[first:],
            middle=work.middle[mechanism.q.first :],
            v_next=work.system.v[first:],
            shift=work.shift[first:],
            impulses=work.total_impulses[first:],
            shift_impulses=work.shift_impulses[first:],
            h=work.island.h,
            gravity=gravity_in(state, mechanism),
            inertias=state.inertias[10 * mechanism.frames.first :],
            q_end=work.trial[mechanism.q.first :],
            v_end=work.spare[first:],
        )


@compiled_loop
def mend_free_velocity(model: SimModel, state: State, work: Workspace) -> bool:
    """Takes the error in the momentum of a fast robot that is anchored out of v_free, and says whether there was any.

    The island must then be solved again, so that what holds it still does.
    """
    system = work.system
    has_changed = False
    for m in work.island.members:
        mechanism = model.mechanisms[m]
        first, stop = mechanism.triples
        if (
            mechanism.momentum is None
            or mechanism.is_rigid
            or work.island.h * fastest_turn(model, system.v, first, stop) < _FAST
        ):
            continue
        if not has_changed:
            sum_substep(model, state, work)
        if work.island.is_anchored:
            for k in range(first, first if work.island.is_shifted else stop):
                work.shift[k] = work.shift_impulses[k] = Vec(0, 0, 0)
            _conserve(state, work, mechanism)
            for k in range(first, stop):
                system.v_free[k] += work.spare[k] - system.v[k]
                system.v[k] = work.spare[k]
            has_changed = True
    return has_changed


@compiled_loop
def finish(model: SimModel, state: State, work: Workspace, mechanism: Mechanism) -> None:
    """Takes `work.q` and `work.v` to the end of the substep.

    The trapezoidal rule leaves an error of O(h³) in the momentum, which nothing would ever take out of a mechanism that
    floats. So its root takes it out. One that is anchored trades momentum with the ground, and must not slip on it.
    """
    island = work.island
    first, stop = mechanism.triples
    v = work.system.v
    h = island.h
    if not island.is_shifted:
        for k in range(first, stop):
            work.shift[k] = work.shift_impulses[k] = Vec(0, 0, 0)
    speed = (
        0.0 if island.is_anchored else fastest_turn(model, v, first, stop) + fastest_turn(model, work.v, first, stop)
    )
    if mechanism.momentum is None or not speed:
        for k in range(first, stop):
            work.spare[k] = h / 2 * v[k] + work.shift[k]
            work.v[k] = v[k]
        drift(work, mechanism, work.middle, work.spare, 1.0)
        return
    # The end depends on the velocity there. Unless they agree, a tumbler's energy drifts.
    for _ in range(_MOST_PASSES):
        _conserve(state, work, mechanism)
        change = Vec(0, 0, 0)
        for k in range(first, stop):
            change = change.max(abs(work.spare[k] - v[k]))
            v[k] = work.spare[k]
        if h * h * speed * largest(change) < _SETTLED:
            break
    for k in range(mechanism.q.first, mechanism.q.stop):
        work.q[k] = work.trial[k]
    for k in range(first, stop):
        work.v[k] = v[k]
