"""Groups the mechanisms that may touch within a step, or are tied, into islands. Each is advanced on its own."""

import math

from torsor.collision.broadphase.colliders import NONE, unpack_key
from torsor.collision.broadphase.space import STEPS_AHEAD, Space
from torsor.collision.geoms.geom import has_mesh
from torsor.collision.geoms.scales import resolution_of, width_of
from torsor.collision.narrowphase.narrow_phase import clearance_of
from torsor.collision.narrowphase.overrun import OVERRUN
from torsor.compiler import Vec, compiled, compiled_loop, in_any_lane, in_first_lane, in_lanes, most_of_lanes
from torsor.simulation.engine.materials import is_gliding, material_of
from torsor.simulation.engine.placement import SLOP
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.sleeping import is_still
from torsor.simulation.engine.state import AWAKE, State
from torsor.simulation.engine.substeps import advance_island
from torsor.simulation.engine.workspace import Edge, Workspace
from torsor.solver.rows import Span
from torsor.spatial.compiled import norm
from torsor.status import Status

UNTOUCHED = -1  # The island of a mechanism that sleeps on.


@compiled
def advance_islands(model: SimModel, state: State, work: Workspace) -> Status:
    """Finds `work.q` and `work.v`. An island starts from a mechanism that is awake, and wakes all that it reaches."""
    if not _list_edges(state.space, work):
        return Status.NO_ROOM_FOR_ISLANDS
    for m in range(len(model.mechanisms)):
        work.first_end[m], work.leaders[m] = NONE, UNTOUCHED
    for k in range(work.edge_count - 1, -1, -1):
        if work.edges[k].index != NONE:
            _link(model, state, work, k)
    for m in range(len(model.mechanisms)):
        while (
            work.leaders[m] == UNTOUCHED and not model.mechanisms[m].is_scripted and _is_stirred(model, state, work, m)
        ):
            if _gather(model, state, work, m):
                status = advance_island(model, state, work)
                if status:
                    return status
    return Status.OK


@compiled
def _list_edges(space: Space, work: Workspace) -> bool:
    """Lists the near pairs in the order of their keys, and says whether they and their contacts have room."""
    work.edge_count = contacts = 0
    key, index, found = _next_near(space, 0)
    while in_any_lane(index != NONE):
        if work.edge_count == len(work.edges):
            return False
        least = -most_of_lanes(-key)
        edge = work.edges[work.edge_count]
        edge.a, edge.b = unpack_key(least)
        edge.index, edge.found = (index, found) if key == least else (NONE, Span(0, 0))
        edge.is_joined = False
        work.edge_count += 1
        contacts += most_of_lanes(edge.found.stop - edge.found.first)
        if key == least:
            key, index, found = _next_near(space, index + 1)
    return contacts <= len(work.contacts)


@compiled_loop
def _next_near(space: Space, first: int) -> tuple[int, int, Span]:
    """The key, the index and the contacts of the first near pair from this one on. With none, the index is NONE."""
    for k in range(first, space.pair_count):
        pair = space.pairs[k]
        if pair.is_near:
            return pair.key, k, Span(pair.first_contact, pair.first_contact + pair.contact_count)
    return 1 << 62, NONE, Span(0, 0)


@compiled
def _link(model: SimModel, state: State, work: Workspace, k: int) -> None:
    """Lists an edge under its mechanisms, unless both can move and their motion keeps them apart."""
    edge = work.edges[k]
    colliders = state.space.colliders.all
    are_free = not (colliders[edge.a].filter.is_inert or colliders[edge.b].filter.is_inert)
    if are_free and _clearance(model, state, work, edge, 1.0) > 0:
        for contact in state.space.contacts[edge.found.first : edge.found.stop]:
            contact.impulse = contact.moment = contact.kick = Vec(0, 0, 0)
        return
    edge.is_joined = True
    for side in (1, 0):
        m = _mechanism_at(model, state, edge, side)
        if m != NONE:
            work.next_end[2 * k + side] = work.first_end[m]
            work.first_end[m] = 2 * k + side


@compiled
def have_islands_met(model: SimModel, state: State, work: Workspace) -> bool:
    """Whether a pair that was left out of the islands has come within reach, by the motion that they found."""
    for edge in work.edges[: work.edge_count]:
        is_left_out = edge.found.first < edge.found.stop and not edge.is_joined
        if is_left_out and _clearance(model, state, work, edge, 1 / STEPS_AHEAD) < 0:
            return True
    return False


