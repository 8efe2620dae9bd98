"""What follows the links in the browser's scene: meshes, axes and labels."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import viser

from torsor.arguments import Array
from torsor.geometry import HeightField
from torsor.spatial import rotation
from torsor.viewing.browser.creases import creased
from torsor.viewing.scenery import Camera, Piece

_numbers = itertools.count()


def node_name(kind: str) -> str:
    return f"/{kind} {next(_numbers)}"


class Batch:
    """Copies of one node, each at a pose in a link. They move in two messages, however many they are."""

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


class Label:
    def __init__(self, scene: viser.SceneApi, text: str, link: int, point: Array) -> None:
        self.handle = scene.add_label(node_name("label"), text)
        self._link = link
        self._point = np.append(point, 1.0)

    def move(self, X_WL: Array) -> None:
        self.handle.position = (X_WL[self._link] @ self._point)[:3]


class Floor:
    """A plane, as a grid that fades with distance. With no `piece` it is a sheer guide at z = 0."""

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


Node = Batch | Label | Floor


def meshes(scene: viser.SceneApi, pieces: Iterable[Piece], X_WL: Array, scales: Array | None = None) -> list[Batch]:
    """One batch for each mesh and opacity, and for each height field. Planes are left to `Floor`.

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
            node_name("mesh"),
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


def axes(scene: viser.SceneApi, links: Sequence[int], X_LF: Sequence[Array], X_WL: Array, length: float) -> Batch:
    start = _split(X_WL[list(links)] @ np.array(X_LF))
    handle = scene.add_batched_axes(node_name("frames"), *start, axes_length=length, axes_radius=length / 30)
    return Batch(handle, links, X_LF)


def linear(colors: Any) -> Array:
    """Linear colours as bytes. Those of a batch and of arrows are taken to be linear, and all others to be sRGB."""
    return np.maximum(_bytes(np.array(colors) ** 2.2), 1)


def _split(X: Array) -> tuple[Array, Array]:
    return rotation.to_quaternion(X[..., :3, :3]).astype(np.float32), X[..., :3, 3].astype(np.float32)


def _bytes(colors: Any) -> Array:
    rounded: Array = np.rint(255 * np.array(colors)).astype(np.uint8)
    return rounded
