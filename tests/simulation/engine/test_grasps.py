"""What a hand holds stays as it was grasped while the arm swings, with no more friction than its load needs."""

import numpy as np
import pytest

import torsor as ts
from benchmarks.mjcf_models import ROBOTS
from tests.compare import close
from torsor.spatial import rotation

PAD = ts.Box((0.01, 0.016, 0.016))


@pytest.mark.parametrize("dt", [0.004, 0.008])
@pytest.mark.parametrize("rod", [ts.Cylinder(0.014, 0.11), ts.Capsule(0.014, 0.09), ts.Box((0.028, 0.028, 0.1))])
def test_a_rod_that_is_pinched_off_its_centre_does_not_turn_as_the_arm_swings(rod, dt):
    """Only the two ends of each finger's line of contact hold its weight's moment, so both must bear a load."""
    robot, world = ts.load(ts.demos.ARM).attach(ts.load(ts.demos.GRIPPER), "tool"), ts.World(gravity=(0, 0, 0))
    q = np.array([0, -0.5, 1, 0, 0.3, 0, 0.036, 0.036])
    X = robot.pose(q, "grasp")
    R = X[:3, :3] @ rotation.exp([0, 2.7, 0])
    world.add_robot("arm", robot, q=q, friction=1)
    world.add_body("rod", rod, mass=0.3, position=X[:3, 3] + 0.025 * R[:, 2], quaternion=rotation.to_quaternion(R))
    sim = ts.Simulation(world, dt=dt)
    sim["arm"].servo(kp=1000, kd=50)
    sim["arm"].target = q = q + np.array([0] * 6 + [0.02] * 2)
    sim.step(round(0.5 / dt))
    sim.set("gravity", (0, 0, -9.81))
    before = sim["arm"].pose("grasp")[:3, :3].T @ sim["rod"].pose()[:3, :3]
    swing = 0.3 * (1 - np.cos(2 * np.pi * np.arange(0, 3, dt)))
    sim.rollout({"arm.target": q + swing[:, None] * np.array([0.9, 0.3, -0.2, -0.8, 0.3, 0.7, 0, 0])})
    close(sim["arm"].pose("grasp")[:3, :3].T @ sim["rod"].pose()[:3, :3], before, 1e-3)


def hand(fingers, radius, pad, is_coupled):
    """Three joints turn a palm at x = 0.5. Its fingers slide in from a circle, and start just clear of that radius."""
    builder, parent = ts.RobotBuilder("hand"), "world"
    for name, axis, x in (("upper", (0, 1, 0), 0), ("lower", (0, 0, 1), 0.25), ("palm", (1, 0, 0), 0.25)):
        builder.link(name, mass=1, inertia=(0.01,) * 3)
        builder.joint(name, "revolute", parent, name, axis=axis, pose=ts.pose((x, 0, 0)))
        parent = name
    for k in range(fingers):
        R, name = rotation.exp([0, 0, 2 * np.pi * k / fingers]), f"finger{k}"
        coupling = {"mimic": "finger0"} if is_coupled and k else {}
        builder.link(name, mass=0.05, inertia=(2e-5,) * 3, shapes=pad)
        builder.joint(
            name, "prismatic", "palm", name, axis=(-1, 0, 0), pose=ts.pose(R[:, 0] * (radius + 0.0055), R), **coupling
        )
    return builder.build()


def gripping(robot, shape, offset, dt):
    """With about 30 N at each of the fingers' joints."""
    world, fingers = ts.World(gravity=(0, 0, 0)), robot.nv - 3
    world.add_robot("hand", robot, friction=0.9)
    world.add_body("load", shape, mass=0.15, position=np.add((0.5, 0, 0), offset), friction=0.9)
    sim = ts.Simulation(world, dt=dt)
    sim["hand"].servo(kp=[1000] * 3 + [2000] * fingers, kd=50)
    sim["hand"].target = [0] * 3 + [0.015] * fingers
    sim.step(round(0.4 / dt))
    return sim


def in_palm(sim):
    return ts.spatial.inverse(sim["hand"].pose("palm")) @ sim["load"].pose()


