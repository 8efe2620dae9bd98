"""The loops behind a handle's attributes. Each array that they take or fill has a row for each world.

They reach the memory through each world's `State`, so they stay right when a buffer is replaced.
"""

from enum import IntEnum
from typing import Annotated, NamedTuple, Protocol

from torsor.compiler import Buffer, In, Out, Struct, TracedKernel, Vec, compiled, compiled_loop, on_stack
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import AWAKE, FORGET, READ_NOW, State

_UNIT_SQUARE = 1e-15  # A quaternion whose square is this near 1 is one that `unit_quaternion` leaves as it is.


class Outcome(IntEnum):
    """Why a loop did not write. It has then changed nothing."""

    WRITTEN = 0
    DOUBTFUL = 1  # Python must check the numbers, and refuse or mend them.
    NOT_AIMED = 2  # The numbers are sound, but `WorldArrays.aim` must come first.


class ConversionKernel(TracedKernel, Protocol):
    """Takes a floating joint's q and v to or from the step's form."""

    def __call__(
        self,
        *,
        q: Annotated[Buffer[float], In("nq")],
        v: Annotated[Buffer[float], In("nv")],
        center: Vec,
        new_q: Annotated[Buffer[float], Out("nq")],
        new_v: Annotated[Buffer[float], Out("nv")],
    ) -> int: ...


class FloatingJoint(NamedTuple):
    """Where its numbers start, in its entity's own q and v."""

    q: int
    v: int


class EntityView(Struct):
    """One robot or body, in all the worlds."""

    model: SimModel
    states: Buffer[State]
    mechanism: int
    first_q: int
    first_triple: int
    floating: Buffer[FloatingJoint]
    center: Vec
    outward: ConversionKernel | None  # Only with a floating joint.
    q: Buffer[float]  # This and the next are room for one world's. So a view serves one call at a time.
    v: Buffer[float]
    is_aimed: Buffer[bool]  # As `WorldArrays` has it.


class Rules(Struct):
    """What a row of numbers must be, besides finite."""

    width: int
    zeros: Buffer[int]  # The indices of those that must be zero.
    quaternions: Buffer[int]  # The first index of each unit quaternion.


class Assignment(Struct):
    """What assigning an entity's q or v needs, and what it must note in `WorldArrays`."""

    is_position: bool
    inward: ConversionKernel | None
    sensors: Buffer[int]  # The entity's own.
    is_assigned: Buffer[bool]
    restarts: Buffer[int]


# Reading


@compiled_loop
def read_state(view: EntityView, is_position: bool, rows: Buffer[float]) -> None:
    """Gives q, or else v."""
    width = len(view.q) if is_position else len(view.v)
    for world in range(len(view.states)):
        row = rows[world * width : (world + 1) * width]
        take_state(view, view.states[world], row if is_position else view.q, view.v if is_position else row)


@compiled_loop
def read_triples(view: EntityView, is_command: bool, first: int, is_target: bool, rows: Buffer[float]) -> None:
    """Gives a command, or else the applied forces, from the triple `first` on. A target that is not aimed is q."""
    width = len(rows) // len(view.states)
    for world in range(len(view.states)):
        state = view.states[world]
        row = rows[world * width : (world + 1) * width]
        if is_target and not _is_aimed(view, world):
            _copy(state.q[view.first_q :], row)
        else:
            _unpack(state.commands[first:] if is_command else state.applied[first:], row)


@compiled_loop
def read_channels(states: Buffer[State], first: int, rows: Buffer[float]) -> None:
    width = len(rows) // len(states)
    for world in range(len(states)):
        _copy(states[world].readings[first:], rows[world * width : (world + 1) * width])


@compiled_loop
def read_time(model: SimModel, states: Buffer[State], rows: Buffer[float]) -> None:
    for world in range(len(states)):
        rows[world] = states[world].clock.steps * model.h


@compiled
def take_state(view: EntityView, state: State, q: Buffer[float], v: Buffer[float]) -> None:
    """Fills in one world's q and v, in the user's form."""
    _copy(state.q[view.first_q :], q)
    _unpack(state.v[view.first_triple :], v)
    if view.outward is not None:
        _convert(view, view.outward, q, v)


# Writing. `given` has a row for each world, or one that they share. A world whose numbers stay is not woken.


