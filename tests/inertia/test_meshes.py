import numpy as np
import pytest
import trimesh

import torsor as ts
from benchmarks.robots import FOLDER
from tests.compare import close
from tests.meshes import assert_same_body, box, codes, inverted, ring, solid_box, soup, square_tube, together
from tests.robots import random_pose
from torsor import inertia

SIZE, INNER = (0.3, 0.5, 0.7), ((0.1, 0.2, 0.3), (0.05, 0, 0.1))
HOLLOW = together(box(SIZE), inverted(box(*INNER)))


def body(mesh, **options):
    return inertia.mass_properties(ts.TriangleMesh(*mesh), density=1000, **options)


def flipped(mesh, fraction, seed=0):
    chosen = np.random.default_rng(seed).random(len(mesh[1])) < fraction
    return mesh[0], np.where(chosen[:, None], mesh[1][:, ::-1], mesh[1])


@pytest.mark.parametrize(("distance", "tolerance"), [(0, 1e-12), (1e6, 1e-8)])
@pytest.mark.parametrize("seed", range(3))
def test_boxes_and_tetrahedra_match_their_closed_forms(seed, distance, tolerance):
    rng = np.random.default_rng(seed)
    X = ts.pose(np.full(3, distance)) @ random_pose(rng)
    vertices, triangles = box(SIZE)
    assert_same_body(
        body((ts.spatial.transform_point(X, vertices), triangles)), solid_box(SIZE).transformed(X), tolerance
    )

    corners = rng.normal(size=(4, 3))
    volume, x = abs(np.linalg.det(corners[1:] - corners[0])) / 6, corners - corners.mean(axis=0)
    exact = ts.MassProperties(1000 * volume, corners.mean(axis=0), covariance=50 * volume * x.T @ x, volume=volume)
    faces = [(0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)]
    assert_same_body(body((ts.spatial.transform_point(X, corners), faces)), exact.transformed(X), tolerance)


def test_lists_of_vertices_and_triangles_give_a_tensor_with_its_report():
    tensor = inertia.calculate_mesh_inertia_from_triangles(
        *(part.tolist() for part in inverted(box((1, 0.5, 0.3)))), 12
    )
    close(tensor.matrix, np.diag([0.34, 1.09, 1.25]), atol=1e-15)
    assert codes(tensor) == ["inside-out"]


def test_a_square_tube_weighs_360_kg():
    tube = body(square_tube())
    assert (tube.mass, tube.report) == (pytest.approx(360, rel=1e-14), ())
    assert_same_body(tube, solid_box() - solid_box((0.8, 0.8, 1)))


def test_a_torus_converges_on_its_closed_form():
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    torus = body(ring(np.stack([1 + 0.25 * np.cos(angles), 0.25 * np.sin(angles)], axis=1), 300))
    assert torus.volume == pytest.approx(2 * np.pi**2 * 0.25**2, rel=2e-4)
    assert torus.inertia.izz / torus.mass == pytest.approx(1 + 0.75 * 0.25**2, rel=2e-4)


def test_a_cavity_an_island_in_it_and_separate_parts_are_exact():
    hollow, island, far = solid_box(SIZE) - solid_box(*INNER), ((0.05,) * 3, INNER[1]), (SIZE, (2, 0, 0))
    assert_same_body(body(HOLLOW), hollow)
    whole = body(together(HOLLOW, box(*island), box(*far)))
    assert_same_body(whole, hollow + solid_box(*island) + solid_box(*far))
    assert whole.report == ()


