"""What is recorded on the tape: steps of a world's copy, and the ways between its state and the user's coordinates."""

from enum import IntEnum
from typing import Annotated, Protocol

from torsor.compiler import Buffer, In, Out, Struct, TracedKernel, Vec, compiled, compiled_loop, with_slope
from torsor.simulation.engine.run_loop import Run, move
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.status import Status


class Action(IntEnum):
    ENTER = 0  # Gives the state the slopes of the coordinates.
    STEP = 1
    LEAVE = 2  # Gives the coordinates the slopes of the state.


class EnterKernel(TracedKernel, Protocol):
    """Gives the step's q and v after a change of the user's, to first order."""

    def __call__(
        self,
        *,
        q: Annotated[Buffer[float], In("nq")],
        v: Annotated[Buffer[Vec], In("triples")],
        center: Vec,
        dq: Annotated[Buffer[float], In("nv")],
        dv: Annotated[Buffer[float], In("nv")],
        new_q: Annotated[Buffer[float], Out("nq")],
        new_v: Annotated[Buffer[Vec], Out("triples")],
    ) -> int: ...


class LeaveKernel(TracedKernel, Protocol):
    """Gives the user's dq from the step's `origin` to its q, and the user's v."""

    def __call__(
        self,
        *,
        q: Annotated[Buffer[float], In("nq")],
        v: Annotated[Buffer[Vec], In("triples")],
        center: Vec,
        origin: Annotated[Buffer[float], In("nq")],
        dq: Annotated[Buffer[float], Out("nv")],
        dv: Annotated[Buffer[float], Out("nv")],
    ) -> int: ...


class Chart(Struct):
    """The user's coordinates near a mechanism's state."""

    enter: EnterKernel
    leave: LeaveKernel
    center: Vec
    first: int  # Among all the velocities.


class Replay(Struct):
    action: Action
    run: Run  # It has no feeds.
    states: Buffer[State]  # Just one.
    work: Workspace
    charts: Buffer[Chart]
    coordinates: Buffer[float]  # Every dq, and then every v.


@compiled_loop
def act(replay: Replay) -> Status:
    state = replay.states[0]
    if replay.action == Action.STEP:
        return move(replay.run, state, replay.work, 0)
    for m in range(len(replay.charts)):
        _convert(replay, state, replay.work, m)
    return Status.OK


@compiled
def _convert(replay: Replay, state: State, work: Workspace, m: int) -> None:
    chart, mechanism = replay.charts[m], replay.run.model.mechanisms[m]
    q, spare_q = state.q[mechanism.q.first : mechanism.q.stop], work.q[mechanism.q.first :]
    v, spare_v = state.v[mechanism.triples.first : mechanism.triples.stop], work.v[mechanism.triples.first :]
    dq, dv = replay.coordinates[chart.first :], replay.coordinates[len(replay.coordinates) // 2 + chart.first :]
    if replay.action == Action.LEAVE:
        for k in range(len(q)):
            spare_q[k] = with_slope(Vec(q[k], 0, 0), Vec(0, 0, 0)).x
        chart.leave(q=q, v=v, center=chart.center, origin=spare_q, dq=dq, dv=dv)
        return
    chart.enter(q=q, v=v, center=chart.center, dq=dq, dv=dv, new_q=spare_q, new_v=spare_v)
    for k in range(len(q)):
        q[k] = with_slope(Vec(q[k], 0, 0), Vec(spare_q[k], 0, 0)).x
    for k in range(len(v)):
        v[k] = with_slope(v[k], spare_v[k])
