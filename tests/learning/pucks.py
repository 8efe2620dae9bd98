"""Tasks so simple that all their results have closed forms."""

import numpy as np

import torsor as ts
from torsor.learning import Task


class Puck(Task):
    """It always starts alike, so any two vector environments of it must agree."""

    action_size, dt, frame_skip, max_episode_steps = 1, 0.01, 10, 7
    force = 10.0

    def build(self):
        world = ts.World(gravity=(0, 0, 0))
        world.add_body("puck", ts.Sphere(0.1), mass=1.0)
        return world

    def act(self, sim, actions):
        sim["puck"].wrenches = {"puck": self.force * actions * np.eye(6)[3]}

    def observe(self, sim):
        return np.column_stack([sim["puck"].q[:, 0], sim.time])

    def reward(self, sim, actions):
        return sim["puck"].v[:, 3]

    def terminated(self, sim):
        return sim["puck"].q[:, 0] > 0.3


class Watched(Puck):
    """It has keys, images, terms and figures, and notes how each episode ended."""

    def prepare(self, sim):
        self.endings = []

    def observe(self, sim):
        state = super().observe(sim)
        color = np.zeros((len(state), 36, 40, 3), np.uint8)
        color[..., 0] = np.round(100 * sim.time)[:, None, None]
        return {"state": state, "color": color, "depth": np.ones((36, 40)) * state[:, :1, None]}

    def reward(self, sim, actions):
        return {"speed": super().reward(sim, actions), "effort": -(actions[:, 0] ** 2)}

    def info(self, sim):
        return {"position": sim["puck"].q[:, :3], "is_ahead": sim["puck"].q[:, 0] > 0}

    def end_episode(self, sim, worlds, terminated):
        self.endings += zip(worlds, terminated, sim.time[worlds], sim["puck"].q[worlds, 0], strict=True)