@pytest.mark.parametrize(("dt", "swing"), [(0.008, 0.4), (0.004, 0.9), (0.001, 0.6)])
@pytest.mark.parametrize(
    ("fingers", "pad", "shape", "offset"),
    [
        (2, PAD, ts.Box((0.04, 0.07, 0.05)), (0, 0.008, 0)),
        (2, ts.Capsule(0.005, 0.03), ts.Box((0.04, 0.07, 0.05)), (0, 0.008, 0)),
        (3, PAD, ts.Sphere(0.02), (0, 0, 0)),
        (3, PAD, ts.Cylinder(0.02, 0.08), (0, 0, 0.01)),
    ],
    ids=["block", "block in round fingers", "ball", "rod"],
)
def test_coupled_fingers_do_not_wedge_what_they_hold(fingers, pad, shape, offset, dt, swing):
    sim = gripping(hand(fingers, 0.02, pad, is_coupled=True), shape, offset, dt)
    sim.set("gravity", (0, 0, -9.81))
    before, squeeze = in_palm(sim), sim["hand"].target.copy()
    for time in np.arange(0, 2, dt):
        sim["hand"].target = squeeze + swing * (1 - np.cos(2 * np.pi * time)) * np.array([0.7, -1.0, 1.3, 0])
        sim.step()
        contacts = sim.contacts()
        loads = np.sum(contacts.force * contacts.normal, axis=1)
        assert np.linalg.norm(contacts.force - loads[:, None] * contacts.normal, axis=1).sum() < 0.25 * loads.sum()
    close(in_palm(sim), before, 1e-3)


@pytest.mark.parametrize(("dt", "swing"), [(0.008, 1.3), (0.012, 0.9), (1 / 60, 1.0), (0.02, 0.9)])
@pytest.mark.parametrize(("fingers", "pad"), [(3, PAD), (4, PAD), (3, ts.Sphere(0.005))])
def test_coupled_fingers_keep_a_ball_while_the_hand_turns_a_tenth_of_a_radian_in_a_step(fingers, pad, dt, swing):
    sim = gripping(hand(fingers, 0.02, pad, is_coupled=True), ts.Sphere(0.02), (0, 0, 0), dt)
    sim.set("gravity", (0, 0, -9.81))
    before, waves = in_palm(sim), swing * (1 - np.cos(2 * np.pi * np.arange(0, 2, dt)))
    run = sim.rollout({"hand.target": sim["hand"].target + np.outer(waves, [0.7, -1.0, 1.3, 0])}, every=1)
    assert dt * np.linalg.norm(run["load"].v[:, :3], axis=1).max() > 0.075
    close(in_palm(sim), before, 3e-4)


@pytest.mark.parametrize("speed", [5e-6, 1e-4, 1e-2])
def test_a_finger_that_backs_off_draws_nothing_after_it(speed):
    sim = gripping(hand(2, 0.02, PAD, is_coupled=False), ts.Box((0.04, 0.04, 0.04)), (0, 0, 0), 0.005)
    sim["hand"].target = start = sim["hand"].q.copy()
    sim.step(100)
    before = in_palm(sim)
    sim.rollout({"hand.target": start - np.outer(np.arange(800) * sim.dt * speed, [0, 0, 0, 1, 0])})
    assert sim["hand"].q[3] < start[3] - 3.5 * speed
    close(in_palm(sim), before, 2e-6)


def in_slot(clearance, gravity, x, dt):
    """A bar of 30 mm lies along x between two jaws of one link, which are above and below it."""
    jaws = [(ts.Box((0.05, 0.2, 0.02)), ts.pose((0, 0, side * (0.025 + clearance / 2)))) for side in (-1, 1)]
    slot = ts.RobotBuilder().link("jaws", mass=1, shapes=jaws).joint("y", "prismatic", "world", "jaws", axis=(0, 1, 0))
    world = ts.World(gravity=gravity)
    world.add_robot("slot", slot.build(), friction=0.1)
    world.add_body("bar", ts.Box((0.25, 0.03, 0.03)), mass=0.5, friction=0.1, position=(x, 0, 0))
    return ts.Simulation(world, dt=dt)


