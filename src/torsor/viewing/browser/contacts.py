"""Contact points, and an arrow for each one's force."""

import numpy as np

from torsor.geometry import TriangleMesh
from torsor.model.scene import Body, Scene
from torsor.simulation.recording.contact_table import RowContacts
from torsor.simulation.recording.recording import Recording, recorded_contacts
from torsor.viewing.browser.nodes import Marks
from torsor.viewing.browser.stage import Stage
from torsor.viewing.scenery import Scenery

EARTH = 9.81  # m/s². It sets the scale of forces, whatever the scene's own gravity.
_POINT, _FORCE = (0.86, 0.12, 0.12), (1.0, 0.35, 0.0)
_OF_LINK, _OF_SCENE = 1 / 10, 1 / 60  # A dot's radius is at most these shares of the smaller link's, and the scene's.
_SLENDER = 1 / 8  # An arrow's head is as wide as two dots, and its radius at most this share of its length.
_FAINT = 1e-3  # Of the weight. A smaller force has no arrow.


def note_on_contacts(recording: Recording, scenery: Scenery) -> str | None:
    """What a page says in place of the contacts, if its recording could have kept some and was not asked to."""
    if recorded_contacts(recording) is None and len({piece.link for piece in scenery.collisions}) > 1:
        return "To see contact forces, record with contacts=True in rollout or start_recording."
    return None


class ContactMarks:
    """A dot at each contact, and an arrow for its force.

    An arrow as long as the scene's radius is the weight of its heaviest thing. None is drawn longer.
    """

    def __init__(self, stage: Stage) -> None:
        self._radius = stage.radius
        self._weight = EARTH * _heaviest(stage.scenery.scene)
        self._sizes = np.minimum(_OF_LINK * stage.scenery.radii, _OF_SCENE * stage.radius)
        self._moves = np.array(stage.scenery.moves, bool)
        self.points = Marks(stage.server.scene, _bead(), _POINT)
        self.arrows = Marks(stage.server.scene, _arrow(), _FORCE)
        stage.put("Contact points", [self.points])
        stage.put("Contact forces", [self.arrows])

    def move(self, contacts: RowContacts) -> None:
        """An arrow is the force on the second link, or on the first if only that can move."""
        links, points, forces = contacts
        sizes = self._sizes[links].min(axis=1)
        self.points.place(points, np.tile((0.0, 0.0, 1.0), (len(points), 1)), np.outer(sizes, np.ones(3)))

        strengths = np.linalg.norm(forces, axis=1)
        seen = strengths > _FAINT * self._weight
        signs = np.where(self._moves[links[seen, 1]], 1.0, -1.0)
        lengths = self._radius * np.minimum(strengths[seen] / self._weight, 1.0)
        widths = np.minimum(2 * sizes[seen], _SLENDER * lengths)
        directions = forces[seen] * (signs / strengths[seen])[:, None]
        self.arrows.place(points[seen], directions, np.column_stack([widths, widths, lengths]))


def _bead() -> TriangleMesh:
    """A coarse ball of radius 1, since there may be thousands."""
    return _turned([(np.sin(angle), -np.cos(angle)) for angle in np.linspace(0, np.pi, 6)])


def _arrow() -> TriangleMesh:
    """It goes from the origin to z = 1, and its head has a radius of 1."""
    return _turned([(0, 0), (0.35, 0), (0.35, 0.8), (1, 0.8), (0, 1)])


def _turned(profile: list[tuple[float, float]], sides: int = 10) -> TriangleMesh:
    """The surface that a line of (radius, z) sweeps about z."""
    radius, z = np.array(profile).T[..., None]
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    vertices = np.stack(np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), z), axis=-1)
    k = np.arange(len(profile) * sides).reshape(-1, sides)
    ahead = np.roll(k, -1, axis=1)
    triangles = np.stack([k[:-1], ahead[:-1], ahead[1:], k[:-1], ahead[1:], k[1:]], axis=-1)
    return TriangleMesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3))


def _heaviest(scene: Scene) -> float:
    masses = [
        (thing.mass_properties.mass if thing.mass_properties else 0.0)
        if isinstance(thing, Body)
        else sum(link.mass for link in thing.model.links) * bool(len(thing.q))
        for thing in scene.things
    ]
    return max(masses, default=0.0) or 1.0
