"""A task running in a batch of worlds, each at its own point in an episode. It knows nothing of Gymnasium."""

import copy
from typing import Any

import numpy as np

from torsor.arguments import Array, real, whole_number
from torsor.errors import ArgumentError
from torsor.learning.randomization import Randomizer, Ranges
from torsor.learning.task import Task
from torsor.simulation.simulation import Simulation, runner_of

LARGEST = float(np.finfo(np.float32).max)


class Episodes:
    def __init__(self, task: Task, count: int, randomize: bool | Ranges, max_episode_steps: int | None) -> None:
        if not isinstance(task, Task):
            raise ArgumentError(f"An environment is made from an instance of a Task, such as CartPole(), not {task!r}.")
        self.task = task = copy.deepcopy(task)
        self.sim = sim = Simulation(task.build(), dt=task.dt, worlds=count)
        task.prepare(sim)
        self.count = count
        self._kind = type(task).__name__
        self.action_size = whole_number(getattr(task, "action_size", None), f"{self._kind}.action_size", 1)
        self._skip = whole_number(task.frame_skip, f"{self._kind}.frame_skip", 1)
        limit = task.max_episode_steps if max_episode_steps is None else max_episode_steps
        self.limit = np.inf if limit is None else whole_number(limit, "max_episode_steps", 1)
        self.seconds = self._skip * sim.dt
        ranges = (task.ranges() if randomize else {}) if isinstance(randomize, bool) else randomize
        self._randomizer = Randomizer(sim, ranges)
        self._start = sim.snapshot()
        self._steps = np.zeros(count, int)

        self.reset(None, np.random.default_rng(0))  # So that it compiles now, and there is something to observe.
        if len(shape := np.shape(task.observe(sim))) != 2:
            raise ArgumentError(f"{self._kind}.observe must give an array of shape ({count}, n), not {shape}.")
        self.observation_size = shape[1]
        self.observe()

    def reset(self, worlds: Array | None, rng: np.random.Generator) -> None:
        """Starts new episodes in these worlds.

        With all of them, whatever follows depends on `rng` alone, the sensors' noise included.
        """
        states = runner_of(self.sim).states
        chosen = np.arange(self.count) if worlds is None else worlds
        self.sim.restore(self._start, worlds=worlds)
        if worlds is None:
            states.seed(rng.integers(2**63))
        self._randomizer.draw(worlds=chosen, seed=rng)
        self.task.reset(self.sim, chosen, rng)
        states.is_assigned[chosen] = True  # Their first readings are taken again, with their own noise.
        self._steps[chosen] = 0

    def step(self, actions: Any, *, idle: Array | None = None) -> tuple[Array, Array, Array, Array]:
        """The rewards, and which worlds terminated, were truncated and diverged. One that diverged has terminated.

        The worlds with the numbers in `idle` have ended: their actions are not looked at, and their results are zero.
        """
        task = self.task
        sim = self.sim
        actions = real(actions, "actions")
        if actions.shape != (self.count, self.action_size):
            raise ArgumentError(f"actions must have shape {(self.count, self.action_size)}, not {actions.shape}.")
        is_live = np.ones(self.count, bool)
        is_live[[] if idle is None else idle] = False  # They take the steps too, which costs less than to pick others.
        actions = np.where(is_live[:, None], np.clip(actions.astype(float), -1.0, 1.0), 0.0)
        _refuse_nan(actions, "The action")
        task.act(sim, actions)
        sim.step(self._skip)
        self._steps += 1
        rewards = np.where(is_live, self._rows("reward", task.reward(sim, actions)).astype(float), 0.0)
        _refuse_nan(rewards, f"What {self._kind}.reward gave")
        terminated = self._rows("terminated", task.terminated(sim)).astype(bool) | sim.failed
        return rewards, terminated & is_live, (self._steps >= self.limit) & is_live, sim.failed & is_live

    def observe(self) -> Array:
        """The observations, as float32. A range sensor that sees nothing reads the largest of those."""
        rows = self._rows("observe", self.task.observe(self.sim), self.observation_size)
        _refuse_nan(rows, f"What {self._kind}.observe gave")
        return np.clip(rows, -LARGEST, LARGEST).astype(np.float32)

    def _rows(self, method: str, result: Any, *shape: int) -> Array:
        if np.shape(result) != (self.count, *shape):
            raise ArgumentError(
                f"{self._kind}.{method} must give a row for each world, shape {(self.count, *shape)}, "
                f"not {np.shape(result)}."
            )
        return np.asarray(result)


def _refuse_nan(rows: Array, what: str) -> None:
    """Refuses a NaN, which would spoil a policy's weights, and show only long after."""
    if (is_nan := np.isnan(rows)).any():
        raise ArgumentError(f"{what} for environment {np.argwhere(is_nan)[0, 0]} has a NaN.")
