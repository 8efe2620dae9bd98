"""`torsor torques`."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from torsor.arguments import Array
from torsor.cli import options
from torsor.cli.display import figure, progress, say, say_findings, say_json, say_table
from torsor.errors import quoted, unknown_name
from torsor.findings import Finding
from torsor.formats.tables.columns import column_names
from torsor.formats.tables.writing import write_table
from torsor.inertia import MassProperties
from torsor.robot import Robot
from torsor.robot.motor_sizing import Demand, demands, motor_torques, outside_limits
from torsor.robot.sampled_rates import completed
from torsor.simulation.recording.logs import read_log
from torsor.viewing.plots.figures import check_plot_file, figure_of, save_figure
from torsor.viewing.plots.joints import torque_rows


@click.command()
@options.with_robot
@click.argument("motion_file", metavar="MOTION")
@click.option(
    "--payload",
    "payloads",
    multiple=True,
    metavar="KG@FRAME",
    callback=options.payloads,
    help="A point mass at a frame's origin. May be repeated.",
)
@options.degrees
@options.columns
@options.rate
@click.option(
    "--smooth",
    type=options.Number(zero=True),
    default=0.0,
    metavar="SECONDS",
    help="Derive rates from this much time around each row, for noisy or rounded positions.",
)
@click.option("--out", metavar="FILE", help="Also write each row's state and torques to this CSV file.")
@click.option("--plot", metavar="FILE", help="Plot each joint's torque against its limit, to this .png or .svg file.")
@options.as_json
def torques(
    robot: Robot,
    robot_file: str,
    motion_file: str,
    *,
    payloads: list[tuple[float, str]],
    degrees: bool,
    columns: dict[str, Any] | None,
    rate: float | None,
    smooth: float,
    out: str | None,
    plot: str | None,
    as_json: bool,
) -> None:
    """Size motors: the torque, speed and power along a motion.

    MOTION is a CSV file with a column `time` and one for each joint, under the joint's name. Columns v_JOINT and
    a_JOINT may give velocities and accelerations; those that are missing are derived. The torques include the joints'
    damping and dry friction.

    \b
    Example:
      torsor torques ur5.urdf motion.csv --payload 2.5@tool0
    """
    options.check_outputs([out, plot], [robot_file, motion_file, *robot.model.mesh_files])
    if plot is not None:
        check_plot_file(plot)
    for mass, frame in payloads:
        if frame not in robot.frame_names:
            raise unknown_name("frame", frame, robot.frame_names)
        robot = robot.attach(MassProperties(mass), frame) if mass else robot
    coordinates = robot.model.coordinates
    names = coordinates.labels(velocities=True)
    with progress("Working out the torques"), np.errstate(all="ignore"):  # `motor_torques` refuses an overflow.
        motion = read_log(motion_file, robot, degrees=degrees, columns=columns, rate=rate)
        given = (np.full((len(motion.t), robot.nv), np.nan) if x is None else x for x in (motion.v, motion.a))
        v, a, remarks = completed(robot, motion.t, motion.q, *given, smooth=smooth)
        tau = motor_torques(robot, motion.q, v, a)
    if out is not None:
        header = [name for order in range(3) for name in column_names(coordinates, order)]
        with progress("Writing") as done:
            write_table(out, ["time", *header, *(f"tau_{n}" for n in names)], [motion.t, motion.q, v, a, tau], done)
    carrying = "".join(f", with {mass:g} kg at {frame}" for mass, frame in payloads)
    if plot is not None:
        with progress("Plotting"):
            save_figure(figure_of(robot.name + carrying, motion.t, torque_rows(robot, tau)), plot)

    found = demands(robot, motion.t, v, tau)
    findings = [*motion.report, *remarks, *_remarks(robot, motion.q, tau)]
    joints = [_joint_facts(name, k, found) for k, name in enumerate(names)]
    duration = motion.t[-1] - motion.t[0]
    if as_json:
        facts = {"robot": robot.name, "rows": len(motion.t), "seconds": duration, "joints": joints}
        within = not any(joint["exceeded"] for joint in joints)
        say_json(facts | {"within_limits": within, "findings": [*robot.report, *findings]})
        return
    say(f"{robot.name}: {len(motion.t):,} rows over {duration:.6g} s{carrying}\n")
    say_demands(names, found)
    say_findings(findings)
    options.mention_report(robot.report)
    if plot is not None:
        say(f"Wrote {plot}")


def say_demands(names: list[str], found: dict[str, Demand]) -> None:
    """The table, and then each limit that is passed."""
    header = ["joint", *(title for quantity in found for title in (f"{quantity}: peak", "RMS", "limit")), "used"]
    rows = []
    over = []
    for k, name in enumerate(names):
        cells = [figure(column[k]) for demand in found.values() for column in (demand.peak, demand.rms, demand.limit)]
        shares = [demand.peak[k] / demand.limit[k] for demand in found.values() if 0 < demand.limit[k] < np.inf]
        rows.append([name, *cells, f"{max(shares):.0%}" if shares else "-"])
        over += [
            f'"{name}" exceeds its {quantity} limit: {figure(d.peak[k])} against {figure(d.limit[k])}, '
            f"at {d.peak_time[k]:.10g} s."
            for quantity, d in found.items()
            if d.peak[k] > d.limit[k]
        ]
    say_table(header, rows)
    say("In N m, rad/s and W, or N and m/s for a slider. A dash is no limit.\n")
    say("\n".join(over) or "No torque, speed or power limit is exceeded.", color="red" if over else None)


def _joint_facts(name: str, k: int, found: dict[str, Demand]) -> dict[str, Any]:
    return {
        "name": name,
        **{quantity: {key: x[k] for key, x in demand._asdict().items()} for quantity, demand in found.items()},
        "exceeded": [quantity for quantity, demand in found.items() if demand.peak[k] > demand.limit[k]],
    }


def _remarks(robot: Robot, q: Array, tau: Array) -> Iterator[Finding]:
    if outside := outside_limits(robot, q):
        yield Finding("warning", "outside-limits", f"the motion passes the position limits of {quoted(outside)}.")
    passive = [name for name in robot.joint_names[robot.floating :] if name not in robot.actuated]
    if robot.loops and (needed := [name for name in passive if tau[:, robot.v_slice(name)].any()]):
        message = f"the actuated joints cannot make this motion alone: it also needs torque at {quoted(needed)}."
        yield Finding("warning", "under-actuated", message)
    if robot.floating:
        message = "the rows of the floating base are the wrench that contacts would have to give; none is modelled."
        yield Finding("info", "floating-base", message)
