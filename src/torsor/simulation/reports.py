"""What a simulation has to tell its user: physics that its model lost, and steps that were left far from the laws."""

from collections.abc import Iterable

import numpy as np

from torsor.collision.link_geoms import MISSING
from torsor.errors import place, warn
from torsor.findings import Finding
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.solver.strategy import FAR_OFF

_LOSSES = {"unsupported", "bad-mimic", "lost-fluid", MISSING}


def warn_of_losses(findings: Iterable[Finding]) -> None:
    """Gives one warning if any of a world's findings is of physics that was left out."""
    lost = [f for f in findings if f.code in _LOSSES or (f.code == "bad-shape" and "<collision>" in f.message)]
    _warn_once("The model lost some of its physics.", lost)


def warn_of_inertias(findings: list[Finding]) -> None:
    """Gives one warning for all of the findings of `with_link_inertias`."""
    _warn_once("The model lacks an inertia.", findings)


def _warn_once(summary: str, findings: list[Finding]) -> None:
    for first in findings[:1]:
        more = f" sim.report has this and {len(findings) - 1:,} more." if len(findings) > 1 else ""
        warn(f"{summary} {place(first.file, first.line)}{first.message}{more}")


def far_off(states: WorldArrays) -> list[Finding]:
    """The finding of all the steps so far that were left far off, if there are any."""
    rows = states.rows
    worlds = np.flatnonzero(rows["far_off"])
    if not len(worlds):
        return []
    first = rows[worlds[np.argmin(rows["first_far_off"][worlds])]]
    name = states.layout.movers[first["first_culprit"]].name
    count = rows["far_off"].sum()
    worst = rows["worst_residual"].max()
    steps = f"{count:,} steps were" if count > 1 else "A step was"
    how = f"by up to {worst:.2g} m/s" if worst > FAR_OFF else "being too fast to split finely enough"
    where = f" in {len(worlds):,} of the worlds" if states.count > 1 else ""
    when = f"{first['first_far_off'] * states.layout.dt:.6g} s"
    message = (
        f'{steps} left far from the laws of motion{where}, {how}. The first was at {when}, around "{name}". Shorten dt.'
    )
    return [Finding("warning", "far-off", message, name)]
