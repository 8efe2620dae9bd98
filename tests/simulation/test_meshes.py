"""Concave meshes collide as they are, moving or not, however they were drawn."""

import itertools

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.sampling import every
from tests.shapes import box_mesh, concave_shapes, convex_shapes, cup, grid, mug, revolved, ring
from torsor.demos import parts
from torsor.geometry.triangles import joined, mapped
from torsor.inertia import mass_properties
from torsor.spatial import rotation

UPRIGHT, SIDEWAYS = (rotation.to_quaternion(rotation.exp(np.pi / 2 * np.array(k))) for k in ((1, 0, 0), (0, 1, 0)))


def at_rest(sim, seconds):
    """Lets it settle, and checks that nothing then moves or overlaps."""
    sim.step(round(seconds / sim.dt))
    moving = [name for name in sim.names if len(sim[name].v)]
    before = np.array([sim[name].q for name in moving])
    sim.step(100)
    close([sim[name].q[:3] for name in moving], before[:, :3], 1e-6)
    assert max(np.abs(sim[name].v).max() for name in moving) < 1e-3
    assert sim.contacts().depth.max() < 1e-5


def gap(sim, shapes, a, b):
    return ts.collision.distance(shapes[a], sim[a].pose(), shapes[b], sim[b].pose()).distance


def flawed(mesh, flaw):
    rng, triangles = np.random.default_rng(0), mesh.triangles.copy()
    if flaw == "flipped":
        chosen = rng.random(len(triangles)) < 0.4
        triangles[chosen] = triangles[chosen, ::-1]
    elif flaw == "holed":
        triangles = np.delete(triangles, [9, 46], axis=0)
    elif flaw == "doubled":
        triangles = np.vstack([triangles, triangles[:, ::-1]])
    elif flaw == "soup":
        corners = mesh.vertices[triangles].reshape(-1, 3)
        return ts.TriangleMesh(corners + 2e-7 * rng.normal(size=corners.shape), np.arange(len(corners)).reshape(-1, 3))
    return ts.TriangleMesh(mesh.vertices, triangles)


@pytest.mark.parametrize("dt", every(2, [0.005, 0.001]))
@pytest.mark.parametrize(
    ("wall", "flaw"), [(0.001, flaw) for flaw in ("", "flipped", "holed", "doubled", "soup")] + [(0, "")]
)
def test_cups_stack(wall, flaw, dt):
    shape, world = flawed(cup(0.025, 0.04, 0.1, wall), flaw), ts.World()
    world.add_ground()
    for k in range(3):
        world.add_body(f"cup{k}", shape, mass=0.01, position=(0, 0, 0.03 * k), friction=0.1)
    sim = ts.Simulation(world, dt=dt)
    at_rest(sim, 0.6)
    close([sim[f"cup{k}"].q[2] for k in range(3)], np.arange(3) * wall * 0.1 / 0.015, 1e-4)


@pytest.mark.parametrize("wall", every(3, [0.0005, 0.0, 0.003]))
@pytest.mark.parametrize(("seed", "sides"), every(3, [(0, 24), (1, 24), (2, 24), (3, 400)]))
def test_a_cup_that_is_dropped_askew_nests_in_another(wall, seed, sides):
    rng, world = np.random.default_rng(seed), ts.World()
    shapes = {"outer": cup(0.02, 0.05, 0.07, wall, sides), "inner": cup(0.015, 0.04, 0.06, wall, sides - 4)}
    world.add_body("floor", grid(3, 1.0), static=True)
    world.add_body("outer", shapes["outer"], mass=0.1)
    turn = rotation.to_quaternion(rotation.exp(rng.normal(size=3) * (0.1, 0.1, 3)))
    world.add_body("inner", shapes["inner"], mass=0.02, position=(0.005, 0, 0.09), quaternion=turn)
    sim = ts.Simulation(world)
    at_rest(sim, 1.5)
    assert abs(gap(sim, shapes, "outer", "inner")) < 2e-5
    assert wall - 2e-5 < sim["inner"].q[2] < 0.015


