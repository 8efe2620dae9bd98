"""The limits of actuators that several joints share, as the two motors of a differential wrist do.

Such motors give τ = Gᵀ·f. The joints' own effort limits are only the box around what they can give together.
"""

from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.dynamics.transmissions import is_linear, transmission
from torsor.model.configurations import per_joint
from torsor.model.efforts import largest_force
from torsor.robot import Robot, kernels_of


class CoupledMotors(NamedTuple):
    """The limits |forces @ τ| ≤ most, with a row for each actuator."""

    names: list[str]
    forces: Array  # (motors, nv).
    most: Array


def coupled_motors(robot: Robot, effort: Any) -> CoupledMotors:
    """The limited actuators of each set of joints that share as many as they are, so that τ decides their forces.

    An `effort` that gives a joint more than its own limit, or no limit, lifts those of its motors too.
    """
    model = robot.model
    actuators = [a for a in model.actuators if is_linear(model, a) and a.takes_control]
    if not any(len(a.gears) > 1 or a.tendon for a in actuators):
        return CoupledMotors([], np.zeros((0, robot.nv)), np.zeros(0))
    G = np.array([transmission(model, kernels_of(robot).tree, a, robot.neutral()).moments for a in actuators])
    given = per_joint(model, 0.0 if effort is None else effort, "effort", np.zeros(robot.nv))
    is_lifted = np.isinf(given) | (given > robot.limits.effort)
    forces = np.zeros_like(G)
    for motors, joints in _sets(G != 0):
        block = G[np.ix_(motors, joints)]
        if 1 < len(joints) == len(motors) == np.linalg.matrix_rank(block) and not is_lifted[joints].any():
            forces[np.ix_(motors, joints)] = np.linalg.inv(block.T)
    most = np.array([largest_force(actuator) for actuator in actuators])
    (rows,) = np.nonzero(forces.any(axis=1) & (most > 0) & (most < np.inf))
    return CoupledMotors([actuators[k].name for k in rows], forces[rows], most[rows])


def _sets(drives: Array) -> list[tuple[Array, Array]]:
    """The motors and the joints of each connected set, given (motors, nv): which motor drives which joint."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(drives @ drives.T)
    return [(np.flatnonzero(labels == k), np.flatnonzero(drives[labels == k].any(axis=0))) for k in range(count)]
