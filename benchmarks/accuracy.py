"""The twelve scenes in Torsor, MuJoCo and PyBullet."""

import functools

from benchmarks import to_mujoco, to_pybullet
from benchmarks.timing import verdict
from benchmarks.trials import TRIALS, in_torsor
from torsor.demos.scenes import Variant

ENGINES = {
    "MuJoCo": to_mujoco.engine,
    "MuJoCo, tuned": functools.partial(to_mujoco.engine, tuned=True),
    "PyBullet": to_pybullet.engine,
    "Torsor": in_torsor,
}


def _text(figures, units) -> str:
    def one(x: float, unit: str) -> str:
        if unit == "m":
            scale, name = (1e3, "mm") if x >= 1e-4 else (1e6, "µm") if x >= 1e-7 else (1e9, "nm")
            return f"{float(f'{x * scale:.2g}'):g} {name}" if x >= 1e-10 else "0"
        x = 100 * x if unit == "%" else x
        return f"{x:.3f}" if unit == "share" else f"{float(f'{x:.2g}') * (x >= 1e-6):g}{unit * (unit != 'count')}"

    return "; ".join(map(one, figures, units))


def main() -> None:
    print("\nAccuracy at a step of 1 ms")
    print(f"{'':42}" + "".join(f"{name:20}" for name in (*ENGINES, "Torsor's target")))
    for trial in TRIALS:
        rows = [trial.measure(engine, Variant()) for engine in ENGINES.values()]
        cells = "".join(f"{_text(figures, trial.units):20}" for figures in (*rows, trial.targets))
        print(f"{trial.title:42}{cells}{verdict(trial.is_met(rows[-1]))}")
