"""Designs a motion, records a simulated arm along it with and without a load, and fits the arm and then the load."""

import numpy as np

import torsor as ts
from torsor.identification import Identification, excitation, identify

rng = np.random.default_rng(0)
drawn = ts.load(ts.demos.ARM)
built = drawn.replace({"forearm.mass": 1.2 * drawn.parameters["forearm.mass"], "elbow.friction": 1.5})
load = ts.MassProperties(1.5, (0.0, 0.02, 0.05), np.diag([0.003, 0.004, 0.005]))


def fitted(model: ts.Robot, real: ts.Robot, payload: str | None = None) -> Identification:
    motion = excitation(model, acceleration=5.0, margin=0.03, payload=payload)
    targets, _, _ = motion.sample(np.arange(0, motion.duration, 1e-3))
    world = ts.World()
    world.add_robot("arm", real, q=targets[0])
    sim = ts.Simulation(world)
    sim["arm"].servo(kp=2000.0, kd=40.0)
    run = sim.rollout({"arm.target": targets}, every=2)

    q, tau = run["arm"].q.round(5), run["arm"].applied_torque  # An encoder's steps, and 1% of noise.
    tau = tau + 0.01 * tau.std(axis=0) * rng.normal(size=tau.shape)
    return identify(model, q, None, None, tau, run.t, payload=payload)


arm = fitted(drawn, built)
print(arm)
carrying = fitted(arm.robot, built.attach(load, "tool"), payload="tool")
mass, doubt = carrying.parameters["payload.mass"], carrying.uncertainty["payload.mass"]
print(f"\nThe load of {load.mass} kg is weighed as {mass:.4f} ± {doubt:.4f} kg.")
