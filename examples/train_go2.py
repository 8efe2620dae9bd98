"""Teaches Unitree's Go2 to walk from nothing, with rsl_rl's PPO, on a processor.

It needs torsor[rl], rsl-rl-lib and example-robot-data. It writes the policy, a plot and a film of the gait.
"""

import argparse
import contextlib
import dataclasses
import time
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from rsl_rl.runners import OnPolicyRunner

import torsor as ts

BEGAN = time.perf_counter()
GO2 = "cmeel.prefix/share/example-robot-data/robots/go2_description/urdf/go2.urdf"
WORLDS, STEPS = 256, 24  # Small batches make more of each sample than a GPU's large ones do.
REWARD_SCALE = 0.04  # So that returns are of the order of 1, which is where a new critic's values are.
ACTOR_SEES = ["velocity", "proprioception"]
ANGLES = {"thigh": 0.8073, "calf": -1.602}  # Actions are about this posture, as those of go2_policy.npz are.
POSTURE = {f"{leg}_{part}_joint": angle for leg in ("FL", "FR", "RL", "RR") for part, angle in ANGLES.items()}


class Go2(ts.learning.LeggedVelocity):
    """It is pushed harder and more often. It keeps each step's figures, and the time from `act` to `reward`."""

    max_episode_steps = 500

    def __init__(self):
        path = distribution("example-robot-data").locate_file(GO2)
        super().__init__(path, posture=POSTURE, fastest=(1.1, 0.6, 1.1), push=1.25)
        self.physics, self.figures = 0.0, []

    def ranges(self):
        ranges = super().ranges()
        return ranges | {"robot.push": dataclasses.replace(ranges["robot.push"], interval=2.5)}

    def act(self, sim, actions):
        super().act(sim, actions)
        self.physics -= time.process_time()

    def reward(self, sim, actions):
        self.physics += time.process_time()
        terms = super().reward(sim, actions)
        figures = terms | self.info(sim) | {"falls": self.terminated(sim)}
        self.figures.append({name: rows.mean() for name, rows in figures.items()})
        return {name: REWARD_SCALE * term for name, term in terms.items()}


# The same state with left and right swapped: where each number comes from, and its sign. The legs are FL, FR, RL, RR.
LEGS = np.array([1, 0, 3, 2])
JOINTS = (3 * LEGS[:, None] + np.arange(3)).ravel(), np.tile([-1, 1, 1], 4)
VECTOR, SPIN, COMMAND = ((np.arange(3), signs) for signs in ([1, -1, 1], [-1, 1, -1], [1, -1, -1]))
CLOCK, FEET = (np.arange(2), [-1, -1]), (LEGS, [1] * 4)


def mirror(*parts):
    starts = np.cumsum([0, *(len(order) for order, _ in parts)])
    order = torch.tensor(np.concatenate([start + order for start, (order, _) in zip(starts, parts, strict=False)]))
    signs = torch.tensor(np.concatenate([signs for _, signs in parts]), dtype=torch.float32)
    return lambda rows: torch.cat([rows, rows[:, order] * signs])


MIRRORS = {
    "velocity": mirror(VECTOR),
    "proprioception": mirror(SPIN, VECTOR, COMMAND, JOINTS, JOINTS, JOINTS, CLOCK),
    "privileged": mirror(FEET, FEET, FEET),
    "actions": mirror(JOINTS),
}


def with_mirror_images(env, obs, actions):
    """Each sample counts twice, and the gait comes out even."""
    if obs is not None:
        obs = type(obs)({key: MIRRORS[key](rows) for key, rows in obs.items()}, batch_size=[2 * len(obs)])
    return obs, None if actions is None else MIRRORS["actions"](actions)


def settings():
    network = {"class_name": "MLPModel", "hidden_dims": [128, 64], "activation": "relu", "obs_normalization": True}
    return {
        "num_steps_per_env": STEPS,
        "obs_groups": {"actor": ACTOR_SEES, "critic": [*ACTOR_SEES, "privileged"]},
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 0.45}},
        "critic": network,
        "algorithm": {
            "class_name": "PPO",
            "gamma": 0.97,
            "lam": 0.9,
            "entropy_coef": 0.003,
            "desired_kl": 0.015,
            "symmetry_cfg": {"data_augmentation_func": with_mirror_images, "use_data_augmentation": True},
        },
    }


