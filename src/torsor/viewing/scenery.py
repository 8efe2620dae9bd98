"""A scene as any renderer wants it: coloured triangles on links, the links' poses, and where to put the camera."""

import functools
import itertools
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from torsor.arguments import Array
from torsor.collision.initial_poses import link_poses
from torsor.errors import ArgumentError
from torsor.findings import Report
from torsor.geometry import HeightField, Mesh, Plane, PointCloud, Shape, TriangleMesh
from torsor.geometry.colors import Color
from torsor.geometry.hulls import faceted
from torsor.geometry.terrain import Terrain
from torsor.model import Geometry
from torsor.model.embedded_meshes import baked
from torsor.model.scene import SEPARATOR, Body, PlacedRobot, Scene, Thing, frame_of, full_name, link_names, scene_of
from torsor.rendering.appearance import looks_of
from torsor.robot import Robot
from torsor.simulation.recording.recording import Recording, recorded_scene, world_index
from torsor.simulation.world import World
from torsor.spatial import pose, transform_point

Subject: TypeAlias = Robot | World | Scene | Recording

_UNIT_SQUARE = TriangleMesh([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], [(0, 1, 2), (0, 2, 3)])
_TOWARDS_CAMERA = np.array([0.6, -0.7, 0.39]) / math.hypot(0.6, 0.7, 0.39)
_FRAMED_ROWS = 200
_BACKDROP = 4.0  # A still shape that is this many times larger than all that moves is not framed.


class Piece(NamedTuple):
    """Triangles of one colour. Pieces of the same shape share their `mesh`. That of a cloud has only its points."""

    link: int  # Its place in `Scenery.links`.
    mesh: TriangleMesh
    pose: Array  # In the link.
    color: Color
    shape: Shape | Terrain  # What the triangles stand for.

    @property
    def is_plane(self) -> bool:
        """Whether it is a plane. That has no end, and `mesh` is only its square from −1 to 1."""
        return isinstance(self.shape, Plane)


class Pen(NamedTuple):
    """How a line is drawn."""

    color: tuple[int, int, int]  # As bytes.
    pixels: float  # Its width.


class Camera(NamedTuple):
    """A camera with z up. The ball of `radius` about `target` holds what is to be seen."""

    position: Array
    target: Array
    radius: float
    field_of_view: float = math.radians(35)  # Vertical.


