"""Shortens a clear path of straight lines, and rounds its corners. Every change is proved before it is made."""

import math

import numpy as np

from torsor.compiler import Buffer, Struct, compiled, compiled_loop
from torsor.planning.paths.configurations import copy, distance, interpolate, row
from torsor.planning.paths.projection import project
from torsor.planning.paths.rrt_connect import Search, draw, way_found
from torsor.planning.paths.subdivision import is_line_clear

_SHORTCUTS = 160
_PRUNING = 20  # Shortcuts, after which the corners are thinned.
_LEAST_GAIN = 2e-3  # Of the length, for a change to be worth a check.
_SOME = 0.3  # The chance that a partial shortcut straightens a joint.
_POINTS, _PASSES = 14, 4
_SPARE_CORNERS = 4 * _PRUNING + 2 * _POINTS


class Polyline(Struct):
    nq: int
    count: int
    corners: Buffer[float]
    arcs: Buffer[float]  # The length up to each corner.
    trial: Buffer[float]  # As much room again.
    steps: int  # Those of `shorten` that have been taken.


def polyline_of(search: Search) -> tuple[Polyline, int]:
    """The path that a search has found, and the number of the goal that it reaches."""
    nq = search["region"].shape[1]
    room = 3 * way_found(search, np.zeros(0)) + _SPARE_CORNERS
    corners, trial = np.empty((2, room, nq))
    count = way_found(search, corners)
    return Polyline(nq=nq, count=count, corners=corners, arcs=np.zeros(room), trial=trial), int(search["goal"])


@compiled_loop
def shorten(search: Search, path: Polyline, work: int) -> bool:
    """Takes the next steps, and says whether they were the last. The path is clear after each.

    It straightens random stretches, in all joints or in some (Geraerts and Overmars 2007), and then whole joints.
    """
    sweep = search.check.proximity.sweep
    sweep.work = 0
    while sweep.work <= work:
        step = path.steps
        path.steps += 1
        if step <= _SHORTCUTS and step % _PRUNING == 0:
            _prune(search, path)
        if path.count == 2 or step == _SHORTCUTS + 1 + _PASSES:
            return True
        if step < _SHORTCUTS:
            _try_shortcut(search, path, step % 2 == 0)
        elif step == _SHORTCUTS:
            _straighten_joints(search, path)
            _prune(search, path)
            _spread(path)
        else:
            _round(search, path)
    return False


@compiled
def _corner(path: Polyline, k: int) -> Buffer[float]:
    return row(path.corners, k, path.nq)


@compiled
def _trial(path: Polyline, k: int) -> Buffer[float]:
    return row(path.trial, k, path.nq)


@compiled_loop
def _measure(path: Polyline) -> float:
    for k in range(1, path.count):
        path.arcs[k] = path.arcs[k - 1] + distance(_corner(path, k - 1), _corner(path, k))
    return path.arcs[path.count - 1]


@compiled_loop
def _is_trial_clear(search: Search, path: Polyline, count: int) -> bool:
    for k in range(1, count):  # noqa: SIM110
        if not is_line_clear(search.check, _trial(path, k - 1), _trial(path, k)):
            return False
    return True


@compiled_loop
def _replace(path: Polyline, first: int, stop: int, count: int) -> None:
    """Puts the trial's corners in place of those from `first` up to `stop`."""
    rest = path.count - stop
    for k in range(rest):
        copy(_trial(path, count + k), _corner(path, stop + k))
    for k in range(count + rest):
        copy(_corner(path, first + k), _trial(path, k))
    path.count = first + count + rest


@compiled_loop
def _prune(search: Search, path: Polyline) -> None:
    """Drops the corners that their neighbours can see past."""
    kept = 0
    for k in range(1, path.count):
        if k == path.count - 1 or not is_line_clear(search.check, _corner(path, kept), _corner(path, k + 1)):
            kept += 1
            copy(_corner(path, kept), _corner(path, k))
    path.count = kept + 1


