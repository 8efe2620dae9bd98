"""A page that plays a recording with no server and no network."""

import base64
import html
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.files import file_name
from torsor.formats.output import check_output, whole_file
from torsor.limits import MAX_REPLAY_FRAMES, MAX_REPLAY_POSES
from torsor.simulation.recording.contact_table import contacts_at
from torsor.simulation.recording.recording import Recording, recorded_contacts
from torsor.viewing.browser.contacts import ContactMarks, note_on_contacts
from torsor.viewing.browser.focus import camera_for_all, framed_in_run
from torsor.viewing.browser.nodes import Node
from torsor.viewing.browser.server import Server
from torsor.viewing.browser.stage import Stage
from torsor.viewing.browser.viewer import FRAME_SECONDS, SPEEDS, inline_frame
from torsor.viewing.paths import Paths, curves_of, poses_along
from torsor.viewing.scenery import Scenery, Subject
from torsor.viewing.timelines import decimals_for, elapsed, refuse_a_world

_FEWEST_FRAMES = 200  # If the recording has them, however short it is: a quick event is watched slowly.
_POSES_A_CONTACT = 3  # Its dot and its arrow take the room of so many.


class Replay:
    """A page that plays a recording, with no server and no network. A notebook shows it inline."""

    html: str
    """The whole page."""
    frames: int
    """How many of the recording's rows it has."""

    def __init__(self, html: str, frames: int) -> None:
        self.html = html
        self.frames = frames

    def __repr__(self) -> str:
        return f"<Replay: {self.frames:,} frames in {len(self.html) / 1e6:.1f} MB>"

    def _repr_html_(self) -> str:
        return inline_frame("srcdoc", self.html)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the replay as one HTML file, which plays offline."""
        check_output(file := file_name(path), ())
        with whole_file(file) as stream:
            stream.write(self.html)


def replay(subject: Subject, *, world: int = 0, paths: Paths | None = None, title: str | None = None) -> Replay:
    """Returns a `Replay` of a recording, thinned if it is long, or of a robot or a world as it stands.

    It shows contact forces if the recording was made with `contacts=True`.
    world: which one of a batch.
    paths: planned paths to draw, as `{"arm::tool": path}`.
    title: the name of the browser's tab.
    """
    scenery = Scenery(subject)
    curves = curves_of(scenery, paths)
    contacts = None
    if isinstance(subject, Recording):
        t = elapsed(subject, world)
        contacts = recorded_contacts(subject)
        marks = 0 if contacts is None else _POSES_A_CONTACT * int(np.sum(contacts[:, 1] == world)) // len(t)
        rows = _thinned(t, moving=marks + sum(scenery.moves[piece.link] for piece in scenery.visuals))
        poses = scenery.recorded_poses(subject, rows, world=world)
    else:
        refuse_a_world(world)
        t, rows = np.zeros(1), np.zeros(1, int)
        poses = scenery.poses()[None]
    all_poses = np.concatenate([poses, poses_along(scenery, curves)])
    whole = camera_for_all(scenery, all_poses)
    server = Server()  # viser records only through one. It is on the loopback address, and only for this moment.
    try:
        stage = Stage(server, scenery, *framed_in_run(scenery, all_poses), title)
        stage.put_curves(curves)
        drawn = None if contacts is None else ContactMarks(stage)
        tracks = _Tracks()
        for row, X_WL in zip(rows.tolist(), poses, strict=True):
            stage.move(X_WL)
            if drawn is not None and contacts is not None:
                drawn.move(contacts_at(contacts, row, world))
            tracks.add_frame(stage.nodes)
        played = {
            "times": t[rows].tolist(),
            "decimals": decimals_for(t[-1] / max(len(t) - 1, 1)),
            "speeds": SPEEDS,
            "tracks": tracks.encoded(),
            "layers": {label: [node.handle.name for node in nodes] for label, nodes in stage.extras.items() if nodes},
            "note": note_on_contacts(subject, scenery) if isinstance(subject, Recording) else None,
            "follows": stage.focus.thing is not None,
            "whole": {"center": whole.target.tolist(), "radius": whole.radius},
        }
        server.load("player.js")
        server.call("play", played)
        page = server.get_scene_serializer().as_html()
        return Replay(page.replace("<title>Viser<", f"<title>{html.escape(stage.title)}<", 1), len(poses))
    finally:
        server.stop()


class _Tracks:
    """What moves in the nodes, at each frame. Any frame can be shown without those before it."""

    def __init__(self) -> None:
        self._values = defaultdict[tuple[str, str], list[Array]](list)

    def add_frame(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            for name in node.moving:
                self._values[node.handle.name, name].append(np.array(getattr(node.handle, name), "<f4").ravel())

    def encoded(self) -> list[dict[str, Any]]:
        """As player.js reads them. What never changes is left out."""
        return [
            {
                "node": node,
                "property": name,
                "numbers": base64.b64encode(np.concatenate(values).tobytes()).decode(),
                "ends": np.cumsum(list(map(len, values))).tolist(),
            }
            for (node, name), values in self._values.items()
            if not all(np.array_equal(value, values[0]) for value in values)
        ]


def _thinned(t: Array, *, moving: int) -> Array:
    """The rows to keep, with the first and the last among them."""
    wanted = max(round(t[-1] / FRAME_SECONDS) + 1, _FEWEST_FRAMES)
    count = min(len(t), wanted, MAX_REPLAY_FRAMES, max(MAX_REPLAY_POSES // max(moving, 1), 2))
    return np.linspace(0, len(t) - 1, count).round().astype(int)
