import numpy as np
import pytest
from scipy.spatial import ConvexHull

import torsor as ts
from benchmarks.walkers import BIPEDS, QUADRUPEDS
from tests.robots import pendulum, random_pose, random_state, random_tree, rate
from tests.sampling import first
from torsor import control
from torsor.control.support_polygons import largest_rectangle

G = 9.81
SQUARE = [(-1, -1), (1, -1), (1, 1), (-1, 1)]


def ball():
    return ts.RobotBuilder().link("ball", mass=2.0, inertia=(0.1, 0.1, 0.1)).build(floating=True)


def test_the_centre_of_pressure_is_the_mean_of_the_points_by_their_normal_forces():
    rng = np.random.default_rng(0)
    X, points, forces = random_pose(rng), rng.normal(size=(4, 5, 3)) * [1, 1, 0], rng.normal(size=(4, 5, 3))
    forces[..., 2] = rng.uniform(1, 9, (4, 5))
    found = control.center_of_pressure(ts.spatial.transform_point(X, points), forces @ X[:3, :3].T, ground=X)
    mean = (points * forces[..., 2:]).sum(axis=1) / forces[..., 2:].sum(axis=1)
    assert np.allclose(found.point, ts.spatial.transform_point(X, mean))
    assert np.allclose(found.normal_force, forces[..., 2].sum(axis=1))
    assert np.allclose(found.free_moment, np.cross(points - mean[:, None], forces).sum(axis=1)[:, 2])
    assert found.is_defined.all()


def test_a_plate_finds_a_load_on_its_surface_from_a_sensor_below():
    point, force, X = np.array([0.1, -0.2, 0.04]), np.array([30, -20, 500.0]), random_pose(np.random.default_rng(1))
    wrench = [*np.cross(point, force) + np.array([0, 0, 3.0]), *force]
    found = control.plate_center_of_pressure(wrench, depth=0.04)
    assert np.allclose([*found.point, found.normal_force, found.free_moment], [*point, 500, 3])
    assert np.allclose(control.plate_center_of_pressure(wrench, depth=0.04, pose=X).point, (X @ [*point, 1])[:3])


def test_with_nothing_pressing_there_is_no_centre_of_pressure():
    world = ts.World()
    world.add_ground()
    world.add_body("ball", ts.Sphere(0.1), mass=1.0, position=(0, 0, 1))
    contacts, robot, rest = ts.Simulation(world).contacts(), ball(), np.zeros(6)
    for found in (
        control.center_of_pressure(contacts.point, contacts.force),
        control.center_of_pressure([], []),
        control.center_of_pressure([1, 0, 0], [0, 0, -5]),
        control.plate_center_of_pressure([1, 1, 0, 0, 0, 4], threshold=5),
        control.zero_moment_point(robot, robot.neutral(), rest, robot.forward_dynamics(robot.neutral(), rest, rest)),
    ):
        assert not found.is_defined
        assert np.isnan([*found.point, found.free_moment]).all()
    rows = control.plate_center_of_pressure([[0, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 2]])
    assert (rows.is_defined.tolist(), rows.point[1].tolist()) == ([False, True], [0, 0.5, 0])


def test_the_zero_moment_point_of_a_cart_on_a_table():
    found = control.zero_moment_point(ball(), [1, 2, 0.8, 1, 0, 0, 0], np.zeros(6), [0, 4, 0, 3, 0, 0])
    assert np.allclose(found.point, [1 - 0.8 * 3 / G - 0.1 * 4 / (2 * G), 2, 0])


@pytest.mark.parametrize("floating", [False, True])
def test_the_zero_moment_point_follows_from_the_rate_of_the_momentum(floating):
    robot = random_tree(0, floating=floating).place(gravity=(0, 0, -50))
    q, v, a = random_state(robot)
    change = robot.centroidal_matrix(q) @ a + rate(lambda q: robot.centroidal_matrix(q) @ v, robot, q, v)
    force, found = change[3:] - robot.mass * robot.gravity, control.zero_moment_point(robot, q, v, a)
    moment = change[:3] + np.cross(robot.center_of_mass(q) - found.point, force)
    assert np.allclose([*moment, found.normal_force, found.point[2]], [0, 0, found.free_moment, force[2], 0], atol=1e-6)


