"""The Panda among cluttered shelves: how many problems are solved, how fast, and what Pinocchio with coal finds."""

import itertools
import time
from pathlib import Path
from typing import NamedTuple

import coal
import numpy as np
import pinocchio

import torsor as ts
from benchmarks.panda import SRDF, convex_panda, pinocchio_panda
from benchmarks.robots import FOLDER
from benchmarks.timing import verdict
from torsor.spatial import rotation

PROBLEMS = 100
FINE = 0.002  # In radians: no joint moves further than this between two of the independent checks.
HOME = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02, 0.02])
DEPTH, WIDTH, BOARD, LEVELS = 0.35, 0.9, 0.02, (0.1, 0.4, 0.7, 1.0)


class Problem(NamedTuple):
    obstacles: list[tuple[ts.Box | ts.Cylinder, np.ndarray]]
    checker: ts.collision.Checker
    start: np.ndarray
    goal: np.ndarray


def shelf(rng: np.random.Generator) -> tuple[list, np.ndarray]:
    """Three shelves with a wall down the middle and nine cans, on a floor. Its frame is at the foot of its front."""
    X = ts.pose((0, 0, 0), rotation.exp((0, 0, rng.uniform(-0.6, 0.6)))) @ ts.pose((rng.uniform(0.5, 0.6), 0, 0))
    parts = [(ts.Box((DEPTH, WIDTH, BOARD)), (DEPTH / 2, 0, z)) for z in LEVELS]
    parts += [(ts.Box((DEPTH, BOARD, 1.0)), (DEPTH / 2, y * WIDTH / 2, 0.5)) for y in (-1, 0, 1)]
    parts += [(ts.Box((BOARD, WIDTH, 1.0)), (DEPTH, 0, 0.5)), (ts.Box((3, 3, 0.1)), (0, 0, -0.06))]
    for z in 3 * LEVELS[:-1]:
        parts.append((ts.Cylinder(0.03, 0.12), (rng.uniform(0.05, 0.3), rng.uniform(-0.4, 0.4), z + 0.07)))
    return [(shape, X @ ts.pose(position)) for shape, position in parts], X


def problem(robot: ts.Robot, seed: int) -> Problem:
    """From 10 to 20 cm inside one compartment to as far inside another. None is left out for being hard."""
    rng, world = np.random.default_rng(seed), ts.World()
    obstacles, X = shelf(rng)
    world.add_robot("panda", robot, q=HOME, srdf=SRDF)
    world.add_body("shelf", obstacles, static=True)
    checker, ends = world.checker("panda"), {}
    while len(ends) < 2:
        level, side = rng.integers(3), rng.choice([-1, 1])
        inside = rng.uniform(0.1, 0.2), side * rng.uniform(0.12, 0.33), LEVELS[level] + rng.uniform(0.08, 0.22)
        target = X @ ts.pose(inside, rotation.exp((0, np.pi / 2, 0)))
        reach = ts.planning.inverse_kinematics(
            robot, "panda_hand_tcp", target, match="axis", q0=HOME, checker=checker, margin=0.01
        )
        if reach.success:
            ends[level, side] = reach.q
    return Problem(obstacles, checker, *ends.values())


def in_pinocchio(urdf: Path, srdf: Path) -> tuple[pinocchio.Model, pinocchio.GeometryModel]:
    model = pinocchio.buildModelFromUrdf(str(urdf))
    shapes = pinocchio.buildGeomFromUrdf(model, str(urdf), pinocchio.COLLISION, package_dirs=str(FOLDER.parents[1]))
    shapes.addAllCollisionPairs()
    pinocchio.removeCollisionPairs(model, shapes, str(srdf))
    return model, shapes


def collisions(
    obstacles: list, robot: ts.Robot, waypoints: np.ndarray, peer: tuple, fine: float = FINE
) -> tuple[int, int]:
    """How many configurations collide by coal, along the lines and along the retimed spline, and of how many."""
    model, shapes = peer[0], peer[1].copy()
    moving = [k for k, shape in enumerate(shapes.geometryObjects) if shape.parentJoint]
    for k, (shape, X) in enumerate(obstacles):
        solid = coal.Box(*shape.size) if isinstance(shape, ts.Box) else coal.Cylinder(shape.radius, shape.length)
        added = shapes.addGeometryObject(pinocchio.GeometryObject(f"obstacle {k}", 0, pinocchio.SE3(X), solid))
        for link in moving:
            shapes.addCollisionPair(pinocchio.CollisionPair(link, added))
    speed = 1.0
    motion = ts.planning.retime(robot, waypoints, velocity=speed, effort=np.inf)
    count = int(motion.duration * speed / fine) + 2
    Q = [motion.sample(np.linspace(0, motion.duration, count))[0]]
    Q += [np.linspace(a, b, int(abs(b - a).max() / fine) + 2) for a, b in itertools.pairwise(waypoints)]
    data, state = model.createData(), shapes.createData()
    tree = pinocchio.BroadPhaseManager_DynamicAABBTreeCollisionManager(model, shapes, state)
    return sum(pinocchio.computeCollisions(model, data, tree, q, True) for q in np.vstack(Q)), sum(map(len, Q))


def main() -> None:
    robot, peer, seconds, paths, found = convex_panda(), pinocchio_panda(), [], [], np.zeros(2, int)
    ts.planning.find_path(*problem(robot, PROBLEMS)[1:])  # It compiles.
    for seed in range(PROBLEMS):
        obstacles, *query = problem(robot, seed)
        began = time.process_time()
        path = ts.planning.find_path(*query, seed=seed)
        seconds.append(time.process_time() - began)
        if path.success:
            paths.append(path)
            found += collisions(obstacles, robot, path.waypoints, peer)
    median, most, worst = 1e3 * np.percentile(seconds, (50, 90, 100))
    print("\nThe Panda from one shelf to another (targets: 99 of 100 solved, and no collision found by coal)")
    print(f"solved     {len(paths)} of {PROBLEMS}  {verdict(len(paths) >= 0.99 * PROBLEMS)}")
    print(f"collide    {found[0]} of {found[1]:,} configurations along them  {verdict(found[0] == 0)}")
    print(f"time       median {median:.1f} ms, nine in ten within {most:.1f} ms, longest {worst:,.0f} ms")
