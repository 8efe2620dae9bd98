import pickle
import tracemalloc

import numpy as np
import pytest

import torsor as ts
from tests.cameras import by_rays, looking, rays_of
from tests.compare import close
from tests.worlds import CUBE, floor, yard
from torsor.geometry.hulls import faceted
from torsor.spatial import rotation


def test_a_ball_on_a_floor_has_the_depths_of_its_closed_form():
    world, center, radius = floor(), np.array([0.2, 0.1, 0.4]), 0.4
    world.add_body("ball", ts.Sphere(radius), position=center, static=True)
    world.add_camera("eye", pose=looking((2, -1, 0.9), (0, 0, 0.5), roll=0.3), size=(70, 41), fov=0.8)
    sim = ts.Simulation(world)
    image = sim.render("eye")
    focal = 20.5 / np.tan(0.4)
    close(image.intrinsics, [[focal, 0, 34.5], [0, focal, 20], [0, 0, 1]])
    eye, d = rays_of(image)
    a, b, c = np.sum(d * d, axis=-1), np.sum(d * (eye - center), axis=-1), np.sum((eye - center) ** 2) - radius**2
    is_ball, is_floor = b * b > a * c, d[..., 2] < 0
    ball = (-b - np.sqrt(np.abs(b * b - a * c))) / a
    close(image.depth, np.where(is_ball, ball, np.where(is_floor, -0.9 / d[..., 2], np.inf)), rtol=1e-10)
    assert np.array_equal(image.segmentation, np.where(is_ball, 1, np.where(is_floor, 0, -1)))
    assert set(image.segmentation.flat) == {-1, 0, 1}
    assert (image.color.shape, image.color.dtype, image.segmentation.dtype) == ((41, 70, 3), np.uint8, np.int32)
    alone = sim.render("eye", color=False, segmentation=False)
    assert alone.color is alone.segmentation is None
    assert np.array_equal(alone.depth, image.depth)


def test_a_mesh_of_very_uneven_triangles_has_the_depths_of_its_rays():
    """Each tile is a third the size of the last and the ten largest are doubled, so its BVH is deep and has ties."""
    sizes = np.r_[np.ones(10), 3.0 ** -np.arange(150)][:, None, None]
    vertices = (sizes * [[0.4, -1, 0], [1, 0, 0.3], [0.4, 1, 0]]).reshape(-1, 3)
    world = ts.World()
    world.add_body("tiles", ts.TriangleMesh(vertices, np.arange(len(vertices)).reshape(-1, 3)), static=True)
    world.add_camera("eye", pose=looking((0.3, 0.01, 0.9), (0.31, 0.02, 0)))
    image = (sim := ts.Simulation(world)).render("eye")
    close(image.depth, by_rays(sim, image)[0], 1e-9)
    assert np.isfinite(image.depth).mean() > 0.2


def test_an_orthographic_camera_sees_a_thing_at_one_size_from_any_distance():
    world = floor()
    world.add_body("ball", ts.Sphere(0.4), position=(0, 0, 0.1), static=True)
    world.add_body("under", ts.Box((9, 9, 0.1)), position=(0, 0, -0.051), static=True)
    for height in (1, 300):
        world.add_camera(f"at {height}", pose=looking((0, 0, height), (0, 0, 0)), size=(30, 20), extent=1.0)
    sim = ts.Simulation(world)
    low, high = sim.render("at 1"), sim.render("at 300")
    squares = np.sum((np.indices((20, 30)).T - (9.5, 14.5)).T ** 2, axis=0) / 400
    tops = np.where(squares < 0.16, 0.1 + np.sqrt(np.abs(0.16 - squares)), 0)
    close(low.depth, 1 - tops, 1e-6)
    close(high.depth, 300 - tops, 2e-5)
    assert np.array_equal(low.segmentation, tops > 0)
    close(low.color, high.color.astype(float), 2)
    assert np.ptp(low.color[tops > 0], axis=0).min() > 20  # The ball is shaded by its own normals.


