"""What every view in a browser has."""

import contextlib
import html
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from torsor.arguments import Array
from torsor.findings import Report
from torsor.viewing.browser.findings_panel import faulty_links, list_findings
from torsor.viewing.browser.focus import travellers, with_room
from torsor.viewing.browser.overlays import Overlays
from torsor.viewing.browser.server import Server
from torsor.viewing.browser.stage import Stage
from torsor.viewing.paths import Curve, Paths, curves_of, poses_along
from torsor.viewing.scenery import Scenery

FRAME_SECONDS = 1 / 50
SPEEDS = {"1": 1.0, "1/2": 0.5, "1/4": 0.25, "1/10": 0.1, "1/30": 1 / 30, "1/100": 0.01}  # Of real time.
_NOTHING = "(nothing)"


class Page(NamedTuple):
    """Where a viewer is served, and what its user adds to it."""

    host: str
    port: int
    paths: Paths | None = None
    title: str | None = None


class Viewer:
    """A page that is served at `url`, from threads of its own, until `close` or the end of a `with` block."""

    url: str
    """The page's address, to open in a browser."""
    report: Report
    """The findings that the panel lists: those of loading, and of `torsor check`."""

    def __init__(
        self, scenery: Scenery, report: Report, page: Page, framed: Array, followed: str | None = None
    ) -> None:
        """The camera frames the paths and all the rows of `framed`, and follows a thing. The first row is shown."""
        self._curves = curves_of(scenery, page.paths)
        self._server = Server(page.host, page.port)
        self._closed = threading.Event()
        self._threads = list[threading.Thread]()
        self.url = self._server.url
        self.report = report
        try:
            framed = np.concatenate([framed, poses_along(scenery, self._curves)])
            self._stage = Stage(self._server, scenery, framed, followed, page.title)
            self._add_controls()
            self._show_curves(self._curves)
            self._overlays = Overlays(self._stage, faulty_links(report))
            list_findings(self._server.gui, report)
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"<Viewer {'that was ' if self._closed.is_set() else ''}at {self.url}>"

    def _repr_html_(self) -> str:
        return inline_frame("src", self.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def show_paths(self, paths: Paths) -> None:
        """Draws planned paths in place of any others, as `{"arm::tool": path}`.

        Each is a `Path`, a `Trajectory`, a list of those, or rows of q. The frame draws the curve.
        """
        self._show_curves(curves_of(self._stage.scenery, paths))
        self._overlays.list_extras()

    def wait(self) -> None:
        """Returns at Ctrl-C, or when another thread closes the viewer."""
        with contextlib.suppress(KeyboardInterrupt):
            while not self._closed.wait(0.2):  # On Windows, a wait with no end would not hear Ctrl-C.
                pass

    def close(self) -> None:
        """Stops serving, and frees the port."""
        if not self._closed.is_set():
            self._closed.set()
            for thread in self._threads:
                thread.join()
            self._server.stop()

    def _add_controls(self) -> None:
        """Adds the controls at the top of the panel."""

    def _show_curves(self, curves: list[Curve]) -> None:
        self._curves = curves
        self._stage.put_curves(curves)

    def _add_camera_controls(self, *, can_follow: bool) -> None:
        gui = self._server.gui
        names = list(travellers(self._stage.scenery)) if can_follow else []
        followed = self._stage.focus.thing or _NOTHING
        self._follow: Any = gui.add_dropdown("Follow", [_NOTHING, *names], initial_value=followed, visible=bool(names))
        self._follow.on_update(self._choose_followed)
        gui.add_button("Frame all").on_click(lambda _: self._frame_all())

    def _choose_followed(self, event: Any) -> None:
        scenery = self._stage.scenery
        if event.client is None:  # It was set from here.
            return
        if (name := self._follow.value) == _NOTHING:
            self._stop_following()
        else:
            self._stage.frame(lambda X_WL: with_room(scenery, X_WL, scenery.links_of(name)), name, is_alone=True)

    def _frame_all(self) -> None:
        along = poses_along(self._stage.scenery, self._curves)
        self._stage.frame(lambda X_WL: np.concatenate([self._all_poses(X_WL), along]), self._stage.focus.thing)

    def _stop_following(self) -> None:
        self._stage.focus.let_go()
        self._follow.value = _NOTHING

    def _all_poses(self, X_WL: Array) -> Array:
        """The rows that hold all there is to see, when the links are at these poses."""
        return X_WL[None]

    def _each_frame(self, draw: Callable[[], None]) -> None:
        def loop() -> None:
            while not self._closed.wait(FRAME_SECONDS):
                draw()

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()


def inline_frame(attribute: str, value: str) -> str:
    """The HTML frame for a notebook's cell."""
    return f'<iframe {attribute}="{html.escape(value)}" style="width:100%;height:520px;border:1px solid #ddd"></iframe>'
