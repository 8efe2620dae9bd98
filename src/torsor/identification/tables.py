"""An identification's errors and parameters, as tables to read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.identification.base_parameters import TERMS, Regression
from torsor.model.joints import FRICTION_LAW

_NOTES = (
    "RMS in N m, or N for a slider, on a fifth of the log that was held out.",
    "In SI units, ± one standard deviation. The log says little of what is marked ?.",
)


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str

    def __str__(self) -> str:
        first, *widths = (max(map(len, column)) for column in zip(self.header, *self.rows, strict=True))
        lines = [[row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in (self.header, *self.rows)]
        return "\n".join([*("  ".join(line).rstrip() for line in lines), self.note]).rstrip()


def tables(
    regression: Regression,
    errors: Sequence[Array],
    values: Mapping[str, Array],
    doubts: Mapping[str, Array],
    unrevealed: Mapping[str, Array],
) -> list[Table]:
    """The tables of the errors, of the joints and of the links, leaving out one of which nothing was fitted."""

    def cell(name: str, entry: int = 0) -> str:
        value, doubt = np.ravel(values[name])[entry], np.ravel(doubts[name])[entry]
        return with_doubt(value, doubt) + ("?" if unrevealed[name][entry] else " ")

    robot = regression.robot
    found = []
    names = robot.model.coordinates.labels(velocities=True)
    owners = robot.model.coordinates.owners()
    for group in (TERMS, FRICTION_LAW):
        if terms := [term for term in group if f"{owners[0]}.{term}" in values]:
            rows = [
                [name, *(cell(f"{joint}.{term}", k - owners.index(joint)) for term in terms)]
                for k, (name, joint) in enumerate(zip(names, owners, strict=True))
            ]
            found.append(Table(["joint", *terms], rows, ""))
    if regression.motors and regression.motor_terms:
        rows = [[name, *(cell(f"{name}.{term}") for term in regression.motor_terms)] for name in regression.motors]
        found.append(Table(["coupled motor", *regression.motor_terms], rows, ""))
    if regression.links:
        rows = [
            [link, _figure(robot.parameters.get(f"{link}.mass", np.nan)), cell(f"{link}.mass")]
            + [cell(f"{link}.center_of_mass", axis) for axis in range(3)]
            for link in regression.links
        ]
        found.append(Table(["link", "mass before", "mass", "centre: x", "y", "z"], rows, ""))
    rows = [
        [name, *map(_figure, (torque, before, after)), f"{after / torque:.1%}" if torque > 0 else "-"]
        for name, torque, before, after in zip(names, *errors, strict=True)
    ]
    header = ["joint", "torque", "error before", "error after", "share"]
    return [Table(header, rows, _NOTES[0]), *found[:-1], found[-1]._replace(note=_NOTES[1])]


def with_doubt(value: float, doubt: float) -> str:
    """A number to the second digit of its standard deviation."""
    places = int(np.clip(1 - np.floor(np.log10(doubt + 1e-30)), 0, 6))
    return f"{round(value, places) + 0.0:.{places}f} ± {doubt:.{places}f}"


def _figure(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.4g}"
