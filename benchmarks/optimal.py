"""An iteration of iLQR for the Panda over 50 steps, against Crocoddyl's on the same problem.

Crocoddyl needs an older Pinocchio, so it is installed in build/crocoddyl and has a process of its own.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import torsor as ts
from benchmarks.panda import PANDA
from benchmarks.timing import ROUNDS, verdict

ENVIRONMENT = Path(__file__).parents[1] / "build" / "crocoddyl"
PACKAGES = "crocoddyl==3.2.1", "pin==4.0.0"  # It installs beside Pinocchio 4.1, and then crashes.
TASK = {
    "urdf": str(PANDA),
    "locked": ["panda_finger_joint1", "panda_finger_joint2"],
    "frame": "panda_hand",
    "start": [0, -0.785, 0, -2.356, 0, 1.571, 0.785],
    "goal": [0.3, 0.45, 0.3],
    "steps": 50,
    "dt": 0.02,
    "running": {"reach": 10.0, "state": 0.1, "effort": 1e-3},
    "final": {"reach": 1000.0, "state": 1.0},
}
TIMED_ITERATIONS = 5
CASES = {"free torques": ("SolverDDP", np.inf), "bounded torques": ("SolverBoxDDP", [2.0, 30, 2, 25, 2, 3, 1])}


def panda_reach(effort) -> tuple[ts.Robot, ts.planning.ILQR]:
    """With no damping and no limits on the state, since Crocoddyl's problem has none."""
    robot = ts.load(PANDA, mimic=False).lock(TASK["locked"])
    plain = {"damping": 0, "friction": 0, "lower": -np.inf, "upper": np.inf, "velocity": np.inf}
    robot = robot.replace({f"{joint}.{name}": value for joint in robot.joint_names for name, value in plain.items()})
    residuals = {
        "reach": lambda q, v, tau: robot.pose(q, TASK["frame"])[:3, 3] - TASK["goal"],
        "state": lambda q, v, tau: np.concatenate([q - TASK["start"], v]),
        "effort": lambda q, v, tau: tau,
    }

    def cost(weights):
        return lambda q, v, tau=None: tuple(w**0.5 * residuals[name](q, v, tau) for name, w in weights.items())

    costs = {role: cost(TASK[role]) for role in ("running", "final")}
    return robot, ts.planning.ILQR(robot, steps=TASK["steps"], dt=TASK["dt"], effort=effort, **costs)


def start_crocoddyl() -> subprocess.Popen | str:
    """Its process, or the reason that there is none."""
    python = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (ENVIRONMENT / "ready").exists():
        for command in (
            [sys.executable, "-I", "-m", "venv", "--clear", ENVIRONMENT],
            [python, "-I", "-m", "pip", "install", "--quiet", "--only-binary", ":all:", *PACKAGES],
            [python, "-I", "-c", "import crocoddyl"],
        ):
            if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
                return (done.stderr.strip() or done.stdout.strip() or f"status {done.returncode}").splitlines()[-1]
        (ENVIRONMENT / "ready").touch()
    command, pipe = [python, "-I", Path(__file__).with_name("in_crocoddyl.py")], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


def compare(peer: subprocess.Popen | None, label: str, solver: str, effort) -> None:
    robot, optimizer = panda_reach(effort)
    guess = robot.gravity_torque(TASK["start"])

    def ours(iterations: int) -> dict:
        start = time.process_time()
        found = optimizer.solve(TASK["start"], guess=guess, iterations=iterations, tolerance=1e-10)
        return {"seconds": time.process_time() - start, "iterations": found.iterations, "cost": found.cost}

    def theirs(iterations: int) -> dict:
        given = {"solver": solver, "effort": np.broadcast_to(effort, 7).tolist(), "guess": guess.tolist()}
        print(json.dumps(TASK | given | {"iterations": iterations}), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline())

    rivals = (ours, theirs) if peer else (ours,)
    ends = [rival(500) for rival in rivals]
    rounds = [[rival(TIMED_ITERATIONS) for rival in rivals] for _ in range(ROUNDS)]
    times = [
        statistics.median(run["seconds"] / run["iterations"] for run in runs) for runs in zip(*rounds, strict=True)
    ]
    for name, seconds, end in zip(("Torsor", f"Crocoddyl's {solver}"), times, ends, strict=False):
        print(f"{f'{label}, {name}':44}{seconds * 1e3:9.3f} ms{end['iterations']:12}{end['cost']:12.6f}")
    if peer:
        is_met = times[0] <= times[1] and ends[0]["cost"] <= 1.001 * ends[1]["cost"]
        print(
            f"Torsor is {times[1] / times[0]:.1f} times faster than Crocoddyl {ends[1]['version']}  {verdict(is_met)}"
        )


def main() -> None:
    ts.set_threads(1)
    peer = start_crocoddyl()
    if isinstance(peer, str):
        print(f"\nCrocoddyl is skipped, since it cannot be installed here: {peer}")
        peer = None
    print(f"\n{'The Panda reaches, in 50 steps':44}{'an iteration':>12}{'to converge':>12}{'cost':>12}")
    try:
        for label, (solver, effort) in CASES.items():
            compare(peer, label, solver, effort)
    finally:
        if peer:
            peer.communicate()
        ts.set_threads(None)
