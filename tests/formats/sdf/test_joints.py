import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.sdf import QUARTER, axis_of, codes, joint, link, load, model, pose, poses, save, tag
from torsor.spatial import inverse, rotation

BASE = link("a"), joint("mount", "world", "a", kind="fixed", xyz=None)
TURNED = link("b", pose(1, 0, 0, 0, 0, QUARTER))


def test_a_clean_file_has_no_findings_and_floats(tmp_path):
    dynamics = "<damping>0.5</damping><friction>0.25</friction><spring_stiffness>3</spring_stiffness>"
    limit = "<limit><lower>-1</lower><upper>1e16</upper><effort>7</effort><velocity>-1</velocity></limit>"
    settings = f"{limit}<dynamics>{dynamics}<spring_reference>0.1</spring_reference></dynamics>"
    robot = load(tmp_path, link("a", pose(0, 0, 0.5)), link("b"), joint("j", "a", "b", axis=settings), strict=True)
    assert (robot.report, robot.joint_names) == ((), ("root_joint", "j"))
    assert robot.neutral().tolist() == [0, 0, 0.5, 1, 0, 0, 0, 0]
    names = ["lower", "upper", "effort", "velocity", "damping", "friction", "stiffness", "spring_reference"]
    assert [robot.parameters[f"j.{name}"] for name in names] == [-1, np.inf, 7, np.inf, 0.5, 0.25, 3, 0.1]


def test_a_joints_pose_is_relative_to_its_child(tmp_path):
    robot = load(tmp_path, *BASE, TURNED, joint("j", "a", "b", pose(0.5), xyz="0 0 1"))
    close(poses(robot, ["j"])[0, :3, 3], [1, 0.5, 0], atol=1e-15)
    close(poses(robot, ["b"], [np.pi])[0, :3, 3], [1, 1, 0], atol=1e-15)


@pytest.mark.parametrize(
    ("version", "axis", "expected"),
    [
        ("1.4", "<xyz>1 0 0</xyz>", [1, 0, 0]),
        ("1.5", "<xyz>1 0 0</xyz>", [0, 1, 0]),
        ("1.6", "<xyz>1 0 0</xyz><use_parent_model_frame>1</use_parent_model_frame>", [1, 0, 0]),
        ("1.7", '<xyz expressed_in="__model__">2 0 0</xyz>', [1, 0, 0]),
        ("1.12", '<xyz expressed_in="tilted">1 0 0</xyz>', [0, 0, -1]),
    ],
)
def test_an_axis_is_rotated_from_its_frame_and_never_shifted(tmp_path, version, axis, expected):
    tilted = tag("frame", pose(5, 6, 7, 0, QUARTER), name="tilted")
    robot = load(tmp_path, *BASE, TURNED, tilted, joint("j", "a", "b", tag("axis", axis), xyz=None), version=version)
    close(axis_of(robot, "j", "b"), expected, atol=1e-15)


@pytest.mark.parametrize("kind", ["revolute", "continuous", "prismatic", "screw", "universal", "revolute2"])
def test_a_reversed_joint_moves_its_child_from_its_parent_as_written(tmp_path, kind):
    inside = pose(0.1, 0.2, 0.3, 0.4, 0.5, 0.6), "<axis2><xyz>1 0 0</xyz></axis2>"
    hinge, mount = joint("j", "a", "b", *inside, kind=kind), joint("mount", "world", "b", kind="fixed", xyz=None)
    forward, backward = load(tmp_path, *BASE, TURNED, hinge), load(tmp_path, link("a"), TURNED, hinge, mount)
    q = np.array([0.3, -0.7])[: forward.nq]
    (X_WA, X_WB), (Y_WA, Y_WB) = poses(forward, ["a", "b"], q), poses(backward, ["a", "b"], q[::-1])
    close(inverse(Y_WA) @ Y_WB, inverse(X_WA) @ X_WB, atol=1e-14)
    close(Y_WB, poses(forward, ["b"])[0], atol=1e-15)


def test_a_ball_joint_turns_about_its_own_origin(tmp_path):
    robot = load(tmp_path, *BASE, TURNED, joint("j", "a", "b", pose(0, 0, 1), kind="ball", xyz=None))
    close(poses(robot, ["b"], [0, 1, 0, 0])[0, :3, 3], [1, 0, 2], atol=1e-15)


