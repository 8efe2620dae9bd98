"""What SDF's lidars, force-torque and contact sensors read, by closed forms, also after they are written back."""

import numpy as np
import pytest

import torsor as ts
from tests import sdf
from tests.compare import close

INERTIAL = "<inertial><mass>2</mass><inertia><ixx>0.1</ixx><iyy>0.1</iyy><izz>0.1</izz></inertia></inertial>"


@pytest.fixture(params=["as read", "written back"])
def simulated(request, tmp_path):
    """Gives a simulation of a model's text, on a ground."""

    def simulate(text, **options):
        path = tmp_path / "thing.sdf"
        path.write_text(f'<sdf version="1.9"><model name="thing">{text}</model></sdf>')
        if request.param == "written back":
            ts.load(path).save(path := tmp_path / "copy.sdf")
        world = ts.World.load(path)
        world.add_ground()
        return ts.Simulation(world, **options)

    return simulate


def scan(way, samples, low, high, resolution=1):
    angles = f"<min_angle>{low}</min_angle><max_angle>{high}</max_angle>"
    return f"<{way}><samples>{samples}</samples><resolution>{resolution}</resolution>{angles}</{way}>"


def mast(settings, kind="gpu_lidar"):
    return f"""<static>true</static><frame name="top"><pose>0 0 2 0.2 0 0</pose></frame>
    <link name="l"><pose>0 0 0.5 0 0 1</pose>
    <sensor name="lidar" type="{kind}"><pose relative_to="top"/><lidar>{settings}</lidar></sensor></link>"""


def test_a_lidar_reads_ring_after_ring_from_the_least_angles_to_the_most(simulated):
    scans = scan("horizontal", 4, -3, 2.6, resolution=2) + scan("vertical", 3, -1.2, 0.1)
    sim = simulated(mast(f"<scan>{scans}</scan><range><max>7</max></range>"))
    up, around = np.array([[-1.2], [-0.55], [0.1]]), -3 + 0.8 * np.arange(8)
    descent = -np.sin(0.2) * np.cos(up) * np.sin(around) - np.cos(0.2) * np.sin(up)
    close(sim.read("lidar").reshape(3, 8), np.where(descent > 2 / 7, 2 / descent, np.inf), 1e-9)


def test_one_slanted_beam_has_its_noise(simulated):
    scans = scan("horizontal", 1, 0, 0) + scan("vertical", 1, -0.5, -0.5, resolution=0.01)
    noise = "<noise><type>gaussian</type><mean>0.25</mean><stddev>0.01</stddev></noise>"
    readings = simulated(mast(f"<scan>{scans}</scan>{noise}", "ray"), worlds=64).read("lidar")
    close(readings.mean(), 2 / np.cos(0.2) / np.sin(0.5) + 0.25, 0.005)
    assert 0.006 < readings.std() < 0.014


def test_a_lidar_of_too_many_beams_is_left_out_with_a_warning(tmp_path):
    scans = scan("horizontal", 1e12, 0, 1) + scan("vertical", 1e300, 0, 1)
    (tmp_path / "a.sdf").write_text(f'<sdf version="1.9"><model name="m">{mast(f"<scan>{scans}</scan>")}</model></sdf>')
    robot = ts.load(tmp_path / "a.sdf")
    assert not robot.model.sensors
    assert any(f.severity == "warning" and "the limit is 262,144" in f.message for f in robot.report)


@pytest.mark.parametrize(("direction", "sign"), [("", -1), ("child_to_parent", -1), ("parent_to_child", 1)])
def test_a_force_torque_sensor_has_the_sign_of_its_direction(simulated, direction, sign):
    sim = simulated(
        f"""<link name="arm"><pose>0.5 0 1 0 0 0</pose>{INERTIAL}</link>
        <joint name="j" type="fixed"><pose>-0.5 0 0 0 0 0</pose><parent>world</parent><child>arm</child>
        <sensor name="wrist" type="force_torque">
        <force_torque><measure_direction>{direction}</measure_direction></force_torque></sensor></joint>"""
    )
    sim.step(2)
    weight = 2 * 9.81
    close(sim.read("wrist"), sign * np.array([0, -weight / 2, 0, 0, 0, weight]), 1e-9)


