import pickle

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.meshes import square_tube
from tests.robots import random_pose
from torsor.planning import find_path

ARM = ts.load(ts.demos.ARM).attach(ts.load(ts.demos.GRIPPER), "tool")
HOME = np.array([-0.7, -1.0, 1.4, 0, 1.2, 0, 0.02, 0.02])
Q = ARM.random_configuration(0, size=60)


def world_with(bodies, other=HOME):
    world = ts.World()
    for name, (shape, X) in bodies.items():
        quaternion = ts.spatial.rotation.to_quaternion(X[:3, :3])
        world.add_body(name, shape, position=X[:3, 3], quaternion=quaternion, static=True)
    if other is not None:
        world.add_robot("other", ARM, q=other, pose=ts.pose((0.7, 0, 0)))
    world.add_robot("arm", ARM, q=HOME)
    world.exclude("arm::hand", "arm::base")
    return world


def assert_alike(first, second):
    ours, theirs = (checker.clearance(Q) for checker in (first, second))
    is_apart = theirs.distance > 0
    close(np.maximum(ours.distance, 0), np.maximum(theirs.distance, 0), atol=1e-9)
    assert ours.bodies[is_apart].tolist() == theirs.bodies[is_apart].tolist()


def test_any_run_of_changes_gives_the_checker_of_a_world_that_was_built_so():
    rng, bodies, other = np.random.default_rng(0), {}, HOME
    vertices, triangles = square_tube()
    shapes = [ts.Box((0.3, 0.2, 0.1)), ts.TriangleMesh(0.3 * vertices, triangles), ts.Plane()]
    shapes += [ts.PointCloud(rng.normal(0, 0.1, (200, 3))), ts.PointCloud(np.zeros((0, 3)))]
    shapes += [[ts.Sphere(0.1), (ts.Cylinder(0.05, 0.3), ts.pose((0.2, 0, 0)))]]
    first = checker = world_with({}).checker("arm")
    for step in range(30):
        k = int(rng.integers(len(shapes)))
        name, X = f"body{k}", ts.pose(rng.uniform(-0.7, 0.7, 3), random_pose(rng)[:3, :3])
        X = ts.pose((0, 0, -rng.random())) if isinstance(shapes[k], ts.Plane) else X
        if step == 10:
            other = Q[0]
            checker = checker.moving("other", q=other)
        elif step == 20:
            other = None
            checker = checker.removing("other")
        elif name in bodies and rng.random() < 0.4:
            checker = checker.removing(name)
            del bodies[name]
        else:
            checker = checker.moving(name, X) if name in bodies else checker.adding(name, shapes[k], X)
            bodies[name] = shapes[k], X
        assert_alike(checker, world_with(bodies, other).checker("arm"))
    assert_alike(pickle.loads(pickle.dumps(checker)), checker)
    assert_alike(first, world_with({}).checker("arm"))


def test_an_exclusion_lasts_through_moves_and_goes_with_its_body():
    checker = world_with({}, None).checker("arm").adding("fog", ts.Sphere(5.0), exclude="arm")
    assert not checker.adding("far", ts.Sphere(0.1), ts.pose((9, 0, 0))).moving("fog", np.eye(4)).collides(HOME)
    assert checker.removing("fog").adding("fog", ts.Sphere(5.0)).collides(HOME)


def test_an_added_body_can_be_held_and_is_let_go_of_by_a_move():
    X = ARM.pose(HOME, "grasp")
    loaded = (
        world_with({}, None).checker("arm").adding("rod", ts.Box((0.02, 0.02, 0.6)), X).holding("rod", "grasp", HOME)
    )
    turned = HOME + np.eye(8)[0]
    tip = ARM.pose(turned, "grasp") @ ts.pose((0, 0, 0.3))
    loaded = loaded.adding("ball", ts.Sphere(0.02), tip)
    assert loaded.collides([HOME, turned]).tolist() == [False, True]
    assert not loaded.moving("rod", ts.pose((3, 0, 0))).collides(turned)
    assert not loaded.removing("rod").collides(turned)


def test_a_changed_scene_is_planned_in_with_nothing_traced_or_made_for_the_robot(monkeypatch):
    checker, goal = world_with({}, None).checker("arm"), HOME + 1.4 * np.eye(8)[0]
    straight, midway = find_path(checker, HOME, goal), ARM.pose((HOME + goal) / 2, "grasp")
    for name in ("compiler.runtime.routine.Routine.__init__", "collision.queries.sphere_trees._built"):
        monkeypatch.setattr(f"torsor.{name}", None)
    cloud = ts.PointCloud(np.random.default_rng(0).normal(0, 0.02, (2000, 3)))
    checker = checker.adding("scan", cloud, midway)
    assert find_path(checker, HOME, goal).length > straight.length
    for cleared in (checker.moving("scan", ts.pose((0, 0, 3))), checker.removing("scan")):
        assert find_path(cleared, HOME, goal).length == straight.length


@pytest.mark.parametrize("worlds", [None, 2])
def test_a_simulations_checker_has_everything_where_it_is_now(worlds):
    world = world_with({})
    pieces = [(ts.Box((0.2, 0.1, 0.1)), ts.pose((0.1, 0, 0)))]  # Its centre of mass is not its origin.
    world.add_body("brick", pieces, mass=1.0, position=(-0.5, 0, 0.6), angular_velocity=(1, 2, 3))
    world.add_body("cart", ts.Sphere(0.1), scripted=True, position=(0, 0.6, 0.3), velocity=(1, 0, 0))
    sim = ts.Simulation(world, worlds=worlds)
    sim["other"].q = HOME if worlds is None else np.stack([HOME, HOME + 0.3 * np.eye(8)[0]])
    sim.step(100)
    row = () if worlds is None else 1
    expected = world.checker("arm").moving("other", q=sim["other"].q[row])
    for name in ("brick", "cart"):
        expected = expected.moving(name, sim[name].pose()[row])
    checker = sim.checker("arm", world=None if worlds is None else 1)
    assert_alike(checker, expected)
    assert np.abs(checker.distance(Q) - world.checker("arm").distance(Q)).max() > 1e-3
    for name, options in (("brick", {"world": 0}), ("arm", {"world": 2}), *[("arm", {})] * bool(worlds)):
        with pytest.raises(ts.ArgumentError, match=r"robot|world"):
            sim.checker(name, **options)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda checker: checker.adding("box", ts.Sphere(1)), "already has"),
        (lambda checker: checker.adding("arm::base", ts.Sphere(1)), "already has"),
        (lambda checker: checker.adding(ts.Sphere(1), "ball"), "name"),
        (lambda checker: checker.adding("scan", np.zeros((9, 3))), "shape"),
        (lambda checker: checker.adding("ball", ts.Sphere(1), (1, 2, 3)), "pose"),
        (lambda checker: checker.adding("ball", ts.Sphere(1), exclude="arm::bass"), "arm::base"),
        (lambda checker: checker.moving("box", np.full((4, 4), np.nan)), "pose"),
        (lambda checker: checker.moving("box"), "Give its pose"),
        (lambda checker: checker.moving("other", np.eye(4)), "Give its q"),
        (lambda checker: checker.removing("arm"), "own robot"),
        (lambda checker: checker.removing("bix"), '"box"'),
    ],
)
def test_a_bad_change_is_explained(change, words):
    with pytest.raises(ts.TorsorError, match=words):
        change(world_with({"box": (ts.Box((1, 1, 1)), np.eye(4))}).checker("arm"))
