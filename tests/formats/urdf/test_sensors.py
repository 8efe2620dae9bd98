"""The sensors in URDF's <gazebo> read what SDF's do, once they are asked for, and come back from every format."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.robots import joint, link, load_text, urdf
from tests.sdf import pose, tag


def ball(x, y, name=""):
    return f'<collision name="{name}"><origin xyz="{x} {y} 0"/><geometry><sphere radius="0.1"/></geometry></collision>'


def sensor(on, name, kind, *inside):
    return tag("gazebo", tag("sensor", "".join(inside), name=name, type=kind), reference=on)


def feeling(name, *collisions):
    return sensor("body", name, "contact", tag("contact", "".join(tag("collision", each) for each in collisions)))


SCAN = "<ray><scan><horizontal><samples>2</samples><max_angle>0.5</max_angle></horizontal></scan></ray>"
STOOL = urdf(  # It weighs 2 kg, with its centre at x = 0.1. Its rear feet are at x = 0, and its front one at x = 0.4.
    link("body", origin='xyz="0 0 0"', inside=ball(0, 0.2) + ball(0, -0.2, "heel")),
    link("foot", origin='xyz="0 0 0"', inside=ball(0.2, 0).replace(' 0"/>', ' -0.1"/>')),
    joint("ankle", "body", "foot", "fixed"),
    sensor("foot", "imu", "imu", pose(0, 0, 0, np.pi / 2)),
    sensor("foot", "lidar", "gpu_ray", pose(0, 0, 0, 0, np.pi / 2), SCAN),
    sensor("foot", "eye", "depth", pose(0, 0.5, 0, 0, np.pi / 2)),
    sensor("ankle", "wrench", "force_torque"),
    feeling("front", "body_fixed_joint_lump__foot_collision_2"),
    feeling("stale", "body_fixed_joint_lump__foot_collision_7"),
    feeling("left", "body_collision"),
    feeling("rear", "body_collision", "body_fixed_joint_lump__heel_collision_1"),
)


def standing(robot, **options):
    world = ts.World()
    world.add_ground()
    world.add_robot("stool", robot, pose=ts.pose((0, 0, 0.1)), **options)
    return world


@pytest.mark.parametrize("copies", [(), (".urdf",), (".sdf",), (".sdf", ".urdf")])
def test_they_read_their_closed_forms(tmp_path, copies):
    robot = load_text(tmp_path, STOOL, floating=True)
    for suffix in copies:
        robot.save(tmp_path / f"copy{suffix}")
        robot = ts.load(tmp_path / f"copy{suffix}")
    assert not standing(robot).scene.sensors
    sim = ts.Simulation(standing(robot, sensors=True))
    sim.step(20)
    g = 9.81
    close(sim.read("imu"), [0, 0, 0, 0, g, 0], 1e-3)
    close(sim.read("lidar"), [0.2, 0.2 / np.cos(0.5)], 1e-5)
    close(sim.render("eye", size=(1, 1)).depth, [[0.2]], 1e-5)
    close(sim.read("wrench"), [0, -0.2 * g / 2, 0, 0, 0, -g / 2], 1e-3)
    close([sim.read(name)[2] for name in ("front", "stale", "left", "rear")], np.array([2, 2, 3, 6]) * g / 4, 1e-3)


def test_only_those_that_are_asked_for_run(tmp_path):
    robot = load_text(tmp_path, STOOL, floating=True, strict=True)
    assert [each.name for each in standing(robot, sensors="imu").scene.sensors] == ["stool::imu"]
    assert [len(ts.World.load(tmp_path / "robot.urdf", sensors=k).scene.sensors) for k in (None, True)] == [0, 7]
    with pytest.raises(ts.ArgumentError, match="sensors=True"):
        ts.Simulation(standing(robot)).read("imu")
    with pytest.raises(ts.ArgumentError, match='no sensor "imo"'):
        standing(robot, sensors=["imo"])


def test_one_that_ran_before_it_was_saved_still_does(tmp_path):
    (tmp_path / "a.sdf").write_text(
        '<sdf version="1.9"><model name="m"><link name="a"><sensor name="s" type="imu"/></link></model></sdf>'
    )
    ts.load(tmp_path / "a.sdf").save(tmp_path / "a.urdf")
    assert [each.name for each in ts.World.load(tmp_path / "a.urdf").scene.sensors] == ["m::s"]
    assert not ts.World.load(tmp_path / "a.sdf", sensors=False).scene.sensors


def test_a_faulty_one_is_only_a_note(tmp_path):
    faulty = sensor("a", "s", "imu", "<pose>1</pose>"), sensor("nowhere", "t", "imu"), sensor("a", "u", "gps")
    robot = load_text(tmp_path, urdf(link("a"), *faulty), strict=True)
    assert (robot.model.sensors, [finding.line for finding in robot.report]) == ((), [4, 5, 6])


def test_two_robots_whose_sensors_share_a_name_can_be_attached(tmp_path):
    a, b = (load_text(tmp_path, urdf(link(k), sensor(k, "s", "imu"), sensor(k, "c", "camera"))) for k in "ab")
    model = a.attach(b, "a").model
    assert [part.name for part in (*model.sensors, *model.cameras)] == ["s", "s_2", "c", "c_2"]
