"""What a format has no plain word for still moves as it did, once it is written and read back."""

import itertools
from xml.etree import ElementTree

import numpy as np
import pytest

import torsor as ts
from tests import sdf
from tests.compare import close
from tests.meshes import square_tube


def test_a_loop_and_a_spring_come_back_from_urdf(tmp_path):
    rod = {"mass": 1.0, "center_of_mass": (0, 0, -0.25), "inertia": (0.02, 0.02, 1e-4)}
    y, along, tilted = (0, 1, 0), ts.pose((0.8, 0, 0)), ts.pose((0.8, 0, 0), ts.spatial.rotation.exp((0, 0, np.pi / 2)))
    swing = (
        ts.RobotBuilder("swing")
        .link("left", **rod)
        .link("right", **rod)
        .link("seat", mass=3.0, center_of_mass=(0.4, 0, 0))
        .joint("left", "revolute", "world", "left", axis=y, stiffness=7.0, spring_reference=0.1)
        .joint("seat", "revolute", "left", "seat", pose=ts.pose((0, 0, -0.5)), axis=y)
        .joint("right", "revolute", "world", "right", pose=along, axis=y)
        .loop("pin", "hinge", "seat", "right", pose=tilted, axis=(1, 0, 0))
        .build()
    )
    swing.save(tmp_path / "swing.urdf")
    copy = ts.load(tmp_path / "swing.urdf")
    q, still = np.array([0.4, -0.4, 0.4]), np.zeros(3)
    assert copy.degrees_of_freedom == 1
    close(copy.passive_torque(q, still), [-7 * 0.3, 0, 0], 1e-12)
    close(copy.forward_dynamics(q, still, still), swing.forward_dynamics(q, still, still), 1e-12)


