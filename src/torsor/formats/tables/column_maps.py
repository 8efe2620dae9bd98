"""Opens a table whose columns the user names, since it has no header or one in words of its own."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from torsor.errors import ArgumentError, ModelError, quoted, suggestion
from torsor.formats.tables.columns import Names, labels, loosely, order_of
from torsor.formats.tables.numerals import is_numeral
from torsor.formats.tables.reading import Table
from torsor.formats.tables.units import parse_unit
from torsor.model.coordinates import Coordinates

_WITH_UNIT = re.compile(r"(.*?)\s*([\[(][^\[\]()]*[\])])?", re.DOTALL)


def has_currents(columns: Any) -> bool:
    """Whether a map names the motors' currents."""
    words = (re.split(r"[\W_]+", key.casefold()) for key in columns) if _is_map(columns) else ()
    return any("current" in each for each in words)


def mapped_table(file: str, columns: Any, names: Names, coordinates: Coordinates) -> tuple[Table, list[str]]:
    """The table, and what each of its columns is to be read as.

    `columns` has the number or the header's name of each column, by a name that `names` knows. By a quantity such as
    "q", it has a list of them in the robot's order.
    """
    if not _is_map(columns):
        raise ArgumentError('columns says where each thing is, as {"time": 0, "q": range(1, 7)}.')
    places: dict[int | str, str] = {}
    for name, place in _entries(columns, names, coordinates):
        if places.setdefault(place, name) != name:
            raise ArgumentError(f"columns gives column {place!r} for both {quoted([places[place], name])}.")
    titles = {loosely(place) for place in places if isinstance(place, str)}
    numbers = [place for place in places if isinstance(place, int)]
    if titles:
        table = Table(file, lambda cells: len(titles.intersection(map(loosely, cells))))
    else:
        table = Table(file, lambda cells: _is_data(cells, numbers), has_header=False)
    if max(numbers, default=0) >= len(table.header):
        message = f"there is no column {max(numbers)}: this row has {len(table.header)}, and they count from 0."
        raise ModelError(message, file, table.header_line)
    taken = {meaning for name in places.values() if (reading := names.read(name)) for meaning in reading.meanings}
    spoken = [name if (own := names.read(name)) and not own.meanings & taken else "" for name in table.header]
    for place, name in places.items():
        k = place if isinstance(place, int) else _find(table, place)
        unit = _split(table.header[k])[1]
        spoken[k] = f"{name} {unit}" if parse_unit(unit) and not _split(name)[1] else name
        table.header[k] = table.header[k] if titles else name
    return table, spoken


def _is_map(columns: Any) -> bool:
    return isinstance(columns, Mapping) and bool(columns) and all(isinstance(key, str) for key in columns)


def _split(name: str) -> tuple[str, str]:
    """A name, and the unit in brackets after it."""
    match = _WITH_UNIT.fullmatch(name.strip())
    assert match is not None
    return match[1], match[2] or ""


def _entries(columns: Mapping[str, Any], names: Names, coordinates: Coordinates) -> Iterator[tuple[str, int | str]]:
    for key, given in columns.items():
        is_one = isinstance(given, str) or not np.iterable(given)
        word, unit = _split(key)
        wanted = [key]
        if not (is_one and names.read(key)):
            if (order := order_of(word, currents=names.has_currents)) is None:
                known = ["time", "q", "v", "a", "tau", "current", *labels(coordinates, 0)]
                raise ArgumentError(f'columns has "{key}", which is no quantity or joint. {suggestion(word, known)}')
            wanted = [f"{word}_{label} {unit}".strip() for label in labels(coordinates, order)]
        if not is_one and len(given if hasattr(given, "__len__") else (given := list(given))) != len(wanted):
            raise ArgumentError(f'columns["{key}"] must have {len(wanted)} columns, one a joint, not {len(given)}.')
        if is_one and len(wanted) > 1:
            raise ArgumentError(f'columns["{key}"] must be a list of {len(wanted)} columns, one a joint.')
        for name, place in zip(wanted, [given] if is_one else given, strict=True):
            if not isinstance(place, str) and (
                isinstance(place, bool) or not isinstance(place, int | np.integer) or place < 0
            ):
                raise ArgumentError(f'columns["{key}"] has {place!r}. A column is a name, or a number from 0.')
            yield name, place if isinstance(place, str) else int(place)


def _is_data(cells: list[str], wanted: list[int]) -> bool:
    """Whether most of the wanted cells are numbers, and are not a header that numbers the columns."""
    named = cells[1:] if not cells[0] else cells
    is_count = len(named) > 2 and named == [str(k) for k in range(len(named))]
    return not is_count and 2 * sum(k < len(cells) and is_numeral(cells[k]) for k in wanted) > len(wanted)


def _find(table: Table, title: str) -> int:
    exact = [k for k, name in enumerate(table.header) if name == title]
    if len(found := exact or [k for k, name in enumerate(table.header) if loosely(name) == loosely(title)]) != 1:
        fault = "more than one" if found else "no"
        advice = "Give its number." if found else suggestion(title, table.header)
        raise ModelError(f'the header has {fault} column "{title}". {advice}', table.file, table.header_line)
    return found[0]
