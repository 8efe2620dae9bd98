"""Brings a configuration within a path's constraints, by Newton steps on one of them at a time (Kaczmarz's method)."""

import math

from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.planning.paths.confinement import confined, way_in
from torsor.planning.paths.subdivision import EdgeCheck, pose_at
from torsor.spatial.compiled import norm

_MOST_STEPS = 40
_NEAR_ENOUGH = 0.15  # Of a set's size: how far short of its aim a projection may stop.
_LONGEST_STEP = 0.5


@compiled_loop
def project(check: EdgeCheck, q: Buffer[float], low: Buffer[float], high: Buffer[float]) -> bool:
    """Moves q within a box, and says whether it is then well within every constraint."""
    count = len(check.confinements)
    if not count:
        return True
    met = 0
    pose_at(check, q)
    for step in range(_MOST_STEPS * count):
        k = step % count
        confinement = check.confinements[k]
        x = confined(confinement, check.motions[confinement.body].X)
        way = way_in(confinement, x)
        if norm(way) <= _NEAR_ENOUGH * confinement.radius:
            met += 1
            if met == count:
                return True
            continue
        met = 0
        slopes = check.gradient
        _find_slopes(check, k, x, way / norm(way))
        square = 0.0
        for j in range(len(q)):
            if q[j] >= high[j] if slopes[j] > 0 else q[j] <= low[j]:
                slopes[j] = 0.0
            square += slopes[j] ** 2
        if not square > 1e-12:
            return False
        factor = min(norm(way) / square, _LONGEST_STEP / math.sqrt(square))
        for j in range(len(q)):
            q[j] = min(max(q[j] + factor * slopes[j], low[j]), high[j])
        pose_at(check, q)
    return False


@compiled
def _find_slopes(check: EdgeCheck, k: int, x: Vec, along: Vec) -> None:
    """How fast each entry of q moves a confinement's x along a direction."""
    bounds = check.bounds
    for j in range(len(check.gradient)):
        check.gradient[j] = 0.0
    ball = len(check.pads) + k
    for lever in bounds.levers[bounds.starts[ball] : bounds.starts[ball + 1]]:
        R, p = check.motions[lever.body].X
        axis = bounds.axes[lever.body]
        z = R @ axis.direction
        if check.confinements[k].is_direction:
            check.gradient[axis.q] += axis.turn * (along @ z.cross(x))
        else:
            check.gradient[axis.q] += along @ (axis.turn * z.cross(x - p) + axis.advance * z)
