import functools
import itertools
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import torsor as ts
from benchmarks import motion_problems
from benchmarks import paths as shelves
from benchmarks.panda import convex_panda, pinocchio_panda
from tests.compare import close
from tests.sdf import needs_data
from torsor.planning import AxisConstraint, PositionConstraint, find_path, inverse_kinematics, retime, straight_path
from torsor.spatial import rotation

ARM = ts.load(ts.demos.ARM).attach(ts.load(ts.demos.GRIPPER), "tool")
HOME = np.array([-0.7, -1.0, 1.4, 0, 1.2, 0, 0.02, 0.02])
DOWN = rotation.exp((0, np.pi / 2, 0))


def dense(robot, waypoints, count=3000):
    """Along the retimed spline, and along the lines."""
    motion = retime(robot, waypoints, velocity=1.0, effort=np.inf)
    lines = [np.linspace(a, b, count // len(waypoints)) for a, b in itertools.pairwise(waypoints)]
    return np.vstack([motion.sample(np.linspace(0, motion.duration, count))[0], *lines])


def cell(post=True):
    world = ts.World()
    world.add_ground()
    world.add_robot("arm", ARM, q=HOME)
    world.add_body("bar", ts.Box((0.3, 0.05, 0.05)), mass=0.2, position=(0.45, -0.35, 0.025))
    if post:
        world.add_body("post", ts.Box((0.25, 0.002, 0.5)), position=(0.55, 0, 0.25), static=True)
    return world


@functools.cache
def checker():
    return cell().checker("arm")


def at(*position):
    found = inverse_kinematics(ARM, "grasp", ts.pose(position, DOWN), q0=HOME)
    assert found.success
    return found.q


def puck(*obstacles):
    """A disc that drives on the ground, touching it."""
    builder, world = (
        ts.RobotBuilder().link("disc", mass=1.0, inertia=(1, 1, 1), shapes=ts.Cylinder(0.1, 0.1)),
        ts.World(),
    )
    builder.joint("drive", "planar", "world", "disc", pose=ts.pose((0, 0, 0.05)), axis=(0, 0, 1))
    world.add_ground()
    world.add_robot("puck", builder.build())
    world.add_body("walls", [(ts.Box(size), ts.pose(place)) for size, place in obstacles], static=True)
    return world.checker("puck")


def test_the_panda_goes_from_shelf_to_shelf_and_coal_finds_no_collision():
    robot, peer = convex_panda(), pinocchio_panda()
    for seed in range(10):
        obstacles, checker, start, goal = shelves.problem(robot, seed)
        path = find_path(checker, start, goal, seed=seed)
        assert path.success
        assert np.array_equal(path.waypoints[[0, -1]], [start, goal])
        assert shelves.collisions(obstacles, robot, path.waypoints, peer)[0] == 0
        assert np.ptp(path.waypoints[:, 7:], axis=0).max() == 0  # The fingers had no need to move.
    assert shelves.collisions(obstacles, robot, np.array([start, goal]), peer)[0] > 0


def test_a_wall_of_a_micrometre_is_not_jumped():
    checker = puck(((1e-6, 100, 1), (0, 0, 0.5)))
    path = find_path(checker, (-1, 0, 0), (1, 0, 0), margin=0, budget=300)
    assert not path.success
    assert "budget of 300" in path.message
    assert path.waypoints.tolist() == [[-1, 0, 0]]


def test_a_path_round_a_wall_is_nearly_the_shortest():
    checker = puck(((1e-3, 1, 1), (0, 0, 0.5)))
    path, side, radius = find_path(checker, (-1, 0, 0), (1, 0, 0), margin=0.02), np.hypot(1, 0.5), 0.12
    shortest = 2 * (np.sqrt(side**2 - radius**2) + radius * (np.arctan(0.5) + np.arcsin(radius / side)))
    assert shortest <= path.length < 1.05 * shortest


def test_a_base_with_no_limits_goes_as_far_round_as_it_must():
    path = find_path(puck(((0.1, 30, 1), (0, 0, 0.5))), (-0.5, 0, 0), (0.5, 0, 0))
    assert path.success
    assert 30 < path.length < 36


@pytest.mark.parametrize("kind", ["mesh", "height field"])
def test_concave_surfaces_are_obstacles_too(kind):
    heights, world = np.pad([[0.45]] * 3, ((1, 1), (4, 4))), ts.World()
    shape = ts.HeightField(heights, spacing=(0.1, 0.05))
    if kind == "mesh":
        x, y = np.indices(heights.shape)
        corner = (9 * x + y)[:-1, :-1].reshape(-1, 1, 1)
        triangles = (corner + np.array([[0, 9, 10], [0, 10, 1]])).reshape(-1, 3)
        shape = ts.TriangleMesh(np.stack([0.1 * x, 0.05 * y, heights], axis=-1).reshape(-1, 3), triangles)
    world.add_body("ridge", shape, position=(0.3, -0.2, 0), static=True)
    world.add_robot("arm", ARM, q=HOME)
    checker, start, goal = world.checker("arm"), at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    path = find_path(checker, start, goal)
    assert checker.collides((start + goal) / 2)
    assert path.success
    assert checker.distance(dense(ARM, path.waypoints), max_distance=0.01).min() >= 0.005


@pytest.mark.parametrize("margin", [0.0, 0.03])
def test_the_spline_keeps_the_margin_and_the_limits(margin):
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    start[6:] = goal[6:] = 0
    for seed in range(4):
        Q = dense(ARM, find_path(checker(), start, goal, margin=margin, seed=seed).waypoints)
        assert checker().distance(Q, max_distance=0.1).min() >= margin
        assert (ARM.limits.lower - 1e-12 <= Q).all()
        assert (ARM.limits.upper + 1e-12 >= Q).all()


def test_a_seed_gives_one_path():
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    first, again, other = (find_path(checker(), start, goal, seed=seed).waypoints for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_clear_line_is_the_path_and_a_goal_may_be_the_start():
    path = find_path(checker(), HOME, {"pan": -1.5})
    assert path.waypoints.tolist() == [HOME.tolist(), [-1.5, *HOME[1:]]]
    for path in (find_path(checker(), HOME, HOME), straight_path(ARM, "grasp", HOME, ARM.pose(HOME, "grasp"))):
        assert (path.success, path.length, retime(ARM, path.waypoints).duration) == (True, 0, 0)


def test_a_held_body_goes_with_the_hand_from_resting_on_the_ground_and_clears_the_post():
    grasp, goal = at(0.45, -0.35, 0.04), at(0.45, 0.35, 0.04)
    grasp[6:] = goal[6:] = 0.025
    loaded = pickle.loads(pickle.dumps(checker().holding("bar", "grasp", grasp)))
    assert loaded.clearance(grasp).bodies.tolist() == ["ground", "bar"]
    path = find_path(loaded, grasp, goal)
    Q = dense(ARM, path.waypoints)
    X = ARM.pose(Q, "grasp") @ np.linalg.inv(ARM.pose(grasp, "grasp")) @ ts.pose((0.45, -0.35, 0.025))
    bar, post = ts.Box((0.3, 0.05, 0.05)), ts.Box((0.25, 0.002, 0.5))
    assert path.success
    assert ts.collision.distance(bar, X, post, ts.pose((0.55, 0, 0.25))).distance.min() >= 0.005
    heights = ts.collision.distance(bar, X, ts.Plane(), None).distance
    is_away = np.linalg.norm(X[:, None, :3, 3] - X[[0, -1], :3, 3], axis=-1).min(axis=1) > 0.05
    assert heights.min() >= -1e-4
    assert heights[is_away].min() >= 0.005
    assert np.ptp(Q[:, 6:]) == 0
    assert loaded.collides(grasp + 0.1 * np.eye(8)[1])  # It is pushed into the ground.


@pytest.mark.parametrize("end", ["start", "goal"])
def test_an_end_in_collision_names_the_pair(end):
    ends = {"start": HOME, "goal": HOME} | {end: at(0.55, 0, 0.42)}
    with pytest.raises(ts.RobotPhysicsError, match=rf'The {end} is in collision: "arm::\w+" and "post" overlap by'):
        find_path(checker(), **ends)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"checker": ARM}, "world.checker"),
        ({"goal": {"elbow": 3}}, '"elbow" at 3, outside its limits'),
        ({"goal": {"elbow": 1}, "joints": "pan"}, '"elbow" is not among the joints'),
        ({"start": np.zeros((2, 8))}, "one configuration"),
        ({"goal": {"tool_roll": 1e9}}, "10,000"),
        ({"margin": -1}, "margin"),
        ({"budget": 10**9}, "10,000,000"),
        ({"self_margin": -1}, "self_margin"),
        ({"timeout": 0}, "timeout"),
        ({"shorten": "no"}, "shorten"),
        ({"goal": np.eye(4)}, "which frame"),
        ({"goal": np.zeros((0, 8))}, "1 to 10,000"),
        ({"goal": np.zeros((2, 2, 8))}, "1 to 10,000"),
        ({"goal": np.zeros((0, 4, 4)), "frame": "grasp"}, "1 to 10,000"),
        ({"goal": [{"pan": 0}, {"pen": 0}]}, '"pen"'),
        ({"match": "axis"}, "its frame"),
        ({"goal": np.eye(4), "frame": "gasp"}, '"grasp"'),
        ({"constraints": "upright"}, "AxisConstraint"),
        ({"constraints": AxisConstraint("base")}, "No joint moves"),
        ({"constraints": AxisConstraint("grasp", axis=(1, 0, 0))}, "The start breaks the constraint.* rad off"),
        ({"constraints": PositionConstraint("grasp", lower=(0, 0, 0))}, "mm outside the box"),
    ],
)
def test_bad_input_is_explained(change, words):
    with pytest.raises(ts.TorsorError, match=words):
        find_path(**{"checker": checker(), "start": HOME, "goal": HOME} | change)


