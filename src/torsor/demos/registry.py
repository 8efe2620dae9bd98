"""What `torsor demo NAME` runs. To add one, mark a function that sets it up with `@show`, in a module of `catalog`.

A show drives itself, by servos and controllers, so it is the same whether it is recorded or watched.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from torsor.robot import Robot
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.viewing.paths import Paths


class Check(NamedTuple):
    """A figure, and the bound on its magnitude."""

    what: str
    value: float
    at_most: float
    unit: str = ""

    @property
    def is_met(self) -> bool:
        return bool(abs(self.value) <= self.at_most)


def effort_used(run: Recording, robot: Robot) -> Check:
    """The share of its effort that the arm used, which shows that no motor saturates."""
    used = abs(run["arm"].applied_torque / robot.limits.effort).max()
    return Check("The most of its effort limit that a motor uses", 100 * used, 99, "%")


Staged: TypeAlias = tuple[Simulation, Callable[[Recording], list[Check]]]


class Show(NamedTuple):
    summary: str
    seconds: float
    stage: Callable[[], Staged]  # Gives a simulation at its start, and what judges a recording of its every step.
    paths: Callable[[], Paths]  # Gives the planned paths that its viewer draws.


SHOWS: dict[str, Show] = {}


def show(
    name: str, summary: str, *, seconds: float, paths: Callable[[], Paths] = dict
) -> Callable[[Callable[[], Staged]], Callable[[], Staged]]:
    return lambda stage: SHOWS.setdefault(name, Show(summary, seconds, stage, paths)).stage