@pytest.mark.parametrize("side", [1, 2, 3, 33, 64])
@pytest.mark.parametrize(
    ("shape", "place"),
    [
        (ts.Box((8, 8, 2)), (0, 0, -1)),
        (ts.Cylinder(4, 2), (0, 0, -1)),
        (ts.HeightField(np.zeros((2, 2)), 8.0), (-4, -4, 0)),
        (ts.HeightField(np.zeros((129, 129)), 1 / 16), (-4, -4, 0)),
        (ts.HeightField(np.zeros((129, 129)), 1 / 16).triangulated(), (-4, -4, 0)),
    ],
)
def test_a_wall_that_is_seen_squarely_has_no_hole_where_pixels_meet_edges(shape, place, side):
    world = ts.World()
    world.add_body("wall", shape, position=place, static=True)
    world.add_camera("eye", pose=looking((0, 0, 2), (0, 0, 0)), size=(side, side), fov=np.pi / 2)
    close(ts.Simulation(world).render("eye").depth, np.full((side, side), 2.0), 1e-12)


def clutter(rng):
    ring = faceted(ts.Sphere(0.3))
    dented = ts.TriangleMesh(ring.vertices * (1 + 0.3 * np.sin(20 * ring.vertices[:, :1])), ring.triangles)
    shapes = [ts.Sphere(0.2), ts.Capsule(0.1, 0.6), ts.Box((0.2, 0.5, 0.3)), ts.Cylinder(0.2, 0.3), ts.Cone(0.25, 0.5)]
    shapes += [ts.Ellipsoid((0.1, 0.2, 0.4)), dented, ts.PointCloud(rng.uniform(-0.3, 0.3, (200, 3)), 0.03)]
    world = ts.World()
    for k, shape in enumerate(shapes):
        turn = rotation.to_quaternion(rotation.exp(rng.normal(size=3)))
        world.add_body(f"shape{k}", shape, position=rng.uniform(-0.7, 0.7, 3), quaternion=turn, static=True)
    return world


def test_a_mesh_with_many_triangles_to_a_pixel_has_the_depth_of_a_ray_also_where_the_near_plane_cuts_it():
    rng, world = np.random.default_rng(2), ts.World()
    world.add_body("crumpled", ts.HeightField(rng.uniform(0, 0.1, (80, 80)), 0.01).triangulated(), static=True)
    for k in range(12):
        X = looking((0.4, 0.4, 0) + rng.normal(size=3) * 0.4, (0.4, 0.4, 0), roll=k)
        world.add_camera(f"eye{k}", pose=X, size=(20, 15), near=0.5)
    sim, hits = ts.Simulation(world), 0
    for name in world.camera_names:
        image = sim.render(name, color=False)
        close(image.depth, by_rays(sim, image, near=0.5)[0], 1e-9)
        hits += np.isfinite(image.depth).sum()
    assert hits > 500


def test_every_shape_has_the_depth_of_a_ray_from_outside_and_from_within():
    rng = np.random.default_rng(0)
    world = clutter(rng)
    for k in range(30):
        X = looking(rng.normal(size=3) * (0.4, 1.5)[k % 2], rng.normal(size=3) * 0.3, roll=k)
        world.add_camera(
            f"eye{k}", pose=X, size=(40, 30), intrinsics=[[30, 0, 15], [0, 20 + k, 17], [0, 0, 1]], near=0.1
        )
    sim, seen = ts.Simulation(world), set()
    for name in world.camera_names:
        image = sim.render(name)
        depth, ids = by_rays(sim, image, near=0.1)
        close(image.depth, depth, 1e-9)
        assert np.array_equal(image.segmentation, ids)
        seen |= set(ids.flat)
    assert seen == set(range(-1, 8))


