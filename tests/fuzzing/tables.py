"""Mutates a table by its cells, rows, columns and dialect."""

import re

from tests.fuzzing import words

_CELLS = ("time", "q1", "q0", "v_slide", "tau_slide", "slide [mm]", "t [ns]", "t (min)", "rev", "deg/s", "kN", "s", "m")
_CELLS += ("1,234", "1.234,5", "1 234", "'1", "−1", "٣", "1_0", "#N/A", '"', '"a\nb"', "1e9", "1e-" + "9" * 20)
_MARKS = (",", ";", "\t", "|", " ", ".", '"', "\n", "\r", "\0", "#", "e", "\x1c", "\u2028", "\ufeff", "")


def mutated(data, rng):
    text, way = data.decode(errors="replace"), rng.random()
    if way < 0.15:
        return text.replace(rng.choice(_MARKS[:-1]), rng.choice(_MARKS), rng.choice((1, 3, -1))).encode()
    rows = [re.split(r"([,;\t|])", line) for line in text.split("\n")]
    row = rng.choice(rows[: rng.choice((1, 2, len(rows), len(rows)))])
    column = rng.randrange(0, len(row), 2)
    if way < 0.3:
        first = rng.randrange(len(rows))
        rows[first : first + rng.choice((0, 1, 30))] = [row] * rng.randrange(2)
    elif way < 0.4:
        extra = rng.choice(_CELLS)
        rows = [[*each, *each[1:2], *(each[column : column + 1] if k else [extra])] for k, each in enumerate(rows)]
    elif way < 0.5:
        ending = rng.choice(("e307", "e-320", "e9", "000", " "))
        for each in rows[1:]:
            each[column : column + 1] = [cell + ending for cell in each[column : column + 1]]
    else:
        row[column] = words.mutated(row[column], rng, _CELLS)
    return "\n".join(map("".join, rows)).encode()
