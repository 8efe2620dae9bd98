"""A task behind Gymnasium's two interfaces."""

from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Space
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from torsor.arguments import Array, real, whole_number
from torsor.errors import ArgumentError, TorsorError, quoted
from torsor.learning.episodes import Episodes, Transition
from torsor.learning.randomization import Ranges
from torsor.learning.task import Task
from torsor.learning.task_results import LARGEST, Observations, of_world
from torsor.limits import MAX_WORLDS
from torsor.simulation.simulation import Simulation

_FRAME = 480, 304  # Video encoders want multiples of 16.
_NOT_RESET = "Call reset before the first step."


class _Running:
    """What the two have in common."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012 - Gymnasium reads it from the class.
    """Gymnasium's facts about the environment, such as its "render_fps"."""
    render_mode: str | None
    """What `render` gives: "rgb_array" for pictures, or `None`."""

    def _begin(self, episodes: Episodes, render_mode: str | None) -> tuple[Space[Any], Box]:
        """Gives the spaces of one observation and of one action."""
        if render_mode not in (None, "rgb_array"):
            raise ArgumentError(f'render_mode must be "rgb_array" or None, not {render_mode!r}.')
        self._episodes = episodes
        self._is_reset = False
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": max(round(1 / episodes.seconds), 1)}
        boxes = {
            key: Box(0, 255, shape, np.uint8) if is_bytes else Box(-LARGEST, LARGEST, shape)
            for key, (shape, is_bytes) in episodes.results.forms.items()
        }
        low, high = (bound.astype(np.float32) for bound in episodes.action_bounds)
        return boxes[None] if None in boxes else Dict([(str(key), box) for key, box in boxes.items()]), Box(low, high)

    @property
    def sim(self) -> Simulation:
        """The `Simulation`. It is always a batch, with a world for each environment."""
        return self._episodes.sim

    @property
    def task(self) -> Task:
        """The environment's own copy of its task."""
        return self._episodes.task

    def _frame(self, world: int) -> Array:
        from torsor.viewing.pictures.rendering import render

        return render(self.sim, world=world, size=_FRAME)


