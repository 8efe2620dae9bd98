import pickle

import numpy as np
import pytest

import torsor as ts
from benchmarks.retiming import at_a_kilohertz, ruckigs_duration, straight_move
from tests.compare import close
from torsor.planning import feasibility, online_trajectory, retime

ARM = ts.load(ts.demos.ARM)
FRANKA = {"velocity": 2.175, "acceleration": [15, 7.5, 10, 12.5, 15, 20], "jerk": [7500, 3750, 5000, 6250, 7500, 1e4]}


def slider(**joint):
    builder = ts.RobotBuilder("slider").link("load", mass=2.0)
    return builder.joint("rail", "prismatic", "world", "load", **({"axis": (1, 0, 0)} | joint)).build()


def assert_follows(robot, waypoints, stops=(), **limits):
    timed = retime(robot, waypoints, stops=stops, **limits)
    assert feasibility(robot, timed, **limits).violations == ()
    assert np.allclose(timed.sample(timed.times)[0], waypoints, atol=2e-6)
    for name, peak in zip(("velocity", "acceleration", "jerk"), at_a_kilohertz(timed), strict=True):
        assert (peak <= 1.002 * np.asarray(limits.get(name, np.inf))).all()
    return timed


@pytest.mark.parametrize(
    ("limits", "seconds"),
    [
        ({"jerk": 12.0}, 2.0),  # (32·distance/jerk)^(1/3)
        ({"jerk": 40.0, "acceleration": 4.0, "velocity": 1.0}, 3 + 1 / 4 + 4 / 40),
        ({"jerk": 4.0, "velocity": 1.0}, 3 + 2 * np.sqrt(1 / 4)),
    ],
)
def test_a_slider_takes_the_time_of_an_s_curve(limits, seconds):
    assert seconds <= assert_follows(slider(), [[0.0], [3.0]], **limits).duration < 1.01 * seconds


@pytest.mark.parametrize("seed", range(8))
def test_a_straight_move_lasts_as_long_as_ruckigs(seed):
    ends, limits = straight_move(seed)
    theirs = ruckigs_duration(ends, **limits)
    assert 1 - 1e-4 < assert_follows(ARM, ends, effort=np.inf, **limits).duration / theirs < 1.01


@pytest.mark.parametrize("stops", [(), (2,), range(5)])
def test_a_curve_keeps_a_frankas_limits_and_loses_little_time_to_them(stops):
    waypoints = np.random.default_rng(len(stops)).uniform(-1.5, 1.5, (5, 6))
    sharp = retime(ARM, waypoints, stops=stops, **FRANKA | {"jerk": None})
    assert {violation.limit for violation in feasibility(ARM, sharp, **FRANKA).violations} == {"jerk"}
    timed = assert_follows(ARM, waypoints, stops, **FRANKA)
    assert timed.duration < 1.02 * sharp.duration
    close(timed.sample(timed.times[[0, *stops, -1]])[1:], np.zeros((2, len(stops) + 2, 6)), 1e-9)


@pytest.mark.parametrize("jerk", [None, 200.0])
def test_efforts_hold_with_a_payload_and_every_kind_of_friction(jerk):
    law = {"damping": 3.0, "friction": 2.0, "load_friction": 0.15, "stiction": 1.0, "stribeck_velocity": 0.1}
    robot = ARM.attach(ts.MassProperties(6.0), "tool")
    robot = robot.replace({f"{joint}.{key}": x for joint in ARM.joint_names[:3] for key, x in law.items()})
    limits = {"velocity": 20.0} | ({"jerk": jerk} if jerk else {})
    timed = assert_follows(robot, np.random.default_rng(3).uniform(-1.5, 1.5, (4, 6)), **limits)
    assert feasibility(robot, timed, **limits).usage["effort"].max() > 0.98


def test_acceleration_is_continuous_where_the_path_is_flattened_at_a_limit():
    waypoints = [[0.0], [1.0], [1.0], [0.97], [0.1], [0.0], [0.6]]
    timed = assert_follows(slider(lower=0.0, upper=1.0), waypoints, acceleration=5.0, jerk=50.0)
    q = timed.sample(np.linspace(0, timed.duration, 10_000))[0]
    close(q, np.clip(q, 0, 1), 1e-9)


