import contextlib
import functools
import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import torsor as ts
from tests import sweeps
from torsor.learning import QuadrupedVelocity, Uniform, rollouts, sweep
from torsor.learning.fingerprints import Fingerprints
from torsor.simulation.recording.archives import read_archive, write_archive

ROOT, CALLS = Path(__file__).parents[2], []
FORKS = multiprocessing.get_context("forkserver")  # Pools are replaced many times, and this imports only once.
FORKS.set_forkserver_preload(["__main__", "tests.sweeps"])


def counted(x):
    CALLS.append(x)
    return np.full(2, x / 3)


def dogs(**options):
    task = QuadrupedVelocity()
    world = task.build()
    targets = world.scene.things[1].q + np.random.default_rng(0).uniform(-0.2, 0.2, (46, 25, 19))
    options = {"prepare": sweeps.stand, "randomize": task.ranges(), "block": 4, "seed": 5} | options
    return rollouts(world, {"dog.target": targets}, worlds=46, hold=4, dt=task.dt, **options)


def bits(result):
    run = result.recording
    return [a.tobytes() for a in (run.t, *run["dog"], *run.sensors.values(), *result.parameters.values())]


def test_a_grid_is_every_combination_in_order_on_local_threads():
    def name(a, b):
        time.sleep(0.002 * (a == 1))
        return a, b, threading.current_thread() is threading.main_thread()

    shares = []
    assert sweep(name, {"a": range(1, 4), "b": ["x", "y"]}, progress=shares.append) == [
        (a, b, False) for a in (1, 2, 3) for b in "xy"
    ]
    assert shares == [k / 6 for k in range(1, 7)]
    assert sweep(name, []) == []


def test_rollouts_are_those_of_a_simulation_with_the_parameters_that_were_drawn(tmp_path):
    world = ts.World()
    world.add_body("ball", ts.Sphere(0.1), mass=1.0)
    gravity = {"gravity": Uniform((0, 0, -20), (0, 0, -1))}
    run, drawn, failures = rollouts(world, worlds=10, steps=100, every=50, block=4, randomize=gravity)
    assert len(set(drawn["gravity"][:, 2])) == 10
    assert np.allclose(run["ball"].q[..., 2], drawn["gravity"][:, 2:] * run.t**2 / 2, atol=1e-12)
    assert failures == {}
    run.save(tmp_path / "run.npz")
    assert np.array_equal(ts.Recording.load(tmp_path / "run.npz")["ball"].v, run["ball"].v)


def test_each_world_gets_its_own_controls_and_a_failure_has_its_worlds_number():
    torques = np.zeros((7, 3, 2))
    torques[:, :, 0] = np.array([1, 2, 3, 4, 5, 1e30, 7])[:, None]
    run, _, failures = rollouts(ts.learning.CartPole().build(), {"robot.torque": torques}, worlds=7, block=2)
    assert list(failures) == [5]
    assert run["robot"].applied_torque[:, -1, 0].tolist() == [1, 2, 3, 4, 5, 0, 7]


def test_an_interrupted_sweep_runs_only_what_it_had_not_finished(tmp_path):
    def interrupt(share):
        if share >= 0.4:
            signal.raise_signal(signal.SIGINT)

    with ThreadPoolExecutor(1) as one, pytest.raises(KeyboardInterrupt):
        sweep(counted, {"x": range(10)}, folder=tmp_path, executor=one, progress=interrupt)
    kept = {int(path.stem.removeprefix("case-")) for path in tmp_path.glob("case-*")}
    assert {0, 1, 2, 3} <= kept <= set(range(6))
    (tmp_path / "case-1.npz").write_bytes((tmp_path / "case-1.npz").read_bytes()[:200])
    shutil.copy(tmp_path / "case-0.npz", tmp_path / "case-2.npz")
    CALLS.clear()
    assert np.array_equal(sweep(counted, {"x": range(10)}, folder=tmp_path), np.arange(10).repeat(2).reshape(10, 2) / 3)
    assert set(CALLS) == set(range(10)) - kept | {1, 2}