@compiled
def _clearance(model: SimModel, state: State, work: Workspace, edge: Edge, share: float) -> float:
    """What is left of the gap between two colliders if they go a share of as far as they may.

    Margins grow with any velocity. Islands must not, or a scene would be solved in another way on a moving floor.
    """
    A, B = state.space.colliders.all[edge.a], state.space.colliders.all[edge.b]
    if model.frames[A.frame].mechanism == model.frames[B.frame].mechanism:
        return -1.0
    contacts = state.space.contacts[edge.found.first : edge.found.stop]
    gap = math.inf if len(contacts) else clearance_of(state.space, state.space.pairs[edge.index])
    for contact in contacts:
        gap = min(gap, contact.distance)
    if gap <= 0:
        return -1.0
    a, b = work.strays[A.frame], work.strays[B.frame]
    speed = (
        norm(b.velocity - a.velocity) if has_mesh(A.geom, B.geom) else (b.velocity - a.velocity) @ contacts[0].normal
    )
    reach = STEPS_AHEAD * model.h * abs(speed) + a.shift + a.turn * A.arm + b.shift + b.turn * B.arm
    return gap - share * reach + (-SLOP if share == 1 else OVERRUN) * width_of(A.geom, B.geom)


@compiled
def _mechanism_at(model: SimModel, state: State, edge: Edge, side: int) -> int:
    frame = state.space.colliders.all[edge.b if side else edge.a].frame
    return NONE if frame == NONE else model.frames[frame].mechanism


@compiled
def _is_stirred(model: SimModel, state: State, work: Workspace, m: int) -> bool:
    """Whether it is awake, or is near or tied to a scripted body that is. In SIMD lanes, nothing sleeps."""
    if in_lanes():
        return True
    for tied, switch in model.tied[model.mechanisms[m].tied.first : model.mechanisms[m].tied.stop]:
        if state.active[switch] and model.mechanisms[tied].is_scripted and not is_still(model, state, tied):
            return True
    end = work.first_end[m]
    while state.sleep[m] != AWAKE and end != NONE:
        other = _mechanism_at(model, state, work.edges[end >> 1], 1 - (end & 1))
        if other != NONE and model.mechanisms[other].is_scripted and not is_still(model, state, other):
            return True
        end = work.next_end[end]
    return state.sleep[m] == AWAKE


@compiled
def _gather(model: SimModel, state: State, work: Workspace, leader: int) -> bool:
    """Gathers `work.island` breadth first, so that its factors fill in little (Cuthill and McKee 1969).

    In SIMD lanes it is the first world's island. Says whether a world has those members, in that order.
    """
    work.members[0], work.leaders[leader] = leader, leader
    work.island.has_contacts = False
    is_alike = True
    members = 1
    pairs = 0
    contacts = 0
    k = 0
    while k < members:
        work.system.members[k] = model.mechanisms[work.members[k]].triples
        span = model.mechanisms[work.members[k]].tied
        for tied, switch in model.tied[span.first : span.stop]:
            if not model.mechanisms[tied].is_scripted:
                members, is_alike = _enlist(work, members, tied, state.active[switch] != 0, is_alike)
        end = work.first_end[work.members[k]]
        while end != NONE:
            edge = work.edges[end >> 1]
            other = _mechanism_at(model, state, edge, 1 - (end & 1))
            is_shared = other != NONE and not model.mechanisms[other].is_scripted
            if is_shared:
                members, is_alike = _enlist(work, members, other, edge.is_joined, is_alike)
            if (end & 1 or not is_shared) and in_any_lane(edge.is_joined and is_alike):
                contacts = _add_pair(model, state, work, edge, pairs, contacts)
                pairs += 1
            end = work.next_end[end]
        k += 1
    work.system.member_count = members
    work.island.members = work.members[:members]
    work.island.pairs = work.pairs[:pairs]
    work.island.contacts = work.contacts[:contacts]
    if not is_alike:
        for m in work.island.members:
            work.leaders[m] = UNTOUCHED if work.leaders[m] == leader else work.leaders[m]
    return is_alike


@compiled
def _enlist(work: Workspace, members: int, m: int, is_joined: bool, is_alike: bool) -> tuple[int, bool]:
    """Makes a mechanism a member if it is joined and is none yet. Gives the new count, and `is_alike` after that."""
    is_new = is_joined and work.leaders[m] == UNTOUCHED
    is_alike &= is_new == in_first_lane(is_new)
    if not in_first_lane(is_new):
        return members, is_alike
    work.members[members] = m
    if is_alike:
        work.leaders[m] = work.members[0]
    return members + 1, is_alike


@compiled
def _add_pair(model: SimModel, state: State, work: Workspace, edge: Edge, k: int, first: int) -> int:
    """Makes an edge the island's k-th pair, with copies of its contacts. Returns where the next pair's begin."""
    space = state.space
    pair = work.pairs[k]
    count = edge.found.stop - edge.found.first if edge.is_joined else 0
    pair.index = edge.index if edge.is_joined else NONE
    pair.a, pair.b = edge.a, edge.b
    pair.found = edge.found
    pair.contacts = Span(first, first + count)
    pair.material = material_of(model, state, pair.a, pair.b)
    pair.is_gliding = edge.is_joined and (is_gliding(state, pair.a) or is_gliding(state, pair.b))
    A, B = space.colliders.all[pair.a].geom, space.colliders.all[pair.b].geom
    pair.resolution = resolution_of(A, B)
    pair.width = width_of(A, B)
    work.island.has_contacts |= count > 0
    for c in range(count):
        work.contacts[first + c] = space.contacts[edge.found.first + c]
    return first + most_of_lanes(count)
