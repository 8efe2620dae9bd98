"""What a robot stands on: balls and flat soles, as they are given or as its collision shapes have them."""

import dataclasses
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np

from torsor.arguments import Array, fixed
from torsor.control.support_polygons import largest_rectangle, support_polygon
from torsor.dynamics.kinematics import frame_poses
from torsor.dynamics.tree import WORLD, Anchor, Tree
from torsor.errors import ArgumentError
from torsor.geometry import Capsule, Mesh, Sphere, TriangleMesh
from torsor.geometry.hulls import surface_points
from torsor.geometry.terrain import Terrain
from torsor.inertia.meshes import loaded
from torsor.model import Link, Model
from torsor.records import Record
from torsor.spatial import inverse, pose, rotation, transform_point
from torsor.spatial.transforms import checked_pose

_FLAT = 0.01  # Of a sole's length: how far above its lowest point it may be.
_NARROWEST = 0.1  # A sole's width over its length. With less it is a ball.
_SMALLEST = 0.35  # Its length over that of the lowest shape. With less it is only a facet of a ball.


@dataclass(frozen=True, eq=False)
class Foot(Record):
    """A flat sole of `size` (length, width), or else a ball of `radius`, at a `pose` in a frame. All are in metres.

    That pose is the ball's centre, or the sole's middle with x along its length and z up into the foot.
    """

    frame: str
    """The name of the frame that carries the foot."""
    _: KW_ONLY
    size: Any = None
    radius: float = 0.0
    pose: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.frame, str):
            raise ArgumentError(f"A foot's frame is given by its name, not by {self.frame!r}.")
        size = None if self.size is None else fixed(self.size, "size", (2,))
        radius = fixed(self.radius, "radius", ())
        if radius < 0 or (size is not None and (radius or size.min() <= 0)):
            raise ArgumentError(f'Foot "{self.frame}" needs either a positive size, or a radius that is not negative.')
        self._store(size=size, radius=float(radius), pose=checked_pose(self.pose, "pose"))


Feet: TypeAlias = str | Foot | Iterable[str | Foot]


def listed(feet: Feet) -> list[str | Foot]:
    given: list[Any] = list(feet) if isinstance(feet, Iterable) and not isinstance(feet, str) else [feet]
    if not all(isinstance(foot, str | Foot) for foot in given):
        raise ArgumentError("feet must be a list of frames' names, or of torsor.control.Foot.")
    names = list(map(frame_of, given))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ArgumentError(f'"{repeated[0]}" is among the feet twice.')
    return given


def frame_of(foot: str | Foot) -> str:
    return foot if isinstance(foot, str) else foot.frame


def measured(model: Model, tree: Tree, feet: Feet, q: Array) -> tuple[Foot, ...]:
    """The feet, with each name as the underside of the shapes that move with that frame, as the robot stands at `q`."""
    given = listed(feet)
    for name in map(frame_of, given):
        if tree.anchor(name).body == WORLD:
            raise ArgumentError(f'"{name}" cannot be a foot, since it is fixed to the world.')
    return tuple(foot if isinstance(foot, Foot) else _underside(model, tree, foot, q) for foot in given)


def rod_sole(model: Model, tree: Tree, frame: str, q: Array) -> Foot | None:
    """The underside of a foot that is a rod, as a sole with hardly any width, however it is pitched at `q`.

    A foot that is not half as long again as it is thick has none.
    """
    X_WF = frame_poses(tree, q, frames=[frame])[0]
    side = np.vstack([points for points, _ in _body_bearings(model, tree, frame, X_WF)])[:, ::2]
    along = np.linalg.svd(side - side.mean(axis=0), full_matrices=False)[2][0]
    X_WF = pose((0, 0, 0), rotation.exp((0, np.arctan2(*(np.copysign(1, along[0]) * along)[::-1]), 0))) @ X_WF
    shapes = _body_bearings(model, tree, frame, X_WF)
    points = np.vstack([points for points, _ in shapes])
    low, high = points.min(axis=0), points.max(axis=0)
    length = high[0] - low[0]
    if length <= 3 * max(radius for _, radius in shapes):
        return None
    middle = pose([*(low[:2] + high[:2]) / 2, low[2]])
    return Foot(frame, size=(length, _FLAT * length), pose=inverse(X_WF) @ middle)