def test_rollouts_that_were_killed_resume_in_another_process_with_the_same_bits(tmp_path):
    script = (
        "import os, runpy, sys; dogs = runpy.run_path(sys.argv[1])['dogs']; "
        "dogs(folder=sys.argv[2], progress=lambda share: share < 0.5 or os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, __file__, tmp_path], cwd=ROOT).returncode == 9
    shares = []
    assert bits(dogs(folder=tmp_path, progress=shares.append)) == bits(dogs())
    assert len(shares) == 6
    for change in ({"seed": 6}, {"randomize": {"dog.kp": Uniform(30, 50)}}, {"prepare": None}):
        with pytest.raises(ts.ArgumentError, match="another sweep: its cases differ"):
            dogs(folder=tmp_path, **change)


def test_a_folder_is_not_resumed_by_another_sweep(tmp_path):
    def scaled(factor):
        return lambda x: factor * x

    assert sweep(scaled(2), {"x": [1, 2]}, folder=tmp_path) == sweep(scaled(2), [{"x": 1}, {"x": 2}], folder=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for function, values, message in (
        (scaled(3), [1, 2], "another function"),
        (counted, [1, 2], "another function"),
        (scaled(2), [2, 1], "another sweep: its cases differ"),
        (scaled(2), [1, 2, 3], "another sweep.*number of cases"),
    ):
        with pytest.raises(ts.ArgumentError, match=message):
            sweep(function, {"x": values}, folder=tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / "sweep.npz").unlink()
    with pytest.raises(ts.ArgumentError, match="to say whose"):
        sweep(scaled(2), {"x": [1, 2]}, folder=tmp_path)


def test_a_changed_setting_or_inner_function_of_a_script_is_not_given_the_old_results(tmp_path):
    script = "log = []\nK = {}\ndef inner(x): return x {} K\ndef f(x): log.append(x); return [inner(k) for k in [x]]"
    for k, sign, is_same in ((2, "*", True), (2, "*", True), (3, "*", False), (2, "+", False)):
        exec(script.format(k, sign), names := {})
        with contextlib.nullcontext() if is_same else pytest.raises(ts.ArgumentError, match="mended=True"):
            assert sweep(names["f"], {"x": [5]}, folder=tmp_path) == sweep(names["f"], {"x": [5]}, folder=tmp_path)


def test_a_fingerprint_follows_a_robots_numbers_and_not_its_use():
    robot = ts.load(ts.demos.ARM)
    before = Fingerprints()(robot)
    robot.gravity_torque(robot.neutral())
    assert before == Fingerprints()(robot) == Fingerprints()(ts.load(ts.demos.ARM))
    assert before != Fingerprints()(robot.replace({"hand.mass": 0.123}))


def test_a_folder_of_format_version_1_still_resumes_and_a_later_one_is_refused(tmp_path):
    """It has a hash of the source of `all_kinds`, which must stay as it is."""
    folder, shares = shutil.copytree(Path(__file__).with_name("stored") / "sweep-1", tmp_path / "sweep"), []
    results = sweep(sweeps.all_kinds, {"n": [1, 2, 3]}, folder=folder, progress=shares.append)
    assert shares == [1.0]
    assert repr(results) == repr([sweeps.all_kinds(n) for n in (1, 2, 3)])
    with np.load(folder / "sweep.npz", allow_pickle=False) as stored:
        later = dict(stored) | {"version": 3}
    np.savez(folder / "sweep.npz", **later)
    with pytest.raises(ts.ModelError, match="Upgrade"):
        sweep(sweeps.all_kinds, {"n": [1, 2, 3]}, folder=folder)


def test_a_folder_from_before_a_files_cameras_were_read_resumes_and_then_they_count(tmp_path):
    def cases(camera):
        body = f'<body name="arm"><joint/><geom size="0.1"/>{camera}</body>'
        (tmp_path / "arm.xml").write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
        return {"model": [ts.load(tmp_path / "arm.xml"), ts.World.load(tmp_path / "arm.xml")]}

    folder = tmp_path / "sweep"
    stored = sweep(lambda model: 1, cases(""), folder=folder)
    header, _ = read_archive(folder / "sweep.npz", "sweep", 2)
    del header["revision"]
    write_archive(folder / "sweep.npz", "sweep", 2, header, {})
    assert sweep(lambda model: 2, cases('<camera fovy="50"/>'), folder=folder, mended=True) == stored
    with pytest.raises(ts.ArgumentError, match="its cases differ"):
        sweep(lambda model: 2, cases('<camera fovy="60"/>'), folder=folder, mended=True)


def test_a_urdfs_sensors_change_no_stored_fingerprint_until_they_run(tmp_path):
    def loaded(inside, **options):
        path = tmp_path / "box.urdf"
        path.write_text(f'<robot name="box"><link name="a"/><gazebo reference="a">{inside}</gazebo></robot>')
        return [ts.load(path), ts.World.load(path, **options)]

    imu, camera = '<sensor name="i" type="imu"/>', '<sensor name="c" type="camera"/>'
    for revision in (0, 1):
        assert Fingerprints(revision)(loaded(imu + camera)) == Fingerprints(revision)(loaded(""))
    cases = loaded(""), loaded(imu), loaded(imu, sensors=True), loaded(camera)
    bare, idle, running, seeing = map(Fingerprints(), cases)
    assert bare == idle
    assert len({bare, running, seeing}) == 3


def test_an_error_names_its_case_and_a_mended_function_goes_on_from_there(tmp_path):
    with ThreadPoolExecutor(1) as one, pytest.raises(ZeroDivisionError, match="case 3 of the sweep"):
        sweep(lambda x: 6 // (3 - x), {"x": range(10)}, folder=tmp_path, executor=one)
    for mended in (True, False):
        assert sweep(dict, {"x": range(10)}, folder=tmp_path, mended=mended)[:4] == [2, 3, 6, {"x": 3}]


def test_a_process_pool_that_loses_workers_loses_no_result(tmp_path):
    function = functools.partial(sweeps.square, dies=(3, 11), marks=tmp_path)
    with ProcessPoolExecutor(2, FORKS, initializer=sweeps.greet, initargs=("hello",)) as pool:
        assert sweep(function, {"x": range(16)}, executor=pool) == [(x * x, "hello") for x in range(16)]
        with pytest.raises(ts.ArgumentError, match="top of a module"):
            sweep(lambda x: x, {"x": [1]}, executor=pool)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_case_that_always_kills_its_worker_is_named_and_the_others_are_kept(tmp_path):
    with ProcessPoolExecutor(2, FORKS) as pool, pytest.raises(ts.TorsorError, match=r"Case 2 killed .*\(1 of"):
        sweep(functools.partial(sweeps.square, dies=(2,)), {"x": range(6)}, executor=pool, folder=tmp_path)
    assert sorted(path.stem for path in tmp_path.glob("case-*")) == [f"case-{k}" for k in (0, 1, 3, 4, 5)]


def test_a_worker_compiles_for_its_own_processor(monkeypatch):
    ((ours, width),) = sweep(sweeps.torques, [{"seed": 0}])
    if width == 16:
        pytest.skip("This processor has no wider vectors to go without.")
    monkeypatch.setenv("TORSOR_SIMD", "sse")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        ((theirs, width),) = sweep(sweeps.torques, [{"seed": 0}], executor=pool)
    assert width == 16
    assert np.allclose(ours, theirs, atol=1e-12)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_dask_gives_the_local_bits_though_a_worker_is_killed(tmp_path):
    from distributed import Client, LocalCluster

    local, marks, victim = dogs(), tmp_path / "marks", tmp_path / "victim"
    marks.mkdir()
    # With no dashboard, Dask still has a page of statistics, which by default listens on every interface.
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, **here) as cluster, Client(cluster) as client, ThreadPoolExecutor(1) as caller:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1"]
        command += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command += [f"--local-directory={tmp_path}"]
        workers = {p.pid: p for p in (subprocess.Popen(command, cwd=ROOT) for _ in range(2))}
        try:
            client.wait_for_workers(2, timeout=120)
            prepare = functools.partial(sweeps.stand_and_report, marks)
            running = caller.submit(dogs, prepare=prepare, executor=client)
            for tries in itertools.count():
                if victim.is_symlink() or running.done() or tries > 2400:
                    break
                time.sleep(0.05)
            workers[int(victim.readlink().name)].kill()
            assert bits(running.result(timeout=120)) == bits(local)
            assert len(client.nthreads()) == 1
            assert {int(mark.name.partition("-")[2]) for mark in marks.iterdir()} == set(workers)
            assert len(list(marks.iterdir())) > 12  # The block that was lost ran again.
            assert sweep(os.getpid, [{}], executor=cluster.scheduler_address)[0] in workers
            assert sweep(dict, [case := {"key": 1, "pure": 2}], executor=client) == [case]
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()
            client.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cases": [1, 2]}, "Case 0 must give the function's arguments by name"),
        ({"cases": {"x": 3}}, 'values of "x" must be a list'),
        ({"cases": {"x": range(10**4), "y": range(10**4)}}, "may have 1,000,000 cases"),
        ({"executor": ProcessPoolExecutor}, "must be a concurrent.futures.Executor"),
        ({"function": lambda x: object()}, "case 0 has a object, which a sweep's folder cannot keep"),
        ({"progress": True}, "progress must be a function"),
        ({"folder": __file__}, "cannot be a sweep's folder"),
    ],
)
def test_mistakes_are_explained(options, message, tmp_path):
    with pytest.raises(ts.ArgumentError, match=message):
        sweep(**{"function": counted, "cases": [{"x": 1}], "folder": tmp_path} | options)
