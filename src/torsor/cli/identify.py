"""`torsor identify`."""

from typing import TYPE_CHECKING, Any

import click

from torsor.cli import options
from torsor.cli.display import progress, say_findings
from torsor.errors import ArgumentError
from torsor.formats.writing import format_of
from torsor.robot import Robot
from torsor.simulation.recording.logs import Log, read_log
from torsor.viewing.plots.figures import check_plot_file, save_figure

if TYPE_CHECKING:
    from torsor.identification import Drives, Identification


def _parse_locks(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, float | None]:
    pairs = (value.rsplit("=", 1) if "=" in value else (value, None) for value in values)
    return {name: None if text is None else click.FLOAT(text, param, ctx) for name, text in pairs}


def _parse_numbers(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    numbers = _parse_locks(ctx, param, values)
    for name in (name for name, number in numbers.items() if number is None):
        raise click.BadParameter(f'"{name}" needs its number, as {name}=100.')
    return {name: number for name, number in numbers.items() if number is not None}


def _by_motor(robot: Robot, ratios: dict[str, float]) -> dict[str, dict[str, float]]:
    """A joint's name may have a colon of its own."""
    rows: dict[str, dict[str, float]] = {}
    for key, ratio in ratios.items():
        first = next((name for name in robot.joint_names if key.startswith(f"{name}:")), key)
        motor, joint = (key, key) if key in robot.joint_names else (first, key.removeprefix(f"{first}:"))
        rows.setdefault(motor, {motor: 1.0})[joint] = ratio
    return rows


@click.command()
@options.with_robot
@click.argument("log_file", metavar="LOG")
@click.option("--out", metavar="FILE", help="Write the fitted robot, as .urdf, .sdf or MJCF .xml.")
@click.option("--payload", metavar="FRAME", help="Fit a body that is carried there, and leave the links as they are.")
@click.option(
    "--only",
    metavar="LIST",
    help="Fit only some of links,armature,damping,friction,load_friction,stiction,offset,payload.",
)
@click.option(
    "--lock",
    multiple=True,
    metavar="JOINT[=POSITION]",
    callback=_parse_locks,
    help="A joint that stood still and is not in the log, such as a finger. May be repeated.",
)
@click.option("--topic", metavar="NAME", help="Which of a bag's topics, or of a recording's robots.")
@options.degrees
@options.columns
@options.rate
@click.option("--currents", is_flag=True, help="Read a table's columns current_JOINT in place of its torques.")
@click.option(
    "--gain",
    "gains",
    multiple=True,
    metavar="JOINT=GAIN",
    callback=_parse_numbers,
    help="A motor's torque for a unit of what is logged, such as N m/A. May be repeated.",
)
@click.option(
    "--ratio",
    "ratios",
    multiple=True,
    metavar="JOINT[:OTHER]=RATIO",
    callback=_parse_numbers,
    help="The turns of JOINT's motor for one of that joint, or for one of OTHER if they are coupled. May be repeated.",
)
@click.option("--motor-angles", is_flag=True, help="The log's positions are the motors', and not the joints'.")
@click.option("--loaded", metavar="LOG", help="Find the gains, from this second log with a --known-payload.")
@click.option(
    "--known-payload", multiple=True, metavar="KG@FRAME", callback=options.payloads, help="What --loaded carried."
)
@click.option(
    "--smooth",
    type=options.Number(zero=True),
    metavar="SECONDS",
    help="Derive rates from this much time around each row. By default, what fits best.",
)
@click.option(
    "--spread",
    type=options.Number(zero=False),
    default=0.3,
    show_default=True,
    help="About how far off the file's masses and inertias may be, as a share.",
)
@click.option(
    "--force", is_flag=True, help="Fit even a log that looks like degrees, currents, scaled torques or none of gravity."
)
@click.option("--plot", metavar="FILE", help="Plot the held-out torques and errors, to this .png or .svg file.")
@options.as_json
def identify(
    robot: Robot,
    robot_file: str,
    log_file: str,
    *,
    out: str | None,
    only: str | None,
    lock: dict[str, float | None],
    topic: str | None,
    degrees: bool,
    columns: dict[str, Any] | None,
    rate: float | None,
    currents: bool,
    gains: dict[str, float],
    ratios: dict[str, float],
    motor_angles: bool,
    loaded: str | None,
    known_payload: list[tuple[float, str]],
    plot: str | None,
    as_json: bool,
    **fitting: Any,
) -> None:
    """Fit masses, inertias and friction, or a payload, to a log.

    LOG is a CSV file with a column `time`, one for each joint, and tau_JOINT for its torque; or a ROS bag or MCAP file
    with JointState messages. Velocities and accelerations that are missing are derived.

    \b
    Example:
      torsor identify ur5.urdf log.csv --out fitted.urdf --plot fit.png
      torsor identify fitted.urdf carrying.mcap --payload tool0
      torsor identify ur10e.urdf bare.csv --columns time=0,q=1-6,current=13-18 \\
        --loaded carrying.csv --known-payload 2.8@tool0 --out fitted.xml
    """
    from torsor import identification  # Other commands have no use for SciPy.
    from torsor.cli.fit_report import tell_fit
    from torsor.identification.saving import write_fit
    from torsor.viewing.plots.fits import fit_figure

    if len(known_payload) != (loaded is not None) or (gains and loaded):
        raise click.UsageError("To find the gains, give --loaded with one --known-payload, and no --gain.")
    _check_outputs(out, plot, [robot_file, log_file, loaded or log_file, *robot.model.mesh_files])
    whole, robot = robot, _locked(robot, lock)
    drives = None
    if gains or ratios or motor_angles or loaded:
        drives = identification.Drives(robot, gains=gains, ratios=_by_motor(robot, ratios), motor_angles=motor_angles)
    with progress("Reading the log"):
        log, *others = (
            read_log(file, robot, topic, degrees=degrees, gaps=True, columns=columns, rate=rate, currents=currents)
            for file in filter(None, (log_file, loaded))
        )
    with progress("Fitting"):
        fit, drives = _fit(robot, log, list(zip(others, known_payload, strict=True)), drives, only, fitting)
    written = [] if out is None else write_fit(fit, whole, robot_file, out, fitting["payload"])
    if plot is not None:
        with progress("Plotting"):
            save_figure(fit_figure(fit), plot)
    findings = [*log.report, *(drives.report if drives else ()), *fit.report, *written]
    tell_fit(robot, log, fit, drives if loaded else None, findings, out=out, plot=plot, as_json=as_json)


def _check_outputs(out: str | None, plot: str | None, inputs: list[str]) -> None:
    options.check_outputs([out, plot], inputs)
    if out is not None:
        format_of(out, None)
    if plot is not None:
        check_plot_file(plot)


def _locked(robot: Robot, lock: dict[str, float | None]) -> Robot:
    """A joint with no position is welded at its neutral one."""
    if not lock:
        return robot
    return robot.lock({name: robot.neutral()[robot.q_slice(name)] if q is None else q for name, q in lock.items()})


def _fit(
    robot: Robot,
    log: Log,
    loaded: list[tuple[Log, tuple[float, str]]],
    drives: "Drives | None",
    only: str | None,
    fitting: dict[str, Any],
) -> tuple["Identification", "Drives | None"]:
    """Finds the gains from any log with a known payload, and then fits. A refusal comes with the log's own findings."""
    from torsor import identification

    parameters = None if only is None else only.replace(",", " ").split()
    try:
        for other, (mass, frame) in loaded:
            shared = {key: fitting[key] for key in ("spread", "smooth")}
            drives = identification.drive_gains(robot, log, other, mass, frame, drives=drives, **shared)
        rows = log.q, log.v, log.a, log.tau, log.t
        return identification.identify(robot, *rows, parameters=parameters, drives=drives, **fitting), drives
    except ArgumentError:
        say_findings((finding for finding in log.report if finding.code != "epoch"), aside=True)
        raise
