import math

import numpy as np
import pytest
from PIL import Image

import torsor as ts
from tests.compare import close
from tests.robots import joint, urdf
from tests.viewing.models import sled, sled_world
from torsor.compiler.lang.values import packed
from torsor.demos import scenes
from torsor.rendering.camera import axes_from, eye_for, screen_at
from torsor.rendering.normals import corner_normals
from torsor.rendering.pieces import PieceMaker
from torsor.rendering.rasterizer import rasterise
from torsor.rendering.screen import NOTHING
from torsor.viewing.pictures import rendering
from torsor.viewing.scenery import triangles_of

SMALL, FRONT, ABOVE = (160, 100), {"azimuth": 0, "elevation": 0}, {"azimuth": 0, "elevation": math.pi / 2}
RED, GREEN = "1 0 0 1", "0 1 0 1"


def seen(triangles, focal=32.0):
    """The depth and the triangle at each of 64 by 48 samples, from the origin along z."""
    screen, maker = screen_at(np.zeros(3), np.eye(3), focal, (64, 48), 1e-3), PieceMaker()
    mesh = ts.TriangleMesh(np.reshape(triangles, (-1, 3)), np.arange(3 * len(triangles)).reshape(-1, 3))
    pieces, _ = maker.pieces([mesh], [(1, 1, 1, 1)])
    pieces["X_WP"] = packed(np.eye(4))
    rasterise(screen, pieces)
    stored = maker._triangles[mesh]["corners"]  # They are in the order of their BVH's leaves.
    given = (stored[:, None] == np.reshape(triangles, (-1, 3, 3))).all(axis=(2, 3)).argmax(axis=1)
    which = np.where(screen["piece"] == NOTHING, NOTHING, given[screen["triangle"]])
    return screen["depth"].reshape(48, 64), which.reshape(48, 64)


def painted(folder, *visuals):
    """A world with no ground, of shapes that are each (geometry, position, colour)."""
    shapes = "".join(
        f'<visual><origin xyz="{xyz}"/><geometry>{shape}</geometry>'
        f'<material name="m{k}"><color rgba="{rgba}"/></material></visual>'
        for k, (shape, xyz, rgba) in enumerate(visuals)
    )
    (folder / "painted.urdf").write_text(urdf(f'<link name="a">{shapes}</link>', joint("j", "world", "a", "fixed")))
    return ts.Simulation(ts.World.load(folder / "painted.urdf"))


def mostly(pixels, channel):
    others = np.delete(pixels, channel, axis=-1).max(axis=-1).astype(int)
    return pixels[..., channel] > others + 50


def test_each_sample_has_the_nearest_triangle_that_its_ray_meets():
    triangles = np.random.default_rng(0).uniform((-3, -3, -1), (3, 3, 4), (12, 3, 3))  # Some pass behind the eye.
    rows, columns = np.indices((48, 64))
    rays = np.stack([(columns - 31.5) / 32, (rows - 23.5) / 32, np.ones((48, 64))], axis=-1)
    weights = np.linalg.solve(triangles.mT, rays[:, :, None, :, None])[..., 0]
    exact = np.where((weights >= 0).all(axis=-1), 1 / weights.sum(axis=-1), np.inf)
    depth, which = seen(triangles)
    assert (triangles[..., 2] < 0).any()
    assert len(np.unique(which)) > 5
    close(depth, exact.min(axis=-1), rtol=1e-9)
    assert (which == np.where(np.isfinite(depth), exact.argmin(axis=-1), NOTHING)).all()


def test_no_sample_falls_between_two_triangles():
    a, b, c, d = (-2, -2, 1), (2, -2, 1), (2, 2, 1), (-2, 2, 1)  # The diagonal passes through samples.
    assert np.allclose(seen([(a, b, c), (a, d, c)])[0], 1)


def test_a_triangle_that_is_flat_edge_on_behind_or_not_finite_draws_nothing():
    flat, edge_on = [(0, 0, 1)] * 3, [(0, 0, 1), (0, 1, 1), (0, 0, 2)]
    behind, lost = [(-1, -1, -1), (1, -1, -1), (0, 1, -1)], [(np.nan, 0, 1), (np.inf, 0, 1), (0, 1, 1)]
    assert (seen([flat, edge_on, behind, lost])[1] == NOTHING).all()


def test_normals_follow_a_curve_and_keep_an_edge():
    ball, box = (triangles_of(shape) for shape in (ts.Sphere(1.0), ts.Box((1, 2, 3))))
    corners = ball.vertices[ball.triangles]
    assert np.sum(corner_normals(corners) * corners, axis=-1).min() > 0.999
    assert np.allclose(np.abs(corner_normals(box.vertices[box.triangles])).max(axis=-1), 1)


