"""Gathers the impulses of an island's substeps into the step's contacts, which users and sensors read."""

import math

from torsor.collision.narrowphase.warm_start import nearest_contact
from torsor.compiler import Vec, compiled, compiled_loop, in_lanes
from torsor.simulation.engine.contact_patches import point_in_patch
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import norm


@compiled
def clear_report(state: State, work: Workspace) -> None:
    for pair in work.island.pairs:
        for contact in state.space.contacts[pair.found.first : pair.found.stop]:
            contact.impulse = contact.moment = contact.kick = Vec(0, 0, 0)
            contact.distance = max(contact.distance, 0.0)  # An overlap at the middle may never come about.
            if pair.early_hit.time < math.inf:  # Nor may a normal there, which can be that of a wall's far side.
                contact.normal = pair.early_hit.normal


@compiled_loop
def report_impulses(state: State, work: Workspace, is_split: bool) -> None:
    """Gives the island's impulses to the step's own contacts.

    In a step that is split, each goes to its pair's nearest, which moves to the mean place of those that it gets.
    """
    island = work.island
    for pair in island.pairs:
        reported = state.space.contacts[pair.found.first : pair.found.stop]
        for c in range(pair.contacts.first, pair.contacts.stop):
            contact = island.contacts[c]
            if in_lanes() or not is_split:
                whole = reported[c - pair.contacts.first]
                whole.impulse, whole.moment, whole.kick = contact.impulse, contact.moment, contact.kick
                whole.point = point_in_patch(state.space, work, c)
            elif len(reported) and norm(contact.impulse + contact.kick) > 0:
                whole = reported[nearest_contact(reported, contact.arm)[0]]
                size = norm(contact.impulse + contact.kick)
                share = size / (size + norm(whole.impulse + whole.kick))
                whole.point += share * (point_in_patch(state.space, work, c) - whole.point)
                whole.distance += share * (contact.distance - whole.distance)
                whole.normal = contact.normal if share > 0.5 else whole.normal
                whole.impulse += contact.impulse
                whole.moment += contact.moment
                whole.kick += contact.kick
