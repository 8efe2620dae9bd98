"""What follows the links in the browser's scene: meshes, clouds, lines, axes and labels."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import viser

from torsor.arguments import Array
from torsor.geometry import HeightField, PointCloud, TriangleMesh
from torsor.rendering.appearance import GROUND
from torsor.rendering.pieces import GAMMA
from torsor.spatial import rotation, transform_point
from torsor.viewing.browser.creases import creased
from torsor.viewing.browser.server import Server
from torsor.viewing.scenery import Camera, Pen, Piece

_numbers = itertools.count()
_LOW, _HIGH = np.array([40, 60, 150]), np.array([30, 200, 190])  # The colours of a cloud that has none, by height.


def node_name(kind: str) -> str:
    """page.js knows the kinds "plane", "visual" and "focus"."""
    return f"/{kind} {next(_numbers)}"


class Node:
    """Something in the scene, which stands still unless a subclass moves it."""

    moving: tuple[str, ...] = ()  # The properties of its handle that a replay must keep for each frame.

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def move(self, X_WL: Array) -> None:
        """Follows the links to these poses."""


class Batch(Node):
    """Copies of one node, each at a pose in a link. They move in two messages, however many they are."""

    moving = ("batched_wxyzs", "batched_positions")

    def __init__(self, handle: Any, links: Sequence[int], X_LN: Sequence[Array]) -> None:
        self.handle = handle
        self.links = np.array(links, int)
        self._X_LN = np.array(X_LN)

    def move(self, X_WL: Array) -> None:
        self.handle.batched_wxyzs, self.handle.batched_positions = _split(X_WL[self.links] @ self._X_LN)


class Field(Batch):
    """A height field, whose heights may change. `index` is its place among the pieces that it was made from."""

    def __init__(self, handle: Any, piece: Piece, index: int) -> None:
        super().__init__(handle, [piece.link], [piece.pose])
        self._shape = piece.shape
        self._index = index

    def reshape(self, pieces: Sequence[Piece]) -> None:
        if (piece := pieces[self._index]).shape is not self._shape:
            self._shape = piece.shape
            self.handle.vertices, self.handle.faces = creased(piece.mesh)


class Marks(Node):
    """Any number of copies of one mesh, which are placed by their owner."""

    moving = ("batched_wxyzs", "batched_positions", "batched_scales")

    def __init__(self, scene: viser.SceneApi, mesh: TriangleMesh, color: tuple[float, float, float]) -> None:
        self.handle = scene.add_batched_meshes_simple(
            node_name("marks"),
            *creased(mesh),
            np.zeros((0, 4)),
            np.zeros((0, 3)),
            batched_scales=np.zeros((0, 3)),
            batched_colors=linear(color),
            lod="off",
            cast_shadow=False,
            receive_shadow=False,
        )

    def place(self, points: Array, directions: Array, scales: Array) -> None:
        """Puts one at each point, with its z along a unit vector."""
        x, y, z = directions.T
        turns = np.column_stack([1 + z, -y, x, 0 * z])  # Half way from the identity to twice the shortest turn.
        turns[~turns.any(axis=1), 1] = 1.0
        self.handle.batched_wxyzs = turns / np.linalg.norm(turns, axis=1, keepdims=True)
        self.handle.batched_positions = points
        self.handle.batched_scales = scales


class Lines(Node):
    """Lines that move. `segments` gives their ends from the links' poses."""

    moving = ("points",)

    def __init__(self, scene: viser.SceneApi, segments: Callable[[Array], Array], X_WL: Array, pen: Pen) -> None:
        self.handle = lines(scene, segments(X_WL), pen)
        self._segments = segments

    def move(self, X_WL: Array) -> None:
        self.handle.points = self._segments(X_WL)


class Labels(Node):
    """Texts at points of links. The node has only the points: page.js writes the texts where they do not overlap."""

    def __init__(self, server: Server, texts: Sequence[str], links: Sequence[int], p_LP: Sequence[Array]) -> None:
        self.texts = list(texts)
        self._links = np.array(links, int)
        self._p_LP = np.reshape(p_LP, (-1, 3))
        self.handle = dots(server.scene, self._p_LP, (0, 0, 0), 0.0)
        server.call("names.add", self.handle.name, self.texts)

    def move(self, X_WL: Array) -> None:
        self.handle.points = transform_point(X_WL[self._links], self._p_LP)


