"""Learns to balance a cart-pole from scratch, by evolution strategies over a linear policy. It needs torsor[rl]."""

import numpy as np

import torsor as ts

POPULATION, NOISE, RATE = 64, 0.5, 0.5
envs = ts.learning.VectorEnv(ts.learning.CartPole(), POPULATION)  # Masses and motors differ from episode to episode.
rng = np.random.default_rng(0)


def returns(policies, seed):
    """That of one episode in each environment, under its own row of weights."""
    observations, _ = envs.reset(seed=seed)
    total, running = np.zeros(POPULATION), np.ones(POPULATION, bool)
    while running.any():
        actions = np.tanh(np.sum(policies * observations, axis=1, keepdims=True))
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        total += rewards * running
        running &= ~(terminated | truncated)
    return total


weights = np.zeros(envs.single_observation_space.shape)
for generation in range(100):
    score = returns(weights, seed=2 * generation).mean()
    print(f"Generation {generation:2}: the pole stays up for {score:5.1f} of 500 steps")
    if score == 500:
        break
    half = rng.normal(size=(POPULATION // 2, len(weights)))
    trials = np.vstack([half, -half])  # Mirrored pairs cancel much of the noise.
    scores = returns(weights + NOISE * trials, seed=2 * generation + 1)
    weights += RATE * (scores - scores.mean()) / (scores.std() + 1e-9) @ trials / POPULATION

print(f"The policy is tanh({weights.round(2)} @ observation).")
