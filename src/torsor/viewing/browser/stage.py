"""A scenery on a server: its visual shapes, the camera, and further layers that can be shown and hidden."""

import threading
from collections.abc import Callable, Sequence

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.model.scene import Body, Scene
from torsor.viewing.browser.focus import Focus
from torsor.viewing.browser.nodes import Field, Floor, Lines, Node, clouds, lines, meshes
from torsor.viewing.browser.server import Server
from torsor.viewing.frustums import Frustums
from torsor.viewing.paths import Curve
from torsor.viewing.scenery import Pen, Scenery
from torsor.viewing.tendons import TENDON_PEN, Tendons

_SEE_THROUGH = 0.25  # The opacity that lets what is inside a shape show.
_CAMERA_PEN = Pen((30, 30, 40), 1.5)
_TITLED_THINGS = 3


class Stage:
    """A scene on a server. Any thread may use it.

    `extras` are the layers that only some scenes have, by their labels. They are shown from the start.
    """

    def __init__(
        self, server: Server, scenery: Scenery, framed: Array, followed: str | None, title: str | None
    ) -> None:
        """The camera frames all the rows of `framed`, and follows a thing. The first row is shown."""
        if not isinstance(title, str | None):
            raise ArgumentError(f"title must be a string, not a {type(title).__name__}.")
        self.server = server
        self.scenery = scenery
        self.poses = X_WL = framed[0]
        self.radius = scenery.camera(X_WL).radius  # Marks are sized by it, however far the scene then goes.
        self.title = f"{title or _name(scenery.scene)} - Torsor"
        self.focus = Focus(server.scene, scenery, framed, followed, is_alone=False)
        self._lock = threading.RLock()
        camera = self.focus.camera
        view = server.initial_camera
        view.position = camera.position
        view.look_at = camera.target
        view.fov = camera.field_of_view
        view.near = self.radius / 50
        view.far = camera.radius * 2000
        server.load("page.js")
        home = {"name": self.focus.handle.name, "center": camera.target.tolist()}
        server.call("start", self.title, home, camera.field_of_view)
        # viser's own light is mostly a photograph's, which is slow to prepare and draw without a graphics card.
        server.scene.configure_environment_map(None)
        server.scene.add_light_hemisphere("/sky", ground_color=(90, 90, 100), intensity=1.3, position=(0, 0, 1e4))
        server.scene.add_light_directional("/lamp", intensity=1.0, position=(8e3, -6e3, 2e3))

        self.visuals = meshes(server.scene, scenery.visuals, X_WL, kind="visual")
        self._opacities = [batch.handle.opacity for batch in self.visuals]
        floors = [Floor(server.scene, camera, piece) for piece in scenery.visuals if piece.is_plane]
        for floor in floors:
            floor.move(X_WL)
        if not floors:
            Floor(server.scene, camera).handle.position = (0.0, 0.0, min(scenery.lowest(X_WL), 0.0))
        self._layers: dict[str, Sequence[Node]] = {
            "visuals": [*self.visuals, *clouds(server.scene, scenery.visuals, X_WL)]
        }
        self._shown = {"visuals"}
        self.extras: dict[str, Sequence[Node]] = {}
        if tendons := Tendons(scenery):
            self.put("Tendons", [Lines(server.scene, tendons.segments, X_WL, TENDON_PEN)])
        if frustums := Frustums(scenery, self.radius / 4):
            self.put("Cameras", [Lines(server.scene, frustums.segments, X_WL, _CAMERA_PEN)])

    @property
    def nodes(self) -> list[Node]:
        """All that is shown, and may move."""
        return [self.focus, *(node for name, nodes in self._layers.items() if name in self._shown for node in nodes)]

    def move(self, X_WL: Array) -> None:
        """Moves the links. Only what has changed is sent."""
        with self._lock, self.server.atomic():
            self.poses = X_WL
            for node in self.nodes:
                node.move(X_WL)

    def frame(self, rows: Callable[[Array], Array], followed: str | None, *, is_alone: bool = False) -> None:
        """Has every browser frame the `rows` of the present poses, or only the followed thing in those."""
        with self._lock, self.server.atomic():
            self.focus.handle.remove()
            self.focus = Focus(self.server.scene, self.scenery, rows(self.poses), followed, is_alone=is_alone)

    def reshape(self, scenery: Scenery) -> None:
        """Shows the same scenery with other heights in its fields."""
        with self._lock, self.server.atomic():
            self.scenery = scenery
            for name, pieces in (("visuals", scenery.visuals), ("collisions", scenery.collisions)):
                for node in self._layers.get(name, ()):
                    if isinstance(node, Field):
                        node.reshape(pieces)

    def put(self, label: str, nodes: Sequence[Node]) -> None:
        """Adds an extra layer, or replaces its nodes."""
        with self._lock, self.server.atomic():
            for node in self.extras.get(label, ()):
                node.handle.remove()
            is_shown = label in self._shown or label not in self.extras
            self._layers[label] = self.extras[label] = nodes
            self.show(label, is_shown)

    def put_curves(self, curves: Sequence[Curve]) -> None:
        """Draws these planned paths, in place of any others."""
        strokes = (stroke for curve in curves for stroke in curve.strokes(self.radius))
        self.put("Planned paths", [Node(lines(self.server.scene, *stroke)) for stroke in strokes])

    def show(self, name: str, is_shown: bool, build: Callable[[], Sequence[Node]] = tuple) -> None:
        """Shows or hides a layer, which is built when it is first shown."""
        with self._lock, self.server.atomic():
            if is_shown and name not in self._layers:
                self._layers[name] = build()
            (self._shown.add if is_shown else self._shown.discard)(name)
            for node in self._layers.get(name, ()):
                node.move(self.poses)
                node.handle.visible = is_shown

    def see_through(self, is_on: bool) -> None:
        with self._lock, self.server.atomic():
            for batch, own in zip(self.visuals, self._opacities, strict=True):
                batch.handle.opacity = min(own or 1.0, _SEE_THROUGH) if is_on else own


def _name(scene: Scene) -> str:
    """That of its robots, or else of its bodies that move."""
    robots = [thing.name for thing in scene.things if not isinstance(thing, Body)]
    names = robots or [thing.name for thing in scene.things if isinstance(thing, Body) and thing.kind != "static"]
    return ", ".join(names[:_TITLED_THINGS] + ["..."] * (len(names) > _TITLED_THINGS)) or "World"