@pytest.mark.parametrize(
    ("pitch", "advance"),
    [("<screw_thread_pitch>0.01</screw_thread_pitch>", 0.01), (f"<thread_pitch>{200 * np.pi}</thread_pitch>", -0.01)],
)
def test_a_screw_advances_by_either_kind_of_pitch(tmp_path, pitch, advance):
    robot = load(tmp_path, *BASE, link("b"), joint("j", "a", "b", pitch, kind="screw"))
    close(poses(robot, ["b"], [2 * np.pi])[0, :3, 3], [0, advance, 0], atol=1e-15)


def test_a_mimic_follows_from_its_reference_unless_it_is_freed(tmp_path):
    mimic = tag("mimic", "<multiplier>2</multiplier><offset>0.1</offset><reference>0.2</reference>", joint="j")
    parts = *BASE, link("b"), link("c"), joint("k", "a", "c", axis=mimic, kind="prismatic"), joint("j", "a", "b")
    close(poses(load(tmp_path, *parts), ["c"], [0.5])[0, 1, 3], 2 * (0.5 - 0.2) + 0.1)
    assert load(tmp_path, *parts, mimic=False).joint_names == ("k", "j")
    assert "bad-mimic" in codes(load(tmp_path, *parts[:-1]).report)


@pytest.mark.parametrize(("output", "multiplier"), [(("a", "c"), -5), (("c", "a"), 5)])
def test_a_gearbox_couples_the_hinges_on_its_reference_body(tmp_path, output, multiplier):
    gear = "<gearbox_reference_body>a</gearbox_reference_body><gearbox_ratio>5</gearbox_ratio>"
    gearbox = joint("g", "b", "c", gear, "<axis2><xyz>0 1 0</xyz></axis2>", kind="gearbox")
    robot = load(tmp_path, *BASE, link("b"), link("c"), joint("in", "a", "b"), joint("out", *output), gearbox)
    assert [(loop.first, loop.second, loop.multiplier) for loop in robot.loops] == [("out", "in", multiplier)]


def parallelogram(tmp_path, driven=(), damped=()):
    def hinge(name, parent, child, x):
        settings = "<limit><effort>5</effort></limit>" * (name in driven)
        return joint(name, parent, child, pose(x), axis=settings + tag("dynamics", tag("damping", int(name in damped))))

    links = link("left", pose(0, 0, -1, 0, -QUARTER)), link("right", pose(2, 0, -1, 0, -QUARTER))
    hinges = [hinge("A", "world", "left", 1), hinge("B", "left", "seat", -1)]
    hinges += [hinge("C", "seat", "right", 0), hinge("D", "world", "right", 1)]
    return load(tmp_path, *links, link("seat", pose(1, 0, -1)), *hinges)


def test_a_link_with_two_parents_is_a_loop_that_is_cut_at_a_passive_joint(tmp_path):
    assert [loop.name for loop in parallelogram(tmp_path).loops] == ["D"]
    robot = parallelogram(tmp_path, driven="D")
    assert [(loop.name, loop.type) for loop in robot.loops] == [("C", "hinge")]
    close(robot.assemble([0.1, 0, 0.3], hold="D"), [0.3, -0.3, 0.3], atol=1e-9)


def test_a_loop_whose_joints_all_have_settings_keeps_them_and_its_dynamics(tmp_path):
    plain, split = parallelogram(tmp_path), parallelogram(tmp_path, damped="ABCD")
    assert (split.nv, split.mass, codes(split.report)) == (4, plain.mass, ["split-link"])
    assert [split.parameters[f"{name}.damping"] for name in "ABCD"] == [1] * 4
    q = np.array([0.4, -0.4, 0.4, 0.4])
    a = split.forward_dynamics(q, 3 * q, [1, 0, 0, 0])
    close(a[:3], plain.forward_dynamics(q[:3], 3 * q[:3], [1, 0, 0]), rtol=1e-9)


def test_pieces_that_nothing_joins_each_float_and_the_first_is_the_base(tmp_path):
    robot = load(tmp_path, link("a"), TURNED)
    assert robot.joint_names == ("root_joint", "b_root_joint")
    close(robot.neutral()[7:], [1, 0, 0, *rotation.to_quaternion(rotation.exp([0, 0, QUARTER]))], atol=1e-15)
    assert load(tmp_path, link("a"), TURNED, floating=False).joint_names == ("b_root_joint",)