@pytest.mark.parametrize(
    ("body", "frame", "words"),
    [
        ("bat", "grasp", '"bar"'),
        ("post", "grasp", "static"),
        ("bar", "gasp", '"grasp"'),
        ("bar", "base", "never moves"),
    ],
)
def test_what_cannot_be_held_is_explained(body, frame, words):
    with pytest.raises(ts.ArgumentError, match=words):
        checker().holding(body, frame, HOME)


def test_a_floating_base_may_stand_still_but_not_move():
    world = ts.World()
    world.add_robot("dog", ts.load(ts.demos.QUADRUPED, floating=True), q=ts.demos.STANDING["quadruped"])
    checker, start = world.checker("dog"), world.scene.things[0].q
    assert find_path(checker, start, {"FL_knee": -2.0}).success
    with pytest.raises(ts.ArgumentError, match="planar joint"):
        find_path(checker, start, start + np.eye(len(start))[0])


@pytest.mark.parametrize("tolerance", [1e-3, 1e-5])
def test_a_straight_path_keeps_to_its_line_and_turns_evenly(tolerance):
    start, shift, turn = at(0.45, -0.3, 0.3), np.array([0.05, 0.5, 0.05]), np.array([0.8, -0.3, -0.2])
    X = ARM.pose(start, "grasp")
    target = ts.pose(X[:3, 3] + shift, X[:3, :3] @ rotation.exp(turn))
    path = straight_path(ARM, "grasp", start, target, tolerance=tolerance)
    along = ARM.pose(dense(ARM, path.waypoints), "grasp")
    shares = ((along - X)[:, :3, 3] @ shift / (shift @ shift))[:, None]
    assert path.success
    assert np.allclose(along[-1], target, atol=1e-8)
    assert np.linalg.norm((along - X)[:, :3, 3] - shares * shift, axis=1).max() < tolerance
    assert rotation.distance(along[:, :3, :3], X[:3, :3] @ rotation.exp(shares * turn)).max() < 2 * tolerance


