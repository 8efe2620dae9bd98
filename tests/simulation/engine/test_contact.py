import numpy as np
import pytest

import torsor as ts
from benchmarks import legged, piles
from benchmarks.robots import G1
from tests import meshes
from tests.sampling import first
from tests.shapes import box_mesh, grid, hull
from tests.worlds import CUBE, G, floor
from torsor.simulation.build.standing import on_the_ground
from torsor.spatial import rotation

BALL, LYING = ts.Sphere(0.05), (np.sqrt(0.5), np.sqrt(0.5), 0, 0)


@pytest.mark.parametrize("friction", [0.5, 8])
@pytest.mark.parametrize(
    ("shape", "position", "quaternion"),
    [
        (ts.Cylinder(0.03, 0.1), (0.04, 0.02, 0.15), (1, 0, 0, 0)),
        (ts.Cylinder(0.03, 0.1), (0.01, 0.02, 0.13), LYING),
        (ts.Capsule(0.03, 0.1), (0.01, 0.02, 0.13), LYING),
        (ts.Cone(0.03, 0.1), (0.01, 0, 0.15), (1, 0, 0, 0)),
        (ts.Ellipsoid((0.05, 0.04, 0.02)), (0.01, 0, 0.12), (1, 0, 0, 0)),
        (ts.Box((0.5, 0.02, 0.02)), (0.04, 0, 0.11), (1, 0, 0, 0)),
        (box_mesh(CUBE.size), (0.02, 0.01, 0.15), (0.8, 0, 0, 0.6)),
    ],
)
def test_a_shape_on_a_cube_is_at_rest_and_the_forces_sum_to_the_weight(shape, position, quaternion, friction):
    world = floor(friction=friction)
    world.add_body("cube", CUBE, mass=1, position=(0, 0, 0.05), friction=friction)
    world.add_body("top", shape, mass=0.5, position=position, quaternion=quaternion, friction=friction)
    sim = ts.Simulation(world)
    sim.step(3000)
    assert np.abs(sim["top"].q[:3] - position).max() < 1e-6
    assert np.abs(sim["top"].v).max() < 1e-5
    assert np.allclose(sim["top"].contact_wrench(), (0, 0, 0, 0, 0, 0.5 * G), atol=1e-4)
    assert np.allclose(sim["cube"].contact_wrench(other="ground")[3:], (0, 0, 1.5 * G), atol=1e-4)
    assert np.allclose(sim["ground"].contact_wrench()[3:], (0, 0, -1.5 * G), atol=1e-4)
    identities = set(sim.contacts().identity)
    sim.step(100)
    assert set(sim.contacts().identity) == identities


@pytest.mark.parametrize("ground", [ts.Plane(), grid(31, 4.0), ts.HeightField(np.zeros((60, 60)), 0.05)])
def test_a_cube_skids_as_far_over_triangles_as_over_a_plane(ground):
    world = ts.World()
    world.add_body("ground", ground, static=True)
    world.add_body("cube", CUBE, mass=1, position=(0.3, 0.3, 0.05), velocity=(2.4, 1.8, 0))
    q = ts.Simulation(world).rollout(steps=800)["cube"].q
    assert np.allclose(q[-1, :2], 0.3 + np.array([0.8, 0.6]) * 9 / G, rtol=1e-5)
    assert np.abs(q[:, 2] - 0.05).max() < 1e-7


@pytest.mark.parametrize("options", [{"static": True}, {"mass": 100}])
def test_a_ball_dropped_into_a_tube_goes_in(options):
    world = floor()
    world.add_body("tube", ts.TriangleMesh(*meshes.square_tube()), position=(0, 0, 0.5), **options)
    world.add_body("ball", ts.Sphere(0.2), mass=1, position=(0, 0.1, 1.5), velocity=(0.4, 0, 0))
    sim = ts.Simulation(world)
    sim.step(3000)
    assert sim["ball"].q[2] == pytest.approx(0.2, abs=1e-6)
    assert np.abs(sim["ball"].q[:2]).max() < 0.21


