"""What one of a simulation's cameras sees, in the panel."""

from typing import Any

import numpy as np
import viser

from torsor.arguments import Array
from torsor.model.scene import Scene, cameras_in
from torsor.simulation.simulation import Simulation

_NONE = "(none)"
_LONGEST_SIDE = 360  # In pixels: the panel's width.


class CameraImages:
    """The simulation's own thread takes the image, and another shows it."""

    def __init__(self, gui: viser.GuiApi, scene: Scene, world: int) -> None:
        self._sizes = {camera.name: camera.size for camera in cameras_in(scene)}
        self._world = world
        self._choice: Any = gui.add_dropdown("Camera image", [_NONE, *self._sizes], visible=bool(self._sizes))
        self._image = gui.add_image(np.zeros((1, 1, 3), np.uint8), visible=False)

    def take(self, sim: Simulation) -> Array | None:
        if (size := self._sizes.get(name := self._choice.value)) is None:
            return None
        width, height = (max(round(side * min(_LONGEST_SIDE / max(size), 1)), 1) for side in size)
        worlds = [self._world] if np.ndim(sim.time) else None
        color = sim.render(name, segmentation=False, size=(width, height), worlds=worlds).color
        return None if color is None else color.reshape(height, width, 3)

    def show(self, pixels: Array | None) -> None:
        if pixels is not None and not np.array_equal(pixels, self._image.image):
            self._image.image = pixels
        self._image.visible = pixels is not None