@pytest.mark.parametrize("clearance", [1.5e-5, 3e-5])
def test_a_bar_slides_out_of_a_close_fit_as_out_of_a_looser_one(clearance):
    close_fit, loose_fit = (in_slot(each, (6, 0, -9.81), 0.07, 0.001) for each in (clearance, 1e-4))
    close_fit.step(150)
    loose_fit.step(150)
    assert loose_fit["bar"].q[0] > 0.09
    close(close_fit["bar"].q[0], loose_fit["bar"].q[0], 1e-3)


@pytest.mark.parametrize("clearance", [2e-6, 3e-5])
def test_a_bar_rests_on_the_lower_jaw_of_a_close_fit(clearance):
    sim = in_slot(clearance, (0, 0, -9.81), 0.0, 0.004)
    close(sim.rollout(steps=40)["bar"].q[20:, 2], -clearance / 2, 1.1e-6)


def test_a_rotor_that_spins_beside_a_grasp_does_not_split_the_step():
    """The block falls with the hand under a servo's damping, which is first order and so shows the step's length."""
    ends = []
    for spin in (0.0, 50.0):
        builder = ts.RobotBuilder().link("palm", mass=1, inertia=(0.01,) * 3)
        builder.joint("lift", "prismatic", "world", "palm", axis=(0, 0, 1))
        builder.link("rotor", mass=0.02, inertia=(1e-5, 1e-5, 2e-5)).joint("rotor", "continuous", "palm", "rotor")
        for k in range(2):
            R, name = rotation.exp([0, 0, np.pi * k]), f"finger{k}"
            builder.link(name, mass=0.05, inertia=(2e-5,) * 3, shapes=PAD)
            builder.joint(name, "prismatic", "palm", name, axis=(-1, 0, 0), pose=ts.pose(R[:, 0] * 0.025, R))
        world = ts.World()
        world.add_robot("hand", builder.build(), friction=0.9)
        world.add_body("block", ts.Box((0.04,) * 3), mass=0.1)
        sim = ts.Simulation(world, dt=0.005)
        sim["hand"].servo(kp=[0, 0, 2000, 2000], kd=[50, 0, 50, 50])
        sim["hand"].target, sim["hand"].v = [0, 0, 0.015, 0.015], [0, spin, 0, 0]
        sim.step(10)
        ends.append(sim["block"].v[5])
    close(ends[1], ends[0], 1e-6)


@pytest.mark.skipif(not (ROBOTS / "robotiq_2f85").exists(), reason="The shared robots are absent.")
@pytest.mark.filterwarnings("ignore::torsor.TorsorWarning")
@pytest.mark.parametrize("dt", [0.006, 0.01])
def test_a_block_does_not_work_loose_in_a_linkage_gripper(dt):
    """Some of its pads' points count as closed and others do not, and all their rows must agree."""
    robot = ts.load(ts.demos.ARM).attach(ts.load(ROBOTS / "robotiq_2f85/2f85.xml"), "tool", prefix="g_")
    q = np.pad([0, -0.5, 1, 0, 0.3, 0], (0, robot.nq - 6))
    X, world = robot.pose(q, "g_pinch"), ts.World(gravity=(0, 0, 0))
    world.add_robot("arm", robot, q=q)
    place = {"position": X[:3, 3], "quaternion": rotation.to_quaternion(X[:3, :3])}
    world.add_body("block", ts.Box((0.055,) * 3), mass=0.2, friction=0.8, **place)
    sim = ts.Simulation(world, dt=dt)
    sim["arm"].servo(kp=np.pad([2000] * 6, (0, robot.nv - 6)), kd=np.pad([80] * 6, (0, robot.nv - 6)))
    sim["arm"].control = 255.0
    sim.step(round(1 / dt))
    sim.set("gravity", (0, 0, -9.81))
    before = sim["arm"].pose("g_pinch")[:3, :3].T @ sim["block"].pose()[:3, :3]
    swing = np.outer(0.4 * (1 - np.cos(2 * np.pi * np.arange(0, 3, dt))), [0.9, 0.3, -0.2, -0.8, 0.3, 1.7])
    sim.rollout({"arm.target": q + np.pad(swing, ((0, 0), (0, robot.nq - 6)))})
    close(sim["arm"].pose("g_pinch")[:3, :3].T @ sim["block"].pose()[:3, :3], before, 5e-4)
