"""Continuous collision detection: the time of impact (TOI) of two geoms that move along known paths.

The normal of the nearest points parts two convex geoms for as long as the gap along it lasts. So the search goes
straight to the time at which that gap has closed, and looks again (Catto 2013).
"""

import math

from torsor.collision.geoms.geom import Gap, Geom, Impact, Path, Sweep
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.geoms.support import gap_along
from torsor.collision.narrowphase.convex_distance import convex_gap, face_gap, reversed_gap
from torsor.collision.narrowphase.gjk import Search
from torsor.compiler import Pose, Vec, compiled, compiled_loop
from torsor.spatial.compiled import inverted, relative, turned

_MOST_LOOKS, _MOST_GUESSES = 24, 24
_PRECISION = 1e-3  # Of the sweep's depth.


@compiled
def no_impact() -> Impact:
    return Impact(math.inf, math.inf, Vec(0, 0, 0), Vec(0, 0, 0), Vec(0, 0, 0))


@compiled
def pose_on(path: Path, t: float) -> Pose:
    """The geom's pose in the world at a time."""
    R = turned(path.X_WF.R, t * (path.spin + t / 2 * path.turning))
    return Pose(R, path.X_WF.p + t * (path.velocity + t / 2 * path.acceleration)) @ path.X_FG


@compiled_loop
def relative_at(sweep: Sweep, t: float) -> Pose:
    """X_AB."""
    return relative(pose_on(sweep.a, t), pose_on(sweep.b, t))


@compiled_loop
def convex_impact(a: Geom, b: Geom, sweep: Sweep) -> Impact:
    """The first hit of two convex geoms, or of a plane and one. They must be in the pair table's order."""
    t = sweep.start
    n = Vec(0, 0, 0)
    X_end = relative_at(sweep, sweep.stop)
    for look in range(_MOST_LOOKS):
        X_AB = relative_at(sweep, t)
        distance, n, point = _look(a, b, X_AB, n, _PRECISION * sweep.depth)
        n_B = n @ X_AB.R
        fixed_in_a = gap_along(a, b, X_end, n)
        fixed_in_b = -math.inf if a.kind == GeomKind.PLANE else gap_along(a, b, X_end, X_end.R @ n_B)
        is_of_b = fixed_in_b > fixed_in_a
        axis = n_B if is_of_b else n
        if distance < -sweep.depth / 2 or look == _MOST_LOOKS - 1:
            # Another part may have touched all along, so this part's time is found from how fast it went in.
            shallower = t
            if distance < 0:
                at_start = _gap_at(a, b, sweep, n, False, sweep.start)
                of_b = -math.inf if a.kind == GeomKind.PLANE else _gap_at(a, b, sweep, n_B, True, sweep.start)
                is_of_b = of_b > at_start
                axis, at_start = (n_B, of_b) if is_of_b else (n, at_start)
                shallower = _closing_time(
                    a, b, sweep, axis, is_of_b, (sweep.start, at_start), (t, distance), 0.75 * distance
                )
            touch = max(t - 4 * (t - shallower), sweep.start)
            return Impact(touch, t, pose_on(sweep.a, t).R @ n, point, (point - X_AB.p) @ X_AB.R)
        at_stop = max(fixed_in_a, fixed_in_b)
        if at_stop > -sweep.depth:
            break
        t = _closing_time(a, b, sweep, axis, is_of_b, (t, distance), (sweep.stop, at_stop), -sweep.depth)
    return no_impact()


@compiled
def _look(a: Geom, b: Geom, X_AB: Pose, guess: Vec, tolerance: float) -> Gap:
    """The gap. Most hits are of a small geom on a face of a large one, which needs no search."""
    if b.kind != GeomKind.SPHERE and a.kind != GeomKind.PLANE:
        is_on_b = b.kind == GeomKind.BOX and b.reach > a.reach
        X = inverted(X_AB) if is_on_b else X_AB
        gap, is_exact = face_gap(b if is_on_b else a, a if is_on_b else b, X)
        if is_exact:
            return reversed_gap(gap, X_AB) if is_on_b else gap
    return convex_gap(a, b, X_AB, guess, Search(tolerance, math.inf, -math.inf))


@compiled_loop
def _closing_time(
    a: Geom,
    b: Geom,
    sweep: Sweep,
    axis: Vec,
    is_of_b: bool,
    first: tuple[float, float],
    last: tuple[float, float],
    level: float,
) -> float:
    """When the gap along an axis falls to a level, by false position and bisection from two times with their gaps."""
    early, above = first[0], first[1] - level
    late, below = last[0], last[1] - level
    t = early
    for guess in range(_MOST_GUESSES if above > 0 > below else 0):
        t = (early + late) / 2 if guess % 3 == 2 else early + (late - early) * above / (above - below)
        excess = _gap_at(a, b, sweep, axis, is_of_b, t) - level
        if abs(excess) < _PRECISION * sweep.depth:
            break
        if excess > 0:
            early, above = t, excess
        else:
            late, below = t, excess
    return t


@compiled_loop
def _gap_at(a: Geom, b: Geom, sweep: Sweep, axis: Vec, is_of_b: bool, t: float) -> float:
    X_AB = relative_at(sweep, t)
    return gap_along(a, b, X_AB, X_AB.R @ axis if is_of_b else axis)
