"""Robots under random targets at 5 ms, beside MuJoCo at its faster integrator. Both engines read one MJCF file."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout

import torsor as ts
from benchmarks import mjcf_scenes
from benchmarks.mjcf_scenes import ACTIONS, HOLD, Scene
from benchmarks.timing import by_turns, verdict

WORLDS, MANY = 256, 16_384
STEPS = ACTIONS * HOLD
INTEGRATORS = mujoco.mjtIntegrator.mjINT_EULER, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
TARGETS = {"Go2": 5, "Go1": 5, "Go2, rough": 3, "Go1, rough": 3, "G1": 3}


def main() -> None:
    threads = ts.get_threads()
    mujoco.set_mju_user_warning(lambda _: None)  # Or else it writes a log file.
    with tempfile.TemporaryDirectory() as folder:
        scenes = {name: make() for name, make in mjcf_scenes.scenes(Path(folder)).items()}
        level = {name: scene for name, scene in scenes.items() if "rough" not in name}
        ts.set_threads(1)
        _heading(f"A step of each of {WORLDS} worlds, in µs", "  steps in lanes")
        for name, scene in scenes.items():
            batch(name, scene)
        _heading("One robot standing")
        for name in ("Go2", "Go1"):
            if name in scenes:
                standing(name, scenes[name])
        _heading("One robot from a Python loop")
        for name, scene in level.items():
            from_python(name, scene)
        scaling(scenes.get("Go1", scenes["Go2"]))
        ts.set_threads(threads)
        compiling(scenes)
    mujoco.set_mju_user_warning(None)


def _heading(title: str, more: str = "") -> None:
    print(f"\n{title:40}{'Torsor':>9}{'MuJoCo':>9}{'ratio':>8}  target{more}")


def _row(name: str, times: list[float], steps: int, target: float | None, more: str = "") -> None:
    """The first time is ours, and the others are MuJoCo's with each integrator."""
    ours, theirs = 1e6 * times[0] / steps, 1e6 * min(times[1:]) / steps
    judged = "" if target is None else f"{target:.1f}x {verdict(theirs >= target * ours)}"
    print(f"{name:40}{ours:9.2f}{theirs:9.2f}{theirs / ours:7.2f}x  {judged:13}{more}")


def _episodes(scene: Scene, worlds: int):
    """A batch, and a function that takes it through an episode from its start."""
    sim, robot = scene.in_torsor(worlds)
    start, controls = sim.snapshot(), {f"{robot}.control": scene.controls(worlds)}
    return sim, lambda: (sim.restore(start), sim.rollout(controls, hold=HOLD))


def _in_mujoco(scene: Scene, integrator: int):
    model, data = scene.in_mujoco(integrator)
    mujoco.mj_getState(model, data, state := np.empty(mujoco.mj_stateSize(model, STATE)), STATE)
    return model, data, state


def _stable(scene: Scene) -> list[int]:
    """MuJoCo's integrators with which no episode of a few diverges."""
    stable = []
    for integrator in INTEGRATORS:
        model, data, state = _in_mujoco(scene, integrator)
        states, _ = rollout.rollout(model, data, np.tile(state, (16, 1)), np.repeat(scene.controls(16), HOLD, axis=1))
        stable += [integrator] * np.allclose(states[:, -1, 0], STEPS * model.opt.timestep)  # It starts the time anew.
    return stable


def batch(name: str, scene: Scene) -> None:
    sim, ours = _episodes(scene, WORLDS)
    controls = np.repeat(scene.controls(WORLDS), HOLD, axis=1)

    def theirs(integrator: int):
        model, data, state = _in_mujoco(scene, integrator)
        return lambda: rollout.rollout(model, data, np.tile(state, (WORLDS, 1)), controls)

    times = by_turns([ours, *map(theirs, _stable(scene))], {}, rounds=3)
    share = sim._states.rows["steps_in_lanes"].sum() / sim._states.rows["tick"].sum()
    _row(name, times, WORLDS * STEPS, TARGETS.get(name), f"{share:6.1%}")


