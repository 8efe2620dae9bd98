"""The distance that each pair of a robot's shapes must keep: one for the robot itself, and one for its surroundings."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.queries.shape_queries import checked_margin
from torsor.dynamics.tree import WORLD, Tree

# In metres. A pair that no moving joint can bring nearer has no margin, and may overlap by this much. So may an end of
# a path, as a simulated body does with what it rests on.
RESTING = 1e-4


class Margins(NamedTuple):
    surroundings: float
    own: float  # Between two links of the robot, or a link and what it holds.


def checked_margins(margin: Any, self_margin: Any) -> Margins:
    surroundings = checked_margin(margin)
    return Margins(surroundings, surroundings if self_margin is None else checked_margin(self_margin, "self_margin"))


def rigid_sets(tree: Tree, moving: Collection[int] | None) -> Array:
    """A number for each body and last for the world, the same for two that these entries of `v` do not move apart."""
    sets = np.full(len(tree.bodies) + 1, WORLD)
    for i, body in enumerate(tree.bodies):
        moves = moving is None or any(k in moving for k in range(body.v.start, body.v.stop))
        sets[i] = i if moves else sets[body.parent]
    return sets
