"""Heaps of bodies in a bin."""

from typing import NamedTuple

import mujoco
import numpy as np

import torsor as ts
from benchmarks import to_mujoco
from torsor.geometry.hulls import hull_of
from torsor.spatial import rotation

BIN = 0.6  # Its inner width, in metres. A hundred cubes of 0.1 m lie about four deep.
WALLS = [
    (ts.Box((0.1, BIN + 0.2, 2) if x else (BIN + 0.2, 0.1, 2)), (x * (BIN + 0.1) / 2, y * (BIN + 0.1) / 2, 1))
    for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
]
CUBE = ts.Box((0.1, 0.1, 0.1))
MIXED = (
    CUBE,
    ts.Sphere(0.055),
    ts.Capsule(0.035, 0.08),
    ts.Cylinder(0.045, 0.1),
    ts.Ellipsoid((0.07, 0.05, 0.04)),
    hull_of(0.07 * rotation.exp(3 * np.random.default_rng(0).normal(size=(24, 3)))[:, 0]),
)


class Pile(NamedTuple):
    shapes: list
    q: np.ndarray  # A position and a quaternion for each, of 1 kg.

    def in_torsor(self) -> ts.World:
        world = ts.World()
        world.add_ground()
        for k, (shape, position) in enumerate(WALLS):
            world.add_body(f"wall{k}", shape, position=position, static=True)
        for k, (shape, q) in enumerate(zip(self.shapes, self.q, strict=True)):
            world.add_body(f"body{k}", shape, mass=1.0, position=q[:3], quaternion=q[3:])
        return world


def falling(kinds: tuple, count: int = 100) -> Pile:
    """Turned at random, in layers of nine above the bin."""
    rng, k = np.random.default_rng(0), np.arange(count)
    positions = 0.18 * np.stack([k % 3 - 1, k // 3 % 3 - 1, k // 9 + 0.6], axis=1) + rng.uniform(
        -2e-3, 2e-3, (count, 3)
    )
    quaternions = rotation.to_quaternion(rotation.exp(3 * rng.normal(size=(count, 3))))
    return Pile([kinds[i % len(kinds)] for i in k], np.hstack([positions, quaternions]))


def settled_by_mujoco(pile: Pile, seconds: float = 3.0) -> tuple[mujoco.MjModel, mujoco.MjData]:
    model, data = to_mujoco.converted(pile.in_torsor())
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))
    return model, data
