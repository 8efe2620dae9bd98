"""Hard use: memory over long runs, sizes ten times the usual, many threads, and many processes on one empty cache."""

import gc
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

import torsor as ts
from benchmarks import legged, piles
from benchmarks.robots import GO2, UR5, random_states
from benchmarks.timing import verdict

FLAT = 2.0  # The growth in MB that is allowed over a whole run, for the allocator's own slack.


def main() -> None:
    memory()
    sizes()
    sharing()


def resident() -> float:
    """This process's memory in MB."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def standing(**options) -> ts.Simulation:
    sim = ts.Simulation(legged.go2(), **options)
    sim["robot"].servo(kp=legged.GO2_GAINS[0], kd=legged.GO2_GAINS[1])
    return sim


def memory() -> None:
    print(f"\n{'Memory after a tenth as many to warm up':58}{'CPU s':>7}{'growth, MB':>12}")
    sim, world, arm = standing(), legged.go2(), UR5.load()
    q = arm.neutral()

    def record() -> None:
        sim.start_recording()
        sim.step(20)
        sim.stop_recording()

    def robots() -> None:
        for _ in range(100):
            ts.Robot(arm.model).mass_matrix(q)
        gc.collect()  # A kernel and its entry refer to each other.

    _growth("10,000,000 steps of Go2", lambda: sim.step(100_000), 100)
    _growth("500,000 calls of step(1)", sim.step, 500_000)
    _growth("5,000 snapshots and restores", lambda: sim.restore(sim.snapshot()), 5000)
    _growth("2,000 recordings started and stopped", record, 2000)
    _growth("200 simulations made and dropped", lambda: ts.Simulation(world).step(10), 200)
    _growth("5,000 robots made and dropped, each with a kernel", robots, 50)
    _outcome("Go2 still stands", bool(sim["robot"].q[2] > 0.2 and np.abs(sim["robot"].v).max() < 1e-3))


def _growth(name: str, action: Callable[[], object], count: int) -> None:
    for _ in range(count // 10):
        action()
    before, start = resident(), time.process_time()
    for _ in range(count):
        action()
    seconds, growth = time.process_time() - start, resident() - before
    print(f"{name:58}{seconds:7.1f}{growth:12.2f}  {verdict(growth < FLAT)}")


def _outcome(name: str, is_right: bool, start: float | None = None) -> None:
    seconds = "" if start is None else f"{time.perf_counter() - start:.1f}"
    print(f"{name:70}{seconds:>7}  {verdict(is_right)}")


def sizes() -> None:
    print(f"\n{'Ten times the usual size':70}{'s':>7}")
    start, arm = time.perf_counter(), UR5.load()
    states = random_states(arm, 5_000_000)
    some = arm.forward_dynamics(*(rows[::997] for rows in states))
    _outcome("5,000,000 rows have the bits of a few", np.array_equal(arm.forward_dynamics(*states)[::997], some), start)

    start, lone, batch = time.perf_counter(), standing(), standing(worlds=40_960)
    lone.step(10), batch.step(10)
    _outcome("40,960 worlds of Go2 have the bits of one", bool((batch["robot"].q == lone["robot"].q).all()), start)

    start, world = time.perf_counter(), ts.World()
    world.add_ground()
    places = (np.indices((10, 10, 10)).reshape(3, -1).T + np.array([0, 0, 0.5])) * (0.11, 0.11, 0.101)
    for k, place in enumerate(places):
        world.add_body(f"box{k}", piles.CUBE, mass=1.0, position=place)
    (sim := ts.Simulation(world)).step(300)
    moves = np.array([sim[name].q[:3] for name in sim.names[1:]]) - places * (1, 1, 100 / 101)
    _outcome("1,000 boxes land in towers of ten, to within 1 mm", bool(np.abs(moves).max() < 1e-3), start)


def answers(_: object = None) -> bytes:
    """Of a batch, and of a batch of worlds, on two threads."""
    ts.set_threads(2)
    robot, sim = GO2.load(), standing(worlds=16)
    sim.step(200)
    torques = robot.inverse_dynamics(*random_states(robot, 50_000))
    ts.set_threads(None)
    return torques[::97].tobytes() + sim["robot"].q.tobytes()


def kernels_in(folder: str | None) -> bytes:
    if folder:
        os.environ["TORSOR_CACHE_DIR"] = folder
    arm = UR5.load()
    q, v, a = random_states(arm, 20)
    results = arm.forward_dynamics(q, v, a), arm.inverse_dynamics(q[0], v[0], a[0]), arm.mass_matrix(q)
    return b"".join(result.tobytes() for result in results)


def sharing() -> None:
    print(f"\n{'The same bits':70}{'s':>7}")
    start, checker = time.perf_counter(), legged.go2().checker("robot")
    robot = GO2.load()
    torque = ts.compile(lambda q, v: robot.inverse_dynamics(q, v, -v))
    q, v, a = random_states(robot, 600)

    def ask(k: int) -> bytes:
        rows = k if k % 50 else slice(None)
        results = robot.forward_dynamics(q[rows], v[rows], a[rows]), torque(q[rows], v[rows]), checker.distance(q[rows])
        return b"".join(result.tobytes() for result in results)

    with ThreadPoolExecutor(32) as threads:
        found = list(threads.map(ask, list(range(600)) * 5))
    _outcome("32 threads on one new Robot, Kernel and Checker", found == list(map(ask, range(600))) * 5, start)

    expected = answers()
    for method in ("fork", "spawn"):
        start = time.perf_counter()
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
            _outcome(f"Processes by {method}, after threads", set(pool.map(answers, range(4))) == {expected}, start)

    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(8, multiprocessing.get_context("spawn")) as pool:
        is_right = set(pool.map(kernels_in, [folder] * 8)) == {kernels_in(None)}
        is_tidy = all(path.name.count(".") == 1 for path in Path(folder).iterdir())
        _outcome("Eight processes that fill one empty cache", is_right and is_tidy, start)