def test_an_old_file_may_name_a_joint_as_a_link_and_the_world_as_a_child(tmp_path):
    robot = load(tmp_path, TURNED, joint("b", "test::b", "world"), version="1.5")
    assert (robot.joint_names, codes(robot.report)) == (("b_joint",), ["renamed"])


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (joint("j", "a", "bb"), r'5: joint "j": <child> names "bb".*Did you mean "b"'),
        (joint("j", "a", "a"), "to itself"),
        (joint("j", "a", "b", xyz="0 0 0"), "axis is zero"),
        (joint("j", "a", "b", xyz="0 1"), '<xyz> has "0 1", and must be 3 finite numbers'),
        (joint("j", "a", "b", kind="hinge"), 'no joint type "hinge"'),
        (joint("j", "a", "b", pose("1,5")), "Write decimals with a point"),
        (link("b"), "repeated"),
        (link("c", mass=-1), "mass cannot be negative"),
        (link("c", mass="nan"), '5: link "c": <mass> has "nan"'),
    ],
)
def test_a_faulty_part_is_an_error_with_its_line(tmp_path, part, message):
    with pytest.raises(ts.ModelError, match=message) as caught:
        load(tmp_path, link("a"), link("b"), part)
    assert caught.value.line == 5


@pytest.mark.parametrize("axis", ["", "<dynamics><damping>3</damping></dynamics>"])
def test_a_soft_joint_in_a_cycle_is_odes_spring_and_damper(tmp_path, axis):
    soft = "<physics><ode><cfm>0.25</cfm><erp>0.1</erp></ode></physics>"
    slide = joint("slide", "world", "a", kind="prismatic", xyz="0 0 1")
    robot = load(tmp_path, link("a"), joint("pin", "world", "a", soft, axis=axis), slide)
    assert not codes(robot.report, "warning")
    if not axis:
        robot.save(tmp_path / "saved.sdf", strict=True)
        robot = ts.load(tmp_path / "saved.sdf")
    damping = robot.parameters["pin_give_z.damping"] if axis else robot.loops[0].damping[5]
    assert damping == pytest.approx(0.9 / 0.25)
    world = ts.World()
    world.add_robot("r", robot)
    sim = ts.Simulation(world)
    sim.step(10000)
    assert sim["r"].q[robot.q_slice("slide")] == pytest.approx(-2 * 9.81 / (0.1 / 0.001 / 0.25), rel=2e-3)


def ode(*inside):
    return tag("physics", tag("ode", "".join(inside)))


def settled(path, gravity, steps=8000):
    world = ts.World(gravity=gravity)
    world.add_robot("r", ts.load(path))
    sim = ts.Simulation(world, dt=0.002)
    sim.step(steps)
    return sim["r"]


SOFT = "<cfm>0.002</cfm><erp>0.1</erp>"
STIFFNESS = 0.1 / 0.001 / 0.002
SECOND = "<axis2><xyz>0 0 1</xyz></axis2>"


@pytest.mark.parametrize("kind", ["revolute", "prismatic", "fixed"])
def test_a_soft_joint_in_a_tree_sags_and_tilts_about_its_own_origin(tmp_path, kind):
    """The link's centre is 0.5 m along the joint's axis, so its weight also bends the joint."""
    held = "<limit><lower>0</lower><upper>0</upper></limit>" * (kind == "prismatic")
    pin = joint("pin", "world", "a", pose(0, -0.5), ode(SOFT), kind=kind, axis=held)
    robot = load(tmp_path, link("a", pose(0, 0.5)), pin)
    assert robot.actuated == ("pin",) * (kind != "fixed")
    assert not codes(robot.save(tmp_path / "saved.sdf"), "warning")
    assert "give" not in (tmp_path / "saved.sdf").read_text()
    arm = settled(tmp_path / "saved.sdf", (0, 0, -10), 500)
    assert arm.robot.joint_names == robot.joint_names
    (X,) = poses(arm.robot, ["a"], arm.q)
    tilt = -2 * 10 * 0.5 / STIFFNESS
    close([X[2, 1], X[2, 3]], [tilt, -2 * 10 / STIFFNESS + 0.5 * tilt], atol=1e-8)


