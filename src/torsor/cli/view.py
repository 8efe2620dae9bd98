"""`torsor view`."""

from pathlib import Path
from typing import Any

import click

from torsor.cli import options
from torsor.cli.display import progress, say
from torsor.cli.drawing import Drawings, with_drawings, with_meshes
from torsor.errors import ModelError
from torsor.model.scene import mesh_files
from torsor.robot import load
from torsor.simulation.recording.recording import Recording
from torsor.viewing.scenery import Subject, scene_in


@click.command()
@options.with_loading
@options.with_address
@options.html
@with_drawings
@click.option("--world", type=click.IntRange(min=0), default=0, help="Which one, in a recording of a batch.")
def view(
    robot_file: str, loading: dict[str, Any], host: str, port: int, html: str | None, world: int, drawings: Drawings
) -> None:
    """Show a robot, a world or a recording (.npz) in the browser, until Ctrl-C.

    With --html, --plot, --png or --gif, it writes those and ends.

    \b
    Example:
      torsor view panda.urdf
      torsor view run.npz --html replay.html
    """
    subject: Subject
    if (suffix := Path(robot_file).suffix.lower()) == ".csv":
        raise ModelError("a table has no shapes to show. Record the run as .npz, with --out run.npz.", robot_file)
    if suffix == ".npz":
        if options.picks_a_robot(loading):
            raise click.UsageError("A recording is shown as it was made. The options for loading are for models.")
        subject = Recording.load(robot_file)
    elif world:
        raise click.UsageError("--world is for a recording of a batch.")
    else:
        subject = options.whole_scene(robot_file, loading) or load(robot_file, **loading)
    if html is None and not drawings.files:
        from torsor.viewing.browser import opening  # Other commands have no use for viser.

        with opening.view(subject, host=host, port=port, world=world, title=Path(robot_file).name) as viewer:
            say("Ctrl-C ends it.")
            viewer.wait()
        return
    options.refuse_given(("host", "port"), "--host and --port are for the viewer, and a file is written without one.")
    inputs = [robot_file, *mesh_files(scene_in(subject))]
    options.check_outputs([html, *drawings.files], inputs)
    options.check_html(html)
    drawings.check(inputs)
    subject = with_meshes(subject) if html or drawings.png or drawings.gif else subject
    drawings.write(subject, world=world)
    for file in drawings.files:
        say(f"Wrote {file}")
    if html is not None:
        say(write_replay(subject, html, Path(robot_file).name, world))


def write_replay(subject: Subject, file: str, title: str, world: int = 0) -> str:
    """Returns a line that says so."""
    from torsor.viewing.browser.replays import replay

    with progress("Writing the replay"):
        page = replay(subject, world=world, title=title)
        page.save(file)
    rows = len(subject) if isinstance(subject, Recording) else 1
    return f"Wrote {file}" + (f", thinned from {rows:,} rows to {page.frames:,} frames" if page.frames < rows else "")