@compiled_loop
def write_state(view: EntityView, how: Assignment, rules: Rules, given: Buffer[float], is_checked: bool) -> Outcome:
    """Assigns q or v. Every mechanism wakes, since what is moved may have been holding others up."""
    if not (is_checked or _obeys(given, rules)):
        return Outcome.DOUBTFUL
    stride = rules.width if len(given) > rules.width else 0
    sensors = len(view.model.sensors)
    own = view.q if how.is_position else view.v
    for world in range(len(view.states)):
        state = view.states[world]
        take_state(view, state, view.q, view.v)
        is_changed = False
        for k in range(len(own)):
            is_changed |= own[k] != given[world * stride + k]
            own[k] = given[world * stride + k]
        if not is_changed:
            continue
        if how.inward is not None:
            _convert(view, how.inward, view.q, view.v)
        _pack(view.v, state.v[view.first_triple :])
        if how.is_position:
            _copy(view.q, state.q[view.first_q : view.first_q + len(view.q)])
        for m in range(len(state.sleep) if view.model.patience else 0):
            _wake(state, m)
        how.is_assigned[world] = True
        for s in how.sensors:
            place = world * sensors + s
            how.restarts[place] = max(how.restarts[place], FORGET if how.is_position else READ_NOW)
    return Outcome.WRITTEN


@compiled_loop
def write_command(
    view: EntityView, first: int, is_target: bool, rules: Rules, given: Buffer[float], is_checked: bool
) -> Outcome:
    """Assigns the command that starts at the triple `first`."""
    if not (is_checked or _obeys(given, rules)):
        return Outcome.DOUBTFUL
    for world in range(len(view.states) if is_target else 0):
        if not _is_aimed(view, world):
            return Outcome.NOT_AIMED
    stride = rules.width if len(given) > rules.width else 0
    for world in range(len(view.states)):
        state = view.states[world]
        is_changed = _pack(given[world * stride : world * stride + rules.width], state.commands[first:])
        if is_changed and view.model.patience:
            _wake(state, view.mechanism)
    return Outcome.WRITTEN


@compiled
def _obeys(rows: Buffer[float], rules: Rules) -> bool:
    is_sound = True
    for x in rows:
        is_sound &= abs(x) <= 1e308
    for r in range(len(rows) // rules.width):
        row = rows[r * rules.width :]
        for k in rules.zeros:
            is_sound &= row[k] == 0
        for k in rules.quaternions:
            xyz = Vec(row[k + 1], row[k + 2], row[k + 3])
            is_sound &= abs(row[k] * row[k] + xyz @ xyz - 1) <= _UNIT_SQUARE
    return is_sound


@compiled
def _is_aimed(view: EntityView, world: int) -> bool:
    return view.is_aimed[world * len(view.model.mechanisms) + view.mechanism]


@compiled
def _wake(state: State, m: int) -> None:
    state.sleep[m] = AWAKE
    state.rest[m] = 0


@compiled
def _convert(view: EntityView, conversion: ConversionKernel, q: Buffer[float], v: Buffer[float]) -> None:
    new_q = on_stack(float, 7)
    new_v = on_stack(float, 6)
    for joint in view.floating:
        conversion(q=q[joint.q :], v=v[joint.v :], center=view.center, new_q=new_q, new_v=new_v)
        _copy(new_q, q[joint.q : joint.q + 7])
        _copy(new_v, v[joint.v : joint.v + 6])


@compiled
def _copy(source: Buffer[float], target: Buffer[float]) -> None:
    for k in range(len(target)):
        target[k] = source[k]


@compiled
def _unpack(triples: Buffer[Vec], numbers: Buffer[float]) -> None:
    count = len(numbers)
    for t in range((count + 2) // 3):
        triple = triples[t]
        numbers[3 * t] = triple.x
        if 3 * t + 1 < count:
            numbers[3 * t + 1] = triple.y
        if 3 * t + 2 < count:
            numbers[3 * t + 2] = triple.z


@compiled
def _pack(numbers: Buffer[float], triples: Buffer[Vec]) -> bool:
    """Stores the numbers, with zeros to fill the last triple, and says whether any has changed."""
    count = len(numbers)
    is_same = True
    for t in range((count + 2) // 3):
        k = 3 * t
        new = Vec(numbers[k], numbers[k + 1] if k + 1 < count else 0.0, numbers[k + 2] if k + 2 < count else 0.0)
        is_same &= abs(new - triples[t]) <= Vec(0, 0, 0)
        triples[t] = new
    return not is_same
