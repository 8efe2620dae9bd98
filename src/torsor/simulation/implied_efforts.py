"""Keeps an effort that is only what a joint's actuators give from clipping them once their gains are raised."""

import numpy as np

from torsor.arguments import Array
from torsor.model.efforts import geared_sums, largest_force
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.world_arrays import WorldArrays


def implied_efforts(gains: Array, entity: EntityLayout) -> Array:
    """(worlds, joints), for the robot's `stated_efforts`: what each one's actuators give at these `Gains`.

    None is less than the model's effort, which also bounds torques and servos, or more than the joint's own limit.
    """
    model = entity.robot.model
    gain, kp, kd = (gains[field][:, entity.spans["motors"]].reshape(len(gains), -1).T for field in ("gain", "kp", "kd"))
    forces = [
        np.where(kp[k] + kd[k], np.abs(actuator.force_range).max(), largest_force(actuator, gain[k]))
        for k, actuator in enumerate(model.actuators)
    ]
    sums = geared_sums(model, forces)
    joints = model.coordinates.joints
    return np.transpose([np.clip(sums[j], joints[j].effort, stated) for j, stated in entity.stated_efforts.items()])


def efforts_of(entity: EntityLayout) -> tuple[Array, Array]:
    """The triple and the component of each of those joints."""
    return np.divmod([entity.v.start + entity.robot.v_slice(joint).start for joint in entity.stated_efforts], 3)


def follow_gains(states: WorldArrays, entity: EntityLayout, worlds: Array, before: Array) -> None:
    """Updates the efforts that are still the `implied_efforts` from before a change of gains."""
    place = (worlds[:, None], *efforts_of(entity))
    efforts = states["settings"]["effort"]
    efforts[place] = np.where(
        efforts[place] == before, implied_efforts(states["gains"][worlds], entity), efforts[place]
    )
