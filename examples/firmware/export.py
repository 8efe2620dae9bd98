"""Writes a controller for the bundled arm as C, for client.c to be built around: python export.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np

import torsor as ts

robot = ts.load(ts.demos.ARM)
SWING, RATE, PERIOD = np.array([0.6, 0.3, -0.4, 0.5, 0.3, 0.8]), 2.0, 1e-3


def path(t):
    """From rest at zero, out to twice the swing and back: positions, velocities and accelerations."""
    return SWING * (1 - np.cos(RATE * t)), SWING * RATE * np.sin(RATE * t), SWING * RATE**2 * np.cos(RATE * t)


def controller(t, q, v, state):
    """Computed torque, with the integral of the error as its state."""
    goal, speed, acceleration = path(t)
    a = acceleration + 60 * (speed - v) + 1200 * (goal - q) + 8000 * state
    return robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, speed), state + PERIOD * (goal - q)


if __name__ == "__main__":
    folder, zeros = Path(*sys.argv[1:2]), np.zeros(robot.nv)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "controller.c").write_text(ts.compile(controller).to_c(0.0, zeros, zeros, zeros), encoding="utf-8")
    print(f"Wrote {folder / 'controller.c'}")