def test_a_part_in_a_tubes_bore_is_no_cavity_however_it_is_wound():
    for pin in (box((0.2,) * 3), inverted(box((0.2,) * 3))):
        assert_same_body(body(together(square_tube(), pin)), body(square_tube()) + solid_box((0.2,) * 3))


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (inverted, "inside-out"),
        (lambda mesh: flipped(mesh, 0.2), "rewound"),
        (lambda mesh: flipped(mesh, 0.5, seed=1), "rewound"),
        (soup, "welded"),
        (lambda mesh: (mesh[0], np.vstack([mesh[1], [0, 0, 1]])), "degenerate"),
        (lambda mesh: together(mesh, (np.eye(3), np.array([[0, 1, 2], [2, 1, 0]]))), "flat-shell"),
    ],
)
@pytest.mark.parametrize("mesh", [box(SIZE), square_tube(), HOLLOW], ids=["box", "tube", "hollow"])
def test_a_mend_gives_the_clean_result_and_is_reported(mesh, spoil, code):
    mended = body(spoil(mesh))
    assert_same_body(mended, body(mesh))
    assert code in codes(mended)


def test_a_seam_that_only_rounding_opened_is_welded():
    vertices, triangles = soup(box(SIZE))
    assert_same_body(
        body((vertices + np.random.default_rng(0).normal(0, 1e-8, vertices.shape), triangles)), solid_box(SIZE), 1e-6
    )


@pytest.mark.parametrize(
    ("other", "union"),
    [
        (box(center=(0.5, 0, 0)), solid_box((1.5, 1, 1), (0.25, 0, 0))),
        (inverted(box(center=(0.5, 0, 0))), solid_box((1.5, 1, 1), (0.25, 0, 0))),
        (box((0.2, 0.3, 0.4), (0.1, 0, 0)), solid_box()),
        (box(), solid_box()),
        (box((3, 0.2, 0.2)), solid_box() + solid_box((3, 0.2, 0.2)) - solid_box((1, 0.2, 0.2))),
    ],
    ids=["half", "half and inside out", "nested", "twice", "through"],
)
@pytest.mark.parametrize("distance", [0, 1e6])
def test_shells_that_overlap_give_their_union_and_are_reported(other, union, distance):
    vertices, triangles = together(box(), other)
    found = body((vertices + distance, triangles))
    assert_same_body(found, union.transformed(ts.pose([distance] * 3)), 1e-8 if distance else 1e-12)
    assert "overlap" in codes(found)


def prism(corners):
    """A polygon that may cross itself, from z = 0 to 1. Each end is a fan."""
    n = len(corners)
    sides = [t for k in range(n) for t in ((k, (k + 1) % n, n + k), ((k + 1) % n, n + (k + 1) % n, n + k))]
    ends = [t for k in range(1, n - 1) for t in ((0, k + 1, k), (n, n + k, n + k + 1))]
    return np.array([(x, y, z) for z in (0.0, 1.0) for x, y in corners]), np.array(sides + ends)


CURL = prism([(0, 0), (3, 0), (3, 2), (1, 2), (1, 1), (2, 1), (2, 3), (0, 3)])  # It goes twice round its middle.
CURL_ONCE = solid_box((3, 3, 1), (1.5, 1.5, 0.5)) - solid_box(center=(2.5, 2.5, 0.5))
EIGHT = prism([(0, 0), (2, 0), (2, 3), (3, 3), (3, 2), (0, 2)])  # Its small lobe is inside out.
POST = (0.5, 0.5, 3), (1.5, 1.5, 0.5)
POST_ENDS = solid_box(*POST) - solid_box((0.5, 0.5, 1), POST[1])