@pytest.mark.parametrize("jerk", [None, 300.0])
def test_a_tool_cruises_at_its_speed_limit(jerk):
    builder = ts.RobotBuilder().link("arm", mass=1.0).joint("pan", "continuous", "world", "arm", axis=(0, 0, 1))
    robot = builder.frame("tip", "arm", pose=ts.pose((0.5, 0, 0))).build()
    timed = retime(robot, [[0.0], [2.0]], acceleration=5.0, jerk=jerk, tool_speed={"tip": 0.25})
    assert timed.duration == pytest.approx(2 / 0.5 + 0.5 / 5 + (5 / jerk if jerk else 0), rel=5e-3)

    limits = {"acceleration": 15.0, "tool_speed": {"tool": 0.5}} | ({"jerk": jerk} if jerk else {})
    timed = assert_follows(ARM, np.random.default_rng(1).uniform(-1, 1, (4, 6)), **limits)
    q, v, _ = timed.sample(np.linspace(0, timed.duration, 5000))
    speeds = np.linalg.norm(ARM.velocity(q, v, "tool")[:, 3:], axis=1)
    assert 0.49 < np.median(speeds) <= speeds.max() < 0.5005
    assert feasibility(ARM, timed, tool_speed={"tool": 0.4}).violations[0][:2] == ("tool_speed", "tool")


def test_both_kinds_pickle_and_run_in_a_kernel():
    smooth = retime(slider(), [[0.0], [1.0]], jerk=10.0)
    online = online_trajectory(slider(), [0.0], [1.0], [-2.0], [1.0], acceleration=3.0, jerk=10.0)
    for motion in (smooth, online):
        close(pickle.loads(pickle.dumps(motion)).sample(0.4), motion.sample(0.4))
    close(ts.compile(lambda t: online.sample(t[0])[0])(np.array([0.4])), online.sample(0.4)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jerk": 0.0}, "could never start"),
        ({"jerk": -1.0}, "limits a magnitude"),
        ({"jerk": np.nan}, "jerk"),
        ({"tool_speed": 0.25}, "speed of a frame"),
        ({"tool_speed": {"tol": 0.25}}, 'mean "tool"'),
        ({"tool_speed": {"tool": 0}}, "tool_speed"),
        ({"jerk": {"elbow": 5.0}, "velocity": np.inf, "effort": np.inf}, "Nothing limits"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(ts.ArgumentError, match=message):
        retime(ARM, [np.zeros(6), np.eye(6)[0]], **options)


@pytest.mark.parametrize("seed", range(20))
def test_an_online_trajectory_joins_any_state_to_its_goal_within_the_limits(seed):
    rng = np.random.default_rng(seed)
    limits = {"velocity": 2.0, "acceleration": 10.0, "jerk": 10 ** rng.uniform(2, 4)}
    q, v, a, goal, arrival = rng.uniform(-1, 1, (5, 6)) * [[1], [1.4], [10], [1], [seed % 2]]
    motion = online_trajectory(ARM, q, v, a, goal, goal_velocity=arrival, **limits)
    close(motion.sample(0.0), (q, v, a), 1e-9)
    close(motion.sample(motion.duration), (goal, arrival, 0 * q), 1e-7)
    assert feasibility(ARM, motion, effort=np.inf, **limits).violations == ()
    rest = online_trajectory(ARM, *motion.sample(0.3 * motion.duration), goal, goal_velocity=arrival, **limits)
    assert arrival.any() or rest.duration == pytest.approx(0.7 * motion.duration)


def test_a_start_past_the_limits_is_brought_back_with_no_jump():
    motion = online_trajectory(slider(), [0.0], [3.0], [8.0], [5.0], velocity=1.0, acceleration=4.0, jerk=40.0)
    q, v, a = motion.sample(t := np.linspace(0, motion.duration, 20_001))
    close((q[0], v[0], a[0], q[-1]), [[0.0], [3.0], [8.0], [5.0]], 1e-9)
    assert np.abs(np.diff(a, axis=0)).max() <= 40.001 * t[1]
    close(np.gradient(q, t, axis=0)[1:-1], v[1:-1], 1e-5)
    assert np.abs(v[t > 1.5]).max() <= 1 + 1e-9


def test_an_online_trajectory_is_straight_from_rest_and_may_go_nowhere():
    goal = np.linspace(-1, 0.7, 6)
    motion = online_trajectory(ARM, np.zeros(6), 0, 0, goal, acceleration=10.0, jerk=100.0)
    q = motion.sample(np.linspace(0, motion.duration, 50))[0]
    close(q, q[:, :1] / goal[0] * goal, 1e-9)
    still = online_trajectory(ARM, goal, 0, 0, goal, acceleration=10.0, jerk=100.0)
    assert still.duration == 0
    close(still.sample(0.1)[0], goal)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"v": [2.0], "q": [0.9]}, "would swing to"),
        ({"goal": [1.5]}, "outside its limits"),
        ({"goal_velocity": 3.0}, "cannot arrive"),
        ({"jerk": np.inf}, "finite and above 0"),
        ({"a": [np.nan]}, "a "),
        ({"goal": [0.0, 0.0]}, "goal must"),
    ],
)
def test_an_online_trajectory_that_cannot_be_is_refused(change, message):
    given = {"q": [0.0], "v": [0.0], "a": [0.0], "goal": [0.5], "acceleration": 4.0, "jerk": 40.0}
    with pytest.raises(ts.TorsorError, match=message):
        online_trajectory(slider(lower=-1, upper=1, velocity=2.5), **given | change)
