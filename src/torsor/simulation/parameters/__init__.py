"""The numbers of a simulation that may differ from world to world, by name."""

from torsor.simulation.parameters.assignment import GAINS, assign, follow_heights, put, put_heights
from torsor.simulation.parameters.checks import DELAYS, check, require_effect, why_idle
from torsor.simulation.parameters.lookup import OF_MASS, Parameter, find, get, is_heights, matching, names

__all__ = [
    "DELAYS",
    "GAINS",
    "OF_MASS",
    "Parameter",
    "assign",
    "check",
    "find",
    "follow_heights",
    "get",
    "is_heights",
    "matching",
    "names",
    "put",
    "put_heights",
    "require_effect",
    "why_idle",
]
