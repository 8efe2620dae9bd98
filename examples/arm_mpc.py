"""An arm under MPC takes an unknown load over a ball, is pushed away from its goal, and comes back."""

import numpy as np

import torsor as ts
from torsor.planning import ILQR, MPC, costs

arm = ts.load(ts.demos.ARM)
believed, real = (arm.attach(ts.MassProperties(mass), "tool") for mass in (2.0, 2.4))
ball, goal = np.array([0.5, 0.0, 0.1]), np.array([0.4, 0.4, 0.15])


def pointing_down_at_the_goal(q, v):
    X = arm.pose(q, "tool")
    return 20 * (X[:3, 3] - goal), 10 * (X[:3, 0] + np.eye(3)[2]), v


def clearance(q):
    return np.linalg.norm(arm.pose(q, "tool")[:3, 3] - ball) - 0.2


running = [pointing_down_at_the_goal, costs.smoothness(0.01)]
optimizer = ILQR(believed, steps=40, dt=0.02, running=running, final=pointing_down_at_the_goal, constraints=clearance)

world = ts.World()
world.add_ground()
world.add_body("ball", ts.Sphere(0.1), position=ball, static=True)
world.add_robot("arm", real, q=[-0.9, -0.85, 1.4, 0, 1.0, 0])
sim = ts.Simulation(world)
sim["arm"].controller(MPC(optimizer, adaptation=0.15), period=0.005)

reaching = sim.rollout(steps=2000)["arm"].q
sim["arm"].push([0, 0, 0, 0, 100, 50], 0.1, frame="tool")
pushed = sim.rollout(steps=2000)["arm"].q

passed = np.linalg.norm(arm.pose(reaching, "tool")[:, :3, 3] - ball, axis=1).min() - 0.1
gaps = 1000 * np.linalg.norm(arm.pose(pushed, "tool")[:, :3, 3] - goal, axis=1)
print(f"The tool passed {1000 * passed:.0f} mm from the ball, and came within {gaps[0]:.2f} mm of its goal.")
print(f"The push took it {gaps.max():.0f} mm away, and 2 s later it is within {gaps[-1]:.2f} mm.")
assert max(gaps[0], gaps[-1]) < 1
