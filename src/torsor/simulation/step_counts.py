"""Times in seconds, as numbers of steps."""

import math
from typing import Any

from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted


def whole_steps(seconds: Any, dt: float, name: str) -> int:
    """How many steps a period is, which must be a whole number of them. `None` is one."""
    if seconds is None:
        return 1
    steps = float(finite(fitted(seconds, name, ()), name)) / dt
    if not 0.5 < steps < 2**53 or abs(steps - round(steps)) > 1e-6 * steps:
        raise ArgumentError(f"{name} is in seconds, and must be a whole number of steps of {dt:g} s, not {steps:g}.")
    return round(steps)


def steps_to_cover(seconds: float, dt: float) -> int:
    """The fewest steps that last so long. A time that is a whole number of them but for rounding gets no more."""
    return math.ceil(min(seconds / dt, 2.0**60) * (1 - 1e-12))
