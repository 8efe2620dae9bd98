"""A scene's things at the poses that they were put in."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement, Mount
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.link_geoms import Shaped
from torsor.collision.queries.shape_queries import within_range
from torsor.model.loops import poses_of_links
from torsor.model.scene import Body, PairRule, Thing, links_called

ROUNDING_OVERLAP = 1e-7  # In metres. An overlap of less than this is rounding, and no collision.


def link_poses(thing: Thing) -> Array:
    """(links, 4, 4)."""
    if isinstance(thing, Body):
        return thing.pose[None]
    model = thing.model
    poses = poses_of_links(model.links[0].name, model.joints, model.coordinates, thing.q)
    placed: Array = model.placement @ np.array([poses[link.name] for link in model.links])
    return placed


def excluded_by(rules: Sequence[PairRule], things: Mapping[str, Thing]) -> list[tuple[str, str]]:
    links = functools.partial(links_called, things)
    return [(a, b) for rule in rules if rule.options is None for a in links(rule.first) for b in links(rule.second)]


def standing(
    things: Sequence[Thing], shapes: Sequence[Shaped], excluded: Sequence[tuple[str, str]]
) -> tuple[Arrangement, Array]:
    """Arranges things as they stand, with a frame for each link. Also gives those frames' poses."""
    frames = within_range(np.concatenate([np.zeros((0, 4, 4)), *map(link_poses, things)]))
    parts = (part for thing in shapes for part in thing.parts)
    here = np.eye(4)
    mounts = [Mount(NONE, frames[k]) if part.is_static else Mount(k, here) for k, part in enumerate(parts)]
    return Arrangement(shapes, mounts, excluded), frames
