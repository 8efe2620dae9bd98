"""Pyramids beside Rapier at its defaults, with the same cubes, friction and step, on one thread. And a bin of parts."""

import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
import rapier3d as rapier

import torsor as ts
from benchmarks import piles
from benchmarks.timing import verdict

DT = 1 / 60
STRETCH = 20  # The steps that each engine takes in its turn.
PYRAMIDS = {
    "210 cubes, one thick": piles.pyramid(20),
    "  whose sides touch": piles.pyramid(20, size=1.0, gap=0.0),
    "  of 1 to 100 kg": piles.pyramid(20, ratio=100.0),
    "204 cubes on a square base": piles.pyramid(8, is_square=True),
}


def main() -> None:
    print(f"\n{'A step of 1/60 s, in ms':36}{'Torsor':>8}{'Rapier':>8}{'ratio':>7}  {'target':11}The top moves, in mm")
    for sleep in (False, True):
        print(f"The first 10 s, with sleeping {'on' if sleep else 'off'} in both")
        for name, stack in PYRAMIDS.items():
            standing(name, stack, sleep)
    print("The first 2 s, with sleeping off in both")
    toppling()
    growth()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ts.TorsorWarning)  # Of the residual, which is printed.
        bin_of_parts()


def in_rapier(
    stack: piles.Stack, sleep: bool, velocities: np.ndarray | None = None
) -> tuple[rapier.PhysicsWorld, list]:
    world = rapier.PhysicsWorld(gravity=(0, 0, -9.81))
    world.set_num_threads(1)
    world.integration_parameters.dt = DT
    world.add_collider(rapier.Collider.halfspace((0, 0, 1)).friction(0.5))
    half = stack.size / 2
    velocities = np.zeros_like(stack.positions) if velocities is None else velocities
    handles = [
        world.add_body(
            rapier.RigidBody.dynamic().translation(tuple(position)).linvel(tuple(velocity)).can_sleep(sleep),
            [rapier.Collider.cuboid(half, half, half).friction(0.5).mass(mass)],
        )
        for position, velocity, mass in zip(stack.positions, velocities, stack.masses, strict=True)
    ]
    return world, handles


def _seconds(call: Callable[[], object], count: int) -> float:
    """The mean of so many calls."""
    began = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - began) / count


def _race(name: str, sim: ts.Simulation, peer: rapier.PhysicsWorld, steps: int) -> tuple[str, float]:
    """The start of a row, and the ratio. Both are called for each step."""
    turns = [(_seconds(sim.step, STRETCH), _seconds(peer.step, STRETCH)) for _ in range(steps // STRETCH)]
    ours, theirs = np.mean(turns, axis=0)
    return f"  {name:34}{1e3 * ours:8.3f}{1e3 * theirs:8.3f}{theirs / ours:6.2f}x", theirs / ours


def standing(name: str, stack: piles.Stack, sleep: bool) -> None:
    sim = ts.Simulation(stack.in_torsor(), dt=DT, sleep=sleep)
    peer, handles = in_rapier(stack, sleep)
    row, ratio = _race(name, sim, peer, 600)
    tops = sim[f"body{len(handles) - 1}"].q[:3], list(peer.rigid_bodies[handles[-1]].translation)
    ours, theirs = 1e3 * np.linalg.norm(tops - stack.positions[-1], axis=1)
    print(f"{row}  1x {verdict(ratio >= 1):8}{ours:.3f} (under 1: {verdict(ours < 1)}), against {theirs:.1f}")


def toppling() -> None:
    """The upper half of a pyramid is thrown sideways."""
    stack = piles.pyramid(20)
    velocities = np.outer(stack.positions[:, 2] > 10 * stack.size, (0, 2.0, 0))
    sim = ts.Simulation(stack.in_torsor(), dt=DT)
    for k, velocity in enumerate(velocities):
        sim[f"body{k}"].v = (0, 0, 0, *velocity)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ts.TorsorWarning)
        print(_race("210 cubes that topple", sim, in_rapier(stack, False, velocities)[0], 120)[0])


def growth() -> None:
    stacks = [piles.side_by_side(piles.pyramid(10), count) for count in (9, 90)]
    ours = [ts.Simulation(stack.in_torsor(), dt=DT) for stack in stacks]
    theirs = [in_rapier(stack, False)[0] for stack in stacks]
    turns = [[_seconds(each.step, STRETCH) for each in (*ours, *theirs)] for _ in range(7)]
    few, many, their_few, their_many = (1e3 * statistics.median(times) for times in zip(*turns, strict=True))
    print(f"\nFrom {len(stacks[0].masses)} to {len(stacks[1].masses):,} cubes in pyramids of 55 (target: 12x)")
    print(f"Torsor{few:7.2f} to {many:6.2f} ms{many / few:6.1f}x  {verdict(many <= 12 * few)}")
    print(f"Rapier{their_few:7.2f} to {their_many:6.2f} ms{their_many / their_few:6.1f}x")


def bin_of_parts() -> None:
    sim = ts.Simulation(piles.bin_of_parts(), dt=5e-3, sleep=True)
    print("\n300 parts of six shapes fall into a bin, in steps of 5 ms")
    print(f"{'Until':>7}{'a step':>11}{'residual: median':>19}{'worst':>8}{'deepest overlap':>18}")
    parts = [sim[f"body{k}"] for k in range(300)]
    while not all(part.asleep for part in parts) and sim.time < 6:
        steps = [(_seconds(sim.step, 1), sim.residual, sim.contacts().depth.max(initial=0)) for _ in range(100)]
        seconds, residuals, depths = np.transpose(steps)
        costs = f"{sim.time:5.1f} s{1e3 * seconds.mean():8.1f} ms"
        print(f"{costs}{np.median(residuals):19.0e}{residuals.max():8.0e}{1e3 * depths.max():15.2f} mm")
    asleep = sum(bool(part.asleep) for part in parts)
    print(f"{asleep} are asleep  {verdict(asleep == 300)}")