class Env(_Running, gymnasium.Env[Observations, ArrayLike]):
    """A task as one Gymnasium environment, with an `observation_space` and an `action_space`.

    randomize: whether to draw the task's ranges for each episode, or else other ranges to draw.
    max_episode_steps: the actions after which an episode is truncated. By default, the task's.
    render_mode: "rgb_array", for `render` to give pictures.
    """

    def __init__(
        self,
        task: Task,
        *,
        randomize: bool | Ranges = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        episodes = Episodes(task, 1, randomize, max_episode_steps)
        self.observation_space, self.action_space = self._begin(episodes, render_mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Starts a new episode, and returns its first observation and an empty `info`. It has no `options`."""
        super().reset(seed=seed)
        self._episodes.reset(None, self.np_random)
        self._is_reset = True
        return of_world(self._episodes.observe(), 0), {}

    def step(self, action: ArrayLike) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        """Takes an (action_size,) action. Returns the observation, the reward, `terminated`, `truncated` and `info`."""
        if not self._is_reset:
            raise gymnasium.error.ResetNeeded(_NOT_RESET)
        if (action := real(action, "action")).shape != self.action_space.shape:
            raise ArgumentError(f"action must have shape {self.action_space.shape}, not {action.shape}.")
        step = self._episodes.step(action[None], self.np_random)
        ends = step.terminated.item(), step.truncated.item()
        return of_world(step.observations, 0), step.rewards.item(), *ends, step.info_of(0)

    def render(self) -> Any:
        """Returns a (304, 480, 3) uint8 picture of the world, or `None` if there is no `render_mode`."""
        return None if self.render_mode is None else self._frame(0)


class VectorEnv(_Running, gymnasium.vector.VectorEnv[Observations, ArrayLike, Array]):
    """A task as `num_envs` Gymnasium environments, which are the worlds of one simulation.

    Each starts anew when its episode ends, as Gymnasium's `autoreset_mode` says. The other options are those of `Env`.
    `single_observation_space` and `single_action_space` are one environment's, and `observation_space` and
    `action_space` have a row for each.
    """

    def __init__(
        self,
        task: Task,
        num_envs: int,
        *,
        randomize: bool | Ranges = True,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        if autoreset_mode not in (*AutoresetMode, *(modes := [mode.value for mode in AutoresetMode])):
            raise ArgumentError(f"autoreset_mode must be one of {quoted(modes)}, not {autoreset_mode!r}.")
        self.num_envs = count = whole_number(num_envs, "num_envs", 1, MAX_WORLDS)
        spaces = self._begin(Episodes(task, count, randomize, max_episode_steps), render_mode)
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space, self.action_space = (batch_space(space, count) for space in spaces)
        self.metadata["autoreset_mode"] = self.autoreset_mode = AutoresetMode(autoreset_mode)
        self._ended = np.zeros(count, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Starts new episodes, and returns the first observations and an empty `info`.

        One seed is for them all. `options={"reset_mask": mask}` leaves the others as they are.
        """
        super().reset(seed=None if seed is None else whole_number(seed, "seed, which is for them all,", 0, 2**128))
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ArgumentError(f'"reset_mask" must be {self.num_envs:,} booleans, one for each environment.')
        self._episodes.reset(None if mask.all() else np.flatnonzero(mask), self.np_random)
        self._ended = self._ended & ~mask
        self._is_reset = True
        return self._episodes.observe(), {}

    def step(self, actions: ArrayLike) -> tuple[Observations, Array, Array, Array, dict[str, Any]]:
        """Takes an action in each world. Returns observations, rewards, `terminated`, `truncated` and `info`."""
        mode = self.autoreset_mode
        idle = self._ended
        if not self._is_reset:
            raise gymnasium.error.ResetNeeded(_NOT_RESET)
        if mode == AutoresetMode.DISABLED and idle.any():
            raise gymnasium.error.ResetNeeded(f'Environment {idle.argmax()} has ended. Reset it, with a "reset_mask".')
        step = self._episodes.step(actions, self.np_random, idle=idle)
        ended = step.terminated | step.truncated
        if mode != AutoresetMode.SAME_STEP or not ended.any():
            self._ended = ended
            return step.observations, step.rewards, step.terminated, step.truncated, self._info(step, ~idle)
        final = np.full(self.num_envs, None, object)
        for world in np.flatnonzero(ended).tolist():
            final[world] = of_world(step.observations, world)
        info = self._info(step, ~ended)
        info |= {"final_obs": final, "_final_obs": ended}
        info |= {"final_info": self._info(step, ended), "_final_info": ended.copy()}
        return self._episodes.restart(step, self.np_random), step.rewards, step.terminated, step.truncated, info

    def _info(self, step: Transition, mask: Array) -> dict[str, Any]:
        """The `info` of the worlds in a mask, as Gymnasium has it: each figure's rows, and that mask after a `_`."""
        info: dict[str, Any] = {}
        for name, rows in step.figures.items() if mask.any() else ():
            info |= {name: np.where(mask, rows.T, rows.dtype.type()).T, f"_{name}": mask.copy()}
        for world, reason in step.failures.items():
            if mask[world]:
                info = self._add_info(info, {"failure": reason}, world)
        return info

    def render(self) -> Any:
        """Returns a (304, 480, 3) uint8 picture of each world, or `None` if there is no `render_mode`."""
        return None if self.render_mode is None else tuple(map(self._frame, range(self.num_envs)))

    def to_sb3(self) -> Any:
        """These environments as a `VecEnv` of Stable-Baselines3."""
        _require("stable_baselines3", "stable-baselines3")
        from torsor.learning.adapters.sb3 import Sb3VecEnv

        return Sb3VecEnv(self, self._episodes)

    def to_rsl_rl(self, *, seed: int | None = None, device: str = "cpu") -> Any:
        """These environments as a `VecEnv` of rsl_rl, reset with the `seed`. Its tensors are on the `device`."""
        _require("rsl_rl", "rsl-rl-lib")
        from torsor.learning.adapters.rsl import RslRlVecEnv

        return RslRlVecEnv(self, self._episodes, seed, device)


def _require(module: str, package: str) -> None:
    if find_spec(module) is None:
        raise TorsorError(f"This adapter needs {module}. Install it with: pip install {package}")