def test_links_that_overlap_as_they_are_drawn_do_not_touch_in_mujoco(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    builder = ts.RobotBuilder("folded")
    for k, (parent, x) in enumerate((("world", 0), ("l0", 0.05), ("l1", 0.05), ("l2", 1))):
        builder.link(f"l{k}", mass=1.0, inertia=(0.1, 0.1, 0.1), shapes=ts.Sphere(0.1))
        builder.joint(f"j{k}", "prismatic", parent, f"l{k}", pose=ts.pose((x, 0, 0)), axis=(1, 0, 0))
    builder.build().save(tmp_path / "folded.xml")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "folded.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert data.ncon == 0
    data.qpos[3] = -1
    mujoco.mj_forward(model, data)
    assert data.ncon == 2  # The last link still meets the first two.


@pytest.mark.parametrize("suffix", [".urdf", ".sdf", ".xml"])
def test_groups_that_are_left_out_are_reported(tmp_path, suffix):
    report = ts.load(ts.demos.ARM).with_groups({"wrist": ["tool_roll"]}).save(tmp_path / f"arm{suffix}")
    assert [f.code for f in report if 'groups of joints (left out): "wrist"' in f.message] == ["not-written"]


def touching(world):
    return {frozenset(name.rpartition("::")[2] for name in pair) for pair in world.contacts().bodies.tolist()}


def sliders(places, **each):
    """A chain of slides along x, each with a ball of radius 0.1 at one of these places."""
    builder = ts.RobotBuilder("sliders")
    for k, step in enumerate(np.diff(places, prepend=0)):
        surface = {name: values[k] for name, values in each.items()}
        builder.link(f"l{k}", mass=1.0, inertia=(0.1, 0.1, 0.1), shapes=ts.Sphere(0.1), **surface)
        parent = f"l{k - 1}" if k else "world"
        builder.joint(f"j{k}", "prismatic", parent, f"l{k}", pose=ts.pose((step, 0, 0)), axis=(1, 0, 0))
    return builder.build()


@pytest.mark.parametrize("suffix", [".sdf", ".urdf"])
def test_a_saved_robot_still_collides_with_itself_but_where_it_was_drawn_to_overlap(tmp_path, suffix):
    path = tmp_path / f"folded{suffix}"
    sliders([0, 0.05, 0.1, 1.1]).save(path, strict=True)
    sim = ts.Simulation(ts.World.load(path))
    sim["sliders"].q = [0, 0, 0, -1]
    assert touching(sim) == {frozenset({"l0", "l3"}), frozenset({"l1", "l3"})}
    if suffix == ".sdf":  # By Gazebo's rule too.
        links = ElementTree.parse(path).iter("link")
        assert [each.get("name") for each in links if each.findtext("self_collide")] == ["l1", "l3"]


@pytest.mark.parametrize("suffix", [".sdf", ".urdf"])
@pytest.mark.parametrize("seed", range(3))
def test_masks_come_back_exactly_and_keep_the_same_shapes_apart_in_gazebo(tmp_path, suffix, seed):
    groups, masks = (np.random.default_rng(seed).integers(0, 8, (2, 6)) << 20 * seed).tolist()
    sliders(np.arange(6), group=groups, mask=masks).save(path := tmp_path / f"a{suffix}", strict=True)
    surfaces = [g.surface for link in ts.load(path).model.links for g in link.collisions]
    assert [(s.group, s.mask) for s in surfaces] == list(zip(groups, masks, strict=True))
    contacts = list(ElementTree.parse(path).iter("contact"))
    collide = [int(each.findtext("collide_bitmask")) for each in contacts]
    category = [int(each.findtext("category_bitmask") or bits) for each, bits in zip(contacts, collide, strict=True)]
    for a, b in itertools.combinations(range(6), 2):
        in_gazebo = category[a] & collide[b] or category[b] & collide[a]
        assert bool(in_gazebo) == bool(groups[a] & masks[b] and groups[b] & masks[a])


def test_sdfs_shapes_touch_if_either_category_is_in_the_others_mask(tmp_path):
    kinds = dict(zip("abcdefghijklmnop", itertools.product((0, 1, 2, 0x8001), repeat=2), strict=True))

    def ball(name, category, collide):
        bits = f"<category_bitmask>{category}</category_bitmask><collide_bitmask>{collide}</collide_bitmask>"
        shape = sdf.collision("<sphere/>", f"<surface><contact>{bits}</contact></surface>")
        return sdf.model(sdf.link("ball", shape), sdf.pose(ord(name) / 100), name=name)

    world = ts.World.load(sdf.save(tmp_path, sdf.world(*(ball(name, *bits) for name, bits in kinds.items()))))
    pairs = itertools.combinations(kinds.items(), 2)
    assert touching(world) == {frozenset({a, b}) for (a, (c, m)), (b, (d, n)) in pairs if c & n or d & m}


@pytest.mark.parametrize("suffix", [".sdf", ".urdf", ".xml"])
def test_a_saved_ball_bounces_as_high(tmp_path, suffix):
    builder = ts.RobotBuilder("toy").link("ball", mass=1.0, inertia=(0.1,) * 3, shapes=ts.Sphere(0.1), restitution=0.6)
    builder.build(floating=True).save(path := tmp_path / f"toy{suffix}", strict=True)
    world = ts.World(gravity=(0, 0, 0))
    world.add_ground()
    world.add_robot("toy", ts.load(path), pose=ts.pose((0, 0, 0.12)), v=[0, 0, 0, 0, 0, -2])
    sim = ts.Simulation(world)
    sim.step(30)
    close(sim["toy"].v[5], 0.6 * 2, 1e-6)


def bouncy_toy(path):
    balls = [ts.Sphere(0.1), ts.Sphere(0.2)]
    (
        ts.RobotBuilder("toy")
        .link("ball", mass=1.0, inertia=(0.1,) * 3, shapes=balls, restitution=0.6)
        .link("pad", mass=1.0, inertia=(0.1,) * 3, shapes=ts.Sphere(0.1), stiffness=1e4, damping=30.0)
        .joint("hinge", "revolute", "ball", "pad", pose=ts.pose((1, 0, 0)))
        .build()
        .save(path, strict=True)
    )
    return path


def test_mjcf_keeps_bounces_and_springs_in_numbers_that_mujoco_only_stores(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    path = bouncy_toy(tmp_path / "toy.xml")
    surfaces = [shape.surface for link in ts.load(path).model.links for shape in link.collisions]
    assert [(s.restitution, s.stiffness, s.damping) for s in surfaces] == [(0.6, np.inf, 0)] * 2 + [(0, 1e4, 30)]
    model = mujoco.MjModel.from_xml_path(str(path))
    assert (model.ngeom, model.nnumeric) == (3, 3)
    close(model.geom_solref, [[0.02, 1]] * 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('data="0.6"', 'data="6"', "from 0 to 1"), ("torsor:stiffness:pad", "torsor:stiffness:pod", "pod_geom")],
)
def test_a_wrong_custom_number_is_an_error_at_its_line(tmp_path, old, new, message):
    path = bouncy_toy(tmp_path / "toy.xml")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ts.ModelError, match=rf"toy.xml:\d+.*{message}"):
        ts.load(path)


