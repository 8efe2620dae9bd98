"""`torsor demo`."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from torsor.cli import options
from torsor.cli.display import progress, say, say_json, say_table
from torsor.cli.drawing import Drawings, with_drawings
from torsor.cli.tour import tour
from torsor.demos.catalog import SHOWS
from torsor.errors import ArgumentError, TorsorError, unknown_name
from torsor.simulation.recording.recording import Recording

_FOLDER = "torsor-demo"
_WATCHED = "quadruped"  # The show that the tour ends with.
_KINDS = {"replay": "replay, which opens in any browser,", "plot": "plot", "png": "still", "gif": "animation"}


@click.command()
@click.argument("name", required=False)
@click.option("--list", "lists", is_flag=True, help="List the scenes.")
@click.option("--out", metavar="FOLDER", help=f"For the replay and the plot.  [default: {_FOLDER}, with a NAME]")
@click.option("--view", "views", is_flag=True, help="Then show it live in the browser, over and over until Ctrl-C.")
@options.with_address
@with_drawings
@options.as_json
def demo(
    name: str | None, *, lists: bool, out: str | None, views: bool, drawings: Drawings, as_json: bool, **address: Any
) -> None:
    """Run a scene that comes with Torsor, check it, and write its replay and plot.

    With no NAME, load, compile, check and time the bundled robots.

    \b
    Example:
      torsor demo
      torsor demo tower --view
    """
    if lists:
        _list(as_json)
        return
    if name is not None and name not in SHOWS:
        raise unknown_name("demo", name, SHOWS)
    if not views:
        options.refuse_given(address, "--host and --port are for --view.")
    folder = None if name is None and out is None else _made(_FOLDER if out is None else out)
    drawings.check(())  # They may be in that folder.

    def write(recording: Recording) -> dict[str, str]:
        return _write(recording, name or _WATCHED, folder, drawings)

    files = tour(as_json, write) if name is None else _run(name, as_json, write)
    if not as_json:
        say("".join(f"\nThe {_KINDS[kind]} is in {file}" for kind, file in files.items()) + "\n" * bool(files))
        say("`torsor demo --list` has more. Try your own robot with `torsor simulate FILE --floating --hold --view`.")
    if views:
        _watch(name or _WATCHED, **address)


def _list(as_json: bool) -> None:
    if as_json:
        say_json({"demos": [{"name": name, "summary": s.summary, "seconds": s.seconds} for name, s in SHOWS.items()]})
    else:
        say_table(["name", "scene"], [[name, show.summary] for name, show in SHOWS.items()], text_columns=2)


def _made(folder: str) -> Path:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(f"The folder {folder} cannot be made: {error.strerror}. Give another as --out.") from None
    return Path(folder)


def _run(name: str, as_json: bool, write: Callable[[Recording], dict[str, str]]) -> dict[str, str]:
    """The files are written even if a check fails, since they show why."""
    show = SHOWS[name]
    with progress("Simulating"):
        sim, judge = show.stage()
        recording = sim.rollout(steps=round(show.seconds / sim.dt), contacts=True)
        checks = judge(recording)
    files = write(recording)
    if as_json:
        figures = [check._asdict() | {"met": check.is_met} for check in checks]
        say_json({"name": name, "seconds": show.seconds, "checks": figures, **files})
    else:
        say(f"{show.summary}: {show.seconds:g} s in {len(recording) - 1:,} steps.\n")
        rows = [[c.what, f"{c.value:.2g} {c.unit}".strip(), f"{c.at_most:g} {c.unit}".strip()] for c in checks]
        say_table(["figure", "found", "allowed"], rows)
    if failed := [check.what for check in checks if not check.is_met]:
        raise TorsorError(f"The simulation fails its checks here: {'; '.join(failed)}. See {files['plot']}.")
    return files


def _write(recording: Recording, name: str, folder: Path | None, drawings: Drawings) -> dict[str, str]:
    files = {}
    paths = SHOWS[name].paths()
    if folder is not None:
        from torsor.viewing.browser.replays import replay

        files["replay"] = str(folder / f"{name}.html")
        drawings = drawings._replace(plot=drawings.plot or str(folder / f"{name}.png"))
        drawings.check(())
        with progress("Writing the replay"):
            replay(recording, paths=paths, title=name).save(files["replay"])
    drawings.write(recording, paths=paths)
    return files | {kind: file for kind in ("plot", "png", "gif") if (file := getattr(drawings, kind)) is not None}


def _watch(name: str, host: str, port: int) -> None:
    from torsor.viewing.browser.opening import view

    show = SHOWS[name]
    sim, _ = show.stage()
    start = sim.snapshot()
    with (
        view(sim, host=host, port=port, paths=show.paths(), title=name) as viewer,
        contextlib.suppress(KeyboardInterrupt),
    ):
        while True:
            viewer.run(show.seconds)
            sim.restore(start)