@pytest.mark.parametrize(("kind", "nv"), [("ball", 6), ("screw", 6), ("universal", 5), ("continuous", 6)])
def test_each_type_of_soft_joint_is_saved_as_it_was(tmp_path, kind, nv):
    more = {"universal": SECOND, "screw": "<screw_thread_pitch>0.1</screw_thread_pitch>"}.get(kind, "")
    robot = load(tmp_path, *BASE, TURNED, joint("j", "a", "b", pose(0.1, 0.2), more, ode(SOFT), kind=kind), strict=True)
    robot.save(tmp_path / "saved.sdf", strict=True)
    again = ts.load(tmp_path / "saved.sdf")
    assert (robot.nv, again.joint_names) == (nv, robot.joint_names)
    assert again.parameters["j_give_z.stiffness"] == pytest.approx(STIFFNESS)
    q = robot.integrate(robot.neutral(), np.linspace(0.1, 0.6, nv))
    close(poses(again, ["b"], q), poses(robot, ["b"], q), atol=1e-14)


@pytest.mark.parametrize(("cfm", "expected"), [(0, []), (-1, []), (1e-5, ["rigid"])])
def test_a_cfm_that_gives_next_to_nothing_adds_no_coordinate(tmp_path, cfm, expected):
    robot = load(tmp_path, link("a"), joint("pin", "world", "a", ode(f"<cfm>{cfm}</cfm><erp>0.2</erp>")), strict=True)
    assert (robot.joint_names, codes(robot.report)) == (("pin",), expected)


def test_the_spring_of_a_cfm_follows_the_worlds_step(tmp_path):
    physics = "<physics><max_step_size>0.004</max_step_size></physics>"
    path = save(tmp_path, tag("world", physics + model(link("a"), joint("pin", "world", "a", ode(SOFT))), name="w"))
    assert ts.load(path).parameters["pin_give_x.stiffness"] == pytest.approx(STIFFNESS / 4)


@pytest.mark.parametrize(("kind", "added"), [("revolute2", ("j_give_x",)), ("universal", ())])
def test_a_suspension_is_a_spring_along_the_first_axis_of_a_revolute2_alone(tmp_path, kind, added):
    wheel = joint("j", "world", "a", SECOND, ode(tag("suspension", SOFT)), kind=kind)
    load(tmp_path, link("a"), wheel, strict=True).save(tmp_path / "saved.sdf", strict=True)
    car = settled(tmp_path / "saved.sdf", (3, 10, 4), 500)
    assert car.robot.joint_names == (*added, "j")
    close(poses(car.robot, ["a"], car.q)[0, :3, 3], [0, len(added) * 2 * 10 / STIFFNESS, 0], atol=1e-9)


@pytest.mark.parametrize("suffix", ["sdf", "urdf"])
@pytest.mark.parametrize(("lower", "upper", "gravity"), [(-0.1, 0.3, -10), (-0.1, 0.3, 10), (0, 0, 10)])
def test_a_soft_stop_is_odes_spring(tmp_path, suffix, lower, upper, gravity):
    limit = f"<limit><lower>{lower}</lower><upper>{upper}</upper></limit>"
    slide = joint("j", "world", "a", ode(tag("limit", SOFT)), kind="prismatic", axis=limit)
    load(tmp_path, link("a"), slide, strict=True).save(tmp_path / f"saved.{suffix}", strict=True)
    q = settled(tmp_path / f"saved.{suffix}", (0, gravity, 0), 1000).q
    close(q - (upper if gravity > 0 else lower), [2 * gravity / STIFFNESS], atol=1e-9)


@pytest.mark.parametrize(("version", "pitch"), [("1.9", -1.0), ("1.10", 1 / (2 * np.pi))])
def test_a_screw_with_no_pitch_has_its_versions_default(tmp_path, version, pitch):
    robot = load(tmp_path, link("a"), joint("j", "world", "a", kind="screw"), version=version)
    assert (robot.model.joints[0].pitch, codes(robot.report, "warning")) == (pitch, ["default"])


def test_a_lidar_of_one_beam_is_a_range_sensor_along_its_x(tmp_path):
    beam = "<lidar><scan><horizontal><samples>1</samples></horizontal></scan><range><max>5</max></range></lidar>"
    sensors = f'<sensor name="beam" type="gpu_lidar">{pose(0, 0, 2, 0, np.pi / 2)}{beam}</sensor>'
    sensors += '<sensor name="fan" type="lidar"/>'
    load(tmp_path, link("a", sensors)).save(tmp_path / "saved.sdf", strict=True)
    world = ts.World.load(tmp_path / "saved.sdf")
    world.add_ground()
    assert [(sensor.type, sensor.max_distance) for sensor in world.scene.sensors] == [("range", 5), ("lidar", np.inf)]
    assert ts.Simulation(world).read("beam") == pytest.approx(2)
