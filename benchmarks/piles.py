"""Heaps of bodies in a bin, and stacks of cubes."""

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
PARTS = (
    ts.Box((0.06, 0.04, 0.03)),
    ts.Sphere(0.025),
    ts.Cylinder(0.02, 0.06),
    ts.Capsule(0.015, 0.04),
    ts.Cone(0.025, 0.05),
    ts.Ellipsoid((0.035, 0.02, 0.015)),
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


class Stack(NamedTuple):
    """Cubes on the ground, square with the world. The last is at the top."""

    size: float
    positions: np.ndarray
    masses: np.ndarray

    def in_torsor(self, **surface) -> ts.World:
        world = ts.World()
        world.add_ground()
        cube = ts.Box((self.size,) * 3)
        for k, (position, mass) in enumerate(zip(self.positions, self.masses, strict=True)):
            world.add_body(f"body{k}", cube, mass=mass, position=position, **surface)
        return world


def pyramid(base: int, *, size: float = 0.2, gap: float = 0.05, is_square: bool = False, ratio: float = 1.0) -> Stack:
    """One cube thick, or on a square base. `gap` is a share of the size, and the masses are at random up to `ratio`."""
    places = [
        (i - (n - 1) / 2, j - (n - 1) / 2 if is_square else 0, base - n + 0.5)
        for n in range(base, 0, -1)
        for i in range(n)
        for j in range(n if is_square else 1)
    ]
    masses = ratio ** np.random.default_rng(0).uniform(size=len(places))
    return Stack(size, size * np.array(places) * (1 + gap, 1 + gap, 1), masses)


def side_by_side(stack: Stack, count: int) -> Stack:
    """So many of a stack that is one cube thick, which do not touch."""
    positions = np.concatenate([np.add(stack.positions, (0, 3 * stack.size * k, 0)) for k in range(count)])
    return Stack(stack.size, positions, np.tile(stack.masses, count))


def bin_of_parts(count: int = 300, **surface) -> ts.World:
    """Parts of six shapes and of densities from 100 to 8,000 kg/m³, turned at random in layers of 25 above a bin."""
    world = ts.World()
    world.add_ground()
    for k, (x, y) in enumerate(((1, 0), (-1, 0), (0, 1), (0, -1))):
        wall = ts.Box((0.01, 0.49, 3) if x else (0.49, 0.01, 3))
        world.add_body(f"wall{k}", wall, position=(0.24 * x, 0.24 * y, 1.5), static=True)
    rng = np.random.default_rng(0)
    for k in range(count):
        quaternion = rng.normal(size=4)
        world.add_body(
            f"body{k}",
            PARTS[k % len(PARTS)],
            density=rng.choice([100, 1000, 8000]),
            position=(0.09 * (k % 5 - 2), 0.09 * (k // 5 % 5 - 2), 0.06 + 0.09 * (k // 25)),
            quaternion=quaternion / np.linalg.norm(quaternion),
            **surface,
        )
    return world