def train(iterations, seed):
    """Gives the actor, the task, and each figure's mean at each iteration."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # The networks are too small to gain from more. The physics has all the cores.
    envs = ts.learning.VectorEnv(Go2(), WORLDS)
    task = envs.task
    with contextlib.redirect_stdout(None):  # It prints its networks.
        runner = OnPolicyRunner(envs.to_rsl_rl(seed=seed), settings())
    history = []

    def report(runner, iteration, losses, statistics):
        history.append({name: np.mean([step[name] for step in task.figures]) for name in task.figures[0]})
        task.figures.clear()
        if (done := iteration + 1) % 10 == 0 or done == iterations:
            last = {name: np.mean([row[name] for row in history[-10:]]) for name in history[0]}
            print(
                f"{done:4}/{iterations}  {time.perf_counter() - BEGAN:4.0f} s  {done * WORLDS * STEPS:9,} samples  "
                f"speed error {last['speed_error']:.2f} m/s  turn error {last['turn_error']:.2f} rad/s  "
                f"gait {last['gait']:.2f}  {3000 * last['falls']:.2f} falls a minute  "
                f"noise {statistics['Model/mean_policy_std']:.2f}",
                flush=True,
            )

    runner.iteration_callbacks.append(report)
    runner.learn(iterations, init_at_random_ep_len=True)
    return runner.get_inference_policy(), task, {name: np.array([row[name] for row in history]) for name in history[0]}


def exported(actor, task):
    """The policy as plain arrays, with all that another engine or a robot needs to run it."""
    linear = [layer for layer in actor.mlp if isinstance(layer, torch.nn.Linear)]
    layers = [(layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in linear]
    normalizer = actor.obs_normalizer
    W = layers[0][0] / (normalizer.std.numpy() + normalizer.eps)[:, None]
    layers[0] = W, layers[0][1] - normalizer.mean.numpy() @ W
    policy = {f"{name}{k}": array for k, layer in enumerate(layers) for name, array in zip("Wb", layer, strict=True)}
    return policy | {name: getattr(task, name) for name in ("joints", "posture", "kp", "kd", "action_scale", "period")}


def actions_of(policy, observations):
    x = np.hstack([observations[key] for key in ACTOR_SEES])
    for k in range(2):
        x = np.maximum(x @ policy[f"W{k}"] + policy[f"b{k}"], 0)
    return x @ policy["W2"] + policy["b2"]


def try_out(policy, film):
    """Prints how the nominal robot follows some commands, and films the first."""
    commands = np.array([(1, 0, 0), (0.5, 0, 0), (0, 0, 0), (-1, 0, 0), (0, 0.5, 0), (0, 0, 1), (0.7, -0.3, -0.5)])
    envs = ts.learning.VectorEnv(Go2(), len(commands), randomize=False)
    observations, _ = envs.reset(seed=0)
    envs.task.commands[:] = commands
    for step in range(250):
        if step == 150:
            envs.sim.start_recording(every=4)
        observations, *_ = envs.step(actions_of(policy, observations))
    run = envs.sim.stop_recording()
    for command, velocity in zip(commands, run["robot"].v[..., [3, 4, 2]].mean(axis=1), strict=True):
        print("Told {:5.2f} {:5.2f} {:5.2f}, it goes {:5.2f} {:5.2f} {:5.2f}".format(*command, *velocity))
    ts.render(run, film, world=0, size=(480, 240), azimuth=-1.3, elevation=0.2)


def plot(history, path):
    figure = Figure(figsize=(11, 4), layout="constrained")
    errors, terms = figure.subplots(1, 2, sharex=True)
    samples = np.arange(1, len(history["falls"]) + 1) * WORLDS * STEPS / 1e6
    errors.plot(samples, history.pop("speed_error"), label="speed, m/s")
    errors.plot(samples, history.pop("turn_error"), label="turn, rad/s")
    errors.plot(samples, 50 * history.pop("falls"), label="falls a second")
    del history["alive"]
    for k, (name, means) in enumerate(history.items()):
        terms.plot(samples, means, "-" if k < 10 else "--", label=name)
    errors.set(title="Errors, with exploration and pushes", xlabel="Million samples", ylim=(0, None))
    terms.set(title="Terms of the reward", xlabel="Million samples")
    errors.legend()
    terms.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("go2-run"), help="the folder to write to")
    arguments = parser.parse_args()
    if arguments.iterations < 1:
        parser.error("--iterations must be at least 1")
    arguments.out.mkdir(parents=True, exist_ok=True)

    actor, task, history = train(arguments.iterations, arguments.seed)
    print(
        f"{arguments.iterations * WORLDS * STEPS:,} samples took {time.perf_counter() - BEGAN:.0f} s, and "
        f"{time.process_time():.0f} s of processor time, of which {task.physics / time.process_time():.0%} was physics."
    )
    policy = exported(actor, task)
    np.savez(arguments.out / "policy.npz", **policy)
    plot(history, arguments.out / "training.png")
    try_out(policy, arguments.out / "walk.gif")
    print(f"The policy, the plot and the film are in {arguments.out}.")
