"""Takes the steps that are recorded: a rollout's, and those after `start_recording`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torsor.arguments import Shape, whole_number
from torsor.errors import ArgumentError
from torsor.simulation.feeds import Feeds
from torsor.simulation.recording.record_buffers import RecordBuffer, load_buffers
from torsor.simulation.recording.recording import Recording
from torsor.simulation.runner import Runner

if TYPE_CHECKING:
    from torsor.simulation.derivatives.reverse_pass import ReversePass


class Recorder:
    """Keeps the compiled loop pointed at the open buffers, with room in each for all the steps of the present call.

    A Python controller runs in the middle of a call. It may start or stop a recording, or take a rollout of no steps.
    """

    def __init__(self, runner: Runner, batch: Shape) -> None:
        self._runner = runner
        self._batch = batch
        self.started: RecordBuffer | None = None  # By `start`.
        self._of_rollout: RecordBuffer | None = None
        self._goal = 0  # The tick at which the present call ends. Between calls it is 0.

    def step(self, count: int, take: Callable[[int], None] | None = None) -> None:
        """Takes steps, by `take` if that is given, and records them in the open buffers."""
        outer = self._goal
        self._goal = self._runner.tick + count
        try:
            if self.started is not None or self._of_rollout is not None:
                self._load(self.started)
            (take or self._runner.step)(count)
        finally:
            self._goal = outer

    def roll_out(
        self, controls: Any, steps: Any, hold: Any, every: Any, *, contacts: bool, reverse: "ReversePass | None" = None
    ) -> Recording:
        """Does `Simulation.rollout`. With `reverse`, that takes the steps, and keeps what it needs of them."""
        runner = self._runner
        runner.refresh()
        hold = whole_number(hold, "hold", 1)
        feeds = Feeds(runner, {} if controls is None else controls, self._batch)
        if (feeds.length is None) == (steps is None):
            raise ArgumentError("Give either controls, whose rows say how long the rollout is, or a number of steps.")
        count = whole_number(steps, "steps", 0) if feeds.length is None else feeds.length * hold
        every = hold if every is None else whole_number(every, "every", 1)
        buffer = RecordBuffer(runner, every, has_contacts=contacts)
        if not count and reverse is None:
            return buffer.recording(self._batch, is_last=True)

        def take(count: int) -> None:
            runner.run["feeds"] = feeds.entries
            runner.run["start"] = runner.tick
            runner.run["hold"] = hold
            for entity in feeds.aimed:
                runner.states.aim(entity)
            if reverse is None:
                runner.step(count)
            else:
                reverse.take_steps(runner, feeds, count, every)

        self._of_rollout = buffer
        try:
            self.step(count, take)
        finally:
            self._of_rollout = None
            runner.run["feeds"] = feeds.entries[:0]
            self._load(self.started)
        return buffer.recording(self._batch, is_last=True)

    def start(self, every: Any, steps: Any, *, contacts: bool) -> None:
        self._runner.refresh()
        buffer = RecordBuffer(self._runner, whole_number(every, "every", 1), has_contacts=contacts)
        buffer.reserve(whole_number(steps, "steps", 0))
        self._load(buffer)

    def recording(self) -> Recording:
        if self.started is None:
            raise ArgumentError("Nothing is being recorded. Call start_recording first, or use rollout.")
        return self.started.recording(self._batch, is_last=False)

    def stop(self) -> Recording:
        recording = self.recording()
        self._load(None)
        return recording

    def _load(self, started: RecordBuffer | None) -> None:
        buffers = [buffer for buffer in (self._of_rollout, started) if buffer is not None]
        load_buffers(self._runner, buffers, max(self._goal - self._runner.tick, 0))
        self.started = started
