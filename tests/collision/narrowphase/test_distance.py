import itertools

import coal
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import torsor as ts
from benchmarks.panda import convex_in_coal
from tests import meshes
from tests.shapes import box_mesh, convex_shapes, gap_along, grid, height, hull, random_poses
from torsor.collision import distance

SHAPES = convex_shapes() | {"plane": ts.Plane()}
PAIRS = [pair for pair in itertools.combinations_with_replacement(SHAPES, 2) if pair != ("plane", "plane")]
CONVEX_PAIRS = [pair for pair in PAIRS if "plane" not in pair]


def in_coal(shape):
    match shape:
        case ts.Box():
            return coal.Box(*shape.size)
        case ts.Sphere():
            return coal.Sphere(shape.radius)
        case ts.Ellipsoid():
            return coal.Ellipsoid(*shape.radii)
        case ts.Plane():
            return coal.Halfspace(np.array([0, 0, 1.0]), 0.0)
        case ts.TriangleMesh():
            return convex_in_coal(shape)
    return getattr(coal, type(shape).__name__)(shape.radius, shape.length)


def by_coal(a, X_WA, b, X_WB):
    request, compute = coal.DistanceRequest(), coal.ComputeDistance(*(shapes := [in_coal(a), in_coal(b)]))
    request.gjk_tolerance = request.epa_tolerance = 1e-7
    request.gjk_max_iterations = request.epa_max_iterations = 500
    distances, normals = np.empty(len(X_WA)), np.empty((len(X_WA), 3))
    for k, poses in enumerate(zip(X_WA, X_WB, strict=True)):
        result = coal.DistanceResult()
        distances[k] = compute(*(coal.Transform3s(X[:3, :3], X[:3, 3]) for X in poses), request, result)
        normals[k] = result.normal
    del shapes
    return distances, normals


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_signed_distance_agrees_with_coal_or_the_support_functions_side_with_it(first, second):
    a, b, rng = SHAPES[first], SHAPES[second], np.random.default_rng(0)
    X_WA, X_WB = random_poses(rng, 10_000, 0.55), random_poses(rng, 10_000, 0.55)
    hit, (theirs, their_normal) = distance(a, X_WA, b, X_WB), by_coal(a, X_WA, b, X_WB)
    assert 0.1 < np.mean(hit.distance < 0) < 0.9

    # Any direction's gap is a lower bound. Ours is reached, so coal can be right only by showing a wider one.
    assert np.abs(gap_along(a, X_WA, b, X_WB, hit.normal) - hit.distance).max() < 1e-7
    differ = np.abs(hit.distance - theirs) > 1e-6
    assert differ.mean() < 0.03  # It is most often wrong for a ball's centre inside a cylinder.
    assert not np.any(gap_along(a, X_WA, b, X_WB, their_normal)[differ] > hit.distance[differ] + 1e-7)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_witness_points_lie_on_their_shapes(first, second):
    a, b, rng = SHAPES[first], SHAPES[second], np.random.default_rng(1)
    X_WA, X_WB = random_poses(rng, 1000, 0.6), random_poses(rng, 1000, 0.6)
    hit, speck = distance(a, X_WA, b, X_WB), ts.Sphere(1e-9)
    assert np.allclose(np.linalg.norm(hit.normal, axis=1), 1, atol=1e-12)
    assert np.allclose(hit.point_b - hit.point_a, hit.distance[:, None] * hit.normal, atol=1e-12)
    for shape, X, point, outward in ((a, X_WA, hit.point_a, hit.normal), (b, X_WB, hit.point_b, -hit.normal)):
        assert np.abs(distance(shape, X, speck, ts.pose(point)).distance).max() < 1e-5
        assert np.abs(height(shape, X, outward) - np.sum(point * outward, axis=1)).max() < 1e-5


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_swapping_flips_the_normal_and_moving_both_changes_nothing(first, second):
    a, b, rng = SHAPES[first], SHAPES[second], np.random.default_rng(2)
    X_WA, X_WB, X = random_poses(rng, 500, 0.6), random_poses(rng, 500, 0.6), random_poses(rng, 500, 100.0)
    hit, swapped, moved = distance(a, X_WA, b, X_WB), distance(b, X_WB, a, X_WA), distance(a, X @ X_WA, b, X @ X_WB)
    assert np.abs(swapped.distance - hit.distance).max() < 1e-8
    assert np.abs(moved.distance - hit.distance).max() < 1e-8
    assert np.abs(swapped.normal + hit.normal).max() < 1e-3
    assert np.abs(moved.normal - np.einsum("nij,nj->ni", X[:, :3, :3], hit.normal)).max() < 1e-3


