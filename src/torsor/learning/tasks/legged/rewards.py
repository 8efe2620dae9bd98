"""The terms of the velocity task's reward, for one state. They are traced into one kernel."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, fixed
from torsor.errors import ArgumentError, unknown_name

_TOLERANCE = 0.5  # In m/s or rad/s: the error at which tracking earns 1/e.
_LIFT = 0.25  # A swing's height.


class Motion(NamedTuple):
    """What is rewarded. Lengths are in units of the standing height, so that weights carry over between robots."""

    errors: Array  # (3,): the velocity less the command.
    twist: Array  # (6,): the base's, in its own axes.
    up: Array  # (3,): likewise.
    height: Array
    angles: Array  # From the posture, of the joints that actions move.
    strains: Array  # Their torques over their kp, in radians.
    change: Array  # Of the action.
    clearances: Array  # (feet,)
    swings: Array  # (feet,): half a sine while the clock has a foot in the air, and otherwise 0.
    loads: Array  # (feet,): their shares of the weight.
    foot_velocities: Array  # (feet, 2), over the ground.
    touched: Array  # (feet,): 1 or 0, over the action.
    air_times: Array  # (feet,): of the flights that ended in this action, less half a period. Otherwise 0.
    bumps: Array  # How many other links touched anything.


class Term(NamedTuple):
    weight: float
    value: Callable[[Motion], Any]
    needs_contacts: bool = False
    needs_clock: bool = False


def _squares(x: Array) -> Array:
    total: Array = np.sum(x * x)
    return total


TERMS = {
    # It keeps the sum above the floor while the robot stumbles, where the other terms must still teach it.
    "alive": Term(1.0, lambda m: np.ones_like(m.height)),
    "tracking": Term(1.0, lambda m: np.exp(-_squares(m.errors[:2] / _TOLERANCE))),
    "turning": Term(0.5, lambda m: np.exp(-_squares(m.errors[2] / _TOLERANCE))),
    # Taking the load off a foot pays at once, before any policy has lifted one. Without that, it learns to stand.
    "gait": Term(
        1.0, lambda m: 1 - np.minimum(np.minimum(3 * m.swings, 1) @ m.loads, 1), needs_contacts=True, needs_clock=True
    ),
    "clearance": Term(-1.0, lambda m: np.mean(np.abs(m.clearances / _LIFT - m.swings)), needs_clock=True),
    "air_time": Term(0.0, lambda m: np.sum(m.air_times), needs_contacts=True),
    "bouncing": Term(-1.0, lambda m: _squares(m.twist[5])),
    "rocking": Term(-0.03, lambda m: _squares(m.twist[:2])),
    "tilt": Term(-3.0, lambda m: _squares(m.up[:2])),
    "height": Term(-4.0, lambda m: _squares(m.height - 1)),
    "posture": Term(-0.1, lambda m: _squares(m.angles)),
    "torque": Term(-0.1, lambda m: _squares(m.strains)),
    "action_rate": Term(-0.02, lambda m: _squares(m.change)),
    "slip": Term(-0.05, lambda m: _squares(m.touched[:, None] * m.foot_velocities), needs_contacts=True),
    "collision": Term(-0.2, lambda m: m.bumps, needs_contacts=True),
}
FLOOR = "floor"


def checked_weights(weights: Mapping[str, float] | None) -> dict[str, float]:
    """The default weights with these put in, less those that are zero."""
    if not isinstance(weights, Mapping | None):
        raise ArgumentError(f'Give weights by the names of their terms, as {{"tilt": -1.0}}, not {weights!r}.')
    merged = {name: term.weight for name, term in TERMS.items()}
    for name, weight in (weights or {}).items():
        if name not in TERMS:
            raise unknown_name("term of the reward", name, TERMS)
        merged[name] = float(fixed(weight, f'weights["{name}"]', ()))
    if not any(merged.values()):
        raise ArgumentError("Every weight is zero, so nothing would be rewarded.")
    return {name: weight for name, weight in merged.items() if weight}


def weighted(weights: Mapping[str, float], motion: Motion) -> Array:
    """Each term times its weight, and then the `FLOOR`, which brings their sum up to zero.

    If staying up could cost, falling would pay.
    """
    terms = [weight * TERMS[name].value(motion) for name, weight in weights.items()]
    return np.stack([*terms, np.maximum(-np.sum(np.stack(terms)), 0.0)])
