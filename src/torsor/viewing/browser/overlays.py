"""The switches for what is shown over the shapes: collision shapes, frames, names, centres of mass and inertias."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.geometry import Box, Sphere
from torsor.inertia import MassProperties
from torsor.model.scene import Body, Scene
from torsor.spatial import pose
from torsor.viewing.browser.nodes import Labels, Node, axes, clouds, meshes
from torsor.viewing.browser.stage import Stage
from torsor.viewing.scenery import Piece, triangles_of

_COLLISION, _CENTER = (0.1, 0.75, 0.45, 0.5), (0.95, 0.7, 0.05, 1.0)
_SOUND, _FAULTY = (0.15, 0.4, 0.95, 0.35), (0.95, 0.08, 0.08, 0.45)
_THINNEST = 1e-4  # Of the largest second moment: an impossible inertia is drawn as the nearest possible one.
_INERTIAS = ("none", "box", "ellipsoid")


class Overlays:
    """The switches for what is drawn over the shapes.

    `faulty` has the names of the links whose inertias are drawn in red.
    """

    def __init__(self, stage: Stage, faulty: Collection[str]) -> None:
        self._stage = stage
        self._scene = stage.server.scene
        self._scenery = stage.scenery
        gui = stage.server.gui
        self._faulty = [k for k, name in enumerate(stage.scenery.links) if name in faulty]
        with gui.add_folder("Show"):
            self._switch("Visual shapes", "visuals", tuple, is_on=True)
            self._clear: Any = gui.add_checkbox("See through", False)
            self._clear.on_update(lambda _: stage.see_through(self._clear.value))
            self._extras = {label: self._extra(label) for label in stage.extras}
            self._switch("Collision shapes", "collisions", self._collisions)
            self._switch("Frames", "frames", self._frames)
            self._switch("Names", "names", self._names)
            self._switch("Centres of mass", "centers", self._centers)
            self._inertia = gui.add_dropdown("Inertia", _INERTIAS, hint="The uniform solid with each link's inertia")
            self._inertia.on_update(self._choose_inertia)

    def _switch(self, label: str, layer: str, build: Callable[[], Sequence[Node]], *, is_on: bool = False) -> None:
        box = self._stage.server.gui.add_checkbox(label, is_on)

        @box.on_update
        def _(_: Any) -> None:
            self._stage.show(layer, box.value, build)
            self._clear.value |= box.value and layer in ("frames", "centers")  # They lie inside the shapes.

    def _extra(self, label: str) -> Any:
        box = self._stage.server.gui.add_checkbox(label, True, visible=bool(self._stage.extras[label]))
        box.on_update(lambda _: self._stage.show(label, box.value))
        return box

    def list_extras(self) -> None:
        """Has a switch for each extra layer that now has something in it."""
        for label, box in self._extras.items():
            box.visible = bool(self._stage.extras[label])

    def _choose_inertia(self, _: Any) -> None:
        for kind in _INERTIAS[1:]:
            self._stage.show(kind, self._inertia.value == kind, functools.partial(self._inertias, kind))
        self._clear.value |= self._inertia.value != "none"

    def _collisions(self) -> Sequence[Node]:
        pieces = [piece._replace(color=_COLLISION) for piece in self._stage.scenery.collisions]
        return [*meshes(self._scene, pieces, self._stage.poses), *clouds(self._scene, pieces, self._stage.poses)]

    def _frames(self) -> Sequence[Node]:
        if not self._scenery.links:
            return []
        _, links, X_LF = zip(*_frames(self._scenery.scene), strict=True)
        lengths = np.minimum(self._stage.radius / 8, 2 * self._scenery.radii[list(links)])
        return [axes(self._scene, links, X_LF, self._stage.poses, lengths)]

    def _names(self) -> Sequence[Node]:
        if not self._scenery.links:
            return []
        names, links, X_LF = zip(*_frames(self._scenery.scene), strict=True)
        return [Labels(self._stage.server, names, links, [X[:3, 3] for X in X_LF])]

    def _centers(self) -> Sequence[Node]:
        """Each ball's volume goes with its mass, as far as it stays in sight and within its link."""
        masses = _masses(self._scenery.scene)
        ball = triangles_of(Sphere(1))
        pieces = [Piece(k, ball, pose(body.center_of_mass), _CENTER, ball) for k, body in masses.items()]
        sizes = np.cbrt([body.mass for body in masses.values()])
        radii = self._stage.radius / 25 * np.maximum(sizes / sizes.max(initial=0), 0.2)
        return meshes(self._scene, pieces, self._stage.poses, np.minimum(radii, self._scenery.radii[list(masses)] / 3))

    def _inertias(self, kind: str) -> Sequence[Node]:
        unit = triangles_of(Box((1, 1, 1)) if kind == "box" else Sphere(1))
        pieces = []
        scales = []
        for k, body in (masses := _masses(self._scenery.scene)).items():
            if np.linalg.eigvalsh(body.covariance)[-1] > 0:
                possible = body.nearest_possible(margin=_THINNEST)
                shape, X_LS = possible.equivalent_box() if kind == "box" else possible.equivalent_ellipsoid()
                pieces.append(Piece(k, unit, X_LS, _FAULTY if k in self._faulty else _SOUND, unit))
                scales.append(shape.size if isinstance(shape, Box) else shape.radii)
        names = [name for name, _, _ in _frames(self._scenery.scene)]
        centers = [masses[k].center_of_mass if k in masses else np.zeros(3) for k in self._faulty]
        texts = [f"(!) {names[k]}" for k in self._faulty]
        marks = [Labels(self._stage.server, texts, self._faulty, centers)] if texts else []
        return [*meshes(self._scene, pieces, self._stage.poses, np.array(scales)), *marks]


def _frames(scene: Scene) -> Iterator[tuple[str, int, Array]]:
    """Each one's name, link and pose in that. The links' own come first, in order."""
    count = 0
    others = list[tuple[str, int, Array]]()
    for thing in scene.things:
        names = [thing.name] if isinstance(thing, Body) else [link.name for link in thing.model.links]
        yield from ((name, count + k, np.eye(4)) for k, name in enumerate(names))
        frames = () if isinstance(thing, Body) else thing.model.frames
        others += [(frame.name, count + names.index(frame.link), frame.pose) for frame in frames]
        count += len(names)
    yield from others


def _masses(scene: Scene) -> dict[int, MassProperties]:
    """The mass properties of the links that have any, by link."""
    bodies: list[MassProperties | None] = []
    for thing in scene.things:
        if isinstance(thing, Body):
            bodies.append(thing.mass_properties)
        else:
            links = thing.model.links
            bodies += [MassProperties(k.mass, k.center_of_mass, k.inertia) if k.mass else None for k in links]
    return {k: body for k, body in enumerate(bodies) if body is not None}
