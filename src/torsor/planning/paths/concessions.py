"""The pairs that the ends of a path have within their margins: what each keeps there, and where it regains the rest."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.queries.swept_margins import Allowance, Concession
from torsor.collision.queries.swept_spheres import Proximity
from torsor.compiler import zeros
from torsor.compiler.lang.memory import table

# In metres. A search keeps a slack beyond the margin, so that there is room for a spline to differ from its lines.
SLACK, _LEAST_SLACK = 5e-4, 2.5e-5
SPARE = 4 * _LEAST_SLACK  # What an end has at the least, beyond what the path must keep.
SLACKS_AT_AN_END = 4.1

_RAMP = 10  # Margins of displacement in which a margin is regained. A pair that touches must leave at about 6°.
_LEAST_RAMP = 0.01  # In metres.
_DWELLS = 0, 1, 4, 16  # In ramps: those that are tried, for a pair that must first leave a slot or slide off a ledge.
_NO_KEYS, _NO_ROWS = zeros(int, 0), zeros(Concession, 0)


class Near(NamedTuple):
    """Two colliders that are within their margin and its slacks, at one configuration."""

    a: int
    b: int
    distance: float
    X_AB: Array
    margin: float
    is_steady: bool  # If so, no joint can part them, and `margin` is their floor.

    @property
    def key(self) -> int:
        return key_of(self.a, self.b)

    @property
    def allowance(self) -> Allowance:
        """What the pair keeps around an end at which it is so: its margin if it can, and else half of what it has."""
        spare = self.distance - SPARE
        need = self.margin if spare >= self.margin else min(self.distance / 2, spare)
        return Allowance(need, min((self.distance - need) / SLACKS_AT_AN_END, SLACK))


class Conceded(NamedTuple):
    """A pair that is within its margin at the end that is called `end`, and could regain it."""

    end: str
    links: str  # The names of the two, for a message.
    near: Near

    def row(self, dwell: float) -> Concession:
        a, b, _, X_AB, margin, _ = self.near
        return Concession(a, b, X_AB, self.near.allowance, Allowance(margin, SLACK), dwell, self.ramp)  # type: ignore[arg-type]

    @property
    def ramp(self) -> float:
        return max(_RAMP * self.near.margin, _LEAST_RAMP)


class Concessions:
    """Keeps the table of a `Proximity`. At first, each pair has along the whole path what it has at its end."""

    def __init__(self, proximity: Proximity) -> None:
        self._proximity = proximity
        self._lasting: dict[int, Concession] = {}  # Of steady pairs, and of those that lack only their slack.
        self._needs: dict[int, float] = {}
        self.conceded: list[Conceded] = []
        self._dwells: list[float] = []
        proximity["keys"], proximity["concessions"] = _NO_KEYS, _NO_ROWS

    def add(self, pairs: Iterable[Conceded]) -> None:
        for pair in pairs:
            near = pair.near
            need = near.allowance.need
            self._needs[near.key] = min(need, self._needs.get(near.key, need))
            if near.is_steady or need == near.margin:
                _merge(self._lasting, pair.row(math.inf))
            else:
                self.conceded.append(pair)
                self._dwells.append(math.inf)
        if self._needs:
            self._lay_out()

    def is_tighter(self, near: Near) -> bool:
        """Whether a pair would keep less than it does now, at an end that has it so."""
        return near.distance - SPARE < self._needs.get(near.key, near.margin) - _LEAST_SLACK

    def set_dwells(self, dwells: dict[int, float]) -> None:
        """Says how far some of `conceded`, by their numbers, may move before they begin to regain their margins."""
        for k, dwell in dwells.items():
            self._dwells[k] = dwell
        self._lay_out()

    def tighten(self, has_path: Callable[[], bool]) -> None:
        """Takes the shortest dwells under which `has_path` finds a path.

        If they cannot all be zero, each two links are taken in turn, so one that is wedged costs the others nothing.
        """

        def allows(numbers: Iterable[int], ramps: float) -> bool:
            before = {k: self._dwells[k] for k in numbers}
            self.set_dwells({k: ramps * self.conceded[k].ramp for k in before})
            if not (is_found := has_path()):
                self.set_dwells(before)
            return is_found

        if not self.conceded or allows(range(len(self.conceded)), 0):
            return
        groups: dict[str, list[int]] = {}
        for k in np.argsort([pair.near.distance for pair in self.conceded], kind="stable").tolist():
            groups.setdefault(self.conceded[k].links, []).append(k)
        for numbers in groups.values():
            any(allows(numbers, ramps) for ramps in _DWELLS[len(groups) == 1 :])

    @property
    def message(self) -> str:
        """What becomes of the pair that lacks its margin for longest, or nothing."""
        lacking = [
            (dwell, pair) for dwell, pair in zip(self._dwells, self.conceded, strict=True) if pair.near.margin > 0
        ]
        if not lacking:
            return ""
        dwell, (end, links, near) = longest = max(lacking, key=lambda each: (each[0], -each[1].near.distance))
        said = f"{end} has {links} {1000 * near.distance:.3g} mm apart, so the path keeps only "
        said += f"{1000 * near.allowance.need:.3g} mm between them"
        if dwell == math.inf:
            return f"{said}."
        return f"{said} there, and the whole margin once they have moved by {dwell + longest[1].ramp:.2g} m."

    def _lay_out(self) -> None:
        lasting, rows = dict(self._lasting), []
        for pair, dwell in zip(self.conceded, self._dwells, strict=True):
            if dwell == math.inf:
                _merge(lasting, pair.row(dwell))
            else:
                rows.append(pair.row(dwell))
        rows = sorted([*rows, *lasting.values()], key=lambda row: key_of(row.a, row.b))
        self._proximity["keys"] = np.array([key_of(row.a, row.b) for row in rows], np.int64)
        self._proximity["concessions"] = table(Concession, rows)


def key_of(a: int, b: int) -> int:
    """The `pair_key` of two colliders, without a call of compiled code."""
    return max(a, b) << 32 | min(a, b)


def _merge(rows: dict[int, Concession], row: Concession) -> None:
    """Adds a row that is the same everywhere. A pair needs only one of those, however many ends there are."""
    before = rows.get(key := key_of(row.a, row.b), row)
    rows[key] = row._replace(near=Allowance(*map(min, before.near, row.near)))