def test_a_ball_dropped_into_a_bowl_settles_at_its_bottom():
    world = ts.World()
    world.add_body("bowl", grid(20, 1.0, lambda x, y: x * x + y * y), static=True)
    world.add_body("ball", BALL, mass=1, position=(0.3, 0.1, 0.6), rolling_friction=0.002)
    sim = ts.Simulation(world)
    sim.step(10_000)
    assert np.allclose(sim["ball"].q[:3], (0, 0, 0.05), atol=0.01)
    assert sim.kinetic_energy() < 1e-9


def test_two_frictions_give_their_geometric_mean_unless_the_pair_has_its_own():
    world = floor(friction=0.2)
    for k, name in enumerate(("mixed", "paired")):
        world.add_body(name, CUBE, mass=1, position=(0, k, 0.05), velocity=(2, 0, 0), friction=0.8)
    world.set_pair("paired", "ground", friction=0.25)
    sim = ts.Simulation(world)
    sim.step(1000)
    assert [sim[name].q[0] for name in ("mixed", "paired")] == pytest.approx(2 / G / np.array([0.4, 0.25]), rel=1e-5)


def test_a_bouncing_ball_comes_to_rest_after_the_geometric_series_of_its_flights():
    world = floor()
    world.add_body("ball", BALL, mass=1000, position=(0, 0, 0.55), restitution=0.6)
    run = ts.Simulation(world).rollout(steps=2000)
    last = run.t[np.flatnonzero(run["ball"].q[:, 2] > 0.05 + 1e-5)[-1]]
    assert last == pytest.approx(np.sqrt(1 / G) * 1.6 / 0.4, abs=0.04)  # The last bounces are too slow to count.


def test_an_impact_keeps_the_momentum_and_its_impulse_is_reported():
    world = ts.World(gravity=(0, 0, 0))
    world.add_body("a", BALL, mass=3, velocity=(2, 0, 0), restitution=0.5)
    world.add_body("b", BALL, mass=1, position=(0.2005, 0, 0))
    sim, impulse = ts.Simulation(world), 0
    for _ in range(100):
        sim.step()
        impulse += sim["b"].contact_wrench()[3] * sim.dt
    assert (sim["a"].v[3], sim["b"].v[3], impulse) == pytest.approx((1.25, 2.25, 2.25))


def test_a_cradle_of_pendulums_passes_its_swing_on():
    world, ball = ts.World(), [(BALL, ts.pose((0, 0, -0.5)))]
    builder = ts.RobotBuilder().link("ball", mass_properties=ts.inertia.mass_properties(ball, mass=1), shapes=ball)
    robot = builder.joint("string", "continuous", "world", "ball", axis=(0, 1, 0)).build()
    for k in range(5):
        world.add_robot(f"p{k}", robot, q=0.5 * (k == 0), pose=ts.pose((0.1001 * k, 0, 0)), restitution=1, friction=0)
    run = ts.Simulation(world).rollout(steps=900)
    assert run["p4"].q.min() == pytest.approx(-0.5, abs=2e-3)
    assert max(np.abs(run[f"p{k}"].q).max() for k in (1, 2, 3)) < 0.01


def test_a_soft_contact_is_a_spring_and_a_damper():
    world, (k, d) = floor(), (1e4, 40.0)
    world.add_body("ball", BALL, mass=1, position=(0, 0, 0.05), stiffness=k, damping=d)
    run = ts.Simulation(world, dt=2e-5).rollout(steps=10_000)
    decay, rate = d / 2, np.sqrt(k - d * d / 4)
    exact = G / k * (1 - np.exp(-decay * run.t) * (np.cos(rate * run.t) + decay / rate * np.sin(rate * run.t)))
    assert np.abs(0.05 - run["ball"].q[:, 2] - exact).max() < 2e-3 * G / k


