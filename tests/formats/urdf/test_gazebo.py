import pytest

from tests import sdf
from tests.compare import close
from tests.robots import joint, link, load_text, urdf

BALL = '<collision><geometry><sphere radius="1"/></geometry></collision>'
CHAIN = link("a", inside=BALL), link("b"), link("c"), joint("j", "a", "b"), joint("k", "b", "c")


@pytest.fixture
def load(tmp_path):
    return lambda inside, **attributes: load_text(tmp_path, urdf(*CHAIN, sdf.tag("gazebo", inside, **attributes)))


@pytest.mark.parametrize(
    "friction",
    [
        "<mu1>0.2</mu1><mu2>0.2</mu2>",
        '<mu1 value="0.2"/>',
        "<collision><surface><friction><ode><mu>0.2</mu></ode></friction></surface></collision>",
    ],
)
def test_friction_goes_to_the_links_shapes(load, friction):
    robot = load(friction, reference="a")
    assert (robot.model.links[0].collisions[0].surface.friction, robot.report) == (0.2, ())


def test_a_surface_adds_to_the_plain_friction(load):
    bounce = "<bounce><restitution_coefficient>0.4</restitution_coefficient></bounce>"
    robot = load(f"<mu1>0.2</mu1><collision><surface>{bounce}</surface></collision>", reference="a")
    surface = robot.model.links[0].collisions[0].surface
    assert (surface.friction, surface.restitution, robot.report) == (0.2, 0.4, ())


def test_a_joint_closes_a_loop_at_its_pose_in_its_child(load):
    robot = load(sdf.joint("pin", "a", "c", sdf.pose(0, 0, 1)))
    (loop,) = robot.loops
    assert (robot.joint_names, loop.type, loop.first, loop.second, robot.report) == (("j", "k"), "hinge", "c", "a", ())
    close([loop.second_pose[:3, 3], loop.axis], [[0.4, 0, 1.2], [0, 1, 0]])


@pytest.mark.parametrize(
    ("inside", "reference", "severity"),
    [
        ("<turnGravityOff>true</turnGravityOff>", "a", "warning"),
        ("<turnGravityOff>false</turnGravityOff>", "a", "info"),
        ("<springStiffness>5</springStiffness>", "a", "warning"),
        ("<mu1>1</mu1><mu2>0</mu2>", "a", "warning"),
        ("<mu1>1</mu1>", "nowhere", "warning"),
        ("<material>Gazebo/Red</material>", "a", "info"),
        ('<plugin filename="libgazebo_ros_control.so"/>', None, "info"),
        ('<plugin filename="libgazebo_ros_diff_drive.so"/>', None, "warning"),
        (sdf.joint("slide", "a", "c", kind="prismatic"), None, "warning"),
        (sdf.joint("pin", "a", "c", axis="<dynamics><damping>1</damping></dynamics>"), None, "warning"),
    ],
)
def test_the_rest_is_reported_and_is_a_warning_if_it_changes_the_physics(load, inside, reference, severity):
    assert [(finding.severity, finding.line) for finding in load(inside, reference=reference).report] == [(severity, 8)]
