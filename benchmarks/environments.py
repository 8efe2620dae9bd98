"""The quadruped's vector environment beside the same robot and task under Gymnasium's MujocoEnv, on equal cores."""

import contextlib
import functools
import math
import os
import runpy
import statistics
import time
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import torsor as ts
from benchmarks import to_mujoco
from benchmarks.timing import verdict
from torsor.learning.tasks import quadruped

WORLDS = 4096
ROUNDS, ROUND_SECONDS = 7, 0.5


class InMujoco(MujocoEnv):
    """`QuadrupedVelocity` with no randomisation, noise or pushes to pay for.

    It has MuJoCo's default integrator, which is faster here than `implicitfast`, although the knees' servos ring.
    """

    def __init__(self, *, self_collision=False):
        self._task = task = ts.learning.QuadrupedVelocity(self_collision=self_collision)
        space = gymnasium.spaces.Box(-np.inf, np.inf, (48,))
        super().__init__(str(ts.demos.QUADRUPED), task.frame_skip, space)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (12,))
        self._standing, self._R = self.init_qpos[7:], np.empty(9)

    def _initialize_simulation(self):
        model, data = to_mujoco.converted(self._task.build(), servo=quadruped.GAINS)
        model.opt.timestep = self._task.dt
        return model, data

    def reset_model(self):
        q = self.init_qpos.copy()
        q[7:] += self.np_random.uniform(-quadruped.START_ANGLE, quadruped.START_ANGLE, 12)
        self.set_state(q, self.init_qvel)
        self.command, self._last = self.np_random.uniform(-quadruped.FASTEST, quadruped.FASTEST), np.zeros(12)
        return self._observation()

    def step(self, action):
        action = np.clip(action, -1.0, 1.0)
        self.do_simulation(self._standing + quadruped.ACTION_ANGLE * action, self.frame_skip)
        change, self._last = action - self._last, action
        observation, torque = self._observation(), self.data.actuator_force
        vx, vy, vz, wx, wy, wz, _, _, upright, forward, left, turn = observation[:12].tolist()
        tracking = math.exp(-4 * ((vx - forward) ** 2 + (vy - left) ** 2)) + 0.5 * math.exp(-4 * (wz - turn) ** 2)
        costs = 2 * vz**2 + 0.05 * (wx**2 + wy**2) + 2e-4 * (torque @ torque) + 0.01 * (change @ change)
        has_fallen = self.data.qpos[2] < quadruped.LOWEST or upright < quadruped.LEAST_UPRIGHT
        return observation, max(tracking - costs, 0.0), has_fallen, False, {}

    def _observation(self):
        q, v = self.data.qpos, self.data.qvel
        mujoco.mju_quat2Mat(self._R, q[3:7])
        parts = v[:3] @ self._R.reshape(3, 3), v[3:6], self._R[6:], self.command, q[7:] - self._standing, v[6:]
        return np.concatenate([*parts, self._last], dtype=np.float32)


def _peer(self_collision):
    limit = ts.learning.QuadrupedVelocity.max_episode_steps
    return gymnasium.wrappers.TimeLimit(InMujoco(self_collision=self_collision), limit)


def _rates(rivals) -> list[float]:
    """The median environment steps a second, by turns, under uniform random actions and with resets."""
    rng = np.random.default_rng(0)

    def rate(envs, seconds):
        actions = rng.uniform(-1, 1, (min(2**17 // envs.num_envs, 1000), envs.num_envs, 12)).astype(np.float32)
        steps, began = 0, time.perf_counter()
        while (spent := time.perf_counter() - began) < seconds:
            envs.step(actions[steps % len(actions)])
            steps += 1
        return steps * envs.num_envs / spent

    for envs in rivals:
        envs.reset(seed=0)
        if isinstance(envs, ts.learning.VectorEnv):  # As in a long run, where episodes end at all times.
            envs._episodes._steps[:] = rng.integers(envs.task.max_episode_steps, size=envs.num_envs)
        for _ in range(15):  # Until they have landed.
            envs.step(envs.action_space.sample())
    rounds = [[rate(envs, ROUND_SECONDS) for envs in rivals] for _ in range(ROUNDS)]
    return [statistics.median(rates) for rates in zip(*rounds, strict=True)]


@contextlib.contextmanager
def _on(cores):
    """Threads and processes that start inside are held to these too."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def compare(cores, *, self_collision: bool, target: float | None) -> None:
    make, n = functools.partial(_peer, self_collision), len(cores)
    with _on(cores), contextlib.ExitStack() as stack:
        peers = {f"SyncVectorEnv of {count}": SyncVectorEnv([make] * count, copy=False) for count in (16, 64)}
        for count in (n, 4 * n) if n > 1 else ():
            peers[f"AsyncVectorEnv of {count}"] = envs = AsyncVectorEnv([make] * count, copy=False)
            stack.callback(envs.close)
        task = ts.learning.QuadrupedVelocity(self_collision=self_collision)
        ours, *rates = _rates([ts.learning.VectorEnv(task, WORLDS), *peers.values()])
    theirs, best = max(zip(rates, peers, strict=True))
    name = f"{n} core{'s' * (n > 1)}" + ", with self-collision" * self_collision
    judged = "" if target is None else f"{target:.1f}x {verdict(ours >= target * theirs)}"
    print(f"{name:34}{ours:9,.0f}{theirs:9,.0f}{ours / theirs:7.1f}x  {judged:12}{best}")


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    print(f"\n{'Quadruped environment steps a second':36}{'Torsor':>7}{'MuJoCo':>9}{'ratio':>8}  {'target':12}its best")
    compare(cores, self_collision=False, target=3.0)
    compare(cores, self_collision=True, target=None)
    if len(cores) > 1:
        compare(cores[:1], self_collision=False, target=None)

    began = time.perf_counter()
    with contextlib.redirect_stdout(None):
        score = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cart_pole.py"))["score"]
    seconds = time.perf_counter() - began
    print(f"The example keeps its pole up for {score:.0f} steps after {seconds:.1f} s  (target: 60 s)", end=" ")
    print(verdict(score == 500 and seconds < 60))
