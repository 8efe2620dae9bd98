"""What a frame must keep to along the whole of a path: the direction of an axis, or a region for its origin."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from torsor.arguments import Array, fixed, positive
from torsor.dynamics.kinematics import joint_poses, world_poses
from torsor.dynamics.tree import WORLD, Tree
from torsor.errors import ArgumentError
from torsor.model.configurations import fitted
from torsor.records import Record
from torsor.robot import Robot, kernels_of

_FINEST = 1e-3  # In radians or metres. The waypoints grow as the square root of a tolerance falls.
_WIDE = 0.05  # In metres: a box that is any wider has room enough for a step.
_SLACK = 0.03  # Of a set's size.


@dataclass(frozen=True, eq=False)
class AxisConstraint(Record):
    """Keeps `axis`, a direction in a frame, within `tolerance` radians of `direction`, which is in the world.

    The frame may turn freely about that axis. With no `axis`, it is the one that points along `direction` at the start
    of the path, so `AxisConstraint("tool")` keeps a cup as upright as it is. Two of them hold a whole orientation.
    """

    frame: str
    """The name of the frame that `axis` is in."""
    _: KW_ONLY
    axis: Any = None
    direction: Any = (0.0, 0.0, 1.0)
    tolerance: float = 0.1

    def __post_init__(self) -> None:
        tolerance = positive(self.tolerance, "tolerance")
        if not _FINEST <= tolerance < math.pi:
            raise ArgumentError(f"tolerance is in radians, from {_FINEST:g} to π, not {tolerance:g}.")
        axis = None if self.axis is None else _unit(self.axis, "axis")
        self._store(axis=axis, direction=_unit(self.direction, "direction"), tolerance=tolerance)


@dataclass(frozen=True, eq=False)
class PositionConstraint(Record):
    """Keeps a frame's origin within a box along the world's axes, from `lower` to `upper`. Either may be infinite.

    Each side of the box is at least 0.001 m.
    """

    frame: str
    """The frame's name."""
    _: KW_ONLY
    lower: Any = -math.inf
    upper: Any = math.inf

    def __post_init__(self) -> None:
        lower, upper = fitted(self.lower, "lower", (3,)), fitted(self.upper, "upper", (3,))
        if not ((lower < np.inf) & (upper > -np.inf) & (upper >= lower + 0.999 * _FINEST)).all():
            raise ArgumentError(f"upper must be at least {_FINEST:g} m above lower, along each axis.")
        self._store(lower=lower, upper=upper)


Constraint = AxisConstraint | PositionConstraint


def checked_constraints(tree: Tree, given: Any) -> tuple[Constraint, ...]:
    listed = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for constraint in listed:
        if not isinstance(constraint, Constraint):
            raise ArgumentError(f"A constraint is an AxisConstraint or a PositionConstraint, not {constraint!r}.")
        if not isinstance(constraint.frame, str):
            raise ArgumentError(f"A constraint is on one frame, given by its name, not {constraint.frame!r}.")
        if tree.anchor(constraint.frame).body == WORLD:
            raise ArgumentError(f'No joint moves the frame "{constraint.frame}", so it takes no constraint.')
    return listed


def confinement_of(robot: Robot, constraint: Constraint, start: Array) -> tuple[Any, ...]:
    """A row of `Confinement`."""
    tree = kernels_of(robot).tree
    body, X_BF = tree.anchor(constraint.frame)
    if isinstance(constraint, PositionConstraint):
        size = min(float((constraint.upper - constraint.lower).min()) / 2, _WIDE)
        return body, X_BF[:3, 3], False, constraint.lower, constraint.upper, size, _SLACK * size, 0.0
    if constraint.axis is None:
        own = constraint.direction @ world_poses(tree, joint_poses(tree, start, tree.lineage([body])))[body][:3, :3]
    else:
        own = X_BF[:3, :3] @ constraint.axis
    chord = 2 * math.sin(constraint.tolerance / 2)
    return body, own, True, constraint.direction, constraint.direction, chord, _SLACK * chord, 0.0


def _unit(value: Any, name: str) -> Array:
    vector = fixed(value, name, (3,))
    if not (length := math.hypot(*vector)):
        raise ArgumentError(f"{name} must be a direction, such as (0, 0, 1), not zero.")
    return vector / length
