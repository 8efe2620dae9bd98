"""MotionBenchMaker's problems whose ends are clear and within the limits, with no margin, and what coal finds."""

import time
from pathlib import Path

import numpy as np

import torsor as ts
from benchmarks import motion_problems
from benchmarks.panda import PANDA
from benchmarks.paths import collisions, in_pinocchio
from benchmarks.timing import verdict

FINE = 0.02  # In radians, between two of coal's checks.
CHECKED = 10  # coal takes a hundred times as long as the planner, and checks one path in so many.
FINGERS = {"panda_finger_joint1": 0.04, "panda_finger_joint2": 0.04}


def measure(label: str, name: str, urdf: Path, share: float, rest: dict[str, float]) -> None:
    srdf = motion_problems.sphere_model(name)[1]
    robot, peer = ts.load(urdf, mimic=False), in_pinocchio(urdf, srdf)
    seconds, lengths, hits = [], [], 0
    for problem in motion_problems.problems(name):
        checker = motion_problems.checker_for(robot, srdf, problem)
        ends = [robot.model.coordinates.configuration(end | rest) for end in (problem.start, problem.goal)]
        if checker.collides(ends).any() or np.abs(ends - np.clip(ends, *robot.limits[:2])).max() > 1e-3:
            continue
        options = {"margin": 0, "joints": list(problem.goal)}
        if not seconds:
            ts.planning.find_path(checker, *ends, **options)  # It compiles.
        began = time.thread_time()
        path = ts.planning.find_path(checker, *ends, **options)
        seconds.append(time.thread_time() - began)
        if path:
            lengths.append(path.length)
        if path and len(seconds) % CHECKED == 0:
            hits += collisions(problem.obstacles, robot, path.waypoints, peer, FINE)[0]
    median, most, worst = 1e3 * np.percentile(seconds, (50, 90, 100))
    solved = f"{len(lengths)} of {len(seconds)}"
    met = verdict(len(lengths) >= share * len(seconds) and not hits)
    print(f"{label:16}{solved:>11}{median:9.1f}{most:9.1f}{worst:9,.0f}{np.mean(lengths):8.2f}{hits:9}  {met}")


def main() -> None:
    if not motion_problems.DATA.is_dir():
        print("\nMotionBenchMaker's problems are absent.")
        return
    print("\nMotionBenchMaker, with shortening and proof, in ms (targets: 99.5% and 98% solved, and no collision)")
    print(f"{'':16}{'solved':>11}{'median':>9}{'9 in 10':>9}{'longest':>9}{'length':>8}{'collide':>9}")
    measure("Panda, spheres", "panda", motion_problems.sphere_model("panda")[0], 0.995, {})
    measure("Panda, meshes", "panda", PANDA, 0.995, FINGERS)
    measure("Fetch, spheres", "fetch", motion_problems.sphere_model("fetch")[0], 0.98, {})
