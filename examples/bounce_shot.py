"""A ball is thrown so that it bounces on the floor and into a cup. The throw follows from the gradient of a rollout."""

import numpy as np
from scipy.optimize import minimize

import torsor as ts

CUP, RADIUS, HEIGHT = np.array([1.6, 0.3]), 0.05, 0.14
world = ts.World()
world.add_ground(friction=0.3)
world.add_body("ball", ts.Sphere(0.02), mass=0.003, position=(0, 0, 0.8), friction=0.3, restitution=0.8)
turns = [ts.pose((0, 0, 0), ts.spatial.rotation.exp([0, 0, k * np.pi / 6])) for k in range(12)]
staves = [(ts.Box((0.004, 0.03, HEIGHT)), turn @ ts.pose((RADIUS, 0, HEIGHT / 2))) for turn in turns]
world.add_body("cup", [*staves, ts.Cylinder(RADIUS, 0.01)], position=(*CUP, 0), static=True)
world.set_pair("ball", "cup", restitution=0.0)
sim = ts.Simulation(world, dt=0.002)
sim["ball"].v = [0, 30, 20, 0, 0, 0]  # It has spin, so that its bounce is not a mirror's.
start = sim.snapshot()


def miss(throw):
    """The square of the ball's distance from a point just over the cup, a second after the throw, and its gradient."""
    sim.restore(start)
    sim["ball"].v = [*sim["ball"].v[:3], *throw]
    run, pullback = sim.vjp(steps=500, every=500)
    error = np.zeros_like(run["ball"].q)
    error[-1, :3] = run["ball"].q[-1, :3] - [*(CUP * 0.98), HEIGHT + 0.04]
    return np.sum(error**2), pullback({"ball.q": 2 * error})["ball.v"][3:]


best = minimize(miss, [1.0, 0.0, 0.0], jac=True)

sim.restore(start)
sim["ball"].v = [*sim["ball"].v[:3], *best.x]
heights = sim.rollout(steps=3000)["ball"].q[:, 2]
gap = np.linalg.norm(sim["ball"].q[:2] - CUP)
print(f"After {best.nfev} tries, a throw of {best.x.round(3)} m/s ends {1000 * gap:.0f} mm from the middle of the cup.")
assert heights[:450].min() < 0.025  # It has bounced on the way.
assert gap < RADIUS
