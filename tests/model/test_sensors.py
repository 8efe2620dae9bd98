import dataclasses

import pytest

import torsor as ts
from tests.robots import pendulum
from torsor.model import Sensor

SENSORS = Sensor("imu", "imu", "world"), Sensor("angle", "encoder", "hinge"), Sensor("cell", "force_torque", "hinge")


def sensed(sensors=SENSORS):
    return ts.Robot(dataclasses.replace(pendulum().model, sensors=sensors))


def places(sensors):
    return [(sensor.name, sensor.on) for sensor in sensors]


def test_a_sensor_must_be_on_something_that_the_model_has():
    with pytest.raises(ts.ModelError, match='"bob", which is no joint'):
        sensed((Sensor("cell", "force_torque", "bob"),))


def test_locking_a_joint_takes_its_encoder_and_leaves_its_load_cell():
    assert places(sensed().lock("hinge").model.sensors) == [("imu", "world"), ("cell", "hinge")]


def test_attached_sensors_follow_their_parts_names():
    both = sensed().attach(sensed(), "tip", prefix="low_")
    assert places(both.model.sensors[3:5]) == [("low_imu", "low_pendulum_base"), ("low_angle", "low_hinge")]


def test_a_world_has_its_robots_sensors():
    world = ts.World()
    world.add_robot("clock", sensed())
    assert places(world.scene.sensors)[:2] == [("clock::imu", "clock::world"), ("clock::angle", "clock::hinge")]
