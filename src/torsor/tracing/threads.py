"""The threads that share the blocks of a large batch."""

import contextlib
import operator
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from torsor.errors import ArgumentError
from torsor.limits import MAX_THREADS

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_chosen: int | None = None
_pool: "ThreadPoolExecutor | None" = None


def set_threads(n: int | None) -> None:
    """Sets how many threads a large batch may use. `None`, the default, means every processor the process may use."""
    global _chosen
    if n is not None and (not hasattr(n, "__index__") or not 1 <= n <= MAX_THREADS):
        raise ArgumentError(f"The number of threads must be a whole number from 1 to {MAX_THREADS}, not {n!r}.")
    _chosen = None if n is None else operator.index(n)


def get_threads() -> int:
    """How many threads a large batch may use."""
    if _chosen is not None:
        return _chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[int], object], items: Iterable[int], threads: int) -> None:
    """Calls `work` on every item, from this thread and from helpers, each taking the next item when it is free."""
    waiting = list(items)[::-1]

    def drain() -> None:
        try:
            while True:
                try:
                    item = waiting.pop()
                except IndexError:
                    return
                work(item)
        finally:
            waiting.clear()  # An error or Ctrl-C in one thread stops the others after their present item.

    helpers = []
    with contextlib.suppress(RuntimeError):  # No thread can start, as at exit: this one does it all.
        for _ in range(threads - 1):
            helpers.append(_helpers().submit(drain))
    try:
        drain()
    finally:  # No helper is still at work when the caller goes on.
        started = [helper for helper in helpers if not helper.cancel()]
        for helper in started:
            helper.exception()
    for helper in started:
        helper.result()


def in_blocks(work: Callable[[slice], object], rows: int, size: int) -> None:
    """Shares out rows, `size` at a time."""
    if rows > size:
        share(lambda start: work(slice(start, start + size)), range(0, rows, size), min(get_threads(), rows // size))
    elif rows:
        work(slice(0, rows))


def _helpers() -> "ThreadPoolExecutor":
    global _pool
    if _pool is None:
        from concurrent.futures import ThreadPoolExecutor  # Slow to import, and most programs never need it.

        _pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="torsor")  # It starts threads as they are needed.
    return _pool


def _forget_helpers() -> None:
    global _pool
    _pool = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)  # Threads do not survive a fork.
