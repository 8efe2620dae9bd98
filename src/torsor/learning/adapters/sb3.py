"""A vector environment as a `VecEnv` of Stable-Baselines3."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.learning.episodes import Episodes
from torsor.learning.task_results import Observations, of_world

if TYPE_CHECKING:
    from torsor.learning.environments import VectorEnv

# Stable-Baselines3 refuses infinite bounds. Only an action that was scaled to their stand-in comes near it.
_STAND_IN, _SCALED = 1e30, 1e15


class Sb3VecEnv(VecEnv):  # type: ignore[misc]
    """An episode's last `info` has its "terminal_observation", and its return and length as a `Monitor` gives them."""

    def __init__(self, envs: "VectorEnv", episodes: Episodes) -> None:
        self.envs = envs
        self._episodes = episodes
        self._actions: Array | None = None
        self._returns = np.zeros(envs.num_envs)
        self._began = time.time()
        bounds = np.clip(episodes.action_bounds, -_STAND_IN, _STAND_IN).astype(np.float32)
        super().__init__(envs.num_envs, envs.single_observation_space, Box(*bounds))
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Observations:
        observations, _ = self.envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0.0
        return observations

    def step_async(self, actions: Array) -> None:
        if (np.abs(actions) > _SCALED).any():
            raise ArgumentError(
                "An action is huge. SAC, TD3 and DDPG scale theirs to the bounds: give the task finite action_bounds."
            )
        self._actions = actions

    def step_wait(self) -> tuple[Observations, Array, Array, list[dict[str, Any]]]:
        episodes = self._episodes
        step = episodes.step(self._actions, self.envs.np_random)
        dones = step.terminated | step.truncated
        self._returns += step.rewards
        infos = [step.info_of(world) for world in range(self.num_envs)]
        for world in np.flatnonzero(dones).tolist():
            infos[world] |= {
                "terminal_observation": of_world(step.observations, world),
                "TimeLimit.truncated": not step.terminated[world],
                "episode": {
                    "r": self._returns.item(world),
                    "l": episodes.steps.item(world),
                    "t": time.time() - self._began,
                },
            }
        self._returns[dones] = 0.0
        return episodes.restart(step, self.envs.np_random), step.rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[Array | None]:
        return list(self.envs.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """The environments share one task, so each has the same attribute."""
        return [getattr(self._owner(attr_name), attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._require_all(indices)
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> list[Any]:
        """Calls it once, for them all."""
        self._require_all(indices)
        return [getattr(self._owner(method_name), method_name)(*arguments, **options)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _owner(self, name: str) -> object:
        return self.envs if hasattr(self.envs, name) else self.envs.task

    def _require_all(self, indices: Any) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ArgumentError("The environments share one task, so leave out indices, and change rows of its arrays.")
