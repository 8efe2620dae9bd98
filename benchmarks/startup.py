"""A new process that loads G1 and calls inverse dynamics once, beside one that only imports NumPy."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torsor as ts
from benchmarks.robots import G1
from benchmarks.timing import verdict

ROUNDS = 7
FIRST_CALL = f"""
import numpy as np, torsor as ts
robot = ts.load({str(G1.path)!r}, floating=True)
robot.inverse_dynamics(robot.neutral(), np.zeros(robot.nv), np.zeros(robot.nv))
"""


def main() -> None:
    compileall.compile_dir(Path(ts.__file__).parent, quiet=1)  # As pip did for NumPy, and does for a wheel of Torsor.
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append([seconds(script, cache) for script in ("import numpy", FIRST_CALL, FIRST_CALL)])
    bare, cold, warm = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"\n{'G1, from start to first call':28}{'Torsor':>10}{'NumPy':>12}{'ratio':>8}{'target':>8}")
    for label, ours, target in (("empty cache", cold, 10), ("warm cache", warm, 3)):
        print(f"{label:28}{ours:8.2f} s{bare:10.2f} s{ours / bare:8.1f}{target:8.1f}  {verdict(ours < target * bare)}")


def seconds(script: str, cache: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True, env={**os.environ, "TORSOR_CACHE_DIR": cache})
    return time.perf_counter() - start
