"""Times rivals by turns, so that a change in the machine's load falls on all of them alike."""

import platform
import statistics
import timeit
from collections.abc import Sequence
from importlib.metadata import version

import torsor as ts
from torsor.tracing.llvm.machine import host

ROUNDS = 15
ROUND_SECONDS = 0.02


def by_turns(statements: Sequence[str], names: dict[str, object], *, split: int = 1) -> list[float]:
    """The median seconds for each statement over the rounds, after a first run that compiles.

    `split` makes that many short rounds of each, for a ratio that must be known closely on a busy machine.
    """
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    for timer in timers:
        timer.timeit(2)
    counts = [max(1, round(3 * ROUND_SECONDS / split / timer.timeit(3))) for timer in timers]
    rounds = [[timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)] for _ in range(ROUNDS * split)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def verdict(met: bool) -> str:
    return "ok" if met else "MISSED"


def machine() -> str:
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("torsor", "pin", "mujoco", "trimesh", "scipy", "numpy", "llvmlite")
    )
    processor = f"{host().name} with {8 * host().vector_bytes}-bit vectors, {ts.get_threads()} processors"
    return f"{processor}; Python {platform.python_version()}, {versions}"
