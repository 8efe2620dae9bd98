"""Logs for identification: of a UR5 that MuJoCo drives, and of the bundled arm in closed form."""

import dataclasses
import functools
import re

import mujoco
import numpy as np

import torsor as ts
from benchmarks.robots import FOLDER

UR5 = FOLDER / "ur_description/urdf/ur5_robot.urdf"
PAYLOAD = 2.0


def wave(t, seed, joints=6, size=0.6):
    """q, v and a of a sum of sines."""
    rng = np.random.default_rng(seed)
    rates, phases = rng.uniform(0.4, 3.0, (4, joints)), rng.uniform(0, 2 * np.pi, (4, joints))
    sizes, angles = size / np.maximum(rates, 1), rates * t[:, None, None] + phases
    sines, cosines = sizes * np.sin(angles), sizes * np.cos(angles)
    return sines.sum(1) - 0.8 * (np.arange(joints) == 1), (rates * cosines).sum(1), -(rates**2 * sines).sum(1)


def noisy(tau, seed=0, share=0.01):
    return tau + share * np.sqrt(np.mean(tau**2, axis=0)) * np.random.default_rng(seed).normal(size=tau.shape)


def share(error, of):
    return np.sqrt(np.mean(error**2) / np.mean(of**2))


@functools.cache
def real_ur5(payload):
    """MuJoCo's own reading of the file, with masses up to 20% off, centres moved, and friction."""
    spec = mujoco.MjSpec.from_string(re.sub(r"<(visual|collision)>.*?</\1>", "", UR5.read_text(), flags=re.DOTALL))
    spec.compiler.fusestatic = False
    rng = np.random.default_rng(1)
    for body in (body for body in spec.bodies if body.mass):
        body.mass *= rng.uniform(0.8, 1.2)
        body.ipos = body.ipos + rng.uniform(-0.005, 0.005, 3)
    if payload:
        load = spec.body("tool0").add_body(name="load", explicitinertial=True)
        load.mass, load.ipos, load.inertia = payload, (0.02, -0.01, 0.06), (0.004, 0.005, 0.003)
    model = spec.compile()
    model.opt.timestep, model.jnt_limited = 1e-3, 0
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    model.dof_damping, model.dof_frictionloss = (3, 4, 2.5, 0.6, 0.5, 0.4), (4, 5, 3, 0.8, 0.7, 0.6)
    model.dof_solref, model.dof_solimp[:, :2] = (0, -1000), 0.999  # Its friction creeps, unless it is made stiff.
    return model


@functools.cache
def driven_ur5(payload, seed, seconds=20):
    """t, q, v, a and the noise-free torque of every other step, as a controller takes it along a wave."""
    model = real_ur5(payload)
    data, t = mujoco.MjData(model), np.arange(1000 * seconds) / 1000
    wanted, rows, inertial = wave(t, seed), [], np.zeros(6)
    data.qpos, data.qvel = wanted[0][0], wanted[1][0]
    for q, v, a in zip(*wanted, strict=True):
        mujoco.mj_step1(model, data)
        mujoco.mj_mulM(model, data, inertial, a + 400 * (q - data.qpos) + 40 * (v - data.qvel))
        friction = model.dof_damping * v + model.dof_frictionloss * np.sign(v)
        data.qfrc_applied = inertial + data.qfrc_bias + friction
        before = data.qpos.copy(), data.qvel.copy()
        mujoco.mj_step2(model, data)
        rows.append((*before, data.qacc.copy(), data.qfrc_applied.copy()))
    return t[::2], *np.array(rows[::2]).swapaxes(0, 1)


@functools.cache
def arms():
    """The bundled arm as its file has it, and as it was built."""
    robot, rng = ts.load(ts.demos.ARM), np.random.default_rng(0)
    masses = {name: mass * rng.uniform(0.8, 1.2) for name, mass in robot.parameters.items() if name.endswith(".mass")}
    terms = {"armature": 0.05, "damping": 0.4, "friction": 0.6}
    joints = {f"{j}.{term}": x * rng.uniform(0.5, 1.5) for j in robot.joint_names for term, x in terms.items()}
    return robot, robot.replace(masses | joints)


def torques(robot, q, v, a):
    return robot.inverse_dynamics(q, v, a) - robot.passive_torque(q, v)


class Geared:
    """An arm whose file is up to 20% off, behind drives that are written here apart from the package's.

    The last motor is turned by the last two joints. Its friction and inertia are on its own side of that coupling.
    """

    def __init__(self, robot, seed=0, coupling=0.8):
        rng, n = np.random.default_rng(seed), robot.nv
        self.file = robot
        robot = robot.replace({f"{j}.{k}": 0.0 for j in robot.joint_names for k in ("damping", "friction", "armature")})
        masses = {k: x * rng.uniform(0.8, 1.2) for k, x in robot.parameters.items() if k.endswith(".mass")}
        self.real = robot.replace(masses)
        self.couplings = np.eye(n)
        self.couplings[-1, -2] = coupling
        self.ratios = rng.uniform(50, 160, (n, 1)) * self.couplings
        self.gains = rng.uniform(0.06, 0.14, n) * rng.choice([-1, 1], n)
        size = np.sqrt(robot.limits.effort / 150) * rng.uniform(0.7, 1.3, (4, n))
        self.armature, self.damping, self.friction, self.stiction = size * [[0.5], [4], [4], [1.5]]
        self.load_friction, self.stribeck = rng.uniform(0.03, 0.12, n), rng.uniform(0.04, 0.15, n)

    def torques(self, q, v, a, payload=None):
        robot = self.real if payload is None else self.real.attach(*payload)
        C = self.couplings
        load = robot.inverse_dynamics(q, v, a) + self.armature * (a @ C.T) @ C
        motors = (self.damping * (v @ C.T) + self.friction * np.sign(v @ C.T)) @ C
        dry = self.load_friction * np.abs(load) + self.stiction * np.exp(-((v / self.stribeck) ** 2))
        return load + motors + dry * np.sign(v)

    def log(self, seed, payload=None, seconds=20, noise=0.01):
        """q, v, a, currents and t, at 250 Hz, with positions rounded to 1e-5 rad and no rates."""
        t = np.arange(250 * seconds) / 250
        q, v, a = wave(t, seed, self.real.nv)
        currents = self.torques(q, v, a, payload) @ np.linalg.inv(self.ratios) / self.gains
        return np.round(q, 5), None, None, noisy(currents, seed, noise), t


def askew(robot, seed=0):
    """The robot with each joint's origin off by about 1 mm and 2 mrad."""
    rng = np.random.default_rng(seed)
    joints = tuple(
        dataclasses.replace(
            j, pose=j.pose @ ts.pose(rng.normal(0, 1e-3, 3), ts.spatial.rotation.exp(rng.normal(0, 2e-3, 3)))
        )
        for j in robot.model.joints
    )
    return ts.Robot(dataclasses.replace(robot.model, joints=joints))
