"""A simulation that a controller drives over UDP."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

from torsor.arguments import Array, positive, real
from torsor.errors import ArgumentError, quoted
from torsor.limits import MAX_RECORDED_NUMBERS
from torsor.realtime import protocol, sockets
from torsor.realtime.drive import SAFE_COMMANDS, Drive
from torsor.realtime.faults import Faults, Injector
from torsor.realtime.interface import Columns, Interface, interface_of, served_robot
from torsor.realtime.link import Link
from torsor.realtime.pacing import Pacer
from torsor.realtime.server import LOCKSTEP_WATCHDOG, Server, checked_wait
from torsor.realtime.sessions import Recorder, Session
from torsor.realtime.statistics import Histogram, Statistics
from torsor.simulation.build.world_arrays import check_delay
from torsor.simulation.simulation import Simulation, runner_of
from torsor.simulation.step_counts import whole_steps

_WATCHDOG, _WATCHDOG_PERIODS = 0.1, 5  # By the wall clock, the default is the longer of these.
_REMEMBERED = 4096  # States. An answer to an older one is stale, however long the watchdog is.
_ROUNDING = 1 - 1e-9


class _Sent(NamedTuple):
    at: float
    state: bytes  # Empty if it was lost.
    loses_answer: bool


class Plant(Server):
    """Serves one robot of a simulation: a state goes out each `period`, and the newest command acts over the next.

    In `lockstep` it waits for each answer, and otherwise it keeps to the wall clock. Before the first command, and
    after `watchdog` seconds with none, the robot gets the `safe` one.

    `robot` says which, if several have actuated joints. The plant sets its commands and gains, and the rest of the
    simulation runs as it would. `period` is a whole number of steps, and by default one. A plant runs once. If the
    simulation diverges, it tells the controller and raises.
    Its `faults` are put in on purpose, and with `record` it keeps a `session`.
    """

    interface: Interface
    """The names of the numbers in its states and commands, as the controller is told them."""
    period: float
    """The seconds between two states."""

    def __init__(
        self,
        sim: Simulation,
        *,
        robot: str | None = None,
        host: str = "127.0.0.1",
        port: int = protocol.DEFAULT_PORT,
        lockstep: bool = False,
        period: float | None = None,
        watchdog: float | None = None,
        safe: Literal["hold", "damp", "limp"] = "hold",
        faults: Faults | None = None,
        record: bool = False,
    ) -> None:
        faults = Faults() if faults is None else faults
        if not isinstance(sim, Simulation) or runner_of(sim).is_batch or not isinstance(faults, Faults):
            raise ArgumentError("A plant takes a Simulation of one world, and its faults as a torsor.realtime.Faults.")
        if not isinstance(safe, str) or safe not in SAFE_COMMANDS:
            raise ArgumentError(f"safe must be one of {quoted(SAFE_COMMANDS)}, not {safe!r}.")
        check_delay(real(faults.delay, "delay"), sim.dt, "delay")
        self._sim = sim
        self._safe = safe
        self._is_lockstep = bool(lockstep)
        self._steps = whole_steps(period, sim.dt, "period")
        self._delay = round(faults.delay / sim.dt)
        self.period = period = self._steps * sim.dt
        default = max(LOCKSTEP_WATCHDOG if lockstep else _WATCHDOG, _WATCHDOG_PERIODS * period)
        self._watchdog = default if watchdog is None else checked_wait(watchdog, "watchdog")
        if self._watchdog < period * _ROUNDING:
            raise ArgumentError(f"The watchdog's {self._watchdog:g} s is less than the period of {period:g} s.")
        scene = runner_of(sim).states.layout.scene
        self.interface = interface_of(scene, served_robot(scene, robot))
        columns = Columns(self.interface)
        self._drive = Drive(sim, self.interface.robot, columns)
        self._faults = Injector(faults, columns)
        self._recorder = Recorder(self.interface, period) if record else None

        self._pacer = Pacer(period)
        self._latency = Histogram()
        self._trips = list[float]()
        # Full from the start: a loop that frees as much as it makes never sets off Python's garbage collector.
        self._sent = deque((_Sent(0.0, b"", False) for _ in range(_REMEMBERED)), _REMEMBERED)
        self._waiting = deque[tuple[int, int, Array]]()  # Commands, each with the step at which it acts and its fields.
        self._cycle = self._connections = self._acknowledged = self._missed = self._lost_states = self._lost_answers = 0
        self._answered = -1
        self._silence = 0.0
        self._is_safe = True
        self._is_tripped = False
        self._is_paced = not lockstep
        self._drive.read()  # It may compile, which must not happen on the clock.
        self._link = Link(self.interface, host, port, period, self._watchdog, protocol.LOCKSTEP * self._is_lockstep)

    def run(self, seconds: float | None = None, *, on_event: Callable[[str], object] | None = None) -> Statistics:
        """Waits for a controller, and runs for so long, or until that ends it. `on_event` gets lines for a log."""
        cycles = math.inf if seconds is None else positive(seconds, "seconds") / self.period * (1 - 1e-12)
        room = math.inf if self._recorder is None else MAX_RECORDED_NUMBERS // self._recorder.width
        if room < cycles < math.inf:
            raise ArgumentError(f"A session of this robot holds {room * self.period:,.0f} s. Run for less time.")
        link = self._link
        self._on_event = on_event
        with self._serving():
            self._drive.make_safe(self._safe)
            link.await_controller()
            self._welcome()
            self._pacer.restart()
            while self._cycle < min(cycles, room) and not link.is_over:
                self._publish()
                self._listen()
                if not link.is_over:
                    self._advance()
            if room <= self._cycle < cycles:
                self._tell("the session is full, so the run ends")
        return self.statistics

    @property
    def statistics(self) -> Statistics:
        """The statistics of the run so far, also after an error."""
        return Statistics(
            reason=self._reason,
            cycles=self._cycle,
            overruns=self._pacer.overruns,
            missed=self._missed,
            latency=self._latency.percentiles(),
            lateness=self._pacer.lateness.percentiles(),
            trips=tuple(self._trips),
            connections=self._link.connections,
            dropped=dict(self._link.dropped),
            lost_states=self._lost_states,
            lost_commands=self._lost_answers,
        )

    @property
    def session(self) -> Session:
        """What has been recorded, also after an error."""
        if self._recorder is None:
            raise ArgumentError("Nothing was recorded. Give the plant record=True.")
        return self._recorder.session()

    def _publish(self) -> None:
        readings = self._drive.read()
        is_lost, loses_answer = self._faults.losses()
        self._faults.distort(self._time(), readings)
        self._lost_states += is_lost
        if self._cycle:
            self._silence += self._pacer.tick() if self._is_paced else self.period
        self._offer(b"" if is_lost else readings.astype("<f8", copy=False).tobytes(), loses_answer)

    def _offer(self, readings: bytes, loses_answer: bool) -> None:
        head = protocol.STATE_BODY.pack(self._time(), self._acknowledged, protocol.SAFE * self._is_safe)
        self._sent.append(_Sent(time.perf_counter(), readings and head + readings, loses_answer))
        self._link.publish(self._cycle, self._sent[-1].state)

    def _listen(self) -> None:
        """Takes packets until the deadline, or in lockstep until the answer."""
        link = self._link
        since = self._sent[-1].at
        while not link.is_over and (self._is_paced or (self._sent[-1].state and self._answered < self._cycle)):
            command = link.receive(self._pacer.deadline if self._is_paced else since + self._watchdog)
            if command is not None:
                self._take(command)
            elif self._welcome():
                _, state, loses_answer = self._sent.pop()
                self._offer(state[protocol.STATE_BODY.size :], loses_answer)
            elif self._is_paced or link.is_over:
                return
            else:  # With nobody to wait for, a plant in lockstep keeps to the wall clock.
                self._trip()
                self._is_paced = True
                self._pacer.restart()
                continue
            if self._is_lockstep and (self._is_paced or command is None):
                self._is_paced, since = False, time.perf_counter()

    def _welcome(self) -> bool:
        """Whether a controller has connected since this was last asked."""
        if self._connections == self._link.connections:
            return False
        self._connections = self._link.connections
        self._acknowledged = 0
        self._answered = -1
        self._tell(f"a controller connected from {sockets.shown(self._link.controller)}")
        return True

    def _take(self, command: protocol.Command) -> None:
        age = self._cycle - command.answers
        dropped = self._link.dropped
        sent = self._sent[-1 - age] if age < len(self._sent) else None
        if sent is not None and sent.state and command.answers > self._answered:
            self._latency.add(time.perf_counter() - sent.at)
            if self._recorder is not None:
                self._recorder.add(self._connections, sent.state, command)
        is_old = age * self.period * _ROUNDING > (0 if self._is_lockstep else self._watchdog)
        is_overtaken = command.answers < self._answered
        self._answered = max(command.answers, self._answered)
        numbers = self._link.columns.whole(command.fields, command.numbers)
        if sent is None or is_old or is_overtaken:
            dropped["stale"] += 1
        elif not self._drive.accepts(command.fields, numbers):
            dropped["invalid"] += 1
        elif sent.loses_answer:
            self._lost_answers += 1
        else:
            due = self._cycle * self._steps + self._delay if self._cycle else 0  # A delay starts filled with the first.
            if self._waiting and self._waiting[-1][0] == due:
                self._waiting.pop()
            self._waiting.append((due, command.fields, numbers))
            if self._is_tripped:
                self._tell("commands are coming again")
            self._acknowledged = command.sequence
            self._silence = 0.0
            self._is_tripped = False

    def _advance(self) -> None:
        self._missed += bool(self._sent[-1].state) and self._answered < self._cycle
        if self._silence >= self._watchdog * _ROUNDING:
            self._trip()
        step = self._cycle * self._steps
        stop = (self._cycle + 1) * self._steps
        waiting = self._waiting
        while step < stop:
            if waiting and waiting[0][0] == step:
                self._drive.apply(*waiting.popleft()[1:])
                self._is_safe = False
            until = min(waiting[0][0], stop) if waiting else stop
            self._sim.step(until - step)
            step = until
        self._cycle += 1

    def _trip(self) -> None:
        if not self._is_tripped:
            self._waiting.clear()
            self._drive.make_safe(self._safe)
            self._is_tripped = self._is_safe = True
            self._trips.append(self._time())
            self._tell(f'the watchdog tripped, and applied the safe command "{self._safe}"')

    def _tell(self, event: str) -> None:
        if self._on_event is not None:
            self._on_event(f"At {self._time():.9g} s, {event}.")

    def _time(self) -> float:
        return float(self._sim.time)
