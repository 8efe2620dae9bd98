"""The torques that a log should have: a robot's own, and those of its tendons that are sums over joints."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.robot import Robot
from torsor.robot.motor_sizing import motor_torques

TENDON_TERMS = ("armature", "damping", "friction")


def tendon_gears(robot: Robot) -> dict[str, Array]:
    """Each such tendon's rate for a unit of each velocity."""
    gears = {}
    for tendon in robot.model.tendons:
        if not tendon.branches:
            gears[tendon.name] = np.zeros(robot.nv)
            for joint, gear in tendon.gears.items():
                place = robot.model.coordinates.places[joint]
                gears[tendon.name][place.v] += gear * place.multiplier
    return gears


def tendon_columns(gears: Array, v: Array, a: Array) -> dict[str, Array]:
    """The joints' torques for a unit of each of `TENDON_TERMS`."""
    rates = a @ gears, v @ gears, np.sign(v @ gears)
    return {term: rate[..., None] * gears for term, rate in zip(TENDON_TERMS, rates, strict=True)}


def tendon_torques(robot: Robot, v: Array, a: Array, terms: tuple[str, ...] = TENDON_TERMS) -> Array:
    tau = np.zeros(robot.nv)
    tendons = {tendon.name: tendon for tendon in robot.model.tendons}
    for name, gears in tendon_gears(robot).items():
        columns = tendon_columns(gears, v, a)
        tau = tau + sum(getattr(tendons[name], term) * columns[term] for term in terms)
    return tau


def logged_torques(robot: Robot, q: Array, v: Array, a: Array, unseen: Array | float = 0.0) -> Array:
    """`unseen` is a further load, of which only the friction is wanted. A tendon's own losses are no load."""
    more = tendon_torques(robot, v, a, ("armature",)) + unseen
    return motor_torques(robot, q, v, a, more) - unseen + tendon_torques(robot, v, a, ("damping", "friction"))


def with_values(robot: Robot, values: Mapping[str, Array]) -> Robot:
    """The robot with fitted parameters, also those of its tendons. It has no place for offsets."""
    robot = robot.replace({name: value for name, value in values.items() if name in robot.parameters})
    tendons = []
    for tendon in robot.model.tendons:
        names = {term: f"{tendon.name}.{term}" for term in TENDON_TERMS}
        own: dict[str, Any] = {k: values[name] for k, name in names.items() if name in values.keys() - robot.parameters}
        tendons.append(dataclasses.replace(tendon, **own))
    return Robot(dataclasses.replace(robot.model, tendons=tuple(tendons))) if tendons else robot
