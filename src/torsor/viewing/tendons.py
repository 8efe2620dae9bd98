"""The routes of a scene's tendons, as lines."""

import itertools

import numpy as np

from torsor.arguments import Array
from torsor.model.scene import SEPARATOR, PlacedRobot
from torsor.spatial import transform_point
from torsor.viewing.scenery import Pen, Scenery

TENDON_PEN = Pen((200, 0, 160), 3.0)


class Tendons:
    """The tendons that run through frames. One that is a sum over joints has no place."""

    def __init__(self, scenery: Scenery) -> None:
        ends = [
            scenery.frame(robot.name + SEPARATOR + frame)
            for robot in scenery.scene.things
            if isinstance(robot, PlacedRobot)
            for tendon in robot.model.tendons
            for branch in tendon.branches
            for pair in itertools.pairwise(branch.frames)
            for frame in pair
        ]
        self._links = np.array([link for link, _ in ends], int)
        self._p_LP = np.reshape([X_LF[:3, 3] for _, X_LF in ends], (-1, 3))

    def __bool__(self) -> bool:
        return bool(len(self._links))

    def segments(self, X_WL: Array) -> Array:
        """(n, 2, 3): the ends of each line, when the links are at these poses."""
        return transform_point(X_WL[self._links], self._p_LP).reshape(-1, 2, 3)
