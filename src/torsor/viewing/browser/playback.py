"""A recording with a timeline."""

import collections
import time
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.simulation.recording.contact_table import contacts_at
from torsor.simulation.recording.recording import Recording, recorded_contacts, recorded_scene
from torsor.viewing.browser.contacts import ContactMarks, note_on_contacts
from torsor.viewing.browser.findings_panel import audited
from torsor.viewing.browser.focus import framed_in_run
from torsor.viewing.browser.viewer import SPEEDS, Page, Viewer
from torsor.viewing.scenery import Scenery
from torsor.viewing.timelines import decimals_for, elapsed

_FRAMED_ROWS = 200


class PlaybackViewer(Viewer):
    """A browser view of a recording. It poses only the row that is shown, so it needs no thinning."""

    def __init__(self, recording: Recording, world: int, page: Page) -> None:
        scenery = Scenery(recording)
        rows = np.linspace(0, len(recording) - 1, _FRAMED_ROWS).astype(int)
        self._whole_run = scenery.recorded_poses(recording, rows, world=world)
        self._recording = recording
        self._world = world
        self._t = elapsed(recording, world)
        self._time = 0.0
        self._row = 0
        self._drawn_at = time.perf_counter()
        self._sought = collections.deque[float](maxlen=1)
        report = audited(recorded_scene(recording), scenery.findings)
        super().__init__(scenery, report, page, *framed_in_run(scenery, self._whole_run))

    def _add_controls(self) -> None:
        gui = self._server.gui
        self._contacts = None if recorded_contacts(self._recording) is None else ContactMarks(self._stage)
        self._show(0)
        if duration := float(self._t[-1]):
            step = duration / (len(self._t) - 1)
            self._decimals = decimals_for(step)
            self._timeline: Any = gui.add_slider("Time (s)", 0.0, duration, 10.0**-self._decimals, 0.0)
            self._playing: Any = gui.add_checkbox("Play", True)
            self._speed = gui.add_dropdown("Speed", list(SPEEDS))
            self._timeline.on_update(self._seek)
            self._each_frame(self._draw)
        self._add_camera_controls(can_follow=bool(duration))
        if note := note_on_contacts(self._recording, self._stage.scenery):
            gui.add_html(f'<p style="font-size:0.75em;margin:0.5em 1em">{note}</p>')

    def _frame_all(self) -> None:
        self._stop_following()
        super()._frame_all()

    def _all_poses(self, X_WL: Array) -> Array:
        return self._whole_run

    async def _seek(self, event: Any) -> None:
        if event.client is not None:  # Else it was set from here.
            self._sought.append(min(max(event.target.value, 0.0), float(self._t[-1])))

    def _draw(self) -> None:
        last = self._drawn_at
        self._drawn_at = time.perf_counter()
        if self._sought:
            self._playing.value, self._time = False, self._sought.pop()
            with self._server.atomic():  # An older time may have been on its way, and only a change is sent again.
                self._timeline.value = 0.0 if self._time else float(self._t[-1])
                self._timeline.value = self._time
        elif self._playing.value and self._server.get_clients():
            self._time = float((self._time + (self._drawn_at - last) * SPEEDS[self._speed.value]) % self._t[-1])
            self._timeline.value = round(self._time, self._decimals)
        row = min(int(np.searchsorted(self._t, self._time * (1 - 1e-12))), len(self._t) - 1)
        if row != self._row:
            self._show(row)

    def _show(self, row: int) -> None:
        self._row = row
        with self._server.atomic():
            self._stage.move(self._stage.scenery.recorded_poses(self._recording, np.array([row]), world=self._world)[0])
            if self._contacts is not None and (table := recorded_contacts(self._recording)) is not None:
                self._contacts.move(contacts_at(table, row, self._world))
