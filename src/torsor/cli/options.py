"""The arguments and options that several commands share."""

import functools
import math
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from torsor.cli.display import say
from torsor.errors import ArgumentError
from torsor.findings import Report
from torsor.formats.output import check_output
from torsor.formats.reading import read_scene
from torsor.model.scene import PlacedRobot, Scene
from torsor.robot import load

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
packages = click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder to search for package:// and model:// paths. May be repeated.",
)


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for value in values:
        name, equals, text = value.partition("=")
        if not (equals and name.removesuffix(":")):
            raise click.BadParameter(f"{value!r} is not NAME=VALUE.")
        pairs[name.removesuffix(":")] = text  # ROS writes NAME:=VALUE.
    return pairs


model = click.option("--model", metavar="NAME", help="Which one, in an SDF file that has several.")
xacro_args = click.option(
    "--arg", "args", multiple=True, metavar="NAME=VALUE", callback=_pairs, help="A xacro argument. May be repeated."
)
html = click.option("--html", metavar="FILE", help="Write a replay: one page that plays offline.")


class Number(click.types.FloatParamType):
    """A finite number that is not negative, and perhaps not zero."""

    name = "number"

    def __init__(self, *, zero: bool) -> None:
        self._zero = zero

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number) or number < 0 or (number == 0 and not self._zero):
            self.fail(f"{value} is not a finite number {'of at least' if self._zero else 'above'} 0.", param, ctx)
        return number


def payloads(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[tuple[float, str]]:
    """Each KG@FRAME."""
    found = []
    for value in values:
        mass, _, frame = value.partition("@")
        if not frame:
            raise click.BadParameter(f'"{value}" must be a mass in kg and a frame, as 2.5@tool0.')
        found.append((Number(zero=True).convert(mass.lower().removesuffix("kg"), param, ctx), frame))
    return found


def _columns(ctx: click.Context, param: click.Parameter, text: str | None) -> dict[str, Any] | None:
    """NAME=COLUMNS, with commas between. A list has commas too, and A-B is a run of numbers."""
    if text is None:
        return None
    lists: dict[str, list[int | str]] = {}
    for item in text.split(","):
        name, _, place = (part.strip() for part in item.rpartition("="))
        if not place or not (name or lists) or name in lists:
            raise click.BadParameter(f'"{item}" is out of place. Give each thing once, as time=0,q=1-6,current=13-18.')
        own = lists.setdefault(name or next(reversed(lists)), [])
        if run := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", place, re.ASCII):
            own += range(int(run[1]), int(run[2] or run[1]) + 1)
        else:
            own.append(place)
    return {name: own[0] if len(own) == 1 else own for name, own in lists.items()}


degrees = click.option("--degrees", is_flag=True, help="Angles whose column gives no unit are in degrees.")
columns = click.option(
    "--columns",
    metavar="MAP",
    callback=_columns,
    help="Where things are in a table, by a header's names or by numbers from 0, as time=0,q=1-6.",
)
rate = click.option(
    "--rate", type=Number(zero=False), metavar="HZ", help="The rows a second, for a table with no time."
)


def with_robot(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the ROBOT argument and the options for loading it. It gets `robot` and `robot_file`."""

    @functools.wraps(command)
    def loaded(robot_file: str, loading: dict[str, Any], **rest: Any) -> None:
        command(robot=load(robot_file, **loading), robot_file=robot_file, **rest)

    return with_loading(loaded)


def with_loading(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the loading options to a command that opens the file itself.

    It gets `robot_file`, and the options as `loading`.
    """

    @click.argument("robot_file", metavar="ROBOT")
    @click.option("--floating/--fixed", default=None, help="Free or weld the base. By default, as the file says.")
    @click.option("--mimic/--no-mimic", default=True, help="With --no-mimic, mimic joints move on their own.")
    @click.option("--strict", is_flag=True, help="Stop at any warning about the robot's file.")
    @model
    @xacro_args
    @packages
    @functools.wraps(command)
    def loading(robot_file: str, **rest: Any) -> None:
        options = {name: rest.pop(name) for name in ("floating", "mimic", "strict", "packages", "args", "model")}
        command(robot_file=robot_file, loading=options, **rest)

    return loading


def picks_a_robot(loading: dict[str, Any]) -> bool:
    """Whether any of the options is one that only a single robot has."""
    return loading["floating"] is not None or loading["model"] is not None or loading["strict"] or not loading["mimic"]


def whole_scene(file: str, loading: dict[str, Any]) -> Scene | None:
    """The file's, if it is more than one robot and no option picks one out of it."""
    if picks_a_robot(loading):
        return None
    scene = read_scene(file, packages=loading["packages"], args=loading["args"])
    return scene if len(scene.things) != 1 or not isinstance(scene.things[0], PlacedRobot) else None


def with_address(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `host` and `port`, for its viewer."""
    host = click.option("--host", default="127.0.0.1", show_default=True, help="Where the viewer listens.")
    port = click.option(
        "--port", type=click.IntRange(0, 65535), default=8080, help="If it is busy, the next.  [default: 8080]"
    )
    return host(port(command))


def refuse_given(names: Iterable[str], message: str) -> None:
    """Refuses those of these options that were given, since they would have no effect."""
    source = click.get_current_context().get_parameter_source
    if any(source(name) is not ParameterSource.DEFAULT for name in names):
        raise click.UsageError(message)


def check_html(file: str | None) -> None:
    """A slip such as `--html run.npz` would replace a recording. A pipe or a device has no suffix."""
    if file is not None and Path(file).suffix.lower() not in (".html", ".htm", ""):
        raise ArgumentError(f'--html writes a .html file, not "{Path(file).name}".')


def check_outputs(outputs: Iterable[str | None], inputs: list[str]) -> None:
    """Checks that each output can be written, before the work. `None` is an output that was not asked for."""
    files = [file for file in outputs if file is not None]
    for file in files:
        check_output(file, inputs)
    if len(set(map(os.path.realpath, files))) < len(files):
        raise click.UsageError("Two of the outputs are the same file. Give each a name of its own.")


def mention_report(report: Report) -> None:
    """Mentions the report in one line, for commands whose answer is only as good as the file."""
    doubts = [finding for finding in report if finding.severity != "info" and finding.code != "missing-mesh"]
    if doubts:
        kinds = ", ".join(dict.fromkeys(finding.code for finding in doubts))
        say(f"The robot's file has doubtful entries ({kinds}): `torsor info` lists them.", color="yellow")
