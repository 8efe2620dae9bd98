"""A finger pushes a box to a goal pose. iLQR plans it through the contacts, from a finger that touches nothing."""

import numpy as np

import torsor as ts

finger = ts.RobotBuilder("finger").link("carriage", mass=0.3).link("tip", mass=0.3, shapes=ts.Sphere(0.02))
finger.joint("x", "prismatic", "world", "carriage", pose=ts.pose((0, 0, 0.03)), axis=(1, 0, 0))
finger.joint("y", "prismatic", "carriage", "tip", axis=(0, 1, 0))
world = ts.World()
world.add_ground(friction=0.4)
world.add_body("box", ts.Box((0.14, 0.14, 0.06)), mass=0.8, position=(0, 0, 0.03), friction=0.4)
world.add_robot("finger", finger.build(), q=[-0.12, 0.0], friction=0.6)
sim = ts.Simulation(world, dt=0.01)
sim["finger"].servo(kd=200.0)

goal = np.array([0.25, 0.08, 0.6])  # x, y and the heading.


def pose_of(box_q):
    return np.stack([box_q[0], box_q[1], 2 * np.arctan2(box_q[6], box_q[3])])


def at_the_goal(box_q, box_v):
    return [100, 100, 15] * (pose_of(box_q) - goal), 3 * box_v


planner = ts.planning.ILQR(
    sim,
    command="finger.target_velocity",
    steps=30,
    dt=0.1,
    running=lambda u: u,
    final=at_the_goal,
    lower=-0.3,
    upper=0.3,
    smoothing=0.02,
)
plan = planner.solve(iterations=60)  # Hundreds more would only polish it.

sim.rollout(plan.controls, hold=plan.hold)
sim["finger"].target_velocity = 0.0
sim.step(50)
error = pose_of(sim["box"].q) - goal
print(f"The box rests {1000 * np.hypot(*error[:2]):.1f} mm and {abs(error[2]):.3f} rad from its goal.")
assert np.hypot(*error[:2]) < 0.005
assert abs(error[2]) < 0.03
