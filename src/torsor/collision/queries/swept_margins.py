"""The distance that a pair must keep along a path, where that is less than its margin near an end of the path.

A pair that is within its margin at an end must regain it as its two shapes move from the pose that they have there:

    allowance = near + clip((displacement − dwell) / ramp, 0, 1)·(far − near)

The displacement is of one shape in the other, so a pair that stays as it is, like closed fingers, keeps what it has.
"""

import math
from typing import NamedTuple

from torsor.collision.geoms.geom import Geom
from torsor.compiler import Pose, compiled
from torsor.spatial.compiled import clamp, norm


class Allowance(NamedTuple):
    """A pair must be `need` apart. Checks keep some multiples of `slack` besides."""

    need: float
    slack: float


class Concession(NamedTuple):
    """The allowance of two colliders around one end of a path. With an infinite `dwell`, it is `near` everywhere."""

    a: int
    b: int
    X_AB: Pose  # At that end.
    near: Allowance
    far: Allowance
    dwell: float  # In metres, as is the next.
    ramp: float


@compiled
def displacement(concession: Concession, b: Geom, X_AB: Pose) -> float:
    """A bound on how far any point of b's core is from where it is at the end. A turn has ‖R − R₀‖² = 2·chord²."""
    X0 = concession.X_AB
    x, y, z = X_AB.R.x - X0.R.x, X_AB.R.y - X0.R.y, X_AB.R.z - X0.R.z
    chord = math.sqrt((x @ x + y @ y + z @ z) / 2)
    return norm(X_AB @ b.center - X0 @ b.center) + chord * norm(b.half - b.radius)


@compiled
def allowance_after(concession: Concession, moved: float) -> Allowance:
    """The allowance at a displacement of `moved`."""
    near, far = concession.near, concession.far
    share = clamp((moved - concession.dwell) / concession.ramp, 0.0, 1.0)
    return Allowance(near.need + share * (far.need - near.need), near.slack + share * (far.slack - near.slack))
