"""Replays real tosses of a cube on to a table, each from its first measured state, with the laboratory's own values.

The data are the DAIR Lab's (Pfrommer, Halm and Posa, "ContactNets", 2020), and the errors those of Acosta, Yang and
Posa (2022). `cube.npz` has the tosses' `rows` end to end, and their `lengths`. A row is the centre, the quaternion, the
spin in the cube's axes and the velocity in the world's.
"""

from pathlib import Path

import mujoco
import numpy as np

import torsor as ts
from benchmarks import to_mujoco
from torsor.spatial import rotation

FILE = Path(__file__).parents[2] / "shared/data/tosses/cube.npz"
TARGETS = 0.135, 19.0
WIDTH, MASS, INERTIA, FRICTION, RESTITUTION = 0.1048, 0.37, 8.1e-4, 0.18, 0.125
STEPS_A_ROW, DT = 10, 1 / 1480


def world_of(restitution=0.0):
    world, surface = ts.World(), {"friction": FRICTION, "restitution": restitution}
    world.add_ground(**surface)
    weight = ts.MassProperties(MASS, inertia=INERTIA * np.eye(3))
    world.add_body("cube", ts.Box([WIDTH] * 3), mass_properties=weight, position=(0, 0, 1), **surface)
    return world


def in_torsor(starts, rows, **material):
    """(tosses, rows, 7). A material is the pair's, in place of the laboratory's."""
    world = world_of(RESTITUTION)
    if material:
        world.set_pair("cube", "ground", **material)
    sim = ts.Simulation(world, dt=DT, worlds=len(starts))
    sim["cube"].q = starts[:, :7]
    sim["cube"].v = np.hstack(
        [starts[:, 7:10], (starts[:, None, 10:] @ rotation.from_quaternion(starts[:, 3:7]))[:, 0]]
    )
    return sim.rollout(steps=(rows - 1) * STEPS_A_ROW, every=STEPS_A_ROW)["cube"].q


def in_mujoco(starts, rows, *, tuned=False):
    """Tuned, it has elliptic cones."""
    (model, data), q = to_mujoco.converted(world_of()), np.empty((len(starts), rows, 7))
    model.opt.timestep = DT
    model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC if tuned else model.opt.cone
    for start, poses in zip(starts, q, strict=True):
        mujoco.mj_resetData(model, data)
        data.qpos, data.qvel = start[:7], np.append(start[10:], start[7:10])
        for pose in poses:
            pose[:] = data.qpos
            mujoco.mj_step(model, data, STEPS_A_ROW)
    return q


def measured():
    """The rows of each toss."""
    with np.load(FILE) as data:
        rows, lengths = data["rows"].astype(float), data["lengths"]
    rows[:, 3:7] /= np.linalg.norm(rows[:, 3:7], axis=1, keepdims=True)
    return np.split(rows, np.cumsum(lengths)[:-1])


def errors(replay, tosses=None):
    """The mean distance over the cube's width, and the mean angle in degrees, of these tosses or of all."""
    tosses, found = tosses or measured(), []
    for toss, q in zip(tosses, replay(np.array([toss[0] for toss in tosses]), max(map(len, tosses))), strict=True):
        apart = np.linalg.norm(q[: len(toss), :3] - toss[:, :3], axis=1)
        cosines = np.abs(np.sum(q[: len(toss), 3:] * toss[:, 3:7], axis=1))
        found.append((apart.mean() / WIDTH, np.degrees(2 * np.arccos(np.minimum(cosines, 1))).mean()))
    return tuple(np.mean(found, axis=0))
