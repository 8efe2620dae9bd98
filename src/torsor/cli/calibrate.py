"""`torsor calibrate`."""

from pathlib import Path
from typing import Any

import click

from torsor.cli import options
from torsor.cli.display import say, say_findings, say_json, say_table
from torsor.formats.tables.poses import read_poses
from torsor.formats.writing import format_of
from torsor.robot import Robot


@click.command()
@options.with_robot
@click.argument("poses_file", metavar="POSES")
@click.option("--frame", required=True, metavar="NAME", help="The link or frame that was measured.")
@click.option("--out", metavar="FILE", help="Write the mended robot, as .urdf, .sdf or MJCF .xml.")
@click.option("--instrument", is_flag=True, help="The measurements are in an instrument's own frame: find that too.")
@click.option("--marker", is_flag=True, help="They are of a marker somewhere on the frame: find its place too.")
@click.option("--offsets-only", is_flag=True, help="Fit the joints' zeros, and leave the rest of their origins.")
@click.option(
    "--spread",
    type=options.Number(zero=False),
    default=0.002,
    show_default=True,
    help="About how far off an origin may be, in metres.",
)
@options.degrees
@options.columns
@options.as_json
def calibrate(
    robot: Robot,
    robot_file: str,
    poses_file: str,
    *,
    frame: str,
    out: str | None,
    degrees: bool,
    columns: dict[str, Any] | None,
    as_json: bool,
    **fitting: Any,
) -> None:
    """Mend joint origins and zero offsets from measured tool poses.

    POSES is a CSV file with a column for each joint that moves the frame, and x, y and z for where that was measured to
    be. With qw, qx, qy and qz, its orientation counts too.

    \b
    Example:
      torsor calibrate ur5.urdf poses.csv --frame tool0 --out mended.urdf
      torsor calibrate ur5.urdf tracker.csv --frame tool0 --instrument --marker
    """
    from torsor.identification import calibrate_kinematics  # Other commands have no use for SciPy.
    from torsor.identification.kinematic_chain import leaders_of, path_to
    from torsor.identification.kinematic_results import calibration_tables

    options.check_outputs([out], [robot_file, poses_file, *robot.model.mesh_files])
    if out is not None:
        format_of(out, None)
    joints = [robot.model.coordinates.joints[name] for name in leaders_of(robot, path_to(robot, frame))]
    q, measured, notes = read_poses(poses_file, joints, degrees=degrees, columns=columns)
    fit = calibrate_kinematics(robot, q, measured, frame, **fitting)
    findings = [*notes, *fit.report, *([] if out is None else fit.save(out))]
    places = {name: getattr(fit, name) for name in ("instrument", "marker") if fitting[name]}
    if as_json:
        facts = {"robot": robot.name, "rows": len(q), "out": out, "offsets": fit.offsets, "changes": fit.changes}
        errors = {"before": fit.before._asdict(), "after": fit.after._asdict()}
        say_json(facts | errors | places | {"findings": [*robot.report, *findings]})
        return
    say(f"{robot.name}: {len(q):,} {'positions' if measured.ndim == 2 else 'poses'} of {frame}\n")
    for header, rows, note in calibration_tables(fit):
        say_table(header, rows)
        say(f"{note}\n")
    for name, X in places.items():
        say(f"The {name} is at {', '.join(f'{x:.5f}' for x in X[:3, 3])} m.")
    say_findings(findings)
    options.mention_report(robot.report)
    if out is not None:
        say(f"Wrote {Path(out)}")
