"""Sleeping: an island that has been still for a while is left out of the step, until it is touched or commanded."""

from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Vec, compiled
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.materials import is_gliding
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import scripted_change
from torsor.simulation.engine.state import ASLEEP, AWAKE, DOZING, State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import largest

REST_SECONDS = 0.3

# In rad/s and m/s. A heap never stops trembling, but whatever is driven or pushed may be meant to crawl.
_TREMBLING_SPIN, _TREMBLING, _STILL = 0.02, 0.002, 1e-5

# A part of a heap that hangs between two points swings for ever, and a ball spins on its spot: contact takes no energy
# from either. In rad/s and m/s, these are the fastest of such rattlers. A ball may spin at any rate.
_RATTLING_SPIN, _RATTLING = 5.0, 0.05
_STILL_TO_A_RATTLER = 16  # They are let sleep where the members that are still outnumber them so, and by a crowd more,
_RATTLING_RESTS = 5  # and after so many times as long.


@compiled
def _is_left_alone(model: SimModel, state: State, m: int) -> bool:
    """Whether it is a free body that nothing drives or pushes."""
    mechanism = model.mechanisms[m]
    return not (mechanism.is_scripted or state.is_loaded[m] or mechanism.commands.stop > mechanism.commands.first)


@compiled
def _is_rattling(model: SimModel, state: State, m: int) -> bool:
    mechanism = model.mechanisms[m]
    first = mechanism.triples.first
    if not _is_left_alone(model, state, m) or largest(abs(state.v[first + 1])) > _RATTLING:
        return False
    return mechanism.is_ball or largest(abs(state.v[first])) <= _RATTLING_SPIN


@compiled
def is_still(model: SimModel, state: State, m: int) -> bool:
    """A scripted body is still only if it does not move at all."""
    mechanism = model.mechanisms[m]
    v = state.v
    first, stop = mechanism.triples
    if _is_left_alone(model, state, m):
        return largest(abs(v[first])) <= _TREMBLING_SPIN and largest(abs(v[first + 1])) <= _TREMBLING
    fastest = Vec(0, 0, 0)
    for k in range(first, stop):
        fastest = fastest.max(abs(v[k]) + abs(scripted_change(state, mechanism, k)))
    return largest(fastest) <= (0.0 if mechanism.is_scripted else _STILL)


@compiled
def is_all_asleep(state: State) -> bool:
    """Whether nothing can move in this step, and the last pass of collision still stands."""
    is_any_awake = state.space.cost == 0
    for sleep in state.sleep:
        is_any_awake |= sleep != ASLEEP
    for mover in state.space.movers[: 0 if is_any_awake else len(state.space.movers)]:
        is_any_awake |= mover.is_awake
    return not is_any_awake


@compiled
def update_sleep(model: SimModel, state: State, work: Workspace) -> None:
    """Puts islands to sleep after a step.

    An island sleeps when the last of its members to move has rested long enough.
    """
    for contact in state.space.contacts[: state.space.contact_count]:  # A belt may be meant to crawl too.
        if is_gliding(state, contact.a) or is_gliding(state, contact.b):
            for collider in (contact.a, contact.b):
                frame = state.space.colliders.all[collider].frame
                if frame != NONE:
                    state.rest[model.frames[frame].mechanism] = 0
    least, leaders = work.members, work.leaders  # For each leader, the shortest rest in its island.
    quiet = work.first_end  # And by how many its members that are still outweigh the others.
    for m in range(len(model.mechanisms)):
        quiet[m] = 0
    for m in range(len(model.mechanisms)):
        if leaders[m] >= 0:
            quiet[leaders[m]] += 1 if is_still(model, state, m) else -_STILL_TO_A_RATTLER
    for m in range(len(model.mechanisms)):
        if leaders[m] >= 0:
            is_moving = not is_still(model, state, m)
            has_rested = not is_moving or (quiet[leaders[m]] > CROWD and _is_rattling(model, state, m))
            has_rested &= state.sleep[m] == AWAKE and model.mechanisms[m].controller is None
            for site in range(model.mechanisms[m].sites.first, model.mechanisms[m].sites.stop):
                has_rested &= state.push_ends[site] <= state.clock.steps
            state.sleep[m], state.rest[m] = AWAKE, state.rest[m] + 1 if has_rested else 0
            least[m] = min(state.rest[m] // (_RATTLING_RESTS if is_moving else 1), model.patience)
        elif state.sleep[m] == DOZING:
            state.sleep[m] = ASLEEP
    for m in range(len(model.mechanisms)):
        if leaders[m] >= 0:
            least[leaders[m]] = min(least[leaders[m]], least[m])
    for m in range(len(model.mechanisms)):
        if leaders[m] >= 0 and least[leaders[m]] >= model.patience and state.rest[m] * model.h > state.delays[m]:
            state.sleep[m] = DOZING
            for k in range(model.mechanisms[m].triples.first, model.mechanisms[m].triples.stop):
                state.v[k] = Vec(0, 0, 0)