def test_the_camera_centres_its_points_and_leaves_a_margin():
    points, R, slopes = np.random.default_rng(1).normal(size=(50, 3)) * (3, 1, 0.5) + 100, axes_from(1, 0.4), (0.5, 0.3)
    p_E = (points - eye_for(points, R, np.array(slopes), 0.1)) @ R
    place = p_E[:, :2] / p_E[:, 2:] / slopes
    assert 0.85 < np.abs(place).max() < 0.9
    assert np.abs(place.min(axis=0) + place.max(axis=0)).max() < 0.05


def test_z_is_up_and_y_is_to_the_right_from_x(tmp_path):
    ball = '<sphere radius="0.1"/>'
    pixels = ts.render(painted(tmp_path, (ball, "0 0 0", RED), (ball, "0 0.8 0.4", GREEN)), size=(320, 200), **FRONT)
    red, green = mostly(pixels, 0), mostly(pixels, 1)
    down, right = np.argwhere(green).mean(axis=0) - np.argwhere(red).mean(axis=0)
    radius = math.sqrt(red.sum() / math.pi)
    assert (right / radius, -down / radius) == pytest.approx((8, 4), rel=0.05)


@pytest.mark.parametrize(("azimuth", "channel"), [(0, 0), (math.pi, 1)])
def test_the_nearer_shape_hides_the_other(tmp_path, azimuth, channel):
    box = '<box size="0.1 1 1"/>'
    pixels = ts.render(
        painted(tmp_path, (box, "1 0 0", RED), (box, "0 0 0", GREEN)), size=SMALL, azimuth=azimuth, elevation=0
    )
    assert mostly(pixels, channel)[50, 80]
    assert not mostly(pixels, 1 - channel).any()


def test_a_shape_that_is_half_opaque_shows_what_is_behind_it(tmp_path):
    box = '<box size="0.1 1 1"/>'
    sim = painted(tmp_path, (box, "1 0 0", "1 0 0 0.5"), (box, "0 0 0", GREEN))
    red, green, blue = ts.render(sim, size=SMALL, **FRONT)[50, 80].astype(int)
    assert min(red, green) > blue + 60


def test_edges_are_blended(tmp_path):
    green = ts.render(painted(tmp_path, ('<sphere radius="1"/>', "0 0 0", "0 0 0 1")), size=SMALL)[..., 1]
    assert ((green > 130) & (green < 235)).sum() > 80


def test_a_body_casts_a_shadow_on_the_ground_and_the_ground_hides_what_is_under_it():
    def from_above(height):
        world = ts.World()
        world.add_ground()
        world.add_body("ball", ts.Sphere(0.1), mass=1, position=(0, 0, height))
        pixels = ts.render(world, size=SMALL, zoom=0.4, **ABOVE)
        return mostly(pixels, 2), (np.ptp(pixels, axis=-1) < 15) & (pixels[..., 0] < 185)

    (ball, shadow), (buried, no_shadow) = from_above(0.1), from_above(-0.2)
    assert ball[50, 80]
    assert shadow.sum() > ball.sum() / 8
    assert np.argwhere(shadow).mean(axis=0)[1] > 90  # The sun is to the camera's left.
    assert not buried.any()
    assert not no_shadow.any()


def test_a_robot_is_drawn_at_its_q_and_saved_as_it_is_returned(tmp_path):
    def width_over_height(**options):
        return np.divide(*np.ptp(np.argwhere(mostly(ts.render(arm, size=SMALL, **options), 0)), axis=0)[::-1])

    arm = ts.load(ts.demos.ARM)
    assert width_over_height(q={"shoulder": -math.pi / 2}) < 0.5 < 1.5 < width_over_height()
    pixels = ts.render(arm, tmp_path / "arm.png", size=SMALL)
    with Image.open(tmp_path / "arm.png") as image:
        assert np.array_equal(image, pixels)
    assert pixels.shape == (100, 160, 3)


@pytest.fixture(scope="module")
def drop():
    return ts.Simulation(scenes.ball(scenes.Variant(), height=1.0)).rollout(steps=400)