def test_a_straight_path_can_leave_full_stretch_or_match_only_a_position():
    start = np.array([0, -0.5, 0.01, 0, 0.5, 0, 0, 0])
    point = 0.8 * ARM.pose(start, "grasp")[:3, 3]
    for target in (point, ts.pose(point, ARM.pose(start, "grasp")[:3, :3])):
        path = straight_path(ARM, "grasp", start, target)
        assert path.success
        assert np.allclose(ARM.pose(path.waypoints[-1], "grasp")[:3, 3], point)


def test_a_straight_path_stops_short_of_an_obstacle_and_names_it():
    path = straight_path(ARM, "grasp", at(0.5, -0.3, 0.3), ts.pose((0.5, 0.3, 0.3), DOWN), checker=checker())
    assert not path.success
    assert '"post" come too near' in path.message
    assert 0.005 <= checker().distance(dense(ARM, path.waypoints)).min() < 0.03


def test_a_straight_path_says_whether_a_limit_or_its_reach_stops_it():
    start = at(0.5, -0.3, 0.3)
    assert "edge of its reach" in straight_path(ARM, "grasp", start, ts.pose((2, -0.3, 0.3), DOWN)).message
    path = straight_path(ARM.replace({"pan.upper": 0.0}), "grasp", start, ts.pose((0.5, 0.31, 0.3), DOWN))
    assert path.message == 'The path stops 54% of the way, where "pan" is at its limit.'  # At y = 0.03.
    assert path.waypoints[:, 0].max() <= 0