@pytest.mark.parametrize(
    "field",
    [
        ts.terrain.grid(levels=3, size=4.0).field,
        ts.HeightField(np.random.default_rng(0).uniform(0, 0.4, (67, 130)), (0.21, 0.07)),
        ts.HeightField([[0, 1, 0.3], [0.5, 0, 2]], 3.0),
    ],
    ids=["grid", "spikes", "coarse"],
)
def test_a_height_field_has_the_depth_of_a_ray_from_anywhere(field):
    rng, world = np.random.default_rng(1), ts.World()
    X_WF = ts.pose((1, -2, 0.5), rotation.exp((0.1, -0.05, 2)))
    world.add_body("field", [(field, X_WF)], static=True)
    world.add_body("rock", ts.Sphere(1.0), position=(X_WF @ (2, 2, 0, 1))[:3], static=True)
    size = (np.array(field.heights.shape) - 1) * field.spacing
    for k in range(60):
        eye = (X_WF @ (*rng.uniform(-0.05, 1.05, 2) * size, 50, 1))[:3]
        drop = min(world.raycast(eye, -X_WF[:3, 2], exclude="rock"), 50) - (0.15, 0.4, 2.0, 30.0, -0.3)[k % 5]
        eye -= drop * X_WF[:3, 2]
        X = looking(eye, eye + rng.normal(size=3) * (1, 1, 0.5) - (0, 0, 0.3 * (k % 5)), roll=rng.normal())
        world.add_camera(f"eye{k}", pose=X, size=[(64, 48), (23, 9), (160, 120)][k % 3], fov=rng.uniform(0.3, 2.4))
    sim = ts.Simulation(world)
    for name in world.camera_names:
        image = sim.render(name, color=False)
        depth, ids = by_rays(sim, image)
        close(image.depth, depth, 1e-8, err_msg=name)
        assert np.array_equal(image.segmentation, ids)


def test_each_world_has_its_own_image_on_any_number_of_threads_and_no_step_changes():
    world = yard()
    world.add_camera("eye", "cube", pose=looking((1, 0.5, 0.3), (0, 0, -0.2)))
    sims = [ts.Simulation(world, worlds=50) for _ in range(2)]
    for sim in sims:
        sim["cube"].v = np.random.default_rng(0).normal(size=(50, 6))
        sim.step(60)
    sim = sims[0]
    image = sim.render("eye")
    close(image.pose, sim["cube"].pose() @ looking((1, 0.5, 0.3), (0, 0, -0.2)), 1e-12)
    depth, ids = by_rays(sim, image)
    for link in map(sim.link_names.index, ("cube", "can")):  # The robot's visuals are not its collision shapes.
        is_both = (image.segmentation == link) & (ids == link)
        assert is_both.sum() > max(0.9 * np.sum(ids == link), 100)
        close(image.depth[is_both], depth[is_both], 1e-9)
    ts.set_threads(1)
    try:
        some = sim.render("eye", worlds=[41, 3])
    finally:
        ts.set_threads(None)
    for field in ("color", "depth", "segmentation", "pose"):
        assert np.array_equal(getattr(some, field), getattr(image, field)[[41, 3]])
    assert sim.render("eye", worlds=[]).color.shape == (0, 48, 64, 3)
    for each in sims:
        each.step(50)
    assert np.array_equal(sim["dog"].q, sims[1]["dog"].q)


@pytest.mark.parametrize("housing", [CUBE, ts.Sphere(0.05), faceted(ts.Cylinder(0.05, 0.1))])
def test_a_camera_sees_out_of_its_own_body_between_near_and_far_and_not_what_it_excludes(housing):
    world, down = floor(), looking((0, 0, 0), (0, 0, -1))
    world.add_body("drone", housing, scripted=True, position=(0, 0, 3))
    world.add_body("roof", ts.Box((9, 9, 0.5)), static=True, position=(0, 0, 1.75))
    options = [{}, {"exclude": "roof"}, {"near": 1.2}, {"near": 1.6}, {"far": 0.9}, {"exclude": ["roof"], "far": 2.5}]
    for k, own in enumerate(options):
        world.add_camera(str(k), "drone", pose=down, size=(8, 6), **own)
    sim = ts.Simulation(pickle.loads(pickle.dumps(world)))
    for k, expected in enumerate([1.0, 3.0, 1.5, 3.0, np.inf, np.inf]):
        close(sim.render(str(k)).depth, np.full((6, 8), expected), 1e-12)


