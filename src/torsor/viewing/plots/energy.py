"""The energy along a recording, from the masses that its scene describes."""

from collections.abc import Mapping

import numpy as np

from torsor.model.scene import Body, Scene
from torsor.robot import Robot
from torsor.simulation.recordings import Track
from torsor.spatial import pose, spatial_inertia, transform_point
from torsor.tracing import Array


def energies(scene: Scene, tracks: Mapping[str, Track], rows: int) -> Array:
    """(2, rows): kinetic and potential, of all that can be pushed. Bodies need no kernel each, as there may be many."""
    total = np.zeros((2, rows))
    for thing in (thing for thing in scene.things if thing.name in tracks):
        q, v, _ = tracks[thing.name]
        if not isinstance(thing, Body):
            robot = Robot(thing.model)
            total += robot.kinetic_energy(q, v), robot.potential_energy(q)
        elif thing.kind == "free" and (own := thing.mass_properties) is not None:
            I = spatial_inertia(own.mass, own.center_of_mass, own.inertia.matrix)
            p_WC = transform_point(pose(q[:, :3], q[:, 3:]), own.center_of_mass)
            total += np.sum(v @ I * v, axis=1) / 2, -own.mass * p_WC @ scene.gravity
    return total
