"""The policy that examples/train_go2.py made walks in Torsor and in MuJoCo, with no environment and no PyTorch.

Each engine reads the robot's file for itself, and the observation is put together as the manual describes it.
"""

from pathlib import Path

import mujoco
import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import FOLDER, GO2
from torsor.spatial import rotation

FILE = Path(__file__).parents[2] / "examples" / "go2_policy.npz"
POLICY = dict(np.load(FILE))
ACTION_SECONDS, PUSH_ACTIONS = 0.02, 5
COMMANDS = [(1, 0, 0), (0.5, 0, 0), (0.2, 0, 0), (0, 0, 0), (-1, 0, 0), (0, 0.5, 0), (0, 0, -1), (0.7, -0.3, 0.5)]


class InTorsor:
    def __init__(self):
        world = ts.World()
        world.add_ground(friction=0.8)
        world.add_robot("go2", GO2.load(), q=POLICY["posture"], friction=0.8)
        self.sim = ts.Simulation(world, dt=0.005)
        self.go2 = self.sim["go2"]
        self.go2.servo(kp=POLICY["kp"], kd=POLICY["kd"])
        self.joints, self.mass = self.go2.robot.joint_names[1:], self.go2.robot.mass
        self.start = self.sim.snapshot()

    def reset(self):
        self.sim.restore(self.start)

    def state(self):
        return self.go2.q, self.go2.v

    def step(self, target, force):
        self.go2.target = target
        self.go2.wrenches = {"base": [0, 0, 0, *force]}
        self.sim.step(4)


class InMujoco:
    """It has its own default step and contacts. The servos' damping needs an implicit integrator."""

    def __init__(self):
        spec = mujoco.MjSpec.from_string(
            GO2.path.read_text().replace("package://example-robot-data/robots", str(FOLDER))
        )
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self.joints = tuple(joint.name for joint in spec.joints)
        for joint in self.joints:
            servo = spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(float(POLICY["kp"]), float(POLICY["kd"]))
        for leg in ("FL", "FR"):  # These hulls overlap. Its SRDF leaves them out, and Torsor does by itself.
            spec.add_exclude(bodyname1="base", bodyname2=f"{leg}_thigh")
        spec.body("base").add_freejoint()
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        self.model = spec.compile()
        self.data, self.mass = mujoco.MjData(self.model), self.model.body_mass.sum()

    def reset(self):
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos = POLICY["posture"]

    def state(self):
        q, v = self.data.qpos.copy(), self.data.qvel
        return q, np.concatenate([v[3:6], v[:3] @ rotation.from_quaternion(q[3:7]), v[6:]])

    def step(self, target, force):
        self.data.ctrl = target[7:]
        self.data.qfrc_applied[:3] = force
        mujoco.mj_step(self.model, self.data, round(ACTION_SECONDS / self.model.opt.timestep))


@pytest.fixture(scope="module", params=[InTorsor, InMujoco])
def engine(request):
    engine = request.param()
    assert engine.joints == tuple(POLICY["joints"])
    assert engine.mass == pytest.approx(16.085)
    return engine


def walk(engine, command, actions, *, push=(0, 0, 0), at=0):
    """The rows of q and of v. `push` is the change of velocity that begins `at` that action."""
    engine.reset()
    last, states = np.zeros(12), []
    for k in range(actions):
        states.append(engine.state())
        q, v = states[-1]
        phase = 2 * np.pi * k * ACTION_SECONDS / POLICY["period"]
        clock = (np.any(command) or np.hypot(*v[3:5]) > 0.25) * np.array([np.sin(phase), np.cos(phase)])
        up = rotation.from_quaternion(q[3:7])[2]
        x = np.concatenate([v[3:6], v[:3], up, command, (q - POLICY["posture"])[7:], v[6:], last, clock])
        for layer in "01":
            x = np.maximum(x @ POLICY["W" + layer] + POLICY["b" + layer], 0)
        last = x @ POLICY["W2"] + POLICY["b2"]
        force = engine.mass * np.array(push) / (PUSH_ACTIONS * ACTION_SECONDS) * (at <= k < at + PUSH_ACTIONS)
        engine.step(POLICY["posture"] + np.append(np.zeros(7), POLICY["action_scale"] * last), force)
    return map(np.array, zip(*states, strict=True))


def errors(v, command):
    """Those of the mean velocity: over the ground, and of the turn."""
    error = v[:, [3, 4, 2]].mean(axis=0) - command
    return np.hypot(*error[:2]), abs(error[2])


def is_upright(q):
    return q[:, 2].min() > 0.2 and rotation.from_quaternion(q[:, 3:7])[:, 2, 2].min() > np.cos(0.6)


def test_the_weights_are_small():
    assert FILE.stat().st_size < 200_000


@pytest.mark.parametrize("command", COMMANDS, ids=str)
def test_it_follows_a_command(engine, command):
    q, v = walk(engine, command, 200)
    assert is_upright(q)
    assert max(errors(v[100:], command)) < 0.2


@pytest.mark.parametrize("command", [(0, 0, 0), (1, 0, 0)], ids=str)
def test_it_survives_a_push_of_1_m_s_from_any_side(engine, command):
    for k, angle in enumerate(np.arange(8) * np.pi / 4):
        q, v = walk(engine, command, 200, push=(np.cos(angle), np.sin(angle), 0), at=50 + 3 * k)
        assert is_upright(q)
        assert max(errors(v[150:], command)) < 0.2


def test_it_trots_and_lifts_its_feet(engine):
    q, _ = walk(engine, (0.7, 0, 0), 200)
    heights = GO2.load().pose(q[100:], ["FL_foot", "RR_foot", "FR_foot", "RL_foot"])[..., 2, 3]
    assert np.ptp(heights, axis=0).min() > 0.04
    together = np.corrcoef(heights.T)
    assert min(together[0, 1], together[2, 3]) > 0.9
    assert together[:2, 2:].max() < -0.4
