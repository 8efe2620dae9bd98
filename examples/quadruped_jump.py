"""The bundled quadruped jumps forward. iLQR finds the crouch, take-off and landing, and is told of no contact."""

import numpy as np

import torsor as ts

dog = ts.load(ts.demos.QUADRUPED, floating=True)
stance = dog.neutral()
stance[dog.q_index(ts.demos.STANDING["quadruped"])] = list(ts.demos.STANDING["quadruped"].values())
feet = ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
stance[2] = 0.025 - dog.pose(stance, feet[0])[2, 3]
world = ts.World()
world.add_ground()
world.add_robot("dog", dog, q=stance)
sim = ts.Simulation(world, dt=0.005)
sim["dog"].servo(kp=60.0, kd=1.5)
sim.step(200)

FORWARD, UP = 0.3, 0.2
standing = sim["dog"].q
landed = standing + FORWARD * np.eye(dog.nq)[0]


def running(t, q, v, u):
    """The trunk is asked to follow a ballistic arc in the middle of the plan, and to stand at the goal by its end."""
    flight = t - 0.6
    arc = standing[:3] + np.stack([FORWARD * (0.5 + flight / 0.4), 0 * t, UP - 9.81 / 2 * flight**2])
    in_the_air, settled = np.abs(flight) < 0.1, np.clip((t - 0.9) / 0.4, 0, 1)
    return 40 * in_the_air * (q[:3] - arc), 10 * q[4:7], (u - stance)[7:], 0.03 * v[6:], settled * final(q, v)


def final(q, v):
    return np.concatenate([15 * (q - landed)[:7], (q - landed)[7:], 0.5 * v[:6]])


planner = ts.planning.ILQR(sim, command="dog.target", steps=65, dt=0.02, running=running, final=final)
plan = planner.solve(iterations=40)

run = sim.rollout(plan.controls, hold=plan.hold)["dog"]
sim["dog"].target = stance
sim.step(200)
clearance = dog.pose(run.q, feet)[..., 2, 3].min(axis=1).max() - 0.025
rise, travel = run.q[:, 2].max() - standing[2], sim["dog"].q[0] - standing[0]
print(f"It rises {rise:.3f} m, its feet clear {clearance:.3f} m, and it stands {travel:.3f} m further on.")
assert rise > 0.8 * UP
assert clearance > 0.05
assert abs(travel - FORWARD) < 0.05
assert abs(sim["dog"].q[2] - standing[2]) < 0.02
