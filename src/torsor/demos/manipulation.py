"""Shows of an arm that works through its torques alone: it tracks, wipes, grasps and inserts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.compiler.jit import Kernel
from torsor.control import ComputedTorque, Grasp, HybridForce, Impedance, OperationalSpace
from torsor.demos import ARM, GRIPPER
from torsor.demos.registry import Check, Staged, effort_used, show
from torsor.geometry import Box, Cylinder, Sphere, TriangleMesh
from torsor.inertia import mass_properties
from torsor.planning import minimum_jerk
from torsor.robot import Robot, RobotBuilder, load
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.spatial import pose, rotation

DOWNWARD = np.array([0.0, -1.1, 1.5, 0.0, np.pi / 2 - 0.4, 0.0])  # A pose of the arm in which its tool points down.
X, Y, Z = np.eye(3)
PEG_RADIUS, CLEARANCE, DEPTH, GAP = 0.01, 0.0005, 0.03, 0.08  # The clearance is that of the diameters.


@show("track", "An arm swings all its joints near their top speeds, by computed torque", seconds=3.0)
def _track() -> Staged:
    robot = load(ARM)
    middle = np.array([0.0, -1.1, 1.0, 0.0, 0.5, 0.0])
    sim = _standing(robot, middle)
    swings, rates = np.array([0.8, 0.45, 0.6, 1.0, 0.9, 1.2]), np.array([3.0, 4.0, 5.0, 5.0, 6.0, 6.0])

    def path(t: Any) -> Any:
        return middle + (ramp(t, 0, 1) - ramp(t, 2, 3)) * swings * np.sin(rates * t)

    def judge(run: Recording) -> list[Check]:
        error = np.abs(run["arm"].q - path(run.t[:, None])).max()
        return [Check("A joint's furthest from its path", error, 1e-4, "rad"), effort_used(run, robot)]

    sim["arm"].controller(ComputedTorque(robot, period=sim.dt).as_controller(path))
    return sim, judge


@show("wipe", "An arm feels for a sloping table, and wipes it in circles with 10 N", seconds=5.0)
def _wipe() -> Staged:
    radius = 0.02
    R_WT = rotation.exp(0.15 * Y)
    robot = _tooled(Sphere(radius), 0.05)
    X_WP = robot.pose(DOWNWARD, "tip")
    normal = R_WT @ Z
    table = {"position": X_WP[:3, 3] - 0.05 * X - 0.04 * normal, "quaternion": rotation.to_quaternion(R_WT)}

    def furnish(world: World) -> None:
        world.add_body("table", Box((0.35, 0.35, 0.02)), static=True, **table)  # type: ignore[arg-type]
        world.add_sensor("table", "contact", "table")

    def path(t: Any) -> Any:
        angle = 4 * np.pi * ramp(t, 1, 5)
        return pose(X_WP[:3, 3] + 0.07 * ((np.cos(angle) - 1) * X + np.sin(angle) * Y) @ R_WT.T, X_WP[:3, :3])

    def judge(run: Recording) -> list[Check]:
        sliding = run.t >= 1
        tip = robot.pose(run["arm"].q[sliding], "tip")[:, :3, 3]
        astray = ((tip - path(run.t[sliding, None])[:, :3, 3]) @ R_WT)[:, :2]
        pressing = -run.sensors["table"][sliding, 2]
        return [
            Check("The force's furthest from 10 N while it slides", 10 * np.abs(pressing - 10).max(), 2, "%"),
            Check("The pad's furthest from its circle", np.linalg.norm(astray, axis=1).max(), 2e-3, "m"),
            effort_used(run, robot),
        ]

    sim = _standing(robot, DOWNWARD, furnish)
    law = HybridForce(robot, "tip", normal, stiffness=[30, 30, 30, 5000, 5000, 5000])
    sim["arm"].controller(law.as_controller(path, wrench=[0, 0, 0, *(10 * normal)]))
    return sim, judge


@show("grasp", "A gripper lifts a box and shakes it, with a tenth more than the least squeeze that holds", seconds=4.0)
def _grasp() -> Staged:
    robot = load(ARM).attach(load(GRIPPER), "tool")
    start = np.append(DOWNWARD, [0.01, 0.01])
    X_WG = robot.pose(start, "grasp")
    mass = 0.5
    friction = 0.5
    side = 0.06
    p_WG = X_WG[:3, 3]

    def furnish(world: World) -> None:
        height = p_WG[2] - side / 2
        world.add_body("stand", Box((0.1, 0.05, height)), position=p_WG * [1, 1, 0] + height / 2 * Z, static=True)
        world.add_body("box", Box((side, side, side)), mass=mass, position=p_WG, friction=friction)
        for finger in ("left_finger", "right_finger"):
            world.add_sensor(finger, "contact", f"arm::{finger}")

    def place(t: Any) -> Any:
        shake = (ramp(t, 1.5, 2.0) - ramp(t, 3.4, 3.9)) * (0.02 * np.sin(18 * t) * Z + 0.03 * np.sin(9 * t) * X)
        return p_WG + 0.15 * ramp(t, 0.5, 1.5) * Z + shake

    # The load is the box's weight and its inertia. Each pad touches it over 0.04 by 0.06 m.
    times = np.linspace(0.5, 4, 141)
    accelerations = Kernel(place, shapes={"t": ()}).jacobian().jacobian()(times)
    loads = np.pad(mass * (robot.gravity - accelerations), ((0, 0), (3, 0)))
    corners = np.array([(x, y, z) for y in (-side / 2, side / 2) for x in (-0.02, 0.02) for z in (-0.03, 0.03)])
    pinch = Grasp(corners, -corners * Y, friction=friction, fingers=corners[:, 1])
    squeeze = 1.1 * pinch.least_squeeze(loads).max()
    law = OperationalSpace(robot, "grasp", kp=2500.0)
    moving = law.as_controller(lambda t: pose(place(t), X_WG[:3, :3]))

    def drive(t: Any, q: Any, v: Any, state: None) -> tuple[Array, None]:
        """The fingers close gently, and a spring between them keeps the box in the middle."""
        centring = 2000 * (q[6] - q[7]) * np.array([-1, 1])
        return np.concatenate([moving(t, q, v, state)[0][:6], squeeze * ramp(t, 0, 0.3) + centring - 40 * v[6:]]), None

    def judge(run: Recording) -> list[Check]:
        held = run.t >= 0.5
        X_WH = robot.pose(run["arm"].q[held], "grasp")
        p_HB = np.einsum("tij,ti->tj", X_WH[:, :3, :3], run["box"].q[held, :3] - X_WH[:, :3, 3])
        rise = run["box"].q[-1, 2] - p_WG[2]
        return [
            Check(
                f"How far the box slips at a squeeze of {squeeze:.1f} N", np.ptp(p_HB[:, ::2], axis=0).max(), 1e-5, "m"
            ),
            Check("How far it ends from 0.15 m up", rise - 0.15, 2e-3, "m"),
            effort_used(run, robot),
        ]

    sim = _standing(robot, start, furnish)
    sim["arm"].controller(Kernel(drive, shapes={"t": ()}))
    return sim, judge


@show("insert", "A compliant arm puts a peg in a hole with 0.5 mm to spare, though it aims 2 mm off", seconds=3.0)
def _insert() -> Staged:
    return insertion(0.002 * (np.cos(1) * X + np.sin(1) * Y))


def over_a_hole(offset: Array, chamfer: float) -> tuple[Simulation, Array]:
    """The arm with a peg, `GAP` above a hole that is `offset` to one side, and the middle of that hole's mouth."""
    robot = _tooled(Cylinder(PEG_RADIUS, 0.08), 0.04, tip=0.08)
    mouth = robot.pose(DOWNWARD, "tip")[:3, 3] - GAP * Z + offset

    def furnish(world: World) -> None:
        height = mouth[2] - DEPTH
        world.add_body("socket", _socket(chamfer), position=mouth, static=True, friction=0.2)
        world.add_body("stand", Box((0.1, 0.1, height)), position=mouth * [1, 1, 0] + height / 2 * Z, static=True)
        world.add_sensor("peg", "contact", "arm::tool_body")

    return _standing(robot, DOWNWARD, furnish), mouth


