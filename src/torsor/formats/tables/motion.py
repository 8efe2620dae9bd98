"""Reads a robot's motion from a table with a column for the time and for each joint."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, positive
from torsor.errors import ModelError, counted, quoted
from torsor.files import file_name
from torsor.findings import Finding
from torsor.formats.tables.column_maps import has_currents, mapped_table
from torsor.formats.tables.columns import TIME, TORQUE, Meaning, Names, Reading, labels
from torsor.formats.tables.reading import Table
from torsor.formats.tables.units import parse_unit
from torsor.model import Model

_QUANTITIES = {TIME: "time", 0: "position", 1: "velocity", 2: "acceleration", TORQUE: "torque"}
_EFFORTS = {"angle": "torque", "length": "force"}
_EXAMPLES = {
    "time": ("s", "ms"),
    "angle": ("rad", "deg"),
    "length": ("m", "mm"),
    "torque": ("Nm", "mNm"),
    "force": ("N", "kN"),
    "current": ("A", "mA"),
    "number": ("1",),
}
_LEAST_NEW = 0.9  # Of the rows. Where more repeat a time, the clock is too coarse, and that is an error.
_SHORTEST_STEP = 0.999e-9
_LATEST_SECOND = 1e11  # The year 5000. A clock that reads more counts something shorter than seconds.


class Motion(NamedTuple):
    """A motion in SI units and the robot's order.

    The columns of `v`, `a` and `tau` that the file does not have are NaN.
    """

    t: Array
    q: Array
    v: Array
    a: Array
    tau: Array
    findings: list[Finding]


class _Column(NamedTuple):
    meaning: Meaning
    number: int
    unit: str | None
    values: Array


@np.errstate(over="ignore", invalid="ignore")  # What overflows is refused.
def read_motion(
    path: str | os.PathLike[str],
    model: Model,
    *,
    degrees: bool = False,
    gaps: bool = False,
    commands: int | None = None,
    columns: Mapping[str, Any] | None = None,
    rate: float | None = None,
    currents: bool = False,
    optional: Collection[str] = (),
) -> Motion:
    """Reads a motion from a table. With `degrees`, angles whose column gives no unit are in degrees.

    With `gaps`, a cell with no reading is NaN, and rows that lack a position or repeat a time are left out.
    A table of `commands`, 0 for positions or TORQUE, needs only those, and only of the actuated joints. The joints that
    are `optional` may be missing. `columns`, `rate` and `currents` are as for `read_log`.
    """
    coordinates = model.coordinates
    names = Names(coordinates, commands or 0, currents=currents or has_currents(columns))
    rate = None if rate is None else positive(rate, "rate")
    findings = []
    if columns is None:
        table = Table(file_name(path), names.count)
        spoken = table.header
    else:
        table, spoken = mapped_table(file_name(path), columns, names, coordinates)
    has_joints = any(min(r.meanings).order == (commands or 0) for r in map(names.read, spoken) if r is not None)
    if not has_joints and names.allow_numbers(spoken):
        findings.append(_note(table, "numbered-columns", "the numbered columns are taken in the robot's own order."))
    joints = [
        name for name in (coordinates.joints if commands is None else model.actuated_joints) if name not in optional
    ]
    found = _assign(table, list(map(names.read, spoken)), model, commands or 0, joints, is_timed=rate is None)
    used = {column for column, _ in found.values()}
    if ignored := [name for k, name in enumerate(table.header) if name and k not in used]:
        findings.append(_note(table, "ignored", f"these columns are not used: {quoted(ignored)}."))

    wanted = [column for column, _ in found.values()]
    unit_row = table.take_row_if(lambda cells: _are_units(cells, wanted))
    numbers, lines, epoch = table.numbers(wanted, clock=None if rate else found[Meaning(TIME, 0)][0], blanks=gaps)
    if not len(numbers):
        raise ModelError("there are no rows below the header.", table.file, table.header_line)
    if rate:
        numbers = np.column_stack([numbers, np.arange(len(numbers)) / rate])
        found[Meaning(TIME, 0)] = 0, Reading(frozenset(), "s", bare=False)
    if gaps and not (kept := _usable(table, numbers, found)).all():
        message = f"{counted(int((~kept).sum()), 'row')} with a repeated time or a missing position left out."
        findings.append(_note(table, "dropped", message))
        numbers, lines = numbers[kept], lines[kept]
    units = [reading.unit or (unit_row[column] if unit_row else None) for column, reading in found.values()]
    given = zip(found.items(), units, numbers.T, strict=True)
    cells = [_Column(meaning, column, unit, values) for (meaning, (column, _)), unit, values in given]
    arrays, notes = _in_si_units(table, model, cells, lines, epoch, degrees=degrees, currents=names.has_currents)
    findings += notes
    if epoch:
        findings.append(_note(table, "epoch", f"times are counted from the first row's, {epoch:.19g}."))
    _check_times(table, arrays[TIME][:, 0], lines)
    return Motion(arrays[TIME][:, 0], arrays[0], arrays[1], arrays[2], arrays[TORQUE], findings)


def _in_si_units(
    table: Table, model: Model, columns: list[_Column], lines: Array, epoch: float, *, degrees: bool, currents: bool
) -> tuple[dict[int, Array], list[Finding]]:
    """An array for each order, which is NaN where there is no column, and what is doubtful about the units."""
    coordinates = model.coordinates
    rows = len(lines)
    findings = []
    rates = list(_kinds(model, 1))
    kinds = (
        list(_kinds(model, 0)),
        rates,
        rates,
        ["current" if currents else _EFFORTS[kind] for kind in rates],
    )
    reach = [x for joint in coordinates.joints.values() for x in np.abs(joint.bounds).max(axis=0).tolist()]
    arrays = {TIME: np.empty((rows, 1)), 0: np.full((rows, coordinates.nq), np.nan)}
    arrays |= {order: np.full((rows, coordinates.nv), np.nan) for order in (1, 2, TORQUE)}
    for meaning, column, unit, values in columns:
        kind = "time" if meaning.order == TIME else kinds[meaning.order][meaning.entry]
        if unit:
            values = values * _size(table, column, unit, kind, meaning.order if meaning.order in (1, 2) else 0)
        elif kind == "time":
            findings += _check_seconds(table, column, values, epoch)
        elif kind == "angle" and degrees:
            values = np.radians(values)
        elif kind == "angle" and meaning.order == 0:
            _check_radians(table, column, values, lines, reach[meaning.entry])
        _check_finite(table, column, values, lines)
        arrays[meaning.order][:, meaning.entry] = values
    return arrays, findings


def _assign(
    table: Table, read: list[Reading | None], model: Model, order: int, joints: list[str], *, is_timed: bool
) -> dict[Meaning, tuple[int, Reading]]:
    """The column of each thing that the table has. It must have this order of these joints, and perhaps the time."""

    def error(message: str) -> ModelError:
        return ModelError(message, table.file, table.header_line)

    columns: dict[Meaning, tuple[int, Reading]] = {}
    readings = [
        (k, reading) for k, reading in enumerate(read) if reading and (is_timed or min(reading.meanings).order != TIME)
    ]
    for column, reading in sorted(readings, key=lambda pair: pair[1].bare):
        meaning, *others = sorted(reading.meanings)
        if others:
            options = [f"{_QUANTITIES[m.order]} of {labels(model.coordinates, m.order)[m.entry]}" for m in others]
            first = f"{_QUANTITIES[meaning.order]} of {labels(model.coordinates, meaning.order)[meaning.entry]}"
            raise error(
                f'column "{table.header[column]}" may be the {" or the ".join([first, *options])}. Name it as q_JOINT.'
            )
        if meaning not in columns:
            columns[meaning] = column, reading
        elif reading.bare == columns[meaning][1].bare:
            both = quoted(table.header[k] for k in (columns[meaning][0], column))
            raise error(f"the columns {both} both give the same {_QUANTITIES[meaning.order]}. Keep one.")
    places = model.coordinates.places
    every = list(enumerate(labels(model.coordinates, order)))
    needed = [pair for joint in joints for pair in every[places[joint].v if order else places[joint].q]]
    missing = [name for entry, name in needed if Meaning(order, entry) not in columns]
    if is_timed and Meaning(TIME, 0) not in columns:
        missing.insert(0, "time")
    if missing:
        advice = "If the rows are evenly spaced, give their rate in Hz with rate= or --rate."
        advice = advice if missing == ["time"] else "Or say where each is, with columns= or --columns."
        raise error(
            f"there is no column for {quoted(missing)}. The table needs a header row that names each, and this "
            f"one has {quoted(name[:40] for name in table.header)}. {advice}"
        )
    return columns


def _usable(table: Table, numbers: Array, columns: dict[Meaning, tuple[int, Reading]]) -> Array:
    """The rows that have every position, and a time of their own. `numbers` has `columns`, in their order."""
    orders = np.array([meaning.order for meaning in columns])
    is_blank = np.isnan(numbers) & (orders == 0)
    if not (kept := ~is_blank.any(axis=1)).any():
        emptiest = table.header[list(columns.values())[is_blank.sum(axis=0).argmax()][0]]
        raise ModelError(f'no row has every position: column "{emptiest}" is empty.', table.file, table.header_line)
    is_new = np.diff(numbers[kept, orders.argmin()], prepend=np.nan) != 0
    if is_new.mean() > _LEAST_NEW:
        kept[kept] = is_new
    return np.asarray(kept)


def _kinds(model: Model, order: int) -> Iterator[str]:
    """What each entry of q, or of v, measures."""
    for joint in model.coordinates.joints.values():
        for motion in joint.motions:
            kinds = ["angle" if s[:3].any() else "length" for s in motion.S]
            has_quaternion = order == 0 and len(motion.neutral) > len(kinds)
            yield from ["length"] * kinds.count("length") + ["number"] * 4 if has_quaternion else kinds


def _are_units(cells: list[str], wanted: list[int]) -> bool:
    given = [cells[column] for column in wanted if column < len(cells) and cells[column] not in ("", "1")]
    return len(cells) > max(wanted) and bool(given) and all(map(parse_unit, given))


def _size(table: Table, column: int, text: str, kind: str, order: int) -> float:
    unit = parse_unit(text)
    if unit is None or (unit.kind, unit.order) != (kind, order):
        advice = " or ".join(example + ("", "/s", "/s^2")[order] for example in _EXAMPLES[kind])
        message = f'column "{table.header[column]}" cannot be in "{text}". Give it in {advice}.'
        raise ModelError(message, table.file, table.header_line)
    return unit.size


def _check_seconds(table: Table, column: int, t: Array, epoch: float) -> list[Finding]:
    """Checks that a time with no unit is in seconds."""
    name = table.header[column]
    advice = f'If it is not in seconds, call it "{name} [ms]" or "{name} [ns]"; if it is, "{name} [s]".'
    if abs(epoch) > _LATEST_SECOND:
        raise ModelError(f'column "{name}" starts at {epoch:.3g}. {advice}', table.file, table.header_line)
    if len(t) > 1 and (step := np.median(np.diff(t))) >= 1:
        message = f"the rows are {step:g} s apart. {advice}"
        return [Finding("warning", "slow-clock", message, None, table.file, table.header_line)]
    return []


def _check_radians(table: Table, column: int, angles: Array, lines: Array, limit: float) -> None:
    row = int(np.argmax(np.abs(angles)))
    if limit > 0 and abs(angles[row]) > max(limit, math.pi) + math.pi:
        name = table.header[column]
        raise ModelError(
            f'column "{name}" reaches {angles[row]:g}, far past the joint\'s limit of {limit:g} rad. If the angles '
            f'are in degrees, give --degrees or degrees=True, or call it "{name} [deg]"; if not, call it '
            f'"{name} [rad]".',
            table.file,
            int(lines[row]),
        )


def _check_finite(table: Table, column: int, values: Array, lines: Array) -> None:
    """A finite cell can overflow in SI units, or when the epoch is taken off."""
    for row in np.flatnonzero(np.isinf(values))[:1]:
        message = f'column "{table.header[column]}" is too large to be a number. Mend the cell or delete the row.'
        raise ModelError(message, table.file, int(lines[row]))


def _check_times(table: Table, t: Array, lines: Array) -> None:
    (stuck,) = np.nonzero(np.diff(t) < _SHORTEST_STEP)
    if len(stuck):
        row = stuck[0] + 1
        how = "runs backwards," if t[row] < t[row - 1] else "goes"
        message = f"the time {how} from {t[row - 1]:.15g} s to {t[row]:.15g} s."
        raise ModelError(f"{message} It must rise in each row, by 1 ns at least.", table.file, int(lines[row]))


def _note(table: Table, code: str, message: str) -> Finding:
    return Finding("info", code, message, None, table.file, table.header_line)
