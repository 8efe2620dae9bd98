"""Many steps of many worlds in one call, with commands fed in and rows recorded on the way."""

from collections.abc import Callable
from typing import NamedTuple

from torsor.collision.broadphase.broad_phase import move_colliders
from torsor.collision.broadphase.colliders import pair_key
from torsor.collision.broadphase.space import Contact, MotionBound, Space
from torsor.collision.geoms.geom import Twist
from torsor.collision.narrowphase.narrow_phase import find_contacts, keep_contacts
from torsor.collision.narrowphase.warm_start import nearest_contact
from torsor.compiler import Buffer, Struct, Vec, compiled, compiled_loop, in_lanes, lane, on_stack
from torsor.simulation.engine.placement import SLOP
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import take_pose
from torsor.simulation.engine.state import AWAKE, State
from torsor.simulation.engine.step import step
from torsor.simulation.engine.workspace import Workspace
from torsor.status import NEEDS_ROOM, Status

MOST_LANES = 8


class Feed(NamedTuple):
    """Rows of triples for a part of a mechanism's commands."""

    rows: Buffer[Vec]
    stride: int  # From one world's rows to the next's, or 0 if they share them.
    width: int
    first: int  # In the commands.
    mechanism: int


class RecordRows(NamedTuple):
    """Room for a number of rows for each world: q, v, the applied forces, the readings and the steps."""

    rows: Buffer[float]
    start: int  # The tick of the first row.
    every: int


class Run(Struct):
    """The worlds, and what to do with them. It points to the code that not all scenes need, and so not all compile."""

    model: SimModel
    step: Callable[[SimModel, State, Workspace, bool], Status]  # The integrator, which may only try a step.
    sense: Callable[[SimModel, State, Workspace, Buffer[int], Buffer[Vec]], None] | None
    pass_over: Callable[[SimModel, State], None] | None  # Stands for `sense`, if no later reading needs this one.
    move_in_lanes: "Callable[[Run, Workspace, Buffer[int], Buffer[Status]], None] | None"
    lanes: int  # How many worlds that takes at once.
    states: Buffer[State]
    feeds: Buffer[Feed]
    start: int  # The tick at which the feeds begin.
    is_lone: bool  # Whether it has one world, whose failure ends the call.
    has_warned: bool  # Of a step that was left far off.
    hold: int  # The steps that each of their rows lasts.
    records: Buffer[RecordRows]


@compiled_loop
def advance(run: Run, work: Workspace, first: int, stop: int, start: int, goal: int) -> Status:
    """Brings these worlds to a tick, in a user's call that began at `start`.

    Returns what `work.world` needs, or a failure if any world had one, or else whether any was left far off.
    """
    work.failure = Status.OK
    while first < stop:
        last = min(first + run.lanes, stop)
        status = _advance_together(run, work, first, last, start, goal)
        if status:
            return status
        first = last
    return work.failure


@compiled
def _advance_together(run: Run, work: Workspace, first: int, stop: int, start: int, goal: int) -> Status:
    """Steps a few worlds side by side, each in a SIMD lane. One that the lanes leave takes that step alone."""
    worlds, statuses = on_stack(int, MOST_LANES), on_stack(Status, MOST_LANES)
    while True:
        count = 0
        for world in range(first, stop):
            state = run.states[world]
            while state.clock.failure and state.tick < goal:
                _end_tick(run, state, world)
            if state.tick < goal:
                state.clock.residual = 0.0 if state.tick == start else state.clock.residual
                worlds[count], statuses[count] = world, Status.BEYOND_LANES
                count += 1
        if not count:
            break
        if count > 1 and run.move_in_lanes is not None:
            run.move_in_lanes(run, work.wide, worlds[:count], statuses)
        need = Status.OK
        for k in range(count):
            status = _end_step(run, work, worlds[k], statuses[k], goal)
            if status and not need:
                need, work.world = status, worlds[k]
        if need:
            return need
    for world in range(first, stop):
        if run.states[world].far_off and not (run.has_warned or work.failure):
            work.failure = Status.LEFT_FAR_OFF
    return Status.OK


@compiled
def _end_step(run: Run, work: Workspace, world: int, status: Status, goal: int) -> Status:
    """Takes a world's step unless the lanes did, and all that follows one. Gives any status that must end the call."""
    state = run.states[world]
    state.steps_in_lanes += int(not status)
    if status and status not in NEEDS_ROOM:
        status = move(run, state, work, world)
    if status in NEEDS_ROOM:
        return status
    state.clock.failure = status
    _read_sensors(run, state, work, goal)
    if status and run.is_lone:
        return status
    work.failure = status or work.failure
    _end_tick(run, state, world)
    return Status.OK


@compiled
def _read_sensors(run: Run, state: State, work: Workspace, goal: int) -> None:
    """Reads them after a step, unless no one can see that reading. If the next step fails, it is made up for."""
    if run.sense is None:
        return
    is_seen = state.is_unread
    if not state.clock.failure:
        if state.is_unread and run.pass_over is not None:
            run.pass_over(run.model, state)
        is_seen = run.pass_over is None or state.tick + 1 == goal or len(state.samples) > len(state.readings)
        for record in run.records:
            is_seen |= (state.tick + 1 - record.start) % record.every == 0
    state.is_unread = not (is_seen or state.clock.failure)
    if is_seen:
        run.sense(run.model, state, work, state.rest[:0], state.impulses)


@compiled
def _end_tick(run: Run, state: State, world: int) -> None:
    state.tick += 1
    for t in range(len(run.records)):
        _record(run, run.records[t], state, world)


