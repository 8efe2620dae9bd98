"""`torsor export`."""

import click

from torsor.cli import options
from torsor.cli.display import progress, say, say_json, say_table
from torsor.robot import Robot


@click.command()
@options.with_robot
@click.option("--out", required=True, metavar="DIR", help="The folder for PREFIX.h and PREFIX.c.")
@click.option("--frame", "frames", multiple=True, metavar="NAME", help="By default, the limbs' ends. May be repeated.")
@click.option("--only", multiple=True, metavar="QUERY", help="Such as inverse_dynamics_derivatives. May be repeated.")
@click.option("--float/--double", "is_float", help="The precision. By default, double.")
@click.option("--prefix", metavar="NAME", help="Of the files and of every name in them. By default, the robot's name.")
@options.as_json
def export(
    robot: Robot,
    robot_file: str,
    *,
    out: str,
    frames: tuple[str, ...],
    only: tuple[str, ...],
    is_float: bool,
    prefix: str | None,
    as_json: bool,
) -> None:
    """Write a robot's kinematics and dynamics as C99, with no allocation and nothing but libm.

    It writes integrate, difference, inverse_dynamics, forward_dynamics, gravity_torque and mass_matrix, and each
    frame's pose and jacobian. The header gives the shapes, the order of the joints and the stack that each takes.

    \b
    Example:
      torsor export ur5.urdf --out firmware --frame tool0 --float
    """
    from torsor.robot import export as exporting

    with progress("Tracing") as advance:
        header, source, functions = exporting.export(
            robot,
            out,
            algorithms=[name.strip().replace("-", "_") for names in only for name in names.split(",")],
            frames=frames,
            prefix=prefix,
            dtype="float" if is_float else "double",
            inputs=[robot_file],
            progress=advance,
        )
    if as_json:
        facts = [
            {"name": f.name, "shapes": f.shapes, "operations": f.operations, "stack_bytes": f.stack_bytes}
            for f in functions
        ]
        say_json({"header": str(header), "source": str(source), "functions": facts, "findings": robot.report})
        return
    options.mention_report(robot.report)
    say_table(
        ["function", "operations", "most stack, bytes"],
        ([f.name, f"{f.operations:,}", f"{f.stack_bytes:,}"] for f in functions),
    )
    say(f"Wrote {header} and {source}")
