"""The rows and the times of one world of a recording."""

from typing import Any

import numpy as np

from torsor.errors import ArgumentError
from torsor.simulation.recordings import Recording
from torsor.tracing import Array


def world_index(recording: Recording, world: int) -> tuple[Any, ...]:
    """What picks that world out of any of its arrays."""
    count = len(recording.t) if recording.t.ndim == 2 else 1
    if isinstance(world, bool) or not isinstance(world, int | np.integer) or not 0 <= world < count:
        raise ArgumentError(f"world must be a number from 0 to {count - 1}, not {world!r}.")
    return (world,) if recording.t.ndim == 2 else ()


def elapsed(recording: Recording, world: int) -> Array:
    """Each row's seconds from the first. Where the clock was put back by a restore, no time passes."""
    t = recording.t[world_index(recording, world)]
    return np.cumsum(np.nan_to_num(np.diff(t, prepend=t[0]), posinf=0).clip(min=0))
