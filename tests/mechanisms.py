"""Robots with closed loops, for the tests."""

import functools

import numpy as np

import torsor as ts
from tests.robots import random_body, random_pose

Y = (0, 1, 0)


def parallelogram(*, frame=None, scale=1.0, driven=("left",), bar=3.0, **joint):
    """Two rods of 1 kg and 0.5 m hang 0.8 m apart, with a level bar between their ends. q is (θ, −θ, θ).

    `frame` turns the frames in which the loop is closed, which changes its rows and nothing else.
    """
    builder, R = ts.RobotBuilder("parallelogram"), np.eye(3) if frame is None else frame
    rod = {"mass": 1.0, "center_of_mass": (0, 0, -0.25 * scale), "inertia": np.array([1, 1, 0.01]) * scale**2 / 48}
    down, along = ts.pose((0, 0, -0.5 * scale)), ts.pose((0.8 * scale, 0, 0))
    builder.link("left", **rod).link("right", **rod).link("bar", mass=bar, center_of_mass=(0.3 * scale, 0, 0))
    builder.joint("left", "revolute", "world", "left", axis=Y)
    builder.joint("bar", "revolute", "left", "bar", pose=down, axis=Y, **joint)
    builder.joint("right", "revolute", "world", "right", pose=along, axis=Y)
    builder.loop("pin", "hinge", "bar", "right", pose=along @ ts.pose((0, 0, 0), R), axis=R.T @ Y)
    for name in driven:
        builder.actuator(name, name)
    return builder.build()


def slider_crank(crank=0.1, rod=0.3, **stops):
    """Along x, at its outer dead centre at neutral. Only the slider has mass, 2 kg."""
    builder = ts.RobotBuilder("slider-crank").link("crank").link("rod").link("slider", mass=2.0)
    builder.joint("crank", "continuous", "world", "crank", axis=Y, armature=0.01)
    builder.joint("rod", "continuous", "crank", "rod", pose=ts.pose((crank, 0, 0)), axis=Y)
    builder.joint("slider", "prismatic", "world", "slider", pose=ts.pose((crank + rod, 0, 0)), **stops)
    return builder.loop("wrist", "point", "rod", "slider", pose=ts.pose((rod, 0, 0))).actuator("motor", "crank").build()


@functools.cache
def ring(kind, *, floating=False, simple=False):
    """Two branches of random links whose ends are joined. Unless `simple`, it has a mimic and a coupling too."""
    rng = np.random.default_rng(3)
    builder = ts.RobotBuilder().link("base", mass_properties=random_body(rng))
    turns = ["revolute"] * 4
    branches = (turns, turns) if simple else (["ball", "fixed", "prismatic", "revolute"], ["universal", *turns[1:]])
    for side, types in zip("ab", branches, strict=True):
        for k, type in enumerate(types):
            name, parent = f"{side}{k}", f"{side}{k - 1}" if k else "base"
            mimic = {"mimic": "a3", "multiplier": 0.5, "offset": 0.2} if name == "b3" and not simple else {}
            builder.link(name, mass_properties=random_body(rng))
            builder.joint(name, type, parent, name, pose=random_pose(rng), axis=rng.normal(size=3), **mimic)
    builder.loop("cut", kind, "a3", "b3", pose=random_pose(rng), axis=rng.normal(size=3))
    if not simple:
        builder.coupling("belt", "b3", "a2", multiplier=-2.0, offset=0.2)
    return builder.build(floating=floating)


def rounded_parallelogram(quarter):
    """Like `parallelogram`, but one rod's joint is turned by `quarter` where the other's is by π/2. It has a "tip"."""
    rod = {"mass": 1.0, "center_of_mass": (0, -0.2, 0), "inertia": (0.02, 1e-3, 0.02)}
    left, right = (ts.spatial.rotation.exp((angle, 0, 0)) for angle in (quarter, np.pi / 2))
    builder = ts.RobotBuilder().link("a", **rod).link("b", **rod).link("bar", **rod)
    builder.joint("a", "revolute", "world", "a", pose=ts.pose((0, 0, 0), left), axis=(0, 0, 1), damping=0.1)
    builder.joint("bar", "revolute", "a", "bar", pose=ts.pose((0, -0.4, 0)), axis=(0, 0, 1))
    builder.joint("b", "revolute", "world", "b", pose=ts.pose((0.5, 0, 0), right), axis=(0, 0, 1))
    builder.loop("pin", "hinge", "bar", "b", pose=ts.pose((0.5, 0, 0)), axis=(0, 0, 1))
    return builder.frame("tip", "bar", pose=ts.pose((0.2, 0, 0))).actuator("motor", "a").build()
