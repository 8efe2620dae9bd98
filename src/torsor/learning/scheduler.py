"""Hands cases to workers until each has a result, whichever workers are lost on the way."""

import functools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, Future
from queue import SimpleQueue
from typing import Any

from torsor.errors import TorsorError
from torsor.learning.executors import Workers, is_given_up

_SUSPECT, _GUILTY = 2, 4  # A case that was out at this many losses runs alone, and at this many is given up.


class Dispatch:
    """Runs a sweep's cases on its workers. `keep` gets each result as it comes, in the caller's thread."""

    def __init__(
        self,
        workers: Workers,
        function: Callable[..., Any],
        cases: Mapping[int, Mapping[str, Any]],
        keep: Callable[[int, Any], None],
    ) -> None:
        self._workers = workers
        self._function = function
        self._cases = cases
        self._keep = keep
        self._waiting = deque(cases)
        self._losses, self._fatal = Counter[int](), list[int]()
        self._out: dict[Future[Any], int] = {}
        self._done: SimpleQueue[Future[Any]] = SimpleQueue()
        self._broken: BaseException | None = None
        self._error: BaseException | None = None

    def run(self) -> None:
        """Runs all the cases.

        After a case raises, those that are running finish. After Ctrl-C, only what has come back is kept.
        """
        try:
            while self._out or (self._waiting and self._error is None):
                self._submit()
                if self._out:
                    self._collect(self._done.get())
        except KeyboardInterrupt:
            for future in [future for future in self._out if future.done()]:
                self._collect(future)
            raise
        finally:
            self._cancel(self._out)
        if self._error is not None:
            raise self._error
        if self._fatal:
            raise TorsorError(
                f"Case {min(self._fatal)} killed its worker each time that it ran ({len(self._fatal):,} of the cases "
                "did). It may crash or run out of memory, or the workers may be unable to import its function. All "
                "other cases are finished."
            )

    def _submit(self) -> None:
        if self._broken is not None and not self._out:
            self._workers.replace(self._broken)
            self._broken = None
        while self._waiting and self._broken is None and self._error is None and self._has_room(self._waiting[0]):
            # It goes as one object, since some executors take options of their own among `submit`'s keywords.
            call = functools.partial(self._function, **self._cases[self._waiting[0]])
            try:
                future = self._workers.executor.submit(call)
            except BrokenExecutor as error:
                self._broken = error
            else:
                self._out[future] = self._waiting.popleft()
                future.add_done_callback(self._done.put)

    def _has_room(self, index: int) -> bool:
        if not self._out:
            return True
        is_alone = max(self._losses[index], self._losses[next(iter(self._out.values()))]) >= _SUSPECT
        return not is_alone and len(self._out) < self._workers.room

    def _collect(self, future: Future[Any]) -> None:
        index = self._out.pop(future)
        if future.cancelled():
            self._error = self._error or TorsorError(
                f"Case {index} was cancelled: its executor was shut down, or its scheduler lost. Sweep again: with a "
                "folder, it goes on from what was finished."
            )
        elif (error := future.exception()) is None:
            self._keep(index, future.result())
        elif isinstance(error, BrokenExecutor):
            self._broken = error
            self._losses[index] += 1
            (self._fatal.append if self._losses[index] >= _GUILTY else self._waiting.appendleft)(index)
        elif is_given_up(error):
            self._fatal.append(index)
        elif self._error is None:
            error.add_note(f"It was raised by case {index} of the sweep.")
            self._error = error
            self._cancel(self._out)

    @staticmethod
    def _cancel(futures: Iterable[Future[Any]]) -> None:
        for future in list(futures):
            future.cancel()
