"""An arm with a linkage for a gripper is, to its own joints, the arm with that linkage welded."""

import functools
import pickle

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.mechanisms import parallelogram
from torsor import control
from torsor.planning import differential_inverse_kinematics, feasibility, find_path, inverse_kinematics, retime

BARE = ts.load(ts.demos.ARM)
ROBOT = BARE.attach(parallelogram(scale=0.1, bar=0.5), "tool", prefix="g_").with_groups({"arm": BARE.joint_names})
GRIP = {"g_left": 0.4, "g_bar": -0.4, "g_right": 0.4}
WELDED = ROBOT.lock(GRIP)
Q = np.array([0.2, -1.1, 1.5, 0.3, 1.1, 0.1, *GRIP.values()])
STIFF = [30, 30, 30, 900, 900, 900]


def test_lock_drops_the_loops_that_it_makes_rigid_and_no_others():
    assert (WELDED.loops, WELDED.groups) == ((), {"arm": BARE.joint_names})
    assert "open-loop" not in [finding.code for finding in WELDED.report]
    assert len(ROBOT.lock("g_left").loops) == len(ROBOT.lock("arm").loops) == 1
    assert "open-loop" in [finding.code for finding in ROBOT.lock(GRIP | {"g_bar": 0.0}).report]


def test_groups_go_through_edits_and_name_their_joints():
    both = ROBOT.with_groups({"hand": list(GRIP), "all": ["hand", "arm", "pan"]})
    assert both.v_index("all").tolist() == [6, 7, 8, *range(6)]
    assert pickle.loads(pickle.dumps(both)).lock("pan").groups["arm"] == BARE.joint_names[1:]
    assert BARE.attach(both, "tool", prefix="b_").groups["b_hand"] == tuple(f"b_{name}" for name in GRIP)
    for groups, words in (({"a": "pen"}, '"pan"'), ({"pan": "elbow"}, "name of a joint"), ({3: "pan"}, "text")):
        with pytest.raises(ts.ArgumentError, match=words):
            ROBOT.with_groups(groups)
    with pytest.raises(ts.ArgumentError, match='"arm"'):
        ROBOT.v_index("amr")


def test_an_srdf_gives_groups_of_joints_links_chains_and_groups_and_their_states(tmp_path):
    links = BARE.link_names
    child = {joint.name: joint.child for joint in BARE.model.joints}
    (file := tmp_path / "arm.srdf").write_text(f"""<robot name="arm">
      <group name="all"><group name="upper"/><group name="wrist"/><group name="all"/></group>
      <group name="upper"><chain base_link="{links[0]}" tip_link="{child["elbow"]}"/></group>
      <group name="wrist"><link name="{child["tool_roll"]}"/><joint name="wrist_pitch"/><joint name="virtual"/></group>
      <group_state name="up" group="upper"><joint name="shoulder" value="-1.5"/></group_state>
      <disable_collisions link1="{links[0]}" link2="{links[1]}"/></robot>""")
    groups = {"upper": ("pan", "shoulder", "elbow"), "wrist": ("wrist_pitch", "tool_roll")}
    groups["all"] = groups["upper"] + groups["wrist"]
    world = ts.World()
    world.add_robot("arm", BARE, srdf=file)
    assert BARE.with_groups(file).groups == world.checker("arm").robot.groups == groups
    assert BARE.with_groups(file).configurations["up"].tolist() == [0, -1.5, 0, 0, 0, 0]
    (broken := tmp_path / "broken.srdf").write_text(file.read_text().replace('name="upper"/>', 'name="x"/>'))
    world.add_robot("other", BARE, srdf=broken)
    assert list(BARE.with_groups(broken).groups) == list(world.checker("other").robot.groups) == ["upper", "wrist"]
    broken.write_text(file.read_text().replace('"-1.5"', '"up"'))
    with pytest.raises(ts.ModelError, match="finite number"):
        BARE.with_groups(broken)
    with pytest.raises(ts.ModelError, match="Is this its SRDF"):
        parallelogram().with_groups(file)


