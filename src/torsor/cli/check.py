"""`torsor check`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from torsor.cli import options
from torsor.cli.display import progress, say, say_findings, say_json
from torsor.errors import counted
from torsor.findings import Report
from torsor.formats.output import check_output
from torsor.robot import load


@click.command()
@click.argument("robot_file", metavar="ROBOT")
@options.packages
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--fix", "out", metavar="OUT", help="Write a copy with the faulty inertias replaced, and nothing else.")
@click.option(
    "--density",
    type=options.Number(zero=False),
    help="With --fix: give links that have shapes but no mass one at this density, in kg/m^3.",
)
@options.as_json
def check(robot_file: str, packages: Any, strict: bool, out: str | None, density: float | None, as_json: bool) -> None:
    """Check a robot's inertias, limits and meshes.

    The status is 1 if there is an error, so that it serves in CI. With --fix, it is 1 if one is left in the copy.

    \b
    Example:
      torsor check arm.urdf --fix arm_fixed.urdf
    """
    from torsor.formats.urdf.patching import write_repaired  # Other commands have no use for reading meshes.
    from torsor.model.audit import FAULTS, Audit

    if density is not None and out is None:
        raise click.UsageError("--density goes with --fix.")
    if out is not None:
        check_output(out, [robot_file])
    robot = load(robot_file, packages=packages)
    with progress("Reading the meshes"):
        audit = Audit(robot.model)
        report = Report([*robot.report, *audit.findings])
        faulty = {finding.name for finding in report if finding.code in FAULTS and finding.severity != "info"}
        candidates = {
            link.name: audit.repair(link, density) for link in robot.model.links if out and link.name in faulty
        }
    repairs = {name: repair for name, repair in candidates.items() if repair is not None}
    if out is not None:
        write_repaired(robot_file, out, repairs)
    left = Counter(f.severity for f in report if not (f.code in FAULTS and f.name in repairs))
    failed = bool(left["error"] or (strict and left["warning"]))

    if as_json:
        fixed = [{"link": name, **repair._asdict()} for name, repair in repairs.items()]
        say_json({"robot": robot.name, "passed": not failed, "findings": report, "fixed": fixed, "out": out})
    else:
        say_findings(report)
        counts = Counter(finding.severity for finding in report)
        say(f"{robot_file}: {counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}")
        for name, repair in candidates.items():
            say(
                f'link "{name}": '
                + (f"inertia {repair.how}" if repair else "left as it is: it lacks a mass, or shapes that make a solid")
            )
        if out is not None:
            moved = Path(out).absolute().parent != Path(robot_file).absolute().parent
            advice = " Its mesh paths are as they were, so it may need to stand beside the original." if moved else ""
            say(f"Wrote {out}, with {counted(len(repairs), 'inertia')} replaced.{advice}")
    if failed:
        raise SystemExit(1)