@pytest.mark.parametrize(("first", "second"), CONVEX_PAIRS)
def test_aligned_and_coincident_shapes_have_a_unit_normal_that_no_direction_beats(first, second):
    a, b = SHAPES[first], SHAPES[second]
    turns = Rotation.create_group("O").as_matrix()[:, None]
    offsets = np.array(list(itertools.product((0.0, 0.2, 0.45, 0.8), repeat=3)))
    X_WB = ts.pose(offsets, turns).reshape(-1, 4, 4)
    hit, X_WA = distance(a, None, b, X_WB), np.eye(4)
    assert np.allclose(np.linalg.norm(hit.normal, axis=1), 1, atol=1e-12)
    assert np.abs(gap_along(a, X_WA, b, X_WB, hit.normal) - hit.distance).max() < 1e-6
    for n in (*np.eye(3), *-np.eye(3), *Rotation.random(40, np.random.default_rng(0)).apply((0, 0, 1))):
        assert np.max(gap_along(a, X_WA, b, X_WB, n) - hit.distance) < 1e-5  # A whole arc of directions may tie.


@pytest.mark.parametrize(("small", "large"), [(1e-4, 1e-4), (1e3, 1e3), (1e-4, 1.0), (1e-2, 1e3), (1e-4, 1e3)])
def test_sizes_from_a_tenth_of_a_millimetre_to_a_kilometre_are_exact(small, large):
    rng, tolerance = np.random.default_rng(4), 1e-6 * small if large <= 1e5 * small else 1e-8 * large
    for a, b in itertools.product(convex_shapes(large).values(), convex_shapes(small).values()):
        X_WB, gaps = random_poses(rng, 50, large), rng.uniform(-0.3, 0.3, 50) * small
        for gap in (3 * small, gaps):
            far = distance(a, None, b, X_WB)
            X_WB[:, :3, 3] -= (far.distance - gap)[:, None] * far.normal
        near, is_apart = distance(a, None, b, X_WB), (far.distance > small) & (gaps > 0)
        assert np.isfinite(np.column_stack(near)).all()
        assert np.abs(near.distance - gaps)[is_apart].max(initial=0) < tolerance
        assert np.min(near.distance - gaps) > -tolerance


@pytest.mark.parametrize("mesh", [False, True])
def test_depth_is_continuous_through_the_middle_of_a_box(mesh):
    box = box_mesh((1, 1, 1)) if mesh else ts.Box((1, 1, 1))
    s = np.linspace(-1.5, 1.5, 301)
    along_x, diagonal = ts.pose(s[:, None] * (1, 0, 0)), ts.pose(s[:, None] * (1, 1, 1))
    assert np.allclose(distance(box, None, ts.Sphere(0.1), along_x).distance, abs(s) - 0.6, atol=1e-9)
    assert np.allclose(distance(box, None, box, along_x).distance, abs(s) - 1, atol=1e-9)
    corners = np.where(abs(s) > 1, np.sqrt(3), 1) * (abs(s) - 1)
    assert np.allclose(distance(box, None, box, diagonal).distance, corners, atol=1e-9)


def test_flat_and_repeated_vertices_give_the_distance_of_what_they_span():
    square = ts.TriangleMesh([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (1, 1, 0)], [(0, 1, 2), (0, 4, 3), (2, 4, 4)])
    assert distance(square, None, ts.Sphere(0.1), ts.pose((0.3, 0.6, -1))).distance == pytest.approx(0.9)
    assert distance(square, None, square, ts.pose((3, 0, 0))).distance == pytest.approx(2)
    cube = box_mesh((1, 1, 1))
    soup = ts.TriangleMesh(cube.vertices[cube.triangles].reshape(-1, 3), np.arange(36).reshape(-1, 3))
    assert distance(soup, None, ts.Sphere(0.1), None).distance == pytest.approx(-0.6)


def test_a_concave_mesh_is_as_far_as_its_nearest_triangle():
    bowl, rng = grid(8, 2.0, lambda x, y: x * x + y * y), np.random.default_rng(5)
    singles = [ts.TriangleMesh(bowl.vertices[row], [(0, 1, 2)]) for row in bowl.triangles]
    for shape in convex_shapes(0.3).values():
        X = random_poses(rng, 40, 1.0)
        nearest = np.min([distance(triangle, None, shape, X).distance for triangle in singles], axis=0)
        assert np.allclose(distance(bowl, None, shape, X).distance, nearest, atol=1e-8)


