import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import torsor as ts
from benchmarks.environments import ROUGH, InMujoco
from tests.compare import close
from tests.learning.pucks import Puck
from torsor.learning import ArmPush, ArmReach, CartPole, Env, QuadrupedVelocity, Uniform, VectorEnv
from torsor.learning.registry import TASKS


@pytest.mark.parametrize("name", TASKS)
def test_gymnasiums_checker_has_nothing_to_say(name):
    check_env(gymnasium.make(f"torsor/{name}-v0").unwrapped, skip_render_check=name != "CartPole")


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episodes_end_and_begin_as_under_gymnasiums_own_vector_environment(mode):
    pair = VectorEnv(Puck(), 5, autoreset_mode=mode), SyncVectorEnv([lambda: Env(Puck())] * 5, autoreset_mode=mode)
    assert pair[0].observation_space == pair[1].observation_space
    assert pair[0].action_space == pair[1].action_space
    assert pair[0].metadata == pair[1].metadata
    pair = [RecordEpisodeStatistics(envs) for envs in pair]
    assert np.array_equal(*(envs.reset(seed=0)[0] for envs in pair))
    endings = np.zeros(2, int)
    for actions in np.random.default_rng(0).uniform(-1.5, 1.5, (40, 5, 1)):
        (*ours, info), (*theirs, wanted) = (envs.step(actions) for envs in pair)
        assert all(np.array_equal(a, b) and a.dtype == b.dtype for a, b in zip(ours, theirs, strict=True))
        assert info.keys() == wanted.keys()
        for world in np.flatnonzero(ended := ours[2] | ours[3]):
            if mode != AutoresetMode.DISABLED:  # There, SyncVectorEnv hides the mask from its wrapper.
                assert info["episode"]["r"][world] == wanted["episode"]["r"][world]
            if mode == AutoresetMode.SAME_STEP:
                assert np.array_equal(info["final_obs"][world], wanted["final_obs"][world])
                assert np.array_equal(info["_final_obs"], wanted["_final_obs"])
        if mode == AutoresetMode.DISABLED and ended.any():
            with pytest.raises(gymnasium.error.ResetNeeded, match="reset_mask"):
                pair[0].step(actions)
            assert np.array_equal(*(envs.reset(options={"reset_mask": ended})[0] for envs in pair))
        endings += np.sum(ours[2:], axis=1)
    assert endings.min() >= 3


def test_the_action_after_an_episodes_end_is_not_looked_at():
    envs = VectorEnv(Puck(), 2, max_episode_steps=1)
    first = envs.reset()[0]
    envs.step(np.ones((2, 1)))
    observations, *rest, _ = envs.step(np.full((2, 1), np.nan))
    assert np.array_equal(observations, first)
    assert not np.any(rest)


def test_a_seed_gives_the_same_bits_after_any_past_and_on_any_threads():
    envs, runs = VectorEnv(QuadrupedVelocity(), 16, max_episode_steps=12), []
    for seed, threads in ((1, 1), (2, 1), (1, 3)):
        ts.set_threads(threads)
        try:
            first = envs.reset(seed=seed)[0]
            runs.append([first, *(envs.step(a)[0] for a in np.random.default_rng(0).uniform(-1, 1, (31, 16, 12)))])
        finally:
            ts.set_threads(None)
    assert np.array_equal(runs[0], runs[2])
    assert np.all(runs[0][0][:, 3:6] != runs[1][0][:, 3:6])  # At rest, the gyroscope reads its noise alone.


def test_each_episode_has_a_model_of_its_own_unless_that_is_turned_off():
    for randomize, count in ((True, 12), (False, 1), ({"robot::pole.mass": Uniform(1, 2)}, 12)):
        envs, masses = VectorEnv(CartPole(), 4, randomize=randomize, max_episode_steps=1), set()
        envs.reset(seed=0)
        for _ in range(5):
            envs.step(np.zeros((4, 1)))
            masses |= set(envs.sim.get("robot::pole.mass"))
        assert len(masses) == count


def test_a_world_that_diverges_ends_its_episode_says_why_and_comes_back():
    (task := Puck()).force = 1e12
    envs = VectorEnv(task, 3)
    envs.reset()
    observations, _, terminated, _, info = envs.step([[0], [1], [0]])
    assert terminated.tolist() == info["_failure"].tolist() == [False, True, False]
    assert "diverged" in info["failure"][1]
    assert np.isfinite(observations).all()
    assert envs.step(np.zeros((3, 1)))[4] == {}
    assert envs.step(np.zeros((3, 1)))[0][:, 1] == pytest.approx([0.3, 0.1, 0.3])


