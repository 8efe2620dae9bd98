"""A number that is finite, but whose products are not, is refused where it is written."""

import pytest

import torsor as ts
from tests import sdf
from tests.mujoco_files import BALL, mjcf
from tests.robots import findings, joint, link, load_text, urdf


def follower(name, parent, leader):
    return joint(name, parent, name, inside=f'<mimic joint="{leader}" multiplier="1e20"/>')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (urdf(link("a", origin='xyz="1e155 0 0"')), ':3: link "a": center_of_mass is too large: it reaches 1e\\+155'),
        (urdf(link("a", mass=1e308)), ':3: link "a": mass is too large'),
        (urdf(*map(link, "ab"), joint("j", "a", "b").replace("0.2 0", "1e308 0")), ':5: joint "j": pose is too large'),
        (
            urdf(*map(link, "abcd"), joint("b", "a", "b"), follower("c", "b", "b"), follower("d", "c", "c")),
            ':9: joint "d": it follows "b" by a multiplier or an offset past the limit',
        ),
        (mjcf(f'<body name="a" pos="1e155 0 0">{BALL}</body>'), ":3: .*pose is too large"),
        (mjcf(f'<body name="a" gravcomp="1e308">{BALL}</body>'), ":3: .*gravity_scale is too large"),
        (sdf.tag("sdf", sdf.model(sdf.link("a", mass=1e308)), version="1.11"), ':2: link "a": mass is too large'),
    ],
)
def test_a_part_past_the_limit_is_an_error_at_its_line(tmp_path, text, message):
    with pytest.raises(ts.ModelError, match=message):
        load_text(tmp_path, text)


def test_a_shape_past_the_limit_is_left_out_and_reported(tmp_path):
    robot = load_text(
        tmp_path, urdf(link("a", inside='<visual><geometry><sphere radius="1e308"/></geometry></visual>'))
    )
    assert robot.model.links[0].visuals == ()
    assert "too large" in findings(robot, "bad-shape")[0].message


def test_a_sensor_past_the_limit_is_left_out_and_reported(tmp_path):
    robot = sdf.load(tmp_path, sdf.link("a", sdf.tag("sensor", sdf.pose(1e308), name="s", type="imu")))
    assert robot.model.sensors == ()
    assert "too large" in findings(robot, "bad-value")[0].message
