"""The rows and the times of one world of a recording."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.simulation.recording.recording import Recording, world_index


def refuse_a_world(world: int) -> None:
    """Refuses `world=` for a subject that has only one."""
    if world != 0:
        raise ArgumentError("world picks one of the worlds of a simulation or a recording, and this is neither.")


def decimals_for(step: float) -> int:
    """How many decimals tell apart times that are so far apart. There are at least three."""
    return max(3, math.ceil(-math.log10(step) - 1e-9)) if step > 0 else 3


def elapsed(recording: Recording, world: int) -> Array:
    """Each row's seconds from the first. Where the clock was put back by a restore, no time passes."""
    t = recording.t[world_index(recording, world)]
    return np.cumsum(np.nan_to_num(np.diff(t, prepend=t[0]), posinf=0).clip(min=0))
