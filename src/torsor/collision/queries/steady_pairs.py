"""Finds the pairs whose distance no joint changes, as a link that turns just above its table.

They are found by sampling, and so are still checked: each must keep nearly the distance that it was seen to have.
"""

from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement
from torsor.collision.broadphase.colliders import Colliders, may_touch, pair_key
from torsor.collision.geoms.aabb import squared_gap
from torsor.collision.geoms.geom import aabb_of
from torsor.collision.narrowphase.dispatch import gap_between
from torsor.collision.queries.margins import RESTING
from torsor.compiler import Buffer, Pose, compiled, compiled_loop, zeros

SAMPLES = 32
_WOBBLE = 0.1  # The share by which a steady distance may vary, as that of a shaft with facets does.


class SteadyPairs(NamedTuple):
    reach: float  # The widest margin that these serve for.
    keys: Array  # In rising order.
    floors: Array  # What each must keep, in place of any wider margin.


NONE_STEADY = SteadyPairs(0.0, zeros(int, 0), np.zeros(0))


def steady_pairs(arrangement: Arrangement, frames: Array, reach: float) -> SteadyPairs:
    """`frames` has the poses of the robot's bodies at each of the samples."""
    keys, floors = zeros(int, 64), np.zeros(64)
    cutoff = (1 + 2 * _WOBBLE) * reach + 2 * RESTING
    while (count := _list_steady(arrangement.colliders, frames, cutoff, keys, floors)) > len(keys):
        keys, floors = zeros(int, count), np.zeros(count)
    return SteadyPairs(reach, keys[:count], floors[:count])


@compiled_loop
def _list_steady(
    colliders: Colliders, frames: Buffer[Pose], cutoff: float, keys: Buffer[int], floors: Buffer[float]
) -> int:
    """Returns how many there are, which may be more than fit."""
    bodies = len(frames) // SAMPLES
    count = 0
    for b in range(colliders.first_mover, len(colliders.all)):
        for a in range(b):
            least, most = cutoff, -RESTING
            is_steady = may_touch(colliders, a, b)
            for sample in range(SAMPLES if is_steady else 0):
                distance = _distance(colliders, a, b, frames[sample * bodies :], cutoff)
                least, most = min(least, distance), max(most, distance)
                is_steady = -RESTING <= distance < cutoff and most - least <= _WOBBLE * most + RESTING
                if not is_steady:
                    break
            if is_steady:
                if count < len(keys):
                    keys[count], floors[count] = pair_key(a, b), max((1 - _WOBBLE) * least - RESTING, -RESTING)
                count += 1
    return count


@compiled
def _distance(colliders: Colliders, a: int, b: int, frames: Buffer[Pose], cutoff: float) -> float:
    A, B = colliders.all[a], colliders.all[b]
    X_WA = frames[A.frame] @ A.X_FC if a >= colliders.first_mover else A.X_FC
    X_WB = frames[B.frame] @ B.X_FC
    if a >= colliders.planes and squared_gap(aabb_of(A.geom, X_WA, 0.0), aabb_of(B.geom, X_WB, 0.0)) > cutoff**2:
        return cutoff
    return gap_between(A.geom, X_WA, B.geom, X_WB, cutoff, -RESTING).distance
