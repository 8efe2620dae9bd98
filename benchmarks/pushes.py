"""The largest push that each legged robot survives, whenever in its stride it comes."""

import itertools

import numpy as np

import torsor as ts
from benchmarks.timing import verdict
from benchmarks.walkers import BIPEDS, QUADRUPEDS, Walker, moments, survives

LEFT, FORWARD, BACK = np.array([[0.0, 1.0], [1.0, 0.0], [-1.0, 0.0]])


def main() -> None:
    print(f"\n{'Largest push, m/s':20}{'sideways':>10}{'fore, aft':>11}{'standing':>10}{'target':>8}")
    for walker in QUADRUPEDS + BIPEDS:
        found = largest_pushes(walker)
        print(
            f"{walker.name:20}{found[0]:10.2f}{found[1]:11.2f}{found[2]:10.2f}{walker.push:8.2f}"
            f"  {verdict(min(found) >= walker.push)}"
        )


def largest_pushes(walker: Walker) -> list[float]:
    """Pushes grow by half of the target until one of a kind is not survived. The robots are symmetric."""
    sim, gait = walker.stage()
    sim.step(500)
    standing = sim.snapshot()
    gait.velocity = walker.speed, 0, 0
    sim.step(3000)
    stride = moments(sim, gait, 8)

    def largest(speed: float, starts: list[ts.Snapshot], directions: list[np.ndarray]) -> float:
        gait.velocity = speed, 0, 0
        for halves in itertools.count(1):
            for start, direction in itertools.product(starts, directions):
                sim.restore(start)
                if not survives(sim, gait, halves * walker.push / 2 * direction):
                    return (halves - 1) * walker.push / 2
        raise AssertionError

    return [
        largest(walker.speed, stride, [LEFT]),
        largest(walker.speed, stride[:4:2], [FORWARD, BACK]),
        largest(0.0, [standing], [LEFT, FORWARD, BACK]),
    ]