def test_right_is_x_and_down_is_y_and_colours_are_the_shapes(tmp_path):
    (tmp_path / "balls.xml").write_text(
        '<mujoco><worldbody><geom size=".2" pos="1 0 4" rgba="1 0 0 1"/><geom size=".2" pos="0 1 4" rgba="0 0 1 .5"/>'
        '<geom size="1" pos="0 0 2" rgba="0 1 0 0"/></worldbody></mujoco>'
    )
    world = ts.World.load(tmp_path / "balls.xml")
    world.add_camera("eye", size=(81, 61), intrinsics=[[80, 0, 40], [0, 80, 30], [0, 0, 1]])
    sim = ts.Simulation(world)
    image = sim.render("eye")
    assert image.segmentation[[30, 50, 30], [60, 40, 40]].tolist() == [0, 1, -1]
    assert image.color[30, 60, 0] > image.color[30, 60, 1:].max() + 100
    assert image.color[50, 40, 2] > image.color[50, 40, :2].max() + 100
    assert np.sum(image.segmentation == 0) == np.sum(image.segmentation == 1)  # What is half opaque has no holes.
    close(sim.render("eye", size=(243, 183)).depth[1::3, 1::3], image.depth, 1e-9)


def test_a_camera_that_is_too_large_for_its_batch_is_refused_before_memory_is_taken():
    world = floor()
    world.add_camera("eye", size=(4000, 3000))
    sim = ts.Simulation(world, worlds=100)
    sim.render("eye", size=(4, 3))
    tracemalloc.start()
    try:
        with pytest.raises(ts.ArgumentError, match=r'100 images of 4,000 by 3,000 pixels from the camera "eye".* GB'):
            sim.render("eye")
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "grond"}, "ground"),
        ({"on": 3}, "by name"),
        ({"size": (0, 4)}, "width and a height"),
        ({"size": (64.0, 48)}, "width and a height"),
        ({"size": (10**9, 1)}, "32,768"),
        ({"fov": 60}, "radians"),
        ({"fov": 1, "intrinsics": np.eye(3)}, "either"),
        ({"intrinsics": np.ones((3, 3))}, "fx"),
        ({"near": 0}, "positive"),
        ({"near": 2, "far": 1}, "beyond"),
        ({"pose": np.ones((4, 4))}, "pose"),
        ({"mode": "follow"}, "no mode"),
        ({"mode": "target"}, "needs a target"),
        ({"mode": "track"}, "only track"),
        ({"exclude": ["roof"]}, "roof"),
    ],
)
def test_a_bad_camera_is_refused(options, message):
    world = floor()
    with pytest.raises(ts.TorsorError, match=message):
        world.add_camera("eye", **options)
    with pytest.raises(ts.ArgumentError, match='no camera "eye"'):
        ts.Simulation(world).render("eye")


def test_a_mesh_that_is_missing_is_a_cube_and_a_warning(tmp_path):
    visual = '<visual><origin xyz="0 0 1"/><geometry><mesh filename="lost.stl"/></geometry></visual>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r"><link name="a">{visual}</link></robot>')
    world = ts.World()
    world.add_robot("r", ts.load(tmp_path / "r.urdf"))
    world.add_camera("eye", "r", size=(1, 1))
    with pytest.warns(ts.TorsorWarning, match='"r::a"'):
        close(ts.Simulation(world).render("eye").depth, [[0.975]])
