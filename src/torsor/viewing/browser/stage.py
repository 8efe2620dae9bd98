"""A scenery on a server: its visual shapes, the camera, and further layers that are built when they are first shown."""

import threading
from collections.abc import Callable, Sequence

from torsor.arguments import Array
from torsor.viewing.browser.nodes import Field, Floor, Node, meshes
from torsor.viewing.browser.server import Server
from torsor.viewing.scenery import Camera, Scenery

_SEE_THROUGH = 0.3  # The opacity that lets what is inside a shape show.


class Stage:
    """A scene on a server. Any thread may use it."""

    def __init__(self, server: Server, scenery: Scenery, X_WL: Array, camera: Camera) -> None:
        self.server = server
        self.scenery = scenery
        self.poses = X_WL
        self.camera = camera
        self._lock = threading.RLock()
        view = server.initial_camera
        view.position = camera.position
        view.look_at = camera.target
        view.fov = camera.field_of_view
        view.near = camera.radius / 50
        view.far = camera.radius * 2000
        # viser's own light is mostly a photograph's, which is slow to prepare and draw without a graphics card.
        server.scene.configure_environment_map(None)
        server.scene.add_light_hemisphere("/sky", ground_color=(90, 90, 100), intensity=1.3, position=(0, 0, 1e4))
        server.scene.add_light_directional("/lamp", intensity=1.0, position=(8e3, -6e3, 2e3))

        self.visuals = meshes(server.scene, scenery.visuals, X_WL)
        self._opacities = [batch.handle.opacity for batch in self.visuals]
        floors = [Floor(server.scene, camera, piece) for piece in scenery.visuals if piece.is_plane]
        for floor in floors or [Floor(server.scene, camera)]:
            floor.move(X_WL)
        self._layers: dict[str, Sequence[Node]] = {"visuals": self.visuals}
        self._shown = {"visuals"}

    def move(self, X_WL: Array) -> None:
        """Moves the links. Only what has changed is sent."""
        with self._lock, self.server.atomic():
            self.poses = X_WL
            for name in self._shown:
                for node in self._layers[name]:
                    node.move(X_WL)

    def reshape(self, scenery: Scenery) -> None:
        """Shows the same scenery with other heights in its fields."""
        with self._lock, self.server.atomic():
            self.scenery = scenery
            for name, pieces in (("visuals", scenery.visuals), ("collisions", scenery.collisions)):
                for node in self._layers.get(name, ()):
                    if isinstance(node, Field):
                        node.reshape(pieces)

    def show(self, name: str, is_shown: bool, build: Callable[[], Sequence[Node]] = tuple) -> None:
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
