"""Calibrates a cube from the positions of 12 real tosses, and replays all the others with what was found."""

import functools
import time
from types import SimpleNamespace

import numpy as np

from benchmarks import tosses
from benchmarks.timing import verdict
from torsor.identification import calibrate

RATE, SET, TARGET = 148, 12, 0.14
RIGID = {"cube.friction": (0.02, 2.0), "cube.restitution": (0.0, 1.0)}
SOFT = {"cube.friction": (0.02, 2.0), "cube.stiffness": (3e2, 1e5), "cube.damping": (1.0, 300.0)}
PAIR = "cube", "ground"


def fitted(number, parameters, steps_a_row, horizon=None):
    """Prints the fit to that set of consecutive tosses. Gives its material, the uncertainty and its score."""
    others = tosses.measured()
    chosen = [others.pop(SET * number) for _ in range(SET)]
    logs = [{"cube": SimpleNamespace(t=np.arange(len(rows)) / RATE, q=rows[:, :7])} for rows in chosen]
    began = time.process_time()
    found = calibrate(tosses.world_of(), logs, parameters, dt=1 / RATE / steps_a_row, horizon=horizon)
    seconds = time.process_time() - began
    material, doubts = found.pairs[PAIR], found.pair_uncertainty[PAIR]
    distance, angle = tosses.errors(functools.partial(tosses.in_torsor, **material), others)
    values = "  ".join(f"{field} {value:6.4g} ± {doubts[field]:<6.2g}" for field, value in material.items())
    print(f"set {number:2}  {values}  {distance:.1%}; {angle:.1f}°  {seconds:.0f} s", *(x.code for x in found.report))
    return list(material.values()), list(doubts.values()), distance


def rigid():
    print("\nRigid, from each set of 12 tosses")
    values, doubts, distances = map(np.array, zip(*(fitted(k, RIGID, 2) for k in range(22)), strict=True))
    met = np.sum(distances <= TARGET)
    print(f"Median {np.median(distances):.1%}, worst {distances.max():.1%}.", end=" ")
    print(f"{met} of {len(distances)} are within {TARGET:.0%}  {verdict(met == len(distances))}")
    for field, own, doubt in zip(("friction", "restitution"), values.T, doubts.T, strict=True):
        covered = np.sum(np.abs(own - own.mean()) <= doubt)
        print(
            f"{field}: mean {own.mean():.3f}, deviation {own.std(ddof=1):.4f}, uncertainty {np.median(doubt):.3f}.",
            end=" ",
        )
        print(f"{covered} intervals hold the mean")


def by_horizon():
    for horizon in (0.1, 0.3):
        print(f"\nWith a horizon of {horizon} s")
        for number in range(2):
            fitted(number, RIGID, 2, horizon)


def soft():
    print("\nSoft")
    for number in range(2):
        fitted(number, SOFT, 5)


def main() -> None:
    if not tosses.FILE.exists():
        print(f"The calibration on real tosses is left out, since there is no {tosses.FILE.name}.")
        return
    rigid()
    by_horizon()
    soft()
