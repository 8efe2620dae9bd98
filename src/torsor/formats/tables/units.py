"""The units that a column's name may give."""

import math
import re
from typing import NamedTuple

_SIZES = {
    "angle": {"rad radian radians": 1.0, "deg degree degrees °": math.pi / 180, "mrad": 1e-3, "rev turns": 2 * math.pi},
    "length": {"m meter meters metre metres": 1.0, "cm": 0.01, "mm": 0.001},
    "time": {"s sec secs second seconds": 1.0, "ms msec": 1e-3, "us μs usec": 1e-6, "ns nsec": 1e-9, "min": 60.0},
    "torque": {"nm n*m n·m n.m n-m n_m": 1.0, "mnm": 1e-3, "ncm": 0.01, "knm": 1e3},
    "force": {"n": 1.0, "kn": 1e3},
    "current": {"a amp amps": 1.0, "ma": 1e-3},
    "number": {"1 -": 1.0},
}
_BASES = {
    word: (kind, size) for kind, sizes in _SIZES.items() for words, size in sizes.items() for word in words.split()
}
_PER_SECOND = re.compile(r"(?P<base>.+?)(?:(?:/|_per_|_)s(?:ec)?(?P<twice>\^?2|²|\*\*2|/s(?:ec)?)?)?")


class Unit(NamedTuple):
    kind: str  # "angle", "length", "time", "torque", "force", "current" or "number"
    order: int  # How many times it is per second.
    size: float  # In SI.


def parse_unit(text: str) -> Unit | None:
    text = text.strip().strip("[]()").casefold().replace(" ", "")
    match = _PER_SECOND.fullmatch("rev/s" if text == "rpm" else text)
    if match is None or match["base"] not in _BASES:
        return None
    kind, size = _BASES[match["base"]]
    order = 2 if match["twice"] else int(match["base"] != match[0])
    return Unit(kind, order, size / 60 if text == "rpm" else size)
