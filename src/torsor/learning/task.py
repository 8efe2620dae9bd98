"""What an environment is made from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.learning.randomization import Ranges
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World

Named: TypeAlias = Mapping[str, Array] | tuple[Array, ...]  # The tuple is a named one, as a kernel may return.


class Task(ABC):
    """A world, and what is done, seen and rewarded in it. It is written once, for `Env` and `VectorEnv` alike.

    `sim` is always a batch, so every array has a row for each world. An environment works on its own copy of the task,
    which may keep arrays of its own, such as goals. Wherever a method may give a dictionary, a named tuple does too.
    """

    action_size: int
    """How many numbers an action has."""
    action_bounds: tuple[ArrayLike, ArrayLike] | None = (-1.0, 1.0)
    """What actions are clipped to. Each bound is a number or has `action_size` of them. With `None`, nothing is."""
    dt: float = 0.005
    """The simulation's step, in seconds."""
    frame_skip: int = 4
    """How many of the simulation's steps an action lasts."""
    max_episode_steps: int | None = 1000
    """The number of actions after which an episode is truncated. With `None`, it never is."""

    @abstractmethod
    def build(self) -> World:
        """Returns the world, as each episode starts before `reset`."""

    def prepare(self, sim: Simulation) -> None:  # noqa: B027
        """Runs once: the place for servos and the task's own arrays. What it leaves is the nominal model."""

    def ranges(self) -> Ranges:
        """What is drawn for each episode, as a `Randomizer` takes it."""
        return {}

    def reset(self, sim: Simulation, worlds: Array, rng: np.random.Generator) -> None:  # noqa: B027
        """Varies the start of the worlds with these numbers, which have been restored and randomised."""

    @abstractmethod
    def act(self, sim: Simulation, actions: Array) -> None:
        """Gives the robots their commands for the next steps. `actions` is (worlds, action_size), within its bounds."""

    @abstractmethod
    def observe(self, sim: Simulation) -> Array | Named:
        """An array of (worlds, n) or of images, or a dictionary of those. It may be called twice between steps."""

    @abstractmethod
    def reward(self, sim: Simulation, actions: Array) -> Array | Named:
        """An array of (worlds,), or a dictionary of terms to be summed. It is called once after each action's steps."""

    def terminated(self, sim: Simulation) -> Array:
        """(worlds,): whose episode has ended."""
        return np.zeros(np.shape(sim.time), bool)

    def truncated(self, sim: Simulation) -> Array:
        """(worlds,): whose episode is cut short through no fault of its own, as at the edge of a terrain."""
        return np.zeros(np.shape(sim.time), bool)

    def info(self, sim: Simulation) -> Named:
        """Other figures for each step's `info`, by name, with a row for each world."""
        return {}

    def end_episode(self, sim: Simulation, worlds: Array, terminated: Array) -> None:  # noqa: B027
        """Sees the last state of the worlds with these numbers. Those of them not `terminated` were truncated."""
