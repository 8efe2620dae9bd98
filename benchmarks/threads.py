"""What a second thread gains on a large batch, beside what a second process gains: the most that the machine gives."""

import multiprocessing
import statistics
import time
from multiprocessing.connection import Connection

import torsor as ts
from benchmarks.robots import G1, GO2, UR5, Vendor, random_states
from benchmarks.timing import ROUNDS, verdict

ROWS = 500_000
METHODS = ("inverse_dynamics", "forward_dynamics")


def main() -> None:
    if ts.get_threads() < 2:
        print("\nThreads: not measured, since this process may use only one processor.")
        return
    print(f"\n{f'Gain on {ROWS:,} rows':28}{'2 threads':>10}{'2 processes':>12}{'share':>8}{'target':>8}")
    context = multiprocessing.get_context("spawn")
    for vendor in (UR5, GO2, G1):
        pipes = [context.Pipe() for _ in range(2)]
        workers = [context.Process(target=serve, args=(vendor, theirs), daemon=True) for _, theirs in pipes]
        for worker in workers:
            worker.start()
        robot = vendor.load()
        states = random_states(robot, ROWS)
        for method in METHODS:
            rounds = [one_round(getattr(robot, method), states, [ours for ours, _ in pipes]) for _ in range(ROUNDS + 1)]
            alone, threads, processes = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
            share, label = processes / threads, f"{vendor.name} {method.replace('_', ' ')}"
            gains = f"{alone / threads:10.2f}{alone / processes:12.2f}"
            print(f"{label:28}{gains}{share:8.0%}{0.85:8.0%}  {verdict(share >= 0.85)}")
        for (ours, _), worker in zip(pipes, workers, strict=True):
            ours.send(None)
            worker.join()
    ts.set_threads(None)


def one_round(method, states, pipes: list[Connection]) -> list[float]:
    """The seconds for all the rows: on one thread, on two, and on two processes that each have half."""
    times = []
    for threads in (1, 2):
        ts.set_threads(threads)
        start = time.perf_counter()
        method(*states)
        times.append(time.perf_counter() - start)
    start = time.perf_counter()
    for pipe in pipes:
        pipe.send(method.__name__)
    for pipe in pipes:
        pipe.recv()
    return [*times, time.perf_counter() - start]


def serve(vendor: Vendor, pipe: Connection) -> None:
    ts.set_threads(1)
    robot = vendor.load()
    states = random_states(robot, ROWS // 2)
    while method := pipe.recv():
        getattr(robot, method)(*states)
        pipe.send(True)
