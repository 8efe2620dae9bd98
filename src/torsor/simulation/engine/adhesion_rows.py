"""Adhesion: an actuator's force, shared equally among the contacts of some shapes, and pressing each together.

Shapes that nothing can push are in no island. So their contacts may be in several, none of which has the actuator.
"""

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact
from torsor.collision.geoms.scales import resolution_of
from torsor.compiler import Buffer, Int32, Vec, compiled, compiled_loop
from torsor.simulation.engine.contact_rows import add_row
from torsor.simulation.engine.motors import pull_at_rest
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.rows import BOUNDED


@compiled_loop
def add_adhesion_rows(model: SimModel, state: State, work: Workspace) -> None:
    """Adds a row with a fixed impulse along the normal of each active contact that has any adhesion.

    What another island's actuator holds stays awake, since nothing would wake it when that lets go.
    """
    island = work.island
    for c in range(len(island.contacts) if island.h else 0):
        force = 0.0
        for a in range(len(model.adhesions) if work.points[c].is_active else 0):
            m, g, component, first, is_inert = model.adhesions[a]
            adherent = model.adherents[first:]
            pull = pull_at_rest(model, state, work, m, g)[component] if _is_on(adherent, island.contacts[c]) else 0.0
            if pull:
                others = _count_elsewhere(model, state, work, adherent) if is_inert else 0
                force += pull / (_count_here(work, adherent) + others)
                if not _is_member(work, m):
                    state.rest[island.members[0]] = 0
        if force:
            row = add_row(model, state, work, c, BOUNDED, Vec(0, 0, 0))
            row.home = model.spare_home
            row.low = row.high = row.impulse = Vec(-island.h * force, 0, 0)


@compiled
def _is_on(adherent: Buffer[Int32], contact: Contact) -> bool:
    return adherent[contact.a] + adherent[contact.b] > 0


@compiled
def _is_member(work: Workspace, m: int) -> bool:
    return work.leaders[m] == work.leaders[work.island.members[0]]


@compiled
def _count_here(work: Workspace, adherent: Buffer[Int32]) -> int:
    count = 0
    for c in range(len(work.island.contacts)):
        count += int(work.points[c].is_active and _is_on(adherent, work.island.contacts[c]))
    return count


@compiled
def _count_elsewhere(model: SimModel, state: State, work: Workspace, adherent: Buffer[Int32]) -> int:
    """The contacts that touch in other islands, as they were found at the middle of the step."""
    space = state.space
    count = 0
    for contact in space.contacts[: space.contact_count]:
        if _is_on(adherent, contact):
            A, B = space.colliders.all[contact.a], space.colliders.all[contact.b]
            frame = B.frame if A.filter.is_inert else A.frame
            is_elsewhere = frame != NONE and not _is_member(work, model.frames[frame].mechanism)
            count += int(is_elsewhere and contact.distance <= resolution_of(A.geom, B.geom))
    return count
