"""A vector environment as a `VecEnv` of rsl_rl."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from torsor.arguments import Array
from torsor.learning.episodes import Episodes
from torsor.learning.task_results import Observations

if TYPE_CHECKING:
    from torsor.learning.environments import VectorEnv


class RslRlVecEnv(VecEnv):  # type: ignore[misc]
    """Each key of an observation is a group, and a plain array is the group "policy"."""

    def __init__(self, envs: "VectorEnv", episodes: Episodes, seed: int | None, device: str) -> None:
        self.envs = envs
        self._episodes = episodes
        self.num_envs = envs.num_envs
        self.num_actions = episodes.action_size
        self.max_episode_length = episodes.limit if math.isfinite(episodes.limit) else np.iinfo(np.int32).max
        self.device = torch.device(device)
        self.cfg = {"task": type(envs.task).__name__, "num_envs": envs.num_envs, "seconds_per_action": episodes.seconds}
        envs.reset(seed=seed)  # rsl_rl never does.

    @property
    def episode_length_buf(self) -> Any:
        """The actions so far in each episode. The runner assigns it, so that episodes end at all times."""
        return self._tensor(self._episodes.steps)

    @episode_length_buf.setter
    def episode_length_buf(self, steps: Any) -> None:
        self._episodes.steps[:] = steps.cpu().numpy()

    def get_observations(self) -> Any:
        return self._groups(self._episodes.observe())

    def step(self, actions: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        step = self._episodes.step(actions.detach().cpu().numpy(), self.envs.np_random)
        dones = step.terminated | step.truncated
        final = self._groups(step.observations)
        extras = {
            "time_outs": self._tensor(step.truncated & ~step.terminated),
            "final_obs": final,
            "log": {name if "/" in name else f"info/{name}": float(rows.mean()) for name, rows in step.figures.items()},
        }
        observations = self._groups(self._episodes.restart(step, self.envs.np_random)) if dones.any() else final
        return observations, self._tensor(step.rewards.astype(np.float32)), self._tensor(dones), extras

    def _groups(self, observations: Observations) -> Any:
        groups = observations if isinstance(observations, dict) else {"policy": observations}
        tensors = {key: _for_networks(self._tensor(rows)) for key, rows in groups.items()}
        return TensorDict(tensors, batch_size=[self.num_envs], device=self.device)

    def _tensor(self, rows: Array) -> Any:
        return torch.from_numpy(rows).to(self.device)


def _for_networks(rows: Any) -> Any:
    """Makes images (worlds, channels, height, width), and bytes floats from 0 to 1."""
    if rows.ndim in (3, 4):
        rows = rows[:, None] if rows.ndim == 3 else rows.permute(0, 3, 1, 2)
    return rows / 255 if rows.dtype == torch.uint8 else rows
