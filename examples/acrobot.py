"""Swings an acrobot up by its elbow alone and holds it there, by MPC, with a tip a fifth heavier than planned."""

import numpy as np

import torsor as ts
from torsor.planning import ILQR, MPC, costs


def acrobot(tip_mass: float) -> ts.Robot:
    """It stands upright at zero."""
    rod, middle, end = ts.Capsule(0.02, 0.5), ts.pose((0, 0, 0.25)), ts.pose((0, 0, 0.5))
    link = {"mass_properties": ts.inertia.mass_properties(rod, mass=1.0).transformed(middle), "shapes": [(rod, middle)]}
    builder = ts.RobotBuilder("acrobot").link("upper", **link).link("lower", **link).frame("tip", "lower", pose=end)
    builder.joint("shoulder", "continuous", "world", "upper", pose=ts.pose((0, 0, 1.2)), axis=(0, 1, 0))
    builder.joint("elbow", "continuous", "upper", "lower", pose=end, axis=(0, 1, 0), effort=5.0)
    return builder.actuator("motor", "elbow").build().attach(ts.MassProperties(tip_mass), "tip")


hanging, settings = {"shoulder": np.pi}, {"dt": 0.02, "integrator": "rk4"}
swing = ILQR(acrobot(0.2), steps=125, running=costs.effort(), final_equalities=lambda q, v: (q, v), **settings)
optimum = swing.solve(hanging)
print(optimum.message, f"The elbow gives {np.abs(optimum.tau).max():.1f} N·m at most.")


def near_the_plan(q, v, aim):
    return 10 * (q - aim[:2]), v - aim[2:]


terms = {"running": [near_the_plan, costs.effort(0.05)], "final": near_the_plan, "parameters": {"aim": np.zeros(4)}}
mpc = MPC(ILQR(acrobot(0.2), steps=100, **terms, **settings), guess=optimum)
aims = np.pad(np.hstack([optimum.q, optimum.v]), ((0, 250), (0, 0)))  # Upright, once the swing is over.

world = ts.World()
world.add_ground()
world.add_robot("acrobot", acrobot(0.24), q=hanging)
sim, state = ts.Simulation(world), None
for step in range(250):
    mpc.parameters["aim"] = aims[step : step + 101]
    sim["acrobot"].torque, state = mpc(sim.time, sim["acrobot"].q, sim["acrobot"].v, state)
    sim.step(20)

tilt = np.abs(sim["acrobot"].q).max()
print(f"After {sim.time:g} s it is {tilt:.1e} rad from upright.")
assert tilt < 0.01