def insertion(offset: Array) -> Staged:
    """The arm goes straight down. It is soft sideways, so the chamfer leads it in."""
    sim, mouth = over_a_hole(offset, 0.003)
    robot = sim["arm"].robot
    X_WP = sim["arm"].pose("tip")

    def path(t: Any) -> Any:
        """Goes quickly to just above the hole, and slowly to 2 mm below its floor."""
        fall = (GAP - 0.001) * ramp(t, 0, 0.8) + 0.005 * ramp(t, 0.7, 1.7) + (DEPTH - 0.002) * ramp(t, 1.5, 2.8)
        return pose(X_WP[:3, 3] - fall * Z, X_WP[:3, :3])

    def judge(run: Recording) -> list[Check]:
        tip = robot.pose(run["arm"].q[-1], "tip")[:3, 3] - mouth
        return [
            Check("How far the peg ends from the hole's floor", tip[2] + DEPTH, 1e-5, "m"),
            Check("How far it ends from the hole's axis", np.hypot(*tip[:2]), 1.02 * CLEARANCE / 2, "m"),
            Check("The force on it, at most", np.linalg.norm(run.sensors["peg"], axis=1).max(), 100, "N"),
            effort_used(run, robot),
        ]

    law = Impedance(robot, "tip", stiffness=[20, 20, 20, 800, 800, 3000])
    sim["arm"].controller(law.as_controller(path))
    return sim, judge