def standing(name: str, scene: Scene) -> None:
    sim, _ = scene.in_torsor()
    sim.step(1000)

    def theirs(integrator: int):
        model, data = scene.in_mujoco(integrator)
        mujoco.mj_step(model, data, 1000)
        return lambda: mujoco.mj_step(model, data, 1000)

    _row(name, by_turns([lambda: sim.step(1000), *map(theirs, _stable(scene))], {}), 1000, 3)


def from_python(name: str, scene: Scene) -> None:
    """Each step reads q and v, sets the controls and steps."""
    episodes = np.repeat(scene.controls(8), HOLD, axis=1)
    sim, robot = scene.in_torsor()
    start, handle = sim.snapshot(), sim[robot]

    def ours() -> None:
        for controls in episodes:
            sim.restore(start)
            for control in controls:
                _ = handle.q, handle.v
                handle.control = control
                sim.step()

    def theirs(integrator: int):
        model, data, state = _in_mujoco(scene, integrator)

        def run() -> None:
            for controls in episodes:
                mujoco.mj_setState(model, data, state, STATE)
                for control in controls:
                    _ = data.qpos.copy(), data.qvel.copy()
                    data.ctrl[:] = control
                    mujoco.mj_step(model, data)

        return run

    _row(name, by_turns([ours, *map(theirs, _stable(scene))], {}), len(episodes) * STEPS, 1.2)


def scaling(scene: Scene) -> None:
    print(f"\nThreads and sizes, for {scene.path.stem}")
    _, run = _episodes(scene, 4 * WORLDS)
    one, two = by_turns([lambda n=n: (ts.set_threads(n), run()) for n in (1, 2)], {}, rounds=5)
    print(f"{'two threads over one':40}{one / two:9.2f}x  1.8x {verdict(one >= 1.8 * two)}")
    ts.set_threads(1)
    runs, memory = [], []
    for worlds in (WORLDS, MANY):
        tracemalloc.start()
        sim, robot = scene.in_torsor(worlds)
        sim.step(HOLD)
        memory.append(tracemalloc.get_traced_memory()[0] / worlds / 1024)
        tracemalloc.stop()
        controls = iter(np.moveaxis(scene.controls(worlds), 1, 0))
        runs.append(lambda sim=sim, handle=sim[robot], rows=controls: _act(sim, handle, next(rows)))
    few, many = np.divide(by_turns(runs, {}, rounds=9, calls=1), (WORLDS * HOLD / 1e6, MANY * HOLD / 1e6))
    print(
        f"{f'µs a world, {WORLDS} and {MANY:,} worlds':40}{few:9.2f}{many:9.2f}  under 1.5x {verdict(many < 1.5 * few)}"
    )
    print(f"{'KiB a world':40}{memory[0]:9.1f}{memory[1]:9.1f}  {verdict(memory[1] <= memory[0])}")


def _act(sim: ts.Simulation, handle, controls: np.ndarray) -> None:
    handle.control = controls
    sim.step(HOLD)


_FIRST_STEP = """
import sys, time, torsor as ts
sim = ts.Simulation(ts.World.load(sys.argv[1]), worlds=256)
robot = next(sim[name] for name in sim.names if sim[name].control.size)
robot.q = robot.robot.configurations["home"]
began = time.perf_counter()
sim.step()
print(time.perf_counter() - began)
"""


def compiling(scenes: dict[str, Scene]) -> None:
    print("\nWhat the lanes add to a batch's first step, in s")
    for name, most in (("Go2", 3), ("G1", 8)):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"TORSOR_CACHE_DIR": cache}
            other = scenes["G1" if name == "Go2" else "Go2"]
            empty, again, new = (
                float(
                    subprocess.check_output(
                        [sys.executable, "-c", _FIRST_STEP, path], env=environment, stderr=subprocess.DEVNULL
                    )
                )
                for path in (scenes[name].path, scenes[name].path, other.path)
            )
        print(f"{name + ', an empty cache':40}{empty:9.2f}  {most} s {verdict(empty < most)}")
        print(f"{'  again':40}{again:9.2f}\n{'  and then the other robot':40}{new:9.2f}")
