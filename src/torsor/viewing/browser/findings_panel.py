"""The findings that the viewer lists."""

import dataclasses
import html
from collections import Counter
from pathlib import PurePath

import viser

from torsor.errors import counted
from torsor.findings import Finding, Report
from torsor.geometry import Mesh
from torsor.limits import MAX_LISTED_FINDINGS
from torsor.model import Geometry, Model
from torsor.model.audit import INERTIA_FAULTS, audit
from torsor.model.embedded_meshes import is_placeholder
from torsor.model.extents import Extents
from torsor.model.scene import Body, PlacedRobot, Scene, findings_in, owners
from torsor.simulation.build.entity_layout import body_model

_COLORS = {"error": "#d32f2f", "warning": "#b26a00", "info": "#777"}  # The worst first.
_LOST = Mesh("lost.stl", tried=("lost.stl",))


def audited(scene: Scene, known: Report) -> Report:
    """The findings, with what `torsor check` adds.

    In a world, what cannot move needs no inertia, and is passed over. A recording's file has the loader's findings,
    and a model that no longer knows its lines, so what is said of a part is not said again.
    """
    robots = [thing for thing in scene.things if isinstance(thing, PlacedRobot)]
    told = {(finding.name, finding.code) for finding in known}
    found = [
        finding
        for robot in robots
        if len(robot.q) or len(scene.things) == 1
        for finding in findings_in(robot.name, _audit_robot(robot.model))
        if finding.code != "bad-mesh" and (finding.name, finding.code) not in told  # Drawing tells of meshes.
    ]
    movers = [thing for thing in scene.things if not isinstance(thing, Body) or thing.kind != "static"] or scene.things
    if len(movers) == 1 and isinstance(body := movers[0], Body):  # The file of a model with one link.
        said = {"bad-mesh", *(finding.code for finding in known)}
        found += (finding for finding in _audit_body(body) if finding.code not in said)
    return Report(dict.fromkeys([*known, *found]))


def _audit_robot(model: Model) -> Report:
    """The cube that a recording has for a lost mesh says nothing of a link's size, so it is a lost mesh again."""

    def restored(shapes: tuple[Geometry, ...]) -> tuple[Geometry, ...]:
        return tuple(Geometry(_LOST, each.pose) if is_placeholder(each) else each for each in shapes)

    links = (
        dataclasses.replace(k, visuals=restored(k.visuals), collisions=restored(k.collisions)) for k in model.links
    )
    model = dataclasses.replace(model, links=tuple(links))
    return audit(model, Extents(model))


def _audit_body(body: Body) -> Report:
    if (own := body.mass_properties) is None:
        return Report(())
    mass = {"mass": own.mass, "center_of_mass": own.center_of_mass, "inertia": own.inertia.matrix}
    model = body_model(body.name, is_static=False, visuals=body.drawn, collisions=body.shapes, **mass)
    return audit(model, Extents(model))


def faulty_links(report: Report) -> set[str]:
    codes = (*INERTIA_FAULTS, "implausible-density")
    names = {each.name for each in report if each.name and each.code in codes and each.severity != "info"}
    return names.union(*map(owners, names))  # A body goes by its model's name, and a finding by its link's.


def list_findings(gui: viser.GuiApi, report: Report) -> None:
    counts = Counter(each.severity for each in report)
    worst_first = list(_COLORS)
    title = f"Findings: {counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}"
    listed = sorted(report, key=lambda each: worst_first.index(each.severity))[:MAX_LISTED_FINDINGS]
    rest = f"<p>And {len(report) - len(listed):,} more.</p>" if len(report) > len(listed) else ""
    rows = "".join(map(_row, listed)) + rest or "None."
    with gui.add_folder(title, expand_by_default=counts["error"] + counts["warning"] > 0):
        gui.add_html(f'<div style="font-size:0.75em;padding:0 1em 0.5em;overflow-wrap:anywhere">{rows}</div>')


def _row(finding: Finding) -> str:
    text = str(dataclasses.replace(finding, file=finding.file and PurePath(finding.file).name))
    return f'<p style="margin:0.5em 0;color:{_COLORS[finding.severity]}">{html.escape(text)}</p>'
