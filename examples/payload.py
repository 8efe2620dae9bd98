"""Finds the heaviest payload that an arm can hold still anywhere in its workspace, from a million poses."""

import sys

import numpy as np

import torsor as ts

path, tool = sys.argv[1:] or (ts.demos.ARM, "tool")
robot = ts.load(path)
q = robot.random_configuration(np.random.default_rng(0), size=1_000_000)

own_weight = robot.gravity_torque(q)
per_kilogram = robot.attach(ts.MassProperties(1.0), tool).gravity_torque(q) - own_weight
spare = robot.limits.effort - own_weight * np.sign(per_kilogram)
payloads = spare / np.maximum(np.abs(per_kilogram), 1e-12)

row, joint = np.unravel_index(np.argmin(payloads), payloads.shape)
print(f"{robot.name} holds {payloads[row, joint]:.1f} kg in every pose.")
print(f'The first joint to give way is "{robot.joint_names[joint]}", at q = {q[row].round(2)}.')
