"""Runs the compiled loop: in stretches short enough for Ctrl-C, between Python callbacks, and over threads."""

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from torsor.compiler import Pool, loop_entry
from torsor.compiler.runtime.loops import Compiled, compiling, needs_compiling
from torsor.compiler.runtime.threads import get_threads, share, to_the_end
from torsor.errors import warn
from torsor.model.scene import Scene
from torsor.simulation.access.loops import read_state, write_command
from torsor.simulation.access.restarts import begin_assigned, rehearse
from torsor.simulation.build.workspace_allocation import make_room, new_workspace
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.run_loop import Run, advance
from torsor.simulation.engine.runge_kutta import runge_kutta_step
from torsor.simulation.engine.step import step
from torsor.simulation.engine.workspace import Workspace
from torsor.simulation.failures import failure_of
from torsor.simulation.lanes import prepare_lanes, widened
from torsor.simulation.reports import far_off
from torsor.simulation.sensors.readout import pass_over, sense
from torsor.status import NEEDS_ROOM, Status

_STRETCH_SECONDS, _LONGEST_STRETCH = 0.03, 1000  # How steps are split into stretches changes no result.
_BATCH_STRETCH_SECONDS = 0.25  # Each stretch brings every world's memory into the processor's cache anew.
_WORTH_SHARING = 2e-4  # In seconds of work.
_BLOCKS_A_THREAD = 8


class Callback(NamedTuple):
    call: Callable[[], None]
    period: int  # In steps.


class Watcher(NamedTuple):
    """Reads the worlds after every `period` ticks from `start`. Unlike a callback, it changes nothing."""

    call: Callable[[], None]
    start: int
    period: int


def loops_for(scene: Scene, *, is_runge_kutta: bool) -> dict[str, Compiled[Any]]:
    """The compiled loops that `Run` must point to for a scene, by its fields."""
    loops: dict[str, Compiled[Any]] = {"step": runge_kutta_step if is_runge_kutta else step}
    if scene.sensors:
        loops |= {"sense": sense, "pass_over": pass_over}
    return loops


@contextlib.contextmanager
def compiling_simulator(loops: Iterable[Compiled[Any]]) -> Iterator[None]:
    """Compiles what a run needs, with these loops, while the block traces the scene's kernels."""
    accessors: list[Compiled[Any]] = [read_state, write_command]  # Nearly every program uses these.
    needed = [advance, begin_assigned, rehearse, *accessors, *loops]
    if needs_compiling(advance):
        print("Torsor is compiling its simulator for this machine, once. It takes a few seconds.", file=sys.stderr)
    with compiling(*needed):
        yield


def _new_workspace(states: WorldArrays, run: Run) -> Workspace:
    return widened(new_workspace(states), run)