def test_what_is_wholly_inside_a_closed_mesh_or_under_a_height_field_overlaps_it():
    parts = box_mesh((1, 1, 1)), hull(box_mesh((1, 1, 1)).vertices + np.array([3, 0, 0]))
    vertices, triangles = (
        np.vstack([p.vertices for p in parts]),
        np.vstack([parts[0].triangles, parts[1].triangles + 8]),
    )
    for winding in (triangles, triangles[:, ::-1]):
        hit = distance(ts.TriangleMesh(vertices, winding), None, ts.Sphere(0.1), ts.pose([(3, 0, 0.2), (1.5, 0, 0)]))
        assert hit.distance == pytest.approx([-0.4, 0.9])
        assert hit.normal[0] == pytest.approx([0, 0, 1])
    field = ts.HeightField([[0, 0], [1, 1], [1, 1]], spacing=(1, 2))
    hit = distance(field, None, ts.Sphere(0.1), ts.pose([(1.8, 1, 0.8), (0.5, 1, 1)]))
    assert hit.distance == pytest.approx([-0.3, 0.5 / np.sqrt(2) - 0.1])


def test_a_mesh_file_is_read_again_when_it_changes(tmp_path):
    path = tmp_path / "part.obj"
    for side in (1, 10.0):
        cube = box_mesh((side, 1, 1))
        lines = [f"v {x} {y} {z}" for x, y, z in cube.vertices] + [f"f {a} {b} {c}" for a, b, c in cube.triangles + 1]
        path.write_text("\n".join(lines))
        assert distance(ts.Mesh(path), None, ts.Sphere(1), ts.pose((20, 0, 0))).distance == pytest.approx(19 - side / 2)


def test_poses_broadcast_and_no_row_depends_on_the_others_or_on_the_threads():
    a, b, X = SHAPES["cone"], SHAPES["hull"], random_poses(np.random.default_rng(6), 3000, 1.0)
    whole = distance(a, X[:2, None], b, X)
    assert whole.distance.shape == (2, 3000)
    assert whole.point_b.shape == (2, 3000, 3)
    assert distance(a, X[1], b, X[2500]).distance == whole.distance[1, 2500]
    assert distance(a, X[:0], b, None).normal.shape == (0, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("box.stl", None, ts.Sphere(1), None), "torsor.Mesh"),
        ((ts.Plane(), None, ts.Plane(), None), "Two planes"),
        ((ts.Sphere(1), (0, 0, 1), ts.Sphere(1), None), "pose_a .* must have shape"),
        ((ts.Sphere(1), None, ts.Sphere(1), np.full((4, 4), np.nan)), "pose_b must be finite"),
        ((ts.Sphere(1), None, ts.Sphere(1), np.diag([2, 2, 2, 1])), "rigid"),
        ((ts.Sphere(1), None, ts.Sphere(1), ts.pose((1e300, 0, 0))), "from the origin"),
        ((ts.Sphere(1e-200), None, ts.Sphere(1), None), "sizes go from"),
        ((ts.Box((1e300, 1, 1)), None, ts.Sphere(1), None), "sizes go from"),
        ((ts.TriangleMesh([(0, 0, 0), (1, 1, 1), (2, 2, 2)], [(0, 1, 2)]), None, ts.Sphere(1), None), "one line"),
        ((ts.TriangleMesh([(1, 1, 1)] * 3, [(0, 1, 2)]), None, ts.Sphere(1), None), "one line"),
        ((ts.TriangleMesh([], []), None, ts.Sphere(1), None), "empty"),
    ],
)
def test_bad_input_is_explained(arguments, words):
    with pytest.raises(ts.TorsorError, match=words):
        distance(*arguments)


def test_shells_that_are_inside_out_or_overlap_are_the_solid_that_they_stand_for():
    far, speck = meshes.inverted(meshes.box((0.8, 0.8, 0.8), (1, 1.3, 2.2))), ts.Sphere(0.01)
    mesh = ts.TriangleMesh(*meshes.together(meshes.box(), far, meshes.box((0.4, 0.4, 0.4), (0.1, 0.2, 0.5))))
    hit = distance(mesh, None, speck, ts.pose([(0, 0, 0), (1, 1.3, 2.2), (0.1, 0.2, 0.8), (1, 1.3, 1.5)]))
    assert hit.distance == pytest.approx([-0.51, -0.41, 0.09, 0.29])


def test_a_small_hole_in_a_large_plate_stays_open():
    plate = ts.TriangleMesh(*meshes.ring([(1, -0.005), (1, 0.005), (0.001, 0.005), (0.001, -0.005)], 32))
    assert distance(plate, None, ts.Sphere(5e-4), None).distance == pytest.approx(5e-4, rel=0.02)


def test_two_concave_shapes_have_one_distance_in_either_order():
    tube = ts.TriangleMesh(*meshes.square_tube())
    small = ts.TriangleMesh(tube.vertices / 50, tube.triangles)
    for large, X in ((tube, ts.pose((0.45, 0, 0))), (ts.HeightField(np.ones((2, 2))), ts.pose((0.5, 0.5, 0)))):
        assert distance(large, None, small, X).distance == distance(small, X, large, None).distance < 0
