"""What a kinematic calibration gives."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ModelError
from torsor.files import file_name
from torsor.findings import Finding, Report
from torsor.identification.kinematic_chain import Chain, mended
from torsor.identification.tables import Table, with_doubt
from torsor.model import Joint
from torsor.records import read_only
from torsor.robot import Robot
from torsor.spatial import inverse


class ToolErrors(NamedTuple):
    """How far the model's tool is from the measured one, in metres and radians."""

    position: float
    """The RMS distance."""
    worst: float
    """The largest distance."""
    angle: float
    """The RMS angle. It is NaN if only positions were measured."""


class KinematicCalibration:
    """A robot with mended origins, and how well it fits. It prints as tables, and it pickles."""

    def __init__(
        self,
        robot: Robot,
        chain: Chain,
        x: Array,
        doubts: Array,
        before: ToolErrors,
        after: ToolErrors,
        findings: Iterable[Finding],
    ) -> None:
        self._fitted = [row for row in zip(chain.origins, x, doubts, strict=True) if row[0].part is not None]
        self._changes = {
            origin.part: origin.change(own) for origin, own, _ in self._fitted if origin.part and own.any()
        }
        self._robot = mended(robot, self._changes)
        self._instrument, self._marker = inverse(chain.steps[0]), chain.marker
        self._before, self._after = before, after
        self._report = Report(findings)

    def __repr__(self) -> str:
        errors = f"{1e3 * self._before.position:.3g} mm before, {1e3 * self._after.position:.3g} mm after"
        return f'<KinematicCalibration of "{self._robot.name}": {errors}>'

    def __str__(self) -> str:
        return "\n\n".join([*map(str, calibration_tables(self)), str(self._report)])

    @property
    def robot(self) -> Robot:
        """A mended copy. Its origins include the zero offsets, so it takes `q` as the encoders read it."""
        return self._robot

    @property
    def before(self) -> ToolErrors:
        """The errors of the model as it was, with any instrument and marker placed as well as they can be.

        It has the RMS and the `worst` error in `position`, and the RMS `angle`.
        """
        return self._before

    @property
    def after(self) -> ToolErrors:
        """The errors of each measurement in a fit that did not have it. They include the instrument's noise."""
        return self._after

    @property
    def offsets(self) -> Mapping[str, float]:
        """How much further each joint is than its encoder reads, in rad or m. One that is unrevealed is left out."""
        zeros = ((o.part, x[o.zero], doubt[o.zero]) for o, x, doubt in self._fitted if o.zero is not None)
        return {part.name: float(value) for part, value, doubt in zeros if part and doubt < np.inf}

    @property
    def changes(self) -> Mapping[str, Array]:
        """(4, 4) for each joint or frame that was changed: its new pose in its old one."""
        return {part.name: read_only(change) for part, change in self._changes.items()}

    @property
    def instrument(self) -> Array:
        """(4, 4): the instrument's pose in the world."""
        return read_only(self._instrument)

    @property
    def marker(self) -> Array:
        """(4, 4): the marker's pose in the frame."""
        return read_only(self._marker)

    @property
    def report(self) -> Report:
        """How much was revealed, what was left out, and any reason to doubt the fit."""
        return self._report

    def save(self, path: str | os.PathLike[str]) -> Report:
        """Writes the mended robot, as `Robot.save` does.

        From a plain URDF to another, it is a copy of that file in which only the mended origins differ.
        """
        from torsor.formats.urdf.writer.patching import write_moved
        from torsor.formats.writing import format_of
        from torsor.identification.saving import mesh_paths

        out = file_name(path)
        joints = {part: change for part, change in self._changes.items() if isinstance(part, Joint)}
        source, *others = {origin.part.file for origin, _, _ in self._fitted if origin.part}
        if format_of(out, None) == "urdf" and source and not others and len(joints) == len(self._changes):
            with contextlib.suppress(ModelError):  # It is not a plain URDF, or these joints have been edited since.
                write_moved(source, out, joints)
                return Report(mesh_paths(self._robot, source, out))
        return self._robot.save(out)


def calibration_tables(fit: KinematicCalibration) -> list[Table]:
    errors = [
        [name, *(f"{1e3 * x:.3g}" if np.isfinite(x) else "-" for x in sizes)]
        for name, sizes in (("before", fit.before), ("after", fit.after))
    ]
    rows = []
    for origin, x, doubts in fit._fitted:
        is_zero = np.arange(6) == origin.zero
        zero = [with_doubt(1e3 * x[k], 1e3 * doubts[k]) for k in np.flatnonzero(is_zero & (doubts < np.inf))]
        rest = np.split(x * ~is_zero, 2)[::-1]
        sizes = [f"{1e3 * np.linalg.norm(part):.3f}" if part.any() else "-" for part in rest]
        rows.append([origin.part.name if origin.part else "", *(zero or "-"), *sizes])
    return [
        Table(["error", "RMS [mm]", "worst [mm]", "angle [mrad]"], errors, "After: of fits that left each one out."),
        Table(
            ["origin", "zero offset", "shift [mm]", "turn [mrad]"], rows, "Offsets in mrad or mm. - is left as it was."
        ),
    ]