@pytest.mark.parametrize("more", ["", '<link name="loose"><pose>5 0 0 0 0 0</pose></link>'], ids=["body", "robot"])
def test_a_contact_sensor_feels_only_the_shapes_that_it_names(simulated, more):
    places = {"top": "0 0 1", "front": "0.1 0 0.1", "left": "-0.3 0.2 0.1", "right": "-0.3 -0.2 0.1"}
    ball = "<geometry><sphere><radius>0.1</radius></sphere></geometry>"
    shapes = "".join(f'<collision name="{k}"><pose>{p} 0 0 0</pose>{ball}</collision>' for k, p in places.items())
    shares = {"top": 0, "front": 0.75, "left right": 0.25, "top front left right": 1}
    sensors = "".join(
        f"""<sensor name="{names}" type="contact"><pose>0 0 0 {np.pi} 0 0</pose>
        <contact>{"".join(f"<collision>{name}</collision>" for name in names.split())}</contact></sensor>"""
        for names in shares
    )
    sim = simulated(f'<link name="stool">{INERTIAL}{shapes}{sensors}</link>{more}')
    sim.step(50)
    for names, share in shares.items():
        close(sim.read(names)[2], -share * 2 * 9.81, 1e-3)


def test_a_contact_sensor_of_a_static_model_feels_only_its_own_link(tmp_path):
    plate = "<geometry><box><size>1 1 0.2</size></box></geometry>"
    links = "".join(
        f"""<link name="l{k}"><pose>{2 * k} 0 0 0 0 0</pose><collision name="c">{plate}</collision>
        <sensor name="s{k}" type="contact"><contact><collision>c</collision></contact></sensor></link>"""
        for k in range(2)
    )
    (tmp_path / "a.sdf").write_text(f'<sdf version="1.9"><model name="m"><static>true</static>{links}</model></sdf>')
    world = ts.World.load(tmp_path / "a.sdf")
    world.add_body("ball", ts.Sphere(0.1), mass=1.0, position=(2, 0, 0.2))
    sim = ts.Simulation(world)
    sim.step(20)
    close([sim.read("s0"), sim.read("s1")], [[0, 0, 0], [0, 0, -9.81]], 1e-4)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize(("least", "most", "expected"), [(0.05, 9, 0.4), (0.7, 9, 1.9), (0.7, 1.8, np.inf)])
def test_a_lidar_sees_through_what_is_nearer_than_its_least_range(tmp_path, beams, least, most, expected):
    reach = f"<range><min>{least}</min><max>{most}</max></range>"
    path = sdf.save(tmp_path, sdf.model(mast(f"<scan>{scan('horizontal', beams, 0, 1)}</scan>{reach}")))
    ts.load(path).save(tmp_path / "copy.sdf")
    for world in map(ts.World.load, (path, tmp_path / "copy.sdf")):
        for x in (0.5, 2.0):
            world.add_body(f"ball {x}", ts.Sphere(0.1), position=(x, 0, 2), static=True)
        close(ts.Simulation(world).read("lidar")[0], expected, 1e-9)


@pytest.mark.parametrize("ends", [("post", "arm"), ("arm", "post")], ids=["as drawn", "turned round"])
@pytest.mark.parametrize("axes", ["parent", "child"])
def test_a_force_torque_sensor_on_a_hinge_reads_in_the_axes_of_either_link(simulated, axes, ends):
    """The arm is balanced, so its weight is all that the joint bears."""
    sensor = f'<sensor name="s" type="force_torque"><force_torque><frame>{axes}</frame></force_torque></sensor>'
    sim = simulated(
        sdf.link("post", sdf.pose(0, 0, 1, 0.3))
        + sdf.link("arm", sdf.pose(0, 0, 1))
        + sdf.joint("mount", "world", "post", kind="fixed")
        + sdf.joint("hinge", *ends, sdf.pose(0, 0, 0), sensor)
    )
    sim["thing"].q = [0.7]
    sim.step(2)
    link = ends[axes == "child"]
    R_WL = sim["thing"].robot.pose([0.7], link)[:3, :3]
    on_parent = np.array([0, 0, 2 * 9.81 * (-1 if ends[0] == "post" else 1)])
    close(sim.read("s"), [0, 0, 0, *on_parent @ R_WL], 1e-9)


@pytest.mark.parametrize(
    ("kind", "on", "options", "message"),
    [
        ("imu", "arm::hand", {"min_distance": 0.1}, "min_distance is for"),
        ("lidar", "arm::hand", {"min_distance": 2.0, "max_distance": 1.0}, "less than max_distance"),
        ("force_torque", "arm::tool_roll", {"reference": "ground"}, "its own robot"),
    ],
)
def test_a_least_range_or_a_wrenchs_axes_that_cannot_serve_are_refused(kind, on, options, message):
    world = ts.World()
    world.add_ground()
    world.add_robot("arm", ts.load(ts.demos.ARM))
    with pytest.raises(ts.ModelError, match=message):
        world.add_sensor("s", kind, on, **options)
