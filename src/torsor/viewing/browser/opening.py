"""Opens the right view for what is given."""

import sys
from typing import TypedDict, Unpack, overload

from torsor.findings import Report
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.viewing.browser.findings_panel import audited
from torsor.viewing.browser.joint_sliders import PosingViewer
from torsor.viewing.browser.live import LiveViewer
from torsor.viewing.browser.playback import PlaybackViewer
from torsor.viewing.browser.server import DEFAULT_PORT, LOOPBACK
from torsor.viewing.browser.viewer import Page, Viewer
from torsor.viewing.paths import Paths
from torsor.viewing.scenery import Scenery, Subject, scene_in
from torsor.viewing.timelines import refuse_a_world


class _Options(TypedDict, total=False):
    host: str
    port: int
    world: int
    paths: Paths | None
    title: str | None


@overload
def view(subject: Simulation, **options: Unpack[_Options]) -> LiveViewer: ...
@overload
def view(subject: Subject, **options: Unpack[_Options]) -> Viewer: ...
def view(
    subject: Subject | Simulation,
    *,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    world: int = 0,
    paths: Paths | None = None,
    title: str | None = None,
) -> Viewer:
    """Serves a page that shows a robot, a world, a recording or a simulation, and returns its `Viewer` at once.

    It prints the page's address. A simulation gets a `LiveViewer`.
    host, port: where to listen. A busy port gives way to the next, and 0 is any that is free.
    world: which one of a batch.
    paths: planned paths to draw, as `{"arm::tool": path}`.
    title: the name of the browser's tab.
    """
    viewer: Viewer
    page = Page(host, port, paths, title)
    if isinstance(subject, Simulation):
        viewer = LiveViewer(subject, world, page)
    elif isinstance(subject, Recording):
        viewer = PlaybackViewer(subject, world, page)
    else:
        refuse_a_world(world)
        scenery = Scenery(subject)
        known = Report([*scenery.findings, *(subject.report if isinstance(subject, World) else ())])
        viewer = PosingViewer(scenery, audited(scene_in(subject), known), page)
    announce(viewer, port)
    return viewer


def announce(viewer: Viewer, port: int) -> None:
    """Prints the viewer's address. `port` is the one that was asked for."""
    moved = f"Port {port} is busy. " if port and not viewer.url.endswith(f":{port}") else ""
    print(f"{moved}The view is at {viewer.url}", file=sys.stderr, flush=True)
