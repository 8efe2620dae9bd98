"""How time grows with the number of links, and memory with the number of rows."""

import subprocess
import sys
import time

import numpy as np

import torsor as ts
from benchmarks.robots import GO2, random_states
from benchmarks.timing import by_turns, verdict

LENGTHS = (10, 100, 1000)
ROWS = 256
MEMORY = """
import resource, numpy as np, torsor as ts
robot = ts.load({path!r}, floating=True)
q, v = np.tile(robot.neutral(), (1_000_000, 1)), np.ones((1_000_000, robot.nv))
robot.forward_dynamics(q[:9], v[:9], v[:9])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
a = robot.forward_dynamics(q, v, v)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * {unit} - a.nbytes)
"""


def chain(links: int) -> ts.Robot:
    rng, builder = np.random.default_rng(0), ts.RobotBuilder("chain").link("0")
    for k in range(1, links + 1):
        builder.link(str(k), mass=1.0, center_of_mass=rng.uniform(-0.05, 0.05, 3), inertia=rng.uniform(0.01, 0.02, 3))
        offset = ts.pose(rng.uniform(-0.1, 0.1, 3))
        builder.joint(f"joint{k}", "revolute", str(k - 1), str(k), pose=offset, axis=np.eye(3)[k % 3])
    return builder.build()


def main() -> None:
    ts.set_threads(1)
    names, first_calls = {}, []
    for links in LENGTHS:
        robot = names[f"chain{links}"] = chain(links)
        batch = names[f"batch{links}"] = random_states(robot, ROWS)
        state = names[f"state{links}"] = [array[0] for array in batch]
        start = time.perf_counter()
        robot.forward_dynamics(*state)
        first_calls.append(time.perf_counter() - start)

    print(f"\n{'Time a link, in a chain of':34}{''.join(f'{n:>10,}' for n in LENGTHS)}{'spread':>8}{'target':>8}")
    for method in ("inverse_dynamics", "forward_dynamics"):
        for kind, rows in (("state", 1), ("batch", ROWS)):
            times = by_turns([f"chain{n}.{method}(*{kind}{n})" for n in LENGTHS], names)
            each = [seconds / n / rows * 1e9 for seconds, n in zip(times, LENGTHS, strict=True)]
            label = f"{method.replace('_', ' ')}, {'one state' if rows == 1 else 'batch row'}"
            spread = max(each) / min(each)
            print(f"{label:34}{''.join(f'{t:7.1f} ns' for t in each)}{spread:8.1f}{3:8.1f}  {verdict(spread <= 3)}")
    compiling = (f"{seconds / n * 1e3:7.1f} ms" for seconds, n in zip(first_calls, LENGTHS, strict=True))
    print(f"{'compiling forward dynamics':34}{''.join(compiling)}")
    ts.set_threads(None)

    script = MEMORY.format(path=str(GO2.path), unit=1 if sys.platform == "darwin" else 1024)
    extra = max(0, int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)) / 1e6
    print(f"\nA million rows of Go2 take {extra:.1f} MB beyond inputs and outputs (target 50)  {verdict(extra <= 50)}")