def test_a_weightless_link_comes_back_from_urdf_and_gazebos_own_switch_leaves_the_weight(tmp_path):
    body = '<body gravcomp="1"><joint axis="0 1 0"/><geom size=".1" pos="1 0 0" mass="2"/></body>'
    (tmp_path / "arm.xml").write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    ts.load(tmp_path / "arm.xml").save(path := tmp_path / "arm.urdf")
    close(ts.load(path).gravity_torque([0.0]), [0.0])
    path.write_text(path.read_text().replace(' torsor:active="true"', ""))
    robot = ts.load(path)
    close(robot.gravity_torque([0.0]), [-2 * 9.81])
    assert any('torsor:active="true"' in finding.message for finding in robot.report)


@pytest.mark.parametrize("frame", ["own", "parent", "world"])
def test_each_shape_of_a_link_has_its_surface_back_from_urdf(tmp_path, frame):
    capsule = ts.Capsule(0.1, 0.2), ts.pose((0, 0, 1), ts.spatial.rotation.exp((0.3, 0, 0)))
    direction = {"friction_direction": (1, 2, 0), "cross_friction": 0.1, "friction_frame": frame}
    robot = (
        ts.RobotBuilder("cart")
        .link("base", mass=1.0)
        .link("wheel", mass=1.0, shapes=[capsule, ts.Sphere(0.1)], friction=0.8, torsional_friction=0.01, **direction)
        .joint("axle", "revolute", "base", "wheel", pose=capsule[1], axis=(0, 1, 0))
        .build()
    )
    robot.save(tmp_path / "cart.urdf")
    surfaces = [g.surface for g in ts.load(tmp_path / "cart.urdf").model.links[1].collisions]
    assert [(s.friction, s.cross_friction, s.torsional_friction, s.friction_frame) for s in surfaces] == [
        (0.8, 0.1, 0.01, frame)
    ] * 4
    close([s.friction_direction for s in surfaces], [(1, 2, 0)] * 4, 1e-12)


def test_a_concave_mesh_stays_so_through_mjcf_and_a_hull_through_the_others(tmp_path):
    mujoco = pytest.importorskip("mujoco")

    def height_seen(path):
        world = ts.World.load(path)
        return world.raycast((0, 0, 2), (0, 0, -1))

    tube = ts.TriangleMesh(*square_tube())
    builder = ts.RobotBuilder("tube").link("tube", mass=1.0, inertia=(0.1,) * 3, shapes=tube)
    builder.build(floating=True).save(tmp_path / "tube.xml")
    assert height_seen(tmp_path / "tube.xml") == np.inf
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "tube.xml"))
    assert set(model.geom_type.tolist()) == {int(mujoco.mjtGeom.mjGEOM_MESH)}
    (tmp_path / "hull.xml").write_text((tmp_path / "tube.xml").read_text().replace("torsor_concave", "plain"))
    for suffix in (".sdf", ".urdf"):
        ts.load(tmp_path / "hull.xml").save(tmp_path / f"hull{suffix}")
        close(height_seen(tmp_path / f"hull{suffix}"), 1.5, 1e-6)
