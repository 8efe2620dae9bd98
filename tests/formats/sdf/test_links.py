import numpy as np
import pytest
from PIL import Image

import torsor as ts
from tests.compare import close
from tests.sdf import INERTIA, QUARTER, codes, collision, include, joint, link, load, model, pose, save, tag
from torsor.geometry.reading import read_parts

CUBE = "<box><size>1 1 1</size></box>"


def shape_of(tmp_path, shape, *inside):
    robot = load(tmp_path, "<static>true</static>", link("a", collision(shape, *inside)))
    return robot.model.links[1].collisions[0]


def test_a_link_with_no_inertial_has_a_kilogram_and_unit_inertia_and_is_reported(tmp_path):
    robot = load(tmp_path, '<link name="a"/>')
    assert (robot.mass, robot.parameters["a.inertia"].tolist()) == (1, np.eye(3).tolist())
    assert [(f.severity, f.name, f.line) for f in robot.report if f.code == "default"] == [("warning", "a", 3)]


@pytest.mark.parametrize(
    "turn",
    [
        pose(1, 2, 3, 0, 0, QUARTER),
        pose(1, 2, 3, 0, 0, 90, degrees="true"),
        pose(1, 2, 3, 0, 0, 1, 1, rotation_format="quat_xyzw"),
    ],
)
def test_an_inertial_frame_is_turned_by_radians_degrees_or_a_quaternion(tmp_path, turn):
    robot = load(tmp_path, link("a").replace("<mass>", turn + "<mass>"))
    close(robot.parameters["a.inertia"], np.diag([0.03, 0.02, 0.04]), atol=1e-16)
    assert robot.parameters["a.center_of_mass"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(("mass", "scale"), [("", 1), ("<mass>4</mass>", 0.01)])
def test_automatic_inertia_adds_the_collisions_at_their_densities(tmp_path, mass, scale):
    shapes = collision(CUBE) + collision(CUBE, pose(2), "<density>300</density>")
    robot = load(
        tmp_path, tag("link", tag("inertial", f"<density>100</density>{mass}", auto="true") + shapes, name="a")
    )
    close(robot.parameters["a.center_of_mass"], [1.5, 0, 0], atol=1e-15)
    close(robot.parameters["a.inertia"], scale * np.diag([400 / 6, 400 / 6 + 300, 400 / 6 + 300]), atol=1e-12)
    assert robot.mass == pytest.approx(400 * scale)


def test_automatic_inertia_without_its_mesh_is_an_error(tmp_path):
    with pytest.raises(ts.ModelError, match=r'3: link "a": its automatic inertia .*gone.stl'):
        load(tmp_path, tag("link", '<inertial auto="true"/>' + collision("<mesh><uri>gone.stl</uri></mesh>"), name="a"))


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("<box><size>1 2 3</size></box>", ts.Box((1, 2, 3))),
        ("<sphere/>", ts.Sphere(1)),
        ("<cylinder><radius>2</radius><length>3</length></cylinder>", ts.Cylinder(2, 3)),
        ("<capsule><length>3</length></capsule>", ts.Capsule(0.5, 3)),
        ("<cone><radius>2</radius></cone>", ts.Cone(2, 1)),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", ts.Ellipsoid((1, 2, 3))),
    ],
)
def test_primitives_are_read_with_sdfs_defaults(tmp_path, text, shape):
    assert shape_of(tmp_path, text).shape == shape


def test_a_plane_faces_along_its_normal_and_cannot_move(tmp_path):
    close(shape_of(tmp_path, "<plane><normal>0 2 0</normal></plane>").pose[:3, 2], [0, 1, 0], atol=1e-15)
    assert codes(load(tmp_path, link("a", collision("<plane/>"))).report) == ["bad-shape"]


