"""The loops that replay worlds on the tape and sweep it: for a Jacobian, or for one segment of a reverse pass."""

from collections.abc import Callable

from torsor.collision.broadphase.space import Contact
from torsor.compiler import Buffer, Struct, compiled, compiled_loop
from torsor.compiler.lang.slopes import FIRST_NODE, Tape
from torsor.compiler.runtime.reverse_sweep import Adjoints, Jacobian, pull_back
from torsor.compiler.runtime.taping import clear_shadow, is_full, new_node, rewind
from torsor.simulation.derivatives.checkpoints import Checkpoint, Worlds, contacts_of, pack, row_of, save, unpack
from torsor.simulation.derivatives.replay import Action, Replay
from torsor.simulation.engine.ghost_rows import CREEP_SECONDS, REACH
from torsor.simulation.engine.run_loop import Run, feed, move
from torsor.simulation.engine.state import AWAKE
from torsor.solver.rows import TOLERANCE
from torsor.solver.sensitivities import NUDGE
from torsor.status import NEEDS_ROOM, Status


class Recorder(Struct):
    """One thread's copy of a world, with its shadow and its tape."""

    replay: Replay
    copy: Worlds
    act: Callable[[Tape, Replay, int], Status]  # In its taped form.
    tape: Tape
    shadow: Buffer[int]
    links: Buffer[tuple[int, int]]
    distance: int
    places: Buffer[int]  # In the shadow: that of each word of a row,
    first_coordinate: int  # and that of the replay's coordinates.
    row: Buffer[int]  # Room for a whole one,
    numbers: Buffer[float]  # and the same memory as floats.
    world: int  # The one that needs room.

    adjoints: Buffer[float]  # Of each node. All are zero between sweeps.
    spare: Buffer[float]
    fed: Buffer[int]  # The first node of the commands of each step of a segment.

    jacobian: Jacobian
    wide: Adjoints
    sweep: Callable[[Jacobian, Adjoints], None]


class Inputs(Struct):
    """What derivatives are taken by."""

    words: Buffer[int]  # Their places in a row.
    nudged: Buffer[int]  # Those that are differentiated from above if they are zero.
    smoothing: float
    outcomes: Buffer[Status]  # Of each world: OK, LEFT_FAR_OFF if a solve did not converge, or its failure.


class Segment(Struct):
    """Some steps of a rollout, from a checkpoint on."""

    base: Checkpoint  # Of whole rows.
    start: Checkpoint
    end: Checkpoint  # Only for `replay_plainly`.
    first: int  # Its steps are counted from the rollout's start.
    stop: int
    feeding: Run  # It has only the feeds, from the tick 0.
    every: int
    weights: Buffer[float]  # (worlds, rows, state): those of each recorded q and v, as the step has them.
    state_width: int
    carried: Buffer[float]  # (worlds, inputs): the adjoints at its end, and afterwards those at its start.
    of_commands: Buffer[float]  # (worlds, rows, all the feeds' numbers).
    first_command: int  # In a row.


@compiled_loop
def _begin(recorder: Recorder, inputs: Inputs, contacts: Buffer[Contact]) -> Status:
    """Sets the copy from the recorder's row, with everything awake, on an empty tape."""
    for word in inputs.nudged:
        recorder.numbers[word] = recorder.numbers[word] or NUDGE
    status = unpack(recorder.row, contacts, recorder.copy)
    state = recorder.replay.states[0]
    for m in range(len(state.sleep)):
        state.sleep[m] = AWAKE
    state.clock.residual = 0.0
    state.far_off = 0
    recorder.replay.work.ghost_reach = REACH * inputs.smoothing
    recorder.replay.work.system.linearized.creep = inputs.smoothing / CREEP_SECONDS
    recorder.replay.work.system.has_unsettled_shares = False
    rewind(recorder.tape)
    clear_shadow(recorder.shadow, recorder.links)
    return status


@compiled
def _act(recorder: Recorder, action: Action) -> Status:
    recorder.replay.action = action
    status = recorder.act(recorder.tape, recorder.replay, recorder.distance)
    return Status.NO_ROOM_FOR_TAPE if is_full(recorder.tape) else status


@compiled
def _note(recorder: Recorder, inputs: Inputs, world: int, status: Status) -> None:
    state = recorder.replay.states[0]
    is_unsettled = recorder.replay.work.system.has_unsettled_shares
    if status or state.far_off or state.clock.residual > TOLERANCE or is_unsettled:
        inputs.outcomes[world] = status or Status.LEFT_FAR_OFF


@compiled
def _has_failed(inputs: Inputs, world: int) -> bool:
    return inputs.outcomes[world] not in (Status.OK, Status.LEFT_FAR_OFF)


