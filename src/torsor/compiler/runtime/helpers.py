"""Compiles several modules of IR at once. llvmlite lets one thread into LLVM at a time, so that takes processes.

A helper is a new interpreter that runs `codegen.py` alone. It is no fork, and imports neither Torsor nor the user's
program, so it is safe in a notebook, beside threads, and in a script with no `if __name__ == "__main__"`.
"""

import bisect
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torsor.compiler.backends.llvm import codegen, machine
from torsor.compiler.runtime.threads import get_threads

_TEXT_A_HELPER = 150_000  # Characters of IR that repay a helper's start, which takes about 0.15 s.
_MOST_HELPERS = 7


class Compilation:
    """Optimises modules of IR. Helpers start on each at once, and the caller joins in when it asks for the results."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._processor = machine.host()
        self._codes: dict[int, bytes] = {}
        self._waiting: list[tuple[int, int]] = []  # Each one's length and number. The longest are taken first.
        self._processes: list[subprocess.Popen[bytes]] = []
        self._threads: dict[subprocess.Popen[bytes], threading.Thread] = {}  # Each ends when nothing is waiting.

    def add(self, text: str) -> None:
        texts = self._texts
        texts.append(text)
        bisect.insort(self._waiting, (len(text), len(texts) - 1))
        wanted = min(get_threads() - 1, len(texts) - 1, sum(map(len, texts)) // _TEXT_A_HELPER, _MOST_HELPERS)
        with contextlib.suppress(OSError, RuntimeError):  # No process or thread can start: the caller does it all.
            while len(self._processes) < wanted and _has_an_interpreter():
                self._processes.append(_start_helper())
            for process in self._processes:
                if process not in self._threads or not self._threads[process].is_alive():
                    thread = threading.Thread(target=self._feed, args=[process], name="torsor", daemon=True)
                    thread.start()
                    self._threads[process] = thread

    def results(self) -> list[bytes]:
        """The object code of each module. Whatever a helper failed to give is compiled here."""
        for k in self._jobs():
            self._codes[k] = self._compile(k)
        for thread in self._threads.values():
            thread.join()
        return [self._codes.get(k) or self._compile(k) for k in range(len(self._texts))]

    def close(self) -> None:
        """Ends the helpers, whether or not they are done."""
        self._waiting.clear()
        for process in self._processes:
            process.kill()
        for thread in self._threads.values():
            thread.join()
        for process in self._processes:
            with contextlib.suppress(OSError), process:  # It closes the pipes, and waits.
                pass

    def _jobs(self) -> Iterator[int]:
        with contextlib.suppress(IndexError):
            while True:
                yield self._waiting.pop()[1]

    def _compile(self, k: int) -> bytes:
        return machine.compile_ir(self._texts[k], self._processor, optimize=True)

    def _feed(self, process: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            for k in self._jobs():
                pickle.dump((self._texts[k], *self._processor[:3], True), process.stdin)
                process.stdin.flush()
                self._codes[k] = pickle.load(process.stdout)


def _has_an_interpreter() -> bool:
    """Whether `sys.executable` is Python itself.

    In a frozen program, or one that embeds Python, `sys.executable` would start that program again.
    """
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")


def _start_helper() -> "subprocess.Popen[bytes]":
    """Starts a helper.

    It has this process's import path and no `site`, so it finds the same llvmlite and runs nothing else.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-S", codegen.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