class Scenery:
    """A scene's triangles and poses.

    Making one reads the meshes. A thing with no visual shape at all shows its collision shapes as `visuals`.
    """

    def __init__(self, subject: Subject) -> None:
        self.scene = baked(scene_in(subject))
        self.findings = Report(self.scene.findings)
        self.links = [name for thing in self.scene.things for name in link_names(thing)]
        self.visuals, self.collisions, self.moves = list[Piece](), list[Piece](), list[bool]()
        self._robots: dict[str, Robot] = {}
        self._owners = [thing for thing in self.scene.things for _ in link_names(thing)]
        self._firsts = {thing.name: k for k, thing in reversed(list(enumerate(self._owners)))}
        triangles = functools.cache(triangles_of)

        def pieces(link: int, shapes: Iterable[tuple[Geometry, Color]]) -> Iterator[Piece]:
            return (Piece(link, triangles(g.shape), g.pose, color, g.shape) for g, color in shapes)

        for link, look in enumerate(looks_of(self.scene)):
            self.visuals += pieces(link, look.visuals)
            self.collisions += pieces(link, look.collisions)
            self.moves.append(look.moves)

    def links_of(self, thing: str) -> range:
        """The places of a thing's links in `links`."""
        first = self._firsts[thing]
        return range(first, first + len(link_names(self._owners[first])))

    def thing_of(self, link: int) -> Thing:
        return self._owners[link]

    def carried_by(self, link: int) -> list[int]:
        """The places of a link and of all that it carries."""
        thing = self._owners[link]
        if isinstance(thing, Body):
            return [link]
        places = {each.name: k for k, each in zip(self.links_of(thing.name), thing.model.links, strict=True)}
        return [places[name] for name in thing.model.subtree(thing.model.links[link - self._firsts[thing.name]].name)]

    def robot(self, thing: PlacedRobot) -> Robot:
        return self._robots.get(thing.name) or self._robots.setdefault(thing.name, Robot(thing.model))

    def frame(self, name: str) -> tuple[int, Array]:
        """The link that a frame is on, and its pose in that. A robot's needs no prefix if no other has its name."""
        things = {thing.name: thing for thing in self.scene.things}
        robots = [thing for thing in self.scene.things if not isinstance(thing, Body)]
        known = {*things, *(robot.name + SEPARATOR + frame for robot in robots for frame in robot.model.frame_names)}
        thing, own = frame_of(things, full_name("frame", name, known, things))
        if isinstance(thing, Body):
            return self._firsts[thing.name], np.eye(4)
        link, X_LF = thing.model.link_and_pose(own)
        return self.links.index(thing.name + SEPARATOR + link), X_LF

    @functools.cached_property
    def radii(self) -> Array:
        """Half the diagonal of the box around each link's collision shapes, or else its visual ones, or else inf."""
        corners = functools.cache(_corners)
        radii = np.full(len(self.links), np.inf)
        for pieces in (self.visuals, self.collisions):
            for link, own in itertools.groupby(_solid(pieces), lambda piece: piece.link):
                points = np.concatenate([transform_point(piece.pose, corners(piece.mesh)) for piece in own])
                radii[link] = np.linalg.norm(np.ptp(points, axis=0)) / 2 or np.inf
        return radii

    def points(self, X_WL: Array, links: Collection[int]) -> Array:
        """The vertices of these links' collision shapes, in the world."""
        pieces = (piece for piece in _solid(self.collisions) if piece.link in links)
        placed = (transform_point(X_WL[piece.link] @ piece.pose, piece.mesh.vertices) for piece in pieces)
        return np.concatenate([np.zeros((0, 3)), *placed])

    def lowest(self, X_WL: Array) -> float:
        """The height of the lowest point that is drawn, or inf."""
        rows = (((X_WL[piece.link] @ piece.pose)[2], piece.mesh.vertices) for piece in _solid(self.visuals))
        return min((float((vertices @ row[:3]).min() + row[3]) for row, vertices in rows), default=math.inf)

    def poses(self, positions: Mapping[str, Array] | None = None) -> Array:
        """(..., links, 4, 4), for the `q` of things by name, with any leading axes. The others are as they began."""
        given = positions or {}
        batch = np.broadcast_shapes(*(np.shape(q)[:-1] for q in given.values()))
        X_WL = np.broadcast_to(self._start, (*batch, *self._start.shape)).copy()
        bodies: dict[int, Array] = {}
        for name, q in given.items():
            first = self._firsts[name]
            if isinstance(thing := self._owners[first], Body):
                bodies[first] = np.broadcast_to(q, (*batch, 7))
            else:
                robot = self.robot(thing)
                X_WL[..., first : first + len(robot.link_names), :, :] = robot.pose(q, robot.link_names)
        if bodies:
            q = np.stack(list(bodies.values()), axis=-2)
            X_WL[..., list(bodies), :, :] = pose(q[..., :3], q[..., 3:])
        return X_WL

    def recorded_poses(self, recording: Recording, rows: Array, *, world: int = 0) -> Array:
        """(rows, links, 4, 4). `world` picks one of a batch."""
        chosen = (*world_index(recording, world), rows)
        X_WL = self.poses({name: recording[name].q[chosen] for name in recording.names})
        return np.broadcast_to(X_WL, (len(rows), *self._start.shape))

    def camera(self, poses: Array, links: Collection[int] | None = None, also: Iterable[Array] = ()) -> Camera:
        """Frames the scene, or these links, in all of these poses. `also` has groups of points that stand still.

        Planes, and scenery far larger than what moves, are left out.
        """
        rows = poses.reshape(math.prod(poses.shape[:-3]), *poses.shape[-3:])
        rows = rows[:: -(-len(rows) // _FRAMED_ROWS)]
        corners = functools.cache(_corners)
        boxes = [
            (self.moves[piece.link], transform_point((rows[:, piece.link] @ piece.pose)[:, None], corners(piece.mesh)))
            for piece in _solid(self.visuals)
            if links is None or piece.link in links
        ]
        origins = rows[:, self.moves if links is None else list(links), :3, 3]
        moving = [box.reshape(-1, 3) for moves, box in boxes if moves] or [origins.reshape(-1, 3)]
        points = np.concatenate(moving)
        reach = _BACKDROP * max(np.ptp(points, axis=0).max(), 0.25) if len(points) else np.inf
        still = [box[0] for moves, box in boxes if not moves] + list(also)
        near = [box for box in still if not len(points) or np.ptp(np.vstack([box, points[:1]]), axis=0).max() < reach]
        points = np.concatenate([points, *near]) if len(points) or near else np.zeros((1, 3))
        target = (points.min(axis=0) + points.max(axis=0)) / 2
        radius = float(np.linalg.norm(points - target, axis=1).max()) or 1.0
        distance = 1.05 * radius / math.sin(Camera._field_defaults["field_of_view"] / 2)
        return Camera(target + distance * _TOWARDS_CAMERA, target, radius)

    @functools.cached_property
    def _start(self) -> Array:
        return np.array([X for thing in self.scene.things for X in link_poses(thing)]).reshape(-1, 4, 4)


def triangles_of(shape: Shape | Terrain) -> TriangleMesh:
    """The triangles of any shape but a `Mesh`. A cloud has none, and only its points."""
    assert not isinstance(shape, Mesh)
    if isinstance(shape, Plane):
        return _UNIT_SQUARE
    if isinstance(shape, PointCloud):
        return TriangleMesh(shape.points, np.zeros((0, 3), int))
    if isinstance(shape, HeightField):
        return shape.triangulated()
    if isinstance(shape, TriangleMesh):
        return shape
    return faceted(shape)


def scene_in(subject: Subject) -> Scene:
    if isinstance(subject, Robot):
        return scene_of(subject.model)
    if isinstance(subject, World):
        return subject.scene
    if isinstance(subject, Recording):
        return recorded_scene(subject)
    if isinstance(subject, Scene):
        return subject
    advice = " Open a file with torsor.load, World.load or Recording.load." * isinstance(subject, str | os.PathLike)
    raise ArgumentError(f"A Robot, a World or a Recording can be drawn, but not a {type(subject).__name__}.{advice}")


def _solid(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Those that have an extent, and an end."""
    return (piece for piece in pieces if not piece.is_plane and len(piece.mesh.vertices))


def _corners(mesh: TriangleMesh) -> Array:
    return np.array(list(itertools.product(*zip(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0), strict=True))))
