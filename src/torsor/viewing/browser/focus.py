"""What the browser's camera looks at: a ball that holds the scene, and that a thing which travels pulls along."""

from collections.abc import Collection

import numpy as np
import viser

from torsor.arguments import Array
from torsor.model.scene import Body, PlacedRobot, Thing
from torsor.viewing.browser.nodes import Node, node_name
from torsor.viewing.scenery import Camera, Scenery
from torsor.viewing.tendons import Tendons

_ROOM = 0.25  # To each side of what may move, in radii of what is framed.
_PLAY = 0.1  # Likewise, how far it goes before the camera does. So a gait's bobbing shakes nothing.
_ENDLESS = 100.0  # In metres. Files write such a range for a slide that has no limit.
_TOO_SMALL = 1.5  # A run whose ball is so many times larger than that of its start is followed.


class Focus(Node):
    """An unseen node at the middle of the picture. page.js frames each new one, and follows one that moves."""

    moving = ("position",)

    def __init__(
        self, scene: viser.SceneApi, scenery: Scenery, poses: Array, thing: str | None, *, is_alone: bool
    ) -> None:
        """Frames all the rows of `poses`, or only `thing` in them if that `is_alone`, and follows `thing`."""
        self.thing = thing
        if thing is not None and is_alone:
            self.camera = scenery.camera(poses, scenery.links_of(thing))
        else:
            self.camera = camera_for_all(scenery, poses)
        self.handle = scene.add_frame(
            node_name("focus"), show_axes=False, axes_length=self.camera.radius, position=self.camera.target
        )
        self._link = None if thing is None else travellers(scenery)[thing]
        self._shift = np.zeros(3)
        self.is_held = False  # While a link is dragged, or the pointer's goal would run ahead with the camera.
        if self._link is not None:
            places = poses[:, self._link, :3, 3]
            room = _ROOM * self.camera.radius * np.array([1, 1, 0])  # It stays clear, so the thing is not at the edge.
            self._low = np.minimum(places.min(axis=0) + room, places[0]) - _PLAY * self.camera.radius
            self._high = np.maximum(places.max(axis=0) - room, places[0]) + _PLAY * self.camera.radius

    def let_go(self) -> None:
        """Stays where it is from now on."""
        self.thing = self._link = None

    def move(self, X_WL: Array) -> None:
        """Moves as little as keeps the thing within the box that it was framed in."""
        if (link := self._link) is not None and not self.is_held:
            place = X_WL[link, :3, 3]
            self._shift = np.clip(self._shift, place - self._high, place - self._low)
            self.handle.position = self.camera.target + self._shift


def camera_for_all(scenery: Scenery, poses: Array) -> Camera:
    """Frames the shapes in these rows of poses, and the tendons, which may hang from where no shape is."""
    return scenery.camera(poses, also=Tendons(scenery).segments(poses[0]))


def travellers(scenery: Scenery) -> dict[str, int]:
    """The things that can go any distance, each with the link that it is followed by."""
    links = {thing.name: _travelling_link(thing) for thing in scenery.scene.things}
    return {name: scenery.links_of(name)[link] for name, link in links.items() if link is not None}


def main_robot(scenery: Scenery) -> str | None:
    """The heaviest robot that can travel."""
    able = travellers(scenery)
    robots = [thing for thing in scenery.scene.things if isinstance(thing, PlacedRobot) and thing.name in able]
    return max(robots, key=lambda robot: sum(link.mass for link in robot.model.links)).name if robots else None


def framed_in_run(scenery: Scenery, poses: Array) -> tuple[Array, str | None]:
    """The poses to frame for a recording, and what to follow: all of it, unless its robot would then be small."""
    start = with_room(scenery, poses[0])
    is_far = scenery.camera(poses).radius > _TOO_SMALL * scenery.camera(start).radius
    return (start, robot) if (robot := main_robot(scenery)) and is_far else (poses, None)


def with_room(scenery: Scenery, X_WL: Array, links: Collection[int] | None = None) -> Array:
    """Rows for the camera to frame: these poses, then the same a little to each side, and fallen on to any plane.

    With `links`, only those count, and they do not fall.
    """
    rows = np.stack([X_WL] * 6)
    reach = _ROOM * scenery.camera(X_WL, links).radius
    origins = rows[..., :3, 3]
    origins[1:5, scenery.moves] += reach * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])[:, None]
    if links is None and (plane := next((piece for piece in scenery.visuals if piece.is_plane), None)):
        normal, origin = (X_WL[plane.link] @ plane.pose)[:3, 2:].T
        heights = (origins[0, scenery.moves] - origin) @ normal
        origins[5, scenery.moves] -= normal * (max(heights.min(), 0) if len(heights) else 0)
    return rows


def _travelling_link(thing: Thing) -> int | None:
    """The first link that slides without a limit, or the last of a chain of such."""
    if isinstance(thing, Body):
        return None if thing.kind == "static" else 0
    found = None
    for joint in thing.model.coordinates.joints.values():
        slides = any(motion.S[:, 3:].any() for motion in joint.motions) and joint.type != "screw"
        if slides and np.ptp(joint.bounds, axis=0).max() > _ENDLESS and found in (None, joint.parent):
            found = joint.child
    return None if found is None else [link.name for link in thing.model.links].index(found)