class Runner:
    """Steps all the worlds of a simulation.

    `tick` counts the steps that it has taken. `steps` does too, but goes back with a restore of all worlds.
    """

    def __init__(self, states: WorldArrays, loops: dict[str, Compiled[Any]], *, is_batch: bool) -> None:
        self.states = states
        self.is_batch = is_batch
        self._ticks = states.rows["tick"].data
        self._statuses = states.clocks["failure"]
        self._lost = 0
        self._is_far_off = False  # And the user has yet to be told.
        self.seeds: dict[str, int] = {}  # Of the callbacks that draw random numbers, by name. A snapshot has them.
        self._start = 0  # The tick at which the present call began.
        self.run = Run(
            model=states.layout.sim_model, states=states.rows, hold=1, lanes=1, is_lone=not is_batch, **loops
        )
        sensors = states.layout.sim_model["sensors"]
        if np.any((sensors["period"] > 1) | sensors["is_summary"]) or len(states.layout.sim_model["ray_sensors"]):
            self.run["pass_over"] = None  # Those read what an earlier step left.
        self.callbacks: dict[Any, Callback] = {}
        self.watchers: list[Watcher] = []
        self.failures: dict[int, str] = {}
        self.workspaces = Pool(functools.partial(_new_workspace, states, self.run))
        self._advance = loop_entry(advance, is_long=True)
        self._begin = loop_entry(begin_assigned, self.run, states.is_assigned, states.restarts, is_long=True)
        self._stretch = 1
        self._step_seconds = 0.0
        self.called = -1  # The tick at which the callbacks last ran. A step that failed does not run them again.
        # Only one world is tried. Most programs assign a state next, and the file's own pose may be a slow jam.
        states.is_assigned[:] = True
        work = self.workspaces.take()
        while (status := rehearse(self.run, work)) in NEEDS_ROOM:
            make_room(states, work, Status(status))
        self.workspaces.give_back(work)
        if status:
            self._statuses[0] = status
            raise failure_of(states, 0)

    def refresh(self, *, has_forces: bool = True) -> None:
        """Brings contacts and readings up to date in the worlds whose state was assigned.

        The contacts' forces cost a step, and are found only if they are asked for or a sensor needs them.
        """
        while 1 in self.states.assigned:
            work = self.workspaces.take()
            status = self._begin(work.address, has_forces)  # The world's next step will report a failure.
            if status in NEEDS_ROOM and make_room(self.states, work, status):
                widened(work, self.run)
            self.workspaces.give_back(work)

    def step(self, count: int) -> None:
        """Takes so many steps, and then warns if they are the first to have been left far off."""
        states = self.states
        self._start = start = self._ticks[-1]
        if 1 in states.assigned:
            self.refresh(has_forces=False)
        if self.callbacks or self.watchers or self.is_batch or not 0 < count <= self._stretch:
            self._take(start + count)
        else:  # The same for one stretch of a lone world, at a fraction of the cost.
            began = count > 1 and time.perf_counter()
            try:
                if self._bring(0, 1, start + count):
                    self._note_failures()
            except KeyboardInterrupt:
                self._note_failures()  # Or else it would stay frozen, and say nothing.
                raise
            if began and time.perf_counter() - began > _STRETCH_SECONDS:
                self._stretch = 1
        if self._is_far_off:
            self._is_far_off = False
            self.run["has_warned"] = True
            warn(far_off(states)[0].message)

    def _take(self, goal: int) -> None:
        while (tick := self.tick) < goal:
            stretch = min(goal - tick, self._stretch)
            for call, period in list(self.callbacks.values()) if self.callbacks else ():
                if self.steps % period == 0 and self.called != self.tick:
                    call()
                stretch = min(stretch, period - self.steps % period)
            for _, first, period in self.watchers:
                stretch = min(stretch, period - (tick - first) % period)
            self.called = self.tick
            self.refresh(has_forces=False)
            if self.is_batch and prepare_lanes(self.run, self.states, goal):
                self.workspaces.clear()
            start, stop = time.perf_counter(), self.tick + stretch
            try:
                self._reach(stop)
            except KeyboardInterrupt:
                to_the_end(functools.partial(self._reach, stop))  # So that all the worlds are at one tick.
                raise
            self._step_seconds = (time.perf_counter() - start) / stretch + 1e-9
            for call, first, period in self.watchers:
                if (stop - first) % period == 0:
                    call()
            seconds = _BATCH_STRETCH_SECONDS if self.states.count > 1 else _STRETCH_SECONDS
            self._stretch = max(min(2 * self._stretch, _LONGEST_STRETCH, int(seconds / self._step_seconds)), 1)

    @property
    def tick(self) -> int:
        return self._ticks[-1]

    @property
    def steps(self) -> int:
        return self.tick - self._lost

    @steps.setter
    def steps(self, steps: int) -> None:
        self._lost = self.tick - steps

    def _reach(self, tick: int) -> None:
        count = self.states.count
        is_shared = count > 1 and self._step_seconds * (tick - self.tick) > _WORTH_SHARING
        try:
            if is_shared and (threads := min(get_threads(), count)) > 1:
                self._share(tick, threads)
            else:
                self._bring(0, count, tick)
        except KeyboardInterrupt:
            self._note_failures()
            raise
        self._note_failures()

    def _share(self, tick: int, threads: int) -> None:
        count = self.states.count
        lanes = int(self.run["lanes"])
        size = -(-count // (_BLOCKS_A_THREAD * threads * lanes)) * lanes
        share(lambda first: self._bring(first, min(first + size, count), tick), range(0, count, size), threads)

    def _bring(self, first: int, stop: int, tick: int) -> bool:
        work = self.workspaces.take()
        while (
            status := self._advance(self.run.address, work.address, first, stop, self._start, tick)
        ) and status in NEEDS_ROOM:
            if make_room(self.states, work, status):
                widened(work, self.run)
        self.workspaces.give_back(work)
        if status and status == Status.LEFT_FAR_OFF:
            self._is_far_off = True
            return False
        return bool(status)

    def _note_failures(self) -> None:
        """A lone world raises, and may go on once its user has changed something. In a batch, one stays frozen."""
        if not np.count_nonzero(self._statuses):
            return
        if not self.is_batch:
            error = failure_of(self.states, 0)
            self._statuses[0] = Status.OK
            raise error
        for world in np.flatnonzero(self._statuses).tolist():
            if world not in self.failures:
                self.failures[world] = str(failure_of(self.states, world))