def test_torsional_and_rolling_friction_give_their_decelerations_and_then_hold():
    world = floor()
    world.add_body("top", BALL, mass=1, position=(0, 1, 0.05), angular_velocity=(0, 0, 20), torsional_friction=0.002)
    rolling = {"velocity": (0.3, 0.4, 0), "angular_velocity": (-8, 6, 0), "rolling_friction": 0.002}
    world.add_body("ball", BALL, mass=1, position=(0, 0, 0.05), **rolling)
    sim = ts.Simulation(world)
    sim.step(500)
    assert sim["top"].v[2] == pytest.approx(20 - 0.5 * 0.002 * G / 1e-3, rel=1e-4)
    assert sim["ball"].velocity()[3:5] == pytest.approx(np.array([0.6, 0.8]) * (0.5 - 0.5 * 0.04 * G / 1.4), rel=1e-4)
    sim.step(2000)
    assert sim.kinetic_energy() < 1e-14


def test_a_scripted_body_follows_its_path_and_carries_what_is_on_it():
    def path(t):
        return ts.pose((0.1 * (1 - np.cos(3 * t)), 0, 0), rotation.exp((0, 0, t * t / 4)))

    world = ts.World()
    world.add_body("table", ts.Cylinder(0.5, 0.1), scripted=True)
    world.add_body("cube", CUBE, mass=50, position=(0.1, 0, 0.1))
    sim = ts.Simulation(world)
    sim["table"].follow(path, period=0.002)
    sim.step(2000)
    assert np.allclose(sim["table"].pose(), path(2.0), atol=1e-9)
    assert np.allclose(sim["cube"].pose(), path(2.0) @ ts.pose((0.1, 0, 0.1)), atol=2e-5)


def test_a_pile_of_boxes_settles_with_little_penetration():
    sim = ts.Simulation(piles.falling((piles.CUBE,), 45).in_torsor())
    sim.step(3000)
    found = sim.contacts()
    assert found.depth.max() < 1e-4
    assert sim.kinetic_energy() < 1e-3
    assert found.force[[not a.startswith("body") for a in found.bodies[:, 0]], 2].sum() == pytest.approx(
        45 * G, rel=0.02
    )


@pytest.mark.parametrize("name", first(1, ["Go2", "G1"]))
def test_a_vendors_robot_stands_for_a_minute(name):
    if name == "Go2":
        world, (kp, kd), feet = legged.go2(), legged.GO2_GAINS, ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
    else:
        world, (kp, kd), feet = (
            on_the_ground(G1.load(), "robot"),
            (500, 20),
            ["left_ankle_roll_link", "right_ankle_roll_link"],
        )
    sim = ts.Simulation(world)
    robot = sim["robot"]
    robot.servo(kp=kp, kd=kd)
    sim.step(5000)
    planted = robot.pose(feet)[:, :3, 3]
    for _ in range(55):
        sim.step(1000)
        assert sum(robot.contact_wrench(foot)[5] for foot in feet) == pytest.approx(G * robot.robot.mass, rel=1e-4)
        assert np.abs(robot.pose(feet)[:, :3, 3] - planted).max() < 1e-5


def test_a_gripper_lifts_what_it_holds():
    arm = ts.RobotBuilder().link("lift", mass=1).joint("up", "prismatic", "world", "lift", axis=(0, 0, 1)).build()
    world = ts.World()
    world.add_robot("hand", arm.attach(ts.load(ts.demos.GRIPPER), "lift"), friction=0.8)
    hand = world.checker("hand").robot
    world.add_body("cube", ts.Box((0.04, 0.04, 0.04)), mass=0.2, position=hand.pose(hand.neutral(), "grasp")[:3, 3])
    sim = ts.Simulation(world)
    sim.set("gravity", (0, 0, 0))
    sim["hand"].servo(kp=1000, kd=100)
    sim["hand"].target = {"left_finger": 0.05, "right_finger": 0.05}
    sim.step(1000)
    sim.set("gravity", (0, 0, -G))
    sim["hand"].target = {"up": 0.05}
    sim.step(1000)
    assert sim["hand"].q[0] > 0.02
    assert np.allclose(sim["cube"].pose()[:3, 3], sim["hand"].pose("grasp")[:3, 3], atol=1e-6)


