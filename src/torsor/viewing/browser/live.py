"""A simulation as it runs.

Only the caller's thread touches the simulation. It leaves the latest state in one slot, from which another thread
draws, and finds the panel's requests in flags. So it never waits for a browser, and frames that come too fast are lost.
"""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from torsor.arguments import Array, positive, whole_number
from torsor.findings import Report
from torsor.simulation.recording.contact_table import contacts_at, tabulated
from torsor.simulation.recording.recording import Recording, recorded_scene
from torsor.simulation.simulation import Simulation
from torsor.simulation.state_queries import ContactForces
from torsor.simulation.step_counts import steps_to_cover
from torsor.viewing.browser.camera_images import CameraImages
from torsor.viewing.browser.contacts import ContactMarks
from torsor.viewing.browser.findings_panel import audited
from torsor.viewing.browser.focus import main_robot, travellers, with_room
from torsor.viewing.browser.pushing import Pushing
from torsor.viewing.browser.viewer import FRAME_SECONDS, SPEEDS, Page, Viewer
from torsor.viewing.scenery import Scenery
from torsor.viewing.timelines import decimals_for

_MOST_LAG = 0.1  # In seconds. Physics that falls further behind the clock does not hurry to make it up.
_SAMPLING_SHARE = 0.1  # Of the time, at the most, goes to copying states out.