@pytest.mark.parametrize("walker", first(2, [QUADRUPEDS[0], *BIPEDS]), ids=lambda walker: walker.name)
def test_the_zero_moment_point_is_the_centre_of_pressure_of_the_simulated_contacts(walker):
    sim, gait = walker.stage()
    handle, robot, gait.velocity = sim["robot"], walker.load(), (walker.speed, 0, 0.3)
    sim.step(1500)
    gaps, pressures = [], []
    for _ in range(1000):
        q, v = handle.q, handle.v
        sim.step(1)
        contacts = sim.contacts()
        under = contacts.bodies[:, 0] == "ground"
        pressures.append(control.center_of_pressure(contacts.point[under], contacts.force[under]).point)
        middle = robot.integrate(q, v * sim.dt / 2), (v + handle.v) / 2, (handle.v - v) / sim.dt
        gaps.append(np.linalg.norm(control.zero_moment_point(robot, *middle).point - pressures[-1]))
    assert max(gaps) < 1e-3
    assert np.ptp(pressures, axis=0)[0] > 0.1


def test_a_pendulum_on_its_capture_point_comes_to_rest():
    c, v = np.array([0.3, -0.2, 0.9]), np.array([0.5, 0.2, 0.0])
    point = control.capture_point(ball(), [*c, 1, 0, 0, 0], [0, 0, 0, *v], ground=ts.pose((0, 0, 0.1)))
    assert point[2] == pytest.approx(0.1)
    w = np.sqrt(G / 0.8)
    assert np.allclose(((c - point) * w * np.sinh(w * 4) + v * np.cosh(w * 4))[:2], 0, atol=1e-5)


def test_the_measures_compile():
    robot = ball()
    q, v, a = np.array([0.1, 0.2, 0.9, 1, 0, 0, 0]), *np.random.default_rng(0).normal(size=(2, 6))

    def points(q, v, a):
        pressure = control.center_of_pressure(v.reshape(2, 3), a.reshape(2, 3) ** 2).point
        return pressure, control.zero_moment_point(robot, q, v, a).point, control.capture_point(robot, q, v)

    assert np.allclose(ts.compile(points)(q, v, a), points(q, v, a))


def test_the_polygon_is_the_hull_and_the_margin_is_the_distance_to_its_edge():
    points = np.random.default_rng(0).normal(size=(40, 3))
    corners, hull = control.support_polygon(points), ConvexHull(points[:, :2])
    first = np.flatnonzero((points[hull.vertices, :2] == corners[0]).all(axis=1))[0]
    assert np.array_equal(corners, points[np.roll(hull.vertices, -first), :2])
    assert control.support_margin(points, (0, 0, 5)) == pytest.approx(-hull.equations[:, 2].max())
    assert np.allclose(control.support_margin(SQUARE, [(0.5, 0), (1, 0.3), (3, 0), (4, 5)]), [0.5, 0, -2, -5])


def test_a_line_a_point_and_nothing_have_no_inside():
    line = [(0.1 * k, 0.3 * k) for k in (0, 2, 1, 3, 3)]
    assert np.allclose(sorted(control.support_polygon(line).tolist()), [(0, 0), (0.3, 0.9)])
    assert control.support_margin(line, (0.6, 1.8)) == pytest.approx(-np.hypot(0.3, 0.9))
    assert control.support_margin([(1, 1, 0), (1, 1, 2)], (4, 5)) == -5
    assert control.support_margin([], (0, 0)) == -np.inf
    assert np.isnan(control.support_margin(SQUARE, (np.nan, np.nan, np.nan)))


def test_the_largest_rectangle_in_a_diamond_has_half_its_area():
    assert np.allclose(largest_rectangle(np.array([(2, 0), (0, 1), (-2, 0), (0, -1)]) + 3.0), [(3, 3), (2, 1)])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: control.center_of_pressure(np.zeros((2, 3)), np.zeros((3, 3))), "2 points and 3 forces"),
        (lambda: control.center_of_pressure(np.zeros((2, 2)), np.zeros((2, 3))), "points must have shape"),
        (lambda: control.plate_center_of_pressure(np.zeros(6), threshold=-1), "cannot be negative"),
        (lambda: control.support_polygon([1, 2, 3]), r"shape \(n, 2\)"),
        (lambda: control.support_polygon([(np.nan, 0)]), "finite"),
        (lambda: control.support_margin(SQUARE, 1.0), "two or three"),
        (lambda: control.capture_point(pendulum(), [0], [0]), "not above the ground"),
        (lambda: control.capture_point(pendulum().place(gravity=(0, 0, 0)), [0], [0]), "gravity"),
        (lambda: control.zero_moment_point("go2.urdf", 0, 0, 0), "must be a Robot"),
    ],
)
def test_bad_input_is_explained(call, words):
    with pytest.raises(ts.TorsorError, match=words):
        call()
