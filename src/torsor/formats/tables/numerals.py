"""Reads cells as numbers, with a decimal point or a decimal comma, and refuses those that could be either."""

import contextlib
import math
import re
from decimal import Context, Decimal

import numpy as np

from torsor.arguments import Array
from torsor.errors import ModelError

_FIRST_ROWS = 20
_CLOCK = Context(prec=40, traps=[])  # Not the caller's. It takes any exponent that a float does.
_BLANKS = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
_TYPESET = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_PLAIN = re.compile(r"[+-]?(?=[.,]?\d)\d*(?P<mark>[.,])?\d*(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[.,' ])\d{3}(?:(?P=group)\d{3})*(?:(?P<mark>[.,])\d+)?", re.ASCII)


def is_numeral(cell: str) -> bool:
    text = _bare(cell)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def _bare(cell: str) -> str:
    return cell.translate(_TYPESET).strip().removeprefix("'")  # A spreadsheet's mark for a number kept as text.


class Numerals:
    """Reads a table's cells as numbers.

    One table has one decimal mark. A cell like 1,234 is taken to have that mark, if other cells show what it is.
    """

    def __init__(self, file: str, names: list[str], clock: int | None, blanks: bool) -> None:
        self._file = file
        self._names = names
        self._clock = clock
        self._blanks = blanks
        self.epoch: Decimal | None = None  # The clock's first reading, if that would use up a float's digits.
        self._marks: dict[str, tuple[str, int]] = {}  # The first cell that is sure to use each as its decimal mark.
        self._doubts: dict[str, tuple[str, int]] = {}  # The first in which each might be grouping thousands.

    def read(self, rows: list[list[str]], lines: Array) -> Array:
        """(rows, columns) of finite numbers. With `blanks`, a cell with no reading is NaN, but for the clock's."""
        numbers = self._floats(rows, lines)
        if self._clock is None:
            return numbers
        if self.epoch is None:
            is_late = abs(numbers[0, self._clock]) > 1e6
            self.epoch = self._reading(rows[0][self._clock]) if is_late else Decimal(0)
        if self.epoch:
            numbers[:, self._clock] = [_CLOCK.subtract(self._reading(row[self._clock]), self.epoch) for row in rows]
        return numbers

    def _reading(self, cell: str) -> Decimal:
        return _CLOCK.create_decimal(self._plain(cell, 0))

    def _floats(self, rows: list[list[str]], lines: Array) -> Array:
        first = self._carefully(rows[:_FIRST_ROWS], lines)  # These nearly always show the mark.
        rest = rows[_FIRST_ROWS:]
        joined = "".join(map("".join, rows))
        if rest and self._marks and joined.isascii() and "_" not in joined:
            if "," in self._marks and "." not in joined:
                rest = [[cell.replace(",", ".") for cell in row] for row in rest]
            if self._blanks and any("" in row for row in rest):
                rest = [[cell or "nan" for cell in row] for row in rest]
            with contextlib.suppress(ValueError):
                numbers = np.array(rest, float)
                is_blank = np.isnan(numbers) & self._blanks & (np.arange(len(self._names)) != self._clock)
                if (np.isfinite(numbers) | is_blank).all() and ("." in self._marks or "." not in joined):
                    return np.concatenate([first, numbers])
        return np.concatenate([first, self._carefully(rows[_FIRST_ROWS:], lines[_FIRST_ROWS:])])

    def finish(self) -> None:
        """Refuses a table whose cells, taken together, leave its decimal mark in doubt."""
        seen = self._doubts | self._marks
        if len(seen) == 2:
            (first, line), (second, other_line) = sorted(seen.values(), key=lambda place: place[1])
            raise ModelError(
                f'"{second}" here and "{first}" on line {line} differ in their decimal mark, or one groups thousands. '
                "Save the numbers with one decimal mark and no grouping.",
                self._file,
                other_line,
            )
        if "," in seen and "," not in self._marks:
            cell, line = seen[","]
            message = f'the comma in "{cell}" may be a decimal mark or group thousands. Save with decimal points.'
            raise ModelError(message, self._file, line)

    def _carefully(self, rows: list[list[str]], lines: Array) -> Array:
        numbers = [
            self._number(cell, name, line)
            for row, line in zip(rows, lines.tolist(), strict=False)
            for cell, name in zip(row, self._names, strict=True)
        ]
        return np.reshape(numbers, (len(rows), len(self._names)))

    def _plain(self, cell: str, line: int) -> str:
        """The cell as Python would write it."""
        text = _bare(cell)
        plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
        if plain:
            if plain["mark"]:
                (self._doubts if grouped else self._marks).setdefault(plain["mark"], (text, line))
        elif grouped and grouped["mark"] != grouped["group"]:
            if grouped["mark"]:
                self._marks.setdefault(grouped["mark"], (text, line))
            text = text.replace(grouped["group"], "")
        else:
            text = "nan"
        return text.replace(",", ".")

    def _number(self, cell: str, column: str, line: int) -> float:
        number = float(self._plain(cell, line))
        is_clock = self._clock is not None and column == self._names[self._clock]
        is_blank = self._blanks and not is_clock and cell.strip().lower() in _BLANKS
        if not (math.isfinite(number) or is_blank):
            found = f'has "{cell.strip()[:60]}", which is not a finite number' if cell.strip() else "is empty"
            raise ModelError(f'column "{column}" {found}. Mend the cell or delete the row.', self._file, line)
        return number