@pytest.mark.parametrize(
    ("mesh", "solid"),
    [
        (CURL, CURL_ONCE),
        (inverted(CURL), CURL_ONCE),
        (EIGHT, solid_box((2, 2, 1), (1, 1, 0.5))),
        (together(box((4, 4, 2), POST[1]), inverted(CURL)), solid_box((4, 4, 2), POST[1]) - CURL_ONCE),
        (together(CURL, box(*POST)), CURL_ONCE + POST_ENDS),
    ],
    ids=["twice", "inside out", "negative", "a cavity", "pierced"],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_shell_that_passes_through_itself_weighs_what_it_winds_round(mesh, solid, seed):
    X = ts.pose([1e6 * (seed == 2)] * 3) @ random_pose(np.random.default_rng(seed)) if seed else np.eye(4)
    found = body((ts.spatial.transform_point(X, mesh[0]), mesh[1]))
    assert_same_body(found, solid.transformed(X), 5e-6)
    assert "self-intersection" in codes(found)


def test_a_dent_through_the_far_wall_leaves_a_hole():
    vertices, triangles = box()
    sides = triangles[(vertices[triangles, 2] < 0).any(axis=1)]
    dented = np.vstack([vertices, (0, 0, -1.5)]), np.vstack([sides, [(1, 5, 8), (5, 7, 8), (7, 3, 8), (3, 1, 8)]])
    close(body(dented).volume, 1 - 2 / 3 * (1 - 1 / 8), 1e-6)


def test_a_shape_in_what_a_mesh_has_twice_counts_once():
    found = inertia.mass_properties([ts.TriangleMesh(*CURL), (ts.Box(POST[0]), ts.pose(POST[1]))], density=1000)
    assert_same_body(found, CURL_ONCE + POST_ENDS, 1e-6)


def test_shells_that_only_touch_are_not_reported():
    found = body(together(box(), box(center=(1, 0, 0)), box((0.5, 0.5, 0.5), (0, 0, 0.75))))
    assert (found.mass, found.report) == (pytest.approx(2125), ())


def test_many_cavities_and_many_parts_are_exact():
    places = [(x, y, z) for x in np.arange(-3, 4) / 8 for y in np.arange(-3, 4) / 8 for z in (-0.25, 0.25)]
    small = [box((0.05,) * 3, place) for place in places]
    assert body(together(box(), *map(inverted, small))).volume == pytest.approx(1 - len(small) * 0.05**3, rel=1e-13)
    assert body(together(*small)).volume == pytest.approx(len(small) * 0.05**3, rel=1e-13)


def test_a_part_a_tenth_of_a_millimetre_across_keeps_every_digit():
    size = np.array(SIZE) * 1e-4
    assert_same_body(body(soup(box(size))), solid_box(size), 1e-14)


MOBIUS = [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5), (0, 5, 1), (1, 2, 4), (2, 3, 5), (3, 4, 1), (4, 5, 2), (5, 1, 3)]


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        ((box()[0], box()[1][1:]), r"is open: .* 3 edges, the first from \(-0.5, "),
        (soup(together(box(), box(center=(1, 1, 0)))), r"not manifold: .* from \(0.5, 0.5, "),
        ((box()[0], np.vstack([box()[1], box()[1][:1]])), "not manifold"),
        (box((1, 1, 0)), r"is flat: around \(0, 0, 0\)"),
        ((np.eye(3), [(0, 0, 1)]), "is flat"),
        (([], []), "is empty"),
        ((np.where(np.arange(8)[:, None] == 5, np.nan, box()[0]), box()[1]), "not finite: vertex 5"),
        ((np.random.default_rng(0).normal(size=(6, 3)), MOBIUS), "one side"),
        (box((1e100,) * 3), "overflow"),
    ],
)
def test_a_mesh_that_bounds_no_solid_is_refused_and_says_where(mesh, message):
    with pytest.raises(ts.RobotPhysicsError, match=message):
        body(mesh)


@pytest.mark.parametrize(
    "triangles", [[(0, 1, 8)], [(0, 1, -1)], [(0, 1, 2.5)], [(0, 1, 2, 3)], [(0, 1, 2**40)], [(0, 1, np.nan)]]
)
def test_a_wrong_index_raises(triangles):
    with pytest.raises(ts.ArgumentError):
        inertia.calculate_mesh_inertia_from_triangles(box()[0], triangles, 1)


def test_on_request_holes_are_filled_or_the_hull_is_taken_or_the_surface_is_a_shell():
    vertices, triangles = square_tube()
    is_end = np.ptp(vertices[triangles, 2], axis=1) == 0
    for gone in (is_end, is_end & (vertices[triangles[:, 0], 2] > 0), np.isin(np.arange(len(triangles)), [0, 4])):
        opened = flipped((vertices, triangles[~gone]), 0.1)
        assert_same_body(body(opened, if_open="fill"), body(square_tube()))
        assert_same_body(body(opened, if_open="hull"), solid_box())
        assert ("filled" in codes(body(opened, if_open="fill")), codes(body(opened, if_open="hull"))) == (
            True,
            ["hull"],
        )
    assert body((vertices, triangles[~is_end]), shell=True).mass == pytest.approx(1000 * (4 + 3.2))
    assert body(square_tube(), if_open="hull").mass == pytest.approx(360)


