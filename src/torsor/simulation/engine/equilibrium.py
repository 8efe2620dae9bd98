"""Finds that a heap is in static equilibrium, so that its step needs no rows and no solve.

The step's solution is v′ = 0 if some impulses obey the laws at rest and balance the forces: M·v_free + Jᵀ·λ = 0.
Those of the last step are tried. Unlike sleep, this looks at each step's own forces, contacts and materials.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact
from torsor.compiler import Buffer, Vec, compiled, compiled_loop, one_on_stack
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.contact_patches import point_of_action
from torsor.simulation.engine.contact_report import report_impulses
from torsor.simulation.engine.contact_rows import contact_frame
from torsor.simulation.engine.sim_model import Mechanism, SimModel
from torsor.simulation.engine.sleeping import is_still
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import NearPair, Workspace
from torsor.solver.block_lu import solve
from torsor.solver.projection import bound_spin_row, project
from torsor.solver.rows import CONE, SPIN, TOLERANCE, Row
from torsor.spatial.compiled import axis

_UNBALANCED = 1e-5  # In m/s²: the acceleration that is taken for none. It is a millionth of gravity.
_CALM = 1e-3  # In m/s. If no body is faster, the solver first tries to have every contact stick.


@compiled_loop
def hold_still(model: SimModel, state: State, work: Workspace) -> bool:
    """Ends the island's step if it is a heap of free bodies in equilibrium, and says whether it was.

    The contacts' torque and force on each body are summed in its triples of `work.spare`.
    """
    island = work.island
    work.system.heap.is_calm = False
    if len(island.members) <= CROWD or len(model.adhesions):
        return False
    enough = min(_UNBALANCED * model.h, TOLERANCE)
    fastest = 0.0
    for m in island.members:
        mechanism = model.mechanisms[m]
        if not _is_plain_body(mechanism):
            return False
        fastest = max(fastest, _speed(work, mechanism, state.v))
        work.spare[mechanism.triples.first] = work.spare[mechanism.triples.first + 1] = Vec(0, 0, 0)
    work.system.heap.is_calm = fastest <= _CALM
    if fastest > enough:
        return False
    for pair in island.pairs:
        if not _bear(model, state, work, pair):
            return False
    worst = 0.0
    for m in island.members:
        speed = _speed_left(model, work, model.mechanisms[m])
        if not speed <= enough:
            return False
        worst = max(worst, speed)
    for member in work.system.members[: work.system.member_count]:
        for k in range(member.first, member.stop):
            work.v[k] = Vec(0, 0, 0)
    work.residual = max(work.residual, worst)
    for point in work.points[: len(island.contacts)]:
        point.lift = 0.0
    report_impulses(state, work, False)
    return True


@compiled
def _is_plain_body(mechanism: Mechanism) -> bool:
    """Whether it is one free body, with no rows but those of its contacts."""
    has_rows = mechanism.impulses.stop > mechanism.impulses.first or mechanism.tied.stop > mechanism.tied.first
    return mechanism.is_rigid and not has_rows and mechanism.ties.stop == mechanism.ties.first


@compiled
def _speed(work: Workspace, mechanism: Mechanism, v: Buffer[Vec]) -> float:
    """The root mean square speed of a body's mass."""
    k = mechanism.triples.first
    mobility = work.system.inverse_mass_diagonal
    return math.sqrt(v[k] @ (v[k] / mobility[k]) * mobility[k + 1].x + v[k + 1] @ v[k + 1])


@compiled
def _bear(model: SimModel, state: State, work: Workspace, pair: NearPair) -> bool:
    """Adds what the laws allow of a pair's last impulses to its bodies'. Says whether the pair can be at rest."""
    material = pair.material
    if pair.is_gliding or material.stiffness < math.inf or not math.isnan(material.cross_friction):
        return False
    contacts = work.island.contacts[pair.contacts.first : pair.contacts.stop]
    force = torque = Vec(0, 0, 0)
    for contact in contacts:
        if contact.distance < -pair.resolution:
            return False
        if contact.distance <= pair.resolution / 2 and contact.impulse @ contact.normal > 0:
            impulse, moment = _within_laws(contact, pair)
            force += impulse
            torque += moment + (point_of_action(state.space, contact) - contacts[0].point).cross(impulse)
    for side in range(2):
        frame = state.space.colliders.all[pair.b if side else pair.a].frame
        if frame == NONE:
            continue
        m = model.frames[frame].mechanism
        if model.mechanisms[m].is_scripted:
            if not is_still(model, state, m):
                return False
        elif len(contacts):
            k = model.mechanisms[m].triples.first
            sign = 1.0 if side else -1.0
            arm = contacts[0].point - work.poses[model.frames[frame].root].p
            work.spare[k] += sign * (torque + arm.cross(force))
            work.spare[k + 1] += sign * force
    return True


@compiled
def _within_laws(contact: Contact, pair: NearPair) -> tuple[Vec, Vec]:
    """A contact's impulse and moment, each projected on to what its friction allows."""
    R_WC = contact_frame(contact)
    row = one_on_stack(Row)
    row.law = CONE
    row.friction = pair.material.friction
    row.low, row.high = Vec(0, -math.inf, -math.inf), Vec(math.inf, math.inf, math.inf)
    impulse = project(row, contact.impulse @ R_WC)
    if contact.moment @ contact.moment == 0:
        return R_WC @ impulse, contact.moment
    row.law = SPIN
    row.friction = pair.material.rolling_friction
    row.twisting = pair.material.torsional_friction
    bound_spin_row(row, impulse.x)
    return R_WC @ impulse, R_WC @ project(row, contact.moment @ R_WC)


@compiled
def _speed_left(model: SimModel, work: Workspace, mechanism: Mechanism) -> float:
    """The size of v_free + M⁻¹·Jᵀ·λ for a body."""
    first, stop = mechanism.triples
    v = work.spare
    torque, force = v[first], v[first + 1]
    v[first] = v[first + 1] = Vec(0, 0, 0)
    for a in range(mechanism.axes.first, mechanism.axes.stop):
        _, triple, component = model.axes[a]
        v[triple] += (work.axes[a].angular @ torque + work.axes[a].linear @ force) * axis(component)
    solve(work.system.factors, first, stop, v)
    for k in range(first, stop):
        v[k] += work.system.v_free[k]
    return _speed(work, mechanism, v)