def test_a_path_says_so_if_an_end_makes_it_keep_less_than_the_margin():
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    gap = 1000 * checker().distance(np.stack([start, goal])).min()
    path = find_path(checker(), start, goal, margin=1.5e-3 * gap)
    assert path
    assert f"{gap:.3g} mm apart, so the path keeps only {gap / 2:.3g} mm between them" in path.message
    assert find_path(checker(), start, goal).message == ""
    assert not find_path(checker(), start, goal, budget=0)


def among_walls(*walls, **joint):
    """A ball of radius 0.1 that moves in the plane, among walls that are given by their sides and their middles."""
    builder, world = ts.RobotBuilder().link("slide", mass=1.0).link("ball", mass=1.0, shapes=ts.Sphere(0.1)), ts.World()
    builder.joint("x", "prismatic", "world", "slide", axis=(1, 0, 0), **joint)
    builder.joint("y", "prismatic", "slide", "ball", axis=(0, 1, 0))
    world.add_robot("ball", builder.build())
    for name, parts in enumerate(walls):
        shapes = [(ts.Box((*size, 1)), ts.pose((*place, 0))) for size, place in parts]
        world.add_body(f"wall{name}", shapes, static=True)
    return world.checker("ball")


@pytest.mark.parametrize("shorten", [False, True])
@pytest.mark.parametrize("gap", [0.0, 0.008])
def test_a_pair_regains_its_margin_within_ten_margins_of_an_end(gap, shorten):
    """Both ends are beside one wall, so the straight line would scrape along it."""
    checker, ends = among_walls([((9, 0.2), (0, -0.2 - gap))]), np.array([(-1.0, 0), (1.0, 0)])
    for seed in range(3):
        path = find_path(checker, *ends, margin=0.02, seed=seed, shorten=shorten)
        Q = dense(checker.robot, path.waypoints)
        moved, near = np.linalg.norm(Q[:, None] - ends, axis=-1).min(axis=1), min(gap / 2, gap - 1e-4)
        assert (Q[:, 1] + gap >= np.interp(moved, (0, 0.2), (near, 0.02))).all()
        assert path.message.endswith("the whole margin once they have moved by 0.2 m.")
        assert path.length < 2.02 or not shorten


def test_a_pair_that_must_leave_a_slot_first_regains_its_margin_beyond_that():
    checker = among_walls([((0.6, 0.2), (0, y)) for y in (-0.21, 0.21)] + [((0.1, 0.6), (-0.25, 0))])
    path = find_path(checker, (0, 0), (-1, 0), margin=0.02)
    Q = dense(checker.robot, path.waypoints)
    assert path.message.endswith("once they have moved by 1 m.")  # It is 0.3 m long, so one ramp is too little.
    assert checker.distance(Q).min() >= 0.005


