"""Robots under random targets, each as one MJCF file that both engines read."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

import torsor as ts
from benchmarks import legged, to_mujoco
from benchmarks.mjcf_models import ROBOTS
from benchmarks.panda import convex_panda
from benchmarks.robots import G1
from torsor.simulation.build.standing import on_the_ground

DT, HOLD, ACTIONS = 0.005, 4, 25  # An episode is half a second, with a new target at 50 Hz.
_GO1 = ROBOTS / "playground_go1"
_ARMATURE = 0.01
_ROUGHNESS, _CELLS, _HALF_WIDTH = 0.05, 64, 2.5  # Of the terrain: its heights and its cells are Playground's.


class Scene(NamedTuple):
    """The file's first keyframe is the start. `course` is what the targets are about, for each action."""

    path: Path
    course: np.ndarray
    spread: float

    def controls(self, worlds: int) -> np.ndarray:
        """(worlds, ACTIONS, nu)."""
        return self.course + self.spread * np.random.default_rng(0).uniform(-1, 1, (worlds, *self.course.shape))

    def in_torsor(self, worlds: int | None = None) -> tuple[ts.Simulation, str]:
        """The simulation, and the name of its robot."""
        world = ts.World.load(self.path)
        sim = ts.Simulation(world, dt=DT, worlds=worlds)
        name = next(name for name in sim.names if sim[name].control.size)
        sim[name].q, sim[name].control = sim[name].robot.configurations["home"], self.course[0]
        return sim, name

    def in_mujoco(self, integrator: int) -> tuple[mujoco.MjModel, mujoco.MjData]:
        model = mujoco.MjModel.from_xml_path(str(self.path))
        model.opt.timestep, model.opt.integrator = DT, integrator
        data = mujoco.MjData(model)
        mujoco.mj_resetDataKeyframe(model, data, 0)
        return model, data


def _saved(path: Path, world: ts.World, gains: tuple[float, float], is_rough: bool) -> np.ndarray:
    """Writes the file, and returns the controls that hold its start."""
    spec = to_mujoco.described(world, servo=gains)
    qpos, _ = to_mujoco.start(world)
    for joint in spec.joints:  # URDF has no rotors, and with none MuJoCo is unstable at this step.
        joint.armature = 0.0 if joint.type == mujoco.mjtJoint.mjJNT_FREE else _ARMATURE
    if spec.joints[0].type != mujoco.mjtJoint.mjJNT_FREE:  # MuJoCo lets a fixed base touch its child.
        spec.add_exclude(bodyname1="world", bodyname2=spec.joints[0].parent.name)
    if is_rough:
        heights = np.random.default_rng(1).uniform(size=_CELLS**2)
        size = _HALF_WIDTH, _HALF_WIDTH, _ROUGHNESS / 2, 0.1
        spec.add_hfield(name="terrain", size=size, nrow=_CELLS, ncol=_CELLS, userdata=heights)
        ground = spec.geoms[0]
        ground.type, ground.hfieldname, ground.pos = mujoco.mjtGeom.mjGEOM_HFIELD, "terrain", (0, 0, -_ROUGHNESS / 2)
    model = spec.compile()
    controls = qpos[model.jnt_qposadr[model.actuator_trnid[:, 0]]]
    spec.add_key(name="home", qpos=qpos, ctrl=controls)
    spec.compile()
    path.write_text(spec.to_xml())
    return np.tile(controls, (ACTIONS, 1))


def go2(folder: Path, *, is_rough: bool = False) -> Scene:
    path = folder / f"go2{'_rough' * is_rough}.xml"
    return Scene(path, _saved(path, legged.go2(), legged.GO2_GAINS, is_rough), 0.3)


def go1(*, is_rough: bool = False) -> Scene:
    path = _GO1 / f"scene_mjx_feetonly_{'rough' if is_rough else 'flat'}_terrain.xml"
    return Scene(path, np.tile(mujoco.MjModel.from_xml_path(str(path)).key_ctrl[0], (ACTIONS, 1)), 0.3)


def g1(folder: Path) -> Scene:
    robot = G1.load()
    bends = {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3, "elbow": 0.6}
    stance = {f"{side}_{name}_joint": angle for side in ("left", "right") for name, angle in bends.items()}
    stance |= {"left_shoulder_roll_joint": 0.3, "right_shoulder_roll_joint": -0.3}
    world = on_the_ground(robot, "robot", stance, friction=0.8)
    return Scene(folder / "g1.xml", _saved(folder / "g1.xml", world, (75.0, 2.0), False), 0.2)


def panda(folder: Path) -> Scene:
    """Its closed fingers point down, and sweep 15 cm through a cube."""
    robot = convex_panda()
    q = np.array([0, 0.3, 0, -2.2, 0, 2.5, 0.8, 0.01, 0.01])
    down = np.diag([1.0, -1.0, -1.0])
    start, end = (
        ts.planning.inverse_kinematics(robot, "panda_hand_tcp", ts.pose((0.5, y, 0.03), down), q0=q).q
        for y in (-0.08, 0.07)
    )
    world = ts.World()
    world.add_ground(friction=0.8)
    world.add_robot("robot", robot, q=start)
    world.add_body("cube", ts.Box((0.04, 0.04, 0.04)), mass=0.1, position=(0.5, -0.03, 0.02))
    _saved(folder / "panda.xml", world, (4500.0, 200.0), False)
    return Scene(folder / "panda.xml", np.linspace(start, end, ACTIONS), 0.003)


def scenes(folder: Path) -> dict[str, Callable[[], Scene]]:
    """Playground's are left out where the shared data is absent."""
    ours = {"Go2": lambda: go2(folder), "Go2, rough": lambda: go2(folder, is_rough=True)}
    playground = {"Go1": go1, "Go1, rough": lambda: go1(is_rough=True)} if _GO1.exists() else {}
    return ours | playground | {"G1": lambda: g1(folder), "Panda and cube": lambda: panda(folder)}
