import itertools

import numpy as np
import pytest

import torsor as ts
from tests.meshes import ring
from tests.robots import random_pose
from torsor.collision.queries.margins import Margins
from torsor.planning.paths import kd_tree
from torsor.planning.paths.edge_validator import EdgeValidator
from torsor.planning.paths.smoothing import blocked_pieces
from torsor.planning.timing.splines import Spline, spline_through

TUBE = ts.TriangleMesh(*ring([(0.12, -0.1), (0.12, 0.1), (0.1, 0.1), (0.1, -0.1)], 7))
CONVEX = [ts.Box((0.3, 0.01, 0.02)), ts.Capsule(0.01, 0.3), ts.Sphere(0.03), ts.Cone(0.03, 0.2)]
CONVEX += [ts.Cylinder(0.05, 0.01), ts.Ellipsoid((0.1, 0.01, 0.03))]
LINKS = {"spheres": [ts.Sphere(0.002), ts.Sphere(0.05)], "convex": CONVEX, "concave": [TUBE, *CONVEX[:2]]}
MARGINS = Margins(0.02, 0.01)


def chain_among(links, obstacles, seed):
    """Every kind of joint that a path can move, with a branch and a mimic."""
    rng, builder, world = np.random.default_rng(seed), ts.RobotBuilder().link("0"), ts.World()
    for k, kind in enumerate(["planar", "revolute", "prismatic", "screw", "universal", "revolute"], start=1):
        options = {"axis": rng.normal(size=3), "second_axis": rng.normal(size=3), "pitch": 0.2 * (kind == "screw")}
        options |= {"mimic": "2", "multiplier": -2.5} if k == 6 else {}
        shapes = [(links[(k + i) % len(links)], near(rng, 0.15)) for i in range(3)]
        builder.link(str(k), mass=1.0, shapes=shapes)
        builder.joint(str(k), kind, str(max(k - 1 - (k == 5), 0)), str(k), pose=near(rng, 0.3), **options)
    world.add_ground(height=-1.0)
    world.add_robot("chain", builder.build())
    if obstacles == "cloud":
        blobs = rng.uniform(-1.5, 1.5, (60, 1, 3)) + rng.normal(0, 0.02, (60, 30, 3))
        world.add_body("specks", ts.PointCloud(blobs, radius=1e-3), static=True)
    else:
        kinds = [TUBE] if obstacles == "meshes" else CONVEX
        world.add_body("specks", [(kinds[k % len(kinds)], near(rng, 1.5)) for k in range(50)], static=True)
    return world.checker("chain")


def near(rng, reach):
    return ts.pose(rng.uniform(-reach, reach, 3), random_pose(rng)[:3, :3])


@pytest.mark.parametrize("obstacles", ["convex", "meshes", "cloud"])
@pytest.mark.parametrize("links", LINKS)
def test_a_curve_is_clear_as_far_as_it_is_proved_and_is_refused_only_for_a_reason(links, obstacles):
    seed = len(links)
    checker, rng = chain_among(LINKS[links], obstacles, seed), np.random.default_rng(seed)
    Q = rng.uniform(-1, 1, (600, checker.robot.nq))
    Q, t, blocked = Q[~checker.collides(Q, margin=0.025, self_margin=0.015)][:41], np.linspace(0, 1, 1000), 0
    for k, (a, b) in enumerate(itertools.pairwise(Q)):
        moves = rng.random(len(a)) < 0.3  # Joints that stand still leave no slack in the bounds.
        cubic = np.vstack([a, moves * (b - a), moves * rng.normal(0, 0.5 * (k % 2), (2, len(a)))])
        points = t[:, None] ** np.arange(4) @ cubic
        with EdgeValidator(checker, a, (points.min(axis=0), points.max(axis=0)), MARGINS) as validator:
            (share,) = validator.proved(Spline(cubic[:, None], np.ones(1), None, None))
        assert not checker.collides(points[t <= share], margin=0.02, self_margin=0.01).any()
        assert share == 1 or checker.collides(points, margin=0.022, self_margin=0.012).any()
        blocked += share < 1
    assert 0 < blocked < len(Q) - 1


