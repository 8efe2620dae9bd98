"""A path's constraints as compiled code has them: each confines a point or a direction of a body to a convex set."""

import math
from typing import NamedTuple

from torsor.collision.queries.swept_shapes import Motion, Verdict
from torsor.compiler import Pose, Vec, compiled
from torsor.spatial.compiled import largest, norm

_INNER = 0.5  # The share of a set's size that a projection aims within.


class Confinement(NamedTuple):
    """A direction stays within `radius` of `low`, and a point within the box from `low` to `high`."""

    body: int
    own: Vec  # In the body.
    is_direction: bool
    low: Vec
    high: Vec
    radius: float  # Of a box, half its least side, or less.
    slack: float
    give: float  # How far outside the set it may go, since an end of the path is on its edge.


@compiled
def confined(confinement: Confinement, X_WB: Pose) -> Vec:
    return X_WB.R @ confinement.own if confinement.is_direction else X_WB @ confinement.own


@compiled
def depth_in(confinement: Confinement, x: Vec) -> float:
    """How far inside the set x is, with the give. It is concave."""
    if confinement.is_direction:
        return confinement.give + confinement.radius - norm(x - confinement.low)
    return confinement.give - largest((confinement.low - x).max(x - confinement.high))


@compiled
def confinement_verdict(
    confinement: Confinement, motion: Motion, h: float, bend: float, kept: float, refused: float
) -> Verdict:
    """Whether a confinement holds within h of now, while its point strays by `bend` from its linear motion."""
    x = confined(confinement, motion.X)
    step = h * (motion.spin.cross(x) + (Vec(0, 0, 0) if confinement.is_direction else motion.velocity))
    if min(depth_in(confinement, x - step), depth_in(confinement, x + step)) - bend >= kept * confinement.slack:
        return Verdict.CLEAR
    return Verdict.BLOCKED if depth_in(confinement, x) < refused * confinement.slack else Verdict.UNDECIDED


@compiled
def way_in(confinement: Confinement, x: Vec) -> Vec:
    """The shortest way from x to well inside the set, or zero."""
    if confinement.is_direction:
        way = confinement.low - x
        return way * max(1 - _INNER * confinement.radius / math.sqrt(way @ way + 1e-300), 0.0)
    inset = (1 - _INNER) * confinement.radius
    return x.max(confinement.low + inset).min(confinement.high - inset) - x