@pytest.mark.parametrize("joints", [None, "arm"])
def test_timing_carries_the_grippers_mass(joints):
    waypoints = Q + np.outer([0, 0.5, 1], [1, 0.6, -0.5, 1, 0.2, 1, 0, 0, 0])
    motion = retime(ROBOT, waypoints, velocity=np.inf, joints=joints)
    theirs = retime(WELDED, waypoints[:, :6], velocity=np.inf)
    close(motion.duration, theirs.duration, atol=1e-6)
    assert motion.duration > 1.05 * retime(BARE, waypoints[:, :6], velocity=np.inf).duration
    assert (motion.sample(np.linspace(0, motion.duration, 9))[0][:, 6:] == Q[6:]).all()
    usage = feasibility(ROBOT, motion, velocity=np.inf, joints="arm").usage["effort"]
    close(usage[:6], feasibility(WELDED, theirs, velocity=np.inf).usage["effort"], atol=1e-4)
    assert feasibility(ROBOT, motion, velocity=np.inf)
    assert not feasibility(ROBOT.replace({"g_bar.mass": 50.0}), motion, velocity=np.inf, joints="arm")


def test_an_online_trajectory_carries_a_loop_that_stands_still():
    goal, limits = Q + 0.5 * (np.arange(9) < 6), {"acceleration": 5.0, "jerk": 50.0}
    ours = ts.planning.online_trajectory(ROBOT, Q, 0, 0, goal, **limits)
    close(ours.duration, ts.planning.online_trajectory(BARE, Q[:6], 0, 0, goal[:6], **limits).duration)
    assert (ours.sample(0.2)[0][6:] == Q[6:]).all()


def test_what_a_group_cannot_do_is_explained():
    moved = Q + 0.1 * np.array([0, 0, 0, 0, 0, 0, 1, -1, 1])
    with pytest.raises(ts.ArgumentError, match="open the robot's loops"):
        retime(ROBOT, [Q, moved])
    with pytest.raises(ts.ArgumentError, match='"g_left" is not among the joints'):
        retime(ROBOT, [Q, moved], joints="arm")
    with pytest.raises(ts.ArgumentError, match='"g_left" move with these'):
        control.ComputedTorque(ROBOT, joints=["arm", "g_bar"])
    with pytest.raises(ts.ArgumentError, match="no joint"):
        control.ComputedTorque(ROBOT, joints=[])
    with pytest.raises(ts.ArgumentError, match='can move "tool"'):
        control.OperationalSpace(ROBOT, "tool", joints="g_left")


@pytest.mark.parametrize(
    "law",
    [
        functools.partial(control.GravityCompensation, damping=1.0),
        control.ComputedTorque,
        functools.partial(control.OperationalSpace, frame="tool", part="linear", posture={"pan": 0.5}),
        functools.partial(control.Impedance, frame="tool", stiffness=STIFF, damping=np.ones(6)),
        functools.partial(control.HybridForce, frame="tool", directions=(0, 0, 1), stiffness=STIFF, damping=np.ones(6)),
    ],
)
def test_a_law_on_a_group_gives_the_torques_of_the_welded_robot(law):
    v = np.append(np.linspace(-0.2, 0.3, 6), np.zeros(3))
    ours, theirs = law(ROBOT, joints="arm"), law(WELDED)
    X = ROBOT.pose(Q + 0.003, "tool")
    targets = {
        control.GravityCompensation: [],
        control.ComputedTorque: [Q + 0.003],
        control.OperationalSpace: [X[:3, 3]],
    }
    target = targets.get(type(ours), [X])
    expected = theirs.torque(Q[:6], v[:6], *(each[:6] for each in target))
    close(ours.torque(Q, v, *target), np.append(expected, np.zeros(3)), atol=1e-7)


