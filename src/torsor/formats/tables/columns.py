"""Works out what a column of a motion holds from its name."""

import re
from collections import defaultdict
from typing import NamedTuple

from torsor.formats.tables.units import parse_unit
from torsor.model.coordinates import Coordinates

TIME, TORQUE = -1, 3  # These stand with the orders 0, 1 and 2 of positions, velocities and accelerations.

_TIME_WORDS = ("t", "time", "timestamp", "time_stamp", "stamp", "seconds", "secs", "elapsed", "time_from_start")
_ORDER_WORDS = (
    ("q", "pos", "position", "angle"),
    ("v", "dq", "qd", "qdot", "vel", "velocity", "speed"),
    ("a", "ddq", "qdd", "qddot", "acc", "accel", "acceleration"),
    ("tau", "torque", "effort", "force"),
)
_CURRENT_WORDS = ("current", "i")
_BRACKETED = re.compile(r"(.*?)\s*[\[(]([^\[\]()]*)[\])]")
_SEPARATORS = re.compile(r"[\s_.:/\[\]()-]+")
_LONGEST_NAME = 1000


class Meaning(NamedTuple):
    order: int
    entry: int  # In q, or in v.


class Reading(NamedTuple):
    meanings: frozenset[Meaning]  # More than one if the name is ambiguous.
    unit: str | None
    bare: bool  # Whether it is a joint's name alone, which gives way to a name that says "position".


def labels(coordinates: Coordinates, order: int) -> list[str]:
    return coordinates.labels(velocities=order > 0)


def column_names(coordinates: Coordinates, order: int) -> list[str]:
    """The names that Torsor writes."""
    return [f"{_ORDER_WORDS[order][0]}_{label}" for label in labels(coordinates, order)]


def order_of(word: str, *, currents: bool) -> int | None:
    """The order of a quantity, such as 1 for "velocity"."""
    return next((order for order, words in enumerate(_words(currents)) if word.casefold() in words), None)


class Names:
    """Every name that a column of this robot may have, such as `elbow`, `q_elbow`, `Elbow velocity [deg/s]`."""

    def __init__(self, coordinates: Coordinates, bare: int = 0, *, currents: bool = False) -> None:
        """Sets up the names of a robot's columns. `bare` is the order of a column that has a joint's name alone.

        With `currents`, the motors' currents stand in for the torques.
        """
        self.has_currents = currents
        self._coordinates = coordinates
        self._bare = set(map(loosely, labels(coordinates, bare)))
        self._exact: dict[str, set[Meaning]] = defaultdict(set)
        self._loose: dict[str, set[Meaning]] = defaultdict(set)
        for order, words in enumerate(_words(currents)):
            for entry, label in _spellings(coordinates, order):
                meaning = Meaning(order, entry)
                self._exact[f"{words[0]}_{label}"].add(meaning)
                for word in words:
                    self._loose[loosely(f"{word}_{label}")].add(meaning)
                    self._loose[loosely(f"{label}_{word}")].add(meaning)
        for entry, label in _spellings(coordinates, bare):
            self._exact.setdefault(label, {Meaning(bare, entry)})
            self._loose[loosely(label)].add(Meaning(bare, entry))
        for word in _TIME_WORDS:
            self._loose.setdefault(word, {Meaning(TIME, 0)})
        self._exact["time"] = {Meaning(TIME, 0)}

    def read(self, name: str) -> Reading | None:
        name = name.strip("'")
        if len(name) > _LONGEST_NAME:
            return None
        splits: list[tuple[str, str | None]] = [(name, None)]
        if bracketed := _BRACKETED.fullmatch(name):
            splits.append((bracketed[1], bracketed[2]))
        for separator in _SEPARATORS.finditer(name, max(len(name) - 20, 0)):
            suffix = name[separator.end() :]
            if (
                suffix not in ("1", "min")
                and (known := parse_unit(suffix))
                and (self.has_currents or known.kind != "current")
            ):
                splits.append((name[: separator.start()], suffix))
        if name.startswith("/"):  # A topic's field, as /joint_states/elbow/position.
            splits.append(("/".join(name.split("/")[-2:]), None))
        if (own := name.partition("::")[2]).startswith(("q_", "v_", "tau_")):  # From a recording of several things.
            splits.append((own, None))
        for stem, unit in splits:
            if meanings := self._exact.get(stem) or self._loose.get(loosely(stem)):
                return Reading(frozenset(meanings), unit, loosely(stem) in self._bare)
        return None

    def count(self, names: list[str]) -> int:
        return sum(self.read(name) is not None for name in names)

    def allow_numbers(self, header: list[str]) -> bool:
        """Takes q1...qn, or q0...qn-1, for the coordinates in order, if the header has just that run of them."""
        numbers = {int(match[1]) for name in header if (match := re.match(r"q_?(\d{1,9})(?!\d)", loosely(name)))}
        first = min(numbers, default=2)
        if first > 1 or numbers != set(range(first, first + self._coordinates.nq)):
            return False
        for order, words in enumerate(_words(self.has_currents)):
            for entry in range(len(labels(self._coordinates, order))):
                for name in (f"{word}{gap}{first + entry}" for word in words for gap in ("", "_")):
                    self._loose[name] = {Meaning(order, entry)}
        return True


def _words(currents: bool) -> tuple[tuple[str, ...], ...]:
    return (*_ORDER_WORDS[:TORQUE], _CURRENT_WORDS) if currents else _ORDER_WORDS


def _spellings(coordinates: Coordinates, order: int) -> list[tuple[int, str]]:
    """Each entry's labels. A free body has one joint, whose name may be left out: `x` to `qz`."""
    found = list(enumerate(labels(coordinates, order)))
    if [joint.type for joint in coordinates.joints.values()] == ["floating"]:
        found += [(entry, label.rpartition(".")[2]) for entry, label in found]
    return found


def loosely(name: str) -> str:
    """A name without its letter case, and with one kind of separator."""
    return _SEPARATORS.sub("_", name.casefold()).strip("_")