def test_a_pair_that_cannot_regain_its_margin_costs_another_none_of_its_own():
    """A ceiling slopes too little to get away from, and the ends are beside a wall as well."""
    checker = among_walls([((9, 0.2), (0, -0.208))], lower=-2, upper=2)
    checker = checker.adding("ceiling", ts.Box((99, 99, 0.2)), ts.pose((0, 0, 0.205), rotation.exp((0, 1e-3, 0))))
    path = find_path(checker, (-1, 0), (1, 0), margin=0.02)
    Q = dense(checker.robot, path.waypoints)
    assert '"ceiling"' in path.message
    assert (Q[np.abs(Q[:, 0]) < 0.8, 1] + 0.008 >= 0.02).all()


def test_with_no_budget_left_to_regain_a_margin_the_first_path_stands_and_says_so():
    path = find_path(among_walls([((99, 0.2), (0, -0.208))]), (-4, 0), (4, 0), margin=0.02, budget=0)
    assert path.waypoints.tolist() == [[-4, 0], [4, 0]]
    assert path.message.endswith("8 mm apart, so the path keeps only 4 mm between them.")


def test_a_straight_path_that_has_regained_a_margin_keeps_it():
    """One concave obstacle is 8 mm beside the start, and again 2 m further on."""
    bumps = np.array([(x, -0.109, 0) for x in (0, 2)])
    checker = among_walls().adding("bumps", ts.PointCloud(bumps, radius=1e-3))
    options = {"checker": checker, "margin": 0.02}
    assert straight_path(checker.robot, "ball", (0, 0), (1.5, 0, 0), **options)
    assert straight_path(checker.robot, "ball", (0, 0), (2, 0, 0), **options)
    path = straight_path(checker.robot, "ball", (0, 0), (3, 0, 0), **options)
    assert not path
    assert 1.5 < path.waypoints[-1, 0] < 2


def test_without_shortening_the_first_path_is_given_and_is_still_proved():
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    for seed in range(3):
        first, short = (find_path(checker(), start, goal, shorten=shorten, seed=seed) for shorten in (False, True))
        assert first.length > short.length
        assert checker().distance(dense(ARM, first.waypoints), max_distance=0.01).min() >= 0.005


def test_a_timeout_ends_a_search_that_cannot_succeed():
    path = find_path(puck(((0.1, 1e4, 1), (0, 0, 0.5))), (-1, 0, 0), (1, 0, 0), budget=10**7, timeout=1e-9)
    assert (path.success, "before the timeout" in path.message) == (False, True)


def test_a_path_depends_neither_on_pauses_nor_on_earlier_searches_nor_on_threads(monkeypatch):
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    alone = [find_path(checker(), start, goal, seed=seed).waypoints for seed in range(6)]
    monkeypatch.setattr("torsor.planning.paths.planner._WORK", 1)
    with ThreadPoolExecutor(3) as pool:
        together = pool.map(lambda seed: find_path(checker(), start, goal, seed=seed).waypoints, range(5, -1, -1))
    assert all(map(np.array_equal, alone[::-1], together))


def test_of_a_set_of_goals_the_nearest_that_can_be_reached_is_taken():
    cage = [((0.01, 1, 1), (x, 0, 0.5)) for x in (0, 1)] + [((1, 0.01, 1), (0.5, y, 0.5)) for y in (-0.5, 0.5)]
    goals = np.array([(-9, 0, 0), (0, 0, 0), (0.5, 0, 0), (2, 0, 0)])  # Far, in a wall, shut in, and behind the cage.
    path = find_path(puck(*cage), (-1, 0, 0), goals[1:], budget=20_000)
    assert (path.goal, path.waypoints[-1].tolist()) == (2, [2, 0, 0])
    assert find_path(puck(*cage), (-1, 0, 0), goals[[0, 1, 3]]).goal == 2
    assert find_path(checker(), HOME, [{"pan": -2.0}, {"pan": -1.0}]).goal == 1
    assert find_path(checker(), HOME, {"pan": -1.0}).goal is None
    with pytest.raises(ts.RobotPhysicsError, match=r"None of the 2 .* Goal 0 is in collision"):
        find_path(puck(*cage), (-1, 0, 0), [(0, 0, 0), (1, 0, 0)])


def test_a_goal_that_keeps_the_margin_comes_before_a_nearer_one_that_does_not():
    path = find_path(puck(((0.1, 1, 1), (0, 0, 0.5))), (-1, 0, 0.0), [(-0.16, 0, 0), (-3, 0, 0)], margin=0.05)
    assert path.goal == 1