@pytest.mark.parametrize("peg", [ts.Cylinder(0.004, 0.1), ts.Capsule(0.004, 0.1), ts.Box((0.006, 0.006, 0.1)), "tube"])
def test_a_mug_hangs_by_its_handle(peg):
    tube = revolved([(0.002, -0.05), (0.004, -0.05), (0.004, 0.05), (0.002, 0.05)], 16)
    shapes, world = {"peg": tube if peg == "tube" else peg, "mug": mug()}, ts.World()
    world.add_body("peg", shapes["peg"], static=True, quaternion=UPRIGHT, friction=1.0)
    X = ts.pose((0, 0, -0.015), rotation.exp((0, -np.pi / 2, 0))) @ ts.pose((-0.062, 0, -0.045))
    world.add_body("mug", shapes["mug"], mass=0.3, position=X[:3, 3], quaternion=rotation.to_quaternion(X[:3, :3]))
    sim = ts.Simulation(world)
    damp(sim, ["mug"], 2.0)
    at_rest(sim, 0.1)
    assert abs(gap(sim, shapes, "peg", "mug")) < 2e-5
    assert np.linalg.norm((sim["mug"].pose() @ (0.062, 0, 0.045, 1))[:3]) < 0.02


def damp(sim, names, seconds):
    """Steps as if in oil, since nothing else would stop a swing."""
    for _ in range(round(seconds / sim.dt / 10)):
        sim.step(10)
        for name in names:
            sim[name].v = 0.85 * sim[name].v


@pytest.mark.parametrize(("sides", "around"), [(12, 6), (48, 24)])
def test_a_chain_of_rings_hangs(sides, around):
    link, world, names = ring(0.02, 0.003, sides, around), ts.World(), [f"ring{k}" for k in range(5)]
    for k, name in enumerate(names):
        how = {"mass": 0.02} if k else {"static": True}
        world.add_body(name, link, position=(3e-4 * k, 0, -0.031 * k), quaternion=(UPRIGHT, SIDEWAYS)[k % 2], **how)
    sim = ts.Simulation(world)
    damp(sim, names[1:], 2.5)
    at_rest(sim, 0.1)
    close([gap(sim, dict.fromkeys(names, link), a, b) for a, b in itertools.pairwise(names)], 0.0, 2e-5)
    close(sim[names[-1]].q[2], -4 * 0.034, 0.004)


def nut_on_bolt(friction):
    world = ts.World()
    world.add_body("bolt", parts.bolt(0.012, 0.003, 0.04), static=True, friction=friction)
    world.add_body("nut", parts.nut(0.012, 0.003, 0.009, 1e-4), mass=0.02, position=(0, 0, 0.027), friction=friction)
    return ts.Simulation(world)


def test_a_nut_holds_a_load_if_its_friction_is_above_its_lead_angle():
    sim = nut_on_bolt(0.1)  # The lead's slope is 0.087, and the flanks raise the friction to 0.115.
    sim["nut"].wrenches = {"nut": [0, 0, 0, 0, 0, -100]}
    at_rest(sim, 0.2)
    close(sim["nut"].q[2], 0.027, 1e-4)


def test_a_nut_runs_down_by_itself_if_it_is_not():
    sim = nut_on_bolt(0.02)
    q = sim.rollout(steps=500)["nut"].q
    x = rotation.from_quaternion(q[:, 3:])[:, :, 0]
    angles = np.unwrap(np.arctan2(x[:, 1], x[:, 0]))
    assert angles[-1] < -2 * np.pi
    close(2 * np.pi * np.polyfit(angles[100:], q[100:, 2], 1)[0], 0.003, rtol=0.01)


@pytest.mark.parametrize("speed", [3.0, 30.0])
def test_gears_keep_their_ratio_over_ten_turns(speed):
    builder = ts.RobotBuilder("train")
    for name, teeth, x in (("driver", 9, 0.0), ("driven", 23, 0.032)):
        builder.link(name, mass=0.05, inertia=(2e-5, 2e-5, 3e-5), shapes=parts.gear(teeth, 0.002, 0.008, 3e-4))
        builder.joint(name, "continuous", "world", name, pose=ts.pose((x, 0, 0)), axis=(0, 0, 1), damping=1e-4)
    world = ts.World()
    world.add_robot("train", builder.build(), friction=0.1)
    sim = ts.Simulation(world, dt=0.005 if speed < 10 else 0.001)
    sim["train"].servo(kd=[0.05, 0.0])
    sim["train"].target_velocity = [speed, 0.0]
    q = sim.rollout(steps=round(21 * np.pi / speed / sim.dt))["train"].q
    assert q[-1, 0] > 20 * np.pi
    close(0.001 * (9 * q[:, 0] + 23 * q[:, 1]), 0.0, 3e-4)


