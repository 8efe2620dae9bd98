"""What a quadruped's cameras, rays and contact readings cost on one core, beside the physics of one action."""

import time
from collections.abc import Callable

import numpy as np

import torsor as ts
from benchmarks.timing import verdict

WORLDS, DT, STEPS, ROUNDS = 256, 0.005, 4, 31
FEET = ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
HEAD = ts.pose((0.25, 0, 0.03), ts.spatial.rotation.exp((0, 0.35, 0)) @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
SCAN = np.moveaxis(np.mgrid[-8:9, -5:6, 10:11], 0, -1).reshape(-1, 3) * 0.1


def grounds() -> dict[str, tuple[ts.HeightField | ts.Plane, np.ndarray]]:
    """Each shape, with the places on it where robots stand."""
    grid = ts.terrain.grid()
    return {
        "flat": (ts.Plane(), np.zeros((1, 3))),
        "rough": (ts.terrain.rough(8.0, height=0.1), np.array([[4, 4, 0.05]])),
        "grid": (grid.field, grid.origins.reshape(-1, 3)),
    }


def standing(ground, places, sensor: str | None = None) -> ts.Simulation:
    world = ts.World()
    world.add_body("ground", ground, static=True)
    robot = ts.load(ts.demos.QUADRUPED, floating=True)
    world.add_robot("dog", robot, q=ts.demos.STANDING["quadruped"], self_collision=False)
    world.add_camera("eye", "dog::base", pose=HEAD, size=(64, 48), fov=1.0)
    if sensor is not None:
        on = [f"dog::{foot}" for foot in FEET] if sensor == "contact_summary" else "dog::base"
        world.add_sensor("sensor", sensor, on, period=STEPS * DT)
    sim = ts.Simulation(world, dt=DT, worlds=WORLDS)
    q, halves = sim["dog"].q.copy(), np.linspace(0, np.pi, WORLDS)
    q[:, :3], q[:, 3], q[:, 6] = np.resize(places, (WORLDS, 3)) + np.array([0, 0, 0.34]), np.cos(halves), np.sin(halves)
    sim["dog"].q = q
    sim["dog"].servo(kp=40.0, kd=1.0)
    sim.step(100)
    return sim


def microseconds(calls: dict[str, Callable[[], object]]) -> dict[str, np.ndarray]:
    """The processor time of each for a world, in each round."""

    def timed(call):
        began = time.thread_time()
        call()
        return time.thread_time() - began

    rounds = [[timed(call) for call in calls.values()] for _ in range(ROUNDS + 1)]
    return dict(zip(calls, np.transpose(rounds[1:]) / WORLDS * 1e6, strict=True))


def measure(ground, places) -> dict[str, float]:
    sim, scanning, summing = (standing(ground, places, kind) for kind in (None, "height_scan", "contact_summary"))
    origins = sim["dog"].q[:, None, :3] + SCAN
    times = microseconds(
        {
            "An action's physics": lambda: sim.step(STEPS),
            "Four feet, by contact_wrench": lambda: sim["dog"].contact_wrench(FEET),
            "Four feet, by a contact_summary": lambda: (summing.step(STEPS), summing.read("sensor")),
            "187 rays, by a height_scan": lambda: (scanning.step(STEPS), scanning.read("sensor")),
            "187 rays, by raycast": lambda: sim.raycast(origins, (0, 0, -1), exclude=["dog"]),
            "64 by 48, depth": lambda: sim.render("eye", color=False, segmentation=False),
            "64 by 48, with colour and ids": lambda: sim.render("eye"),
        }
    )
    physics = times["An action's physics"]
    return {name: np.median(each - physics if " by a " in name else each) for name, each in times.items()}


def main() -> None:
    ts.set_threads(1)
    columns = {name: measure(*ground) for name, ground in grounds().items()}
    ts.set_threads(None)
    print(f"\n{f'µs a world, of {WORLDS}':34}{''.join(f'{name:>8}' for name in columns)}  target")
    physics = np.array([times["An action's physics"] for times in columns.values()])
    targets = {"Four feet": ("a fifth", physics / 5), "187 rays": ("the physics", physics), "64 by 48, d": ("200", 200)}
    for name in columns["flat"]:
        row = np.array([times[name] for times in columns.values()])
        judged = (f"{said} {verdict(all(row < most))}" for key, (said, most) in targets.items() if name.startswith(key))
        print(f"{name:34}{''.join(f'{each:8.1f}' for each in row)}  {next(judged, '')}".rstrip())