def test_gymnasium_makes_either_kind_with_any_time_limit():
    envs = gymnasium.make_vec("torsor/ArmReach-v0", 3, max_episode_steps=2, randomize=False)
    assert isinstance(envs, VectorEnv)
    envs.reset()
    assert [envs.step(np.zeros((3, 6)))[3].all() for _ in range(2)] == [False, True]
    env = gymnasium.make("torsor/ArmReach-v0", max_episode_steps=160)
    env.reset()
    assert [env.step(np.zeros(6, np.float32))[3] for _ in range(160)].index(True) == 159


def test_the_cart_pole_obeys_its_equations():
    env = Env(CartPole(), randomize=False)
    (_, angle, *before), _ = env.reset(seed=0)
    after = env.step([0.7])[0][2:]
    M = [[1.1, 0.05 * np.cos(angle)], [0.05 * np.cos(angle), 0.1 / 3]]
    assert np.allclose((after - before) / 0.02, np.linalg.solve(M, [7.0, 0.05 * 9.81 * np.sin(angle)]), rtol=5e-3)


def test_the_example_learns_to_keep_the_pole_up(capsys):
    learnt = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "cart_pole.py"))
    assert learnt["returns"](np.zeros(4), seed=1000).mean() < 60
    assert learnt["returns"](learnt["weights"], seed=1000).mean() > 490


def test_following_the_jacobian_reaches_every_goal():
    envs = VectorEnv(ArmReach(), 16)
    seen, robot = envs.reset(seed=0)[0], envs.sim["arm"].robot
    for _ in range(149):
        rates = np.linalg.pinv(robot.jacobian(seen[:, :6], "tool")[:, 3:]) @ seen[:, -3:, None]
        seen, rewards, *_ = envs.step(3 * rates[..., 0])
    assert rewards.min() > -0.002


def test_pushing_from_behind_brings_cubes_to_their_goals():
    envs = VectorEnv(ArmPush(), 16)
    seen = envs.reset(seed=0)[0]
    assert not {"cube"} & set(envs.sim.contacts().bodies[envs.sim.contacts().bodies[:, 0] != "ground"].ravel())
    for _ in range(299):
        to_cube, to_goal = seen[:, 2:4], seen[:, 4:6]
        way = to_goal / (distance := np.linalg.norm(to_goal, axis=1, keepdims=True))
        aside = to_cube - np.sum(to_cube * way, axis=1, keepdims=True) * way
        is_behind = np.linalg.norm(aside, axis=1, keepdims=True) < 0.01
        actions = np.where(is_behind, 0.3 * way + 20 * aside, 20 * (to_cube - 0.055 * way))
        seen = envs.step(actions * (distance > 0.015))[0]
    assert np.mean(np.linalg.norm(seen[:, 4:6], axis=1) < 0.02) >= 0.8
    assert np.allclose(envs.sim["arm"].pose("tip")[:, 2, 3], 0.03, atol=0.012)


def test_the_quadruped_stands_when_left_alone_and_ends_its_episode_when_it_is_over():
    envs = VectorEnv(QuadrupedVelocity(), 16)
    envs.reset(seed=0)
    assert not any(envs.step(np.zeros((16, 12)))[2].any() for _ in range(50))
    envs.sim["dog"].push([60, 0, 0, 0, 0, 0], 0.2, worlds=[3])
    assert np.flatnonzero(sum(envs.step(np.zeros((16, 12)))[2] for _ in range(20))).tolist() == [3]


def test_the_benchmarks_peer_has_the_same_task():
    ours, theirs = Env(QuadrupedVelocity(), randomize=False), InMujoco()
    theirs.model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST  # Its default is faster, but the knees ring.
    ours.reset(seed=0), theirs.reset(seed=0)
    ours.task.commands[0] = theirs.command = np.array([0.2, -0.1, 0.1])
    ours.sim["dog"].q = q = np.concatenate([[0, 0, 2, 0.96, 0, 0.28, 0], theirs.init_qpos[7:]])  # In the air.
    theirs.set_state(q, theirs.init_qvel)
    ours.sim["dog"].v = np.concatenate([[0.1, 0.2, 0.3, 0.2, 0.0, 0.2], np.zeros(12)])
    theirs.data.qvel[:6] = np.append(ours.sim["dog"].velocity()[0, 3:], [0.1, 0.2, 0.3])
    (seen, reward, *_), (wanted, due, *_) = (env.step(np.linspace(-0.02, 0.02, 12)) for env in (ours, theirs))
    assert ours.sim.time[0] == pytest.approx(theirs.data.time)
    rates = [3, 4, 5, *range(24, 36)]  # The two integrate a servo differently.
    assert np.linalg.norm((seen - wanted)[rates]) < 0.1 * np.linalg.norm(wanted[rates])
    assert np.allclose(np.delete(seen - wanted, rates), 0, atol=0.005)
    assert reward == pytest.approx(due, abs=0.002)
    assert reward > 0.5


