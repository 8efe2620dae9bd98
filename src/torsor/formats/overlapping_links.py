"""The links that a world keeps apart since they overlap. No format has that rule, so its writer must name them."""

import numpy as np

from torsor.model import Model
from torsor.model.scene import PlacedRobot


def overlapping_links(model: Model) -> list[tuple[str, str]]:
    """The pairs, judged by their meshes' hulls, which is the most that another engine makes of those.

    Raises a `TorsorError` if a mesh cannot be read.
    """
    if sum(bool(link.collisions) for link in model.links) < 2:
        return []
    from torsor.collision.joined_links import ready  # Only a model that may touch itself pays for this.

    robot = PlacedRobot(model.name, model, model.coordinates.neutral(), np.zeros(model.coordinates.nv), decompose=False)
    return [(model.links[a].name, model.links[b].name) for a, b in ready(robot).excluded]
