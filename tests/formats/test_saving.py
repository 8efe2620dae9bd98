"""A saved robot is the same robot, to Torsor and to other engines, or the report says how it is not."""

import dataclasses
import subprocess
import sys

import numpy as np
import pinocchio as pin
import pytest

import torsor as ts
from benchmarks.robots import FOLDER
from tests import sdf
from tests.commands import facts, run
from tests.compare import close
from tests.mujoco_files import (
    GYMNASIUM,
    agrees_with_mujoco,
    codes,
    compiled,
    force_of_actuators,
    mass_matrix_of,
    mjcf,
    poses_of,
    written,
)
from tests.robots import joint, link, load_text, random_tree, urdf
from tests.sampling import every
from torsor.interop import to_pinocchio
from torsor.model import Geometry, audit
from torsor.model.extents import Extents

SUFFIXES = ("urdf", "sdf", "xml")
VENDORS = [path for path in sorted(FOLDER.rglob("*.urdf")) if path.name != "ur3.urdf"]  # That one has no link.
CUBE = ts.TriangleMesh(
    [[x, y, z] for x in (0, 0.1) for y in (0, 0.1) for z in (0, 0.1)],
    np.reshape(
        [0, 1, 3, 0, 3, 2, 4, 6, 7, 4, 7, 5, 0, 4, 5, 0, 5, 1, 2, 3, 7, 2, 7, 6, 0, 2, 6, 0, 6, 4, 1, 5, 7, 1, 7, 3],
        (-1, 3),
    ),
)


def again(robot, path, **options):
    robot.save(path)
    return ts.load(path, **options)


def check_same(robot, copy):
    q = robot.random_configuration(np.random.default_rng(0))
    poses, copies = poses_of(robot, q), poses_of(copy, q)
    names = [name for name in poses if name != "world"]
    close([copies[name] for name in names], [poses[name] for name in names], 1e-12, floor=1e-3)
    close(mass_matrix_of(copy, q), mass_matrix_of(robot, q), 1e-10, floor=1e-3)


def with_shapes(robot, change):
    links = (dataclasses.replace(part, **change(part)) for part in robot.model.links)
    return ts.Robot(dataclasses.replace(robot.model, links=tuple(links)))


def without_meshes(robot):
    """Converting every vendor's COLLADA files would take minutes."""
    return with_shapes(
        robot,
        lambda part: {
            "visuals": (),
            "collisions": tuple(g for g in part.collisions if not isinstance(g.shape, ts.Mesh)),
        },
    )


@pytest.mark.parametrize("path", every(5, VENDORS), ids=[f"{path.parts[-3]}/{path.stem}" for path in VENDORS])
def test_every_vendors_robot_goes_to_each_format_and_back(tmp_path, path):
    robot = without_meshes(ts.load(path, floating=VENDORS.index(path) % 2 == 1))
    for suffix in SUFFIXES:
        copy = again(robot, tmp_path / f"robot.{suffix}")
        assert copy.joint_names == robot.joint_names
        check_same(robot, copy)

    freed, theirs = ts.load(tmp_path / "robot.urdf", mimic=False), pin.buildModelFromUrdf(str(tmp_path / "robot.urdf"))
    q = freed.random_configuration(np.random.default_rng(0))
    state = to_pinocchio(freed, q, np.eye(freed.nv), joint_names=theirs.names)
    q_theirs = to_pinocchio(freed, q, joint_names=theirs.names).q
    close(
        state.v @ np.atleast_2d(pin.crba(theirs, theirs.createData(), q_theirs)) @ state.v.T,
        mass_matrix_of(freed, q),
        1e-9,
        floor=1e-3,
    )

    if "impossible-inertia" in codes(freed.save(tmp_path / "freed.xml")):  # MuJoCo takes no such inertia.
        assert path.stem in ("romeo_small", "romeo_laas_small")
        mends = audit.repairs(
            freed.model,
            Extents(freed.model),
            ts.Report(f for f in freed.report if f.code == "impossible-inertia"),
            None,
        )
        freed = ts.Robot(audit.repaired(freed.model, {name: mend for name, mend in mends.items() if mend}))
        freed.save(tmp_path / "freed.xml")
    agrees_with_mujoco(freed, compiled(tmp_path / "freed.xml"))


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_an_mjcf_model_is_written_with_its_own_bodies_and_actuators(tmp_path, path):
    robot = ts.load(path)
    assert not codes(robot.save(tmp_path / "copy.xml"))
    copy, model, original = ts.load(tmp_path / "copy.xml"), compiled(tmp_path / "copy.xml"), compiled(path)
    assert (copy.link_names, copy.actuator_names, model.nbody) == (
        robot.link_names,
        robot.actuator_names,
        original.nbody,
    )
    check_same(robot, copy)
    agrees_with_mujoco(robot, model)
    for name in ("qpos0", "qpos_spring", "dof_damping", "jnt_stiffness", "actuator_gear", "actuator_ctrlrange"):
        close(getattr(model, name), getattr(original, name), 1e-9, floor=1e-3)


