"""The adapters, against the real Stable-Baselines3 and rsl_rl."""

import importlib
import importlib.util
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import torsor as ts
from tests.compare import close
from tests.learning.pucks import Puck, Watched
from torsor.learning import CartPole, Env, VectorEnv

ROOT = Path(__file__).parents[2]


class Aim(Puck):
    """One action, whose best value is what it sees. That is beyond ±1."""

    action_bounds, max_episode_steps, frame_skip = None, 1, 1

    def prepare(self, sim):
        self.goals = np.zeros((len(sim.time), 1))

    def reset(self, sim, worlds, rng):
        self.goals[worlds] = rng.choice([-1.5, 1.5], (len(worlds), 1))

    def observe(self, sim):
        return self.goals

    def reward(self, sim, actions):
        return {"miss": -np.abs(actions - self.goals)[:, 0]}


def imported(name):
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} and PyTorch are not installed. `make torch` does that.")
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return importlib.import_module(name)


@pytest.fixture
def sb3():
    return imported("stable_baselines3")


@pytest.fixture
def torch():
    imported("rsl_rl")
    return sys.modules["torch"]


def test_each_says_how_to_install_its_library(monkeypatch):
    envs = VectorEnv(Puck(), 2)
    for module, adapt, package in (
        ("rsl_rl", envs.to_rsl_rl, "rsl-rl-lib"),
        ("stable_baselines3", envs.to_sb3, "stable-"),
    ):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ts.TorsorError, match=f"pip install {package}"):
            adapt()


def test_sb3_sees_what_its_own_vector_environment_and_monitor_would_show(sb3):
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv

    ours, theirs = VectorEnv(Watched(), 3).to_sb3(), DummyVecEnv([lambda: Monitor(Env(Watched()))] * 3)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert data_equivalence(ours.reset(), dict(theirs.reset()), exact=True)
    cut_short = []
    for actions in np.random.default_rng(0).uniform(-1, 1.5, (40, 3, 1)).astype(np.float32):
        (seen, *rest, infos), (wanted, *due, notes) = ours.step(actions), theirs.step(actions)
        assert data_equivalence([seen, *rest], [dict(wanted), *due], exact=True)
        for info, note, done in zip(infos, notes, rest[1], strict=True):
            if done:
                episodes = info.pop("episode"), note.pop("episode")
                close(*([episode["r"], episode["l"]] for episode in episodes), 1e-6)
                cut_short.append(info["TimeLimit.truncated"])
            assert data_equivalence({"TimeLimit.truncated": False} | info, note, exact=True)
    assert set(cut_short) == {True, False}


def test_sb3s_ppo_learns_actions_beyond_one(sb3):
    from stable_baselines3.common.evaluation import evaluate_policy

    envs = VectorEnv(Aim(), 64).to_sb3()
    model = sb3.PPO("MlpPolicy", envs, n_steps=4, batch_size=256, learning_rate=3e-3, seed=0).learn(25 * 256)
    assert evaluate_policy(model, envs, 64)[0] > -0.2


def test_sb3_trains_on_images_through_its_wrappers_and_off_policy(sb3):
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    envs = VecFrameStack(VecNormalize(VectorEnv(Watched(), 2).to_sb3(), norm_obs_keys=["state"]), 2)
    model = sb3.PPO("MultiInputPolicy", envs, n_steps=8, batch_size=16, n_epochs=1).learn(16)
    assert type(model.policy.features_extractor.extractors["color"]).__name__ == "NatureCNN"
    assert len(model.ep_info_buffer) >= 2
    options = {"buffer_size": 100, "learning_starts": 8, "batch_size": 8}
    assert sb3.SAC("MlpPolicy", VectorEnv(Puck(), 2).to_sb3(), **options).learn(20).replay_buffer.size() == 10
    with pytest.raises(ts.ArgumentError, match="finite action_bounds"):
        sb3.SAC("MlpPolicy", VectorEnv(Aim(), 2).to_sb3(), **options).learn(20)


def test_sb3_seeds_renders_and_reaches_the_task(sb3):
    envs = VectorEnv(CartPole(), 2, render_mode="rgb_array").to_sb3()
    firsts = [(envs.seed(seed), envs.reset())[1] for seed in (1, 2, 1)]
    assert np.array_equal(firsts[0], firsts[2])
    assert not np.array_equal(firsts[0], firsts[1])
    assert envs.render().shape == (2 * 304, 480, 3)
    envs.set_attr("note", 3)
    assert envs.get_attr("note") == [envs.envs.task.note] * 2 == [3, 3]
    assert envs.env_method("ranges")[1].keys() == CartPole().ranges().keys()
    assert not envs.has_attr("nothing")
    with pytest.raises(ts.ArgumentError, match="share one task"):
        envs.set_attr("note", 4, indices=0)


