"""A pole to be kept upright on a cart."""

import numpy as np

from torsor.arguments import Array
from torsor.geometry import Box, Cylinder
from torsor.inertia import mass_properties
from torsor.learning.distributions import Uniform
from torsor.learning.randomization import Ranges
from torsor.learning.task import Task
from torsor.robot import RobotBuilder
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.spatial import pose

_FORCE = 10.0  # In newtons.
_BOUNDS = 2.4, np.radians(12)  # Of the cart's position and the pole's angle.


class CartPole(Task):
    """A cart of 1 kg and a pole of 0.1 kg and 1 m, with a force of up to 10 N. Each step that it stays up earns 1."""

    action_size = 1
    dt = 0.01
    frame_skip = 2
    max_episode_steps = 500

    def build(self) -> World:
        cart = Box((0.3, 0.2, 0.1))
        pole = [(Cylinder(0.015, 1.0), pose((0, 0, 0.5)))]
        builder = RobotBuilder("cart-pole").link("rail", shapes=Box((5.1, 0.03, 0.03)))
        builder.link("cart", mass_properties=mass_properties(cart, mass=1.0), shapes=cart)
        builder.link("pole", mass_properties=mass_properties(pole, mass=0.1), shapes=pole)
        builder.joint("slide", "prismatic", "rail", "cart", axis=(1, 0, 0))
        builder.joint("hinge", "continuous", "cart", "pole", axis=(0, 1, 0))
        world = World()
        world.add_robot("robot", builder.build(), pose=pose((0, 0, 0.1)), actuated="slide", self_collision=False)
        return world

    def ranges(self) -> Ranges:
        return {"robot::*.mass": Uniform(0.8, 1.2, operation="scale"), "robot.strength": Uniform(0.9, 1.1)}

    def reset(self, sim: Simulation, worlds: Array, rng: np.random.Generator) -> None:
        robot = sim["robot"]
        q, v = robot.q.copy(), robot.v.copy()
        q[worlds], v[worlds] = rng.uniform(-0.05, 0.05, (2, len(worlds), 2))
        robot.q, robot.v = q, v

    def act(self, sim: Simulation, actions: Array) -> None:
        sim["robot"].torque = {"slide": _FORCE * actions[:, 0]}

    def observe(self, sim: Simulation) -> Array:
        return np.hstack([sim["robot"].q, sim["robot"].v])

    def reward(self, sim: Simulation, actions: Array) -> Array:
        return np.ones(len(actions))

    def terminated(self, sim: Simulation) -> Array:
        is_out: Array = np.any(np.abs(sim["robot"].q) > _BOUNDS, axis=1)
        return is_out