@compiled_loop
def _try_shortcut(search: Search, path: Polyline, is_partial: bool) -> None:
    s, nq = path.arcs, path.nq
    whole = _measure(path)
    a = whole * min(max(1.2 * draw(search) - 0.1, 0.0), 1.0)  # So that an end is often one of the two.
    b = whole * min(max(1.2 * draw(search) - 0.1, 0.0), 1.0)
    a, b = min(a, b), max(a, b)
    i = j = 1
    while i < path.count - 1 and s[i] <= a:
        i += 1
    while j < path.count - 1 and s[j] < b:
        j += 1
    steps = math.ceil((b - a) / search.longest_step) + 1
    if i >= j or path.count + steps + 2 > len(s):
        return

    count = j - i + 2 if is_partial else max(steps, 2)
    first, last = _trial(path, 0), _trial(path, count - 1)
    interpolate(first, _corner(path, i - 1), _corner(path, i), (a - s[i - 1]) / (s[i] - s[i - 1]))
    interpolate(last, _corner(path, j - 1), _corner(path, j), (b - s[j - 1]) / (s[j] - s[j - 1]))
    for joint in range(nq):
        is_straight = not is_partial or draw(search) < _SOME
        for k in range(1, count - 1):
            share = (s[i + k - 1] - a) / (b - a) if is_partial else k / (count - 1)
            straight = first[joint] + share * (last[joint] - first[joint])
            _trial(path, k)[joint] = straight if is_straight else _corner(path, i + k - 1)[joint]
    length = 0.0
    for k in range(1, count):
        if k < count - 1 and not project(search.check, _trial(path, k), search.region, search.region[nq:]):
            return
        length += distance(_trial(path, k - 1), _trial(path, k))
    if b - a - length > _LEAST_GAIN * whole and _is_trial_clear(search, path, count):
        _replace(path, i - int(a == 0), j + int(b == whole), count)


@compiled
def _straighten_joints(search: Search, path: Polyline) -> None:
    """A finger that has no need to move should not."""
    for joint in range(path.nq - 1, -1, -1):
        whole = _measure(path)
        first, last = _corner(path, 0)[joint], _corner(path, path.count - 1)[joint]
        is_changed = False
        for k in range(path.count):
            copy(_trial(path, k), _corner(path, k))
            if 0 < k < path.count - 1:
                _trial(path, k)[joint] = first + path.arcs[k] / whole * (last - first)
                is_changed |= _trial(path, k)[joint] != _corner(path, k)[joint]
        if is_changed and _is_trial_clear(search, path, path.count):
            _replace(path, 0, path.count, path.count)


@compiled
def _spread(path: Polyline) -> None:
    """Puts points along the lines, about evenly."""
    whole = _measure(path)
    if path.count == 2 or path.count + _POINTS > len(path.arcs):
        return
    count = 0
    for k in range(1, path.count):
        length = path.arcs[k] - path.arcs[k - 1]
        pieces = max(math.floor(_POINTS * length / whole + 0.5), int(length > 0))
        for piece in range(pieces):
            interpolate(_trial(path, count), _corner(path, k - 1), _corner(path, k), piece / pieces)
            count += 1
    _replace(path, 0, path.count - 1, count)


@compiled
def _round(search: Search, path: Polyline) -> None:
    """Moves each point towards the cubic through its neighbours, by Lagrange's weights.

    That lessens the bending, and so rounds a corner outwards, away from the obstacle that made it.
    """
    s, nq = path.arcs, path.nq
    for k in range(1, path.count - 1):
        whole = _measure(path)
        q, new = _corner(path, k), _trial(path, 0)
        copy(new, q)
        first, stop = max(k - 2, 0), min(k + 3, path.count)
        for i in range(first, stop):
            weight = float(i != k)
            for other in range(first, stop):
                if other != k and s[other] != s[i]:
                    weight *= ((s[k - 1] + s[k + 1]) / 2 - s[other]) / (s[i] - s[other])
            for j in range(nq):
                new[j] += weight * (_corner(path, i)[j] - q[j])
        for j in range(nq):
            new[j] = min(max(new[j], search.region[j]), search.region[nq + j])
        for _ in range(2):
            if distance(q, new) < _LEAST_GAIN * whole / _POINTS:
                break
            before, after = _corner(path, k - 1), _corner(path, k + 1)
            if is_line_clear(search.check, before, new) and is_line_clear(search.check, new, after):
                copy(q, new)
                break
            interpolate(new, q, new, 0.4)
