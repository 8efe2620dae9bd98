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
from torsor.learning.tasks.legged import velocity

WORLDS = 4096
ROUNDS, ROUND_SECONDS = 7, 0.5
ROUGH = ts.terrain.rough(8.0, height=0.1)
SCAN = np.mgrid[-8:9, -5:6].reshape(2, -1).T / 10


class Timed(ts.learning.QuadrupedVelocity):
    """It counts the time from `act` to `reward`, which is that of `sim.step`: the physics and the sensors."""

    stepping = 0.0

    def act(self, sim, actions):
        super().act(sim, actions)
        self.stepping -= time.perf_counter()

    def reward(self, sim, actions):
        self.stepping += time.perf_counter()
        return super().reward(sim, actions)


class InMujoco(MujocoEnv):
    """`QuadrupedVelocity` with no randomisation, noise, pushes or `info` to pay for.

    It has MuJoCo's default integrator, which is faster here than `implicitfast`, although the knees' servos ring. Its
    height scan casts no rays: it looks up the nearest points of the grid, which is less exact and far cheaper.
    """

    def __init__(self, **options):
        self._task = task = ts.learning.QuadrupedVelocity(**options)
        self._terrain = options.get("terrain")
        space = gymnasium.spaces.Box(-np.inf, np.inf, (48 + len(SCAN) * (self._terrain is not None),))
        super().__init__(str(ts.demos.QUADRUPED), task.frame_skip, space)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (12,))
        self._standing, self._R = self.init_qpos[7:], np.empty(9)
        self._lowest = velocity.LOWEST * task.height
        self._scan = SCAN @ (1, 1j)

    def _initialize_simulation(self):
        model, data = to_mujoco.converted(self._task.build(), servo=(self._task.kp, self._task.kd))
        model.opt.timestep = self._task.dt
        return model, data

    def reset_model(self):
        q, v, rng, fastest = self.init_qpos.copy(), self.init_qvel.copy(), self.np_random, self._task.fastest
        q[7:] += rng.uniform(-velocity.START_ANGLE, velocity.START_ANGLE, 12)
        v[:2] = velocity.START_SPEED * rng.uniform(-fastest[:2], fastest[:2])
        if self._terrain is not None:
            middle = np.multiply(self._terrain.heights.shape, self._terrain.spacing) / 2
            half_turn = rng.uniform(0, math.pi)
            q[:2] = middle + rng.uniform(-0.5, 0.5, 2)
            q[2:7] = q[2] + self._terrain.heights.max(), math.cos(half_turn), 0, 0, math.sin(half_turn)
        self.set_state(q, v)
        self.command = rng.uniform(-fastest, fastest) * (rng.random() > velocity.STANDING_SHARE)
        self._last = np.zeros(12)
        return self._observation()

    def step(self, action):
        action = np.clip(action, -1.0, 1.0)
        self.do_simulation(self._standing + self._task.action_scale * action, self.frame_skip)
        change, self._last = action - self._last, action
        observation, torque = self._observation(), self.data.actuator_force
        vx, vy, vz, wx, wy, wz, _, _, upright, forward, left, turn = observation[:12].tolist()
        tracking = math.exp(-4 * ((vx - forward) ** 2 + (vy - left) ** 2)) + 0.5 * math.exp(-4 * (wz - turn) ** 2)
        costs = 2 * vz**2 + 0.05 * (wx**2 + wy**2) + 2e-4 * (torque @ torque) + 0.01 * (change @ change)
        height = self.data.qpos[2] if self._terrain is None else observation[48 + len(SCAN) // 2]
        has_fallen = height < self._lowest or upright < velocity.LEAST_UPRIGHT
        return observation, max(tracking - costs, 0.0), has_fallen, False, {}

    def _observation(self):
        q, v = self.data.qpos, self.data.qvel
        mujoco.mju_quat2Mat(self._R, q[3:7])
        parts = v[:3] @ self._R.reshape(3, 3), v[3:6], self._R[6:], self.command, q[7:] - self._standing, v[6:]
        if self._terrain is None:
            return np.concatenate([*parts, self._last], dtype=np.float32)
        heights, heading = self._terrain.heights, complex(self._R[0], self._R[3])
        pitch = self._terrain.spacing[0]
        cells = self._scan * (heading / abs(heading) / pitch) + complex(q[0] / pitch + 0.5, q[1] / pitch + 0.5)
        ground = heights.take(cells.real.astype(int) * heights.shape[1] + cells.imag.astype(int), mode="clip")
        return np.concatenate([*parts, self._last, q[2] - ground], dtype=np.float32)


def _peer(options):
    return gymnasium.wrappers.TimeLimit(InMujoco(**options), ts.learning.QuadrupedVelocity.max_episode_steps)


def _rates(rivals) -> tuple[list[float], float]:
    """The median environment steps a second, by turns, under uniform random actions and with resets.

    It also gives the share of the first rival's time that was `sim.step`.
    """
    rng = np.random.default_rng(0)
    totals = dict.fromkeys(rivals, 0.0)

    def rate(envs, seconds):
        actions = rng.uniform(-1, 1, (min(2**17 // envs.num_envs, 1000), envs.num_envs, 12)).astype(np.float32)
        steps, began = 0, time.perf_counter()
        while (spent := time.perf_counter() - began) < seconds:
            envs.step(actions[steps % len(actions)])
            steps += 1
        totals[envs] += spent
        return steps * envs.num_envs / spent

    for envs in rivals:
        envs.reset(seed=0)
        if isinstance(envs, ts.learning.VectorEnv):  # As in a long run, where episodes end at all times.
            envs._episodes.steps[:] = rng.integers(envs.task.max_episode_steps, size=envs.num_envs)
        for _ in range(15):  # Until they have landed.
            envs.step(envs.action_space.sample())
    rivals[0].task.stepping = 0.0
    rounds = [[rate(envs, ROUND_SECONDS) for envs in rivals] for _ in range(ROUNDS)]
    return [statistics.median(rates) for rates in zip(*rounds, strict=True)], rivals[0].task.stepping / totals[
        rivals[0]
    ]


@contextlib.contextmanager
def _on(cores):
    """Threads and processes that start inside are held to these too."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def compare(cores, scene: str, target: float | None, *, bounces: bool = False, **options) -> None:
    """MuJoCo's ground does not bounce, and nor does Torsor's, unless it `bounces` as the task's own ranges have it."""
    make, n = functools.partial(_peer, options), len(cores)
    with _on(cores), contextlib.ExitStack() as stack:
        peers = {f"SyncVectorEnv of {count}": SyncVectorEnv([make] * count, copy=False) for count in (16, 64)}
        for count in (n, 4 * n) if n > 1 else ():
            peers[f"AsyncVectorEnv of {count}"] = envs = AsyncVectorEnv([make] * count, copy=False)
            stack.callback(envs.close)
        task = Timed(**options)
        ranges = {name: each for name, each in task.ranges().items() if bounces or name != "ground.restitution"}
        (ours, *rates), share = _rates([ts.learning.VectorEnv(task, WORLDS, randomize=ranges), *peers.values()])
    theirs, best = max(zip(rates, peers, strict=True))
    name = f"{n} core{'s' * (n > 1)}, {scene}"
    judged = "" if target is None else f"{target:.0f}x {verdict(ours >= target * theirs)}"
    print(f"{name:34}{ours:9,.0f}{share:9.0%}{theirs:9,.0f}{ours / theirs:7.1f}x  {judged:11}{best}")


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    columns = f"{'Torsor':>7}{'physics':>9}{'MuJoCo':>9}{'ratio':>8}  {'target':11}its best"
    print(f"\n{'Quadruped environment steps a second':36}{columns}")
    compare(cores, "flat", 8.0)
    compare(cores, "rough, with a height scan", 5.0, terrain=ROUGH)
    compare(cores, "flat, with bounce", None, bounces=True)
    compare(cores, "flat, with self-collision", None, self_collision=True)
    if len(cores) > 1:
        compare(cores[:1], "flat", None)
        compare(cores[:1], "rough, with a height scan", None, terrain=ROUGH)

    began = time.perf_counter()
    with contextlib.redirect_stdout(None):
        score = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cart_pole.py"))["score"]
    seconds = time.perf_counter() - began
    print(f"The example keeps its pole up for {score:.0f} steps after {seconds:.1f} s  (target: 60 s)", end=" ")
    print(verdict(score == 500 and seconds < 60))