def test_a_goal_may_be_a_pose_a_position_or_several():
    poses = ts.pose([(0.55, 0, 0.3), (3, 0, 0), (0.45, 0.3, 0.2)], DOWN)  # In the post, out of reach, and free.
    path = find_path(checker(), HOME, poses, frame="grasp", margin=0.02, self_margin=0.005)
    assert path.goal == 2
    close(ARM.pose(path.waypoints[-1], "grasp"), poses[2], atol=2e-6)
    assert not checker().collides(dense(ARM, path.waypoints), margin=0.02, self_margin=0.005).any()
    path = find_path(checker(), HOME, (0.45, 0.3, 0.2), frame="grasp", joints=ARM.joint_names[:3])
    close(ARM.pose(path.waypoints[-1], "grasp")[:3, 3], (0.45, 0.3, 0.2), atol=2e-6)
    assert (path.waypoints[:, 3:] == HOME[3:]).all()
    assert "out of reach" in find_path(checker(), HOME, poses[1], frame="grasp").message
    with pytest.raises(ts.RobotPhysicsError, match=r'in collision: .* "post"'):
        find_path(checker(), HOME, poses[0], frame="grasp")


@pytest.mark.parametrize("shorten", [False, True])
@pytest.mark.parametrize("tolerance", [0.2, 0.01])
def test_a_cup_stays_upright_and_within_its_box_all_the_way(tolerance, shorten):
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.2)
    upright, low = AxisConstraint("grasp", tolerance=tolerance), PositionConstraint("grasp", upper=(9, 9, 0.3))
    path = find_path(checker(), start, goal, constraints=[upright, low], shorten=shorten)
    Q = dense(ARM, path.waypoints)
    X = ARM.pose(Q, "grasp")
    assert path.success
    assert np.arccos(np.minimum(-X[:, 2, 0], 1)).max() <= tolerance
    assert X[:, 2, 3].max() <= 0.3
    assert checker().distance(Q, max_distance=0.01).min() >= 0.005


def test_a_path_may_start_on_the_edge_of_its_constraint():
    start, goal = at(0.45, -0.3, 0.2), at(0.45, 0.3, 0.3)
    floor = ARM.pose(start, "grasp")[2, 3]
    path = find_path(checker(), start, goal, constraints=PositionConstraint("grasp", lower=(-9, -9, floor)))
    assert path.success
    assert ARM.pose(dense(ARM, path.waypoints), "grasp")[:, 2, 3].min() >= floor - 1.001e-4


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        (AxisConstraint, {"tolerance": 0}, "tolerance"),
        (AxisConstraint, {"tolerance": 5}, "radians"),
        (AxisConstraint, {"axis": (0, 0, 0)}, "axis must be a direction"),
        (AxisConstraint, {"direction": (0, np.nan, 1)}, "direction"),
        (PositionConstraint, {"lower": 1, "upper": 1}, "above lower"),
        (PositionConstraint, {"lower": np.inf}, "above lower"),
    ],
)
def test_a_bad_constraint_is_explained(kind, options, words):
    with pytest.raises(ts.ArgumentError, match=words):
        kind("grasp", **options)


@needs_data
@pytest.mark.parametrize("name", ["panda", "fetch"])
def test_motion_bench_makers_problems_are_solved_and_coal_finds_no_collision(name):
    urdf, srdf = motion_problems.sphere_model(name)
    robot, peer = ts.load(urdf), shelves.in_pinocchio(urdf, srdf)
    for problem in motion_problems.problems(name, every=100):
        path = find_path(motion_problems.checker_for(robot, srdf, problem), problem.start, problem.goal, margin=0)
        assert path.success
        assert shelves.collisions(problem.obstacles, robot, path.waypoints, peer, fine=0.02)[0] == 0


@needs_data
def test_a_ur5e_with_a_gripper_takes_a_part_from_a_bin_to_a_shelf(monkeypatch):
    monkeypatch.setattr("sys.argv", ["bin_picking.py"])
    assert runpy.run_path(str(Path(__file__).parents[3] / "examples/bin_picking.py"))["main"]() < 0.003
