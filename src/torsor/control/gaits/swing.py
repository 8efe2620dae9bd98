"""A foot's way through the air. It is planned anew at each tick from where the foot is, so its goal may move."""

import numpy as np

from torsor.arguments import Array
from torsor.control.gaits.pattern import Pattern, shortened

_SOONEST = 0.04  # In seconds. No landing is planned for sooner, which bounds the gains.
_STIFF = 60.0  # In rad/s: how a foot is held to its height and its level.
_HARDEST = 8.0  # In units of gravity: the most acceleration over the ground that is planned for.


def arriving(offset: Array, velocity: Array, left: Array) -> Array:
    """The acceleration that begins the cubic which covers `offset` and ends at rest, in the time that is `left`."""
    time = np.maximum(left, _SOONEST)
    acceleration: Array = 6 * offset / time**2 - 4 * velocity / time
    return acceleration


def reachable(goals: Array, feet: Array, velocities: Array, left: Array, pattern: Pattern) -> Array:
    """The nearest places for which `arriving` asks no more than a leg is taken to have."""
    time = np.maximum(left, _SOONEST)
    coasting = feet + 2 / 3 * time * velocities
    places: Array = coasting + shortened(goals - coasting, _HARDEST * pattern.gravity * time**2 / 6)
    return places


def lifting(height: Array, speed: Array, clock: Array, pace: Array, pattern: Pattern) -> Array:
    """The acceleration that follows 16·u²·(1 − u)² of the step's height, which leaves and lands with no speed."""
    u = np.minimum(clock / pattern.swing_time, 1.0)
    rate = pace / pattern.swing_time
    top = 16 * pattern.step_height / np.maximum(pace, 1.0)
    hump = u * (1 - u)
    path = top * hump**2, top * 2 * hump * (1 - 2 * u) * rate, top * (2 - 12 * hump) * rate**2
    acceleration: Array = path[2] + holding(path[0] - height, speed - path[1])
    return acceleration


def holding(offset: Array, velocity: Array) -> Array:
    """The acceleration that holds a foot to its height or its level."""
    return spring(_STIFF, offset, velocity)


def spring(rate: float, offset: Array, velocity: Array) -> Array:
    """The acceleration of a critically damped spring, whose natural frequency is `rate`."""
    acceleration: Array = rate**2 * offset - 2 * rate * velocity
    return acceleration
