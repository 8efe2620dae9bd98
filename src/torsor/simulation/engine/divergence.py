"""Tells when a world has run away."""

from torsor.compiler import Buffer, Vec, compiled, in_lanes
from torsor.limits import COLLISION_LENGTHS
from torsor.simulation.engine.sim_model import Mechanism
from torsor.simulation.engine.state import State
from torsor.spatial.compiled import largest_axis

RUNAWAY = 1e6  # In rad/s or m/s.
_FARTHEST = COLLISION_LENGTHS[1]


@compiled
def has_diverged(state: State, mechanism: Mechanism, q: Buffer[float], v: Buffer[Vec]) -> bool:
    """Whether a position or a velocity is out of range.

    If so, the culprit is the velocity that was the largest before.
    """
    is_sound = True
    for k in range(mechanism.q.first, mechanism.q.stop):
        is_sound &= abs(q[k]) <= _FARTHEST
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        is_sound &= abs(v[k]) <= Vec(RUNAWAY, RUNAWAY, RUNAWAY)
    if is_sound or in_lanes():  # The plain code takes the step again, and finds the culprit.
        return not is_sound
    fastest = -1.0
    for k in range(mechanism.triples.first, mechanism.triples.stop):
        speeds = abs(v[k]).max(abs(state.v[k]))  # A NaN gives way to the speed before.
        if speeds[largest_axis(speeds)] > fastest:
            fastest = speeds[largest_axis(speeds)]
            state.clock.culprit = 3 * k + largest_axis(speeds)
    return True