@pytest.mark.parametrize("rising", [0.0, 5.0])
def test_a_whole_body_on_a_group_gives_the_command_of_the_welded_robot(rising):
    dog, feet = ts.load(ts.demos.QUADRUPED, floating=True), ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
    robot, stance = dog.attach(parallelogram(scale=0.1, bar=0.5), "base", prefix="g_"), ts.demos.STANDING["quadruped"]
    tasks = {"balance": control.CenterOfMassTask(), "posture": control.PostureTask()}
    v = np.linspace(-0.1, 0.1, dog.nv) + rising * np.eye(dog.nv)[5]

    def command(model, pose, **options):
        q, rates = model.neutral(), np.zeros(model.nv)
        q[model.q_index(pose)], rates[model.v_index(dog.joint_names)] = list(pose.values()), v
        body = pickle.loads(pickle.dumps(control.WholeBody(model, feet, tasks, posture=pose, **options)))
        return body.solve(q, rates, {"balance": model.center_of_mass(q) + 0.01, "posture": model.neutral()})

    ours, theirs = command(robot, stance | GRIP, joints=dog.actuated), command(robot.lock(GRIP), stance)
    own, grip = robot.v_index(dog.joint_names), robot.v_index(GRIP)
    assert ours.is_feasible == theirs.is_feasible == (not rising)
    close(ours.torque[own], theirs.torque, atol=1e-4)
    close(ours.forces, theirs.forces, atol=1e-3)
    close(ours.acceleration[grip], np.zeros(3), atol=1e-7)
    assert not ours.torque[grip].any()
    for joints, words in ((None, "joints="), (["g_left"], "needs a tree"), ([], "no joint")):
        with pytest.raises(ts.ArgumentError, match=words):
            command(robot, stance | GRIP, joints=joints)


def test_a_law_carries_a_passive_ball_joint():
    builder = ts.RobotBuilder().link("hook").link("load", mass=1.0, center_of_mass=(0, 0, -0.2), inertia=(0.01,) * 3)
    robot = BARE.attach(builder.joint("swing", "ball", "hook", "load").build(), "tool")
    q = np.append(Q[:6], [0.2, 0.4, -0.4, 0.8])
    law, welded = control.ComputedTorque(robot, joints=BARE.joint_names), robot.lock({"swing": q[6:]})
    expected = control.ComputedTorque(welded).torque(q[:6], np.zeros(6), q[:6] + 0.003)
    close(law.torque(q, np.zeros(9), q + 0.003), np.append(expected, np.zeros(3)), atol=1e-7)


@pytest.mark.parametrize("joints", [None, "arm"])
def test_ik_and_paths_leave_a_loop_elsewhere_as_it_is_even_if_it_is_a_little_open(joints):
    start, X = Q + 1e-3 * np.eye(9)[7], ROBOT.pose(Q + 0.3, "tool")
    reach = inverse_kinematics(ROBOT, "tool", X, q0=start, joints=joints)
    world = ts.World()
    world.add_robot("arm", ROBOT)
    path = find_path(world.checker("arm"), start, X, frame="tool", joints=joints)
    assert (bool(reach), path.success) == (True, True)
    assert (np.vstack([reach.q, path.waypoints])[:, 6:] == start[6:]).all()
    steps = (
        differential_inverse_kinematics(robot, "tool", X, q, dt=0.01, joints="arm")[:6]
        for robot, q in ((ROBOT, start), (WELDED, start[:6]))
    )
    close(*steps, atol=1e-8)


