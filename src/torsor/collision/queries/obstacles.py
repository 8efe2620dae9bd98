"""Checks what users say of an obstacle that is added to a checker's scene, or moved in it."""

from collections.abc import Container
from typing import Any

import numpy as np

from torsor.collision.queries.shape_queries import within_range
from torsor.errors import ArgumentError
from torsor.geometry.terrain import Terrain
from torsor.model import Geometry
from torsor.model.configurations import checked_positions
from torsor.model.scene import Body, Thing, placed_shapes
from torsor.records import read_only
from torsor.spatial.transforms import checked_pose


def obstacle(name: str, shape: Any, pose: Any, taken: Container[str]) -> Body:
    """A body that a robot could pick up, unless it is a point cloud or a terrain."""
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"The first argument is a name, which must be text and not empty, not {name!r}.")
    if name in taken:
        raise ArgumentError(f'The scene already has something called "{name}". Remove it first, or give another name.')
    shapes = tuple(Geometry(*item) for item in placed_shapes(shape))
    is_static = any(isinstance(geometry.shape, Terrain) for geometry in shapes)
    X_WB = read_only(within_range(checked_pose(pose, "pose")))
    return Body(name, "static" if is_static else "free", shapes, X_WB, np.zeros(6), decompose=True)


def moved(thing: Thing, pose: Any, q: Any) -> Thing:
    if isinstance(thing, Body):
        if pose is None or q is not None:
            raise ArgumentError(f'"{thing.name}" is a body. Give its pose, and no q.')
        return thing._replace(pose=read_only(within_range(checked_pose(pose, "pose"))))
    if q is None or pose is not None:
        raise ArgumentError(f'"{thing.name}" is a robot. Give its q, and no pose.')
    return thing._replace(q=read_only(checked_positions(thing.model, q, "q", thing.q)))
