"""python -m benchmarks [NAME ...] runs the named benchmarks, or all of them."""

import os
import sys
import tempfile
from importlib import import_module

NAMES = (
    "dynamics",
    "kernels",
    "threads",
    "scaling",
    "startup",
    "meshes",
    "rotations",
    "collision",
    "ik",
    "paths",
    "motion_bench_maker",
    "accuracy",
    "calibration",
    "mjcf_models",
    "batches",
    "gradients",
    "stepping",
    "heaps",
    "concave",
    "whole_body",
    "pushes",
    "retiming",
    "optimal",
    "realtime",
    "sensing",
    "environments",
    "endurance",
)


def main() -> None:
    chosen = sys.argv[1:] or NAMES
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORSOR_CACHE_DIR"] = folder
        print(import_module("benchmarks.timing").machine())
        for name in chosen:
            import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
