"""Checks what users tell a robot to do."""

from typing import Any

import numpy as np

from torsor.arguments import Array, real
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.model.configurations import checked_positions, finite, fitted, per_joint
from torsor.simulation.build.entity_layout import EntityLayout

COMMANDS = ("torque", "target", "target_velocity", "control")


def checked_command(entity: EntityLayout, kind: str, value: Any, present: Array) -> Array:
    """A number, a whole array or `{name: value}`, put in the present command, which may have leading axes."""
    robot = entity.robot
    name = f"{entity.name}.{kind}"
    if kind == "control":
        return finite(_controls(entity, value, name, present), name)
    if kind == "target":
        return checked_positions(robot.model, value, name, present, only=robot.actuated)
    new = finite(per_joint(robot.model, value, name, present), name)
    idle = ~entity.tree_kernels.tree.actuated
    if kind == "torque" and new[..., idle].any():
        if not isinstance(value, dict) and not real(value, name).ndim and not idle.all():
            return np.where(idle, 0.0, new)  # One number is for the joints that can take it.
        joints = np.array(robot.model.coordinates.owners())[idle & new.reshape(-1, entity.nv).any(axis=0)]
        raise ArgumentError(
            f"{name} is not zero on {quoted(dict.fromkeys(joints))}, which has no actuator. To push it all the same, "
            "use wrenches, or name the joint in add_robot's actuated."
        )
    return new


def _controls(entity: EntityLayout, value: Any, name: str, present: Array) -> Array:
    names = entity.robot.actuator_names
    new = np.array(present)
    if not names:
        raise ArgumentError(f'"{entity.name}" has no actuators of its own. Set its torque, or its servo and target.')
    if not isinstance(value, dict):
        return np.array(fitted(value, name, new.shape))
    for actuator, number in value.items():
        if actuator not in names:
            raise unknown_name("actuator", actuator, names)
        new[..., names.index(actuator)] = fitted(number, f'{name}["{actuator}"]', new.shape[:-1])
    return new
