"""`torsor convert`."""

import click

from torsor.cli import options
from torsor.cli.display import progress, say, say_findings, say_json
from torsor.errors import counted
from torsor.formats.writing import FORMATS, write_model
from torsor.robot import Robot


@click.command()
@options.with_robot
@click.argument("out", metavar="OUT")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="By default, as OUT's suffix says.")
@click.option("--lossless", is_flag=True, help="Write nothing if the physics would change.")
@options.as_json
def convert(robot: Robot, robot_file: str, out: str, *, format: str | None, lossless: bool, as_json: bool) -> None:
    """Write a robot as URDF (.urdf), SDF (.sdf) or MJCF (.xml).

    Its meshes stay where they are, and their paths lead there from OUT. It lists what the format could not say.

    \b
    Example:
      torsor convert go2.urdf go2.xml --floating
    """
    with progress("Writing"):
        report = write_model(robot.model, out, format=format, strict=lossless, inputs=[robot_file])
    if as_json:
        say_json({"robot": robot.name, "out": out, "findings": robot.report, "writing": report})
        return
    say_findings([*(finding for finding in robot.report if finding.severity != "info"), *report])
    say(f"{out}: {counted(len(robot.link_names), 'link')} and {counted(len(robot.joint_names), 'moving joint')}")
