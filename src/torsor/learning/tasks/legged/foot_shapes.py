"""Gives a legged robot shapes to stand on, where its file has none."""

import dataclasses

from torsor.arguments import Array
from torsor.control.feet import Foot
from torsor.errors import ArgumentError
from torsor.geometry import Box, Sphere
from torsor.learning.tasks.legged.floating_base import BASE
from torsor.model import Geometry
from torsor.robot import Robot, kernels_of
from torsor.spatial import pose

_PLATE = 0.1  # The thickness of a sole that is given to a link, over its width.


def shod(robot: Robot, feet: list[str | Foot]) -> Robot:
    """The robot with shapes to stand on, if its file has none.

    If no limb collides, its links collide as the hulls of what is drawn. A `Foot` gives its shape to a link with none.
    """
    tree = kernels_of(robot).tree
    links = {link.name: link for link in robot.model.links}
    solid = {tree.anchor(name).body for name, link in links.items() if link.collisions}
    if solid <= {BASE}:
        for name, link in links.items():
            hulls = tuple(dataclasses.replace(each, is_hull=True) for each in link.visuals)
            links[name] = dataclasses.replace(link, collisions=link.collisions or hulls)
        solid = {tree.anchor(name).body for name, link in links.items() if link.collisions}
    for foot in feet:
        if isinstance(foot, Foot) and tree.anchor(foot.frame).body not in solid:
            name, X_LF = robot.model.link_and_pose(foot.frame)
            links[name] = dataclasses.replace(links[name], collisions=(_shape_of(foot, X_LF @ foot.pose),))
    return Robot(dataclasses.replace(robot.model, links=tuple(links.values())))


def _shape_of(foot: Foot, X_LS: Array) -> Geometry:
    if foot.size is not None:
        thickness = _PLATE * foot.size.min()
        return Geometry(Box((*foot.size, thickness)), X_LS @ pose((0, 0, thickness / 2)))
    if not foot.radius:
        raise ArgumentError(f'"{foot.frame}" has no shape, so its Foot needs a size or a radius.')
    return Geometry(Sphere(foot.radius), X_LS)