def lowest_points(model: Model, tree: Tree, q: Array) -> dict[str, float]:
    """The least z of the collision shapes of each link that has any, at `q`."""
    links = [link for link in model.links if any(not isinstance(each.shape, Terrain) for each in link.collisions)]
    poses = frame_poses(tree, q, frames=[link.name for link in links]) if links else ()
    return {
        link.name: min(float(points[:, 2].min()) for points, _ in _bearings(link, X_WL))
        for link, X_WL in zip(links, poses, strict=True)
    }


def sole_frame(foot: Foot) -> str:
    return f"the sole of {foot.frame}"


def with_soles(tree: Tree, feet: Iterable[Foot]) -> Tree:
    """The tree with a frame more for each foot, at its pose."""
    anchors = {foot: tree.anchor(foot.frame) for foot in feet}
    soles = {sole_frame(foot): Anchor(body, X_BF @ foot.pose) for foot, (body, X_BF) in anchors.items()}
    return dataclasses.replace(tree, frames=tree.frames | soles)


def _underside(model: Model, tree: Tree, frame: str, q: Array) -> Foot:
    X_WF = frame_poses(tree, q, frames=[frame])[0]
    shapes = _body_bearings(model, tree, frame, X_WF)
    if not shapes:
        raise ArgumentError(
            f'No collision shape moves with "{frame}", so its sole cannot be measured. Name the link that touches the '
            f'ground, or give Foot("{frame}", size=(length, width)) or Foot("{frame}", radius=r).'
        )
    own, radius = min(shapes, key=lambda pair: pair[0][:, 2].min())
    points = np.vstack([p for p, _ in shapes])
    lowest = own[:, 2].min()
    span = np.ptp(own[:, :2], axis=0).max()
    near = points[points[:, 2] <= lowest + radius]
    patch = near[near[:, 2] <= lowest + _FLAT * np.ptp(near[:, :2], axis=0).max()]
    if len(corners := support_polygon(patch)) > 2:
        middle, size = largest_rectangle(corners)
        if size.min() > _NARROWEST * size.max() and size.max() > _SMALLEST * span:
            return Foot(frame, size=size, pose=inverse(X_WF) @ pose([*middle, lowest]))
    cap = own[own[:, 2] <= lowest + radius / 2]
    centre = [*(cap[:, :2].min(axis=0) + cap[:, :2].max(axis=0)) / 2, lowest + radius]
    return Foot(frame, radius=radius, pose=pose(transform_point(inverse(X_WF), centre)))


def _body_bearings(model: Model, tree: Tree, frame: str, X_WF: Array) -> list[tuple[Array, float]]:
    """The bearings of all the shapes that move with a frame."""
    body, X_BF = tree.anchor(frame)
    X_WB = X_WF @ inverse(X_BF)
    return [
        bearing
        for link in model.links
        if tree.anchor(link.name).body == body
        for bearing in _bearings(link, X_WB @ tree.anchor(link.name).X_BF)
    ]


def _bearings(link: Link, X_WL: Array) -> list[tuple[Array, float]]:
    return [_bearing(each.shape, X_WL @ each.pose) for each in link.collisions if not isinstance(each.shape, Terrain)]


def _bearing(shape: Any, X_WS: Array) -> tuple[Array, float]:
    """The points at which a shape could bear on level ground, and the radius of a ball that would stand for it."""
    if isinstance(shape, Sphere | Capsule):
        half = shape.length / 2 if isinstance(shape, Capsule) else 0.0
        return transform_point(X_WS, [[0, 0, -half], [0, 0, half]]) - [0, 0, shape.radius], shape.radius
    points = loaded(shape, []).vertices if isinstance(shape, Mesh | TriangleMesh) else surface_points(shape)
    return transform_point(X_WS, points), np.ptp(points, axis=0).min() / 2