class LiveViewer(Viewer):
    """A browser view of a running simulation. `step` and `run` move the simulation on at `speed` times real time.

    Reset goes back to when the view began, and then calls their `on_reset`.
    """

    def __init__(self, sim: Simulation, world: int, page: Page, advance: Callable[[int], None] | None = None) -> None:
        """Starts the view.

        `advance` takes so many steps, for a caller that does more than `sim.step`, such as feeding a table.
        """
        self._sim = sim
        self._world = world
        self._start = sim.snapshot()
        now = sim.rollout(steps=0)
        self._advance = advance or sim.step
        self._speed = 1.0
        self._due, self._next_sample = -math.inf, -math.inf
        self._resets_asked = self._resets_done = self._steps_asked = self._steps_done = 0  # Each has one writer.
        self._steps_dropped = 0
        self._latest: tuple[Recording, ContactForces, Array | None] | None = None
        self._drawn: object = None
        self._scene = recorded_scene(now)  # Each change of a field's heights makes another.
        scenery = Scenery(now)
        self._places = {name: k for k, name in enumerate(scenery.links)}
        framed = with_room(scenery, scenery.recorded_poses(now, np.array([0]), world=world)[0])
        report = audited(self._scene, Report([*scenery.findings, *sim.report]))
        lone = next(iter(travellers(scenery)), None) if len(now.names) == 1 else None
        super().__init__(scenery, report, page, framed, main_robot(scenery) or lone)
        self._sample()

    @property
    def paused(self) -> bool:
        """Whether `step` and `run` wait. It is the panel's Pause, and may be assigned."""
        return bool(self._pause.value)

    @paused.setter
    def paused(self, value: bool) -> None:
        self._pause.value = bool(value)

    @property
    def speed(self) -> float:
        """The simulated seconds for each real one. It may be assigned, and with `inf` the viewer never waits."""
        return self._speed

    @speed.setter
    def speed(self, value: float) -> None:
        self._speed = math.inf if value == math.inf else positive(value, "speed")
        label = next((label for label, speed in SPEEDS.items() if speed == self._speed), f"{self._speed:g}")
        self._speeds.options = list(dict.fromkeys([*SPEEDS, label]))
        self._speeds.value = label

    def step(self, count: int = 1, *, on_reset: Callable[[], object] | None = None) -> None:
        """Takes steps in time with the clock, and not while paused. `step(0)` only redraws."""
        left = whole_number(count, "The number of steps", 0)
        while left and not self._closed.is_set():
            left -= self._turn(left, on_reset)
        if left:
            self._advance(left)
        elif not 0 < count * self._sim.dt < FRAME_SECONDS:  # Else it is a loop's, and a later turn will draw.
            self._sample()

    def run(self, seconds: float | None = None, *, on_reset: Callable[[], object] | None = None) -> None:
        """Steps until the simulation's clock is that much further on, or else until Ctrl-C or `close`."""
        if seconds is None:
            with contextlib.suppress(KeyboardInterrupt):
                while not self._closed.is_set():
                    self._turn(2**62, on_reset)
            return
        goal = self._step_count() + steps_to_cover(positive(seconds, "seconds"), self._sim.dt)
        while (left := goal - self._step_count()) > 0 and not self._closed.is_set():
            self._turn(left, on_reset)
        self._sample()

    def _step_count(self) -> int:
        return round(float(np.max(self._sim.time)) / self._sim.dt)

    def _turn(self, most: int, on_reset: Callable[[], object] | None) -> int:
        """Answers the panel, takes about a frame's worth of steps, and says how many."""
        if self._resets_done != (asked := self._resets_asked):
            self._resets_done = asked
            self._steps_done = max(self._steps_done, self._steps_dropped)
            self._sim.restore(self._start)
            if on_reset is not None:
                on_reset()
            self._sample()
            return 0
        is_paused = self.paused
        speed = self._speed
        dt = self._sim.dt
        if is_paused and self._steps_done == self._steps_asked:
            self._sample(if_due=True)
            self._closed.wait(FRAME_SECONDS)
            return 0
        self._steps_done = self._steps_done + 1 if is_paused else self._steps_asked
        count = 1 if is_paused else min(max(round(FRAME_SECONDS * min(speed, 100) / dt), 1), most)
        now = time.perf_counter()
        self._due = (now if now - self._due > _MOST_LAG else self._due) + count * dt / speed
        self._pushing.apply(self._sim, count * dt)
        try:
            self._advance(count)
        finally:
            self._sample(if_due=not is_paused)
        if is_paused:
            self._due = -math.inf
        elif (early := self._due - time.perf_counter()) > 0:
            self._closed.wait(early)
        return count

    def _sample(self, *, if_due: bool = False) -> None:
        if (start := time.perf_counter()) >= self._next_sample or not if_due:
            self._latest = self._sim.rollout(steps=0), self._sim.contacts(), self._images.take(self._sim)
            self._next_sample = start + max(FRAME_SECONDS / 2, (time.perf_counter() - start) / _SAMPLING_SHARE)

    def _add_controls(self) -> None:
        gui = self._server.gui
        self._clock: Any = gui.add_text("Time (s)", "", disabled=True)
        self._pause: Any = gui.add_checkbox("Pause", False)
        self._speeds: Any = gui.add_dropdown("Speed", list(SPEEDS))
        self._speeds.on_update(self._choose_speed)
        gui.add_button("Step").on_click(self._ask_for_step)
        gui.add_button("Reset").on_click(self._ask_for_reset)
        self._add_camera_controls(can_follow=True)
        self._images = CameraImages(gui, self._scene, self._world)
        self._contacts = ContactMarks(self._stage)
        self._pushing = Pushing(self._stage, self._world)
        self._each_frame(self._draw)

    def _all_poses(self, X_WL: Array) -> Array:
        return with_room(self._stage.scenery, X_WL)

    async def _choose_speed(self, event: Any) -> None:
        if event.client is not None:  # Else it was set from here.
            self._speed = SPEEDS.get(self._speeds.value) or float(self._speeds.value)

    async def _ask_for_step(self, _: Any) -> None:
        self._pause.value = True
        self._steps_asked += 1

    async def _ask_for_reset(self, _: Any) -> None:
        """What was asked for before it, and is still waiting, was meant for the run that now ends."""
        self._pushing.cancel()
        self._steps_dropped = self._steps_asked
        self._resets_asked += 1

    def _draw(self) -> None:
        if (latest := self._latest) is None or latest is self._drawn:
            return
        self._drawn = latest
        now, contacts, image = latest
        if (scene := recorded_scene(now)) is not self._scene:
            self._scene = scene
            self._stage.reshape(Scenery(scene))
        with self._server.atomic():
            self._stage.move(self._stage.scenery.recorded_poses(now, np.array([0]), world=self._world)[0])
            self._contacts.move(contacts_at(tabulated(contacts, len(now.t.flat), self._places), 0, self._world))
            self._images.show(image)
            self._clock.value = f"{now.t.flat[self._world]:.{decimals_for(self._sim.dt)}f}"
