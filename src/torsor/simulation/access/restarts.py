"""The loops that start some of a batch's worlds anew: from a snapshot, or from a state that was assigned."""

from typing import NamedTuple

from torsor.collision.broadphase.space import Contact, try_restart
from torsor.compiler import Buffer, Struct, compiled_loop
from torsor.simulation.engine.run_loop import Run, begin, locate
from torsor.simulation.engine.state import FORGET, GO_ON, State
from torsor.simulation.engine.workspace import Workspace
from torsor.status import NEEDS_ROOM, Status


class WordRows(NamedTuple):
    """A stored array and the simulation's own, as words of 8 bytes. Both have a row for each world."""

    stored: Buffer[int]
    own: Buffer[int]


class FlagRows(NamedTuple):
    """The same for an array of booleans."""

    stored: Buffer[bool]
    own: Buffer[bool]


class StoredWorlds(Struct):
    """A snapshot, laid out as one simulation is."""

    words: Buffer[WordRows]
    flags: Buffer[FlagRows]
    contacts: Buffer[Contact]
    starts: Buffer[int]  # Of each world's contacts, and then the end of the last's.
    identities: Buffer[int]


@compiled_loop
def put_back(stored: StoredWorlds, states: Buffer[State], worlds: Buffer[int]) -> int:
    """Restores these worlds, up to the first that lacks room for its contacts. Returns how many are done."""
    count = len(states)
    for done in range(len(worlds)):
        world = worlds[done]
        contacts = stored.contacts[stored.starts[world] : stored.starts[world + 1]]
        if not try_restart(states[world].space, contacts, stored.identities[world]):
            return done
        for words in stored.words:
            width = len(words.own) // count
            for k in range(world * width, (world + 1) * width):
                words.own[k] = words.stored[k]
        for flags in stored.flags:
            width = len(flags.own) // count
            for k in range(world * width, (world + 1) * width):
                flags.own[k] = flags.stored[k]
    return len(worlds)


@compiled_loop
def forget_pairs(states: Buffer[State]) -> None:
    """Has every world find its pairs anew, as it must when a shape that stands still has changed."""
    for state in states:
        try_restart(state.space, state.space.kept[: state.space.kept_count], state.space.identities)


@compiled_loop
def rehearse(run: Run, work: Workspace) -> Status:
    """Tries a step of the first world, and keeps nothing. Says what room it needs, or if a mass is singular."""
    status = locate(run, work, 0, run.states[0].space)
    if status:
        return status
    work.world = 0
    status = run.step(run.model, run.states[0], work, False)
    return status if status in NEEDS_ROOM else Status.OK


@compiled_loop
def begin_assigned(
    run: Run, is_assigned: Buffer[bool], restarts: Buffer[int], work: Workspace, has_forces: bool
) -> Status:
    """Begins each world that is marked, and clears its mark. It stops at one that fails, or that needs room.

    Before a world's first step it has no past, so a sensor with a latency reads the new state too.
    """
    sensors = len(run.model.sensors)
    for world in range(len(run.states)):
        if is_assigned[world]:
            own = restarts[world * sensors : (world + 1) * sensors]
            for s in range(0 if run.states[world].clock.steps else sensors):
                own[s] = FORGET
            status = begin(run, work, world, own, has_forces)
            if status in NEEDS_ROOM:
                return status
            for s in range(sensors):
                own[s] = GO_ON
            is_assigned[world] = False
            if status:
                return status
    return Status.OK
