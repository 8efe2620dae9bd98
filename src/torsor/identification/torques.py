"""The torques that a log should have, and the part of them that is of tendons which are sums over joints."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.energy import reflected
from torsor.robot import Robot, kernels_of
from torsor.robot.motor_sizing import drive_loads, motor_torques

TENDON_TERMS = ("armature", "damping", "friction")


def tendon_gears(robot: Robot) -> dict[str, Array]:
    """The rate of each tendon that is a sum over joints, for a unit of each velocity."""
    return {tendon.name: tendon.gears for tendon in kernels_of(robot).tree.tendons if not tendon.branches}


def tendon_columns(gears: Array, v: Array, a: Array) -> dict[str, Array]:
    """The joints' torques for a unit of each of `TENDON_TERMS`."""
    rates = a @ gears, v @ gears, np.sign(v @ gears)
    return {term: rate[..., None] * gears for term, rate in zip(TENDON_TERMS, rates, strict=True)}


def tendon_torques(robot: Robot, v: Array, a: Array) -> Array:
    """The joints' torques that the `TENDON_TERMS` of the sums over joints take."""
    tau = np.zeros_like(v)
    for tendon in (tendon for tendon in kernels_of(robot).tree.tendons if not tendon.branches):
        tau += sum(getattr(tendon, term) * column for term, column in tendon_columns(tendon.gears, v, a).items())
    return tau


def logged_torques(robot: Robot, q: Array, v: Array, a: Array, unseen: Array | float = 0.0) -> Array:
    """The motors' torques. `unseen` is a further load on the drives, of which only the friction is counted."""
    tau = motor_torques(robot, q, v, a)
    if np.any(unseen):
        loads = drive_loads(robot, q, v, a)
        tau += (
            reflected(kernels_of(robot).tree, "load_friction") * (np.abs(loads + unseen) - np.abs(loads)) * np.sign(v)
        )
    return tau


def with_values(robot: Robot, values: Mapping[str, Array]) -> Robot:
    """The robot with fitted parameters, also those of its tendons. It has no place for offsets."""
    robot = robot.replace({name: value for name, value in values.items() if name in robot.parameters})
    tendons = []
    for tendon in robot.model.tendons:
        names = {term: f"{tendon.name}.{term}" for term in TENDON_TERMS}
        own: dict[str, Any] = {k: values[name] for k, name in names.items() if name in values.keys() - robot.parameters}
        tendons.append(dataclasses.replace(tendon, **own))
    return Robot(dataclasses.replace(robot.model, tendons=tuple(tendons))) if tendons else robot