@pytest.mark.parametrize("dt", [0.001, 0.01])
@pytest.mark.parametrize("wall", [0.0, 0.0003])
@pytest.mark.parametrize("name", ["sphere", "box", "hull", "ring", "cup", "sheet"])
def test_nothing_is_shot_through_a_thin_wall(name, wall, dt):
    shapes = convex_shapes(0.01) | concave_shapes(0.01) | {"sheet": cup(0.003, 0.005, 0.006, 0.0, 10)}
    world, rng = ts.World(gravity=(0, 0, 0)), np.random.default_rng(1)
    world.add_body("bucket", cup(0.1, 0.12, 0.3, wall), mass=5.0, friction=0.0)
    world.add_body("shot", shapes[name], mass=0.001)
    sim = ts.Simulation(world, dt=dt, worlds=12)
    R = rotation.exp(3 * rng.normal(size=(12, 3)))
    sim["shot"].q = np.column_stack([rng.uniform((-0.05, -0.05, 0.02), 0.06, (12, 3)), rotation.to_quaternion(R)])
    velocity = rng.uniform((-8, -8, -20), (8, 8, -10), (12, 3))
    sim["shot"].v = np.column_stack([np.zeros((12, 3)), np.einsum("wij,wi->wj", R, velocity)])
    sim.step(round(0.02 / dt))
    p = (np.linalg.inv(sim["bucket"].pose()) @ sim["shot"].pose())[:, :3, 3]
    assert p[:, 2].min() > -1e-3
    assert np.all(np.hypot(p[:, 0], p[:, 1]) < 0.101 + 0.02 * p[:, 2] / 0.3)


@pytest.mark.parametrize("second", ["ring", "cup", "gear", "capsule", "box"])
@pytest.mark.parametrize("first", ["ring", "cup", "gear"])
def test_bodies_that_start_deep_in_each_other_part_gently(first, second):
    shapes = concave_shapes(0.1) | convex_shapes(0.1)
    for rng in map(np.random.default_rng, range(4)):
        world, both = ts.World(gravity=(0, 0, 0)), {"a": shapes[first], "b": shapes[second]}
        world.add_body("a", both["a"], mass=1.0)
        turn = rotation.to_quaternion(rotation.exp(3 * rng.normal(size=3)))
        world.add_body("b", both["b"], mass=1.0, position=0.02 * rng.normal(size=3), quaternion=turn)
        sim = ts.Simulation(world)
        sim.step(50)
        assert gap(sim, both, "a", "b") > -2e-5
        assert sim.kinetic_energy() < 1e-6


def test_a_mesh_that_is_wholly_inside_another_comes_out():
    shapes, world = {"a": ring(0.5, 0.2), "b": ring(0.02, 0.005)}, ts.World(gravity=(0, 0, 0))
    world.add_body("a", shapes["a"], static=True)
    world.add_body("b", shapes["b"], mass=0.1, position=(0.5, 0, 0.05))
    sim = ts.Simulation(world)
    assert gap(sim, shapes, "a", "b") < -0.1
    sim.step(30)
    assert -2e-5 < gap(sim, shapes, "a", "b") < 0.01
    close(sim["b"].v, 0.0, 1e-4)


def table():
    legs = [mapped(box_mesh((0.02, 0.02, 0.1)), np.eye(3), (x, y, 0.05)) for x in (-0.1, 0.1) for y in (-0.06, 0.06)]
    return joined([*legs, mapped(box_mesh((0.26, 0.18, 0.02)), np.eye(3), (0, 0, 0.105))])


@pytest.mark.parametrize("floor", ["boxes", "one mesh", "meshes", "fine meshes", "fields"])
@pytest.mark.parametrize("name", ["table", "ring", "cup"])
def test_a_concave_body_slides_over_level_seams(name, floor):
    shape, z = {"table": (table(), 0), "ring": (ring(0.05, 0.01), 0.01), "cup": (cup(0.06, 0.07, 0.04, 0.002), 0)}[name]
    world, tile = ts.World(), box_mesh((0.3, 1, 0.1))
    tiles = {
        "boxes": (ts.Box((0.3, 1, 0.1)), (0, 0, -0.05)),
        "meshes": (joined([tile, mapped(tile, np.eye(3), (0, 1.2, 0))]), (0, 0, -0.05)),
        "fine meshes": (grid(40, 0.3), (0, 0, 0)),
        "fields": (ts.HeightField(np.zeros((4, 4)), 0.1), (-0.15, -0.15, 0)),
    }
    if floor == "one mesh":
        whole = joined([mapped(tile, np.eye(3), (0.300001 * k, 0, -0.05)) for k in range(5)])
        world.add_body("floor", whole, static=True, friction=0.1)
    for k in range(5 * (floor in tiles)):
        piece, offset = tiles[floor]
        world.add_body(f"tile{k}", piece, static=True, position=np.add(offset, (0.3 * k, 0, 0)), friction=0.1)
    world.add_body("body", shape, mass=1.0, position=(0, 0, z), velocity=(1.5, 0, 0), friction=0.1)
    sim = ts.Simulation(world)
    q = sim.rollout(steps=600)["body"].q
    close(q[:, 2], z, 2e-5)
    close(sim["body"].velocity()[3], 1.5 - 0.981 * 0.6, 2e-3)