def ramp(t: Any, start: float, end: float) -> Any:
    """Goes from 0 to 1 between those times, with the least jerk."""
    return minimum_jerk([0, 1], [start, end]).sample(t)[0]


def _standing(robot: Robot, q: Array, furnish: Callable[[World], None] = lambda _: None) -> Simulation:
    world = World()
    world.add_ground()
    world.add_robot("arm", robot, q=q)
    furnish(world)
    return Simulation(world)


def _tooled(shape: Sphere | Cylinder, middle: float, *, tip: float | None = None) -> Robot:
    """The arm with a shape, and a frame "tip", so far along its tool's axis."""
    X_TS = pose(middle * X, rotation.exp(np.pi / 2 * Y))
    stem = Cylinder(0.006, middle), pose(middle / 2 * X, X_TS[:3, :3])
    solid = mass_properties(shape, mass=0.1).transformed(X_TS)
    builder = RobotBuilder("tool").link("tool_body", mass_properties=solid, shapes=[(shape, X_TS), stem])
    return load(ARM).attach(builder.frame("tip", "tool_body", pose=pose((tip or middle) * X)).build(), "tool")


def _socket(chamfer: float) -> TriangleMesh:
    """A ring whose origin is the middle of its top, and whose bore may have a chamfer there."""
    sides = 48
    bore = (PEG_RADIUS + CLEARANCE / 2) / np.cos(np.pi / sides)
    edge = [(bore + chamfer, 0.0), (bore, -chamfer)] if chamfer else [(bore, 0.0)]
    profile = np.array([(0.03, 0), *edge, (bore, -DEPTH), (0.03, -DEPTH)])
    angles = np.arange(sides)[:, None, None] * (2 * np.pi / sides)
    vertices = profile[:, :1] * (np.cos(angles) * X + np.sin(angles) * Y) + profile[:, 1:] * Z
    a = np.arange(sides * len(profile)).reshape(sides, -1)
    b = np.roll(a, -1, 0)
    c = np.roll(a, (-1, -1), (0, 1))
    d = np.roll(a, -1, 1)
    return TriangleMesh(vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))