@compiled_loop
def linearize(
    recorder: Recorder, inputs: Inputs, worlds: Worlds, matrices: Buffer[float], steps: int, first: int, stop: int
) -> Status:
    """Fills in these worlds' Jacobians of the coordinates, by those and by the inputs. Says what `world` needs."""
    coordinates, job = recorder.replay.coordinates, recorder.jacobian
    nodes = recorder.shadow[recorder.first_coordinate :][: len(coordinates)]
    job.results = nodes
    job.inputs = len(coordinates) + len(inputs.words)
    for world in range(first, stop):
        recorder.world = world
        state = worlds.states[world]
        pack(worlds, world, recorder.row)
        status = state.clock.failure or _begin(recorder, inputs, state.space.kept[: state.space.kept_count])
        if not status:
            for k in range(len(coordinates)):
                coordinates[k], nodes[k] = 0.0, new_node(recorder.tape)
            for word in inputs.words:
                recorder.shadow[recorder.places[word]] = new_node(recorder.tape)
            status = _act(recorder, Action.ENTER)
        for _ in range(steps):
            status = status or _act(recorder, Action.STEP)
        status = status or _act(recorder, Action.LEAVE)
        if status in NEEDS_ROOM:
            return status
        if not status:
            if recorder.tape.node_count + 2 > len(recorder.adjoints):
                return Status.NO_ROOM_FOR_ADJOINTS
            job.matrix = matrices[world * len(coordinates) * job.inputs :][: len(coordinates) * job.inputs]
            recorder.sweep(job, recorder.wide)
            if job.is_short:
                return Status.NO_ROOM_FOR_ADJOINTS
            status = _check(job.matrix)
        _note(recorder, inputs, world, status)
    return Status.OK


@compiled
def _check(slopes: Buffer[float]) -> Status:
    is_finite = True
    for slope in slopes:
        is_finite &= abs(slope) <= 1e308
    return Status.OK if is_finite else Status.NO_DERIVATIVE


@compiled
def _resume(recorder: Recorder, inputs: Inputs, segment: Segment, world: int) -> Status:
    recorder.world = world
    for checkpoint in (segment.base, segment.start):
        row = row_of(checkpoint, world)
        for k in range(len(row)):
            recorder.row[k] = row[k]
    return _begin(recorder, inputs, contacts_of(segment.start, world))


@compiled
def _feed(recorder: Recorder, segment: Segment, world: int, step: int) -> None:
    state = recorder.replay.states[0]
    state.tick = step
    feed(segment.feeding, state, world)


@compiled_loop
def replay_plainly(recorder: Recorder, inputs: Inputs, segment: Segment, first: int, stop: int) -> Status:
    """Takes these worlds through a segment, and saves them at its end. One with no room there has only its count."""
    replay = recorder.replay
    for world in range(first, stop):
        if _has_failed(inputs, world):
            continue
        status = _resume(recorder, inputs, segment, world)
        replay.work.ghost_reach = 0.0
        for step in range(segment.first, segment.stop):
            _feed(recorder, segment, world, step)
            status = status or move(replay.run, replay.states[0], replay.work, 0)
        if status in NEEDS_ROOM:
            return status
        save(recorder.copy, 0, segment.end, world)
        _note(recorder, inputs, world, status)
    return Status.OK


@compiled_loop
def reverse(recorder: Recorder, inputs: Inputs, segment: Segment, first: int, stop: int) -> Status:
    """Takes these worlds' adjoints back through a segment. Says what `world` needs."""
    tape, adjoints = recorder.tape, recorder.adjoints
    count = len(inputs.words)
    for world in range(first, stop):
        if _has_failed(inputs, world):
            continue
        status = _resume(recorder, inputs, segment, world) or _record(recorder, inputs, segment, world)
        carried = segment.carried[world * count : (world + 1) * count]
        if not status:
            for k in range(count):
                adjoints[recorder.shadow[recorder.places[inputs.words[k]]]] += carried[k]
            pull_back(tape, adjoints, recorder.spare)
            for k in range(count):
                carried[k] = adjoints[FIRST_NODE + k]
            _gather_commands(recorder, segment, world)
            status = _check(carried)
        for k in range(min(tape.node_count, len(adjoints))):
            adjoints[k] = 0.0
        if status in NEEDS_ROOM:
            return status
        _note(recorder, inputs, world, status)
    return Status.OK


@compiled
def _record(recorder: Recorder, inputs: Inputs, segment: Segment, world: int) -> Status:
    """Takes a segment's steps on the tape, and gives the nodes of each recorded state their weights."""
    tape, shadow, places = recorder.tape, recorder.shadow, recorder.places
    weights = segment.weights[world * (len(segment.weights) // len(inputs.outcomes)) :]
    for word in inputs.words:
        shadow[places[word]] = new_node(tape)
    for step in range(segment.first, segment.stop):
        _feed(recorder, segment, world, step)
        recorder.fed[step - segment.first] = tape.node_count
        for each in segment.feeding.feeds:
            for k in range(3 * each.first, 3 * (each.first + each.width)):
                shadow[places[segment.first_command + k]] = new_node(tape)
        status = _act(recorder, Action.STEP)
        if status or tape.node_count + 2 > len(recorder.adjoints):
            return status or Status.NO_ROOM_FOR_ADJOINTS
        for k in range(0 if (step + 1) % segment.every else segment.state_width):
            recorder.adjoints[shadow[places[k]]] += weights[(step + 1) // segment.every * segment.state_width + k]
    return Status.OK


@compiled
def _gather_commands(recorder: Recorder, segment: Segment, world: int) -> None:
    width = 0
    for each in segment.feeding.feeds:
        width += 3 * each.width
    rows = segment.of_commands[world * (len(segment.of_commands) // len(segment.start.counts)) :]
    for step in range(segment.first, segment.stop):
        for k in range(width):
            rows[step // segment.feeding.hold * width + k] += recorder.adjoints[recorder.fed[step - segment.first] + k]