@pytest.mark.parametrize("offset", [0.0, 1e-9, 0.003])
def test_trays_that_are_all_alike_stand_on_each_other(offset):
    tray, world = revolved([(0.04, 0), (0.05, 0), (0.05, 0.02), (0.04, 0.02)], 4), ts.World()
    inner = mapped(tray, np.diag([0.5, 0.5, 1.5]), (0, 0, 0))  # It keeps the hulls from settling the matter.
    world.add_ground()
    world.add_body("lower", joined([tray, inner]), mass=1.0)
    world.add_body("upper", tray, mass=1.0, position=(offset, 0, 0.03))
    sim = ts.Simulation(world)
    at_rest(sim, 0.2)
    close(sim["upper"].q, [offset, 0, 0.02, 1, 0, 0, 0], 2e-5)


@pytest.mark.parametrize(
    ("flaw", "code"), [("holed", "nearly-closed"), ("doubled", "nearly-closed"), ("sheet", "shell")]
)
def test_a_mesh_that_bounds_no_solid_gets_the_best_inertia_that_can_be_had(flaw, code):
    whole, world = cup(0.03, 0.04, 0.08, 0.005 * (flaw != "sheet"), 256), ts.World()
    world.add_body("cup", flawed(whole, flaw), mass=0.1)
    expected = mass_properties(whole, 0.1, shell=flaw == "sheet")
    found = world.scene.things[0].mass_properties
    close(found.center_of_mass, expected.center_of_mass, 5e-4)
    close(found.covariance, expected.covariance, 0.02, floor=0.0)
    assert [finding.code for finding in world.report if finding.severity == "warning"] == [code]


def test_a_sheet_has_no_volume_for_a_density():
    with pytest.raises(ts.RobotPhysicsError, match="Give its mass"):
        ts.World().add_body("cup", cup(0.03, 0.04, 0.08, 0.0), density=1000)


@pytest.mark.parametrize("name", [*convex_shapes(), "ring"])
def test_a_shape_rests_on_a_point_cloud(name):
    shape = (convex_shapes(0.1) | concave_shapes(0.1))[name]
    x, y = np.meshgrid(*[np.linspace(-0.3, 0.3, 150)] * 2)
    cloud, world = ts.PointCloud(np.stack([x, y, 0 * x], axis=-1), radius=0.005), ts.World()
    world.add_body("seen", cloud, static=True)
    world.add_body("body", shape, mass=0.3, position=(0.0013, 0.0007, 0.3), velocity=(0, 0, -3))
    sim = ts.Simulation(world, dt=0.002)
    damp(sim, ["body"], 1.0)
    assert abs(gap(sim, {"seen": cloud, "body": shape}, "seen", "body")) < 2e-5
    assert sim["body"].q[2] > 0.01


@pytest.mark.parametrize("phase", every(3, [0.1, 0.3, 0.42, 0.5, 0.8]))
def test_a_nut_that_starts_out_of_phase_drops_into_its_thread(phase):
    shapes, world = {"bolt": parts.bolt(0.02, 0.004, 0.05), "nut": parts.nut(0.02, 0.004, 0.016, 1e-4)}, ts.World()
    world.add_body("bolt", shapes["bolt"], static=True)
    world.add_body("nut", shapes["nut"], mass=0.05, position=(0, 0, 0.004 * (4 + phase)))
    sim = ts.Simulation(world)
    sim.step(50)
    assert gap(sim, shapes, "bolt", "nut") > -2e-5
    assert min(abs(sim["nut"].q[2] - z) for z in (0.016, 0.02)) < 2e-4