def test_rsl_rl_gets_groups_time_outs_last_observations_and_a_log(torch):
    envs = VectorEnv(Watched(), 3).to_rsl_rl()
    envs.episode_length_buf = torch.tensor([3, 3, 0])
    for _ in range(4):
        seen, rewards, dones, extras = envs.step(torch.tensor([[0.5], [0.1], [0.1]]))
    assert (dones.tolist(), extras["time_outs"].tolist()) == ([True, True, False], [False, True, False])
    assert envs.episode_length_buf.tolist() == [0, 0, 4]
    close(rewards.numpy(), [2 - 0.25, 0.4 - 0.01, 0.4 - 0.01], 1e-6)
    close(seen["state"].numpy(), [[0, 0], [0, 0], [0.08, 0.4]], 1e-6)
    close(extras["final_obs"]["state"].numpy(), [[0.4, 0.4], [0.08, 0.4], [0.08, 0.4]], 1e-6)
    assert (seen["color"].shape, seen["depth"].shape) == ((3, 3, 36, 40), (3, 1, 36, 40))
    close(seen["color"][2, :, 5, 7].numpy(), [40 / 255, 0, 0], 1e-6)
    assert extras["log"]["reward/effort"] == pytest.approx(-0.09)
    assert (envs.get_observations() == seen).all()


def runner_for(envs, groups, log=None, **network):
    from rsl_rl.runners import OnPolicyRunner

    network = {"class_name": "MLPModel", "hidden_dims": [16]} | network
    actor = network | {"distribution_cfg": {"class_name": "GaussianDistribution"}}
    settings = {"actor": actor, "critic": network, "algorithm": {"class_name": "PPO", "desired_kl": 0.05}}
    settings |= {"obs_groups": {"actor": groups, "critic": groups}, "num_steps_per_env": 4, "save_interval": 100}
    return OnPolicyRunner(envs, settings, log)


def test_rsl_rls_ppo_learns_actions_beyond_one(torch):
    envs = VectorEnv(Aim(), 64).to_rsl_rl(seed=0)
    (runner := runner_for(envs, ["policy"])).learn(25)
    seen = envs.get_observations()
    close(runner.get_inference_policy()(seen).detach().numpy(), seen["policy"].numpy(), 0.2)


def test_rsl_rl_trains_on_images_and_logs_the_terms(torch, tmp_path, capsys):
    network = {"class_name": "CNNModel", "cnn_cfg": {"output_channels": [2], "kernel_size": 4, "stride": 4}}
    runner = runner_for(VectorEnv(Watched(), 4).to_rsl_rl(), ["state", "color", "depth"], str(tmp_path), **network)
    runner.learn(2, init_at_random_ep_len=True)
    assert re.search(r"reward/effort: -0\.\d+", capsys.readouterr().out)


def test_the_manuals_training_code_runs(sb3, torch):
    text = (ROOT / "docs/guides/learning.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```py\n(.*?)```", text, re.DOTALL)
    assert len(blocks) == 2
    for block in blocks:
        exec(re.sub(r"\.learn\([\d_]+", ".learn(1", block).replace(", 256)", ", 4)"), {"ts": ts})


@pytest.mark.filterwarnings("ignore:A step was left far:torsor.TorsorWarning")
def test_the_go2_example_writes_the_policy_that_it_trained_and_mirrors_as_the_robot_does(torch, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["train_go2.py", "--iterations", "1", "--out", str(tmp_path)])
    example = runpy.run_path(str(ROOT / "examples/train_go2.py"), run_name="__main__")
    assert {path.name for path in tmp_path.iterdir()} == {"policy.npz", "training.png", "walk.gif"}
    policy, kept = np.load(tmp_path / "policy.npz"), np.load(ROOT / "examples/go2_policy.npz")
    assert {name: array.shape for name, array in policy.items()} == {name: array.shape for name, array in kept.items()}
    for name in ("posture", "kp", "kd", "action_scale", "period"):
        close(policy[name], kept[name], 1e-3)

    # The second world is the first's mirror image, half a stride later.
    envs = VectorEnv(example["Go2"](), 2, randomize=False)
    adapted, mirrors = envs.to_rsl_rl(seed=0), example["MIRRORS"]
    envs.task.commands[:] = (0.5, 0.2, 0.3), (0.5, -0.2, -0.3)
    envs.sim["robot"].q, envs.sim["robot"].v = envs.task.posture, 0.0
    for _ in range(3):
        seen = adapted.step(mirrors["actions"](torch.linspace(-0.4, 0.4, 12)[None]))[0]
    close(example["actions_of"](policy, seen.numpy()), example["actor"](seen).detach().numpy(), 1e-4)
    seen["proprioception"][1, -2:] *= -1
    for key, rows in seen.items():
        close(mirrors[key](rows[:1]).numpy(), rows.numpy(), 0.05)
