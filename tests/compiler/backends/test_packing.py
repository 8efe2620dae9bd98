"""One state's like operations share vector lanes. A batch does not pack, so its rows are the oracle, bit for bit."""

import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import G1, GO2
from tests.compare import close
from tests.robots import random_body, random_pose, random_state
from tests.sampling import first
from torsor.compiler import kernel
from torsor.compiler.backends.llvm.packing import pack
from torsor.compiler.trace import alike, trace
from torsor.dynamics.rnea import inverse_dynamics
from torsor.dynamics.tree import build_tree


def many_limbed(seed, limbs):
    """The limbs have the same joints. Every third has other zeros in its offsets, so it matches only in part."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["revolute", "revolute", "prismatic", "ball", "universal"], 2)
    builder = (
        ts.RobotBuilder().link("base", mass_properties=random_body(rng)).joint("root", "floating", "world", "base")
    )
    for limb in range(limbs):
        for k, kind in enumerate(kinds):
            name, parent = f"{limb}.{k}", f"{limb}.{k - 1}" if k else "base"
            pose = random_pose(rng) if limb % 3 == 2 else ts.pose(rng.normal(size=3) * (1, 0, 1))
            builder.link(name, mass_properties=random_body(rng)).joint(name, str(kind), parent, name, pose=pose)
    return builder.build()


@pytest.mark.parametrize(("seed", "limbs"), first(2, [(0, 2), (1, 3), (2, 6), (5, 4)]))
def test_one_state_has_the_bits_of_its_row_in_a_batch(seed, limbs):
    robot = many_limbed(seed, limbs)
    states = random_state(robot, size=3)
    for query in (robot.inverse_dynamics, robot.forward_dynamics):
        close(query(*states), [query(*state) for state in zip(*states, strict=True)], 0.0)


@pytest.mark.parametrize("seed", range(6))
def test_any_hint_is_harmless_even_among_values_that_depend_on_each_other(seed):
    def tangle(x):
        rng, values = np.random.default_rng(seed), list(x)
        for _ in range(300):
            a, b = (values[k] * rng.choice([-1, 1]) for k in rng.integers(-min(len(values), 12), 0, 2))
            options = (a * b / 2, (a + b) / 2, 0.3 * a - 0.6 * b, np.sin(a), np.cos(b), np.where(a < b, a, 0.5))
            value = options[rng.integers(len(options))]
            values.append(alike(value, rng.integers(2), rng.integers(6)) if rng.random() < 0.5 else value)
        return np.stack(values[::3])

    compiled, x = kernel(tangle, {"x": (8,)}), np.random.default_rng(0).uniform(-1, 1, (3, 8))
    assert pack(trace(tangle, [(8,)]), 4).vectors
    close(compiled(x), [compiled(row) for row in x], 0.0)


@pytest.mark.parametrize(("vendor", "budget"), [(GO2, 480), (G1, 1760)], ids=["Go2", "G1"])
def test_a_legged_robots_limbs_share_their_instructions(vendor, budget):
    tree = build_tree(vendor.load().model)
    program = trace(lambda *x: inverse_dynamics(tree, *x), [(tree.nq,), (tree.nv,), (tree.nv,)])
    assert len(pack(program, 4).program.instructions) < budget


def test_the_hints_reach_a_kernel_that_calls_a_compiled_function():
    robot = ts.load(ts.demos.QUADRUPED, floating=True)
    program = trace(ts.compile(lambda q: robot.gravity_torque(q)), [(robot.nq,)])
    assert sorted(limb for _, limb in program.twins.values()) == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
