"""Finds the header of a table in any dialect, and reads the columns that are wanted as numbers."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from torsor.arguments import Array
from torsor.errors import ModelError
from torsor.files import read_text
from torsor.formats.tables.numerals import Numerals, is_numeral
from torsor.limits import MAX_TABLE_FILE_BYTES

_DELIMITERS = (",", ";", "\t", "|", " ")  # A space stands for any run of white space.
_HEADER_WITHIN = 500  # Lines.
_ROWS_AT_A_TIME = 10_000
_COMMENT = re.compile(r"\s*(?:#|%|//)\s*")
_RULE = re.compile(r"[\s\x00\x1a,;|\"=:+`-]*")  # An empty row, or a line drawn across the table.
_SPACED_CELL = re.compile(r'"([^"]*+)"|(\S++(?: [\[(][^\s\])]*+[\])])?)')  # Quoted, or a word and perhaps its unit.


class Table:
    """A table of text.

    `score` says how many of a line's cells are column names that the caller knows. The best line is the header.
    If the table has none, the first line that scores is its first row, and the columns are named by their numbers.
    """

    def __init__(self, file: str, score: Callable[[list[str]], int], *, has_header: bool = True) -> None:
        self.file = file
        self._text = read_text(file, MAX_TABLE_FILE_BYTES)
        candidates = [
            (score(cells), -number, 0 if has_header else _share_of_numbers(cells), -rank, cells)
            for number, line in itertools.islice(self._lines(0), _HEADER_WITHIN)
            for rank, delimiter in enumerate(_DELIMITERS)
            if (cells := [cell.strip() for cell in _split(_without_comment_mark(line), delimiter)])
        ]
        if not candidates:
            raise ModelError("the file is empty.", file)
        best, number, _, rank, self.header = max(candidates)
        self.header_line = -number
        self._first = "header" if has_header else "first row"
        self._delimiter = _DELIMITERS[-rank]
        self._skipped = self.header_line - (not has_header)
        self._titles: set[str] = set()  # The lines above the first row.
        if not has_header:
            self._titles = {line for _, line in itertools.takewhile(lambda x: x[0] < self.header_line, self._lines(0))}
            if not best:
                _, _, _, _, widest = max(candidates, key=lambda each: sum(map(is_numeral, each[-1])))
                count = sum(map(is_numeral, widest))
                raise ModelError(
                    f"no row has numbers in those columns, which count from 0. The fullest has {count}.", file
                )
            last = max(k for k, cell in enumerate(self.header) if cell)
            self.header = [str(k) if k <= last else "" for k in range(len(self.header))]

    def take_row_if(self, test: Callable[[list[str]], bool]) -> list[str] | None:
        """The next row, if it passes the test, as a row of units would. It is then no part of the numbers."""
        for line, cells in itertools.islice(self._rows(), 1):
            if test(cells := [cell.strip() for cell in cells]):
                self._skipped = line
                return cells
        return None

    def numbers(self, columns: Sequence[int], *, clock: int | None, blanks: bool = False) -> tuple[Array, Array, float]:
        """Reads these columns of every row, each row's line, and the epoch that was taken off the column `clock`.

        The other columns may hold anything. With `blanks`, a cell that has no reading is NaN.
        """
        names = [self.header[column] for column in columns]
        numerals = Numerals(self.file, names, None if clock is None else columns.index(clock), blanks)
        blocks = [np.zeros((0, len(columns)))]
        lines = [np.zeros(0, int)]
        rows = self._rows()
        while chunk := list(itertools.islice(rows, _ROWS_AT_A_TIME)):
            for line, cells in chunk:
                if len(cells) != len(self.header):
                    self._check_length(line, cells, max(columns))
            lines.append(np.array([line for line, _ in chunk]))
            blocks.append(numerals.read([[cells[column] for column in columns] for _, cells in chunk], lines[-1]))
        numerals.finish()
        return np.concatenate(blocks), np.concatenate(lines), float(numerals.epoch or 0)

    def _lines(self, after: int) -> Iterator[tuple[int, str]]:
        """The lines that are not empty, with their numbers."""
        for number, match in enumerate(re.finditer(r"([^\n]*+)\n?", self._text), start=1):
            if number > after and not _RULE.fullmatch(match[1]):
                yield number, match[1]

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = self._lines(self._skipped)
        for number, line in lines:
            if line in self._titles:
                continue
            if _COMMENT.match(line) and not line.lstrip().upper().startswith(("#N/A", "#DIV", "#VAL", "#REF", "#NUM")):
                continue
            is_open = line.count('"') % 2 and _opens_quote(line, self._delimiter)
            while is_open:  # A cell with line breaks.
                _, more = next(lines, (0, None))
                if more is None or len(line) > csv.field_size_limit():
                    raise ModelError("a quote opens here and is never closed.", self.file, number)
                line += " " + more
                is_open = not more.count('"') % 2
            cells = _split(line, self._delimiter)
            if cells[0].strip().lstrip("\ufeff") != self.header[0] or [c.strip() for c in cells[1:]] != self.header[1:]:
                yield number, cells  # Logs that were joined end to end repeat their header.

    def _check_length(self, line: int, cells: list[str], last_wanted: int) -> None:
        """A row may lack or add empty cells at its end. Anything else would shift numbers into the wrong columns."""
        named = max(index for index, name in enumerate(self.header) if name) + 1
        if len(cells) >= max(named, last_wanted + 1) and not "".join(cells[len(self.header) :]).strip():
            return
        if last_wanted < len(cells) < named and not any(map(_is_number, cells[last_wanted + 1 :])):
            return
        advice = " Decimal commas need quotes, or semicolons between cells." if len(cells) > named else ""
        message = f"this row has {len(cells)} cells, and the {self._first} on line {self.header_line} has {named}."
        raise ModelError(message + (advice if self._delimiter == "," else ""), self.file, line)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)] or [""]
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return line.split(delimiter)


def _share_of_numbers(cells: list[str]) -> float:
    return sum(map(is_numeral, cells)) / max(sum(map(bool, cells)), 1)


def _opens_quote(line: str, delimiter: str) -> bool:
    """Whether a quote starts a cell, unlike the one in `3" pipe`."""
    return line.startswith('"') or f'{delimiter}"' in line


def _without_comment_mark(line: str) -> str:
    """NumPy and ROS write the header as a comment."""
    mark = _COMMENT.match(line)
    return line[mark.end() :] if mark and line[mark.end() :][:1] not in ",;|" else line


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[\s\d.,eE+-]*\d[\s.]*", cell) is not None
