"""What `torsor identify` says of a fit."""

from pathlib import Path
from typing import Any

from torsor.cli import options
from torsor.cli.display import say, say_findings, say_json, say_table
from torsor.findings import Finding
from torsor.identification import Drives, Identification
from torsor.identification.results import tables_of
from torsor.identification.tables import with_doubt
from torsor.robot import Robot
from torsor.simulation.recording.logs import Log

_Gains = list[tuple[str, float, float]]  # Each motor's name, the gain that was found, and its uncertainty.


def tell_fit(
    robot: Robot,
    log: Log,
    fit: Identification,
    drives: Drives | None,
    findings: list[Finding],
    *,
    out: str | None,
    plot: str | None,
    as_json: bool,
) -> None:
    """Prints a fit as tables or as JSON. `drives` are given only if their gains were found from the logs."""
    names = robot.model.coordinates.labels(velocities=True)
    found = list(zip(names, drives.gains, drives.uncertainty, strict=True)) if drives else []
    seconds = log.t[-1] - log.t[0]
    if as_json:
        facts = {"robot": robot.name, "rows": len(log.t), "seconds": seconds, "out": out}
        say_json(facts | _facts(robot, fit, found) | {"findings": [*robot.report, *findings]})
        return
    say(f"{robot.name}: {len(log.t):,} rows over {seconds:.6g} s\n")
    _say_fit(fit, found)
    say_findings(findings)
    options.mention_report(robot.report)
    for file in filter(None, (out, plot)):
        say(f"Wrote {Path(file)}")


def _say_fit(fit: Identification, found: _Gains) -> None:
    if found:
        say_table(["motor", "gain"], [[name, with_doubt(gain, doubt)] for name, gain, doubt in found])
        say("The motor's torque for a unit of what is logged, before any --ratio.\n")
    for header, cells, note in tables_of(fit):
        say_table(header, cells)
        say(note and f"{note}\n")


def _facts(robot: Robot, fit: Identification, found: _Gains) -> dict[str, Any]:
    names = robot.model.coordinates.labels(velocities=True)
    doubts = fit.uncertainty
    unrevealed = fit.unrevealed
    errors = fit.errors._asdict()
    gains = {name: {"value": gain, "uncertainty": doubt} for name, gain, doubt in found}
    return ({"gains": gains} if gains else {}) | {
        "joints": [{"name": name} | {key: x[k] for key, x in errors.items()} for k, name in enumerate(names)],
        "parameters": {
            name: {"was": robot.parameters.get(name), "value": value, "uncertainty": doubts[name]}
            for name, value in fit.parameters.items()
        },
        "unrevealed": unrevealed,
    }