def test_millimetres_taken_for_metres_are_noticed():
    drawn = ts.TriangleMesh(*box((40, 20, 10)))
    for amount in ({"mass": 0.02}, {"density": 2700}):
        assert "millimetres" in inertia.mass_properties(drawn, **amount).report[0].message
    assert codes(inertia.mass_properties(ts.TriangleMesh(*box((4e-5, 2e-5, 1e-5))), mass=0.02)) == ["units"]


@pytest.mark.exhaustive
def test_closed_vendors_meshes_agree_with_trimesh_or_are_united():
    outcomes = []
    for path in {p.stat().st_size: p for p in sorted(FOLDER.rglob("*")) if p.suffix.lower() == ".stl"}.values():
        theirs = trimesh.load_mesh(path)
        if theirs.is_watertight:
            ours, sign = inertia.mass_properties(ts.Mesh(path), density=1), np.sign(theirs.volume)
            outcomes.append("overlap" in codes(ours))
            if outcomes[-1]:
                assert ours.volume < sum(abs(part.volume) for part in theirs.split(repair=False))
            else:
                volume, I = sign * theirs.volume, sign * theirs.moment_inertia
                expected = ts.MassProperties(volume, theirs.center_mass, I, volume=volume)
                assert_same_body(ours, expected, 1e-3 if "self-intersection" in codes(ours) else 1e-9)
    assert 20 < sum(outcomes) < len(outcomes) - 150


def hollow(outer, inner, center=(0, 0, 0)):
    return together(box((outer,) * 3, center), inverted(box((inner,) * 3, center)))


@pytest.mark.parametrize(
    ("parts", "volume"),
    [
        ([hollow(1, 0.98), hollow(1, 0.98)], 1 - 0.98**3),
        ([hollow(4, 2), hollow(4, 2, (0.1, 0, 0))], 4.1 * 16 - 1.9 * 4),
        ([hollow(4, 2), hollow(3, 1)], 63),
        ([hollow(4, 2), box((6, 1, 1))], 64 - 8 + 2 + 2),
        ([box((2, 2, 2), (-1, 0, 0)), box((2, 2, 2), (1, 0, 0)), inverted(box((2.5, 1, 1)))], 13.5),
        ([square_tube(), inverted(hollow(0.5, 0.25))], 0.36 + 0.5**3 - 0.25**3),
    ],
    ids=["twice", "shifted", "nested", "pierced", "across a joint", "mirrored"],
)
def test_hollow_parts_that_meet_keep_what_neither_fills(parts, volume):
    assert body(together(*parts)).volume == pytest.approx(volume, rel=1e-12)


def test_a_double_sided_surface_and_too_deep_a_nest_are_refused():
    with pytest.raises(ts.RobotPhysicsError, match="there twice"):
        body(hollow(1, 1))
    with pytest.raises(ts.ModelError, match="limit of 16"):
        body(together(*(hollow(2 * k + 2, 2 * k + 1) for k in range(17))))


def test_a_small_open_part_far_from_another_is_not_welded_shut():
    vertices, triangles = box((0.5,) * 3, (1e6,) * 3)
    with pytest.raises(ts.RobotPhysicsError, match="is open"):
        body(together(box(), (vertices, triangles[1:])))


def test_a_concave_face_cut_into_a_fan_is_noticed_in_a_shell():
    corners = [(2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (2, 0, 0)]
    assert codes(body((corners, [(0, k, k + 1) for k in range(1, 5)]), shell=True)) == ["folded"]
    assert codes(body(square_tube(), shell=True)) == []
