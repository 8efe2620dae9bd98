"""Puts an island where it is at a time within a step that is split, and collides its pairs there."""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import place
from torsor.collision.geoms.geom import Twist
from torsor.collision.geoms.scales import thickness_of
from torsor.collision.narrowphase.mesh_manifold import NO_ROOM
from torsor.collision.narrowphase.narrow_phase import collide
from torsor.collision.narrowphase.time_of_impact import no_impact
from torsor.collision.narrowphase.warm_start import match_for_warm_start
from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.simulation.engine.constraint_solve import has_room_for_rows
from torsor.simulation.engine.divergence import has_diverged
from torsor.simulation.engine.flows import bound_of, find_flows, flow_at
from torsor.simulation.engine.quantities import Flow
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import prepare, prepare_scripted
from torsor.simulation.engine.state import ASLEEP, State
from torsor.simulation.engine.workspace import Workspace
from torsor.solver.rows import Span
from torsor.status import Status

SLOP = 0.005  # Of a shape's half-thickness. Its margin has this much whatever its speed, so that resting points stay.


@compiled_loop
def place_island(model: SimModel, state: State, work: Workspace, time: float, ahead: float) -> Status:
    """Prepares a substep that starts at a time within the step, and finds its contacts among the island's pairs."""
    island = work.island
    space = state.space
    for m in island.members:
        status = prepare(model, state, work, m, work.q, work.v, island.h)
        if status:
            return Status.DIVERGED if has_diverged(state, model.mechanisms[m], work.middle, work.v) else status
        find_flows(model, work, model.mechanisms[m], work.system.v_free, work.new_flows)
    place_scripted(model, state, work, time, island.h, ahead)
    before = work.spare_contacts
    for c in range(len(island.contacts)):
        before[c] = island.contacts[c]
    count = 0
    for pair in island.pairs:
        _place_collider(model, state, work, pair.a, ahead, 0.0)
        # An impact takes in all that is within the resolution, which no time of impact can tell from touching.
        _place_collider(model, state, work, pair.b, ahead, 0.0 if island.h else pair.resolution)
        earlier = before[pair.contacts.first : pair.contacts.stop]
        # Points that were found beyond a hit may be on the wrong side of a wall, and must not say which side it is on.
        found = collide(
            space, space.pairs[pair.index], earlier[: len(earlier) if pair.early_hit.time == math.inf else 0]
        )
        pair.early_hit = no_impact()
        if found == NO_ROOM or count + found > len(work.contacts):
            return Status.NO_ROOM_FOR_MANIFOLD if found == NO_ROOM else Status.NO_ROOM_FOR_ISLANDS
        match_for_warm_start(space, pair.a, pair.b, earlier, work.contacts[count : count + found])
        pair.contacts = Span(count, count + found)
        count += found
    island.contacts = work.contacts[:count]
    island.has_contacts = count > 0
    return has_room_for_rows(model, work)


@compiled_loop
def place_scripted(model: SimModel, state: State, work: Workspace, start: float, h: float, ahead: float) -> None:
    """Puts the scripted bodies that the island is near or tied to where they are in the middle of a substep."""
    for m in work.island.members:
        for tied, _ in model.tied[model.mechanisms[m].tied.first : model.mechanisms[m].tied.stop]:
            if model.mechanisms[tied].is_scripted:
                prepare_scripted(model, state, work, tied, start, h)
    for pair in work.island.pairs:
        for collider in (pair.a, pair.b):
            frame = state.space.colliders.all[collider].frame
            if frame != NONE and model.mechanisms[model.frames[frame].mechanism].is_scripted:
                prepare_scripted(model, state, work, model.frames[frame].mechanism, start, h)
                _place_collider(model, state, work, collider, ahead, 0.0)


@compiled_loop
def _place_collider(model: SimModel, state: State, work: Workspace, k: int, ahead: float, more: float) -> None:
    collider = state.space.colliders.all[k]
    if collider.frame != NONE:
        shift, turn, _ = bound_of(model, work, collider.frame, ahead)
        margin = shift + turn * collider.arm + SLOP * thickness_of(collider.geom) + more
        place(state.space, k - state.space.colliders.first_mover, work.poses[collider.frame], margin)
        note_twist(model, state, work, work.flows, k - state.space.colliders.first_mover, ahead)


@compiled
def note_twist(model: SimModel, state: State, work: Workspace, flows: Buffer[Flow], mover: int, h: float) -> None:
    """Tells collision how a mover will move in a time h, at these flows."""
    frame = state.space.colliders.all[state.space.colliders.first_mover + mover].frame
    spin, velocity, _, _ = flow_at(model, work, flows, frame, Vec(0, 0, 0))
    h = 0.0 if state.sleep[model.frames[frame].mechanism] == ASLEEP else h
    state.space.movers[mover].motion = Twist(h * spin, h * velocity)
