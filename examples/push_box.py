"""The bundled arm pushes a box to a goal by MPPI, which samples its joints' speeds in a batch of worlds."""

import numpy as np

import torsor as ts

arm, goal = ts.load(ts.demos.ARM), np.array([0.5, 0.3])


def simulation(box_mass: float, **options) -> ts.Simulation:
    world = ts.World()
    world.add_ground()
    world.add_body("box", ts.Box((0.14, 0.14, 0.1)), mass=box_mass, position=(0.5, 0.0, 0.05))
    world.add_robot("arm", arm, q=[-0.45, -0.7, 1.5, 0, 0.77, 0], friction=0.1, self_collision=False)
    sim = ts.Simulation(world, **options)
    sim["arm"].servo(kd=2000.0)
    return sim


def cost(run: ts.Recording) -> np.ndarray:
    """The box's distance from its goal, and the tool's from a place behind the box."""
    to_go, tool = goal - run["box"].q[..., :2], arm.pose(run["arm"].q, "tool")[..., :3, 3]
    distance = np.linalg.norm(to_go, axis=-1)
    astray = np.linalg.norm(goal - to_go - 0.1 * to_go / distance[..., None] - tool[..., :2], axis=-1)
    return np.sum(distance + 3 * np.minimum(distance, 0.1) * astray + np.abs(tool[..., 2] - 0.04), axis=1)


sim, model = simulation(1.2), simulation(1.0, dt=0.02, worlds=48)
sampling = {"noise": {"pan": 0.15, "shoulder": 0.1, "elbow": 0.2}, "lower": -0.3, "upper": 0.3, "seed": 0}
mppi = ts.planning.MPPI(model, "arm.target_velocity", cost, steps=8, period=0.1, **sampling)
while np.linalg.norm(sim["box"].q[:2] - goal) > 0.015 and sim.time < 30:
    sim["arm"].target_velocity = mppi.step(sim)
    sim.step(100)

gap = np.linalg.norm(sim["box"].q[:2] - goal)
print(f"After {sim.time:g} s the box is {1000 * gap:.0f} mm from its goal.")
assert gap < 0.03
