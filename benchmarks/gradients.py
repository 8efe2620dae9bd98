"""Derivatives through contact: `linearize` beside MuJoCo's differences, and a reverse pass beside its rollout."""

import tempfile
from pathlib import Path

import mujoco
import numpy as np

import torsor as ts
from benchmarks import mjcf_scenes
from benchmarks.batches import INTEGRATORS, STEPS
from benchmarks.mjcf_scenes import HOLD, Scene
from benchmarks.timing import by_turns, verdict

FASTER, MOST_ROLLOUTS = 10, 4


def main() -> None:
    threads = ts.get_threads()
    ts.set_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        scenes = {name: make() for name, make in mjcf_scenes.scenes(Path(folder)).items() if "rough" not in name}
        print(f"\n{'A and B, in µs':24}{'Torsor':>9}{'one-sided':>11}{'central':>9}{'ratios':>13}  target")
        for name, scene in scenes.items():
            jacobians(name, scene)
        print(f"\n{'A step, in µs':24}{'rollout':>9}{'reverse':>11}{'ratio':>9}  target")
        for name, scene in scenes.items():
            under_random_targets(name, scene)
    sliding_box()
    ts.set_threads(threads)


def jacobians(name: str, scene: Scene) -> None:
    """Half a second after the start, under the controls that hold it. MuJoCo has its faster integrator."""
    sim, robot = scene.in_torsor()
    sim.step(STEPS)

    def theirs(integrator: int, is_central: bool):
        model, data = scene.in_mujoco(integrator)
        mujoco.mj_step(model, data, STEPS)
        A, B = (np.empty((2 * model.nv + model.na, width)) for width in (2 * model.nv + model.na, model.nu))
        return lambda: mujoco.mjd_transitionFD(model, data, 1e-6, is_central, A, B, None, None)

    rivals = [theirs(integrator, is_central) for is_central in (False, True) for integrator in INTEGRATORS]
    ours, *others = 1e6 * np.array(by_turns([lambda: sim.linearize([f"{robot}.control"]), *rivals], {}))
    one_sided, central = np.reshape(others, (2, -1)).min(axis=1)
    judged = f"{FASTER}x {verdict(one_sided >= FASTER * ours)}" if name in ("Go2", "G1") else ""
    print(
        f"{name:24}{ours:9.0f}{one_sided:11.0f}{central:9.0f}{one_sided / ours:6.1f}x{central / ours:5.1f}x  {judged}"
    )


def under_random_targets(name: str, scene: Scene) -> None:
    sim, robot = scene.in_torsor()
    _reverse(name, sim, robot, STEPS, controls={f"{robot}.control": scene.controls(1)[0]}, hold=HOLD)


def sliding_box() -> None:
    """Its step is the cheapest that there is, and so the hardest to keep up with."""
    world = ts.World()
    world.add_ground(friction=0.1)
    world.add_body("box", ts.Box((0.2, 0.2, 0.1)), mass=1.0, position=(0, 0, 0.05), velocity=(4, 0, 0))
    _reverse("A box that slides", ts.Simulation(world), "box", 1000, steps=1000)


def _reverse(name: str, sim: ts.Simulation, thing: str, count: int, **options) -> None:
    start = sim.snapshot()
    run, pullback = sim.vjp(**options)
    calls = [lambda: (sim.restore(start), sim.rollout(**options)), lambda: pullback({f"{thing}.q": run[thing].q})]
    forward, reverse = 1e6 * np.array(by_turns(calls, {})) / count
    judged = f"{MOST_ROLLOUTS}x {verdict(reverse <= MOST_ROLLOUTS * forward)}"
    print(f"{name:24}{forward:9.1f}{reverse:11.1f}{reverse / forward:8.1f}x  {judged}")
