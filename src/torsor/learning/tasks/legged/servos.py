"""Which joints of a legged robot get servos, and how stiff those must be."""

from collections.abc import Iterable

import numpy as np

from torsor.learning.tasks.legged.linkages import (
    independent_joints,
    linkage_springs,
    unit_motions,
)
from torsor.learning.tasks.legged.stance import Stance, are_abreast, holding_torque
from torsor.robot import Robot
from torsor.simulation.build.entities import adapted

_SAG = 0.1  # Of a sole's length: how far the centre of mass may sag over it. A landing swings it twice as far.


def servoed(robot: Robot, stance: Stance, actuated: str | Iterable[str] | None) -> Robot:
    """The robot with the joints that get servos as its `actuated`.

    Unless they are given, they are those that its file drives. If that is none of the legs', or it does not say, they
    are also as many of the legs' as can move independently.
    """
    said = robot.model.actuated
    if actuated is None and (said is None or said.isdisjoint(stance.leg_joints)):
        if robot.loops:
            actuated = independent_joints(robot, stance.q, stance.leg_joints)
        elif said is not None:
            actuated = (*said, *stance.leg_joints)
    return robot if actuated is None else Robot(adapted(robot.model, robot.gravity, actuated, {}))


def least_stiffness(robot: Robot, stance: Stance) -> float:
    """The kp with which soles that are side by side keep the robot from tipping over their toes or heels.

    With G the centre of mass's travel along x for a unit of each joint, and τ the servos' torques, it sags by
    x = G·τ/kp. Its weight W at the height h then acts as a force of W·x/h, against the servos and any springs k:

        x·(1 − W/h·(G·G/kp + Σ G²/k)) = G·τ/kp
    """
    q, feet = stance.q, stance.feet
    if any(foot.size is None for foot in feet) or not are_abreast(stance.undersides(robot, q) - q[:3]):
        return 0.0
    springs = [name for name in linkage_springs(robot) if name not in robot.actuated]
    k = np.array([robot.parameters[f"{name}.stiffness"] for name in springs])
    J = robot.jacobian(q, [foot.frame for foot in feet]).reshape(-1, robot.nv)
    motions = unit_motions(robot, q, [*springs, *robot.actuated])
    torques = holding_torque(robot, feet, q) @ motions[:, len(k) :]
    motions[:6] = -np.linalg.lstsq(J[:, :6], J @ motions)[0]  # The base moves so that the soles do not.
    of_springs, G = np.split(robot.center_of_mass_jacobian(q)[0] @ motions, [len(k)])
    toppling = robot.mass * np.linalg.norm(robot.gravity) / robot.center_of_mass(q)[2]
    firmness = 1 - toppling * np.sum(of_springs**2 / k)
    allowed = _SAG * min(foot.size[0] for foot in feet)
    return float((toppling * G @ G + abs(G @ torques) / allowed) / firmness) if firmness > 0 else 0.0
