"""`torsor simulate`."""

import click
import numpy as np

from torsor.cli import options
from torsor.cli.display import progress, say, say_json
from torsor.errors import quoted
from torsor.formats.output import check_output
from torsor.formats.tables.columns import column_names
from torsor.formats.tables.writing import write_table
from torsor.model.configurations import start_pose
from torsor.robot import Robot
from torsor.robot.sizing import outside_limits
from torsor.simulation.free_motion import Integrator, release


def _parse_start(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, list[float]]:
    positions = {}
    for value in values:
        joint, _, numbers = value.rpartition("=")
        if not joint:
            raise click.BadParameter(f'"{value}" must be a joint and its position, as elbow=0.5.')
        positions[joint] = [click.FLOAT(number, param, ctx) for number in numbers.split(",")]
    return positions


@click.command()
@options.with_robot
@click.option("--seconds", type=options.Number(zero=True), default=1.0, show_default=True, help="How long to simulate.")
@click.option("--dt", type=options.Number(zero=False), default=1e-3, show_default=True, help="The step, in seconds.")
@click.option(
    "--integrator",
    type=click.Choice(["auto", "rk4"]),
    default="auto",
    show_default=True,
    help="auto is RK4, or an implicit step if a joint has damping or friction.",
)
@click.option(
    "--start",
    multiple=True,
    metavar="JOINT=POSITION",
    callback=_parse_start,
    help="A joint's position at the start, with commas between several numbers. May be repeated.",
)
@click.option("--out", metavar="FILE", help="Write the time, positions, velocities and energy to this CSV file.")
@options.as_json
def simulate(
    robot: Robot,
    robot_file: str,
    *,
    seconds: float,
    dt: float,
    integrator: Integrator,
    start: dict[str, list[float]],
    out: str | None,
    as_json: bool,
) -> None:
    """Let a robot go from rest, and record its motion.

    It moves under gravity and its joints' damping and friction. There is no contact, and joint limits do not stop it.

    \b
    Example:
      torsor simulate ur5.urdf --seconds 10 --out run.csv
    """
    if out is not None:
        check_output(out, [robot_file, *robot.model.mesh_files])
    coordinates, q, given = robot.model.coordinates, start_pose(robot.model), robot.q_index(start)
    q[given] = coordinates.configuration(start)[given]
    with progress("Simulating") as done:
        run = release(
            robot, robot.integrate(q, np.zeros(robot.nv)), seconds, dt=dt, integrator=integrator, progress=done
        )
    if out is not None:
        header = ["time", *column_names(coordinates, 0), *column_names(coordinates, 1), "energy"]
        with progress("Writing") as done:
            write_table(out, header, [run.t.round(15), run.q, run.v, run.energy], done)

    steps, outside = len(run.t) - 1, outside_limits(robot, run.q)
    energy = {"start": run.energy[0], "end": run.energy[-1], "largest_change": np.abs(run.energy - run.energy[0]).max()}
    if as_json:
        facts = {"robot": robot.name, "seconds": seconds, "dt": dt, "steps": steps, "integrator": run.integrator}
        end = {"q": run.q[-1], "v": run.v[-1], "energy": energy, "energy_error": run.energy_error}
        say_json(facts | end | {"outside_limits": outside, "out": out, "findings": robot.report})
        return
    say(f"{robot.name}: {seconds:g} s in {steps:,} steps of {dt:g} s ({run.integrator})")
    say(
        "Energy: {start:.9g} J at the start, {end:.9g} J at the end; largest change {largest_change:.3g} J".format(
            **energy
        )
    )
    if run.energy_error > 1e-3:
        share = f"{run.energy_error:.2%} of the largest kinetic energy"
        say(f"The step is too long for this motion: the energy is off by {share}. Shorten --dt.", color="yellow")
    if outside:
        say(f"Position limits are not enforced, and these joints passed theirs: {quoted(outside)}", color="yellow")
    options.mention_report(robot)
    say(f"Wrote {out}" if out is not None else "Give --out FILE to keep the motion.")
