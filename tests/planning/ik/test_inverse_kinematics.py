import functools

import numpy as np
import pytest

import torsor as ts
from benchmarks import ik
from benchmarks.robots import UR5
from tests.robots import random_tree
from tests.sampling import first
from torsor.planning import inverse_kinematics
from torsor.spatial import rotation

ARM, PANDA, TCP = ts.load(ts.demos.ARM), ts.load(ik.PANDA), "panda_hand_tcp"
FEET = [f"{leg}_foot" for leg in ("FL", "FR", "RL", "RR")]


def is_within(robot, q):
    return ((robot.limits.lower <= q) & (q <= robot.limits.upper)).all()


def poses(robot, frame, count, seed=1):
    return robot.pose(robot.random_configuration(seed, size=count), frame)


def slider(size):
    """A turn, a slide and a turn, all in proportion."""
    builder = ts.RobotBuilder().link("a").link("b").link("c").joint("1", "continuous", "world", "a", axis=(0, 0, 1))
    builder.joint("2", "prismatic", "a", "b", pose=ts.pose((size, 0, 0)), axis=(1, 0, 0), lower=0, upper=size)
    builder.joint("3", "revolute", "b", "c", pose=ts.pose((size, 0, 0)), axis=(0, 1, 0), lower=-2, upper=2)
    return builder.frame("tip", "c", pose=ts.pose((size, 0, 0))).build()


@pytest.mark.parametrize(("name", "path", "frame"), ik.ARMS, ids=[arm[0] for arm in ik.ARMS])
def test_999_in_1000_reachable_poses_are_solved_as_pinocchio_confirms(name, path, frame):
    robot, peer = ts.load(path), ik.Peer(path, frame)
    X = ik.reachable(robot, frame)
    found = inverse_kinematics(robot, frame, X)
    assert len(X) == 10_000
    assert found.success.mean() >= 0.999
    assert [peer.is_answer(*row) for row in zip(found.q, X, strict=True)] == found.success.tolist()


def test_success_and_the_errors_are_true_of_any_target():
    rng = np.random.default_rng(0)
    X = ts.pose(rng.uniform(-0.9, 0.9, (300, 3)), rng.normal(size=(300, 4)))
    found = inverse_kinematics(PANDA, TCP, X, restarts=16)
    reached = PANDA.pose(found.q, TCP)
    assert 0.1 < found.success.mean() < 0.9
    assert is_within(PANDA, found.q)
    assert np.allclose(found.position_error, np.linalg.norm((reached - X)[:, :3, 3], axis=1), atol=1e-12)
    assert np.allclose(found.rotation_error, rotation.distance(reached[:, :3, :3], X[:, :3, :3]), atol=1e-12)
    assert np.array_equal(found.success, np.maximum(found.position_error, found.rotation_error) <= 1e-6)


@pytest.mark.parametrize("distance", [3.001, 3.5, 10.0, 1000.0])
def test_an_unreachable_target_gets_the_nearest_point(distance):
    robot = slider(1.0).replace({"2.upper": 0.0})
    found = inverse_kinematics(robot, "tip", distance * np.array([0.6, -0.8, 0]))
    assert not found.success
    assert found.position_error == pytest.approx(distance - 3, abs=1e-6 * distance)


@pytest.mark.parametrize("size", [1e-3, 1.0, 1e3])
def test_the_size_of_a_robot_does_not_matter(size):
    robot = slider(size)
    assert inverse_kinematics(robot, "tip", poses(robot, "tip", 200), tolerance=(1e-9 * size, 1e-9)).success.all()


def test_an_answer_is_the_same_alone_and_in_any_batch():
    X, q0 = poses(PANDA, TCP, 60), PANDA.random_configuration(5, size=60)
    X[::7, 2, 3] += 2
    for options in ({}, {"q0": q0[0]}):
        together = inverse_kinematics(PANDA, TCP, X.reshape(6, 10, 4, 4), **options).q.reshape(60, -1)
        assert np.array_equal(together, [inverse_kinematics(PANDA, TCP, each, **options).q for each in X])
    assert np.array_equal(inverse_kinematics(PANDA, TCP, X[1], q0=q0).q[0], together[1])
    assert not np.array_equal(inverse_kinematics(PANDA, TCP, X, seed=1).q, inverse_kinematics(PANDA, TCP, X).q)
    assert inverse_kinematics(PANDA, TCP, X[:0]).q.shape == (0, PANDA.nq)


