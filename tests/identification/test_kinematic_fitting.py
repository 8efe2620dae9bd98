import difflib
import pickle

import numpy as np
import pinocchio as pin
import pytest

import torsor as ts
from benchmarks.robots import FOLDER
from tests.compare import close
from tests.logs import UR5, askew
from torsor.identification import calibrate_kinematics
from torsor.spatial import rotation

PANDA = FOLDER / "panda_description/urdf/panda.urdf"
ARM = ts.load(ts.demos.ARM)
NOISE = 1e-4


def measure(real, q, frame, kind="poses", instrument=None, marker=None, noise=NOISE):
    rng, X = np.random.default_rng(5), real.pose(q, frame)
    X = X if marker is None else X @ marker
    X = X if instrument is None else ts.spatial.inverse(instrument) @ X
    X = X @ ts.pose(rng.normal(0, noise, (len(q), 3)), rotation.exp(rng.normal(0, 2 * noise, (len(q), 3))))
    return X if kind == "poses" else X[:, :3, 3]


def miss(robot, real, frame):
    q = real.random_configuration(9, size=500)
    return np.sqrt(np.mean(np.sum((robot.pose(q, frame) - real.pose(q, frame))[:, :3, 3] ** 2, axis=1)))


def warnings(fit):
    return {finding.code for finding in fit.report if finding.severity != "info"}


def mixed():
    builder = ts.RobotBuilder().link("a").link("b").link("c").link("d").link("side")
    builder.joint("turn", "continuous", "world", "a", axis=(0, 0, 1), pose=ts.pose((0, 0, 0.3)))
    builder.joint("slide", "prismatic", "a", "b", axis=(0.6, 0, 0.8), lower=0, upper=0.5)
    builder.joint("follow", "revolute", "b", "c", axis=(0, 1, 0), mimic="turn", multiplier=0.37)
    builder.joint("wrist", "universal", "c", "d", pose=ts.pose((0.2, 0, 0)), lower=-2, upper=2)
    builder.joint("aside", "continuous", "a", "side")
    return builder.frame("tip", "d", pose=ts.pose((0.05, 0.1, 0.1))).build()


ROBOTS = {
    "ur5": (lambda: ts.load(UR5), "tool0"),
    "panda": (lambda: ts.load(PANDA), "panda_hand"),
    "mixed": (mixed, "tip"),
}


@pytest.mark.parametrize("kind", ["poses", "positions"])
@pytest.mark.parametrize("name", ROBOTS)
def test_fifty_measurements_take_the_error_from_millimetres_to_their_noise(name, kind):
    robot, frame = ROBOTS[name][0](), ROBOTS[name][1]
    real, q = askew(robot), robot.random_configuration(1, size=50)
    fit = calibrate_kinematics(robot, q, measure(real, q, frame, kind), frame)
    assert miss(robot, real, frame) > 1e-3
    assert miss(fit.robot, real, frame) < 1.3e-4
    assert fit.after.position == pytest.approx(np.sqrt(3) * NOISE, rel=0.3)
    assert warnings(fit) == set()
    assert not {"aside", "panda_finger_joint1"} & set(fit.changes)


def test_exact_poses_give_the_exact_robot_by_the_known_count_of_numbers():
    real, q = askew(ARM), ARM.random_configuration(1, size=30)
    fit = pickle.loads(pickle.dumps(calibrate_kinematics(ARM, q, real.pose(q, "tool"), "tool")))
    assert miss(fit.robot, real, "tool") < 1e-8
    assert "can show 30 numbers, and these reveal 30" in str(fit)  # 4·6 + 6, by Everett and Hsu.


@pytest.mark.parametrize("offsets_only", [False, True])
def test_zero_offsets_are_found_as_such_but_for_one_that_no_position_shows(offsets_only):
    robot, offsets = ts.load(UR5), np.array([3, -8, 5, 2, -6, 4]) * 1e-3
    q = robot.random_configuration(1, size=50)
    fit = calibrate_kinematics(robot, q, measure(robot, q + offsets, "tool0"), "tool0", offsets_only=offsets_only)
    close(list(fit.offsets.values()), offsets, 5e-4)
    fit = calibrate_kinematics(robot, q, measure(robot, q + offsets, "tool0", "positions"), "tool0", offsets_only=True)
    assert list(fit.offsets) == list(fit.changes) == list(robot.joint_names[:5])


@pytest.mark.parametrize("kind", ["poses", "positions"])
def test_a_tracker_anywhere_and_a_marker_are_found_and_kept_out_of_the_robot(kind):
    instrument = ts.pose((3, -2, 1), rotation.exp((0.3, -2.0, 1.5)))
    marker = ts.pose((0.1, -0.05, 0.15), rotation.exp((2.0, 1.0, 0.5)))
    real, q, new = askew(ARM), ARM.random_configuration(1, size=60), ARM.random_configuration(2, size=200)
    measured = measure(real, q, "tool", kind, instrument, marker)
    with pytest.raises(ts.ArgumentError, match=r"instrument=True.*marker=True"):
        calibrate_kinematics(ARM, q, measured, "tool")
    fit = calibrate_kinematics(ARM, q, measured, "tool", instrument=True, marker=True)
    seen = ts.spatial.inverse(fit.instrument) @ fit.robot.pose(new, "tool") @ fit.marker
    close(seen[:, :3, 3], measure(real, new, "tool", "positions", instrument, marker, 0), 3e-4)
    close(fit.marker[:3, 3], marker[:3, 3], 0.01)
    close(fit.instrument, instrument, 0.03)
    assert "pan" not in fit.changes
    assert warnings(fit) == set()


