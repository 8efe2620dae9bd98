"""An arm plans its way to a cube, grips it by friction alone, and carries it around a post."""

import numpy as np

from torsor import planning
from torsor.arguments import Array
from torsor.demos import ARM, GRIPPER
from torsor.demos.registry import Check, Staged, show
from torsor.geometry import Box, Cylinder
from torsor.robot import load
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.spatial import pose, rotation
from torsor.spatial.vectors import times
from torsor.viewing.paths import Paths

_SIDE, _FROM, _TO = 0.05, np.array([-0.1, -0.55, 0.025]), np.array([0.55, 0.1, 0.025])
_HOME = {"pan": -2.4, "shoulder": -1.3, "elbow": 1.4, "wrist_pitch": 1.2}
_FINGERS, _GRIP = ("left_finger", "right_finger"), 15.0  # In newtons.
_MARGIN, _PAUSE = 0.02, 0.3


def _grasp(place: Array, height: float = 0.0) -> Array:
    """The pose of a grasp from above. The fingers' tips, which are 3 cm beyond this frame, stay 1 cm off the ground."""
    return pose(place + np.array([0, 0, 0.015 + height]), rotation.exp((0, np.pi / 2, 0)))


def _plan(world: World) -> list[list[planning.Path]]:
    """Plans the paths to the cube, with it, and away."""
    empty = world.checker("arm")
    robot = empty.robot
    home = np.array([_HOME.get(name, 0.0) for name in robot.joint_names])
    arm = [name for name in empty.robot.joint_names if name not in _FINGERS]

    def above(place: Array, q: Array) -> Array:
        return planning.inverse_kinematics(robot, "grasp", _grasp(place, 0.1), q0=q, checker=empty, margin=_MARGIN).q

    over = planning.find_path(empty, home, above(_FROM, home), joints=arm, margin=_MARGIN)
    down = planning.straight_path(robot, "grasp", over.waypoints[-1], _grasp(_FROM), checker=empty)
    loaded = empty.holding("cube", "grasp", down.waypoints[-1])
    up = planning.straight_path(robot, "grasp", down.waypoints[-1], _grasp(_FROM, 0.1), checker=loaded)
    across = planning.find_path(loaded, up.waypoints[-1], above(_TO, up.waypoints[-1]), joints=arm, margin=_MARGIN)
    lower = planning.straight_path(robot, "grasp", across.waypoints[-1], _grasp(_TO), checker=loaded)
    away = planning.straight_path(robot, "grasp", lower.waypoints[-1], _grasp(_TO, 0.1))
    return [[over, down], [up, across, lower], [away]]


def _world() -> World:
    world = World()
    world.add_ground(friction=0.8)
    world.add_robot("arm", load(ARM).attach(load(GRIPPER), "tool"), q=_HOME, friction=0.8)
    world.add_body("cube", Box((_SIDE, _SIDE, _SIDE)), mass=0.2, position=_FROM, friction=0.8)
    world.add_body("post", Cylinder(0.08, 0.4), position=(0.39, -0.39, 0.2), static=True)
    world.add_sensor("post", "contact", "post")
    world.add_sensor("cube", "contact", "cube")
    return world


def _paths() -> Paths:
    return {"arm::grasp": [path for paths in _plan(_world()) for path in paths]}


@show(
    "pick-and-place",
    "An arm plans around a post, and carries a cube past it by friction alone",
    seconds=6.0,
    paths=_paths,
)
def _pick_and_place() -> Staged:
    world = _world()
    sim = Simulation(world)
    arm = sim["arm"]
    robot = arm.robot
    stages = _plan(world)

    motions: list[tuple[float, float, planning.Trajectory, float]] = []  # With the fingers' force, and two times:
    began = 0.0  # When that force is applied, and when the motion starts.
    for stage, paths in enumerate(stages):
        for k, path in enumerate(paths):
            motion = planning.retime(robot, path.waypoints, velocity=1.5, acceleration=6.0)
            wait = _PAUSE if k == 0 else 0.0  # For the fingers.
            motions.append((began, began + wait, motion, _GRIP if stage == 1 else 0.0))
            began += wait + motion.duration
    is_finger = np.isin(robot.joint_names, _FINGERS)
    arm.servo(kp=np.where(is_finger, 100.0, 2000.0), kd=np.where(is_finger, 10.0, 50.0))

    def drive(t: Array, *_: object) -> tuple[Array, None]:
        start, motion, force = next(each[1:] for each in reversed(motions) if each[0] <= t)
        q, v, a = motion.sample(np.clip(t + sim.dt - start, 0, motion.duration))
        arm.target = q
        arm.target_velocity = v
        return robot.inverse_dynamics(q, v, a * (0 < t + sim.dt - start < motion.duration)) + force * is_finger, None

    def judge(run: Recording) -> list[Check]:
        cube = run["cube"].q[:, :3]
        is_carried = (motions[2][1] < run.t) & (run.t < motions[5][0])
        X_WF = robot.pose(run["arm"].q[is_carried], _FINGERS[0])
        p_FC = times(X_WF[:, :3, :3].mT, cube[is_carried] - X_WF[:, :3, 3])
        return [
            Check("Paths that were not found", sum(not path.success for paths in stages for path in paths), 0),
            Check("How far the cube ends from its goal", float(np.linalg.norm(cube[-1] - _TO)), 1e-3, "m"),
            Check("How far it slips in the fingers", np.linalg.norm(p_FC - p_FC[0], axis=1).max(), 1e-3, "m"),
            Check("The largest force on the post", np.abs(run.sensors["post"]).max(), 0, "N"),
        ]

    arm.controller(drive)
    return sim, judge