def test_the_branch_nearest_to_q0_is_preferred():
    robot = UR5.load()
    X, q0 = poses(robot, "tool0", 200), robot.random_configuration(2, size=200)
    found = inverse_kinematics(robot, "tool0", X, q0=q0)
    many = inverse_kinematics(robot, "tool0", X, q0=robot.random_configuration(3, size=(100, 1)), restarts=0)
    turned = many.q + 2 * np.pi * np.arange(-2, 3)[:, None, None, None]
    gaps = np.where((robot.limits.lower <= turned) & (turned <= robot.limits.upper), abs(turned - q0), np.inf)
    nearest = np.where(many.success, np.linalg.norm(gaps.min(axis=0), axis=-1), np.inf).min(axis=0)
    assert np.mean(np.linalg.norm(found.q - q0, axis=1) < nearest + 1e-3) >= 0.97


def test_a_redundant_arm_cannot_come_nearer_to_q0_by_its_self_motion():
    rng = np.random.default_rng(0)
    q = np.array([0, -0.4, 0, -2, 0, 1.8, 0.5, 0.01]) + rng.uniform(-0.3, 0.3, (50, 8)) * (np.arange(8) < 7)
    q0 = q + rng.uniform(-0.4, 0.4, q.shape) * (np.arange(8) < 7)
    found = inverse_kinematics(PANDA, TCP, PANDA.pose(q, TCP), q0=q0)
    self_motion = np.linalg.svd(PANDA.jacobian(found.q, TCP)[..., :7])[2][:, -1]
    assert found.success.all()
    assert abs(np.sum(self_motion * (found.q - q0)[:, :7], axis=1)).max() < 1e-3
    assert np.array_equal(found.q[:, 7], q0[:, 7])


def test_a_start_that_is_an_answer_is_kept_and_a_turning_joint_does_not_unwind():
    q0 = np.array([0.3, -1, 1.2, 0.4, 0.8, 40.0])
    assert np.array_equal(inverse_kinematics(ARM, "tool", ARM.pose(q0, "tool"), q0=q0).q, q0)
    assert np.allclose(inverse_kinematics(ARM, "tool", ARM.pose(q0 + 0.1, "tool"), q0=q0).q, q0 + 0.1, atol=1e-5)


def test_singular_starts_and_targets_are_solved():
    stretched, Q = ARM.neutral(), ARM.random_configuration(0, size=200)
    Q[:100, 4], Q[50:150, 2] = 0, 0
    assert ARM.manipulability(stretched, "tool").rank < 6
    assert inverse_kinematics(ARM, "tool", ARM.pose(Q, "tool")).success.all()
    assert inverse_kinematics(ARM, "tool", ARM.pose(stretched, "tool"), q0=Q[:20]).success.all()
    assert inverse_kinematics(ARM, "tool", ARM.pose(stretched + 0.2, "tool"), q0=stretched, restarts=0).success


@pytest.mark.parametrize("match", ["position", "rotation", "axis", "direction"])
def test_only_what_is_matched_is_met(match):
    X, axis = poses(ARM, "tool", 50), np.array([2.0, 0, 0])
    found = inverse_kinematics(ARM, "tool", X, match=match, axis=axis)
    met = np.isclose(ARM.pose(found.q, "tool"), X, atol=2e-6).all(axis=(0, 1))
    assert found.success.all()
    assert met[[0, 1, 3]].tolist() == [match != "position", match == "rotation", match in ("position", "axis")]


def test_an_axis_that_starts_opposed_is_turned_round():
    q0 = np.array([0.3, -1, 1.2, 0.4, 0.8, 0])
    X = ARM.pose(q0, "tool") @ np.diag([-1, -1, 1, 1])
    options = {"match": "direction", "axis": (1, 0, 0), "q0": q0}
    assert inverse_kinematics(ARM, "tool", X, restarts=0, **options).success
    assert inverse_kinematics(ARM, "tool", X, joints="tool_roll", **options).rotation_error == pytest.approx(np.pi)


