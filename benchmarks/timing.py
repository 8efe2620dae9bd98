"""Times rivals by turns, so that a change in the machine's load falls on all of them alike."""

import itertools
import platform
import statistics
import timeit
from collections.abc import Callable, Sequence
from importlib.metadata import version

import torsor as ts
from torsor.compiler.backends.llvm.machine import host

ROUNDS = 15
ROUND_SECONDS = 0.02


def by_turns(
    statements: Sequence[str | Callable[[], object]], names: dict[str, object], *, rounds: int = ROUNDS, calls: int = 0
) -> list[float]:
    """The median seconds for each statement over the rounds, after a first run that compiles.

    A round has so many `calls` of each, or else as many as fill a moment.
    """
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    counts = [_calls_in_a_round(timer, calls) for timer in timers]
    times = [[timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def _calls_in_a_round(timer: timeit.Timer, calls: int) -> int:
    timer.timeit(1)
    return calls or (1 if timer.timeit(1) > ROUND_SECONDS else max(1, round(3 * ROUND_SECONDS / timer.timeit(3))))


def call_by_call(statements: Sequence[str], names: dict[str, object]) -> list[float]:
    """As `by_turns`, for statements of microseconds whose ratio must be known closely.

    Each call is timed alone, so that the median leaves out those which another process interrupted.
    """
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds = [[timer.repeat(100, number=1) for timer in timers] for _ in range(4 * ROUNDS)]
    return [statistics.median(itertools.chain(*times)) for times in zip(*rounds, strict=True)]


def verdict(met: bool) -> str:
    return "ok" if met else "MISSED"


def machine() -> str:
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("torsor", "pin", "mujoco", "trimesh", "scipy", "numpy", "llvmlite")
    )
    processor = f"{host().name} with {8 * host().vector_bytes}-bit vectors, {ts.get_threads()} processors"
    return f"{processor}; Python {platform.python_version()}, {versions}"