@compiled_loop
def move_in_lanes(run: Run, work: Workspace, worlds: Buffer[int], statuses: Buffer[Status]) -> None:
    """Takes a step of each of these worlds. It is compiled for SIMD lanes, with a wide workspace."""
    if lane() < len(worlds):
        world = worlds[lane()]
        statuses[lane()] = move(run, run.states[world], work, world)


@compiled_loop
def begin(run: Run, work: Workspace, world: int, restarts: Buffer[int], has_forces: bool) -> Status:
    """Finds a world's contacts and readings as it stands. Its accelerations and forces are those of a trial step."""
    model = run.model
    state = run.states[world]
    work.world = world
    state.space.has_jumped = True
    status = locate(run, work, world, state.space) or find_contacts(state.space)
    state.space.has_jumped = False
    if status:
        return status
    keep_contacts(state.space)
    if not (has_forces or len(restarts)):
        return Status.OK
    status = run.step(model, state, work, False)
    if status in NEEDS_ROOM:
        return status
    for m in range(len(model.mechanisms)):
        first, stop = model.mechanisms[m].triples
        for k in range(first, first if model.mechanisms[m].is_following else stop):
            state.changes[k] = Vec(0, 0, 0) if status or state.sleep[m] != AWAKE else work.v[k] - state.v[k]
    _report_trial(state.space, state.space.contacts[: 0 if status else state.space.contact_count])
    if run.sense is not None:
        locate(run, work, world, state.space)
        run.sense(model, state, work, restarts, state.impulses if status else work.impulses)
    return Status.OK


@compiled
def _report_trial(space: Space, tried: Buffer[Contact]) -> None:
    """Has the kept contacts report a trial's impulses. Their warm starts stay, so that asking changes no step."""
    kept = space.kept[: space.kept_count]
    for contact in kept:
        contact.kick = -contact.impulse
    first = 0
    for trial in tried:
        key = pair_key(trial.a, trial.b)
        while first < len(kept) and pair_key(kept[first].a, kept[first].b) < key:
            first += 1
        stop = first
        while stop < len(kept) and pair_key(kept[stop].a, kept[stop].b) == key:
            stop += 1
        if first < stop:
            kept[first + nearest_contact(kept[first:stop], trial.arm)[0]].kick += trial.impulse


@compiled_loop
def locate(run: Run, work: Workspace, world: int, space: Space) -> Status:
    """Places a space's colliders as a world stands. It fails only if a mass matrix is singular."""
    model = run.model
    state = run.states[world]
    status = Status.OK
    for m in range(len(model.mechanisms)):
        status = take_pose(model, state, work, m, state.q, state.v, 0.0) or status
    for f in range(len(model.frames)):
        work.motion_bounds[f] = MotionBound(0.0, 0.0, True)
    move_colliders(space, work.poses, work.motion_bounds, SLOP)
    for mover in space.movers:
        mover.motion = Twist(Vec(0, 0, 0), Vec(0, 0, 0))
    return status


@compiled_loop
def record_start(run: Run, records: Buffer[RecordRows]) -> None:
    for world in range(len(run.states)):
        _record(run, records[0], run.states[world], world)


@compiled
def move(run: Run, state: State, work: Workspace, world: int) -> Status:
    """Gives a world its commands, and takes its step."""
    model = run.model
    if len(run.feeds):
        feed(run, state, world)
    if model.has_controllers and not _control(model, state, work):
        return Status.CONTROLLER_FAILED
    status = step(model, state, work, True) if in_lanes() else run.step(model, state, work, True)
    if status:
        return status
    if model.has_controllers:
        for k in range(len(state.memory)):
            state.memory[k] = work.memory[k]
    return Status.OK


@compiled_loop
def feed(run: Run, state: State, world: int) -> None:
    for rows, stride, width, first, m in run.feeds:
        row = rows[world * stride + (state.tick - run.start) // run.hold * width :]
        for k in range(width):
            state.commands[first + k] = row[k]
        state.sleep[m] = AWAKE
        state.rest[m] = 0


@compiled
def _control(model: SimModel, state: State, work: Workspace) -> bool:
    """Runs the compiled controllers that are due, and says whether all went well.

    Their new memory waits in the workspace until the step is kept.
    """
    for k in range(len(state.memory)):
        work.memory[k] = state.memory[k]
    for m in range(len(model.mechanisms)):
        mechanism = model.mechanisms[m]
        if mechanism.controller is not None and state.clock.steps % mechanism.period == 0:
            first, stop = mechanism.triples
            refusal = mechanism.controller(
                t=state.clock.steps * model.h,
                q=state.q[mechanism.q.first :],
                v=state.v[first:],
                memory=state.memory[mechanism.memory.first :],
                torque=work.applied[first:],
                next_memory=work.memory[mechanism.memory.first :],
            )
            is_sound = refusal == 0
            for k in range(first, stop):
                is_sound &= abs(work.applied[k]) <= Vec(1e308, 1e308, 1e308)
            if not is_sound:
                state.clock.culprit = 3 * first
                return False
            for k in range(first, stop):
                state.commands[mechanism.commands.first + k - first] = work.applied[k]
    return True


@compiled
def _record(run: Run, record: RecordRows, state: State, world: int) -> None:
    if (state.tick - record.start) % record.every:
        return
    nq, nv = len(state.q), 3 * len(state.v)
    count = len(state.readings)
    width = nq + 2 * nv + count + 1
    row = record.rows[((state.tick - record.start) // record.every * len(run.states) + world) * width :]
    for k in range(nq):
        row[k] = state.q[k]
    for k in range(nv):
        row[nq + k], row[nq + nv + k] = state.v[k // 3][k % 3], state.applied[k // 3][k % 3]
    for k in range(count):
        row[nq + 2 * nv + k] = state.readings[k]
    row[width - 1] = state.clock.steps