def test_only_the_joints_that_are_given_move():
    q0, joints = np.array([0.3, -1, 1.2, 0.4, 0.8, 0]), ["shoulder", "elbow"]
    q = q0 + np.array([0, 0.5, -0.4, 0, 0, 0])
    assert np.allclose(inverse_kinematics(ARM, "tool", ARM.pose(q, "tool"), q0=q0, joints=joints).q, q, atol=1e-5)
    found = inverse_kinematics(ARM, "tool", ARM.pose(q + 0.1, "tool"), q0=q0, joints=joints)
    assert not found.success
    assert np.array_equal(found.q[[0, 3, 4, 5]], q0[[0, 3, 4, 5]])


def test_a_floating_robot_puts_its_base_and_four_feet_where_it_is_told_however_far():
    dog, frames = ts.load(ts.demos.QUADRUPED, floating=True), ["base", *FEET]
    Q = dog.random_configuration(0, size=100)
    Q[:, :3] *= np.geomspace(1, 1000, 100)[:, None]
    X = dog.pose(Q, frames)
    found = inverse_kinematics(dog, frames, X, match=["pose"] + 4 * ["position"])
    assert found.success.all()
    assert found.position_error.shape == (100, 5)
    assert is_within(dog, found.q)
    assert np.allclose(dog.pose(found.q, frames)[..., :3, 3], X[..., :3, 3], atol=1e-6)


@pytest.mark.parametrize("seed", first(2, range(3)))
def test_every_type_of_joint_is_solved(seed):
    robot, frames = random_tree(seed, mimic=True, floating=seed == 1), ["tip", "link 9"]
    X = poses(robot, frames, 30)
    found = inverse_kinematics(robot, frames, X, q0=robot.random_configuration(7))
    assert found.success.all()
    assert np.allclose(robot.pose(found.q, frames), X, atol=2e-6)


def test_loops_stay_closed():
    linkage = ts.demos.four_bar()
    Q = linkage.assemble(linkage.neutral() + np.linspace(-1, 1, 9)[:, None] * np.eye(3)[0], hold="crank")
    points = linkage.pose(Q, "crank_tip")[:, :3, 3]
    found = inverse_kinematics(linkage, "crank_tip", points)
    tips = linkage.pose(found.q, ["coupler_tip", "rocker_tip"])[..., :3, 3]
    assert found.success.all()
    assert np.allclose(tips[:, 0], tips[:, 1], atol=1e-6)
    assert not inverse_kinematics(linkage, "crank_tip", points[0], joints="crank").success


@functools.cache
def checker():
    world = ts.World()
    world.add_ground()
    world.add_robot("arm", ARM, pose=ts.pose((0.1, 0, 0)))
    world.add_body("block", ts.Box((0.3, 0.3, 0.3)), position=(0.5, 0.3, 0.15), static=True)
    return world.checker("arm")