def tongs():
    """A carriage whose two fingers are 2 mm apart, with a wall 30 mm off along x and its own post 10 mm off along y."""
    ball = ts.Sphere(0.01)
    builder = ts.RobotBuilder().link("base", shapes=[(ball, ts.pose((0, 0.03, 0)))]).link("carriage", mass=1.0)
    builder.joint("drive", "planar", "base", "carriage", axis=(0, 0, 1))
    for name, z in (("lower", 0.0), ("upper", 0.022)):
        builder.link(name, mass=1.0, shapes=ball)
        builder.joint(name, "prismatic", "carriage", name, pose=ts.pose((0, 0, z)), axis=(0, 0, 1))
    world = ts.World()
    world.add_robot("tongs", builder.build())
    world.add_body("wall", ts.Box((0.02, 1, 1)), position=(0.05, 0, 0), static=True)
    return world.checker("tongs")


def test_there_are_two_margins_and_none_for_a_pair_that_the_joints_do_not_move():
    checker, q = tongs(), np.zeros(5)
    close([checker.distance(q, joints=joints) for joints in (None, "drive")], [0.002, 0.01], atol=1e-9)
    assert checker.collides(q, margin=0.005)
    for margin, own, collides in (
        (0.029, 0.009, False),
        (0.031, 0.009, True),
        (0.001, 0.011, True),
        (0.02, None, True),
    ):
        options = {"margin": margin, "self_margin": own, "joints": "drive"}
        assert checker.collides(q, **options) == collides
        reach = inverse_kinematics(checker.robot, "carriage", np.eye(4), q0=q, checker=checker, **options)
        assert bool(reach) != collides
        assert bool(find_path(checker, q, {"drive": (-0.2, 0, 0)}, **options).message) == collides
    assert '"tongs::base" and "tongs::lower" are 10 mm apart' in reach.message
    assert checker.collides([0, 0, 0, 0.003, 0], joints="drive")  # An overlap is still one.


def test_differential_steps_stop_at_each_margin():
    checker = tongs()
    for target, stop in (((1, 0, 0), (0.01, 0)), ((0, 0.03, 0), (0, 0.006))):
        q = np.zeros(5)
        options = {"joints": "drive", "checker": checker, "margin": 0.02, "self_margin": 0.004}
        for _ in range(30):
            q += differential_inverse_kinematics(checker.robot, "carriage", target, q, dt=1.0, **options)
        close(q[:2], stop, atol=1e-5)


@pytest.mark.parametrize("table", [ts.Plane(), (ts.Box((2, 2, 0.1)), ts.pose((0, 0, -0.05)))])
def test_a_link_that_turns_just_above_its_table_spoils_no_margin(table):
    builder = ts.RobotBuilder().link("turret", mass=1.0, shapes=[(ts.Cylinder(0.1, 0.1), ts.pose((0, 0, 0.053)))])
    builder.link("boom", mass=1.0, shapes=[(ts.Sphere(0.05), ts.pose((0.5, 0, 0)))])
    builder.joint("pan", "revolute", "world", "turret", axis=(0, 0, 1))
    robot = builder.joint("lift", "revolute", "turret", "boom", pose=ts.pose((0, 0, 0.2)), axis=(0, 1, 0)).build()
    world = ts.World()
    world.add_robot("crane", robot)
    checker = world.checker("crane").adding("table", table)
    high, low = np.array([1.0, 0.0]), np.array([1.0, np.arcsin(0.14 / 0.5)])  # The ball is 150 and 10 mm above it.
    assert checker.collides(high, margin=0.02)
    assert checker.collides([high, low], margin=0.02, joints=robot.joint_names).tolist() == [False, True]
    options = {"checker": checker, "margin": 0.02}
    reach = inverse_kinematics(robot, "boom", robot.pose([high, low], "boom"), **options)
    assert reach.success.tolist() == [True, False]
    assert '"crane::boom" are 10 mm apart' in reach.message
    assert find_path(start=[0, 0], goal=high, **options).message == ""
    q = high
    for _ in range(40):
        q = q + differential_inverse_kinematics(robot, "boom", robot.pose(low, "boom"), q, dt=1.0, **options)
    close(0.15 - 0.5 * np.sin(q[1]), 0.02, atol=1e-4)