def test_what_rests_falls_asleep_and_wakes_when_it_is_hit_or_pushed():
    world = floor()
    for k in range(3):
        world.add_body(f"cube{k}", CUBE, mass=1, position=(0, 0, 0.05 + 0.1 * k))
    world.add_body("aside", CUBE, mass=1, position=(1, 0, 0.05))
    world.add_body("ball", BALL, mass=1, position=(-1, 0, 0.05), velocity=(1.4, 0, 0))
    sim, awake = ts.Simulation(world, sleep=True), ts.Simulation(world)
    sim.step(600)
    assert [bool(sim[name].asleep) for name in sim.names[1:]] == [True] * 4 + [False]
    assert sim["cube0"].contact_wrench(other="ground")[5] == pytest.approx(3 * G)
    sim.step(300)
    awake.step(900)
    assert [bool(sim[name].asleep) for name in sim.names[1:]] == [False] * 3 + [True, False]
    assert np.allclose(sim["cube2"].q, awake["cube2"].q, atol=1e-4)
    sim["aside"].push((0, 0, 0, 0, 20, 0), 0.1)
    sim.step(2000)
    assert sim["aside"].q[1] > 0.1
    assert sim["aside"].asleep


@pytest.mark.parametrize("shape", [CUBE, ts.Cylinder(0.05, 0.1)])
def test_what_a_turntable_carries_does_not_creep_outward(shape):
    world, turning = ts.World(), {"angular_velocity": (0, 0, 2), "friction": 2}
    world.add_body("table", ts.Box((2, 2, 0.1)), scripted=True, position=(0, 0, -0.05), **turning)
    world.add_body("load", shape, mass=1, position=(0.3, 0, 0.05), velocity=(0, 0.6, 0), **turning)
    sim = ts.Simulation(world)
    sim.step(10_000)
    assert np.allclose(ts.spatial.inverse(sim["table"].pose()) @ sim["load"].pose(), ts.pose((0.3, 0, 0.1)), atol=1e-5)


def test_a_ball_on_a_turntable_circles_at_two_sevenths_of_its_rate():
    world = ts.World()
    world.add_body("table", ts.Box((4, 4, 0.1)), scripted=True, position=(0, 0, -0.05), angular_velocity=(0, 0, 7))
    world.add_body("ball", BALL, mass=1, position=(0, 0, 0.05), velocity=(0.2, 0, 0), angular_velocity=(0, 4, 0))
    run = ts.Simulation(world).rollout(steps=5000)
    assert np.allclose(
        run["ball"].q[:, :2], 0.1 * np.column_stack([np.sin(2 * run.t), 1 - np.cos(2 * run.t)]), atol=1e-5
    )


def test_a_grasp_does_not_slip_however_long_the_arm_swings():
    robot, world = ts.load(ts.demos.ARM).attach(ts.load(ts.demos.GRIPPER), "tool"), ts.World(gravity=(0, 0, 0))
    q = np.array([0, -0.5, 1, 0, 0.3, 0, 0.03, 0.03])
    X = robot.pose(q, "grasp")
    world.add_robot("arm", robot, q=q, friction=1)
    world.add_body(
        "cube", ts.Box([0.04] * 3), mass=0.1, position=X[:3, 3], quaternion=rotation.to_quaternion(X[:3, :3])
    )
    sim = ts.Simulation(world)
    sim["arm"].servo(kp=1000, kd=50)
    sim["arm"].target = q = q + np.array([0] * 6 + [0.02] * 2)
    sim.step(500)
    sim.set("gravity", (0, 0, -G))
    swing = 0.3 * (1 - np.cos(2 * np.pi * np.arange(10_000) / 1000))[:, None] * np.array([1, 0.3, 0, 1, 1, 0, 0, 0])
    sim.rollout({"arm.target": q + swing})
    held = ts.spatial.inverse(sim["arm"].pose("grasp")) @ sim["cube"].pose()
    assert np.abs(held[[0, 2], 3]).max() < 1e-5  # The fingers close along y, and may give that way together.