def test_an_answer_can_be_free_of_collision():
    robot, Q = checker().robot, ARM.random_configuration(0, size=600)
    X = robot.pose(Q[~checker().collides(Q, margin=0.01)], "tool")
    found = inverse_kinematics(robot, "tool", X, checker=checker(), margin=0.01)
    assert checker().collides(inverse_kinematics(robot, "tool", X).q).any()
    assert found.success.all()
    assert checker().distance(found.q).min() >= 0.01 - 1e-7
    buried = inverse_kinematics(robot, "tool", (0.5, 0.3, 0.15), checker=checker())
    assert (buried.success, buried.collides, buried.position_error < 1e-6) == (False, True, True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"frame": "tol"}, 'Did you mean "tool"'),
        ({"frame": []}, "at least one frame"),
        ({"frame": ["tool", "hand"]}, r"\(\.\.\., 2, 4, 4\)"),
        ({"frame": ARM.link_names[0]}, "None of the joints"),
        ({"target": np.eye(4) * 2}, "rigid"),
        ({"target": np.diag([1.0, 1, -1, 1])}, "rigid"),
        ({"target": np.diag([1.0, 1, 1, 2])}, "rigid"),
        ({"target": (np.nan, 0, 0)}, "finite"),
        ({"target": np.zeros(7)}, "torsor.pose"),
        ({"target": (0, 0, 1), "match": "pose"}, r"\(4, 4\)"),
        ({"match": "place"}, '"position"'),
        ({"axis": (0, 0, 0)}, "direction"),
        ({"q0": np.zeros(5)}, r"\(6,\)"),
        ({"q0": {"elbo": 1}}, '"elbow"'),
        ({"q0": np.zeros((3, 6)), "target": np.zeros((2, 3))}, "broadcast"),
        ({"joints": ["elbo"]}, '"elbow"'),
        ({"tolerance": 0}, "positive"),
        ({"restarts": 10**9}, "100,000"),
        ({"seed": -1}, "whole number"),
        ({"robot": "arm.urdf"}, "torsor.load"),
        ({"checker": ts.World()}, "world.checker"),
    ],
)
def test_bad_input_is_explained(change, words):
    with pytest.raises(ts.ArgumentError, match=words):
        inverse_kinematics(**{"robot": ARM, "frame": "tool", "target": np.eye(4)} | change)


def test_a_checker_whose_robot_stands_elsewhere_is_refused():
    with pytest.raises(ts.ArgumentError, match=r"checker\.robot"):
        inverse_kinematics(ARM, "tool", np.eye(4), checker=checker())


def test_a_failure_is_false_and_a_joint_that_is_held_cannot_leave_an_answer_outside_the_limits():
    q0, joints = np.array([0.3, -1, 1.2, 0.4, 0.8, 0]), ["shoulder", "elbow"]
    assert not inverse_kinematics(ARM, "tool", ts.pose((9, 0, 0)))
    q0[4] = ARM.limits.upper[4] + 1e-5  # As a simulated joint is at its stop.
    found = inverse_kinematics(ARM, "tool", ARM.pose(q0, "tool"), q0=q0, joints=joints, tolerance=1e-4)
    assert found
    assert is_within(ARM, found.q)
    q0[4] += 0.1
    with pytest.raises(ts.RobotPhysicsError, match='may not move, q0 has "wrist_pitch"'):
        inverse_kinematics(ARM, "tool", ARM.pose(q0, "tool"), q0=q0, joints=joints)


def test_options_that_are_changed_in_place_are_read_again():
    q0 = np.array([0.3, -1, 1.2, 0.4, 0.8, 0])
    X, joints, tolerance = ARM.pose(q0 + 0.1, "tool"), ["shoulder", "elbow"], np.ones(2)
    assert inverse_kinematics(ARM, "tool", X, q0=q0, joints=joints, tolerance=tolerance)
    tolerance[:] = 1e-6
    assert not inverse_kinematics(ARM, "tool", X, q0=q0, joints=joints, tolerance=tolerance)
    assert not inverse_kinematics(ARM, "tool", X, q0=q0, joints=joints)
    joints[:] = ARM.joint_names
    assert inverse_kinematics(ARM, "tool", X, q0=q0, joints=joints)


def test_a_failure_says_how_far_off_it_is_or_which_pair_is_too_near():
    world = ts.World()
    world.add_robot("arm", ts.load(ts.demos.ARM))
    world.add_body("post", ts.Sphere(0.05), position=(0.5, 0, 0.4), static=True)
    checker = world.checker("arm")
    reach = ts.planning.inverse_kinematics(checker.robot, "tool", [(0.5, 0.2, 0.4), (9, 0, 0)], restarts=8)
    assert reach.message.startswith(
        f"Target [1] was not reached. The nearest answer is {reach.position_error[1]:.3g} m"
    )
    reach = ts.planning.inverse_kinematics(checker.robot, "tool", (0.5, 0, 0.4), checker=checker, restarts=8)
    assert '"post"' in reach.message
    assert "overlap by" in reach.message