def test_a_gif_shows_a_fall_at_real_time(tmp_path, drop):
    frames = ts.render(drop, tmp_path / "drop.gif", size=(120, 240), **FRONT)
    rows = np.array([np.argwhere(mostly(frame, 2))[:, 0].mean() for frame in frames])
    assert (rows - rows[0]) / (rows[-1] - rows[0]) == pytest.approx(np.linspace(0, 1, 11) ** 2, abs=0.01)
    with Image.open(tmp_path / "drop.gif") as image:
        milliseconds = 0
        for k in range(image.n_frames):
            image.seek(k)
            milliseconds += image.info["duration"]
        assert milliseconds == 440
        assert np.abs(np.asarray(image.convert("RGB"), int) - frames[-1]).mean() < 2


def test_a_long_recording_plays_faster_to_fit(tmp_path, drop, monkeypatch):
    monkeypatch.setattr(rendering, "MAX_ANIMATION_FRAMES", 7)
    assert len(ts.render(drop, tmp_path / "slow.gif", size=(16, 16), speed=1e-300)) == 7


def test_a_batch_draws_the_world_that_is_asked_for():
    sim = ts.Simulation(scenes.ball(scenes.Variant()), worlds=2)
    sim["ball"].q = [[0, 0, 0.05, 1, 0, 0, 0], [0, 0, -0.06, 1, 0, 0, 0]]
    assert [mostly(ts.render(sim, size=SMALL, world=k, **ABOVE), 2).any() for k in range(2)] == [True, False]


def test_a_picture_has_the_same_bytes_on_any_number_of_threads(drop):
    try:
        pictures = [ts.set_threads(n) or ts.render(drop, size=SMALL) for n in (1, 3)]
    finally:
        ts.set_threads(None)
    assert np.array_equal(*pictures)


def test_a_scene_with_nothing_to_see_is_still_a_picture():
    assert ts.render(ts.World(), size=(1, 1)).shape == (1, 1, 3)
    assert ts.render(ts.RobotBuilder().link("bare").build(), size=SMALL).min() > 100


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"path": "a.jpg"}, "saved as .png"),
        ({"path": "missing/a.png"}, "no folder"),
        ({"path": "a.gif", "time": 0.1}, "whole recording"),
        ({"size": (0, 10)}, "width and a height"),
        ({"size": (10**6, 10)}, "width and a height"),
        ({"size": 100}, "width and a height"),
        ({"time": 5}, "from 0 to 0.4 s"),
        ({"world": 1}, "from 0 to 0"),
        ({"zoom": 0}, "zoom"),
        ({"azimuth": math.nan}, "azimuth"),
        ({"q": [0]}, "for a Robot"),
        ({"subject": ts.World(), "path": "a.gif"}, "needs a Recording"),
        ({"subject": "arm.urdf"}, "not a str"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(tmp_path, monkeypatch, drop, options, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ts.ArgumentError, match=words):
        ts.render(**{"subject": drop} | options)
    assert not list(tmp_path.iterdir())


def is_magenta(pixels):
    return np.minimum(pixels[..., 0], pixels[..., 2]) > pixels[..., 1].astype(int) + 40


def test_a_tendon_is_drawn_along_its_route_and_goes_with_its_links(tmp_path):
    side = {"azimuth": -math.pi / 2, "elevation": 0.0, "size": (320, 200)}
    rows, columns = np.nonzero(is_magenta(ts.render(sled(), **side)))
    assert np.ptp(rows) / np.ptp(columns) == pytest.approx(0.22 / 0.4, rel=0.05)  # The mast, over the nose to the tail.
    assert columns[rows.argmin()] == pytest.approx((columns.min() + columns.max()) / 2, abs=3)

    frames = ts.render(ts.Simulation(sled_world()).rollout(steps=160), tmp_path / "sled.gif", **side)
    places = [np.nonzero(is_magenta(frame))[1] for frame in frames]
    assert np.diff([own.mean() for own in places]) / np.ptp(places[0]) == pytest.approx([0.08 / 0.4] * 4, rel=0.1)


def test_a_path_is_framed_and_is_hidden_by_what_stands_before_it():
    rows = np.array([[x, 0.5, 0, 1, 0, 0, 0] for x in (-1.0, 1.0)])
    options = {"size": (320, 200), "elevation": 0.0}
    behind, before = (
        mostly(ts.render(sled(), paths={"plate": rows}, azimuth=sign * math.pi / 2, **options), 1).any(axis=0)
        for sign in (-1, 1)
    )
    assert 260 < before.sum() == np.ptp(np.flatnonzero(before)) + 1 < 310
    assert behind[[40, 280]].all()
    assert not behind[140:180].any()
    failed = ts.render(sled(), paths={"plate": ts.planning.Path(rows, success=False)}, **options)
    assert mostly(failed, 0).any() > mostly(failed, 1).any()