def test_the_benchmarks_peer_has_the_same_rough_ground_and_scans_it_alike():
    ours, theirs = Env(QuadrupedVelocity(terrain=ROUGH), randomize=False), InMujoco(terrain=ROUGH)
    ours.reset(seed=0), theirs.reset(seed=0)
    # Over a point of the grid and a quarter turned, so that the nearest points are those that the rays meet.
    ours.sim["dog"].q = q = np.concatenate([[3.0, 4.5, 0.9, 0.5**0.5, 0, 0, 0.5**0.5], theirs.init_qpos[7:]])
    ours.sim["dog"].v = 0.0
    theirs.set_state(q, theirs.init_qvel)
    close(ours.task.observe(ours.sim)[0, 48:], theirs._observation()[48:], 1e-6)
    for x, y in ((1.0, 2.0), (6.3, 0.7)):
        distance = mujoco.mj_ray(theirs.model, theirs.data, [x, y, 1], [0, 0, -1], None, True, -1, None)
        assert 1 - distance == pytest.approx(ROUGH.heights[round(10 * x), round(10 * y)], abs=1e-6)


def test_mistakes_are_explained():
    class Flat(Puck):
        def reward(self, sim, actions):
            return 1.0

    class Spoilt(Puck):
        def reward(self, sim, actions):
            return [0.0, np.nan]

    class Thin(Puck):
        def observe(self, sim):
            return sim.time

    class Blind(Puck):
        def observe(self, sim):
            return [[0.0], [0.0], [np.nan]]

    env, envs, flat, spoilt = Env(Puck()), *(VectorEnv(kind(), 2) for kind in (Puck, Flat, Spoilt))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0.0])
    env.reset(), envs.reset(), flat.reset(), spoilt.reset()
    for call, message in (
        (lambda: Env(Puck), "instance of a Task"),
        (lambda: VectorEnv(Puck(), 0), "num_envs"),
        (lambda: VectorEnv(Puck(), 2, autoreset_mode="next"), '"NextStep"'),
        (lambda: Env(Puck(), render_mode="human"), "rgb_array"),
        (lambda: env.step([0.0, 0.0]), r"shape \(1,\)"),
        (lambda: envs.step([0.0, 0.0]), r"shape \(2, 1\)"),
        (lambda: envs.step([[0.0], [np.nan]]), "environment 1 has a NaN"),
        (lambda: envs.reset(seed=[1, 2]), "for them all"),
        (lambda: flat.step(np.zeros((2, 1))), "Flat.reward must give a row for each world"),
        (lambda: spoilt.step(np.zeros((2, 1))), "Spoilt.reward gave for environment 1 has a NaN"),
        (lambda: VectorEnv(Blind(), 3), "Blind.observe gave for environment 2 has a NaN"),
        (lambda: VectorEnv(Thin(), 3), r"Thin.observe must give an array of shape \(3, n\)"),
        (lambda: envs.reset(options={"reset_mask": [0, 1]}), "must be 2 booleans"),
    ):
        with pytest.raises(ts.ArgumentError, match=message):
            call()


def test_without_the_extras_the_rest_works_and_each_says_how_to_install_it():
    script = """
import sys
sys.modules.update(gymnasium=None, dask=None, distributed=None)
import torsor as ts
assert "torsor.learning" not in sys.modules
task = ts.learning.CartPole()
assert ts.learning.rollouts(task.build(), worlds=3, steps=2, randomize=task.ranges()).recording.t.shape == (3, 3)
for call in (lambda: ts.learning.VectorEnv(task, 2), lambda: ts.learning.sweep(dict, [{}], executor="127.0.0.1:1")):
    try:
        call()
    except ts.TorsorError as error:
        print(error)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "pip install 'torsor[rl]'" in said
    assert "pip install 'torsor[cluster]'" in said