@pytest.mark.parametrize("is_inward", [False, True])
@pytest.mark.parametrize("mouth", [0.04, 0.008])
def test_a_deep_vessel_of_one_sheet_holds_what_is_in_it(mouth, is_inward):
    bottle = revolved([(0, 0), (0.04, 0), (0.04, 0.25), (mouth, 0.3)], 24, is_closed=False)
    bottle, world = ts.TriangleMesh(bottle.vertices, bottle.triangles[:, :: -1 if is_inward else 1]), ts.World()
    world.add_body("bottle", bottle, static=True)
    world.add_body("ball", ts.Sphere(0.005), mass=0.01, position=(0, 0, 0.35))
    sim = ts.Simulation(world)
    at_rest(sim, 0.4)
    close(sim["ball"].q[:3], (0, 0, 0.005), 2e-5)


@pytest.mark.parametrize("name", ["ring", "cup"])
def test_a_soft_mesh_sinks_into_a_thin_plate_as_its_hull_would(name):
    runs = []
    for decompose in (True, False):
        world = ts.World()
        world.add_body("plate", ts.Box((1, 1, 0.001)), static=True)
        soft = {"stiffness": 3e4, "damping": 40.0, "decompose": decompose}
        world.add_body("body", concave_shapes(0.2)[name], mass=2.0, position=(0, 0, 0.08), **soft)
        runs.append(ts.Simulation(world).rollout(steps=400)["body"].q)
    close(*runs, 1e-6)


@pytest.mark.parametrize("dt", [0.001, 0.005])
@pytest.mark.parametrize("tilt", [0.0, 0.5])
@pytest.mark.parametrize("floor", [grid(1, 1.0), cup(0.2, 0.25, 0.1, 0.0)])
def test_a_card_lands_on_a_sheet(floor, tilt, dt):
    world, turn = ts.World(), rotation.to_quaternion(rotation.exp((tilt, 0, 0.3)))
    world.add_body("floor", floor, static=True)
    world.add_body("card", grid(2, 0.1), mass=0.002, position=(0.02, 0, 0.2), quaternion=turn)
    sim = ts.Simulation(world, dt=dt)
    at_rest(sim, 0.8)
    assert 0 <= sim["card"].q[2] < 5e-5


def test_a_stack_at_rest_repeats_its_bits_after_a_restore_and_still_feels_a_push():
    world = ts.World()
    world.add_ground()
    for k in range(3):
        world.add_body(
            f"gear{k}", parts.gear(9 + k, 0.004, 0.01, 0.0), mass=0.05, position=(0.001 * k, 0, 0.006 + 0.011 * k)
        )
    sim = ts.Simulation(world)
    sim.step(203)
    start, runs = sim.snapshot(), []
    for _ in range(2):
        sim.step(20)
        sim["gear2"].wrenches = {"gear2": [0, 0, 0, 0.3, 0, 0]}
        sim.step(50)
        runs.append([sim[f"gear{k}"].q for k in range(3)])
        sim.restore(start)
    assert np.array_equal(*runs)
    close(runs[0][2][[0, 2]], [0.002 + (6 - 0.5 * 9.81) * 0.05**2 / 2, 0.025], 2e-5)


@pytest.mark.parametrize("wall", [0.0, 0.0005, 0.002])
@pytest.mark.parametrize(
    "thin", [grid(2, 0.1), ts.Box((0.085, 0.054, 8e-4)), ts.Box((0.2, 0.002, 0.002)), ring(0.01, 0.0007, 12, 4)]
)
def test_a_thin_body_stays_in_a_thin_tray_however_it_lands(thin, wall):
    """It moves many times the two thicknesses in half a step, and lands on one corner after another."""
    rng, world = np.random.default_rng(0), ts.World()
    world.add_body("tray", cup(0.5, 0.6, 0.5, wall), static=True)
    world.add_body("it", thin, mass=0.002)
    sim = ts.Simulation(world, dt=0.005, worlds=24)
    turns = rng.normal(size=(24, 3)) * rng.choice([0.03, 1], (24, 1))
    sim["it"].q = np.hstack(
        [rng.normal((0, 0, 0.13), (0.05, 0.05, 0), (24, 3)), rotation.to_quaternion(rotation.exp(turns))]
    )
    sim["it"].v = rng.normal((0, 0, 0, 0, 0, -1), (5, 5, 5, 0.2, 0.2, 0.5), (24, 6))
    sim.set("it.restitution", rng.choice([0, 0.4], 24))
    assert sim.rollout(steps=60, every=1)["it"].q[..., 2].min() > wall - 1e-4