class Floor(Node):
    """A plane, as a grid that fades with distance. With no `piece` it is a sheer guide."""

    def __init__(self, scene: viser.SceneApi, camera: Camera, piece: Piece | None = None) -> None:
        cell = 10 ** round(np.log10(camera.radius / 5))
        self._piece = piece
        self.handle = scene.add_grid(
            node_name("plane"),
            cell_size=cell,
            section_size=10 * cell,
            section_color=(170, 170, 175),
            infinite_grid=True,
            fade_distance=30 * camera.radius,
            plane_color=(190, 195, 205) if piece is None else tuple(_bytes(piece.color[:3]).tolist()),
            plane_opacity=0.3 if piece is None else piece.color[3],
            shadow_opacity=0.0 if piece is None else 0.2,
        )

    def move(self, X_WL: Array) -> None:
        if self._piece is not None:
            self.handle.wxyz, self.handle.position = _split(X_WL[self._piece.link] @ self._piece.pose)


def meshes(
    scene: viser.SceneApi, pieces: Iterable[Piece], X_WL: Array, scales: Array | None = None, *, kind: str = "mesh"
) -> list[Batch]:
    """One batch for each mesh and opacity, and for each height field. Planes and clouds are left out.

    `scales` has a row for each piece.
    """
    groups: dict[Any, list[tuple[int, Piece]]] = {}
    for k, piece in enumerate(pieces):
        if not piece.is_plane and len(piece.mesh.triangles):
            field = k if isinstance(piece.shape, HeightField) else None
            groups.setdefault((piece.mesh, piece.color[3], field), []).append((k, piece))
    batches = []
    for (mesh, opacity, field), group in groups.items():
        links, X_LN = [piece.link for _, piece in group], [piece.pose for _, piece in group]
        handle = scene.add_batched_meshes_simple(
            node_name(kind),
            *creased(mesh),
            *_split(X_WL[links] @ np.array(X_LN)),
            batched_scales=None if scales is None else scales[[k for k, _ in group]],
            batched_colors=linear([piece.color[:3] for _, piece in group]),
            opacity=None if opacity == 1 else opacity,
            lod="off",
            side="double",  # Many files' triangles are wound both ways.
            cast_shadow=opacity == 1,
            receive_shadow=False,
        )
        batches.append(Batch(handle, links, X_LN) if field is None else Field(handle, group[0][1], field))
    return batches


def axes(scene: viser.SceneApi, links: Sequence[int], X_LF: Sequence[Array], X_WL: Array, lengths: Array) -> Batch:
    start = _split(X_WL[list(links)] @ np.array(X_LF))
    handle = scene.add_batched_axes(node_name("frames"), *start, lengths, axes_length=1.0, axes_radius=1 / 30)
    return Batch(handle, links, X_LF)


def clouds(scene: viser.SceneApi, pieces: Iterable[Piece], X_WL: Array) -> list[Node]:
    """The point clouds among these, which never move. The ground's pale grey would hide one, and its depth."""
    nodes = []
    for piece in pieces:
        if isinstance(piece.shape, PointCloud) and len(piece.shape.points):
            points = transform_point(X_WL[piece.link] @ piece.pose, piece.shape.points)
            share = (points[:, 2:] - points[:, 2].min()) / max(np.ptp(points[:, 2]), piece.shape.radius)
            colors = (
                (_LOW + share * (_HIGH - _LOW)).astype(np.uint8) if piece.color == GROUND else _bytes(piece.color[:3])
            )
            nodes.append(Node(dots(scene, points, colors, piece.shape.radius)))
    return nodes


def dots(scene: viser.SceneApi, points: Array, colors: Any, radius: float) -> Any:
    options: dict[str, Any] = {"point_size": radius, "point_shape": "circle", "precision": "float32"}
    return scene.add_point_cloud(node_name("dots"), points.astype(np.float32), colors, **options)


def lines(scene: viser.SceneApi, segments: Array, pen: Pen) -> Any:
    return scene.add_line_segments(
        node_name("lines"), segments, pen.color, thickness=pen.pixels, thickness_units="screen"
    )


def linear(colors: Any) -> Array:
    """Linear colours as bytes. Those of a batch are taken to be linear, and all others to be sRGB."""
    return np.maximum(_bytes(np.array(colors) ** GAMMA), 1)


def _split(X: Array) -> tuple[Array, Array]:
    return rotation.to_quaternion(X[..., :3, :3]).astype(np.float32), X[..., :3, 3].astype(np.float32)


def _bytes(colors: Any) -> Array:
    rounded: Array = np.rint(255 * np.array(colors)).astype(np.uint8)
    return rounded