@pytest.mark.parametrize("restitution", [0, 1])
def test_a_ball_that_is_struck_at_rest_does_not_tunnel(restitution):
    for gap in np.linspace(0.005, 0.014, 10):
        world = ts.World(gravity=(0, 0, 0))
        world.add_body("wall", ts.Box((0.002, 1, 1)), static=True)
        world.add_body("struck", ts.Sphere(0.005), mass=0.01, position=(-0.006 - gap, 0, 0), restitution=restitution)
        world.add_body("shot", ts.Sphere(0.005), mass=0.01, position=(-0.33, 0, 0), velocity=(50, 0, 0))
        run = ts.Simulation(world).rollout(steps=30)
        assert max(run["struck"].q[:, 0].max(), run["shot"].q[:, 0].max()) < 0


def test_a_flailing_robots_solves_converge():
    robot, world, rng = ts.load(ts.demos.QUADRUPED, floating=True), ts.World(), np.random.default_rng(0)
    world.add_ground()
    world.add_robot("dog", robot, q={"root_joint": (0, 0, 0.6, 1, 0, 0, 0)})
    sim, residuals = ts.Simulation(world, dt=0.005), []
    sim["dog"].servo(kp=20.0, kd=1.0)
    for k in range(1000):
        if k % 20 == 0:
            sim["dog"].target = {joint: rng.normal(scale=0.5) for joint in robot.actuated}
        sim.step()
        residuals.append(float(sim.residual))
    assert np.quantile(residuals, 0.97) <= 1e-6
    assert max(residuals) <= 0.01


@pytest.mark.parametrize("bevel", [0.03, 0.2])
@pytest.mark.parametrize("ground", [ts.Plane(), grid(4, 2.0), ts.Box((2, 2, 1e-3))], ids=["plane", "mesh", "box"])
def test_a_hull_comes_to_rest_on_a_bevelled_edge(ground, bevel):
    ridge = [(0, y, 0) for y in (-0.015, 0.015)]
    keel = hull(np.array(ridge + [(x, y, 0.04 * bevel) for x in (-0.005, 0.005) for y in (-0.055, 0.055)]))
    world = ts.World()
    world.add_body("ground", ground, static=True)
    shapes = [keel, (ts.Sphere(0.01), ts.pose((0.2, 0, 0.01)))]
    world.add_body("part", shapes, mass=0.3, position=(0, 0, 0.002), quaternion=(1, 0.004, 0, 0))
    sim = ts.Simulation(world)
    sim.step(1500)
    assert np.abs(sim.rollout(steps=100)["part"].v).max() < 1e-6
    assert np.count_nonzero(sim.contacts().force[:, 2]) == 3


def test_redundant_contacts_share_a_load_as_equal_springs_would_whatever_came_before():
    world = floor()
    world.add_body("cube", CUBE, mass=2, position=(0, 0, 0.1), angular_velocity=(1, 2, 0.5))
    sim = ts.Simulation(world)
    sim.step(1500)
    assert sim.contacts().force[:, 2] == pytest.approx([G / 2] * 4, abs=1e-4)


@pytest.mark.parametrize("speed", [0.0, 0.5])
def test_the_legs_of_an_uneven_table_share_its_weight_as_equal_springs_would(speed):
    """The loads of equal springs under a rigid top are linear in their positions."""
    feet = np.array([(0.5, 0.1), (-0.15, 0.3), (-0.2, -0.25), (0.1, -0.12), (0.02, 0.04)])
    legs = [(ts.Sphere(0.02), ts.pose((x, y, -0.05))) for x, y in feet]
    table = (
        ts.RobotBuilder()
        .link("top", mass=8.0, inertia=(0.1, 0.2, 0.3), shapes=legs)
        .joint("free", "floating", "world", "top")
        .build()
    )
    world = ts.World()
    world.add_ground(friction=0.05)
    world.add_robot("table", table, q=(0, 0, 0.07, *ts.spatial.rotation.to_quaternion(np.eye(3))), friction=0.05)
    sim = ts.Simulation(world)
    sim["table"].v = (0, 0, 0, 0, speed, 0)
    sim.step(20)
    found = sim.contacts()
    plane = np.c_[np.ones(5), found.point[:, :2] - found.point[:, :2].mean(axis=0)]
    loads = found.force[:, 2]
    assert loads.sum() == pytest.approx(8 * 9.81, abs=1e-4)
    assert plane @ np.linalg.lstsq(plane, loads)[0] == pytest.approx(loads, abs=0.02)