def test_a_polyline_inside_another_is_a_hole(tmp_path):
    def square(r):
        points = "".join(f"<point>{x * r} {y * r}</point>" for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
        return tag("polyline", points + "<height>2</height>")

    assert ts.inertia.mass_properties(shape_of(tmp_path, square(2) + square(1)).shape, 1.0).volume == pytest.approx(24)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_height_map_is_centred_with_its_top_row_towards_y(tmp_path, dtype):
    Image.fromarray(np.array([[0, 0, 200], [0, 0, 0], [50, 0, 0]], dtype)).save(tmp_path / "hills.png")
    hills = "<heightmap><uri>file://hills.png</uri><size>4 8 2</size><pos>10 0 1</pos></heightmap>"
    geometry = shape_of(tmp_path, hills)
    points = geometry.shape.triangulated().vertices + geometry.pose[:3, 3]
    assert points[points[:, 2] > 1].tolist() == [[8, -4, 1.5], [12, 4, 3]]
    (tmp_path / "hills.png").write_text("no image")
    assert "bad-shape" in codes(load(tmp_path, link("a", tag("visual", tag("geometry", hills)))).report)


def write_parts(file):
    """Cubes called "near" and "far", at x = 0 and x = 5."""
    import trimesh

    cubes = {name: trimesh.creation.box().apply_translation((x, 0, 0)) for name, x in (("near", 0), ("far", 5))}
    if file.suffix != ".dae":
        return trimesh.Scene(cubes).export(file)
    text = trimesh.exchange.dae.export_collada(list(cubes.values())).decode()
    return file.write_text(text.replace('name="node0"', 'name="near"').replace('name="node1"', 'name="far"'))


@pytest.mark.parametrize("suffix", ["obj", "dae", "glb"])
def test_a_submesh_is_one_named_object_of_its_file(tmp_path, suffix):
    write_parts(tmp_path / f"parts.{suffix}")

    def centre(name, center):
        submesh = tag("submesh", tag("name", name) + tag("center", center))
        mesh = shape_of(tmp_path, f"<mesh><uri>parts.{suffix}</uri><scale>2 1 1</scale>{submesh}</mesh>").shape
        (part,), _ = read_parts(mesh)
        return part.vertices[part.triangles].mean(axis=(0, 1))

    close([centre("far", "false"), centre("far", "true"), centre("near", "false")], np.diag([10, 0, 0]), atol=1e-6)
    with pytest.raises(ts.ModelError, match=r'no submesh "fart". Did you mean "far"'):
        centre("fart", "false")


def test_a_surface_gives_friction_bounce_and_masks(tmp_path):
    friction = (
        "<ode><mu>0.3</mu></ode><torsional><coefficient>2</coefficient><patch_radius>0.01</patch_radius></torsional>"
    )
    rest = "<bounce><restitution_coefficient>0.7</restitution_coefficient></bounce>"
    rest += "<contact><collide_bitmask>0x06</collide_bitmask></contact>"
    surface = shape_of(tmp_path, CUBE, tag("surface", tag("friction", friction) + rest)).surface
    assert (surface.friction, surface.restitution) == (0.3, 0.7)
    close(surface.torsional_friction, 3 * np.pi / 16 * 2 * 0.01)  # Hertz's pressure, summed over the patch.
    assert (surface.group, surface.mask & 0xFFFF) == (6, 6)
    assert shape_of(tmp_path, CUBE).surface.friction == 1


@pytest.mark.parametrize(
    ("inside", "code"),
    [
        ("<velocity_decay><linear>0.1</linear></velocity_decay>", "unsupported"),
        (collision(CUBE, "<surface><friction><ode><mu>1</mu><mu2>0</mu2></ode></friction></surface>"), "unsupported"),
        (collision(CUBE, "<surface><contact><ode><kp>1000</kp></ode></contact></surface>"), "unsupported"),
        (collision(CUBE, "<surface><friction><ode><mu>high</mu></ode></friction></surface>"), "bad-value"),
        (collision('<box size="1 2 3"/>'), "ignored"),
        (collision("<box><size>0 1 1</size></box>"), "bad-shape"),
        (collision("<mesh><uri>model://nowhere/a.stl</uri></mesh>"), "missing-mesh"),
        (collision(CUBE, "<surface><contact><ode><kp>1e9f</kp></ode></contact></surface>"), "bad-value"),
        (tag("visual", tag("geometry", "<box><size>1 1</size></box>")), "bad-value"),
        (tag("sensor", "<update_rate>fast</update_rate>", name="imu", type="imu"), "bad-value"),
        (tag("visual", "<pose>0 0 1</pose>" + tag("geometry", CUBE)), "bad-value"),
        (tag("sensor", "<pose>0 0 1</pose>", name="imu", type="imu"), "bad-value"),
        (collision(CUBE, '<drake:proximity_properties xmlns:drake="d"/>'), "unsupported"),
        ("<mass>3</mass>", "ignored"),
        (pose(1) + pose(2), "repeated"),
        ('<plugin name="lift" filename="libLiftDragPlugin.so"/>', "unsupported"),
    ],
)
def test_what_changes_the_physics_and_is_not_read_is_a_warning(tmp_path, inside, code):
    assert [(f.severity, f.code, f.line) for f in load(tmp_path, link("a", inside)).report] == [("warning", code, 3)]


def test_a_link_without_gravity_has_inertia_and_no_weight(tmp_path):
    parts = link("a", pose(1)), link("b", pose(3), "<gravity>false</gravity>")
    robot = load(tmp_path, *parts, joint("j", "world", "a", pose(-1)), joint("k", "a", "b", kind="fixed"))
    close(robot.gravity_torque([0]), [-2 * 9.81])
    close(robot.mass_matrix([0]), [[2 * 1 + 2 * 9 + 0.06]])


def test_sensors_are_read_with_their_poses_rates_and_noise(tmp_path):
    noise = tag("noise", "<stddev>0.1</stddev><mean>0.2</mean>", type="gaussian")
    imu = pose(0, 0, 1) + "<update_rate>100</update_rate>" + tag("imu", tag("linear_acceleration", tag("y", noise)))
    on_link = tag("sensor", imu, name="imu", type="imu"), '<sensor name="skin" type="contact"/>'
    cell = '<sensor name="cell" type="force_torque"/>'
    parts = link("a", *on_link, '<sensor name="eye" type="camera"/>'), link("b"), joint("j", "a", "b", cell, pose(1))
    imu, skin, cell = ts.World.load(save(tmp_path, model(*parts))).scene.sensors
    assert [(s.name, s.type, s.on) for s in (imu, skin, cell)] == [
        ("test::imu", "imu", "test::a"),
        ("test::skin", "contact", "test::a"),
        ("test::cell", "force_torque", "test::j"),
    ]
    assert (imu.period, imu.pose[2, 3], imu.noise.tolist(), imu.bias[4]) == (0.01, 1, [0, 0, 0, 0, 0.1, 0], 0.2)
    close(cell.pose, np.eye(4))


def test_drakes_own_shapes_are_read(tmp_path):
    capsule = '<drake:capsule xmlns:drake="d"><radius>1</radius><length>2</length></drake:capsule>'
    ellipsoid = "<drake:ellipsoid><a>1</a><b>2</b><c>3</c></drake:ellipsoid>"
    robot = load(tmp_path, link("a", collision(capsule), collision(ellipsoid)))
    assert [g.shape for g in robot.model.links[0].collisions] == [ts.Capsule(1, 2), ts.Ellipsoid((1, 2, 3))]
    assert not robot.report


def test_an_inertial_pose_in_another_frame_is_a_warning(tmp_path):
    inertial = tag("inertial", pose(0, relative_to="f") + "<mass>1</mass>" + INERTIA)
    (finding,) = load(tmp_path, tag("link", inertial, name="a"), tag("frame", pose(1), name="f")).report
    assert (finding.severity, finding.code) == ("warning", "unsupported")


def test_an_includes_changes_to_its_model_are_a_warning(tmp_path):
    save(tmp_path, model(link("a")), "part.sdf")
    (finding,) = load(tmp_path, include("part.sdf", '<experimental:params xmlns:experimental="e"/>')).report
    assert (finding.severity, finding.code) == ("warning", "unsupported")


def test_a_shape_with_no_sizes_has_those_of_the_specification(tmp_path):
    defaults = {"box": ts.Box((1, 1, 1)), "sphere": ts.Sphere(1), "ellipsoid": ts.Ellipsoid((1, 1, 1))}
    defaults |= {"cylinder": ts.Cylinder(1, 1), "capsule": ts.Capsule(0.5, 1), "cone": ts.Cone(1, 1)}
    assert {name: shape_of(tmp_path, f"<{name}/>").shape for name in defaults} == defaults
    sign = ts.load(save(tmp_path, model(link("a", tag("visual", "<geometry><plane/></geometry>", name="v")))))
    assert sign.model.links[0].visuals[0].shape.size[:2] == (1, 1)
