"""Interrupts, kills, other processes, and memory. benchmarks/endurance.py has the long runs."""

import gc
import multiprocessing
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.processes import die_past, fail_past, forked, status
from tests.worlds import alone, in_the_yard, quadruped, slider
from torsor.formats.output import whole_file


@pytest.fixture
def three_threads():
    ts.set_threads(3)
    yield
    ts.set_threads(None)


@pytest.mark.parametrize("worlds", [None, 6])
def test_ctrl_c_at_any_moment_changes_no_bit(worlds, three_threads):
    calm, sim = in_the_yard(worlds=worlds), in_the_yard(worlds=worlds)
    for each in (calm, sim):
        each.start_recording()
    calm.step(1500)
    rng, presses, before = np.random.default_rng(0), 0, signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # Python would swallow an interrupt that struck in a finaliser.
    try:
        while left := 1500 - round(np.max(sim.time) / sim.dt):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 5e-6 * (100 + presses)))
                sim.step(left)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                presses += 1
            assert np.ptp(sim.time) == 0
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, before)
    assert presses
    assert np.array_equal(sim.recording["dog"].q, calm.recording["dog"].q)


def test_ctrl_c_does_not_hide_that_a_world_diverged():
    sim, _ = alone(slider(), gravity=(0, 0, -1e300))
    advance = sim._runner._advance

    def interrupted(*words):
        sim._runner._advance = advance
        advance(*words)
        raise KeyboardInterrupt

    sim._runner._advance = interrupted
    for _ in range(2):
        with pytest.raises(ts.SimulationError):
            sim.step()


def batch_after_a_fall():
    sim = in_the_yard(worlds=6)
    sim.step(300)
    return sim["dog"].q


def test_forked_and_spawned_children_have_the_bits_of_a_parent_that_used_threads(three_threads):
    expected = batch_after_a_fall()
    assert status(forked(lambda: close(batch_after_a_fall(), expected, 0.0))) == 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(pool.submit(batch_after_a_fall).result(), expected)


def test_threads_may_each_have_a_simulation_of_one_robot(three_threads):
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(batch_after_a_fall) for _ in range(4)]
    assert all(np.array_equal(run.result(), runs[0].result()) for run in runs)


def test_steps_snapshots_recordings_and_dropped_simulations_keep_no_memory():
    sim = in_the_yard()
    sim.step(2000)

    def held_after(rounds):
        for _ in range(rounds):
            sim.start_recording()
            for _ in range(20):
                sim.step()
            sim.stop_recording()
            sim.restore(sim.snapshot())
        ts.Simulation(world).step(rounds)
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # It keeps the names that NumPy looks up.
        return tracemalloc.get_traced_memory()[0]

    (world := ts.World()).add_robot("r", slider())
    tracemalloc.start()
    try:
        held = [held_after(rounds) for rounds in (20, 50, 50)]
        assert np.diff(held).min() < 8000  # A leak shows each time, and another thread's memory does not.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["robot.urdf", "robot.sdf", "robot.xml", "run.npz", "run.csv", "snapshot.npz"])
def test_a_kill_or_a_full_disk_in_the_middle_of_a_save_leaves_the_old_file(tmp_path, name):
    sim, path = in_the_yard(), tmp_path / name
    thing = {"robot": quadruped(), "run": sim.rollout(steps=5), "snapshot": sim.snapshot()}[path.stem]

    def on_a_full_disk():
        fail_past(500)
        with pytest.raises(ts.ArgumentError, match="cannot be written"):
            thing.save(path)

    path.write_text("old")
    assert status(forked(on_a_full_disk)) == 0
    assert list(tmp_path.iterdir()) == [path]
    assert status(forked(lambda: (die_past(500), thing.save(path)))) == -signal.SIGXFSZ
    assert path.read_text() == "old"


def test_of_threads_that_write_one_file_one_wins_whole(tmp_path):
    path, together = tmp_path / "out.txt", threading.Barrier(2)

    def write(text):
        with whole_file(str(path)) as stream:
            stream.write(text)
            together.wait(60)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, ["short", "much longer"]))
    assert path.read_text() in ("short", "much longer")
    assert list(tmp_path.iterdir()) == [path]