def test_wrong_measurements_are_named_and_left_out():
    real, q = askew(ARM), ARM.random_configuration(1, size=50)
    measured = measure(real, q, "tool", "positions")
    measured[[7, 8]], measured[30] = measured[[8, 7]], measured[30] + 0.003
    fit = calibrate_kinematics(ARM, q, measured, "tool")
    assert "row 7, 8, 30." in str(fit.report)
    assert miss(fit.robot, real, "tool") < 1.5e-4


@pytest.mark.parametrize("case", ["few", "still joints", "one pose"])
def test_poor_measurements_get_a_warning_and_make_nothing_worse(case):
    real, q = askew(ARM), ARM.random_configuration(1, size=6 if case == "few" else 40)
    q[:, {"few": 6, "still joints": 2, "one pose": 0}[case] :] = 0.4
    fit = calibrate_kinematics(ARM, q, measure(real, q, "tool", "positions"), "tool")
    assert "little-excitation" in warnings(fit)
    assert miss(fit.robot, real, "tool") < 2 * miss(ARM, real, "tool")


def test_the_mended_file_differs_only_in_origins_and_pinocchio_agrees(tmp_path):
    robot = ts.load(UR5)
    real, q = askew(robot), robot.random_configuration(1, size=50)
    fit = calibrate_kinematics(robot, q, measure(real, q, "tool0"), "tool0")
    fit.save(out := tmp_path / "mended.urdf")
    changed = [x for x in difflib.ndiff(UR5.read_text().splitlines(), out.read_text().splitlines()) if x[0] in "+-"]
    assert len(changed) == 2 * len(fit.changes)
    assert all("<origin" in line for line in changed)
    model = pin.buildModelFromUrdf(str(out))
    pin.framesForwardKinematics(model, data := model.createData(), q[0])
    close(data.oMf[model.getFrameId("tool0")].homogeneous, fit.robot.pose(q[0], "tool0"), 1e-12)
    fit.save(tmp_path / "mended.sdf")
    assert miss(ts.load(tmp_path / "mended.sdf"), fit.robot, "tool0") < 1e-9


def test_a_robot_that_was_edited_is_saved_as_it_is_and_never_over_its_file(tmp_path):
    (source := tmp_path / "arm.urdf").write_text(ts.demos.ARM.read_text())
    robot = ts.load(source).lock({"tool_roll": 0.7})
    q = robot.random_configuration(1, size=40)
    fit = calibrate_kinematics(robot, q, measure(askew(robot), q, "flange"), "flange")
    fit.save(tmp_path / "mended.urdf")
    close(ts.load(tmp_path / "mended.urdf").pose(q, "flange"), fit.robot.pose(q, "flange"), 1e-12)
    with pytest.raises(ts.TorsorError, match="is an input"):
        fit.save(source)


def test_an_arm_is_calibrated_by_its_own_joints_with_a_linkage_at_its_end():
    robot = ARM.attach(ts.demos.four_bar(), "tool", prefix="grip_")
    q = ARM.random_configuration(1, size=30)
    fit = calibrate_kinematics(robot, q, measure(askew(ARM), q, "tool"), "tool")
    assert fit.after.position < 3e-4
    assert fit.robot.loops
    with pytest.raises(ts.ArgumentError, match="through the loop"):
        calibrate_kinematics(robot, q, np.zeros((30, 3)), robot.model.coordinates.joints[robot.joint_names[6]].child)


Q = ARM.random_configuration(0, size=20)
BAD = {
    "their units": {"measured": 1e3 * ARM.pose(Q, "tool")[:, :3, 3], "instrument": True, "marker": True},
    "those of the joints": {"q": np.degrees(Q)},
    "measured must have shape": {"measured": np.zeros((19, 3))},
    "q must have a row": {"q": Q[:, :5]},
    "measured": {"measured": np.full((20, 3), np.nan)},
    "at least": {"q": Q[:2], "measured": np.zeros((2, 3))},
    'mean "tool"': {"frame": "tol"},
    "No joint moves": {"frame": ARM.link_names[0]},
    "floating=False": {"robot": ts.load(ts.demos.ARM, floating=True)},
    "spread": {"spread": 0},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_measurements_get_a_message(message):
    with pytest.raises(ts.ArgumentError, match=message):
        calibrate_kinematics(**{"robot": ARM, "q": Q, "measured": ARM.pose(Q, "tool"), "frame": "tool"} | BAD[message])