@pytest.mark.parametrize("floating", [False, True])
@pytest.mark.parametrize("suffix", ["urdf", "xml"])
def test_every_type_of_joint_moves_its_links_as_before(tmp_path, suffix, floating):
    robot = random_tree(3, mimic=True, floating=floating)
    copy = again(robot, tmp_path / f"tree.{suffix}")
    q = robot.random_configuration(np.random.default_rng(0))
    poses, copies = poses_of(robot, q), poses_of(copy, q)
    close([copies[name] for name in poses], list(poses.values()), 1e-12, floor=1e-3)
    assert (copy.nv, copy.mass, "tip" in copy.frame_names) == (robot.nv, pytest.approx(robot.mass), True)
    if suffix == "xml":
        agrees_with_mujoco(ts.load(tmp_path / "tree.xml", mimic=False), compiled(tmp_path / "tree.xml"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_chain_of_mimics_survives(tmp_path, suffix):
    parts = [link(name) for name in ("base", "A", "B", "C")]
    parts += [
        joint("c", "base", "C", inside='<mimic joint="b" multiplier="-0.5" offset="0.2"/>'),
        joint("a", "base", "A"),
    ]
    parts += [joint("b", "A", "B", "prismatic", inside='<mimic joint="a" multiplier="2" offset="0.1"/>')]
    robot = load_text(tmp_path, urdf(*parts))
    copy = again(robot, tmp_path / f"copy.{suffix}")
    assert copy.joint_names == ("a",)
    assert copy.model.coordinates.places["c"][3:] == pytest.approx((-1, 0.15))
    check_same(robot, copy)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_locked_and_extended_robot_with_pitches_of_a_quarter_turn_survives(tmp_path, suffix):
    arm, hand = ts.load(ts.demos.ARM), ts.load(ts.demos.GRIPPER)
    up, down = (
        ts.pose((0, 0, 0.1), ts.spatial.rotation.from_euler("xyz", [0.3, k * np.pi / 2, -0.8])) for k in (1, -1)
    )
    robot = arm.lock({arm.joint_names[1]: 0.4}).attach(hand, "tool", pose=up, prefix="hand_").place(down)
    check_same(robot, again(robot, tmp_path / f"copy.{suffix}"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_stay_text(tmp_path, suffix):
    names = ['<a href="x">&amp;', "it's ]]> -->", "肩 плечо 🦾", "=1+1", "two\tlines\nhere"]
    builder = ts.RobotBuilder("a & b").link("base", mass=1.0, inertia=(1, 2, 2))
    for name in names:
        builder.link(name, mass=1.0, inertia=(1, 2, 2)).joint(f"{name} joint", "revolute", "base", name)
    copy = again(builder.build(), tmp_path / f"names.{suffix}")
    assert (copy.name, copy.joint_names) == ("a & b", tuple(f"{name} joint" for name in names))
    assert set(names) <= set(copy.link_names)
    with pytest.raises(ts.ModelError, match="XML has no character"):
        ts.RobotBuilder().link("a\0b").build().save(tmp_path / f"null.{suffix}")
    assert [path.name for path in tmp_path.iterdir()] == [f"names.{suffix}"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_meshes_resolve_from_the_new_place(tmp_path, monkeypatch, suffix):
    robot = ts.load(FOLDER / "double_pendulum_description/urdf/double_pendulum.urdf")
    (tmp_path / "real/deep").mkdir(parents=True)
    (tmp_path / "linked").symlink_to(tmp_path / "real/deep")
    monkeypatch.chdir(tmp_path)
    copy = again(robot, f"linked/copy.{suffix}")
    assert copy.model.mesh_files == robot.model.mesh_files
    assert not {"missing-mesh", "guessed-mesh"} & {finding.code for finding in copy.report}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_shape_is_where_it_was(tmp_path, suffix):
    import trimesh

    trimesh.Trimesh(CUBE.vertices, CUBE.triangles).export(tmp_path / "cube.dae")
    shapes = [ts.Box((0.1, 0.2, 0.3)), ts.Sphere(0.1), ts.Cylinder(0.1, 0.2), ts.Capsule(0.1, 0.2), ts.Cone(0.1, 0.2)]
    shapes += [ts.Ellipsoid((0.1, 0.2, 0.3)), CUBE, ts.Mesh(tmp_path / "cube.dae", (1, 2, 3))]
    shapes += [ts.HeightField([[0.1, 0.2, 0.4], [0.3, 0.1, 0.2]], (0.2, 0.1))] * (suffix != "sdf")
    placed = tuple(Geometry(shape, ts.pose((k, 0, 0), (9, 1, 2, 3))) for k, shape in enumerate(shapes))
    robot = with_shapes(
        ts.RobotBuilder().link("a", mass=1.0, inertia=(1, 2, 2)).build(), lambda _: {"collisions": placed}
    )
    assert not codes(robot.save(tmp_path / f"shapes.{suffix}"))
    distances = []
    for each in (robot, ts.load(tmp_path / f"shapes.{suffix}")):
        world = ts.World()
        world.add_robot("shapes", each)
        distances.append(world.raycast([(g.pose @ (0.03, 0.02, 1, 1))[:3] for g in placed], -placed[0].pose[:3, 2]))
    close(*distances, 5e-3, floor=1e-3)  # A cone and an ellipsoid may be in facets.
    assert suffix != "xml" or compiled(tmp_path / "shapes.xml").ngeom == len(shapes)


def test_a_loop_is_reported_in_urdf_and_held_in_mjcf(tmp_path):
    linkage = ts.demos.four_bar()
    assert any(
        linkage.loops[0].name in f.message and f.severity == "warning" for f in linkage.save(tmp_path / "a.urdf")
    )
    with pytest.raises(ts.ModelError, match="closed loops"):
        linkage.save(tmp_path / "b.urdf", strict=True)
    assert not (tmp_path / "b.urdf").exists()
    copy = again(linkage, tmp_path / "a.xml")
    assert (copy.degrees_of_freedom, copy.actuated, compiled(tmp_path / "a.xml").neq) == (1, linkage.actuated, 2)


def test_mjcf_keeps_what_urdf_reports_as_lost(tmp_path):
    geom = '<geom size=".1" friction=".3 .02" condim="4" contype="2" conaffinity="4"/>'
    world = f'<body name="a" gravcomp="1"><joint name="j" armature="1" stiffness="2" ref="10"/>{geom}<site name="s"/>'
    world += f'<body name="b"><joint name="k" type="slide"/>{geom}</body></body>'
    sections = [
        '<tendon><fixed name="t"><joint joint="j" coef="2"/><joint joint="k" coef="-3"/></fixed></tendon>',
        '<actuator><position tendon="t" kp="5" kv="1" forcerange="-9 8"/></actuator><option gravity="0 0 -1"/>',
        '<equality><joint joint1="j" joint2="k" polycoef=".1 2"/></equality><sensor><gyro name="g" site="s"/></sensor>',
        '<contact><exclude body1="a" body2="b"/></contact><keyframe><key name="up" qpos="1 2"/></keyframe>',
    ]
    robot = ts.load(written(tmp_path, mjcf(world, *sections)))
    assert not robot.save(tmp_path / "copy.xml")
    copy, state = ts.load(tmp_path / "copy.xml"), (np.array([0.1, 0.2]), np.array([0.3, 0.4]), [0.5])
    close(force_of_actuators(copy, *state), force_of_actuators(robot, *state), 1e-9, floor=1e-3)
    close(copy.loops[0].offset, robot.loops[0].offset, 1e-9, floor=1e-3)
    close([copy.configurations["up"], copy.neutral()], [[1, 2], robot.neutral()], 1e-9, floor=1e-3)
    assert (copy.model.excluded, copy.model.sensors[0].name, copy.gravity[2]) == ((("a", "b"),), "g", -1)
    surface = copy.model.links[1].collisions[0].surface
    assert (surface.friction, surface.torsional_friction, surface.group & surface.mask) == (0.3, 0.02, 0)
    lost = " ".join(finding.message for finding in robot.save(tmp_path / "copy.urdf") if finding.severity == "warning")
    for what in ("armature", "springs", "actuators", "never touch", "gravity", "weightless"):
        assert what in lost
    assert ts.load(tmp_path / "copy.urdf").joint_names == ("k",)


def test_contact_groups_are_no_loss_in_urdf(tmp_path):
    sdf.load(tmp_path, sdf.link("a", sdf.collision("<box/>"))).save(tmp_path / "box.urdf", strict=True)
    for bits, do_touch in (('contype="3"', True), ('conaffinity="0"', False)):
        robot = ts.load(written(tmp_path, mjcf(f'<body><joint/><geom size="1" {bits}/></body>' * 2)))
        robot.save(tmp_path / "balls.urdf", strict=True)
        a, b = (link.collisions[0].surface for link in ts.load(tmp_path / "balls.urdf").model.links[1:])
        assert bool(a.group & b.mask) == do_touch


def test_a_file_is_never_written_over_its_source_or_in_an_unknown_format(tmp_path):
    robot = load_text(tmp_path, text := urdf(link("a")))
    with pytest.raises(ts.ArgumentError, match="is an input"):
        robot.save(tmp_path / "robot.urdf")
    with pytest.raises(ts.ArgumentError, match="does not say its format"):
        robot.save(tmp_path / "robot.txt")
    with pytest.raises(ts.ArgumentError, match='Did you mean "mjcf"'):
        robot.save(tmp_path / "robot.txt", format="mcjf")
    robot.save(tmp_path / "robot.txt", format="MJCF")
    assert ((tmp_path / "robot.urdf").read_text(), ts.load(tmp_path / "robot.txt").mass) == (text, 1)


def test_convert_writes_a_file_and_says_what_it_left_out(tmp_path):
    hopper = next(path for path in GYMNASIUM if path.stem == "hopper")
    assert "URDF has no armature" in run("convert", hopper, tmp_path / "hopper.urdf")
    assert "not-written" in {f["code"] for f in facts("convert", hopper, tmp_path / "hopper.urdf")["writing"]}
    assert "nothing was written" in run("convert", hopper, tmp_path / "no.urdf", "--lossless", status=1)
    assert "is an input" in run("convert", tmp_path / "hopper.urdf", tmp_path / "hopper.urdf", status=1)
    run("convert", ts.demos.QUADRUPED, tmp_path / "dog", "--format", "mjcf", "--floating")
    assert ts.load(tmp_path / "dog").floating
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dog", "hopper.urdf"]


def test_a_urdf_needs_no_other_format_and_an_mjcf_of_primitives_nothing_heavy():
    code = (
        "import sys, torsor as ts; ts.load(ts.demos.ARM)\n"
        "assert not [name for name in sys.modules if '.mjcf' in name or name.endswith('writing')]\n"
        "ts.load(sys.argv[1]); assert not {'llvmlite', 'scipy', 'trimesh', 'PIL', 'mujoco'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, GYMNASIUM[0]], check=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_model_of_the_world_alone_is_saved_as_a_file_that_loads(tmp_path, suffix):
    assert again(ts.load(written(tmp_path, "<mujoco/>")), tmp_path / f"saved.{suffix}").nq == 0