@pytest.mark.parametrize("shape", [ts.Sphere(0.01), ts.Box((0.02, 0.02, 0.02)), TUBE])
@pytest.mark.parametrize("kind", ["plane", "box", "cloud"])
def test_the_top_of_an_arc_is_found_between_two_looks(shape, kind):
    """A shape on a rod of a metre swings past a ceiling, which it is nearest to for only an instant."""
    builder = ts.RobotBuilder().link("rod", mass=1.0, shapes=[(shape, ts.pose((0, 0, 1)))])
    robot = builder.joint("swing", "revolute", "world", "rod", axis=(0, 1, 0)).build()
    ceilings = {
        "plane": (ts.Plane(), ts.pose((0, 0, 2), np.diag([1.0, -1, -1]))),
        "box": (ts.Box((4, 4, 1)), ts.pose((0, 0, 2.5))),
        "cloud": (ts.PointCloud(np.linspace((0, -0.2, 2), (0, 0.2, 2), 400), radius=1e-4), np.eye(4)),
    }
    world = ts.World()
    world.add_robot("pendulum", robot)
    far = world.checker("pendulum").adding("ceiling", *ceilings[kind])
    gap = far.distance(np.linspace(-0.3, 0.3, 2001)[:, None]).min()
    for a, b in np.random.default_rng(0).uniform(0.6, 1.5, (10, 2, 1)) * [[-1], [1]]:
        for margin, is_clear in ((gap + 1e-4, False), (gap - 2e-3, True)):
            with EdgeValidator(far, a, (a, b), Margins(margin, margin)) as validator:
                assert validator.is_clear(np.array([a, b])) == is_clear


def test_the_kd_tree_finds_the_nearest_point_as_it_grows():
    rng, tree = np.random.default_rng(0), kd_tree.empty_kd_tree(5, 16)
    points = np.vstack([np.zeros((40, 5)), np.linspace(0, np.ones(5), 200), rng.normal(size=(800, 5))])
    for count, point in enumerate(points, start=1):
        if not kd_tree.has_room(tree, 1):
            kd_tree.grow_kd_tree(tree)
        kd_tree.insert(tree, point)
        q = rng.normal(size=5)
        distances = np.linalg.norm(points[:count] - q, axis=1)
        assert distances[kd_tree.nearest(tree, q)] == distances.min()


def test_the_curve_that_a_limit_on_jerk_gives_beside_a_joints_limit_is_proved_too():
    builder, world = ts.RobotBuilder().link("ball", mass=1.0, shapes=ts.Sphere(1e-3)), ts.World()
    builder.joint("drive", "planar", "world", "ball", axis=(0, 0, 1), upper=(9, 1, 9))
    world.add_robot("ball", robot := builder.build())
    q = np.array([(0, 0, 0), (0.3, 1, 0), (1.5, 0.9, 0), (2, 0, 0)])
    plain, smooth = (spline_through(q, np.zeros(0, int), *robot.limits[:2], smooth=flag) for flag in (False, True))
    pieces, shares = np.divmod(np.arange(300), 100)
    ours, theirs = (curve.at(pieces, shares / 100 * curve.lengths[pieces])[0] for curve in (plain, smooth))
    apart = np.linalg.norm(theirs[:, None] - ours, axis=-1).min(axis=1)
    checker = world.checker("ball").adding("speck", ts.Sphere(1e-3), ts.pose(theirs[apart.argmax()]))
    with EdgeValidator(checker, q[0], (q.min(axis=0), q.max(axis=0)), Margins(1e-3, 1e-3)) as validator:
        assert (validator.proved(plain) == 1).all()
        assert blocked_pieces(validator, robot, q)[1].tolist() == [pieces[apart.argmax()]]
