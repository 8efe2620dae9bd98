"""A task running in a batch of worlds, each at its own point in an episode. It knows nothing of Gymnasium."""

import copy
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, real, whole_number
from torsor.errors import ArgumentError
from torsor.learning.randomization import Randomizer, Ranges
from torsor.learning.task import Task
from torsor.learning.task_results import Observations, TaskResults, refuse_unless_finite
from torsor.model.configurations import fitted
from torsor.simulation.simulation import Simulation, runner_of
from torsor.simulation.world import World


class Transition(NamedTuple):
    """What one action led to, with a row for each world."""

    observations: Observations
    rewards: Array
    terminated: Array
    truncated: Array
    figures: dict[str, Array]  # The reward's terms, and the task's `info`.
    failures: dict[int, str]  # Why a world diverged. It has then terminated.

    def info_of(self, world: int) -> dict[str, Any]:
        info = {name: rows[world] if rows.ndim > 1 else rows.item(world) for name, rows in self.figures.items()}
        return info | ({"failure": self.failures[world]} if world in self.failures else {})


class Episodes:
    """A task in a batch of worlds. It pickles with all that its next steps follow from."""

    def __init__(self, task: Task, count: int, randomize: bool | Ranges, max_episode_steps: int | None) -> None:
        if not isinstance(task, Task):
            raise ArgumentError(f"An environment is made from an instance of a Task, such as CartPole(), not {task!r}.")
        self._begin(copy.deepcopy(task), None, count, randomize, max_episode_steps)

    def _begin(
        self, given: Task, world: World | None, count: int, randomize: bool | Ranges, max_episode_steps: int | None
    ) -> None:
        """Sets up a copy of the task. A pickle brings its own `world`, since `build` may give another each time."""
        self.task = task = copy.deepcopy(given)
        built = task.build()
        world = built if world is None else world
        self._origin = given, world, count, randomize, max_episode_steps
        self.sim = sim = Simulation(world, dt=task.dt, worlds=count)
        task.prepare(sim)
        self.count = count
        kind = type(task).__name__
        self.action_size = whole_number(getattr(task, "action_size", None), f"{kind}.action_size", 1)
        self.action_bounds = _checked_bounds(task.action_bounds, f"{kind}.action_bounds", self.action_size)
        self._skip = whole_number(task.frame_skip, f"{kind}.frame_skip", 1)
        limit = task.max_episode_steps if max_episode_steps is None else max_episode_steps
        self.limit = np.inf if limit is None else whole_number(limit, "max_episode_steps", 1)
        self.seconds = self._skip * sim.dt
        ranges = (task.ranges() if randomize else {}) if isinstance(randomize, bool) else randomize
        self._randomizer = Randomizer(sim, ranges)
        self._start = sim.snapshot()
        self.steps = np.zeros(count, int)  # The actions so far in each episode.

        self.reset(None, np.random.default_rng(0))  # So that it compiles now, and there is something to observe.
        self.results = TaskResults(kind, count, first := task.observe(sim))
        self.results.observations(first)

    def __getstate__(self) -> tuple[Any, ...]:
        """A simulation does not pickle, so it is built again. Where the task holds it or a handle, a mark stands in."""
        marks = [_Mark() for _ in self._held()]
        task = copy.deepcopy(self.task, dict(zip(map(id, self._held()), marks, strict=True)))
        return self._origin, task, marks, self.sim.snapshot(), self.steps, self.limit

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        origin, task, marks, snapshot, steps, limit = state
        self._begin(*origin)
        in_place = dict(zip(map(id, [task, *marks]), [self.task, *self._held()], strict=True))
        vars(self.task).update(copy.deepcopy(vars(task), in_place))
        self.sim.restore(snapshot)
        self.steps = steps.copy()
        self.limit = limit

    def _held(self) -> list[object]:
        return [self.sim, *(self.sim[name] for name in self.sim.names)]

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
        self.steps[chosen] = 0

    def step(self, actions: Any, rng: np.random.Generator, *, idle: Array | None = None) -> Transition:
        """Takes an action in each world.

        Those of the mask `idle` have ended, and start anew: their actions are ignored, and their rewards are zero.
        """
        task = self.task
        sim = self.sim
        is_live = np.ones(self.count, bool) if idle is None else ~idle
        actions = self._checked(actions, is_live)
        task.act(sim, actions)
        sim.step(self._skip)  # The idle take the steps too, which costs less than to pick the others.
        self.steps += 1
        rewards, terms = self.results.rewards(task.reward(sim, actions), is_live)
        terminated = (self.results.flags("terminated", task.terminated(sim)) | sim.failed) & is_live
        truncated = (self.results.flags("truncated", task.truncated(sim)) | (self.steps >= self.limit)) & is_live
        figures = terms | self.results.figures(task.info(sim))
        failures = {world: reason for world, reason in sorted(sim.failures.items()) if is_live[world]}
        if not is_live.all():
            self.reset(np.flatnonzero(~is_live), rng)
        observations = self.observe()
        if len(ended := np.flatnonzero(terminated | truncated)):
            task.end_episode(sim, ended, terminated[ended])
        return Transition(observations, rewards, terminated, truncated, figures, failures)

    def restart(self, transition: Transition, rng: np.random.Generator) -> Observations:
        """Starts anew the worlds whose episodes have just ended, and gives what all the worlds observe then."""
        if not len(ended := np.flatnonzero(transition.terminated | transition.truncated)):
            return transition.observations
        self.reset(ended, rng)
        return self.observe()

    def observe(self) -> Observations:
        return self.results.observations(self.task.observe(self.sim))

    def _checked(self, actions: Any, is_live: Array) -> Array:
        """The actions within their bounds. An idle world's is the nearest to zero."""
        given = real(actions, "actions")
        if given.shape != (self.count, self.action_size):
            raise ArgumentError(f"actions must have shape {(self.count, self.action_size)}, not {given.shape}.")
        clipped: Array = np.clip(np.where(is_live[:, None], given, 0.0), *self.action_bounds, dtype=float)
        refuse_unless_finite(clipped, "The action")
        return clipped


class _Mark:
    """Stands in a pickled task for its simulation, or for a handle of that."""


def _checked_bounds(bounds: Any, name: str, size: int) -> tuple[Array, Array]:
    bounds = (-np.inf, np.inf) if bounds is None else bounds
    if not isinstance(bounds, tuple | list | np.ndarray) or len(bounds) != 2:
        raise ArgumentError(f"{name} must be (low, high), or None for no bounds, not {bounds!r}.")
    low, high = (fitted(bound, f"Each of {name}", (size,)) for bound in bounds)
    if not ((low <= high) & (low < np.inf) & (high > -np.inf)).all():
        raise ArgumentError(f"{name} must be (low, high) with room between them, not {bounds!r}.")
    return low, high
